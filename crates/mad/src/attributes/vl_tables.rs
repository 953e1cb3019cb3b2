//! The SLtoVLMappingTable and VLArbitrationTable attributes (IBA 14.2.5).

use crate::{PAYLOAD_SIZE, Payload, PortNum, Sl};

/// SLtoVLMappingTable: the VL of each SL, for one pair of ports.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SlToVlTable(pub Payload);

impl SlToVlTable {
    pub fn new(vl_of: impl Fn(Sl) -> u8) -> Self {
        let mut payload = [0; PAYLOAD_SIZE];
        for (byte, sl) in payload.iter_mut().zip((0..16).step_by(2)) {
            *byte = vl_of(Sl(sl)) << 4 | vl_of(Sl(sl + 1)) & 0xf;
        }
        Self(payload)
    }

    /// Only for a Set, on a switch whose SwitchInfo allows the optimized form.
    pub fn modifier_for_all_inputs(output: PortNum) -> u32 {
        1 << 17 | u32::from(output.0)
    }

    /// Whether a Set with this modifier writes the tables of all input ports, or of all output ports.
    pub fn is_optimized(modifier: u32) -> bool {
        modifier & (1 << 17 | 1 << 16) != 0
    }

    /// On an HCA, both ports are zero.
    pub fn modifier(input: PortNum, output: PortNum) -> u32 {
        u32::from(input.0) << 8 | u32::from(output.0)
    }
}

/// VLArbitrationTable: 32 entries of a port's tables. Blocks 1 and 2 have low priority, and 3 and 4 high.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct VlArbitrationBlock(pub Payload);

impl VlArbitrationBlock {
    pub const ENTRIES: u8 = 32;

    /// Each entry is a VL and its weight. The rest of the block has weight 0.
    pub fn new(entries: impl IntoIterator<Item = (u8, u8)>) -> Self {
        let mut payload = [0; PAYLOAD_SIZE];
        for (slot, (vl, weight)) in payload.as_chunks_mut().0.iter_mut().zip(entries) {
            *slot = [vl, weight];
        }
        Self(payload)
    }

    /// On an HCA, the port is zero.
    pub fn modifier(port: PortNum, block: u8) -> u32 {
        u32::from(block) << 16 | u32::from(port.0)
    }
}

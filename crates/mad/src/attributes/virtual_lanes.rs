//! SLtoVLMappingTable and VLArbitrationTable.

use crate::{Payload, PortNum};

/// The lane of each service level, for one pair of ports.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SlToVlTable(pub Payload);

impl SlToVlTable {
    /// An adapter takes zero for both ports.
    pub fn modifier(input: PortNum, output: PortNum) -> u32 {
        u32::from(input.0) << 8 | u32::from(output.0)
    }
}

/// 32 entries of a port's arbitration tables. Blocks 1 and 2 have low priority, and 3 and 4 high.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct VlArbitrationBlock(pub Payload);

impl VlArbitrationBlock {
    pub const ENTRIES: u8 = 32;

    /// An adapter takes zero for the port.
    pub fn modifier(port: PortNum, block: u8) -> u32 {
        u32::from(block) << 16 | u32::from(port.0)
    }
}

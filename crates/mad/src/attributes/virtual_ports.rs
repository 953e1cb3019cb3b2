//! NVIDIA's vendor attributes for virtual ports, which are the SR-IOV functions of ConnectX-4 and later.
//!
//! The payloads are those of NVIDIA's SM. The modifiers are inferred, so the SM checks them on each HCA by reading.

use crate::{Guid, Lid, NodeDescription, NodeInfo, PAYLOAD_SIZE, PKeyBlock, Payload, PortNum, PortState};

const NVIDIA: u32 = 0x0002c9;

wire_newtype! {
    /// A virtual port's place on its physical port. Virtual function n has the index n + 1.
    VPortIndex(u16), "{}"
}

impl VPortIndex {
    /// The index of the physical port itself.
    pub const PHYSICAL: Self = Self(0);
    /// The highest index that we manage. A ConnectX port has up to 127 virtual functions.
    pub const MAX: Self = Self(1024);

    /// The modifier of VPortInfo, VNodeInfo and VNodeDescription, and with a block that of VPortPKeyTable.
    pub fn modifier(self, block: u16) -> u32 {
        u32::from(self.0) << 16 | u32::from(block)
    }
}

wire_struct! {
    /// The part of the vendor's GeneralInfo that says which vendor attributes a node has.
    VendorCapabilities[PAYLOAD_SIZE] {
        has_virtualization, set_has_virtualization: bool = [2, 0], 1;
    }
}

impl VendorCapabilities {
    pub const MODIFIER: u32 = 4;

    /// Other vendors may use the attribute's number for something else.
    pub fn exists_on(node: &NodeInfo) -> bool {
        node.vendor_id() == NVIDIA
    }
}

wire_struct! {
    VirtualizationInfo[PAYLOAD_SIZE] {
        vport_cap, set_vport_cap: u16 = [0, 0], 16;
        /// The highest index that is enabled. It may equal `vport_cap`.
        top, set_top: VPortIndex = [2, 0], 16;
        is_enabled, set_is_enabled: bool = [4, 0], 1;
        client_reregister, set_client_reregister: bool = [4, 1], 1;
        /// A virtual port has changed its state. A Set of this bit is believed to clear it.
        state_change, set_state_change: bool = [4, 2], 1;
        revision, set_revision: u8 = [6, 0], 8;
    }
}

/// The states of 128 virtual ports. The modifier is the block number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct VPortStateBlock(pub Payload);

impl VPortStateBlock {
    pub const ENTRIES: usize = 2 * PAYLOAD_SIZE;

    pub fn from_states(states: [PortState; Self::ENTRIES]) -> Self {
        Self(std::array::from_fn(|byte| states[2 * byte].code() << 4 | states[2 * byte + 1].code() & 0xf))
    }

    pub fn states(&self) -> [PortState; Self::ENTRIES] {
        std::array::from_fn(|entry| PortState::from_code(self.0[entry / 2] >> (4 - entry % 2 * 4) & 0xf))
    }
}

wire_struct! {
    VPortInfo[PAYLOAD_SIZE] {
        /// A virtual port goes from Init straight to Active.
        state, set_state: PortState = [0, 0], 4;
        client_reregister, set_client_reregister: bool = [0, 4], 1;
        /// Without this bit, the port uses the LID of the virtual port at `lid_owner`.
        needs_lid, set_needs_lid: bool = [0, 5], 1;
        guid_cap, set_guid_cap: u8 = [1, 0], 8;
        capabilities, set_capabilities: u16 = [2, 0], 16;
        lid, set_lid: Lid = [8, 0], 16;
        lid_owner, set_lid_owner: VPortIndex = [10, 0], 16;
        port_guid, set_port_guid: Guid = [12, 0], 64;
    }
}

wire_struct! {
    VNodeInfo[PAYLOAD_SIZE] {
        partition_cap, set_partition_cap: u16 = [0, 0], 16;
        local_port, set_local_port: PortNum = [2, 0], 8;
        port_count, set_port_count: u8 = [3, 0], 8;
        node_guid, set_node_guid: Guid = [4, 0], 64;
    }
}

/// Has the format of NodeDescription.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct VNodeDescription(pub Payload);

impl From<VNodeDescription> for NodeDescription {
    fn from(description: VNodeDescription) -> Self {
        Self(description.0)
    }
}

/// Has the format of P_KeyTable.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct VPortPKeyBlock(pub Payload);

impl From<VPortPKeyBlock> for PKeyBlock {
    fn from(block: VPortPKeyBlock) -> Self {
        Self(block.0)
    }
}

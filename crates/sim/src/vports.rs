//! The types by which a test describes and inspects virtual ports, which are the SR-IOV functions of an HCA.

use weft_fabric::PortRef;
use weft_mad::{Guid, Lid, NodeDescription, PKey, PortState, VPortIndex};

/// The highest VPortCap. It bounds the search among one port's virtual ports when a packet arrives.
pub const MAX_VPORT_CAP: u16 = 1024;
const PKEY_CAPACITY: u16 = 128;

/// A virtual port, or with index 0 the physical port.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct VPortRef {
    pub port: PortRef,
    pub index: VPortIndex,
}

impl VPortRef {
    pub fn new(port: PortRef, index: u16) -> Self {
        Self { port, index: VPortIndex(index) }
    }

    pub(crate) fn is_physical(self) -> bool {
        self.index == VPortIndex::PHYSICAL
    }
}

impl From<PortRef> for VPortRef {
    fn from(port: PortRef) -> Self {
        Self { port, index: VPortIndex::PHYSICAL }
    }
}

/// What the host chooses for a virtual port. It survives a reboot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct VPortConfig {
    pub guid: Guid,
    pub node_guid: Guid,
    pub description: NodeDescription,
    pub pkey_capacity: u16,
    pub lid: VPortLid,
}

impl VPortConfig {
    /// A virtual port that needs its own LID and has room for 128 P_Keys. Its virtual node has the same GUID.
    pub fn new(guid: Guid, description: &str) -> Self {
        let description = NodeDescription::new(description);
        Self { guid, node_guid: guid, description, pkey_capacity: PKEY_CAPACITY, lid: VPortLid::Own }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum VPortLid {
    Own,
    /// The LID of the virtual port at this index if that port needs one, or else the physical port's base LID.
    SharedWith(VPortIndex),
}

/// A virtual port's real state.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct VPortStatus {
    pub config: VPortConfig,
    pub state: PortState,
    /// The LID that the port uses, whether its own or shared.
    pub lid: Lid,
    /// Up to the last slot in use.
    pub pkeys: Vec<PKey>,
    /// ClientReregisters and VClientReregisters that came while the port was up.
    pub reregistrations: u64,
}

/// Another reading of the modifiers and blocks whose layout no source gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum VPortQuirk {
    /// The index is in the modifier's low 16 bits, and the P_Key block in the high ones.
    IndexInLowBits,
    /// VPortPKeyTable ignores the index, and reads and writes the physical port's table.
    AliasedPKeyTable,
    /// In VPortState, the even index is the lower half of its byte.
    SwappedStateNibbles,
    /// The block of VPortState is in the modifier's high 16 bits.
    StateBlockInHighBits,
}

/// The Sets of virtualization attributes that have reached a node, applied or not. A reboot keeps the counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct VirtualizationSets {
    /// Sets of VirtualizationInfo.
    pub to_port: u64,
    /// Sets of the attributes of virtual ports and virtual nodes.
    pub to_vports: u64,
    /// The part of both that got an error status or no response.
    pub refused: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum VPortError {
    #[error("only an HCA can have virtual ports")]
    NotAnHca,
    #[error("the port does not support virtualization")]
    NotCapable,
    #[error("an HCA's limit on virtual ports must be from 1 to {MAX_VPORT_CAP}, and cover those that it has")]
    BadCap,
    #[error("the index of a virtual port must be from 1 to {cap}")]
    BadIndex { cap: u16 },
    #[error("the port already has a virtual port at index {0}")]
    Occupied(VPortIndex),
    #[error("the port has no virtual port at index {0}")]
    Absent(VPortIndex),
}

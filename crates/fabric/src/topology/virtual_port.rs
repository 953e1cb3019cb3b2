//! Virtual ports: the SR-IOV functions that share an HCA's physical port.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use weft_mad::{Guid, Lid, NodeDescription, PKey, PortState, VNodeInfo, VPortIndex, VPortInfo};

use super::{MAX_PKEY_SLOTS, Port};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct VirtualPort {
    pub index: VPortIndex,
    pub info: VPortInfo,
    pub node: VNodeInfo,
    pub description: NodeDescription,
    /// The P_Key table, up to the last slot in use.
    pub pkeys: Arc<[PKey]>,
    /// The LID that is routed to the port, once the port has its P_Keys. The one in `info` is only the host's word.
    pub assigned_lid: Option<Lid>,
}

impl VirtualPort {
    pub fn guid(&self) -> Guid {
        self.info.port_guid()
    }

    pub fn is_active(&self) -> bool {
        self.info.state() == PortState::Active
    }

    pub fn pkey_slots(&self) -> usize {
        MAX_PKEY_SLOTS.min(self.node.partition_cap().into())
    }
}

impl Port {
    pub fn vport(&self, index: VPortIndex) -> Option<&VirtualPort> {
        self.vports.binary_search_by_key(&index, |vport| vport.index).ok().map(|at| &self.vports[at])
    }
}

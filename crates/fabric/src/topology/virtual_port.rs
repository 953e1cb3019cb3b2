//! Virtual ports: the SR-IOV functions that share an HCA's physical port.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use weft_mad::{Guid, Lid, LidRange, Lmc, NodeDescription, PKey, PortState, VNodeInfo, VPortIndex, VPortInfo};

use super::{MAX_PKEY_SLOTS, Port};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct VirtualPort {
    pub index: VPortIndex,
    pub info: VPortInfo,
    pub node: VNodeInfo,
    pub description: NodeDescription,
    /// The P_Key table, up to the last slot in use.
    pub pkeys: Arc<[PKey]>,
    /// The LID that the SM has assigned. The one in `info` is only the host's word.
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

    /// The LID that a virtual port has of its own, or shares with another or with the physical port.
    pub(super) fn lids_of(&self, vport: &VirtualPort) -> Option<LidRange> {
        let owner = if vport.info.needs_lid() { Some(vport) } else { self.vport(vport.info.lid_owner()) };
        let lid = match owner.filter(|owner| owner.info.needs_lid()) {
            Some(owner) => owner.assigned_lid?,
            None => self.info.lids()?.base(),
        };
        LidRange::new(lid, Lmc(0))
    }
}

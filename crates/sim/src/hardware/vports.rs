//! The virtual ports of an HCA, and how their states follow the physical port.

use std::collections::BTreeMap;

use weft_fabric::{NodeId, PortRef};
use weft_mad::{CapabilityMask, CapabilityMask2, Lid, LocalChanges, NodeType, PKey, PortState, VPortIndex};

use super::Hardware;
use crate::{MAX_VPORT_CAP, VPortConfig, VPortError, VPortLid, VPortRef};

const NVIDIA: u32 = 0x02c9;

/// The virtual ports of one physical port. Index 0 has no entry, because it shows the physical port's state.
#[derive(Clone, Default)]
pub(crate) struct VPortTable {
    pub cap: u16,
    pub is_enabled: bool,
    pub has_state_change: bool,
    pub vports: BTreeMap<VPortIndex, VPort>,
}

#[derive(Clone)]
pub(crate) struct VPort {
    pub config: VPortConfig,
    pub state: PortState,
    /// Stays unassigned in a port that shares a LID.
    pub own_lid: Lid,
    /// `None` until the table is first written.
    pub pkeys: Option<Box<[PKey]>>,
    pub reregistrations: u64,
}

impl VPort {
    fn new(config: VPortConfig) -> Self {
        Self { config, state: PortState::Down, own_lid: Lid::UNASSIGNED, pkeys: None, reregistrations: 0 }
    }
}

impl VPortTable {
    pub(crate) fn top(&self) -> VPortIndex {
        self.vports.keys().next_back().copied().unwrap_or(VPortIndex::PHYSICAL)
    }

    /// Forgets what an SM wrote.
    pub(super) fn reset(&mut self) {
        self.is_enabled = false;
        self.has_state_change = false;
        for vport in self.vports.values_mut() {
            *vport = VPort { reregistrations: vport.reregistrations, ..VPort::new(vport.config) };
        }
    }
}

impl Hardware {
    /// Makes the HCA one of NVIDIA's that answers GeneralInfo, and whose PortInfo claims virtualization.
    pub(crate) fn claim_virtualization(&mut self, node: NodeId) -> Result<(), VPortError> {
        let info = &mut self.topology.node_mut(node).info;
        if info.node_type() != NodeType::ChannelAdapter {
            return Err(VPortError::NotAnHca);
        }
        info.set_vendor_id(NVIDIA);
        if std::mem::replace(&mut self.device_mut(node).has_general_info, true) {
            return Ok(());
        }
        for port in self.ports(node) {
            let info = self.info_mut(port);
            info.set_capabilities(info.capabilities() | CapabilityMask::CAPABILITY_MASK2);
            info.set_capabilities2(info.capabilities2() | CapabilityMask2::VIRTUALIZATION);
            self.report_local_change(port, LocalChanges::empty());
        }
        Ok(())
    }

    pub(crate) fn support_vports(&mut self, node: NodeId, cap: u16) -> Result<(), VPortError> {
        let top = self.ports(node).filter_map(|port| Some(self.vport_table(port)?.top().0)).max();
        if !(top.unwrap_or(0).max(1)..=MAX_VPORT_CAP).contains(&cap) {
            return Err(VPortError::BadCap);
        }
        self.claim_virtualization(node)?;
        for port in self.ports(node) {
            self.memory_mut(port).vport_table.get_or_insert_default().cap = cap;
        }
        Ok(())
    }

    /// `None` unless the port supports virtualization.
    pub(crate) fn vport_table(&self, port: PortRef) -> Option<&VPortTable> {
        self.memory(port).vport_table.as_deref()
    }

    pub(crate) fn vport_table_mut(&mut self, port: PortRef) -> Option<&mut VPortTable> {
        self.memory_mut(port).vport_table.as_deref_mut()
    }

    /// `None` for index 0 too.
    pub(crate) fn vport(&self, at: VPortRef) -> Option<&VPort> {
        self.vport_table(at.port)?.vports.get(&at.index)
    }

    pub(crate) fn vport_mut(&mut self, at: VPortRef) -> Result<&mut VPort, VPortError> {
        let table = self.vport_table_mut(at.port).ok_or(VPortError::NotCapable)?;
        table.vports.get_mut(&at.index).ok_or(VPortError::Absent(at.index))
    }

    /// The port's virtual ports from index 1 on.
    pub(crate) fn vports(&self, port: PortRef) -> impl Iterator<Item = (VPortRef, &VPort)> {
        let vports = self.vport_table(port).into_iter().flat_map(|table| &table.vports);
        vports.map(move |(&index, vport)| (VPortRef { port, index }, vport))
    }

    /// The LID that a virtual port of `port` uses, whether its own or shared.
    pub(crate) fn lid_of(&self, port: PortRef, vport: &VPort) -> Lid {
        let VPortLid::SharedWith(index) = vport.config.lid else { return vport.own_lid };
        let owner = self.vport(VPortRef { port, index }).filter(|owner| owner.config.lid == VPortLid::Own);
        owner.map_or(self.info(port).lid(), |owner| owner.own_lid)
    }

    /// The port's Active virtual ports that use `lid`.
    pub(super) fn vports_with_lid(&self, port: PortRef, lid: Lid) -> impl Iterator<Item = VPortRef> {
        let uses_lid = move |vport: &VPort| lid.is_unicast() && self.lid_of(port, vport) == lid;
        self.vports(port)
            .filter(move |(_, vport)| vport.state == PortState::Active && uses_lid(vport))
            .map(|(at, _)| at)
    }

    pub(crate) fn add_vport(&mut self, at: VPortRef, config: VPortConfig) -> Result<(), VPortError> {
        let table = self.vport_table_mut(at.port).ok_or(VPortError::NotCapable)?;
        if !(1..=table.cap).contains(&at.index.0) {
            return Err(VPortError::BadIndex { cap: table.cap });
        }
        if table.vports.contains_key(&at.index) {
            return Err(VPortError::Occupied(at.index));
        }
        table.vports.insert(at.index, VPort::new(config));
        self.update_vport_states(at.port);
        Ok(())
    }

    pub(crate) fn remove_vport(&mut self, at: VPortRef) -> Result<VPortConfig, VPortError> {
        let table = self.vport_table_mut(at.port).ok_or(VPortError::NotCapable)?;
        let vport = table.vports.remove(&at.index).ok_or(VPortError::Absent(at.index))?;
        self.forged_gids.remove(&at);
        if vport.state.is_up() {
            self.report_vport_state_change(at.port);
        }
        Ok(vport.config)
    }

    pub(crate) fn allows_vports_up(&self, port: PortRef) -> bool {
        self.vport_table(port).is_some_and(|table| table.is_enabled) && self.info(port).state() == PortState::Active
    }

    /// Takes the virtual ports Down, or from Down to Init, as the physical port and VirtualizationEnable now require.
    pub(crate) fn update_vport_states(&mut self, port: PortRef) {
        let is_up = self.allows_vports_up(port);
        let Some(table) = self.vport_table_mut(port) else { return };
        let mut has_changed = false;
        for vport in table.vports.values_mut().filter(|vport| vport.state.is_up() != is_up) {
            vport.state = if is_up { PortState::Init } else { PortState::Down };
            has_changed = true;
        }
        if has_changed {
            self.report_vport_state_change(port);
        }
    }
}

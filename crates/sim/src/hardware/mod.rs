//! The state of every node. The [`Topology`] holds the attributes that it has fields for, and a [`Device`] the rest.

mod addresses;
mod lft;
mod links;
mod mft;
mod notices;
mod port_counters;
mod power;
mod routes;
mod vl_tables;
mod vports;

use std::collections::{BTreeMap, BTreeSet};

pub(crate) use addresses::SA_WELL_KNOWN_GUID;
pub(crate) use lft::Lft;
use mft::Mft;
use port_counters::PortCounters;
use vl_tables::{SlToVlMap, VlArbitration};
pub(crate) use vports::VPortTable;
use weft_fabric::{NodeId, PortRef, Topology};
use weft_mad::{Gid, Guid, Lid, Moment, Notice, PKey, PortInfo, PortNum};

use crate::faults::{Behaviour, PmaConfig};
use crate::{VPortQuirk, VPortRef, VirtualizationSets};

pub(crate) struct Hardware {
    pub topology: Topology,
    /// Indexed by [`NodeId::index`].
    devices: Vec<Device>,
    /// Notices from end ports that the simulator has not yet turned into traps.
    pub notices: Vec<(PortRef, Notice)>,
    /// The end ports that got ClientReregister since a test last asked.
    pub reregistered: BTreeSet<PortRef>,
    pub always_shows_extended_speeds: bool,
    /// The source GID that a port puts into each GRH in place of its own.
    pub forged_gids: BTreeMap<VPortRef, Gid>,
}

#[derive(Default)]
pub(crate) struct Device {
    pub powered: bool,
    pub boots: u64,
    pub behaviour: Behaviour,
    pub pma_config: PmaConfig,
    pub impersonates: Option<NodeId>,
    pub has_general_info: bool,
    pub vport_quirk: Option<VPortQuirk>,
    pub virtualization_sets: VirtualizationSets,
    /// When the SMA will have handled every SMP in its queue.
    pub queue_empty_at: Moment,
    /// Until this time, the node answers every SMP with "busy".
    pub busy_until: Moment,
    pub lft: Lft,
    pub mft: Mft,
    /// Indexed by port number.
    ports: Vec<PortMemory>,
}

/// The state of a port that is not in its PortInfo.
#[derive(Clone, Default)]
pub(crate) struct PortMemory {
    /// `None` until the table is first written.
    pkeys: Option<Box<[PKey]>>,
    /// The GUID table from slot 1 on, as far as it was written.
    pub aliases: Box<[Guid]>,
    /// Indexed by ingress port. Empty until an SL-to-VL table is first written.
    sl_to_vl_tables: Box<[SlToVlMap]>,
    /// `None` until the table is first written.
    pub vl_arbitration: Option<Box<VlArbitration>>,
    /// Set while an M_Key lease is running out.
    pub lease_ends: Option<Moment>,
    /// `None` unless the port supports FDR10. No simulated link runs at that speed.
    pub enables_fdr10: Option<bool>,
    /// `None` until something is counted.
    pub counts: Option<Box<PortCounters>>,
    /// `None` unless the port supports virtualization.
    vport_table: Option<Box<VPortTable>>,
    /// The far end of the cable that was last pulled from this port.
    former_peer: Option<PortRef>,
}

impl Hardware {
    /// A fabric that was just switched on, except that its ports keep the LIDs in `topology`.
    pub(crate) fn new(topology: Topology, seed: u64) -> Self {
        let nodes: Vec<NodeId> = topology.nodes().map(|(id, _)| id).collect();
        let devices = std::iter::repeat_with(Device::default).take(topology.slot_count()).collect();
        let mut hardware = Self {
            topology,
            devices,
            notices: Vec::new(),
            reregistered: BTreeSet::new(),
            always_shows_extended_speeds: false,
            forged_gids: BTreeMap::new(),
        };
        for &node in &nodes {
            hardware.install(node, seed);
        }
        for &node in &nodes {
            hardware.power_on(node);
        }
        hardware
    }

    pub(crate) fn device(&self, node: NodeId) -> &Device {
        &self.devices[node.index()]
    }

    pub(crate) fn device_mut(&mut self, node: NodeId) -> &mut Device {
        &mut self.devices[node.index()]
    }

    pub(crate) fn memory(&self, port: PortRef) -> &PortMemory {
        &self.device(port.node).ports[port.number.index()]
    }

    pub(crate) fn memory_mut(&mut self, port: PortRef) -> &mut PortMemory {
        &mut self.device_mut(port.node).ports[port.number.index()]
    }

    pub(crate) fn info(&self, port: PortRef) -> &PortInfo {
        &self.topology.port(port).info
    }

    pub(crate) fn info_mut(&mut self, port: PortRef) -> &mut PortInfo {
        &mut self.topology.port_mut(port).info
    }

    /// All ports of the node, including port 0 of a switch.
    pub(crate) fn ports(&self, id: NodeId) -> impl Iterator<Item = PortRef> + use<> {
        let node = self.topology.node(id);
        let management = node.is_switch().then_some(PortNum::MANAGEMENT);
        management.into_iter().chain(node.external_ports()).map(move |number| id.port(number))
    }

    /// The node's end ports, with or without a link.
    pub(crate) fn end_ports(&self, node: NodeId) -> Vec<PortRef> {
        self.ports(node).filter(|&port| self.is_end_port(port)).collect()
    }

    pub(crate) fn is_end_port(&self, port: PortRef) -> bool {
        self.topology.end_port_of(port) == port
    }

    pub(crate) fn is_base_port0(&self, port: PortRef) -> bool {
        port.number == PortNum::MANAGEMENT && !self.topology.node(port.node).switch_info.enhanced_port0()
    }

    /// Whether `lid` addresses the port. Hardware masks the path bits even if the base LID is not aligned.
    pub(crate) fn has_lid(&self, end_port: PortRef, lid: Lid) -> bool {
        let info = self.info(end_port);
        lid.is_unicast() && lid.0 >> info.lmc().0 == info.lid().0 >> info.lmc().0
    }

    /// The node GUID and the port GUID that `port` reports.
    pub(crate) fn reported_guids(&self, port: PortRef) -> (Guid, Guid) {
        let shown = self.device(port.node).impersonates.unwrap_or(port.node);
        let node = self.topology.node(shown);
        let same_port = self.topology.end_port_of(shown.port(port.number));
        let port_guid =
            if node.has_port(same_port.number) { self.topology.port(same_port).guid } else { node.info.port_guid() };
        (node.guid(), port_guid)
    }

    /// The start of an end port's GUID table. The slots that follow are empty.
    pub(crate) fn guid_slots(&self, port: PortRef) -> impl Iterator<Item = Guid> {
        let aliases = self.memory(port).aliases.iter().take(self.info(port).guid_cap().saturating_sub(1).into());
        std::iter::once(self.reported_guids(port).1).chain(aliases.copied())
    }

    pub(crate) fn pkey_capacity(&self, at: VPortRef) -> usize {
        if let Some(vport) = self.vport(at) {
            return vport.config.pkey_capacity.into();
        }
        let port = at.port;
        let node = self.topology.node(port.node);
        if self.is_end_port(port) { node.info.partition_cap() } else { node.switch_info.partition_enforcement_cap() }
            .into()
    }

    /// The P_Key table, up to the last slot in use.
    pub(crate) fn pkeys(&self, at: impl Into<VPortRef>) -> &[PKey] {
        let at = at.into();
        let written = match self.vport(at) {
            Some(vport) => &vport.pkeys,
            None if at.is_physical() => &self.memory(at.port).pkeys,
            None => return &[],
        };
        let keys = written.as_deref().unwrap_or(&[PKey::DEFAULT_FULL]);
        let keys = &keys[..keys.len().min(self.pkey_capacity(at))];
        &keys[..keys.iter().rposition(|key| key.0 != 0).map_or(0, |last| last + 1)]
    }

    /// An index without a virtual port keeps nothing.
    pub(crate) fn set_pkeys(&mut self, at: VPortRef, keys: Box<[PKey]>) {
        if at.is_physical() {
            self.memory_mut(at.port).pkeys = Some(keys);
        } else if let Ok(vport) = self.vport_mut(at) {
            vport.pkeys = Some(keys);
        }
    }

    /// The egress port for `lid`, or [`PortNum::NONE`] above LinearFDBTop.
    pub(crate) fn lft_entry(&self, switch: NodeId, lid: Lid) -> PortNum {
        let top = self.topology.node(switch).switch_info.top_in_force();
        if top.is_some_and(|top| lid <= top) { self.device(switch).lft.port(lid) } else { PortNum::NONE }
    }
}

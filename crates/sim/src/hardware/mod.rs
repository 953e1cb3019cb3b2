//! The state of every node. What a [`Topology`] has room for is kept there, and the rest in a [`Device`].

mod addresses;
mod forwarding;
mod lanes;
mod links;
mod multicast;
mod notices;
mod power;
mod routes;

use std::collections::BTreeSet;

pub use forwarding::ForwardingTable;
use lanes::{Arbitration, LaneMap};
use multicast::MulticastTable;
use weft_fabric::{NodeId, PortRef, Topology};
use weft_mad::{Guid, Lid, Moment, Notice, PKey, PortInfo, PortNum};

use crate::pma::Counts;
use crate::{Behaviour, PerformanceAgent};

pub struct Hardware {
    pub topology: Topology,
    /// By [`NodeId::index`].
    devices: Vec<Device>,
    /// What end ports have to report, until the simulator turns it into traps.
    pub notices: Vec<(PortRef, Notice)>,
    /// The end ports that got ClientReregister, until a test asks for them.
    pub reregistered: BTreeSet<PortRef>,
    pub always_shows_extended_speeds: bool,
}

#[derive(Default)]
pub struct Device {
    pub powered: bool,
    pub boots: u64,
    pub behaviour: Behaviour,
    pub performance_agent: PerformanceAgent,
    pub impersonates: Option<NodeId>,
    /// When the SMA will have handled all that it holds.
    pub queue_empty_at: Moment,
    /// Until then, every SMP for the node is answered with "busy".
    pub busy_until: Moment,
    pub forwarding: ForwardingTable,
    pub multicast: MulticastTable,
    /// By port number.
    ports: Vec<PortMemory>,
}

#[derive(Clone, Default)]
pub struct PortMemory {
    /// `None` until the table is first written.
    pub pkeys: Option<Box<[PKey]>>,
    /// The GUID table from slot 1 on, as far as it was written.
    pub aliases: Box<[Guid]>,
    /// By entry port. Empty until the table is first written.
    lane_maps: Box<[LaneMap]>,
    /// `None` until the table is first written.
    pub arbitration: Option<Box<Arbitration>>,
    /// Set while an M_Key lease is running out.
    pub lease_ends: Option<Moment>,
    /// `None` unless the port supports FDR10. No link runs at that speed.
    pub enables_fdr10: Option<bool>,
    /// `None` until something is counted.
    pub counts: Option<Box<Counts>>,
    /// Where the cable led that was pulled from this port.
    former_peer: Option<PortRef>,
}

impl Hardware {
    /// A fabric that was just switched on, except that its ports keep the LIDs in `topology`.
    pub fn new(topology: Topology, seed: u64) -> Self {
        let nodes: Vec<NodeId> = topology.nodes().map(|(id, _)| id).collect();
        let devices = std::iter::repeat_with(Device::default).take(topology.slot_count()).collect();
        let mut hardware = Self {
            topology,
            devices,
            notices: Vec::new(),
            reregistered: BTreeSet::new(),
            always_shows_extended_speeds: false,
        };
        for &node in &nodes {
            hardware.install(node, seed);
        }
        for &node in &nodes {
            hardware.power_on(node);
        }
        hardware
    }

    pub fn device(&self, node: NodeId) -> &Device {
        &self.devices[node.index()]
    }

    pub fn device_mut(&mut self, node: NodeId) -> &mut Device {
        &mut self.devices[node.index()]
    }

    pub fn memory(&self, port: PortRef) -> &PortMemory {
        &self.device(port.node).ports[port.number.index()]
    }

    pub fn memory_mut(&mut self, port: PortRef) -> &mut PortMemory {
        &mut self.device_mut(port.node).ports[port.number.index()]
    }

    pub fn info(&self, port: PortRef) -> &PortInfo {
        &self.topology.port(port).info
    }

    pub fn info_mut(&mut self, port: PortRef) -> &mut PortInfo {
        &mut self.topology.port_mut(port).info
    }

    /// With port 0 on a switch.
    pub fn ports(&self, id: NodeId) -> impl Iterator<Item = PortRef> + use<> {
        let node = self.topology.node(id);
        let management = node.is_switch().then_some(PortNum::MANAGEMENT);
        management.into_iter().chain(node.external_ports()).map(move |number| id.port(number))
    }

    /// Cabled or not.
    pub fn end_ports(&self, node: NodeId) -> Vec<PortRef> {
        self.ports(node).filter(|&port| self.is_end_port(port)).collect()
    }

    pub fn is_end_port(&self, port: PortRef) -> bool {
        self.topology.end_port_of(port) == port
    }

    pub fn is_base_port0(&self, port: PortRef) -> bool {
        port.number == PortNum::MANAGEMENT && !self.topology.node(port.node).switch_info.enhanced_port0()
    }

    /// Hardware masks the path bits, whether or not its LID is aligned.
    pub fn answers_to(&self, end_port: PortRef, lid: Lid) -> bool {
        let info = self.info(end_port);
        lid.is_unicast() && lid.0 >> info.lmc().0 == info.lid().0 >> info.lmc().0
    }

    /// The node GUID and the port GUID that `port` reports.
    pub fn reported_guids(&self, port: PortRef) -> (Guid, Guid) {
        let shown = self.device(port.node).impersonates.unwrap_or(port.node);
        let node = self.topology.node(shown);
        let same_port = self.topology.end_port_of(shown.port(port.number));
        let port_guid =
            if node.has_port(same_port.number) { self.topology.port(same_port).guid } else { node.info.port_guid() };
        (node.guid(), port_guid)
    }

    /// The start of an end port's GUID table. The slots that follow are empty.
    pub fn guid_slots(&self, port: PortRef) -> impl Iterator<Item = Guid> {
        let aliases = self.memory(port).aliases.iter().take(self.info(port).guid_cap().saturating_sub(1).into());
        std::iter::once(self.reported_guids(port).1).chain(aliases.copied())
    }

    pub fn pkey_capacity(&self, port: PortRef) -> usize {
        let node = self.topology.node(port.node);
        if self.is_end_port(port) { node.info.partition_cap() } else { node.switch_info.partition_enforcement_cap() }
            .into()
    }

    /// Up to the last slot in use.
    pub fn pkeys(&self, port: PortRef) -> &[PKey] {
        let keys = self.memory(port).pkeys.as_deref().unwrap_or(&[PKey::DEFAULT_FULL]);
        let keys = &keys[..keys.len().min(self.pkey_capacity(port))];
        &keys[..keys.iter().rposition(|key| key.0 != 0).map_or(0, |last| last + 1)]
    }

    /// The entry in force: none above LinearFDBTop.
    pub fn forwarding_entry(&self, switch: NodeId, lid: Lid) -> PortNum {
        let top = self.topology.node(switch).switch_info.top_in_force();
        if top.is_some_and(|top| lid <= top) { self.device(switch).forwarding.port(lid) } else { PortNum::NONE }
    }
}

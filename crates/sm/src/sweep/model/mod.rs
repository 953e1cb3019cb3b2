//! The subnet model: facts only. It has the nodes, the links, and each table as last read or written.
//!
//! An *egress port* here is a port that SMPs can leave by: a switch's external port, or the SM's own HCA port.

mod ports;
mod tables;
#[cfg(test)]
mod tests;
mod virtual_ports;

use std::collections::{BTreeMap, BTreeSet};

pub(crate) use ports::Link;
use tables::HeldTables;
pub(crate) use tables::{ALL_INPUTS, BlockIndex, BlockRef, BlockState, Table, for_table, in_use};
use virtual_ports::VPortFacts;
pub(crate) use virtual_ports::pkey_blocks_of;
use weft_config::MemberPort;
use weft_fabric::{Lfts, NodeId, PortRef, Topology};
use weft_mad::{
    CapabilityMask, Guid, Lid, Lmc, NodeDescription, NodeInfo, NodeType, PortInfo, PortNum, PortState, SwitchInfo,
};
use weft_subnet::Snapshot;

use crate::keys::KeyScheme;
use crate::replica::MasterState;

/// A change of any fact about a node lists that node in [`Topology::changed_since`], which is how the planners follow
/// the model. The exception is a table block that has become known.
#[derive(Clone, Debug)]
pub(crate) struct SubnetModel {
    topology: Topology,
    own_port: PortRef,
    tables: HeldTables,
    /// The contents of the LFTs. An unknown block keeps what it last had, which keeps routes stable over a reboot.
    lfts: Lfts,
    /// Switch ports whose link is still Active although we dropped it, each with the HCA port that was behind it.
    lost_hcas: BTreeMap<PortRef, MemberPort>,
    /// The end ports that still carry traffic, although no SMP reaches them.
    unmanaged: BTreeSet<PortRef>,
    virtual_ports: VPortFacts,

    // The indexes, which follow from the topology.
    /// The end ports that have IsSM.
    sm_ports: BTreeSet<PortRef>,
    by_port_guid: BTreeMap<Guid, PortRef>,
    /// Port GUIDs, by the LID that the port shows. Several ports may show the same LID.
    by_lid: BTreeSet<(Lid, Guid)>,
}

impl SubnetModel {
    /// A model of the SM's own node alone.
    pub(crate) fn new(local_node: NodeInfo) -> Option<Self> {
        let mut topology = Topology::default();
        let node = topology.add_node(local_node)?;
        let own_port = topology.end_port_of(node.port(local_node.local_port()));
        if !topology.node(node).has_port(own_port.number) {
            return None;
        }
        topology.port_mut(own_port).guid = local_node.port_guid();
        Some(Self::of_topology(topology, own_port))
    }

    /// A model that knows no table.
    pub(crate) fn of_topology(topology: Topology, own_port: PortRef) -> Self {
        let (tables, lfts, lost_hcas, unmanaged, virtual_ports, sm_ports, by_port_guid, by_lid) = Default::default();
        let mut model = Self {
            topology,
            own_port,
            tables,
            lfts,
            lost_hcas,
            unmanaged,
            virtual_ports,
            sm_ports,
            by_port_guid,
            by_lid,
        };
        for port in model.end_ports() {
            model.list(port);
            model.list_vports(port);
        }
        for guid in Vec::from_iter(model.by_port_guid.keys().copied()) {
            model.note_physical_guid(guid);
        }
        model
    }

    /// The model that another master has, as seen from `own_port`. `None` if two of its end ports have the same GUID.
    ///
    /// All end ports are taken to have the keys of `scheme`, which a replica leaves out. Only LFTs and P_Key tables
    /// are known.
    pub(crate) fn of_replica(replica: &MasterState, own_port: PortRef, scheme: KeyScheme) -> Option<Self> {
        let Snapshot { topology, lfts, .. } = &*replica.snapshot;
        let mut model = Self { lfts: lfts.clone(), ..Self::of_topology(topology.clone(), own_port) };
        let end_ports = model.end_ports();
        for &port in end_ports.iter().filter(|_| scheme != KeyScheme::NONE) {
            let port = model.topology.port_mut(port);
            port.info.set_m_key(scheme.key_of(port.guid));
        }
        let lost_hcas = replica.memory.lost_hcas.iter().filter(|&(&port, _)| model.is_switch(port));
        model.lost_hcas = lost_hcas.map(|(&port, &hca)| (port, hca)).collect();
        model.presume_tables();
        (model.by_port_guid.len() == end_ports.len()).then_some(model)
    }

    /// Returns the first rule that a model breaks, of those that hold after each pass.
    pub(crate) fn check_invariants(&self) -> Result<(), String> {
        let fresh = Self::of_topology(self.topology.clone(), self.own_port);
        if (&self.sm_ports, &self.by_port_guid, &self.by_lid) != (&fresh.sm_ports, &fresh.by_port_guid, &fresh.by_lid) {
            return Err("the indexes do not match the topology".into());
        }
        let vport_count = self.end_ports().into_iter().map(|port| self.vports(port).len()).sum::<usize>();
        if self.virtual_ports.by_guid != fresh.virtual_ports.by_guid || fresh.virtual_ports.by_guid.len() != vport_count
        {
            return Err("a virtual port is not in the index, or has the GUID of another port".into());
        }
        if self.by_port_guid.len() != self.end_ports().len() {
            return Err("two end ports have the same GUID".into());
        }
        if let Some((near, _)) = self.topology.links().find(|&(near, far)| self.topology.peer(far) != Some(near)) {
            return Err(format!("the link of {} has only one end", self.topology.name(near)));
        }
        let mut named = self.tables.ports().chain(self.lost_hcas.keys().chain(&self.unmanaged).copied());
        match named.find(|&port| !self.is_attached(port)) {
            Some(port) => Err(format!("{port:?} has gone, and there are still facts about it")),
            None => Ok(()),
        }
    }

    pub(crate) fn topology(&self) -> &Topology {
        &self.topology
    }

    /// The SM's own end port.
    pub(crate) fn own_port(&self) -> PortRef {
        self.own_port
    }

    pub(crate) fn sm_ports(&self) -> &BTreeSet<PortRef> {
        &self.sm_ports
    }

    pub(crate) fn unmanaged(&self) -> &BTreeSet<PortRef> {
        &self.unmanaged
    }

    /// False for a port whose SMA is silent, or is behind one that is.
    pub(crate) fn is_managed(&self, port: PortRef) -> bool {
        self.unmanaged.is_empty() || !self.unmanaged.contains(&self.topology.end_port_of(port))
    }

    pub(crate) fn lost_hcas(&self) -> &BTreeMap<PortRef, MemberPort> {
        &self.lost_hcas
    }

    pub(crate) fn lost_hca(&self, switch_port: PortRef) -> Option<MemberPort> {
        self.lost_hcas.get(&switch_port).copied()
    }

    /// Whether the port exists, and is the SM's own, a switch's, or linked.
    pub(crate) fn is_attached(&self, port: PortRef) -> bool {
        let node = self.topology.get(port.node).filter(|node| node.has_port(port.number));
        node.is_some_and(|node| port == self.own_port || node.is_switch() || self.topology.peer(port).is_some())
    }

    /// The end port that has this GUID and is still attached.
    pub(crate) fn find_port(&self, guid: Guid) -> Option<PortRef> {
        self.by_port_guid.get(&guid).copied().filter(|&port| self.is_attached(port))
    }

    /// The end ports that show this as their base LID.
    pub(crate) fn find_lid(&self, lid: Lid) -> impl Iterator<Item = PortRef> {
        let guids = self.by_lid.range((lid, Guid(0))..=(lid, Guid(u64::MAX)));
        guids.filter_map(|&(_, guid)| self.find_port(guid))
    }

    /// Port 0 of the switch that has this node GUID.
    pub(crate) fn find_switch(&self, guid: Guid) -> Option<PortRef> {
        let node = self.topology.find(guid).filter(|&id| self.topology.node(id).is_switch())?;
        Some(node.port(PortNum::MANAGEMENT))
    }

    /// `None` if the node's GUID is taken.
    pub(crate) fn add_node(&mut self, info: NodeInfo) -> Option<NodeId> {
        self.topology.add_node(info)
    }

    /// Adds an end port that has just been discovered. Nothing else is known of it yet.
    pub(crate) fn add_end_port(&mut self, end_port: PortRef, guid: Guid) {
        // The port that had this GUID may be detached, and not yet removed.
        self.remove_port(end_port);
        if let Some(&former) = self.by_port_guid.get(&guid) {
            self.unlist(former);
        }
        self.note_physical_guid(guid);
        let port = self.topology.port_mut(end_port);
        port.guid = guid;
        port.info = PortInfo::default();
        self.list(end_port);
    }

    pub(crate) fn connect(&mut self, one: PortRef, other: PortRef) {
        self.topology.connect(one, other);
        for end in [one, other] {
            self.lost_hcas.remove(&end);
            self.forget_link_tables(end);
        }
    }

    /// Returns the former peer.
    pub(crate) fn disconnect(&mut self, port: PortRef) -> Option<PortRef> {
        self.topology.disconnect(port)
    }

    pub(crate) fn note_lost_hca(&mut self, switch_port: PortRef, hca_port: PortRef) {
        self.lost_hcas.insert(switch_port, self.candidate(hca_port));
    }

    /// Removes the facts about a port that is no longer attached.
    pub(crate) fn remove_port(&mut self, port: PortRef) {
        self.unlist(port);
        self.clear_vports(port);
        self.lost_hcas.remove(&port);
        self.unmanaged.remove(&port);
        self.tables.remove_port(port);
    }

    /// Removes a node whose ports have been removed.
    pub(crate) fn remove_node(&mut self, id: NodeId) {
        self.topology.remove_node(id);
    }

    pub(crate) fn set_unmanaged(&mut self, unmanaged: BTreeSet<PortRef>) {
        for port in unmanaged.symmetric_difference(&self.unmanaged) {
            self.topology.touch(port.node);
        }
        self.unmanaged = unmanaged;
    }

    // Each `store_` method changes a node only if it differs, or a heavy sweep would copy every node that a snapshot
    // shares.

    pub(crate) fn store_info(&mut self, port: PortRef, mut info: PortInfo) {
        // ClientReregister is a command bit that a GetResp may echo. Do not store it.
        info.set_client_reregister(false);
        if self.is_base_port0(port) {
            info.set_lmc(Lmc(0));
            // The reply to a Set without modifier bit 31 may hide the extended speeds.
            if info.extended_speed_active() == 0 && info.extended_speed2_active() == 0 {
                let read = self.info(port);
                info.set_extended_speed_active(read.extended_speed_active())
                    .set_extended_speeds_supported(read.extended_speeds_supported())
                    .set_extended_speeds_enabled(read.extended_speeds_enabled())
                    .set_extended_speed2_active(read.extended_speed2_active())
                    .set_extended_speeds2_supported(read.extended_speeds2_supported())
                    .set_extended_speeds2_enabled(read.extended_speeds2_enabled());
            }
        }
        if info.state() != PortState::Active {
            self.clear_vports(port);
            self.lost_hcas.remove(&port);
        }
        if *self.info(port) == info {
            return;
        }
        let is_listed = self.unlist(port);
        self.topology.port_mut(port).info = info;
        if is_listed {
            self.list(port);
        }
    }

    /// The vendor and the device decide which attributes a node is asked for.
    pub(crate) fn store_device(&mut self, id: NodeId, found: &NodeInfo) {
        let mut info = self.topology.node(id).info;
        if *info.set_vendor_id(found.vendor_id()).set_device_id(found.device_id()) != self.topology.node(id).info {
            self.topology.node_mut(id).info = info;
        }
    }

    pub(crate) fn store_switch_info(&mut self, switch: NodeId, info: SwitchInfo) {
        if self.topology.node(switch).switch_info != info {
            self.topology.node_mut(switch).switch_info = info;
        }
    }

    pub(crate) fn store_names(
        &mut self,
        id: NodeId,
        description: NodeDescription,
        mapped_name: Option<NodeDescription>,
    ) {
        let node = self.topology.node(id);
        if (description, mapped_name) != (node.description, node.mapped_name) {
            let node = self.topology.node_mut(id);
            node.description = description;
            node.mapped_name = mapped_name;
        }
    }

    pub(crate) fn store_system_image_guid(&mut self, id: NodeId, guid: Guid) {
        if self.topology.node(id).info.system_image_guid() != guid {
            self.topology.node_mut(id).info.set_system_image_guid(guid);
        }
    }

    /// Has the planners look at the node again.
    pub(crate) fn touch(&mut self, id: NodeId) {
        self.topology.touch(id);
    }

    fn list(&mut self, end_port: PortRef) {
        let port = self.topology.port(end_port);
        self.by_port_guid.insert(port.guid, end_port);
        self.by_lid.insert((port.info.lid(), port.guid));
        if port.info.capabilities().contains(CapabilityMask::IS_SM) {
            self.sm_ports.insert(end_port);
        }
    }

    /// Returns whether the port was in the indexes.
    fn unlist(&mut self, port: PortRef) -> bool {
        let guid = self.topology.port(port).guid;
        let is_listed = self.by_port_guid.get(&guid) == Some(&port);
        if is_listed {
            self.by_port_guid.remove(&guid);
            self.by_lid.remove(&(self.info(port).lid(), guid));
            self.sm_ports.remove(&port);
        }
        is_listed
    }
}

/// Whether a node behind a link could have sent this NodeInfo.
pub(crate) fn is_plausible(info: &NodeInfo) -> bool {
    !matches!(info.node_type(), NodeType::Other(_))
        && info.node_guid() != Guid(0)
        && info.port_guid() != Guid(0)
        && info.port_count() < PortNum::NONE.0
        && (1..=info.port_count()).contains(&info.local_port().0)
}

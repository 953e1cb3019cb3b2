//! The sweep's model of the subnet: what it has read, and work lists of what is stale or still to be written.
//!
//! An *egress port* here is a port that SMPs can leave by: a switch's external port, or the SM's own HCA port.

mod directed_routes;
mod drains;
mod extended_speeds;
mod failure_handling;
mod link_exclusion;
mod links;
mod mft_cache;
mod port_failures;
mod table_cache;
mod topology_changes;
mod vl_cache;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use directed_routes::DirectedRoutes;
pub(crate) use directed_routes::Target;
use drains::DrainOrders;
use extended_speeds::ExtendedSpeedHcas;
use link_exclusion::LinkExclusion;
pub(crate) use links::Link;
use links::LinkViews;
pub(crate) use port_failures::PortFailures;
pub(crate) use table_cache::TableCache;
pub(crate) use vl_cache::{SlToVlMaps, VlTables};
use weft_config::{MemberPort, PortKind};
use weft_fabric::{NodeId, PortKey, PortRef, Topology};
use weft_mad::{
    CapabilityMask, Guid, Lid, Lmc, Moment, NodeInfo, NodeType, PKeyBlock, PortInfo, PortInfoModifier, PortNum,
    PortState,
};
use weft_subnet::FailureCause;

use crate::Configuration;
use crate::fabric_policy::Inherited;
use crate::keys::Protection;
use crate::sweep_triggers::ReadDepth;

/// This vendor's switches report room for P_Keys that their external ports do not have.
const IBM_EHCA_VENDOR: u32 = 0x5076;

/// What the sweep has read from the subnet, and its work lists. The other files of this folder add methods to it.
#[derive(Debug)]
pub(crate) struct SubnetModel {
    pub topology: Topology,
    /// The SM's own end port.
    pub own_port: PortRef,
    pub tables: TableCache,
    pub failures: PortFailures,
    pub drain_orders: DrainOrders,
    /// The M_Key fields for a Set of an end port's PortInfo, unless the port keeps inherited ones.
    pub protection: Protection,
    inherited: Arc<Inherited>,
    /// The end ports that have IsSM.
    pub sm_ports: BTreeSet<PortRef>,

    /// End ports to read again, and how thoroughly.
    pub stale_ports: BTreeMap<PortRef, ReadDepth>,
    /// Egress ports whose far end must be probed with NodeInfo.
    pub unprobed: BTreeSet<PortRef>,
    /// End ports that were discovered but not yet read completely. Nothing is planned for them.
    pub unread: BTreeSet<PortRef>,
    /// End ports that may have an SM whose state we do not know.
    pub stale_sms: BTreeSet<PortRef>,
    /// Switches that may still belong to another master, and so must not be written to.
    pub unclaimed: BTreeSet<NodeId>,
    /// Ports whose P_Key tables have not been checked.
    pub pkeys_due: BTreeSet<PortRef>,
    /// Switch ports that cannot hold the P_Keys of the port that they face.
    pub unenforceable: BTreeSet<PortRef>,
    /// Switch ports whose link is still Active although we dropped it, each with the HCA port that was behind it.
    pub lost_hcas: BTreeMap<PortRef, MemberPort>,
    /// Ports that have sent too many traps about their link.
    pub babbling: BTreeSet<PortRef>,
    /// Ports whose PortInfo has not been compared with the wanted one. Other ports are not compared again, because not
    /// every node reads back what it was given.
    pub port_info_due: BTreeSet<PortRef>,
    /// End ports that are still to get ClientReregister.
    pub reregister_due: BTreeSet<PortRef>,

    /// The fabric may differ from its wanted state.
    pub needs_writes: bool,
    /// Something has happened, so `SUBNET UP` is logged once the sweep is complete.
    pub subnet_up_due: bool,
    /// When the last SMPs completed, or the pass began.
    pub now: Moment,

    /// End ports that failed in this pass. They get no more SMPs in it, and none pass through them.
    failed_end_ports: BTreeMap<PortRef, FailureCause>,
    paths: DirectedRoutes,
    paths_are_stale: bool,
    /// The nodes that have lost a link since the last [`Self::prune`].
    prune_candidates: BTreeSet<NodeId>,
    /// Whether one of those links could carry SMPs to a switch.
    may_have_orphans: bool,
    by_port_guid: BTreeMap<Guid, PortRef>,
    /// Port GUIDs, by the LID that the port shows. Several ports may show the same LID.
    by_lid: BTreeSet<(Lid, Guid)>,
    links: LinkViews,
    exclusion: LinkExclusion,
    extended_speed_hcas: ExtendedSpeedHcas,
    /// The ERR code that was last logged for the SM's own port.
    own_port_fault: Option<&'static str>,
    pass_start: Moment,
}

impl SubnetModel {
    /// How many slots of a P_Key table we use at most.
    pub(crate) const MAX_PKEY_SLOTS: usize = 512;

    pub(crate) fn new(local_node: NodeInfo) -> Option<Self> {
        let mut topology = Topology::default();
        let node = topology.add_node(local_node)?;
        let own_port = topology.end_port_of(node.port(local_node.local_port()));
        if !topology.node(node).has_port(own_port.number) {
            return None;
        }
        let mut model = Self {
            paths: DirectedRoutes::new(&topology, own_port, |_| true),
            topology,
            own_port,
            tables: TableCache::default(),
            failures: PortFailures::default(),
            drain_orders: DrainOrders::default(),
            protection: Protection::default(),
            inherited: Arc::default(),
            sm_ports: BTreeSet::new(),
            stale_ports: BTreeMap::new(),
            unprobed: BTreeSet::new(),
            unread: BTreeSet::new(),
            stale_sms: BTreeSet::new(),
            unclaimed: BTreeSet::new(),
            pkeys_due: BTreeSet::new(),
            unenforceable: BTreeSet::new(),
            lost_hcas: BTreeMap::new(),
            babbling: BTreeSet::new(),
            port_info_due: BTreeSet::new(),
            reregister_due: BTreeSet::new(),
            needs_writes: true,
            subnet_up_due: true,
            now: Moment::START,
            failed_end_ports: BTreeMap::new(),
            paths_are_stale: true,
            prune_candidates: BTreeSet::new(),
            may_have_orphans: false,
            by_port_guid: BTreeMap::new(),
            by_lid: BTreeSet::new(),
            links: LinkViews::default(),
            exclusion: LinkExclusion::default(),
            extended_speed_hcas: ExtendedSpeedHcas::default(),
            own_port_fault: None,
            pass_start: Moment::START,
        };
        model.add_end_port(own_port, local_node.port_guid());
        Some(model)
    }

    /// Queues the end port of `port` to be read again, at least this thoroughly.
    pub(crate) fn mark_stale(&mut self, port: PortRef, depth: ReadDepth) {
        let noted = self.stale_ports.entry(self.topology.end_port_of(port)).or_insert(depth);
        *noted = depth.max(*noted);
    }

    /// All end ports, plus the SM's own port even when its link is down, because that port is never rediscovered.
    pub(crate) fn end_ports(&self) -> BTreeSet<PortRef> {
        self.topology.end_ports().chain([self.own_port]).collect()
    }

    /// Starts a heavy sweep.
    pub(crate) fn mark_all_stale(&mut self) {
        self.stale_ports.extend(self.end_ports().into_iter().map(|port| (port, ReadDepth::Full)));
        self.tables.mark_switch_info_stale();
        self.needs_writes = true;
        self.subnet_up_due = true;
    }

    /// Queues the cheapest read for every end port that has none queued.
    pub(crate) fn mark_all_for_quick_read(&mut self) {
        for port in self.end_ports() {
            self.stale_ports.entry(port).or_insert(ReadDepth::ChangeBit);
        }
    }

    pub(crate) fn mark_sms_stale(&mut self) {
        self.stale_sms.clone_from(&self.sm_ports);
    }

    /// Stops writes to all switches, since another master may be writing to any of them.
    pub(crate) fn unclaim_switches(&mut self) {
        self.unclaimed.extend(self.topology.switches().map(|(id, _)| id));
        self.needs_writes = true;
    }

    /// Whether nothing is left to read, and every failing link has either recovered or been declared failed.
    pub(crate) fn is_settled(&self) -> bool {
        self.stale_ports.is_empty() && self.unprobed.is_empty() && self.failures.are_settled()
    }

    pub(crate) fn has_sm(&self, end_port: PortRef) -> bool {
        self.sm_ports.contains(&end_port)
    }

    /// Whether the port's MasterSMLID is its own LID.
    pub(crate) fn is_own_master(&self, end_port: PortRef) -> bool {
        let info = self.info(end_port);
        info.lid().is_unicast() && info.master_sm_lid() == info.lid()
    }

    pub(crate) fn is_switch(&self, port: PortRef) -> bool {
        self.topology.node(port.node).is_switch()
    }

    pub(crate) fn is_end_port(&self, port: PortRef) -> bool {
        self.topology.end_port_of(port) == port
    }

    pub(crate) fn kind(&self, port: PortRef) -> PortKind {
        PortKind::of(self.topology.node(port.node).info.node_type(), port.number)
    }

    pub(crate) fn candidate(&self, end_port: PortRef) -> MemberPort {
        let port_guid = self.topology.port(end_port).guid;
        let node = self.topology.node(end_port.node);
        MemberPort { port_guid, node_type: node.info.node_type(), is_sm: end_port == self.own_port }
    }

    /// Whether this switch port has an Active link to an HCA that is not in the topology. Only ports that face HCAs
    /// ever enforce P_Keys, so enforcement also shows that an HCA was there.
    pub(crate) fn faces_lost_hca(&self, port: PortRef) -> bool {
        let info = self.info(port);
        let had_hca = self.lost_hcas.contains_key(&port) || info.enforces_inbound() || info.enforces_outbound();
        had_hca && info.state() == PortState::Active && !self.is_end_port(port) && self.topology.peer(port).is_none()
    }

    /// Whether we write the port's PortInfo.
    pub(crate) fn is_in_use(&self, port: PortRef) -> bool {
        self.is_end_port(port) || self.topology.peer(port).is_some() || self.faces_lost_hca(port)
    }

    pub(crate) fn cable_end(&self, port: PortRef) -> PortKey {
        PortKey { guid: self.topology.port(self.topology.end_port_of(port)).guid, number: port.number }
    }

    pub(crate) fn is_egress_port(&self, port: PortRef) -> bool {
        if self.is_switch(port) { port.number != PortNum::MANAGEMENT } else { port == self.own_port }
    }

    pub(crate) fn is_readable(&self, end_port: PortRef) -> bool {
        !self.unread.contains(&end_port) && !self.failed_end_ports.contains_key(&end_port)
    }

    pub(crate) fn own_link_is_up(&self) -> bool {
        self.is_switch(self.own_port) || self.info(self.own_port).state().is_up()
    }

    /// Whether the SM is on an HCA port that leads to no usable node.
    pub(crate) fn is_isolated(&self) -> bool {
        !self.is_switch(self.own_port) && self.topology.peer(self.own_port).is_none()
    }

    pub(crate) fn info(&self, port: PortRef) -> &PortInfo {
        &self.topology.port(port).info
    }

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
        // The NeighborMTU and OperationalVLs of both ends depend on these capabilities.
        let caps = |info: &PortInfo| (info.mtu_cap(), info.vl_cap());
        if caps(self.info(port)) != caps(&info)
            && let Some(far) = self.topology.peer(port)
        {
            self.port_info_due.extend([port, far]);
            self.needs_writes = true;
        }
        // While we believed the port to be down or at another LID, the SA may have dropped its registrations.
        let before = self.info(port);
        let was_running =
            matches!(before.state(), PortState::Armed | PortState::Active) && before.lids() == info.lids();
        if !self.is_switch(port) && !was_running && info.state() == PortState::Active {
            self.reregister_due.insert(port);
            self.port_info_due.insert(port);
            self.needs_writes = true;
        }
        if self.is_end_port(port) && info.capabilities().contains(CapabilityMask::IS_SM) {
            self.sm_ports.insert(port);
            if self.has_taken_our_lid(port, &info) {
                self.reregister_due.extend(self.end_ports());
                self.port_info_due.extend(self.end_ports());
                self.needs_writes = true;
            }
        } else {
            self.sm_ports.remove(&port);
        }
        if info.state() != PortState::Active {
            self.lost_hcas.remove(&port);
        }
        if self.is_end_port(port) && self.info(port).lid() != info.lid() {
            let guid = self.topology.port(port).guid;
            self.by_lid.remove(&(self.info(port).lid(), guid));
            self.by_lid.insert((info.lid(), guid));
        }
        if *self.info(port) != info {
            self.topology.port_mut(port).info = info;
        }
    }

    /// Whether a known port has become master with our LID. No port then shows which SM it has registered with.
    fn has_taken_our_lid(&self, port: PortRef, info: &PortInfo) -> bool {
        let our_lid = self.info(self.own_port).lid();
        let has_changed = port != self.own_port && !self.unread.contains(&port) && self.info(port).lid() != info.lid();
        has_changed && our_lid.is_unicast() && [info.lid(), info.master_sm_lid()] == [our_lid; 2]
    }

    pub(crate) fn pkey_slots(&self, port: PortRef) -> usize {
        let node = self.topology.node(port.node);
        let slots = match node.info.vendor_id() {
            _ if self.is_end_port(port) => node.info.partition_cap(),
            IBM_EHCA_VENDOR => 0,
            _ => node.switch_info.partition_enforcement_cap(),
        };
        Self::MAX_PKEY_SLOTS.min(slots.into())
    }

    pub(crate) fn pkey_modifier(&self, port: PortRef, block: usize) -> u32 {
        PKeyBlock::modifier(if self.is_switch(port) { port.number } else { PortNum(0) }, block as u16)
    }

    /// Whether this is a base switch port 0, which has no usable state or LMC.
    pub(crate) fn is_base_port0(&self, port: PortRef) -> bool {
        port.number == PortNum::MANAGEMENT && !self.topology.node(port.node).switch_info.enhanced_port0()
    }

    pub(crate) fn take_protection(&mut self, configuration: &Configuration) {
        self.protection = Protection::new(&configuration.settings);
        self.inherited = configuration.inherited.clone();
    }

    pub(crate) fn protection_of(&self, end_port: PortRef) -> Protection {
        self.inherited.protections.get(&self.topology.port(end_port).guid).copied().unwrap_or(self.protection)
    }

    pub(crate) fn port_info_modifier(&self, port: PortRef) -> PortInfoModifier {
        let capabilities = self.info(self.topology.end_port_of(port)).capabilities();
        PortInfoModifier { port: port.number, extended_speeds: capabilities.contains(CapabilityMask::EXTENDED_SPEEDS) }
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

#[cfg(test)]
mod tests {
    use weft_fabric::shapes;

    use super::*;

    #[test]
    fn a_heavy_sweep_reads_our_own_port_even_while_it_has_no_link() {
        let topology = shapes::fat_tree2(4);
        let (_, hca_port) = topology.nodes().find(|(_, node)| !node.is_switch()).unwrap();
        let mut model = SubnetModel::new(*{ hca_port.info }.set_local_port(PortNum(1))).unwrap();
        model.stale_ports.clear();
        model.mark_all_stale();
        assert_eq!(Vec::from_iter(model.stale_ports), [(model.own_port, ReadDepth::Full)]);
    }
}

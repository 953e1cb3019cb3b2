//! What the sweep knows of the fabric, and what it doubts. The sets of doubts are its lists of work.
//!
//! A *gate* is a port that SMPs can leave by: a switch's external port, or the manager's own.

mod failure_handling;
mod topology_changes;
mod drains;
mod link_exclusion;
mod vl_cache;
mod links;
mod extended_speeds;
mod mft_cache;
mod directed_routes;
mod table_cache;
mod port_failures;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use drains::DrainOrders;
use link_exclusion::Keeper;
pub use vl_cache::{LaneMaps, LaneTables};
pub use links::Link;
use links::Links;
use extended_speeds::Models;
use directed_routes::Paths;
pub use table_cache::KnownTables;
pub use port_failures::Troubles;
use weft_config::{Candidate, PortKind};
use weft_fabric::{NodeId, PortRef, Topology};
use weft_mad::{
    CapabilityMask, Guid, Lid, Lmc, Moment, NodeInfo, PKeyBlock, PortInfo, PortInfoModifier, PortNum, PortState,
};
use weft_subnet::Cause;

use super::smp_client::Query;
use crate::Configuration;
use crate::agenda::Look;
use crate::fabric_policy::Inherited;
use crate::keys::{CableEnd, Protection};

/// Its switches report room for P_Keys that their external ports do not have.
const IBM_EHCA_VENDOR: u32 = 0x5076;

#[derive(Debug)]
pub struct Known {
    pub topology: Topology,
    /// The manager's own end port.
    pub root: PortRef,
    pub tables: KnownTables,
    pub troubles: Troubles,
    pub drain_orders: DrainOrders,
    /// What a Set of an end port's PortInfo carries, unless the port keeps its own.
    pub protection: Protection,
    inherited: Arc<Inherited>,
    /// The end ports that have IsSM.
    pub managers: BTreeSet<PortRef>,

    /// End ports to examine.
    pub looks: BTreeMap<PortRef, Look>,
    /// Gates to look behind.
    pub unprobed: BTreeSet<PortRef>,
    /// End ports that were found but not yet read whole. Nothing is planned for them.
    pub unread: BTreeSet<PortRef>,
    /// End ports that may have a manager whose state we do not know.
    pub unasked: BTreeSet<PortRef>,
    /// Switches that may still belong to another master, and so must not be written to.
    pub unclaimed: BTreeSet<NodeId>,
    /// Ports whose P_Key tables have not been checked.
    pub unkeyed: BTreeSet<PortRef>,
    /// Switch ports that cannot hold the P_Keys of the port that they face.
    pub unenforceable: BTreeSet<PortRef>,
    /// Switch ports whose link is still Active, with the end port that was behind each until it was given up.
    pub lost_hosts: BTreeMap<PortRef, Candidate>,
    /// Ports that have sent too many traps about their link.
    pub babbling: BTreeSet<PortRef>,
    /// Ports whose parameters have not been checked. Those of other ports are not compared again, because not every
    /// node reads back what it was given.
    pub unconfigured: BTreeSet<PortRef>,
    /// End ports that we have not told to register again.
    pub unregistered: BTreeSet<PortRef>,

    /// The fabric may differ from the plan.
    pub needs_writes: bool,
    /// Something happened that the next `SUBNET UP` concludes.
    pub has_news: bool,
    /// When the last SMPs completed, or the pass began.
    pub now: Moment,

    /// End ports that failed in this pass. They get no more SMPs in it, and none pass through them.
    suspects: BTreeMap<PortRef, Cause>,
    paths: Paths,
    paths_are_stale: bool,
    /// The nodes that have lost a cable since the last search for what can no longer be reached.
    loosened: BTreeSet<NodeId>,
    /// Whether one of those cables could carry SMPs to a switch.
    may_have_orphans: bool,
    by_port_guid: BTreeMap<Guid, PortRef>,
    /// Port GUIDs, by the LID that the port shows. Several may show the same.
    by_lid: BTreeSet<(Lid, Guid)>,
    links: Links,
    keeper: Keeper,
    models: Models,
    /// The code of the fault of our own port that the log last gave.
    root_fault: Option<&'static str>,
    pass_start: Moment,
}

impl Known {
    /// How far into a partition table we look.
    pub const MAX_PKEY_SLOTS: usize = 512;

    pub fn new(local_node: NodeInfo) -> Option<Self> {
        let mut topology = Topology::default();
        let node = topology.add_node(local_node)?;
        let root = topology.end_port_of(node.port(local_node.local_port()));
        if !topology.node(node).has_port(root.number) {
            return None;
        }
        let mut known = Self {
            paths: Paths::new(&topology, root, |_| true),
            topology,
            root,
            tables: KnownTables::default(),
            troubles: Troubles::default(),
            drain_orders: DrainOrders::default(),
            protection: Protection::default(),
            inherited: Arc::default(),
            managers: BTreeSet::new(),
            looks: BTreeMap::new(),
            unprobed: BTreeSet::new(),
            unread: BTreeSet::new(),
            unasked: BTreeSet::new(),
            unclaimed: BTreeSet::new(),
            unkeyed: BTreeSet::new(),
            unenforceable: BTreeSet::new(),
            lost_hosts: BTreeMap::new(),
            babbling: BTreeSet::new(),
            unconfigured: BTreeSet::new(),
            unregistered: BTreeSet::new(),
            needs_writes: true,
            has_news: true,
            now: Moment::START,
            suspects: BTreeMap::new(),
            paths_are_stale: true,
            loosened: BTreeSet::new(),
            may_have_orphans: false,
            by_port_guid: BTreeMap::new(),
            by_lid: BTreeSet::new(),
            links: Links::default(),
            keeper: Keeper::default(),
            models: Models::default(),
            root_fault: None,
            pass_start: Moment::START,
        };
        known.admit(root, local_node.port_guid());
        Some(known)
    }

    pub fn look(&mut self, port: PortRef, look: Look) {
        let noted = self.looks.entry(self.topology.end_port_of(port)).or_insert(look);
        *noted = look.max(*noted);
    }

    /// With our own, also while its cable is given up: unlike a host, it is not admitted anew when that returns.
    pub fn end_ports(&self) -> BTreeSet<PortRef> {
        self.topology.end_ports().chain([self.root]).collect()
    }

    /// Starts a heavy sweep.
    pub fn doubt_everything(&mut self) {
        self.looks.extend(self.end_ports().into_iter().map(|port| (port, Look::Full)));
        self.tables.doubt_settings();
        (self.needs_writes, self.has_news) = (true, true);
    }

    pub fn glance_at_everything(&mut self) {
        self.end_ports().into_iter().for_each(|port| _ = self.looks.entry(port).or_insert(Look::Glance));
    }

    pub fn doubt_managers(&mut self) {
        self.unasked.clone_from(&self.managers);
    }

    /// Another master may be writing to any switch.
    pub fn disown(&mut self) {
        self.unclaimed.extend(self.topology.switches().map(|(id, _)| id));
        self.needs_writes = true;
    }

    /// Nothing is left to look at, and all that failed has either recovered or been left out.
    pub fn is_settled(&self) -> bool {
        self.looks.is_empty() && self.unprobed.is_empty() && self.troubles.are_settled()
    }

    pub fn has_manager(&self, end_port: PortRef) -> bool {
        self.managers.contains(&end_port)
    }

    /// Whether the port has its own address as the master's.
    pub fn names_itself(&self, end_port: PortRef) -> bool {
        let info = self.info(end_port);
        info.lid().is_unicast() && info.master_sm_lid() == info.lid()
    }

    pub fn is_switch(&self, port: PortRef) -> bool {
        self.topology.node(port.node).is_switch()
    }

    pub fn is_end_port(&self, port: PortRef) -> bool {
        self.topology.end_port_of(port) == port
    }

    pub fn kind(&self, port: PortRef) -> PortKind {
        PortKind::of(self.topology.node(port.node).info.node_type(), port.number)
    }

    pub fn candidate(&self, end_port: PortRef) -> Candidate {
        let (port_guid, node) = (self.topology.port(end_port).guid, self.topology.node(end_port.node));
        Candidate { port_guid, node_type: node.info.node_type(), is_manager: end_port == self.root }
    }

    /// A switch port with an Active link to a host that is not in the topology. Only such ports ever enforce P_Keys.
    pub fn faces_lost_host(&self, port: PortRef) -> bool {
        let info = self.info(port);
        let had_host = self.lost_hosts.contains_key(&port) || info.enforces_inbound() || info.enforces_outbound();
        had_host && info.state() == PortState::Active && !self.is_end_port(port) && self.topology.peer(port).is_none()
    }

    /// Whether we write its parameters.
    pub fn is_in_use(&self, port: PortRef) -> bool {
        self.is_end_port(port) || self.topology.peer(port).is_some() || self.faces_lost_host(port)
    }

    pub fn cable_end(&self, port: PortRef) -> CableEnd {
        CableEnd { port_guid: self.topology.port(self.topology.end_port_of(port)).guid, number: port.number }
    }

    pub fn is_gate(&self, port: PortRef) -> bool {
        if self.is_switch(port) { port.number != PortNum::MANAGEMENT } else { port == self.root }
    }

    pub fn is_readable(&self, end_port: PortRef) -> bool {
        !self.unread.contains(&end_port) && !self.suspects.contains_key(&end_port)
    }

    pub fn root_link_is_up(&self) -> bool {
        self.is_switch(self.root) || self.info(self.root).state().is_up()
    }

    /// The manager is on an adapter that leads to no usable node.
    pub fn is_isolated(&self) -> bool {
        !self.is_switch(self.root) && self.topology.peer(self.root).is_none()
    }

    pub fn info(&self, port: PortRef) -> &PortInfo {
        &self.topology.port(port).info
    }

    pub fn store_info(&mut self, port: PortRef, mut info: PortInfo) {
        // An order that a reply may echo, and no part of the port's state.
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
        // Both ends' parameters follow from these.
        let caps = |info: &PortInfo| (info.mtu_cap(), info.vl_cap());
        if let Some(far) = self.topology.peer(port).filter(|_| caps(self.info(port)) != caps(&info)) {
            self.unconfigured.extend([port, far]);
            self.needs_writes = true;
        }
        // While we took it to be down or at another address, the administrator may have dropped its registrations.
        let before = self.info(port);
        let was_running =
            matches!(before.state(), PortState::Armed | PortState::Active) && before.lids() == info.lids();
        if !self.is_switch(port) && !was_running && info.state() == PortState::Active {
            self.unregistered.insert(port);
            self.unconfigured.insert(port);
            self.needs_writes = true;
        }
        if self.is_end_port(port) && info.capabilities().contains(CapabilityMask::IS_SM) {
            self.managers.insert(port);
            if self.has_taken_our_lid(port, &info) {
                self.unregistered.extend(self.end_ports());
                self.unconfigured.extend(self.end_ports());
                self.needs_writes = true;
            }
        } else {
            self.managers.remove(&port);
        }
        if info.state() != PortState::Active {
            self.lost_hosts.remove(&port);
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

    /// A port that we knew has become master under our LID, so no port shows which of us it has registered with.
    fn has_taken_our_lid(&self, port: PortRef, info: &PortInfo) -> bool {
        let our_lid = self.info(self.root).lid();
        let has_changed = port != self.root && !self.unread.contains(&port) && self.info(port).lid() != info.lid();
        has_changed && our_lid.is_unicast() && [info.lid(), info.master_sm_lid()] == [our_lid; 2]
    }

    pub fn pkey_slots(&self, port: PortRef) -> usize {
        let node = self.topology.node(port.node);
        let slots = match node.info.vendor_id() {
            _ if self.is_end_port(port) => node.info.partition_cap(),
            IBM_EHCA_VENDOR => 0,
            _ => node.switch_info.partition_enforcement_cap(),
        };
        Self::MAX_PKEY_SLOTS.min(slots.into())
    }

    pub fn pkey_modifier(&self, port: PortRef, block: usize) -> u32 {
        PKeyBlock::modifier(if self.is_switch(port) { port.number } else { PortNum(0) }, block as u16)
    }

    /// Such a port has no usable state or LMC.
    pub fn is_base_port0(&self, port: PortRef) -> bool {
        port.number == PortNum::MANAGEMENT && !self.topology.node(port.node).switch_info.enhanced_port0()
    }

    pub fn get_port_info(&self, port: PortRef) -> Query<PortInfo> {
        Query::get(port, self.port_info_modifier(port).bits())
    }

    pub fn take_protection(&mut self, configuration: &Configuration) {
        self.protection = Protection::new(&configuration.settings);
        self.inherited = configuration.inherited.clone();
    }

    pub fn protection_of(&self, end_port: PortRef) -> Protection {
        self.inherited.protections.get(&self.topology.port(end_port).guid).copied().unwrap_or(self.protection)
    }

    /// The key is never taken from one reading, since one garbled reply would then lock us out of the port.
    pub fn set_port_info(&self, port: PortRef, mut info: PortInfo) -> Query<PortInfo> {
        if self.is_end_port(port) { self.protection_of(port) } else { Protection::default() }.fill(&mut info);
        let mut modifier = self.port_info_modifier(port);
        // A base port 0 has no speeds to set. OpenSM reads it with bit 31, but never writes it so.
        modifier.extended_speeds &= !self.is_base_port0(port);
        Query::set(port, modifier.bits(), info)
    }

    pub fn port_info_modifier(&self, port: PortRef) -> PortInfoModifier {
        let capabilities = self.info(self.topology.end_port_of(port)).capabilities();
        PortInfoModifier { port: port.number, extended_speeds: capabilities.contains(CapabilityMask::EXTENDED_SPEEDS) }
    }
}

#[cfg(test)]
mod tests {
    use weft_fabric::shapes;

    use super::*;

    #[test]
    fn a_heavy_sweep_reads_our_own_port_even_while_it_has_no_cable() {
        let topology = shapes::fat_tree2(4);
        let (_, host) = topology.nodes().find(|(_, node)| !node.is_switch()).unwrap();
        let mut known = Known::new(*{ host.info }.set_local_port(PortNum(1))).unwrap();
        known.looks.clear();
        known.doubt_everything();
        assert_eq!(Vec::from_iter(known.looks), [(known.root, Look::Full)]);
    }
}

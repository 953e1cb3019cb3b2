//! Adds and removes links and nodes, and keeps the work lists consistent with them.

use tracing::info;
use weft_fabric::{PortRef, Topology};
use weft_mad::{DirectedPath, Guid, Lid, PortInfo, PortNum, PortState};

use super::directed_routes::DirectedRoutes;
use super::{SubnetModel, Target};
use crate::sweep_triggers::ReadDepth;

impl SubnetModel {
    /// Adds an end port that has just been discovered.
    pub(crate) fn add_end_port(&mut self, end_port: PortRef, guid: Guid) {
        // The port that had this GUID may be detached, and not yet pruned.
        self.unlist(end_port);
        if let Some(&former) = self.by_port_guid.get(&guid) {
            self.unlist(former);
        }
        let port = self.topology.port_mut(end_port);
        port.guid = guid;
        port.info = PortInfo::default();
        self.by_port_guid.insert(guid, end_port);
        self.by_lid.insert((Lid::UNASSIGNED, guid));
        self.sm_ports.remove(&end_port);
        self.unread.insert(end_port);
        self.mark_stale(end_port, ReadDepth::Full);
        self.reregister_due.insert(end_port);
        if self.is_switch(end_port) {
            self.unclaimed.insert(end_port.node);
        }
    }

    /// The end port that has this GUID and is still attached.
    pub(crate) fn find_port(&self, guid: Guid) -> Option<PortRef> {
        self.by_port_guid.get(&guid).copied().filter(|&port| is_attached(&self.topology, self.own_port, port))
    }

    /// The end ports that show this as their base LID.
    pub(crate) fn find_lid(&self, lid: Lid) -> impl Iterator<Item = PortRef> {
        let guids = self.by_lid.range((lid, Guid(0))..=(lid, Guid(u64::MAX)));
        guids.filter_map(|&(_, guid)| self.find_port(guid))
    }

    pub(crate) fn add_link(&mut self, egress_port: PortRef, far: PortRef) {
        self.remove_link(egress_port);
        self.remove_link(far);
        self.topology.connect(egress_port, far);
        self.lost_hcas.remove(&egress_port);
        self.lost_hcas.remove(&far);
        self.port_info_due.extend([egress_port, far]);
        self.forget_vl_tables(egress_port);
        self.forget_vl_tables(far);
        self.paths_are_stale |= self.is_egress_port(far);
        self.needs_writes = true;
    }

    /// Removes the link of `port`, and marks the far end stale if SMPs can leave by it.
    pub(crate) fn remove_link(&mut self, port: PortRef) {
        let Some(far) = self.topology.peer(port) else { return };
        if self.info(far).state() == PortState::Active {
            info!("Link down: {} <-> {}", self.topology.name(port), self.topology.name(far));
        }
        self.disconnect(port);
        if self.is_egress_port(far) {
            self.mark_stale(far, ReadDepth::Ports);
            // If the far switch has died, its neighbors report that at once, while asking the switch would cost a
            // timeout.
            let neighbors = self.topology.links_of(far.node).map(|(_, neighbor)| neighbor);
            let switches: Vec<PortRef> = neighbors.filter(|&neighbor| self.is_switch(neighbor)).collect();
            for switch in switches {
                self.mark_stale(switch, ReadDepth::ChangeBit);
            }
        }
    }

    pub(super) fn disconnect(&mut self, port: PortRef) {
        let Some(far) = self.topology.disconnect(port) else { return };
        for (egress_port, hca_port) in [(port, far), (far, port)] {
            // An HCA that was never read completely may have taken the place of another.
            let was_hca = !self.is_switch(hca_port) && !self.unread.contains(&hca_port);
            if was_hca && self.is_switch(egress_port) && self.info(egress_port).state() == PortState::Active {
                self.lost_hcas.insert(egress_port, self.candidate(hca_port));
            }
        }
        let was_active = [port, far].iter().any(|&end| self.info(end).state() == PortState::Active);
        let was_failed_link = [port, far].iter().any(|&end| self.failures.is_failed_link(end));
        self.subnet_up_due |= was_active && !was_failed_link;
        self.needs_writes = true;
        self.prune_candidates.extend([port.node, far.node]);
        if self.is_egress_port(port) && self.is_egress_port(far) {
            self.paths_are_stale = true;
            self.may_have_orphans = true;
        }
    }

    /// Removes the nodes that could not be read completely, and those that no path of at most 63 hops leads to.
    pub(crate) fn prune(&mut self) {
        let unread: Vec<PortRef> = self.unread.iter().copied().filter(|&port| port != self.own_port).collect();
        for end_port in unread {
            self.detach(end_port);
        }
        if self.may_have_orphans {
            for end_port in self.orphans() {
                self.detach(end_port);
            }
            self.may_have_orphans = false;
        }
        let prune_candidates = std::mem::take(&mut self.prune_candidates);
        for &id in &prune_candidates {
            let has_no_links = id != self.own_port.node && self.topology.links_of(id).next().is_none();
            for port in (0..=self.topology.node(id).info.port_count()).map(|number| id.port(PortNum(number))) {
                if has_no_links || !is_attached(&self.topology, self.own_port, port) {
                    self.purge(port);
                }
            }
            if has_no_links {
                self.unclaimed.remove(&id);
                self.tables.forget(self.topology.node(id).guid());
                self.topology.remove_node(id);
            }
        }
        if !prune_candidates.is_empty() {
            self.refresh_paths();
        }
    }

    /// The switches that no path leads to, and the HCA ports that are one hop too far.
    fn orphans(&self) -> Vec<PortRef> {
        let paths = DirectedRoutes::new(&self.topology, self.own_port, |_| true);
        let mut orphans = Vec::new();
        for switch in self.topology.switches().map(|(id, _)| id.port(PortNum::MANAGEMENT)) {
            match paths.to(&self.topology, Target::Node(switch)).map(|path| usize::from(path.hop_count())) {
                None => orphans.push(switch),
                Some(DirectedPath::MAX_HOPS) => {
                    let neighbors = self.topology.links_of(switch.node).map(|(_, far)| far);
                    orphans.extend(neighbors.filter(|&far| !self.is_switch(far)));
                }
                Some(_) => {}
            }
        }
        orphans
    }

    /// Disconnects all links of an end port. The egress ports that led to it will be probed again.
    fn detach(&mut self, end_port: PortRef) {
        for (port, far) in self.links_of_end_port(end_port) {
            self.disconnect(port);
            if self.is_egress_port(far) && !self.failures.is_failed_link(far) {
                self.unprobed.insert(far);
            }
        }
    }

    /// The links of an end port, each as the near end and the far end.
    pub(super) fn links_of_end_port(&self, end_port: PortRef) -> Vec<(PortRef, PortRef)> {
        self.topology.links_of(end_port.node).filter(|&(port, _)| self.topology.end_port_of(port) == end_port).collect()
    }

    /// Removes the port from every list and index.
    fn purge(&mut self, port: PortRef) {
        for ports in [
            &mut self.sm_ports,
            &mut self.unprobed,
            &mut self.unread,
            &mut self.stale_sms,
            &mut self.pkeys_due,
            &mut self.unenforceable,
            &mut self.babbling,
            &mut self.port_info_due,
            &mut self.reregister_due,
        ] {
            ports.remove(&port);
        }
        self.failed_end_ports.remove(&port);
        self.lost_hcas.remove(&port);
        self.stale_ports.remove(&port);
        self.failures.clear(port);
        self.unlist(port);
    }

    fn unlist(&mut self, port: PortRef) {
        let guid = self.topology.port(port).guid;
        let lid = self.info(port).lid();
        if self.by_port_guid.get(&guid) == Some(&port) {
            self.by_port_guid.remove(&guid);
            self.by_lid.remove(&(lid, guid));
        }
    }
}

fn is_attached(topology: &Topology, own_port: PortRef, port: PortRef) -> bool {
    port == own_port || topology.node(port.node).is_switch() || topology.peer(port).is_some()
}

//! Adds and removes links and nodes, and keeps the work lists consistent with them.

use tracing::info;
use weft_fabric::PortRef;
use weft_mad::{DirectedPath, Guid, PortNum, PortState};

use super::directed_routes::DirectedRoutes;
use super::{SweepState, Target, Task};
use crate::sweep_triggers::ReadDepth;

impl SweepState {
    pub(crate) fn add_end_port(&mut self, end_port: PortRef, guid: Guid) {
        if let Some(claimant) = self.find_vport(guid) {
            self.mark_vports_stale(claimant.port, ReadDepth::Ports);
            self.work[Task::PlanVPorts].insert(claimant.port);
        }
        self.virtualizations.remove_port(end_port);
        self.model.add_end_port(end_port, guid);
        self.note_new_end_port(end_port);
    }

    pub(super) fn note_new_end_port(&mut self, end_port: PortRef) {
        self.work[Task::FinishReading].insert(end_port);
        self.mark_stale(end_port, ReadDepth::Full);
        self.work[Task::Reregister].insert(end_port);
        if self.is_switch(end_port) {
            self.work[Task::Claim].insert(end_port);
        }
    }

    pub(crate) fn add_link(&mut self, egress_port: PortRef, far: PortRef) {
        self.remove_link(egress_port);
        self.remove_link(far);
        self.model.connect(egress_port, far);
        self.work[Task::ComparePortInfo].extend([egress_port, far]);
        self.health.paths_are_stale |= self.is_egress_port(far);
    }

    /// Removes the link of `port`, and marks the far end stale if SMPs can leave by it.
    pub(crate) fn remove_link(&mut self, port: PortRef) {
        let Some(far) = self.topology().peer(port) else { return };
        if self.info(far).state() == PortState::Active {
            info!("Link down: {} <-> {}", self.topology().name(port), self.topology().name(far));
        }
        self.disconnect(port);
        if self.is_egress_port(far) {
            self.mark_stale(far, ReadDepth::Ports);
            // If the far switch has died, its neighbors report that at once, while asking the switch would cost a
            // timeout.
            let neighbors = self.topology().links_of(far.node).map(|(_, neighbor)| neighbor);
            let switches: Vec<PortRef> = neighbors.filter(|&neighbor| self.is_switch(neighbor)).collect();
            for switch in switches {
                self.mark_stale(switch, ReadDepth::ChangeBit);
            }
        }
    }

    pub(super) fn disconnect(&mut self, port: PortRef) {
        let Some(far) = self.model.disconnect(port) else { return };
        for end in [port, far] {
            self.stop_keeping(end);
        }
        for (egress_port, hca_port) in [(port, far), (far, port)] {
            // An HCA that was never read completely may have taken the place of another.
            let was_hca = !self.is_switch(hca_port) && !self.work[Task::FinishReading].contains(&hca_port);
            if was_hca && self.is_switch(egress_port) && self.info(egress_port).state() == PortState::Active {
                self.model.note_lost_hca(egress_port, hca_port);
            }
        }
        let was_active = [port, far].iter().any(|&end| self.info(end).state() == PortState::Active);
        let was_failed_link = [port, far].iter().any(|&end| self.health.failures.is_failed_link(end));
        self.subnet_up_due |= was_active && !was_failed_link;
        self.prune_candidates.extend([port.node, far.node]);
        if self.is_egress_port(port) && self.is_egress_port(far) {
            self.health.paths_are_stale = true;
            self.may_have_orphans = true;
        }
    }

    /// Removes the nodes that could not be read completely, and those that no path of at most 63 hops leads to.
    pub(crate) fn prune(&mut self) {
        let unread: Vec<PortRef> =
            self.work[Task::FinishReading].iter().copied().filter(|&port| port != self.own_port()).collect();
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
            let has_no_links = id != self.own_port().node && self.topology().links_of(id).next().is_none();
            for port in (0..=self.topology().node(id).info.port_count()).map(|number| id.port(PortNum(number))) {
                if has_no_links || !self.is_attached(port) {
                    self.work.remove_port(port);
                    self.virtualizations.remove_port(port);
                    self.health.failed_end_ports.remove(&port);
                    self.health.failures.clear(port);
                    self.model.remove_port(port);
                }
            }
            if has_no_links {
                self.model.remove_node(id);
            }
        }
        self.refresh_paths();
    }

    /// The switches that no path leads to, and the HCA ports that are one hop too far.
    pub(super) fn orphans(&self) -> Vec<PortRef> {
        let paths = DirectedRoutes::new(self.topology(), self.own_port(), |_| true);
        let mut orphans = Vec::new();
        for switch in self.topology().switches().map(|(id, _)| id.port(PortNum::MANAGEMENT)) {
            match paths.to(self.topology(), Target::Node(switch)).map(|path| usize::from(path.hop_count())) {
                None => orphans.push(switch),
                Some(DirectedPath::MAX_HOPS) => {
                    let neighbors = self.topology().links_of(switch.node).map(|(_, far)| far);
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
            if self.is_egress_port(far) && !self.health.failures.is_failed_link(far) {
                self.work[Task::Probe].insert(far);
            }
        }
    }
}

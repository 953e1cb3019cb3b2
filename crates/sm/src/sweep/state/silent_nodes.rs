//! Keeps the nodes behind a silent or busy SMA in the subnet. They still forward, on the tables that they hold.
//!
//! The failing links to such a node are *kept links*: they stay in the topology, and carry no SMP but their own retries.

use std::collections::BTreeSet;

use weft_fabric::{NodeId, PortRef};
use weft_mad::{PortState, Status};
use weft_subnet::FailureCause;

use super::directed_routes::DirectedRoutes;
use super::{SweepState, Target, Task};
use crate::sweep_triggers::ReadDepth;

impl SweepState {
    /// Of the links that have failed too often, keeps those whose loss would cut off running hosts. Returns the rest.
    pub(super) fn keep_links_to_silent_nodes(&mut self, mut failing: Vec<PortRef>) -> Vec<PortRef> {
        failing.retain(|&port| self.topology().peer(port).is_some());
        if failing.is_empty() {
            return failing;
        }
        let failures = &self.health.failures;
        let is_open = |port| !failures.failed_in_this_pass(port) && !failures.is_kept(port);
        let paths = DirectedRoutes::new(self.topology(), self.own_port(), is_open);
        let is_cut_off = |port: PortRef| match self.topology().peer(port) {
            _ if port.node == self.own_port().node => false,
            Some(switch_port) if !self.is_switch(port) && !is_open(switch_port) => true,
            _ => paths.to(self.topology(), Target::Node(port)).is_none(),
        };
        let stays = |&mut near: &mut PortRef| {
            let Some(far) = self.topology().peer(near) else { return false };
            let mut cut_off = [near, far].into_iter().filter(|&end| is_cut_off(end)).peekable();
            // If our own switch is silent, another SM may still manage the rest, and must be left to take over.
            let may_stay = near != self.own_port() && far != self.own_port() || self.sm_ports().len() == 1;
            may_stay
                && failures.cause(near).is_some_and(is_silence)
                && self.lowest_state((near, far)) == PortState::Active
                && cut_off.peek().is_some()
                && cut_off.all(|end| self.has_our_tables(end) && self.leads_to_hca(end, &is_cut_off))
        };
        let kept = Vec::from_iter(failing.extract_if(.., stays));
        let (inner, outer): (Vec<_>, Vec<_>) = kept.into_iter().partition(|&port| is_cut_off(port));
        for port in outer {
            self.health.failures.set_kept(port, true);
        }
        // No SMP can leave by these ports, so only the other end of their link is retried.
        for port in inner {
            self.health.failures.clear(port);
        }
        self.health.paths_are_stale = true;
        failing
    }

    /// Whether this master has brought the port's node up, or a master whose state it has.
    fn has_our_tables(&self, port: PortRef) -> bool {
        let end_port = self.topology().end_port_of(port);
        let master = self.info(end_port).master_sm_lid();
        let is_ours = self.is_own_master(self.own_port()) && master == self.info(self.own_port()).lid();
        (is_ours || self.replica.masters.contains(&master))
            && !self.work[Task::FinishReading].contains(&end_port)
            && (!self.is_switch(port) || self.is_programmed(end_port))
    }

    /// Whether `port` is an HCA's, or an HCA is among the ports that are cut off with it.
    fn leads_to_hca(&self, port: PortRef, is_cut_off: &impl Fn(PortRef) -> bool) -> bool {
        let mut seen = BTreeSet::<NodeId>::from([port.node]);
        let mut pending = vec![port];
        while let Some(port) = pending.pop() {
            if !self.is_switch(port) {
                return true;
            }
            let neighbors = self.topology().links_of(port.node).map(|(_, far)| far);
            pending.extend(neighbors.filter(|&far| is_cut_off(far) && seen.insert(far.node)));
        }
        false
    }

    /// The end ports that every directed route to has a kept link on it.
    pub(super) fn behind_silent_smas(&self) -> BTreeSet<PortRef> {
        let failures = &self.health.failures;
        if !failures.any_kept() {
            return BTreeSet::new();
        }
        let topology = self.topology();
        let open = DirectedRoutes::new(topology, self.own_port(), |port| !failures.is_kept(port));
        let all = DirectedRoutes::new(topology, self.own_port(), |_| true);
        let is_behind = |&port: &PortRef| {
            let is_last_hop_kept =
                port != self.own_port() && topology.peer(port).is_some_and(|it| failures.is_kept(it));
            all.to(topology, Target::Node(port)).is_some()
                && (is_last_hop_kept || open.to(topology, Target::Node(port)).is_none())
        };
        topology.end_ports().filter(is_behind).collect()
    }

    /// Updates the model's unmanaged ports. A port that SMPs reach again is read afresh, since its traps were lost.
    pub(super) fn update_unmanaged(&mut self) {
        let unmanaged = self.behind_silent_smas();
        for port in Vec::from_iter(self.unmanaged().difference(&unmanaged).copied()) {
            if self.is_attached(port) {
                self.mark_stale(port, ReadDepth::Full);
                for (_, egress_port) in self.links_of_end_port(port) {
                    self.health.failures.retry_now(egress_port);
                }
            }
        }
        self.model.set_unmanaged(unmanaged);
        // No SMP can leave by the ports of an unmanaged switch, so their failures could never be settled.
        for port in Vec::from_iter(self.health.failures.ports().filter(|&port| !self.is_managed(port))) {
            self.health.failures.clear(port);
        }
    }

    /// Called when the node behind a link has answered a probe as itself, or the link has gone.
    pub(crate) fn stop_keeping(&mut self, egress_port: PortRef) {
        if self.health.failures.is_kept(egress_port) {
            self.health.failures.set_kept(egress_port, false);
            self.health.paths_are_stale = true;
        }
    }
}

/// Any other cause is evidence that the node does not hold what it was given.
fn is_silence(cause: &FailureCause) -> bool {
    matches!(
        cause,
        FailureCause::NotResponding(_) | FailureCause::UnknownMKey(_) | FailureCause::Refuses(_, Status::BUSY)
    )
}

//! Handles failed SMPs. The node is read again at once; if it keeps failing, its link is dropped and then logged.

use tracing::{error, info, warn};
use weft_fabric::PortRef;
use weft_mad::{AttributeId, Key, Moment, PortState, Status};
use weft_subnet::FailureCause;

use super::{SweepState, Target, Task};
use crate::dispatch::Failure;
use crate::keys::shown_key;
use crate::sweep_triggers::ReadDepth;

impl SweepState {
    pub(crate) fn begin_pass(&mut self, now: Moment) {
        self.pass_start = now;
        self.now = now;
        self.health.paths_are_stale |=
            !self.health.failed_end_ports.is_empty() || self.health.failures.any_failed_in_this_pass();
        self.health.failed_end_ports.clear();
        for egress_port in self.health.failures.begin_pass(now) {
            if self.health.failures.is_kept(egress_port) {
                self.work[Task::Probe].insert(egress_port);
            } else if self.topology().peer(egress_port).is_none() {
                self.work[Task::Probe].insert(egress_port);
                if !self.health.failures.is_failed_link(egress_port) {
                    self.mark_stale(egress_port, ReadDepth::Ports);
                }
            }
        }
    }

    pub(crate) fn end_pass(&mut self) {
        let topology = self.model.topology();
        for (egress_port, was_kept) in self.health.failures.end_pass(|egress_port| topology.peer(egress_port).is_some())
        {
            let former_state = if was_kept { "unmanaged" } else { "left out" };
            info!("No longer {former_state}: what is behind {}", topology.name(egress_port));
            self.subnet_up_due = true;
        }
        if !self.health.failed_end_ports.contains_key(&self.own_port()) {
            self.health.own_port_fault = None;
        }
    }

    /// Whether the SM's own port failed in the last pass.
    pub(crate) fn own_port_failed(&self) -> bool {
        self.health.own_port_fault.is_some()
    }

    pub(crate) fn handle_smp_failure(&mut self, target: Target, attribute: AttributeId, failure: Failure) {
        let cause = match failure {
            Failure::NoAnswer if matches!(target, Target::Node(port) if self.has_foreign_m_key(port)) => {
                Some(FailureCause::UnknownMKey(attribute))
            }
            Failure::NoAnswer => Some(FailureCause::NotResponding(attribute)),
            Failure::Busy => Some(FailureCause::Refuses(attribute, Status::BUSY)),
            Failure::Refused(status) => Some(FailureCause::Refuses(attribute, status)),
            Failure::Withdrawn => None,
        };
        match (target, cause) {
            // One port that refuses a request must not take its whole switch out of the subnet.
            (Target::Node(port), Some(cause))
                if matches!(failure, Failure::Refused(_)) && self.is_switch(port) && self.is_egress_port(port) =>
            {
                match self.topology().peer(port) {
                    Some(_) => self.record_link_failure(port, cause),
                    None => self.record_failure(port, &cause),
                }
            }
            (Target::Node(port), Some(cause)) => self.record_node_failure(port, cause),
            (Target::Behind(egress_port), Some(cause)) => self.record_link_failure(egress_port, cause),
            (Target::Node(port), None) => self.mark_stale(port, ReadDepth::Ports),
            (Target::Behind(egress_port), None) if self.health.failures.is_failed_link(egress_port) => {}
            (Target::Behind(egress_port), None) => _ = self.work[Task::Probe].insert(egress_port),
        }
    }

    /// Records a failure of the end port of `port`. What was written to it is unknown until it has been read again.
    pub(crate) fn record_node_failure(&mut self, port: PortRef, cause: FailureCause) {
        let end_port = self.topology().end_port_of(port);
        self.mark_stale(end_port, ReadDepth::Ports);
        // The link of the last hop is as likely to have failed as the node.
        if let Some(egress_port) = self
            .last_egress_port(Target::Node(end_port))
            .filter(|&egress_port| !self.health.failures.is_failed_link(egress_port))
        {
            self.mark_stale(egress_port, ReadDepth::Ports);
        }
        self.health.failed_end_ports.insert(end_port, cause.clone());
        self.health.paths_are_stale = true;
        if end_port == self.own_port() {
            if self.health.own_port_fault != Some(cause.code()) {
                self.health.own_port_fault = Some(cause.code());
                error!(code = cause.code(), "The SM's own port, {}, {cause}", self.topology().name(end_port));
            }
            return;
        }
        for (_, egress_port) in self.links_of_end_port(end_port) {
            self.record_failure(egress_port, &cause);
        }
    }

    /// Records that a switch has lost this attribute, and therefore its tables too.
    pub(crate) fn record_reboot(&mut self, switch: PortRef, attribute: AttributeId) {
        self.model.forget_tables(switch.node);
        self.record_node_failure(switch, FailureCause::IgnoresSet(attribute));
    }

    /// Records a failure of one link of a node that otherwise works. `port` is the end at which the failure showed.
    pub(crate) fn record_link_failure(&mut self, port: PortRef, cause: FailureCause) {
        for end in [Some(port), self.topology().peer(port)].into_iter().flatten() {
            self.record_failure(end, &cause);
            if !self.health.failures.is_failed_link(end) {
                self.mark_stale(end, ReadDepth::Ports);
                if self.is_egress_port(end) {
                    self.work[Task::Probe].insert(end);
                }
            }
        }
        self.health.paths_are_stale = true;
    }

    /// Why the node of `port`, or else the link of `port`, is failing.
    pub(crate) fn fault_of(&self, port: PortRef) -> Option<&FailureCause> {
        self.health.failed_end_ports.get(&self.topology().end_port_of(port)).or(self.health.failures.cause(port))
    }

    fn record_failure(&mut self, port: PortRef, cause: &FailureCause) {
        if self.is_egress_port(port) && self.is_managed(port) {
            let named = self.topology().peer(port).filter(|&far| self.is_described(far));
            let remote_name = named.map(|far| self.topology().name(far));
            let active_at = (self.info(port).state() == PortState::Active).then_some(self.now);
            self.health.failures.record_failure(port, cause.clone(), remote_name, self.pass_start, active_at);
        }
    }

    pub(crate) fn has_foreign_m_key(&self, port: PortRef) -> bool {
        let shown = shown_key(self.info(self.topology().end_port_of(port)));
        shown.is_none_or(|key| ![Key::NONE, self.protection_of(self.topology().end_port_of(port)).key].contains(&key))
    }

    /// Drops the links that have failed too often, and prunes what is then unreachable. Returns whether the plan has to
    /// change.
    pub(crate) fn drop_failing_links(&mut self) -> bool {
        let mut any = false;
        let unmanaged = self.unmanaged().len();
        for egress_port in self.keep_links_to_silent_nodes(self.health.failures.links_to_drop()) {
            let Some(far) = self.topology().peer(egress_port) else { continue };
            if self.info(egress_port).state() == PortState::Active && !self.health.failures.is_failed_link(egress_port)
            {
                warn!("Link given up: {} <-> {}", self.topology().name(egress_port), self.topology().name(far));
            }
            self.disconnect(egress_port);
            any = true;
        }
        self.prune();
        any || unmanaged != self.unmanaged().len()
    }

    pub(crate) fn report_failed_links(&mut self) {
        for (egress_port, failure) in self.health.failures.take_unreported() {
            let cause = &failure.cause;
            let egress_port = self.topology().name(egress_port);
            let remote_name = failure.remote_name.map_or("the node".into(), |it| it.to_string());
            if matches!(cause, FailureCause::DuplicateGuid { .. }) {
                error!(target: "system", code = cause.code(), "Found duplicated node GUID. Left out: {remote_name} behind {egress_port} {cause}");
            } else if failure.is_kept {
                error!(
                    code = cause.code(),
                    "Unmanaged: {remote_name} behind {egress_port} {cause}. It keeps its routes and groups"
                );
            } else {
                error!(code = cause.code(), "Left out: {remote_name} behind {egress_port} {cause}");
            }
            self.subnet_up_due = true;
        }
    }
}

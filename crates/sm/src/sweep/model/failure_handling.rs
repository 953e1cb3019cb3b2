//! What follows from a failure: another look at once, then a cut cable, then a line in the log.

use tracing::{error, info, warn};
use weft_fabric::PortRef;
use weft_mad::{AttributeId, Key, Moment, PortState, Status};
use weft_subnet::Cause;

use super::Known;
use crate::agenda::Look;
use crate::dispatch::Failure;
use crate::keys::shown_key;
use crate::sweep::smp_client::Target;

impl Known {
    pub fn begin_pass(&mut self, now: Moment) {
        self.pass_start = now;
        self.now = now;
        self.paths_are_stale |= !self.suspects.is_empty() || self.troubles.any_failed_in_this_pass();
        self.suspects.clear();
        for gate in self.troubles.begin_pass(now) {
            if self.topology.peer(gate).is_none() {
                self.unprobed.insert(gate);
                if !self.troubles.is_left_out(gate) {
                    self.look(gate, Look::Ports);
                }
            }
        }
    }

    pub fn end_pass(&mut self) {
        for gate in self.troubles.end_pass(|gate| self.topology.peer(gate).is_some()) {
            info!("No longer left out: what is behind {}", self.topology.name(gate));
            self.has_news = true;
        }
        if !self.suspects.contains_key(&self.root) {
            self.root_fault = None;
        }
    }

    /// In the last pass.
    pub fn own_port_failed(&self) -> bool {
        self.root_fault.is_some()
    }

    pub fn failed(&mut self, target: Target, attribute: AttributeId, failure: Failure) {
        let cause = match failure {
            Failure::NoAnswer if matches!(target, Target::Node(port) if self.has_foreign_m_key(port)) => {
                Some(Cause::Locked(attribute))
            }
            Failure::NoAnswer => Some(Cause::Silent(attribute)),
            Failure::Busy => Some(Cause::Refuses(attribute, Status::BUSY)),
            Failure::Refused(status) => Some(Cause::Refuses(attribute, status)),
            Failure::Withdrawn => None,
        };
        match (target, cause) {
            // One port that refuses must not cost its whole switch.
            (Target::Node(port), Some(cause))
                if matches!(failure, Failure::Refused(_)) && self.is_switch(port) && self.is_gate(port) =>
            {
                match self.topology.peer(port) {
                    Some(_) => self.blame_cable(port, cause),
                    None => self.strike(port, &cause),
                }
            }
            (Target::Node(port), Some(cause)) => self.blame_node(port, cause),
            (Target::Behind(gate), Some(cause)) => self.blame_cable(gate, cause),
            (Target::Node(port), None) => self.look(port, Look::Ports),
            (Target::Behind(gate), None) if self.troubles.is_left_out(gate) => {}
            (Target::Behind(gate), None) => _ = self.unprobed.insert(gate),
        }
    }

    /// Blames the end port of `port`. Whatever was written to it is unknown until it has been read again.
    pub fn blame_node(&mut self, port: PortRef, cause: Cause) {
        let end_port = self.topology.end_port_of(port);
        self.look(end_port, Look::Ports);
        // The cable of the last hop is as likely to have failed as the node.
        if let Some(gate) = self.last_gate(Target::Node(end_port)).filter(|&gate| !self.troubles.is_left_out(gate)) {
            self.look(gate, Look::Ports);
        }
        self.suspects.insert(end_port, cause.clone());
        self.paths_are_stale = true;
        if end_port == self.root {
            if self.root_fault.replace(cause.code()) != Some(cause.code()) {
                error!(code = cause.code(), "The manager's own port, {}, {cause}", self.topology.name(end_port));
            }
            return;
        }
        for (_, gate) in self.cables_of(end_port) {
            self.strike(gate, &cause);
        }
    }

    /// The switch has lost this attribute, and so its tables too.
    pub fn blame_reboot(&mut self, switch: PortRef, attribute: AttributeId) {
        self.tables.forget(self.topology.node(switch.node).guid());
        self.blame_node(switch, Cause::Forgets(attribute));
    }

    /// Blames one cable of a node that is otherwise sound. `port` is the end at which the failure showed.
    pub fn blame_cable(&mut self, port: PortRef, cause: Cause) {
        for end in [Some(port), self.topology.peer(port)].into_iter().flatten() {
            self.strike(end, &cause);
            if !self.troubles.is_left_out(end) {
                self.look(end, Look::Ports);
                if self.is_gate(end) {
                    self.unprobed.insert(end);
                }
            }
        }
        self.paths_are_stale = true;
    }

    /// Why the node of `port`, or the cable of that gate, is in trouble.
    pub fn fault_of(&self, port: PortRef) -> Option<&Cause> {
        self.suspects.get(&self.topology.end_port_of(port)).or(self.troubles.cause(port))
    }

    fn strike(&mut self, port: PortRef, cause: &Cause) {
        if self.is_gate(port) {
            let named = self.topology.peer(port).filter(|&far| self.is_described(far));
            let culprit = named.map(|far| self.topology.name(far));
            let active_at = (self.info(port).state() == PortState::Active).then_some(self.now);
            self.troubles.strike(port, cause.clone(), culprit, self.pass_start, active_at);
        }
    }

    pub fn has_foreign_m_key(&self, port: PortRef) -> bool {
        let shown = shown_key(self.info(self.topology.end_port_of(port)));
        shown.is_none_or(|key| ![Key::NONE, self.protection_of(self.topology.end_port_of(port)).key].contains(&key))
    }

    pub fn is_described(&self, port: PortRef) -> bool {
        !self.topology.node(port.node).description.bytes().is_empty()
    }

    /// Cuts the cables that have failed too often, and prunes. Returns whether it cut any.
    pub fn give_up_cables(&mut self) -> bool {
        let mut any = false;
        for gate in self.troubles.to_cut() {
            let Some(far) = self.topology.peer(gate) else { continue };
            if self.info(gate).state() == PortState::Active && !self.troubles.is_left_out(gate) {
                warn!("Link given up: {} <-> {}", self.topology.name(gate), self.topology.name(far));
            }
            self.disconnect(gate);
            any = true;
        }
        self.prune();
        any
    }

    pub fn report_left_out(&mut self) {
        for (gate, trouble) in self.troubles.take_unreported() {
            let (cause, gate) = (&trouble.cause, self.topology.name(gate));
            let culprit = trouble.culprit.map_or("the node".into(), |it| it.to_string());
            if matches!(cause, Cause::Duplicate { .. }) {
                error!(target: "system", code = cause.code(), "Found duplicated node GUID. Left out: {culprit} behind {gate} {cause}");
            } else {
                error!(code = cause.code(), "Left out: {culprit} behind {gate} {cause}");
            }
            self.has_news = true;
        }
    }
}

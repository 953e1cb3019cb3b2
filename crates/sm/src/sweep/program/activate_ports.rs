//! The stages that move ports from Init to Armed to Active, on links where both nodes are ready to carry traffic.

use std::collections::BTreeSet;

use tracing::{debug, info};
use weft_fabric::PortRef;
use weft_mad::{AttributeId, PKeyBlock, PortInfo, PortNum, PortState, Status, SwitchInfo};
use weft_subnet::FailureCause;

use super::stages::Links;
use super::{Outcome, Run};
use crate::dispatch::Failure;
use crate::sweep::model::Link;
use crate::sweep::smp_client::{SmpOp, SweepIo};
use crate::sweep::state::{SweepState, Target, Task};
use crate::sweep_triggers::ReadDepth;

/// A snapshot keeps the old copy of each node alive. Taking a new snapshot after this many ports frees those copies,
/// so that the subnet is not in memory twice.
const PORTS_PER_SNAPSHOT: usize = 4096;

impl<Io: SweepIo> Run<'_, Io> {
    pub(super) async fn arm(&mut self, selection: Links) -> Outcome {
        let links = self.links_to_raise(selection);
        self.raise_state(&links, selection, PortState::Armed).await;
        Outcome::DONE
    }

    /// A switch that rebooted after it got its tables has lost its LID or its LinearFDBTop.
    pub(super) async fn check_for_reboots(&mut self, selection: Links) -> Outcome {
        let links = self.links_to_raise(selection);
        let ports = self.ready_ports(&links, PortState::Armed);
        let Run { io, state, .. } = self;
        let ports = ports.into_iter().filter(|&port| state.is_switch(port));
        let switches: BTreeSet<PortRef> = ports.map(|port| state.topology().end_port_of(port)).collect();
        io.send_required(state, switches.clone(), SmpOp::get_port_info, |state, switch, info: PortInfo| {
            if info.lid() != state.info(switch).lid() {
                state.record_reboot(switch, AttributeId::PortInfo);
            }
        })
        .await;
        let mut changed_switches = BTreeSet::new();
        io.send_required(
            state,
            switches,
            |_, switch| SmpOp::get(switch, 0),
            |state, switch, info: SwitchInfo| {
                if info.linear_fdb_top() != state.topology().node(switch.node).switch_info.linear_fdb_top() {
                    state.record_reboot(switch, AttributeId::SwitchInfo);
                } else if info.port_state_change() {
                    // A cable may have moved since it was probed. Once the link is Active, the move would go unnoticed.
                    state.mark_stale(switch, ReadDepth::Full);
                    changed_switches.insert(switch.node);
                }
            },
        )
        .await;
        // PortStateChange can also mean that an HCA has rebooted and lost the tables that it was given.
        for (switch_port, hca_port) in links.iter().flat_map(|&(one, other)| [(one, other), (other, one)]) {
            if changed_switches.contains(&switch_port.node) && !state.is_switch(hca_port) {
                for end in [hca_port, switch_port] {
                    state.model.forget_table::<PKeyBlock>(end);
                }
                state.model.forget_link_tables(hca_port);
            }
        }
        Outcome::DONE
    }

    pub(super) async fn activate(&mut self, selection: Links) -> Outcome {
        let links = self.links_to_raise(selection);
        self.raise_state(&links, selection, PortState::Active).await;
        let Run { state, programmer, .. } = self;
        let mut is_unfinished = false;
        for link @ (one, other) in links {
            if state.lowest_state(link) != PortState::Active {
                is_unfinished = true;
                continue;
            }
            state.subnet_up_due = true;
            for end in [one, other] {
                programmer.plan.port_info.note_active(state.topology().port(end).guid);
            }
            let rate = state.topology().rate(one);
            let one = state.topology().name(one);
            let other = state.topology().name(other);
            if programmer.logs_links && link.0.number != PortNum::MANAGEMENT {
                info!("Link up: {one} <-> {other} at {rate}");
            } else {
                debug!("Link up: {one} <-> {other} at {rate}");
            }
        }
        // A link that waits for a routing is taken up when that ends.
        Outcome::retry_if(is_unfinished && selection == Links::All && programmer.job.is_none())
    }

    fn links_to_raise(&mut self, selection: Links) -> Vec<Link> {
        // If all switches are new, none has to wait for another, and their ISLs come up with the other links.
        let is_needed = selection == Links::All || self.programmer.lfts.has_working_switches;
        if !is_needed || !self.programmer.plan.routes.is_decided() {
            return Vec::new();
        }
        self.state.refresh_paths();
        let mut links = self.state.inactive_links();
        links.retain(|&(one, _)| selection == Links::All || self.state.topology().is_isl(one));
        links
    }

    fn is_ready(&self, port: PortRef) -> bool {
        let state = &*self.state;
        let plan = &self.programmer.plan;
        let end_port = state.topology().end_port_of(port);
        let has_routes = || match () {
            () if !plan.routes.awaits_routes() => true,
            () if state.topology().is_isl(port) => state.is_excluded(port) || plan.routes.has_routed_isl(state, port),
            () => plan.lids.of_port(state, end_port).is_some_and(|lids| !plan.routes.is_waiting(lids)),
        };
        state.path(Target::Node(port)).is_some()
            && !state.health.failures.failed_in_this_pass(port)
            && !state.work[Task::Probe].contains(&port)
            && [port, end_port]
                .iter()
                .all(|it| !state.work[Task::ComparePortInfo].contains(it) && !plan.pkeys.is_due(*it))
            && !plan.vls.is_due(port)
            && (!state.is_switch(port) || state.is_programmed(end_port) && state.has_whole_lft(end_port))
            && has_routes()
    }

    fn ready_ports(&self, links: &[Link], at_least: PortState) -> Vec<PortRef> {
        let is_due = |&&link: &&Link| {
            self.state.lowest_state(link) >= at_least && self.is_ready(link.0) && self.is_ready(link.1)
        };
        let mut ports = Vec::from_iter(links.iter().filter(is_due).flat_map(|&(one, other)| [one, other]));
        ports.sort_unstable();
        ports.dedup();
        ports
    }

    async fn raise_state(&mut self, links: &[Link], selection: Links, goal: PortState) {
        // Both ends must be Armed before either goes Active.
        let at_least = if goal == PortState::Active { PortState::Armed } else { PortState::Down };
        let mut ports = self.ready_ports(links, at_least);
        ports.retain(|&port| self.state.info(port).state() < goal);
        for batch in ports.chunks(PORTS_PER_SNAPSHOT) {
            set_states(self.io, self.state, batch, goal).await;
            // ISLs are activated earlier in the pass, when the SA must not see the new state yet.
            if batch.len() == PORTS_PER_SNAPSHOT && selection == Links::All {
                self.programmer.publish(self.io, self.state);
            }
        }
    }
}

async fn set_states(io: &impl SweepIo, state: &mut SweepState, ports: &[PortRef], goal: PortState) {
    let write =
        |state: &SweepState, port| SmpOp::set_port_info(state, port, *state.info(port).unchanged().set_state(goal));
    let mut unconfirmed = Vec::new();
    io.send(state, ports.iter().copied(), write, |state, port, answer| match answer {
        Ok(reply) if reply.state() >= goal => state.store_info(port, reply),
        Ok(_) => unconfirmed.push((port, Status::OK)),
        Err(Failure::Refused(status)) => unconfirmed.push((port, status)),
        Err(failure) => state.handle_smp_failure(Target::Node(port), AttributeId::PortInfo, failure),
    })
    .await;

    // A port refuses a transition that it has already made, which happens when a Set is resent. Read the real state.
    let read = |state: &SweepState, (port, _): (PortRef, Status)| SmpOp::get_port_info(state, port);
    io.send_required(state, unconfirmed, read, |state, (port, status), info: PortInfo| {
        if (goal..=PortState::Active).contains(&info.state()) {
            state.store_info(port, info);
        } else if info.state() < state.info(port).state() {
            // The link was reset in the meantime. That is a link event, not a failure.
            state.mark_stale(port, ReadDepth::Ports);
            state.mark_stale(state.topology().peer(port).unwrap_or(port), ReadDepth::Ports);
        } else {
            let attribute = AttributeId::PortInfo;
            let cause = if status == Status::OK {
                FailureCause::IgnoresSet(attribute)
            } else {
                FailureCause::Refuses(attribute, status)
            };
            match state.topology().peer(port) {
                Some(_) => state.record_link_failure(port, cause),
                None => state.record_node_failure(port, cause),
            }
        }
    })
    .await;
}

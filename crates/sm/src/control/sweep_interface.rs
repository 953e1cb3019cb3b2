//! The methods of [`Control`] that the sweep calls, and how the sweep waits and is woken.

use std::task::{Context, Poll, Waker};

use weft_election::{Election, Event};
use weft_fabric::Topology;
use weft_mad::{Guid, Lid, Moment, SmInfo};
use weft_routing::Progress;

use super::{Control, Epoch, JobProgress, OwnPort, Phase, PortFault, SmPortReport, SweepDepth, TermState};
use crate::dispatch::{Outcome, Request, Ticket};
use crate::fabric_policy::{Difference, log_changes};
use crate::routing_verdict::{RerouteRefusal, RoutingVerdict};
use crate::sweep_triggers::SweepTriggers;

/// The sweep is woken for this many completions at once, unless the dispatcher goes idle or a request fails first.
const COMPLETIONS_PER_WAKE: usize = 512;

#[derive(Clone, Copy, Debug)]
enum Awaited {
    Completions,
    SweepTriggers {
        until: Option<Moment>,
    },
    Time {
        until: Moment,
    },
    /// The end of the polls of all stale peers.
    PeerResponses,
}

#[derive(Debug, Default)]
pub(crate) struct SweepWaiter {
    awaited: Option<(Awaited, Waker)>,
    /// The end of this term wakes the sweep, whatever it waits for.
    term: Option<(Epoch, Waker)>,
}

impl SweepWaiter {
    /// A waiting sweep is not stalled: what it waits for is sure to come, or is not the sweep's fault.
    pub(crate) fn is_waiting(&self) -> bool {
        self.awaited.is_some()
    }

    pub(crate) fn is_idle(&self) -> bool {
        matches!(self.awaited, Some((Awaited::SweepTriggers { .. }, _)))
    }

    pub(crate) fn deadline(&self) -> Option<Moment> {
        match self.awaited.as_ref()?.0 {
            Awaited::SweepTriggers { until } => until,
            Awaited::Time { until } => Some(until),
            Awaited::Completions | Awaited::PeerResponses => None,
        }
    }
}

impl Control {
    pub(crate) fn election(&self) -> &Election {
        self.sm_info_agent.election()
    }

    pub(crate) fn epoch(&self) -> Option<Epoch> {
        self.sm_info_agent.epoch()
    }

    /// The last SMInfo of each other SM.
    pub fn peers(&self) -> Vec<SmInfo> {
        self.sm_info_agent.peers()
    }

    pub(crate) fn report_event(&mut self, event: Event, now: Moment) {
        self.handle_election_event(event, now);
    }

    pub(crate) fn report_sm_ports(&mut self, report: SmPortReport<'_>, now: Moment) {
        self.check_for_pause(now);
        self.sm_info_agent.take_sm_ports(report, now);
        self.apply_election(now);
    }

    pub(crate) fn begin_phase(&mut self, phase: Phase, now: Moment) {
        self.watchdog.begin(phase);
        self.history.enter(phase, now);
    }

    /// Begins a sweep, or goes on with the one that is unfinished.
    pub(crate) fn begin_pass(&mut self, depth: SweepDepth, cause: &'static str, now: Moment) {
        self.history.begin_pass(depth, cause, now);
    }

    /// A master's pass has left nothing to do.
    pub(crate) fn end_sweep(&mut self, now: Moment) {
        self.history.end(now);
        self.term.is_subnet_up = true;
    }

    /// A discovery that makes this SM master continues as the first sweep of its term.
    pub(crate) fn end_discovery(&mut self, port_fault: Option<PortFault>, now: Moment) {
        self.port_fault = port_fault;
        if port_fault.is_some() {
            self.history.current = None;
        } else if self.epoch().is_none() {
            self.history.end(now);
        }
    }

    pub(crate) fn note_routing(&mut self, verdict: RoutingVerdict) {
        self.term.routing = Some(verdict);
    }

    pub(crate) fn note_reroute_refusal(&mut self, refusal: RerouteRefusal) {
        if let Some(sweep) = &mut self.history.current {
            sweep.reroute_refusal = Some(refusal);
        }
    }

    pub(crate) fn note_policy_differences(&mut self, differences: Vec<Difference>) {
        let before = std::mem::replace(&mut self.policy_differences, differences);
        let after = &self.policy_differences;
        if before.len() != after.len() || after.iter().any(|it| it.is_new_since(&before)) {
            log_changes(&before, after);
            self.policy_revision += 1;
        }
    }

    /// Keeps the topology, so that the log can name the ports in a trap.
    pub(crate) fn note_topology(&mut self, topology: Topology) {
        self.term.topology = topology;
        self.term.lid_owners = None;
    }

    /// Tells the watchdog whether every pass for [`super::GRACE`] has failed on the SM's own port.
    pub(crate) fn set_own_port_failing(&mut self, is_failing: bool) {
        self.watchdog.set_own_port_failing(is_failing);
    }

    /// Whether another SM has ever been master while this one ran.
    pub(crate) fn has_seen_other_master(&self) -> bool {
        self.sm_info_agent.has_seen_other_master
    }

    /// The weftsms that have polled this SM lately, and that its election does not know.
    pub(crate) fn unknown_pollers(&self, now: Moment) -> Vec<Guid> {
        self.sm_info_agent.unknown_pollers(now)
    }

    /// The counter for a computation that the sweep waits for. The end of the term cancels it.
    pub(crate) fn sweep_progress(&self) -> Progress {
        self.watchdog.progress()
    }

    pub(crate) fn watch_job(&mut self, job: JobProgress) {
        self.watchdog.watch_job(job);
    }

    pub(crate) fn is_lossy(&self) -> bool {
        self.dispatcher.is_lossy()
    }

    pub(crate) fn set_own_port(&mut self, port: OwnPort, now: Moment) {
        self.sm_info_agent.set_own_port(port, now);
    }

    pub(crate) fn set_own_lid(&mut self, lid: Lid) {
        self.sm_info_agent.own_port.lid = lid;
    }

    /// A Set is declined unless `epoch` is the current term as master, and the election allows writes when it is sent.
    pub(crate) fn submit(&mut self, epoch: Option<Epoch>, ticket: Ticket, request: Request, now: Moment) {
        self.check_for_pause(now);
        if request.is_write() && (epoch.is_none() || epoch != self.epoch()) {
            self.dispatcher.decline(ticket);
        } else {
            if request.is_write() {
                self.standbys.note_set(request.attribute);
            }
            self.dispatcher.submit(ticket, request, now);
        }
    }

    /// Takes back every request of the sweep's that has not been sent.
    pub fn withdraw(&mut self) {
        self.dispatcher.withdraw();
    }

    /// Resets all state of the sweep, which has dropped whatever it was doing.
    pub(crate) fn abandon(&mut self) {
        self.dispatcher.abandon();
        self.queries.clear();
        self.watchdog.end_term();
        self.sweep = SweepWaiter::default();
        self.term = TermState::default();
        self.history.current = None;
    }

    pub(crate) fn poll_completions(&mut self, context: &Context<'_>, now: Moment) -> Poll<Vec<(Ticket, Outcome)>> {
        self.poll(Awaited::Completions, context, now).map(|()| self.dispatcher.take_completed())
    }

    /// Ready as soon as there is a trigger, or with no triggers at `until`.
    pub(crate) fn poll_triggers(
        &mut self,
        until: Option<Moment>,
        context: &Context<'_>,
        now: Moment,
    ) -> Poll<SweepTriggers> {
        self.poll(Awaited::SweepTriggers { until }, context, now).map(|()| {
            self.history.take_requests();
            std::mem::take(&mut self.triggers)
        })
    }

    pub(crate) fn poll_time(&mut self, until: Moment, context: &Context<'_>, now: Moment) -> Poll<()> {
        self.poll(Awaited::Time { until }, context, now)
    }

    pub(crate) fn poll_peer_responses(&mut self, context: &Context<'_>, now: Moment) -> Poll<()> {
        self.poll(Awaited::PeerResponses, context, now)
    }

    pub(crate) fn poll_end_of_term(&mut self, epoch: Epoch, context: &Context<'_>) -> Poll<()> {
        self.sweep.term = (self.epoch() == Some(epoch)).then(|| (epoch, context.waker().clone()));
        if self.sweep.term.is_some() { Poll::Pending } else { Poll::Ready(()) }
    }

    pub(super) fn wake_sweep(&mut self, now: Moment) {
        let is_due = self.sweep.awaited.as_ref().is_some_and(|(awaited, _)| self.is_ready(*awaited, now));
        let present = self.epoch();
        if let Some((_, waker)) = self.sweep.term.take_if(|(epoch, _)| Some(*epoch) != present) {
            self.sweep.awaited = None;
            waker.wake();
        } else if let Some((_, waker)) = self.sweep.awaited.take_if(|_| is_due) {
            waker.wake();
        }
    }

    fn is_ready(&self, awaited: Awaited, now: Moment) -> bool {
        match awaited {
            Awaited::Completions => {
                let completed = self.dispatcher.completed();
                let failed = completed.last().is_some_and(|(_, outcome)| outcome.is_err());
                failed || completed.len() >= COMPLETIONS_PER_WAKE || self.dispatcher.is_idle()
            }
            Awaited::SweepTriggers { until } => !self.triggers.is_empty() || until.is_some_and(|until| until <= now),
            Awaited::Time { until } => until <= now,
            // A master that is handing over writes nothing anyway, and its sweep must run to see a successor vanish.
            Awaited::PeerResponses => !self.election().has_stale_peers() || self.election().is_handing_over(),
        }
    }

    fn poll(&mut self, awaited: Awaited, context: &Context<'_>, now: Moment) -> Poll<()> {
        self.watchdog.note_step();
        self.sweep.awaited = (!self.is_ready(awaited, now)).then(|| (awaited, context.waker().clone()));
        if self.sweep.is_waiting() { Poll::Pending } else { Poll::Ready(()) }
    }
}

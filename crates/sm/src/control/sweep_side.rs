//! What the sweep asks of the control, and how it waits for it.

use std::task::{Context, Poll, Waker};

use weft_election::{Election, Event};
use weft_fabric::Topology;
use weft_mad::{Lid, Moment, SmInfo};

use super::{Control, Depth, Epoch, OwnPort, Phase, PortFault, Roster, RoutingVerdict, Term};
use crate::agenda::Agenda;
use crate::dispatch::{Outcome, Request, Ticket};
use crate::fabric_policy::{Difference, log_changes};

/// The sweep is woken for this many completions at once, unless the wire runs dry or something fails first.
const COMPLETIONS_PER_WAKE: usize = 512;

#[derive(Clone, Copy, Debug)]
enum Awaited {
    Completions,
    Agenda {
        until: Option<Moment>,
    },
    /// The peers that are in doubt have been asked.
    Answers,
}

#[derive(Debug, Default)]
pub struct Sleeper {
    awaited: Option<(Awaited, Waker)>,
    /// The end of its term wakes it whatever it waits for.
    term: Option<(Epoch, Waker)>,
}

impl Sleeper {
    /// What it waits for is sure to come, or is not its fault.
    pub fn is_waiting(&self) -> bool {
        self.awaited.is_some()
    }

    pub fn is_at_rest(&self) -> bool {
        matches!(self.awaited, Some((Awaited::Agenda { .. }, _)))
    }

    pub fn alarm(&self) -> Option<Moment> {
        if let Some((Awaited::Agenda { until }, _)) = self.awaited { until } else { None }
    }
}

impl Control {
    pub(crate) fn election(&self) -> &Election {
        self.liaison.election()
    }

    pub(crate) fn epoch(&self) -> Option<Epoch> {
        self.liaison.epoch()
    }

    /// The other managers, as they last answered.
    pub fn peers(&self) -> Vec<SmInfo> {
        self.liaison.peers()
    }

    pub(crate) fn report(&mut self, event: Event, now: Moment) {
        self.elect(event, now);
    }

    pub(crate) fn report_roster(&mut self, roster: Roster<'_>, now: Moment) {
        self.notice_pause(now);
        self.liaison.take_roster(roster, now);
        self.settle(now);
    }

    pub(crate) fn begin_phase(&mut self, phase: Phase, now: Moment) {
        self.watchdog.begin(phase);
        self.journal.enter(phase, now);
    }

    /// Begins a sweep, or goes on with the one that is unfinished.
    pub(crate) fn begin_pass(&mut self, depth: Depth, cause: &'static str, now: Moment) {
        self.journal.begin_pass(depth, cause, now);
    }

    /// A master's pass has left nothing to do.
    pub(crate) fn end_sweep(&mut self, now: Moment) {
        self.journal.end(now);
        self.term.is_subnet_up = true;
    }

    /// A survey that makes this manager master goes on as the first sweep of its term.
    pub(crate) fn end_survey(&mut self, port_fault: Option<PortFault>, now: Moment) {
        self.port_fault = port_fault;
        if port_fault.is_some() {
            self.journal.current = None;
        } else if self.epoch().is_none() {
            self.journal.end(now);
        }
    }

    pub(crate) fn note_routing(&mut self, verdict: RoutingVerdict) {
        self.term.routing = Some(verdict);
    }

    pub(crate) fn note_policy_differences(&mut self, differences: Vec<Difference>) {
        let before = std::mem::replace(&mut self.policy_differences, differences);
        let after = &self.policy_differences;
        if before.len() != after.len() || after.iter().any(|it| it.is_news_after(&before)) {
            log_changes(&before, after);
            self.policy_revision += 1;
        }
    }

    /// The log names the ports in a trap by it.
    pub(crate) fn note_topology(&mut self, topology: Topology) {
        self.term.topology = topology;
    }

    /// Whether every pass for [`super::GRACE`] has failed on the manager's own port.
    pub(crate) fn set_unfit(&mut self, is_unfit: bool) {
        self.watchdog.set_unfit(is_unfit);
    }

    /// Whether another manager has ever been master while this one ran.
    pub(crate) fn has_met_master(&self) -> bool {
        self.liaison.has_met_master
    }

    pub(crate) fn is_lossy(&self) -> bool {
        self.dispatcher.is_lossy()
    }

    pub(crate) fn set_own_port(&mut self, port: OwnPort, now: Moment) {
        self.liaison.set_own_port(port, now);
    }

    pub(crate) fn set_own_lid(&mut self, lid: Lid) {
        self.liaison.own_port.lid = lid;
    }

    /// A Set is declined unless `epoch` is the present term as master, and the election allows writes when its turn comes.
    pub(crate) fn submit(&mut self, epoch: Option<Epoch>, ticket: Ticket, request: Request, now: Moment) {
        self.notice_pause(now);
        if request.is_write() && (epoch.is_none() || epoch != self.epoch()) {
            self.dispatcher.decline(ticket);
        } else {
            self.dispatcher.submit(ticket, request, now);
        }
    }

    /// Takes back every request of the sweep's that has not been sent.
    pub fn withdraw(&mut self) {
        self.dispatcher.withdraw();
    }

    /// The sweep has dropped whatever it was doing.
    pub(crate) fn abandon(&mut self) {
        self.dispatcher.abandon();
        self.inquiries.clear();
        self.watchdog.set_unfit(false);
        (self.sweep, self.term, self.journal.current) = (Sleeper::default(), Term::default(), None);
    }

    pub(crate) fn poll_completions(&mut self, context: &Context<'_>, now: Moment) -> Poll<Vec<(Ticket, Outcome)>> {
        self.poll(Awaited::Completions, context, now).map(|()| self.dispatcher.take_completed())
    }

    /// Ready as soon as anything has happened, or with an empty agenda at `until`.
    pub(crate) fn poll_agenda(&mut self, until: Option<Moment>, context: &Context<'_>, now: Moment) -> Poll<Agenda> {
        self.poll(Awaited::Agenda { until }, context, now).map(|()| {
            self.journal.take_orders();
            std::mem::take(&mut self.agenda)
        })
    }

    pub(crate) fn poll_answers(&mut self, context: &Context<'_>, now: Moment) -> Poll<()> {
        self.poll(Awaited::Answers, context, now)
    }

    pub(crate) fn poll_end_of_term(&mut self, epoch: Epoch, context: &Context<'_>) -> Poll<()> {
        self.sweep.term = (self.epoch() == Some(epoch)).then(|| (epoch, context.waker().clone()));
        if self.sweep.term.is_some() { Poll::Pending } else { Poll::Ready(()) }
    }

    pub(super) fn wake_sweep(&mut self, now: Moment) {
        let is_due = self.sweep.awaited.as_ref().is_some_and(|(awaited, _)| self.has_come(*awaited, now));
        let present = self.epoch();
        if let Some((_, waker)) = self.sweep.term.take_if(|(epoch, _)| Some(*epoch) != present) {
            self.sweep.awaited = None;
            waker.wake();
        } else if let Some((_, waker)) = self.sweep.awaited.take_if(|_| is_due) {
            waker.wake();
        }
    }

    fn has_come(&self, awaited: Awaited, now: Moment) -> bool {
        match awaited {
            Awaited::Completions => {
                let completed = self.dispatcher.completed();
                let failed = completed.last().is_some_and(|(_, outcome)| outcome.is_err());
                failed || completed.len() >= COMPLETIONS_PER_WAKE || self.dispatcher.is_idle()
            }
            Awaited::Agenda { until } => !self.agenda.is_empty() || until.is_some_and(|until| until <= now),
            // A master that is handing over writes nothing anyway, and must be free to see that its heir has gone.
            Awaited::Answers => !self.election().is_asking() || self.election().is_handing_over(),
        }
    }

    fn poll(&mut self, awaited: Awaited, context: &Context<'_>, now: Moment) -> Poll<()> {
        self.watchdog.note_step();
        self.sweep.awaited = (!self.has_come(awaited, now)).then(|| (awaited, context.waker().clone()));
        if self.sweep.is_waiting() { Poll::Pending } else { Poll::Ready(()) }
    }
}

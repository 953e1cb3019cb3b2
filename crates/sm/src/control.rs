//! The part of the manager that never waits: it completes transactions, represses traps and answers SMInfo.
//!
//! A host feeds it an event and the time, sends what [`Control::take_outgoing`] returns, and calls [`Control::tick`] at
//! [`Control::next_deadline`].

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use tracing::{debug, trace};
use weft_config::Settings;
use weft_mad::transport::{Address, Incoming, Outgoing, PortError};
use weft_mad::{
    Attribute, AttributeId, Guid, Key, Lid, MadHeader, Method, Moment, Notice, SmInfo, SmState, Smp, Status,
};

use weft_routing::Progress;

use crate::Configuration;
use crate::agenda::Agenda;
use crate::dispatch::{Dispatcher, Outcome, Request, Ticket};
use crate::election::{Epoch, Role};
use crate::traps::{self, TrapLog};

/// The sweep is woken for this many completions at once, unless the wire runs dry or something fails first.
const COMPLETIONS_PER_WAKE: usize = 512;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Statistics {
    pub sent: u64,
    pub send_failures: u64,
    pub traps: u64,
    /// Dropped because they could not be decoded.
    pub malformed: u64,
    /// Dropped because nothing was waiting for them.
    pub unexpected: u64,
}

#[derive(Clone, Copy, Debug)]
enum Awaited {
    Completions,
    Agenda { until: Option<Moment> },
}

#[derive(Debug)]
pub struct Control {
    own: SmInfo,
    own_lid: Lid,
    sweeps_on_trap: bool,
    role: Role,
    dispatcher: Dispatcher,
    trap_log: TrapLog,
    agenda: Agenda,
    sweep: Option<(Awaited, Waker)>,
    responses: Vec<Outgoing>,
    statistics: Statistics,
    progress: Progress,
}

impl Control {
    pub fn new(port_guid: Guid, settings: &Settings) -> Self {
        let mut control = Self {
            own: *SmInfo::default().set_guid(port_guid),
            own_lid: Lid::PERMISSIVE,
            sweeps_on_trap: true,
            role: Role::new(),
            dispatcher: Dispatcher::new(settings),
            trap_log: TrapLog::default(),
            agenda: Agenda::default(),
            sweep: None,
            responses: Vec::new(),
            statistics: Statistics::default(),
            progress: Progress::default(),
        };
        control.take_settings(settings);
        control.role.enter(SmState::Discovering);
        control
    }

    /// Something arrived on QP0.
    pub fn receive(&mut self, incoming: &Incoming, now: Moment) {
        let expected = match incoming {
            Incoming::Mad { from, mad } => Smp::decode(mad).map(|smp| self.receive_smp(&smp, *from, now)),
            Incoming::TimedOut { mad } => MadHeader::decode(mad).map(|header| self.dispatcher.timed_out(&header, now)),
        };
        match expected {
            Ok(true) => {}
            Ok(false) => self.statistics.unexpected += 1,
            Err(error) => {
                self.statistics.malformed += 1;
                debug!("Dropped a malformed MAD: {error}");
            }
        }
        self.wake_sweep(now);
    }

    pub fn send_failed(&mut self, datagram: &Outgoing, error: &PortError, now: Moment) {
        self.statistics.send_failures += 1;
        if let Ok(header) = MadHeader::decode(&datagram.mad) {
            debug!("Cannot send {header}: {error}");
            if !header.method().is_response() {
                self.dispatcher.send_failed(&header, now);
            }
        }
    }

    pub fn local_port_changed(&mut self, now: Moment) {
        self.agenda.local_port_changed = true;
        self.wake_sweep(now);
    }

    /// Has the sweep call [`crate::Administration::take_demands`] as soon as it can.
    pub fn note_demands(&mut self, now: Moment) {
        self.agenda.has_demands = true;
        self.wake_sweep(now);
    }

    /// Takes new settings, and starts a heavy sweep.
    pub fn reload(&mut self, configuration: Arc<Configuration>, now: Moment) {
        self.take_settings(&configuration.settings);
        self.agenda.reloaded = Some(configuration);
        self.wake_sweep(now);
    }

    pub fn tick(&mut self, now: Moment) {
        self.dispatcher.tick(now);
        self.trap_log.tick(now);
        self.wake_sweep(now);
    }

    pub fn next_deadline(&self) -> Option<Moment> {
        let alarm = match self.sweep {
            Some((Awaited::Agenda { until }, _)) => until,
            _ => None,
        };
        [alarm, self.dispatcher.next_deadline(), self.trap_log.next_deadline()].into_iter().flatten().min()
    }

    /// What to send on QP0 now. Responses come first, since a peer judges us by them.
    #[must_use]
    pub fn take_outgoing(&mut self) -> Vec<Outgoing> {
        let mut outgoing = self.dispatcher.take_outgoing();
        outgoing.splice(..0, self.responses.drain(..));
        self.statistics.sent += outgoing.len() as u64;
        outgoing
    }

    /// The count of outstanding MADs, for any thread to read.
    pub fn outstanding(&self) -> Arc<AtomicUsize> {
        self.dispatcher.outstanding()
    }

    pub fn statistics(&self) -> Statistics {
        self.statistics
    }

    /// What a computation advances, so as not to be taken for a stall.
    pub fn progress(&self) -> Progress {
        self.progress.clone()
    }

    pub fn sm_info(&self) -> SmInfo {
        *self.own.clone().set_state(self.role.state()).set_activity_count(self.statistics.sent as u32)
    }

    fn take_settings(&mut self, settings: &Settings) {
        self.own.set_priority(settings.sm_priority).set_sm_key(settings.sm_key);
        self.sweeps_on_trap = settings.sweep_on_trap;
        self.dispatcher.reconfigure(settings);
    }

    /// Returns whether the SMP was of any use.
    fn receive_smp(&mut self, smp: &Smp, from: Address, now: Moment) -> bool {
        let header = smp.header();
        trace!(target: "frames", "Received {header} status {} from LID {}", header.status(), from.lid);
        let (status, payload) = match (header.method(), header.attribute()) {
            (Method::GetResp, _) => return self.dispatcher.response(smp, now),
            (Method::Trap, AttributeId::Notice) => {
                self.receive_trap(smp, from, now);
                return true;
            }
            // The key is shown to all, because OpenSM ignores a master that hides it.
            (Method::Get, AttributeId::SmInfo) => (Status::OK, self.sm_info().payload()),
            (Method::Set, AttributeId::SmInfo) => (Status::UNSUPPORTED_ATTRIBUTE, self.sm_info().payload()),
            _ => return false,
        };
        self.respond(&smp.response(status, &payload), from);
        true
    }

    fn receive_trap(&mut self, smp: &Smp, mut from: Address, now: Moment) {
        self.statistics.traps += 1;
        if from.lid == Lid::UNASSIGNED {
            from.lid = self.own_lid;
        }
        self.respond(&smp.repress(Key::NONE), from);
        let mut notice: Notice = smp.attribute();
        // A host can write any LID into the trap.
        self.agenda.note_notice(*notice.set_issuer_lid(from.lid));
        self.trap_log.record(&notice, from.lid, smp.header().transaction(), now);
        if let Some(look) = traps::look_for(&notice).filter(|_| self.sweeps_on_trap) {
            self.agenda.note_trap(from.lid, look);
        }
    }

    fn respond(&mut self, smp: &Smp, to: Address) {
        // A route that is directed from end to end goes back the same way, whatever LID the request showed.
        let to = if smp.is_directed() && smp.dr_slid() == Lid::PERMISSIVE { Address::directed() } else { to };
        self.responses.push(Outgoing { to, mad: smp.0.to_vec(), timeout: Duration::ZERO, retries: 0 });
    }

    fn has_come(&self, awaited: Awaited, now: Moment) -> bool {
        match awaited {
            Awaited::Completions => {
                let completed = self.dispatcher.completed();
                let failed = completed.last().is_some_and(|(_, outcome)| outcome.is_err());
                failed || completed.len() >= COMPLETIONS_PER_WAKE || self.dispatcher.is_idle()
            }
            Awaited::Agenda { until } => !self.agenda.is_empty() || until.is_some_and(|until| until <= now),
        }
    }

    fn wake_sweep(&mut self, now: Moment) {
        let due = self.sweep.as_ref().is_some_and(|(awaited, _)| self.has_come(*awaited, now));
        if let Some((_, waker)) = self.sweep.take_if(|_| due) {
            waker.wake();
        }
    }

    fn poll(&mut self, awaited: Awaited, context: &Context<'_>, now: Moment) -> Poll<()> {
        self.sweep = (!self.has_come(awaited, now)).then(|| (awaited, context.waker().clone()));
        if self.sweep.is_some() { Poll::Pending } else { Poll::Ready(()) }
    }
}

/// The sweep's side.
impl Control {
    pub(crate) fn enter(&mut self, state: SmState) -> Option<Epoch> {
        self.role.enter(state);
        self.role.epoch()
    }

    pub(crate) fn is_lossy(&self) -> bool {
        self.dispatcher.is_lossy()
    }

    pub(crate) fn set_own_lid(&mut self, lid: Lid) {
        self.own_lid = lid;
    }

    /// A Set is declined unless `epoch` is the present term as master.
    pub(crate) fn submit(&mut self, epoch: Option<Epoch>, ticket: Ticket, request: Request, now: Moment) {
        if request.payload.is_some() && (epoch.is_none() || epoch != self.role.epoch()) {
            self.dispatcher.decline(ticket);
        } else {
            self.dispatcher.submit(ticket, request, now);
        }
    }

    /// Takes back every request that has not been sent.
    pub fn withdraw(&mut self) {
        self.dispatcher.withdraw();
    }

    pub(crate) fn poll_completions(&mut self, context: &Context<'_>, now: Moment) -> Poll<Vec<(Ticket, Outcome)>> {
        self.poll(Awaited::Completions, context, now).map(|()| self.dispatcher.take_completed())
    }

    /// Ready as soon as anything has happened, or with an empty agenda at `until`.
    pub(crate) fn poll_agenda(&mut self, until: Option<Moment>, context: &Context<'_>, now: Moment) -> Poll<Agenda> {
        self.poll(Awaited::Agenda { until }, context, now).map(|()| std::mem::take(&mut self.agenda))
    }
}

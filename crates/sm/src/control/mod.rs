//! The part of the manager that never waits: it completes transactions, represses traps, runs the election and watches
//! the sweep.
//!
//! A host feeds it an event and the time, sends what [`Control::take_outgoing`] returns, and calls [`Control::tick`] at
//! [`Control::next_deadline`].

mod inquiries;
mod journal;
mod liaison;
mod narrator;
mod overview;
mod phase;
mod standing;
mod sweep_side;
mod watchdog;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

pub use journal::{Depth, Journal, SweepRecord, Tally};
use liaison::Liaison;
pub(crate) use liaison::{Contact, Epoch, OwnPort, Roster};
use overview::Term;
pub use overview::{ManagerPort, OtherManager, Overview, PortFault, RoutingVerdict};
pub use phase::Phase;
pub use standing::Standing;
use sweep_side::Sleeper;
use tracing::{debug, error, info, trace};
pub(crate) use watchdog::GRACE;
use watchdog::Watchdog;
pub use watchdog::{Health, STALL};
use weft_config::Settings;
use weft_election::{BEAT, Event, Obstacle};
use weft_mad::transport::{Address, Incoming, Outgoing, PortError};
use weft_mad::{AttributeId, Guid, Lid, MadHeader, Method, Moment, Notice, SmInfo, Smp};
use weft_routing::Progress;

use crate::agenda::{Agenda, Order};
use crate::dispatch::{Dispatcher, Series};
use crate::fabric_policy::Difference;
use crate::inquiry::Inquiry;
use crate::kept_out::DrainOrder;
use crate::traps::{self, Babblers, Rejections, TrapLog};
use crate::{Configuration, Origin};

/// A gap this long between two calls means that the process did not run. It is less than a standby's trust.
const PAUSE: Duration = Duration::from_secs(2);
/// A manager that nobody has yet seen as master is passed over sooner, after a few polls.
const SHORT_PAUSE: Duration = Duration::from_millis(600);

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

#[derive(Debug)]
pub struct Control {
    sweeps_on_trap: bool,
    disables_babblers: bool,
    babblers: Babblers,
    rejections: Rejections,
    dispatcher: Dispatcher,
    liaison: Liaison,
    watchdog: Watchdog,
    trap_log: TrapLog,
    agenda: Agenda,
    inquiries: Vec<Inquiry>,
    sweep: Sleeper,
    journal: Journal,
    term: Term,
    port_fault: Option<PortFault>,
    policy_differences: Vec<Difference>,
    /// Advances whenever one of them begins or ends.
    policy_revision: u64,
    last_call: Option<Moment>,
    next_beat: Moment,
    responses: Vec<Outgoing>,
    outstanding: Arc<AtomicUsize>,
    statistics: Statistics,
}

impl Control {
    pub fn new(port_guid: Guid, settings: &Settings) -> Self {
        Self {
            sweeps_on_trap: settings.sweep_on_trap,
            disables_babblers: settings.babbling_port_policy,
            babblers: Babblers::default(),
            rejections: Rejections::default(),
            dispatcher: Dispatcher::new(settings, settings.max_wire_smps, Series::Sweep),
            liaison: Liaison::new(port_guid, settings),
            watchdog: Watchdog::default(),
            trap_log: TrapLog::default(),
            agenda: Agenda::default(),
            inquiries: Vec::new(),
            sweep: Sleeper::default(),
            journal: Journal::default(),
            term: Term::default(),
            port_fault: None,
            policy_differences: Vec::new(),
            policy_revision: 0,
            last_call: None,
            next_beat: Moment::START,
            responses: Vec::new(),
            outstanding: Arc::default(),
            statistics: Statistics::default(),
        }
    }

    /// Something arrived on QP0.
    pub fn receive(&mut self, incoming: &Incoming, now: Moment) {
        self.notice_pause(now);
        let expected = match incoming {
            Incoming::Mad { from, mad } => Smp::decode(mad).map(|smp| self.receive_smp(&smp, *from, now)),
            Incoming::TimedOut { mad } => {
                MadHeader::decode(mad).map(|header| self.dispatcher_of(&header).timed_out(&header, now))
            }
        };
        match expected {
            Ok(true) => {}
            Ok(false) => self.statistics.unexpected += 1,
            Err(error) => {
                self.statistics.malformed += 1;
                debug!("Dropped a malformed MAD: {error}");
            }
        }
        self.settle(now);
    }

    pub fn send_failed(&mut self, datagram: &Outgoing, error: &PortError, now: Moment) {
        self.statistics.send_failures += 1;
        if let Ok(header) = MadHeader::decode(&datagram.mad) {
            debug!("Cannot send {header}: {error}");
            if !header.method().is_response() {
                self.dispatcher_of(&header).send_failed(&header, now);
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

    pub fn order(&mut self, order: Order, now: Moment) {
        self.agenda.order = self.agenda.order.max(Some(order));
        self.journal.orders_given += 1;
        self.wake_sweep(now);
    }

    pub fn order_drain(&mut self, order: DrainOrder, now: Moment) {
        self.agenda.note_drain_order(order);
        self.wake_sweep(now);
    }

    /// Takes new settings, and starts a heavy sweep.
    pub fn reload(&mut self, configuration: Arc<Configuration>, now: Moment) {
        self.notice_pause(now);
        self.agenda.is_reload_on_master |= self.epoch().is_some() && configuration.origin == Origin::Files;
        self.sweeps_on_trap = configuration.settings.sweep_on_trap;
        self.disables_babblers = configuration.settings.babbling_port_policy;
        self.dispatcher.reconfigure(&configuration.settings);
        self.liaison.reconfigure(&configuration.settings, now);
        self.agenda.reloaded = Some(configuration);
        self.settle(now);
    }

    /// Offers the subnet to the standby that is named, or else to the best, and stands aside. Returns the heir.
    pub fn step_aside(&mut self, named: Option<Guid>, now: Moment) -> Result<Guid, Obstacle> {
        self.notice_pause(now);
        let heir = self.liaison.election().choose_heir(named)?;
        self.elect(Event::SteppedAside(heir), now);
        Ok(heir)
    }

    /// Ranks by its priority again, if it stands aside.
    pub fn step_forward(&mut self, now: Moment) {
        self.elect(Event::SteppedForward, now);
    }

    /// Stops writing, and offers the subnet to the best standby. The process may end once [`Self::has_left`].
    pub fn resign(&mut self, now: Moment) {
        self.elect(Event::Resigned, now);
    }

    pub fn has_left(&self) -> bool {
        self.liaison.election().has_left()
    }

    /// Resigns because a part of the manager is stuck. The control itself sees to the sweep; a host calls this for
    /// its own threads.
    pub fn stall(&mut self, cause: &str, now: Moment) {
        if self.watchdog.declare_stall() {
            error!(target: "system", code = "8301", "Stalled: {cause}. Making way for another manager");
            self.resign(now);
        }
    }

    /// The process is to end with a failure, once [`Self::has_left`].
    pub fn is_stalled(&self) -> bool {
        self.watchdog.health() == Health::Stalled
    }

    pub fn tick(&mut self, now: Moment) {
        self.notice_pause(now);
        self.dispatcher.tick(now);
        self.liaison.dispatcher().tick(now);
        self.trap_log.tick(now);
        self.settle(now);
        if self.next_beat <= now {
            self.next_beat = now + BEAT;
            self.watch_sweep(now);
            self.elect(Event::Beat, now);
        }
    }

    pub fn next_deadline(&self) -> Moment {
        let deadlines = [self.dispatcher.next_deadline(), self.liaison.next_deadline(), self.trap_log.next_deadline()];
        deadlines.into_iter().chain([self.sweep.alarm()]).flatten().fold(self.next_beat, Moment::min)
    }

    /// What to send on QP0 now. Responses come first, since a peer judges us by them.
    #[must_use]
    pub fn take_outgoing(&mut self) -> Vec<Outgoing> {
        let mut outgoing = self.dispatcher.take_outgoing();
        outgoing.splice(..0, self.responses.drain(..).chain(self.liaison.take_outgoing()));
        self.statistics.sent += outgoing.len() as u64;
        self.outstanding.store(self.count_outstanding(), Ordering::Relaxed);
        outgoing
    }

    /// The count of outstanding MADs, for any thread to read.
    pub fn outstanding(&self) -> Arc<AtomicUsize> {
        self.outstanding.clone()
    }

    /// Between the files of this SM and the fabric.
    pub fn policy_differences(&self) -> &[Difference] {
        &self.policy_differences
    }

    pub fn statistics(&self) -> Statistics {
        self.statistics
    }

    /// Whether a restart of the election, as after a driver reload, is to leave it not active.
    pub fn is_inactive(&self) -> bool {
        self.liaison.election().is_inactive()
    }

    /// What a computation advances, so as not to be taken for a stall.
    pub fn progress(&self) -> Progress {
        self.watchdog.progress()
    }

    pub fn sm_info(&self) -> SmInfo {
        self.liaison.sm_info()
    }

    fn count_outstanding(&self) -> usize {
        self.dispatcher.outstanding() + self.liaison.outstanding()
    }

    /// Comes before anything that may send a write.
    fn notice_pause(&mut self, now: Moment) {
        let gap = self.last_call.replace(now).map_or(Duration::ZERO, |last| now - last);
        if gap >= PAUSE {
            info!("This process did not run for {:.1} s; checking who is master", gap.as_secs_f64());
            self.elect(Event::Paused, now);
        } else if gap >= SHORT_PAUSE {
            self.elect(Event::Returned, now);
        }
    }

    fn watch_sweep(&mut self, now: Moment) {
        let before = self.watchdog.health();
        if let Some(cause) = self.watchdog.beat(self.sweep.is_waiting(), self.liaison.election().has_peers()) {
            self.stall(&cause, now);
        }
        if matches!(
            (before, self.watchdog.health()),
            (Health::Ailing, Health::Unfit) | (Health::Ailing | Health::Unfit, Health::Well)
        ) {
            info!("The sweep is making progress again; checking who is master");
            self.elect(Event::Paused, now);
        }
    }

    fn elect(&mut self, event: Event, now: Moment) {
        self.notice_pause(now);
        self.liaison.handle(event, now);
        self.settle(now);
    }

    /// Carries what the election has decided over to the dispatcher and the sweep.
    fn settle(&mut self, now: Moment) {
        self.liaison.collect(&mut self.agenda, now);
        let is_running = matches!(self.watchdog.health(), Health::Well | Health::Unfit);
        self.dispatcher.allow_writes(is_running && self.liaison.election().may_write());
        self.wake_sweep(now);
    }

    fn dispatcher_of(&mut self, header: &MadHeader) -> &mut Dispatcher {
        match Series::of(header) {
            Series::Sweep => &mut self.dispatcher,
            Series::Election => self.liaison.dispatcher(),
        }
    }

    /// Returns whether the SMP was of any use.
    fn receive_smp(&mut self, smp: &Smp, from: Address, now: Moment) -> bool {
        let header = smp.header();
        trace!(target: "frames", "Received {header} status {} from LID {}", header.status(), from.lid);
        match (header.method(), header.attribute()) {
            (Method::GetResp, _) => return self.dispatcher_of(&header).response(smp, now),
            (Method::Trap, AttributeId::Notice) => self.receive_trap(smp, from, now),
            (Method::Get | Method::Set, AttributeId::SmInfo) => {
                if self.watchdog.health() == Health::Well {
                    self.liaison.advance_activity_count();
                }
                let Some(response) = self.liaison.answer(smp, now) else { return false };
                self.respond(&response, from);
            }
            _ => return false,
        }
        true
    }

    fn receive_trap(&mut self, smp: &Smp, mut from: Address, now: Moment) {
        self.statistics.traps += 1;
        if from.lid == Lid::UNASSIGNED {
            from.lid = self.liaison.own_port.lid;
        }
        let (mut notice, m_key): (Notice, _) = (smp.attribute(), self.liaison.guard.key());
        if self.rejections.may_repress(&notice, from.lid, m_key, now) {
            self.respond(&smp.repress(m_key), from);
        }
        if self.disables_babblers && self.babblers.is_babbling(&notice, from.lid, now) {
            self.agenda.note_babbler(from.lid, notice.port_number());
        }
        // A host can write any LID into the trap.
        self.agenda.note_notice(*notice.set_issuer_lid(from.lid));
        self.trap_log.record(&notice, from.lid, smp.header().transaction(), &self.term.topology, now);
        if let Some(look) = traps::look_for(&notice).filter(|_| self.sweeps_on_trap) {
            self.agenda.note_trap(from.lid, look);
        }
    }

    fn respond(&mut self, smp: &Smp, to: Address) {
        // A route that is directed from end to end goes back the same way, whatever LID the request showed.
        let to = if smp.is_directed() && smp.dr_slid() == Lid::PERMISSIVE { Address::directed() } else { to };
        self.responses.push(Outgoing { to, mad: smp.0.to_vec(), timeout: Duration::ZERO, retries: 0 });
    }
}

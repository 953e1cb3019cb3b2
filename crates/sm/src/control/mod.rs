//! The part of the SM that never waits: it completes transactions, represses traps, runs the election and watches the
//! sweep.
//!
//! The runtime passes in each event with the time, sends what [`Control::take_outgoing`] returns, and calls
//! [`Control::tick`] at [`Control::next_deadline`].

mod election_log;
mod overview;
mod phase;
mod port_keys;
mod queries;
mod replica;
mod sm_info_agent;
mod standbys;
mod status;
mod sweep_history;
mod sweep_interface;
mod watchdog;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use overview::TermState;
pub use overview::{OtherSm, Overview, PortFault, SmPort};
pub use phase::Phase;
use replica::ReplicaState;
use sm_info_agent::SmInfoAgent;
pub(crate) use sm_info_agent::{Epoch, OwnPort, RemoteSmPort, SmPortReport};
use standbys::Standbys;
pub use status::SmStatus;
pub use sweep_history::{SweepDepth, SweepHistory, SweepRecord, SweepTally};
use sweep_interface::SweepWaiter;
use tracing::{debug, error, info, trace};
use watchdog::Watchdog;
pub(crate) use watchdog::{GRACE, JobProgress};
pub use watchdog::{Health, STALL};
use weft_config::Settings;
use weft_election::{Event, HandoverError, TICK};
use weft_fabric::PortKey;
use weft_mad::transport::{Address, Incoming, Outgoing, PortError};
use weft_mad::{AttributeId, Guid, Key, Lid, MadHeader, Method, Moment, Notice, SmInfo, Smp};
use weft_routing::Progress;

use crate::configuration::{Configuration, Origin};
use crate::dispatch::{Dispatcher, Series};
use crate::drains::DrainRequest;
use crate::fabric_policy::Difference;
use crate::sweep_query::SweepQuery;
use crate::sweep_query::TenantWaiter;
use crate::sweep_triggers::{SweepRequest, SweepTriggers};
use crate::traps::{self, LinkErrorTraps, RepressLimit, TrapLog};

/// A gap this long between two calls means that the process did not run. A standby's timeout is longer than this.
const PAUSE: Duration = Duration::from_secs(2);
/// Peers skip an SM that they have not yet seen as master after only a few polls, so a shorter gap matters too.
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
    disables_babbling_ports: bool,
    link_error_traps: LinkErrorTraps,
    pub(crate) own_port_key: Option<PortKey>,
    repress_limit: RepressLimit,
    dispatcher: Dispatcher,
    sm_info_agent: SmInfoAgent,
    watchdog: Watchdog,
    trap_log: TrapLog,
    triggers: SweepTriggers,
    queries: Vec<SweepQuery>,
    sweep: SweepWaiter,
    history: SweepHistory,
    term: TermState,
    standbys: Standbys,
    replica: ReplicaState,
    stream_keys: [Key; 2],
    port_fault: Option<PortFault>,
    policy_differences: Vec<Difference>,
    /// Advances whenever a policy difference begins or ends.
    policy_revision: u64,
    last_call: Option<Moment>,
    next_election_tick: Moment,
    responses: Vec<Outgoing>,
    outstanding: Arc<AtomicUsize>,
    statistics: Statistics,
}

impl Control {
    pub fn new(port_guid: Guid, settings: &Settings) -> Self {
        Self {
            sweeps_on_trap: settings.sweep_on_trap,
            disables_babbling_ports: settings.babbling_port_policy,
            link_error_traps: LinkErrorTraps::default(),
            own_port_key: None,
            repress_limit: RepressLimit::default(),
            dispatcher: Dispatcher::new(settings, settings.max_wire_smps, Series::Sweep),
            sm_info_agent: SmInfoAgent::new(port_guid, settings),
            watchdog: Watchdog::default(),
            trap_log: TrapLog::default(),
            triggers: SweepTriggers::default(),
            queries: Vec::new(),
            sweep: SweepWaiter::default(),
            history: SweepHistory::default(),
            term: TermState::default(),
            standbys: Standbys::default(),
            replica: ReplicaState::default(),
            stream_keys: [settings.sm_key, settings.sa_key],
            port_fault: None,
            policy_differences: Vec::new(),
            policy_revision: 0,
            last_call: None,
            next_election_tick: Moment::START,
            responses: Vec::new(),
            outstanding: Arc::default(),
            statistics: Statistics::default(),
        }
    }

    /// Handles a MAD or a send timeout from QP0.
    pub fn receive(&mut self, incoming: &Incoming, now: Moment) {
        self.check_for_pause(now);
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
        self.apply_election(now);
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
        self.triggers.local_port_changed = true;
        self.wake_sweep(now);
    }

    /// Makes the sweep call [`weft_subnet::SaLink::take_changes`] as soon as it can.
    pub fn note_sa_changes(&mut self, now: Moment) {
        self.triggers.has_sa_changes = true;
        self.wake_sweep(now);
    }

    pub fn request_sweep(&mut self, request: SweepRequest, now: Moment) {
        self.triggers.request = self.triggers.request.max(Some(request));
        self.history.requests_made += 1;
        self.wake_sweep(now);
    }

    pub fn request_drain(&mut self, request: DrainRequest, now: Moment) {
        self.triggers.note_drain_request(request);
        self.wake_sweep(now);
    }

    /// Has a master put [`crate::Runtime::tenants`] in force. Any other SM drops the waiter.
    pub fn note_tenant_change(&mut self, waiter: TenantWaiter, now: Moment) {
        if self.epoch().is_some() {
            self.triggers.note_tenant_change(waiter);
            self.wake_sweep(now);
        }
    }

    /// Takes new settings, and starts a heavy sweep.
    pub fn reload(&mut self, configuration: Arc<Configuration>, now: Moment) {
        self.check_for_pause(now);
        self.triggers.is_reload_on_master |= self.epoch().is_some() && configuration.origin == Origin::Files;
        self.standbys.awaits_policy = true;
        self.history.note_reload();
        self.stream_keys = [configuration.settings.sm_key, configuration.settings.sa_key];
        self.sweeps_on_trap = configuration.settings.sweep_on_trap;
        self.disables_babbling_ports = configuration.settings.babbling_port_policy;
        self.dispatcher.reconfigure(&configuration.settings);
        self.sm_info_agent.reconfigure(&configuration.settings, now);
        self.triggers.reloaded = Some(configuration);
        self.apply_election(now);
    }

    /// The SM that [`Self::step_aside`] would hand over to.
    pub fn choose_successor(&self, named: Option<Guid>) -> Result<Guid, HandoverError> {
        self.election().choose_successor(named)
    }

    /// Hands over to the `named` standby, or else to the best, and stands aside. Returns the successor.
    pub fn step_aside(&mut self, named: Option<Guid>, now: Moment) -> Result<Guid, HandoverError> {
        self.check_for_pause(now);
        let successor = self.choose_successor(named)?;
        self.handle_election_event(Event::SteppedAside(successor), now);
        Ok(successor)
    }

    /// Stops standing aside, so that this SM's priority counts again.
    pub fn step_forward(&mut self, now: Moment) {
        self.handle_election_event(Event::SteppedForward, now);
    }

    /// Stops writing, and offers the subnet to the best standby. The process may end once [`Self::has_left`].
    pub fn resign(&mut self, now: Moment) {
        self.note_exit(now);
        self.handle_election_event(Event::Resigned, now);
    }

    pub fn has_left(&self) -> bool {
        self.election().has_left() && !self.is_final_state_awaited()
    }

    /// Resigns because a part of the SM is stuck. `Control` watches the sweep itself; the runtime calls this for its
    /// own threads.
    pub fn stall(&mut self, cause: &str, now: Moment) {
        if !self.is_stalled() {
            self.watchdog.declare_stall();
            error!(target: "system", code = "8301", "Stalled: {cause}. Making way for another SM");
            self.resign(now);
        }
    }

    /// If true, the process must exit with a failure once [`Self::has_left`].
    pub fn is_stalled(&self) -> bool {
        self.watchdog.health() == Health::Stalled
    }

    pub fn tick(&mut self, now: Moment) {
        self.check_for_pause(now);
        self.dispatcher.tick(now);
        self.sm_info_agent.dispatcher().tick(now);
        self.trap_log.tick(now);
        self.apply_election(now);
        if self.next_election_tick <= now {
            self.next_election_tick = now + TICK;
            self.watch_sweep(now);
            self.watch_standbys();
            self.watch_stream();
            self.handle_election_event(Event::Tick, now);
        }
    }

    pub fn next_deadline(&self) -> Moment {
        let deadlines =
            [self.dispatcher.next_deadline(), self.sm_info_agent.next_deadline(), self.trap_log.next_deadline()];
        deadlines.into_iter().chain([self.sweep.deadline()]).flatten().fold(self.next_election_tick, Moment::min)
    }

    /// The MADs to send on QP0 now. Responses come first, because peers time us out if they are late.
    #[must_use]
    pub fn take_outgoing(&mut self) -> Vec<Outgoing> {
        let mut outgoing = self.dispatcher.take_outgoing();
        outgoing.splice(..0, self.responses.drain(..).chain(self.sm_info_agent.take_outgoing()));
        self.statistics.sent += outgoing.len() as u64;
        self.outstanding.store(self.dispatcher.outstanding() + self.sm_info_agent.outstanding(), Ordering::Relaxed);
        outgoing
    }

    /// The count of outstanding MADs as of the last [`Self::take_outgoing`]. Any thread may read it. Status and the
    /// metrics read the same counter, through [`Self::overview`].
    pub fn outstanding(&self) -> Arc<AtomicUsize> {
        self.outstanding.clone()
    }

    /// How this SM's files differ from the policy on the fabric.
    pub fn policy_differences(&self) -> &[Difference] {
        &self.policy_differences
    }

    pub fn statistics(&self) -> Statistics {
        self.statistics
    }

    /// Whether the SM must stay NOTACTIVE when its election restarts, as after a driver reload.
    pub fn is_inactive(&self) -> bool {
        self.sm_info_agent.election().is_inactive()
    }

    /// The counter that the latest background job advances, so that the watchdog does not take it for a stall.
    pub fn progress(&self) -> Progress {
        self.watchdog.job_progress().unwrap_or_default()
    }

    pub fn sm_info(&self) -> SmInfo {
        self.sm_info_agent.sm_info()
    }

    /// Tells the election if the process was paused. Must be called before anything that may send a Set.
    fn check_for_pause(&mut self, now: Moment) {
        let gap = self.last_call.replace(now).map_or(Duration::ZERO, |last| now - last);
        if gap >= SHORT_PAUSE {
            self.replica.last_absence = now;
        }
        if gap >= PAUSE {
            info!("This process did not run for {:.1} s; checking who is master", gap.as_secs_f64());
            self.handle_election_event(Event::Paused, now);
        } else if gap >= SHORT_PAUSE {
            self.handle_election_event(Event::Resumed, now);
        }
    }

    fn watch_sweep(&mut self, now: Moment) {
        let before = self.watchdog.health();
        if let Some(cause) = self.watchdog.tick(self.sweep.is_waiting(), self.sm_info_agent.election().has_peers()) {
            self.stall(&cause, now);
        }
        if matches!(
            (before, self.watchdog.health()),
            (Health::NoProgress, Health::OwnPortFailing)
                | (Health::NoProgress | Health::OwnPortFailing, Health::Healthy)
        ) {
            info!("The sweep is making progress again; checking who is master");
            self.handle_election_event(Event::Paused, now);
        }
    }

    fn handle_election_event(&mut self, event: Event, now: Moment) {
        self.check_for_pause(now);
        if event == Event::LinkLost {
            self.replica.last_absence = now;
        }
        self.sm_info_agent.handle(event, now);
        self.apply_election(now);
    }

    /// Carries what the election has decided over to the dispatcher and the sweep.
    fn apply_election(&mut self, now: Moment) {
        self.sm_info_agent.collect(&mut self.triggers, now);
        self.note_role(now);
        self.note_master(now);
        let is_running = matches!(self.watchdog.health(), Health::Healthy | Health::OwnPortFailing);
        self.dispatcher.allow_writes(is_running && self.sm_info_agent.election().may_write());
        self.wake_sweep(now);
    }

    fn dispatcher_of(&mut self, header: &MadHeader) -> &mut Dispatcher {
        match Series::of(header) {
            Series::Sweep => &mut self.dispatcher,
            Series::Election => self.sm_info_agent.dispatcher(),
        }
    }

    /// Returns false if the SMP was dropped as unexpected.
    fn receive_smp(&mut self, smp: &Smp, from: Address, now: Moment) -> bool {
        let header = smp.header();
        trace!(target: "frames", "Received {header} status {} from LID {}", header.status(), from.lid);
        match (header.method(), header.attribute()) {
            (Method::GetResp, _) => return self.dispatcher_of(&header).response(smp, now),
            (Method::Trap, AttributeId::Notice) => self.receive_trap(smp, from, now),
            (Method::Get | Method::Set, AttributeId::SmInfo) => {
                if self.watchdog.health() == Health::Healthy {
                    self.sm_info_agent.advance_activity_count();
                }
                self.note_poller(smp, now);
                let flags = self.replication_flags(now);
                let response = self.answer_link_query(smp).or_else(|| self.sm_info_agent.answer(smp, flags, now));
                let Some(response) = response else { return false };
                self.respond(&response, from);
            }
            _ => return false,
        }
        true
    }

    fn receive_trap(&mut self, smp: &Smp, mut from: Address, now: Moment) {
        self.statistics.traps += 1;
        if from.lid == Lid::UNASSIGNED {
            from.lid = self.sm_info_agent.own_port.lid;
        }
        let mut notice: Notice = smp.attribute();
        if let Some(m_key) = self.repress_key(smp, from.lid)
            && self.repress_limit.may_repress(&notice, from.lid, m_key, now)
        {
            self.respond(&smp.repress(m_key), from);
        }
        let verdict = self.link_error_traps.count(&notice, from.lid, now);
        if verdict.is_unhealthy {
            self.triggers.note_unhealthy_port(from.lid, notice.port_number());
        }
        if verdict.is_babbling && self.disables_babbling_ports {
            self.triggers.note_babbling_port(from.lid, notice.port_number());
        }
        // A host can write any IssuerLID into a trap, so use the source LID.
        notice.set_issuer_lid(from.lid);
        self.triggers.note_notice(notice);
        self.trap_log.record(&notice, from.lid, smp.header().transaction(), &self.term.topology, now);
        if self.sweeps_on_trap
            && let Some(depth) = traps::read_depth_for(&notice)
        {
            self.triggers.note_trap(from.lid, depth);
        }
    }

    fn respond(&mut self, smp: &Smp, to: Address) {
        // The response to a purely directed-route SMP takes the return path, whatever source LID the request showed.
        let to = if smp.is_directed() && smp.dr_slid() == Lid::PERMISSIVE { Address::directed() } else { to };
        self.responses.push(Outgoing { to, mad: smp.0.to_vec(), timeout: Duration::ZERO, retries: 0 });
    }
}

//! Starts each round when it is due, and publishes its report when it ends.

use std::sync::Arc;
use std::time::Duration;

use weft_config::Settings;
use weft_fabric::{PortKey, Topology};
use weft_mad::transport::{Incoming, Outgoing};
use weft_mad::{Moment, PortState};
use weft_subnet::Snapshot;

use crate::round::{Context, Round};
use crate::{CounterReport, log, pma_address};

/// How often the snapshot is fetched, during a round or while one is due.
const SNAPSHOT_INTERVAL: Duration = Duration::from_millis(100);
/// How long the first round of a term waits for all links to go Active.
const SETTLING_TIME: Duration = Duration::from_secs(10);
/// The longest that a round waits for the sweep, so that continuous sweeps cannot stop the readings.
const MAX_WAIT_FOR_SWEEP: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Idle,
    Settling { until: Moment },
    Reading,
}

/// Pass each incoming MAD to [`Self::receive`]. Call [`Self::tick`] after that and at [`Self::next_deadline`], and send
/// the MADs that it returns.
pub struct PerformanceManager {
    context: Context,
    published: Arc<CounterReport>,
    /// The topology at the end of the last round, until [`Self::take_finished_round`] takes it.
    finished_topology: Option<Topology>,
    state: State,
    round: Option<Round>,
    /// When the next round is due.
    due_at: Moment,
    snapshot_due_at: Moment,
    /// When the running sweep began.
    sweep_since: Option<Moment>,
}

impl PerformanceManager {
    pub fn new(settings: &Settings) -> Self {
        let report = CounterReport { round: 1, ..CounterReport::default() };
        Self {
            context: Context { settings: settings.clone(), report, last_transaction: 0, outgoing: Vec::new() },
            published: Arc::default(),
            finished_topology: None,
            state: State::Idle,
            round: None,
            due_at: Moment::START,
            snapshot_due_at: Moment::START,
            sweep_since: None,
        }
    }

    pub fn settings(&self) -> &Settings {
        &self.context.settings
    }

    /// New thresholds apply from the next reading on.
    pub fn reconfigure(&mut self, settings: &Settings) {
        self.context.settings = settings.clone();
    }

    /// Forgets the recent errors of these ports. Returns how many had any.
    pub fn forget_errors(&mut self, is_wanted: impl Fn(PortKey) -> bool) -> usize {
        Arc::make_mut(&mut self.published).health.retain(|&port, _| !is_wanted(port));
        self.context.report.health.extract_if(.., |&port, _| is_wanted(port)).count()
    }

    /// The report of the last finished round.
    pub fn report(&self) -> Arc<CounterReport> {
        self.published.clone()
    }

    /// Returns the last round's report and the topology that it read, once after each round.
    pub fn take_finished_round(&mut self) -> Option<(Arc<CounterReport>, Topology)> {
        self.finished_topology.take().map(|topology| (self.report(), topology))
    }

    /// The number of PMAs being read, or `None` between rounds.
    pub fn outstanding(&self) -> Option<usize> {
        self.round.as_ref().map(Round::outstanding)
    }

    /// Makes the next round due at once.
    pub fn request_round(&mut self) {
        self.due_at = Moment::START;
    }

    /// Abandons the current round, for example when the local port is lost. The totals are kept.
    pub fn resign(&mut self) {
        self.context.outgoing.clear();
        self.state = State::Idle;
        self.round = None;
        self.due_at = Moment::START;
    }

    /// A round starts on no further PMA during a sweep, because both use the local port and the switches' processors.
    pub fn note_sweep(&mut self, is_sweeping: bool, now: Moment) {
        self.sweep_since = is_sweeping.then(|| self.sweep_since.unwrap_or(now));
    }

    pub fn receive(&mut self, incoming: &Incoming, now: Moment) {
        if let Some(round) = &mut self.round {
            round.receive(incoming, &mut self.context, now);
        }
    }

    /// `subnet` returns the last snapshot, or `None` unless this SM is master.
    #[must_use]
    pub fn tick(&mut self, now: Moment, subnet: impl FnOnce() -> Option<Arc<Snapshot>>) -> Vec<Outgoing> {
        if self.snapshot_due_at <= now && (self.round.is_some() || self.due_at <= now) {
            self.snapshot_due_at = now + SNAPSHOT_INTERVAL;
            // While our own link is down, every other node would seem to have left.
            match subnet().filter(|subnet| pma_address::is_listening(subnet, subnet.sm_port)) {
                Some(subnet) => self.use_snapshot(subnet, now),
                None => self.resign(),
            }
        }
        if let Some(round) = &mut self.round {
            round.expire(&mut self.context, now);
            if self.sweep_since.is_none_or(|since| now - since >= MAX_WAIT_FOR_SWEEP) {
                round.fill_window(&mut self.context, now);
            }
        }
        if let Some(round) = self.round.take_if(|round| round.is_over()) {
            self.publish(&round, now);
            self.finished_topology = Some(round.subnet.topology.clone());
        }
        std::mem::take(&mut self.context.outgoing)
    }

    pub fn next_deadline(&self) -> Moment {
        match &self.round {
            Some(round) => {
                round.next_deadline().map_or(self.snapshot_due_at, |deadline| deadline.min(self.snapshot_due_at))
            }
            None => self.due_at.max(self.snapshot_due_at),
        }
    }

    fn use_snapshot(&mut self, subnet: Arc<Snapshot>, now: Moment) {
        if self.state == State::Idle {
            self.state = State::Settling { until: now + SETTLING_TIME };
        }
        match (&mut self.round, self.state) {
            (Some(round), _) => round.subnet = subnet,
            (None, State::Settling { until }) if now < until && !is_all_active(&subnet) => {}
            (None, _) => {
                self.state = State::Reading;
                self.due_at = now + self.context.settings.perfmgr_sweep_time_s;
                self.round = Some(Round::new(subnet, &self.context, now));
            }
        }
    }

    fn publish(&mut self, round: &Round, now: Moment) {
        let Context { settings, report, .. } = &mut self.context;
        let topology = &round.subnet.topology;
        report.forget_absent(topology, settings.perfmgr_rm_nodes);
        report.ended_at = now;
        report.duration = now - round.began_at;
        report.judge(topology, settings);
        log::round_finished(report, topology, settings);
        self.published = Arc::new(report.clone());
        report.round += 1;
    }
}

fn is_all_active(Snapshot { topology, .. }: &Snapshot) -> bool {
    topology.links().all(|(port, _)| topology.port(port).info.state() == PortState::Active)
}

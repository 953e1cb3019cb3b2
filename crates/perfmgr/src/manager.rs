//! When a round is due, and what follows it.

use std::sync::Arc;
use std::time::Duration;

use weft_config::Settings;
use weft_fabric::Topology;
use weft_mad::transport::{Incoming, Outgoing};
use weft_mad::{Moment, PortState};
use weft_subnet::Snapshot;

use crate::onsets::Onsets;
use crate::round::{Context, Round};
use crate::{Report, narration, reach};

/// How often it asks for the subnet, during a round or while one is due.
const LOOK_INTERVAL: Duration = Duration::from_millis(100);
/// How long the first round of a term waits for all links to go Active.
const SETTLING_TIME: Duration = Duration::from_secs(10);
/// A sweep that never rests must not stop the readings.
const LONGEST_COURTESY: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Term {
    None,
    Settling { until: Moment },
    Reading,
}

/// Feed it what its descriptor receives, call [`Self::tick`] after that and at its deadline, and send what it returns.
pub struct PerformanceManager {
    context: Context,
    published: Arc<Report>,
    onsets: Onsets,
    /// As it was at the end of the last round, until that is taken.
    ended_on: Option<Topology>,
    term: Term,
    round: Option<Round>,
    /// When the next round is due.
    due_at: Moment,
    look_at: Moment,
    /// Since when the sweep has been at work.
    sweep_since: Option<Moment>,
}

impl PerformanceManager {
    pub fn new(settings: &Settings) -> Self {
        let report = Report { round: 1, ..Report::default() };
        Self {
            context: Context { settings: settings.clone(), report, last_transaction: 0, outgoing: Vec::new() },
            published: Arc::default(),
            onsets: Onsets::default(),
            ended_on: None,
            term: Term::None,
            round: None,
            due_at: Moment::START,
            look_at: Moment::START,
            sweep_since: None,
        }
    }

    /// That of the last round that has ended.
    pub fn report(&self) -> Arc<Report> {
        self.published.clone()
    }

    /// Once after each round: its report, and the subnet that it read.
    pub fn take_ended(&mut self) -> Option<(Arc<Report>, Topology)> {
        self.ended_on.take().map(|topology| (self.report(), topology))
    }

    /// `None` between rounds.
    pub fn outstanding(&self) -> Option<usize> {
        self.round.as_ref().map(Round::outstanding)
    }

    /// Makes the next round due at once.
    pub fn hasten(&mut self) {
        self.due_at = Moment::START;
    }

    /// Drops the round under way, as when the port is lost. The totals stay.
    pub fn resign(&mut self) {
        self.context.outgoing.clear();
        (self.term, self.round, self.due_at) = (Term::None, None, Moment::START);
    }

    /// No agent is begun while the sweep is at work, since the two share the port and the switches' processors.
    pub fn note_sweep(&mut self, is_sweeping: bool, now: Moment) {
        self.sweep_since = is_sweeping.then(|| self.sweep_since.unwrap_or(now));
    }

    pub fn receive(&mut self, incoming: &Incoming, now: Moment) {
        if let Some(round) = &mut self.round {
            round.receive(incoming, &mut self.context, now);
        }
    }

    /// `subnet` gives the last snapshot, or `None` unless this manager is master.
    #[must_use]
    pub fn tick(&mut self, now: Moment, subnet: impl FnOnce() -> Option<Snapshot>) -> Vec<Outgoing> {
        if self.look_at <= now && (self.round.is_some() || self.due_at <= now) {
            self.look_at = now + LOOK_INTERVAL;
            // Without a link of our own, every other node would seem to have left.
            match subnet().filter(|subnet| reach::is_listening(subnet, subnet.manager)) {
                Some(subnet) => self.look(subnet, now),
                None => self.resign(),
            }
        }
        if let Some(round) = &mut self.round {
            round.expire(&mut self.context, now);
            if self.sweep_since.is_none_or(|since| now - since >= LONGEST_COURTESY) {
                round.fill_window(&mut self.context, now);
            }
        }
        if let Some(round) = self.round.take_if(|round| round.is_over()) {
            self.publish(&round, now);
            self.ended_on = Some(round.subnet.topology);
        }
        std::mem::take(&mut self.context.outgoing)
    }

    pub fn next_deadline(&self) -> Moment {
        match &self.round {
            Some(round) => round.next_deadline().map_or(self.look_at, |deadline| deadline.min(self.look_at)),
            None => self.due_at.max(self.look_at),
        }
    }

    fn look(&mut self, subnet: Snapshot, now: Moment) {
        if self.term == Term::None {
            self.term = Term::Settling { until: now + SETTLING_TIME };
        }
        match (&mut self.round, self.term) {
            (Some(round), _) => round.subnet = subnet,
            (None, Term::Settling { until }) if now < until && !is_all_active(&subnet) => {}
            (None, _) => {
                (self.term, self.due_at) = (Term::Reading, now + self.context.settings.perfmgr_sweep_time_s);
                self.round = Some(Round::new(subnet, &self.context, now));
            }
        }
    }

    fn publish(&mut self, round: &Round, now: Moment) {
        let (Context { settings, report, .. }, topology) = (&mut self.context, &round.subnet.topology);
        report.forget_absent(topology, settings.perfmgr_rm_nodes);
        (report.ended_at, report.duration) = (now, now - round.began_at);
        report.onsets = self.onsets.find(report, topology);
        narration::tell_of_round(report, topology, settings);
        self.published = Arc::new(report.clone());
        report.round += 1;
    }
}

fn is_all_active(Snapshot { topology, .. }: &Snapshot) -> bool {
    topology.links().all(|(port, _)| topology.port(port).info.state() == PortState::Active)
}

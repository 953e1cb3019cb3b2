//! Records the sweeps: why each began, and where its time went.
//!
//! A sweep lasts until a pass leaves nothing to do. Any event before that becomes part of the same sweep.

use std::collections::BTreeMap;
use std::time::Duration;

use weft_mad::Moment;

use super::Phase;
use crate::RerouteRefusal;

/// Each depth includes the ones before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SweepDepth {
    Targeted,
    Light,
    Heavy,
}

impl SweepDepth {
    pub const ALL: [Self; 3] = [Self::Targeted, Self::Light, Self::Heavy];

    /// The spelling in JSON and metrics.
    pub fn name(self) -> &'static str {
        match self {
            Self::Targeted => "targeted",
            Self::Light => "light",
            Self::Heavy => "heavy",
        }
    }

    pub(crate) fn landmark(self) -> &'static str {
        match self {
            Self::Targeted => "TARGETED SWEEP",
            Self::Light => "LIGHT SWEEP",
            Self::Heavy => "HEAVY SWEEP",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SweepRecord {
    pub depth: SweepDepth,
    /// The cause of the first of the sweep's deepest passes, in the log's words.
    pub cause: &'static str,
    pub began: Moment,
    pub passes: u32,
    /// The time in each phase. The sum is the sweep's duration.
    pub phases: BTreeMap<Phase, Duration>,
    /// How many operator requests since the SM's start are done once this sweep ends.
    pub requests: u64,
    pub reroute_refusal: Option<RerouteRefusal>,
}

impl SweepRecord {
    pub fn duration(&self) -> Duration {
        self.phases.values().sum()
    }

    /// When the sweep ended, or the present time while it is running.
    pub fn ended(&self) -> Moment {
        self.began + self.duration()
    }
}

/// The sweeps of one depth that have ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SweepTally {
    pub count: u64,
    pub last: SweepRecord,
}

#[derive(Clone, Debug, Default)]
pub struct SweepHistory {
    pub current: Option<SweepRecord>,
    /// What the sweep is doing, or did last.
    pub phase: Phase,
    pub ended: BTreeMap<SweepDepth, SweepTally>,
    /// The time of all sweeps, including those that were dropped.
    pub phase_totals: BTreeMap<Phase, Duration>,
    pub requests_made: u64,
    /// The last sweep that carried out an operator request.
    pub last_requested: Option<SweepRecord>,
    /// The number of the last request that was a reload.
    last_reload: u64,
    requests_taken: u64,
    last_depth: Option<SweepDepth>,
}

impl SweepHistory {
    pub fn last(&self) -> Option<&SweepRecord> {
        self.ended.get(&self.last_depth?).map(|tally| &tally.last)
    }

    /// Whether a sweep that began with the last reload's configuration has ended.
    pub fn has_written_reload(&self) -> bool {
        self.requests_done() >= self.last_reload
    }

    fn requests_done(&self) -> u64 {
        self.last_requested.as_ref().map_or(0, |requested| requested.requests)
    }

    pub(super) fn note_reload(&mut self) {
        self.requests_made += 1;
        self.last_reload = self.requests_made;
    }

    /// Notes that the next pass carries out all requests so far.
    pub(super) fn take_requests(&mut self) {
        self.requests_taken = self.requests_made;
    }

    pub(super) fn begin_pass(&mut self, depth: SweepDepth, cause: &'static str, now: Moment) {
        self.enter(Phase::Observing, now);
        let fresh = || SweepRecord {
            depth,
            cause,
            began: now,
            passes: 0,
            phases: BTreeMap::new(),
            requests: 0,
            reroute_refusal: None,
        };
        let sweep = self.current.get_or_insert_with(fresh);
        if depth > sweep.depth {
            sweep.depth = depth;
            sweep.cause = cause;
        }
        sweep.passes = sweep.passes.saturating_add(1);
        sweep.requests = self.requests_taken;
    }

    pub(super) fn enter(&mut self, phase: Phase, now: Moment) {
        self.catch_up(now);
        self.phase = phase;
    }

    /// Adds the time since the last call to the current phase.
    pub(super) fn catch_up(&mut self, now: Moment) {
        let Some(sweep) = &mut self.current else { return };
        let spent = now - sweep.ended();
        *sweep.phases.entry(self.phase).or_default() += spent;
        *self.phase_totals.entry(self.phase).or_default() += spent;
    }

    pub(super) fn end(&mut self, now: Moment) {
        self.catch_up(now);
        let Some(last) = self.current.take() else { return };
        if last.requests > self.requests_done() {
            self.last_requested = Some(last.clone());
        }
        let count = self.ended.get(&last.depth).map_or(0, |tally| tally.count) + 1;
        self.last_depth = Some(last.depth);
        self.ended.insert(last.depth, SweepTally { count, last });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(seconds: u64) -> Moment {
        Moment::START + Duration::from_secs(seconds)
    }

    #[test]
    fn a_sweep_has_the_time_of_all_its_passes_and_the_cause_of_the_deepest() {
        let mut history = SweepHistory::default();
        history.enter(Phase::Waiting, at(1));
        history.begin_pass(SweepDepth::Targeted, "trap", at(10));
        history.enter(Phase::Routing, at(11));
        history.enter(Phase::Waiting, at(13));
        history.begin_pass(SweepDepth::Heavy, "reload", at(17));
        history.begin_pass(SweepDepth::Targeted, "retry", at(18));
        history.end(at(19));

        let last = history.last().unwrap();
        assert_eq!((last.depth, last.cause, last.passes, last.ended()), (SweepDepth::Heavy, "reload", 3, at(19)));
        let seconds: Vec<_> = last.phases.iter().map(|(&phase, time)| (phase, time.as_secs())).collect();
        assert_eq!(seconds, [(Phase::Observing, 3), (Phase::Routing, 2), (Phase::Waiting, 4)]);
        assert_eq!(history.phase_totals, last.phases);
    }

    #[test]
    fn a_request_is_not_carried_out_by_a_sweep_that_is_already_running() {
        let mut history = SweepHistory::default();
        history.begin_pass(SweepDepth::Heavy, "timer", at(1));
        history.requests_made += 1;
        history.end(at(2));
        assert_eq!(history.last_requested, None);

        history.take_requests();
        for (cause, second) in [("operator", 3), ("timer", 5)] {
            history.begin_pass(SweepDepth::Light, cause, at(second));
            history.end(at(second + 1));
        }
        assert_eq!(history.last_requested.map(|sweep| (sweep.cause, sweep.requests)), Some(("operator", 1)));
    }
}

//! Records the sweeps: why each began, and where its time went.
//!
//! A sweep lasts until a pass leaves nothing to do. Whatever comes up before that joins it.

use std::collections::BTreeMap;
use std::time::Duration;

use weft_mad::Moment;

use super::Phase;

/// Each includes the ones before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Depth {
    Targeted,
    Light,
    Heavy,
}

impl Depth {
    pub const ALL: [Self; 3] = [Self::Targeted, Self::Light, Self::Heavy];

    /// As JSON and metrics have it.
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
    pub depth: Depth,
    /// Of the first of its deepest passes, in the log's words.
    pub cause: &'static str,
    pub began: Moment,
    pub passes: u32,
    /// They add up to its duration.
    pub phases: BTreeMap<Phase, Duration>,
    /// It carries out this many of the operator's orders, counted from the manager's start.
    pub orders: u64,
}

impl SweepRecord {
    pub fn duration(&self) -> Duration {
        self.phases.values().sum()
    }

    /// Or the present, while it is under way.
    pub fn ended(&self) -> Moment {
        self.began + self.duration()
    }
}

/// The sweeps of one depth that have ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tally {
    pub count: u64,
    pub last: SweepRecord,
}

#[derive(Clone, Debug, Default)]
pub struct Journal {
    pub current: Option<SweepRecord>,
    /// What the sweep is doing, or did last.
    pub phase: Phase,
    pub ended: BTreeMap<Depth, Tally>,
    /// The time of all sweeps, including those that were dropped.
    pub phase_totals: BTreeMap<Phase, Duration>,
    pub orders_given: u64,
    /// The last sweep to have carried out an order.
    pub last_ordered: Option<SweepRecord>,
    orders_taken: u64,
    last_depth: Option<Depth>,
}

impl Journal {
    pub fn last(&self) -> Option<&SweepRecord> {
        self.ended.get(&self.last_depth?).map(|tally| &tally.last)
    }

    /// The next pass carries out all orders so far.
    pub(super) fn take_orders(&mut self) {
        self.orders_taken = self.orders_given;
    }

    pub(super) fn begin_pass(&mut self, depth: Depth, cause: &'static str, now: Moment) {
        self.enter(Phase::Observing, now);
        let fresh = || SweepRecord { depth, cause, began: now, passes: 0, phases: BTreeMap::new(), orders: 0 };
        let sweep = self.current.get_or_insert_with(fresh);
        if depth > sweep.depth {
            (sweep.depth, sweep.cause) = (depth, cause);
        }
        (sweep.passes, sweep.orders) = (sweep.passes.saturating_add(1), self.orders_taken);
    }

    pub(super) fn enter(&mut self, phase: Phase, now: Moment) {
        self.catch_up(now);
        self.phase = phase;
    }

    /// Gives the present phase the time that has passed.
    pub(super) fn catch_up(&mut self, now: Moment) {
        let Some(sweep) = &mut self.current else { return };
        let spent = now - sweep.ended();
        *sweep.phases.entry(self.phase).or_default() += spent;
        *self.phase_totals.entry(self.phase).or_default() += spent;
    }

    pub(super) fn end(&mut self, now: Moment) {
        self.catch_up(now);
        let Some(last) = self.current.take() else { return };
        if last.orders > self.last_ordered.as_ref().map_or(0, |ordered| ordered.orders) {
            self.last_ordered = Some(last.clone());
        }
        let count = self.ended.get(&last.depth).map_or(0, |tally| tally.count) + 1;
        self.last_depth = Some(last.depth);
        self.ended.insert(last.depth, Tally { count, last });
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
        let mut journal = Journal::default();
        journal.enter(Phase::Waiting, at(1));
        journal.begin_pass(Depth::Targeted, "trap", at(10));
        journal.enter(Phase::Routing, at(11));
        journal.enter(Phase::Waiting, at(13));
        journal.begin_pass(Depth::Heavy, "reload", at(17));
        journal.begin_pass(Depth::Targeted, "retry", at(18));
        journal.end(at(19));

        let last = journal.last().unwrap();
        assert_eq!((last.depth, last.cause, last.passes, last.ended()), (Depth::Heavy, "reload", 3, at(19)));
        let seconds: Vec<_> = last.phases.iter().map(|(&phase, time)| (phase, time.as_secs())).collect();
        assert_eq!(seconds, [(Phase::Observing, 3), (Phase::Routing, 2), (Phase::Waiting, 4)]);
        assert_eq!(journal.phase_totals, last.phases);
    }

    #[test]
    fn an_order_is_not_carried_out_by_the_sweep_that_it_finds_under_way() {
        let mut journal = Journal::default();
        journal.begin_pass(Depth::Heavy, "timer", at(1));
        journal.orders_given += 1;
        journal.end(at(2));
        assert_eq!(journal.last_ordered, None);

        journal.take_orders();
        for (cause, second) in [("operator", 3), ("timer", 5)] {
            journal.begin_pass(Depth::Light, cause, at(second));
            journal.end(at(second + 1));
        }
        assert_eq!(journal.last_ordered.map(|sweep| (sweep.cause, sweep.orders)), Some(("operator", 1)));
    }
}

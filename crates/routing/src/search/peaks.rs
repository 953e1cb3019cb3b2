//! Reduces the load on the busiest channels by moving single entries.
//!
//! The search chooses a LID's routes for all switches at once, so they may all land on the same channel. Here each
//! move sees the moves before it.

use std::ops::Range;

use weft_fabric::{Lfts, SwitchId};
use weft_mad::{BlockNum, Lid};

use super::column::{self, Column};
use super::siblings::Siblings;
use super::tasks::Task;
use super::{AllowedPaths, Loads, Search};
use crate::channels::{Channel, Channels};

/// Each round aims to bring the highest load down to this share of its present value.
const AIM: f64 = 0.85;
/// The lowest aim, in typical loads. With a lower aim, every route would be tried and none could move.
const LOWEST_AIM: f64 = 1.02;
/// A round splits up the routes to a LID, so it is undone unless it brings the highest load below this share.
const WORTHWHILE: f64 = 0.99;
const MAX_ROUNDS: usize = 8;

impl Search<'_> {
    /// The tasks must be of one class. If `before` is given, only the entries that differ from it may move.
    pub(crate) fn reduce_peaks(&mut self, paths: &mut impl AllowedPaths, tasks: &[Task], before: Option<&Lfts>) {
        let Some(kind) = tasks.first().map(|task| task.load_kinds()[0]) else { return };
        let change = before.map(|before| (before, self.tables.clone()));
        for _ in self.problem.progress.until_cancelled(0..MAX_ROUNDS) {
            let peak = self.loads(kind).congestion().busiest;
            let aim = (AIM * peak).max(LOWEST_AIM * self.loads(kind).typical_now());
            if aim >= WORTHWHILE * peak {
                break;
            }
            let undo = (self.tables.clone(), self.loads_by_kind.clone());
            for task in self.problem.progress.until_cancelled(tasks) {
                let movable = change.as_ref().map(|(before, after)| changed_switches(before, after, task.lid));
                let movable = movable.as_deref();
                if !self.crosses_load(task, movable, aim) {
                    continue;
                }
                let may_move = |switch: &SwitchId| movable.is_none_or(|movable| movable.binary_search(switch).is_ok());
                let column = self.take_with_siblings(paths, task);
                let mut relief = PeakRelief::new(self.channels, self.loads(kind), column, aim..peak);
                for switch in relief.column.arriving.clone().into_iter().rev().filter(may_move) {
                    relief.relieve(switch, paths, &self.siblings);
                }
                let mut column = relief.column;
                column.follow(self.channels);
                self.put(task, &column);
            }
            if self.loads(kind).congestion().busiest >= WORTHWHILE * peak {
                (self.tables, self.loads_by_kind) = undo;
                break;
            }
        }
    }

    /// Whether a route crosses a channel with more than `load`. With `starts`, only routes that carry traffic from
    /// one of those switches count.
    fn crosses_load(&self, task: &Task, starts: Option<&[SwitchId]>, load: f64) -> bool {
        self.problem.progress.advance();
        let Self { channels, tables, .. } = self;
        let loads = self.loads(task.load_kinds()[0]);
        let is_peak = |channel| loads.load(channel) > load;
        let is_crossed_from = |&start: &SwitchId| {
            channels.walk(tables, start, task.lid).any(is_peak) && loads.passes(tables, task.lid, start)
        };
        match starts {
            Some(starts) => starts.iter().any(is_crossed_from),
            None => column::egresses(tables, channels, task.lid).into_iter().flatten().any(is_peak),
        }
    }
}

/// The switches whose entry for `lid` differs, in rising order.
fn changed_switches(before: &Lfts, after: &Lfts, lid: Lid) -> Vec<SwitchId> {
    after.differences(before, BlockNum::of(lid)).filter(|&it| after.port(it, lid) != before.port(it, lid)).collect()
}

/// The routes of one LID while they move.
struct PeakRelief<'a> {
    channels: &'a Channels,
    /// The loads without this LID.
    loads: &'a Loads<'a>,
    column: Column,
    /// For each switch, the traffic to this LID that leaves it.
    passing: Vec<f64>,
    /// The loads that count as a peak: from the round's aim up to the highest load.
    peak: Range<f64>,
}

impl<'a> PeakRelief<'a> {
    fn new(channels: &'a Channels, loads: &'a Loads, column: Column, peak: Range<f64>) -> Self {
        let passing = loads.passing(&column).into_iter().map(|traffic| traffic as f64).collect();
        Self { channels, loads, column, passing, peak }
    }

    /// If the switch's route crosses a peak, gives it the best allowed egress that shares no more with `siblings`.
    fn relieve(&mut self, switch: SwitchId, paths: &mut impl AllowedPaths, siblings: &Siblings) {
        let (traffic, Some(present)) = (self.passing[switch.index()], self.column.egresses[switch.index()]) else {
            return;
        };
        if traffic == 0.0 || self.route(present).all(|channel| self.excess(channel, 0.0) == 0.0) {
            return;
        }
        self.carry(present, -traffic);
        let to_beat = self.cost(present, traffic, f64::MAX).unwrap_or(f64::MAX);
        let with_cost = |egress| Some((self.cost(egress, traffic, to_beat)?, egress));
        let is_candidate = |&egress: &Channel| {
            paths.could_divert(&self.column, egress) && siblings.sharing(egress) <= siblings.sharing(present)
        };
        let mut better = Vec::from_iter(self.channels.leaving(switch).filter(is_candidate).filter_map(with_cost));
        better.sort_by(|one, other| one.0.total_cmp(&other.0));
        let mut egresses = better.into_iter().map(|(_, egress)| egress);
        let egress = egresses.find(|&egress| paths.try_divert(&self.column, switch, egress)).unwrap_or(present);
        self.column.egresses[switch.index()] = Some(egress);
        self.carry(egress, traffic);
    }

    fn route(&self, first: Channel) -> impl Iterator<Item = Channel> {
        self.column.route(self.channels, first)
    }

    fn carry(&mut self, first: Channel, traffic: f64) {
        let mut egress = Some(first);
        while let Some(channel) = egress {
            self.passing[self.channels.from(channel).index()] += traffic;
            egress = self.column.egresses[self.channels.to[channel].index()];
        }
    }

    /// How far the load of the channel would be above the aim, with `more` traffic.
    #[inline]
    fn excess(&self, channel: Channel, more: f64) -> f64 {
        let own = self.passing[self.channels.from(channel).index()] + more;
        (self.loads.load(channel) + own * self.loads.rate_factor(channel) - self.peak.start).max(0.0)
    }

    /// The cost of sending `traffic` by `first`. `None` if it reaches `limit`, or the route loops or makes a new peak.
    fn cost(&self, first: Channel, traffic: f64, limit: f64) -> Option<f64> {
        let height = self.peak.end - self.peak.start;
        let start = self.channels.from(first);
        self.route(first).try_fold(0.0, |sum, channel| {
            let before = self.excess(channel, 0.0);
            let after = self.excess(channel, traffic);
            if after > height * (1.0 + 1e-9) || self.channels.to[channel] == start {
                return None;
            }
            let mut cost = traffic * (self.loads.hop_cost() + self.loads.load(channel));
            if after > 0.0 {
                cost += (after * after - before * before) * self.peak.end / height;
            }
            Some(sum + cost).filter(|&sum| sum < limit)
        })
    }
}

//! Takes the peak off the busiest channels, by moving single entries.
//!
//! The switches choose a LID's routes all at once, so they may all pile onto the same channel. Here each move sees
//! those before it.

use std::ops::Range;

use weft_fabric::{ForwardingTables, SwitchId};
use weft_mad::{BlockNum, Lid};

use super::column::{self, Column};
use super::tasks::Task;
use super::{Loads, Paths, Search};
use crate::channels::{Channel, Channels};

/// Each round aims at this share of the highest load...
const AIM: f64 = 0.85;
/// ...but not below this many typical loads, or every route would be tried and none could move.
const LOWEST_AIM: f64 = 1.02;
/// A round that does not bring the highest load below this share of what it was is undone, since it parts a LID's routes.
const WORTHWHILE: f64 = 0.99;
const MOST_ROUNDS: usize = 8;

impl Search<'_> {
    /// The tasks must be of one class. If the tables from `before` some change are given, only what that changed may move.
    pub fn level(&mut self, paths: &mut impl Paths, tasks: &[Task], before: Option<&ForwardingTables>) {
        let Some(traffic) = tasks.first().map(|task| task.accounts()[0]) else { return };
        let change = before.map(|before| (before, self.tables.clone()));
        for _ in 0..MOST_ROUNDS {
            let peak = self.loads(traffic).congestion().busiest;
            let aim = (AIM * peak).max(LOWEST_AIM * self.loads(traffic).typical_now());
            if aim >= WORTHWHILE * peak {
                break;
            }
            let undo = (self.tables.clone(), self.accounts.clone());
            for task in tasks {
                let movable = change.as_ref().map(|(before, after)| changed_switches(before, after, task.lid));
                let movable = movable.as_deref();
                if !self.crosses_load(task, movable, aim) {
                    continue;
                }
                let may_move = |switch: &SwitchId| movable.is_none_or(|movable| movable.binary_search(switch).is_ok());
                let column = self.take_whole(paths, task);
                let mut lid = Levelling::new(self.channels, self.loads(traffic), column, aim..peak);
                for switch in lid.column.arriving.clone().into_iter().rev().filter(may_move) {
                    let crowding = |exit| self.siblings.crowding(exit);
                    lid.relieve(switch, |column, present, exit| {
                        crowding(exit) <= crowding(present) && paths.diverts(column, switch, exit)
                    });
                }
                let mut column = lid.column;
                column.follow(self.channels);
                self.put(task, &column);
            }
            if self.loads(traffic).congestion().busiest >= WORTHWHILE * peak {
                (self.tables, self.accounts) = undo;
                break;
            }
        }
    }

    /// Whether a route from any switch, or one that carries traffic from any of `starts`, meets more than `load`.
    fn crosses_load(&self, task: &Task, starts: Option<&[SwitchId]>, load: f64) -> bool {
        self.problem.progress.advance();
        let (Self { channels, tables, .. }, loads) = (self, self.loads(task.accounts()[0]));
        let is_peak = |channel| loads.load(channel) > load;
        let is_crossed_from = |&start: &SwitchId| {
            channels.walk(tables, start, task.lid).any(is_peak) && loads.passes(tables, task.lid, start)
        };
        match starts {
            Some(starts) => starts.iter().any(is_crossed_from),
            None => column::exits(tables, channels, task.lid).into_iter().flatten().any(is_peak),
        }
    }
}

/// In rising order.
fn changed_switches(before: &ForwardingTables, after: &ForwardingTables, lid: Lid) -> Vec<SwitchId> {
    after.differences(before, BlockNum::of(lid)).filter(|&it| after.port(it, lid) != before.port(it, lid)).collect()
}

/// The routes of one LID while they move.
struct Levelling<'a> {
    channels: &'a Channels,
    /// Without this LID.
    loads: &'a Loads<'a>,
    column: Column,
    /// For each switch, the traffic to this LID that leaves it.
    passing: Vec<f64>,
    /// From the aim to the highest load.
    peak: Range<f64>,
}

impl<'a> Levelling<'a> {
    fn new(channels: &'a Channels, loads: &'a Loads, column: Column, peak: Range<f64>) -> Self {
        let passing = loads.passing(&column).into_iter().map(|traffic| traffic as f64).collect();
        Self { channels, loads, column, passing, peak }
    }

    /// If the switch's route crosses a peak, gives it the best exit that `accepts(column, present, exit)`.
    fn relieve(&mut self, switch: SwitchId, mut accepts: impl FnMut(&Column, Channel, Channel) -> bool) {
        let (traffic, Some(present)) = (self.passing[switch.index()], self.column.exits[switch.index()]) else {
            return;
        };
        if traffic == 0.0 || self.route(present).all(|channel| self.excess(channel, 0.0) == 0.0) {
            return;
        }
        self.carry(present, -traffic);
        let to_beat = self.price(present, traffic, f64::MAX).unwrap_or(f64::MAX);
        let priced = |exit| Some((self.price(exit, traffic, to_beat)?, exit));
        let mut better = Vec::from_iter(self.channels.leaving(switch).filter_map(priced));
        better.sort_by(|one, other| one.0.total_cmp(&other.0));
        let mut exits = better.into_iter().map(|(_, exit)| exit);
        let exit = exits.find(|&exit| accepts(&self.column, present, exit)).unwrap_or(present);
        self.column.exits[switch.index()] = Some(exit);
        self.carry(exit, traffic);
    }

    fn route(&self, first: Channel) -> impl Iterator<Item = Channel> {
        self.column.route(self.channels, first)
    }

    fn carry(&mut self, first: Channel, traffic: f64) {
        let mut exit = Some(first);
        while let Some(channel) = exit {
            self.passing[self.channels.from(channel).index()] += traffic;
            exit = self.column.exits[self.channels.to[channel].index()];
        }
    }

    /// By how much the channel would be above the aim, with `more` traffic.
    #[inline]
    fn excess(&self, channel: Channel, more: f64) -> f64 {
        let own = self.passing[self.channels.from(channel).index()] + more;
        (self.loads.load(channel) + own * self.loads.scarcity(channel) - self.peak.start).max(0.0)
    }

    /// `None` unless it is below `limit`, or if the route comes back to its switch or would make a new peak.
    fn price(&self, first: Channel, traffic: f64, limit: f64) -> Option<f64> {
        let (height, start) = (self.peak.end - self.peak.start, self.channels.from(first));
        self.route(first).try_fold(0.0, |sum, channel| {
            let (before, after) = (self.excess(channel, 0.0), self.excess(channel, traffic));
            if after > height * (1.0 + 1e-9) || self.channels.to[channel] == start {
                return None;
            }
            let mut price = traffic * (self.loads.hop_price() + self.loads.load(channel));
            if after > 0.0 {
                price += (after * after - before * before) * self.peak.end / height;
            }
            Some(sum + price).filter(|&sum| sum < limit)
        })
    }
}

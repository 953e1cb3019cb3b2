//! Takes the peak off the busiest channels, by moving single entries.
//!
//! The switches choose a LID's routes all at once, so they may all pile onto the same channel. Here each move sees
//! those before it.

use std::ops::Range;

use weft_fabric::SwitchId;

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
    /// The tasks must be of one class. `may_move(task, switch)` says which entries may change.
    pub fn level(&mut self, paths: &mut impl Paths, tasks: &[Task], may_move: impl Fn(&Task, SwitchId) -> bool) {
        let Some(traffic) = tasks.first().map(|task| task.accounts()[0]) else { return };
        for _ in 0..MOST_ROUNDS {
            let peak = self.loads(traffic).congestion().busiest;
            let aim = (AIM * peak).max(LOWEST_AIM * self.loads(traffic).typical_now());
            if aim >= WORTHWHILE * peak {
                break;
            }
            let before = (self.tables.clone(), self.accounts.clone());
            for task in tasks {
                if !self.crosses_load(task, aim) {
                    continue;
                }
                let column = self.take_whole(paths, task);
                let mut lid = Levelling::new(self.channels, self.loads(traffic), column, aim..peak);
                for switch in lid.column.arriving.clone().into_iter().rev().filter(|&switch| may_move(task, switch)) {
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
                (self.tables, self.accounts) = before;
                break;
            }
        }
    }

    fn crosses_load(&self, task: &Task, load: f64) -> bool {
        self.problem.progress.advance();
        let loads = self.loads(task.accounts()[0]);
        column::exits(&self.tables, self.channels, task.lid).flatten().any(|exit| loads.load(exit) > load)
    }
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
        let to_beat = self.price(present, traffic).min(f64::MAX);
        let leads_away = |&exit: &Channel| self.column.leads_away(self.channels, exit);
        let priced = self.channels.leaving(switch).filter(leads_away).map(|exit| (self.price(exit, traffic), exit));
        let mut better = Vec::from_iter(priced.filter(|&(price, _)| price < to_beat));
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
    fn excess(&self, channel: Channel, more: f64) -> f64 {
        let own = self.passing[self.channels.from(channel).index()] + more;
        (self.loads.load(channel) + own * self.loads.scarcity(channel) - self.peak.start).max(0.0)
    }

    fn price(&self, first: Channel, traffic: f64) -> f64 {
        let height = self.peak.end - self.peak.start;
        let price = |channel| {
            let (before, after) = (self.excess(channel, 0.0), self.excess(channel, traffic));
            if after > height * (1.0 + 1e-9) {
                return f64::INFINITY;
            }
            traffic * (self.loads.hop_price() + self.loads.load(channel))
                + (after * after - before * before) * self.peak.end / height
        };
        self.route(first).map(price).sum()
    }
}

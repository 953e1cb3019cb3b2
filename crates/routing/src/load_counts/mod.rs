//! Counts the traffic on each channel and the uses of each turn for a set of LFTs.
//!
//! A repair starts from these counts. After a change, only the routes that it touches are counted again.

mod single_routes;
mod traffic;
mod turns;

use std::ops::{AddAssign, SubAssign};

use weft_fabric::{Lfts, SwitchId};
use weft_mad::Lid;

use crate::Problem;
use crate::change::LidSet;
use crate::channels::{Channel, Channels, PerTurn};
use crate::load_kinds::DestinationClass;
use crate::routes::load_counts::{Inputs, LoadCounts};
use crate::search::column::{self, Column};
use crate::search::tasks;

impl Inputs {
    fn new(problem: &Problem, channels: &Channels, tables: &Lfts) -> Self {
        let mut targets = vec![None; problem.top.index() + 1];
        for destination in problem.destinations {
            let target = Some((destination.switch, tasks::class_of(problem, destination)));
            for lid in destination.lids.lids() {
                targets[lid.index()] = target;
            }
        }
        Self { channels: channels.clone(), tables: tables.clone(), senders: tasks::senders(problem), targets }
    }

    #[inline]
    fn target(&self, lid: Lid) -> Option<(SwitchId, DestinationClass)> {
        *self.targets.get(lid.index())?
    }

    fn lids(&self) -> impl Iterator<Item = Lid> {
        (0..self.targets.len() as u16).map(Lid).filter(|&lid| self.target(lid).is_some())
    }

    /// The LIDs among `lids` that belong to a port.
    fn among(&self, lids: &LidSet) -> LidSet {
        lids.iter().filter(|&lid| self.target(lid).is_some()).collect()
    }

    fn column(&self, lid: Lid) -> Option<Column> {
        Some(Column::read(&self.tables, &self.channels, self.target(lid)?.0, lid))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Sign {
    Plus,
    Minus,
}

impl Sign {
    #[inline]
    fn apply<T: AddAssign + SubAssign>(self, sum: &mut T, amount: T) {
        match self {
            Self::Plus => *sum += amount,
            Self::Minus => *sum -= amount,
        }
    }
}

impl LoadCounts {
    /// `earlier` only saves work: the result does not depend on it, and it may be for any tables and fabric.
    pub(crate) fn new(problem: &Problem, channels: &Channels, tables: &Lfts, earlier: Option<Self>) -> Self {
        let inputs = Inputs::new(problem, channels, tables);
        earlier.and_then(|earlier| earlier.update(problem, &inputs)).unwrap_or_else(|| {
            let loads = channels.each([0; 3]);
            let turns = channels.each_turn(0);
            let unreached = vec![0; inputs.targets.len()];
            let mut counts = Self { counted: inputs.lids().collect(), inputs, loads, turns, unreached };
            counts.count(problem, &counts.counted.clone(), Sign::Plus);
            counts
        })
    }

    pub(crate) fn is_broken(&self, lid: Lid) -> bool {
        self.unreached.get(lid.index()).is_some_and(|&switches| switches > 0)
    }

    fn broken(&self) -> impl Iterator<Item = Lid> {
        self.inputs.lids().filter(|&lid| self.is_broken(lid))
    }

    pub(crate) fn tables(&self) -> &Lfts {
        &self.inputs.tables
    }

    /// The turns that are made by routes that reach their destination.
    pub(crate) fn used_turns(&self, problem: &Problem) -> PerTurn<bool> {
        let channels = &self.inputs.channels;
        let mut lost = self.inputs.channels.each_turn(0_u16);
        let broken = problem.progress.until_cancelled(self.broken());
        for (lid, column) in broken.filter_map(|lid| Some((lid, self.inputs.column(lid)?))) {
            problem.progress.advance();
            let egresses = column::egresses(&self.inputs.tables, channels, lid);
            let arrives = column.arrivals();
            for (at, from) in channels.switches().filter_map(|at| Some((at, egresses[at.index()]?))) {
                let next = channels.to[from];
                let is_lost = !arrives[at.index()] || at == column.target || next == column.target;
                if is_lost && let Some(to) = egresses[next.index()] {
                    lost[channels.turn(from, to)] += 1;
                }
            }
        }
        self.turns.values().zip(lost.values()).map(|(made, lost)| made > lost).collect()
    }

    /// Updates the counts to `inputs`. `None` if counting from scratch is less work.
    fn update(mut self, problem: &Problem, inputs: &Inputs) -> Option<Self> {
        let earlier = &self.inputs;
        let all = earlier.lids().chain(inputs.lids());
        let retargeted = LidSet::from_iter(all.filter(|&lid| earlier.target(lid) != inputs.target(lid)));
        if 2 * retargeted.iter().count() > inputs.lids().count() {
            return None;
        }
        let routes = single_routes::differing(problem, earlier, inputs, &retargeted)?;
        let mut counted = LidSet::touched((&earlier.channels, &earlier.tables), (&inputs.channels, &inputs.tables))?;
        counted.extend(retargeted.iter().chain(self.broken()));

        self.count(problem, &self.inputs.among(&retargeted), Sign::Minus);
        self.count_routes(problem, &routes, Sign::Minus);
        problem.stop_if_cancelled().ok()?;
        self.move_to(inputs);
        self.count_routes(problem, &routes, Sign::Plus);
        self.count(problem, &inputs.among(&retargeted), Sign::Plus);
        Some(Self { counted: inputs.among(&counted), ..self })
    }

    /// Renumbers the counts for `inputs`, keeping those of the channels and LIDs that it has too.
    fn move_to(&mut self, inputs: &Inputs) {
        let old = &self.inputs.channels;
        let new = &inputs.channels;
        if old != new {
            let former = new.counterparts(old);
            let made = |from: Channel, to: Channel| Some(self.turns[old.turn(former[from]?, former[to]?)]);
            let mut turns = new.each_turn(0);
            for (from, to) in new.turns() {
                turns[new.turn(from, to)] = made(from, to).unwrap_or(0);
            }
            self.turns = turns;
            self.loads = former.values().map(|former| former.map_or([0; 3], |it| self.loads[it])).collect();
        }
        self.unreached.resize(inputs.targets.len(), 0);
        self.inputs = inputs.clone();
    }

    fn count(&mut self, problem: &Problem, lids: &LidSet, sign: Sign) {
        turns::count(problem, &self.inputs, lids, sign, &mut self.turns);
        for (lid, switches) in traffic::count(problem, &self.inputs, lids, sign, &mut self.loads) {
            sign.apply(&mut self.unreached[lid.index()], switches);
        }
    }
}

#[cfg(test)]
mod tests;

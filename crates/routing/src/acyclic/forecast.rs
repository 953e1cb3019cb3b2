//! Chooses the turns for fresh routes, as a total order of the channels. A route that follows it closes no cycle.
//!
//! Each step routes some switches as targets, with one column for all LIDs of a switch. A route may go against the
//! order at a penalty, which rises from step to step. The routes show what each turn is worth, and the order is then
//! sifted to allow the most valuable turns. Loads and values fade, so no column has to be stored.

use std::hint::select_unpredictable;

use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_pcg::Pcg64Mcg;
use weft_fabric::SwitchId;

use super::budget::Budget;
use super::grow::{Ordered, grow};
use super::sift::ChannelOrder;
use crate::Problem;
use crate::channels::{Channels, PerTurn};
use crate::search::column::Column;
use crate::search::{CostWeights, Loads, SearchContext, Siblings, Ties};

/// The first penalty for a turn against the order, in hops.
const FIRST_PENALTY: f64 = 0.3;
/// The last penalty, as a multiple of the fabric's radius. It must outweigh the longest detour.
const LAST_PENALTY: f64 = 3.0;
/// How often the loads fade while every target is routed once.
const FADES: usize = 8;
/// The share of the loads that each fade keeps.
const KEPT_LOAD: f64 = 0.925;
/// From this radius on, routes are too long for sifting alone, and the order is also rebuilt so many times.
const LONG_RADIUS: u16 = 8;
const REBUILDS: usize = 10;
/// The noise of the first sift, for each step that follows. A short search has no time to recover from much.
const NOISE_PER_STEP: f64 = 0.01;
const MAX_NOISE: f64 = 0.7;
/// The least and the most that a turn is worth to a route that makes it, in hops. Without the least, two equally good
/// turns would both be worth nothing.
const LEAST_SAVING: f64 = 0.2;
const MOST_SAVING: f64 = 12.0;
/// The weight of a saving that no route has made yet.
const UNPROVEN: f64 = 0.2;

pub(super) struct Forecast<'a> {
    problem: &'a Problem<'a>,
    channels: &'a Channels,
    pub order: ChannelOrder<'a>,
    /// What the traffic saves by each turn, in hops.
    pub values: PerTurn<f32>,
    loads: Loads<'a>,
    siblings: Siblings<'a>,
}

impl<'a> Forecast<'a> {
    pub(super) fn new(problem: &'a Problem<'a>, channels: &'a Channels, order: ChannelOrder<'a>) -> Self {
        Self {
            problem,
            channels,
            order,
            values: channels.each_turn(0.0),
            loads: Loads::of_all_ports(problem, channels),
            siblings: Siblings::new(channels),
        }
    }

    /// `radius` is in hops.
    pub(super) fn run(&mut self, budget: &Budget, weights: CostWeights, radius: u16, seed: u64) {
        let channels = self.channels;
        let progress = self.problem.progress;
        let mut random = Pcg64Mcg::seed_from_u64(seed);
        let mut targets = Vec::from_iter(channels.switches());
        targets.shuffle(&mut random);
        let mut targets = targets.iter().cycle().enumerate();
        let mut has_lmc = vec![false; channels.switch_count()];
        for destination in self.problem.destinations {
            has_lmc[destination.switch.index()] |= destination.lids.lmc().lid_count() > 1;
        }
        let rebuild_interval = budget.steps.div_ceil(REBUILDS);
        let mut rebuild_work = budget.rebuild_work;
        let fade_interval = channels.switch_count().div_ceil(FADES);
        let kept_value = 1.0 / (1.0 + budget.targets_per_step as f32 / channels.switch_count() as f32);
        let noise = MAX_NOISE.min(NOISE_PER_STEP * budget.steps as f64);
        for step in progress.until_cancelled(0..budget.steps) {
            let done = step as f64 / (budget.steps - 1) as f64;
            let penalty = between(FIRST_PENALTY, LAST_PENALTY * f64::from(radius.max(1)), done);
            for value in self.values.values_mut() {
                *value *= kept_value;
            }
            for (routed, &target) in progress.until_cancelled(targets.by_ref().take(budget.targets_per_step)) {
                progress.advance();
                if routed % fade_interval == 0 {
                    self.loads.scale(KEPT_LOAD);
                    self.loads.set_cost_weights(weights);
                }
                let penalty = if step == 0 { 0.0 } else { penalty };
                let column = self.route(target, penalty);
                if has_lmc[target.index()] {
                    // A port's second LID needs turns that lead around the routes of its first.
                    self.siblings.replace(vec![column.egresses]);
                    self.route(target, penalty);
                    self.siblings.replace(Vec::new());
                }
            }
            if radius >= LONG_RADIUS && step % rebuild_interval == 0 {
                self.order.rebuild(&self.values, &mut rebuild_work, progress);
            }
            for _ in progress.until_cancelled(0..budget.sifts_per_step) {
                self.order.sift(&self.values, (noise * (1.0 - done)) as f32, &mut random);
            }
        }
    }

    fn route(&mut self, target: SwitchId, penalty: f64) -> Column {
        let mut column = Column::empty(self.channels, target);
        let context = SearchContext {
            loads: &self.loads,
            siblings: &self.siblings,
            ties: Ties::First,
            former: None,
            progress: self.problem.progress,
        };
        grow(self.channels, &mut column, &context, &mut Ordered::new(self.order.positions(), penalty));
        // A switch receives as much as it sends.
        let received = self.loads.sent(target);
        self.add_values(&column, received, penalty);
        self.loads.add_times(&column, received);
        column
    }

    /// Credits each turn of the column with what it saves over the switch's next best egress, and each turn against
    /// the order with what it would save if it were allowed.
    fn add_values(&mut self, column: &Column, received: u64, penalty: f64) {
        let Self { channels, order, values, loads, .. } = self;
        let passing = loads.passing(column);
        let costs = loads.costs();
        let hop_cost = loads.hop_cost();
        let surcharge = penalty * hop_cost;
        // For each switch, the cost of its route and the position of its egress.
        let mut routes = vec![(0.0, u32::MAX); passing.len()];
        for (switch, egress) in column.routes() {
            let (cost, onward) = routes[channels.to[egress].index()];
            let position = order.positions()[egress];
            routes[switch.index()] = (cost + costs[egress] + if position > onward { surcharge } else { 0.0 }, position);
        }
        // The values do not fit in the cache. They are updated in a loop without branches, whose misses overlap.
        let mut credits = Vec::with_capacity(2 * passing.len());
        for (switch, egress) in column.routes() {
            let traffic = (passing[switch.index()] * received) as f64;
            let (own, _) = routes[switch.index()];
            let mut next_best = f64::INFINITY.to_bits();
            let neighbours = channels.leaving_in(&channels.to, switch).iter();
            let egresses = channels.leaving(switch).zip(channels.leaving_in(order.positions(), switch));
            for ((other, &position), (near, first_cost)) in
                egresses.zip(neighbours.zip(channels.leaving_in(costs, switch)))
            {
                let (onward_cost, onward) = routes[near.index()];
                let cost = first_cost + onward_cost;
                let is_against = position > onward;
                // Positive floats sort as their bits do, and integers can be chosen without a branch.
                let charged = select_unpredictable(is_against, (cost + surcharge).to_bits(), cost.to_bits());
                next_best = next_best.min(select_unpredictable(other == egress, u64::MAX, charged));
                if select_unpredictable(is_against & (other != egress), cost.to_bits(), u64::MAX) < own.to_bits()
                    && let Some(to) = column.egresses[near.index()]
                {
                    let saved = ((own - cost) / hop_cost).min(MOST_SAVING);
                    credits.push((channels.turn(other, to), (traffic * UNPROVEN * saved) as f32));
                }
            }
            let near = channels.to[egress].index();
            if let Some(to) = column.egresses[near] {
                let saved =
                    ((f64::from_bits(next_best) - costs[egress] - routes[near].0) / hop_cost).clamp(0.0, MOST_SAVING);
                // A route that pays the penalty has no good alternative, and the last steps must leave none.
                let urgency = if order.allows(egress, to) { 1.0 } else { 1.0 + penalty };
                credits.push((channels.turn(egress, to), (traffic * (LEAST_SAVING + saved) * urgency) as f32));
            }
        }
        for (turn, credit) in credits {
            values[turn] += credit;
        }
    }
}

/// Rises almost geometrically from `first` to `last` as `share` goes from 0 to 1. It uses square roots, which unlike
/// powers are exact on every machine.
fn between(first: f64, last: f64, share: f64) -> f64 {
    const ROOTS: u32 = 6;
    let root = (0..ROOTS).fold(last / first, |ratio, _| ratio.sqrt());
    first * (0..ROOTS).fold(1.0 + (root - 1.0) * share, |ratio, _| ratio * ratio)
}

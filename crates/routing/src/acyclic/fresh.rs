//! Computes deadlock-free routes from scratch. The set of allowed turns matters more than any single route, so a
//! [`Forecast`] chooses it first.

use super::budget::Budget;
use super::forecast::Forecast;
use super::paths::{AcyclicPaths, COST_WEIGHTS};
use super::sift::ChannelOrder;
use super::{order, turns};
use crate::channels::{Channel, Channels, PerChannel};
use crate::dependencies::DependencyGraph;
use crate::history::ScoredRoutes;
use crate::hops::hops_from;
use crate::multicast::SpanningTree;
use crate::parallel::in_chunks;
use crate::search::tasks::{self, Task};
use crate::search::{CostWeights, Reroute, Search, mix};
use crate::{Problem, RoutingError, ranks};

/// See [`CostWeights`]. The starts take the peaks in turn: a low one favours bandwidth, and a high one the busiest ISL.
const STEEPNESS: f64 = 0.35;
const PEAKS: [f64; 4] = [0.04, 0.04, 0.4, 0.15];
/// The cost, in hops, of adding a turn to the dependency graph.
const NEW_TURN_COST: f64 = 0.05;
/// A turn with less than this share of the mean value gets no place in the graph until a route needs it.
const LEAST_VALUE: f32 = 0.01;
/// How often the typical load is measured in one pass over the LIDs.
const MEASUREMENTS: usize = 32;
/// The share by which a LID's routes may cost more, if that saves it a search of its own.
const SHARING_TOLERANCE: f64 = 0.05;

/// Searches from as many starts as the budget allows, and returns the best routes.
pub(crate) fn route(problem: &Problem, channels: &Channels) -> Result<ScoredRoutes, RoutingError> {
    problem.stop_if_cancelled()?;
    let tree = problem.central_tree(&SpanningTree::default());
    // In a random order, the LIDs that are routed so far load the fabric in the same pattern as all will.
    let tasks = tasks::in_order(problem, |switch| mix(mix(switch.0.into())));
    let fresh = FreshRoutes {
        problem,
        channels,
        budget: Budget::new(channels, tasks.len()),
        tasks,
        radius: hops_from(problem.graph, tree.root_in(problem.graph)).into_iter().max().unwrap_or(0),
        up_then_down: order::up_then_down(channels, &ranks::below_root_of(problem, &tree)),
        escape: tree.channels(problem.graph, channels),
        tree,
    };
    problem.stop_if_cancelled()?;
    let seeds = Vec::from_iter(0..fresh.budget.starts as u64);
    let entries = fresh.budget.steps * fresh.budget.targets_per_step * channels.switch_count();
    let results = in_chunks(&seeds, entries, |seeds| Vec::from_iter(seeds.iter().map(|&seed| fresh.route(seed))));
    let results: Vec<_> = results.into_iter().flatten().collect::<Result<_, _>>()?;
    let best = results.into_iter().min_by_key(|routes| fresh.score(routes).to_bits());
    problem.stop_if_cancelled()?;
    Ok(best.expect("there is a start"))
}

/// The inputs that all starts share.
struct FreshRoutes<'a> {
    problem: &'a Problem<'a>,
    channels: &'a Channels,
    budget: Budget,
    tasks: Vec<Task>,
    tree: SpanningTree,
    /// The channels of `tree`, and its depth.
    escape: PerChannel<bool>,
    radius: u16,
    /// The order of the channels under Up/Down from the root of `tree`.
    up_then_down: Vec<Channel>,
}

impl<'a> FreshRoutes<'a> {
    fn route(&self, seed: u64) -> Result<ScoredRoutes, RoutingError> {
        let &Self { problem, channels, .. } = self;
        let weights = CostWeights { steepness: STEEPNESS, peak: PEAKS[seed as usize % PEAKS.len()], ..COST_WEIGHTS };
        let dependencies = self.choose_turns(weights, seed)?;
        let mut paths = AcyclicPaths::new(channels, dependencies, self.escape.clone(), &|_, _| NEW_TURN_COST);
        paths.prefers_order = !self.budget.is_ample;
        let mut search = Search::new(problem, channels);
        for group in self.tasks.chunk_by(Task::is_same_group) {
            for pass in 0..self.budget.passes {
                for part in problem.progress.until_cancelled(group.chunks(group.len().div_ceil(MEASUREMENTS))) {
                    search.set_cost_weights(weights);
                    match pass {
                        0 => search.route_shared(&mut paths, part, SHARING_TOLERANCE),
                        _ => search.route(&mut paths, part, Reroute::All),
                    }
                }
            }
            if self.budget.is_ample {
                search.reduce_peaks(&mut paths, group, None);
            }
        }
        problem.stop_if_cancelled()?;
        Ok(ScoredRoutes::new(search, self.tree.clone(), None))
    }

    /// Less is better. Besides the congestion, it counts the ISLs that the first two LIDs of a port share.
    fn score(&self, routes: &ScoredRoutes) -> f64 {
        let channels = self.channels;
        let mut shared = 1;
        let second_lids = self.tasks.iter().filter(|task| self.budget.starts > 1 && task.offset() == 1);
        for task in self.problem.progress.until_cancelled(second_lids) {
            for switch in channels.switches() {
                let first = Vec::from_iter(channels.walk(&routes.tables, switch, task.destination.lids.base()));
                shared += channels.walk(&routes.tables, switch, task.lid).filter(|it| first.contains(it)).count();
            }
        }
        routes.congestion.overall * routes.congestion.busiest.sqrt().sqrt() * shared as f64
    }

    /// A graph of the tree's turns, and of the valuable turns that follow the forecast's order.
    fn choose_turns(&self, weights: CostWeights, seed: u64) -> Result<DependencyGraph<'a>, RoutingError> {
        let &Self { problem, channels, .. } = self;
        problem.stop_if_cancelled()?;
        let mut forecast =
            Forecast::new(problem, channels, ChannelOrder::new(channels, &self.escape, &self.up_then_down));
        forecast.run(&self.budget, weights, self.radius, seed);
        problem.stop_if_cancelled()?;
        let Forecast { order, values, .. } = forecast;
        let mut dependencies = DependencyGraph::in_order(channels, order.to_vec());
        let least = LEAST_VALUE * values.values().sum::<f32>() / values.values().count() as f32;
        let valuable =
            channels.turns().filter(|&(from, to)| order.allows(from, to) & (values[channels.turn(from, to)] > least));
        for (from, to) in turns::of_tree(channels, &self.escape).into_iter().chain(valuable) {
            assert!(dependencies.ensure(from, to), "the turn follows the order");
        }
        dependencies.limit_steps();
        Ok(dependencies)
    }
}

//! Computes deadlock-free routes from scratch. The set of allowed turns matters more than any single route, so it is
//! chosen over several rounds.
//!
//! Each round allows the turns that carried most traffic in earlier rounds, unless they close a cycle, and then routes
//! again. In the *penalty rounds* a route may make a forbidden turn at a rising penalty, which raises the demand for
//! that turn. In the final *strict rounds* it may not.

use super::paths::{AcyclicPaths, COST_WEIGHTS};
pub(crate) use super::schedule::Effort;
use super::schedule::{PENALTY_ROUNDS, Schedule, Start};
use super::{order, turns};
use crate::channels::Channels;
use crate::history::ScoredRoutes;
use crate::hops::hops_from;
use crate::multicast::SpanningTree;
use crate::parallel::in_chunks;
use crate::routes::history::Rank;
use crate::search::tasks::{self, Task};
use crate::search::{Reroute, Search};
use crate::shortest::{ShortestPaths, TurnRule};
use crate::{Problem, RoutingError, ranks};

/// The cost, in hops, of adding a turn to the dependency graph.
const NEW_TURN_COST: f64 = 0.05;
/// The share of the demand for a turn that the next round remembers.
const DEMAND_DECAY: f32 = 0.3;

/// Runs as many schedules as the work budget allows, and returns the best routes.
pub(crate) fn route(problem: &Problem, channels: &Channels, effort: Effort) -> Result<ScoredRoutes, RoutingError> {
    problem.stop_if_cancelled()?;

    let tree = problem.central_tree(&SpanningTree::default());
    let radius = hops_from(problem.graph, tree.root_in(problem.graph)).into_iter().max().unwrap_or(0);
    let tasks = tasks::in_order(problem, |switch| switch);
    let ranks = ranks::below_root_of(problem, &tree);
    let schedules = Schedule::all(tasks.len() * channels.all().len(), radius, effort);
    let selection = TurnSelection { problem, channels, tasks, tree, ranks };
    let entries = selection.tasks.len() * channels.switch_count();
    let run = |schedules: &[Schedule]| Vec::from_iter(schedules.iter().map(|schedule| selection.run(schedule)));
    let results = in_chunks(&schedules, entries * PENALTY_ROUNDS, run).into_iter().flatten();
    Ok(results
        .collect::<Result<Vec<_>, _>>()?
        .into_iter()
        .reduce(ScoredRoutes::or_better)
        .expect("there is a schedule"))
}

/// The inputs that all schedules share.
struct TurnSelection<'a> {
    problem: &'a Problem<'a>,
    channels: &'a Channels,
    tasks: Vec<Task>,
    tree: SpanningTree,
    /// Each switch's rank, from the root of `tree` down.
    ranks: Vec<Rank>,
}

impl TurnSelection<'_> {
    fn run(&self, schedule: &Schedule) -> Result<ScoredRoutes, RoutingError> {
        let &Self { problem, channels, ref tasks, ref tree, ref ranks } = self;
        problem.stop_if_cancelled()?;
        let rule = match schedule.start {
            Start::ShortestPaths => TurnRule::Any,
            Start::UpDown => TurnRule::UpThenDown(ranks),
        };
        let mut search = Search::new(problem, channels);
        search.route(&mut ShortestPaths::new(problem, channels, &rule), tasks, Reroute::Broken);
        let snapshot = |search: &Search| ScoredRoutes {
            tables: search.tables.clone(),
            tree: tree.clone(),
            congestion: search.congestion(),
            counts: None,
        };
        let mut best = (schedule.start == Start::UpDown).then(|| snapshot(&search));

        let sampled_lids = &Vec::from_iter(tasks.iter().copied().step_by(schedule.stride));
        let escape = tree.channels(problem.graph, channels);
        let mut order = order::up_then_down(channels, ranks);
        let mut demand = None;
        let mut routed = if schedule.turn_penalties.is_empty() { tasks } else { sampled_lids };
        let penalty_rounds = schedule.turn_penalties.iter().copied().map(Some);
        let strict_rounds = std::iter::repeat_n(None, schedule.strict_rounds);
        for turn_penalty in penalty_rounds.chain(strict_rounds) {
            problem.stop_if_cancelled()?;
            let demand = demand.get_or_insert_with(|| channels.each_turn(0.0));
            for (from, to) in channels.turns() {
                demand[channels.turn(from, to)] *= DEMAND_DECAY;
            }
            turns::add_demand(&search, routed, demand);
            let dependencies = turns::by_demand(&search, order, &escape, demand);
            problem.stop_if_cancelled()?;
            let mut paths = AcyclicPaths::new(channels, dependencies, escape.clone(), &|_, _| NEW_TURN_COST);
            paths.turn_penalty = turn_penalty;
            routed = if turn_penalty.is_some() { sampled_lids } else { tasks };
            search.set_cost_weights(COST_WEIGHTS);
            search.route(&mut paths, routed, Reroute::All);
            problem.stop_if_cancelled()?;
            if turn_penalty.is_none() {
                if schedule.reduces_peaks {
                    for group in tasks.chunk_by(Task::is_same_group) {
                        search.reduce_peaks(&mut paths, group, None);
                    }
                }
                let routes = snapshot(&search);
                best = Some(match best {
                    Some(best) => best.or_better(routes),
                    None => routes,
                });
            }
            order = paths.dependencies.order();
        }
        Ok(best.expect("the routes start or end without a credit loop"))
    }
}

//! Routes from nothing. Which turns to allow matters more than any single route, so the routes negotiate for them.
//!
//! Each round allows the turns that carried most traffic in the rounds before, as far as they close no cycle, and then
//! routes again. At first a route may make a forbidden turn for a fine, and so bid for it. The fine rises, and in the
//! last rounds there is no such choice.

use super::paths::{AcyclicPaths, TARIFF};
pub use super::schedule::Effort;
use super::schedule::{BIDDING_ROUNDS, Schedule, Start};
use super::{order, turns};
use crate::Problem;
use crate::basis::Routing;
use crate::channels::Channels;
use crate::hops::hops_from;
use crate::multicast::SpanningTree;
use crate::parallel::in_shares;
use crate::ranks::{self, Rank};
use crate::search::tasks::{self, Task};
use crate::search::{Freedom, Search};
use crate::shortest::{ShortestPaths, TurnRule};

/// In hops.
const PRICE_OF_A_NEW_TURN: f64 = 0.05;
/// The share of the demand for a turn that the next round remembers.
const MEMORY: f32 = 0.3;

/// The best of as many negotiations as there is time for.
pub fn route(problem: &Problem, channels: &Channels, effort: Effort) -> Routing {
    let tree = problem.central_tree(&SpanningTree::default());
    let radius = hops_from(problem.graph, tree.root_in(problem.graph)).into_iter().max().unwrap_or(0);
    let (tasks, ranks) = (tasks::in_order(problem, |switch| switch), ranks::below_root_of(problem, &tree));
    let schedules = Schedule::all(tasks.len() * channels.all().len(), radius, effort);
    let negotiation = Negotiation { problem, channels, tasks, tree, ranks };
    let entries = negotiation.tasks.len() * channels.switch_count();
    let run = |schedules: &[Schedule]| Vec::from_iter(schedules.iter().map(|schedule| negotiation.run(schedule)));
    in_shares(&schedules, entries * BIDDING_ROUNDS, run)
        .into_iter()
        .flatten()
        .reduce(Routing::or_better)
        .expect("there is a schedule")
}

struct Negotiation<'a> {
    problem: &'a Problem<'a>,
    channels: &'a Channels,
    tasks: Vec<Task>,
    tree: SpanningTree,
    /// From the tree's root down.
    ranks: Vec<Rank>,
}

impl Negotiation<'_> {
    fn run(&self, schedule: &Schedule) -> Routing {
        let &Self { problem, channels, ref tasks, ref tree, ref ranks } = self;
        let rule = match schedule.start {
            Start::ShortestPaths => TurnRule::Any,
            Start::UpDown => TurnRule::UpThenDown(ranks),
        };
        let mut search = Search::new(problem, channels);
        search.route(&mut ShortestPaths::new(problem, channels, &rule), tasks, Freedom::None);
        let snapshot = |search: &Search| Routing {
            tables: search.tables.clone(),
            tree: tree.clone(),
            congestion: search.congestion(),
            census: None,
        };
        let mut best = (schedule.start == Start::UpDown).then(|| snapshot(&search));

        let bidders = &Vec::from_iter(tasks.iter().copied().step_by(schedule.stride));
        let (escape, mut order) = (tree.channels(problem.graph, channels), order::up_then_down(channels, ranks));
        let (mut demand, mut routed) = (None, if schedule.fines.is_empty() { tasks } else { bidders });
        for fine in schedule.fines.iter().copied().map(Some).chain(std::iter::repeat_n(None, schedule.strict)) {
            let demand = demand.get_or_insert_with(|| channels.each_turn(0.0));
            channels.turns().for_each(|(from, to)| demand[channels.turn(from, to)] *= MEMORY);
            turns::add_demand(&search, routed, demand);
            let dependencies = turns::by_demand(&search, order, &escape, demand);
            let mut paths = AcyclicPaths::new(channels, dependencies, escape.clone(), &|_, _| PRICE_OF_A_NEW_TURN);
            (paths.fine, routed) = (fine, if fine.is_some() { bidders } else { tasks });
            search.set_tariff(TARIFF);
            search.route(&mut paths, routed, Freedom::Any);
            if fine.is_none() {
                for group in tasks.chunk_by(Task::is_beside).filter(|_| schedule.levels) {
                    search.level(&mut paths, group, None);
                }
                best = best.into_iter().chain([snapshot(&search)]).reduce(Routing::or_better);
            }
            order = paths.dependencies.order();
        }
        best.expect("the routes start or end without a credit loop")
    }
}

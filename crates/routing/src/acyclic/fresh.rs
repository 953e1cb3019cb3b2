//! Routes from nothing. Which turns to allow matters more than any single route, so the routes negotiate for them.
//!
//! Each round allows the turns that carried most traffic in the rounds before, as far as they close no cycle, and then
//! routes again. At first a route may make a forbidden turn for a fine, and so bid for it. The fine rises, and in the
//! last rounds there is no such choice.

use super::paths::{AcyclicPaths, TARIFF};
use super::{order, turns};
use crate::basis::{Effort, Routing};
use crate::channels::{Channel, Channels};
use crate::multicast::SpanningTree;
use crate::search::tasks::{self, Task};
use crate::search::{Freedom, Search};
use crate::shortest::{ShortestPaths, TurnRule};
use crate::{Problem, ranks};

/// In hops.
const FIRST_FINE: f64 = 0.1;
const FINE_GROWTH: f64 = 1.25;
const PRICE_OF_A_NEW_TURN: f64 = 0.05;
/// The share of the demand for a turn that the next round remembers.
const MEMORY: f32 = 0.3;
/// LIDs times channels, for each of the two kinds of round: about a second.
const WORK: usize = 20_000_000;
/// LIDs times channels, above which even one round would hold up the fabric for too long.
const MOST_WORK: usize = 500_000_000;

struct Rounds {
    /// The fines.
    bidding: Vec<f64>,
    /// On a large fabric, only one LID in this many bids.
    stride: usize,
    strict: usize,
}

impl Rounds {
    fn new(work_of_one: usize, effort: Effort) -> Self {
        let fines = std::iter::successors(Some(FIRST_FINE), |fine| Some(fine * FINE_GROWTH)).take(16);
        let affordable = WORK / work_of_one.max(1);
        let (bidding, strict) = match effort {
            Effort::Quick => (Vec::new(), 1),
            Effort::Thorough if affordable >= 8 => (fines.collect(), 4),
            Effort::Thorough => (Vec::from_iter(fines.skip(1).step_by(2)), (affordable / 2).max(1)),
        };
        // The bidding may always cost as much as two strict rounds.
        Self { stride: bidding.len().div_ceil(affordable.max(2)).max(1), bidding, strict }
    }
}

/// On a large fabric there is time for few rounds, and plain Up/Down from the tree's root may do better.
pub fn route(problem: &Problem, channels: &Channels, effort: Effort) -> Routing {
    let tasks = &tasks::in_order(problem, |switch| switch);
    let tree = problem.central_tree(&SpanningTree::default());
    let ranks = ranks::below_root_of(problem, &tree);
    let up_down = || {
        let (mut search, rule) = (Search::new(problem, channels), TurnRule::UpThenDown(&ranks));
        search.route(&mut ShortestPaths::new(problem, channels, &rule), tasks, Freedom::None);
        Routing::new(search, tree.clone())
    };
    let work = tasks.len() * channels.all().len();
    if work > MOST_WORK {
        return up_down();
    }
    let rounds = Rounds::new(work, effort);
    let is_hurried = rounds.stride > 1 || rounds.bidding.is_empty();
    let negotiated = negotiate((problem, channels), tasks, &tree, order::up_then_down(channels, &ranks), rounds);
    if is_hurried { negotiated.or_better(up_down()) } else { negotiated }
}

fn negotiate(
    (problem, channels): (&Problem, &Channels),
    tasks: &[Task],
    tree: &SpanningTree,
    mut order: Vec<Channel>,
    rounds: Rounds,
) -> Routing {
    let bidders = &Vec::from_iter(tasks.iter().copied().step_by(rounds.stride))[..];
    let escape = tree.channels(problem.graph, channels);

    let mut search = Search::new(problem, channels);
    search.route(&mut ShortestPaths::new(problem, channels, &TurnRule::Any), tasks, Freedom::None);
    let mut demand = channels.each_turn(0.0);
    let mut routed = if rounds.bidding.is_empty() { tasks } else { bidders };
    let mut best: Option<Routing> = None;
    for fine in rounds.bidding.iter().copied().map(Some).chain(std::iter::repeat_n(None, rounds.strict)) {
        turns::all(channels).for_each(|(from, to)| demand[channels.turn(from, to)] *= MEMORY);
        turns::add_demand(&search, routed, &mut demand);
        let dependencies = turns::by_demand(&search, order, &escape, &demand);
        let mut paths = AcyclicPaths::new(channels, dependencies, escape.clone(), &|_, _| PRICE_OF_A_NEW_TURN);
        (paths.fine, routed) = (fine, if fine.is_some() { bidders } else { tasks });
        search.set_tariff(TARIFF);
        search.route(&mut paths, routed, Freedom::Any);
        if fine.is_none() {
            for group in tasks.chunk_by(Task::is_beside).filter(|_| !rounds.bidding.is_empty()) {
                search.level(&mut paths, group, |_, _| true);
            }
            let routing =
                Routing { tables: search.tables.clone(), tree: tree.clone(), congestion: search.congestion() };
            best = best.into_iter().chain([routing]).reduce(Routing::or_better);
        }
        order = paths.dependencies.order();
    }
    best.expect("there is a strict round")
}

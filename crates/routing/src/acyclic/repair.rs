//! Repairs LFTs from any source. The dependency graph starts with their own turns, so every working route can stay.

use std::collections::VecDeque;

use weft_fabric::{Lfts, SwitchId};
use weft_mad::PortNum;

use super::escape::fit_tree;
use super::eviction::force_tree;
use super::paths::{AcyclicPaths, COST_WEIGHTS};
use super::{order, turns};
use crate::change::LidSet;
use crate::channels::{Channel, Channels};
use crate::dependencies::DependencyGraph;
use crate::fat_tree::FatTree;
use crate::history::{self, PreviousRoutes, ScoredRoutes};
use crate::multicast::{Detours, SpanningTree};
use crate::search::column::Column;
use crate::search::tasks::{self, Task};
use crate::search::{CostWeights, NewLinks, Search, WALK_COST, unused_lids};
use crate::{Problem, RoutingError};

/// On a fat tree, no load justifies a detour.
const TREE_COST_WEIGHTS: CostWeights = CostWeights { hop: 1024.0, overlap: 0.1, ..COST_WEIGHTS };
/// The cost, in hops, of a new turn from down to up on a fat tree. Such a turn could block legal turns later.
const DOWN_UP_TURN_COST: f64 = 4.5;

/// Repairs `previous`. `fresh_trees` gives the escape trees that fresh routes would use.
pub(crate) fn route(
    problem: &Problem,
    channels: &Channels,
    fat_tree: Option<&FatTree>,
    mut previous: PreviousRoutes,
    new_links: &NewLinks,
    fresh_trees: impl Fn() -> Vec<SpanningTree>,
) -> Result<ScoredRoutes, RoutingError> {
    problem.stop_if_cancelled()?;
    let tasks = &fat_tree.map_or_else(|| tasks::in_order(problem, |switch| switch), |tree| tree.tasks.clone());
    let is_down_up_turn = |from, to| fat_tree.is_some_and(|tree| tree.is_down_up_turn(channels, from, to));
    clear_shortened(problem, channels, &new_links.movable(tasks), &mut previous.tables, &new_links.channels);
    let counts = history::load_counts(problem, channels, &previous.tables);
    problem.stop_if_cancelled()?;
    let used = counts.used_turns(problem);
    problem.stop_if_cancelled()?;
    let (mut dependencies, tree, keeps_all_turns) = match order::of_turns(channels, &used) {
        Some(order) => {
            let mut dependencies = DependencyGraph::of_turns(channels, &order, &used);
            dependencies.limit_steps();
            let detours = if new_links.channels.is_empty() { Detours::Keep } else { Detours::Shorten };
            let fitted =
                fit_tree(problem, channels, &mut dependencies, &previous.tree, detours, fresh_trees, is_down_up_turn);
            let keeps_all_turns = fitted.is_some();
            let tree = fitted.or_else(|| {
                let model = preferred_tree(problem, channels, fat_tree, &previous.tree);
                let uses = |from, to| counts.turns[channels.turn(from, to)].into();
                force_tree(problem, channels, &mut dependencies, model.root_in(problem.graph)?, &model, uses)
            });
            (dependencies, tree.ok_or(RoutingError::Cancelled)?, keeps_all_turns)
        }
        None => {
            let tree = preferred_tree(problem, channels, fat_tree, &previous.tree);
            let escape = tree.channels(problem.graph, channels);
            (turns::busiest_first(problem, channels, tasks, &previous.tables, &escape), tree, false)
        }
    };
    // If turns were dropped, any LID may be using one.
    let lids_to_check = if keeps_all_turns { LidSet::default() } else { tasks.iter().map(|task| task.lid).collect() };
    problem.stop_if_cancelled()?;
    let mut tables = previous.tables;
    dependencies.limit_steps();
    unused_lids::clear(problem, channels, &mut tables, |from, to| dependencies.ensure(from, to));

    let new_turn_cost = |from, to| if is_down_up_turn(from, to) { DOWN_UP_TURN_COST } else { 0.0 };
    let mut paths = AcyclicPaths::new(channels, dependencies, tree.channels(problem.graph, channels), &new_turn_cost);
    let mut search = Search::resume(problem, channels, tables, &counts.loads);
    let unfinished = search.keep(&mut paths, tasks, &lids_to_check, |lid| counts.is_broken(lid));
    search.set_cost_weights(if fat_tree.is_some() { TREE_COST_WEIGHTS } else { COST_WEIGHTS });
    if let Some(tree) = fat_tree {
        tree.route_new_hosts(&mut search, &mut paths, &unfinished);
    }
    search.fill(&mut paths, &unfinished);
    search.use_new_links(&mut paths, tasks, new_links);
    Ok(ScoredRoutes::new(search, tree, Some(counts)))
}

/// Clears the entries that a new channel would shorten. The turns of their detours could keep all routes off it.
fn clear_shortened(problem: &Problem, channels: &Channels, tasks: &[Task], tables: &mut Lfts, new: &[Channel]) {
    for task in problem.progress.until_cancelled(tasks) {
        problem.progress.advance();
        let hops = |switch| channels.walk(tables, switch, task.lid).count();
        // Following two routes for each new channel can be far less work than reading the column.
        let are_few = new.len() * WALK_COST < channels.switch_count();
        if are_few && new.iter().all(|&it| hops(channels.to[it]) + 1 >= hops(channels.from(it))) {
            continue;
        }
        let column = Column::read(tables, channels, task.destination.switch, task.lid);
        for at in shortened(channels, &column, new) {
            tables.set_port(at, task.lid, PortNum::NONE);
        }
    }
}

/// The switches for which a path over a new channel is shorter than their route.
fn shortened(channels: &Channels, column: &Column, new: &[Channel]) -> Vec<SwitchId> {
    let mut hops = vec![None; column.egresses.len()];
    hops[column.target.index()] = Some(0_u16);
    for (switch, egress) in column.routes() {
        hops[switch.index()] = hops[channels.to[egress].index()].map(|hops| hops + 1);
    }
    let mut offers = VecDeque::from_iter(new.iter().copied());
    let mut shortened = Vec::new();
    while let Some(offer) = offers.pop_front() {
        let switch = channels.from(offer);
        let offered = hops[channels.to[offer].index()].map(|hops| hops + 1);
        if offered.is_some() && offered < hops[switch.index()] {
            hops[switch.index()] = offered;
            // A switch that already uses this channel gains without a change.
            if column.egresses[switch.index()] != Some(offer) {
                shortened.push(switch);
            }
            offers.extend(channels.entering(switch));
        }
    }
    shortened
}

/// The escape tree to aim for if none fits the routes.
fn preferred_tree(
    problem: &Problem,
    channels: &Channels,
    fat_tree: Option<&FatTree>,
    previous: &SpanningTree,
) -> SpanningTree {
    match (fat_tree, previous.root_in(problem.graph)) {
        (Some(tree), _) => tree.spanning_tree(problem, channels, previous),
        (None, Some(root)) => previous.repaired(problem.graph, channels, root),
        (None, None) => problem.central_tree(previous),
    }
}

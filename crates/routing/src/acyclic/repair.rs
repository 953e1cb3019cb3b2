//! Repairs LFTs from any source. The dependency graph starts with their own turns, so every working route can stay.

use std::collections::VecDeque;

use weft_fabric::{Lfts, SwitchId};
use weft_mad::PortNum;

use super::escape::fit_tree;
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
use crate::search::{CostWeights, NewLinks, Search, unused_lids};
use crate::{Problem, RoutingError, ranks};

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
    let order = order::of_turns(channels, &used);
    let fitted = order.as_ref().and_then(|order| {
        let mut dependencies = DependencyGraph::of_turns(channels, order, &used);
        dependencies.limit_steps();
        let detours = if new_links.channels.is_empty() { Detours::Keep } else { Detours::Shorten };
        let tree =
            fit_tree(problem, channels, &mut dependencies, &previous.tree, detours, fresh_trees, is_down_up_turn)?;
        Some((dependencies, tree))
    });
    problem.stop_if_cancelled()?;
    // If turns have to be dropped, any LID may be using one.
    let lids_to_check = if fitted.is_some() { LidSet::default() } else { tasks.iter().map(|task| task.lid).collect() };
    let (mut dependencies, tree) =
        fitted.unwrap_or_else(|| drop_least_used_turns(problem, channels, fat_tree, tasks, &previous, order));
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

/// Drops the least used turns of LFTs that form a credit loop, alone or with every spanning tree that was tried.
fn drop_least_used_turns<'a>(
    problem: &'a Problem,
    channels: &'a Channels,
    fat_tree: Option<&FatTree>,
    tasks: &[Task],
    PreviousRoutes { tables, tree: previous }: &PreviousRoutes,
    order: Option<Vec<Channel>>,
) -> (DependencyGraph<'a>, SpanningTree) {
    let tree = match (fat_tree, previous.root_in(problem.graph)) {
        (Some(tree), _) => tree.spanning_tree(problem, channels, previous),
        (None, Some(root)) => previous.repaired(problem.graph, channels, root),
        (None, None) => problem.central_tree(previous),
    };
    let ranks = || fat_tree.map_or_else(|| ranks::below_root_of(problem, &tree), |tree| tree.ranks.clone());
    let order = order.unwrap_or_else(|| order::up_then_down(channels, &ranks()));
    let mut search = Search::new(problem, channels);
    let mut demand = channels.each_turn(0.0);
    search.tables = tables.clone();
    turns::add_demand(&search, tasks, &mut demand);
    (turns::by_demand(&search, order, &tree.channels(problem.graph, channels), &demand), tree)
}

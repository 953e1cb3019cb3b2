//! Mends tables, whoever made them. Their own turns are the dependencies, so every route that works can stay.

use std::collections::VecDeque;

use weft_fabric::{ForwardingTables, SwitchId};
use weft_mad::PortNum;

use super::escape::fit_tree;
use super::paths::{AcyclicPaths, TARIFF};
use super::{order, turns};
use crate::basis::{self, Growth, Routing, Standing};
use crate::channels::{Channel, Channels};
use crate::dependencies::Dependencies;
use crate::fat_tree::FatTree;
use crate::multicast::{Detours, SpanningTree};
use crate::search::column::Column;
use crate::search::tasks::{self, Task};
use crate::search::{Search, Tariff, strays};
use crate::{Problem, ranks};

/// On a tree, nothing is worth a detour.
const TREE_TARIFF: Tariff = Tariff { hop: 1024.0, overlap: 0.1, ..TARIFF };
/// In hops, for a new turn from down to up on a tree. It could stand in the way of the proper ones later.
const PRICE_OF_A_VALLEY: f64 = 4.5;

/// `fresh_trees` gives the spanning trees that fresh routes would be made around.
pub fn route(
    (problem, channels): (&Problem, &Channels),
    fat_tree: Option<&FatTree>,
    mut previous: Standing,
    growth: &Growth,
    fresh_trees: impl Fn() -> Vec<SpanningTree>,
) -> Routing {
    let tasks = &fat_tree.map_or_else(|| tasks::in_order(problem, |switch| switch), |tree| tree.tasks.clone());
    let is_valley = |from, to| fat_tree.is_some_and(|tree| tree.is_valley(channels, from, to));
    clear_shortened(problem, channels, &growth.among(tasks), &mut previous.tables, &growth.channels);
    let census = basis::census(problem, channels, &previous.tables);
    let used = census.used_turns(problem);
    let order = order::of_turns(channels, &used);
    let fitted = order.as_ref().and_then(|order| {
        let mut dependencies = Dependencies::of_turns(channels, order, &used);
        dependencies.limit_steps();
        let detours = if growth.channels.is_empty() { Detours::Stay } else { Detours::Go };
        let tree = fit_tree((problem, channels), &mut dependencies, (&previous.tree, detours), fresh_trees, is_valley)?;
        Some((dependencies, tree))
    });
    let suspects = tasks.iter().take_while(|_| fitted.is_none()).map(|task| task.lid).collect();
    let (mut dependencies, tree) =
        fitted.unwrap_or_else(|| make_room(problem, channels, fat_tree, tasks, &previous, order));
    let mut tables = previous.tables;
    dependencies.limit_steps();
    strays::clear(problem, channels, &mut tables, |from, to| dependencies.permit(from, to));

    let novelty = |from, to| if is_valley(from, to) { PRICE_OF_A_VALLEY } else { 0.0 };
    let mut paths = AcyclicPaths::new(channels, dependencies, tree.channels(problem.graph, channels), &novelty);
    let mut search = Search::resume(problem, channels, tables, &census);
    let unfinished = search.keep(&mut paths, tasks, &census, &suspects);
    search.set_tariff(if fat_tree.is_some() { TREE_TARIFF } else { TARIFF });
    if let Some(tree) = fat_tree {
        tree.seat_newcomers(&mut search, &mut paths, &unfinished, TREE_TARIFF.hop / 8.0);
    }
    search.fill(&mut paths, &unfinished);
    search.feed(&mut paths, tasks, growth);
    Routing::new(search, tree, Some(census))
}

/// Clears the entries that a new channel would shorten, since the turns of their detours could keep all routes off it.
fn clear_shortened(
    problem: &Problem,
    channels: &Channels,
    tasks: &[Task],
    tables: &mut ForwardingTables,
    new: &[Channel],
) {
    for task in tasks {
        problem.progress.advance();
        let column = Column::read(tables, channels, task.destination.switch, task.lid, |_| true);
        shortened(channels, &column, new).into_iter().for_each(|at| tables.set_port(at, task.lid, PortNum::NONE));
    }
}

/// The switches that have a shorter way over a new channel than their route.
fn shortened(channels: &Channels, column: &Column, new: &[Channel]) -> Vec<SwitchId> {
    let mut hops = vec![None; column.exits.len()];
    hops[column.target.index()] = Some(0_u16);
    for (switch, exit) in column.routes() {
        hops[switch.index()] = hops[channels.to[exit].index()].map(|hops| hops + 1);
    }
    let (mut offers, mut shortened) = (VecDeque::from_iter(new.iter().copied()), Vec::new());
    while let Some(offer) = offers.pop_front() {
        let (switch, offered) = (channels.from(offer), hops[channels.to[offer].index()].map(|hops| hops + 1));
        if offered.is_some() && offered < hops[switch.index()] {
            hops[switch.index()] = offered;
            // One whose route already leads there gains without a change.
            shortened.extend((column.exits[switch.index()] != Some(offer)).then_some(switch));
            offers.extend(channels.entering(switch));
        }
    }
    shortened
}

/// For tables that form a credit loop, alone or with any spanning tree. The least used turns give way.
fn make_room<'a>(
    problem: &'a Problem,
    channels: &'a Channels,
    fat_tree: Option<&FatTree>,
    tasks: &[Task],
    Standing { tables, tree: previous }: &Standing,
    order: Option<Vec<Channel>>,
) -> (Dependencies<'a>, SpanningTree) {
    let tree = match (fat_tree, previous.root_in(problem.graph)) {
        (Some(tree), _) => tree.spanning_tree(problem, channels, previous),
        (None, Some(root)) => previous.repaired((problem.graph, channels), root),
        (None, None) => problem.central_tree(previous),
    };
    let ranks = || fat_tree.map_or_else(|| ranks::below_root_of(problem, &tree), |tree| tree.ranks.clone());
    let order = order.unwrap_or_else(|| order::up_then_down(channels, &ranks()));
    let (mut search, mut demand) = (Search::new(problem, channels), channels.each_turn(0.0));
    search.tables = tables.clone();
    turns::add_demand(&search, tasks, &mut demand);
    (turns::by_demand(&search, order, &tree.channels(problem.graph, channels), &demand), tree)
}

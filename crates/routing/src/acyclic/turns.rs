//! Chooses the turns that routes may make.

use std::cmp::Reverse;

use crate::channels::{Channel, Channels, PerChannel, PerTurn};
use crate::dependencies::DependencyGraph;
use crate::load_kinds::{DestinationClass, LoadKind};
use crate::search::Search;
use crate::search::column::Column;
use crate::search::tasks::{HCA_WEIGHT, Task};

/// The turns from one ISL of a spanning tree to another.
pub(super) fn of_tree(channels: &Channels, tree: &PerChannel<bool>) -> Vec<(Channel, Channel)> {
    let onward = |from| channels.leaving(channels.to[from]).filter(move |&to| tree[to] && to != channels.reverse[from]);
    channels.all().filter(|&from| tree[from]).flat_map(|from| onward(from).map(move |to| (from, to))).collect()
}

/// Adds the traffic on each turn of the search's present routes to `demand`.
pub(super) fn add_demand(search: &Search, tasks: &[Task], demand: &mut PerTurn<f32>) {
    let channels = search.channels;
    for task in search.problem.progress.until_cancelled(tasks) {
        search.problem.progress.advance();
        let column = Column::read(&search.tables, channels, task.destination.switch, task.lid);
        let passing = search.loads(LoadKind::Hcas).passing(&column);
        let weight = if task.class == DestinationClass::Switch { 1 } else { HCA_WEIGHT.into() };
        for (from, to) in column.turns(channels) {
            demand[channels.turn(from, to)] += (passing[channels.from(from).index()] * weight) as f32;
        }
    }
}

/// A graph of the tree's turns, and then of every other turn that closes no cycle, in order of falling demand.
pub(super) fn by_demand<'a>(
    search: &Search<'a>,
    order: Vec<Channel>,
    tree: &PerChannel<bool>,
    demand: &PerTurn<f32>,
) -> DependencyGraph<'a> {
    let channels = search.channels;
    let mut dependencies = DependencyGraph::in_order(channels, order);
    for (from, to) in search.problem.progress.until_cancelled(of_tree(channels, tree)) {
        search.problem.progress.advance();
        assert!(dependencies.ensure(from, to), "a tree has no cycle");
    }
    dependencies.limit_steps();
    let turns = search.problem.progress.until_cancelled(channels.turns());
    let mut wanted = Vec::from_iter(turns.filter(|&(from, to)| demand[channels.turn(from, to)] > 0.0));
    wanted.sort_by_key(|&(from, to)| Reverse(demand[channels.turn(from, to)].to_bits()));
    for (from, to) in search.problem.progress.until_cancelled(wanted) {
        search.problem.progress.advance();
        dependencies.ensure(from, to);
    }
    dependencies
}

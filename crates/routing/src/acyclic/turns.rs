//! Chooses the turns that routes may make.

use std::cmp::Reverse;

use weft_fabric::Lfts;

use super::order;
use crate::Problem;
use crate::channels::{Channel, Channels, PerChannel, PerTurn};
use crate::dependencies::DependencyGraph;
use crate::load_kinds::DestinationClass;
use crate::search::Loads;
use crate::search::column::Column;
use crate::search::tasks::{HCA_WEIGHT, Task};

/// The turns from one ISL of a spanning tree to another.
pub(super) fn of_tree(channels: &Channels, tree: &PerChannel<bool>) -> Vec<(Channel, Channel)> {
    let onward = |from| channels.leaving(channels.to[from]).filter(move |&to| tree[to] && to != channels.reverse[from]);
    channels.all().filter(|&from| tree[from]).flat_map(|from| onward(from).map(move |to| (from, to))).collect()
}

/// The turns that a tree gains when a switch joins it by `uplink`.
pub(super) fn onto_tree(channels: &Channels, tree: &PerChannel<bool>, uplink: Channel) -> Vec<(Channel, Channel)> {
    let others = channels.leaving(channels.to[uplink]).filter(|&other| tree[other]);
    others.flat_map(|on| [(uplink, on), (channels.reverse[on], channels.reverse[uplink])]).collect()
}

/// A graph of the tree's turns, and then of each turn of `tables` that closes no cycle, the busiest first.
pub(super) fn busiest_first<'a>(
    problem: &Problem,
    channels: &'a Channels,
    tasks: &[Task],
    tables: &Lfts,
    tree: &PerChannel<bool>,
) -> DependencyGraph<'a> {
    let mut traffic = traffic(problem, channels, tasks, tables);
    let most = traffic.values().copied().max().unwrap_or(0);
    for (from, to) in of_tree(channels, tree) {
        traffic[channels.turn(from, to)] = most + 1;
    }
    let mut dependencies = DependencyGraph::in_order(channels, order::of_weights(channels, &traffic));
    let mut turns = Vec::from_iter(channels.turns().filter(|&(from, to)| traffic[channels.turn(from, to)] > 0));
    turns.sort_by_key(|&(from, to)| Reverse(traffic[channels.turn(from, to)]));
    for (from, to) in problem.progress.until_cancelled(of_tree(channels, tree)) {
        problem.progress.advance();
        assert!(dependencies.ensure(from, to), "a tree has no cycle");
    }
    dependencies.limit_steps();
    for (from, to) in problem.progress.until_cancelled(turns) {
        problem.progress.advance();
        dependencies.ensure(from, to);
    }
    dependencies
}

/// The traffic on each turn of the routes that arrive.
fn traffic(problem: &Problem, channels: &Channels, tasks: &[Task], tables: &Lfts) -> PerTurn<u64> {
    let loads = Loads::of_all_ports(problem, channels);
    let mut traffic = channels.each_turn(0);
    for task in problem.progress.until_cancelled(tasks) {
        problem.progress.advance();
        let column = Column::read(tables, channels, task.destination.switch, task.lid);
        let passing = loads.passing(&column);
        let weight = if task.class == DestinationClass::Switch { 1 } else { HCA_WEIGHT.into() };
        for (from, to) in column.turns(channels) {
            traffic[channels.turn(from, to)] += passing[channels.from(from).index()] * weight;
        }
    }
    traffic
}

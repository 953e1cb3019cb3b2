//! Finds the ISLs that have appeared, failed or changed their rate between two graphs.

use std::collections::BTreeSet;

use weft_fabric::{Isl, Lfts, SwitchGraph, SwitchId};
use weft_mad::PortNum;

use crate::Problem;
use crate::channels::{Channel, Channels};
use crate::search::column::{self, Column};

/// The rate that an ISL of `graph` has in `other`, if it is there too.
fn megabits_in(other: &SwitchGraph, (graph, switch): (&SwitchGraph, SwitchId), isl: &Isl) -> Option<u32> {
    let isls = other.isls(other.find(graph.guids()[switch.index()])?);
    let same = isls[isls.binary_search_by_key(&isl.port, |it| it.port).ok()?];
    (other.guids()[same.to.index()] == graph.guids()[isl.to.index()]).then_some(same.megabits)
}

/// Whether `other` has the ISL too, at the same rate or a higher one.
fn is_in(other: &SwitchGraph, from: (&SwitchGraph, SwitchId), isl: &Isl) -> bool {
    megabits_in(other, from, isl) >= Some(isl.megabits)
}

/// Clears the routes over each ISL that was faster in `before`, so that the ISL gets a share that fits its new rate.
pub(super) fn clear_slowed(problem: &Problem, channels: &Channels, before: &SwitchGraph, tables: &mut Lfts) {
    let graph = problem.graph;
    let slowed = channels_where(graph, channels, |at, isl| megabits_in(before, (graph, at), isl) > Some(isl.megabits));
    if slowed.is_empty() {
        return;
    }
    for destination in problem.destinations {
        for lid in problem.progress.until_cancelled(destination.lids.lids()) {
            problem.progress.advance();
            let mut column = Column::read(tables, channels, destination.switch, lid);
            let arrived = column.arriving.clone();
            column.cut(channels, |at, egresses| egresses[at.index()].is_some_and(|egress| slowed.contains(&egress)));
            let arrives = column.arrivals();
            for at in arrived.into_iter().filter(|at| !arrives[at.index()]) {
                tables.set_port(at, lid, PortNum::NONE);
            }
        }
    }
}

/// Whether `other` has every ISL of `graph`, and none is slower there.
pub(super) fn are_all_in(other: &SwitchGraph, graph: &SwitchGraph) -> bool {
    graph.switches().all(|switch| graph.isls(switch).iter().all(|isl| is_in(other, (graph, switch), isl)))
}

/// Roughly how many events lie between two graphs. The ISLs that a switch takes with it count as one.
pub(super) fn count(one: &SwitchGraph, other: &SwitchGraph) -> usize {
    let only_in = |graph: &SwitchGraph, other: &SwitchGraph| {
        let of_switch = |switch| graph.isls(switch).iter().filter(|isl| !is_in(other, (graph, switch), isl)).count();
        let ends = Vec::from_iter(graph.switches().map(of_switch));
        let most = ends.iter().copied().max().unwrap_or(0).max(1);
        ends.iter().sum::<usize>().div_ceil(2 * most)
    };
    only_in(one, other) + only_in(other, one)
}

/// The channels of `graph` that are missing or slower in `other`.
pub(super) fn not_in(other: &SwitchGraph, graph: &SwitchGraph, channels: &Channels) -> Vec<Channel> {
    Vec::from_iter(channels_where(graph, channels, |switch, isl| !is_in(other, (graph, switch), isl)))
}

fn channels_where(
    graph: &SwitchGraph,
    channels: &Channels,
    holds: impl Fn(SwitchId, &Isl) -> bool,
) -> BTreeSet<Channel> {
    let isls = graph.switches().flat_map(|switch| graph.isls(switch).iter().map(move |isl| (switch, isl)));
    let chosen = isls.filter(|&(switch, isl)| holds(switch, isl));
    chosen.filter_map(|(switch, isl)| channels.at_port(switch, isl.port)).collect()
}

/// The channels of the ISLs that no LFT entry uses in either direction.
pub(super) fn idle(problem: &Problem, channels: &Channels, tables: &Lfts) -> Vec<Channel> {
    let mut is_used = channels.each(false);
    for lid in
        problem.progress.until_cancelled(problem.destinations.iter().flat_map(|destination| destination.lids.lids()))
    {
        problem.progress.advance();
        for egress in column::egresses(tables, channels, lid).into_iter().flatten() {
            is_used[egress] = true;
        }
    }
    channels.all().filter(|&channel| !is_used[channel] && !is_used[channels.reverse[channel]]).collect()
}

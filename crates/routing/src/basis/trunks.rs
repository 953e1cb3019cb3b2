//! Which trunks have come and gone.

use std::collections::BTreeSet;

use weft_fabric::{ForwardingTables, SwitchGraph, SwitchId, Trunk};
use weft_mad::PortNum;

use crate::Problem;
use crate::channels::{Channel, Channels};
use crate::search::column::{self, Column};

/// The trunk's rate in `other`, if it is there too.
fn megabits_in(other: &SwitchGraph, (graph, switch): (&SwitchGraph, SwitchId), trunk: &Trunk) -> Option<u32> {
    let trunks = other.trunks(other.find(graph.guids()[switch.index()])?);
    let same = trunks[trunks.binary_search_by_key(&trunk.port, |it| it.port).ok()?];
    (other.guids()[same.to.index()] == graph.guids()[trunk.to.index()]).then_some(same.megabits)
}

/// Whether `other` has the trunk too, and it is no slower there.
fn is_in(other: &SwitchGraph, from: (&SwitchGraph, SwitchId), trunk: &Trunk) -> bool {
    megabits_in(other, from, trunk) >= Some(trunk.megabits)
}

/// Clears the routes that cross a trunk which was faster `before`, so that it gets a share that fits its rate.
pub fn clear_slowed(problem: &Problem, channels: &Channels, before: &SwitchGraph, tables: &mut ForwardingTables) {
    let graph = problem.graph;
    let slowed = such_that(graph, channels, |at, trunk| megabits_in(before, (graph, at), trunk) > Some(trunk.megabits));
    for destination in problem.destinations.iter().filter(|_| !slowed.is_empty()) {
        for lid in destination.lids.lids() {
            problem.progress.advance();
            let mut column = Column::read(tables, channels, destination.switch, lid, |_| true);
            let arrived = column.arriving.clone();
            column.cut(channels, |at, exits| exits[at.index()].is_some_and(|exit| slowed.contains(&exit)));
            let arrives = column.arrivals();
            arrived
                .into_iter()
                .filter(|at| !arrives[at.index()])
                .for_each(|at| tables.set_port(at, lid, PortNum::NONE));
        }
    }
}

pub fn are_all_in(other: &SwitchGraph, graph: &SwitchGraph) -> bool {
    graph.switches().all(|switch| graph.trunks(switch).iter().all(|trunk| is_in(other, (graph, switch), trunk)))
}

pub fn not_in(other: &SwitchGraph, graph: &SwitchGraph, channels: &Channels) -> Vec<Channel> {
    Vec::from_iter(such_that(graph, channels, |switch, trunk| !is_in(other, (graph, switch), trunk)))
}

fn such_that(graph: &SwitchGraph, channels: &Channels, holds: impl Fn(SwitchId, &Trunk) -> bool) -> BTreeSet<Channel> {
    let trunks = graph.switches().flat_map(|switch| graph.trunks(switch).iter().map(move |trunk| (switch, trunk)));
    let chosen = trunks.filter(|&(switch, trunk)| holds(switch, trunk));
    chosen.filter_map(|(switch, trunk)| channels.at_port(switch, trunk.port)).collect()
}

/// The channels of the trunks that no entry names, in either direction.
pub fn idle(problem: &Problem, channels: &Channels, tables: &ForwardingTables) -> Vec<Channel> {
    let mut is_used = channels.each(false);
    for lid in problem.destinations.iter().flat_map(|destination| destination.lids.lids()) {
        problem.progress.advance();
        column::exits(tables, channels, lid).into_iter().flatten().for_each(|exit| is_used[exit] = true);
    }
    channels.all().filter(|&channel| !is_used[channel] && !is_used[channels.reverse[channel]]).collect()
}

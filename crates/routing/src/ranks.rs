//! Ranks the switches for Up/Down routing, which decides which end of each ISL is up.

use std::collections::{BTreeSet, VecDeque};

use weft_fabric::{SwitchGraph, SwitchId};

use crate::hops::hops_from;
use crate::multicast::SpanningTree;
use crate::routes::history::Rank;
use crate::{DestinationKind, Problem, Progress, tiers};

/// The ranks for `updn`: from the roots down.
pub(crate) fn below_roots(problem: &Problem, remarks: &mut Vec<String>) -> Vec<Rank> {
    let levels = tree_levels(problem, remarks).unwrap_or_else(|| {
        let levels = hops_from(problem.graph, central_switch(problem));
        remarks.push(describe_roots(problem.graph, &levels, "a central switch, since the fabric is not a tree"));
        levels
    });
    by_level_and_id(problem, &levels)
}

/// The ranks for `dnup`: from the hosts up.
pub(crate) fn above_hosts(problem: &Problem) -> Vec<Rank> {
    let hosts = problem.destinations.iter().filter(|destination| destination.kind == DestinationKind::Host);
    let heights = hops_from(problem.graph, BTreeSet::from_iter(hosts.map(|host| host.switch)));
    let top = heights.iter().copied().max().unwrap_or(0);
    by_level_and_id(problem, &Vec::from_iter(heights.iter().map(|height| top - height)))
}

pub(crate) fn below_root_of(problem: &Problem, tree: &SpanningTree) -> Vec<Rank> {
    by_level_and_id(problem, &hops_from(problem.graph, tree.root_in(problem.graph)))
}

/// Each switch's level below the named roots, or else below the top tier if the fabric is a tree.
pub(crate) fn tree_levels(problem: &Problem, remarks: &mut Vec<String>) -> Option<Vec<u16>> {
    let (levels, origin) = match levels_below_named_roots(problem) {
        Some(levels) => (levels, "from the root GUID file"),
        None => (tiers::levels(problem)?, "the top tier of a tree"),
    };
    remarks.push(describe_roots(problem.graph, &levels, origin));
    Some(levels)
}

fn describe_roots(graph: &SwitchGraph, levels: &[u16], origin: &str) -> String {
    let roots: Vec<_> = levels.iter().zip(graph.guids().iter()).filter(|&(&level, _)| level == 0).collect();
    match roots[..] {
        [(_, guid)] => format!("1 root, {guid}: {origin}"),
        _ => format!("{} roots: {origin}", roots.len()),
    }
}

fn levels_below_named_roots(problem: &Problem) -> Option<Vec<u16>> {
    let roots = BTreeSet::from_iter(problem.options.roots.iter().filter_map(|&guid| problem.graph.find(guid)));
    (!roots.is_empty()).then(|| hops_from(problem.graph, roots))
}

/// The switch with the fewest hops to its farthest switch. With a finer measure, any lost link would move the root and
/// most routes.
fn central_switch(Problem { graph, progress, .. }: &Problem) -> Option<SwitchId> {
    let switches = progress.until_cancelled(graph.switches()).inspect(|_| progress.advance());
    switches.min_by_key(|&switch| hops_from(graph, [switch]).into_iter().max())
}

fn by_level_and_id(problem: &Problem, levels: &[u16]) -> Vec<Rank> {
    let id = |switch: SwitchId| {
        let guid = problem.graph.guids()[switch.index()];
        problem.options.ids.get(&guid).copied().unwrap_or(guid.0)
    };
    under_one_apex(problem.graph, levels, id, problem.progress)
}

/// Ranks by level and then by `id`, but always picks a neighbour of a ranked switch. Every switch but the first then
/// has a neighbour above it, so every pair of switches is joined by a path that climbs and then descends.
///
/// The first root is the *apex*. The other roots are ranked below the first switch that leads to them, the *pivot*.
/// A path between two roots through the pivot goes down and up by level, but is legal by rank.
pub(crate) fn under_one_apex<K: Ord + Copy>(
    graph: &SwitchGraph,
    levels: &[u16],
    id: impl Fn(SwitchId) -> K,
    progress: &Progress,
) -> Vec<Rank> {
    let keyed = |switch: SwitchId| (levels[switch.index()], id(switch), switch);
    let mut ranks = vec![None; levels.len()];
    let mut next_rank = 0;
    let mut touching = BTreeSet::from_iter(graph.switches().map(keyed).min());
    while let Some((.., pivot)) = touching.pop_first() {
        // Rank all switches above the pivot next, tier by tier, or the pivot's own hosts could use only some of them.
        let mut ancestors = VecDeque::from([pivot]);
        while let Some(switch) = ancestors.pop_front() {
            if progress.is_cancelled() {
                return vec![Rank(0); levels.len()];
            }
            if ranks[switch.index()].is_some() {
                continue;
            }
            ranks[switch.index()] = Some(Rank(next_rank));
            next_rank += 1;
            progress.advance();
            let unranked = graph.isls(switch).iter().filter(|isl| ranks[isl.to.index()].is_none());
            for key @ (level, _, neighbour) in BTreeSet::from_iter(unranked.map(|isl| keyed(isl.to))) {
                if level < levels[switch.index()] {
                    ancestors.push_back(neighbour);
                } else {
                    touching.insert(key);
                }
            }
        }
    }
    ranks.into_iter().map(|rank| rank.expect("the graph is connected")).collect()
}

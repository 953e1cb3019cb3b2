//! Which end of each trunk is up.

mod tree;

use std::collections::{BTreeSet, VecDeque};

use weft_fabric::{SwitchGraph, SwitchId};

use crate::hops::hops_from;
use crate::search::Rank;
use crate::{Problem, Progress};

/// Orders the switches from the top down, so that each but the first has a neighbour above it. Every pair of switches
/// is then joined by a path that climbs and then descends.
pub fn rank_switches(problem: &Problem, remarks: &mut Vec<String>) -> Vec<Rank> {
    if problem.graph.switch_count() == 0 {
        return Vec::new();
    }
    let (levels, origin) = if let Some(levels) = levels_below_named_roots(problem, remarks) {
        (levels, "from the root GUID file")
    } else if let Some(levels) = tree::levels(problem.graph, &problem.host_counts(), problem.progress) {
        (levels, "the top tier of a tree")
    } else {
        (hops_from(problem.graph, central_switch(problem)), "a central switch, since the fabric is not a tree")
    };
    let roots: Vec<_> = levels.iter().zip(problem.graph.guids().iter()).filter(|&(&level, _)| level == 0).collect();
    remarks.push(match roots[..] {
        [(_, guid)] => format!("1 root, {guid}: {origin}"),
        _ => format!("{} roots: {origin}", roots.len()),
    });
    rank_under_one_apex(problem.graph, &levels, problem.progress)
}

fn levels_below_named_roots(problem: &Problem, remarks: &mut Vec<String>) -> Option<Vec<u16>> {
    let mut roots = Vec::new();
    for &guid in BTreeSet::from_iter(&problem.options.roots) {
        match problem.graph.find(guid) {
            Some(root) => roots.push(root),
            None => remarks.push(format!("root GUID {guid} is not a switch on the fabric")),
        }
    }
    (!roots.is_empty()).then(|| hops_from(problem.graph, roots))
}

/// By the distance to the farthest switch. A finer measure would move the root, and most routes, for any lost cable.
fn central_switch(Problem { graph, progress, .. }: &Problem) -> Option<SwitchId> {
    let switches = graph.switches().inspect(|_| progress.advance());
    switches.min_by_key(|&switch| hops_from(graph, [switch]).into_iter().max())
}

/// Ranks by level, but only ever a switch that touches a ranked one.
///
/// So the first root is the apex, and the other roots hang below the first switch that leads to them. Paths through
/// that switch, which by level go down and up again, descend or climb all the way. They join the roots to each other.
fn rank_under_one_apex(graph: &SwitchGraph, levels: &[u16], progress: &Progress) -> Vec<Rank> {
    let keyed = |switch: SwitchId| (levels[switch.index()], switch);
    let mut ranks = vec![None; levels.len()];
    let mut next_rank = 0;
    let mut touching = BTreeSet::from_iter(graph.switches().map(keyed).min());
    while let Some((_, pivot)) = touching.pop_first() {
        // All that is above the pivot follows tier by tier, or the pivot's own hosts could use only some of it.
        let mut cone = VecDeque::from([pivot]);
        while let Some(switch) = cone.pop_front() {
            if ranks[switch.index()].is_some() {
                continue;
            }
            ranks[switch.index()] = Some(Rank(next_rank));
            next_rank += 1;
            progress.advance();
            let unranked = graph.trunks(switch).iter().filter(|trunk| ranks[trunk.to.index()].is_none());
            for (level, neighbour) in BTreeSet::from_iter(unranked.map(|trunk| keyed(trunk.to))) {
                if level < levels[switch.index()] {
                    cone.push_back(neighbour);
                } else {
                    touching.insert((level, neighbour));
                }
            }
        }
    }
    ranks.into_iter().map(|rank| rank.expect("the graph is connected")).collect()
}

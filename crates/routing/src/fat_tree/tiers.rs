//! Recognises a tree from its leaves, despite missing cables, uneven leaves and hosts on spines.

use std::collections::BTreeSet;

use weft_fabric::{SwitchGraph, SwitchId};

use crate::hops::hops_from;
use crate::search::tasks::{Class, class_of};
use crate::{Problem, Progress};

/// The least share of the hosts that a tree has on its leaves. A mesh or torus has about half on every other switch.
const LEAF_HOSTS_PERCENT: u32 = 60;

/// No spine is this far from the nearest leaf, in a tree of up to four tiers.
const BEYOND_THE_TOP: u16 = 4;

/// Each switch's level below the top tier, or `None` if the fabric is not a tree.
pub fn levels(problem: &Problem) -> Option<Vec<u16>> {
    let Problem { graph, progress, .. } = *problem;
    let host_counts = &leaf_weights(problem);
    let neighbours = graph.switches().map(|switch| graph.trunks(switch).iter().map(|trunk| trunk.to).collect());
    let survey =
        Survey { graph, host_counts, neighbours: neighbours.inspect(|_| progress.advance()).collect(), progress };
    let mut leaves = survey.full_leaves()?;
    leaves.extend(survey.leaves_of_sparse_pods(&leaves));
    leaves.extend(survey.leaves_cabled_like(&leaves));

    let on_leaves: u32 = leaves.iter().map(|&leaf| survey.hosts(leaf)).sum();
    if on_leaves * 100 < host_counts.iter().sum::<u32>() * LEAF_HOSTS_PERCENT {
        return None;
    }
    let heights = hops_from(graph, leaves);
    let top = *heights.iter().max()?;
    Some(survey.hang_annexes(heights.iter().map(|height| top - height).collect()))
}

/// `root`, and the switches that can be reached from it by descending.
pub fn below(graph: &SwitchGraph, levels: &[u16], root: SwitchId) -> Vec<SwitchId> {
    let (mut is_found, mut found, mut visited) = (vec![false; levels.len()], vec![root], 0);
    while let Some(&switch) = found.get(visited) {
        let lower =
            graph.trunks(switch).iter().map(|it| it.to).filter(|to| levels[to.index()] > levels[switch.index()]);
        found.extend(lower.filter(|to| !std::mem::replace(&mut is_found[to.index()], true)));
        visited += 1;
    }
    found
}

/// For each switch, the compute nodes on it. Before there are any, its hosts, or the ports that are left for them.
fn leaf_weights(problem: &Problem) -> Vec<u32> {
    let mut computing = vec![0; problem.graph.switch_count()];
    for node in problem.destinations.iter().filter(|destination| class_of(problem, destination) == Class::Compute) {
        computing[node.switch.index()] += 1;
    }
    let spare = || problem.graph.switches().map(|switch| spare_ports(problem.graph, switch)).collect();
    let mut choices = [computing, problem.host_counts()].into_iter();
    choices.find(|counts| counts.iter().any(|&count| count > 0)).unwrap_or_else(spare)
}

fn spare_ports(graph: &SwitchGraph, switch: SwitchId) -> u32 {
    u32::from(graph.port_count(switch)) - graph.trunks(switch).len() as u32
}

struct Survey<'a> {
    graph: &'a SwitchGraph,
    host_counts: &'a [u32],
    neighbours: Vec<BTreeSet<SwitchId>>,
    progress: &'a Progress,
}

impl Survey<'_> {
    fn hosts(&self, switch: SwitchId) -> u32 {
        self.host_counts[switch.index()]
    }

    fn neighbours(&self, switch: SwitchId) -> &BTreeSet<SwitchId> {
        &self.neighbours[switch.index()]
    }

    /// Switches with more than half the usual number of hosts, no two of them neighbours. `None` without hosts.
    fn full_leaves(&self) -> Option<BTreeSet<SwitchId>> {
        let mut as_each_host_sees_it: Vec<u32> =
            self.host_counts.iter().flat_map(|&count| std::iter::repeat_n(count, count as usize)).collect();
        as_each_host_sees_it.sort_unstable();
        let usual = *as_each_host_sees_it.get(as_each_host_sees_it.len() / 2)?;

        // A spine may have as many hosts as a leaf, but it has far more of them next door.
        let mut candidates: Vec<_> = self.graph.switches().filter(|&switch| 2 * self.hosts(switch) > usual).collect();
        candidates.sort_by_cached_key(|&switch| self.neighbours(switch).iter().map(|&n| self.hosts(n)).sum::<u32>());
        let mut leaves = BTreeSet::new();
        for candidate in candidates {
            if self.neighbours(candidate).is_disjoint(&leaves) {
                leaves.insert(candidate);
            }
        }
        Some(leaves)
    }

    fn leaves_of_sparse_pods(&self, leaves: &BTreeSet<SwitchId>) -> Vec<SwitchId> {
        let heights = hops_from(self.graph, leaves.iter().copied());
        let is_leaf = |&switch: &SwitchId| {
            let height = heights[switch.index()];
            // Its hosts may not have booted yet.
            let has_room = 3 * spare_ports(self.graph, switch) >= self.graph.port_count(switch).into();
            height >= BEYOND_THE_TOP && height.is_multiple_of(2) && (self.hosts(switch) > 0 || has_room)
        };
        self.graph.switches().filter(is_leaf).collect()
    }

    /// Switches with three quarters of their neighbours in common with one known leaf. A core's neighbours are in several pods.
    fn leaves_cabled_like(&self, leaves: &BTreeSet<SwitchId>) -> Vec<SwitchId> {
        let is_leaf = |&switch: &SwitchId| {
            self.progress.advance();
            let own = self.neighbours(switch);
            let parent = own.iter().find(|neighbour| !leaves.contains(neighbour));
            let siblings = parent.into_iter().flat_map(|&parent| self.neighbours(parent));
            let mut siblings = siblings.filter(|sibling| leaves.contains(sibling) && !own.contains(sibling));
            siblings.any(|&sibling| 4 * own.intersection(self.neighbours(sibling)).count() >= 3 * own.len())
        };
        self.graph.switches().filter(is_leaf).collect()
    }

    /// An annex has hosts, and is cabled to a few leaves. By its distance from them it would pass for a spine, and only
    /// a route that turns from down to up could reach it. So it goes below the leaves.
    fn hang_annexes(&self, mut levels: Vec<u16>) -> Vec<u16> {
        let (graph, bottom) = (self.graph, levels.iter().copied().max().unwrap_or(0));
        let level = |switch: SwitchId| levels[switch.index()];
        let could_be_annex = |&switch: &SwitchId| level(switch) < bottom && self.hosts(switch) > 0;
        let mut annexes = BTreeSet::from_iter(graph.switches().filter(could_be_annex));
        if annexes.is_empty() {
            return levels;
        }
        let is_peak = |&switch: &SwitchId| self.neighbours(switch).iter().all(|&other| level(other) >= level(switch));
        let cone = |peak| {
            self.progress.advance();
            below(graph, &levels, peak)
        };
        let hosts_in = |cone: &Vec<SwitchId>| cone.iter().map(|&switch| self.hosts(switch)).sum::<u32>();
        let cones = Vec::from_iter(graph.switches().filter(is_peak).map(cone));
        let most = cones.iter().map(hosts_in).max().unwrap_or(0);
        cones.iter().filter(|cone| 2 * hosts_in(cone) >= most).flatten().for_each(|switch| _ = annexes.remove(switch));

        let depths = hops_from(graph, graph.switches().filter(|switch| !annexes.contains(switch)));
        annexes.iter().for_each(|annex| levels[annex.index()] = bottom + depths[annex.index()]);
        let top = levels.iter().copied().min().unwrap_or(0);
        levels.iter().map(|level| level - top).collect()
    }
}

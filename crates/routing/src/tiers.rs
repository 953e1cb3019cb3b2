//! Finds the tiers of a fat tree from its leaves, despite missing links, uneven leaves and hosts on spines.

use std::collections::BTreeSet;

use weft_fabric::{SwitchGraph, SwitchId};

use crate::hops::{UNREACHED, hops_from};
use crate::load_kinds::DestinationClass;
use crate::search::tasks::class_of;
use crate::{Destination, Problem, Progress, Rebalancing};

/// The least share of the host ports that a tree has on its leaves. A mesh or torus has about half of them on a set of
/// switches of which no two are neighbours.
const LEAF_HOSTS_PERCENT: u32 = 60;

/// No spine is this far from the nearest leaf, in a tree of up to four tiers.
const BEYOND_THE_TOP: u16 = 4;

/// Each switch's level below the top tier, as the engines see it, for drawing the fabric. `None` unless the switches
/// form one tree.
pub fn tiers(graph: &SwitchGraph, destinations: &[Destination]) -> Option<Vec<u16>> {
    if hops_from(graph, graph.switches().take(1)).contains(&UNREACHED) {
        return None;
    }
    levels(&Problem {
        graph,
        destinations,
        top: Default::default(),
        vl_count: 1,
        previous: &Default::default(),
        options: &Default::default(),
        rebalancing: Rebalancing::Deferred,
        progress: &Default::default(),
    })
}

/// Each switch's level below the top tier, or `None` if the fabric is not a tree.
pub(crate) fn levels(problem: &Problem) -> Option<Vec<u16>> {
    let Problem { graph, progress, .. } = *problem;
    let host_port_counts = &leaf_weights(problem);
    let neighbours =
        progress.until_cancelled(graph.switches()).map(|switch| graph.isls(switch).iter().map(|isl| isl.to).collect());
    let detector = TierDetector {
        graph,
        host_port_counts,
        neighbours: neighbours.inspect(|_| progress.advance()).collect(),
        progress,
    };
    if progress.is_cancelled() {
        return None;
    }
    let mut leaves = detector.without_upper_switches(detector.full_leaves()?);
    leaves.extend(detector.leaves_of_sparse_pods(&leaves));
    leaves.extend(detector.leaves_cabled_like(&leaves));

    let on_leaves: u32 = leaves.iter().map(|&leaf| detector.hosts(leaf)).sum();
    if on_leaves * 100 < host_port_counts.iter().sum::<u32>() * LEAF_HOSTS_PERCENT {
        return None;
    }
    let heights = hops_from(graph, leaves);
    let top = *heights.iter().max()?;
    Some(detector.lower_sub_leaves(heights.iter().map(|height| top - height).collect()))
}

/// `root`, and the switches that can be reached from it by descending.
pub(crate) fn below(graph: &SwitchGraph, levels: &[u16], root: SwitchId) -> Vec<SwitchId> {
    let mut is_found = vec![false; levels.len()];
    let mut found = vec![root];
    let mut visited = 0;
    while let Some(&switch) = found.get(visited) {
        let lower = graph.isls(switch).iter().map(|it| it.to).filter(|to| levels[to.index()] > levels[switch.index()]);
        for to in lower {
            if !is_found[to.index()] {
                is_found[to.index()] = true;
                found.push(to);
            }
        }
        visited += 1;
    }
    found
}

/// For each switch, the number of its compute nodes. If the fabric has none, its host ports, or else its free ports.
fn leaf_weights(problem: &Problem) -> Vec<u32> {
    let mut computing = vec![0; problem.graph.switch_count()];
    for node in
        problem.destinations.iter().filter(|destination| class_of(problem, destination) == DestinationClass::Compute)
    {
        computing[node.switch.index()] += 1;
    }
    let spare = || problem.graph.switches().map(|switch| spare_ports(problem.graph, switch)).collect();
    let mut choices = [computing, problem.host_port_counts()].into_iter();
    choices.find(|counts| counts.iter().any(|&count| count > 0)).unwrap_or_else(spare)
}

fn spare_ports(graph: &SwitchGraph, switch: SwitchId) -> u32 {
    u32::from(graph.port_count(switch)) - graph.isls(switch).len() as u32
}

struct TierDetector<'a> {
    graph: &'a SwitchGraph,
    host_port_counts: &'a [u32],
    neighbours: Vec<BTreeSet<SwitchId>>,
    progress: &'a Progress,
}

impl TierDetector<'_> {
    fn hosts(&self, switch: SwitchId) -> u32 {
        self.host_port_counts[switch.index()]
    }

    fn neighbours(&self, switch: SwitchId) -> &BTreeSet<SwitchId> {
        &self.neighbours[switch.index()]
    }

    /// Picks switches that have more than half the usual number of host ports, but never two neighbours. `None` if the
    /// fabric has no hosts.
    fn full_leaves(&self) -> Option<BTreeSet<SwitchId>> {
        let mut count_for_each_host: Vec<u32> =
            self.host_port_counts.iter().flat_map(|&count| std::iter::repeat_n(count, count as usize)).collect();
        count_for_each_host.sort_unstable();
        let usual = *count_for_each_host.get(count_for_each_host.len() / 2)?;

        // A spine may have as many hosts as a leaf, but a spine's neighbours have far more than a leaf's.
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

    /// Drops the switches that are a tier above most leaves, such as a chassis's line boards with hosts of their own.
    ///
    /// Any two leaves of a tree are an even number of hops apart. One at an odd distance pulls the switches above it
    /// down by a tier, which shows as ISLs within tiers.
    fn without_upper_switches(&self, leaves: BTreeSet<SwitchId>) -> BTreeSet<SwitchId> {
        let hops = hops_from(self.graph, leaves.first().copied());
        let (even, odd): (BTreeSet<_>, _) = leaves.iter().partition(|leaf| hops[leaf.index()].is_multiple_of(2));
        let hosts_on = |leaves: &BTreeSet<SwitchId>| leaves.iter().map(|&leaf| self.hosts(leaf)).sum::<u32>();
        let most = if hosts_on(&odd) > hosts_on(&even) { odd } else { even };
        let isls_within_tiers = |leaves: &BTreeSet<SwitchId>| {
            let heights = hops_from(self.graph, leaves.iter().copied());
            let of = |at: SwitchId| {
                self.graph.isls(at).iter().filter(|isl| heights[isl.to.index()] == heights[at.index()]).count()
            };
            self.graph.switches().map(of).sum::<usize>()
        };
        if 2 * isls_within_tiers(&most) < isls_within_tiers(&leaves) { most } else { leaves }
    }

    fn leaves_of_sparse_pods(&self, leaves: &BTreeSet<SwitchId>) -> Vec<SwitchId> {
        let heights = hops_from(self.graph, leaves.iter().copied());
        let is_leaf = |&switch: &SwitchId| {
            let height = heights[switch.index()];
            // A switch with many free ports may be a leaf whose hosts have not booted yet.
            let has_room = 3 * spare_ports(self.graph, switch) >= self.graph.port_count(switch).into();
            height >= BEYOND_THE_TOP && height.is_multiple_of(2) && (self.hosts(switch) > 0 || has_room)
        };
        self.graph.switches().filter(is_leaf).collect()
    }

    /// Switches that share three quarters of their neighbours with one known leaf. A core switch does not, since its
    /// neighbours are in several pods.
    fn leaves_cabled_like(&self, leaves: &BTreeSet<SwitchId>) -> Vec<SwitchId> {
        let is_leaf = |&switch: &SwitchId| {
            self.progress.advance();
            let own = self.neighbours(switch);
            let parent = own.iter().find(|neighbour| !leaves.contains(neighbour));
            let siblings = parent.into_iter().flat_map(|&parent| self.neighbours(parent));
            let mut siblings = siblings.filter(|sibling| leaves.contains(sibling) && !own.contains(sibling));
            siblings.any(|&sibling| 4 * own.intersection(self.neighbours(sibling)).count() >= 3 * own.len())
        };
        self.progress.until_cancelled(self.graph.switches()).filter(is_leaf).collect()
    }

    /// Puts *sub-leaves* below the leaves. A sub-leaf has hosts and is cabled to a few leaves. By its distance from
    /// them it would count as a spine, and only a route that turns from down to up could reach it.
    fn lower_sub_leaves(&self, mut levels: Vec<u16>) -> Vec<u16> {
        let graph = self.graph;
        let bottom = levels.iter().copied().max().unwrap_or(0);
        let level = |switch: SwitchId| levels[switch.index()];
        let could_be_sub_leaf = |&switch: &SwitchId| level(switch) < bottom && self.hosts(switch) > 0;
        let mut sub_leaves = BTreeSet::from_iter(graph.switches().filter(could_be_sub_leaf));
        if sub_leaves.is_empty() {
            return levels;
        }
        let is_peak = |&switch: &SwitchId| self.neighbours(switch).iter().all(|&other| level(other) >= level(switch));
        let subtree = |peak| {
            self.progress.advance();
            below(graph, &levels, peak)
        };
        let hosts_in = |subtree: &Vec<SwitchId>| subtree.iter().map(|&switch| self.hosts(switch)).sum::<u32>();
        let subtrees = Vec::from_iter(self.progress.until_cancelled(graph.switches()).filter(is_peak).map(subtree));
        let most = subtrees.iter().map(hosts_in).max().unwrap_or(0);
        for switch in subtrees.iter().filter(|subtree| 2 * hosts_in(subtree) >= most).flatten() {
            sub_leaves.remove(switch);
        }

        let depths = hops_from(graph, graph.switches().filter(|switch| !sub_leaves.contains(switch)));
        for sub_leaf in &sub_leaves {
            levels[sub_leaf.index()] = bottom + depths[sub_leaf.index()];
        }
        let top = levels.iter().copied().min().unwrap_or(0);
        levels.iter().map(|level| level - top).collect()
    }
}

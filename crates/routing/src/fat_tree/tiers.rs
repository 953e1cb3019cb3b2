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
    Some(heights.iter().map(|height| top - height).collect())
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

    /// Switches whose neighbours all serve one known leaf. A core's neighbours are in several pods.
    fn leaves_cabled_like(&self, leaves: &BTreeSet<SwitchId>) -> Vec<SwitchId> {
        let is_leaf = |&switch: &SwitchId| {
            self.progress.advance();
            let own = self.neighbours(switch);
            let mut siblings = own.first().into_iter().flat_map(|&parent| self.neighbours(parent));
            siblings.any(|&sibling| leaves.contains(&sibling) && own.is_subset(self.neighbours(sibling)))
        };
        self.graph.switches().filter(is_leaf).collect()
    }
}

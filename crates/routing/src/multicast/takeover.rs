//! Reconstructs the spanning tree that the MFT entries of a previous master are most likely a part of.

use std::cmp::Reverse;

use weft_fabric::{Isl, MulticastTree, SwitchGraph, SwitchId};

use super::component::{Component, Distance, Link};
use super::{SpanningTree, TreeNode, grow, root};

/// The entries do not show which switch was the root, so this many switches around their centre are tried.
const ROOTS_TRIED: usize = 32;

impl SpanningTree {
    /// A tree that [`Self::new`] would keep, with as many of the ISLs of `found` as possible.
    pub fn resembling(
        graph: &SwitchGraph,
        is_usable: impl Fn(SwitchId, &Isl) -> bool,
        has_hosts: &[bool],
        found: &MulticastTree,
    ) -> Self {
        let egresses = Vec::from_iter(graph.guids().iter().map(|&guid| found.ports(guid)));
        let is_found = |switch: SwitchId, port, to: SwitchId, to_port| {
            egresses[switch.index()].contains(port) || egresses[to.index()].contains(to_port)
        };
        let is_on_found = |switch, isl: &Isl| is_found(switch, isl.port, isl.to, isl.to_port);
        let found_tree = Self::new(graph, is_on_found, has_hosts, &Self::default());

        let mut nodes = Vec::from_iter(graph.switches().map(|root| TreeNode { root, depth: 0, uplink: None }));
        for component in Component::split(graph, is_usable) {
            let guids = Vec::from_iter(component.switches.iter().map(|switch| graph.guids()[switch.index()]));
            let targets = Vec::from_iter((0..guids.len()).filter(|&at| has_hosts[component.switches[at].index()]));
            let was_used = |at: usize, link: &Link| {
                is_found(component.switches[at], link.port, component.switches[link.to], link.to_port)
            };
            let centre = root::choose(&component, &targets, found_tree.main_root(&guids));
            grow(&component, best_root(&component, &targets, centre, was_used), was_used, &mut nodes);
        }
        Self { guids: graph.guids().clone(), nodes: nodes.into() }
    }
}

/// Among the switches that are as central as `centre`, the one that most of the used ISLs lead towards.
fn best_root(
    component: &Component,
    targets: &[usize],
    centre: usize,
    was_used: impl Fn(usize, &Link) -> bool,
) -> usize {
    let eccentricity = |distances: &[Distance]| targets.iter().map(|&target| distances[target].hops).max();
    let from_centre = component.distances_from(centre);
    let mut nearest_first = Vec::from_iter(0..from_centre.len());
    nearest_first.sort_by_key(|&at| from_centre[at].hops);
    let candidates = nearest_first.into_iter().take(ROOTS_TRIED).filter_map(|root| {
        let distances = component.distances_from(root);
        let keeps_uplink = |&at: &usize| {
            component.links[at].iter().any(|link| distances[link.to].hops < distances[at].hops && was_used(at, link))
        };
        (eccentricity(&distances) <= eccentricity(&from_centre))
            .then(|| (root, (0..distances.len()).filter(keeps_uplink).count()))
    });
    candidates.min_by_key(|&(_, kept)| Reverse(kept)).map_or(centre, |(root, _)| root)
}

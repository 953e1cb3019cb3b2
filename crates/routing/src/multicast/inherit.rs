//! The spanning tree that another manager's entries are most likely a part of.

use std::cmp::Reverse;

use weft_fabric::{MulticastTree, SwitchGraph, SwitchId, Trunk};

use super::part::{Distance, Link, Part};
use super::{Place, SpanningTree, centre, grow};

/// The entries do not show which switch was the root. This many around their centre are tried.
const ROOTS_TRIED: usize = 32;

impl SpanningTree {
    /// One that [`Self::new`] would keep, with as many of the trunks of `found` as it can.
    pub fn resembling(
        graph: &SwitchGraph,
        is_usable: impl Fn(SwitchId, &Trunk) -> bool,
        has_hosts: &[bool],
        found: &MulticastTree,
    ) -> Self {
        let exits = Vec::from_iter(graph.guids().iter().map(|&guid| found.ports(guid)));
        let is_found = |switch: SwitchId, port, to: SwitchId, to_port| {
            exits[switch.index()].contains(port) || exits[to.index()].contains(to_port)
        };
        let is_on_found = |switch, trunk: &Trunk| is_found(switch, trunk.port, trunk.to, trunk.to_port);
        let bare = Self::new(graph, is_on_found, has_hosts, &Self::default());

        let mut places = Vec::from_iter(graph.switches().map(|root| Place { root, depth: 0, uplink: None }));
        for part in Part::split(graph, is_usable) {
            let guids = Vec::from_iter(part.switches.iter().map(|switch| graph.guids()[switch.index()]));
            let targets = Vec::from_iter((0..guids.len()).filter(|&at| has_hosts[part.switches[at].index()]));
            let was_used =
                |at: usize, link: &Link| is_found(part.switches[at], link.port, part.switches[link.to], link.to_port);
            let centre = centre::choose(&part, &targets, bare.main_root(&guids));
            grow(&part, best_root(&part, &targets, centre, was_used), was_used, &mut places);
        }
        Self { guids: graph.guids().clone(), places: places.into() }
    }
}

/// Of the switches that are as central as `centre`, the one that most of the used trunks lead towards.
fn best_root(part: &Part, targets: &[usize], centre: usize, was_used: impl Fn(usize, &Link) -> bool) -> usize {
    let reach = |distances: &[Distance]| targets.iter().map(|&target| distances[target].hops).max();
    let from_centre = part.distances_from(centre);
    let mut nearest_first = Vec::from_iter(0..from_centre.len());
    nearest_first.sort_by_key(|&at| from_centre[at].hops);
    let rivals = nearest_first.into_iter().take(ROOTS_TRIED).filter_map(|root| {
        let distances = part.distances_from(root);
        let keeps_uplink = |&at: &usize| {
            part.links[at].iter().any(|link| distances[link.to].hops < distances[at].hops && was_used(at, link))
        };
        (reach(&distances) <= reach(&from_centre)).then(|| (root, (0..distances.len()).filter(keeps_uplink).count()))
    });
    rivals.min_by_key(|&(_, kept)| Reverse(kept)).map_or(centre, |(root, _)| root)
}

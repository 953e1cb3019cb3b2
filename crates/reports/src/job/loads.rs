//! Counts a job's routes on each ISL, if every port sends to every other port of its rail.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use weft_api::commands::job::{SharedLink, Stage};
use weft_fabric::{NodeId, PortRef, SwitchGraph};
use weft_routing::{Destination, quality};
use weft_subnet::Snapshot;

use crate::naming::Names;
use crate::tiers::tiers;

const LINKS_LISTED: usize = 10;

/// The number of routes that leave by each end of each ISL.
pub(super) struct Loads(BTreeMap<PortRef, u64>);

impl Loads {
    pub(super) fn new(subnet: &Snapshot, rails: impl Iterator<Item = impl Iterator<Item = PortRef>>) -> Self {
        let topology = &subnet.topology;
        let graph = SwitchGraph::new(topology);
        // During a sweep, the LFTs may still be for another set of switches.
        let lfts = subnet.lfts.reshaped(&graph, subnet.lfts.top());
        let destination = |port| {
            let endpoint = topology.endpoint(port);
            Destination::of_endpoint(topology, &graph, endpoint, subnet.lids_of(endpoint)?)
        };
        let mut loads = BTreeMap::new();
        for ports in rails {
            for (port, routes) in quality::loads(&graph, &Vec::from_iter(ports.filter_map(destination)), &lfts) {
                *loads.entry(port).or_default() += routes;
            }
        }
        Self(loads)
    }

    pub(super) fn used(&self) -> impl Iterator<Item = PortRef> {
        self.0.iter().filter(|&(_, &routes)| routes > 0).map(|(&port, _)| port)
    }

    pub(super) fn busiest(&self, names: &Names<'_>) -> Vec<SharedLink> {
        let topology = names.topology;
        let mut shared = Vec::from_iter(self.0.iter().filter(|&(_, &routes)| routes > 1));
        shared.sort_by_key(|&(&port, &routes)| (Reverse(routes), topology.node(port.node).guid(), port.number));
        let links = shared.into_iter().filter_map(|(&port, &routes)| {
            let to = names.port(topology.peer(port)?);
            Some(SharedLink { from: names.port(port), to, rate: topology.rate(port).to_string(), routes })
        });
        links.take(LINKS_LISTED).collect()
    }

    /// In the order in which a packet passes them: up, and then down.
    pub(super) fn stages(&self, subnet: &Snapshot) -> Vec<Stage> {
        let topology = &subnet.topology;
        let tiers = tiers(topology);
        // For each pair of tiers, the routes on each direction at each lower switch.
        let mut by_tiers: BTreeMap<_, BTreeMap<NodeId, Vec<u64>>> = BTreeMap::new();
        for (&port, &routes) in &self.0 {
            let is_usable = routes > 0 || !subnet.excluded_links.excludes(topology, port);
            let Some(far) = topology.peer(port).filter(|_| is_usable) else { continue };
            let [from, to] = [port, far].map(|end| tiers.get(&end.node).copied());
            let lower = if to > from { far.node } else { port.node };
            by_tiers.entry((from, to)).or_default().entry(lower).or_default().push(routes);
        }
        let stages = by_tiers.into_iter().filter_map(|((from_tier, to_tier), by_switch)| {
            let usable = Vec::from_iter(by_switch.into_values().filter(|it| it.iter().any(|&it| it > 0)).flatten());
            Some(Stage {
                from_tier,
                to_tier,
                used_links: usable.iter().filter(|&&routes| routes > 0).count(),
                usable_links: usable.len(),
                most_routes: usable.iter().copied().max()?,
                mean_routes: usable.iter().sum::<u64>() as f64 / usable.len() as f64,
            })
        });
        let mut stages = Vec::from_iter(stages);
        stages.sort_by_key(|it| {
            i32::from(it.from_tier.max(it.to_tier).unwrap_or(0)) * (it.to_tier.cmp(&it.from_tier) as i32)
        });
        stages
    }
}

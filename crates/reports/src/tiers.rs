//! The tier of each switch in a tree.

use std::collections::BTreeMap;

use weft_fabric::{NodeId, SwitchGraph, Topology};
use weft_mad::{Lid, LidRange, Lmc};
use weft_routing::Destination;

/// The top tier is 0. Empty unless the switches form one tree. Tiers do not depend on LIDs, so all ports get LID 1.
pub(crate) fn tiers(topology: &Topology) -> BTreeMap<NodeId, u16> {
    let graph = SwitchGraph::new(topology);
    let destination = |it| Destination::of_endpoint(topology, &graph, it, LidRange::new(Lid(1), Lmc(0))?);
    let tiers = weft_routing::tiers(&graph, &Vec::from_iter(topology.endpoints().filter_map(destination)));
    graph.switches().map(|switch| graph.node(switch)).zip(tiers.into_iter().flatten()).collect()
}

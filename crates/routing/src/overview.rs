//! What a picture of the fabric needs.

use weft_fabric::SwitchGraph;

use crate::fat_tree::tiers;
use crate::hops::{UNREACHED, hops_from};
use crate::{Destination, Problem, Rebalancing};

/// By switch, how far it is below the top tier, as the engines see it. `None` unless the switches form one tree.
pub fn tiers(graph: &SwitchGraph, destinations: &[Destination]) -> Option<Vec<u16>> {
    if hops_from(graph, graph.switches().take(1)).contains(&UNREACHED) {
        return None;
    }
    let (previous, options, progress) = &Default::default();
    let (top, rebalancing) = (Default::default(), Rebalancing::Deferred);
    tiers::levels(&Problem { graph, destinations, top, lanes: 1, previous, options, rebalancing, progress })
}

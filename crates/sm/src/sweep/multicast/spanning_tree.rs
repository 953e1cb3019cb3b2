//! Keeps the spanning tree true to the trunks, and tells which groups a new one touches.

use std::sync::Arc;

use weft_fabric::{MulticastTree, NodeId, PortRef, PortSet, SwitchGraph, SwitchId, Trunk};
use weft_mad::{Guid, PortNum};
use weft_routing::multicast::SpanningTree;

use super::inherited_trees::{carries_multicast, takes_new_trees};
use crate::sweep::model::Known;
use crate::sweep::change_tracking::Watch;

/// What the last spanning tree was made from.
#[derive(Debug, Default)]
pub struct Spanner {
    /// Of each switch: the trunks that can carry multicast, and whether it has hosts.
    switches: Watch<(PortSet, bool), Vec<Guid>>,
    graph: Arc<SwitchGraph>,
    routed_graph: Arc<SwitchGraph>,
    routed: SpanningTree,
}

/// The groups whose trees a change of the spanning tree can alter.
pub enum Touched {
    All,
    /// Those that use one of these exits, by node GUID. A tree has only one way between two members, so the others stay.
    Through(Vec<(Guid, PortNum)>),
}

impl Touched {
    pub fn includes(&self, tree: &MulticastTree) -> bool {
        match self {
            Self::All => true,
            Self::Through(exits) => exits.iter().any(|&(switch, port)| tree.ports(switch).contains(port)),
        }
    }
}

impl Spanner {
    /// The spanning tree that is to replace the known one, unless that stands.
    pub fn follow(&mut self, known: &mut Known, routed: &SpanningTree) -> Option<(SpanningTree, Touched)> {
        let former_graph = std::mem::replace(&mut self.graph, known.switch_graph());
        let former_routed_graph = std::mem::replace(&mut self.routed_graph, known.routed_graph());
        let has_same_trunks =
            Arc::ptr_eq(&former_graph, &self.graph) && Arc::ptr_eq(&former_routed_graph, &self.routed_graph);
        let changes = self.switches.refresh(&known.topology, known.tables.multicast.refusing(), |port: PortRef| {
            let ends = known.topology.links_of(port.node).map(|(near, _)| near);
            let usable = ends.filter(|&near| known.is_trunk(near) && carries_multicast(known, near));
            known.is_switch(port).then(|| (usable.map(|near| near.number).collect(), has_hosts(known, port.node)))
        });
        let has_new_routes = std::mem::replace(&mut self.routed, routed.clone()) != *routed;
        let previous = known.tables.multicast.spanning_tree.as_ref();
        if previous.is_some() && changes.is_empty() && !has_new_routes && has_same_trunks {
            return None;
        }
        let tree = span(known, &self.graph, routed, previous);
        let touched = match previous {
            Some(previous) if *previous == tree => return None,
            Some(previous) => touched((previous, &former_graph), (&tree, &self.graph)),
            None => Touched::All,
        };
        Some((tree, touched))
    }
}

fn touched((old, old_graph): (&SpanningTree, &SwitchGraph), (new, graph): (&SpanningTree, &SwitchGraph)) -> Touched {
    // Members that were apart may now reach each other, which their tree does not show.
    let was_whole = graph.guids().windows(2).all(|pair| old.root_of(pair[0]) == old.root_of(pair[1]));
    if old_graph.guids() != graph.guids() || !was_whole {
        return Touched::All;
    }
    let mut exits = Vec::new();
    for ((switch, before), after) in graph.switches().zip(old.ports()).zip(new.ports()) {
        let stays = |trunk: &Trunk| after.contains(trunk.port) && graph.trunks(switch).contains(trunk);
        let lost = old_graph.trunks(switch).iter().filter(|trunk| before.contains(trunk.port) && !stays(trunk));
        exits.extend(lost.map(|trunk| (graph.guids()[switch.index()], trunk.port)));
    }
    Touched::Through(exits)
}

/// The first one follows the largest tree that was found, so that our own trees differ little from those.
fn span(known: &Known, graph: &SwitchGraph, routed: &SpanningTree, previous: Option<&SpanningTree>) -> SpanningTree {
    let end = |switch: SwitchId, trunk: &Trunk| graph.node(switch).port(trunk.port);
    if routed.fits(graph, |switch, trunk| carries_multicast(known, end(switch, trunk))) {
        return routed.clone();
    }
    let is_usable = |switch: SwitchId, trunk: &Trunk| takes_new_trees(known, end(switch, trunk));
    let has_hosts: Vec<bool> = graph.switches().map(|switch| has_hosts(known, graph.node(switch))).collect();

    match previous {
        Some(previous) => {
            let shortest = SpanningTree::new(graph, is_usable, &has_hosts, previous);
            // A switch at the end of a branch, such as a drained one, comes and goes without moving any group.
            let rest = (!routed.has_switches_of(graph)).then(|| previous.restricted(graph, is_usable));
            rest.filter(|rest| rest.part_count() == shortest.part_count()).unwrap_or(shortest)
        }
        None => match known.tables.multicast.contents.largest_tree() {
            Some(largest) => SpanningTree::resembling(graph, is_usable, &has_hosts, largest),
            None => SpanningTree::new(graph, is_usable, &has_hosts, &SpanningTree::default()),
        },
    }
}

fn has_hosts(known: &Known, switch: NodeId) -> bool {
    known.topology.links_of(switch).any(|(_, far)| !known.is_switch(far))
}

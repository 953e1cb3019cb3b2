//! Updates the multicast spanning tree when ISLs change, and finds the groups that the change affects.

use std::sync::Arc;

use weft_fabric::{Isl, MulticastTree, NodeId, PortRef, PortSet, SwitchGraph, SwitchId};
use weft_mad::{Guid, PortNum};
use weft_routing::multicast::SpanningTree;

use super::inherited_trees::{carries_multicast, takes_new_trees};
use crate::sweep::change_tracking::PortCache;
use crate::sweep::model::SubnetModel;

/// Remembers the inputs of the last spanning tree.
#[derive(Debug, Default)]
pub(crate) struct SpanningTreeTracker {
    /// For each switch: the ISLs that can carry multicast, and whether it has HCAs.
    switches: PortCache<(PortSet, bool), Vec<Guid>>,
    graph: Arc<SwitchGraph>,
    routed_graph: Arc<SwitchGraph>,
    routed: SpanningTree,
}

/// The groups whose trees a change of the spanning tree can alter.
pub(crate) enum AffectedGroups {
    All,
    /// The groups that use one of these egress ports, given by switch GUID. A tree has only one path between two
    /// members, so other groups keep their trees.
    Through(Vec<(Guid, PortNum)>),
}

impl AffectedGroups {
    pub(crate) fn includes(&self, tree: &MulticastTree) -> bool {
        match self {
            Self::All => true,
            Self::Through(egress_ports) => egress_ports.iter().any(|&(switch, port)| tree.ports(switch).contains(port)),
        }
    }
}

impl SpanningTreeTracker {
    /// Returns the new spanning tree and the groups that it affects, or `None` if the current tree still holds.
    pub(crate) fn update(
        &mut self,
        model: &mut SubnetModel,
        routed: &SpanningTree,
    ) -> Option<(SpanningTree, AffectedGroups)> {
        let former_graph = std::mem::replace(&mut self.graph, model.switch_graph());
        let former_routed_graph = std::mem::replace(&mut self.routed_graph, model.routed_graph());
        let has_same_isls =
            Arc::ptr_eq(&former_graph, &self.graph) && Arc::ptr_eq(&former_routed_graph, &self.routed_graph);
        let changes = self.switches.refresh(&model.topology, model.tables.mfts.refusing(), |port: PortRef| {
            let ends = model.topology.links_of(port.node).map(|(near, _)| near);
            let usable = ends.filter(|&near| model.topology.is_isl(near) && carries_multicast(model, near));
            model.is_switch(port).then(|| (usable.map(|near| near.number).collect(), has_hcas(model, port.node)))
        });
        let has_new_routes = self.routed != *routed;
        self.routed = routed.clone();
        let previous = model.tables.mfts.spanning_tree.as_ref();
        if previous.is_some() && changes.is_empty() && !has_new_routes && has_same_isls {
            return None;
        }
        let tree = choose_spanning_tree(model, &self.graph, routed, previous);
        let affected = match previous {
            Some(previous) if *previous == tree => return None,
            Some(previous) => affected_groups((previous, &former_graph), (&tree, &self.graph)),
            None => AffectedGroups::All,
        };
        Some((tree, affected))
    }
}

fn affected_groups(
    (old, old_graph): (&SpanningTree, &SwitchGraph),
    (new, graph): (&SpanningTree, &SwitchGraph),
) -> AffectedGroups {
    // Members that were partitioned from each other may now be connected, and their tree would not show that.
    let was_whole = graph.guids().windows(2).all(|pair| old.root_of(pair[0]) == old.root_of(pair[1]));
    if old_graph.guids() != graph.guids() || !was_whole {
        return AffectedGroups::All;
    }
    let mut egress_ports = Vec::new();
    for ((switch, before), after) in graph.switches().zip(old.ports()).zip(new.ports()) {
        let stays = |isl: &Isl| after.contains(isl.port) && graph.isls(switch).contains(isl);
        let lost = old_graph.isls(switch).iter().filter(|isl| before.contains(isl.port) && !stays(isl));
        egress_ports.extend(lost.map(|isl| (graph.guids()[switch.index()], isl.port)));
    }
    AffectedGroups::Through(egress_ports)
}

/// The first spanning tree follows the largest tree found in the MFTs, so that our trees differ little from those.
fn choose_spanning_tree(
    model: &SubnetModel,
    graph: &SwitchGraph,
    routed: &SpanningTree,
    previous: Option<&SpanningTree>,
) -> SpanningTree {
    let end = |switch: SwitchId, isl: &Isl| graph.node(switch).port(isl.port);
    if routed.fits(graph, |switch, isl| carries_multicast(model, end(switch, isl))) {
        return routed.clone();
    }
    let is_usable = |switch: SwitchId, isl: &Isl| takes_new_trees(model, end(switch, isl));
    let has_hcas: Vec<bool> = graph.switches().map(|switch| has_hcas(model, graph.node(switch))).collect();

    match previous {
        Some(previous) => {
            let shortest = SpanningTree::new(graph, is_usable, &has_hcas, previous);
            // A switch at the end of a branch, such as a drained one, comes and goes without moving any group.
            let rest = (!routed.has_switches_of(graph)).then(|| previous.restricted(graph, is_usable));
            rest.filter(|rest| rest.component_count() == shortest.component_count()).unwrap_or(shortest)
        }
        None => match model.tables.mfts.contents.largest_tree() {
            Some(largest) => SpanningTree::resembling(graph, is_usable, &has_hcas, largest),
            None => SpanningTree::new(graph, is_usable, &has_hcas, &SpanningTree::default()),
        },
    }
}

fn has_hcas(model: &SubnetModel, switch: NodeId) -> bool {
    model.topology.links_of(switch).any(|(_, far)| !model.is_switch(far))
}

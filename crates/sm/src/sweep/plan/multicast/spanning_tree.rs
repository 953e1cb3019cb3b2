//! Updates the multicast spanning tree when ISLs change, and finds the groups that the change affects.

use std::collections::BTreeSet;
use std::sync::Arc;

use weft_fabric::{Endpoint, Isl, Mfts, MulticastTree, PortRef, PortSet, SwitchGraph, SwitchId};
use weft_mad::{AttributeId, Guid, PortNum, PortState};
use weft_routing::multicast::SpanningTree;
use weft_subnet::excluded::ExcludedLinks;

use crate::sweep::change_tracking::EndpointCache;
use crate::sweep::model::SubnetModel;

/// The links that multicast trees may use.
pub(crate) struct TreeLinks {
    /// All switches and ISLs.
    pub graph: Arc<SwitchGraph>,
    pub excluded: Arc<ExcludedLinks>,
}

/// Remembers the inputs of the last spanning tree.
#[derive(Clone, Debug, Default)]
pub(crate) struct SpanningTreeTracker {
    /// For each switch: the ISLs that can carry multicast, whether it has HCAs, and whether it is managed.
    switches: EndpointCache<(PortSet, bool, bool)>,
    graph: Arc<SwitchGraph>,
    excluded: Arc<ExcludedLinks>,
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
    /// Whether the last update had this graph.
    pub(super) fn has_graph(&self, graph: &Arc<SwitchGraph>) -> bool {
        Arc::ptr_eq(&self.graph, graph)
    }

    /// Returns the new spanning tree and the groups that it affects, or `None` if the current tree still holds.
    pub(crate) fn update(
        &mut self,
        model: &SubnetModel,
        links: &TreeLinks,
        routed: &SpanningTree,
        (previous, in_force): (Option<&SpanningTree>, &Mfts),
    ) -> Option<(SpanningTree, AffectedGroups)> {
        let former_graph = std::mem::replace(&mut self.graph, links.graph.clone());
        let former_excluded = std::mem::replace(&mut self.excluded, links.excluded.clone());
        let has_same_isls = Arc::ptr_eq(&former_graph, &self.graph) && former_excluded.isls == self.excluded.isls;
        let changes = self.switches.refresh(model.topology(), (), |Endpoint { port, .. }| {
            let ends = model.topology().links_of(port.node).map(|(near, _)| near);
            let usable = ends.filter(|&near| model.topology().is_isl(near) && carries_multicast(model, near));
            let ports = || usable.map(|near| near.number).collect();
            model.is_switch(port).then(|| (ports(), model.has_hcas(port.node), model.is_managed(port)))
        });
        let has_new_routes = self.routed != *routed;
        self.routed = routed.clone();
        if previous.is_some() && changes.is_empty() && !has_new_routes && has_same_isls {
            return None;
        }
        let tree = choose_spanning_tree(model, links, routed, previous, in_force);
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
    TreeLinks { graph, excluded }: &TreeLinks,
    routed: &SpanningTree,
    previous: Option<&SpanningTree>,
    in_force: &Mfts,
) -> SpanningTree {
    let end = |switch: SwitchId, isl: &Isl| graph.node(switch).port(isl.port);
    if routed.fits(graph, |switch, isl| carries_multicast(model, end(switch, isl)))
        && !crosses_unmanaged_switch(model, graph, routed)
    {
        return routed.clone();
    }
    let is_usable = |switch: SwitchId, isl: &Isl| takes_new_trees(model, excluded, end(switch, isl));
    let has_hcas: Vec<bool> = graph.switches().map(|switch| model.has_hcas(graph.node(switch))).collect();

    match previous {
        Some(previous) => {
            let shortest = SpanningTree::new(graph, is_usable, &has_hcas, previous);
            // A switch at the end of a branch, such as a drained one, comes and goes without moving any group.
            let rest = (!routed.has_switches_of(graph)).then(|| previous.restricted(graph, is_usable));
            rest.filter(|rest| rest.component_count() == shortest.component_count()).unwrap_or(shortest)
        }
        None => match in_force.largest_tree() {
            Some(largest) => SpanningTree::resembling(graph, is_usable, &has_hcas, largest),
            None => SpanningTree::new(graph, is_usable, &has_hcas, &SpanningTree::default()),
        },
    }
}

/// Whether `tree`, which fits `graph`, joins two managed switches through one whose MFT cannot be written.
fn crosses_unmanaged_switch(model: &SubnetModel, graph: &SwitchGraph, tree: &SpanningTree) -> bool {
    let is_managed = |switch| model.is_managed(graph.node(switch).port(PortNum::MANAGEMENT));
    if graph.switches().all(is_managed) {
        return false;
    }
    let among_managed = tree.restricted(graph, |switch, isl| is_managed(switch) && is_managed(isl.to));
    let roots =
        graph.switches().filter(|&it| is_managed(it)).map(|it| among_managed.root_of(graph.guids()[it.index()]));
    BTreeSet::from_iter(roots).len() > 1
}

/// Whether an ISL can carry multicast. It must be Active, so that a tree never moves to a link that drops packets.
fn carries_multicast(model: &SubnetModel, isl_end: PortRef) -> bool {
    model.info(isl_end).state() == PortState::Active
        && model.topology().node(isl_end.node).switch_info.multicast_fdb_cap() > 0
        && !model.has_refused(model.topology().end_port_of(isl_end), AttributeId::MulticastForwardingTable)
}

/// Whether a new tree may use an ISL. An excluded ISL only carries the routed tree until routing replaces that tree.
pub(super) fn takes_new_trees(model: &SubnetModel, excluded: &ExcludedLinks, isl_end: PortRef) -> bool {
    carries_multicast(model, isl_end) && model.is_managed(isl_end) && !excluded.excludes(model.topology(), isl_end)
}

//! Finds the unmanaged switches that carry the traffic of other switches' hosts.
//!
//! Such a switch keeps its LFT whatever the routes say, so they have to avoid it. A switch that carries only its own
//! hosts' traffic, such as a leaf of a fat tree, keeps all its ISLs.

use std::collections::BTreeSet;

use weft_fabric::SwitchId;
use weft_mad::Guid;
use weft_routing::DestinationKind;

use super::RoutePlan;
use crate::sweep::model::SubnetModel;

impl RoutePlan {
    /// The node GUIDs of the unmanaged switches that the last routes, or their multicast tree, lead through.
    pub(crate) fn silent_transit_switches(&self, model: &SubnetModel) -> BTreeSet<Guid> {
        let unmanaged = model.unmanaged().iter().filter(|&&port| model.is_switch(port));
        let unmanaged = BTreeSet::from_iter(unmanaged.map(|port| model.topology().node(port.node).guid()));
        let Some(routed) = self.routed.as_ref().filter(|_| !unmanaged.is_empty()) else { return BTreeSet::new() };
        let graph = &routed.inputs.graph;
        let is_managed = |switch: SwitchId| !unmanaged.contains(&graph.guids()[switch.index()]);
        let hosts = routed.inputs.destinations.iter().filter(|it| it.kind == DestinationKind::Host);
        let elsewhere = Vec::from_iter(hosts.filter(|it| is_managed(it.switch)).flat_map(|it| it.lids.lids()));
        let tree_ports = routed.routes.tree.ports();
        let has_transit = |switch: SwitchId| {
            let mut ways_in = graph.isls(switch).iter().filter(|isl| is_managed(isl.to));
            let on_tree =
                ways_in.clone().filter(|isl| tree_ports.get(switch.index()).is_some_and(|it| it.contains(isl.port)));
            on_tree.count() > 1
                || ways_in.any(|isl| elsewhere.iter().any(|&lid| routed.routes.tables.port(isl.to, lid) == isl.to_port))
        };
        unmanaged.iter().copied().filter(|&guid| graph.find(guid).is_some_and(has_transit)).collect()
    }
}

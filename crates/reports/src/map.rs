//! `weft map`: the data that the page draws.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use weft_api::commands::map::{MapData, MapEndPort, MapLink, MapLinkEnd, MapNode};
use weft_api::commands::nodes::NodeKind;
use weft_api::finding::Finding;
use weft_api::names::GuidText;
use weft_fabric::{Endpoint, Lfts, NodeId, PortRef, SwitchGraph, Topology};
use weft_mad::{Guid, Lid, LidRange, Lmc};
use weft_routing::{Destination, quality};
use weft_subnet::Snapshot;

use super::absent;
use crate::events::lost::LostCable;
use crate::naming::Names;

pub fn of_subnet(subnet: &Snapshot, lost: &[Arc<LostCable>], findings: Vec<Finding>) -> MapData {
    let topology = &subnet.topology;
    let names = Names::new(&subnet.topology);

    let destinations = subnet.destinations(&SwitchGraph::new(topology));
    let input = MapInput {
        topology,
        whole: &absent::restore(topology, lost),
        routes: Some((&subnet.lfts, &destinations)),
        sm_guids: subnet.sm_infos.iter().map(|manager| manager.guid()).collect(),
    };
    let title = format!("The subnet of {}", names.port(subnet.sm_port));
    input.map_data(title, subnet.routes.engine.map(|engine| engine.to_string()), findings)
}

/// The fabric to draw.
pub struct MapInput<'a> {
    pub topology: &'a Topology,
    /// `topology` plus the missing nodes and cables. Each node has the same ID in both.
    pub whole: &'a Topology,
    pub routes: Option<(&'a Lfts, &'a [Destination])>,
    pub sm_guids: Vec<Guid>,
}

impl MapInput<'_> {
    pub fn map_data(&self, title: String, engine: Option<String>, findings: Vec<Finding>) -> MapData {
        let names = Names::new(self.whole);
        let tiers = self.tiers();
        let loads = self.loads();
        let is_there = |port: PortRef| self.topology.get(port.node).is_some() && self.topology.peer(port).is_some();
        let link = |(one, other)| MapLink {
            ends: [one, other].map(|end| MapLinkEnd { port: names.port(end), routes: loads.get(&end).copied() }),
            rate: is_there(one).then(|| self.topology.rate(one).to_string()),
        };
        let nodes = names.sorted_nodes().into_iter().map(|id| self.node(&names, id, tiers.get(&id).copied()));
        let nodes = nodes.collect();
        let links = names.sorted_links().into_iter().map(link).collect();
        MapData { title, time: Timestamp::now(), engine, nodes, links, findings }
    }

    fn node(&self, names: &Names<'_>, id: NodeId, tier: Option<u16>) -> MapNode {
        let address = |Endpoint { port, guid, lids, .. }| MapEndPort {
            port: port.number.0,
            guid: GuidText(guid),
            lid: lids.map(|it| it.base().0),
        };
        let node = self.whole.node(id);
        let end_ports = Vec::from_iter(self.topology.endpoints_of(id).map(address));
        MapNode {
            name: names.name(id),
            guid: GuidText(node.guid()),
            kind: NodeKind::of(node.info.node_type()),
            tier,
            has_manager: end_ports.iter().any(|port| self.sm_guids.contains(&port.guid.0)),
            is_missing: self.topology.get(id).is_none(),
            end_ports,
        }
    }

    /// Includes the missing nodes, so that they keep their place on the map. Tiers do not depend on LIDs, so all ports
    /// get LID 1.
    fn tiers(&self) -> BTreeMap<NodeId, u16> {
        let graph = SwitchGraph::new(self.whole);
        let destination = |it| Destination::of_endpoint(self.whole, &graph, it, LidRange::new(Lid(1), Lmc(0))?);
        let tiers = weft_routing::tiers(&graph, &Vec::from_iter(self.whole.endpoints().filter_map(destination)));
        graph.switches().map(|switch| graph.node(switch)).zip(tiers.into_iter().flatten()).collect()
    }

    fn loads(&self) -> BTreeMap<PortRef, u64> {
        let Some((tables, destinations)) = self.routes else { return BTreeMap::new() };
        let graph = SwitchGraph::new(self.topology);
        // During a sweep, the LFTs may still be for another set of switches.
        quality::loads(&graph, destinations, &tables.reshaped(&graph, tables.top()))
    }
}

//! `weft map`: the data that the page draws.

use std::collections::BTreeMap;

use jiff::Timestamp;
use weft_api::commands::map::{MapData, MapEndPort, MapLink, MapLinkEnd, MapNode};
use weft_api::commands::nodes::NodeKind;
use weft_api::finding::Finding;
use weft_api::names::GuidText;
use weft_fabric::{Endpoint, Lfts, NodeId, PortRef, SwitchGraph, Topology};
use weft_mad::{Gid, Guid, SubnetPrefix};
use weft_routing::{Attempt, Destination, Outcome, quality};
use weft_sm::RoutingVerdict;
use weft_subnet::Snapshot;

use crate::cabling::Cabling;
use crate::check;
use crate::naming::Names;
use crate::naming::hosts::is_aggregation_node;
use crate::tiers::tiers;

/// `cabling` is as of the snapshot.
pub fn of_subnet(
    subnet: &Snapshot,
    cabling: &Cabling,
    engine_failures: Vec<String>,
    findings: Vec<Finding>,
) -> MapData {
    let topology = &subnet.topology;
    let destinations = subnet.destinations(&SwitchGraph::new(topology));
    let routes = Some((&subnet.lfts, &destinations[..]));
    let input = MapInput { topology, whole: &cabling.whole(), routes, subnet: Some(subnet) };
    let title = format!("The subnet of {}", cabling.names().port(subnet.sm_port));
    let engine = subnet.routes.engine.map(|engine| engine.to_string());
    MapData { engine, engine_failures, ..input.map_data(title, findings) }
}

/// The map of a topology that these attempts have routed, or have failed to.
pub fn of_file(title: String, topology: &Topology, destinations: &[Destination], attempts: &[Attempt]) -> MapData {
    let names = Names::new(topology);
    let outcome = attempts.last().map(|attempt| &attempt.outcome);
    let mut findings = check::of_links(&names);
    if let Some(Outcome::AcceptedWithLoop(_, flaw)) = outcome {
        findings.extend(check::of_flaw(flaw, &names));
    }
    findings.sort_by_key(Finding::rank);
    let routes = outcome.and_then(Outcome::routes).map(|routes| (&routes.tables, destinations));
    let input = MapInput { topology, whole: topology, routes, subnet: None };
    let RoutingVerdict { engine, failures, .. } = RoutingVerdict::of(attempts);
    MapData { engine: engine.map(|it| it.to_string()), engine_failures: failures, ..input.map_data(title, findings) }
}

/// The fabric to draw.
struct MapInput<'a> {
    topology: &'a Topology,
    /// `topology` plus the missing nodes and cables. Each node has the same ID in both.
    whole: &'a Topology,
    routes: Option<(&'a Lfts, &'a [Destination])>,
    /// `None` for a file.
    subnet: Option<&'a Snapshot>,
}

impl MapInput<'_> {
    fn map_data(&self, title: String, findings: Vec<Finding>) -> MapData {
        let names = Names::new(self.whole);
        // The missing nodes keep their places on the map.
        let tiers = tiers(self.whole);
        let loads = self.loads();
        let link = |(one, other)| {
            let (rate, note) = self.condition(one, other).unzip();
            let ends = [one, other].map(|end| MapLinkEnd { port: names.port(end), routes: loads.get(&end).copied() });
            MapLink { ends, rate, note: note.flatten() }
        };
        let nodes = names.sorted_nodes().into_iter().map(|id| self.node(&names, id, tiers.get(&id).copied()));
        let nodes = nodes.collect();
        let links = names.sorted_links().into_iter().map(link).collect();
        MapData { title, time: Timestamp::now(), engine: None, engine_failures: Vec::new(), nodes, links, findings }
    }

    /// The link's rate, and why routes avoid it. `None` if the link is down.
    fn condition(&self, one: PortRef, other: PortRef) -> Option<(String, Option<String>)> {
        let topology = self.topology;
        if topology.get(one.node).is_some() && topology.peer(one).is_some() {
            let isl = self.subnet.and_then(|subnet| subnet.excluded_links.isl_at(topology, one));
            return Some((topology.rate(one).to_string(), isl.map(ToString::to_string)));
        }
        let failed = self.subnet?.failed_links.iter().find(|link| [one, other].contains(&link.egress_port))?;
        Some((topology.rate(failed.egress_port).to_string(), Some(format!("left out: the far end {}", failed.cause))))
    }

    fn node(&self, names: &Names<'_>, id: NodeId, tier: Option<u16>) -> MapNode {
        let prefix = self.subnet.map_or(SubnetPrefix::LINK_LOCAL, |subnet| subnet.subnet_prefix);
        let address = |Endpoint { port, guid, lids, .. }| MapEndPort {
            port: port.number.0,
            guid: GuidText(guid),
            gid: Gid::new(prefix, guid).to_string(),
            lid: lids.map(|it| it.base().0),
            lmc: lids.map_or(0, |it| it.lmc().0),
        };
        let has_sm = |guid: Guid| self.subnet.is_some_and(|it| it.sm_infos.iter().any(|info| info.guid() == guid));
        let node = self.whole.node(id);
        let end_ports = Vec::from_iter(self.topology.endpoints_of(id).map(address));
        MapNode {
            name: names.name(id),
            description: node.description.to_string(),
            guid: GuidText(node.guid()),
            kind: NodeKind::of(node.info.node_type()),
            tier,
            has_manager: end_ports.iter().any(|port| has_sm(port.guid.0)),
            is_missing: self.topology.get(id).is_none(),
            is_aggregation_node: is_aggregation_node(node),
            end_ports,
        }
    }

    fn loads(&self) -> BTreeMap<PortRef, u64> {
        let Some((tables, destinations)) = self.routes else { return BTreeMap::new() };
        let graph = SwitchGraph::new(self.topology);
        // During a sweep, the LFTs may still be for another set of switches.
        quality::loads(&graph, destinations, &tables.reshaped(&graph, tables.top()))
    }
}

//! `map`: all that the page draws.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use weft_fabric::{ForwardingTables, NodeId, PortRef, SwitchGraph, Topology};
use weft_mad::{Guid, Lid, LidRange, Lmc};
use weft_routing::{Destination, quality};

use super::absent;
use super::check::{self, Finding};
use super::nodes::NodeKind;
use crate::operator::naming::{GuidText, Names, PortName};
use crate::operator::socket::{Caller, Refusal, Request};

#[derive(Serialize, Deserialize)]
pub struct Map {}

#[derive(Serialize, Deserialize)]
pub struct Chart {
    pub title: String,
    pub time: Timestamp,
    pub engine: Option<String>,
    pub nodes: Vec<ChartNode>,
    pub links: Vec<ChartLink>,
    pub findings: Vec<Finding>,
}

#[derive(Serialize, Deserialize)]
pub struct ChartNode {
    name: String,
    guid: GuidText,
    kind: NodeKind,
    /// Of a switch in a tree. The top is 0.
    tier: Option<u16>,
    has_manager: bool,
    is_missing: bool,
    end_ports: Vec<ChartAddress>,
}

#[derive(Serialize, Deserialize)]
struct ChartAddress {
    port: u8,
    guid: GuidText,
    lid: Option<u16>,
}

#[derive(Serialize, Deserialize)]
pub struct ChartLink {
    ends: [ChartEnd; 2],
    /// `None` if the cable is missing.
    rate: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct ChartEnd {
    #[serde(flatten)]
    port: PortName,
    /// Those between adapters that leave by this end of a trunk.
    routes: Option<u64>,
}

/// What is drawn.
pub struct Subject<'a> {
    pub topology: &'a Topology,
    /// The same with the nodes and cables that are missing. Each node has the same ID in both.
    pub whole: &'a Topology,
    pub routes: Option<(&'a ForwardingTables, &'a [Destination])>,
    pub managers: Vec<Guid>,
}

impl Request for Map {
    const COMMAND: &'static str = "map";
    type Answer = Chart;

    fn changes_anything(&self) -> bool {
        false
    }

    fn answer(self, caller: &Caller<'_>) -> Result<Chart, Refusal> {
        let subnet = caller.subnet()?;
        let (topology, names) = (&subnet.topology, Names::new(&subnet.topology));
        let findings = check::of_subnet(caller, &subnet, &names)?;
        caller.progress("Counting the routes on each trunk");
        let destinations = subnet.destinations(&SwitchGraph::new(topology));
        let subject = Subject {
            topology,
            whole: &absent::restore(topology, &caller.view()?.events.lost_cables()),
            routes: Some((&subnet.tables, &destinations)),
            managers: subnet.managers.iter().map(|manager| manager.guid()).collect(),
        };
        let title = format!("The subnet of {}", names.port(subnet.manager));
        Ok(subject.chart(title, subnet.routes.engine.map(|engine| engine.to_string()), findings))
    }
}

impl Subject<'_> {
    pub fn chart(&self, title: String, engine: Option<String>, findings: Vec<Finding>) -> Chart {
        let (names, tiers, loads) = (Names::new(self.whole), self.tiers(), self.loads());
        let is_there = |port: PortRef| self.topology.get(port.node).is_some() && self.topology.peer(port).is_some();
        let link = |(one, other)| ChartLink {
            ends: [one, other].map(|end| ChartEnd { port: names.port(end), routes: loads.get(&end).copied() }),
            rate: is_there(one).then(|| self.topology.rate(one).to_string()),
        };
        let nodes = names.sorted_nodes().into_iter().map(|id| self.node(&names, id, tiers.get(&id).copied()));
        let (nodes, links) = (nodes.collect(), names.sorted_links().into_iter().map(link).collect());
        Chart { title, time: Timestamp::now(), engine, nodes, links, findings }
    }

    fn node(&self, names: &Names<'_>, id: NodeId, tier: Option<u16>) -> ChartNode {
        let address = |at: PortRef| {
            let port = self.topology.port(at);
            ChartAddress { port: at.number.0, guid: GuidText(port.guid), lid: port.info.lids().map(|it| it.base().0) }
        };
        let (node, end_ports) = (self.whole.node(id), Vec::from_iter(self.topology.end_ports_of(id).map(address)));
        ChartNode {
            name: names.name(id),
            guid: GuidText(node.guid()),
            kind: NodeKind::of(node.info.node_type()),
            tier,
            has_manager: end_ports.iter().any(|port| self.managers.contains(&port.guid.0)),
            is_missing: self.topology.get(id).is_none(),
            end_ports,
        }
    }

    /// What is missing keeps its place. Tiers do not depend on LIDs, so any will do.
    fn tiers(&self) -> BTreeMap<NodeId, u16> {
        let graph = SwitchGraph::new(self.whole);
        let destination = |port| Destination::of(self.whole, &graph, port, LidRange::new(Lid(1), Lmc(0))?);
        let tiers = weft_routing::tiers(&graph, &Vec::from_iter(self.whole.end_ports().filter_map(destination)));
        graph.switches().map(|switch| graph.node(switch)).zip(tiers.into_iter().flatten()).collect()
    }

    fn loads(&self) -> BTreeMap<PortRef, u64> {
        let Some((tables, destinations)) = self.routes else { return BTreeMap::new() };
        let graph = SwitchGraph::new(self.topology);
        // In the middle of a sweep, the tables may be those of other switches.
        quality::loads(&graph, destinations, &tables.reshaped(&graph, tables.top()))
    }
}

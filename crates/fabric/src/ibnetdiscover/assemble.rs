//! Gathers the parsed lines into nodes, and adds the links once every node's name is known.

use std::collections::{BTreeMap, BTreeSet};

use weft_mad::{Guid, LinkRate, PortNum};

use super::error::{Cause, Excerpt};
use super::lines::{self, DEFAULT_RATE, Line, NodeLine, NodeProperty, PortLine};
use super::{MAX_NODES, MAX_PORTS, ParseError, Parsed};
use crate::shapes::Builder;
use crate::{NodeId, PortRef, Topology};

#[derive(Default)]
pub(super) struct Records<'a> {
    nodes: Vec<Record<'a>>,
    /// The `key=value` lines since the last node, which apply to the next node.
    properties: NodeProperties,
    origin: Option<(Guid, Guid)>,
    ports_declared: usize,
    ports_listed: usize,
}

#[derive(Default)]
struct NodeProperties {
    vendor: u32,
    device: u16,
    system_image: Option<Guid>,
    guid: Option<Guid>,
    port0_guid: Option<Guid>,
}

struct Record<'a> {
    line: usize,
    properties: NodeProperties,
    node: NodeLine<'a>,
    /// Each port with its line number.
    ports: Vec<(usize, PortLine<'a>)>,
}

/// A link, seen from one of its ends.
struct Link {
    line: usize,
    peer: PortRef,
    rate: Option<LinkRate>,
}

/// Each name's node, and the line that declares it.
type Names<'a> = BTreeMap<&'a [u8], (NodeId, usize)>;

impl<'a> Records<'a> {
    pub(super) fn add(&mut self, number: usize, line: Line<'a>) -> Result<(), Cause> {
        match line {
            Line::Unknown(text) if !self.nodes.is_empty() => {
                let expected = "a Switch, Ca, Hca or Rt line, a [port], a GUID or a # comment";
                return Err(Cause::Syntax { expected, found: Excerpt::of(text) });
            }
            Line::Unknown(_) | Line::Ignored => {}
            Line::Origin { node, port } => self.origin = Some((node, port)),
            Line::NodeProperty(NodeProperty::Vendor(vendor)) => self.properties.vendor = vendor,
            Line::NodeProperty(NodeProperty::Device(device)) => self.properties.device = device,
            Line::NodeProperty(NodeProperty::SystemImage(guid)) => self.properties.system_image = Some(guid),
            Line::NodeProperty(NodeProperty::Guids { node, port0 }) => {
                self.properties.guid = Some(node);
                self.properties.port0_guid = port0;
            }
            Line::Node(node) => {
                let mut properties = std::mem::take(&mut self.properties);
                properties.guid = properties.guid.or_else(|| lines::guid_in_name(node.name));
                self.ports_declared += usize::from(node.port_count);
                self.nodes.push(Record { line: number, properties, node, ports: Vec::new() });
            }
            Line::Port(port) => {
                self.nodes.last_mut().ok_or(Cause::PortWithoutNode)?.ports.push((number, port));
                self.ports_listed += 1;
            }
        }
        if self.nodes.len() > MAX_NODES {
            Err(Cause::TooManyNodes)
        } else if self.ports_declared.max(self.ports_listed) > MAX_PORTS {
            Err(Cause::TooManyPorts)
        } else {
            Ok(())
        }
    }

    pub(super) fn assemble(self) -> Result<Parsed, ParseError> {
        if self.nodes.is_empty() {
            return Err(Cause::NoNodes.in_file());
        }
        let mut builder = Builder::default();
        let names = self.add_nodes(&mut builder)?;
        let mut links = BTreeMap::new();
        for record in &self.nodes {
            for (line, port) in &record.ports {
                let listed = ListedPort { line: *line, name: record.node.name, port };
                listed.add(&mut builder.topology, &names, &mut links).map_err(|cause| cause.at(*line))?;
            }
        }
        for (&port, link) in links.iter().filter(|&(&port, link)| port < link.peer) {
            let rates = [link.rate, links[&link.peer].rate].into_iter().flatten();
            builder.cable_at(port, link.peer, rates.min_by_key(|rate| rate.megabits()).unwrap_or(DEFAULT_RATE));
        }
        let mut topology = builder.finish();
        for &(id, _) in names.values() {
            set_first_port_in_node_info(&mut topology, id);
        }
        let origin = self.origin.and_then(|(node, port)| {
            let node = topology.find(node)?;
            topology.end_ports().find(|&end| end.node == node && topology.port(end).guid == port)
        });
        Ok(Parsed { topology, origin })
    }

    fn add_nodes(&self, builder: &mut Builder) -> Result<Names<'a>, ParseError> {
        let given: BTreeSet<Guid> = self.nodes.iter().filter_map(|record| record.properties.guid).collect();
        let mut names = Names::new();
        for Record { line, properties, node: declared, .. } in &self.nodes {
            let mut guid = properties.guid.unwrap_or_else(|| builder.fresh_guid());
            while properties.guid.is_none() && given.contains(&guid) {
                guid = builder.fresh_guid();
            }
            let Some(id) = builder.node(declared.node_type, guid, declared.port_count) else {
                let first = self.nodes.iter().find(|other| other.properties.guid == Some(guid));
                return Err(Cause::RepeatedGuid { guid, first: first.map_or(*line, |first| first.line) }.at(*line));
            };
            if let Some((_, first)) = names.insert(declared.name, (id, *line)) {
                return Err(Cause::RepeatedName { name: Excerpt::of(declared.name), first }.at(*line));
            }
            let node = builder.topology.node_mut(id);
            node.description = declared.description;
            node.info.set_vendor_id(properties.vendor).set_device_id(properties.device);
            node.info.set_system_image_guid(properties.system_image.unwrap_or(guid));
            if node.is_switch() {
                node.switch_info.set_enhanced_port0(declared.enhanced_port0);
                let port0 = builder.topology.port_mut(id.port(PortNum::MANAGEMENT));
                port0.guid = properties.port0_guid.unwrap_or(guid);
                port0.info.set_lid(declared.address.0).set_lmc(declared.address.1);
            }
        }
        Ok(names)
    }
}

struct ListedPort<'a> {
    line: usize,
    /// The name of the port's own node.
    name: &'a [u8],
    port: &'a PortLine<'a>,
}

impl ListedPort<'_> {
    fn add(&self, topology: &mut Topology, names: &Names, links: &mut BTreeMap<PortRef, Link>) -> Result<(), Cause> {
        let listed = self.port;
        let own = resolve(topology, names, self.name, listed.own.number)?;
        let peer = resolve(topology, names, listed.peer_name, listed.peer.number)?;
        if own == peer {
            return Err(Cause::PortToItself(own.number));
        }
        for (name, end, other, guid) in
            [(self.name, own, peer, listed.own.guid), (listed.peer_name, peer, own, listed.peer.guid)]
        {
            let link = links.entry(end).or_insert(Link { line: self.line, peer: other, rate: None });
            if link.peer != other {
                return Err(Cause::SecondLink { name: Excerpt::of(name), port: end.number, first: link.line });
            }
            if end == own {
                link.rate = listed.rate;
            }
            if let Some(guid) = guid.filter(|_| !topology.node(end.node).is_switch()) {
                topology.port_mut(end).guid = guid;
            }
        }
        if !topology.node(own.node).is_switch() {
            topology.port_mut(own).info.set_lid(listed.address.0).set_lmc(listed.address.1);
        }
        Ok(())
    }
}

fn resolve(topology: &Topology, names: &Names, name: &[u8], port: PortNum) -> Result<PortRef, Cause> {
    let &(node, _) = names.get(name).ok_or_else(|| Cause::UnknownNode(Excerpt::of(name)))?;
    let count = topology.node(node).info.port_count();
    if (1..=count).contains(&port.0) {
        Ok(node.port(port))
    } else {
        Err(Cause::UnknownPort { name: Excerpt::of(name), port, count })
    }
}

/// Sets PortGUID and LocalPortNum in the NodeInfo to those of the node's first end port.
fn set_first_port_in_node_info(topology: &mut Topology, node: NodeId) {
    let first_linked = topology.links_of(node).next().map(|(port, _)| port);
    let port = topology.end_port_of(first_linked.unwrap_or(node.port(PortNum(1))));
    let guid = topology.port(port).guid;
    topology.node_mut(node).info.set_port_guid(guid).set_local_port(port.number);
}

//! Gathers the lines into nodes, and joins their cables once every name is known.

use std::collections::{BTreeMap, BTreeSet};

use weft_mad::{Guid, LinkRate, PortNum};

use super::error::{Cause, Excerpt};
use super::lines::{self, DEFAULT_RATE, Fact, Line, NodeLine, PortLine};
use super::{MAX_NODES, MAX_PORTS, ParseError, Parsed};
use crate::shapes::Builder;
use crate::{NodeId, PortRef, Topology};

#[derive(Default)]
pub struct Records<'a> {
    nodes: Vec<Record<'a>>,
    /// For the next node.
    facts: Facts,
    origin: Option<(Guid, Guid)>,
    ports_declared: usize,
    ports_listed: usize,
}

#[derive(Default)]
struct Facts {
    vendor: u32,
    device: u16,
    system_image: Option<Guid>,
    guid: Option<Guid>,
    port0_guid: Option<Guid>,
}

struct Record<'a> {
    line: usize,
    facts: Facts,
    node: NodeLine<'a>,
    /// With their line numbers.
    ports: Vec<(usize, PortLine<'a>)>,
}

/// Seen from one of its ends.
struct Cable {
    line: usize,
    peer: PortRef,
    rate: Option<LinkRate>,
}

/// Each name's node, and the line that declares it.
type Names<'a> = BTreeMap<&'a [u8], (NodeId, usize)>;

impl<'a> Records<'a> {
    pub fn add(&mut self, number: usize, line: Line<'a>) -> Result<(), Cause> {
        match line {
            Line::Unknown(text) if !self.nodes.is_empty() => {
                let expected = "a Switch, Ca, Hca or Rt line, a [port], a GUID or a # comment";
                return Err(Cause::Syntax { expected, found: Excerpt::of(text) });
            }
            Line::Unknown(_) | Line::Ignored => {}
            Line::Origin { node, port } => self.origin = Some((node, port)),
            Line::Fact(Fact::Vendor(vendor)) => self.facts.vendor = vendor,
            Line::Fact(Fact::Device(device)) => self.facts.device = device,
            Line::Fact(Fact::SystemImage(guid)) => self.facts.system_image = Some(guid),
            Line::Fact(Fact::Guids { node, port0 }) => (self.facts.guid, self.facts.port0_guid) = (Some(node), port0),
            Line::Node(node) => {
                let mut facts = std::mem::take(&mut self.facts);
                facts.guid = facts.guid.or_else(|| lines::guid_in_name(node.name));
                self.ports_declared += usize::from(node.port_count);
                self.nodes.push(Record { line: number, facts, node, ports: Vec::new() });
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

    pub fn assemble(self) -> Result<Parsed, ParseError> {
        if self.nodes.is_empty() {
            return Err(Cause::NoNodes.in_file());
        }
        let mut builder = Builder::default();
        let names = self.add_nodes(&mut builder)?;
        let mut cables = BTreeMap::new();
        for record in &self.nodes {
            for (line, port) in &record.ports {
                let listed = ListedPort { line: *line, name: record.node.name, port };
                listed.add(&mut builder.topology, &names, &mut cables).map_err(|cause| cause.at(*line))?;
            }
        }
        for (&port, cable) in cables.iter().filter(|&(&port, cable)| port < cable.peer) {
            let rates = [cable.rate, cables[&cable.peer].rate].into_iter().flatten();
            builder.cable_at(port, cable.peer, rates.min_by_key(|rate| rate.megabits()).unwrap_or(DEFAULT_RATE));
        }
        let mut topology = builder.finish();
        for &(id, _) in names.values() {
            name_first_port(&mut topology, id);
        }
        let origin = self.origin.and_then(|(node, port)| {
            let node = topology.find(node)?;
            topology.end_ports().find(|&end| end.node == node && topology.port(end).guid == port)
        });
        Ok(Parsed { topology, origin })
    }

    fn add_nodes(&self, builder: &mut Builder) -> Result<Names<'a>, ParseError> {
        let given: BTreeSet<Guid> = self.nodes.iter().filter_map(|record| record.facts.guid).collect();
        let mut names = Names::new();
        for Record { line, facts, node: declared, .. } in &self.nodes {
            let mut guid = facts.guid.unwrap_or_else(|| builder.fresh_guid());
            while facts.guid.is_none() && given.contains(&guid) {
                guid = builder.fresh_guid();
            }
            let Some(id) = builder.node(declared.node_type, guid, declared.port_count) else {
                let first = self.nodes.iter().find(|other| other.facts.guid == Some(guid));
                return Err(Cause::RepeatedGuid { guid, first: first.map_or(*line, |first| first.line) }.at(*line));
            };
            if let Some((_, first)) = names.insert(declared.name, (id, *line)) {
                return Err(Cause::RepeatedName { name: Excerpt::of(declared.name), first }.at(*line));
            }
            let node = builder.topology.node_mut(id);
            node.description = declared.description;
            node.info.set_vendor_id(facts.vendor).set_device_id(facts.device);
            node.info.set_system_image_guid(facts.system_image.unwrap_or(guid));
            if node.is_switch() {
                node.switch_info.set_enhanced_port0(declared.enhanced_port0);
                let port0 = builder.topology.port_mut(id.port(PortNum::MANAGEMENT));
                port0.guid = facts.port0_guid.unwrap_or(guid);
                port0.info.set_lid(declared.address.0).set_lmc(declared.address.1);
            }
        }
        Ok(names)
    }
}

struct ListedPort<'a> {
    line: usize,
    /// Of its own node.
    name: &'a [u8],
    port: &'a PortLine<'a>,
}

impl ListedPort<'_> {
    fn add(&self, topology: &mut Topology, names: &Names, cables: &mut BTreeMap<PortRef, Cable>) -> Result<(), Cause> {
        let listed = self.port;
        let own = resolve(topology, names, self.name, listed.own.number)?;
        let peer = resolve(topology, names, listed.peer_name, listed.peer.number)?;
        if own == peer {
            return Err(Cause::PortToItself(own.number));
        }
        for (name, end, other, guid) in
            [(self.name, own, peer, listed.own.guid), (listed.peer_name, peer, own, listed.peer.guid)]
        {
            let cable = cables.entry(end).or_insert(Cable { line: self.line, peer: other, rate: None });
            if cable.peer != other {
                return Err(Cause::SecondCable { name: Excerpt::of(name), port: end.number, first: cable.line });
            }
            if end == own {
                cable.rate = listed.rate;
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

/// Makes the NodeInfo that of the node's first end port.
fn name_first_port(topology: &mut Topology, node: NodeId) {
    let first_cabled = topology.links_of(node).next().map(|(port, _)| port);
    let port = topology.end_port_of(first_cabled.unwrap_or(node.port(PortNum(1))));
    let guid = topology.port(port).guid;
    topology.node_mut(node).info.set_port_guid(guid).set_local_port(port.number);
}

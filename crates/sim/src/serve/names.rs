//! Resolves the names that the operator types to nodes and ports. Errors are sentences for the operator.

use weft_fabric::lookup::{distance, nodes_called};
use weft_fabric::{Node, NodeId, PortRef, Topology};
use weft_mad::{Guid, PAYLOAD_SIZE, PortNum};
use weft_sim_protocol::Host;
use weft_text::{parse_digits, parse_hex};

/// The most nodes that an error lists.
const MAX_LISTED: usize = 5;

/// Finds a node by its GUID, by the GUID of one of its ports (with or without a link), or else by its name.
pub(crate) fn node(topology: &Topology, name: &str) -> Result<NodeId, String> {
    let guid = parse_hex(name).filter(|&guid| guid != 0).map(Guid);
    if let Some(id) = guid.and_then(|guid| topology.find(guid)) {
        return Ok(id);
    }
    let has_port_guid = |&(id, node): &(NodeId, &Node)| {
        let mut ports = node.external_ports().chain([PortNum::MANAGEMENT]);
        guid.is_some_and(|guid| ports.any(|number| topology.port(id.port(number)).guid == guid))
    };
    let mut found = Vec::from_iter(topology.nodes().filter(has_port_guid).map(|(id, _)| id));
    if found.is_empty() {
        found = nodes_called(topology, name);
    }
    match found[..] {
        [] => Err(format!("no node is named {name:?}; the nearest are {}", list(nearest(topology, name, guid)))),
        [id] => Ok(id),
        _ => {
            let count = found.len();
            let list = list(found.into_iter().map(|id| topology.node(id)));
            Err(format!("{name:?} fits {count} nodes; give a whole description or a GUID, as in {list}"))
        }
    }
}

pub(crate) fn host(topology: &Topology, name: &str, only_port: Option<u8>) -> Result<Host, String> {
    let node = topology.node(self::node(topology, name)?);
    match only_port {
        Some(1..) if node.is_switch() => {
            Err(format!("\"{}\" is a switch, and programs attach to its port 0", node.description))
        }
        Some(number) if !node.has_port(PortNum(number)) => Err(no_such_port(node, number)),
        _ => Ok(Host { node_guid: node.guid().0, only_port }),
    }
}

/// `NAME:PORT`, or `NAME` for every port that can take a cable. A description may itself hold a colon.
pub(crate) fn cable_ends(topology: &Topology, target: &str) -> Result<Vec<PortRef>, String> {
    let with_port = target.rsplit_once(':').filter(|(_, digits)| parse_digits(digits, 10).is_some());
    match (node(topology, target), with_port) {
        (Ok(id), _) => Ok(topology.node(id).external_ports().map(|number| id.port(number)).collect()),
        (Err(error), None) => Err(error),
        (Err(_), Some((name, digits))) => {
            let id = node(topology, name)?;
            let wanted = parse_digits(digits, 10);
            let number = topology.node(id).external_ports().find(|number| wanted == Some(number.0.into()));
            Ok(vec![id.port(number.ok_or_else(|| no_such_port(topology.node(id), digits))?)])
        }
    }
}

/// Like [`cable_ends`], where `target` must name exactly one port.
pub(crate) fn only_port(topology: &Topology, target: &str) -> Result<PortRef, String> {
    match cable_ends(topology, target)?[..] {
        [port] => Ok(port),
        _ => Err(format!("{target:?} has several ports; give one as NAME:PORT")),
    }
}

fn no_such_port(node: &Node, number: impl std::fmt::Display) -> String {
    format!("\"{}\" has no port {number}; its ports are 1 to {}", node.description, node.info.port_count())
}

fn nearest<'a>(topology: &'a Topology, name: &str, guid: Option<Guid>) -> Vec<&'a Node> {
    let name = &name[..name.floor_char_boundary(PAYLOAD_SIZE)];
    let mut nodes: Vec<&Node> = topology.nodes().map(|(_, node)| node).collect();
    nodes.sort_by_cached_key(|node| match guid {
        Some(guid) => node.guid().0.abs_diff(guid.0),
        None => distance(name, &node.description.to_string()),
    });
    nodes
}

fn list<'a>(nodes: impl IntoIterator<Item = &'a Node>) -> String {
    let names = nodes.into_iter().take(MAX_LISTED).map(|node| format!("\"{}\" ({})", node.description, node.guid()));
    names.collect::<Vec<_>>().join(", ")
}

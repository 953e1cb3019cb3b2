//! From what the operator types to nodes and ports. Errors are sentences for the operator.

use weft_fabric::{Node, NodeId, PortRef, Topology};
use weft_mad::{Guid, PAYLOAD_SIZE, PortNum};
use weft_sim_protocol::Host;

/// The most nodes that an error lists.
const MAX_LISTED: usize = 5;

type Rule<'a> = &'a dyn Fn(NodeId, &Node) -> bool;

/// By the GUID of the node or one of its ports, by its description, or by the first word of that.
pub fn node(topology: &Topology, name: &str) -> Result<NodeId, String> {
    let guid = name.strip_prefix("0x").and_then(|digits| u64::from_str_radix(digits, 16).ok());
    let guid = guid.filter(|&guid| guid != 0).map(Guid);
    let has_guid = |id: NodeId, node: &Node| {
        let mut ports = node.external_ports().chain([PortNum::MANAGEMENT]);
        guid.is_some_and(|guid| ports.any(|number| topology.port(id.port(number)).guid == guid))
    };
    let rules: [Rule; 4] = [
        &|_, node| Some(node.guid()) == guid,
        &has_guid,
        &|_, node| node.description.bytes() == name.as_bytes(),
        &|_, node| first_word(node) == name.as_bytes(),
    ];
    for rule in rules {
        let found: Vec<(NodeId, &Node)> = topology.nodes().filter(|&(id, node)| rule(id, node)).collect();
        match found[..] {
            [] => {}
            [(id, _)] => return Ok(id),
            _ => {
                let (count, list) = (found.len(), list(found.into_iter().map(|(_, node)| node)));
                return Err(format!("{name:?} fits {count} nodes; give a whole description or a GUID, as in {list}"));
            }
        }
    }
    Err(format!("no node is named {name:?}; the nearest are {}", list(nearest(topology, name, guid))))
}

pub fn host(topology: &Topology, name: &str, only_port: Option<u8>) -> Result<Host, String> {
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
pub fn cable_ends(topology: &Topology, target: &str) -> Result<Vec<PortRef>, String> {
    let with_port = target.rsplit_once(':').filter(|(_, digits)| digits.parse::<u64>().is_ok());
    match (node(topology, target), with_port) {
        (Ok(id), _) => Ok(topology.node(id).external_ports().map(|number| id.port(number)).collect()),
        (Err(error), None) => Err(error),
        (Err(_), Some((name, digits))) => {
            let id = node(topology, name)?;
            let number = topology.node(id).external_ports().find(|number| digits.parse() == Ok(number.0));
            Ok(vec![id.port(number.ok_or_else(|| no_such_port(topology.node(id), digits))?)])
        }
    }
}

fn no_such_port(node: &Node, number: impl std::fmt::Display) -> String {
    format!("\"{}\" has no port {number}; its ports are 1 to {}", node.description, node.info.port_count())
}

fn first_word(node: &Node) -> &[u8] {
    node.description.bytes().split(u8::is_ascii_whitespace).next().unwrap_or_default()
}

fn nearest<'a>(topology: &'a Topology, name: &str, guid: Option<Guid>) -> Vec<&'a Node> {
    let name = name[..name.floor_char_boundary(PAYLOAD_SIZE)].to_lowercase();
    let distance = |text: &[u8]| strsim::levenshtein(&name, &String::from_utf8_lossy(text).to_lowercase()) as u64;
    let mut nodes: Vec<&Node> = topology.nodes().map(|(_, node)| node).collect();
    nodes.sort_by_cached_key(|node| match guid {
        Some(guid) => node.guid().0.abs_diff(guid.0),
        None => distance(node.description.bytes()).min(distance(first_word(node))),
    });
    nodes
}

fn list<'a>(nodes: impl IntoIterator<Item = &'a Node>) -> String {
    let names = nodes.into_iter().take(MAX_LISTED).map(|node| format!("\"{}\" ({})", node.description, node.guid()));
    names.collect::<Vec<_>>().join(", ")
}

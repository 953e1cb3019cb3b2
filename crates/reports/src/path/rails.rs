//! Pairs the ports of two hosts, if either has several.

use std::collections::BTreeSet;

use weft_fabric::{PortRef, Topology};
use weft_text::natural_key;

use crate::naming::hosts::rail_of;
use crate::naming::{Named, Names};

/// No host has more ports, so a name that matches more is a maker's description.
const MAX_PORTS: usize = 32;

/// Each port is paired with the other host's on the same rail. Ports without one are paired in order, and with the
/// other host's first port if those run out. Empty unless both names are known, and one is of a host with several ports.
pub(super) fn rail_pairs(names: &Names<'_>, present: &Topology, texts: [&str; 2]) -> Vec<[PortRef; 2]> {
    let [Some(sources), Some(destinations)] = texts.map(|text| ports_of(names, present, text)) else {
        return Vec::new();
    };
    if sources.len().max(destinations.len()) == 1 {
        return Vec::new();
    }
    let rail = |port: PortRef| rail_of(names.topology, port);
    let partner = |port: PortRef, others: &[PortRef]| others.iter().copied().find(|&other| rail(other) == rail(port));
    let mut pairs = Vec::from_iter(sources.iter().filter_map(|&from| Some([from, partner(from, &destinations)?])));
    let [lone_sources, lone_destinations] = [(&sources, &destinations), (&destinations, &sources)]
        .map(|(ports, others)| Vec::from_iter(ports.iter().copied().filter(|&port| partner(port, others).is_none())));
    for index in 0..lone_sources.len().max(lone_destinations.len()) {
        pairs.push([
            *lone_sources.get(index).unwrap_or(&sources[0]),
            *lone_destinations.get(index).unwrap_or(&destinations[0]),
        ]);
    }
    pairs
}

/// The cabled end ports that the text names, sorted by rail. `None` unless they can be those of one host.
fn ports_of(names: &Names<'_>, present: &Topology, text: &str) -> Option<Vec<PortRef>> {
    if names.find_vport(text).is_some() {
        return None;
    }
    let topology = names.topology;
    let mut ports = Vec::new();
    for named in names.find(text).ok()? {
        match named {
            Named::Node(id) => ports.extend(topology.end_ports_of(id)),
            Named::Port(port) => ports.push(topology.end_port_of(port)),
        }
    }
    // A missing HCA does not count if another has taken over its rail.
    let is_present = |port: &PortRef| present.get(port.node).is_some();
    let served = BTreeSet::from_iter(ports.iter().filter(|port| is_present(port)).map(|&port| rail_of(topology, port)));
    ports.retain(|port| is_present(port) || !served.contains(&rail_of(topology, *port)));
    ports.sort_by_cached_key(|&port| natural_key(&rail_of(topology, port)));
    let rails = BTreeSet::from_iter(ports.iter().map(|&port| rail_of(topology, port)));
    let has_switch = ports.iter().any(|port| topology.node(port.node).is_switch());
    let is_one_host = !has_switch && rails.len() == ports.len() && (1..=MAX_PORTS).contains(&ports.len());
    (ports.len() == 1 || is_one_host).then_some(ports)
}

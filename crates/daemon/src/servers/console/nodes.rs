//! `querylid` and `dump_portguid`, and how the console names a node.

use std::io::{self, Write};

use regex_lite::RegexBuilder;
use weft_fabric::NodeId;
use weft_mad::{Guid, Lid, NodeType, PortNum, PortState};
use weft_subnet::Snapshot;
use weft_text::escape;

/// The largest compiled pattern, in bytes. The time for a match grows with this size.
const LARGEST_PATTERN: usize = 16 << 10;

/// The name from the node name map, or else the description, made safe to print.
pub(super) fn name(subnet: &Snapshot, node: NodeId) -> String {
    let node = subnet.topology.node(node);
    subnet.policy.node_names.0.get(&node.guid()).map_or_else(|| node.description.to_string(), |name| escape(name))
}

pub(super) fn type_name(node_type: NodeType) -> &'static str {
    match node_type {
        NodeType::ChannelAdapter => "Channel Adapter",
        NodeType::Switch => "Switch",
        NodeType::Router => "Router",
        NodeType::Other(_) => "UNKNOWN",
    }
}

pub(super) fn write_port(out: &mut impl Write, subnet: &Snapshot, lid: Lid) -> io::Result<()> {
    let topology = &subnet.topology;
    let mut addressed = topology.end_ports().filter(|port| !subnet.misaddressed.contains(port));
    let Some(port) = addressed.find(|&port| topology.port(port).info.lids().is_some_and(|lids| lids.contains(lid)))
    else {
        return writeln!(out, "Invalid lid {lid}");
    };
    let node = topology.node(port.node);
    writeln!(out, "Query results for LID {lid}")?;
    writeln!(out, "   GUID                : {}", topology.port(port).guid)?;
    writeln!(out, "   Node Desc           : {}", name(subnet, port.node))?;
    writeln!(out, "   Node Type           : {}", type_name(node.info.node_type()))?;
    writeln!(out, "   Num Ports           : {}", node.info.port_count())?;
    for number in node.is_switch().then_some(PortNum::MANAGEMENT).into_iter().chain(node.external_ports()) {
        let state = topology.port(port.node.port(number)).info.state();
        // The state of a switch's base port 0 has no meaning.
        let is_held_back = number != PortNum::MANAGEMENT && state.is_up() && state != PortState::Active;
        writeln!(out, "   Port {number} health       : {}", if is_held_back { "ERROR" } else { "OK" })?;
    }
    Ok(())
}

pub(super) fn write_port_guids(
    out: &mut impl Write,
    subnet: &Snapshot,
    patterns: &[String],
    file: Option<&str>,
) -> io::Result<()> {
    let mut expressions = Vec::new();
    for pattern in patterns {
        match RegexBuilder::new(pattern).size_limit(LARGEST_PATTERN).build() {
            Ok(expression) => expressions.push(expression),
            Err(cause) => writeln!(out, "Cannot parse regular expression '{}': {cause}. Skipping", escape(pattern))?,
        }
    }
    if expressions.is_empty() {
        return writeln!(out, "No valid expression provided");
    }
    let is_wanted = |name: String| expressions.iter().any(|expression| expression.is_match(&name));
    let ports = subnet.topology.end_ports().filter(|port| is_wanted(name(subnet, port.node)));
    let mut guids: Vec<Guid> = ports.map(|port| subnet.topology.port(port).guid).collect();
    guids.sort();
    let list: String = guids.iter().map(|guid| format!("{:#x}\n", guid.0)).collect();
    let Some(path) = file else { return write!(out, "{list}") };
    std::fs::write(path, list).or_else(|cause| writeln!(out, "Could not open file {}: {cause}", escape(path)))
}

//! `opensm-subnet.lst`: the links.

use std::io::{self, Write};

use weft_fabric::{PortRef, Topology};
use weft_mad::{NodeDescription, NodeType, PortState};

/// Writes every link, once from each end.
pub fn subnet_list(topology: &Topology, sm_port: PortRef, out: &mut impl Write) -> io::Result<()> {
    for (port, peer) in topology.links() {
        // OpenSM pads the vendor differently at the two ends.
        for (end, vendor_digits) in [(port, 6), (peer, 8)] {
            write_link_end(topology, end, sm_port, vendor_digits, out)?;
        }
        let rate = topology.rate(port);
        let width = rate.width.lanes().map_or("??".into(), |lanes| format!("{lanes}x"));
        let state = match topology.port(port).info.state() {
            PortState::Active => "ACT",
            PortState::Armed => "ARM",
            PortState::Init => "INI",
            _ => "DWN",
        };
        writeln!(out, "PHY={width} LOG={state} SPD={}", f64::from(rate.speed.megabits()) / 1000.0)?;
    }
    Ok(())
}

fn write_link_end(
    topology: &Topology,
    port: PortRef,
    sm_port: PortRef,
    vendor_digits: usize,
    out: &mut impl Write,
) -> io::Result<()> {
    let node = topology.node(port.node);
    let end_port = topology.end_port_of(port);
    let kind = match node.info.node_type() {
        NodeType::Switch => "SW",
        NodeType::ChannelAdapter => "CA",
        NodeType::Router => "Rt",
        NodeType::Other(_) => "**",
    };
    write!(
        out,
        "{{ {kind}{} Ports:{:02X} SystemGUID:{:016x} NodeGUID:{:016x} PortGUID:{:016x} \
         VenID:{:0vendor_digits$X} DevID:{:04X} Rev:{:08X} {{{}}} LID:{:04X} PN:{:02X} }} ",
        if end_port == topology.end_port_of(sm_port) { "-SM" } else { "" },
        node.info.port_count(),
        node.info.system_image_guid().0,
        node.guid().0,
        topology.port(end_port).guid.0,
        node.info.vendor_id(),
        node.info.device_id(),
        node.info.revision(),
        between_braces(node.name()),
        topology.port(end_port).info.lid().0,
        port.number.0,
    )
}

/// Escapes braces and a trailing space, for which `ibdmchk` would drop the line.
fn between_braces(description: NodeDescription) -> String {
    let text = description.to_string().replace('{', r"\x7b").replace('}', r"\x7d");
    text.strip_suffix(' ').map(|rest| format!(r"{rest}\x20")).unwrap_or(text)
}

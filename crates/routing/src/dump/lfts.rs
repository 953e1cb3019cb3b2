//! `opensm-lfts.dump`: the LFTs, for `-R file -U`.

use std::io::{self, Write};

use weft_fabric::{Endpoint, Lfts, Topology};
use weft_mad::{Lid, NodeType, PortNum};

use super::endpoints_by_lid;

/// Omits entries whose port the switch does not have, since OpenSM would refuse the file.
pub fn lfts(topology: &Topology, tables: &Lfts, out: &mut impl Write) -> io::Result<()> {
    let top = tables.top();
    let owners = Vec::from_iter(endpoints_by_lid(topology, top).into_iter().map(|it| owner(topology, it)));
    for (id, node) in topology.switches() {
        let guid = node.guid();
        let own_lid = topology.port(id.port(PortNum::MANAGEMENT)).info.lid();
        writeln!(out, "Unicast lids [0-{top}] of switch Lid {own_lid} guid {guid} ('{}'):", node.name())?;
        let switch = tables.find(guid);
        for lid in (1..=top.0).map(Lid) {
            let port = switch.map_or(PortNum::NONE, |switch| tables.port(switch, lid));
            if port != PortNum::NONE && node.has_port(port) {
                writeln!(out, "{:#06x} {:03} # {}", lid.0, port.0, owners[lid.index()])?;
            }
        }
        writeln!(out, "{top} lids dumped")?;
    }
    Ok(())
}

fn owner(topology: &Topology, endpoint: Option<Endpoint>) -> String {
    let Some(Endpoint { port, guid, .. }) = endpoint else { return "unknown node and type".into() };
    let node = topology.node(port.node);
    let kind = match node.info.node_type() {
        NodeType::Switch => "Switch",
        NodeType::ChannelAdapter => "Channel Adapter",
        NodeType::Router => "Router",
        NodeType::Other(_) => "UNKNOWN",
    };
    format!("{kind} portguid {guid}: '{}'", node.name())
}

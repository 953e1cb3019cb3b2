//! OpenSM's dump files, which `ibdmchk` reads.

use std::collections::BTreeMap;
use std::io::{self, Write};

use weft_fabric::{ForwardingTables, MulticastTables, PortRef, SwitchGraph, SwitchId, Topology};
use weft_mad::{Lid, NodeDescription, NodeType, PortNum, PortState};

use crate::hops::hops_from;

/// Writes `opensm-subnet.lst`: every cable, once from each end.
pub fn subnet_list(topology: &Topology, manager: PortRef, out: &mut impl Write) -> io::Result<()> {
    for (port, peer) in topology.links() {
        // OpenSM pads the vendor differently at the two ends.
        for (end, vendor_digits) in [(port, 6), (peer, 8)] {
            write_link_end(topology, end, manager, vendor_digits, out)?;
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
    manager: PortRef,
    vendor_digits: usize,
    out: &mut impl Write,
) -> io::Result<()> {
    let (node, end_port) = (topology.node(port.node), topology.end_port_of(port));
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
        if end_port == topology.end_port_of(manager) { "-SM" } else { "" },
        node.info.port_count(),
        node.info.system_image_guid().0,
        node.guid().0,
        topology.port(end_port).guid.0,
        node.info.vendor_id(),
        node.info.device_id(),
        node.info.revision(),
        between_braces(node.description),
        topology.port(end_port).info.lid().0,
        port.number.0,
    )
}

/// Also escapes braces, and a trailing space, for which `ibdmchk` would drop the line.
fn between_braces(description: NodeDescription) -> String {
    let text = description.to_string().replace('{', r"\x7b").replace('}', r"\x7d");
    text.strip_suffix(' ').map(|rest| format!(r"{rest}\x20")).unwrap_or(text)
}

/// Writes `opensm.fdbs`: each switch's exit for each LID, the length of that route, and whether a shorter path exists.
pub fn unicast_fdbs(topology: &Topology, tables: &ForwardingTables, out: &mut impl Write) -> io::Result<()> {
    let graph = SwitchGraph::new(topology);
    let tables = tables.reshaped(&graph, tables.top());
    let owners = lid_owners(topology, &graph, tables.top());
    for switch in graph.switches() {
        writeln!(out, "dump_ucast_routes: Switch {}\nLID    : Port : Hops : Optimal", graph.guids()[switch.index()])?;
        let hops = hops_from(&graph, [switch]);
        let mut first_ports = None;
        for lid in (1..=tables.top().0).map(Lid) {
            let port = tables.port(switch, lid);
            write!(out, "0x{:04X} : ", lid.0)?;
            let Some(owner) = owners[lid.index()].filter(|_| port != PortNum::NONE) else {
                writeln!(out, "UNREACHABLE")?;
                continue;
            };
            let Some(trunks) = trunks_crossed(&graph, &tables, switch, lid, owner) else {
                writeln!(out, "{:03}  : HOPS UNKNOWN", port.0)?;
                continue;
            };
            let host_link = usize::from(owner.exit != PortNum::MANAGEMENT);
            let (taken, least) = (trunks + host_link, usize::from(hops[owner.switch.index()]) + host_link);
            write!(out, "{:03}  : {taken:02}   : ", port.0)?;
            if taken == least {
                writeln!(out, "yes")?;
            } else {
                let best = first_ports.get_or_insert_with(|| shortest_exits(&graph, &hops))[owner.switch.index()];
                writeln!(out, "No {least} hop path possible via port {best}!")?;
            }
        }
    }
    Ok(())
}

/// Writes `opensm.mcfdbs`: the exits for each MLID, on each switch that has any.
pub fn multicast_fdbs(topology: &Topology, tables: &MulticastTables, out: &mut impl Write) -> io::Result<()> {
    let mut by_switch = BTreeMap::<_, Vec<_>>::new();
    for (mlid, tree) in tables.trees() {
        for (switch, _) in tree.iter() {
            by_switch.entry(switch).or_default().push((mlid, tree));
        }
    }
    for (switch, trees) in by_switch.into_iter().filter(|&(switch, _)| topology.find(switch).is_some()) {
        writeln!(out, "\nSwitch {switch}\nLID    : Out Port(s)")?;
        for (mlid, tree) in trees {
            write!(out, "0x{:04X} :", mlid.0)?;
            for port in tree.ports(switch).iter() {
                write!(out, " 0x{:03X} ", port.0)?;
            }
            writeln!(out)?;
        }
    }
    Ok(())
}

/// Where the routes to a LID end.
#[derive(Clone, Copy)]
struct Owner {
    switch: SwitchId,
    exit: PortNum,
}

fn lid_owners(topology: &Topology, graph: &SwitchGraph, top: Lid) -> Vec<Option<Owner>> {
    let mut owners = vec![None; top.index() + 1];
    for port in topology.end_ports() {
        let last = topology.peer(port).unwrap_or(port);
        let owner = graph.find(topology.node(last.node).guid()).map(|switch| Owner { switch, exit: last.number });
        let lids = topology.port(port).info.lids().into_iter().flat_map(|range| range.lids());
        for lid in lids.filter(|&lid| lid <= top) {
            owners[lid.index()] = owner;
        }
    }
    owners
}

/// `None` if the route loops or ends elsewhere.
fn trunks_crossed(
    graph: &SwitchGraph,
    tables: &ForwardingTables,
    mut switch: SwitchId,
    lid: Lid,
    owner: Owner,
) -> Option<usize> {
    for crossed in 0..graph.switch_count() {
        let port = tables.port(switch, lid);
        if switch == owner.switch {
            return (port == owner.exit).then_some(crossed);
        }
        switch = graph.trunks(switch).iter().find(|trunk| trunk.port == port)?.to;
    }
    None
}

/// For each switch, the first port of a shortest path to it from the switch that `hops` are counted from.
fn shortest_exits(graph: &SwitchGraph, hops: &[u16]) -> Vec<PortNum> {
    let mut nearest_first: Vec<_> = graph.switches().collect();
    nearest_first.sort_by_key(|switch| hops[switch.index()]);
    let mut exits = vec![PortNum::NONE; hops.len()];
    for switch in nearest_first {
        if let Some(back) = graph.trunks(switch).iter().find(|trunk| hops[trunk.to.index()] < hops[switch.index()]) {
            exits[switch.index()] = if hops[back.to.index()] == 0 { back.to_port } else { exits[back.to.index()] };
        }
    }
    exits
}

//! `opensm.fdbs`: the LFTs, for `ibdmchk`.

use std::io::{self, Write};

use weft_fabric::{Lfts, SwitchGraph, SwitchId, Topology};
use weft_mad::{Lid, PortNum};

use super::endpoints_by_lid;
use crate::hops::hops_from;

/// Writes each switch's egress port for each LID, the length of that route, and whether a shorter path exists.
pub fn unicast_fdbs(topology: &Topology, tables: &Lfts, out: &mut impl Write) -> io::Result<()> {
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
            let Some(isls) = isls_crossed(&graph, &tables, switch, lid, owner) else {
                writeln!(out, "{:03}  : HOPS UNKNOWN", port.0)?;
                continue;
            };
            let host_link = usize::from(owner.egress != PortNum::MANAGEMENT);
            let taken = isls + host_link;
            let least = usize::from(hops[owner.switch.index()]) + host_link;
            write!(out, "{:03}  : {taken:02}   : ", port.0)?;
            if taken == least {
                writeln!(out, "yes")?;
            } else {
                let best = first_ports.get_or_insert_with(|| shortest_first_ports(&graph, &hops))[owner.switch.index()];
                writeln!(out, "No {least} hop path possible via port {best}!")?;
            }
        }
    }
    Ok(())
}

/// Where the routes to a LID end.
#[derive(Clone, Copy)]
struct Owner {
    switch: SwitchId,
    egress: PortNum,
}

fn lid_owners(topology: &Topology, graph: &SwitchGraph, top: Lid) -> Vec<Option<Owner>> {
    let owner = |port| {
        let last = topology.peer(port).unwrap_or(port);
        graph.find(topology.node(last.node).guid()).map(|switch| Owner { switch, egress: last.number })
    };
    endpoints_by_lid(topology, top).into_iter().map(|endpoint| owner(endpoint?.port)).collect()
}

/// `None` if the route loops or ends elsewhere.
fn isls_crossed(graph: &SwitchGraph, tables: &Lfts, mut switch: SwitchId, lid: Lid, owner: Owner) -> Option<usize> {
    for crossed in 0..graph.switch_count() {
        let port = tables.port(switch, lid);
        if switch == owner.switch {
            return (port == owner.egress).then_some(crossed);
        }
        switch = graph.isls(switch).iter().find(|isl| isl.port == port)?.to;
    }
    None
}

/// For each switch, the first port of a shortest path to it from the switch that `hops` are counted from.
fn shortest_first_ports(graph: &SwitchGraph, hops: &[u16]) -> Vec<PortNum> {
    let mut nearest_first: Vec<_> = graph.switches().collect();
    nearest_first.sort_by_key(|switch| hops[switch.index()]);
    let mut egresses = vec![PortNum::NONE; hops.len()];
    for switch in nearest_first {
        if let Some(back) = graph.isls(switch).iter().find(|isl| hops[isl.to.index()] < hops[switch.index()]) {
            egresses[switch.index()] =
                if hops[back.to.index()] == 0 { back.to_port } else { egresses[back.to.index()] };
        }
    }
    egresses
}

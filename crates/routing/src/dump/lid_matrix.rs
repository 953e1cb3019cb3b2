//! `opensm-lid-matrix.dump`: the distances between switches, for `-R file -M`.

use std::io::{self, Write};

use weft_fabric::{SwitchGraph, Topology};
use weft_mad::PortNum;

use crate::hops::hops_from;

const NO_PATH: u8 = 0xff;

/// For each switch and each switch's LID, the hops of the shortest path through each port. Port 0 has the minimum.
pub fn lid_matrix(topology: &Topology, out: &mut impl Write) -> io::Result<()> {
    let graph = SwitchGraph::new(topology);
    let capped = |hops: u16| u8::try_from(hops).unwrap_or(NO_PATH);
    let distances_to = |target| Vec::from_iter(hops_from(&graph, [target]).into_iter().map(capped));
    let own_port = |switch| topology.port(graph.node(switch).port(PortNum::MANAGEMENT));
    let addressed = graph.switches().filter(|&switch| own_port(switch).info.lid().is_unicast());
    let mut targets = Vec::from_iter(addressed.map(|switch| (own_port(switch), distances_to(switch))));
    targets.sort_by_key(|(port, _)| port.info.lid());

    for switch in graph.switches() {
        let node = topology.node(graph.node(switch));
        writeln!(out, "Switch: guid {}", node.guid())?;
        let mut hops = vec![NO_PATH; usize::from(node.info.port_count()) + 1];
        for (target, distances) in targets.iter().filter(|(_, distances)| distances[switch.index()] != NO_PATH) {
            hops[0] = distances[switch.index()];
            for isl in graph.isls(switch) {
                hops[isl.port.index()] = distances[isl.to.index()].saturating_add(1);
            }
            write!(out, "{:#06x}:", target.info.lid().0)?;
            hops.iter().try_for_each(|count| write!(out, " {count:02x}"))?;
            writeln!(out, " # portguid {}", target.guid)?;
        }
    }
    Ok(())
}

//! `switchbalance` and `lidbalance`: how evenly each switch's LFT spreads the LIDs of HCAs and routers.

use std::collections::BTreeMap;
use std::io::{self, Write};

use weft_fabric::{NodeId, SwitchId};
use weft_mad::{Guid, LidRange, NodeType, PortNum};
use weft_subnet::Snapshot;

use super::nodes::name;

/// Compares the numbers of LIDs that leave through each ISL.
pub(super) fn write_isls(
    out: &mut impl Write,
    subnet: &Snapshot,
    only: Option<Guid>,
    is_verbose: bool,
) -> io::Result<()> {
    let topology = &subnet.topology;
    let hosts = hosts(subnet);
    let Some(switches) = switches(subnet, only) else { return writeln!(out, "guid not found") };
    for (switch, table) in switches {
        let isls = topology.links_of(switch).filter(|(_, peer)| topology.node(peer.node).is_switch());
        let mut loads: BTreeMap<PortNum, usize> = isls.map(|(port, _)| (port.number, 0)).collect();
        for lid in hosts.iter().flat_map(|(_, lids)| lids.lids()) {
            loads.entry(subnet.lfts.port(table, lid)).and_modify(|load| *load += 1);
        }
        let verdict = if is_uneven(&loads) { "Unbalanced " } else { "" };
        if is_verbose || is_uneven(&loads) {
            writeln!(out, "{verdict}Switch: {}", label(subnet, switch))?;
            loads.iter().try_for_each(|(port, load)| writeln!(out, "Port {port}: {load}"))?;
        }
    }
    Ok(())
}

/// For each port with several LIDs, compares how many of them leave through each egress port and to each neighbour.
pub(super) fn write_lids(out: &mut impl Write, subnet: &Snapshot, only: Option<Guid>) -> io::Result<()> {
    let topology = &subnet.topology;
    let mut hosts = hosts(subnet);
    let Some(switches) = switches(subnet, only) else { return writeln!(out, "switchguid not found") };
    hosts.retain(|(_, lids)| lids.lmc().lid_count() > 1);
    for (switch, table) in switches {
        let neighbors: BTreeMap<_, _> =
            topology.links_of(switch).map(|(port, peer)| (port.number, peer.node)).collect();
        for &(host, lids) in &hosts {
            let mut by_exit = BTreeMap::new();
            let mut by_neighbor = BTreeMap::new();
            let egress_ports = lids.lids().filter_map(|lid| neighbors.get_key_value(&subnet.lfts.port(table, lid)));
            for (&egress_port, &neighbor) in egress_ports {
                *by_exit.entry(egress_port).or_default() += 1;
                *by_neighbor.entry(neighbor).or_default() += 1;
            }
            let mut report = |aspect: &str, counts: String| {
                let kind = if topology.node(host).info.node_type() == NodeType::Router { "Router" } else { "CA" };
                let switch = label(subnet, switch);
                let host = label(subnet, host);
                writeln!(out, "Unbalanced {aspect} Forwarding: Switch {switch}: {kind} {host}: {counts}")
            };
            if is_uneven(&by_neighbor) {
                let entry =
                    |(&id, count)| format!("Dest {}({}) - {count} ", topology.node(id).guid(), name(subnet, id));
                report("Remote", by_neighbor.iter().map(entry).collect())?;
            }
            if is_uneven(&by_exit) {
                report(
                    "Port",
                    by_exit.iter().map(|(egress_port, count)| format!("Port {egress_port} - {count}: ")).collect(),
                )?;
            }
        }
    }
    Ok(())
}

fn is_uneven<K>(counts: &BTreeMap<K, usize>) -> bool {
    counts.values().max().zip(counts.values().min()).is_some_and(|(most, least)| most - least > 1)
}

fn label(subnet: &Snapshot, node: NodeId) -> String {
    format!("{} ({})", subnet.topology.node(node).guid(), name(subnet, node))
}

/// `None` if `only` names a switch that has no LFT.
fn switches(subnet: &Snapshot, only: Option<Guid>) -> Option<Vec<(NodeId, SwitchId)>> {
    let wanted = subnet.topology.switches().filter(|(_, node)| only.is_none_or(|guid| guid == node.guid()));
    let found: Vec<_> = wanted.filter_map(|(id, node)| Some((id, subnet.lfts.find(node.guid())?))).collect();
    (only.is_none() || !found.is_empty()).then_some(found)
}

fn hosts(subnet: &Snapshot) -> Vec<(NodeId, LidRange)> {
    let topology = &subnet.topology;
    let ports = topology.end_ports().filter(|port| !topology.node(port.node).is_switch());
    let addressed = ports.filter(|port| !subnet.misaddressed.contains(port));
    addressed.filter_map(|port| Some((port.node, topology.port(port).info.lids()?))).collect()
}

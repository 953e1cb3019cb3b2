//! Finds the HCAs whose routes cross an ISL.

use std::collections::{BTreeMap, BTreeSet};

use weft_fabric::{Endpoint, Lfts, NodeId, PortRef, Topology};
use weft_mad::{Guid, Lid, PortNum};

/// For each egress port, the HCAs that a route from another HCA reaches through it. This looks up each HCA in each of
/// these switches, which costs less than the rerouting did.
pub(super) fn hosts_behind(
    topology: &Topology,
    lfts: &Lfts,
    egress_ports: impl Iterator<Item = PortRef>,
) -> BTreeMap<PortRef, Vec<Guid>> {
    let mut found: BTreeMap<PortRef, Vec<Guid>> = egress_ports.map(|egress_port| (egress_port, Vec::new())).collect();
    let switches = BTreeSet::from_iter(found.keys().map(|egress_port| egress_port.node));
    if switches.is_empty() {
        return found;
    }
    let hosts = topology.endpoints().filter(|it| it.vport.is_none() && !topology.node(it.port.node).is_switch());
    let lids = |host: Endpoint| host.lids.into_iter().flat_map(|range| range.lids());
    let hosts = Vec::from_iter(hosts.flat_map(|host| lids(host).map(move |lid| (lid, host.port.node))));
    for switch in switches {
        let Some(table) = lfts.find(topology.node(switch).guid()) else { continue };
        for &(lid, host) in &hosts {
            let behind = found.get_mut(&switch.port(lfts.port(table, lid)));
            if let Some(behind) = behind.filter(|_| is_reached(topology, lfts, switch, lid)) {
                behind.push(topology.node(host).guid());
            }
        }
    }
    found
}

/// Whether any HCA's packets for `lid` reach the switch. Most LFT entries of a spine carry no traffic.
fn is_reached(topology: &Topology, lfts: &Lfts, switch: NodeId, lid: Lid) -> bool {
    let egress_port = |id: NodeId| lfts.find(topology.node(id).guid()).map_or(PortNum::NONE, |it| lfts.port(it, lid));
    let mut upstream = vec![switch];
    let mut seen = BTreeSet::from([switch]);
    while let Some(switch) = upstream.pop() {
        for (_, far) in topology.links_of(switch) {
            if !topology.node(far.node).is_switch() {
                return true;
            }
            if egress_port(far.node) == far.number && seen.insert(far.node) {
                upstream.push(far.node);
            }
        }
    }
    false
}

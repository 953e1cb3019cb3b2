//! Where packets would go, according to the simulated switches' own LFTs and MFTs.

use std::collections::BTreeSet;

use weft_fabric::{NodeId, PortRef};
use weft_mad::{Lid, PortNum, PortState};
use weft_sim::Simulator;

use crate::harness::has_cycle;

/// More multicast groups than any test here uses.
const GROUPS: u16 = 8;

fn mlids() -> impl Iterator<Item = Lid> {
    (0..GROUPS).map(|nth| Lid(Lid::MIN_MULTICAST.0 + nth))
}

fn switches(fabric: &Simulator) -> impl Iterator<Item = NodeId> {
    fabric.topology().switches().map(|(id, _)| id)
}

fn lids(fabric: &Simulator) -> impl Iterator<Item = Lid> {
    fabric.topology().end_ports().map(|port| fabric.topology().port(port).info.lid())
}

pub(crate) fn hosts(fabric: &Simulator) -> Vec<PortRef> {
    fabric.topology().end_ports().filter(|port| port.number != PortNum::MANAGEMENT).collect()
}

fn egress(fabric: &Simulator, switch: NodeId, lid: Lid) -> Option<PortRef> {
    let number = fabric.lft_entry(switch, lid);
    fabric.topology().node(switch).has_port(number).then(|| switch.port(number))
}

fn far_switch(fabric: &Simulator, egress: PortRef) -> Option<PortRef> {
    fabric.topology().peer(egress).filter(|far| fabric.topology().node(far.node).is_switch())
}

pub(crate) fn lft_entries(fabric: &Simulator) -> Vec<PortNum> {
    switches(fabric).flat_map(|switch| lids(fabric).map(move |lid| fabric.lft_entry(switch, lid))).collect()
}

fn has_multicast(fabric: &Simulator, end: PortRef) -> bool {
    mlids().any(|mlid| fabric.mft_ports(end.node, mlid).contains(&end.number))
}

/// Whether an LFT or MFT entry at either end names the link at `port`.
pub(crate) fn is_in_tables(fabric: &Simulator, port: PortRef) -> bool {
    let has_unicast = |end: PortRef| lids(fabric).any(|lid| egress(fabric, end.node, lid) == Some(end));
    [port].into_iter().chain(fabric.topology().peer(port)).any(|end| has_unicast(end) || has_multicast(fabric, end))
}

/// The egress ports that the routes and trees between hosts use. `None` if some route does not arrive.
pub(crate) fn egress_ports_between_hosts(fabric: &Simulator) -> Option<BTreeSet<PortRef>> {
    let topology = fabric.topology();
    let hosts = hosts(fabric);
    let mut egress_ports = BTreeSet::new();
    for first in BTreeSet::from_iter(hosts.iter().filter_map(|&host| Some(topology.peer(host)?.node))) {
        for &host in &hosts {
            let lid = topology.port(host).info.lid();
            let next = |&on: &PortRef| egress(fabric, far_switch(fabric, on)?.node, lid);
            let route = Vec::from_iter(std::iter::successors(egress(fabric, first, lid), next).take(64));
            if topology.peer(*route.last()?) != Some(host) {
                return None;
            }
            egress_ports.extend(route);
        }
    }
    let ports = switches(fabric).flat_map(|switch| topology.links_of(switch)).map(|(near, _)| near);
    // A switch boots with junk in its tables, which sends nothing anywhere until its links are Active.
    let is_active = |port: PortRef| topology.port(port).info.state() == PortState::Active;
    egress_ports.extend(ports.filter(|&port| is_active(port) && has_multicast(fabric, port)));
    Some(egress_ports)
}

/// Whether ISLs can wait for each other in a cycle, if every switch sends to every LID and every group.
pub(crate) fn has_credit_loop(fabric: &Simulator) -> bool {
    let mut waits = BTreeSet::new();
    for switch in switches(fabric) {
        for lid in lids(fabric) {
            let Some(from) = egress(fabric, switch, lid) else { continue };
            let onward = far_switch(fabric, from).and_then(|far| egress(fabric, far.node, lid));
            waits.extend(onward.map(|next| (from, next)));
        }
        for mlid in mlids() {
            for from in fabric.mft_ports(switch, mlid).into_iter().map(|number| switch.port(number)) {
                let Some(far) = far_switch(fabric, from) else { continue };
                let onward = fabric.mft_ports(far.node, mlid).into_iter().filter(|&number| number != far.number);
                waits.extend(onward.map(|number| (from, far.node.port(number))));
            }
        }
    }
    has_cycle(waits)
}

//! Where packets would go, by the simulated switches' own tables.

use std::collections::{BTreeMap, BTreeSet};

use weft_fabric::{NodeId, PortRef};
use weft_mad::{Lid, PortNum, PortState};
use weft_sim::Simulator;

/// More than any test here uses.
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

pub fn hosts(fabric: &Simulator) -> Vec<PortRef> {
    fabric.topology().end_ports().filter(|port| port.number != PortNum::MANAGEMENT).collect()
}

fn exit(fabric: &Simulator, switch: NodeId, lid: Lid) -> Option<PortRef> {
    let number = fabric.forwarding_entry(switch, lid);
    fabric.topology().node(switch).has_port(number).then(|| switch.port(number))
}

fn far_switch(fabric: &Simulator, exit: PortRef) -> Option<PortRef> {
    fabric.topology().peer(exit).filter(|far| fabric.topology().node(far.node).is_switch())
}

pub fn unicast_tables(fabric: &Simulator) -> Vec<PortNum> {
    switches(fabric).flat_map(|switch| lids(fabric).map(move |lid| fabric.forwarding_entry(switch, lid))).collect()
}

fn has_multicast(fabric: &Simulator, end: PortRef) -> bool {
    mlids().any(|mlid| fabric.multicast_ports(end.node, mlid).contains(&end.number))
}

/// At either end of the cable.
pub fn is_named(fabric: &Simulator, port: PortRef) -> bool {
    let has_unicast = |end: PortRef| lids(fabric).any(|lid| exit(fabric, end.node, lid) == Some(end));
    [port].into_iter().chain(fabric.topology().peer(port)).any(|end| has_unicast(end) || has_multicast(fabric, end))
}

/// The exits that routes and trees between hosts take. `None` if some route does not arrive.
pub fn exits_of_hosts(fabric: &Simulator) -> Option<BTreeSet<PortRef>> {
    let (topology, hosts, mut exits) = (fabric.topology(), hosts(fabric), BTreeSet::new());
    for first in BTreeSet::from_iter(hosts.iter().filter_map(|&host| Some(topology.peer(host)?.node))) {
        for &host in &hosts {
            let lid = topology.port(host).info.lid();
            let next = |&on: &PortRef| exit(fabric, far_switch(fabric, on)?.node, lid);
            let route = Vec::from_iter(std::iter::successors(exit(fabric, first, lid), next).take(64));
            route.last().filter(|&&last| topology.peer(last) == Some(host))?;
            exits.extend(route);
        }
    }
    let ports = switches(fabric).flat_map(|switch| topology.links_of(switch)).map(|(near, _)| near);
    // A switch boots with junk in its tables, which sends nothing anywhere until its links are Active.
    let is_active = |port: PortRef| topology.port(port).info.state() == PortState::Active;
    exits.extend(ports.filter(|&port| is_active(port) && has_multicast(fabric, port)));
    Some(exits)
}

/// Whether trunks can wait for each other in a cycle, if every switch sends to every LID and every group.
pub fn has_credit_loop(fabric: &Simulator) -> bool {
    let mut awaited = BTreeMap::<PortRef, BTreeSet<PortRef>>::new();
    for switch in switches(fabric) {
        for lid in lids(fabric) {
            let Some(from) = exit(fabric, switch, lid) else { continue };
            awaited.entry(from).or_default().extend(far_switch(fabric, from).and_then(|it| exit(fabric, it.node, lid)));
        }
        for mlid in mlids() {
            for from in fabric.multicast_ports(switch, mlid).into_iter().map(|number| switch.port(number)) {
                let Some(far) = far_switch(fabric, from) else { continue };
                let onward = fabric.multicast_ports(far.node, mlid).into_iter().filter(|&number| number != far.number);
                awaited.entry(from).or_default().extend(onward.map(|number| far.node.port(number)));
            }
        }
    }
    // Whatever waits only for what is free, is free.
    loop {
        let waiting = BTreeSet::from_iter(awaited.keys().copied());
        awaited.retain(|_, others| !others.is_disjoint(&waiting));
        if awaited.len() == waiting.len() {
            return !awaited.is_empty();
        }
    }
}

//! Judges tables by tracing every packet on its own.

use std::collections::BTreeSet;

use weft_fabric::{ForwardingTables, SwitchGraph, SwitchId};
use weft_mad::{Lid, PortNum};
use weft_routing::{DestinationKind, Routes, Traffic};

use crate::subnet::Subnet;

pub type Exit = (SwitchId, PortNum);

/// On a lane, packets that left by the first exit wait for the second.
pub type Wait = (u8, Exit, Exit);

pub fn neighbour(graph: &SwitchGraph, (switch, port): Exit) -> Option<SwitchId> {
    graph.trunks(switch).iter().find(|trunk| trunk.port == port).map(|trunk| trunk.to)
}

/// The exits that a packet takes, with the one by which it leaves the trunks. `None` if it loops.
pub fn trace(graph: &SwitchGraph, tables: &ForwardingTables, from: SwitchId, lid: Lid) -> Option<Vec<Exit>> {
    let exit = |switch| (switch, tables.port(switch, lid));
    let exits = std::iter::successors(Some(exit(from)), |&last| neighbour(graph, last).map(exit));
    Some(Vec::from_iter(exits.take(graph.switch_count() + 1))).filter(|exits| exits.len() <= graph.switch_count())
}

pub fn loops(graph: &SwitchGraph, tables: &ForwardingTables, lid: Lid) -> bool {
    graph.switches().any(|from| trace(graph, tables, from, lid).is_none())
}

pub fn delivers(subnet: &Subnet, tables: &ForwardingTables) -> bool {
    let graph = &subnet.graph;
    let end = |from, lid| trace(graph, tables, from, lid)?.pop();
    (1..=subnet.top.0).all(|lid| !loops(graph, tables, Lid(lid)))
        && subnet.lids().all(|(lid, to)| graph.switches().all(|from| end(from, lid) == Some((to.switch, to.exit))))
}

/// The tables must deliver.
pub fn waits(subnet: &Subnet, routes: &Routes, traffic: Traffic) -> BTreeSet<Wait> {
    let ports =
        subnet.destinations.iter().filter(|it| traffic != Traffic::Adapters || it.kind != DestinationKind::Switch);
    let mut waits = BTreeSet::new();
    for lid in ports.clone().flat_map(|to| to.lids.lids()) {
        for from in ports.clone() {
            let mut exits = trace(&subnet.graph, &routes.tables, from.switch, lid).unwrap();
            exits.pop();
            for lane in from.lids.lids().map(|source| routes.levels.level(source, lid).0) {
                waits.extend(exits.windows(2).map(|pair| (lane, pair[0], pair[1])));
            }
        }
    }
    for (switch, ports) in subnet.graph.switches().zip(routes.tree.ports()).filter(|_| traffic == Traffic::Multicast) {
        for source in subnet.graph.trunks(switch).iter().filter(|trunk| ports.contains(trunk.port)) {
            let others = ports.iter().filter(|&port| port != source.port);
            waits.extend(others.map(|port| (0, (source.to, source.to_port), (switch, port))));
        }
    }
    waits
}

pub fn has_cycle(mut waits: BTreeSet<Wait>) -> bool {
    loop {
        let (waiting, count) = (BTreeSet::from_iter(waits.iter().map(|&(lane, exit, _)| (lane, exit))), waits.len());
        waits.retain(|&(lane, _, awaited)| waiting.contains(&(lane, awaited)));
        if waits.len() == count {
            return count > 0;
        }
    }
}

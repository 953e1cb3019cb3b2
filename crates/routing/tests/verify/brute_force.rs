//! Judges tables by tracing every packet on its own.

use std::collections::BTreeSet;

use weft_fabric::{Lfts, SwitchGraph, SwitchId};
use weft_mad::{Lid, PortNum};
use weft_routing::{DestinationKind, Routes, Traffic};

use crate::subnet::Subnet;

pub(crate) type Egress = (SwitchId, PortNum);

/// A dependency on a VL: packets that left by the first egress port wait for the second.
pub(crate) type Wait = (u8, Egress, Egress);

pub(crate) fn neighbour(graph: &SwitchGraph, (switch, port): Egress) -> Option<SwitchId> {
    graph.isls(switch).iter().find(|isl| isl.port == port).map(|isl| isl.to)
}

/// The egress ports that a packet takes, including the one by which it leaves the ISLs. `None` if it loops.
pub(crate) fn trace(graph: &SwitchGraph, tables: &Lfts, from: SwitchId, lid: Lid) -> Option<Vec<Egress>> {
    let egress = |switch| (switch, tables.port(switch, lid));
    let egresses = std::iter::successors(Some(egress(from)), |&last| neighbour(graph, last).map(egress));
    Some(Vec::from_iter(egresses.take(graph.switch_count() + 1)))
        .filter(|egresses| egresses.len() <= graph.switch_count())
}

pub(crate) fn loops(graph: &SwitchGraph, tables: &Lfts, lid: Lid) -> bool {
    graph.switches().any(|from| trace(graph, tables, from, lid).is_none())
}

pub(crate) fn delivers(subnet: &Subnet, tables: &Lfts) -> bool {
    let graph = &subnet.graph;
    let end = |from, lid| trace(graph, tables, from, lid)?.pop();
    (1..=subnet.top.0).all(|lid| !loops(graph, tables, Lid(lid)))
        && subnet.lids().all(|(lid, to)| graph.switches().all(|from| end(from, lid) == Some((to.switch, to.egress))))
}

/// The tables must deliver.
pub(crate) fn waits(subnet: &Subnet, routes: &Routes, traffic: Traffic) -> BTreeSet<Wait> {
    let ports = subnet.destinations.iter().filter(|it| traffic != Traffic::Hcas || it.kind != DestinationKind::Switch);
    let mut waits = BTreeSet::new();
    for lid in ports.clone().flat_map(|to| to.lids.lids()) {
        for from in ports.clone() {
            let mut egresses = trace(&subnet.graph, &routes.tables, from.switch, lid).unwrap();
            egresses.pop();
            for vl in from.lids.lids().map(|source| routes.path_sls.sl(source, lid).0) {
                waits.extend(egresses.windows(2).map(|pair| (vl, pair[0], pair[1])));
            }
        }
    }
    for (switch, ports) in subnet.graph.switches().zip(routes.tree.ports()).filter(|_| traffic == Traffic::Multicast) {
        for source in subnet.graph.isls(switch).iter().filter(|isl| ports.contains(isl.port)) {
            let others = ports.iter().filter(|&port| port != source.port);
            waits.extend(others.map(|port| (0, (source.to, source.to_port), (switch, port))));
        }
    }
    waits
}

pub(crate) fn has_cycle(mut waits: BTreeSet<Wait>) -> bool {
    loop {
        let waiting = BTreeSet::from_iter(waits.iter().map(|&(vl, egress, _)| (vl, egress)));
        let count = waits.len();
        waits.retain(|&(vl, _, awaited)| waiting.contains(&(vl, awaited)));
        if waits.len() == count {
            return count > 0;
        }
    }
}

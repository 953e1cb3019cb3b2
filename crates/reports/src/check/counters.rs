//! Finds links whose counters are above their thresholds or whose traps report errors, and counters that are not read.

use std::collections::BTreeMap;

use weft_api::finding::{Finding, FindingKind};
use weft_fabric::Endpoint;
use weft_mad::{Lid, PortNum};
use weft_perfmgr::{CounterReport, Symptom};
use weft_subnet::Snapshot;

use super::grouped;
use crate::naming::Names;
use crate::symptoms::AffectedLink;

pub(super) fn find(report: &CounterReport, subnet: &Snapshot, names: &Names<'_>) -> Vec<Finding> {
    let of_link = |link: AffectedLink| {
        let kind = match link.symptom {
            Symptom::LinkErrors => FindingKind::LinkErrors,
            Symptom::Discards => FindingKind::Discards,
            Symptom::Congestion => FindingKind::Congestion,
        };
        kind.warning(link.sentence(), link.ends)
    };
    // A silent node has a finding of its own.
    let faults = report.pma_faults.iter().filter_map(|(key, fault)| {
        let port = key.find(names.topology).filter(|port| !subnet.unmanaged.contains(port))?;
        Some((format!("the PMA {fault}, so errors may go unseen"), port))
    });
    let links = AffectedLink::all(report, names).into_iter().map(of_link);
    links.chain(grouped(FindingKind::CountersUnread, names, faults)).collect()
}

/// An excluded ISL is left to its own finding. Of an HCA, only the port that has the trap's LID counts.
pub(super) fn of_traps(unhealthy: &[(Lid, PortNum)], subnet: &Snapshot, names: &Names<'_>) -> Vec<Finding> {
    let topology = &subnet.topology;
    if unhealthy.is_empty() {
        return Vec::new();
    }
    let by_lid =
        BTreeMap::from_iter(topology.endpoints().filter_map(|Endpoint { port, lids, .. }| Some((lids?.base(), port))));
    let ports = unhealthy.iter().filter_map(|(lid, number)| {
        let source = *by_lid.get(lid)?;
        let node = topology.node(source.node);
        let port = if node.is_switch() { node.has_port(*number).then(|| source.node.port(*number))? } else { source };
        Some((port, topology.peer(port)?)).filter(|_| subnet.excluded_links.isl_at(topology, port).is_none())
    });
    let finding = |ends| {
        let [near, far] = <[_; 2]>::from(ends).map(|end| names.port(end));
        FindingKind::LinkErrors.warning(format!("{near} <-> {far} has errors: {near} keeps sending traps"), [near, far])
    };
    BTreeMap::from_iter(ports).into_iter().map(finding).collect()
}

//! Finds routes that can deadlock. Only an engine that the operator has named can produce them.

use weft_api::finding::{Finding, FindingKind};
use weft_fabric::SwitchGraph;
use weft_routing::{Flaw, Traffic, verify};
use weft_subnet::Snapshot;
use weft_text::listed;

use crate::naming::Names;

const PORTS_LISTED: usize = 8;

pub(super) fn find(subnet: &Snapshot, names: &Names<'_>) -> Option<Finding> {
    let Snapshot { topology, routes, .. } = subnet;
    if routes.verified.get().is_some() || routes.engine.is_none() {
        return None;
    }
    let graph = &SwitchGraph::new(topology);
    of_flaw(&verify(graph, &subnet.destinations(graph), routes).err()?, names)
}

/// `None` unless the flaw is a credit loop.
pub(crate) fn of_flaw(flaw: &Flaw, names: &Names<'_>) -> Option<Finding> {
    let Flaw::CreditLoop { vl, traffic, cycle } = flaw else { return None };
    let topology = names.topology;
    let egress_ports = cycle
        .0
        .iter()
        .filter_map(|egress_port| Some(names.port(topology.find(egress_port.guid)?.port(egress_port.number))));
    let egress_ports = Vec::from_iter(egress_ports);
    let list = listed(&egress_ports, PORTS_LISTED);
    let message = format!("{traffic} form a credit loop on VL {vl} through {list}; those of the engine auto do not");
    let report = if *traffic == Traffic::Hcas { FindingKind::critical } else { FindingKind::warning };
    Some(report(FindingKind::CreditLoop, message, egress_ports))
}

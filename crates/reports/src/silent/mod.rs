//! Silent nodes: those that stay in the subnet because their links are Active, although their SMAs do not answer.

use std::collections::{BTreeMap, BTreeSet};

use weft_fabric::{NodeId, PortRef, Topology};
use weft_subnet::{FailedLink, Snapshot};
use weft_text::{counted, listed};

use crate::naming::Names;

const PORTS_LISTED: usize = 4;

/// Each silent node, with the ports at the SM's side of its failed links.
pub(crate) fn nodes(topology: &Topology, failed_links: &[FailedLink]) -> BTreeMap<NodeId, Vec<PortRef>> {
    let mut nodes = BTreeMap::<_, Vec<_>>::new();
    for link in failed_links {
        if let Some(far) = topology.peer(link.egress_port) {
            nodes.entry(far.node).or_default().push(link.egress_port);
        }
    }
    nodes
}

/// What being silent means for a node.
pub(crate) fn explain(topology: &Topology, node: NodeId) -> &'static str {
    if topology.node(node).is_switch() {
        "its SMA does not answer; it still forwards on the tables that it holds"
    } else {
        "its SMA does not answer; it keeps its routes, paths and groups"
    }
}

/// The silent nodes of a snapshot, and the end ports behind them.
pub(crate) struct Silence<'a> {
    subnet: &'a Snapshot,
    nodes: BTreeMap<NodeId, Vec<PortRef>>,
}

impl<'a> Silence<'a> {
    pub(crate) fn of(subnet: &'a Snapshot) -> Self {
        Self { subnet, nodes: nodes(&subnet.topology, &subnet.failed_links) }
    }

    /// A message for each silent node and one for all end ports behind them, each with the ports that it is about.
    pub(crate) fn faults(&self, names: &Names<'_>) -> Vec<(String, BTreeSet<PortRef>)> {
        let Snapshot { topology, unmanaged, .. } = self.subnet;
        let mut faults = Vec::from_iter(self.nodes.iter().map(|(&node, egress_ports)| {
            let own_ports = topology.end_ports_of(node).filter(|port| unmanaged.contains(port));
            (self.describe(names, node), own_ports.chain(egress_ports.iter().copied()).collect())
        }));
        let behind = BTreeSet::from_iter(unmanaged.iter().copied().filter(|port| !self.nodes.contains_key(&port.node)));
        if !behind.is_empty() {
            let count = counted(behind.len(), "port");
            let ports = listed(&Vec::from_iter(behind.iter().map(|&port| names.port(port))), PORTS_LISTED);
            faults
                .push((format!("No SMP reaches {count} behind a silent switch, but the routes stay: {ports}"), behind));
        }
        faults
    }

    /// Why the state of `port` is only the last that was read, if it is.
    pub(crate) fn note(&self, names: &Names<'_>, port: PortRef) -> Option<String> {
        let Snapshot { topology, unmanaged, .. } = self.subnet;
        if !unmanaged.contains(&topology.end_port_of(port)) {
            None
        } else if self.nodes.contains_key(&port.node) {
            Some(self.describe(names, port.node))
        } else {
            Some(format!("no SMP reaches {}, which is behind a silent switch", names.node(port.node)))
        }
    }

    /// As [`Self::note`], for the link at `port`. A silent end counts before one that is behind a silent switch.
    pub(crate) fn note_on_link(&self, names: &Names<'_>, port: PortRef) -> Option<String> {
        let mut ends = [port, self.subnet.topology.peer(port)?];
        ends.sort_by_key(|end| !self.nodes.contains_key(&end.node));
        ends.into_iter().find_map(|end| self.note(names, end))
    }

    fn describe(&self, names: &Names<'_>, node: NodeId) -> String {
        format!("{} is silent: {}", names.node(node), explain(&self.subnet.topology, node))
    }
}

#[cfg(test)]
mod tests;

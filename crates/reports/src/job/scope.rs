//! Decides which findings of the fabric concern a job.

use std::collections::BTreeSet;

use weft_api::finding::{Finding, FindingKind};
use weft_fabric::{NodeId, PortRef, Topology};

pub(super) struct Scope<'a> {
    /// Includes what is missing.
    whole: &'a Topology,
    present: &'a Topology,
    /// Both ends of the hosts' links, and of the ISLs that their routes cross.
    ports: BTreeSet<PortRef>,
    /// The switches that the hosts are cabled to.
    leaves: BTreeSet<NodeId>,
    /// Those of them that send the job's packets over ISLs.
    sending_leaves: BTreeSet<NodeId>,
}

impl<'a> Scope<'a> {
    pub(super) fn new(whole: &'a Topology, present: &'a Topology, host_ports: &[PortRef], isls: &[PortRef]) -> Self {
        let ports = host_ports.iter().chain(isls).flat_map(|&port| [Some(port), whole.peer(port)]).flatten().collect();
        let leaves = BTreeSet::from_iter(host_ports.iter().filter_map(|&port| Some(whole.peer(port)?.node)));
        let sending_leaves = isls.iter().map(|port| port.node).filter(|switch| leaves.contains(switch)).collect();
        Self { whole, present, ports, leaves, sending_leaves }
    }

    pub(super) fn includes(&self, finding: &Finding) -> bool {
        let mut ports = finding.ports.iter().filter_map(|port| port.key().find(self.whole));
        ports.any(|port| self.ports.contains(&port) || self.is_loss(finding.kind, port))
    }

    /// Whether the finding says that one of the job's leaves is missing, or has lost an ISL.
    fn is_loss(&self, kind: FindingKind, port: PortRef) -> bool {
        use FindingKind::{DisabledPort, FlappingLink, MissingCable, MissingNode};
        let is_missing_leaf = self.leaves.contains(&port.node) && self.present.get(port.node).is_none();
        let is_uplink = self.sending_leaves.contains(&port.node) && self.whole.is_isl(port);
        matches!(kind, MissingNode | MissingCable | FlappingLink | DisabledPort) && (is_missing_leaf || is_uplink)
    }
}

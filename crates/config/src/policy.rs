//! The contents of the policy files: partitions, the QoS policy, prefix routes and node names.

use std::path::PathBuf;

use crate::{NodeNames, Partitions, PrefixRoutes, QosPolicy};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Policy {
    pub partitions: Partitions,
    pub qos: QosPolicy,
    pub prefix_routes: PrefixRoutes,
    pub node_names: NodeNames,
    /// The files that were looked for and found. A reload must find them again.
    pub found_files: Vec<PathBuf>,
}

impl Policy {
    /// A few log lines that say how `fresh` differs.
    pub fn changes_to(&self, fresh: &Self) -> Vec<String> {
        let mut lines = self.partitions.changes_to(&fresh.partitions);
        let others = [
            ("the QoS policy", self.qos != fresh.qos),
            ("the prefix routes", self.prefix_routes != fresh.prefix_routes),
            ("the node names", self.node_names != fresh.node_names),
        ];
        lines.extend(others.iter().filter(|(_, differs)| *differs).map(|(part, _)| format!("{part} changed")));
        lines
    }
}

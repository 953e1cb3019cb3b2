//! Hosts and their rails. The HCA `node7 mlx5_0` is in the host `node7`, and on the rail `mlx5_0`.

use std::collections::{BTreeMap, BTreeSet};

use weft_fabric::lookup::{host_name, without_domain};
use weft_fabric::{Node, PortRef, Topology};
use weft_mad::NodeType;

/// The cabled HCA ports of each host, by the host's name in lower case and without its domain.
pub(crate) struct Hosts(BTreeMap<String, BTreeSet<PortRef>>);

impl Hosts {
    /// A host is known by its HCAs' descriptions, and by their names in the node name map.
    pub(crate) fn new(topology: &Topology) -> Self {
        let mut hosts: BTreeMap<String, BTreeSet<PortRef>> = BTreeMap::new();
        for (id, node) in topology.nodes().filter(|(_, node)| !node.is_switch()) {
            for label in [node.description].into_iter().chain(node.mapped_name) {
                let host = without_domain(host_name(label.to_string().trim())).to_lowercase();
                hosts.entry(host).or_default().extend(topology.links_of(id).map(|(port, _)| port));
            }
        }
        Self(hosts)
    }

    pub(crate) fn ports_of(&self, host: &str) -> Option<&BTreeSet<PortRef>> {
        self.0.get(&without_domain(host).to_lowercase())
    }
}

/// The name of an HCA's host, without its domain. `None` while the HCA has its maker's description, and for a name that
/// no host could have.
pub(crate) fn host_of(node: &Node) -> Option<String> {
    let label = node.name().to_string();
    let host = without_domain(host_name(label.trim()));
    let is_set = !label.contains("Mellanox Technologies") && host != "localhost";
    (node.info.node_type() == NodeType::ChannelAdapter && is_set && is_plain_word(host)).then(|| host.to_owned())
}

/// Whether the text means only itself in a hostlist, a configuration file or a shell.
pub(crate) fn is_plain_word(text: &str) -> bool {
    text.starts_with(|it: char| it.is_ascii_alphanumeric())
        && text.chars().all(|it| it.is_ascii_alphanumeric() || "-_".contains(it))
}

/// Such as `mlx5_0`, or `mlx4_0:2` for a second port.
pub(crate) fn rail_of(topology: &Topology, port: PortRef) -> String {
    let label = topology.node(port.node).name().to_string();
    match (label.trim().split_once(' ').map(|(_, device)| device.trim()), port.number.0) {
        (Some(device), 1) => device.to_owned(),
        (Some(device), number) => format!("{device}:{number}"),
        (None, number) => format!("port {number}"),
    }
}

/// The endpoint in a switch that computes SHARP's reductions.
pub(crate) fn is_aggregation_node(node: &Node) -> bool {
    !node.is_switch() && node.description.to_string().trim().ends_with("Aggregation Node")
}

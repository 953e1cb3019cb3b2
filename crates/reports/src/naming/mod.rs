//! What the operator calls nodes and ports. Every name that `weft` prints can be given back to it.

mod find;
pub(crate) mod hosts;
mod name_counts;

use std::borrow::Cow;
use std::collections::BTreeSet;

pub use find::{Address, NameError, Named};
pub use name_counts::NameCounts;
use weft_api::names::{GuidText, NodeName, PortName, short_name};
use weft_fabric::{Endpoint, NodeId, PortRef, Topology};
use weft_text::natural_key;

/// The names of one topology's nodes. [`Names::new`] looks at every node.
pub struct Names<'a> {
    pub topology: &'a Topology,
    name_counts: Cow<'a, NameCounts>,
}

impl<'a> Names<'a> {
    pub fn new(topology: &'a Topology) -> Self {
        let mut name_counts = NameCounts::default();
        name_counts.follow(&Topology::default(), topology);
        Self { topology, name_counts: Cow::Owned(name_counts) }
    }

    /// The name from the node name map, or else the description, made safe to print. The GUID follows a name that is
    /// shared, as those of unmanaged switches are, or that could be read as an address or a port.
    pub fn name(&self, id: NodeId) -> String {
        let node = self.topology.node(id);
        match node.name().to_string().trim() {
            "" => node.guid().to_string(),
            name if self.name_counts.is_shared(node) || find::is_misleading(&short_name(name)) => {
                format!("{name} ({})", node.guid())
            }
            name => name.into(),
        }
    }

    pub fn node(&self, id: NodeId) -> NodeName {
        NodeName { node: self.name(id), node_guid: GuidText(self.topology.node(id).guid()) }
    }

    pub fn port(&self, port: PortRef) -> PortName {
        let NodeName { node, node_guid } = self.node(port.node);
        PortName::new(node, node_guid, port.number.0)
    }

    /// A virtual port has the name of its physical port, and its index.
    pub fn endpoint(&self, endpoint: Endpoint<'_>) -> PortName {
        PortName { virtual_port: endpoint.vport.map(|vport| vport.index.0), ..self.port(endpoint.port) }
    }

    /// Sorts switches first, and then by name, with `H2` before `H10`.
    pub fn sort(&self, nodes: &mut [NodeId]) {
        nodes.sort_by_cached_key(|&id| (!self.topology.node(id).is_switch(), natural_key(&self.name(id))));
    }

    pub fn sorted_nodes(&self) -> Vec<NodeId> {
        let mut nodes: Vec<NodeId> = self.topology.nodes().map(|(id, _)| id).collect();
        self.sort(&mut nodes);
        nodes
    }

    /// Each link once, starting from the end that sorts first.
    pub fn sorted_links(&self) -> Vec<(PortRef, PortRef)> {
        self.sorted_links_where(|_, _| true)
    }

    /// The links that are wanted from either end. Sorting takes most of the time, so only their nodes are sorted.
    pub fn sorted_links_where(&self, is_wanted: impl Fn(PortRef, PortRef) -> bool) -> Vec<(PortRef, PortRef)> {
        let wanted = self.topology.links().filter(|&(near, far)| is_wanted(near, far));
        let mut unlisted = BTreeSet::from_iter(wanted.map(|(near, far)| (near.min(far), near.max(far))));
        let nodes = BTreeSet::from_iter(unlisted.iter().flat_map(|(one, other)| [one.node, other.node]));
        let mut nodes = Vec::from_iter(nodes);
        self.sort(&mut nodes);
        let links = nodes.into_iter().flat_map(|id| self.topology.links_of(id));
        links.filter(|&(near, far)| unlisted.remove(&(near.min(far), near.max(far)))).collect()
    }

    /// The nodes that a listing is to show, sorted: all of them, or those that `wanted` names.
    pub fn select(&self, wanted: Option<&str>) -> Result<Vec<NodeId>, NameError> {
        let Some(text) = wanted else { return Ok(self.sorted_nodes()) };
        let mut nodes: Vec<NodeId> = self.find(text)?.into_iter().map(Named::node).collect();
        self.sort(&mut nodes);
        nodes.dedup();
        Ok(nodes)
    }
}

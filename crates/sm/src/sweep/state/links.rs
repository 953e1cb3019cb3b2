//! Views of the links that several stages need, updated incrementally: the switch graph and the inactive links.

use std::collections::BTreeSet;
use std::sync::Arc;

use weft_fabric::{Endpoint, NodeId, PortRef, SwitchGraph};
use weft_mad::{Guid, PortNum, PortState};

use super::SweepState;
use crate::sweep::change_tracking::{ChangeCursor, EndpointCache};
use crate::sweep::model::Link;

/// Everything about a switch that the switch graph depends on.
#[derive(Clone, Debug, PartialEq)]
struct Vertex {
    guid: Guid,
    port_count: u8,
    /// The port number, far end and rate of each ISL.
    isls: Arc<[(PortNum, PortRef, u32)]>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct LinkViews {
    vertices: EndpointCache<Vertex>,
    graph: Arc<SwitchGraph>,
    states: ChangeCursor,
    /// The node at one end of each link that was not Active.
    inactive: BTreeSet<NodeId>,
}

impl SweepState {
    /// The graph of switches and ISLs. Returns the same `Arc` until a switch or ISL changes.
    pub(crate) fn switch_graph(&mut self) -> Arc<SwitchGraph> {
        let topology = self.model.topology();
        let vertex = |Endpoint { port, .. }: Endpoint<'_>| {
            let switch = Some(topology.node(port.node)).filter(|node| node.is_switch())?;
            let isls = topology.links_of(port.node).filter(|(_, far)| topology.node(far.node).is_switch());
            let isls = isls.map(|(near, far)| (near.number, far, topology.rate(near).megabits())).collect();
            Some(Vertex { guid: switch.guid(), port_count: switch.info.port_count(), isls })
        };
        let changes = self.links.vertices.refresh(topology, (), vertex);
        if !changes.is_empty() {
            self.links.graph = Arc::new(SwitchGraph::new(topology));
        }
        self.links.graph.clone()
    }

    /// The links between managed ports that are not Active, each listed once.
    /// An enhanced port 0 counts as a link to itself.
    pub(crate) fn inactive_links(&mut self) -> Vec<Link> {
        let mut nodes = std::mem::take(&mut self.links.inactive);
        nodes.extend(self.links.states.advance(self.model.topology(), ()));
        nodes.retain(|&id| self.topology().get(id).is_some());
        let mut links: Vec<Link> = nodes.into_iter().flat_map(|id| self.inactive_links_of(id)).collect();
        links.retain(|&(one, other)| self.is_managed(one) && self.is_managed(other));
        links.sort_unstable();
        links.dedup();
        links.shrink_to_fit();
        self.links.inactive = links.iter().map(|(one, _)| one.node).collect();
        links
    }

    /// Whether an ISL that routes may use is not Active yet.
    pub(crate) fn has_new_isl(&mut self) -> bool {
        let links = self.inactive_links();
        let is_new =
            |(one, other): Link| self.topology().is_isl(one) && one.node != other.node && !self.is_excluded(one);
        links.into_iter().any(is_new)
    }

    /// Whether an ISL that routes may use is not Active because of a failure in this pass.
    pub(crate) fn has_failed_isl(&mut self) -> bool {
        let links = self.inactive_links();
        let has_failed = |port| self.health.failures.failed_in_this_pass(port) && !self.is_excluded(port);
        links.into_iter().any(|(one, other)| self.topology().is_isl(one) && (has_failed(one) || has_failed(other)))
    }

    fn inactive_links_of(&self, id: NodeId) -> impl Iterator<Item = Link> {
        let port0 = Some(id.port(PortNum::MANAGEMENT))
            .filter(|&it| self.is_enhanced_port0(it))
            .filter(|&it| self.info(it).state().is_up());
        let links = self.topology().links_of(id).map(|(near, far)| (near.min(far), near.max(far)));
        links.chain(port0.map(|port| (port, port))).filter(|&link| self.lowest_state(link) != PortState::Active)
    }
}

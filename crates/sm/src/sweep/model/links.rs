//! Views of the links that several phases need, updated incrementally: the switch graph and the inactive links.

use std::collections::BTreeSet;
use std::sync::Arc;

use weft_fabric::{NodeId, PortKey, PortRef, SwitchGraph};
use weft_mad::{Guid, Mtu, PortNum, PortState, VlCount};

use super::SubnetModel;
use crate::sweep::change_tracking::{ChangeCursor, PortCache};

pub(crate) type Link = (PortRef, PortRef);

/// Everything about a switch that the switch graph depends on.
#[derive(Clone, Debug, PartialEq)]
struct Vertex {
    guid: Guid,
    port_count: u8,
    /// The port number, far end and rate of each ISL.
    isls: Arc<[(PortNum, PortRef, u32)]>,
}

#[derive(Debug, Default)]
pub(crate) struct LinkViews {
    vertices: PortCache<Vertex>,
    graph: Arc<SwitchGraph>,
    states: ChangeCursor,
    /// The node at one end of each link that was not Active.
    inactive: BTreeSet<NodeId>,
}

impl SubnetModel {
    /// The graph of switches and ISLs. Returns the same `Arc` until a switch or ISL changes.
    pub(crate) fn switch_graph(&mut self) -> Arc<SwitchGraph> {
        let topology = &self.topology;
        let vertex = |port: PortRef| {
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

    /// The links that are not Active, each listed once. An enhanced port 0 counts as a link to itself.
    pub(crate) fn inactive_links(&mut self) -> Vec<Link> {
        let mut nodes = std::mem::take(&mut self.links.inactive);
        nodes.extend(self.links.states.advance(&self.topology, ()));
        nodes.retain(|&id| self.topology.get(id).is_some());
        let mut links: Vec<Link> = nodes.into_iter().flat_map(|id| self.inactive_links_of(id)).collect();
        links.sort_unstable();
        links.dedup();
        links.shrink_to_fit();
        self.links.inactive = links.iter().map(|(one, _)| one.node).collect();
        links
    }

    /// Whether an ISL that routes may use is not Active yet.
    pub(crate) fn has_new_isl(&mut self) -> bool {
        let links = self.inactive_links();
        let is_new = |(one, other): Link| self.topology.is_isl(one) && one.node != other.node && !self.is_excluded(one);
        links.into_iter().any(is_new)
    }

    pub(crate) fn lowest_state(&self, (one, other): Link) -> PortState {
        self.info(one).state().min(self.info(other).state())
    }

    /// The largest MTU and VL count that both ends of this port's link support.
    pub(crate) fn link_capacity(&self, port: PortRef) -> Option<(Mtu, VlCount)> {
        let near = self.info(port);
        let far = self.info(self.topology.peer(port)?);
        let vls = near.vl_cap().min(far.vl_cap()).clamp(VlCount::ONE, VlCount::FIFTEEN);
        Some((near.valid_mtu_cap().min(far.valid_mtu_cap()), vls))
    }

    /// Identifies a link by one end, the same from both sides. The HCA's end is preferred, so that the name follows an
    /// HCA that moves to another switch port.
    pub(crate) fn link_name(&self, port: PortRef) -> PortKey {
        let named = |port| (self.is_switch(port), self.cable_end(port));
        named(port).min(named(self.topology.peer(port).unwrap_or(port))).1
    }

    fn inactive_links_of(&self, id: NodeId) -> impl Iterator<Item = Link> {
        let is_enhanced = |&port: &PortRef| self.is_switch(port) && !self.is_base_port0(port);
        let port0 = Some(id.port(PortNum::MANAGEMENT)).filter(is_enhanced).filter(|&it| self.info(it).state().is_up());
        let links = self.topology.links_of(id).map(|(near, far)| (near.min(far), near.max(far)));
        links.chain(port0.map(|port| (port, port))).filter(|&link| self.lowest_state(link) != PortState::Active)
    }
}

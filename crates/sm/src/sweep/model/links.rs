//! Views of the cables that several phases need, kept up to date at the cost of what has changed.

use std::collections::BTreeSet;
use std::sync::Arc;

use weft_fabric::{NodeId, PortRef, SwitchGraph};
use weft_mad::{Guid, Mtu, PortNum, PortState, VirtualLanes};

use super::Known;
use crate::keys::CableEnd;
use crate::sweep::change_tracking::{Bookmark, Watch};

pub type Link = (PortRef, PortRef);

/// All that the graph takes from a switch.
#[derive(Clone, Debug, PartialEq)]
struct Vertex {
    guid: Guid,
    port_count: u8,
    /// Each with its far end and its rate.
    trunks: Arc<[(PortNum, PortRef, u32)]>,
}

#[derive(Debug, Default)]
pub struct Links {
    vertices: Watch<Vertex>,
    graph: Arc<SwitchGraph>,
    states: Bookmark,
    /// One end of each link that was not Active.
    inactive: BTreeSet<NodeId>,
}

impl Known {
    /// The same one, until a switch or trunk changes.
    pub fn switch_graph(&mut self) -> Arc<SwitchGraph> {
        let topology = &self.topology;
        let vertex = |port: PortRef| {
            let switch = Some(topology.node(port.node)).filter(|node| node.is_switch())?;
            let trunks = topology.links_of(port.node).filter(|(_, far)| topology.node(far.node).is_switch());
            let trunks = trunks.map(|(near, far)| (near.number, far, topology.rate(near).megabits())).collect();
            Some(Vertex { guid: switch.guid(), port_count: switch.info.port_count(), trunks })
        };
        if !self.links.vertices.refresh(topology, (), vertex).is_empty() {
            self.links.graph = Arc::new(SwitchGraph::new(topology));
        }
        self.links.graph.clone()
    }

    /// Each cable once, and each enhanced port 0 as a link to itself.
    pub fn inactive_links(&mut self) -> Vec<Link> {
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

    /// Whether a trunk that routes may use is not Active yet.
    pub fn has_new_trunk(&mut self) -> bool {
        let links = self.inactive_links();
        let is_new = |(one, other): Link| self.is_trunk(one) && one.node != other.node && !self.is_kept_out(one);
        links.into_iter().any(is_new)
    }

    pub fn lowest_state(&self, (one, other): Link) -> PortState {
        self.info(one).state().min(self.info(other).state())
    }

    /// The most that both ends of this port's link can run.
    pub fn link_capacity(&self, port: PortRef) -> Option<(Mtu, VirtualLanes)> {
        let (near, far) = (self.info(port), self.info(self.topology.peer(port)?));
        let vls = near.vl_cap().min(far.vl_cap()).clamp(VirtualLanes::ONE, VirtualLanes::FIFTEEN);
        Some((near.valid_mtu_cap().min(far.valid_mtu_cap()), vls))
    }

    /// One end of this port's link, the same from both. It is the host's, so a host is known on another cable too.
    pub fn link_name(&self, port: PortRef) -> CableEnd {
        let named = |port| (self.is_switch(port), self.cable_end(port));
        named(port).min(named(self.topology.peer(port).unwrap_or(port))).1
    }

    pub fn is_trunk(&self, port: PortRef) -> bool {
        self.is_switch(port) && self.topology.peer(port).is_some_and(|far| self.is_switch(far))
    }

    fn inactive_links_of(&self, id: NodeId) -> impl Iterator<Item = Link> {
        let is_enhanced = |&port: &PortRef| self.is_switch(port) && !self.is_base_port0(port);
        let port0 = Some(id.port(PortNum::MANAGEMENT)).filter(is_enhanced).filter(|&it| self.info(it).state().is_up());
        let cables = self.topology.links_of(id).map(|(near, far)| (near.min(far), near.max(far)));
        cables.chain(port0.map(|port| (port, port))).filter(|&link| self.lowest_state(link) != PortState::Active)
    }
}

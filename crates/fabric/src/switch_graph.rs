//! The switches of a topology and their inter-switch links (ISLs), in the dense form that routing works on.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use weft_mad::{Guid, PortNum};

use crate::{NodeId, PortRef, Topology};

/// A switch's index, in GUID order, among the switches of one graph and of the LFTs made for that graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct SwitchId(pub u16);

impl SwitchId {
    pub fn index(self) -> usize {
        self.0.into()
    }
}

/// An inter-switch link, seen from one end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Isl {
    pub port: PortNum,
    pub to: SwitchId,
    pub to_port: PortNum,
    pub megabits: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SwitchGraph {
    guids: Arc<[Guid]>,
    nodes: Vec<NodeId>,
    port_counts: Vec<u8>,
    isls: Vec<Vec<Isl>>,
}

impl SwitchGraph {
    /// Omits links from a switch to itself, which no route can use.
    pub fn new(topology: &Topology) -> Self {
        let nodes: Vec<NodeId> = topology.switches().map(|(id, _)| id).collect();
        let mut ranks = vec![None; topology.slot_count()];
        for (rank, node) in (0..=u16::MAX).zip(&nodes) {
            ranks[node.index()] = Some(SwitchId(rank));
        }
        let isls_of = |&node: &NodeId| {
            let isls = topology.links_of(node).filter(|(_, peer)| peer.node != node).filter_map(|(port, peer)| {
                let to = ranks[peer.node.index()]?;
                Some(Isl { port: port.number, to, to_port: peer.number, megabits: topology.rate(port).megabits() })
            });
            isls.collect()
        };
        let guids = nodes.iter().map(|&node| topology.node(node).guid()).collect();
        let port_counts = nodes.iter().map(|&node| topology.node(node).info.port_count()).collect();
        Self { guids, port_counts, isls: nodes.iter().map(isls_of).collect(), nodes }
    }

    /// The same switches with fewer ISLs. `is_omitted` must give the same result for both ends of an ISL.
    pub fn without(mut self, is_omitted: impl Fn(PortRef) -> bool) -> Self {
        for (node, isls) in self.nodes.iter().zip(&mut self.isls) {
            isls.retain(|isl| !is_omitted(node.port(isl.port)));
        }
        self
    }

    /// Whether this graph has the ISL that `switch` has in `other`, between the same ports of the same switches.
    pub fn has_isl_of(&self, other: &Self, switch: SwitchId, isl: &Isl) -> bool {
        let ends = |graph: &Self, isl: &Isl| (isl.port, graph.guids[isl.to.index()], isl.to_port);
        let ours = self.find(other.guids[switch.index()]);
        ours.is_some_and(|ours| self.isls(ours).iter().any(|it| ends(self, it) == ends(other, isl)))
    }

    /// Whether this graph has every ISL of `other`.
    pub fn has_isls_of(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
            || other.switches().all(|switch| other.isls(switch).iter().all(|isl| self.has_isl_of(other, switch, isl)))
    }

    pub fn switch_count(&self) -> usize {
        self.nodes.len()
    }

    pub fn switches(&self) -> impl Iterator<Item = SwitchId> + Clone + use<> {
        (0..=u16::MAX).take(self.nodes.len()).map(SwitchId)
    }

    /// The switches' node GUIDs, sorted, and so indexed by [`SwitchId`].
    pub fn guids(&self) -> &Arc<[Guid]> {
        &self.guids
    }

    pub fn find(&self, node_guid: Guid) -> Option<SwitchId> {
        find_switch(&self.guids, node_guid)
    }

    pub fn node(&self, switch: SwitchId) -> NodeId {
        self.nodes[switch.index()]
    }

    pub fn port_count(&self, switch: SwitchId) -> u8 {
        self.port_counts[switch.index()]
    }

    /// The switch's ISLs, sorted by port.
    pub fn isls(&self, switch: SwitchId) -> &[Isl] {
        &self.isls[switch.index()]
    }
}

pub(crate) fn find_switch(sorted: &[Guid], node_guid: Guid) -> Option<SwitchId> {
    sorted.binary_search(&node_guid).ok().map(|rank| SwitchId(rank as u16))
}

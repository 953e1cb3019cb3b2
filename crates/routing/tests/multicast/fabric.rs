//! A topology that tests can damage, and that floods a packet as switches do.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use weft_fabric::{Isl, MulticastTree, NodeId, PortRef, SwitchGraph, SwitchId, Topology};
use weft_mad::{Guid, PortNum};
use weft_routing::multicast::{Member, SpanningTree};

#[derive(Clone, Debug)]
pub(crate) struct Fabric {
    pub topology: Topology,
    /// Ends of ISLs that may not carry multicast.
    pub unusable: BTreeSet<PortRef>,
}

impl Fabric {
    pub(crate) fn new(topology: Topology) -> Self {
        Self { topology, unusable: BTreeSet::new() }
    }

    pub(crate) fn span(&self, previous: &SpanningTree) -> SpanningTree {
        let graph = SwitchGraph::new(&self.topology);
        let is_usable = |switch: SwitchId, isl: &Isl| !self.unusable.contains(&graph.node(switch).port(isl.port));
        let has_hosts = Vec::from_iter(graph.switches().map(|switch| self.has_hosts(graph.node(switch))));
        SpanningTree::new(&graph, is_usable, &has_hosts, previous)
    }

    pub(crate) fn first_span(&self) -> SpanningTree {
        self.span(&SpanningTree::default())
    }

    /// The switches, in the order of their GUIDs.
    pub(crate) fn switches(&self) -> Vec<NodeId> {
        self.topology.switches().map(|(id, _)| id).collect()
    }

    pub(crate) fn guid(&self, node: NodeId) -> Guid {
        self.topology.node(node).guid()
    }

    pub(crate) fn has_hosts(&self, switch: NodeId) -> bool {
        self.topology.links_of(switch).any(|(_, peer)| !self.is_switch(peer))
    }

    /// The switch ports that hosts are cabled to.
    pub(crate) fn host_ports(&self) -> Vec<PortRef> {
        self.topology.links().filter(|&(_, peer)| !self.is_switch(peer)).map(|(port, _)| port).collect()
    }

    /// Every ISL, once from each end.
    pub(crate) fn isl_ports(&self) -> Vec<PortRef> {
        let isls = self.topology.links().filter(|&(port, peer)| self.is_switch(port) && self.is_switch(peer));
        isls.map(|(port, _)| port).collect()
    }

    pub(crate) fn own_ports(&self) -> Vec<PortRef> {
        self.switches().into_iter().map(|switch| switch.port(PortNum::MANAGEMENT)).collect()
    }

    pub(crate) fn member(&self, port: PortRef, receives: bool) -> Member {
        Member { switch: self.guid(port.node), port: port.number, receives }
    }

    /// The entries of a group that all of `ports` have joined in full.
    pub(crate) fn group(&self, tree: &SpanningTree, ports: &[PortRef]) -> BTreeSet<PortRef> {
        self.entries(&tree.prune(ports.iter().map(|&port| self.member(port, true))))
    }

    pub(crate) fn entries(&self, tree: &MulticastTree) -> BTreeSet<PortRef> {
        let node = |guid| self.topology.find(guid).unwrap();
        tree.iter().flat_map(|(guid, ports)| ports.iter().map(move |port| node(guid).port(port))).collect()
    }

    /// The number of usable ISLs to each switch that `start` can reach.
    pub(crate) fn hops(&self, start: NodeId) -> BTreeMap<NodeId, usize> {
        let mut hops = BTreeMap::from([(start, 0)]);
        let mut queue = VecDeque::from([start]);
        while let Some(switch) = queue.pop_front() {
            for (port, peer) in self.topology.links_of(switch) {
                if self.is_switch(peer) && self.is_usable(port, peer) && !hops.contains_key(&peer.node) {
                    hops.insert(peer.node, hops[&switch] + 1);
                    queue.push_back(peer.node);
                }
            }
        }
        hops
    }

    /// The ports by which a packet that enters at `sender` leaves the fabric, each with the ISLs that it crossed.
    /// Panics if it crosses an unusable ISL or comes to a switch twice.
    pub(crate) fn flood(&self, entries: &BTreeSet<PortRef>, sender: PortRef) -> BTreeMap<PortRef, usize> {
        let mut delivered = BTreeMap::new();
        let mut visited = BTreeSet::new();
        let mut arrivals = vec![(sender, 0)];
        while let Some((arrival, crossed)) = arrivals.pop() {
            assert!(visited.insert(arrival.node), "a second copy came to {arrival:?}");
            let egresses = entries.range(arrival.node.port(PortNum(0))..=arrival.node.port(PortNum(u8::MAX)));
            for &egress in egresses.filter(|&&egress| egress != arrival) {
                if let Some(peer) = self.topology.peer(egress).filter(|&peer| self.is_switch(peer)) {
                    assert!(self.is_usable(egress, peer), "the ISL at {egress:?} is not usable");
                    arrivals.push((peer, crossed + 1));
                } else {
                    delivered.insert(egress, crossed);
                }
            }
        }
        delivered
    }

    fn is_switch(&self, port: PortRef) -> bool {
        self.topology.node(port.node).is_switch()
    }

    fn is_usable(&self, one: PortRef, other: PortRef) -> bool {
        !self.unusable.contains(&one) && !self.unusable.contains(&other)
    }
}

//! Multicast routing: one spanning tree, of which each group uses the part between its members.

mod component;
mod constrained;
mod prune;
mod root;
mod takeover;

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use component::{Component, Link};
pub(crate) use constrained::Detours;
pub use prune::Member;
use weft_fabric::{Isl, PortSet, SwitchGraph, SwitchId};
use weft_mad::{Guid, PortNum};

/// One spanning tree for each connected component of the graph. Every group's tree is a subtree of it, so no mix of
/// groups can loop.
///
/// Two values are equal when every switch has the same ISL to its parent. Cheap to clone.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SpanningTree {
    /// Sorted, and so indexed by [`SwitchId`].
    guids: Arc<[Guid]>,
    nodes: Arc<[TreeNode]>,
}

/// Where a switch is in its tree.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct TreeNode {
    root: SwitchId,
    depth: u16,
    uplink: Option<Uplink>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Uplink {
    port: PortNum,
    parent: SwitchId,
    parent_port: PortNum,
}

impl SpanningTree {
    /// Grows each tree breadth-first from a centre of the switches that have hosts, and keeps what it can of
    /// `previous`.
    ///
    /// `is_usable(switch, isl)` says whether that end of an ISL may carry multicast; both ends must. `has_hosts` is
    /// indexed by [`SwitchId`].
    pub fn new(
        graph: &SwitchGraph,
        is_usable: impl Fn(SwitchId, &Isl) -> bool,
        has_hosts: &[bool],
        previous: &Self,
    ) -> Self {
        let mut nodes = Vec::from_iter(graph.switches().map(|root| TreeNode { root, depth: 0, uplink: None }));
        for component in Component::split(graph, is_usable) {
            let guids = Vec::from_iter(component.switches.iter().map(|switch| graph.guids()[switch.index()]));
            let targets = Vec::from_iter((0..guids.len()).filter(|&at| has_hosts[component.switches[at].index()]));
            let root = root::choose(&component, &targets, previous.main_root(&guids));
            let was_uplink = |at: usize, link: &Link| previous.has_uplink(guids[at], link, guids[link.to]);
            grow(&component, root, was_uplink, &mut nodes);
        }
        Self { guids: graph.guids().clone(), nodes: nodes.into() }
    }

    /// The switch at the top of the tree that `switch` is in. Both are node GUIDs.
    pub fn root_of(&self, switch: Guid) -> Option<Guid> {
        self.find(switch).map(|switch| self.guid(self.node(switch).root))
    }

    /// For each switch of the graph that the tree was made for, the ports whose ISLs are on the tree.
    pub fn ports(&self) -> Vec<PortSet> {
        let mut ports = vec![PortSet::default(); self.nodes.len()];
        for (switch, up) in self.nodes.iter().enumerate().filter_map(|(at, node)| Some((at, node.uplink?))) {
            ports[switch].insert(up.port);
            ports[up.parent.index()].insert(up.parent_port);
        }
        ports
    }

    fn find(&self, guid: Guid) -> Option<SwitchId> {
        self.guids.binary_search(&guid).ok().map(|rank| SwitchId(rank as u16))
    }

    fn guid(&self, switch: SwitchId) -> Guid {
        self.guids[switch.index()]
    }

    fn node(&self, switch: SwitchId) -> TreeNode {
        self.nodes[switch.index()]
    }

    /// The index, in the sorted `switches`, of the root that has most of them below it. A spine that is coming up is a
    /// tree of its own at first, and must not take over the tree that it joins.
    fn main_root(&self, switches: &[Guid]) -> Option<usize> {
        let mut sizes = BTreeMap::<usize, usize>::new();
        for root in switches.iter().filter_map(|&switch| switches.binary_search(&self.root_of(switch)?).ok()) {
            *sizes.entry(root).or_default() += 1;
        }
        sizes.into_iter().max_by_key(|&(root, size)| (size, Reverse(root))).map(|(root, _)| root)
    }

    fn has_uplink(&self, switch: Guid, link: &Link, parent: Guid) -> bool {
        let uplink = self.find(switch).and_then(|switch| self.node(switch).uplink);
        uplink.is_some_and(|up| (up.port, self.guid(up.parent), up.parent_port) == (link.port, parent, link.to_port))
    }
}

/// Gives each switch of `component` an uplink that is on a shortest path to `root`.
fn grow(component: &Component, root: usize, was_uplink: impl Fn(usize, &Link) -> bool, nodes: &mut [TreeNode]) {
    let distances = component.distances_from(root);
    let mut nearest_first = Vec::from_iter(0..distances.len());
    nearest_first.sort_by_key(|&at| distances[at].hops);
    // The rate of the slowest ISL between each switch and the root.
    let mut rates = vec![u32::MAX; distances.len()];
    for at in nearest_first {
        let depth = distances[at].hops;
        let rate_by = |link: &Link| rates[link.to].min(link.megabits);
        let uplinks = component.links[at].iter().filter(|link| distances[link.to].hops < depth);
        let best_uplink = uplinks
            .max_by_key(|link| (was_uplink(at, link), rate_by(link), link.megabits, Reverse((link.to, link.port))));
        rates[at] = best_uplink.map_or(u32::MAX, rate_by);
        let uplink = best_uplink.map(|link| Uplink {
            port: link.port,
            parent: component.switches[link.to],
            parent_port: link.to_port,
        });
        nodes[component.switches[at].index()] = TreeNode { root: component.switches[root], depth, uplink };
    }
}

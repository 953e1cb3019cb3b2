//! Grows a spanning tree under constraints, such as forming no credit loop with the unicast routes.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use weft_fabric::{Isl, MulticastTree, SwitchGraph, SwitchId};

use super::{SpanningTree, TreeNode, Uplink};
use crate::channels::{Channel, Channels, PerChannel};

/// What becomes of an ISL of the previous tree when there is a shorter path to the root.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Detours {
    Keep,
    Shorten,
}

impl SpanningTree {
    /// Grows a tree from `root`, nearest switch first. `may_join(uplink, tree)` says whether a switch may join by that
    /// channel, given the channels of the tree so far. A switch that may join always does. `None` if some switch
    /// cannot join.
    pub(crate) fn grow_constrained(
        graph: &SwitchGraph,
        channels: &Channels,
        root: SwitchId,
        previous: &Self,
        detours: Detours,
        mut may_join: impl FnMut(Channel, &PerChannel<bool>) -> bool,
    ) -> Option<Self> {
        let was_on_tree = previous.channels(graph, channels);
        let mut tree = channels.each(false);
        let mut nodes = vec![None; graph.switch_count()];
        let mut candidates = BinaryHeap::new();
        let mut joining = Some((root, TreeNode { root, depth: 0, uplink: None }));
        while let Some((switch, node)) = joining.take() {
            nodes[switch.index()] = Some(node);
            candidates.extend(channels.entering(switch).map(|uplink| {
                let is_new = !was_on_tree[uplink];
                let order = (is_new && detours == Detours::Keep, node.depth, is_new, channels.inverse_rate[uplink]);
                Reverse((order, switch, uplink))
            }));
            while joining.is_none()
                && let Some(Reverse(((_, depth, ..), parent, channel))) = candidates.pop()
            {
                let child = channels.from(channel);
                let back = channels.reverse[channel];
                if nodes[child.index()].is_none() && may_join(channel, &tree) {
                    tree[channel] = true;
                    tree[back] = true;
                    let uplink = Uplink { port: channels.port[channel], parent, parent_port: channels.port[back] };
                    joining = Some((child, TreeNode { root, depth: depth + 1, uplink: Some(uplink) }));
                }
            }
        }
        Some(Self { guids: graph.guids().clone(), nodes: nodes.into_iter().collect::<Option<_>>()? })
    }

    /// A tree from the same root that prefers the ISLs of `found`, however long the paths become.
    pub fn with_isls_of(&self, graph: &SwitchGraph, found: &MulticastTree) -> Self {
        let is_found = |switch: SwitchId, isl: &Isl| {
            let ports = |switch: SwitchId| found.ports(graph.guids()[switch.index()]);
            ports(switch).contains(isl.port) || ports(isl.to).contains(isl.to_port)
        };
        let found_tree = Self::new(graph, is_found, &vec![false; graph.switch_count()], self);
        let channels = &Channels::new(graph);
        let grow_from = |root| Self::grow_constrained(graph, channels, root, &found_tree, Detours::Keep, |_, _| true);
        let grown = self.root_in(graph).and_then(grow_from);
        grown.unwrap_or_else(|| self.clone())
    }

    pub fn has_switches_of(&self, graph: &SwitchGraph) -> bool {
        self.guids == *graph.guids()
    }

    /// Whether the tree spans the graph, using only ISLs that are usable at both ends.
    pub fn fits(&self, graph: &SwitchGraph, is_usable: impl Fn(SwitchId, &Isl) -> bool) -> bool {
        let usable = |switch: SwitchId, port, to| {
            graph.isls(switch).iter().any(|it| (it.port, it.to) == (port, to) && is_usable(switch, it))
        };
        self.has_switches_of(graph)
            && graph.switches().all(|switch| {
                self.node(switch)
                    .uplink
                    .is_none_or(|up| usable(switch, up.port, up.parent) && usable(up.parent, up.parent_port, switch))
            })
    }

    /// The forest that remains if the tree keeps only the ISLs that are usable at both ends.
    pub fn restricted(&self, graph: &SwitchGraph, is_usable: impl Fn(SwitchId, &Isl) -> bool) -> Self {
        let channels = &Channels::new(graph);
        let is_on_tree = self.channels(graph, channels);
        let stays = |switch, isl: &Isl| {
            channels.at_port(switch, isl.port).is_some_and(|it| is_on_tree[it]) && is_usable(switch, isl)
        };
        Self::new(graph, stays, &vec![false; graph.switch_count()], self)
    }

    /// How many trees the forest has.
    pub fn component_count(&self) -> usize {
        self.nodes.iter().filter(|node| node.uplink.is_none()).count()
    }

    /// The same tree on another graph, which must be connected, with as few new ISLs as it needs.
    pub(crate) fn repaired(&self, graph: &SwitchGraph, channels: &Channels, root: SwitchId) -> Self {
        Self::grow_constrained(graph, channels, root, self, Detours::Keep, |_, _| true).expect("the graph is connected")
    }

    /// For each channel of the graph, whether its ISL is on the tree, which may have been made for another graph.
    pub(crate) fn channels(&self, graph: &SwitchGraph, channels: &Channels) -> PerChannel<bool> {
        let mut is_on_tree = channels.each(false);
        for (&guid, node) in self.guids.iter().zip(self.nodes.iter()) {
            if let Some(up) = node.uplink
                && let Some(channel) = graph.find(guid).and_then(|switch| channels.at_port(switch, up.port))
                && graph.guids()[channels.to[channel].index()] == self.guid(up.parent)
            {
                is_on_tree[channel] = true;
                is_on_tree[channels.reverse[channel]] = true;
            }
        }
        is_on_tree
    }

    /// Among the roots that are in the graph, the one that has most of the graph's switches below it.
    pub(crate) fn root_in(&self, graph: &SwitchGraph) -> Option<SwitchId> {
        self.main_root(graph.guids()).map(|at| SwitchId(at as u16))
    }
}

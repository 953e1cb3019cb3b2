//! A spanning tree that suits the unicast routes, so that the two together form no credit loop.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use weft_fabric::{MulticastTree, SwitchGraph, SwitchId, Trunk};

use super::{Place, SpanningTree, Uplink};
use crate::channels::{Channel, Channels, PerChannel};

/// What becomes of a trunk of the previous tree when there is a shorter way to the root.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Detours {
    Stay,
    Go,
}

impl SpanningTree {
    /// Grows from `root`, nearest first. `may_join(uplink, tree)` says whether a switch may join by that channel, given
    /// the channels of the tree so far. If so, it does. `None` if some switch cannot.
    pub(crate) fn following(
        (graph, channels): (&SwitchGraph, &Channels),
        root: SwitchId,
        (previous, detours): (&Self, Detours),
        mut may_join: impl FnMut(Channel, &PerChannel<bool>) -> bool,
    ) -> Option<Self> {
        let (was_on_tree, mut tree) = (previous.channels(graph, channels), channels.each(false));
        let mut places = vec![None; graph.switch_count()];
        let mut candidates = BinaryHeap::new();
        let mut joining = Some((root, Place { root, depth: 0, uplink: None }));
        while let Some((switch, place)) = joining.take() {
            places[switch.index()] = Some(place);
            candidates.extend(channels.entering(switch).map(|uplink| {
                let is_new = !was_on_tree[uplink];
                let order = (is_new && detours == Detours::Stay, place.depth, is_new, channels.slowness[uplink]);
                Reverse((order, switch, uplink))
            }));
            while joining.is_none()
                && let Some(Reverse(((_, depth, ..), parent, channel))) = candidates.pop()
            {
                let (child, back) = (channels.from(channel), channels.reverse[channel]);
                if places[child.index()].is_none() && may_join(channel, &tree) {
                    (tree[channel], tree[back]) = (true, true);
                    let uplink = Uplink { port: channels.port[channel], parent, parent_port: channels.port[back] };
                    joining = Some((child, Place { root, depth: depth + 1, uplink: Some(uplink) }));
                }
            }
        }
        Some(Self { guids: graph.guids().clone(), places: places.into_iter().collect::<Option<_>>()? })
    }

    /// With the trunks of `found` in place of its own, however long the ways that they make.
    pub fn with_trunks_of(&self, graph: &SwitchGraph, found: &MulticastTree) -> Self {
        let is_found = |switch: SwitchId, trunk: &Trunk| {
            let ports = |switch: SwitchId| found.ports(graph.guids()[switch.index()]);
            ports(switch).contains(trunk.port) || ports(trunk.to).contains(trunk.to_port)
        };
        let bare = Self::new(graph, is_found, &vec![false; graph.switch_count()], self);
        let fabric = (graph, &Channels::new(graph));
        let grown =
            self.root_in(graph).and_then(|root| Self::following(fabric, root, (&bare, Detours::Stay), |_, _| true));
        grown.unwrap_or_else(|| self.clone())
    }

    pub fn has_switches_of(&self, graph: &SwitchGraph) -> bool {
        self.guids == *graph.guids()
    }

    /// Whether it spans the graph, by trunks of which both ends are usable.
    pub fn fits(&self, graph: &SwitchGraph, is_usable: impl Fn(SwitchId, &Trunk) -> bool) -> bool {
        let usable = |switch: SwitchId, port, to| {
            graph.trunks(switch).iter().any(|it| (it.port, it.to) == (port, to) && is_usable(switch, it))
        };
        self.has_switches_of(graph)
            && graph.switches().all(|switch| {
                self.place(switch)
                    .uplink
                    .is_none_or(|up| usable(switch, up.port, up.parent) && usable(up.parent, up.parent_port, switch))
            })
    }

    /// The forest of those of its trunks that are usable at both ends.
    pub fn restricted(&self, graph: &SwitchGraph, is_usable: impl Fn(SwitchId, &Trunk) -> bool) -> Self {
        let channels = &Channels::new(graph);
        let is_on_tree = self.channels(graph, channels);
        let stays = |switch, trunk: &Trunk| {
            channels.at_port(switch, trunk.port).is_some_and(|it| is_on_tree[it]) && is_usable(switch, trunk)
        };
        Self::new(graph, stays, &vec![false; graph.switch_count()], self)
    }

    /// How many trees the forest has.
    pub fn part_count(&self) -> usize {
        self.places.iter().filter(|place| place.uplink.is_none()).count()
    }

    /// The same tree on another graph, which must be connected, with as few new trunks as it needs.
    pub(crate) fn repaired(&self, fabric: (&SwitchGraph, &Channels), root: SwitchId) -> Self {
        Self::following(fabric, root, (self, Detours::Stay), |_, _| true).expect("the graph is connected")
    }

    /// For each channel of the graph, whether its trunk is on the tree, which may have been made for another graph.
    pub(crate) fn channels(&self, graph: &SwitchGraph, channels: &Channels) -> PerChannel<bool> {
        let mut is_on_tree = channels.each(false);
        for (&guid, place) in self.guids.iter().zip(self.places.iter()) {
            if let Some(up) = place.uplink
                && let Some(channel) = graph.find(guid).and_then(|switch| channels.at_port(switch, up.port))
                && graph.guids()[channels.to[channel].index()] == self.guid(up.parent)
            {
                (is_on_tree[channel], is_on_tree[channels.reverse[channel]]) = (true, true);
            }
        }
        is_on_tree
    }

    /// The root that has most of the graph's switches below it, if that is one of them.
    pub(crate) fn root_in(&self, graph: &SwitchGraph) -> Option<SwitchId> {
        self.main_root(graph.guids()).map(|at| SwitchId(at as u16))
    }
}

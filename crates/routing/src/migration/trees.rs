//! A chain of spanning trees from one tree to another, in which the turns of two neighbours form no cycle.

use std::collections::BinaryHeap;

use weft_fabric::{SwitchGraph, SwitchId};

use super::turns::TurnSet;
use crate::channels::{Channel, Channels, PerChannel};
use crate::multicast::{Detours, SpanningTree};

/// A tree that spans the graph, as each switch's channel towards the root.
#[derive(Clone, PartialEq)]
pub(super) struct RootedTree {
    root: SwitchId,
    uplinks: Vec<Option<Channel>>,
}

impl RootedTree {
    /// The ISLs of `tree`, and as few `is_usable` others as it takes to reach every switch. `None` if they do not.
    pub(super) fn spanning(
        graph: &SwitchGraph,
        channels: &Channels,
        tree: &SpanningTree,
        root: SwitchId,
        is_usable: impl Fn(Channel) -> bool,
    ) -> Option<Self> {
        let was_on_tree = tree.channels(graph, channels);
        let may_join = |it, _: &PerChannel<bool>| was_on_tree[it] || is_usable(it);
        let whole = SpanningTree::grow_constrained(graph, channels, root, tree, Detours::Keep, may_join)?;
        let is_on_tree = whole.channels(graph, channels);
        let mut uplinks = vec![None; channels.switch_count()];
        let mut open = vec![root];
        while let Some(parent) = open.pop() {
            let own = uplinks[parent.index()];
            for downlink in channels.leaving(parent).filter(|&it| is_on_tree[it] && Some(it) != own) {
                uplinks[channels.to[downlink].index()] = Some(channels.reverse[downlink]);
                open.push(channels.to[downlink]);
            }
        }
        Some(Self { root, uplinks })
    }

    pub(super) fn for_multicast(&self, graph: &SwitchGraph, channels: &Channels) -> SpanningTree {
        let is_uplink = |it, _: &PerChannel<bool>| self.uplinks[channels.from(it).index()] == Some(it);
        SpanningTree::grow_constrained(graph, channels, self.root, &SpanningTree::default(), Detours::Keep, is_uplink)
            .expect("the uplinks lead every switch to the root")
    }

    pub(super) fn turns<'a>(&self, channels: &'a Channels) -> TurnSet<'a> {
        let mut is_on_tree = channels.each(false);
        for &uplink in self.uplinks.iter().flatten() {
            is_on_tree[uplink] = true;
            is_on_tree[channels.reverse[uplink]] = true;
        }
        TurnSet::of_tree(channels, &is_on_tree)
    }

    /// Each switch's egress on the tree's path to `target`.
    pub(super) fn towards(&self, channels: &Channels, target: SwitchId) -> Vec<Option<Channel>> {
        let mut egresses = self.uplinks.clone();
        egresses[target.index()] = None;
        for uplink in self.climb(channels, target) {
            egresses[channels.to[uplink].index()] = Some(channels.reverse[uplink]);
        }
        egresses
    }

    /// The next tree on the way to `goal`, which must have the same root. It has one more level of `goal` at least.
    ///
    /// The switches are ranked so that each is below its parents in this tree and in the next. The paths of both trees
    /// then climb and descend in one ranking, which rules out a cycle. A switch takes its uplink in `goal` unless it
    /// has to be ranked before that uplink's parent.
    pub(super) fn next_towards(&self, channels: &Channels, goal: &Self) -> Self {
        let mut next = self.clone();
        let mut is_ranked = vec![false; self.uplinks.len()];
        let mut ready = vec![self.root];
        // The switches whose present parent is ranked. The deepest in `goal` would wait longest, and so gives way.
        let mut waiting = BinaryHeap::new();
        while let Some(switch) = ready.pop().or_else(|| waiting.pop().map(|(_, switch)| switch)) {
            if std::mem::replace(&mut is_ranked[switch.index()], true) {
                continue;
            }
            for channel in channels.entering(switch) {
                let child = channels.from(channel);
                let uplinks = [self, goal].map(|tree| tree.uplinks[child.index()]);
                if is_ranked[child.index()] || !uplinks.contains(&Some(channel)) {
                    continue;
                }
                match uplinks.map(|uplink| uplink.is_some_and(|it| is_ranked[channels.to[it].index()])) {
                    [true, true] => {
                        next.uplinks[child.index()] = goal.uplinks[child.index()];
                        ready.push(child);
                    }
                    [true, false] => waiting.push((goal.climb(channels, child).count(), child)),
                    [false, _] => {}
                }
            }
        }
        next
    }

    fn climb(&self, channels: &Channels, from: SwitchId) -> impl Iterator<Item = Channel> {
        std::iter::successors(self.uplinks[from.index()], |&uplink| self.uplinks[channels.to[uplink].index()])
    }
}

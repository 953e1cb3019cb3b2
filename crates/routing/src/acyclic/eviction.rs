//! Makes room for an escape tree where none fits the unicast routes, by dropping as few of their turns as it can.
//!
//! An ISL always fits as a leaf's uplink if no other turn leads into it on the way up, or out of it on the way down.
//! So a switch that cannot join the tree costs at most the routes that pass through it by one ISL.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use weft_fabric::SwitchId;

use super::turns;
use crate::Problem;
use crate::channels::{Channel, Channels, PerChannel};
use crate::dependencies::DependencyGraph;
use crate::multicast::{Detours, SpanningTree};

/// How many uplinks are tried when no switch can join, and how many in all. After that, the least used one is taken.
const TRIALS_PER_EVICTION: usize = 32;
const MAX_TRIALS: usize = 512;

/// Grows a tree from `root` that is close to `previous`, and adds its turns to `dependencies`. `uses` says how many
/// LIDs make a turn. `None` after a cancel.
pub(super) fn force_tree(
    problem: &Problem,
    channels: &Channels,
    dependencies: &mut DependencyGraph,
    root: SwitchId,
    previous: &SpanningTree,
    uses: impl Fn(Channel, Channel) -> u32,
) -> Option<SpanningTree> {
    dependencies.lift_step_limit();
    let was_on_tree = previous.channels(problem.graph, channels);
    let mut growth = TreeGrowth { channels, dependencies, uses, tree: channels.each(false), trials_left: MAX_TRIALS };
    let mut depths = vec![None; channels.switch_count()];
    let mut candidates = BinaryHeap::new();
    let mut refused = Vec::new();
    let mut joining = Some((root, 0_u16));
    while let Some((switch, depth)) = joining.take() {
        problem.stop_if_cancelled().ok()?;
        problem.progress.advance();
        depths[switch.index()] = Some(depth);
        candidates.extend(channels.entering(switch).map(|uplink| Reverse((!was_on_tree[uplink], depth, uplink))));
        let is_open = |&uplink: &Channel| depths[channels.from(uplink).index()].is_none();
        let mut chosen = None;
        while chosen.is_none()
            && let Some(Reverse((.., uplink))) = candidates.pop()
        {
            if is_open(&uplink) && growth.try_add_turns(uplink) {
                chosen = Some(uplink);
            } else {
                refused.push(uplink);
            }
        }
        if chosen.is_none() {
            refused.retain(is_open);
            chosen = growth.evict_for_one(&mut refused);
        }
        if let Some(uplink) = chosen {
            growth.tree[uplink] = true;
            growth.tree[channels.reverse[uplink]] = true;
            joining = depths[channels.to[uplink].index()].map(|depth| (channels.from(uplink), depth + 1));
        }
    }
    SpanningTree::grow_constrained(problem.graph, channels, root, previous, Detours::Keep, |it, _| growth.tree[it])
}

struct TreeGrowth<'a, 'b, F> {
    channels: &'a Channels,
    dependencies: &'a mut DependencyGraph<'b>,
    uses: F,
    tree: PerChannel<bool>,
    trials_left: usize,
}

impl<F: Fn(Channel, Channel) -> u32> TreeGrowth<'_, '_, F> {
    /// Adds all the turns between `uplink` and the tree, or none.
    fn try_add_turns(&mut self, uplink: Channel) -> bool {
        self.dependencies.try_add_all(&turns::onto_tree(self.channels, &self.tree, uplink))
    }

    /// Adds the turns of the uplink that drops the fewest routes, and returns that uplink.
    fn evict_for_one(&mut self, uplinks: &mut [Channel]) -> Option<Channel> {
        uplinks.sort_by_cached_key(|&uplink| self.total_uses(&self.passing_turns(uplink)));
        let trials = uplinks.len().min(TRIALS_PER_EVICTION).min(self.trials_left);
        self.trials_left -= trials;
        let cheapest = uplinks[..trials].iter().min_by_key(|&&uplink| self.eviction_cost(uplink));
        let uplink = *cheapest.or(uplinks.first())?;
        self.evict_for(uplink);
        Some(uplink)
    }

    /// The uses of the turns that `uplink` would drop. The graph is left as it was.
    fn eviction_cost(&mut self, uplink: Channel) -> u32 {
        let dropped = self.evict_for(uplink);
        for (from, to) in turns::onto_tree(self.channels, &self.tree, uplink) {
            self.dependencies.release(from, to);
        }
        assert!(self.dependencies.try_add_all(&dropped), "the graph had these turns");
        self.total_uses(&dropped)
    }

    /// Adds the turns between `uplink` and the tree. Returns the turns that were dropped for them.
    fn evict_for(&mut self, uplink: Channel) -> Vec<(Channel, Channel)> {
        let mut passing = self.passing_turns(uplink);
        for &(from, to) in &passing {
            self.dependencies.release(from, to);
        }
        assert!(self.try_add_turns(uplink), "no cycle can pass the uplink");
        passing.sort_by_key(|&(from, to)| Reverse((self.uses)(from, to)));
        passing.retain(|&(from, to)| !self.dependencies.try_add(from, to));
        passing
    }

    /// The turns into `uplink`, and out of its reverse.
    fn passing_turns(&self, uplink: Channel) -> Vec<(Channel, Channel)> {
        let channels = self.channels;
        let downlink = channels.reverse[uplink];
        let others = channels.leaving(channels.from(uplink));
        let mut turns = Vec::from_iter(others.flat_map(|it| [(channels.reverse[it], uplink), (downlink, it)]));
        turns.dedup();
        turns.retain(|&(from, to)| self.dependencies.has(from, to));
        turns
    }

    fn total_uses(&self, turns: &[(Channel, Channel)]) -> u32 {
        turns.iter().map(|&(from, to)| (self.uses)(from, to)).sum()
    }
}

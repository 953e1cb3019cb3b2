//! Sets of turns, and the orders of the channels that prove them free of cycles.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::acyclic::order;
use crate::channels::{Channel, Channels, Egresses, PerChannel, PerTurn, Turn};
use crate::dependencies::DependencyGraph;

/// A total order of the channels. Turns that all follow one order form no credit loop, and so no forwarding loop.
#[derive(Clone)]
pub(super) struct ChannelOrder(PerChannel<u32>);

impl ChannelOrder {
    fn of(channels: &Channels, order: &[Channel]) -> Self {
        let mut positions = channels.each(0);
        for (&channel, position) in order.iter().zip(0..) {
            positions[channel] = position;
        }
        Self(positions)
    }

    #[inline]
    pub(super) fn allows(&self, from: Channel, to: Channel) -> bool {
        self.0[from] < self.0[to]
    }

    pub(super) fn allows_column(&self, channels: &Channels, egresses: &Egresses) -> bool {
        egresses
            .iter()
            .flatten()
            .all(|&from| egresses[channels.to[from].index()].is_none_or(|to| self.allows(from, to)))
    }

    pub(super) fn allows_all(&self, turns: &TurnSet) -> bool {
        turns.iter().all(|(from, to)| self.allows(from, to))
    }
}

#[derive(Clone)]
pub(super) struct TurnSet<'a> {
    channels: &'a Channels,
    members: PerTurn<bool>,
}

impl<'a> TurnSet<'a> {
    pub(super) fn new(channels: &'a Channels, members: PerTurn<bool>) -> Self {
        Self { channels, members }
    }

    /// All turns between the ISLs of a tree.
    pub(super) fn of_tree(channels: &'a Channels, is_on_tree: &PerChannel<bool>) -> Self {
        let mut members = channels.each_turn(false);
        for from in channels.all().filter(|&from| is_on_tree[from]) {
            for to in channels.leaving(channels.to[from]) {
                members[channels.turn(from, to)] = is_on_tree[to] && to != channels.reverse[from];
            }
        }
        Self { channels, members }
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (Channel, Channel)> {
        self.channels.turns().filter(|&(from, to)| self.has(from, to))
    }

    pub(super) fn union(&self, other: &Self) -> Self {
        let members = self.members.values().zip(other.members.values()).map(|(ours, theirs)| ours | theirs);
        Self::new(self.channels, members.collect())
    }

    /// An order that all the turns follow. `None` if they form a cycle.
    pub(super) fn order(&self) -> Option<ChannelOrder> {
        order::of_turns(self.channels, &self.members).map(|order| ChannelOrder::of(self.channels, &order))
    }

    pub(super) fn is_acyclic(&self) -> bool {
        self.order().is_some()
    }

    /// As [`Self::order`] for an acyclic set, but a channel leaves its place in `near` only if a turn forces it to.
    pub(super) fn order_near(&self, near: &ChannelOrder) -> ChannelOrder {
        ChannelOrder::of(self.channels, &self.sorted_near(near))
    }

    /// Adds those of the `offered` turns that keep this set acyclic, the heaviest first. The search for cycles has a
    /// limit, after which only turns that follow an order close to `near` are added.
    pub(super) fn extended(&self, offered: &Self, weight: impl Fn(Turn) -> u16, near: &ChannelOrder) -> Self {
        let channels = self.channels;
        let mut all = self.union(offered);
        let is_contested = all.between_cycles();
        let contested = all.iter().filter(|&(from, to)| is_contested[from] && is_contested[to]);
        let (kept, mut candidates): (Vec<_>, Vec<_>) = contested.partition(|&(from, to)| self.has(from, to));
        if candidates.is_empty() {
            return all;
        }
        candidates.sort_by_key(|&(from, to)| Reverse(weight(channels.turn(from, to))));
        let mut dependencies = DependencyGraph::in_order(channels, self.sorted_near(near));
        dependencies.limit_steps();
        for (from, to) in kept.into_iter().chain(candidates) {
            all.members[channels.turn(from, to)] = dependencies.ensure(from, to);
        }
        all
    }

    #[inline]
    fn has(&self, from: Channel, to: Channel) -> bool {
        self.members[self.channels.turn(from, to)]
    }

    fn after(&self, from: Channel) -> impl Iterator<Item = Channel> {
        self.channels.leaving(self.channels.to[from]).filter(move |&to| self.has(from, to))
    }

    fn before(&self, to: Channel) -> impl Iterator<Item = Channel> {
        self.channels.entering(self.channels.from(to)).filter(move |&from| self.has(from, to))
    }

    fn sorted_near(&self, near: &ChannelOrder) -> Vec<Channel> {
        topological(self.channels, |channel| self.after(channel), |channel| near.0[channel])
    }

    /// For each channel, whether turns lead both from a cycle to it and from it to a cycle.
    fn between_cycles(&self) -> PerChannel<bool> {
        let leading = topological(self.channels, |channel| self.after(channel), |_| 0);
        let trailing = topological(self.channels, |channel| self.before(channel), |_| 0);
        let mut is_between = self.channels.each(true);
        for channel in leading.into_iter().chain(trailing) {
            is_between[channel] = false;
        }
        is_between
    }
}

/// The channels that no cycle leads to, each before its `successors`. The least `key` wins where there is a choice.
fn topological<I: Iterator<Item = Channel>>(
    channels: &Channels,
    successors: impl Fn(Channel) -> I,
    key: impl Fn(Channel) -> u32,
) -> Vec<Channel> {
    let mut awaiting = channels.each(0_u32);
    for channel in channels.all().flat_map(&successors) {
        awaiting[channel] += 1;
    }
    let keyed = |channel| Reverse((key(channel), channel));
    let mut ready = BinaryHeap::from_iter(channels.all().filter(|&channel| awaiting[channel] == 0).map(keyed));
    let mut order = Vec::new();
    while let Some(Reverse((_, channel))) = ready.pop() {
        order.push(channel);
        for next in successors(channel) {
            awaiting[next] -= 1;
            if awaiting[next] == 0 {
                ready.push(keyed(next));
            }
        }
    }
    order
}

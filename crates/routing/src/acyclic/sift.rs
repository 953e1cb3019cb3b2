//! Improves a total order of the channels, so that the turns that follow it have as much value as possible.
//!
//! Each channel in turn moves to the best place among the channels that it has turns with. This is known as sifting.

use std::cmp::Reverse;

use rand::Rng;

use super::turns;
use crate::Progress;
use crate::channels::{Channel, Channels, PerChannel, PerTurn};
use crate::dependencies::DependencyGraph;

/// The bounds of a free range in the order. Both are taken by other channels.
#[derive(Clone, Copy)]
struct Gap {
    after: u32,
    before: u32,
}

/// A channel's neighbour in the dependency graph. The high bits are its position, and the low bits are the value that
/// the channel gains by coming after it, as a float.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Neighbour(u64);

impl Neighbour {
    const END: Self = Self(u64::MAX << u32::BITS);

    fn new(position: u32, gain: f32) -> Self {
        Self(u64::from(position) << u32::BITS | u64::from(gain.to_bits()))
    }

    fn position(self) -> u32 {
        (self.0 >> u32::BITS) as u32
    }

    fn gain(self) -> f32 {
        f32::from_bits(self.0 as u32)
    }
}

/// An order of the channels that all turns of a spanning tree follow.
pub(super) struct ChannelOrder<'a> {
    channels: &'a Channels,
    tree: &'a PerChannel<bool>,
    /// Far apart, so that a channel can move without moving any other.
    positions: PerChannel<u32>,
}

impl<'a> ChannelOrder<'a> {
    /// The turns of `tree` must follow `order`.
    pub(super) fn new(channels: &'a Channels, tree: &'a PerChannel<bool>, order: &[Channel]) -> Self {
        let mut new = Self { channels, tree, positions: channels.each(0) };
        new.space_evenly(order);
        new
    }

    /// Whether the turn follows the order.
    #[inline]
    pub(super) fn allows(&self, from: Channel, to: Channel) -> bool {
        self.positions[from] < self.positions[to]
    }

    pub(super) fn positions(&self) -> &PerChannel<u32> {
        &self.positions
    }

    pub(super) fn to_vec(&self) -> Vec<Channel> {
        let mut keys = Vec::from_iter(
            self.channels.all().map(|it| (u64::from(self.positions[it]) << u32::BITS) + it.index() as u64),
        );
        keys.sort_unstable();
        keys.into_iter().map(|key| Channel::numbered(key as u32)).collect()
    }

    /// Moves each channel once. Each value is distorted by up to the share `noise`, which helps to leave a local
    /// optimum.
    pub(super) fn sift(&mut self, values: &PerTurn<f32>, noise: f32, random: &mut impl Rng) {
        let channels = self.channels;
        let mut neighbours = [Neighbour::END; 2 << u8::BITS];
        for channel in channels.all() {
            let earlier =
                channels.entering(channels.from(channel)).map(|from| (from, values[channels.turn(from, channel)]));
            let later = channels.leaving(channels.to[channel]).map(|to| (to, -values[channels.turn(channel, to)]));
            let mut count = 0;
            for (other, gain) in earlier.chain(later) {
                neighbours[count] = Neighbour::new(self.positions[other], gain);
                count += usize::from(gain != 0.0);
            }
            neighbours[..count].sort_unstable();
            neighbours[count] = Neighbour::END;
            let distort = |gain| gain * (1.0 + noise * (2.0 * random.random::<f32>() - 1.0));
            if let Some(gap) = best_gap(&neighbours[..=count], self.bounds(channel), distort) {
                self.positions[channel] = random.random_range(gap.after + 1..gap.before);
            }
        }
        self.space_evenly(&self.to_vec());
    }

    /// Takes the turns in order of falling value, each unless it closes a cycle. Unlike sifting, this can move a long
    /// chain of channels at once. Its search steps are taken from `work`, and if that runs out the order stays.
    pub(super) fn rebuild(&mut self, values: &PerTurn<f32>, work: &mut u64, progress: &Progress) {
        if *work == 0 {
            return;
        }
        let channels = self.channels;
        let value = |&(from, to): &(Channel, Channel)| values[channels.turn(from, to)];
        let mut valuable = Vec::from_iter(channels.turns().filter(|turn| value(turn) > 0.0));
        valuable.sort_by_cached_key(|turn| Reverse(value(turn).to_bits()));
        let mut dependencies = DependencyGraph::in_order(channels, self.to_vec());
        for (from, to) in turns::of_tree(channels, self.tree).into_iter().chain(progress.until_cancelled(valuable)) {
            dependencies.ensure(from, to);
            if dependencies.steps() >= *work {
                *work = 0;
                return;
            }
        }
        *work -= dependencies.steps();
        self.positions = dependencies.positions().clone();
        self.space_evenly(&self.to_vec());
    }

    /// The range in which the channel keeps the tree's turns in order.
    fn bounds(&self, channel: Channel) -> Gap {
        let channels = self.channels;
        if !self.tree[channel] {
            return Gap { after: 0, before: u32::MAX };
        }
        let position = |other| (self.tree[other] && other != channels.reverse[channel]).then(|| self.positions[other]);
        Gap {
            after: channels.entering(channels.from(channel)).filter_map(position).max().unwrap_or(0),
            before: channels.leaving(channels.to[channel]).filter_map(position).min().unwrap_or(u32::MAX),
        }
    }

    fn space_evenly(&mut self, order: &[Channel]) {
        let spacing = u32::MAX / (order.len() as u32 + 1);
        for (&channel, place) in order.iter().zip(1..) {
            self.positions[channel] = place * spacing;
        }
    }
}

/// The gap within `bounds` that has the greatest sum of gains before it. `neighbours` are sorted.
#[inline]
fn best_gap(neighbours: &[Neighbour], bounds: Gap, mut distort: impl FnMut(f32) -> f32) -> Option<Gap> {
    let mut best = None;
    let mut best_gain = f32::MIN;
    let mut gain = 0.0;
    let mut after = bounds.after;
    for neighbour in neighbours {
        let before = neighbour.position().min(bounds.before);
        if (before.saturating_sub(after) > 1) & (gain > best_gain) {
            best = Some(Gap { after, before });
            best_gain = gain;
        }
        after = after.max(neighbour.position());
        gain += distort(neighbour.gain());
    }
    best
}

//! The turns that are in use at one moment of a migration, which never form a cycle.

use crate::acyclic::order;
use crate::channels::{Channel, Channels, PerTurn};
use crate::dependencies::DependencyGraph;

pub(super) type ChannelPair = (Channel, Channel);

pub(super) struct ActiveTurns<'a> {
    channels: &'a Channels,
    /// Has one use of each turn whose count is not zero.
    dependencies: DependencyGraph<'a>,
    counts: PerTurn<u32>,
}

impl<'a> ActiveTurns<'a> {
    /// `None` if the turns form a cycle.
    pub(super) fn new(channels: &'a Channels, made: impl Iterator<Item = ChannelPair>) -> Option<Self> {
        let mut counts = channels.each_turn(0);
        for (from, to) in made {
            counts[channels.turn(from, to)] += 1;
        }
        let used = PerTurn::from_iter(counts.values().map(|&count| count > 0));
        let dependencies = DependencyGraph::of_turns(channels, &order::of_turns(channels, &used)?, &used);
        Some(Self { channels, dependencies, counts })
    }

    /// Adds all the turns, or returns false and adds none if they would close a cycle.
    pub(super) fn add_all(&mut self, turns: &[ChannelPair]) -> bool {
        for (added, &turn) in turns.iter().enumerate() {
            let fits = self.add(turn);
            if !fits {
                for &turn in &turns[..added] {
                    self.remove(turn);
                }
                return false;
            }
        }
        true
    }

    pub(super) fn remove(&mut self, (from, to): ChannelPair) {
        let count = &mut self.counts[self.channels.turn(from, to)];
        *count -= 1;
        if *count == 0 {
            self.dependencies.release(from, to);
        }
    }

    fn add(&mut self, (from, to): ChannelPair) -> bool {
        let fits = self.dependencies.ensure(from, to);
        self.counts[self.channels.turn(from, to)] += u32::from(fits);
        fits
    }
}

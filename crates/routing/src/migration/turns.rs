//! The turns that are made at some moment, which never form a cycle.

use crate::acyclic::order;
use crate::channels::{Channel, Channels, PerTurn};
use crate::dependencies::Dependencies;

pub type Turn = (Channel, Channel);

pub struct Turns<'a> {
    channels: &'a Channels,
    /// Has each turn once.
    dependencies: Dependencies<'a>,
    counts: PerTurn<u32>,
}

impl<'a> Turns<'a> {
    /// `None` if they do form one.
    pub fn new(channels: &'a Channels, made: impl Iterator<Item = Turn>) -> Option<Self> {
        let mut counts = channels.each_turn(0);
        made.for_each(|(from, to)| counts[channels.turn(from, to)] += 1);
        let used = PerTurn::from_iter(counts.values().map(|&count| count > 0));
        let dependencies = Dependencies::of_turns(channels, &order::of_turns(channels, &used)?, &used);
        Some(Self { channels, dependencies, counts })
    }

    /// Adds none, and returns false, if they would close a cycle.
    pub fn add_all(&mut self, turns: &[Turn]) -> bool {
        let added = turns.iter().take_while(|&&turn| self.add(turn)).count();
        if added < turns.len() {
            turns[..added].iter().for_each(|&turn| self.remove(turn));
        }
        added == turns.len()
    }

    pub fn remove(&mut self, (from, to): Turn) {
        let count = &mut self.counts[self.channels.turn(from, to)];
        *count -= 1;
        if *count == 0 {
            self.dependencies.release(from, to);
        }
    }

    fn add(&mut self, (from, to): Turn) -> bool {
        let fits = self.dependencies.permit(from, to);
        self.counts[self.channels.turn(from, to)] += u32::from(fits);
        fits
    }
}

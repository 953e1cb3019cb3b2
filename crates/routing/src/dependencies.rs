//! A channel dependency graph that never has a cycle.
//!
//! A packet that holds one channel and waits for the next makes a *turn*. The graph keeps the channels in an order that
//! all its turns follow. A turn that agrees with the order costs nothing to add. For any other, only the channels
//! between its two ends are searched and reordered (Pearce and Kelly, 2006).

use crate::channels::{Channel, Channels, PerChannel, PerTurn};

/// Less than a second's work.
const STEP_LIMIT: u64 = 100_000_000;

pub struct Dependencies<'a> {
    channels: &'a Channels,
    uses: PerTurn<u32>,
    /// The era in which a turn was last found to close a cycle.
    refusals: PerTurn<u8>,
    /// Ends when a turn is given up, since that may have been on the cycle.
    era: u8,
    places: PerChannel<u32>,
    seen: PerChannel<bool>,
    /// The turns that searches have looked at: a measure of time that is the same on every machine.
    steps: u64,
    step_limit: u64,
}

#[derive(Clone, Copy)]
enum Direction {
    Forwards,
    Backwards,
}

impl<'a> Dependencies<'a> {
    /// Without turns. Those that follow `order`, which has every channel once, are quick to add.
    pub fn in_order(channels: &'a Channels, order: impl IntoIterator<Item = Channel>) -> Self {
        let mut places = channels.each(0);
        order.into_iter().zip(0..).for_each(|(channel, place)| places[channel] = place);
        let (uses, refusals) = (channels.each_turn(0), channels.each_turn(0));
        Self { channels, uses, refusals, era: 1, places, seen: channels.each(false), steps: 0, step_limit: u64::MAX }
    }

    /// With one use of each turn that is `used`. All of them follow `order`.
    pub fn of_turns(channels: &'a Channels, order: &[Channel], used: &PerTurn<bool>) -> Self {
        let mut dependencies = Self::in_order(channels, order.iter().copied());
        let made = channels.turns().filter(|&(from, to)| used[channels.turn(from, to)]);
        made.for_each(|(from, to)| _ = dependencies.permit(from, to));
        dependencies
    }

    #[inline]
    pub fn has(&self, from: Channel, to: Channel) -> bool {
        self.uses[self.channels.turn(from, to)] > 0
    }

    /// Whether the turn is known to close a cycle.
    #[inline]
    pub fn has_refused(&self, from: Channel, to: Channel) -> bool {
        self.refusals[self.channels.turn(from, to)] == self.era
    }

    /// Adds one use of the turn, unless that would close a cycle. `to` must leave the switch that `from` enters.
    #[inline]
    pub fn admit(&mut self, from: Channel, to: Channel) -> bool {
        let turn = self.channels.turn(from, to);
        if self.places[from] > self.places[to]
            && (self.has_refused(from, to) || self.steps > self.step_limit || !self.reorder(from, to))
        {
            self.refusals[turn] = self.era;
            return false;
        }
        self.uses[turn] = self.uses[turn].saturating_add(1);
        true
    }

    /// Adds the turn if it is not there, for callers that never release one.
    #[inline]
    pub fn permit(&mut self, from: Channel, to: Channel) -> bool {
        self.has(from, to) || self.admit(from, to)
    }

    /// After [`STEP_LIMIT`] more steps, every turn that goes against the order is refused without a search.
    pub fn limit_steps(&mut self) {
        self.step_limit = self.steps + STEP_LIMIT;
    }

    /// Takes back one use that was admitted.
    pub fn release(&mut self, from: Channel, to: Channel) {
        let turn = self.channels.turn(from, to);
        self.uses[turn] -= 1;
        if self.uses[turn] == 0 {
            self.era = self.era.checked_add(1).unwrap_or_else(|| {
                self.refusals.fill(0);
                1
            });
        }
    }

    /// The channels, each before all that it waits for.
    pub fn order(&self) -> Vec<Channel> {
        let mut order = Vec::from_iter(self.channels.all());
        order.sort_unstable_by_key(|&channel| self.places[channel]);
        order
    }

    /// Puts `from` and all that leads to it before `to` and all that follows it, unless `to` leads to `from`.
    fn reorder(&mut self, from: Channel, to: Channel) -> bool {
        let Some(mut later) = self.between(to, from, Direction::Forwards) else { return false };
        let mut earlier = self.between(from, to, Direction::Backwards).expect("no path forwards is none backwards");
        earlier.sort_unstable_by_key(|&channel| self.places[channel]);
        later.sort_unstable_by_key(|&channel| self.places[channel]);
        earlier.append(&mut later);
        let mut places = Vec::from_iter(earlier.iter().map(|&channel| self.places[channel]));
        places.sort_unstable();
        earlier.into_iter().zip(places).for_each(|(channel, place)| self.places[channel] = place);
        true
    }

    /// What `start` reaches without passing the place of `end`, or `None` if it reaches `end`.
    fn between(&mut self, start: Channel, end: Channel, direction: Direction) -> Option<Vec<Channel>> {
        let channels = self.channels;
        let span = self.places[start].min(self.places[end])..=self.places[start].max(self.places[end]);
        let (mut found, mut visited) = (vec![start], 0);
        self.seen[start] = true;
        while let Some(&at) = found.get(visited).filter(|_| !self.seen[end]) {
            visited += 1;
            let neighbours = channels.leaving(match direction {
                Direction::Forwards => channels.to[at],
                Direction::Backwards => channels.from(at),
            });
            self.steps += neighbours.len() as u64;
            for neighbour in neighbours {
                let (next, is_turn) = match direction {
                    Direction::Forwards => (neighbour, self.has(at, neighbour)),
                    Direction::Backwards => (channels.reverse[neighbour], self.has(channels.reverse[neighbour], at)),
                };
                if is_turn && span.contains(&self.places[next]) && !std::mem::replace(&mut self.seen[next], true) {
                    found.push(next);
                }
            }
        }
        let is_apart = !self.seen[end];
        found.iter().for_each(|&channel| self.seen[channel] = false);
        is_apart.then_some(found)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use rand::seq::IteratorRandom;
    use rand::{Rng, SeedableRng};
    use weft_fabric::{SwitchGraph, shapes};

    use super::*;

    fn reaches(turns: &[(Channel, Channel)], from: Channel, to: Channel) -> bool {
        let mut reached = BTreeSet::from([from]);
        while turns.iter().any(|(one, other)| reached.contains(one) && reached.insert(*other)) {}
        reached.contains(&to)
    }

    #[test]
    fn a_turn_is_refused_exactly_when_it_would_close_a_cycle() {
        let channels = Channels::new(&SwitchGraph::new(&shapes::torus(&[3, 2], 0)));
        let (mut graph, mut turns, mut refused) = (Dependencies::in_order(&channels, channels.all()), Vec::new(), 0);
        let mut random = rand_pcg::Pcg64Mcg::seed_from_u64(1);
        for _ in 0..5000 {
            if turns.len() > 40 {
                let (from, to) = turns.swap_remove(random.random_range(0..turns.len()));
                graph.release(from, to);
                assert_eq!(graph.has(from, to), turns.contains(&(from, to)));
            }
            let from = channels.all().choose(&mut random).unwrap();
            let to = channels.leaving(channels.to[from]).choose(&mut random).unwrap();
            let closes_cycle = reaches(&turns, to, from);
            assert_eq!(graph.admit(from, to), !closes_cycle);
            refused += usize::from(closes_cycle);
            turns.extend((!closes_cycle).then_some((from, to)));
        }
        assert!((500..4500).contains(&refused), "{refused}");
    }
}

//! A channel dependency graph that never has a cycle.
//!
//! A packet that holds one channel and waits for the next makes a *turn*, which is an edge of the graph. The graph
//! keeps its channels in topological order. A turn that agrees with the order costs nothing to add. For any other,
//! only the channels between its two ends are searched and reordered (Pearce and Kelly, 2006).

use crate::channels::{Channel, Channels, PerChannel, PerTurn};

/// The most search steps after [`DependencyGraph::limit_steps`]. They take less than a second.
const STEP_LIMIT: u64 = 100_000_000;

pub(crate) struct DependencyGraph<'a> {
    channels: &'a Channels,
    uses: PerTurn<u32>,
    /// For each turn, the generation in which it was last found to close a cycle.
    cyclic_in: PerTurn<u8>,
    /// Advances when a turn is removed, since that turn may have been on the cycle.
    generation: u8,
    /// Each channel's position in the topological order.
    positions: PerChannel<u32>,
    seen: PerChannel<bool>,
    /// The number of turns that searches have looked at: a measure of time that is the same on every machine.
    steps: u64,
    step_limit: u64,
}

#[derive(Clone, Copy)]
enum Direction {
    Forwards,
    Backwards,
}

impl<'a> DependencyGraph<'a> {
    /// A graph without turns. `order` has every channel once, and turns that follow it are quick to add.
    pub(crate) fn in_order(channels: &'a Channels, order: impl IntoIterator<Item = Channel>) -> Self {
        let mut positions = channels.each(0);
        for (channel, position) in order.into_iter().zip(0..) {
            positions[channel] = position;
        }
        let uses = channels.each_turn(0);
        let cyclic_in = channels.each_turn(0);
        Self {
            channels,
            uses,
            cyclic_in,
            generation: 1,
            positions,
            seen: channels.each(false),
            steps: 0,
            step_limit: u64::MAX,
        }
    }

    /// A graph with one use of each `used` turn. All of those must follow `order`.
    pub(crate) fn of_turns(channels: &'a Channels, order: &[Channel], used: &PerTurn<bool>) -> Self {
        let mut dependencies = Self::in_order(channels, order.iter().copied());
        let made = channels.turns().filter(|&(from, to)| used[channels.turn(from, to)]);
        for (from, to) in made {
            dependencies.ensure(from, to);
        }
        dependencies
    }

    #[inline]
    pub(crate) fn has(&self, from: Channel, to: Channel) -> bool {
        self.uses[self.channels.turn(from, to)] > 0
    }

    /// Whether the turn is known to close a cycle.
    #[inline]
    pub(crate) fn is_known_cyclic(&self, from: Channel, to: Channel) -> bool {
        self.cyclic_in[self.channels.turn(from, to)] == self.generation
    }

    /// Adds one use of the turn, unless that would close a cycle. `to` must leave the switch that `from` enters.
    #[inline]
    pub(crate) fn try_add(&mut self, from: Channel, to: Channel) -> bool {
        let turn = self.channels.turn(from, to);
        if self.positions[from] > self.positions[to] {
            let may_search = !self.is_known_cyclic(from, to) && self.steps <= self.step_limit;
            let fits = may_search && self.reorder(from, to);
            if !fits {
                self.cyclic_in[turn] = self.generation;
                return false;
            }
        }
        self.uses[turn] = self.uses[turn].saturating_add(1);
        true
    }

    /// As [`Self::try_add`], but adds no use to a turn that is present. For callers that never release a turn.
    #[inline]
    pub(crate) fn ensure(&mut self, from: Channel, to: Channel) -> bool {
        self.has(from, to) || self.try_add(from, to)
    }

    /// After [`STEP_LIMIT`] more steps, every turn that goes against the order is refused without a search.
    pub(crate) fn limit_steps(&mut self) {
        self.step_limit = self.steps + STEP_LIMIT;
    }

    /// Takes back one use of a turn.
    pub(crate) fn release(&mut self, from: Channel, to: Channel) {
        let turn = self.channels.turn(from, to);
        self.uses[turn] -= 1;
        if self.uses[turn] == 0 {
            self.generation = self.generation.checked_add(1).unwrap_or_else(|| {
                self.cyclic_in.fill(0);
                1
            });
        }
    }

    /// The channels in topological order: each comes before all that it waits for.
    pub(crate) fn order(&self) -> Vec<Channel> {
        let mut order = Vec::from_iter(self.channels.all());
        order.sort_unstable_by_key(|&channel| self.positions[channel]);
        order
    }

    /// Moves `from` and its predecessors ahead of `to` and its successors in the order. Fails if `to` leads to `from`.
    fn reorder(&mut self, from: Channel, to: Channel) -> bool {
        let Some(mut later) = self.between(to, from, Direction::Forwards) else { return false };
        let mut earlier =
            self.between(from, to, Direction::Backwards).expect("without a path forwards there is none backwards");
        earlier.sort_unstable_by_key(|&channel| self.positions[channel]);
        later.sort_unstable_by_key(|&channel| self.positions[channel]);
        earlier.append(&mut later);
        let mut positions = Vec::from_iter(earlier.iter().map(|&channel| self.positions[channel]));
        positions.sort_unstable();
        for (channel, position) in earlier.into_iter().zip(positions) {
            self.positions[channel] = position;
        }
        true
    }

    /// The channels that `start` reaches without passing the position of `end`. `None` if it reaches `end`.
    fn between(&mut self, start: Channel, end: Channel, direction: Direction) -> Option<Vec<Channel>> {
        let channels = self.channels;
        let span = self.positions[start].min(self.positions[end])..=self.positions[start].max(self.positions[end]);
        let mut found = vec![start];
        let mut visited = 0;
        self.seen[start] = true;
        while !self.seen[end]
            && let Some(&at) = found.get(visited)
        {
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
                if is_turn && span.contains(&self.positions[next]) && !self.seen[next] {
                    self.seen[next] = true;
                    found.push(next);
                }
            }
        }
        let is_apart = !self.seen[end];
        for &channel in &found {
            self.seen[channel] = false;
        }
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
        let mut graph = DependencyGraph::in_order(&channels, channels.all());
        let mut turns = Vec::new();
        let mut refused = 0;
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
            assert_eq!(graph.try_add(from, to), !closes_cycle);
            refused += usize::from(closes_cycle);
            if !closes_cycle {
                turns.push((from, to));
            }
        }
        assert!((500..4500).contains(&refused), "{refused}");
    }
}

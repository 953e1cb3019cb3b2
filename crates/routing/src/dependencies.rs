//! A channel dependency graph that never has a cycle.
//!
//! A packet that holds one channel and waits for the next makes a *turn*, which is an edge of the graph. The graph
//! keeps its channels in topological order. A turn that agrees with the order costs nothing to add. For any other,
//! only the channels between its two ends are searched and reordered (Pearce and Kelly, 2006).

use std::ops::RangeInclusive;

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
    /// The search that has found each channel.
    seen: PerChannel<Option<Direction>>,
    /// The number of turns that searches have looked at: a measure of time that is the same on every machine.
    steps: u64,
    step_limit: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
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
            seen: channels.each(None),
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

    /// Each channel's position in the topological order.
    pub(crate) fn positions(&self) -> &PerChannel<u32> {
        &self.positions
    }

    /// Whether the turn follows the present order, and so can be added without a search.
    #[inline]
    pub(crate) fn is_free(&self, from: Channel, to: Channel) -> bool {
        self.positions[from] < self.positions[to]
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

    /// Adds one use of each turn, or of none if they would close a cycle.
    pub(crate) fn try_add_all(&mut self, turns: &[(Channel, Channel)]) -> bool {
        let Some(refused) = turns.iter().position(|&(from, to)| !self.try_add(from, to)) else { return true };
        for &(from, to) in &turns[..refused] {
            self.release(from, to);
        }
        false
    }

    /// The work of all searches so far.
    pub(crate) fn steps(&self) -> u64 {
        self.steps
    }

    /// After [`STEP_LIMIT`] more steps, every turn that goes against the order is refused without a search.
    pub(crate) fn limit_steps(&mut self) {
        self.step_limit = self.steps + STEP_LIMIT;
    }

    /// From now on, a turn is refused only if it closes a cycle.
    pub(crate) fn lift_step_limit(&mut self) {
        self.step_limit = u64::MAX;
        self.forget_cycles();
    }

    /// Takes back one use of a turn.
    pub(crate) fn release(&mut self, from: Channel, to: Channel) {
        let turn = self.channels.turn(from, to);
        self.uses[turn] -= 1;
        if self.uses[turn] == 0 {
            self.forget_cycles();
        }
    }

    fn forget_cycles(&mut self) {
        self.generation = self.generation.checked_add(1).unwrap_or_else(|| {
            self.cyclic_in.fill(0);
            1
        });
    }

    /// Moves `from` and its predecessors ahead of `to` and its successors in the order. Fails if `to` leads to `from`.
    fn reorder(&mut self, from: Channel, to: Channel) -> bool {
        let Some([mut later, mut earlier]) = self.between(to, from) else { return false };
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

    /// Of the channels from `first` to `last` in the order: those that `first` reaches, and those that reach `last`.
    /// `None` if `first` reaches `last`. The two searches take turns, so they meet long before either could end.
    fn between(&mut self, first: Channel, last: Channel) -> Option<[Vec<Channel>; 2]> {
        let span = self.positions[first]..=self.positions[last];
        let mut found = [vec![first], vec![last]];
        self.seen[first] = Some(Direction::Forwards);
        self.seen[last] = Some(Direction::Backwards);
        let mut have_met = false;
        let mut visited = 0;
        while !have_met && found.iter().any(|found| visited < found.len()) {
            for (found, direction) in found.iter_mut().zip([Direction::Forwards, Direction::Backwards]) {
                if let Some(&at) = found.get(visited) {
                    have_met |= self.visit(at, direction, &span, found);
                }
            }
            visited += 1;
        }
        for &channel in found.iter().flatten() {
            self.seen[channel] = None;
        }
        (!have_met).then_some(found)
    }

    /// Adds the unseen neighbours of `at` within `span` to `found`. Returns whether the other search has seen one.
    #[inline]
    fn visit(
        &mut self,
        at: Channel,
        direction: Direction,
        span: &RangeInclusive<u32>,
        found: &mut Vec<Channel>,
    ) -> bool {
        let channels = self.channels;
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
            if is_turn & span.contains(&self.positions[next]) & (self.seen[next] != Some(direction)) {
                if self.seen[next].is_some() {
                    return true;
                }
                self.seen[next] = Some(direction);
                found.push(next);
            }
        }
        false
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

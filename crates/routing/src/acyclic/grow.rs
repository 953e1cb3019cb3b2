//! Grows the routes to a LID outwards from its switch, cheapest first, as in Dijkstra's algorithm.
//!
//! No channel costs much less than a hop, so all switches within a hop of the cheapest join together, without a heap.

use weft_fabric::SwitchId;

use crate::channels::{Channel, Channels, PerChannel};
use crate::search::SearchContext;
use crate::search::column::Column;

/// The cost, in hops, of changing a switch's egress. The present egress thus wins unless its route is longer.
const EGRESS_CHANGE_COST: f64 = 0.5;
/// The cost, in hops, of each sibling LID that uses the same egress, and again of each that uses the same neighbour.
const SHARING_COST: f64 = 0.2;

/// Few channels have less than this share of the typical load.
const LEAST_LOAD: f64 = 0.5;

/// The turns by which a route may join another.
pub(super) trait Turns {
    /// For each channel that can turn onto `to`, the cost of that in hops. Infinite if it is known to be forbidden.
    fn costs_onto(&self, to: Channel) -> impl Fn(Channel) -> f64;

    /// Takes the turn into use. If that fails, its cost is infinite from then on.
    fn try_use(&mut self, from: Channel, to: Channel) -> bool;
}

/// The turns of an order of the channels. None is recorded.
pub(super) struct Ordered<'a> {
    positions: &'a [u32],
    /// For a turn that follows the order, and for one that does not. A look-up is faster than a branch that is
    /// mispredicted half the time.
    costs: [f64; 2],
}

impl<'a> Ordered<'a> {
    /// `penalty` is the cost, in hops, of a turn against the order.
    pub(super) fn new(positions: &'a PerChannel<u32>, penalty: f64) -> Self {
        Self { positions: positions.as_slice(), costs: [0.0, penalty] }
    }
}

impl Turns for Ordered<'_> {
    #[inline]
    fn costs_onto(&self, to: Channel) -> impl Fn(Channel) -> f64 {
        let positions = self.positions;
        let limit = positions[to.index()];
        move |from| self.costs[usize::from(positions[from.index()] >= limit)]
    }

    #[inline]
    fn try_use(&mut self, _: Channel, _: Channel) -> bool {
        true
    }
}

/// An egress by which a switch could join the routes. The least is the best: the high bits are those of the cost, a
/// positive float, and the low bits are the channel's number.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Candidate(u64);

impl Candidate {
    /// A subnet has fewer than 2^16 switches with fewer than 2^8 ports.
    const CHANNEL_MASK: u64 = (1 << 24) - 1;
    const NONE: Self = Self(f64::INFINITY.to_bits());
    /// For a switch that has joined. No other candidate replaces it.
    const JOINED: Self = Self(0);

    #[inline]
    fn new(cost: f64, egress: Channel) -> Self {
        Self(cost.to_bits() & !Self::CHANNEL_MASK | egress.index() as u64)
    }

    #[inline]
    fn cost(self) -> f64 {
        f64::from_bits(self.0)
    }

    #[inline]
    fn egress(self) -> Channel {
        Channel::numbered((self.0 & Self::CHANNEL_MASK) as u32)
    }
}

/// Routes every switch that can join the column's routes by one of `turns`.
pub(super) fn grow(channels: &Channels, column: &mut Column, context: &SearchContext, turns: &mut impl Turns) {
    // Nearly all the work is for empty columns with LMC 0, which get an instance without the look-ups.
    if context.siblings.is_empty() && column.egresses.iter().all(Option::is_none) {
        Growth::<_, false>::new(channels, column, context, turns).run();
    } else {
        Growth::<_, true>::new(channels, column, context, turns).run();
    }
}

struct Growth<'a, T, const HAS_PREFERENCES: bool> {
    channels: &'a Channels,
    column: &'a mut Column,
    context: &'a SearchContext<'a>,
    turns: &'a mut T,
    hop_cost: f64,
    /// For each switch, the cost of its route. Infinite until it has joined.
    route_costs: Vec<f64>,
    best: Vec<Candidate>,
}

impl<'a, T: Turns, const HAS_PREFERENCES: bool> Growth<'a, T, HAS_PREFERENCES> {
    fn new(channels: &'a Channels, column: &'a mut Column, context: &'a SearchContext, turns: &'a mut T) -> Self {
        let mut route_costs = vec![f64::INFINITY; column.egresses.len()];
        let mut best = vec![Candidate::NONE; column.egresses.len()];
        route_costs[column.target.index()] = 0.0;
        best[column.target.index()] = Candidate::JOINED;
        for (switch, egress) in column.routes() {
            route_costs[switch.index()] = route_costs[channels.to[egress].index()] + context.loads.costs()[egress];
            best[switch.index()] = Candidate::JOINED;
        }
        Self { channels, column, context, turns, hop_cost: context.loads.hop_cost(), route_costs, best }
    }

    fn run(mut self) {
        let count = self.best.len();
        // The switches that have a candidate are the first `waiting` of `frontier`.
        let mut frontier = vec![SwitchId(0); count + 1];
        let mut waiting = 0;
        let mut ring = vec![SwitchId(0); count];
        let mut joined = Vec::with_capacity(count);
        joined.push(self.column.target);
        joined.extend(&self.column.arriving);
        let width = self.hop_cost + LEAST_LOAD * self.context.loads.typical();
        while !self.column.is_complete() {
            // Look from the switches that have just joined, or from those that have not, whichever is less work.
            if joined.len() < 2 * (count - self.column.arriving.len()) {
                for &near in &joined {
                    waiting = self.offer(near, &mut frontier, waiting);
                }
            } else {
                waiting = self.find_all_candidates(&mut frontier);
            }
            let Some(least) = frontier[..waiting].iter().map(|it| self.best[it.index()]).min() else { return };
            let limit = Candidate((least.cost() + width).to_bits());
            let mut due = 0;
            for at in 0..waiting {
                let switch = frontier[at];
                ring[due] = switch;
                frontier[at - due] = switch;
                due += usize::from(self.best[switch.index()] <= limit);
            }
            waiting -= due;
            joined.clear();
            for &switch in &ring[..due] {
                if self.try_join(switch) {
                    joined.push(switch);
                } else if self.find_candidate(switch) {
                    frontier[waiting] = switch;
                    waiting += 1;
                }
            }
        }
    }

    /// Offers the route of `near` to its neighbours. Appends those without an earlier candidate to `frontier`, and
    /// returns its new length.
    #[inline]
    fn offer(&mut self, near: SwitchId, frontier: &mut [SwitchId], mut waiting: usize) -> usize {
        let Self { channels, hop_cost, .. } = *self;
        let route_cost = self.route_costs[near.index()];
        let turn_costs = self.column.egresses[near.index()].map(|onward| self.turns.costs_onto(onward));
        let costs = self.context.loads.costs().as_slice();
        let best = &mut self.best[..];
        let neighbours = channels.leaving_in(&channels.to, near);
        for (&far, &egress) in neighbours.iter().zip(channels.leaving_in(&channels.reverse, near)) {
            let before = best[far.index()];
            let mut hops = 0.0;
            if HAS_PREFERENCES {
                if before == Candidate::JOINED {
                    continue;
                }
                hops = preference_cost(channels, self.column, self.context, egress);
            }
            hops += turn_costs.as_ref().map_or(0.0, |cost| cost(egress));
            let after = before.min(Candidate::new(route_cost + costs[egress.index()] + hops * hop_cost, egress));
            best[far.index()] = after;
            frontier[waiting] = far;
            waiting += usize::from((before == Candidate::NONE) & (after != Candidate::NONE));
        }
        waiting
    }

    /// Fills `frontier` anew, and returns its length.
    fn find_all_candidates(&mut self, frontier: &mut [SwitchId]) -> usize {
        let mut waiting = 0;
        for switch in self.channels.switches() {
            if self.best[switch.index()] != Candidate::JOINED && self.find_candidate(switch) {
                frontier[waiting] = switch;
                waiting += 1;
            }
        }
        waiting
    }

    /// Returns whether the switch has a candidate.
    #[inline]
    fn find_candidate(&mut self, switch: SwitchId) -> bool {
        let channels = self.channels;
        let mut best = Candidate::NONE;
        for (egress, near) in channels.leaving(switch).zip(channels.leaving_in(&channels.to, switch)) {
            let route_cost = self.route_costs[near.index()];
            if route_cost.is_finite() {
                let onward = self.column.egresses[near.index()];
                let mut hops = onward.map_or(0.0, |onward| self.turns.costs_onto(onward)(egress));
                if HAS_PREFERENCES {
                    hops += preference_cost(channels, self.column, self.context, egress);
                }
                let cost = route_cost + self.context.loads.costs()[egress] + hops * self.hop_cost;
                best = best.min(Candidate::new(cost, egress));
            }
        }
        self.best[switch.index()] = best;
        best != Candidate::NONE
    }

    #[inline]
    fn try_join(&mut self, switch: SwitchId) -> bool {
        let candidate = self.best[switch.index()];
        let egress = candidate.egress();
        let near = self.channels.to[egress].index();
        if self.column.egresses[near].is_some_and(|onward| !self.turns.try_use(egress, onward)) {
            return false;
        }
        self.route_costs[switch.index()] = if HAS_PREFERENCES {
            self.route_costs[near] + self.context.loads.costs()[egress]
        } else {
            candidate.cost()
        };
        self.best[switch.index()] = Candidate::JOINED;
        self.column.egresses[switch.index()] = Some(egress);
        self.column.arriving.push(switch);
        true
    }
}

/// The cost, in hops, of leaving the present egress and of meeting the routes of sibling LIDs.
fn preference_cost(channels: &Channels, column: &Column, context: &SearchContext, egress: Channel) -> f64 {
    let SearchContext { loads, siblings, .. } = context;
    let switch = channels.from(egress);
    let mut hops = 0.0;
    if column.egresses[switch.index()].is_some_and(|present| present != egress) {
        hops += EGRESS_CHANGE_COST;
    }
    if !siblings.is_empty() {
        let sharing = siblings.sharing(egress);
        let overlap = siblings.overlap(switch, column.route(channels, egress));
        hops += SHARING_COST * f64::from(sharing.port.min(2) + sharing.neighbour.min(2));
        hops += loads.cost_weights().overlap * overlap as f64;
    }
    hops
}

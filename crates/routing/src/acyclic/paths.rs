//! The paths whose turns fit into a channel dependency graph without closing a cycle.
//!
//! The routes to a LID grow outwards from its switch, cheapest first, as in Dijkstra's algorithm. Each new route must
//! be able to turn onto the route that it joins.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use weft_fabric::{Lfts, SwitchId};
use weft_mad::Lid;

use crate::channels::{Channel, Channels, PerChannel};
use crate::dependencies::DependencyGraph;
use crate::search::column::Column;
use crate::search::{AllowedPaths, CostWeights, SearchContext};

/// A detour of one hop is worth it to avoid twice the typical load.
pub(super) const COST_WEIGHTS: CostWeights = CostWeights { hop: 2.0, overlap: 1.5, steepness: 0.5 };
/// The cost, in hops, of changing a switch's egress. The present egress thus wins unless its route is longer.
const EGRESS_CHANGE_COST: f64 = 0.5;
/// The cost, in hops, of each sibling LID that uses the same egress, and again of each that uses the same neighbour.
const SHARING_COST: f64 = 0.2;

pub(super) struct AcyclicPaths<'a> {
    pub(super) channels: &'a Channels,
    /// Turns are only added, so a turn that closes a cycle once always will.
    pub(super) dependencies: DependencyGraph<'a>,
    /// The channels of a spanning tree whose turns are all among the dependencies.
    pub(super) escape: PerChannel<bool>,
    /// The cost, in hops, of adding a turn.
    new_turn_cost: &'a dyn Fn(Channel, Channel) -> f64,
    /// If set, a route may close a cycle at this cost, in hops. Such routes only measure the demand for turns.
    pub(super) turn_penalty: Option<f64>,
}

/// An egress by which a switch could join the routes. The least candidate is the best.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Candidate {
    /// The cost as the bits of a positive float, which sort in the same order as the float.
    cost: u64,
    is_move: bool,
    egress: Channel,
}

impl<'a> AcyclicPaths<'a> {
    pub(super) fn new(
        channels: &'a Channels,
        dependencies: DependencyGraph<'a>,
        escape: PerChannel<bool>,
        new_turn_cost: &'a dyn Fn(Channel, Channel) -> f64,
    ) -> Self {
        Self { channels, dependencies, escape, new_turn_cost, turn_penalty: None }
    }

    /// Whether a route that enters a switch by `from` can continue on that switch's egress. If so, adds the turn.
    #[inline]
    pub(super) fn try_join(&mut self, from: Channel, egresses: &[Option<Channel>]) -> bool {
        egresses[self.channels.to[from].index()].is_none_or(|to| self.dependencies.ensure(from, to))
    }

    /// Routes every switch that can join the column's routes without closing a cycle.
    pub(super) fn grow(&mut self, column: &mut Column, context: &SearchContext) {
        let channels = self.channels;
        let mut reached = Reached::new(channels, column, context);
        let mut best: Vec<Option<Candidate>> = vec![None; column.egresses.len()];
        let mut queue = BinaryHeap::new();
        for switch in channels.switches().filter(|switch| !reached.arrives[switch.index()]) {
            best[switch.index()] = self.best_candidate(&reached, column, switch);
            queue.extend(best[switch.index()].map(Reverse));
        }
        while let Some(Reverse(candidate)) = queue.pop() {
            let switch = channels.from(candidate.egress);
            if best[switch.index()] != Some(candidate) {
                continue;
            }
            let onward = column.egresses[channels.to[candidate.egress].index()];
            let closes_cycle = || onward.is_some_and(|to| self.dependencies.is_known_cyclic(candidate.egress, to));
            let turn_penalty = if self.turn_penalty.is_some() && closes_cycle() { self.turn_penalty } else { None };
            if turn_penalty.is_none() && !self.try_join(candidate.egress, &column.egresses) {
                best[switch.index()] = self.best_candidate(&reached, column, switch);
                queue.extend(best[switch.index()].map(Reverse));
                continue;
            }
            best[switch.index()] = None;
            column.egresses[switch.index()] = Some(candidate.egress);
            column.arriving.push(switch);
            reached.add(channels, switch, candidate.egress);
            reached.route_costs[switch.index()] += turn_penalty.unwrap_or(0.0) * context.loads.hop_cost();
            for back in channels.leaving(switch) {
                let far = channels.to[back];
                if !reached.arrives[far.index()]
                    && let Some(candidate) = self.candidate(&reached, column, far, channels.reverse[back])
                    && best[far.index()].is_none_or(|best| candidate < best)
                {
                    best[far.index()] = Some(candidate);
                    queue.push(Reverse(candidate));
                }
            }
        }
    }

    fn best_candidate(&self, reached: &Reached, column: &Column, switch: SwitchId) -> Option<Candidate> {
        let egresses =
            self.channels.leaving(switch).filter(|&egress| reached.arrives[self.channels.to[egress].index()]);
        egresses.filter_map(|egress| self.candidate(reached, column, switch, egress)).min()
    }

    /// `None` if the turn is known to close a cycle.
    #[inline]
    fn candidate(&self, reached: &Reached, column: &Column, switch: SwitchId, egress: Channel) -> Option<Candidate> {
        let SearchContext { loads, siblings, former, .. } = reached.context;
        let next = self.channels.to[egress].index();
        let mut hops = 0.0;
        if let Some(onward) = column.egresses[next].filter(|&onward| !self.dependencies.has(egress, onward)) {
            hops += if self.dependencies.is_known_cyclic(egress, onward) {
                self.turn_penalty?
            } else {
                (self.new_turn_cost)(egress, onward)
            };
        }
        if column.egresses[switch.index()].is_some_and(|former| former != egress) {
            hops += EGRESS_CHANGE_COST;
        }
        if !siblings.is_empty() {
            let sharing = siblings.sharing(egress);
            let overlap = siblings.overlap(switch, column.route(self.channels, egress));
            hops += SHARING_COST * f64::from(sharing.port.min(2) + sharing.neighbour.min(2));
            hops += loads.cost_weights().overlap * overlap as f64;
        }
        Some(Candidate {
            cost: (reached.route_costs[next] + loads.costs()[egress] + hops * loads.hop_cost()).to_bits(),
            is_move: former.is_some_and(|former| former[switch.index()] != Some(egress)),
            egress,
        })
    }
}

/// The switches that have a route so far.
struct Reached<'a> {
    context: &'a SearchContext<'a>,
    arrives: Vec<bool>,
    /// For each switch, the cost of its route.
    route_costs: Vec<f64>,
}

impl<'a> Reached<'a> {
    fn new(channels: &Channels, column: &Column, context: &'a SearchContext<'a>) -> Self {
        let count = column.egresses.len();
        let mut reached = Self { context, arrives: vec![false; count], route_costs: vec![0.0; count] };
        reached.arrives[column.target.index()] = true;
        for (switch, egress) in column.routes() {
            reached.add(channels, switch, egress);
        }
        reached
    }

    #[inline]
    fn add(&mut self, channels: &Channels, switch: SwitchId, egress: Channel) {
        let at = switch.index();
        let next = channels.to[egress].index();
        self.arrives[at] = true;
        self.route_costs[at] = self.route_costs[next] + self.context.loads.costs()[egress];
    }
}

impl AllowedPaths for AcyclicPaths<'_> {
    /// Clears the egress before each turn that is not in the dependency graph.
    fn read(&mut self, tables: &Lfts, target: SwitchId, lid: Lid) -> Column {
        let mut column = Column::read(tables, self.channels, target, lid);
        let is_unknown = |&(from, to): &(Channel, Channel)| !self.dependencies.has(from, to);
        let unknown = Vec::from_iter(column.turns(self.channels).filter(is_unknown));
        if !unknown.is_empty() {
            for (from, _) in unknown {
                column.egresses[self.channels.from(from).index()] = None;
            }
            column.cut(self.channels, |_, _| false);
        }
        column
    }

    fn complete(&mut self, column: &mut Column, context: &SearchContext) {
        self.grow(column, context);
        if !column.is_complete() {
            self.resolve_dead_ends(column, context);
        }
    }

    fn try_divert(&mut self, column: &Column, switch: SwitchId, egress: Channel) -> bool {
        let channels = self.channels;
        let mut ingresses =
            channels.entering(switch).filter(|&from| column.egresses[channels.from(from).index()] == Some(from));
        self.try_join(egress, &column.egresses) && ingresses.all(|from| self.dependencies.ensure(from, egress))
    }
}

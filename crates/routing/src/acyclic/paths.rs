//! The paths whose turns fit into a channel dependency graph without closing a cycle.

use weft_fabric::{Lfts, SwitchId};
use weft_mad::Lid;

use super::grow::{Ordered, Turns, grow};
use crate::channels::{Channel, Channels, PerChannel};
use crate::dependencies::DependencyGraph;
use crate::search::column::Column;
use crate::search::{AllowedPaths, CostWeights, SearchContext};

/// A detour of one hop is worth it to avoid twice the typical load.
pub(super) const COST_WEIGHTS: CostWeights = CostWeights { hop: 2.0, overlap: 1.5, steepness: 0.5, peak: 0.0 };

pub(super) struct AcyclicPaths<'a> {
    pub(super) channels: &'a Channels,
    /// Turns are only added, so a turn that closes a cycle once always will.
    pub(super) dependencies: DependencyGraph<'a>,
    /// The channels of a spanning tree whose turns are all among the dependencies.
    pub(super) escape: PerChannel<bool>,
    /// The cost, in hops, of adding a turn.
    new_turn_cost: &'a dyn Fn(Channel, Channel) -> f64,
    /// Whether a route goes against the order of the channels only where it must. Such a turn needs a search.
    pub(super) prefers_order: bool,
}

impl<'a> AcyclicPaths<'a> {
    pub(super) fn new(
        channels: &'a Channels,
        dependencies: DependencyGraph<'a>,
        escape: PerChannel<bool>,
        new_turn_cost: &'a dyn Fn(Channel, Channel) -> f64,
    ) -> Self {
        Self { channels, dependencies, escape, new_turn_cost, prefers_order: false }
    }

    /// Whether a route that enters a switch by `from` can continue on that switch's egress. If so, adds the turn.
    #[inline]
    pub(super) fn try_join(&mut self, from: Channel, egresses: &[Option<Channel>]) -> bool {
        egresses[self.channels.to[from].index()].is_none_or(|to| self.dependencies.ensure(from, to))
    }

    /// Routes every switch that can join the column's routes without closing a cycle.
    pub(super) fn grow(&mut self, column: &mut Column, context: &SearchContext) {
        if self.prefers_order {
            let known = column.arriving.len();
            let mut ordered = Ordered::new(self.dependencies.positions(), f64::INFINITY);
            grow(self.channels, column, context, &mut ordered);
            for (_, egress) in column.routes().skip(known) {
                assert!(self.try_join(egress, &column.egresses), "the turn follows the order");
            }
        }
        if !column.is_complete() {
            grow(self.channels, column, context, self);
        }
    }
}

impl Turns for AcyclicPaths<'_> {
    #[inline]
    fn costs_onto(&self, to: Channel) -> impl Fn(Channel) -> f64 {
        move |from| {
            if self.dependencies.has(from, to) {
                0.0
            } else if self.dependencies.is_known_cyclic(from, to) {
                f64::INFINITY
            } else {
                (self.new_turn_cost)(from, to)
            }
        }
    }

    #[inline]
    fn try_use(&mut self, from: Channel, to: Channel) -> bool {
        self.dependencies.ensure(from, to)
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

//! The paths whose turns fit into a channel dependency graph without closing a cycle.
//!
//! A LID's routes grow outwards from its switch, cheapest first, and each new one must be able to turn onto the route
//! that it joins.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use weft_fabric::{ForwardingTables, SwitchId};
use weft_mad::Lid;

use crate::channels::{Channel, Channels, PerChannel};
use crate::dependencies::Dependencies;
use crate::search::column::Column;
use crate::search::{Paths, Tariff, Terms};

/// A detour of one hop is worth it to avoid twice the typical load.
pub(super) const TARIFF: Tariff = Tariff { hop: 2.0, overlap: 1.5, steepness: 0.5 };
/// In hops. A switch prefers the exit that it has, unless that is longer.
const PRICE_OF_A_MOVE: f64 = 0.5;
/// In hops, for each other LID of the port that takes the same exit, and again for the same neighbour.
const PRICE_OF_CROWDING: f64 = 0.2;

pub struct AcyclicPaths<'a> {
    pub(super) channels: &'a Channels,
    /// Only grows, so that a refusal holds for good.
    pub(super) dependencies: Dependencies<'a>,
    /// The channels of a spanning tree whose turns are all among the dependencies.
    pub(super) escape: PerChannel<bool>,
    /// In hops: what it costs to add a turn.
    novelty: &'a dyn Fn(Channel, Channel) -> f64,
    /// If set, a turn that would close a cycle is taken at this price, in hops. The routes are then only a wish.
    pub(super) fine: Option<f64>,
}

/// A way for a switch to join. Less is better.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Bid {
    /// The bits of a positive float, which sort as it does.
    price: u64,
    is_move: bool,
    exit: Channel,
}

impl<'a> AcyclicPaths<'a> {
    pub(super) fn new(
        channels: &'a Channels,
        dependencies: Dependencies<'a>,
        escape: PerChannel<bool>,
        novelty: &'a dyn Fn(Channel, Channel) -> f64,
    ) -> Self {
        Self { channels, dependencies, escape, novelty, fine: None }
    }

    /// Whether a route that enters a switch by `from` can go on by that switch's exit.
    #[inline]
    pub(super) fn joins(&mut self, from: Channel, exits: &[Option<Channel>]) -> bool {
        exits[self.channels.to[from].index()].is_none_or(|to| self.dependencies.permit(from, to))
    }

    /// Adds every switch that can join.
    pub(super) fn grow(&mut self, column: &mut Column, terms: &Terms) {
        let channels = self.channels;
        let mut growth = Growth::new(channels, column, terms);
        let mut best: Vec<Option<Bid>> = vec![None; column.exits.len()];
        let mut queue = BinaryHeap::new();
        for switch in channels.switches().filter(|switch| !growth.arrives[switch.index()]) {
            best[switch.index()] = self.best_bid(&growth, column, switch);
            queue.extend(best[switch.index()].map(Reverse));
        }
        while let Some(Reverse(bid)) = queue.pop() {
            let switch = channels.from(bid.exit);
            if best[switch.index()] != Some(bid) {
                continue;
            }
            let onward = column.exits[channels.to[bid.exit].index()];
            let fine = self.fine.filter(|_| onward.is_some_and(|to| self.dependencies.has_refused(bid.exit, to)));
            if fine.is_none() && !self.joins(bid.exit, &column.exits) {
                best[switch.index()] = self.best_bid(&growth, column, switch);
                queue.extend(best[switch.index()].map(Reverse));
                continue;
            }
            best[switch.index()] = None;
            column.exits[switch.index()] = Some(bid.exit);
            column.arriving.push(switch);
            growth.add(channels, switch, bid.exit);
            growth.sums[switch.index()] += fine.unwrap_or(0.0) * terms.loads.hop_price();
            for back in channels.leaving(switch) {
                let far = channels.to[back];
                if !growth.arrives[far.index()]
                    && let Some(bid) = self.bid(&growth, column, far, channels.reverse[back])
                    && best[far.index()].is_none_or(|best| bid < best)
                {
                    best[far.index()] = Some(bid);
                    queue.push(Reverse(bid));
                }
            }
        }
    }

    fn best_bid(&self, growth: &Growth, column: &Column, switch: SwitchId) -> Option<Bid> {
        let exits = self.channels.leaving(switch).filter(|&exit| growth.arrives[self.channels.to[exit].index()]);
        exits.filter_map(|exit| self.bid(growth, column, switch, exit)).min()
    }

    /// `None` if the turn is known to close a cycle.
    #[inline]
    fn bid(&self, growth: &Growth, column: &Column, switch: SwitchId, exit: Channel) -> Option<Bid> {
        let (Terms { loads, siblings, former, .. }, next) = (growth.terms, self.channels.to[exit].index());
        let mut hops = 0.0;
        if let Some(onward) = column.exits[next].filter(|&onward| !self.dependencies.has(exit, onward)) {
            hops += if self.dependencies.has_refused(exit, onward) { self.fine? } else { (self.novelty)(exit, onward) };
        }
        if column.exits[switch.index()].is_some_and(|former| former != exit) {
            hops += PRICE_OF_A_MOVE;
        }
        if !siblings.is_empty() {
            let crowding = siblings.crowding(exit);
            let overlap = siblings.overlap(switch, column.route(self.channels, exit));
            hops += PRICE_OF_CROWDING * f64::from(crowding.port.min(2) + crowding.neighbour.min(2));
            hops += loads.tariff().overlap * overlap as f64;
        }
        Some(Bid {
            price: (growth.sums[next] + loads.prices()[exit] + hops * loads.hop_price()).to_bits(),
            is_move: former.is_some_and(|former| former[switch.index()] != Some(exit)),
            exit,
        })
    }
}

/// What is known of each switch that has joined.
struct Growth<'a> {
    terms: &'a Terms<'a>,
    arrives: Vec<bool>,
    /// The price of its route.
    sums: Vec<f64>,
}

impl<'a> Growth<'a> {
    fn new(channels: &Channels, column: &Column, terms: &'a Terms<'a>) -> Self {
        let count = column.exits.len();
        let mut growth = Self { terms, arrives: vec![false; count], sums: vec![0.0; count] };
        growth.arrives[column.target.index()] = true;
        column.routes().for_each(|(switch, exit)| growth.add(channels, switch, exit));
        growth
    }

    #[inline]
    fn add(&mut self, channels: &Channels, switch: SwitchId, exit: Channel) {
        let (at, next) = (switch.index(), channels.to[exit].index());
        self.arrives[at] = true;
        self.sums[at] = self.sums[next] + self.terms.loads.prices()[exit];
    }
}

impl Paths for AcyclicPaths<'_> {
    /// A route that makes a turn which is not among the dependencies loses the exit before that turn.
    fn read(&mut self, tables: &ForwardingTables, target: SwitchId, lid: Lid) -> Column {
        let mut column = Column::read(tables, self.channels, target, lid, |_| true);
        let is_unknown = |&(from, to): &(Channel, Channel)| !self.dependencies.has(from, to);
        let unknown = Vec::from_iter(column.turns(self.channels).filter(is_unknown));
        if !unknown.is_empty() {
            unknown.into_iter().for_each(|(from, _)| column.exits[self.channels.from(from).index()] = None);
            column.cut(self.channels, |_, _| false);
        }
        column
    }

    fn complete(&mut self, column: &mut Column, terms: &Terms) {
        self.grow(column, terms);
        if !column.is_whole() {
            self.break_impasse(column, terms);
        }
    }

    fn diverts(&mut self, column: &Column, switch: SwitchId, exit: Channel) -> bool {
        let channels = self.channels;
        let mut inlets =
            channels.entering(switch).filter(|&from| column.exits[channels.from(from).index()] == Some(from));
        self.joins(exit, &column.exits) && inlets.all(|from| self.dependencies.permit(from, exit))
    }
}

//! Finds routes for switches that can turn onto none of their neighbours' routes.
//!
//! Such a switch gets a path of its own, which the switches on it must follow. Routes that cannot turn onto that path
//! grow again. If that does not end it, the paths are those of the escape tree, which never fail.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use weft_fabric::SwitchId;

use super::paths::AcyclicPaths;
use crate::channels::Channel;
use crate::search::Terms;
use crate::search::column::Column;

/// In hops, for taking a switch off a route that works.
const PRICE_OF_A_DIVERSION: f64 = 4.0;

impl AcyclicPaths<'_> {
    pub(super) fn break_impasse(&mut self, column: &mut Column, terms: &Terms) {
        // Each round binds at least one more switch, so both loops end.
        let mut is_bound = vec![false; column.exits.len()];
        while let Some(stuck) = self.first_stuck(column) {
            let Some(path) = self.diversion(column, stuck, &is_bound, terms) else { break };
            path.iter().for_each(|&channel| is_bound[self.channels.from(channel).index()] = true);
            self.impose(column, &path, terms);
        }
        if !column.is_whole() {
            let escape = self.escape_exits(column.target);
            while let Some(stuck) = self.first_stuck(column) {
                let exit = |switch: SwitchId| escape[switch.index()];
                let path = Vec::from_iter(std::iter::successors(exit(stuck), |&on| exit(self.channels.to[on])));
                self.impose(column, &path, terms);
            }
        }
    }

    /// One that is next to a route, if there is a stuck switch at all.
    fn first_stuck(&self, column: &Column) -> Option<SwitchId> {
        let (channels, arrives) = (self.channels, column.arrivals());
        let touches = |&switch: &SwitchId| channels.leaving(switch).any(|exit| arrives[channels.to[exit].index()]);
        channels.switches().filter(|switch| !arrives[switch.index()]).find(touches)
    }

    fn impose(&mut self, column: &mut Column, path: &[Channel], terms: &Terms) {
        let (channels, mut arrives) = (self.channels, column.arrivals());
        for &channel in path {
            let switch = channels.from(channel).index();
            (column.exits[switch], arrives[switch]) = (Some(channel), true);
        }
        column.follow(channels);
        column.cut(channels, |switch, exits| {
            !arrives[switch.index()] || exits[switch.index()].is_some_and(|exit| !self.joins(exit, exits))
        });
        self.grow(column, terms);
    }

    /// The cheapest path to the target that passes no switch twice, and leaves bound switches by their exits.
    fn diversion(
        &mut self,
        column: &Column,
        start: SwitchId,
        is_bound: &[bool],
        terms: &Terms,
    ) -> Option<Vec<Channel>> {
        let (channels, arrives, loads) = (self.channels, column.arrivals(), terms.loads);
        let onward = loads.route_prices(column);
        let mut before: BTreeMap<Channel, Option<Channel>> = BTreeMap::new();
        // The price of each switch's present route guides the search, so that it looks at little.
        let estimate = |price: f64, channel| (price + onward[channels.to[channel].index()]).to_bits();
        let step = |price: f64, from, channel: Channel| {
            let switch = channels.from(channel).index();
            let diverts =
                arrives[switch] && column.exits[switch] != Some(channel) || !arrives[channels.to[channel].index()];
            let price = price + loads.prices()[channel] + f64::from(diverts) * PRICE_OF_A_DIVERSION * loads.hop_price();
            Reverse((estimate(price, channel), channel, from, price.to_bits()))
        };
        let mut queue = BinaryHeap::from_iter(channels.leaving(start).map(|channel| step(0.0, None, channel)));
        while let Some(Reverse((_, channel, from, price))) = queue.pop() {
            if before.contains_key(&channel) || from.is_some_and(|from| !self.dependencies.permit(from, channel)) {
                continue;
            }
            before.insert(channel, from);
            let (at, path) =
                (channels.to[channel], Vec::from_iter(std::iter::successors(Some(channel), |on| before[on])));
            if at == column.target {
                return Some(path);
            }
            let is_open = |&next: &Channel| {
                (!is_bound[at.index()] || column.exits[at.index()] == Some(next))
                    && !self.dependencies.has_refused(channel, next)
                    && path.iter().all(|&on| channels.from(on) != channels.to[next])
            };
            queue.extend(
                channels.leaving(at).filter(is_open).map(|next| step(f64::from_bits(price), Some(channel), next)),
            );
        }
        None
    }

    fn escape_exits(&self, target: SwitchId) -> Vec<Option<Channel>> {
        let (mut exits, mut pending) = (vec![None; self.channels.switch_count()], vec![target]);
        while let Some(near) = pending.pop() {
            let onward = exits[near.index()];
            for back in self.channels.leaving(near).filter(|&back| self.escape[back] && Some(back) != onward) {
                exits[self.channels.to[back].index()] = Some(self.channels.reverse[back]);
                pending.push(self.channels.to[back]);
            }
        }
        exits
    }
}

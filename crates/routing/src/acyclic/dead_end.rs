//! Routes the switches that are at a dead end: every turn onto a neighbour's route would close a cycle.
//!
//! Most often, one neighbour can take another egress. Failing that, the switch gets a path of its own, and the switches
//! on that path are pinned to it. Routes that cannot turn onto the path are grown again. If switches are still stuck,
//! they take the escape tree, which always works.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use weft_fabric::SwitchId;

use super::paths::AcyclicPaths;
use crate::channels::Channel;
use crate::search::column::Column;
use crate::search::{AllowedPaths, SearchContext};

/// The cost, in hops, of taking a switch off a route that works.
const DIVERSION_COST: f64 = 4.0;

impl AcyclicPaths<'_> {
    pub(super) fn resolve_dead_ends(&mut self, column: &mut Column, context: &SearchContext) {
        // Each iteration routes at least one more switch.
        while !column.is_complete() && !context.progress.is_cancelled() && self.divert_neighbours(column, context) {
            self.grow(column, context);
        }
        // Each iteration pins at least one more switch, so both loops end.
        let mut is_pinned = vec![false; column.egresses.len()];
        while !context.progress.is_cancelled()
            && let Some(stuck) = self.first_stuck(column)
        {
            let Some(path) = self.diversion(column, stuck, &is_pinned, context) else { break };
            for &channel in &path {
                is_pinned[self.channels.from(channel).index()] = true;
            }
            self.force_path(column, &path, context);
        }
        if !column.is_complete() {
            let escape = self.escape_egresses(column.target);
            while !context.progress.is_cancelled()
                && let Some(stuck) = self.first_stuck(column)
            {
                let egress = |switch: SwitchId| escape[switch.index()];
                let path = Vec::from_iter(std::iter::successors(egress(stuck), |&on| egress(self.channels.to[on])));
                self.force_path(column, &path, context);
            }
        }
    }

    /// Routes each stuck switch for which one neighbour can take another egress. Returns whether there was any.
    fn divert_neighbours(&mut self, column: &mut Column, context: &SearchContext) -> bool {
        let channels = self.channels;
        let costs = context.loads.costs();
        let arrives = column.arrivals();
        let route_costs = context.loads.route_costs(column);
        let passing = context.loads.passing(column);
        let stuck = Vec::from_iter(channels.switches().filter(|switch| !arrives[switch.index()]));
        // Former egresses are only a preference, and must not count as routes.
        let preferred = Vec::from_iter(stuck.iter().map(|switch| column.egresses[switch.index()].take()));
        let mut has_routed = false;
        for &switch in &stuck {
            let mut options = Vec::new();
            for first in channels.leaving(switch).filter(|&first| arrives[channels.to[first].index()]) {
                let near = channels.to[first];
                for second in channels.leaving(near).filter(|&second| self.dependencies.is_free(first, second)) {
                    let next = channels.to[second].index();
                    if arrives[next] && column.egresses[next].is_none_or(|to| self.dependencies.is_free(second, to)) {
                        let cost = costs[second] + route_costs[next];
                        let detour = (cost - route_costs[near.index()]).max(0.0) * passing[near.index()] as f64;
                        options.push((
                            (detour + (costs[first] + cost) * passing[switch.index()] as f64).to_bits(),
                            first,
                            second,
                        ));
                    }
                }
            }
            options.sort_unstable();
            for (_, first, second) in options {
                let near = channels.to[first];
                let mut ingresses =
                    channels.entering(near).filter(|&it| column.egresses[channels.from(it).index()] == Some(it));
                if ingresses.all(|from| self.dependencies.is_free(from, second))
                    && column.leads_away(channels, second)
                    && self.try_divert(column, near, second)
                    && self.dependencies.ensure(first, second)
                {
                    column.egresses[near.index()] = Some(second);
                    column.egresses[switch.index()] = Some(first);
                    has_routed = true;
                    break;
                }
            }
        }
        column.follow(channels);
        for (switch, egress) in stuck.into_iter().zip(preferred) {
            column.egresses[switch.index()] = column.egresses[switch.index()].or(egress);
        }
        has_routed
    }

    /// A switch that has no route, but whose neighbour has one. `None` if no switch is stuck.
    fn first_stuck(&self, column: &Column) -> Option<SwitchId> {
        let channels = self.channels;
        let arrives = column.arrivals();
        let touches = |&switch: &SwitchId| channels.leaving(switch).any(|egress| arrives[channels.to[egress].index()]);
        channels.switches().filter(|switch| !arrives[switch.index()]).find(touches)
    }

    /// Routes the switches on `path` along it, and reroutes the switches whose routes cannot turn onto the path.
    fn force_path(&mut self, column: &mut Column, path: &[Channel], context: &SearchContext) {
        let channels = self.channels;
        let mut arrives = column.arrivals();
        for &channel in path {
            let switch = channels.from(channel).index();
            column.egresses[switch] = Some(channel);
            arrives[switch] = true;
        }
        column.follow(channels);
        column.cut(channels, |switch, egresses| {
            !arrives[switch.index()] || egresses[switch.index()].is_some_and(|egress| !self.try_join(egress, egresses))
        });
        self.grow(column, context);
    }

    /// The cheapest path to the target that visits no switch twice and keeps the egress of each pinned switch.
    fn diversion(
        &mut self,
        column: &Column,
        start: SwitchId,
        is_pinned: &[bool],
        context: &SearchContext,
    ) -> Option<Vec<Channel>> {
        let channels = self.channels;
        let arrives = column.arrivals();
        let loads = context.loads;
        let onward = loads.route_costs(column);
        let mut before: BTreeMap<Channel, Option<Channel>> = BTreeMap::new();
        // A* search: the cost of each switch's present route is the heuristic, so few channels are visited.
        let estimate = |cost: f64, channel| (cost + onward[channels.to[channel].index()]).to_bits();
        let step = |cost: f64, from, channel: Channel| {
            let switch = channels.from(channel).index();
            let is_diversion =
                arrives[switch] && column.egresses[switch] != Some(channel) || !arrives[channels.to[channel].index()];
            let cost = cost + loads.costs()[channel] + f64::from(is_diversion) * DIVERSION_COST * loads.hop_cost();
            Reverse((estimate(cost, channel), channel, from, cost.to_bits()))
        };
        let mut queue = BinaryHeap::from_iter(channels.leaving(start).map(|channel| step(0.0, None, channel)));
        while let Some(Reverse((_, channel, from, cost))) = queue.pop() {
            if before.contains_key(&channel) || from.is_some_and(|from| !self.dependencies.ensure(from, channel)) {
                continue;
            }
            before.insert(channel, from);
            let at = channels.to[channel];
            let path = Vec::from_iter(std::iter::successors(Some(channel), |on| before[on]));
            if at == column.target {
                return Some(path);
            }
            let is_open = |&next: &Channel| {
                (!is_pinned[at.index()] || column.egresses[at.index()] == Some(next))
                    && !self.dependencies.is_known_cyclic(channel, next)
                    && path.iter().all(|&on| channels.from(on) != channels.to[next])
            };
            queue.extend(
                channels.leaving(at).filter(is_open).map(|next| step(f64::from_bits(cost), Some(channel), next)),
            );
        }
        None
    }

    /// For each switch, its egress on the escape tree towards `target`.
    fn escape_egresses(&self, target: SwitchId) -> Vec<Option<Channel>> {
        let mut egresses = vec![None; self.channels.switch_count()];
        let mut pending = vec![target];
        while let Some(near) = pending.pop() {
            let onward = egresses[near.index()];
            for back in self.channels.leaving(near).filter(|&back| self.escape[back] && Some(back) != onward) {
                egresses[self.channels.to[back].index()] = Some(self.channels.reverse[back]);
                pending.push(self.channels.to[back]);
            }
        }
        egresses
    }
}

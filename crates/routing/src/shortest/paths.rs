//! Chooses at each switch, among the allowed next hops, the one that starts the cheapest route.

use weft_fabric::{Lfts, SwitchId};
use weft_mad::Lid;

use super::next_hops::{NextHop, NextHops};
use super::rule::TurnRule;
use crate::channels::{Channel, Channels};
use crate::search::column::Column;
use crate::search::{AllowedPaths, SearchContext};
use crate::{Problem, Rebalancing};

pub(crate) struct ShortestPaths<'a> {
    channels: &'a Channels,
    rule: &'a TurnRule<'a>,
    next_hops: NextHops<'a>,
    /// Whether a LID keeps routes of any length, provided that all of them obey the turn rule.
    keeps_detours: bool,
}

impl<'a> ShortestPaths<'a> {
    pub(crate) fn new(problem: &Problem, channels: &'a Channels, rule: &'a TurnRule<'a>) -> Self {
        let length = |channel| {
            let port = (problem.graph.guids()[channels.from(channel).index()], channels.port[channel]);
            problem.options.hop_weights.get(&port).map_or(1, |weight| weight.get())
        };
        Self::with_lengths(problem, channels, rule, length)
    }

    /// `length` is in hops.
    pub(crate) fn with_lengths(
        problem: &Problem,
        channels: &'a Channels,
        rule: &'a TurnRule<'a>,
        length: impl Fn(Channel) -> u8,
    ) -> Self {
        Self {
            channels,
            rule,
            next_hops: NextHops::new(channels, rule, channels.all().map(length).collect()),
            keeps_detours: problem.rebalancing == Rebalancing::Deferred && matches!(rule, TurnRule::UpThenDown(_)),
        }
    }

    /// Completes the column. The least result of `sharing` wins, and the cost decides a tie.
    fn complete_by<C: PartialOrd>(&self, column: &mut Column, context: &SearchContext, sharing: impl Fn(Channel) -> C) {
        let costs = context.loads.costs();
        let mut sums = vec![0.0; column.egresses.len()];
        for &switch in self.next_hops.sources() {
            let egress = *column.egresses[switch.index()].get_or_insert_with(|| {
                let next_hops = self.next_hops.of(switch);
                let (before, after) = next_hops.split_at(context.ties.start(switch, next_hops.len()));
                let merit = |next_hop: &NextHop| {
                    (sharing(next_hop.channel), costs[next_hop.channel] + sums[next_hop.to.index()])
                };
                let former = context.former.and_then(|former| former[switch.index()]);
                let first = former.map_or(after[0], |channel| NextHop { channel, to: self.channels.to[channel] });
                let mut best = (merit(&first), first.channel);
                for next_hop in after.iter().chain(before) {
                    if merit(next_hop) < best.0 {
                        best = (merit(next_hop), next_hop.channel);
                    }
                }
                best.1
            });
            let next = self.channels.to[egress].index();
            sums[switch.index()] = costs[egress] + sums[next];
        }
        column.arriving = self.next_hops.sources().to_vec();
    }
}

impl AllowedPaths for ShortestPaths<'_> {
    fn read(&mut self, tables: &Lfts, target: SwitchId, lid: Lid) -> Column {
        if self.keeps_detours {
            let found = Column::read(tables, self.channels, target, lid);
            if found.is_complete()
                && found.turns(self.channels).all(|(from, to)| self.rule.may_turn(self.channels, from, to))
            {
                return found;
            }
        }
        self.next_hops.set_target(target);
        Column::read_filtered(tables, self.channels, target, lid, |egress| self.next_hops.allows(egress))
    }

    fn complete(&mut self, column: &mut Column, context: &SearchContext) {
        self.next_hops.set_target(column.target);
        // Nearly every fabric has LMC 0, and gets an instance of `complete_by` without the look-ups, which is faster.
        if context.siblings.is_empty() {
            self.complete_by(column, context, |_| ());
        } else {
            self.complete_by(column, context, |channel| context.siblings.sharing(channel));
        }
    }

    fn could_divert(&mut self, column: &Column, egress: Channel) -> bool {
        self.next_hops.set_target(column.target);
        self.next_hops.allows(egress)
    }

    fn try_divert(&mut self, column: &Column, _: SwitchId, egress: Channel) -> bool {
        self.could_divert(column, egress)
    }
}

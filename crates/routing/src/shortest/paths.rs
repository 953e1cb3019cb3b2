//! Chooses among the ways: at each switch, the one that starts the cheapest route.

use weft_fabric::{ForwardingTables, SwitchId};
use weft_mad::Lid;

use super::rule::TurnRule;
use super::ways::{Way, Ways};
use crate::channels::{Channel, Channels};
use crate::search::column::Column;
use crate::search::{Paths, Terms};
use crate::{Problem, Rebalancing};

pub struct ShortestPaths<'a> {
    channels: &'a Channels,
    rule: &'a TurnRule<'a>,
    ways: Ways<'a>,
    /// Routes of any length stay, if all of them to a LID obey the rule.
    keeps_detours: bool,
}

impl<'a> ShortestPaths<'a> {
    pub fn new(problem: &Problem, channels: &'a Channels, rule: &'a TurnRule<'a>) -> Self {
        let length = |channel| {
            let port = (problem.graph.guids()[channels.from(channel).index()], channels.port[channel]);
            problem.options.hop_weights.get(&port).map_or(1, |weight| weight.get())
        };
        Self::with_lengths(problem, channels, rule, length)
    }

    /// `length` is in hops.
    pub fn with_lengths(
        problem: &Problem,
        channels: &'a Channels,
        rule: &'a TurnRule<'a>,
        length: impl Fn(Channel) -> u8,
    ) -> Self {
        Self {
            channels,
            rule,
            ways: Ways::new(channels, rule, channels.all().map(length).collect()),
            keeps_detours: problem.rebalancing == Rebalancing::Deferred && matches!(rule, TurnRule::UpThenDown(_)),
        }
    }

    /// Less is better in the results of `crowding`, which comes before the price.
    fn complete_by<C: PartialOrd>(&self, column: &mut Column, terms: &Terms, crowding: impl Fn(Channel) -> C) {
        let prices = terms.loads.prices();
        let mut sums = vec![0.0; column.exits.len()];
        for &switch in self.ways.sources() {
            let exit = *column.exits[switch.index()].get_or_insert_with(|| {
                let ways = self.ways.of(switch);
                let (before, after) = ways.split_at(terms.ties.start(switch, ways.len()));
                let merit = |way: &Way| (crowding(way.channel), prices[way.channel] + sums[way.to.index()]);
                let former = terms.former.and_then(|former| former[switch.index()]);
                let first = former.map_or(after[0], |channel| Way { channel, to: self.channels.to[channel] });
                let mut best = (merit(&first), first.channel);
                for way in after.iter().chain(before) {
                    if merit(way) < best.0 {
                        best = (merit(way), way.channel);
                    }
                }
                best.1
            });
            let next = self.channels.to[exit].index();
            sums[switch.index()] = prices[exit] + sums[next];
        }
        column.arriving = self.ways.sources().to_vec();
    }
}

impl Paths for ShortestPaths<'_> {
    fn read(&mut self, tables: &ForwardingTables, target: SwitchId, lid: Lid) -> Column {
        if self.keeps_detours {
            let found = Column::read(tables, self.channels, target, lid, |_| true);
            if found.is_whole()
                && found.turns(self.channels).all(|(from, to)| self.rule.may_turn(self.channels, from, to))
            {
                return found;
            }
        }
        self.ways.aim_at(target);
        Column::read(tables, self.channels, target, lid, |exit| self.ways.allows(exit))
    }

    fn complete(&mut self, column: &mut Column, terms: &Terms) {
        self.ways.aim_at(column.target);
        // A copy without the look-ups is faster, and nearly every fabric has LMC 0.
        if terms.siblings.is_empty() {
            self.complete_by(column, terms, |_| ());
        } else {
            self.complete_by(column, terms, |channel| terms.siblings.crowding(channel));
        }
    }

    fn diverts(&mut self, column: &Column, _: SwitchId, exit: Channel) -> bool {
        self.ways.aim_at(column.target);
        self.ways.allows(exit)
    }
}

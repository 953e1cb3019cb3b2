//! Judges routes that another manager chose, by following them.

use std::collections::BTreeSet;

use weft_fabric::{ForwardingTables, SwitchId};
use weft_mad::{BlockNum, Lid, PortNum};

use super::ways::TurnRule;
use crate::channels::Channels;
use crate::{Destination, Problem};

pub struct Inspector<'a> {
    channels: &'a Channels,
    rule: &'a TurnRule,
    /// The exits that lead to an end port.
    occupied: BTreeSet<(SwitchId, PortNum)>,
}

impl<'a> Inspector<'a> {
    pub fn new(problem: &Problem, channels: &'a Channels, rule: &'a TurnRule) -> Self {
        let exits = problem.destinations.iter().map(|destination| (destination.switch, destination.exit));
        Self { channels, rule, occupied: exits.filter(|&(_, exit)| exit != PortNum::NONE).collect() }
    }

    /// Whether the routes to a LID that no port has are safe and reach no port. Its host may only be away.
    pub fn is_harmless(&self, tables: &ForwardingTables, lid: Lid) -> bool {
        let ports = ports_for(tables, lid);
        ports.iter().all(|&port| port == PortNum::NONE)
            || self.channels.switches().all(|switch| !self.occupied.contains(&(switch, ports[switch.index()])))
                && self.is_safe(&self.next_switches(&ports))
    }

    /// Whether every switch has a legal route to each of the LIDs, of whatever length. Without a turn rule only the
    /// shortest are legal, and those need no inspection: they are the ways.
    pub fn is_served(&self, tables: &ForwardingTables, destination: &Destination) -> bool {
        matches!(self.rule, TurnRule::UpThenDown(_))
            && destination.lids.lids().all(|lid| {
                let mut next = self.next_switches(&ports_for(tables, lid));
                next[destination.switch.index()] = None;
                next.iter().filter(|next| next.is_none()).count() == 1 && self.is_safe(&next)
            })
    }

    fn next_switches(&self, ports: &[PortNum]) -> Vec<Option<SwitchId>> {
        let exits = self.channels.switches().zip(ports).map(|(switch, &port)| self.channels.at_port(switch, port));
        exits.map(|exit| Some(self.channels.to[exit?])).collect()
    }

    /// No route loops, or turns from down to up.
    fn is_safe(&self, next: &[Option<SwitchId>]) -> bool {
        // For each switch, where the first walk through it began.
        let mut walked = vec![None; next.len()];
        self.channels.switches().all(|start| {
            let mut at = start;
            while walked[at.index()].is_none() {
                walked[at.index()] = Some(start);
                let Some(to) = next[at.index()] else { return true };
                if self.rule.descends(at, to) && next[to.index()].is_some_and(|after| !self.rule.descends(to, after)) {
                    return false;
                }
                at = to;
            }
            walked[at.index()] != Some(start)
        })
    }
}

fn ports_for(tables: &ForwardingTables, lid: Lid) -> Vec<PortNum> {
    tables.row(BlockNum::of(lid)).iter().map(|block| block.port(lid)).collect()
}

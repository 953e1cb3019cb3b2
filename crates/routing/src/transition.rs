//! Splits the change from one set of LFTs to another into rounds, so that no packet loops during the writes.

use std::collections::BTreeSet;

use weft_fabric::{Lfts, SwitchGraph, SwitchId};
use weft_mad::{BlockNum, LftBlock, Lid, PortNum};

use crate::Progress;

#[derive(Clone, Copy)]
pub struct Transition<'a> {
    pub graph: &'a SwitchGraph,
    /// What the switches hold. Both sets of tables have the shape of the graph, and the same top.
    pub held: &'a Lfts,
    /// Free of forwarding loops.
    pub planned: &'a Lfts,
    /// For each switch, whether it is written. The others keep what they hold.
    pub may_change: &'a [bool],
    /// The blocks that may hold anything, whatever `held` says. No entry is changed to lead into one.
    pub unknown: &'a BTreeSet<(BlockNum, SwitchId)>,
    pub progress: &'a Progress,
}

impl Transition<'_> {
    /// The tables to write next. No mix of their entries with those that are held has a loop that was not there before.
    ///
    /// An entry waits while some mix of held and planned entries loops beyond its planned port. If none does, the
    /// result is the plan. An entry with a finished route beyond it never waits, so if all switches may change, a
    /// transition has no more rounds than the longest planned route has switches, even if the held tables loop.
    ///
    /// After a cancel, the result must not be written.
    pub fn next_round(&self) -> Lfts {
        let mut next = self.planned.clone();
        let mut search =
            LoopSearch { marks: vec![(Lid::UNASSIGNED, false); self.graph.switch_count()], path: Vec::new() };
        for block in self.progress.until_cancelled(self.planned.blocks()) {
            let held = self.held.row(block);
            let planned = self.planned.row(block);
            let (changing, fixed): (Vec<_>, Vec<_>) =
                self.planned.differences(self.held, block).partition(|switch| self.may_change[switch.index()]);
            for switch in &fixed {
                next.row_mut(block)[switch.index()] = held[switch.index()];
            }
            // With empty blocks on the switches, as at a cold start, any mix is a part of the plan.
            let is_known = self.unknown.range((block, SwitchId(0))..=(block, SwitchId(u16::MAX))).next().is_none();
            if is_known && changing.iter().chain(&fixed).all(|switch| held[switch.index()] == LftBlock::EMPTY) {
                continue;
            }
            for lid in self.progress.until_cancelled(self.lids_in_force(block)) {
                self.progress.advance();
                for &switch in &changing {
                    let old = held[switch.index()].port(lid);
                    let new = planned[switch.index()].port(lid);
                    if old != new && self.neighbour(switch, new).is_some_and(|to| search.may_loop(self, to, lid)) {
                        next.set_port(switch, lid, old);
                    }
                }
            }
        }
        next
    }

    fn lids_in_force(&self, block: BlockNum) -> impl Iterator<Item = Lid> {
        block.lids().filter(|&lid| lid.is_unicast() && lid <= self.planned.top())
    }

    fn neighbour(&self, switch: SwitchId, port: PortNum) -> Option<SwitchId> {
        let isls = self.graph.isls(switch);
        isls.binary_search_by_key(&port, |isl| isl.port).ok().map(|at| isls[at].to)
    }

    /// Where `switch` may send a packet for `lid` while the writes land.
    fn next_hops(&self, switch: SwitchId, lid: Lid) -> [Option<SwitchId>; 2] {
        let old = self.held.port(switch, lid);
        let new = self.planned.port(switch, lid);
        let changes = old != new && self.may_change[switch.index()];
        [self.neighbour(switch, old), changes.then(|| self.neighbour(switch, new)).flatten()]
    }
}

/// A depth-first search for a forwarding loop, which visits each switch once for each LID.
struct LoopSearch {
    /// For each switch: the LID that last visited it, and whether all its paths from there are known to end.
    marks: Vec<(Lid, bool)>,
    /// Each switch with the next hops that are still to be tried.
    path: Vec<(SwitchId, [Option<SwitchId>; 2])>,
}

impl LoopSearch {
    fn may_loop(&mut self, transition: &Transition, start: SwitchId, lid: Lid) -> bool {
        self.path.clear();
        let mut next = Some(start);
        loop {
            if let Some(switch) = next {
                match self.marks[switch.index()] {
                    _ if transition.unknown.contains(&(BlockNum::of(lid), switch)) => return true,
                    (visitor, _) if visitor != lid => {
                        self.marks[switch.index()] = (lid, false);
                        self.path.push((switch, transition.next_hops(switch, lid)));
                    }
                    // The switch is on this path, or was on one that led to a loop.
                    (_, false) => return true,
                    (_, true) => {}
                }
            }
            let Some((switch, hops)) = self.path.last_mut() else { return false };
            next = hops.iter_mut().find_map(Option::take);
            if next.is_none() {
                self.marks[switch.index()] = (lid, true);
                self.path.pop();
            }
        }
    }
}

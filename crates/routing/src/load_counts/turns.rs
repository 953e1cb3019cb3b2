//! Counts the turns switch by switch, since the counts of all switches do not fit in the CPU cache.

use weft_fabric::{LftRow, SwitchId};
use weft_mad::Lid;

use super::Sign;
use crate::Problem;
use crate::change::LidSet;
use crate::channels::{Channels, PerTurn};
use crate::parallel::for_each;
use crate::routes::load_counts::Inputs;

/// This many switches are counted together. They share most neighbours, whose LFT blocks are then read only once.
const BATCH: usize = 8;
const PORTS: usize = 1 << u8::BITS;

pub(super) fn count(problem: &Problem, inputs: &Inputs, lids: &LidSet, sign: Sign, turns: &mut PerTurn<u16>) {
    let Inputs { channels, tables, .. } = inputs;
    let rows = tables.blocks().map(|block| (tables.row(block), Vec::from_iter(lids.in_block(block))));
    let rows = Vec::from_iter(rows.filter(|(_, lids)| !lids.is_empty()));
    if rows.is_empty() {
        return;
    }
    let mut by_switch = channels.turns_by_switch(turns);
    for_each(&mut Vec::from_iter(by_switch.chunks_mut(BATCH)), BATCH * lids.iter().count(), |batch, by_switch| {
        if problem.progress.is_cancelled() {
            return;
        }
        problem.progress.advance();
        let switches = channels.switches().skip(batch * BATCH).take(BATCH);
        let mut tallies = Vec::from_iter(switches.map(|switch| Tally::new(channels, switch)));
        for (row, lids) in &rows {
            for tally in &mut tallies {
                tally.add(row, lids);
            }
        }
        for (tally, turns) in tallies.iter().zip(by_switch.iter_mut()) {
            for (from, onward) in channels.leaving(tally.switch).zip(&tally.onward) {
                for to in channels.leaving(channels.to[from]) {
                    sign.apply(turns.at(channels.turn(from, to)), onward[channels.port[to].index()]);
                }
            }
        }
    });
}

/// The turn counts of one switch. They are indexed by port number, which needs no look-up and no bounds check.
struct Tally {
    switch: SwitchId,
    /// For each port: its index among the switch's channels, and the switch behind it.
    egresses: [Option<(u8, SwitchId)>; PORTS],
    /// For each channel, and each port of the switch behind it: the number of LIDs that take both.
    onward: Vec<[u16; PORTS]>,
}

impl Tally {
    fn new(channels: &Channels, switch: SwitchId) -> Self {
        let mut egresses = [None; PORTS];
        for (channel, place) in channels.leaving(switch).zip(0..) {
            egresses[channels.port[channel].index()] = Some((place, channels.to[channel]));
        }
        Self { switch, egresses, onward: vec![[0; PORTS]; channels.leaving(switch).len()] }
    }

    fn add(&mut self, row: &LftRow, lids: &[Lid]) {
        let cell = &row[self.switch.index()];
        for &lid in lids {
            if let Some((place, next)) = self.egresses[cell.port(lid).index()] {
                self.onward[usize::from(place)][row[next.index()].port(lid).index()] += 1;
            }
        }
    }
}

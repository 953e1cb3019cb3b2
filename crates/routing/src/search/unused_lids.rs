//! Clears the LFT entries for LIDs that no port has. After a takeover, their ports may only be absent for a while.

use std::collections::BTreeSet;

use weft_fabric::Lfts;
use weft_mad::{BlockNum, LftBlock, Lid, PAYLOAD_SIZE, PortNum};

use super::column;
use crate::channels::{Channel, Channels};
use crate::{Problem, Rebalancing};

/// Clears the entries of unused LIDs. While rebalancing is deferred, a LID's entries stay if they reach no port, do
/// not loop, and make only turns that `may_turn` accepts.
pub(crate) fn clear(
    problem: &Problem,
    channels: &Channels,
    tables: &mut Lfts,
    mut may_turn: impl FnMut(Channel, Channel) -> bool,
) {
    let last_hops = problem.destinations.iter().map(|destination| (destination.switch, destination.egress));
    let last_hops = BTreeSet::from_iter(last_hops.filter(|&(_, egress)| egress != PortNum::NONE));
    let mut is_harmless = |tables: &Lfts, lid| {
        let mut ports = channels.switches().map(|switch| (switch, tables.port(switch, lid)));
        let egresses = column::egresses(tables, channels, lid);
        let mut turns =
            egresses.iter().flatten().filter_map(|&egress| Some((egress, egresses[channels.to[egress].index()]?)));
        ports.all(|entry| entry.1 == PortNum::NONE || !last_hops.contains(&entry))
            && !loops(channels, &egresses)
            && turns.all(|(from, to)| may_turn(from, to))
    };
    // PortNum::NONE is all ones, so OR-ing with a mask clears the unused LIDs and leaves the rest.
    let mut masks = vec![LftBlock::EMPTY; tables.blocks().count()];
    for lid in problem.destinations.iter().flat_map(|destination| destination.lids.lids()) {
        masks[BlockNum::of(lid).index()].set_port(lid, PortNum(0));
    }
    for (block_number, mut mask) in problem.progress.until_cancelled(tables.blocks().zip(masks)) {
        problem.progress.advance();
        let may_stay =
            |lid: &Lid| problem.rebalancing == Rebalancing::Deferred && lid.is_unicast() && *lid <= problem.top;
        for lid in problem.progress.until_cancelled(block_number.lids().filter(may_stay)) {
            if mask.port(lid) == PortNum::NONE && is_harmless(tables, lid) {
                mask.set_port(lid, PortNum(0));
            }
        }
        let cleared = |block: &LftBlock| LftBlock(std::array::from_fn(|at| block.0[at] | mask.0[at]));
        if mask.0 == [0; PAYLOAD_SIZE] {
            continue;
        }
        for switch in channels.switches() {
            tables.set_cell(block_number, switch, cleared(&tables.row(block_number)[switch.index()]));
        }
    }
}

fn loops(channels: &Channels, egresses: &[Option<Channel>]) -> bool {
    // For each switch, where the first walk through it began.
    let mut walked = vec![None; egresses.len()];
    channels.switches().any(|start| {
        let mut at = start;
        while walked[at.index()].is_none() {
            walked[at.index()] = Some(start);
            let Some(egress) = egresses[at.index()] else { return false };
            at = channels.to[egress];
        }
        walked[at.index()] == Some(start)
    })
}

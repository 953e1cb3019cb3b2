//! The entries for LIDs that no port has. At a takeover, their hosts may only be away.

use std::collections::BTreeSet;

use weft_fabric::ForwardingTables;
use weft_mad::{BlockNum, ForwardingBlock, Lid, PAYLOAD_SIZE, PortNum};

use super::column;
use crate::channels::{Channel, Channels};
use crate::{Problem, Rebalancing};

/// Clears them. While rebalancing is deferred, those of a LID stay if they reach no port, do not loop, and make only
/// turns that `may_turn` accepts.
pub fn clear(
    problem: &Problem,
    channels: &Channels,
    tables: &mut ForwardingTables,
    mut may_turn: impl FnMut(Channel, Channel) -> bool,
) {
    let gates = problem.destinations.iter().map(|destination| (destination.switch, destination.exit));
    let gates = BTreeSet::from_iter(gates.filter(|&(_, exit)| exit != PortNum::NONE));
    let mut is_harmless = |tables: &ForwardingTables, lid| {
        let mut ports = channels.switches().map(|switch| (switch, tables.port(switch, lid)));
        let exits = column::exits(tables, channels, lid);
        let mut turns = exits.iter().flatten().filter_map(|&exit| Some((exit, exits[channels.to[exit].index()]?)));
        ports.all(|entry| entry.1 == PortNum::NONE || !gates.contains(&entry))
            && !loops(channels, &exits)
            && turns.all(|(from, to)| may_turn(from, to))
    };
    // PortNum::NONE is all ones, so OR-ing with a mask clears the strays and leaves the rest.
    let mut masks = vec![ForwardingBlock::EMPTY; tables.blocks().count()];
    for lid in problem.destinations.iter().flat_map(|destination| destination.lids.lids()) {
        masks[BlockNum::of(lid).index()].set_port(lid, PortNum(0));
    }
    for (block_number, mut mask) in tables.blocks().zip(masks) {
        problem.progress.advance();
        let may_stay =
            |lid: &Lid| problem.rebalancing == Rebalancing::Deferred && lid.is_unicast() && *lid <= problem.top;
        for lid in block_number.lids().filter(may_stay) {
            if mask.port(lid) == PortNum::NONE && is_harmless(tables, lid) {
                mask.set_port(lid, PortNum(0));
            }
        }
        let cleared = |block: &ForwardingBlock| ForwardingBlock(std::array::from_fn(|at| block.0[at] | mask.0[at]));
        for switch in channels.switches().take_while(|_| mask.0 != [0; PAYLOAD_SIZE]) {
            tables.set_cell(block_number, switch, cleared(&tables.row(block_number)[switch.index()]));
        }
    }
}

fn loops(channels: &Channels, exits: &[Option<Channel>]) -> bool {
    // For each switch, where the first walk through it began.
    let mut walked = vec![None; exits.len()];
    channels.switches().any(|start| {
        let mut at = start;
        while walked[at.index()].is_none() {
            walked[at.index()] = Some(start);
            let Some(exit) = exits[at.index()] else { return false };
            at = channels.to[exit];
        }
        walked[at.index()] == Some(start)
    })
}

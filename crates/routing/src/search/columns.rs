//! Reads and writes the tables one LID at a time, which stays within one of their rows.

use weft_fabric::ForwardingTables;
use weft_mad::{BlockNum, ForwardingBlock, Lid, PortNum};

use super::ways::Ways;
use crate::channels::{Channel, Channels, Exits};
use crate::{Destination, Problem};

/// The entries for `lid` that the ways allow.
pub fn read(tables: &ForwardingTables, channels: &Channels, ways: &Ways, lid: Lid) -> Vec<Option<Channel>> {
    let blocks = channels.switches().zip(tables.row(BlockNum::of(lid)));
    blocks.map(|(switch, block)| channels.at_port(switch, block.port(lid)).filter(|&exit| ways.allows(exit))).collect()
}

pub fn write(tables: &mut ForwardingTables, channels: &Channels, destination: &Destination, lid: Lid, exits: &Exits) {
    let ports = exits.iter().enumerate().map(|(switch, exit)| match exit {
        Some(channel) => channels.port[*channel],
        None if switch == destination.switch.index() => destination.exit,
        None => PortNum::NONE,
    });
    let block_number = BlockNum::of(lid);
    if !tables.row(block_number).iter().map(|block| block.port(lid)).eq(ports.clone()) {
        tables.row_mut(block_number).iter_mut().zip(ports).for_each(|(block, port)| block.set_port(lid, port));
    }
}

/// The previous tables without the entries of LIDs that have no destination, unless `may_stay` spares those.
pub fn previous_without_strays(
    problem: &Problem,
    mut may_stay: impl FnMut(&ForwardingTables, Lid) -> bool,
) -> ForwardingTables {
    let mut tables = problem.previous.tables.reshaped(problem.graph, problem.top);
    // PortNum::NONE is all ones, so OR-ing with a mask clears the strays and leaves the rest.
    let mut masks = vec![ForwardingBlock::EMPTY; tables.blocks().count()];
    for lid in problem.destinations.iter().flat_map(|destination| destination.lids.lids()) {
        masks[BlockNum::of(lid).index()].set_port(lid, PortNum(0));
    }
    for (block_number, mut mask) in tables.blocks().zip(masks) {
        problem.progress.advance();
        for lid in block_number.lids().filter(|&lid| lid.is_unicast() && lid <= problem.top) {
            if mask.port(lid) == PortNum::NONE && may_stay(&tables, lid) {
                mask.set_port(lid, PortNum(0));
            }
        }
        let cleared = |block: &ForwardingBlock| ForwardingBlock(std::array::from_fn(|at| block.0[at] | mask.0[at]));
        if tables.row(block_number).iter().any(|block| cleared(block) != *block) {
            tables.row_mut(block_number).iter_mut().for_each(|block| *block = cleared(block));
        }
    }
    tables
}

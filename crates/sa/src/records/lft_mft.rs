//! Answers queries for LinearForwardingTableRecord and MulticastForwardingTableRecord.

use weft_mad::sa::{LftComponent, LftRecord, MftComponent, MftRecord};
use weft_mad::{MftBlock, MftCell};

use super::matching_values;
use crate::request::context::Context;
use crate::request::reply::{self, HandlerResult};
use crate::subnet::EndPort;

pub(crate) fn query_lft(context: &Context<'_>) -> HandlerResult {
    let tables = &context.subnet.snapshot.lfts;
    let mut query = context.query::<LftRecord>();
    let switches = context.visible_switches(query.take(LftComponent::Lid, LftRecord::lid));
    let blocks = &matching_values(tables.blocks(), query.given(LftComponent::Block, LftRecord::block));
    let columns = switches.iter().filter_map(|&it| Some((it.lid(), tables.find(context.subnet.node(it).guid())?)));
    let records = columns.flat_map(|(lid, column)| {
        let record = *LftRecord::default().set_lid(lid);
        blocks.iter().map(move |&block| *record.clone().set_block(block).set_table(tables.row(block)[column.index()]))
    });
    reply::select(context, &query, switches.len() * blocks.len(), records)
}

/// Returns the MFT blocks up to the last one that has a multicast tree.
pub(crate) fn query_mft(context: &Context<'_>) -> HandlerResult {
    let tables = &context.subnet.snapshot.mfts;
    let mut query = context.query::<MftRecord>();
    let switches = context.visible_switches(query.take(MftComponent::Lid, MftRecord::lid));
    let in_use = tables.trees().last().map_or(0, |(mlid, _)| MftBlock::number_of(mlid) + 1);
    let blocks = &matching_values(0..in_use, query.given(MftComponent::Block, MftRecord::block));
    let cells_of = |&switch: &EndPort| {
        let node = context.subnet.node(switch);
        let held = blocks.iter().filter(|&block| block * MftBlock::MLIDS < node.switch_info.multicast_fdb_cap());
        held.flat_map(|&block| MftCell::across(block, node.info.port_count())).map(move |cell| (switch, cell))
    };
    let records = switches.iter().flat_map(cells_of).map(|(switch, cell)| {
        let mut record = MftRecord::default();
        record.set_lid(switch.lid()).set_block(cell.block).set_position(cell.position);
        *record.set_table(tables.block(context.subnet.node(switch).guid(), cell))
    });
    reply::select(context, &query, switches.iter().flat_map(cells_of).count(), records)
}

//! LinearForwardingTableRecord and MulticastForwardingTableRecord.

use weft_mad::sa::{
    LinearForwardingComponent, LinearForwardingRecord, MulticastForwardingComponent, MulticastForwardingRecord,
};
use weft_mad::{MulticastBlock, MulticastCell};

use super::narrowed;
use crate::context::Context;
use crate::subnet::EndPort;
use crate::table::{self, Outcome};

pub fn query_linear(context: &Context<'_>) -> Outcome {
    let (tables, mut query) = (&context.subnet.snapshot.tables, context.query::<LinearForwardingRecord>());
    let switches = context.visible_switches(query.take(LinearForwardingComponent::Lid, LinearForwardingRecord::lid));
    let blocks =
        &narrowed(tables.blocks(), query.given(LinearForwardingComponent::Block, LinearForwardingRecord::block));
    let columns = switches.iter().filter_map(|&it| Some((it.lid(), tables.find(context.subnet.node(it).guid())?)));
    let records = columns.flat_map(|(lid, column)| {
        let record = *LinearForwardingRecord::default().set_lid(lid);
        blocks.iter().map(move |&block| *record.clone().set_block(block).set_table(tables.row(block)[column.index()]))
    });
    table::select(context, &query, switches.len() * blocks.len(), records)
}

/// The blocks up to the last one that has a tree.
pub fn query_multicast(context: &Context<'_>) -> Outcome {
    let (tables, mut query) = (&context.subnet.snapshot.multicast, context.query::<MulticastForwardingRecord>());
    let switches =
        context.visible_switches(query.take(MulticastForwardingComponent::Lid, MulticastForwardingRecord::lid));
    let in_use = tables.trees().last().map_or(0, |(mlid, _)| MulticastBlock::number_of(mlid) + 1);
    let blocks =
        &narrowed(0..in_use, query.given(MulticastForwardingComponent::Block, MulticastForwardingRecord::block));
    let cells_of = |&switch: &EndPort| {
        let node = context.subnet.node(switch);
        let held = blocks.iter().filter(|&block| block * MulticastBlock::MLIDS < node.switch_info.multicast_fdb_cap());
        held.flat_map(|&block| MulticastCell::across(block, node.info.port_count())).map(move |cell| (switch, cell))
    };
    let records = switches.iter().flat_map(cells_of).map(|(switch, cell)| {
        let mut record = MulticastForwardingRecord::default();
        record.set_lid(switch.lid()).set_block(cell.block).set_position(cell.position);
        *record.set_table(tables.block(context.subnet.node(switch).guid(), cell))
    });
    table::select(context, &query, switches.iter().flat_map(cells_of).count(), records)
}

//! Reads the multicast tables that another manager, or an earlier term, has left in force.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use weft_fabric::{MulticastTables, NodeId, PortSet};
use weft_mad::{Attribute, CapabilityMask, Guid, Lid, MulticastBlock, MulticastCell, PortNum};
use weft_subnet::Administration;

use crate::Host;
use crate::dispatch::Failure;
use crate::sweep::model::Known;
use crate::sweep::smp_client::{Query, Target, Wire};

/// A switch itself joins a few groups at most, where junk names its port 0 in every other entry.
const MOST_OWN_GROUPS_PER_BLOCK: usize = 8;

#[derive(Default)]
struct Table {
    /// A MulticastFDBTop that some manager has set, and so has written the blocks below.
    top: Option<Lid>,
    /// The blocks from here on are not in force, or are not believed.
    end: u16,
    /// A read has failed, so it may have had entries that we do not see.
    is_partial: bool,
    cells: BTreeMap<MulticastCell, MulticastBlock>,
}

/// One batch reads the switches that have a top. The others are read up to the broadcast groups, and on until a block
/// has no entry on any of them, in batches that double, and so in ten at most.
///
/// Returns the running switches that could not be read whole.
pub async fn read_tables(wire: &Wire<'_, impl Host>, known: &mut Known) -> BTreeSet<NodeId> {
    let running = known.topology.switches().map(|(id, _)| id).filter(|&id| known.is_running(id));
    let mut tables: BTreeMap<NodeId, Table> = running.map(|id| (id, Table::unread(known, id))).collect();
    let below_tops = tables.values().filter(|table| table.top.is_some()).map(|table| table.end).max().unwrap_or(0);
    let former_mlid = wire.host().administration().highest_former_mlid().filter(|_| !tables.is_empty());
    let mut blocks_in_use = below_tops.max(former_mlid.map_or(0, |mlid| MulticastBlock::number_of(mlid) + 1));
    let mut batch = 0..blocks_in_use + 2;
    while !batch.is_empty() {
        read_batch(wire, known, &mut tables, batch.clone()).await;
        while tables.values().any(|table| table.has_entries(blocks_in_use)) {
            blocks_in_use += 1;
        }
        batch = batch.end..if blocks_in_use < batch.end { batch.end } else { 2 * batch.end };
    }

    let mut exits: BTreeMap<Lid, Vec<(Guid, PortSet)>> = BTreeMap::new();
    for (&id, table) in &mut tables {
        // The first block out of use was found empty, and need not be cleared.
        table.distrust_from(blocks_in_use + 1);
        let switch = known.topology.node(id);
        let mut by_mlid: BTreeMap<Lid, PortSet> = BTreeMap::new();
        let entries = table.entries().filter(|&(_, port)| switch.has_port(port));
        entries.for_each(|(mlid, port)| by_mlid.entry(mlid).or_default().insert(port));
        by_mlid.into_iter().for_each(|(mlid, ports)| exits.entry(mlid).or_default().push((switch.guid(), ports)));
    }
    let mut contents = MulticastTables::default();
    exits.into_iter().for_each(|(mlid, exits)| _ = contents.replace(mlid, exits.into_iter().collect()));
    known.tables.multicast.restart(contents, blocks_in_use);
    for (&id, table) in &tables {
        known.tables.multicast.note_read(known.topology.node(id), |cell| table.cells.get(&cell).copied());
    }
    tables.into_iter().filter(|(_, table)| table.is_partial).map(|(id, _)| id).collect()
}

async fn read_batch(
    wire: &Wire<'_, impl Host>,
    known: &mut Known,
    tables: &mut BTreeMap<NodeId, Table>,
    blocks: Range<u16>,
) {
    let mut cells: Vec<(MulticastCell, NodeId)> = Vec::new();
    for (&id, table) in tables.iter() {
        let port_count = known.topology.node(id).info.port_count();
        let across =
            (blocks.start..blocks.end.min(table.end)).flat_map(|block| MulticastCell::across(block, port_count));
        cells.extend(across.map(|cell| (cell, id)));
    }
    // By cell first, which spreads the batch over the switches.
    cells.sort_unstable();
    let read = |_: &Known, (cell, switch): (MulticastCell, NodeId)| {
        Query::get(switch.port(PortNum::MANAGEMENT), cell.modifier())
    };
    wire.exchange(known, cells, read, |known, (cell, switch), answer| {
        let table = tables.entry(switch).or_default();
        table.is_partial |= answer.is_err();
        match answer {
            Ok(_) if cell.block >= table.end => {}
            Ok(contents) if table.top.is_some() || is_plausible(cell, &contents) => {
                _ = table.cells.insert(cell, contents)
            }
            Ok(_) | Err(Failure::Refused(_)) => table.distrust_from(cell.block),
            // The blame spares this pass a second timeout, for the write that would follow.
            Err(failure) => {
                table.distrust_from(cell.block);
                known.failed(Target::Node(switch.port(PortNum::MANAGEMENT)), MulticastBlock::ID, failure);
            }
        }
    })
    .await;
}

impl Table {
    fn unread(known: &Known, switch: NodeId) -> Self {
        let info = &known.topology.node(switch).switch_info;
        let has_top =
            known.info(switch.port(PortNum::MANAGEMENT)).capabilities().contains(CapabilityMask::MULTICAST_FDB_TOP);
        let highest = Lid(Lid::MAX_UNICAST.0.saturating_add(info.multicast_fdb_cap())).min(Lid::MAX_MULTICAST);
        // Zero limits nothing, and so says nothing of what was written.
        let top = Some(info.multicast_fdb_top()).filter(|top| has_top && (Lid::MAX_UNICAST..=highest).contains(top));
        let end = (top.unwrap_or(highest).0 - Lid::MAX_UNICAST.0).div_ceil(MulticastBlock::MLIDS);
        Self { top, end, ..Self::default() }
    }

    fn distrust_from(&mut self, block: u16) {
        self.end = self.end.min(block);
        self.cells.split_off(&MulticastCell { block, position: 0 });
    }

    fn has_entries(&self, block: u16) -> bool {
        let from_block = self.cells.range(MulticastCell { block, position: 0 }..);
        from_block.take_while(|(cell, _)| cell.block == block).any(|(_, &contents)| contents != MulticastBlock::EMPTY)
    }

    /// Those that are in force.
    fn entries(&self) -> impl Iterator<Item = (Lid, PortNum)> {
        self.cells.iter().flat_map(move |(&cell, contents)| {
            let in_force =
                mlids(cell).filter(|&mlid| contents.mask(mlid) != 0 && self.top.is_none_or(|top| mlid <= top));
            in_force.flat_map(move |mlid| {
                let bits = (0..MulticastCell::PORTS).filter(move |bit| contents.mask(mlid) >> bit & 1 == 1);
                bits.map(move |bit| (mlid, PortNum(cell.position * MulticastCell::PORTS + bit)))
            })
        })
    }
}

fn mlids(cell: MulticastCell) -> impl Iterator<Item = Lid> {
    (cell.first_mlid().0..=cell.last_mlid().0).map(Lid)
}

/// The first cell of a block speaks for the others.
fn is_plausible(cell: MulticastCell, contents: &MulticastBlock) -> bool {
    cell.position > 0 || mlids(cell).filter(|&mlid| contents.mask(mlid) & 1 == 1).count() <= MOST_OWN_GROUPS_PER_BLOCK
}

//! Reads the MFTs that another SM, or an earlier term of this one, has left in the switches.

use std::collections::BTreeMap;
use std::ops::Range;

use weft_fabric::{Mfts, NodeId, PortSet};
use weft_mad::{CapabilityMask, Guid, Lid, MftBlock, MftCell, PortNum};

use super::tables;
use crate::dispatch::Failure;
use crate::sweep::model::{BlockRef, BlockState};
use crate::sweep::plan::TreePlan;
use crate::sweep::smp_client::SweepIo;
use crate::sweep::state::SweepState;

/// Tells junk from real entries. A switch itself joins only a few groups, but junk sets port 0 in every other entry.
const MOST_OWN_GROUPS_PER_BLOCK: usize = 8;

#[derive(Default)]
struct FoundMft {
    /// The MulticastFDBTop, if an SM has set one. That SM has then also written the blocks below it.
    top: Option<Lid>,
    /// The first block that is not in force, or is not trusted.
    end: u16,
    /// A read has failed, so the MFT may have entries that we do not see.
    is_partial: bool,
    cells: BTreeMap<MftCell, MftBlock>,
}

/// One batch reads all switches that have a MulticastFDBTop. The others are read up to the broadcast groups, and then
/// until a block is empty on all of them. The batches double in size, so there are ten at most.
pub(super) async fn inherit_mfts(io: &impl SweepIo, state: &mut SweepState, trees: &mut TreePlan) {
    let running = state.topology().switches().map(|(id, _)| id).filter(|&id| state.is_running(id));
    let mut found: BTreeMap<NodeId, FoundMft> = running.map(|id| (id, FoundMft::unread(state, id))).collect();
    let below_tops = found.values().filter(|table| table.top.is_some()).map(|table| table.end).max().unwrap_or(0);
    let former_mlid = if found.is_empty() { None } else { io.highest_former_mlid() };
    let mut blocks_in_use = below_tops.max(former_mlid.map_or(0, |mlid| MftBlock::number_of(mlid) + 1));
    let mut batch = 0..blocks_in_use + 2;
    let mut read = Vec::new();
    while !batch.is_empty() {
        read.extend(read_batch(io, state, &mut found, batch.clone()).await);
        while found.values().any(|table| table.has_entries(blocks_in_use)) {
            blocks_in_use += 1;
        }
        let next_end = if blocks_in_use < batch.end { batch.end } else { 2 * batch.end };
        batch = batch.end..next_end;
    }

    let mut egress_ports: BTreeMap<Lid, Vec<(Guid, PortSet)>> = BTreeMap::new();
    for (&id, table) in &mut found {
        // Keep the first unused block too: it was found empty, and so need not be cleared later.
        table.discard_from(blocks_in_use + 1);
        let switch = state.topology().node(id);
        let mut by_mlid: BTreeMap<Lid, PortSet> = BTreeMap::new();
        let entries = table.entries().filter(|&(_, port)| switch.has_port(port));
        for (mlid, port) in entries {
            by_mlid.entry(mlid).or_default().insert(port);
        }
        for (mlid, ports) in by_mlid {
            egress_ports.entry(mlid).or_default().push((switch.guid(), ports));
        }
    }
    let mut contents = Mfts::default();
    for (mlid, egress_ports) in egress_ports {
        contents.replace(mlid, egress_ports.into_iter().collect());
    }
    trees.coverage.use_blocks(blocks_in_use);
    for (&id, table) in found.iter().filter(|(_, table)| table.top.is_some()) {
        trees.coverage.extend(state.topology().node(id).guid(), table.end);
    }
    let unread = found.iter().filter(|(_, table)| table.is_partial).map(|(&id, _)| id).collect();
    trees.inherit(state, contents, &unread);
    // Junk counts as unknown, and is cleared where it matters.
    for at in read {
        if state.block_state(at, trees.wanted(state, at)) == BlockState::Wrong {
            state.model.forget_block::<MftBlock>(at);
        }
    }
}

/// Returns the cells that it has tried to read.
async fn read_batch(
    io: &impl SweepIo,
    state: &mut SweepState,
    found: &mut BTreeMap<NodeId, FoundMft>,
    blocks: Range<u16>,
) -> Vec<BlockRef> {
    let mut cells = Vec::new();
    for (&id, table) in found.iter() {
        let port_count = state.topology().node(id).info.port_count();
        let across = (blocks.start..blocks.end.min(table.end)).flat_map(|block| MftCell::across(block, port_count));
        cells.extend(across.filter_map(|cell| state.mft_block_ref(id.port(PortNum::MANAGEMENT), cell)));
    }
    cells.sort_unstable();
    // Recording a failure saves a second timeout in this pass, on the write that would follow.
    tables::read::<MftBlock>(io, state, cells.clone(), |state, switch, failure| {
        if !matches!(failure, Failure::Refused(_)) {
            tables::record_failure::<MftBlock>(state, switch, failure);
        }
    })
    .await;
    for &at in &cells {
        let table = found.entry(at.port.node).or_default();
        let cell = state.mft_cell(at);
        let contents = state.held(at);
        table.is_partial |= contents.is_none();
        match contents {
            _ if cell.block >= table.end => {}
            Some(contents) if table.top.is_some() || is_plausible(cell, &contents) => {
                _ = table.cells.insert(cell, contents)
            }
            _ => table.discard_from(cell.block),
        }
    }
    cells
}

impl FoundMft {
    fn unread(state: &SweepState, switch: NodeId) -> Self {
        let info = &state.topology().node(switch).switch_info;
        let has_top =
            state.info(switch.port(PortNum::MANAGEMENT)).capabilities().contains(CapabilityMask::MULTICAST_FDB_TOP);
        let highest = Lid(Lid::MAX_UNICAST.0.saturating_add(info.multicast_fdb_cap())).min(Lid::MAX_MULTICAST);
        // A top of zero turns the limit off, and so says nothing about what was written.
        let top = Some(info.multicast_fdb_top()).filter(|top| has_top && (Lid::MAX_UNICAST..=highest).contains(top));
        let end = (top.unwrap_or(highest).0 - Lid::MAX_UNICAST.0).div_ceil(MftBlock::MLIDS);
        Self { top, end, ..Self::default() }
    }

    fn discard_from(&mut self, block: u16) {
        self.end = self.end.min(block);
        self.cells.split_off(&MftCell { block, position: 0 });
    }

    fn has_entries(&self, block: u16) -> bool {
        let from_block = self.cells.range(MftCell { block, position: 0 }..);
        from_block.take_while(|(cell, _)| cell.block == block).any(|(_, &contents)| contents != MftBlock::EMPTY)
    }

    /// The entries that are in force, as MLID and egress port.
    fn entries(&self) -> impl Iterator<Item = (Lid, PortNum)> {
        self.cells.iter().flat_map(move |(&cell, contents)| {
            let in_force =
                mlids(cell).filter(|&mlid| contents.mask(mlid) != 0 && self.top.is_none_or(|top| mlid <= top));
            in_force.flat_map(move |mlid| {
                let bits = (0..MftCell::PORTS).filter(move |bit| contents.mask(mlid) >> bit & 1 == 1);
                bits.map(move |bit| (mlid, PortNum(cell.position * MftCell::PORTS + bit)))
            })
        })
    }
}

fn mlids(cell: MftCell) -> impl Iterator<Item = Lid> {
    (cell.first_mlid().0..=cell.last_mlid().0).map(Lid)
}

/// Whether the cell does not look like junk. Only the first cell of a block has port 0, so it decides for the block.
fn is_plausible(cell: MftCell, contents: &MftBlock) -> bool {
    cell.position > 0 || mlids(cell).filter(|&mlid| contents.mask(mlid) & 1 == 1).count() <= MOST_OWN_GROUPS_PER_BLOCK
}

//! Caches the switches' MFTs. Each cell (one block for 16 ports) is either as planned, or due to be written.

use std::collections::{BTreeMap, BTreeSet};

use weft_fabric::{Mfts, MulticastTree, Node, NodeId};
use weft_mad::{Guid, Lid, MftBlock, MftCell};
use weft_routing::multicast::SpanningTree;

use super::SubnetModel;

impl SubnetModel {
    /// The switches in [`MftCache::dirty`] that are on the fabric.
    pub(crate) fn dirty_mft_switches(&self) -> Vec<NodeId> {
        let nodes = self.tables.mfts.dirty.iter().filter_map(|&guid| self.topology.find(guid));
        nodes.filter(|&id| self.topology.node(id).is_switch()).collect()
    }
}

#[derive(Debug, Default)]
pub(crate) struct MftCache {
    pub contents: Mfts,
    /// `None` until the first trees are planned.
    pub spanning_tree: Option<SpanningTree>,
    /// The number of blocks up to the highest MLID that a tree has used. Lowering it would gain nothing.
    blocks_in_use: u16,
    switches: BTreeMap<Guid, MftState>,
    /// The switches that may have cells or a MulticastFDBTop to be written.
    pub dirty: BTreeSet<Guid>,
}

#[derive(Debug, Default)]
struct MftState {
    /// Each MFT block below this number is written or in `due`. The switch may hold anything in higher blocks.
    covered_blocks: u16,
    due: BTreeSet<MftCell>,
    support: MftSupport,
    /// The MulticastFDBTop that the switch would not take.
    refused_top: Option<Lid>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum MftSupport {
    #[default]
    Accepts,
    Refuses,
    /// The switch has refused its MFT, and is being given it again.
    Retrying,
}

impl MftCache {
    pub(crate) fn forget(&mut self, switch: Guid) {
        let state = self.switches.remove(&switch);
        if state.is_some() {
            self.dirty.insert(switch);
        }
    }

    pub(crate) fn forget_all(&mut self) {
        self.dirty.extend(std::mem::take(&mut self.switches).into_keys());
    }

    /// Starts again from what was read. A switch counts as unwritten until [`Self::note_read`].
    pub(crate) fn restart(&mut self, contents: Mfts, blocks_in_use: u16) {
        self.forget_all();
        self.contents = contents;
        self.spanning_tree = None;
        self.blocks_in_use = self.blocks_in_use.max(blocks_in_use);
    }

    /// Notes what was read from a switch. A cell in use becomes due unless it was read and matches `contents`.
    pub(crate) fn note_read(&mut self, switch: &Node, read: impl Fn(MftCell) -> Option<MftBlock>) {
        let covered_blocks = self.block_count(switch);
        let cells = (0..covered_blocks).flat_map(|block| MftCell::across(block, switch.info.port_count()));
        let due = cells.filter(|&cell| read(cell) != Some(self.contents.block(switch.guid(), cell))).collect();
        self.switches.insert(switch.guid(), MftState { covered_blocks, due, ..MftState::default() });
        self.dirty.insert(switch.guid());
    }

    pub(crate) fn set_tree(&mut self, mlid: Lid, tree: MulticastTree) {
        for (switch, cell) in self.contents.replace(mlid, tree) {
            self.mark_due(switch, cell);
        }
    }

    /// Notes that an MLID is in use.
    /// Any host can send to it, so its block is written on every switch, on the tree or not.
    pub(crate) fn use_mlid(&mut self, mlid: Lid) {
        self.blocks_in_use = self.blocks_in_use.max(MftBlock::number_of(mlid) + 1);
    }

    pub(crate) fn blocks_in_use(&self) -> u16 {
        self.blocks_in_use
    }

    /// How many blocks of this switch's MFT are in use.
    pub(crate) fn block_count(&self, switch: &Node) -> u16 {
        switch.switch_info.multicast_fdb_cap().div_ceil(MftBlock::MLIDS).min(self.blocks_in_use)
    }

    pub(crate) fn due_cells(&mut self, switch: &Node) -> impl Iterator<Item = MftCell> {
        let count = self.block_count(switch);
        let state = self.switches.entry(switch.guid()).or_default();
        let uncovered = std::mem::replace(&mut state.covered_blocks, count)..count;
        state.due.extend(uncovered.flat_map(|block| MftCell::across(block, switch.info.port_count())));
        state.due.iter().copied()
    }

    fn mark_due(&mut self, switch: Guid, cell: MftCell) {
        if let Some(state) = self.switches.get_mut(&switch).filter(|state| cell.block < state.covered_blocks) {
            state.due.insert(cell);
            self.dirty.insert(switch);
        }
    }

    /// Returns whether a switch that had refused its MFT has now taken all of it.
    pub(crate) fn note_written(&mut self, switch: Guid, cell: MftCell) -> bool {
        let Some(state) = self.switches.get_mut(&switch) else { return false };
        state.due.remove(&cell);
        let has_recovered = state.support == MftSupport::Retrying && state.due.is_empty();
        if has_recovered {
            state.support = MftSupport::Accepts;
        }
        has_recovered
    }

    pub(crate) fn retry_if_refused(&mut self, switch: Guid) {
        if let Some(state) = self.switches.get_mut(&switch).filter(|state| state.support == MftSupport::Refuses) {
            state.support = MftSupport::Retrying;
            state.covered_blocks = 0;
            self.dirty.insert(switch);
        }
    }

    pub(crate) fn is_cell_known(&self, switch: Guid, cell: MftCell) -> bool {
        let state = self.switches.get(&switch).filter(|state| state.support == MftSupport::Accepts);
        state.is_some_and(|state| cell.block < state.covered_blocks && !state.due.contains(&cell))
    }

    /// Returns whether the switch had been accepting its MFT until now.
    pub(crate) fn note_refusal(&mut self, switch: Guid, cell: MftCell) -> bool {
        let Some(state) = self.switches.get_mut(&switch) else { return false };
        state.due.remove(&cell);
        std::mem::replace(&mut state.support, MftSupport::Refuses) == MftSupport::Accepts
    }

    /// Whether trees may pass through this switch.
    pub(crate) fn can_forward(&self, switch: &Node) -> bool {
        switch.switch_info.multicast_fdb_cap() > 0
            && self.switches.get(&switch.guid()).is_none_or(|it| it.support == MftSupport::Accepts)
    }

    /// The switches that trees avoid because they have refused their MFTs.
    pub(crate) fn refusing(&self) -> Vec<Guid> {
        self.switches.iter().filter(|(_, it)| it.support != MftSupport::Accepts).map(|(&guid, _)| guid).collect()
    }

    pub(crate) fn refused_top(&self, switch: Guid) -> Option<Lid> {
        self.switches.get(&switch)?.refused_top
    }

    pub(crate) fn note_refused_top(&mut self, switch: Guid, top: Lid) {
        self.switches.entry(switch).and_modify(|state| state.refused_top = Some(top));
    }
}

//! Decides how many MFT blocks each switch needs, and its MulticastFDBTop.
//!
//! A block that was never written holds junk, and a host can send to any MLID. A switch that senders are attached to
//! therefore needs every block in use, unless its MulticastFDBTop guards them. Any other switch sees only the packets
//! that a tree brings it, and needs only the blocks up to the last one in which it is on a tree.

use std::collections::{BTreeMap, BTreeSet};

use weft_config::Settings;
use weft_fabric::PortRef;
use weft_mad::{AttributeId, CapabilityMask, Guid, Lid, MftBlock, MftCell};

use crate::sweep::change_tracking::ChangeCursor;
use crate::sweep::model::{BlockRef, SubnetModel};

#[derive(Clone, Debug, Default)]
pub(crate) struct Coverage {
    /// The number of blocks up to the highest MLID that a tree has used. Lowering it would gain nothing.
    blocks_in_use: u16,
    uses_tops: bool,
    /// By node GUID: the same number, for the trees that each switch has been on.
    on_trees: BTreeMap<Guid, u16>,
    /// The MulticastFDBTop that each switch would not take. `None` while it is being offered again.
    refused_tops: BTreeMap<Guid, Option<Lid>>,
    /// The switches that may need blocks that are unknown, or another MulticastFDBTop.
    incomplete: BTreeSet<Guid>,
    cursor: ChangeCursor<(u16, bool)>,
}

impl Coverage {
    pub(crate) fn use_blocks(&mut self, count: u16) {
        self.blocks_in_use = self.blocks_in_use.max(count);
    }

    /// Notes that the switch has entries, or has a MulticastFDBTop, in the last of `count` blocks.
    pub(crate) fn extend(&mut self, switch: Guid, count: u16) {
        let on_trees = self.on_trees.entry(switch).or_default();
        if *on_trees < count {
            *on_trees = count;
            self.incomplete.insert(switch);
        }
    }

    /// Finds the switches that need writes: those that have changed, and all if more blocks are in use.
    pub(super) fn update(&mut self, model: &SubnetModel, settings: &Settings) {
        let topology = model.topology();
        self.uses_tops = settings.use_mfttop;
        let changed = self.cursor.advance(topology, (self.blocks_in_use, self.uses_tops));
        let switches = changed.into_iter().filter_map(|id| topology.get(id)).filter(|node| node.is_switch());
        let mut candidates = std::mem::take(&mut self.incomplete);
        candidates.extend(switches.map(|switch| switch.guid()));
        candidates.retain(|&guid| {
            let switch = model.find_switch(guid).filter(|&switch| model.is_managed(switch));
            switch.is_some_and(|it| !self.unknown_cells(model, it).is_empty() || self.due_top(model, it).is_some())
        });
        self.incomplete = candidates;
    }

    /// Port 0 of the switches that need writes.
    pub(crate) fn incomplete(&self, model: &SubnetModel) -> impl Iterator<Item = PortRef> {
        self.incomplete.iter().filter_map(|&guid| model.find_switch(guid)).filter(|&switch| model.is_managed(switch))
    }

    pub(super) fn is_incomplete(&self, switch: Guid) -> bool {
        self.incomplete.contains(&switch)
    }

    /// The cells that the switch needs, and that may hold anything.
    pub(super) fn unknown_cells(&self, model: &SubnetModel, switch: PortRef) -> Vec<BlockRef> {
        model.unknown_blocks::<MftBlock>(switch, self.block_count(model, switch) * model.mft_positions(switch))
    }

    /// Those of [`Self::unknown_cells`] that trees depend on. A switch that is coming up gets all of its cells.
    pub(super) fn urgent_cells(&self, model: &SubnetModel, switch: PortRef) -> Vec<BlockRef> {
        let mut cells = self.unknown_cells(model, switch);
        if model.is_running(switch.node) {
            cells.retain(|&at| model.mft_cell(at).block < self.blocks_on_trees(model, switch));
        }
        cells
    }

    /// The MulticastFDBTop to write, if any: the end of the last block that the switch needs, once those blocks are
    /// written. Zero means no limit.
    pub(crate) fn due_top(&self, model: &SubnetModel, switch: PortRef) -> Option<Lid> {
        let node = model.topology().node(switch.node);
        let last = MftCell { block: self.block_count(model, switch).checked_sub(1)?, position: 0 };
        let highest = Lid(Lid::MAX_UNICAST.0.saturating_add(node.switch_info.multicast_fdb_cap()));
        let top = if self.uses_tops { last.last_mlid().min(highest) } else { Lid::UNASSIGNED };
        let is_due = has_top(model, switch)
            && node.switch_info.multicast_fdb_top() != top
            && self.refused_tops.get(&node.guid()) != Some(&Some(top))
            && !model.has_refused(switch, AttributeId::MulticastForwardingTable)
            && self.unknown_cells(model, switch).is_empty();
        is_due.then_some(top)
    }

    /// Returns whether this is the first top that the switch has refused.
    pub(crate) fn note_refused_top(&mut self, switch: Guid, top: Lid) -> bool {
        self.refused_tops.insert(switch, Some(top)).is_none()
    }

    pub(crate) fn offer_top_again(&mut self, switch: Guid) {
        self.refused_tops.insert(switch, None);
        self.incomplete.insert(switch);
    }

    /// How many blocks the switch needs.
    pub(super) fn block_count(&self, model: &SubnetModel, switch: PortRef) -> u16 {
        let node = model.topology().node(switch.node);
        let is_guarded = self.uses_tops && has_top(model, switch) && !self.refused_tops.contains_key(&node.guid());
        let is_open = !is_guarded && (model.is_enhanced_port0(switch) || model.has_hcas(switch.node));
        let count = if is_open { self.blocks_in_use } else { self.blocks_on_trees(model, switch) };
        count.min(self.blocks_in_use).min(node.switch_info.multicast_fdb_cap().div_ceil(MftBlock::MLIDS))
    }

    /// Every switch gets the first block, so that it has a MulticastFDBTop.
    fn blocks_on_trees(&self, model: &SubnetModel, switch: PortRef) -> u16 {
        self.on_trees.get(&model.topology().node(switch.node).guid()).map_or(1, |&count| count.max(1))
    }
}

fn has_top(model: &SubnetModel, switch: PortRef) -> bool {
    model.info(switch).capabilities().contains(CapabilityMask::MULTICAST_FDB_TOP)
}

//! Puts the planned trees into force, in batches by urgency.
//!
//! A batch removes old branches before it adds new ones: a mix of two trees can hold a loop, and a loop multiplies
//! packets.

use std::collections::BTreeSet;

use weft_fabric::{MulticastTree, PortRef};
use weft_mad::{Lid, MftBlock};

use super::TreePlan;
use crate::sweep::model::{BlockRef, SubnetModel};
use crate::sweep::plan::BATCH;

/// A join changes about four cells.
const GROUPS_PER_BATCH: usize = BATCH / 4;

/// Why a group's tree has to change. The most urgent comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum MftUrgency {
    /// The spanning tree has changed. All such groups move in one batch, so that they never use two spanning trees.
    Repair,
    Join,
    /// The tree only loses branches. Until it does, hosts get packets that they drop.
    Leave,
}

/// Groups whose old branches are being removed.
#[derive(Debug)]
pub(crate) struct MftBatch {
    /// Each MLID with its old tree and its new one.
    groups: Vec<(Lid, MulticastTree, MulticastTree)>,
}

impl MftBatch {
    pub(crate) fn is_empty(&self) -> bool {
        self.groups.is_empty()
    }
}

impl TreePlan {
    /// Begins a batch. Returns it with the cells to write first: those of the old branches, and the unknown cells that
    /// the new trees depend on.
    pub(crate) fn remove_branches(&mut self, model: &SubnetModel, urgency: MftUrgency) -> (MftBatch, Vec<BlockRef>) {
        let count = if urgency == MftUrgency::Repair { usize::MAX } else { GROUPS_PER_BATCH };
        // The lowest MLIDs go first: they are the broadcast groups, and neighboring MLIDs share cells.
        let taken = Vec::from_iter(self.unwritten[urgency as usize].extract_if(.., |_, _| true).take(count));
        let mut cells = BTreeSet::new();
        let mut on_trees = BTreeSet::new();
        let mut groups = Vec::new();
        for (mlid, tree) in taken {
            let old = self.in_force.tree(mlid);
            cells.extend(self.replace(model, mlid, old.intersection(&tree)));
            for (switch, _) in tree.iter() {
                self.coverage.extend(switch, MftBlock::number_of(mlid) + 1);
                on_trees.extend(Some(switch).filter(|&switch| self.coverage.is_incomplete(switch)));
            }
            groups.push((mlid, old, tree));
        }
        let coverage = &self.coverage;
        let incomplete = coverage.incomplete(model);
        match urgency {
            MftUrgency::Repair => cells.extend(incomplete.flat_map(|switch| coverage.urgent_cells(model, switch))),
            MftUrgency::Join => {
                let needed = incomplete.filter(|switch| on_trees.contains(&model.topology().node(switch.node).guid()));
                cells.extend(needed.flat_map(|switch| coverage.urgent_cells(model, switch)));
            }
            MftUrgency::Leave => cells.extend(incomplete.flat_map(|it| coverage.unknown_cells(model, it)).take(BATCH)),
        }
        (MftBatch { groups }, cells.into_iter().collect())
    }

    /// Ends a batch whose first cells have all been written. Returns the cells of the new branches.
    pub(crate) fn add_branches(&mut self, model: &SubnetModel, batch: MftBatch) -> Vec<BlockRef> {
        let cells = batch.groups.into_iter().flat_map(|(mlid, _, tree)| self.replace(model, mlid, tree));
        BTreeSet::from_iter(cells).into_iter().collect()
    }

    /// Ends a batch in which the `failed` switches may still hold their old branches. It is repeated as a repair.
    pub(crate) fn put_back(&mut self, model: &SubnetModel, batch: MftBatch, failed: &BTreeSet<PortRef>) {
        let failed = BTreeSet::from_iter(failed.iter().map(|switch| model.topology().node(switch.node).guid()));
        for (mlid, old, tree) in batch.groups {
            let left = old.iter().filter(|(switch, _)| failed.contains(switch));
            self.in_force.replace(mlid, self.in_force.tree(mlid).iter().chain(left).collect());
            self.unwritten[MftUrgency::Repair as usize].insert(mlid, tree);
        }
    }

    /// The contents for a cell of a batch.
    pub(crate) fn wanted(&self, model: &SubnetModel, at: BlockRef) -> MftBlock {
        self.in_force.block(model.topology().node(at.port.node).guid(), model.mft_cell(at))
    }

    pub(crate) fn has_unwritten(&self, urgency: MftUrgency) -> bool {
        !self.unwritten[urgency as usize].is_empty()
    }

    /// Returns the cells that change, on the switches that can take them.
    fn replace(&mut self, model: &SubnetModel, mlid: Lid, tree: MulticastTree) -> Vec<BlockRef> {
        let changed = self.in_force.replace(mlid, tree).into_iter().filter_map(|(guid, cell)| {
            let switch = model.find_switch(guid).filter(|&switch| model.is_managed(switch))?;
            model.mft_block_ref(switch, cell).filter(|_| cell.block < self.coverage.block_count(model, switch))
        });
        changed.collect()
    }
}

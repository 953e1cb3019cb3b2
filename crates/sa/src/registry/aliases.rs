//! Alias GUIDs, which give the virtual functions of an HCA their own GIDs.

use std::collections::{BTreeMap, BTreeSet};

use weft_mad::{Guid, GuidBlock};

use super::journal::{Journal, RecordKey};

/// A port's GUID, and an index into its GUID table.
type Slot = (Guid, usize);

#[derive(Clone, Debug, Default)]
pub(crate) struct Aliases {
    by_slot: BTreeMap<Slot, Guid>,
    by_alias: BTreeMap<Guid, Slot>,
    changed: BTreeSet<(Guid, u8)>,
    pub(super) journal: Journal,
}

impl Aliases {
    pub(crate) fn count(&self) -> usize {
        self.by_slot.len()
    }

    pub(crate) fn owner(&self, alias: Guid) -> Option<Guid> {
        self.by_alias.get(&alias).map(|&(port, _)| port)
    }

    pub(crate) fn at(&self, port: Guid, index: usize) -> Option<Guid> {
        self.by_slot.get(&(port, index)).copied()
    }

    pub(crate) fn of_port(&self, port: Guid) -> impl Iterator<Item = Guid> {
        self.by_slot.range((port, 0)..=(port, usize::MAX)).map(|(_, &alias)| alias)
    }

    /// The GUIDInfo blocks that hold an alias, plus block 0 of the same ports, which holds the port's own GUID.
    pub(crate) fn blocks(&self) -> BTreeSet<(Guid, u8)> {
        self.by_slot.keys().copied().flat_map(|slot| [(slot.0, 0), block_of(slot)]).collect()
    }

    pub(crate) fn block(&self, port: Guid, block: u8) -> GuidBlock {
        GuidBlock::from_guids(std::array::from_fn(|slot| match usize::from(block) * GuidBlock::SLOTS + slot {
            0 => port,
            index => self.at(port, index).unwrap_or_default(),
        }))
    }

    /// Replaces any alias in the slot. The new alias must not be in use.
    pub(crate) fn insert(&mut self, port: Guid, index: usize, alias: Guid) {
        if let Some(replaced) = self.by_slot.insert((port, index), alias) {
            self.by_alias.remove(&replaced);
        }
        self.by_alias.insert(alias, (port, index));
        self.note_change((port, index));
    }

    /// Returns the port that had the alias.
    pub(crate) fn remove(&mut self, alias: Guid) -> Option<Guid> {
        let (port, index) = self.by_alias.remove(&alias)?;
        self.by_slot.remove(&(port, index));
        self.note_change((port, index));
        Some(port)
    }

    pub(crate) fn remove_port(&mut self, port: Guid) {
        for alias in self.of_port(port).collect::<Vec<_>>() {
            self.remove(alias);
        }
    }

    pub(super) fn keys(&self) -> impl Iterator<Item = RecordKey> {
        self.by_slot.keys().map(|&(port, index)| RecordKey::Alias(port, index as u16))
    }

    /// Makes the next changes list every block, for a sweep that knows none.
    pub(super) fn mark_all_changed(&mut self) {
        self.changed = self.by_slot.keys().copied().map(block_of).collect();
    }

    pub(crate) fn has_changes(&self) -> bool {
        !self.changed.is_empty()
    }

    pub(crate) fn take_changes(&mut self) -> BTreeMap<(Guid, u8), GuidBlock> {
        let changed = std::mem::take(&mut self.changed).into_iter();
        changed.map(|(port, block)| ((port, block), self.block(port, block))).collect()
    }

    fn note_change(&mut self, slot: Slot) {
        self.changed.insert(block_of(slot));
        self.journal.note(RecordKey::Alias(slot.0, slot.1 as u16));
    }
}

fn block_of((port, index): Slot) -> (Guid, u8) {
    (port, (index / GuidBlock::SLOTS) as u8)
}

//! The in-memory copy of a state file, and how it merges with changes that other processes made to the file.

use std::collections::BTreeSet;

use super::formats::{Changes, Entries, Format};
use super::state_file::{Digest, Loaded};

#[derive(Clone)]
pub(super) struct Contents<F: Format> {
    /// The file as it was last read or written, with the changes since.
    pub entries: Entries<F>,
    /// The file's digest when it was last read or written.
    pub digest: Option<Digest>,
    /// The entries that this process has never set. They are not restored if they vanish from the file.
    foreign: BTreeSet<F::EntryKey>,
    /// The entries set or removed since the last write. They override the file's.
    unwritten: BTreeSet<F::EntryKey>,
    /// Our entries that have vanished from the file. They are not in `entries` until the next write restores them.
    lost: Entries<F>,
}

impl<F: Format> Contents<F> {
    pub(super) fn is_behind(&self) -> bool {
        !self.unwritten.is_empty()
    }

    pub(super) fn change(&mut self, changes: Changes<F>) {
        let note = |(key, _): &(F::EntryKey, _)| {
            self.foreign.remove(key);
            self.lost.remove(key);
            self.unwritten.insert(*key);
        };
        F::apply(&mut self.entries, changes.into_iter().inspect(note));
    }

    /// Takes the file's entries, except where a change of ours is still unwritten.
    pub(super) fn merge(&mut self, Loaded { mut entries, digest }: Loaded<F>) {
        let mut ours = std::mem::take(&mut self.entries);
        ours.retain(|key, _| !self.foreign.contains(key));
        ours.extend(std::mem::take(&mut self.lost));
        F::apply(&mut entries, self.unwritten.iter().map(|key| (*key, ours.get(key).copied())));
        self.foreign = entries.keys().filter(|key| !ours.contains_key(key)).copied().collect();
        ours.retain(|key, _| !entries.contains_key(key) && !self.unwritten.contains(key));
        let all = entries.keys().copied().collect();
        F::drop_outdated(&mut entries, all);
        self.entries = entries;
        self.digest = Some(digest);
        self.lost = ours;
    }

    pub(super) fn restore_lost(&mut self) {
        let lost = std::mem::take(&mut self.lost);
        F::apply(&mut self.entries, lost.into_iter().map(|(key, value)| (key, Some(value))));
    }

    pub(super) fn note_written(&mut self, digest: Digest) {
        self.unwritten.clear();
        self.digest = Some(digest);
    }
}

impl<F: Format> Default for Contents<F> {
    fn default() -> Self {
        Self { entries: [].into(), digest: None, foreign: [].into(), unwritten: [].into(), lost: [].into() }
    }
}

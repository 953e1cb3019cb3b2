//! The one copy of a state file that is kept in memory, and how it merges with what others have done to the file.

use std::collections::BTreeSet;

use super::formats::{Changes, Entries, Format};
use super::state_file::{Digest, Loaded};

#[derive(Clone)]
pub struct Contents<F: Format> {
    /// The file as it was last read or written, with the changes since.
    pub entries: Entries<F>,
    /// That of the file as it was then.
    pub digest: Option<Digest>,
    /// The entries that this process has never set. It does not put those back into a file that has lost them.
    foreign: BTreeSet<F::Subject>,
    /// Set or removed since the last write. These win over the file.
    unwritten: BTreeSet<F::Subject>,
    /// Ours, which the file has lost. They do not count until the next write puts them back.
    lost: Entries<F>,
}

impl<F: Format> Contents<F> {
    pub fn is_behind(&self) -> bool {
        !self.unwritten.is_empty()
    }

    pub fn change(&mut self, changes: Changes<F>) {
        let note = |(subject, _): &(F::Subject, _)| {
            self.foreign.remove(subject);
            self.lost.remove(subject);
            self.unwritten.insert(*subject);
        };
        F::apply(&mut self.entries, changes.into_iter().inspect(note));
    }

    /// The file wins, except where a change is on its way into it.
    pub fn merge(&mut self, Loaded { mut entries, digest }: Loaded<F>) {
        let mut ours = std::mem::take(&mut self.entries);
        ours.retain(|subject, _| !self.foreign.contains(subject));
        ours.extend(std::mem::take(&mut self.lost));
        F::apply(&mut entries, self.unwritten.iter().map(|subject| (*subject, ours.get(subject).copied())));
        self.foreign = entries.keys().filter(|subject| !ours.contains_key(subject)).copied().collect();
        ours.retain(|subject, _| !entries.contains_key(subject) && !self.unwritten.contains(subject));
        let all = entries.keys().copied().collect();
        F::drop_outdated(&mut entries, all);
        (self.entries, self.digest, self.lost) = (entries, Some(digest), ours);
    }

    pub fn restore_lost(&mut self) {
        let lost = std::mem::take(&mut self.lost);
        F::apply(&mut self.entries, lost.into_iter().map(|(subject, value)| (subject, Some(value))));
    }

    pub fn note_written(&mut self, digest: Digest) {
        self.unwritten.clear();
        self.digest = Some(digest);
    }
}

impl<F: Format> Default for Contents<F> {
    fn default() -> Self {
        Self { entries: [].into(), digest: None, foreign: [].into(), unwritten: [].into(), lost: [].into() }
    }
}

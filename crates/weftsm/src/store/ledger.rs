//! A state file as the sweep sees it: changes are taken at once, and written later.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tracing::warn;

use super::files::Fault;
use super::formats::{Changes, Entries, Format};
use super::reader::Reader;
use super::state_file::StateFile;

const LOAD_PATIENCE: Duration = Duration::from_millis(500);

pub struct Ledger<F: Format> {
    file: StateFile<F>,
    reader: Reader,
    /// Never held while the disk is waited for.
    memory: Mutex<Memory<F>>,
    /// Only the writing thread takes it: what this process has put in the file, and how that last went.
    written: Mutex<(Entries<F>, Fault)>,
}

struct Memory<F: Format> {
    /// They merge as they wait, so there is at most one for each entry.
    unwritten: Changes<F>,
    /// The file as it was last read, with the changes since. `None` before either.
    copy: Option<Entries<F>>,
}

impl<F: Format> Ledger<F> {
    pub fn new(folder: &Path) -> Arc<Self> {
        let memory = Mutex::new(Memory { unwritten: Changes::<F>::new(), copy: None });
        Arc::new(Self { file: StateFile::new(folder), reader: Reader::default(), memory, written: Mutex::default() })
    }

    /// The file's entries, and those that are on their way into it.
    ///
    /// A manager that has seen the subnet does not wait long for the file: its server may be behind that very subnet.
    pub fn entries(self: &Arc<Self>) -> Entries<F> {
        let unwritten = self.memory.lock().unwritten.clone();
        let has_copy = self.memory.lock().copy.is_some();
        let loaded = if has_copy { self.load_briefly() } else { self.file.load() };
        let memory = &mut *self.memory.lock();
        if let Some(mut entries) = loaded {
            F::apply(&mut entries, &unwritten);
            F::apply(&mut entries, &memory.unwritten);
            memory.copy = Some(entries);
        }
        memory.copy.clone().unwrap_or_default()
    }

    pub fn change(&self, changes: Changes<F>) {
        if !changes.is_empty() {
            let mut memory = self.memory.lock();
            F::apply(memory.copy.get_or_insert_default(), &changes);
            memory.unwritten.extend(changes);
        }
    }

    fn load_briefly(self: &Arc<Self>) -> Option<Entries<F>> {
        let ledger = self.clone();
        self.reader.wait_for(LOAD_PATIENCE, move || ledger.file.load()).unwrap_or_else(|| {
            warn!("Gave up waiting for {}: using the {} that this process has seen", self.path().display(), F::VALUES);
            None
        })
    }
}

/// What the writing thread needs of a ledger, whatever its format.
pub trait WriteBehind {
    fn path(&self) -> &Path;

    fn is_behind(&self) -> bool;

    /// One try. What could not be written stays for the next.
    fn catch_up(&self, syncs: bool);
}

impl<F: Format> WriteBehind for Ledger<F> {
    fn path(&self) -> &Path {
        self.file.path()
    }

    fn is_behind(&self) -> bool {
        !self.memory.lock().unwritten.is_empty()
    }

    fn catch_up(&self, syncs: bool) {
        let changes = self.memory.lock().unwritten.clone();
        if changes.is_empty() {
            return;
        }
        let (ours, fault) = &mut *self.written.lock();
        F::apply(ours, &changes);
        if fault.report(self.path(), self.file.update(&changes, ours, syncs)) {
            self.memory.lock().unwritten.retain(|subject, value| changes.get(subject) != Some(value));
        }
    }
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use weft_mad::{Guid, Key, PortNum};
    use weft_sm::keys::CableEnd;

    use super::super::formats::{Guid2MKey, Neighbors};
    use super::*;

    fn cable(one: u64, other: u64) -> Changes<Neighbors> {
        let [one, other] = [one, other].map(|guid| CableEnd { port_guid: Guid(guid), number: PortNum(1) });
        [(one, Some(other)), (other, Some(one))].into()
    }

    #[test]
    fn a_moved_cable_leaves_nothing_behind_whether_or_not_it_was_written_first() {
        for is_written_first in [false, true] {
            let folder = tempfile::tempdir().unwrap();
            let ledger = Ledger::<Neighbors>::new(folder.path());
            ledger.change(cable(1, 2));
            is_written_first.then(|| ledger.catch_up(false));
            ledger.change(cable(1, 3));
            ledger.catch_up(false);
            let text = std::fs::read_to_string(ledger.path()).unwrap().replace("0x000000000000000", "");
            assert_eq!(text, "1:1 3:1\n\n3:1 1:1\n\n");
        }
    }

    #[test]
    fn changes_wait_for_a_disk_that_fails_and_count_meanwhile() {
        let parent = tempfile::tempdir().unwrap();
        let folder = parent.path().join("away");
        let ledger = Ledger::<Guid2MKey>::new(&folder);
        ledger.change([(Guid(1), Some(Key(7)))].into());
        ledger.catch_up(false);
        assert!(ledger.is_behind());
        assert_eq!(ledger.entries(), [(Guid(1), Key(7))].into());

        std::fs::create_dir(&folder).unwrap();
        ledger.catch_up(false);
        assert!(!ledger.is_behind());
        assert_eq!(Ledger::<Guid2MKey>::new(&folder).entries(), [(Guid(1), Key(7))].into());
    }

    #[test]
    fn a_file_that_hangs_is_waited_for_only_the_first_time() {
        let folder = tempfile::tempdir().unwrap();
        let ledger = Ledger::<Guid2MKey>::new(folder.path());
        std::fs::write(ledger.path(), "0x1 0x7\n").unwrap();
        let entries = ledger.entries();
        std::fs::remove_file(ledger.path()).unwrap();
        assert!(Command::new("mkfifo").arg(ledger.path()).status().unwrap().success());
        assert_eq!([ledger.entries(), ledger.entries(), entries], [(); 3].map(|()| [(Guid(1), Key(7))].into()));
    }
}

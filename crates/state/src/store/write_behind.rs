//! A state file with write-behind: changes apply in memory at once, and another thread writes them later.
//!
//! The SMs of several subnets may share the file, so each changes only its own entries.

use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};
use tracing::warn;

use super::contents::Contents;
use super::faults::FileFaults;
use super::formats::{Changes, Entries, Format};
use super::reader::TimedReader;
use super::state_file::{Loaded, StateFile};

const LOAD_PATIENCE: Duration = Duration::from_millis(500);

pub(super) struct WriteBehindFile<F: Format> {
    file: StateFile<F>,
    reader: TimedReader,
    /// This lock is never held during disk I/O.
    memory: Mutex<Memory<F>>,
    faults: FileFaults,
}

struct Memory<F: Format> {
    /// Changes that the writing thread has not taken yet. They merge, so there is at most one for each entry.
    changes: Changes<F>,
    /// Shared with the writing thread while it writes.
    contents: Arc<Contents<F>>,
    /// Whether the file was ever read, or an entry changed.
    is_in_use: bool,
    /// Advances whenever the writing thread has brought `contents` in line with the file.
    version: u64,
}

impl<F: Format> Memory<F> {
    fn contents(&mut self) -> &mut Contents<F> {
        Arc::make_mut(&mut self.contents)
    }
}

impl<F: Format> WriteBehindFile<F> {
    pub(super) fn new(folder: &Path, faults: &FileFaults) -> Arc<Self> {
        let memory = Mutex::new(Memory { changes: [].into(), contents: Arc::default(), is_in_use: false, version: 0 });
        Arc::new(Self { file: StateFile::new(folder), reader: TimedReader::default(), memory, faults: faults.clone() })
    }

    /// The file's entries, with the unwritten changes applied.
    ///
    /// Once the file has been used, this waits only briefly for it, since its file server may be reachable only through
    /// this subnet.
    pub(super) fn entries(self: &Arc<Self>) -> Entries<F> {
        let Memory { is_in_use, version, .. } = *self.memory.lock();
        let loaded = if is_in_use { self.load_briefly() } else { self.file.load(&self.faults) };
        let memory = &mut *self.memory.lock();
        // Discard what was loaded if the writing thread has meanwhile read or written something newer.
        if let Some(loaded) = loaded.filter(|_| memory.version == version) {
            memory.contents().merge(loaded);
            memory.is_in_use = true;
        }
        let mut entries = memory.contents.entries.clone();
        F::apply(&mut entries, memory.changes.iter().map(|(&key, &value)| (key, value)));
        entries
    }

    /// The file's entries without the unwritten changes. Empty if the file cannot be read in time.
    pub(super) fn on_disk(self: &Arc<Self>) -> Entries<F> {
        let file = self.clone();
        self.reader.wait_for(LOAD_PATIENCE, move || file.file.entries().ok()).flatten().unwrap_or_default()
    }

    pub(super) fn change(&self, changes: Changes<F>) {
        let mut memory = self.memory.lock();
        memory.is_in_use |= !changes.is_empty();
        if memory.changes.is_empty() {
            memory.changes = changes;
        } else {
            memory.changes.extend(changes);
        }
    }

    /// Merges what other processes have written, restores our vanished entries, and writes the file.
    fn write(&self, syncs: bool) -> io::Result<()> {
        let _lock = self.file.lock()?;
        let known = self.memory.lock().contents.digest;
        let loaded = self.file.load_if_changed(known)?;
        let mut memory = self.memory.lock();
        if let Some(loaded) = loaded {
            memory.contents().merge(loaded);
        }
        if F::RESTORES_LOST {
            memory.contents().restore_lost();
        }
        memory.version += 1;
        let contents = memory.contents.clone();
        let digest = MutexGuard::unlocked(&mut memory, move || {
            self.file.write(&contents.entries, syncs).inspect_err(|_| {
                if F::MISLEADS_IF_OLD {
                    // Truncating works even on a full disk.
                    _ = File::options().write(true).truncate(true).open(self.path());
                }
            })
        })?;
        memory.contents().note_written(digest);
        memory.version += 1;
        Ok(())
    }

    fn load_briefly(self: &Arc<Self>) -> Option<Loaded<F>> {
        let file = self.clone();
        self.reader.wait_for(LOAD_PATIENCE, move || file.file.load(&file.faults)).unwrap_or_else(|| {
            warn!("Gave up waiting for {}: using the {} that this process has seen", self.path().display(), F::VALUES);
            None
        })
    }
}

/// What the writing thread needs of a state file, whatever its format.
pub(super) trait WriteBehind {
    fn path(&self) -> &Path;

    fn is_behind(&self) -> bool;

    /// Tries once to write. Changes that could not be written are kept for the next try.
    fn write_if_behind(&self, syncs: bool);
}

impl<F: Format> WriteBehind for WriteBehindFile<F> {
    fn path(&self) -> &Path {
        self.file.path()
    }

    fn is_behind(&self) -> bool {
        let memory = self.memory.lock();
        !memory.changes.is_empty() || memory.contents.is_behind()
    }

    fn write_if_behind(&self, syncs: bool) {
        if self.is_behind() {
            let mut memory = self.memory.lock();
            let changes = std::mem::take(&mut memory.changes);
            memory.contents().change(changes);
            drop(memory);
            self.faults.write(self.path(), || self.write(syncs));
        }
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::{MetadataExt, PermissionsExt};
    use std::process::Command;

    use weft_fabric::PortKey;
    use weft_mad::{Guid, Key, Lid, LidRange, Lmc, PortNum};
    use weft_subnet::excluded::{Drain, NamedPort};

    use super::super::formats::{DrainFile, Guid2Lid, Guid2MKey, Neighbors};
    use super::*;

    fn open<F: Format>(folder: &Path) -> Arc<WriteBehindFile<F>> {
        WriteBehindFile::new(folder, &FileFaults::default())
    }

    fn cable(one: u64, other: u64) -> Changes<Neighbors> {
        let [one, other] = [one, other].map(|guid| PortKey { guid: Guid(guid), number: PortNum(1) });
        [(one, Some(other)), (other, Some(one))].into()
    }

    fn entry(guid: u64, lid: u16) -> Changes<Guid2Lid> {
        [(Guid(guid), LidRange::new(Lid(lid), Lmc(0)))].into()
    }

    fn write<F: Format>(file: &WriteBehindFile<F>, changes: Changes<F>) {
        file.change(changes);
        file.write_if_behind(false);
        assert!(!file.is_behind());
    }

    /// The entries that a newly started process would find.
    fn stored(folder: &Path) -> Vec<(u64, u16)> {
        open::<Guid2Lid>(folder).entries().into_iter().map(|(guid, lids)| (guid.0, lids.base().0)).collect()
    }

    #[test]
    fn a_moved_cable_leaves_nothing_behind_whether_or_not_it_was_written_first() {
        for is_written_first in [false, true] {
            let folder = tempfile::tempdir().unwrap();
            let file = open::<Neighbors>(folder.path());
            file.change(cable(1, 2));
            is_written_first.then(|| file.write_if_behind(false));
            file.change(cable(1, 3));
            file.write_if_behind(false);
            let text = std::fs::read_to_string(file.path()).unwrap().replace("0x000000000000000", "");
            assert_eq!(text, "1:1 3:1\n\n3:1 1:1\n\n");
        }
    }

    #[test]
    fn changes_wait_for_a_disk_that_fails_and_count_meanwhile() {
        let parent = tempfile::tempdir().unwrap();
        let folder = parent.path().join("away");
        let file = open::<Guid2MKey>(&folder);
        file.change([(Guid(1), Some(Key(7)))].into());
        file.write_if_behind(false);
        assert!(file.is_behind());
        assert_eq!(file.entries(), [(Guid(1), Key(7))].into());

        std::fs::create_dir(&folder).unwrap();
        file.write_if_behind(false);
        assert!(!file.is_behind());
        assert_eq!(open::<Guid2MKey>(&folder).entries(), [(Guid(1), Key(7))].into());
    }

    #[test]
    fn a_file_that_hangs_is_waited_for_only_the_first_time() {
        let folder = tempfile::tempdir().unwrap();
        let file = open::<Guid2MKey>(folder.path());
        std::fs::write(file.path(), "0x1 0x7\n").unwrap();
        let entries = file.entries();
        std::fs::remove_file(file.path()).unwrap();
        assert!(Command::new("mkfifo").arg(file.path()).status().unwrap().success());
        assert_eq!([file.entries(), file.entries(), entries], [(); 3].map(|()| [(Guid(1), Key(7))].into()));
    }

    #[test]
    fn a_cable_that_another_manager_has_moved_does_not_come_back() {
        let folder = tempfile::tempdir().unwrap();
        let [ours, theirs] = [(); 2].map(|()| open::<Neighbors>(folder.path()));
        write(&ours, cable(1, 2));
        write(&theirs, cable(1, 3));
        write(&ours, cable(4, 5));
        assert!(theirs.entries().keys().map(|end| end.guid.0).eq([1, 3, 4, 5]));
    }

    #[test]
    fn two_writers_at_once_lose_nothing_of_each_other() {
        let folder = tempfile::tempdir().unwrap();
        std::thread::scope(|scope| {
            for subnet in [1000, 2000] {
                let file = open(folder.path());
                scope.spawn(move || {
                    (1..=50).for_each(|lid| write::<Guid2Lid>(&file, entry(subnet + u64::from(lid), lid)))
                });
            }
        });
        assert_eq!(stored(folder.path()).len(), 100);
        assert_eq!(folder.path().read_dir().unwrap().count(), 1);
    }

    #[test]
    fn a_deleted_file_comes_back_with_our_entries_and_without_those_of_others() {
        for is_read_between in [false, true] {
            let folder = tempfile::tempdir().unwrap();
            let file = open::<Guid2Lid>(folder.path());
            std::fs::write(file.path(), "0x6 0x6 0x6\n").unwrap();
            write(&file, entry(7, 1));
            std::fs::remove_file(file.path()).unwrap();
            assert!(!is_read_between || file.entries().is_empty());
            write(&file, entry(8, 2));
            assert_eq!(stored(folder.path()), [(7, 1), (8, 2)]);
        }
    }

    #[test]
    fn an_edit_of_the_file_stands_unless_a_change_comes_after_it() {
        let folder = tempfile::tempdir().unwrap();
        let file = open::<Guid2Lid>(folder.path());
        for lid in 1..=3 {
            write(&file, entry(lid.into(), lid));
        }
        std::fs::write(file.path(), "0x1 0x11 0x11\n0x2 0x12 0x12\n0x3 0x13 0x13\n").unwrap();
        file.change(entry(2, 2));
        write(&file, [(Guid(3), None)].into());
        assert_eq!(stored(folder.path()), [(1, 0x11), (2, 2)]);
    }

    #[test]
    fn a_change_that_changes_no_entry_touches_no_file() {
        let folder = tempfile::tempdir().unwrap();
        let file = open::<Guid2Lid>(folder.path());
        write(&file, entry(1, 1));
        let inode = file.path().metadata().unwrap().ino();
        for (file, changes) in [(&file, entry(1, 1)), (&open(folder.path()), [(Guid(2), None)].into())] {
            write(file, changes);
            assert_eq!(file.path().metadata().unwrap().ino(), inode);
        }
    }

    #[test]
    fn a_file_that_cannot_be_read_is_not_overwritten() {
        let folder = tempfile::tempdir().unwrap();
        let length = (64 << 20) + 1;
        let file = open::<Guid2Lid>(folder.path());
        File::create(file.path()).unwrap().set_len(length).unwrap();
        file.change(entry(1, 1));
        file.write_if_behind(false);
        assert_eq!(file.write(false).unwrap_err().to_string(), "the file is larger than the limit of 64 MiB");
        assert_eq!((file.path().metadata().unwrap().len(), file.is_behind()), (length, true));
    }

    fn drain(switch: u64, is_drained: bool) -> Changes<DrainFile> {
        let at = PortKey { guid: Guid(switch), number: PortNum(1) };
        let drain = Drain {
            port: NamedPort { key: at, name: Default::default() },
            remote: None,
            sm_guid: Guid(9),
            is_disabled: false,
        };
        [(at, is_drained.then_some(drain))].into()
    }

    #[test]
    fn two_managers_keep_each_others_drains_and_undrains() {
        let folder = tempfile::tempdir().unwrap();
        let [ours, theirs, later] = [(); 3].map(|()| open::<DrainFile>(folder.path()));
        write(&ours, drain(1, true));
        write(&theirs, drain(2, true));
        write(&theirs, drain(1, false));
        write(&ours, drain(3, true));
        assert!([ours, later].iter().all(|file| file.entries().keys().map(|at| at.guid.0).eq([2, 3])));
    }

    #[test]
    fn drains_of_another_version_are_neither_read_nor_overwritten() {
        let folder = tempfile::tempdir().unwrap();
        let file = open::<DrainFile>(folder.path());
        let text = |heading: &str| format!("{heading}0x1:1 \"a\" 0x9\n");
        for heading in ["weftsm-drains 1\n", "\u{feff}weftsm-drains 1 \r\n", "weftsm-drains 1\r"] {
            std::fs::write(file.path(), text(heading)).unwrap();
            assert_eq!(file.file.load(&file.faults).unwrap().entries.len(), 1, "{heading:?}");
        }
        for heading in ["weftsm-drains 2\n", "weftsm-drains 10\n", ""] {
            std::fs::write(file.path(), text(heading)).unwrap();
            assert!(file.file.load(&file.faults).is_none());
            file.change(drain(2, true));
            file.write_if_behind(false);
            assert!(file.is_behind() && std::fs::read_to_string(file.path()).unwrap() == text(heading));
        }
    }

    #[test]
    fn guid2mkey_is_private_after_whatever_touches_it() {
        let folder = tempfile::tempdir().unwrap();
        let file = open::<Guid2MKey>(folder.path());
        let set = |key| write(&file, [(Guid(1), Some(Key(key)))].into());
        let create = || set(1);
        let repeat = || set(1);
        let change = || set(2);
        let load = || assert!(file.file.load(&file.faults).is_some());
        for touch in [&create as &dyn Fn(), &repeat, &change, &load] {
            touch();
            assert_eq!(file.path().metadata().unwrap().permissions().mode() & 0o777, 0o600);
            std::fs::set_permissions(file.path(), PermissionsExt::from_mode(0o644)).unwrap();
        }
    }
}

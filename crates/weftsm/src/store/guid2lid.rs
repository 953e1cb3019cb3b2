//! `guid2lid` on disk. The managers of several subnets may share it, so each changes only its own ports' entries.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tracing::{error, warn};
use weft_sm::lids::{LidCache, LidChanges};

use super::files::{read_at_most, replace};

/// Room for two million entries.
const MAX_BYTES: u64 = 64 << 20;
const DAMAGED_LINES_NAMED: usize = 10;

pub struct Guid2Lid {
    folder: PathBuf,
    path: PathBuf,
}

impl Guid2Lid {
    pub fn new(folder: &Path) -> Self {
        Self { folder: folder.into(), path: folder.join("guid2lid") }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Whatever can be read. The log names the rest.
    pub fn load(&self) -> LidCache {
        let path = self.path.display();
        let bytes = self.read().inspect_err(|cause| error!(code = "8006", "Cannot read {path}: {cause}"));
        let (cache, damaged) = LidCache::parse(&bytes.unwrap_or_default());
        for (line, damage) in damaged.iter().take(DAMAGED_LINES_NAMED) {
            warn!("{path}:{line}: skipped: {damage}");
        }
        if damaged.len() > DAMAGED_LINES_NAMED {
            warn!("{path}: skipped {} more damaged lines", damaged.len() - DAMAGED_LINES_NAMED);
        }
        cache
    }

    /// Makes `changes`, and puts back whatever the file has lost of `ours`.
    pub fn update(&self, changes: &LidChanges, ours: &LidCache, syncs: bool) -> io::Result<()> {
        // The lock is the folder's, since the file itself is replaced. Some network file systems offer none.
        let folder = File::open(&self.folder)?;
        _ = folder.lock();
        let stored = self.read()?;
        let mut cache = ours.clone();
        cache.0.extend(LidCache::parse(&stored).0.0);
        cache.apply(changes);
        let text = cache.to_string();
        if text.as_bytes() == stored {
            Ok(())
        } else {
            replace(&self.path, syncs, |out| out.write_all(text.as_bytes()))
        }
    }

    fn read(&self) -> io::Result<Vec<u8>> {
        match read_at_most(&self.path, MAX_BYTES) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
            read => read,
        }
    }
}

#[cfg(test)]
mod tests {
    use weft_mad::{Guid, Lid, LidRange, Lmc};

    use super::*;

    fn entry(guid: u64, lid: u16) -> LidChanges {
        [(Guid(guid), LidRange::new(Lid(lid), Lmc(0)))].into()
    }

    #[test]
    fn two_writers_at_once_lose_nothing_of_each_other() {
        let folder = tempfile::tempdir().unwrap();
        std::thread::scope(|scope| {
            for subnet in [1000, 2000] {
                let file = Guid2Lid::new(folder.path());
                scope.spawn(move || {
                    (1..=50).for_each(|lid| {
                        file.update(&entry(subnet + u64::from(lid), lid), &LidCache::default(), false).unwrap()
                    });
                });
            }
        });
        assert_eq!(Guid2Lid::new(folder.path()).load().0.len(), 100);
        assert_eq!(folder.path().read_dir().unwrap().count(), 1);
    }

    #[test]
    fn a_deleted_file_comes_back_whole() {
        let folder = tempfile::tempdir().unwrap();
        let (file, mut ours) = (Guid2Lid::new(folder.path()), LidCache::default());
        ours.apply(&entry(7, 1));
        file.update(&entry(8, 2), &ours, true).unwrap();
        assert_eq!(file.load().0.keys().collect::<Vec<_>>(), [&Guid(7), &Guid(8)]);
    }

    #[test]
    fn a_file_that_cannot_be_read_is_not_overwritten() {
        let folder = tempfile::tempdir().unwrap();
        let file = Guid2Lid::new(folder.path());
        File::create(file.path()).unwrap().set_len(MAX_BYTES + 1).unwrap();
        let error = file.update(&entry(1, 1), &LidCache::default(), false).unwrap_err();
        assert_eq!(error.to_string(), "the file is larger than the limit of 64 MiB");
        assert_eq!(file.path().metadata().unwrap().len(), MAX_BYTES + 1);
    }
}

//! A file of the state folder. The managers of several subnets may share it, so each changes only its own entries.

use std::fs::File;
use std::io::{self, Write};
use std::marker::PhantomData;
use std::path::{Path, PathBuf};

use tracing::{error, warn};

use super::files::{log_damage, read_at_most, replace};
use super::formats::{Changes, Entries, Format};

/// Room for well over a million entries.
const MAX_BYTES: u64 = 64 << 20;

pub struct StateFile<F> {
    folder: PathBuf,
    path: PathBuf,
    format: PhantomData<fn() -> F>,
}

impl<F: Format> StateFile<F> {
    pub fn new(folder: &Path) -> Self {
        Self { folder: folder.into(), path: folder.join(F::FILE_NAME), format: PhantomData }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Whatever can be read. The log names the rest.
    pub fn load(&self) -> Option<Entries<F>> {
        let path = self.path.display();
        let bytes = self.read().inspect_err(|cause| error!(code = "8006", "Cannot read {path}: {cause}")).ok()?;
        if let Err(cause) = F::READERS.shut_out_others(&self.path) {
            warn!("Other users can read {path}, and its mode cannot be changed: {cause}");
        }
        let (entries, damaged) = F::parse(&bytes);
        log_damage(&self.path, &damaged, damaged.len());
        Some(entries)
    }

    /// Makes `changes`, and puts back whatever the file has lost of `ours`.
    pub fn update(&self, changes: &Changes<F>, ours: &Entries<F>, syncs: bool) -> io::Result<()> {
        // The lock is the folder's, since the file itself is replaced. Some network file systems offer none.
        let folder = File::open(&self.folder)?;
        _ = folder.lock();
        let stored = self.read()?;
        let mut entries = ours.clone();
        entries.extend(F::parse(&stored).0);
        F::apply(&mut entries, changes);
        let text = F::format(entries);
        if text.as_bytes() == stored && F::READERS.shut_out_others(&self.path).is_ok() {
            Ok(())
        } else {
            replace(&self.path, F::READERS, syncs, |out| out.write_all(text.as_bytes()))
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
    use std::os::unix::fs::PermissionsExt;

    use weft_mad::{Guid, Key, Lid, LidRange, Lmc};

    use super::super::formats::{Guid2Lid, Guid2MKey};
    use super::*;

    fn entry(guid: u64, lid: u16) -> Changes<Guid2Lid> {
        [(Guid(guid), LidRange::new(Lid(lid), Lmc(0)))].into()
    }

    #[test]
    fn two_writers_at_once_lose_nothing_of_each_other() {
        let folder = tempfile::tempdir().unwrap();
        std::thread::scope(|scope| {
            for subnet in [1000, 2000] {
                let file = StateFile::<Guid2Lid>::new(folder.path());
                scope.spawn(move || {
                    (1..=50)
                        .for_each(|lid| file.update(&entry(subnet + u64::from(lid), lid), &[].into(), false).unwrap());
                });
            }
        });
        assert_eq!(StateFile::<Guid2Lid>::new(folder.path()).load().unwrap().len(), 100);
        assert_eq!(folder.path().read_dir().unwrap().count(), 1);
    }

    #[test]
    fn a_deleted_file_comes_back_whole() {
        let folder = tempfile::tempdir().unwrap();
        let (file, mut ours) = (StateFile::<Guid2Lid>::new(folder.path()), [].into());
        Guid2Lid::apply(&mut ours, &entry(7, 1));
        file.update(&entry(8, 2), &ours, true).unwrap();
        assert_eq!(file.load().unwrap().keys().collect::<Vec<_>>(), [&Guid(7), &Guid(8)]);
    }

    #[test]
    fn a_file_that_cannot_be_read_is_not_overwritten() {
        let folder = tempfile::tempdir().unwrap();
        let file = StateFile::<Guid2Lid>::new(folder.path());
        File::create(file.path()).unwrap().set_len(MAX_BYTES + 1).unwrap();
        let error = file.update(&entry(1, 1), &[].into(), false).unwrap_err();
        assert_eq!(error.to_string(), "the file is larger than the limit of 64 MiB");
        assert_eq!(file.path().metadata().unwrap().len(), MAX_BYTES + 1);
    }

    #[test]
    fn guid2mkey_is_private_after_whatever_touches_it() {
        let folder = tempfile::tempdir().unwrap();
        let file = StateFile::<Guid2MKey>::new(folder.path());
        let set = |key| file.update(&[(Guid(1), Some(Key(key)))].into(), &[].into(), false).unwrap();
        let (create, repeat, change, load) = (|| set(1), || set(1), || set(2), || assert!(file.load().is_some()));
        for touch in [&create as &dyn Fn(), &repeat, &change, &load] {
            touch();
            assert_eq!(file.path().metadata().unwrap().permissions().mode() & 0o777, 0o600);
            std::fs::set_permissions(file.path(), PermissionsExt::from_mode(0o644)).unwrap();
        }
    }
}

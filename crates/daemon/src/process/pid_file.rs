//! The pid file. Its lock is released when the process ends, so an unlocked file is stale.

use std::fs::{self, File, TryLockError};
use std::io::{self, Read, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

/// An exiting instance can remove the file between our open and our lock.
const ATTEMPTS: usize = 5;

/// Holds this process's ID until dropped. Create it after [`detach`](super::detach).
#[derive(Debug)]
pub struct PidFile {
    path: PathBuf,
    file: File,
}

impl PidFile {
    /// The error names the file and the cause.
    pub fn create(path: &Path) -> io::Result<Self> {
        Self::claim(path).map_err(|error| {
            io::Error::new(error.kind(), format!("cannot use the pid file {}: {error}", path.display()))
        })
    }

    fn claim(path: &Path) -> io::Result<Self> {
        // The file is overwritten and later removed, which must not happen to a device or through a planted link.
        if fs::symlink_metadata(path).is_ok_and(|metadata| !metadata.is_file()) {
            return Err(io::Error::other("it is not a regular file"));
        }
        let mut options = File::options();
        options.read(true).write(true).create(true).mode(0o644).custom_flags(libc::O_NOFOLLOW);
        for _ in 0..ATTEMPTS {
            let file = options.open(path)?;
            match file.try_lock() {
                Ok(()) if is_at(&file, path) => {
                    let mut claimed = Self { path: path.to_owned(), file };
                    claimed.file.set_len(0)?;
                    claimed.file.write_all(format!("{}\n", std::process::id()).as_bytes())?;
                    return Ok(claimed);
                }
                Ok(()) => {}
                Err(TryLockError::WouldBlock) => return Err(held_by_another(&file)),
                Err(TryLockError::Error(error)) => return Err(error),
            }
        }
        Err(io::Error::other("something keeps replacing it"))
    }
}

impl Drop for PidFile {
    fn drop(&mut self) {
        if is_at(&self.file, &self.path) {
            // A file left behind is unlocked, so it stops no later start.
            let _ = fs::remove_file(&self.path);
        }
    }
}

fn is_at(file: &File, path: &Path) -> bool {
    match (file.metadata(), fs::symlink_metadata(path)) {
        (Ok(ours), Ok(named)) => (ours.dev(), ours.ino()) == (named.dev(), named.ino()),
        _ => false,
    }
}

fn held_by_another(file: &File) -> io::Error {
    let pid = io::read_to_string(file.take(32)).ok().and_then(|text| text.trim().parse::<u32>().ok());
    let holder = pid.map(|pid| format!(" (process {pid})")).unwrap_or_default();
    io::Error::new(io::ErrorKind::ResourceBusy, format!("a running instance holds it{holder}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn environment() -> (tempfile::TempDir, PathBuf) {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("pid");
        (folder, path)
    }

    #[test]
    fn a_stale_file_is_taken_over_and_removed_at_the_end() {
        let (_folder, path) = environment();
        fs::write(&path, "123456789012\n").unwrap();
        let pid_file = PidFile::create(&path).unwrap();
        assert_eq!(fs::read_to_string(&path).unwrap(), format!("{}\n", std::process::id()));
        drop(pid_file);
        assert!(!path.exists());
    }

    #[test]
    fn a_held_file_is_refused_and_left_alone() {
        let (_folder, path) = environment();
        let _holder = PidFile::create(&path).unwrap();
        let pid = std::process::id();
        let expected =
            format!("cannot use the pid file {}: a running instance holds it (process {pid})", path.display());
        assert_eq!(PidFile::create(&path).unwrap_err().to_string(), expected);
        assert_eq!(fs::read_to_string(&path).unwrap(), format!("{pid}\n"));
    }

    #[test]
    fn the_file_of_a_successor_is_not_removed() {
        let (_folder, path) = environment();
        let first = PidFile::create(&path).unwrap();
        fs::remove_file(&path).unwrap();
        let _second = PidFile::create(&path).unwrap();
        drop(first);
        assert!(path.exists());
    }

    #[test]
    fn a_link_is_not_followed() {
        let (folder, path) = environment();
        let target = folder.path().join("precious");
        fs::write(&target, "kept").unwrap();
        std::os::unix::fs::symlink(&target, &path).unwrap();
        assert!(PidFile::create(&path).unwrap_err().to_string().ends_with("not a regular file"));
        assert_eq!(fs::read_to_string(&target).unwrap(), "kept");
    }
}

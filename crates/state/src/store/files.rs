//! Reads files up to a size limit, and replaces them atomically.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use tracing::warn;

pub(super) const DAMAGED_LINES_NAMED: usize = 10;
const PIECE_BYTES: u64 = 32 << 10;
const PRIVATE_MODE: u32 = 0o600;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Readers {
    /// Everyone may read the file, unless the site has given the existing file another mode.
    All,
    /// Only the owner may read the file, because it holds keys.
    Owner,
}

impl Readers {
    /// Makes an existing key file private. OpenSM leaves its key files readable by everyone.
    pub(super) fn make_private(self, path: &Path) -> io::Result<()> {
        let is_open = || path.metadata().is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o077 != 0);
        if self == Self::Owner && is_open() {
            std::fs::set_permissions(path, PermissionsExt::from_mode(PRIVATE_MODE))?;
        }
        Ok(())
    }
}

pub fn read_at_most(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let mut file = open_at_most(path, limit)?;
    file.read_to_end(&mut bytes)?;
    if file.limit() == 0 { Err(too_large(limit)) } else { Ok(bytes) }
}

/// Passes the decoded text to `take` in pieces. Each piece but the last ends with a line feed.
pub(super) fn read_in_pieces(path: &Path, limit: u64, mut take: impl FnMut(&[u8])) -> io::Result<()> {
    let mut file = open_at_most(path, limit)?;
    let mut text = BufReader::new(weft_text::decoder(&mut file));
    let mut piece = Vec::new();
    while text.by_ref().take(PIECE_BYTES).read_to_end(&mut piece)? > 0 {
        text.read_until(b'\n', &mut piece)?;
        take(&piece);
        piece.clear();
    }
    if file.limit() == 0 { Err(too_large(limit)) } else { Ok(()) }
}

/// A pipe or a device does not tell its size, so the reader also stops one byte past the limit.
fn open_at_most(path: &Path, limit: u64) -> io::Result<io::Take<File>> {
    let file = File::open(path)?;
    if file.metadata()?.len() > limit { Err(too_large(limit)) } else { Ok(file.take(limit + 1)) }
}

fn too_large(limit: u64) -> io::Error {
    io::Error::other(format!("the file is larger than the limit of {} MiB", limit >> 20))
}

/// [`replace`], unless the file has these contents already. `write` is called up to twice.
pub(super) fn replace_if_changed(
    path: &Path,
    readers: Readers,
    syncs: bool,
    mut write: impl FnMut(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    let mut is_current = || -> io::Result<bool> {
        let mut comparison = Comparison(BufReader::new(File::open(path)?));
        write(&mut comparison)?;
        readers.make_private(path)?;
        Ok(comparison.0.fill_buf()?.is_empty())
    };
    if path.is_file() && is_current().unwrap_or(false) {
        Ok(())
    } else {
        replace(path, readers, syncs, |out| write(out))
    }
}

/// A writer that compares with a file, and fails at the first difference.
struct Comparison(BufReader<File>);

impl Write for Comparison {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let stored = self.0.fill_buf()?;
        let count = stored.len().min(bytes.len());
        if stored[..count] != bytes[..count] {
            return Err(io::ErrorKind::InvalidData.into());
        }
        self.0.consume(count);
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Readers see the old file or the new one. With `syncs`, the new one also survives a power failure.
pub(super) fn replace(
    path: &Path,
    readers: Readers,
    syncs: bool,
    write: impl FnOnce(&mut BufWriter<&File>) -> io::Result<()>,
) -> io::Result<()> {
    // A site may have linked the file to shared storage, and the link must stay.
    let path = path.canonicalize().unwrap_or_else(|_| path.into());
    let folder = path.parent().unwrap_or(Path::new("."));
    let permissions = match readers {
        Readers::All => path.metadata().map_or(PermissionsExt::from_mode(0o644), |old| old.permissions()),
        Readers::Owner => PermissionsExt::from_mode(PRIVATE_MODE),
    };
    // Keep only the error's kind: its text has the temporary file's random name, so each failure would look new.
    let draft = tempfile::Builder::new().prefix(".weftsm-").permissions(permissions).tempfile_in(folder);
    let draft = draft.map_err(|cause| io::Error::from(cause.kind()))?;
    let mut writer = BufWriter::new(draft.as_file());
    write(&mut writer)?;
    let file = writer.into_inner()?;
    if syncs {
        file.sync_all()?;
    }
    draft.persist(&path)?;
    if syncs { File::open(folder)?.sync_all() } else { Ok(()) }
}

/// Names the first of `count` damaged lines, by number and never by their text.
pub(super) fn log_damage(path: &Path, first: &[(usize, impl Display)], count: usize) {
    let path = path.display();
    let named = &first[..first.len().min(DAMAGED_LINES_NAMED)];
    for (line, damage) in named {
        warn!("{path}:{line}: skipped: {damage}");
    }
    if count > named.len() {
        warn!("{path}: skipped {}", weft_text::counted(count - named.len(), "more damaged line"));
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::MetadataExt;

    use super::*;

    #[test]
    fn a_file_is_renewed_only_if_it_differs() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("file");
        let long = "line\n".repeat(10_000);
        let inode = || path.metadata().ok().map(|it| it.ino());
        let is_replaced = |text: &str| {
            let before = inode();
            replace_if_changed(&path, Readers::All, false, |out| out.write_all(text.as_bytes())).unwrap();
            assert_eq!(std::fs::read_to_string(&path).unwrap(), text);
            inode() != before
        };
        for text in ["", "one", "one two", "one", "two", &long, &format!("{long}!"), &long, ""] {
            assert_eq!([is_replaced(text), is_replaced(text)], [true, false]);
        }
    }

    #[test]
    fn the_limit_holds_for_a_file_that_does_not_tell_its_size() {
        assert!(read_at_most(Path::new("/dev/zero"), 1 << 20).is_err());
    }
}

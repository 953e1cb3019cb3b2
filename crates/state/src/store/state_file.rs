//! One file of the state folder. It is read and written in pieces, so that its whole text is never in memory.

use std::fs::File;
use std::hash::{DefaultHasher, Hasher};
use std::io;
use std::marker::PhantomData;
use std::path::{Path, PathBuf};

use tracing::warn;

use super::faults::FileFaults;
use super::files::{DAMAGED_LINES_NAMED, log_damage, read_in_pieces, replace_if_changed};
use super::formats::{Entries, Format};

/// Room for well over a million entries.
const MAX_BYTES: u64 = 64 << 20;
const ENTRIES_PER_PIECE: usize = 512;

/// A hash of the file's text. It shows changes by other processes that the file's size and time may hide.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Digest(u64);

pub(super) struct Loaded<F: Format> {
    pub entries: Entries<F>,
    pub digest: Digest,
}

/// The first of the lines that were skipped, and how many there were.
#[derive(Default)]
struct DamagedLines {
    first: Vec<(usize, String)>,
    count: usize,
}

pub(super) struct StateFile<F> {
    folder: PathBuf,
    path: PathBuf,
    format: PhantomData<fn() -> F>,
}

impl<F: Format> StateFile<F> {
    pub(super) fn new(folder: &Path) -> Self {
        Self { folder: folder.into(), path: folder.join(F::FILE_NAME), format: PhantomData }
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    /// Returns the entries that can be read, and logs the damaged lines.
    pub(super) fn load(&self, faults: &FileFaults) -> Option<Loaded<F>> {
        let path = self.path.display();
        let (loaded, damages) = faults.note_read(&self.path, self.parse())?;
        if let Err(cause) = F::READERS.make_private(&self.path) {
            warn!("Other users can read {path}, and its mode cannot be changed: {cause}");
        }
        log_damage(&self.path, &damages.first, damages.count);
        Some(loaded)
    }

    /// As [`Self::load`], but logs nothing.
    pub(super) fn entries(&self) -> io::Result<Entries<F>> {
        Ok(self.parse()?.0.entries)
    }

    /// Keeps other SMs from writing until the result is dropped.
    pub(super) fn lock(&self) -> io::Result<File> {
        // Lock the folder, because the file itself is replaced. A failure is ignored: some file servers offer no locks.
        File::open(&self.folder).inspect(|folder| _ = folder.lock())
    }

    /// `None` if the file is still the one that had the `known` digest.
    pub(super) fn load_if_changed(&self, known: Option<Digest>) -> io::Result<Option<Loaded<F>>> {
        Ok(if Some(self.read(|_| {})?) == known { None } else { Some(self.parse()?.0) })
    }

    /// Writes the entries, unless the file already has exactly these.
    pub(super) fn write(&self, entries: &Entries<F>, syncs: bool) -> io::Result<Digest> {
        let mut hasher = DefaultHasher::new();
        replace_if_changed(&self.path, F::READERS, syncs, |out| {
            hasher = DefaultHasher::new();
            let mut put = |piece: String| {
                hasher.write(piece.as_bytes());
                out.write_all(piece.as_bytes())
            };
            F::HEADING.into_iter().try_for_each(|heading| put(format!("{heading}\n")))?;
            let mut rest = entries.iter().map(|(&key, &value)| (key, value));
            while rest.len() > 0 {
                put(F::format(rest.by_ref().take(ENTRIES_PER_PIECE).collect()))?;
            }
            Ok(())
        })?;
        Ok(Digest(hasher.finish()))
    }

    fn parse(&self) -> io::Result<(Loaded<F>, DamagedLines)> {
        let mut entries = Entries::<F>::new();
        let mut damages = DamagedLines::default();
        let mut lines_before = 0;
        let mut unseen_heading = F::HEADING;
        let mut wrong_heading = None;
        let digest = self.read(|mut piece| {
            if let Some(heading) = unseen_heading.take() {
                let first_line = piece.split(|byte| b"\r\n".contains(byte)).next().unwrap_or_default();
                wrong_heading = (first_line.trim_ascii() != heading.as_bytes()).then_some(heading);
                piece = &piece[first_line.len()..];
            }
            let (more, damaged) = F::parse(piece);
            entries.extend(more);
            damages.count += damaged.len();
            let named = damaged.iter().take(DAMAGED_LINES_NAMED - damages.first.len());
            damages.first.extend(named.map(|(line, damage)| (lines_before + line, damage.to_string())));
            lines_before += line_ends(piece);
        })?;
        if let Some(heading) = wrong_heading {
            return Err(io::Error::other(format!(
                "its first line is not `{heading}`, so it may be of a later version"
            )));
        }
        Ok((Loaded { entries, digest }, damages))
    }

    /// A missing file is an empty one.
    fn read(&self, mut take: impl FnMut(&[u8])) -> io::Result<Digest> {
        let mut hasher = DefaultHasher::new();
        let outcome = read_in_pieces(&self.path, MAX_BYTES, |piece| {
            hasher.write(piece);
            take(piece);
        });
        match outcome {
            Err(cause) if cause.kind() != io::ErrorKind::NotFound => Err(cause),
            _ => Ok(Digest(hasher.finish())),
        }
    }
}

/// Counts the line endings: LF, CR or CRLF.
fn line_ends(text: &[u8]) -> usize {
    text.iter().filter(|byte| b"\r\n".contains(byte)).count() - text.windows(2).filter(|pair| pair == b"\r\n").count()
}

#[cfg(test)]
mod tests {
    use weft_mad::{Guid, Key};

    use super::super::formats::Guid2MKey;
    use super::*;

    #[test]
    fn a_long_file_reads_as_it_was_written_and_is_not_parsed_again_until_it_changes() {
        let folder = tempfile::tempdir().unwrap();
        let file = StateFile::<Guid2MKey>::new(folder.path());
        let mut entries = Entries::<Guid2MKey>::from_iter((1..5000).map(|guid| (Guid(guid), Key(guid))));
        let digest = file.write(&entries, false).unwrap();
        assert_eq!(std::fs::read_to_string(file.path()).unwrap(), Guid2MKey::format(entries.clone()));
        assert!(file.load_if_changed(Some(digest)).unwrap().is_none());

        entries.insert(Guid(4000), Key(1));
        file.write(&entries, false).unwrap();
        assert_eq!(file.load_if_changed(Some(digest)).unwrap().unwrap().entries, entries);
    }

    #[test]
    fn damage_has_its_line_number_in_whichever_piece_it_is() {
        let folder = tempfile::tempdir().unwrap();
        let file = StateFile::<Guid2MKey>::new(folder.path());
        let stretch = "0x1 0x7\r\n\n0x2 0x8\r".repeat(3000) + "damage\n";
        std::fs::write(file.path(), stretch.repeat(12)).unwrap();
        let (loaded, damages) = file.parse().unwrap();
        assert_eq!((loaded.entries.len(), damages.count), (2, 12));
        assert!(damages.first.iter().map(|damage| damage.0).eq((1..=10).map(|nth| 9001 * nth)));
    }
}

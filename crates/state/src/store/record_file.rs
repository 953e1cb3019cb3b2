//! A file with a heading and one record of JSON on each line. It grows by appending, and is written afresh when it has
//! grown too much.

use std::fs::OpenOptions;
use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::faults::FileFaults;
use super::files::{DAMAGED_LINES_NAMED, Readers, log_damage, read_at_most, replace};
use super::reader::TimedReader;

/// Room for the largest journal or cabling, and for what is appended.
const MAX_BYTES: u64 = 128 << 20;
/// The file is written afresh when the appended records take half as much room as the rest, and at least this much.
const LEAST_GROWTH: u64 = 1 << 20;
const READ_PATIENCE: Duration = Duration::from_secs(5);

pub struct RecordFile {
    path: PathBuf,
    /// The format's name, a space and its version.
    heading: &'static str,
    syncs: bool,
    /// Whether an append is synced too, and not only a new file.
    syncs_appends: bool,
    faults: FileFaults,
    /// A file that could not be read is not overwritten.
    is_writable: bool,
    /// How many more bytes may be appended. Zero at first, so that nothing is appended to a damaged line.
    room: u64,
}

impl RecordFile {
    pub(super) fn new(path: PathBuf, heading: &'static str, syncs: bool, faults: FileFaults) -> Self {
        Self { path, heading, syncs, syncs_appends: false, faults, is_writable: false, room: 0 }
    }

    pub(super) fn with_synced_appends(mut self) -> Self {
        self.syncs_appends = self.syncs;
        self
    }

    /// Why the last write failed, if it did.
    pub(super) fn write_fault(&self) -> Option<String> {
        self.faults.write_fault(&self.path).map(|cause| format!("cannot write {}: {cause}", self.path.display()))
    }

    /// Returns the records that can be read, and logs the damaged lines.
    pub fn read<T: DeserializeOwned>(&mut self) -> Vec<T> {
        let path = self.path.clone();
        let read = TimedReader::default().wait_for(READ_PATIENCE, move || read_at_most(&path, MAX_BYTES));
        let records = match read.unwrap_or(Err(io::ErrorKind::TimedOut.into())) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
            read => read.and_then(|bytes| self.parse(&weft_text::decode(&bytes))),
        };
        self.is_writable = records.is_ok();
        self.faults.note_read(&self.path, records).unwrap_or_default()
    }

    /// Appends `changes`, or else writes the file afresh with `all`. Returns false if the write is to be tried again.
    pub fn write<T: Serialize, All: IntoIterator<Item = T>>(
        &mut self,
        changes: impl FnOnce() -> Vec<T>,
        all: impl FnOnce() -> All,
    ) -> bool {
        let room = std::mem::take(&mut self.room);
        let write = || {
            let file = OpenOptions::new().append(true).open(&self.path).ok().filter(|_| room > 0);
            if let Some(mut file) = file {
                let mut bytes = Vec::new();
                write_records(&mut bytes, changes())?;
                if let Some(left) = room.checked_sub(bytes.len() as u64) {
                    file.write_all(&bytes)?;
                    self.syncs_appends.then(|| file.sync_data()).transpose()?;
                    self.room = left;
                    return Ok(());
                }
            }
            replace(&self.path, Readers::All, self.syncs, |out| {
                writeln!(out, "{}", self.heading)?;
                write_records(out, all())
            })?;
            self.room = LEAST_GROWTH.max(self.path.metadata()?.len() / 2);
            Ok(())
        };
        !self.is_writable || self.faults.write(&self.path, write)
    }

    fn parse<T: DeserializeOwned>(&self, text: &str) -> io::Result<Vec<T>> {
        let mut records = Vec::new();
        let mut damaged = Vec::new();
        let mut damaged_count = 0;
        let name = self.heading.trim_end_matches(|it: char| it.is_ascii_digit());
        for (number, line) in (1..).zip(weft_text::lines(text).map(str::trim)) {
            if line.is_empty() || line == self.heading {
                continue;
            }
            if number == 1 && line.strip_prefix(name).is_some_and(|version| version.parse::<u32>().is_ok()) {
                return Err(io::Error::other(format!("it is not `{}`, but another version", self.heading)));
            }
            match serde_json::from_str(line) {
                Ok(record) => records.push(record),
                Err(_) => {
                    damaged.extend((damaged_count < DAMAGED_LINES_NAMED).then_some((number, "the record is damaged")));
                    damaged_count += 1;
                }
            }
        }
        log_damage(&self.path, &damaged, damaged_count);
        Ok(records)
    }
}

impl Drop for RecordFile {
    fn drop(&mut self) {
        self.faults.clear(&self.path);
    }
}

fn write_records(out: &mut impl Write, records: impl IntoIterator<Item: Serialize>) -> io::Result<()> {
    for record in records {
        serde_json::to_writer(&mut *out, &record)?;
        out.write_all(b"\n")?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn file_with(folder: &tempfile::TempDir, bytes: &[u8]) -> RecordFile {
        let path = folder.path().join("file");
        std::fs::write(&path, bytes).unwrap();
        RecordFile::new(path, "numbers 1", false, FileFaults::default())
    }

    #[test]
    fn damage_costs_only_its_own_records() {
        let folder = tempfile::tempdir().unwrap();
        for heading in ["numbers 1", "\u{feff}numbers 1 \r", "num\0\0\0", ""] {
            let mut file = file_with(&folder, &[heading.as_bytes(), b"\n[1]\n[\xff]\n\n[2]\r\n[3"].concat());
            assert_eq!(file.read::<[u8; 1]>(), [[1], [2]], "{heading:?}");
            assert!(file.write(|| vec![[4]], || [[1], [2], [4]]) && file.write(|| vec![[5]], || []));
            assert_eq!(std::fs::read_to_string(&file.path).unwrap(), "numbers 1\n[1]\n[2]\n[4]\n[5]\n");
        }
    }

    #[test]
    fn another_version_is_neither_read_nor_overwritten() {
        let folder = tempfile::tempdir().unwrap();
        let mut file = file_with(&folder, b"numbers 2\n1\n");
        assert!(file.read::<u8>().is_empty() && file.write(|| vec![2], || [2]));
        assert_eq!(std::fs::read_to_string(&file.path).unwrap(), "numbers 2\n1\n");
        assert!(file.faults.list()[0].ends_with("it is not `numbers 1`, but another version"));
    }

    #[test]
    fn the_file_stays_bounded_and_comes_back_if_it_is_deleted() {
        let folder = tempfile::tempdir().unwrap();
        let mut file = file_with(&folder, b"");
        file.read::<String>();
        let record = "x".repeat(100_000);
        for round in 0..40 {
            if round == 20 {
                std::fs::remove_file(&file.path).unwrap();
            }
            assert!(file.write(|| vec![&record], || [&record]));
            assert!((100_000..LEAST_GROWTH + 100_100).contains(&file.path.metadata().unwrap().len()));
        }
    }
}

//! The files that cannot be written or read, for the log and for `weft status`.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tracing::{error, info};

/// A write that has not ended after this time counts as a fault.
const LONGEST_WRITE: Duration = Duration::from_secs(30);

/// Clones share their state.
#[derive(Clone, Default)]
pub(super) struct FileFaults(Arc<Mutex<BTreeMap<PathBuf, FileState>>>);

#[derive(Default)]
struct FileState {
    write_fault: Option<String>,
    read_fault: Option<String>,
    writing_since: Option<Instant>,
}

impl FileFaults {
    /// One sentence for each file that has a fault.
    pub(super) fn list(&self) -> Vec<String> {
        let describe = |(path, state): (&PathBuf, &FileState)| {
            let path = path.display();
            let duration = state.writing_since.map(|since| since.elapsed()).filter(|&it| it >= LONGEST_WRITE);
            match (&state.read_fault, &state.write_fault, duration) {
                (Some(cause), ..) => Some(format!("Cannot read {path}: {cause}")),
                (_, Some(cause), _) => Some(format!("Cannot write to {path}: {cause}")),
                (.., Some(duration)) => Some(format!("A write to {path} has not ended in {} s", duration.as_secs())),
                _ => None,
            }
        };
        self.0.lock().iter().filter_map(describe).collect()
    }

    /// Runs `write`, and returns whether it worked. Logs when writes begin to fail, fail anew, or work again.
    pub(super) fn write(&self, path: &Path, write: impl FnOnce() -> io::Result<()>) -> bool {
        self.update(path, |state| state.writing_since = Some(Instant::now()));
        let write_fault = write().err().map(|cause| cause.to_string());
        let has_worked = write_fault.is_none();
        self.update(path, |state| {
            match &write_fault {
                _ if write_fault == state.write_fault => {}
                Some(cause) => error!(code = "8005", "Cannot write to {}: {cause}", path.display()),
                None => info!("Writing to {} works again", path.display()),
            }
            state.read_fault.take_if(|_| has_worked);
            state.write_fault = write_fault;
            state.writing_since = None;
        });
        has_worked
    }

    /// Notes and logs the outcome of a read.
    pub(super) fn note_read<T>(&self, path: &Path, outcome: io::Result<T>) -> Option<T> {
        if let Err(cause) = &outcome {
            error!(code = "8006", "Cannot read {}: {cause}", path.display());
        }
        self.update(path, |state| state.read_fault = outcome.as_ref().err().map(ToString::to_string));
        outcome.ok()
    }

    /// Why the last write failed, if it did.
    pub(super) fn write_fault(&self, path: &Path) -> Option<String> {
        self.0.lock().get(path)?.write_fault.clone()
    }

    /// Why the last read failed, if it did.
    pub(super) fn read_fault(&self, path: &Path) -> Option<String> {
        self.0.lock().get(path)?.read_fault.clone()
    }

    /// Ends the faults of a file that is no longer in use.
    pub(super) fn clear(&self, path: &Path) {
        self.0.lock().remove(path);
    }

    fn update(&self, path: &Path, change: impl FnOnce(&mut FileState)) {
        change(self.0.lock().entry(path.into()).or_default());
    }
}

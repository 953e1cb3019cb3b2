//! The files that the daemon writes. A thread of their own does it, so that a slow disk never holds up a sweep.

mod dumps;
mod files;
mod guid2lid;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use crossbeam::channel;
use parking_lot::{Condvar, Mutex};
use tracing::{error, info, warn};
use weft_config::{LogMask, Settings};
use weft_sm::Snapshot;
use weft_sm::lids::{LidCache, LidChanges};

use crate::StartError;
pub use dumps::Dumps;
pub use files::read_at_most;
use guid2lid::Guid2Lid;

const RETRY_INTERVAL: Duration = Duration::from_secs(10);
const LOAD_PATIENCE: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, Debug)]
pub struct Options {
    pub syncs: bool,
    pub dumps: Dumps,
}

impl Options {
    pub fn new(settings: &Settings) -> Self {
        Self {
            syncs: settings.fsync_high_avail_files,
            dumps: if settings.log_flags.contains(LogMask::ROUTING) { Dumps::All } else { Dumps::ShiftOrder },
        }
    }
}

/// Work merges as it waits: one change for each port, and only the newest snapshot.
struct Backlog {
    options: Options,
    lids: LidChanges,
    snapshot: Option<Snapshot>,
    /// Whether anything came in since the writer last started, and whether it is still at it.
    is_due: bool,
    is_writing: bool,
    is_closed: bool,
    is_loading: bool,
    has_had_lids: bool,
    /// The file as it was last read, with the changes since.
    copy: LidCache,
}

struct Shared {
    guid2lid: Guid2Lid,
    dump_folder: PathBuf,
    backlog: Mutex<Backlog>,
    changed: Condvar,
}

pub struct Store(Arc<Shared>);

impl Store {
    pub fn start(state_folder: &Path, dump_folder: &Path, options: Options) -> Result<Self, StartError> {
        std::fs::create_dir_all(state_folder)
            .map_err(|cause| StartError::StateFolder { path: state_folder.into(), cause })?;
        let backlog = Backlog {
            options,
            lids: LidChanges::new(),
            snapshot: None,
            is_due: false,
            is_writing: false,
            is_closed: false,
            is_loading: false,
            has_had_lids: false,
            copy: LidCache::default(),
        };
        let shared = Arc::new(Shared {
            guid2lid: Guid2Lid::new(state_folder),
            dump_folder: dump_folder.into(),
            backlog: Mutex::new(backlog),
            changed: Condvar::new(),
        });
        let writer = shared.clone();
        crate::daemon::spawn("store", move || writer.write_until_closed())?;
        Ok(Self(shared))
    }

    /// The file's entries, and those that are on their way into it.
    ///
    /// A manager that has seen the subnet does not wait long for the file: its server may be behind that very subnet.
    pub fn lids(&self) -> LidCache {
        let unwritten = self.0.backlog.lock().lids.clone();
        let has_copy = !self.0.backlog.lock().copy.0.is_empty();
        let Some(mut cache) = (if has_copy { self.load_briefly() } else { Some(self.0.guid2lid.load()) }) else {
            warn!(
                "Gave up waiting for {}: using the LIDs that this process has seen",
                self.0.guid2lid.path().display()
            );
            return self.0.backlog.lock().copy.clone();
        };
        cache.apply(&unwritten);
        self.0.backlog.lock().copy = cache.clone();
        cache
    }

    fn load_briefly(&self) -> Option<LidCache> {
        // At most one thread hangs on the file.
        if std::mem::replace(&mut self.0.backlog.lock().is_loading, true) {
            return None;
        }
        let (shared, (sender, loaded)) = (self.0.clone(), channel::bounded(1));
        let load = move || {
            let cache = shared.guid2lid.load();
            shared.backlog.lock().is_loading = false;
            _ = sender.send(cache);
        };
        crate::daemon::spawn("load", load).ok()?;
        loaded.recv_timeout(LOAD_PATIENCE).ok()
    }

    pub fn change_lids(&self, changes: LidChanges) {
        self.add(|backlog| {
            backlog.copy.apply(&changes);
            backlog.lids.extend(changes);
            backlog.has_had_lids = true;
        });
    }

    /// Whether this process has ever assigned LIDs, or seen those of another master.
    pub fn has_had_lids(&self) -> bool {
        self.0.backlog.lock().has_had_lids
    }

    pub fn dump(&self, snapshot: Snapshot) {
        self.add(|backlog| backlog.snapshot = Some(snapshot));
    }

    pub fn reconfigure(&self, options: Options) {
        self.add(|backlog| backlog.options = options);
    }

    /// Waits for one try at all that is unwritten.
    pub fn flush(&self, patience: Duration) {
        self.add(|_| {});
        let is_busy = |backlog: &mut Backlog| backlog.is_due || backlog.is_writing;
        if self.0.changed.wait_while_for(&mut self.0.backlog.lock(), is_busy, patience).timed_out() {
            warn!("Gave up waiting for the disk: {} may be out of date", self.0.guid2lid.path().display());
        }
    }

    fn add(&self, change: impl FnOnce(&mut Backlog)) {
        let mut backlog = self.0.backlog.lock();
        change(&mut backlog);
        backlog.is_due = true;
        self.0.changed.notify_all();
    }
}

impl Drop for Store {
    fn drop(&mut self) {
        self.add(|backlog| backlog.is_closed = true);
    }
}

impl Shared {
    fn write_until_closed(&self) {
        let (mut lids_fault, mut dumps_fault) = (None, None);
        let mut written = LidCache::default();

        let mut backlog = self.backlog.lock();
        loop {
            self.changed.wait_while_for(&mut backlog, |backlog| !backlog.is_due, RETRY_INTERVAL);
            if backlog.is_closed {
                return;
            }
            (backlog.is_due, backlog.is_writing) = (false, true);

            let (changes, Options { syncs, dumps }) = (backlog.lids.clone(), backlog.options);
            let snapshot = backlog.snapshot.take().filter(|snapshot| dumps.has_any_for(snapshot));
            parking_lot::MutexGuard::unlocked(&mut backlog, || {
                if !changes.is_empty() {
                    written.apply(&changes);
                    report(self.guid2lid.path(), self.guid2lid.update(&changes, &written, syncs), &mut lids_fault);
                }
                if let Some(snapshot) = snapshot {
                    report(&self.dump_folder, dumps.write(&self.dump_folder, &snapshot), &mut dumps_fault);
                }
            });
            if lids_fault.is_none() {
                backlog.lids.retain(|guid, lids| changes.get(guid) != Some(lids));
            }
            backlog.is_writing = false;
            self.changed.notify_all();
        }
    }
}

/// One line for each change of condition.
fn report(path: &Path, outcome: std::io::Result<()>, last_fault: &mut Option<String>) {
    let fault = outcome.err().map(|cause| cause.to_string());
    match &fault {
        _ if fault == *last_fault => {}
        Some(cause) => error!(code = "8005", "Cannot write to {}: {cause}", path.display()),
        None => info!("Writing to {} works again", path.display()),
    }
    *last_fault = fault;
}

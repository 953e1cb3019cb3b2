//! The files that the daemon writes. A thread of their own does it, so that a slow disk never holds up a sweep.

mod contents;
mod dumps;
mod files;
mod formats;
mod ledger;
mod reader;
mod sa_dump;
mod state_file;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

pub use dumps::Dumps;
use dumps::Subject;
use files::Fault;
pub use files::read_at_most;
use formats::{DrainFile, Guid2Lid, Guid2MKey, Neighbors, PolicyFile};
use ledger::{Ledger, WriteBehind};
use parking_lot::{Condvar, Mutex};
use sa_dump::{Registrations, SaDump};
use tracing::warn;
use weft_config::{LogMask, Settings};
use weft_mad::{Guid, Key};
use weft_sa::Dump;
use weft_sm::fabric_policy::edits::LoadedParts;
use weft_sm::keys::KeyCache;
use weft_sm::lids::{LidCache, LidChanges};
use weft_subnet::Snapshot;
use weft_subnet::kept_out::{DrainChanges, Drains};

use crate::error::StateError;
use crate::thread::spawn;

const RETRY_INTERVAL: Duration = Duration::from_secs(10);
/// Each write costs a whole file. So the writer then pauses this many times as long, and a burst of changes merges.
const PAUSE_FACTOR: u32 = 10;
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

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

struct Backlog {
    options: Options,
    /// Only the newest waits.
    dump: Option<Subject>,
    /// Whether anything came in since the writer last started, and whether it is still at it.
    is_due: bool,
    is_writing: bool,
    /// Ends a pause.
    is_urgent: bool,
    /// A new M_Key waits, which must survive a power failure whatever the options say.
    must_sync: bool,
    is_closed: bool,
    has_had_lids: bool,
}

struct Shared {
    lids: Arc<Ledger<Guid2Lid>>,
    m_keys: Arc<Ledger<Guid2MKey>>,
    neighbors: Arc<Ledger<Neighbors>>,
    drains: Arc<Ledger<DrainFile>>,
    policy: Arc<Ledger<PolicyFile>>,
    dump_folder: PathBuf,
    sa_dump: SaDump,
    backlog: Mutex<Backlog>,
    changed: Condvar,
}

pub struct Store(Arc<Shared>);

impl Store {
    pub fn start(state_folder: &Path, dump_folder: &Path, options: Options) -> Result<Self, StateError> {
        std::fs::create_dir_all(state_folder)
            .map_err(|cause| StateError::StateFolder { path: state_folder.into(), cause })?;
        let backlog = Backlog {
            options,
            dump: None,
            is_due: false,
            is_writing: false,
            is_urgent: false,
            must_sync: false,
            is_closed: false,
            has_had_lids: false,
        };
        let shared = Arc::new(Shared {
            lids: Ledger::new(state_folder),
            m_keys: Ledger::new(state_folder),
            neighbors: Ledger::new(state_folder),
            drains: Ledger::new(state_folder),
            policy: Ledger::new(state_folder),
            dump_folder: dump_folder.into(),
            sa_dump: SaDump::start(dump_folder, options.syncs)?,
            backlog: Mutex::new(backlog),
            changed: Condvar::new(),
        });
        // The first read waits for the disk, which a takeover must not.
        shared.drains.entries();
        let writer = shared.clone();
        spawn("store", move || writer.write_until_closed())?;
        Ok(Self(shared))
    }

    /// It may wait for the disk.
    pub fn lids(&self) -> LidCache {
        LidCache(self.0.lids.entries())
    }

    pub fn change_lids(&self, changes: LidChanges) {
        self.0.lids.change(changes);
        self.add(|backlog| backlog.has_had_lids = true);
    }

    /// It may wait for the disk.
    pub fn keys(&self) -> KeyCache {
        KeyCache { m_keys: self.0.m_keys.entries(), neighbors: self.0.neighbors.entries() }
    }

    pub fn change_keys(&self, KeyCache { m_keys, neighbors }: KeyCache) {
        // A key that a crash loses may lock the next start out of the fabric.
        let has_keys = m_keys.values().any(|&key| key != Key::NONE);
        self.0.m_keys.change(m_keys.into_iter().map(|(port, key)| (port, Some(key))).collect());
        let both_ways = neighbors.into_iter().flat_map(|(near, far)| [(near, Some(far)), (far, Some(near))]);
        self.0.neighbors.change(both_ways.collect());
        self.add(|backlog| backlog.is_urgent |= has_keys);
    }

    /// Succeeds once `guid2mkey` on the disk has the key, for this port or another. The error names the cause.
    pub fn store_m_key(&self, port: Guid, key: Key, patience: Duration) -> Result<(), String> {
        let m_keys = &self.0.m_keys;
        m_keys.change([(port, Some(key))].into());
        self.add(|backlog| (backlog.is_urgent, backlog.must_sync) = (true, true));
        if self.await_write(&**m_keys, patience) || m_keys.on_disk().values().any(|&stored| stored == key) {
            return Ok(());
        }
        let cause = m_keys.fault().unwrap_or_else(|| "the disk does not answer".to_owned());
        Err(format!("cannot write {}: {cause}", m_keys.path().display()))
    }

    /// It may wait for the disk.
    pub fn policy(&self) -> LoadedParts {
        self.0.policy.entries()
    }

    pub fn change_policy(&self, changes: LoadedParts) {
        self.0.policy.change(changes.into_iter().map(|(part, loaded)| (part, Some(loaded))).collect());
        self.add(|backlog| backlog.is_urgent = true);
    }

    /// It may wait for the disk.
    pub fn drains(&self) -> Drains {
        self.0.drains.entries()
    }

    pub fn change_drains(&self, changes: DrainChanges) {
        self.0.drains.change(changes);
        self.add(|backlog| backlog.is_urgent = true);
    }

    /// Waits for one try at the drains that are unwritten. The error is the file that is still out of date.
    pub fn await_drains(&self, patience: Duration) -> Result<(), PathBuf> {
        let drains = &self.0.drains;
        if self.await_write(&**drains, patience) { Ok(()) } else { Err(drains.path().into()) }
    }

    /// Waits for one try, and returns whether the file is up to date.
    fn await_write(&self, ledger: &dyn WriteBehind, patience: Duration) -> bool {
        let is_trying = |backlog: &mut Backlog| ledger.is_behind() && (backlog.is_due || backlog.is_writing);
        self.0.changed.wait_while_for(&mut self.0.backlog.lock(), is_trying, patience);
        !ledger.is_behind()
    }

    /// Whether this process has ever assigned LIDs, or seen those of another master.
    pub fn has_had_lids(&self) -> bool {
        self.0.backlog.lock().has_had_lids
    }

    pub fn dump(&self, snapshot: Snapshot) {
        self.add(|backlog| backlog.dump = backlog.options.dumps.subject(snapshot));
    }

    /// Keeps `opensm-sa.dump` up to date with these, in place of any that it followed before.
    pub fn follow(&self, registrations: Registrations) {
        self.0.sa_dump.follow(registrations);
    }

    /// It may wait for the disk.
    pub fn sa_dump(&self, path: &Path) -> Option<Dump> {
        self.0.sa_dump.load(path)
    }

    pub fn reconfigure(&self, options: Options) {
        self.0.sa_dump.set_syncs(options.syncs);
        self.add(|backlog| backlog.options = options);
    }

    /// Waits for one try at all that is unwritten.
    pub fn flush(&self, patience: Duration) {
        let deadline = Instant::now() + patience;
        self.add(|backlog| backlog.is_urgent = true);
        self.0.sa_dump.flush(deadline);
        let is_busy = |backlog: &mut Backlog| backlog.is_due || backlog.is_writing;
        if self.0.changed.wait_while_until(&mut self.0.backlog.lock(), is_busy, deadline).timed_out() {
            let behind = self.0.ledgers().into_iter().filter(|it| it.is_behind()).map(WriteBehind::path);
            behind.for_each(|path| warn!("Gave up waiting for the disk: {} may be out of date", path.display()));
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
        self.add(|backlog| (backlog.is_closed, backlog.is_urgent) = (true, true));
    }
}

impl Shared {
    /// Keys first: without them, a restart may be locked out of the fabric.
    fn ledgers(&self) -> [&dyn WriteBehind; 5] {
        [&*self.m_keys, &*self.neighbors, &*self.drains, &*self.policy, &*self.lids]
    }

    fn write_until_closed(&self) {
        let mut dumps_fault = Fault::default();
        let mut backlog = self.backlog.lock();
        loop {
            self.changed.wait_while_for(&mut backlog, |backlog| !backlog.is_due, RETRY_INTERVAL);
            if backlog.is_closed {
                return;
            }
            (backlog.is_due, backlog.is_urgent, backlog.is_writing) = (false, false, true);

            let syncs = std::mem::take(&mut backlog.must_sync) || backlog.options.syncs;
            let (dump, start) = (backlog.dump.take(), Instant::now());
            parking_lot::MutexGuard::unlocked(&mut backlog, || {
                self.ledgers().into_iter().for_each(|ledger| ledger.catch_up(syncs));
                if let Some(dump) = dump {
                    dumps_fault.report(&self.dump_folder, dump.write(&self.dump_folder));
                }
            });
            backlog.is_writing = false;
            self.changed.notify_all();
            let pause = LONGEST_PAUSE.min(PAUSE_FACTOR * start.elapsed());
            self.changed.wait_while_for(&mut backlog, |backlog| !backlog.is_urgent, pause);
        }
    }
}

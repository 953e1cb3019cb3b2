//! The files that the daemon writes. A separate thread writes them, so that a slow disk never delays a sweep.

mod contents;
mod dumps;
mod faults;
mod files;
mod formats;
mod reader;
mod record_file;
pub mod registry_file;
mod sa_dump;
mod state_file;
mod tenant_file;
mod write_behind;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use dumps::DumpInput;
pub use dumps::Dumps;
use faults::FileFaults;
pub use files::read_at_most;
use formats::{DisabledFile, DrainFile, Guid2Lid, Guid2MKey, Neighbors, PolicyFile};
use parking_lot::{Condvar, Mutex};
pub use record_file::RecordFile;
use registry_file::RegistryFile;
use sa_dump::{Registrations, SaDump};
pub use tenant_file::TenantFile;
use tracing::warn;
use weft_config::{LogMask, Settings};
use weft_mad::{Guid, Key};
use weft_sa::{Dump, SubnetAdmin};
use weft_sm::fabric_policy::edits::LoadedParts;
use weft_sm::keys::KeyCache;
use weft_sm::lids::{LidCache, LidChanges};
use weft_subnet::Snapshot;
use weft_subnet::excluded::{DrainChanges, Drains};
use write_behind::{WriteBehind, WriteBehindFile};

use crate::error::StateError;
use crate::thread::spawn;

const RETRY_INTERVAL: Duration = Duration::from_secs(10);
/// Each write rewrites a whole file, so the writer then pauses this many times as long, to let changes accumulate.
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

struct PendingWrites {
    options: Options,
    /// Only the newest snapshot waits to be dumped.
    dump: Option<DumpInput>,
    /// Whether anything has changed since the writer last started.
    is_due: bool,
    is_writing: bool,
    /// Ends the writer's pause early.
    is_urgent: bool,
    /// A new M_Key waits, which must survive a power failure whatever the options say.
    must_sync: bool,
    is_closed: bool,
    has_had_lids: bool,
}

struct Shared {
    lids: Arc<WriteBehindFile<Guid2Lid>>,
    m_keys: Arc<WriteBehindFile<Guid2MKey>>,
    neighbors: Arc<WriteBehindFile<Neighbors>>,
    drains: Arc<WriteBehindFile<DrainFile>>,
    disabled: Arc<WriteBehindFile<DisabledFile>>,
    policy: Arc<WriteBehindFile<PolicyFile>>,
    state_folder: PathBuf,
    dump_folder: PathBuf,
    sa_dump: SaDump,
    faults: FileFaults,
    pending: Mutex<PendingWrites>,
    changed: Condvar,
}

pub struct Store(Arc<Shared>);

impl Store {
    pub fn start(state_folder: &Path, dump_folder: &Path, options: Options) -> Result<Self, StateError> {
        std::fs::create_dir_all(state_folder)
            .map_err(|cause| StateError::StateFolder { path: state_folder.into(), cause })?;
        let pending = PendingWrites {
            options,
            dump: None,
            is_due: false,
            is_writing: false,
            is_urgent: false,
            must_sync: false,
            is_closed: false,
            has_had_lids: false,
        };
        let faults = FileFaults::default();
        let shared = Arc::new(Shared {
            lids: WriteBehindFile::new(state_folder, &faults),
            m_keys: WriteBehindFile::new(state_folder, &faults),
            neighbors: WriteBehindFile::new(state_folder, &faults),
            drains: WriteBehindFile::new(state_folder, &faults),
            disabled: WriteBehindFile::new(state_folder, &faults),
            policy: WriteBehindFile::new(state_folder, &faults),
            state_folder: state_folder.into(),
            dump_folder: dump_folder.into(),
            sa_dump: SaDump::start(dump_folder, options.syncs, faults.clone())?,
            faults,
            pending: Mutex::new(pending),
            changed: Condvar::new(),
        });
        // Read the drains now: the first read waits for the disk, and a takeover must not.
        shared.drains.entries();
        shared.disabled.entries();
        let writer = shared.clone();
        spawn("store", move || writer.write_until_closed())?;
        Ok(Self(shared))
    }

    /// May wait for the disk.
    pub fn lids(&self) -> LidCache {
        LidCache(self.0.lids.entries())
    }

    pub fn change_lids(&self, changes: LidChanges) {
        self.0.lids.change(changes);
        self.add(|pending| pending.has_had_lids = true);
    }

    /// May wait for the disk.
    pub fn keys(&self) -> KeyCache {
        KeyCache { m_keys: self.0.m_keys.entries(), neighbors: self.0.neighbors.entries() }
    }

    pub fn change_keys(&self, KeyCache { m_keys, neighbors }: KeyCache) {
        // A key that a crash loses may lock the next start out of the fabric.
        let has_keys = m_keys.values().any(|&key| key != Key::NONE);
        self.0.m_keys.change(m_keys.into_iter().map(|(port, key)| (port, Some(key))).collect());
        let both_ways = neighbors.into_iter().flat_map(|(near, far)| [(near, Some(far)), (far, Some(near))]);
        self.0.neighbors.change(both_ways.collect());
        self.add(|pending| pending.is_urgent |= has_keys);
    }

    /// Succeeds once `guid2mkey` on the disk has the key, for this port or another. The error names the cause.
    pub fn store_m_key(&self, port: Guid, key: Key, timeout: Duration) -> Result<(), String> {
        let m_keys = &self.0.m_keys;
        m_keys.change([(port, Some(key))].into());
        self.add(|pending| (pending.is_urgent, pending.must_sync) = (true, true));
        // A key for each port can be used only with the links. Without them a restart waits for the leases.
        let start = Instant::now();
        self.await_write(&*self.0.neighbors, timeout);
        let timeout = timeout.saturating_sub(start.elapsed());
        if self.await_write(&**m_keys, timeout) || m_keys.on_disk().values().any(|&stored| stored == key) {
            return Ok(());
        }
        let cause = self.0.faults.write_fault(m_keys.path()).unwrap_or_else(|| "the disk does not answer".to_owned());
        Err(format!("cannot write {}: {cause}", m_keys.path().display()))
    }

    /// May wait for the disk.
    pub fn policy(&self) -> LoadedParts {
        self.0.policy.entries()
    }

    pub fn change_policy(&self, changes: LoadedParts) {
        self.0.policy.change(changes.into_iter().map(|(part, loaded)| (part, Some(loaded))).collect());
        self.add(|pending| pending.is_urgent = true);
    }

    /// May wait for the disk.
    pub fn drains(&self) -> Drains {
        self.0.drains.entries().into_iter().chain(self.0.disabled.entries()).collect()
    }

    pub fn change_drains(&self, changes: DrainChanges) {
        let only = |is_disabled| {
            let changes = changes.iter().map(|(&port, drain)| (port, drain.filter(|it| it.is_disabled == is_disabled)));
            changes.collect()
        };
        self.0.drains.change(only(false));
        self.0.disabled.change(only(true));
        self.add(|pending| pending.is_urgent = true);
    }

    /// Waits for one attempt to write the drains. The error is the path of the file, if it is still out of date.
    pub fn await_drains(&self, timeout: Duration) -> Result<(), PathBuf> {
        let files: [&dyn WriteBehind; 2] = [&*self.0.drains, &*self.0.disabled];
        files.into_iter().find(|&file| !self.await_write(file, timeout)).map_or(Ok(()), |file| Err(file.path().into()))
    }

    /// Waits for one attempt to write the file, and returns whether the file is up to date.
    fn await_write(&self, file: &dyn WriteBehind, timeout: Duration) -> bool {
        let is_trying = |pending: &mut PendingWrites| file.is_behind() && (pending.is_due || pending.is_writing);
        self.0.changed.wait_while_for(&mut self.0.pending.lock(), is_trying, timeout);
        !file.is_behind()
    }

    /// Whether this process has ever assigned LIDs, or seen those of another master.
    pub fn has_had_lids(&self) -> bool {
        self.0.pending.lock().has_had_lids
    }

    pub fn dump(&self, snapshot: Arc<Snapshot>) {
        self.add(|pending| pending.dump = pending.options.dumps.input(snapshot));
    }

    /// Keeps `opensm-sa.dump` up to date from this source, which replaces any earlier one.
    pub fn follow(&self, registrations: Registrations) {
        self.0.sa_dump.follow(registrations);
    }

    /// Keeps the registry of the SA on this port in a file. `started` is the start of the SA's clock.
    pub fn registry_file(&self, port: Guid, sa: Arc<SubnetAdmin>, started: Instant) -> std::io::Result<RegistryFile> {
        RegistryFile::start(&self.0.state_folder, port, sa, started, self.0.faults.clone())
    }

    /// The file of this format for the SM on this port. `heading` is the format's name, a space and its version.
    pub fn record_file(&self, heading: &'static str, port: Guid) -> RecordFile {
        RecordFile::new(self.path_of(heading, port), heading, self.syncs(), self.0.faults.clone())
    }

    /// The tenants of the SM on this port. Waits for the disk.
    pub fn tenant_file(&self, port: Guid) -> std::io::Result<Arc<TenantFile>> {
        TenantFile::open(&self.path_of(tenant_file::HEADING, port), self.syncs(), &self.0.faults)
    }

    fn path_of(&self, heading: &str, port: Guid) -> PathBuf {
        let name = heading.split(' ').next().unwrap_or_default();
        self.0.state_folder.join(format!("{name}.{port}"))
    }

    fn syncs(&self) -> bool {
        self.0.pending.lock().options.syncs
    }

    /// One sentence for each file that cannot be written or read.
    pub fn faults(&self) -> Vec<String> {
        self.0.faults.list()
    }

    /// May wait for the disk.
    pub fn sa_dump(&self, path: &Path) -> Option<Dump> {
        self.0.sa_dump.load(path)
    }

    pub fn reconfigure(&self, options: Options) {
        self.0.sa_dump.set_syncs(options.syncs);
        self.add(|pending| pending.options = options);
    }

    /// Waits for one attempt to write every file that is out of date.
    pub fn flush(&self, timeout: Duration) {
        let deadline = Instant::now() + timeout;
        self.add(|pending| pending.is_urgent = true);
        self.0.sa_dump.flush(deadline);
        let is_busy = |pending: &mut PendingWrites| pending.is_due || pending.is_writing;
        if self.0.changed.wait_while_until(&mut self.0.pending.lock(), is_busy, deadline).timed_out() {
            let behind = self.0.files().into_iter().filter(|it| it.is_behind()).map(WriteBehind::path);
            for path in behind {
                warn!("Gave up waiting for the disk: {} may be out of date", path.display());
            }
        }
    }

    fn add(&self, change: impl FnOnce(&mut PendingWrites)) {
        let mut pending = self.0.pending.lock();
        change(&mut pending);
        pending.is_due = true;
        self.0.changed.notify_all();
    }
}

impl Drop for Store {
    fn drop(&mut self) {
        self.add(|pending| (pending.is_closed, pending.is_urgent) = (true, true));
    }
}

impl Shared {
    /// The key files come first, because without them a restart may be locked out of the fabric.
    fn files(&self) -> [&dyn WriteBehind; 6] {
        [&*self.m_keys, &*self.neighbors, &*self.disabled, &*self.drains, &*self.policy, &*self.lids]
    }

    fn write_until_closed(&self) {
        let mut pending = self.pending.lock();
        loop {
            self.changed.wait_while_for(&mut pending, |pending| !pending.is_due, RETRY_INTERVAL);
            if pending.is_closed {
                return;
            }
            pending.is_due = false;
            pending.is_urgent = false;
            pending.is_writing = true;

            let syncs = std::mem::take(&mut pending.must_sync) || pending.options.syncs;
            let dump = pending.dump.take();
            let start = Instant::now();
            parking_lot::MutexGuard::unlocked(&mut pending, || {
                for file in self.files() {
                    file.write_if_behind(syncs);
                }
                if let Some(dump) = dump {
                    self.faults.write(&self.dump_folder, || dump.write(&self.dump_folder));
                }
            });
            pending.is_writing = false;
            self.changed.notify_all();
            let pause = LONGEST_PAUSE.min(PAUSE_FACTOR * start.elapsed());
            self.changed.wait_while_for(&mut pending, |pending| !pending.is_urgent, pause);
        }
    }
}

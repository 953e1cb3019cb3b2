//! Writes `opensm-sa.dump` on a thread of its own, so that a large dump never delays the state files.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use crossbeam::channel::{self, Receiver, RecvTimeoutError, Sender};
use parking_lot::Mutex;
use tracing::{error, info, warn};
use weft_sa::Dump;

use super::faults::FileFaults;
use super::files::{Readers, log_damage, read_at_most, replace};
use super::reader::TimedReader;
use crate::thread::spawn;

const FILE_NAME: &str = "opensm-sa.dump";
/// Room for two million memberships.
const MAX_BYTES: u64 = 256 << 20;
const READ_PATIENCE: Duration = Duration::from_secs(2);
const SHORTEST_PAUSE: Duration = Duration::from_secs(1);
/// After a dump, the thread pauses this many times as long as the dump took, within the limits above.
const PAUSE_FACTOR: u32 = 10;
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

/// Gives a dump if there is something new to write.
pub(super) type Registrations = Arc<dyn Fn() -> Option<Dump> + Send + Sync>;

#[derive(Clone)]
struct DumpSettings {
    registrations: Registrations,
    syncs: bool,
}

pub(super) struct SaDump {
    path: PathBuf,
    settings: Arc<Mutex<DumpSettings>>,
    /// Flush requests, each with the channel for its answer. The thread ends when this sender is dropped.
    flushes: Sender<Sender<()>>,
    reader: TimedReader,
}

impl SaDump {
    pub(super) fn start(folder: &Path, syncs: bool, faults: FileFaults) -> io::Result<Self> {
        let settings = Arc::new(Mutex::new(DumpSettings { registrations: Arc::new(|| None), syncs }));
        let (flushes, requests) = channel::bounded(1);
        let this =
            Self { path: folder.join(FILE_NAME), settings: settings.clone(), flushes, reader: TimedReader::default() };
        let path = this.path.clone();
        spawn("sa-dump", move || write_until_closed(&path, &settings, &requests, &faults))?;
        Ok(this)
    }

    pub(super) fn follow(&self, registrations: Registrations) {
        self.settings.lock().registrations = registrations;
    }

    pub(super) fn set_syncs(&self, syncs: bool) {
        self.settings.lock().syncs = syncs;
    }

    /// Waits for one attempt to write any unwritten dump.
    pub(super) fn flush(&self, deadline: Instant) {
        let (sender, done) = channel::bounded(1);
        if self.flushes.send_deadline(sender, deadline).is_err() || done.recv_deadline(deadline).is_err() {
            warn!("Gave up waiting for the disk: {} may be out of date", self.path.display());
        }
    }

    /// Returns whatever can be read. No error stops the SM, since hosts register again anyway.
    pub(super) fn load(&self, path: &Path) -> Option<Dump> {
        let owned = path.to_owned();
        let name = path.display();
        let read = self.reader.wait_for(READ_PATIENCE, move || read_at_most(&owned, MAX_BYTES));
        match read.unwrap_or(Err(io::ErrorKind::TimedOut.into())) {
            Ok(bytes) => {
                info!("Restoring the SA's registrations from {name}");
                let (dump, damages) = Dump::parse(&bytes, unix_time());
                log_damage(path, &damages.first, damages.count);
                return Some(dump);
            }
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => {
                info!("There is no {name} yet, so the SA starts without registrations");
            }
            Err(cause) => error!(code = "8442", "Cannot restore the SA's registrations from {name}: {cause}"),
        }
        None
    }
}

fn write_until_closed(
    path: &Path,
    settings: &Mutex<DumpSettings>,
    flushes: &Receiver<Sender<()>>,
    faults: &FileFaults,
) {
    let mut unwritten = None;
    let mut pause = SHORTEST_PAUSE;
    loop {
        let flush = flushes.recv_timeout(pause);
        if matches!(flush, Err(RecvTimeoutError::Disconnected)) {
            return;
        }
        let start = Instant::now();
        let DumpSettings { registrations, syncs } = settings.lock().clone();
        unwritten = registrations().map(|dump| (dump, unix_time())).or(unwritten);
        unwritten.take_if(|(dump, taken)| {
            faults.write(path, || replace(path, Readers::Owner, syncs, |out| dump.write(out, *taken)))
        });
        pause = (PAUSE_FACTOR * start.elapsed()).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
        _ = flush.map(|done| done.send(()));
    }
}

pub(super) fn unix_time() -> u32 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_secs() as u32)
}

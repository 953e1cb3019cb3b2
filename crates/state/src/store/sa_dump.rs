//! `opensm-sa.dump`. It has a thread of its own, so that a large one never keeps the state files waiting.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use crossbeam::channel::{self, Receiver, RecvTimeoutError, Sender};
use parking_lot::Mutex;
use tracing::{error, info, warn};
use weft_sa::Dump;

use super::files::{Fault, Readers, log_damage, read_at_most, replace};
use super::reader::Reader;
use crate::thread::spawn;

const FILE_NAME: &str = "opensm-sa.dump";
/// Room for two million memberships.
const MAX_BYTES: u64 = 256 << 20;
const READ_PATIENCE: Duration = Duration::from_secs(2);
const SHORTEST_PAUSE: Duration = Duration::from_secs(1);
/// A pause is this many times as long as the dump before it took, within its limits.
const PAUSE_FACTOR: u32 = 10;
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

/// Gives a dump if there is something new to write.
pub type Registrations = Arc<dyn Fn() -> Option<Dump> + Send + Sync>;

#[derive(Clone)]
struct Orders {
    registrations: Registrations,
    syncs: bool,
}

pub struct SaDump {
    path: PathBuf,
    orders: Arc<Mutex<Orders>>,
    /// Each brings the channel for its answer. The thread ends when this is dropped.
    flushes: Sender<Sender<()>>,
    reader: Reader,
}

impl SaDump {
    pub fn start(folder: &Path, syncs: bool) -> io::Result<Self> {
        let orders = Arc::new(Mutex::new(Orders { registrations: Arc::new(|| None), syncs }));
        let (flushes, requests) = channel::bounded(1);
        let this = Self { path: folder.join(FILE_NAME), orders: orders.clone(), flushes, reader: Reader::default() };
        let path = this.path.clone();
        spawn("sa-dump", move || write_until_closed(&path, &orders, &requests))?;
        Ok(this)
    }

    pub fn follow(&self, registrations: Registrations) {
        self.orders.lock().registrations = registrations;
    }

    pub fn set_syncs(&self, syncs: bool) {
        self.orders.lock().syncs = syncs;
    }

    /// Waits for one try at what is unwritten.
    pub fn flush(&self, deadline: Instant) {
        let (sender, done) = channel::bounded(1);
        if self.flushes.send_deadline(sender, deadline).is_err() || done.recv_deadline(deadline).is_err() {
            warn!("Gave up waiting for the disk: {} may be out of date", self.path.display());
        }
    }

    /// Whatever can be read. Hosts register again anyway, so nothing here stops the manager.
    pub fn load(&self, path: &Path) -> Option<Dump> {
        let (owned, name) = (path.to_owned(), path.display());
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

fn write_until_closed(path: &Path, orders: &Mutex<Orders>, flushes: &Receiver<Sender<()>>) {
    let (mut unwritten, mut fault, mut pause) = (None, Fault::default(), SHORTEST_PAUSE);
    loop {
        let flush = flushes.recv_timeout(pause);
        if matches!(flush, Err(RecvTimeoutError::Disconnected)) {
            return;
        }
        let (start, Orders { registrations, syncs }) = (Instant::now(), orders.lock().clone());
        unwritten = registrations().map(|dump| (dump, unix_time())).or(unwritten);
        unwritten.take_if(|(dump, taken)| {
            fault.report(path, replace(path, Readers::Owner, syncs, |out| dump.write(out, *taken)))
        });
        pause = (PAUSE_FACTOR * start.elapsed()).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
        _ = flush.map(|done| done.send(()));
    }
}

fn unix_time() -> u32 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_secs() as u32)
}

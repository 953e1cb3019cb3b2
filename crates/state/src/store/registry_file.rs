//! Keeps the SA's registry on the disk, on a thread of its own, and reads it back after a restart.
//!
//! Nothing is synced. A power failure may damage the file, which then costs a start without it.

use std::fs::OpenOptions;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use crossbeam::channel::{self, RecvTimeoutError, Sender};
use tracing::{info, warn};
use weft_mad::{Guid, Moment};
use weft_sa::{RegistryCursor, SubnetAdmin};

use super::faults::FileFaults;
use super::files::{Readers, read_at_most, replace};
use super::reader::TimedReader;
use super::sa_dump::unix_time;
use crate::registry_log::{self, Batch, HEADING};
use crate::thread::spawn;

/// A master that is killed loses the changes of one interval.
const INTERVAL: Duration = Duration::from_millis(100);
/// An idle SM adds an empty batch this often, to show that the file is still up to date.
const HEARTBEAT_SECONDS: u32 = 60;
/// An older file is not used, since another SM may have run on this port in between.
const LONGEST_AGE_SECONDS: u32 = 3600;
const RETRY_INTERVAL: Duration = Duration::from_secs(10);
/// The file is written afresh when its changes take more room than the whole registry did, and at least this much.
const LEAST_GROWTH: usize = 1 << 20;
/// Room for the SA's largest registry, and as many changes.
const MAX_BYTES: u64 = 256 << 20;
const READ_PATIENCE: Duration = Duration::from_secs(2);

/// The file of one port. Dropping this ends its thread.
pub struct RegistryFile {
    path: PathBuf,
    /// Flush requests, each with the channel for its answer.
    flushes: Sender<Sender<()>>,
    reader: TimedReader,
}

/// What the file holds.
struct Written {
    cursor: RegistryCursor,
    last_batch: (u32, weft_mad::Lid),
    /// How many more bytes may be appended.
    room: usize,
}

impl RegistryFile {
    /// `started` is the start of the SA's clock.
    pub(super) fn start(
        folder: &Path,
        port: Guid,
        sa: Arc<SubnetAdmin>,
        started: Instant,
        faults: FileFaults,
    ) -> io::Result<Self> {
        let path = folder.join(format!("weftsm-registry.{port}"));
        let (flushes, requests) = channel::bounded::<Sender<()>>(1);
        let this = Self { path: path.clone(), flushes, reader: TimedReader::default() };
        spawn("registry", move || {
            let mut written = None;
            let mut has_worked = true;
            loop {
                let flush = requests.recv_timeout(if has_worked { INTERVAL } else { RETRY_INTERVAL });
                if matches!(flush, Err(RecvTimeoutError::Disconnected)) {
                    return faults.clear(&path);
                }
                has_worked = faults.write(&path, || write(&path, &mut written, &sa, Moment::START + started.elapsed()));
                _ = flush.map(|done| done.send(()));
            }
        })?;
        Ok(this)
    }

    /// Waits for one attempt to write the latest changes.
    pub fn flush(&self, timeout: Duration) {
        let deadline = Instant::now() + timeout;
        let (sender, done) = channel::bounded(1);
        if self.flushes.send_deadline(sender, deadline).is_err() || done.recv_deadline(deadline).is_err() {
            warn!("Gave up waiting for the disk: {} may be out of date", self.path.display());
        }
    }

    /// Gives the SA the stored registry, if there is one that can be used. May wait for the disk.
    pub fn restore(&self, sa: &SubnetAdmin, now: Moment) {
        let path = self.path.clone();
        let read = self.reader.wait_for(READ_PATIENCE, move || read_at_most(&path, MAX_BYTES));
        let outcome = match read.unwrap_or(Err(io::ErrorKind::TimedOut.into())) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => return,
            Err(cause) => Err(cause.to_string()),
            Ok(bytes) => restore(&bytes, sa, unix_time(), now),
        };
        if let Err(cause) = outcome {
            info!("Starting without the registrations in {}: {cause}", self.path.display());
        }
    }
}

/// Gives the SA the registry in a file's bytes. After an error the SA has none.
pub fn restore(file: &[u8], sa: &SubnetAdmin, unix_time: u32, now: Moment) -> Result<(), String> {
    let batches = registry_log::parse(file).map_err(|cause| cause.to_string())?;
    if batches.last().is_some_and(|last| last.written.abs_diff(unix_time) > LONGEST_AGE_SECONDS) {
        return Err("it is more than an hour old".to_owned());
    }
    for Batch { written, master, mut changes } in batches {
        changes.age(unix_time.saturating_sub(written));
        sa.copy_registry(master, &changes, None, now).map_err(|cause| cause.to_string())?;
    }
    Ok(())
}

/// After an error, `written` is `None`, so that the next call writes the whole registry.
fn write(path: &Path, written: &mut Option<Written>, sa: &SubnetAdmin, now: Moment) -> io::Result<()> {
    let former = written.take().filter(|former| former.room > 0);
    let Some(update) = sa.registry_since(former.as_ref().map(|former| former.cursor), now) else { return Ok(()) };
    let batch = Batch { written: unix_time(), master: update.master, changes: update.changes };
    let is_up_to_date = |former: &Written| {
        let (time, master) = former.last_batch;
        former.cursor == update.cursor && master == batch.master && time.abs_diff(batch.written) < HEARTBEAT_SECONDS
    };
    if former.as_ref().is_some_and(is_up_to_date) {
        *written = former;
        return Ok(());
    }
    let bytes = batch.encode();
    let room = match former.filter(|_| !batch.changes.is_whole) {
        Some(former) => match OpenOptions::new().append(true).open(path) {
            Ok(mut file) => file.write_all(&bytes).map(|()| former.room.saturating_sub(bytes.len()))?,
            Err(_) => 0,
        },
        None => {
            replace(path, Readers::Owner, false, |out| out.write_all(HEADING).and_then(|()| out.write_all(&bytes)))?;
            bytes.len().max(LEAST_GROWTH)
        }
    };
    *written = Some(Written { cursor: update.cursor, last_batch: (batch.written, batch.master), room });
    Ok(())
}

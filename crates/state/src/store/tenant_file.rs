//! `weftsm-tenants.GUID`: the partitions that commands have created. Each line is the whole record of one P_Key.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::Duration;

use crossbeam::channel::{self, Receiver, RecvTimeoutError, Sender};
use parking_lot::Mutex;
use tracing::warn;
use weft_config::tenants::{TenantRecord, Tenants};
use weft_fabric::Topology;

use super::faults::FileFaults;
use super::record_file::RecordFile;
use crate::thread::spawn;

pub(super) const HEADING: &str = "weftsm-tenants 1";
/// How long a change waits for the write before it.
const DISK_TIMEOUT: Duration = Duration::from_secs(5);
/// The most files of other ports that are looked at.
const MAX_OTHER_FILES: usize = 16;

pub struct TenantFile {
    /// This lock is never held during disk I/O.
    memory: Mutex<Memory>,
    disk: Mutex<Disk>,
    writer: Sender<()>,
}

struct Memory {
    tenants: Arc<Tenants>,
    /// The files of other ports, if this port has none, until the fabric is known. Its HCA may have replaced one.
    others: Vec<(PathBuf, Tenants)>,
}

struct Disk {
    file: RecordFile,
    written: Arc<Tenants>,
}

impl TenantFile {
    /// Fails if the file cannot be read, since an SM without its tenants would take their P_Keys off the ports.
    pub(super) fn open(path: &Path, syncs: bool, faults: &FileFaults) -> io::Result<Arc<Self>> {
        let mut file = RecordFile::new(path.into(), HEADING, syncs, faults.clone()).with_synced_appends();
        let tenants = Arc::new(Tenants::from_iter(file.read()));
        if let Some(cause) = faults.read_fault(path) {
            return Err(io::Error::other(format!("cannot read {}: {cause}", path.display())));
        }
        let others = if path.exists() { Vec::new() } else { read_others(path) };
        let (writer, changes) = channel::bounded(1);
        let disk = Mutex::new(Disk { file, written: tenants.clone() });
        let opened = Arc::new(Self { memory: Mutex::new(Memory { tenants, others }), disk, writer });
        let weak = Arc::downgrade(&opened);
        spawn("tenants", move || write_behind(&weak, &changes))?;
        Ok(opened)
    }

    pub fn tenants(&self) -> Arc<Tenants> {
        self.memory.lock().tenants.clone()
    }

    /// Takes over the file of each other port that lists a member of this subnet. Only the first call does anything,
    /// so that a host which moves between subnets does not bring the tenants along.
    pub fn adopt_for(&self, topology: &Topology) {
        let is_ours = |(_, tenants): &(_, Tenants)| {
            topology.endpoints().any(|endpoint| tenants.of_port(endpoint.guid).next().is_some())
        };
        let others = std::mem::take(&mut self.memory.lock().others);
        for (path, tenants) in others.into_iter().filter(is_ours) {
            warn!(target: "system", "Taking over the partitions in {}, whose members are in this subnet", path.display());
            self.merge(tenants.records().cloned().collect());
        }
    }

    /// Does not wait for the disk.
    pub fn merge(&self, records: Vec<Arc<TenantRecord>>) {
        if !records.is_empty() {
            Arc::make_mut(&mut self.memory.lock().tenants).extend(records);
            _ = self.writer.try_send(());
        }
    }

    /// Changes run one at a time, each on the result of the last. A change counts only once it is on the disk.
    ///
    /// `change` returns the next tenants, and its own result. The outer error says why nothing could be stored.
    pub fn change<T, E>(
        &self,
        change: impl FnOnce(&Tenants) -> Result<(Tenants, T), E>,
    ) -> Result<Result<T, E>, String> {
        let mut disk = self.disk.try_lock_for(DISK_TIMEOUT).ok_or("the disk does not answer")?;
        let former = self.tenants();
        let (next, result) = match change(&former) {
            Ok((next, result)) => (Arc::new(next), result),
            Err(refusal) => return Ok(Err(refusal)),
        };
        disk.write(&next)?;
        let mut memory = self.memory.lock();
        if Arc::ptr_eq(&memory.tenants, &former) {
            memory.tenants = next;
        } else {
            drop(memory);
            self.merge(next.newer_than(&former).cloned().collect());
        }
        Ok(Ok(result))
    }

    /// Tries once to write what is not on the disk yet.
    pub fn flush(&self, timeout: Duration) {
        if let Some(mut disk) = self.disk.try_lock_for(timeout) {
            _ = disk.write(&self.tenants());
        }
    }
}

impl Disk {
    fn write(&mut self, tenants: &Arc<Tenants>) -> Result<(), String> {
        let changes = Vec::from_iter(tenants.newer_than(&self.written));
        // A failed write may have left a part of a refused change, which only a new file gets rid of.
        let is_behind = !changes.is_empty() || self.file.write_fault().is_some();
        if is_behind && !self.file.write(|| changes, || tenants.records()) {
            return Err(self.file.write_fault().unwrap_or_default());
        }
        self.written = tenants.clone();
        Ok(())
    }
}

fn write_behind(file: &Weak<TenantFile>, changes: &Receiver<()>) {
    while changes.recv_timeout(super::RETRY_INTERVAL) != Err(RecvTimeoutError::Disconnected) {
        file.upgrade().inspect(|file| file.flush(DISK_TIMEOUT));
    }
}

fn read_others(own: &Path) -> Vec<(PathBuf, Tenants)> {
    let entries = own.parent().and_then(|folder| folder.read_dir().ok()).into_iter().flatten().flatten();
    let is_of_port = |path: &PathBuf| {
        path.file_stem() == own.file_stem()
            && path.extension().is_some_and(|it| it.as_encoded_bytes().starts_with(b"0x"))
    };
    let read = |path: PathBuf| {
        let tenants = Tenants::from_iter(RecordFile::new(path.clone(), HEADING, false, FileFaults::default()).read());
        (path, tenants)
    };
    entries.map(|entry| entry.path()).filter(is_of_port).take(MAX_OTHER_FILES).map(read).collect()
}

//! What the sweep needs from the program that runs it.

use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use weft_config::tenants::{TenantRecord, Tenants};
use weft_fabric::Topology;
use weft_mad::{Guid, Key, Moment};
use weft_subnet::excluded::{DrainChanges, Drains};
use weft_subnet::{PublishedSnapshot, SaLink};

use crate::control::Control;
use crate::fabric_policy::edits::LoadedParts;
use crate::keys::KeyCache;
use crate::lids::{LidCache, LidChanges};

/// The result of a computation that runs whether or not this is polled.
pub type JobFuture<T> = Pin<Box<dyn Future<Output = T>>>;

/// The daemon implements this with threads and files, and the simulated tests with a virtual clock.
pub trait Runtime {
    /// Whether the sweep checks its invariants after each pass, and panics if one is broken. That reads the whole model.
    const CHECKS_INVARIANTS: bool = false;

    /// Calls `act` with the [`Control`] and the time, and then sends what [`Control::take_outgoing`] returns.
    fn control<R>(&self, act: impl FnOnce(&mut Control, Moment) -> R) -> R;

    /// Runs a long computation without holding up the [`Control`].
    fn compute<T: Send + 'static>(&self, job: impl FnOnce() -> T + Send + 'static) -> impl Future<Output = T>;

    /// Starts a computation that the sweep does not wait for.
    fn start_job<T: Send + 'static>(&self, job: impl FnOnce() -> T + Send + 'static) -> JobFuture<T>;

    /// The contents of `guid2lid`.
    fn stored_lids(&self) -> impl Future<Output = LidCache>;

    /// Updates `guid2lid` without waiting for the disk.
    fn store_lids(&self, changes: LidChanges);

    /// The contents of `guid2mkey` and `neighbors`.
    fn stored_keys(&self) -> impl Future<Output = KeyCache>;

    /// Merges these entries into `guid2mkey` and `neighbors` without waiting for the disk.
    fn store_keys(&self, changes: KeyCache);

    /// Makes `key` the port's entry in `guid2mkey`, and waits up to `timeout` until the file on the disk has that key.
    fn store_m_key(&self, port: Guid, key: Key, timeout: Duration) -> impl Future<Output = Result<(), String>>;

    /// The contents of `weftsm-policy`.
    fn stored_policy(&self) -> impl Future<Output = LoadedParts>;

    /// Merges these entries into `weftsm-policy` without waiting for the disk.
    fn store_policy(&self, changes: LoadedParts);

    /// The contents of `weftsm-drains`.
    fn stored_drains(&self) -> impl Future<Output = Drains>;

    /// Updates `weftsm-drains` without waiting for the disk.
    fn store_drains(&self, changes: DrainChanges);

    /// The stored tenants of the subnet that has this topology. This never waits for the disk.
    fn tenants(&self, topology: &Topology) -> Arc<Tenants>;

    /// Merges a master's records into the stored tenants, without waiting for the disk.
    fn merge_tenants(&self, records: Vec<Arc<TenantRecord>>);

    /// Gives the SA the dump that `sa_db_file` names, or else the stored registry if it has none. Called at the start of each term as master.
    fn restore_registrations(&self) -> impl Future<Output = ()>;

    fn sa_link(&self) -> &impl SaLink;

    /// Where the sweep publishes each snapshot.
    fn published(&self) -> &PublishedSnapshot;

    /// Called just before each `SUBNET UP`, when the published snapshot shows the finished subnet.
    fn note_subnet_up(&self);

    /// Called once after each survey that has made this SM a standby, with the fabric that it has found.
    fn note_standing_by(&self, topology: &Topology);

    /// Claims IsSM again, because the local port was found without it.
    fn restore_is_sm(&self);
}

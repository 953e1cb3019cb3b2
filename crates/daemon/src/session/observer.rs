//! A look at a session from another thread, which then is the one to wait for the manager's locks.

use std::path::PathBuf;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Weak};
use std::time::Duration;

use weft_election::Obstacle;
use weft_mad::{Gid, Guid, Moment, SmInfo};
use weft_reports::status::Observation;
use weft_sa::Administrator;
use weft_sm::inquiry::Inquiry;
use weft_sm::kept_out::DrainOrder;
use weft_sm::{Control, Overview};
use weft_subnet::Snapshot;

use super::loops::Shared;

#[derive(Default)]
pub struct Observer(pub(super) Weak<Shared>);

impl Observer {
    /// `None` while the port is away, or the manager is stuck.
    pub fn observe(&self) -> Option<Observation> {
        let shared = self.0.upgrade()?;
        let administration = shared.host.administrator.statistics();
        shared.host.try_control(|control, now| Observation {
            own: control.sm_info(),
            peers: control.peers(),
            overview: control.overview(now),
            received: shared.received.load(Ordering::Relaxed),
            administration,
        })
    }

    /// [`Control::step_aside`]. `None` while the port is away, or the manager is stuck.
    pub fn step_aside(&self, heir: Option<Guid>) -> Option<Result<Guid, Obstacle>> {
        self.0.upgrade()?.host.try_control(|control, now| control.step_aside(heir, now))
    }

    pub fn step_forward(&self) {
        self.0.upgrade().and_then(|shared| shared.host.try_control(Control::step_forward));
    }

    /// `None` unless this manager is master and has routed the subnet.
    pub fn snapshot(&self) -> Option<Snapshot> {
        self.0.upgrade()?.host.administrator.snapshot()
    }

    /// The order is dropped while the port is away, or the manager is stuck.
    pub fn order_drain(&self, order: DrainOrder) {
        if let Some(shared) = self.0.upgrade() {
            shared.host.try_control(|control, now| control.order_drain(order, now));
        }
    }

    /// Waits for the disk, and returns the file of the drains if it is still out of date.
    pub fn unwritten_drains(&self, timeout: Duration) -> Option<PathBuf> {
        let store = self.0.upgrade()?.host.store.clone();
        store.await_drains(timeout).err()
    }

    /// On the clock of the hold-downs.
    pub fn now(&self) -> Option<Moment> {
        Some(self.0.upgrade()?.host.now())
    }

    /// `None` while the port is away.
    pub fn administrator(&self) -> Option<Arc<Administrator>> {
        Some(self.0.upgrade()?.host.administrator.clone())
    }

    /// It is dropped if the port is away, or the manager is stuck.
    pub fn inquire(&self, inquiry: Inquiry) {
        self.0.upgrade().and_then(|shared| shared.host.try_control(|control, now| control.inquire(inquiry, now)));
    }

    pub fn sought_strangers(&self) -> Vec<(Gid, Guid)> {
        self.0.upgrade().map(|shared| shared.host.administrator.sought_strangers(shared.host.now())).unwrap_or_default()
    }
}

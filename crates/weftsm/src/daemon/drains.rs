//! What the operator's drains need of a session.

use std::path::PathBuf;

use weft_mad::Moment;
use weft_sm::kept_out::DrainOrder;

use super::FLUSH_PATIENCE;
use super::observer::Observer;

impl Observer {
    /// The order is dropped while the port is away, or the manager is stuck.
    pub fn order_drain(&self, order: DrainOrder) {
        if let Some(shared) = self.0.upgrade() {
            shared.host.try_control(|control, now| control.order_drain(order, now));
        }
    }

    /// Waits for the disk, and returns the file of the drains if it is still out of date.
    pub fn unwritten_drains(&self) -> Option<PathBuf> {
        let store = self.0.upgrade()?.host.store.clone();
        store.await_drains(FLUSH_PATIENCE).err()
    }

    /// On the clock of the hold-downs.
    pub fn now(&self) -> Option<Moment> {
        Some(self.0.upgrade()?.host.now())
    }
}

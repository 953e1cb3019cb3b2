//! How the operator's questions reach the sweep and the administrator.

use std::sync::Arc;

use weft_mad::{Gid, Guid};
use weft_sa::Administrator;
use weft_sm::inquiry::Inquiry;

use super::observer::Observer;

impl Observer {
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

//! A look at a session from another thread, which then is the one to wait for the manager's locks.

use std::sync::Weak;
use std::sync::atomic::Ordering;

use weft_election::Obstacle;
use weft_mad::{Guid, SmInfo};
use weft_sm::{Control, Overview};
use weft_subnet::Snapshot;

use super::loops::Shared;

#[derive(Default)]
pub struct Observer(pub(super) Weak<Shared>);

pub struct Observation {
    pub own: SmInfo,
    pub peers: Vec<SmInfo>,
    pub overview: Overview,
    pub received: u64,
    pub administration: weft_sa::Statistics,
}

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

    pub(super) fn step_forward(&self) {
        self.0.upgrade().and_then(|shared| shared.host.try_control(Control::step_forward));
    }

    /// `None` unless this manager is master and has routed the subnet.
    pub fn snapshot(&self) -> Option<Snapshot> {
        self.0.upgrade()?.host.administrator.snapshot()
    }
}

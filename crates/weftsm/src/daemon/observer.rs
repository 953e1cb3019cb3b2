//! A look at a session from another thread, which then is the one to wait for the manager's locks.

use std::sync::Weak;
use std::sync::atomic::Ordering;

use weft_mad::SmInfo;
use weft_sm::Snapshot;

use super::loops::Shared;

#[derive(Default)]
pub struct Observer(pub(super) Weak<Shared>);

pub struct Observation {
    pub own: SmInfo,
    pub peers: Vec<SmInfo>,
    pub outstanding: usize,
    pub received: u64,
    pub management: weft_sm::Statistics,
    pub administration: weft_sa::Statistics,
}

impl Observer {
    /// `None` while the port is away, or the manager is stuck.
    pub fn observe(&self) -> Option<Observation> {
        let shared = self.0.upgrade()?;
        let administration = shared.host.administrator.statistics();
        shared.host.try_control(|control, _| Observation {
            own: control.sm_info(),
            peers: control.peers(),
            outstanding: control.outstanding().load(Ordering::Relaxed),
            received: shared.received.load(Ordering::Relaxed),
            management: control.statistics(),
            administration,
        })
    }

    /// `None` unless this manager is master and has routed the subnet.
    pub fn snapshot(&self) -> Option<Snapshot> {
        self.0.upgrade()?.host.administrator.snapshot()
    }
}

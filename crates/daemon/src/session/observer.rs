//! Access to a session from a client's thread, so that only that thread waits for the SM's locks.

use std::path::PathBuf;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use weft_election::HandoverError;
use weft_mad::{Guid, Moment};
use weft_reports::status::SmObservation;
use weft_sa::SubnetAdmin;
use weft_sm::Control;
use weft_sm::drains::DrainRequest;
use weft_sm::replica::IN_STEP;
use weft_sm::sweep_query::{QueryCallback, SparePortReport, SweepQuery, TenantWaiter};
use weft_state::store::TenantFile;
use weft_subnet::Snapshot;

use super::loops::SessionState;

#[derive(Default)]
pub(crate) struct Observer(pub(super) Weak<SessionState>);

impl Observer {
    /// `None` while the SM has lost its port, or is stuck.
    pub(crate) fn observe(&self) -> Option<SmObservation> {
        let shared = self.0.upgrade()?;
        let sa_statistics = shared.runtime.subnet_admin.statistics();
        shared.runtime.try_control(|control, now| SmObservation {
            own: control.sm_info(),
            peers: control.peers(),
            overview: control.overview(now),
            received: shared.received.load(Ordering::Relaxed),
            sa_statistics,
        })
    }

    /// Calls [`Control::step_aside`]. `None` while the SM has lost its port, or is stuck.
    pub(crate) fn step_aside(&self, successor: Option<Guid>) -> Option<Result<Guid, HandoverError>> {
        self.0.upgrade()?.runtime.try_control(|control, now| control.step_aside(successor, now))
    }

    /// `None` while the SM has lost its port, or is stuck.
    pub(crate) fn ask<R>(&self, question: impl FnOnce(&Control, Moment) -> R) -> Option<R> {
        self.0.upgrade()?.runtime.try_control(|control, now| question(control, now))
    }

    /// The master's snapshot, on a standby that is in step.
    pub(crate) fn replicated_snapshot(&self) -> Option<Arc<Snapshot>> {
        self.ask(|control, now| {
            let replica = control.current_replica(now).filter(|replica| now - replica.as_of <= IN_STEP)?;
            Some(replica.state.snapshot.clone())
        })?
    }

    /// Calls [`Control::forget_standby`].
    pub(crate) fn forget_standby(&self) -> bool {
        self.0.upgrade().and_then(|shared| shared.runtime.try_control(|control, _| control.forget_standby()))
            == Some(true)
    }

    pub(crate) fn step_forward(&self) {
        self.0.upgrade().and_then(|shared| shared.runtime.try_control(Control::step_forward));
    }

    /// `None` unless this SM is master and has routed the subnet.
    pub(crate) fn snapshot(&self) -> Option<Arc<Snapshot>> {
        self.0.upgrade()?.runtime.published.get()
    }

    /// The request is dropped while the SM has lost its port, or is stuck.
    pub(crate) fn request_drain(&self, order: DrainRequest) {
        if let Some(shared) = self.0.upgrade() {
            shared.runtime.try_control(|control, now| control.request_drain(order, now));
        }
    }

    /// `None` while the SM has lost its port.
    pub(crate) fn tenant_file(&self) -> Option<Arc<TenantFile>> {
        Some(self.0.upgrade()?.runtime.tenant_file.clone())
    }

    /// The waiter is dropped while the SM has lost its port, or is stuck.
    pub(crate) fn note_tenant_change(&self, waiter: TenantWaiter) {
        if let Some(shared) = self.0.upgrade() {
            shared.runtime.try_control(|control, now| control.note_tenant_change(waiter, now));
        }
    }

    /// Waits for the disk, and returns the path of `weftsm-drains` if that file is still out of date.
    pub(crate) fn unwritten_drains(&self, timeout: Duration) -> Option<PathBuf> {
        let store = self.0.upgrade()?.runtime.store.clone();
        store.await_drains(timeout).err()
    }

    /// The present time, on the clock that hold-downs use.
    pub(crate) fn now(&self) -> Option<Moment> {
        Some(self.0.upgrade()?.runtime.now())
    }

    /// `None` while the SM has lost its port.
    pub(crate) fn subnet_admin(&self) -> Option<Arc<SubnetAdmin>> {
        Some(self.0.upgrade()?.runtime.subnet_admin.clone())
    }

    /// The query is dropped while the SM has lost its port, or is stuck.
    pub(crate) fn query_sweep(&self, query: SweepQuery) {
        self.0.upgrade().and_then(|shared| shared.runtime.try_control(|control, now| control.query_sweep(query, now)));
    }

    /// Has the sweep read the HCAs' other ports. The request is dropped unless this SM is master.
    pub(crate) fn read_spare_ports(&self, take: impl FnOnce(SparePortReport) + Send + 'static) {
        let Some(last) = self.0.upgrade().map(|shared| shared.runtime.spare_ports.clone()) else { return };
        self.query_sweep(SweepQuery::SparePorts(QueryCallback(Box::new(move |report: SparePortReport| {
            *last.lock() = Some((Instant::now(), report.clone()));
            take(report);
        }))));
    }

    /// The result of the last [`Self::read_spare_ports`], unless it is older than this.
    pub(crate) fn last_spare_ports(&self, age: Duration) -> Option<SparePortReport> {
        let last = self.0.upgrade()?.runtime.spare_ports.lock().clone();
        last.filter(|(time, _)| time.elapsed() < age).map(|(_, report)| report)
    }

    pub(crate) fn service_faults(&self) -> Vec<String> {
        self.0.upgrade().map(|shared| shared.runtime.service_faults.list()).unwrap_or_default()
    }
}

//! The SM's runtime on the real clock: `Control` behind a lock, which any thread may take to feed it.

use std::future::poll_fn;
use std::path::PathBuf;
use std::sync::Arc;
use std::task::{Poll, Waker};
use std::time::{Duration, Instant};

use parking_lot::{Mutex, MutexGuard};
use weft_config::Settings;
use weft_config::tenants::{TenantRecord, Tenants};
use weft_fabric::Topology;
use weft_mad::transport::{IsSmClaim, LocalPort, MadQueue, Transport};
use weft_mad::{Guid, Key, Moment};
use weft_replication::{History, ReplicationRuntime};
use weft_reports::cabling::LostCables;
use weft_sa::SubnetAdmin;
use weft_sm::fabric_policy::edits::LoadedParts;
use weft_sm::keys::KeyCache;
use weft_sm::lids::{LidCache, LidChanges};
use weft_sm::sweep_query::SparePortReport;
use weft_sm::{Control, JobFuture, Runtime};
use weft_state::store::registry_file::RegistryFile;
use weft_state::store::{Store, TenantFile};
use weft_state::thread::spawn;
use weft_subnet::excluded::{DrainChanges, Drains};
use weft_subnet::{PublishedSnapshot, SaLink, Snapshot};

use super::replication::ReplicationQueue;
use crate::events::Events;
use crate::service_faults::{Service, ServiceFaults};

/// No thread holds `Control`'s lock for this long, unless it is stuck.
const LOCK_TIMEOUT: Duration = Duration::from_millis(500);

enum IsSm {
    Held {
        _claim: IsSmClaim,
    },
    /// Setting IsSM again has failed.
    Lost,
    /// The SM is leaving, and must not set IsSM again.
    Released,
}

pub(crate) struct LiveRuntime {
    // This field comes first, so that IsSM is cleared before the descriptor closes.
    is_sm: Mutex<IsSm>,
    pub smi: Box<dyn MadQueue>,
    control: Mutex<Control>,
    pub subnet_admin: Arc<SubnetAdmin>,
    pub published: PublishedSnapshot,
    pub registry_file: Arc<RegistryFile>,
    pub tenant_file: Arc<TenantFile>,
    pub replication: ReplicationQueue,
    sa_db_file: Option<PathBuf>,
    started: Instant,
    transport: Arc<dyn Transport>,
    port: LocalPort,
    pub store: Arc<Store>,
    pub events: Events,
    pub service_faults: ServiceFaults,
    /// The last reading of the HCAs' other ports, with its time.
    pub spare_ports: Arc<Mutex<Option<(Instant, SparePortReport)>>>,
    /// Each running computation holds a clone, so the reference count shows whether any runs.
    computing: Arc<()>,
}

impl LiveRuntime {
    pub(crate) fn new(
        transport: Arc<dyn Transport>,
        port: LocalPort,
        smi: Box<dyn MadQueue>,
        is_sm: IsSmClaim,
        settings: &Settings,
        store: Arc<Store>,
        events: Events,
    ) -> std::io::Result<Self> {
        let is_sm = Mutex::new(IsSm::Held { _claim: is_sm });
        let control = Mutex::new(Control::new(port.guid, settings));
        let subnet_admin = Arc::new(SubnetAdmin::new(settings));
        let started = Instant::now();
        let dumped = subnet_admin.clone();
        store.follow(Arc::new(move || dumped.take_dump(Moment::START + started.elapsed())));
        let sa_db_file = settings.sa_db_file.clone();
        let computing = Arc::default();
        Ok(Self {
            registry_file: Arc::new(store.registry_file(port.guid, subnet_admin.clone(), started)?),
            tenant_file: store.tenant_file(port.guid)?,
            replication: ReplicationQueue::default(),
            is_sm,
            smi,
            control,
            subnet_admin,
            published: PublishedSnapshot::default(),
            sa_db_file,
            started,
            transport,
            port,
            store,
            events,
            service_faults: ServiceFaults::default(),
            spare_ports: Arc::default(),
            computing,
        })
    }

    /// Acts on the deadlines that have passed, and returns the time to the next one, or `longest`.
    pub(crate) fn tick(&self, longest: Duration) -> Duration {
        self.control(|control, now| {
            control.tick(now);
            longest.min(control.next_deadline() - now)
        })
    }

    pub(crate) fn is_computing(&self) -> bool {
        Arc::strong_count(&self.computing) > 1
    }

    pub(crate) fn release_is_sm(&self) {
        *self.is_sm.lock() = IsSm::Released;
    }

    pub(crate) fn now(&self) -> Moment {
        Moment::START + self.started.elapsed()
    }

    /// Like `control`, but gives up after a timeout. For the threads that must be able to end a stuck SM.
    pub(crate) fn try_control<R>(&self, act: impl FnOnce(&mut Control, Moment) -> R) -> Option<R> {
        Some(self.act_and_send(self.control.try_lock_for(LOCK_TIMEOUT)?, act))
    }

    fn act_and_send<R>(&self, mut control: MutexGuard<'_, Control>, act: impl FnOnce(&mut Control, Moment) -> R) -> R {
        let before = control.status();
        let result = act(&mut control, self.now());
        // Record events under the lock, so that changes of role keep their order.
        let after = control.status();
        self.events.note_sm_status(before, after);
        if (before.state, before.master, before.has_replica_source)
            != (after.state, after.master, after.has_replica_source)
        {
            self.replication.wake();
        }
        if before.policy_revision != after.policy_revision {
            self.events.note_policy(control.policy_differences());
        }
        let outgoing = control.take_outgoing();
        // A send to the local port runs the driver's firmware call, which must not hold up other threads.
        drop(control);
        for datagram in outgoing {
            if let Err(cause) = self.smi.send(&datagram) {
                self.control.lock().send_failed(&datagram, &cause, self.now());
            }
        }
        result
    }
}

impl Runtime for LiveRuntime {
    fn control<R>(&self, act: impl FnOnce(&mut Control, Moment) -> R) -> R {
        self.act_and_send(self.control.lock(), act)
    }

    async fn compute<T: Send + 'static>(&self, job: impl FnOnce() -> T + Send + 'static) -> T {
        self.start_job(job).await
    }

    /// Runs the job on a thread of its own, so that neither `-d1` nor a stop has to wait for it.
    fn start_job<T: Send + 'static>(&self, job: impl FnOnce() -> T + Send + 'static) -> JobFuture<T> {
        let under_way = self.computing.clone();
        let slot: Arc<Mutex<(Option<T>, Option<Waker>)>> = Arc::default();
        let filled = slot.clone();
        let work = move || {
            let result = job();
            let (slot, waker) = &mut *filled.lock();
            *slot = Some(result);
            waker.take().into_iter().for_each(Waker::wake);
        };
        spawn("compute", work).expect("an SM that cannot start a thread must make way for a standby");
        Box::pin(poll_fn(move |context| {
            let _under_way = &under_way;
            let (result, waker) = &mut *slot.lock();
            *waker = Some(context.waker().clone());
            result.take().map_or(Poll::Pending, Poll::Ready)
        }))
    }

    async fn stored_lids(&self) -> LidCache {
        let store = self.store.clone();
        self.compute(move || store.lids()).await
    }

    fn store_lids(&self, changes: LidChanges) {
        self.store.change_lids(changes);
    }

    async fn stored_keys(&self) -> KeyCache {
        let store = self.store.clone();
        self.compute(move || store.keys()).await
    }

    fn store_keys(&self, changes: KeyCache) {
        self.store.change_keys(changes);
    }

    async fn store_m_key(&self, port: Guid, key: Key, timeout: Duration) -> Result<(), String> {
        let store = self.store.clone();
        self.compute(move || store.store_m_key(port, key, timeout)).await
    }

    async fn stored_policy(&self) -> LoadedParts {
        let store = self.store.clone();
        self.compute(move || store.policy()).await
    }

    fn store_policy(&self, changes: LoadedParts) {
        self.store.change_policy(changes);
    }

    async fn stored_drains(&self) -> Drains {
        let store = self.store.clone();
        self.compute(move || store.drains()).await
    }

    fn store_drains(&self, changes: DrainChanges) {
        self.store.change_drains(changes);
    }

    fn tenants(&self, topology: &Topology) -> Arc<Tenants> {
        self.tenant_file.adopt_for(topology);
        self.tenant_file.tenants()
    }

    fn merge_tenants(&self, records: Vec<Arc<TenantRecord>>) {
        self.tenant_file.merge(records);
    }

    async fn restore_registrations(&self) {
        if let Some(path) = self.sa_db_file.clone() {
            let store = self.store.clone();
            if let Some(dump) = self.compute(move || store.sa_dump(&path)).await {
                self.subnet_admin.restore(dump, self.now());
            }
        } else if !self.subnet_admin.has_registry() {
            let (file, subnet_admin, now) = (self.registry_file.clone(), self.subnet_admin.clone(), self.now());
            self.compute(move || file.restore(&subnet_admin, now)).await;
        }
    }

    fn sa_link(&self) -> &impl SaLink {
        &*self.subnet_admin
    }

    fn published(&self) -> &PublishedSnapshot {
        &self.published
    }

    fn note_subnet_up(&self) {
        if let Some(snapshot) = self.published.get() {
            self.events.note_subnet(&snapshot);
            self.store.dump(snapshot);
        }
    }

    fn note_standing_by(&self, topology: &Topology) {
        self.events.note_survey(topology);
    }

    fn restore_is_sm(&self) {
        let mut is_sm = self.is_sm.lock();
        if matches!(*is_sm, IsSm::Released) {
            return;
        }
        *is_sm = IsSm::Lost;
        let what = format!("Cannot set IsSM on {} again", self.port);
        if let Some(renewed) = self.service_faults.note(Service::IsSm, what, self.transport.claim_is_sm(&self.port)) {
            *is_sm = IsSm::Held { _claim: renewed };
        }
    }
}

impl ReplicationRuntime for LiveRuntime {
    fn subnet_admin(&self) -> &SubnetAdmin {
        &self.subnet_admin
    }

    fn history(&self, last_event: u64) -> History {
        self.events.history(last_event)
    }

    fn note_replicated_events(&self, history: &History) {
        self.events.note_replicated_events(history);
    }

    fn note_replicated_subnet(&self, snapshot: &Snapshot, lost: &LostCables) {
        self.events.note_replicated_subnet(snapshot, lost);
    }
}

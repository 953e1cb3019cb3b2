//! What the daemon provides to an SM, on the simulated fabric and its clock.

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Poll, Waker};
use std::time::Duration;

use weft_config::Settings;
use weft_config::tenants::{TenantRecord, Tenants};
use weft_fabric::PortRef;
use weft_mad::transport::{Incoming, PortError, QueuePair};
use weft_mad::{AttributeId, Guid, Key, Lid, MAD_SIZE, MadHeader, Method, Moment, PortState};
use weft_replication::{ReplicationRuntime, Replicator};
use weft_reports::cabling::LostCables;
use weft_sa::{Lane, Served, SubnetAdmin};
use weft_sim::{Descriptor, Simulator};
use weft_sm::fabric_policy::edits::LoadedParts;
use weft_sm::keys::KeyCache;
use weft_sm::lids::{LidCache, LidChanges};
use weft_sm::{Configuration, Control, JobFuture, Runtime};
use weft_subnet::excluded::{DrainChanges, Drains};
use weft_subnet::{PublishedSnapshot, SaLink, Snapshot};

/// The state and the MasterSMLID of the SM's port.
pub(super) type PortView = (PortState, Lid);

/// Longer than the daemon's interval, since each poll costs the tests time, and a longer lag is the harder case.
pub(crate) const REPLICA_POLL: Duration = Duration::from_millis(200);

type ReplicationTap = Box<dyn FnMut(Incoming) -> Option<Incoming>>;
type Job = Box<dyn FnOnce()>;

pub(crate) struct SimulatedRuntime {
    simulator: Rc<RefCell<Simulator>>,
    pub port: PortRef,
    smi: Descriptor,
    gsi: Descriptor,
    pub sa: SubnetAdmin,
    pub control: RefCell<Control>,
    pub replicator: RefCell<Replicator>,
    /// What becomes of each replication MAD that this SM receives. `None` drops it.
    pub replication_tap: RefCell<ReplicationTap>,
    pub guid2lid: RefCell<LidCache>,
    pub keys: RefCell<KeyCache>,
    /// While this is set, writes to `guid2mkey` are lost.
    pub disk_is_full: Cell<bool>,
    pub policy: RefCell<LoadedParts>,
    pub drains: RefCell<Drains>,
    pub tenants: RefCell<Arc<Tenants>>,
    pub published: PublishedSnapshot,
    pub snapshot: RefCell<Option<Snapshot>>,
    /// How often the SM has reported `SUBNET UP`.
    pub subnet_up_count: Cell<usize>,
    /// When the SM last sent a Set other than SMInfo.
    pub last_write: Cell<Option<Moment>>,
    /// How many routing jobs the SM has begun.
    pub routing_jobs: Cell<usize>,
    /// The jobs that wait for [`Self::finish_routing`]. `None` while jobs run at once.
    held_jobs: RefCell<Option<Vec<Job>>>,
}

impl SimulatedRuntime {
    /// Opens the port and sets IsSM.
    pub(super) fn open(simulator: &Rc<RefCell<Simulator>>, port: PortRef, settings: &Settings) -> Self {
        let mut fabric = simulator.borrow_mut();
        let smi = fabric.open(port, QueuePair::Smi).unwrap();
        let gsi = fabric.open(port, QueuePair::Gsi).unwrap();
        fabric.set_is_sm(port, true).unwrap();
        Self {
            simulator: simulator.clone(),
            port,
            smi,
            gsi,
            sa: SubnetAdmin::new(settings),
            control: RefCell::new(Control::new(fabric.topology().port(port).guid, settings)),
            replicator: RefCell::new(Replicator::new((fabric.now() - Moment::START).as_nanos() as u64, REPLICA_POLL)),
            replication_tap: RefCell::new(Box::new(Some)),
            guid2lid: RefCell::default(),
            keys: RefCell::default(),
            disk_is_full: Cell::new(false),
            policy: RefCell::default(),
            drains: RefCell::default(),
            tenants: RefCell::default(),
            published: PublishedSnapshot::default(),
            snapshot: RefCell::default(),
            subnet_up_count: Cell::new(0),
            last_write: Cell::default(),
            routing_jobs: Cell::new(0),
            held_jobs: RefCell::default(),
        }
    }

    pub(super) fn close(&self) {
        let mut fabric = self.simulator.borrow_mut();
        // After a server has gone down its descriptors are dead, and its port may have a new SM.
        if fabric.receive(self.smi).is_ok() {
            fabric.set_is_sm(self.port, false).unwrap();
            fabric.close(self.smi);
            fabric.close(self.gsi);
        }
    }

    pub(super) fn receive_smps(&self, mut observe: impl FnMut(&Incoming, Moment)) -> Result<(), PortError> {
        let receive = || self.simulator.borrow_mut().receive(self.smi);
        while let Some(incoming) = receive()? {
            observe(&incoming, self.simulator.borrow().now());
            self.control(|control, now| control.receive(&incoming, now));
        }
        Ok(())
    }

    pub(super) fn port_view(&self) -> PortView {
        let info = self.simulator.borrow().topology().port(self.port).info;
        (info.state(), info.master_sm_lid())
    }

    pub(super) fn is_routing_held(&self) -> bool {
        self.held_jobs.borrow().is_some()
    }

    /// Makes routing last until [`Self::finish_routing`]. The job shows progress all the while.
    pub(crate) fn hold_routing(&self) {
        self.held_jobs.borrow_mut().get_or_insert_default();
    }

    pub(crate) fn finish_routing(&self) {
        for job in self.held_jobs.take().into_iter().flatten() {
            job();
        }
    }

    pub(super) fn reload(&self, configuration: Configuration) {
        self.sa.reconfigure(&configuration.settings);
        self.control(|control, now| control.reload(Arc::new(configuration), now));
    }

    /// Cuts each replication MAD to its first segment, as a transport without RMPP does.
    pub(crate) fn lose_rmpp(&self) {
        *self.replication_tap.borrow_mut() = Box::new(|mut incoming| {
            if let Incoming::Mad { mad, .. } = &mut incoming {
                mad.truncate(MAD_SIZE);
            }
            Some(incoming)
        });
    }

    pub(super) fn poll_master(&self) {
        if let Some(request) = self.replicator.borrow_mut().tick(self) {
            _ = self.simulator.borrow_mut().send(self.gsi, &request);
        }
    }

    /// Receives SA requests, and answers as many as `service_time` allows by now.
    pub(super) fn serve_sa_requests(&self, service_time: Duration, busy_until: &mut Moment) {
        let now = self.simulator.borrow().now();
        let receive = || self.simulator.borrow_mut().receive(self.gsi).unwrap();
        let mut outgoing = Vec::new();
        while let Some(incoming) = receive() {
            if !Replicator::takes(&incoming) {
                self.sa.receive(&incoming, now);
            } else if let Some(incoming) = self.replication_tap.borrow_mut()(incoming) {
                outgoing.extend(self.replicator.borrow_mut().receive(self, &incoming));
            }
        }
        outgoing.extend(self.sa.tick(now));
        // The SA has one thread here, so a waiting table takes its turn as with `-d1`.
        let serve = || match self.sa.ready_count(Lane::Large) {
            0 => self.sa.serve_inline(now).or_else(|| self.sa.serve(now)),
            _ => self.sa.serve(now),
        };
        while *busy_until <= now
            && let Some(Served { reply, has_sweep_work, .. }) = serve()
        {
            *busy_until = now + service_time;
            outgoing.extend(reply);
            if has_sweep_work {
                self.control(Control::note_sa_changes);
            }
        }
        // As in the daemon, a refused send is routine: the same table may still be in transfer.
        for datagram in &outgoing {
            _ = self.simulator.borrow_mut().send(self.gsi, datagram);
        }
    }
}

impl Runtime for SimulatedRuntime {
    const CHECKS_INVARIANTS: bool = true;

    fn control<R>(&self, act: impl FnOnce(&mut Control, Moment) -> R) -> R {
        let mut control = self.control.borrow_mut();
        let mut simulator = self.simulator.borrow_mut();
        let result = act(&mut control, simulator.now());
        for datagram in control.take_outgoing() {
            let header = MadHeader::decode(&datagram.mad).unwrap();
            if header.method() == Method::Set && header.attribute() != AttributeId::SmInfo {
                self.last_write.set(Some(simulator.now()));
            }
            if let Err(cause) = simulator.send(self.smi, &datagram) {
                control.send_failed(&datagram, &cause, simulator.now());
            }
        }
        result
    }

    async fn compute<T: Send + 'static>(&self, job: impl FnOnce() -> T + Send + 'static) -> T {
        job()
    }

    fn start_job<T: Send + 'static>(&self, job: impl FnOnce() -> T + Send + 'static) -> JobFuture<T> {
        self.routing_jobs.set(self.routing_jobs.get() + 1);
        let slot: Rc<RefCell<(Option<T>, Option<Waker>)>> = Rc::default();
        let filled = slot.clone();
        let run = move || {
            let (result, waker) = &mut *filled.borrow_mut();
            *result = Some(job());
            if let Some(waker) = waker.take() {
                waker.wake();
            }
        };
        match &mut *self.held_jobs.borrow_mut() {
            Some(held_jobs) => held_jobs.push(Box::new(run)),
            None => run(),
        }
        Box::pin(poll_fn(move |context| {
            let (result, waker) = &mut *slot.borrow_mut();
            *waker = Some(context.waker().clone());
            result.take().map_or(Poll::Pending, Poll::Ready)
        }))
    }

    async fn stored_lids(&self) -> LidCache {
        self.guid2lid.borrow().clone()
    }

    fn store_lids(&self, changes: LidChanges) {
        self.guid2lid.borrow_mut().apply(&changes);
    }

    async fn stored_keys(&self) -> KeyCache {
        self.keys.borrow().clone()
    }

    fn store_keys(&self, changes: KeyCache) {
        if !self.disk_is_full.get() {
            self.keys.borrow_mut().merge(&changes);
        }
    }

    async fn store_m_key(&self, port: Guid, key: Key, _: Duration) -> Result<(), String> {
        self.store_keys(KeyCache { m_keys: [(port, key)].into(), ..KeyCache::default() });
        let is_stored = self.keys.borrow().m_keys.values().any(|&stored| stored == key);
        if is_stored { Ok(()) } else { Err("the disk is full".to_owned()) }
    }

    async fn stored_policy(&self) -> LoadedParts {
        self.policy.borrow().clone()
    }

    fn store_policy(&self, changes: LoadedParts) {
        self.policy.borrow_mut().extend(changes);
    }

    async fn stored_drains(&self) -> Drains {
        self.drains.borrow().clone()
    }

    fn store_drains(&self, changes: DrainChanges) {
        let mut drains = self.drains.borrow_mut();
        drains.retain(|port, _| !changes.contains_key(port));
        drains.extend(changes.into_iter().filter_map(|(port, drain)| Some((port, drain?))));
    }

    fn tenants(&self, _: &weft_fabric::Topology) -> Arc<Tenants> {
        self.tenants.borrow().clone()
    }

    fn merge_tenants(&self, records: Vec<Arc<TenantRecord>>) {
        Arc::make_mut(&mut self.tenants.borrow_mut()).extend(records);
    }

    /// Does nothing, because a test gives the SA its dump directly.
    async fn restore_registrations(&self) {}

    fn sa_link(&self) -> &impl SaLink {
        &self.sa
    }

    fn published(&self) -> &PublishedSnapshot {
        &self.published
    }

    fn note_standing_by(&self, _: &weft_fabric::Topology) {}

    fn note_subnet_up(&self) {
        self.snapshot.replace(Some(Snapshot::clone(&self.published.get().expect("a snapshot precedes SUBNET UP"))));
        self.subnet_up_count.set(self.subnet_up_count.get() + 1);
    }

    fn restore_is_sm(&self) {
        panic!("a simulated port keeps IsSM for as long as it has its descriptors");
    }
}

/// Only the daemon keeps a history.
impl ReplicationRuntime for SimulatedRuntime {
    fn subnet_admin(&self) -> &SubnetAdmin {
        &self.sa
    }

    fn history(&self, _: u64) -> weft_replication::History {
        weft_replication::History::default()
    }

    fn note_replicated_events(&self, _: &weft_replication::History) {}

    fn note_replicated_subnet(&self, _: &Snapshot, _: &LostCables) {}
}

//! What the daemon is to a manager, on the simulated fabric and its clock.

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Poll, Waker};
use std::time::Duration;

use weft_config::Settings;
use weft_fabric::PortRef;
use weft_mad::transport::{PortError, QueuePair};
use weft_mad::{AttributeId, Guid, Key, Lid, MadHeader, Method, Moment, PortState};
use weft_sa::{Administrator, Served};
use weft_sim::{Descriptor, Simulator};
use weft_sm::fabric_policy::edits::LoadedParts;
use weft_sm::keys::KeyCache;
use weft_sm::lids::{LidCache, LidChanges};
use weft_sm::{Configuration, Control, Host};
use weft_subnet::kept_out::{DrainChanges, Drains};
use weft_subnet::{Administration, Snapshot};

/// The port's state, and its master's LID.
pub(super) type PortView = (PortState, Lid);

pub struct VirtualHost {
    simulator: Rc<RefCell<Simulator>>,
    pub port: PortRef,
    smi: Descriptor,
    gsi: Descriptor,
    pub administrator: Administrator,
    pub control: RefCell<Control>,
    pub guid2lid: RefCell<LidCache>,
    pub keys: RefCell<KeyCache>,
    /// `guid2mkey` takes no change.
    pub disk_is_full: Cell<bool>,
    pub policy: RefCell<LoadedParts>,
    pub drains: RefCell<Drains>,
    pub snapshot: RefCell<Option<Snapshot>>,
    /// How often it has said `SUBNET UP`.
    pub published: Cell<usize>,
    /// When it last sent a Set other than SMInfo.
    pub last_write: Cell<Option<Moment>>,
    /// How many jobs it has begun.
    pub computations: Cell<usize>,
    held_computation: RefCell<Option<Waker>>,
}

impl VirtualHost {
    /// Opens the port and sets IsSM.
    pub(super) fn open(simulator: &Rc<RefCell<Simulator>>, port: PortRef, settings: &Settings) -> Self {
        let mut fabric = simulator.borrow_mut();
        let (smi, gsi) = (fabric.open(port, QueuePair::Smi).unwrap(), fabric.open(port, QueuePair::Gsi).unwrap());
        fabric.set_is_sm(port, true).unwrap();
        Self {
            simulator: simulator.clone(),
            port,
            smi,
            gsi,
            administrator: Administrator::new(settings),
            control: RefCell::new(Control::new(fabric.topology().port(port).guid, settings)),
            guid2lid: RefCell::default(),
            keys: RefCell::default(),
            disk_is_full: Cell::new(false),
            policy: RefCell::default(),
            drains: RefCell::default(),
            snapshot: RefCell::default(),
            published: Cell::new(0),
            last_write: Cell::default(),
            computations: Cell::new(0),
            held_computation: RefCell::default(),
        }
    }

    pub(super) fn close(&self) {
        let mut fabric = self.simulator.borrow_mut();
        // The descriptors of a server that went down are dead, and its port may have a new manager.
        if fabric.receive(self.smi).is_ok() {
            fabric.set_is_sm(self.port, false).unwrap();
            fabric.close(self.smi);
            fabric.close(self.gsi);
        }
    }

    pub(super) fn receive_smps(&self) -> Result<(), PortError> {
        let receive = || self.simulator.borrow_mut().receive(self.smi);
        while let Some(incoming) = receive()? {
            self.control(|control, now| control.receive(&incoming, now));
        }
        Ok(())
    }

    pub(super) fn port_view(&self) -> PortView {
        let info = self.simulator.borrow().topology().port(self.port).info;
        (info.state(), info.master_sm_lid())
    }

    pub(super) fn is_computing(&self) -> bool {
        self.held_computation.borrow().is_some()
    }

    /// Routing takes until [`Self::finish_computation`], and shows progress all the while.
    pub fn hold_computation(&self) {
        self.held_computation.borrow_mut().get_or_insert_with(|| Waker::noop().clone());
    }

    pub fn finish_computation(&self) {
        self.held_computation.take().into_iter().for_each(Waker::wake);
    }

    pub(super) fn reload(&self, configuration: Configuration) {
        self.administrator.reconfigure(&configuration.settings);
        self.control(|control, now| control.reload(Arc::new(configuration), now));
    }

    pub(super) fn administer(&self, service_time: Duration, busy_until: &mut Moment) {
        let now = self.simulator.borrow().now();
        let receive = || self.simulator.borrow_mut().receive(self.gsi).unwrap();
        while let Some(incoming) = receive() {
            self.administrator.receive(&incoming, now);
        }
        let mut outgoing = self.administrator.tick(now);
        while *busy_until <= now
            && let Some(Served { reply, has_demands }) =
                self.administrator.serve_brief(now).or_else(|| self.administrator.serve(now))
        {
            *busy_until = now + service_time;
            outgoing.extend(reply);
            if has_demands {
                self.control(Control::note_demands);
            }
        }
        // As in the daemon, a refusal is routine: the same table may still be on its way.
        outgoing.iter().for_each(|datagram| _ = self.simulator.borrow_mut().send(self.gsi, datagram));
    }
}

impl Host for VirtualHost {
    fn control<R>(&self, act: impl FnOnce(&mut Control, Moment) -> R) -> R {
        let (mut control, mut simulator) = (self.control.borrow_mut(), self.simulator.borrow_mut());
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
        self.computations.set(self.computations.get() + 1);
        poll_fn(|context| match &mut *self.held_computation.borrow_mut() {
            Some(waker) => {
                waker.clone_from(context.waker());
                Poll::Pending
            }
            None => Poll::Ready(()),
        })
        .await;
        job()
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

    /// A test gives the administrator its dump directly.
    async fn restore_registrations(&self) {}

    fn administration(&self) -> &impl Administration {
        &self.administrator
    }

    fn publish(&self, snapshot: Snapshot) {
        self.snapshot.replace(Some(snapshot));
        self.published.set(self.published.get() + 1);
    }

    fn restore_is_sm(&self) {
        panic!("a simulated port keeps IsSM for as long as it has its descriptors");
    }
}

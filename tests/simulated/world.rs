//! A simulated fabric with managers on it, all on one thread and one virtual clock.

use std::cell::{Cell, RefCell, RefMut};
use std::collections::BTreeMap;
use std::future::poll_fn;
use std::pin::Pin;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use tracing::Dispatch;
use tracing::dispatcher::with_default;
use weft_config::Settings;
use weft_fabric::{NodeId, PortRef, Topology, shapes};
use weft_mad::transport::QueuePair;
use weft_mad::{Guid, Lid, Moment, PortInfo, PortNum, PortState, SmState};
use weft_sa::{Administrator, Served};
use weft_sim::{Descriptor, Simulator};
use weft_sm::lids::{LidCache, LidChanges};
use weft_sm::{Administration, Configuration, Control, Duty, Host, Snapshot, manage};

use crate::recorder::Recorder;

pub const SECOND: Duration = Duration::from_secs(1);
/// Far less than a timeout or a sweep interval: what takes no longer has waited for neither.
pub const AT_ONCE: Duration = Duration::from_millis(100);

pub struct VirtualHost {
    simulator: Rc<RefCell<Simulator>>,
    pub port: PortRef,
    smi: Descriptor,
    gsi: Descriptor,
    pub administrator: Administrator,
    pub control: RefCell<Control>,
    pub guid2lid: RefCell<LidCache>,
    pub snapshot: RefCell<Option<Snapshot>>,
    published: Cell<usize>,
    held_computation: RefCell<Option<Waker>>,
}

impl VirtualHost {
    /// Routing takes until [`Self::finish_computation`].
    pub fn hold_computation(&self) {
        self.held_computation.replace(Some(Waker::noop().clone()));
    }

    pub fn finish_computation(&self) {
        self.held_computation.take().into_iter().for_each(Waker::wake);
    }

    fn administer(&self, service_time: Duration, busy_until: &mut Moment) {
        let now = self.simulator.borrow().now();
        let receive = || self.simulator.borrow_mut().receive(self.gsi).unwrap();
        while let Some(incoming) = receive() {
            self.administrator.receive(&incoming, now);
        }
        let mut outgoing = self.administrator.tick(now);
        while *busy_until <= now
            && let Some(Served { reply, has_demands }) = self.administrator.serve(now)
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
            if let Err(cause) = simulator.send(self.smi, &datagram) {
                control.send_failed(&datagram, &cause, simulator.now());
            }
        }
        result
    }

    async fn compute<T: Send + 'static>(&self, job: impl FnOnce() -> T + Send + 'static) -> T {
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

#[derive(Default)]
struct Flag(AtomicBool);

impl Wake for Flag {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Ordering::Relaxed);
    }
}

pub struct Manager {
    pub host: Rc<VirtualHost>,
    pub log: Recorder,
    /// A frozen manager keeps its port and does nothing.
    pub is_frozen: bool,
    /// How long the administrator takes over each request.
    pub service_time: Duration,
    busy_until: Moment,
    dispatch: Dispatch,
    sweep: Pin<Box<dyn Future<Output = ()>>>,
    woken: Arc<Flag>,
    port_state: PortState,
}

impl Manager {
    pub fn state(&self) -> SmState {
        self.host.control.borrow().sm_info().state()
    }

    pub fn outstanding(&self) -> usize {
        self.host.control.borrow().outstanding().load(Ordering::Relaxed)
    }

    fn serve(&mut self) {
        let host = &self.host;
        with_default(&self.dispatch, || {
            let receive = || host.simulator.borrow_mut().receive(host.smi).unwrap();
            while let Some(incoming) = receive() {
                host.control(|control, now| control.receive(&incoming, now));
            }
            let state = host.simulator.borrow().topology().port(host.port).info.state();
            if std::mem::replace(&mut self.port_state, state) != state {
                host.control(Control::local_port_changed);
            }
            host.control(Control::tick);
            host.administer(self.service_time, &mut self.busy_until);
            while self.woken.0.swap(false, Ordering::Relaxed) {
                let waker = Waker::from(self.woken.clone());
                assert!(self.sweep.as_mut().poll(&mut Context::from_waker(&waker)).is_pending());
            }
        });
    }

    fn next_deadline(&self) -> Option<Moment> {
        let administrator = &self.host.administrator;
        let next_answer = administrator.has_work().then_some(self.busy_until);
        [self.host.control.borrow().next_deadline(), administrator.next_deadline(), next_answer]
            .into_iter()
            .flatten()
            .min()
    }
}

pub struct World {
    simulator: Rc<RefCell<Simulator>>,
    pub managers: Vec<Manager>,
}

impl World {
    pub fn new(topology: Topology, seed: u64) -> Self {
        Self { simulator: Rc::new(RefCell::new(Simulator::new(topology, seed))), managers: Vec::new() }
    }

    /// H0 to H3 are on ports 1 to 4 of leaf S0, H4 to H7 on S1, and so on. Ports 5 to 8 lead to spines S8 to S11.
    pub fn small() -> Self {
        Self::new(shapes::fat_tree2(8), 1)
    }

    /// [`Self::small`], brought up by a manager on H0, and with an empty log.
    pub fn running() -> Self {
        let mut world = Self::small();
        world.start("H0", Settings::default());
        world.expect_up(SECOND, &[]);
        world.run_for(AT_ONCE);
        world.log().clear();
        world
    }

    pub fn fabric(&self) -> RefMut<'_, Simulator> {
        self.simulator.borrow_mut()
    }

    /// Stages an event on the node with this description.
    pub fn with_node(&self, name: &str, event: impl FnOnce(&mut Simulator, NodeId)) {
        let node = self.node(name);
        event(&mut self.fabric(), node);
    }

    pub fn with_port(&self, name: &str, number: u8, event: impl FnOnce(&mut Simulator, PortRef)) {
        let port = self.port(name, number);
        event(&mut self.fabric(), port);
    }

    pub fn node(&self, name: &str) -> NodeId {
        self.fabric().find(name).unwrap_or_else(|| panic!("no node is called {name}"))
    }

    pub fn port(&self, name: &str, number: u8) -> PortRef {
        self.node(name).port(PortNum(number))
    }

    pub fn info(&self, name: &str, number: u8) -> PortInfo {
        let port = self.port(name, number);
        self.fabric().topology().port(port).info
    }

    pub fn now(&self) -> Moment {
        self.fabric().now()
    }

    pub fn lids(&self) -> BTreeMap<Guid, Lid> {
        let fabric = self.fabric();
        let ports = fabric.topology().end_ports().map(|port| fabric.topology().port(port));
        ports.map(|port| (port.guid, port.info.lid())).collect()
    }

    /// The first manager's.
    pub fn log(&self) -> &Recorder {
        &self.managers[0].log
    }

    pub fn start(&mut self, name: &str, settings: Settings) {
        self.start_with(name, Configuration { settings, ..Configuration::default() });
    }

    pub fn start_with(&mut self, name: &str, configuration: Configuration) {
        let first_port = self.port(name, 1);
        let mut fabric = self.simulator.borrow_mut();
        let port = fabric.topology().end_port_of(first_port);
        let (guid, port_state) = (fabric.topology().port(port).guid, fabric.topology().port(port).info.state());
        let smi = fabric.open(port, QueuePair::Smi).unwrap();
        let gsi = fabric.open(port, QueuePair::Gsi).unwrap();
        fabric.set_is_sm(port, true).unwrap();
        let log = Recorder::default();
        let dispatch = Dispatch::new(log.clone());
        let host = Rc::new(VirtualHost {
            simulator: self.simulator.clone(),
            port,
            smi,
            gsi,
            administrator: Administrator::new(&configuration.settings),
            control: RefCell::new(with_default(&dispatch, || Control::new(guid, &configuration.settings))),
            guid2lid: RefCell::default(),
            snapshot: RefCell::default(),
            published: Cell::new(0),
            held_computation: RefCell::default(),
        });
        let owned = host.clone();
        let sweep = Box::pin(async move { manage(&*owned, Arc::new(configuration), Duty::Forever).await });
        let woken = Arc::new(Flag(true.into()));
        let (service_time, busy_until) = (Duration::ZERO, Moment::START);
        self.managers.push(Manager {
            host,
            log,
            is_frozen: false,
            service_time,
            busy_until,
            dispatch,
            sweep,
            woken,
            port_state,
        });
    }

    pub fn kill(&mut self, index: usize) -> Manager {
        let manager = self.managers.remove(index);
        self.fabric().set_is_sm(manager.host.port, false).unwrap();
        self.fabric().close(manager.host.smi);
        self.fabric().close(manager.host.gsi);
        manager
    }

    pub fn reload(&self, configuration: Configuration) {
        self.managers[0].host.administrator.reconfigure(&configuration.settings);
        self.managers[0].host.control(|control, now| control.reload(Arc::new(configuration), now));
    }

    /// Returns whether `is_done` came true within `limit`.
    pub fn run_until(&mut self, limit: Duration, mut is_done: impl FnMut(&Self) -> bool) -> bool {
        let end = self.now() + limit;
        let mut steps_at_this_moment = 0;
        loop {
            self.managers.iter_mut().filter(|manager| !manager.is_frozen).for_each(Manager::serve);
            if is_done(self) {
                return true;
            }
            let now = self.now();
            if now >= end {
                return false;
            }
            let awake = self.managers.iter().filter(|manager| !manager.is_frozen);
            let deadlines = awake.filter_map(Manager::next_deadline);
            let next_event = self.fabric().next_event_at();
            let next = deadlines.chain(next_event).fold(end, Moment::min).max(now);
            steps_at_this_moment = if next == now { steps_at_this_moment + 1 } else { 0 };
            assert!(steps_at_this_moment < 100_000, "time stands still");
            self.fabric().advance_to(next);
        }
    }

    pub fn run_for(&mut self, duration: Duration) {
        self.run_until(duration, |_| false);
    }

    /// The simulator's own judgement of the first manager's work.
    pub fn verdict(&self, left_out: &[&str]) -> Result<(), String> {
        let left_out: Vec<NodeId> = left_out.iter().map(|name| self.node(name)).collect();
        self.fabric().check_up(self.managers[0].host.port, &left_out)
    }

    /// Runs until the first manager says `SUBNET UP`, which must be true at that very moment.
    #[track_caller]
    pub fn expect_up(&mut self, limit: Duration, left_out: &[&str]) {
        let before = self.managers[0].host.published.get();
        let said_so = self.run_until(limit, |world| world.managers[0].host.published.get() > before);
        assert!(said_so, "no SUBNET UP within {limit:?}: {:#?}", self.log().lines());
        self.assert_up(left_out);
    }

    #[track_caller]
    pub fn assert_up(&self, left_out: &[&str]) {
        assert_eq!(self.verdict(left_out), Ok(()), "{:#?}", self.log().lines());
    }

    /// How many SMPs the fabric's nodes handle during `work`.
    pub fn cost(&mut self, work: impl FnOnce(&mut Self)) -> u64 {
        let before = self.fabric().counters();
        work(self);
        let after = self.fabric().counters();
        after.gets + after.sets - before.gets - before.sets
    }
}

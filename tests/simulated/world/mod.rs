//! A simulated fabric with managers on it, all on one thread and one virtual clock.

mod host;
mod manager;

use std::cell::{RefCell, RefMut};
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

pub use manager::Manager;
use weft_config::Settings;
use weft_fabric::{NodeId, PortRef, Topology, shapes};
use weft_mad::{Guid, Lid, Moment, PortInfo, PortNum};
use weft_sim::Simulator;
use weft_sm::Configuration;

use crate::recorder::Recorder;

pub const SECOND: Duration = Duration::from_secs(1);
/// Far less than a timeout or a sweep interval: what takes no longer has waited for neither.
pub const AT_ONCE: Duration = Duration::from_millis(100);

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
        let port = self.fabric().topology().end_port_of(first_port);
        self.start_on(port, configuration);
    }

    pub fn start_on(&mut self, port: PortRef, configuration: Configuration) {
        self.managers.push(Manager::start(&self.simulator, port, configuration, Recorder::default()));
    }

    /// Starts a manager that has ended again in its place, with the same files and log.
    pub fn restart(&mut self, index: usize) {
        let old = &self.managers[index];
        let mut manager = Manager::start(&self.simulator, old.host.port, old.configuration.clone(), old.log.clone());
        manager.hears_of_new_master = old.hears_of_new_master;
        manager.host.guid2lid.swap(&old.host.guid2lid);
        manager.host.keys.swap(&old.host.keys);
        manager.host.policy.swap(&old.host.policy);
        manager.host.drains.swap(&old.host.drains);
        self.managers[index] = manager;
    }

    /// Takes it out of the list too.
    pub fn kill(&mut self, index: usize) -> Manager {
        self.managers[index].kill();
        self.managers.remove(index)
    }

    pub fn reload(&self, configuration: Configuration) {
        self.managers[0].host.reload(configuration);
    }

    /// Returns whether `is_done` came true within `limit`.
    pub fn run_until(&mut self, limit: Duration, mut is_done: impl FnMut(&Self) -> bool) -> bool {
        let end = self.now() + limit;
        let mut steps_at_this_moment = 0;
        loop {
            self.managers.iter_mut().filter(|manager| manager.is_awake()).for_each(Manager::serve);
            if is_done(self) {
                return true;
            }
            let now = self.now();
            if now >= end {
                return false;
            }
            let awake = self.managers.iter().filter(|manager| manager.is_awake());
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

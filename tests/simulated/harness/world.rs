//! A simulated fabric with SMs on it, all on one thread and one virtual clock.

use std::cell::{RefCell, RefMut};
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use weft_config::Settings;
use weft_fabric::{Node, NodeId, PortRef, Topology, shapes};
use weft_mad::{AttributeId, Guid, Lid, Method, Moment, PortInfo, PortNum};
use weft_sim::{Behaviour, Simulator, Verdict};
use weft_sm::Configuration;

use super::log_recorder::LogRecorder;
use super::sm_process::SmProcess;
use super::standbys::Standbys;
use super::{AT_ONCE, SECOND};

/// An SMP that reached a node.
pub(crate) struct DeliveredSmp {
    /// The port by which the SMP came in.
    pub at: PortRef,
    pub method: Method,
    pub attribute: AttributeId,
    pub modifier: u32,
}

pub(crate) struct World {
    simulator: Rc<RefCell<Simulator>>,
    /// The methods that take no index act on the first SM.
    pub sms: Vec<SmProcess>,
    /// Applies to the SMs that start from now on.
    pub standbys: Standbys,
}

impl World {
    pub(crate) fn new(topology: Topology, seed: u64) -> Self {
        let simulator = Rc::new(RefCell::new(Simulator::new(topology, seed)));
        Self { simulator, sms: Vec::new(), standbys: Standbys::WithReplica }
    }

    pub(crate) fn with_standbys(self, standbys: Standbys) -> Self {
        Self { standbys, ..self }
    }

    /// H0 to H3 are on ports 1 to 4 of leaf S0, H4 to H7 on S1, and so on. Ports 5 to 8 lead to spines S8 to S11.
    pub(crate) fn small() -> Self {
        Self::new(shapes::fat_tree2(8), 1)
    }

    /// [`Self::small`], brought up by an SM on H0, and with an empty log.
    pub(crate) fn running() -> Self {
        let mut world = Self::small();
        world.start("H0", Settings::default());
        world.expect_up(SECOND, &[]);
        world.run_for(AT_ONCE);
        world.log().clear();
        world
    }

    pub(crate) fn fabric(&self) -> RefMut<'_, Simulator> {
        self.simulator.borrow_mut()
    }

    /// Applies `event` to the node whose NodeDescription is `name`.
    pub(crate) fn with_node(&self, name: &str, event: impl FnOnce(&mut Simulator, NodeId)) {
        let node = self.node(name);
        event(&mut self.fabric(), node);
    }

    pub(crate) fn with_port(&self, name: &str, number: u8, event: impl FnOnce(&mut Simulator, PortRef)) {
        let port = self.port(name, number);
        event(&mut self.fabric(), port);
    }

    pub(crate) fn edit_node(&self, name: &str, edit: impl FnOnce(&mut Node)) {
        self.with_node(name, |fabric, node| fabric.edit_node(node, edit));
    }

    pub(crate) fn edit_port(&self, name: &str, number: u8, edit: impl FnOnce(&mut PortInfo)) {
        self.with_port(name, number, |fabric, port| fabric.edit_port(port, edit));
    }

    pub(crate) fn set_behaviour(&self, name: &str, behaviour: Behaviour) {
        self.with_node(name, |fabric, node| fabric.set_behaviour(node, behaviour));
    }

    pub(crate) fn node(&self, name: &str) -> NodeId {
        self.fabric().find(name).unwrap_or_else(|| panic!("no node is called {name}"))
    }

    pub(crate) fn port(&self, name: &str, number: u8) -> PortRef {
        self.node(name).port(PortNum(number))
    }

    pub(crate) fn port_info(&self, name: &str, number: u8) -> PortInfo {
        let port = self.port(name, number);
        self.fabric().topology().port(port).info
    }

    /// The GUID of the HCA's first port.
    pub(crate) fn hca_guid(&self, host: &str) -> Guid {
        let port = self.port(host, 1);
        self.fabric().topology().port(port).guid
    }

    pub(crate) fn now(&self) -> Moment {
        self.fabric().now()
    }

    pub(crate) fn lids(&self) -> BTreeMap<Guid, Lid> {
        let fabric = self.fabric();
        let ports = fabric.topology().end_ports().map(|port| fabric.topology().port(port));
        ports.map(|port| (port.guid, port.info.lid())).collect()
    }

    /// The log of the first SM.
    pub(crate) fn log(&self) -> &LogRecorder {
        &self.sms[0].log
    }

    pub(crate) fn start(&mut self, name: &str, settings: Settings) {
        self.start_with(name, Configuration { settings, ..Configuration::default() });
    }

    pub(crate) fn start_with(&mut self, name: &str, configuration: Configuration) {
        let first_port = self.port(name, 1);
        let port = self.fabric().topology().end_port_of(first_port);
        self.start_on(port, configuration);
    }

    pub(crate) fn start_on(&mut self, port: PortRef, configuration: Configuration) {
        self.sms.push(self.new_process(port, configuration, LogRecorder::default()));
    }

    fn new_process(&self, port: PortRef, configuration: Configuration, log: LogRecorder) -> SmProcess {
        let sm = SmProcess::start(&self.simulator, port, configuration, log);
        if self.standbys == Standbys::WithoutReplica {
            sm.runtime.lose_rmpp();
        }
        sm
    }

    /// Starts the first SM on H0, expects `SUBNET UP` within a second, and lets the subnet come to rest.
    #[track_caller]
    pub(crate) fn bring_up(&mut self, configuration: Configuration) {
        self.bring_up_within(SECOND, configuration);
    }

    #[track_caller]
    pub(crate) fn bring_up_within(&mut self, limit: Duration, configuration: Configuration) {
        self.start_with("H0", configuration);
        self.expect_up(limit, &[]);
        // A trap that was raised before there were routes is sent again after a second.
        self.run_for(2 * SECOND);
    }

    /// Restarts an SM that has exited, at the same index and with the same files and log.
    pub(crate) fn restart(&mut self, index: usize) {
        let old = &self.sms[index];
        let mut sm = self.new_process(old.runtime.port, old.configuration.clone(), old.log.clone());
        sm.raises_sm_change_event = old.raises_sm_change_event;
        sm.runtime.guid2lid.swap(&old.runtime.guid2lid);
        sm.runtime.keys.swap(&old.runtime.keys);
        sm.runtime.policy.swap(&old.runtime.policy);
        sm.runtime.drains.swap(&old.runtime.drains);
        sm.runtime.tenants.swap(&old.runtime.tenants);
        self.sms[index] = sm;
    }

    /// Kills an SM and removes it from the list, so that the SMs after it move down by one index.
    pub(crate) fn kill(&mut self, index: usize) -> SmProcess {
        self.sms[index].kill();
        self.sms.remove(index)
    }

    pub(crate) fn reload(&self, configuration: Configuration) {
        self.sms[0].runtime.reload(configuration);
    }

    #[track_caller]
    pub(crate) fn reload_and_settle(&mut self, configuration: Configuration) {
        self.sms[0].reload(configuration);
        self.expect_up(AT_ONCE, &[]);
        self.run_for(AT_ONCE);
    }

    /// Calls `is_done` after every event, and returns whether it came true within `limit`.
    pub(crate) fn run_until(&mut self, limit: Duration, mut is_done: impl FnMut(&Self) -> bool) -> bool {
        let end = self.now() + limit;
        let mut steps_at_this_moment = 0;
        loop {
            for sm in &mut self.sms {
                if sm.is_running() {
                    sm.serve();
                }
            }
            if is_done(self) {
                return true;
            }
            let now = self.now();
            if now >= end {
                return false;
            }
            let running = self.sms.iter().filter(|sm| sm.is_running());
            let deadlines = running.filter_map(SmProcess::next_deadline);
            let next_event = self.fabric().next_event_at();
            let next = deadlines.chain(next_event).fold(end, Moment::min).max(now);
            steps_at_this_moment = if next == now { steps_at_this_moment + 1 } else { 0 };
            assert!(steps_at_this_moment < 100_000, "time stands still");
            self.fabric().advance_to(next);
        }
    }

    pub(crate) fn run_for(&mut self, duration: Duration) {
        self.run_until(duration, |_| false);
    }

    /// The simulator's own check that the first SM has brought up everything but the `failed_nodes` nodes.
    pub(crate) fn check_up(&self, failed_nodes: &[&str]) -> Result<(), String> {
        let failed_nodes: Vec<NodeId> = failed_nodes.iter().map(|name| self.node(name)).collect();
        self.fabric().check_subnet_up(self.sms[0].runtime.port, &failed_nodes)
    }

    /// Runs until the first SM reports `SUBNET UP`, which must be true at that very moment.
    #[track_caller]
    pub(crate) fn expect_up(&mut self, limit: Duration, failed_nodes: &[&str]) {
        let before = self.sms[0].runtime.subnet_up_count.get();
        let said_so = self.run_until(limit, |world| world.sms[0].runtime.subnet_up_count.get() > before);
        assert!(said_so, "no SUBNET UP within {limit:?}: {:#?}", self.log().lines());
        self.assert_up(failed_nodes);
    }

    #[track_caller]
    pub(crate) fn assert_up(&self, failed_nodes: &[&str]) {
        assert_eq!(self.check_up(failed_nodes), Ok(()), "{:#?}", self.log().lines());
    }

    pub(crate) fn sets_so_far(&self) -> u64 {
        self.fabric().counters().sets
    }

    /// Records every SMP that is delivered from now on. This replaces the fabric's tap.
    pub(crate) fn record_smps(&self) -> Arc<Mutex<Vec<DeliveredSmp>>> {
        let smps = Arc::new(Mutex::new(Vec::new()));
        let shared = smps.clone();
        self.fabric().set_tap(move |delivery| {
            let header = delivery.smp.header();
            shared.lock().push(DeliveredSmp {
                at: delivery.at,
                method: header.method(),
                attribute: header.attribute(),
                modifier: header.modifier(),
            });
            Verdict::Deliver
        });
        smps
    }

    /// Each Set that `work` causes: the port by which it came in, its attribute and its modifier.
    pub(crate) fn sets_during(&mut self, work: impl FnOnce(&mut Self)) -> Vec<(PortRef, AttributeId, u32)> {
        let smps = self.record_smps();
        work(self);
        let smps = smps.lock();
        smps.iter().filter(|smp| smp.method == Method::Set).map(|smp| (smp.at, smp.attribute, smp.modifier)).collect()
    }
    /// How many SMPs the fabric's nodes handle during `work`.
    pub(crate) fn count_smps(&mut self, work: impl FnOnce(&mut Self)) -> u64 {
        let before = self.fabric().counters();
        work(self);
        let after = self.fabric().counters();
        after.gets + after.sets - before.gets - before.sets
    }
}

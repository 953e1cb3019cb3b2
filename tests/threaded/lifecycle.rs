//! The real daemon, with its threads and files, on the simulated fabric.

mod administration;
#[allow(dead_code, unused_imports, reason = "only its processes are of use here")]
#[path = "../common/mod.rs"]
mod common;
mod console;
mod failover;
mod operator;
mod snare;
mod supervision;

use std::path::PathBuf;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use crossbeam::channel::{self, Sender};
use tempfile::TempDir;
use weft_config::Request;
use weft_fabric::shapes::{self, Builder};
use weft_fabric::{NodeId, PortRef, Topology};
use weft_mad::transport::Transport;
use weft_mad::{PortNum, PortState};
use weft_sim::{Faults, LiveFabric, Simulator};
use weft_sm::lids::LidCache;
use weftsm::process::Signal;
use weftsm::{Configured, Daemon, Exit, Site, StartError};

/// Only so that a test fails instead of hanging.
const PATIENCE: Duration = Duration::from_secs(60);
/// The fabric's timeouts and repeated traps come this many times sooner than on a real clock.
const SPEED: u32 = 200;

struct Bench {
    fabric: LiveFabric,
    folder: TempDir,
}

struct Running {
    log: PathBuf,
    socket_folder: PathBuf,
    signals: Sender<Signal>,
    thread: Option<JoinHandle<Exit>>,
}

impl Bench {
    fn new(topology: Topology) -> Self {
        Self::with_speed(topology, SPEED)
    }

    fn with_speed(topology: Topology, speed: u32) -> Self {
        Self { fabric: LiveFabric::start(Simulator::new(topology, 1), speed), folder: tempfile::tempdir().unwrap() }
    }

    fn node(&self, name: &str) -> NodeId {
        self.fabric.with(|fabric| fabric.find(name)).unwrap()
    }

    fn start(&self, host: &str, flags: &[&str]) -> Result<Running, StartError> {
        self.start_on(Arc::new(self.fabric.transport(self.node(host))), flags)
    }

    fn start_on(&self, transport: Arc<dyn Transport>, flags: &[&str]) -> Result<Running, StartError> {
        self.start_at(Site::temporary(transport)?, flags)
    }

    fn start_at(&self, mut site: Site, flags: &[&str]) -> Result<Running, StartError> {
        let log = tempfile::NamedTempFile::new_in(&self.folder).unwrap().keep().unwrap().1;
        // With --simulate, no file of the machine is read. The site decides what the fabric is.
        let arguments = ["weftsm", "--simulate", "-f", log.to_str().unwrap()].into_iter().chain(flags.iter().copied());
        let Request::Run(invocation) = weft_config::parse_args(arguments.map(Into::into))? else { panic!("not a run") };
        site.state_folder = self.folder.path().into();
        let socket_folder = site.socket_folder.clone();
        let daemon = Daemon::start(&invocation, Configured::load(&invocation)?, site)?;
        let (signals, received) = channel::bounded(1);
        Ok(Running { log, socket_folder, signals, thread: Some(std::thread::spawn(move || daemon.run(&received))) })
    }

    fn wait_until_up(&self, manager: PortRef, daemon: &Running) {
        daemon.wait_for("a subnet that is up", || self.fabric.with(|fabric| fabric.check_up(manager, &[])).is_ok());
    }

    fn guid2lid(&self) -> LidCache {
        LidCache::parse(&std::fs::read(self.folder.path().join("guid2lid")).unwrap()).0
    }
}

impl Running {
    fn log(&self) -> String {
        std::fs::read_to_string(&self.log).unwrap()
    }

    fn wait_for(&self, what: &str, is_true: impl Fn() -> bool) {
        let start = Instant::now();
        while !is_true() {
            assert!(start.elapsed() < PATIENCE, "still waiting for {what}:\n{}", self.log());
            std::thread::sleep(Duration::from_micros(200));
        }
    }

    fn wait_for_line(&self, text: &str, count: usize) {
        self.wait_for(text, || self.log().matches(text).count() >= count);
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        _ = self.signals.send(Signal::Stop);
        let outcome = self.thread.take().map(JoinHandle::join);
        assert!(std::thread::panicking() || matches!(outcome, None | Some(Ok(Exit::AsAsked))));
    }
}

fn reload_drivers_under_loss(flags: &[&str]) {
    let bench = Bench::new(shapes::fat_tree2(8));
    let manager = bench.node("H0").port(PortNum(1));
    let daemon = bench.start("H0", flags).unwrap();
    daemon.wait_for_line("SUBNET UP", 1);
    let lid_of = |host: NodeId| bench.fabric.with(|fabric| fabric.topology().port(host.port(PortNum(1))).info.lid());
    let hosts: Vec<_> = (1..=25).map(|host| bench.node(&format!("H{host}"))).map(|host| (host, lid_of(host))).collect();
    bench.fabric.with(|fabric| fabric.set_faults(Faults { loss: 0.05, duplication: 0.02, ..Faults::default() }));
    // Each host reloads as soon as it is Active, so reloads strike in every phase of the sweeps for the others.
    for &(host, lid) in hosts.iter().cycle().take(10_000 + hosts.len()) {
        let state = || bench.fabric.with(|fabric| fabric.topology().port(host.port(PortNum(1))).info.state());
        daemon.wait_for("an Active port", || state() == PortState::Active);
        assert_eq!(lid_of(host), lid);
        bench.fabric.with(|fabric| fabric.reboot(host));
    }
    bench.wait_until_up(manager, &daemon);
}

#[test]
fn ten_thousand_driver_reloads_under_loss_all_end_active() {
    reload_drivers_under_loss(&[]);
}

#[test]
fn ten_thousand_driver_reloads_under_loss_all_end_active_on_one_thread() {
    reload_drivers_under_loss(&["-d1"]);
}

#[test]
fn the_daemon_waits_out_reloads_of_its_own_driver() {
    for flags in [&[][..], &["-d1"]] {
        let bench = Bench::new(shapes::fat_tree2(4));
        let own = bench.node("H0");
        let daemon = bench.start("H0", flags).unwrap();
        daemon.wait_for_line("SUBNET UP", 1);
        for reload in 1..=3 {
            bench.fabric.with(|fabric| fabric.power_off(own));
            daemon.wait_for_line("the device is gone. Waiting for it to return", reload);
            bench.fabric.with(|fabric| fabric.power_on(own));
            daemon.wait_for_line("Entering MASTER state", 1 + reload);
            bench.wait_until_up(own.port(PortNum(1)), &daemon);
            assert_eq!(bench.fabric.with(|fabric| fabric.topology().port(own.port(PortNum(1))).info.lid().0), 1);
        }
        assert_eq!(daemon.log().matches("Waiting for it to return").count(), 3);
    }
}

#[test]
fn lids_are_reassigned_once_and_not_at_each_driver_reload() {
    let bench = Bench::new(shapes::fat_tree2(4));
    let (own, leaver, last) = (bench.node("H0"), bench.node("H1"), bench.node("H7").port(PortNum(1)));
    let last_lid = || bench.fabric.with(|fabric| fabric.topology().port(last).info.lid());
    let daemon = bench.start("H0", &["-r"]).unwrap();
    daemon.wait_for_line("SUBNET UP", 1);
    let before = last_lid();
    bench.fabric.with(|fabric| {
        fabric.reboot(own);
        fabric.power_off(leaver);
    });
    daemon.wait_for_line("Entering MASTER state", 2);
    bench.wait_until_up(own.port(PortNum(1)), &daemon);
    assert_eq!(last_lid(), before);
}

#[test]
fn a_start_before_any_link_has_trained_takes_the_first_that_does() {
    let mut builder = Builder::default();
    let second = builder.adapter("H0", 2).port(PortNum(2));
    let neighbor = builder.adapter("H1", 1).port(PortNum(1));
    builder.cable(second, neighbor);
    let bench = Bench::new(builder.finish());
    bench.fabric.with(|fabric| fabric.unplug(second));
    let daemon = bench.start("H0", &[]).unwrap();
    daemon.wait_for_line("SM port is down", 1);
    bench.fabric.with(|fabric| fabric.plug(second));
    bench.wait_until_up(second, &daemon);
}

#[test]
fn the_daemon_notices_its_own_link_without_a_sweep_timer() {
    let bench = Bench::new(shapes::fat_tree2(4));
    let own = bench.node("H0").port(PortNum(1));
    let daemon = bench.start("H0", &["-s", "0"]).unwrap();
    daemon.wait_for_line("SUBNET UP", 1);
    bench.fabric.with(|fabric| fabric.unplug(own));
    daemon.wait_for_line("SM port is down", 1);
    bench.fabric.with(|fabric| fabric.plug(own));
    bench.wait_until_up(own, &daemon);
}

#[test]
fn a_port_that_another_manager_holds_fails_the_start_with_device_port_and_cause() {
    let bench = Bench::new(shapes::fat_tree2(4));
    let _first = bench.start("H0", &[]).unwrap();
    let error = bench.start("H0", &[]).err().unwrap();
    let message = error.to_string();
    assert!(message.starts_with("cannot manage sim0 port 1 (GUID 0x") && message.contains("another"), "{message}");
    assert_ne!(error.exit_status(), 0);
}

#[test]
fn two_instances_on_one_host_share_the_state_folder() {
    let mut builder = Builder::default();
    let hosts = ["H0", "H1", "H2"].map(|name| builder.adapter(name, 2));
    for subnet in 1..=2 {
        let switch = builder.switch(format!("S{subnet}"), 4);
        (1..).zip(hosts).for_each(|(port, host)| builder.cable(switch.port(PortNum(port)), host.port(PortNum(subnet))));
    }
    let topology = builder.finish();
    let second_guid = topology.port(hosts[0].port(PortNum(2))).guid.to_string();
    let bench = Bench::new(topology);
    let mut earlier = None;
    for _ in 0..2 {
        let daemons = [bench.start("H0", &[]).unwrap(), bench.start("H0", &["-g", &second_guid]).unwrap()];
        for (daemon, port) in daemons.iter().zip(1..) {
            daemon.wait_for_line("SUBNET UP", 1);
            bench.wait_until_up(hosts[0].port(PortNum(port)), daemon);
        }
        assert!(daemons[0].log().contains(&format!("run a second weftsm with -g {second_guid}")));
        drop(daemons);
        let stored = bench.guid2lid();
        bench.fabric.with(|fabric| {
            let ports = fabric.topology().end_ports().map(|port| fabric.topology().port(port));
            assert_eq!(stored.0, ports.map(|port| (port.guid, port.info.lids().unwrap())).collect());
            let nodes: Vec<NodeId> = fabric.topology().nodes().map(|(id, _)| id).collect();
            nodes.into_iter().for_each(|node| fabric.reboot(node));
        });
        assert_eq!(*earlier.get_or_insert(stored.clone()), stored);
    }
}

#[test]
fn a_damaged_guid2lid_costs_only_its_damaged_lines() {
    let topology = shapes::back_to_back();
    let guids: Vec<_> = topology.end_ports().map(|port| topology.port(port).guid).collect();
    let bench = Bench::new(topology);
    std::fs::write(bench.folder.path().join("guid2lid"), format!("{} 0x00\n{} 0x0063 0x0063\n", guids[0], guids[1]))
        .unwrap();
    let daemon = bench.start("H0", &[]).unwrap();
    daemon.wait_for_line("SUBNET UP", 1);
    assert!(daemon.log().contains("guid2lid:1: skipped: expected a port GUID, a first LID and a last LID"));
    drop(daemon);
    assert_eq!(bench.guid2lid().0.values().map(|lids| lids.base().0).collect::<Vec<_>>(), [1, 0x63]);
}

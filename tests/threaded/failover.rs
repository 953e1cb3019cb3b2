//! Two daemons on one fabric. It runs at the speed of the real clock, since they judge each other by timeouts.

use std::sync::Arc;

use crossbeam::channel;
use weft_daemon::Exit;
use weft_daemon::process::Signal;
use weft_fabric::{PortRef, shapes};
use weft_mad::{CapabilityMask, PortNum};

use crate::snare::{Place, Snared};
use crate::{Bench, Running};

impl Bench {
    pub fn in_real_time() -> Self {
        Self::with_speed(shapes::fat_tree2(4), 1)
    }

    pub fn first_port(&self, host: &str) -> PortRef {
        self.node(host).port(PortNum(1))
    }

    fn has_is_sm(&self, host: &str) -> bool {
        let port = self.first_port(host);
        self.fabric.with(|fabric| fabric.topology().port(port).info.capabilities().contains(CapabilityMask::IS_SM))
    }
}

impl Running {
    fn exit(&mut self) -> Exit {
        self.wait_for("the exit", || self.thread.as_ref().unwrap().is_finished());
        self.thread.take().unwrap().join().unwrap()
    }
}

#[test]
fn a_better_newcomer_is_handed_the_subnet_and_hands_it_back_before_it_exits() {
    for threads in ["-d2", "-d1"] {
        let bench = Bench::in_real_time();
        let lesser = bench.start("H0", &["-p", "1", threads]).unwrap();
        lesser.wait_for_line("SUBNET UP", 1);
        let mut better = bench.start("H5", &["-p", "9", threads]).unwrap();
        better.wait_for_line("has handed over", 1);
        better.wait_for_line("SUBNET UP", 1);
        bench.wait_until_up(bench.first_port("H5"), &better);
        lesser.wait_for_line("Standing by for the MASTER manager", 1);

        better.signals.send(Signal::Stop).unwrap();
        assert_eq!(better.exit(), Exit::AsAsked);
        let log = better.log();
        assert!(
            log.split_once("this manager is leaving").is_some_and(|(_, rest)| rest.contains("Exiting SM")),
            "{log}"
        );
        assert!(!bench.has_is_sm("H5"));
        lesser.wait_for_line("has handed over", 1);
        bench.wait_until_up(bench.first_port("H0"), &lesser);
    }
}

#[test]
fn a_standby_leads_while_the_driver_of_the_master_is_unloaded() {
    let bench = Bench::in_real_time();
    let master = bench.start("H0", &["-p", "9"]).unwrap();
    master.wait_for_line("SUBNET UP", 1);
    let (server, standby) = (bench.node("H0"), bench.start("H5", &["-p", "1"]).unwrap());
    standby.wait_for_line("Entering STANDBY state", 1);
    bench.fabric.with(|fabric| fabric.power_off(server));
    standby.wait_for_line("no path leads to its port", 1);
    bench.wait_until_up(bench.first_port("H5"), &standby);
    bench.fabric.with(|fabric| fabric.power_on(server));
    master.wait_for_line("has handed over", 1);
    bench.wait_until_up(bench.first_port("H0"), &master);
}

#[test]
fn a_daemon_whose_only_thread_hangs_is_replaced_says_why_and_ends_as_stalled() {
    let (bench, (setter, snares)) = (Bench::in_real_time(), channel::bounded(1));
    let transport =
        Arc::new(Snared { inner: bench.fabric.transport(bench.node("H0")), place: Place::ReceivingSmps, snares });
    let mut master = bench.start_on(transport, &["-p", "9", "-d1"]).unwrap();
    master.wait_for_line("SUBNET UP", 1);
    let standby = bench.start("H5", &["-p", "1"]).unwrap();
    standby.wait_for_line("Entering STANDBY state", 1);

    // A sweep that has work when the thread hangs would be blamed instead.
    master.wait_for("a master at rest", || {
        let status = master.json(&["status"]);
        status["other_managers"][0]["role"] == "standby" && status["current_sweep"].is_null()
    });
    let (_held_to_the_end, snare) = channel::bounded(0);
    setter.send(snare).unwrap();
    standby.wait_for_line("its port has IsSM, but it has stopped answering", 1);
    assert_eq!(master.exit(), Exit::Stalled);
    let log = master.log();
    assert_eq!(
        log.matches("ERR 8301: Stalled: a thread has made no progress for 10 s while receiving SMPs").count(),
        1,
        "{log}"
    );
    assert!(!bench.has_is_sm("H0"));
    bench.wait_until_up(bench.first_port("H5"), &standby);
}

#[test]
fn a_manager_that_was_woken_stays_awake_through_a_driver_reload() {
    let bench = Bench::in_real_time();
    let conf = bench.folder.path().join("conf");
    std::fs::write(&conf, "sm_inactive TRUE\n").unwrap();
    let master = bench.start("H0", &["-F", conf.to_str().unwrap()]).unwrap();
    master.wait_for_line("Entering NOTACTIVE state", 1);
    std::fs::write(&conf, "sm_inactive FALSE\n").unwrap();
    master.signals.send(Signal::Reload).unwrap();
    master.wait_for_line("SUBNET UP", 1);
    // The setting is back in force, as it stays when an SMInfo Set wakes the manager.
    std::fs::write(&conf, "sm_inactive TRUE\n").unwrap();
    master.signals.send(Signal::Reload).unwrap();
    master.wait_for_line("SUBNET UP", 2);
    let server = bench.node("H0");
    bench.fabric.with(|fabric| fabric.reboot(server));
    master.wait_for_line("Entering MASTER state", 2);
}

#[test]
fn a_reload_wakes_an_inactive_manager_whose_port_is_away() {
    let bench = Bench::in_real_time();
    let (server, conf) = (bench.node("H0"), bench.folder.path().join("conf"));
    std::fs::write(&conf, "sm_inactive TRUE\n").unwrap();
    let manager = bench.start("H0", &["-F", conf.to_str().unwrap()]).unwrap();
    bench.fabric.with(|fabric| fabric.power_off(server));
    manager.wait_for_line("Lost the port", 1);
    std::fs::write(&conf, "sm_inactive FALSE\n").unwrap();
    manager.signals.send(Signal::Reload).unwrap();
    manager.wait_for_line("sm_inactive changed", 1);
    bench.fabric.with(|fabric| fabric.power_on(server));
    manager.wait_for_line("SUBNET UP", 1);
}

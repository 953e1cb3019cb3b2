//! Two daemons on one fabric, which runs on the real clock because the daemons judge each other by timeouts.

use std::sync::Arc;

use crossbeam::channel;
use weft_daemon::Exit;
use weft_daemon::process::Signal;
use weft_mad::CapabilityMask;

use crate::fabric::ThreadedFabric;
use crate::hanging_transport::{HangPoint, HangingTransport};

fn has_is_sm(fabric: &ThreadedFabric, host: &str) -> bool {
    let port = fabric.port(host, 1);
    fabric.with(|sim| sim.topology().port(port).info.capabilities().contains(CapabilityMask::IS_SM))
}

#[test]
fn a_new_sm_of_higher_priority_is_handed_the_subnet_and_hands_it_back_before_it_exits() {
    for threads in ["-d2", "-d1"] {
        let fabric = ThreadedFabric::in_real_time();
        let lower = fabric.bring_up("H0", &["-p", "1", threads]);
        let mut higher = fabric.start("H5", &["-p", "9", threads]).unwrap();
        higher.log.wait_for_line("has handed over", 1);
        higher.log.wait_for_line("SUBNET UP", 1);
        fabric.wait_until_up(fabric.port("H5", 1), &higher);
        lower.log.wait_for_line("Standing by for the MASTER SM", 1);

        higher.signals.send(Signal::Stop).unwrap();
        assert_eq!(higher.wait_for_exit(), Exit::Requested);
        let log = higher.log.text();
        assert!(log.split_once("this SM is leaving").is_some_and(|(_, rest)| rest.contains("Exiting SM")), "{log}");
        assert!(!has_is_sm(&fabric, "H5"));
        lower.log.wait_for_line("has handed over", 1);
        fabric.wait_until_up(fabric.port("H0", 1), &lower);
    }
}

#[test]
fn a_standby_is_master_while_the_driver_of_the_master_is_unloaded() {
    let fabric = ThreadedFabric::in_real_time();
    let master = fabric.bring_up("H0", &["-p", "9"]);
    let sm_node = fabric.node("H0");
    let standby = fabric.start("H5", &["-p", "1"]).unwrap();
    standby.log.wait_for_line("Entering STANDBY state", 1);
    fabric.with(|sim| sim.power_off(sm_node));
    standby.log.wait_for_line("no path leads to its port", 1);
    fabric.wait_until_up(fabric.port("H5", 1), &standby);
    fabric.with(|sim| sim.power_on(sm_node));
    master.log.wait_for_line("has handed over", 1);
    fabric.wait_until_up(fabric.port("H0", 1), &master);
}

#[test]
fn a_daemon_whose_only_thread_hangs_is_replaced_says_why_and_ends_as_stalled() {
    let fabric = ThreadedFabric::in_real_time();
    let (hang_sender, hangs) = channel::bounded(1);
    let transport = Arc::new(HangingTransport {
        inner: fabric.live.transport(fabric.node("H0")),
        hang_point: HangPoint::ReceivingSmps,
        hangs,
    });
    let mut master = fabric.start_on(transport, &["-p", "9", "-d1"]).unwrap();
    master.log.wait_for_line("SUBNET UP", 1);
    let standby = fabric.start("H5", &["-p", "1"]).unwrap();
    standby.log.wait_for_line("Entering STANDBY state", 1);

    // Wait until no sweep runs. Otherwise the log would name the sweep as stalled, and not the receiving thread.
    master.wait_until("a master at rest", || {
        let status = master.json(&["status"]);
        status["other_managers"][0]["role"] == "standby" && status["current_sweep"].is_null()
    });
    let (_held_to_the_end, hang) = channel::bounded(0);
    hang_sender.send(hang).unwrap();
    standby.log.wait_for_line("its port has IsSM, but it has stopped answering", 1);
    assert_eq!(master.wait_for_exit(), Exit::Stalled);
    let log = master.log.text();
    assert_eq!(
        log.matches("ERR 8301: Stalled: a thread has made no progress for 10 s while receiving SMPs").count(),
        1,
        "{log}"
    );
    assert!(!has_is_sm(&fabric, "H0"));
    fabric.wait_until_up(fabric.port("H5", 1), &standby);
}

#[test]
fn an_sm_that_was_woken_stays_awake_through_a_driver_reload() {
    let fabric = ThreadedFabric::in_real_time();
    let conf = fabric.sandbox.write("conf", "sm_inactive TRUE\n");
    let master = fabric.start("H0", &["-F", &conf]).unwrap();
    master.log.wait_for_line("Entering NOTACTIVE state", 1);
    fabric.sandbox.write("conf", "sm_inactive FALSE\n");
    master.signals.send(Signal::Reload).unwrap();
    master.log.wait_for_line("SUBNET UP", 1);
    // Put sm_inactive back in force. It also stays in force when an SMInfo Set wakes the SM.
    fabric.sandbox.write("conf", "sm_inactive TRUE\n");
    master.signals.send(Signal::Reload).unwrap();
    master.log.wait_for_line("SUBNET UP", 2);
    let sm_node = fabric.node("H0");
    fabric.with(|sim| sim.reboot(sm_node));
    master.log.wait_for_line("Entering MASTER state", 2);
}

#[test]
fn a_reload_wakes_an_inactive_sm_whose_port_is_away() {
    let fabric = ThreadedFabric::in_real_time();
    let sm_node = fabric.node("H0");
    let conf = fabric.sandbox.write("conf", "sm_inactive TRUE\n");
    let daemon = fabric.start("H0", &["-F", &conf]).unwrap();
    fabric.with(|sim| sim.power_off(sm_node));
    daemon.log.wait_for_line("Lost the port", 1);
    fabric.sandbox.write("conf", "sm_inactive FALSE\n");
    daemon.signals.send(Signal::Reload).unwrap();
    daemon.log.wait_for_line("sm_inactive changed", 1);
    fabric.with(|sim| sim.power_on(sm_node));
    daemon.log.wait_for_line("SUBNET UP", 1);
}

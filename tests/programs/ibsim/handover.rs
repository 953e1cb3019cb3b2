//! The subnet goes back and forth between weftsm and OpenSM, and keeps its LIDs.

use rustix::process::Signal;
use weft_fabric::shapes;
use weft_mad::Lmc;

use crate::bench::Bench;
use crate::survey::{MASTER, STANDBY, Survey, assert_sminfo};

/// The subnet is up under the manager on `node`, with the LIDs that it had.
#[track_caller]
fn assert_led_by(bench: &Bench, node: &str, priority: u8, before: &Survey) {
    let now = Survey::take(bench, "H3");
    now.assert_up(bench, Lmc(0));
    assert_eq!(now.lids, before.lids);
    assert_sminfo(bench, "H3", "", bench.port_guid(node), priority, MASTER);
}

#[track_caller]
fn assert_state(bench: &Bench, node: &str, priority: u8, state: &str, survey: &Survey) {
    let guid = bench.port_guid(node);
    assert_sminfo(bench, "H3", &survey.lids[&guid].to_string(), guid, priority, state);
}

/// OpenSM may hand over while the newcomer is still discovering, or once it stands by.
#[test]
fn a_better_weftsm_that_starts_beside_opensm_ends_as_master() {
    let bench = Bench::new(shapes::fat_tree2(4));
    let mut opensm = bench.opensm("H0", "-p 1");
    opensm.log.expect("SUBNET UP");
    let before = Survey::take(&bench, "H3");
    let weftsm = bench.bring_up("H5", "-p 13");
    opensm.log.expect("Entering STANDBY state");
    assert_led_by(&bench, "H5", 13, &before);
    assert_eq!(weftsm.log.count("second master"), 0);
}

#[test]
fn opensm_hands_over_to_a_weftsm_whose_priority_is_raised_and_gets_the_subnet_back_on_sigterm() {
    let bench = Bench::new(shapes::fat_tree2(4));
    // Without timed sweeps, only our trap 144 makes it look.
    let mut opensm = bench.opensm("H0", "-p 1 -s 0");
    opensm.log.expect("SUBNET UP");
    let before = Survey::take(&bench, "H3");

    let mut weftsm = bench.weftsm("H5", "");
    weftsm.log.expect("Entering STANDBY state");
    assert_led_by(&bench, "H0", 1, &before);
    std::fs::write(bench.folder_of("H5").join("conf"), "sm_priority 13\n").unwrap();
    weftsm.process.signal(Signal::HUP);
    weftsm.log.expect("has handed over").expect("Entering MASTER state").expect("SUBNET UP");
    opensm.log.expect("Entering STANDBY state");
    assert_led_by(&bench, "H5", 13, &before);
    assert_state(&bench, "H0", 1, STANDBY, &before);

    weftsm.process.stop();
    weftsm.log.expect("this manager is leaving").expect("Exiting SM");
    opensm.log.expect("Entering MASTER state").expect("SUBNET UP");
    // It would have gone through this state if it had had to notice the vacancy by itself.
    assert_eq!(opensm.log.count("Entering DISCOVERING state"), 1);
    assert_led_by(&bench, "H0", 1, &before);
}

#[test]
fn weftsm_hands_over_to_a_better_opensm_and_takes_the_subnet_back_when_that_is_killed() {
    let bench = Bench::new(shapes::fat_tree2(4));
    let conf = bench.folder_of("H5").join("conf");
    std::fs::write(&conf, "sm_priority 15\n").unwrap();
    let mut weftsm = bench.bring_up("H5", "");
    let before = Survey::take(&bench, "H3");

    // An OpenSM that starts as the better sends trap 144, and hangs because ibsim drops the TrapRepress.
    let mut opensm = bench.opensm("H0", "-p 13");
    opensm.log.expect("Entering STANDBY state");
    std::fs::write(&conf, "sm_priority 1\n").unwrap();
    weftsm.process.signal(Signal::HUP);
    opensm.log.expect("Entering MASTER state").expect("SUBNET UP");
    weftsm.log.expect("Handing over to the").expect("Standing by for the MASTER manager");
    assert_led_by(&bench, "H0", 13, &before);
    assert_state(&bench, "H5", 1, STANDBY, &before);
    assert_eq!(weftsm.log.count("Entering MASTER state"), 1);

    opensm.process.signal(Signal::KILL);
    opensm.process.finish();
    weftsm.log.expect("No longer led by").expect("Entering MASTER state").expect("SUBNET UP");
    assert_led_by(&bench, "H5", 1, &before);
    weftsm.process.stop();
}

#[test]
fn sigterm_hands_over_to_another_weftsm() {
    let bench = Bench::new(shapes::fat_tree2(4));
    // In this order, each is sure to know of the other.
    let mut standby = bench.bring_up("H5", "-p 1");
    let before = Survey::take(&bench, "H3");
    let master = bench.bring_up("H0", "-p 13");
    standby.log.expect("Standing by for the MASTER manager");
    master.process.stop();
    standby.log.expect("has handed over").expect("SUBNET UP");
    assert_led_by(&bench, "H5", 1, &before);
    standby.process.stop();
}

#[test]
fn sminfo_wakes_an_inactive_manager_and_disables_a_standby() {
    const NOT_ACTIVE: &str = "0 SMINFO_NOTACT";
    let bench = Bench::new(shapes::fat_tree2(4));
    let mut first = bench.bring_up("H0", "-p 1");
    let before = Survey::take(&bench, "H3");
    let order =
        |node, modifier| bench.tool("H3", &format!("sminfo -s 3 {} {modifier}", before.lids[&bench.port_guid(node)]));

    let mut second = bench.weftsm("H5", "-p 13 -I");
    second.log.expect("Entering NOTACTIVE state");
    assert_state(&bench, "H5", 13, NOT_ACTIVE, &before);
    assert_led_by(&bench, "H0", 1, &before);

    order("H5", 4);
    second.log.expect("Obeying STANDBY from a sender with GUID 0x0000000000000000");
    second.log.expect("has handed over").expect("SUBNET UP");
    first.log.expect("Standing by for the MASTER manager");
    assert_led_by(&bench, "H5", 13, &before);

    order("H0", 3);
    first.log.expect("Obeying DISABLE").expect("Entering NOTACTIVE state");
    assert_state(&bench, "H0", 1, NOT_ACTIVE, &before);
}

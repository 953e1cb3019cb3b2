//! The subnet goes back and forth between weftsm and OpenSM, and keeps its LIDs.

use rustix::process::Signal;
use weft_fabric::shapes;
use weft_mad::Lmc;

use super::fabric::IbsimFabric;
use super::observed::ObservedSubnet;
use crate::common::tools::{MASTER, NOT_ACTIVE, STANDBY, assert_sminfo};
use crate::common::{Sm, TestFabric};

/// Asserts that the subnet is up under the SM on `node`, with the LIDs that it had before.
#[track_caller]
fn assert_master_is(fabric: &IbsimFabric, node: &str, priority: u8, before: &ObservedSubnet) {
    let now = ObservedSubnet::read(fabric, "H3");
    now.assert_up(fabric, Lmc(0));
    assert_eq!(now.lids, before.lids);
    assert_sminfo(fabric, "H3", "", fabric.port_guid(node), priority, MASTER);
}

#[track_caller]
fn assert_state(fabric: &IbsimFabric, node: &str, priority: u8, state: &str, observed: &ObservedSubnet) {
    let guid = fabric.port_guid(node);
    assert_sminfo(fabric, "H3", &observed.lids[&guid].to_string(), guid, priority, state);
}

/// OpenSM may hand over while weftsm is still discovering, or once weftsm is a standby.
#[test]
fn a_higher_priority_weftsm_that_starts_beside_opensm_ends_as_master() {
    let fabric = IbsimFabric::new(shapes::fat_tree2(4));
    let mut opensm = fabric.start(Sm::OpenSm, "H0", "-p 1");
    opensm.log.expect("SUBNET UP");
    let before = ObservedSubnet::read(&fabric, "H3");
    let weftsm = fabric.bring_up(Sm::Weftsm, "H5", "-p 13");
    opensm.log.expect("Entering STANDBY state");
    assert_master_is(&fabric, "H5", 13, &before);
    assert_eq!(weftsm.log.count("second master"), 0);
}

#[test]
fn opensm_hands_over_to_a_weftsm_whose_priority_is_raised_and_gets_the_subnet_back_on_sigterm() {
    let fabric = IbsimFabric::new(shapes::fat_tree2(4));
    // Without periodic sweeps, only weftsm's trap 144 makes OpenSM look for other SMs.
    let mut opensm = fabric.start(Sm::OpenSm, "H0", "-p 1 -s 0");
    opensm.log.expect("SUBNET UP");
    let before = ObservedSubnet::read(&fabric, "H3");

    let mut weftsm = fabric.start(Sm::Weftsm, "H5", "");
    weftsm.log.expect("Entering STANDBY state");
    assert_master_is(&fabric, "H0", 1, &before);
    fabric.write("H5", "conf", "sm_priority 13\n");
    weftsm.process.signal(Signal::HUP);
    weftsm.log.expect("has handed over").expect("Entering MASTER state").expect("SUBNET UP");
    opensm.log.expect("Entering STANDBY state");
    assert_master_is(&fabric, "H5", 13, &before);
    assert_state(&fabric, "H0", 1, STANDBY, &before);

    weftsm.process.stop();
    weftsm.log.expect("this SM is leaving").expect("Exiting SM");
    opensm.log.expect("Entering MASTER state").expect("SUBNET UP");
    // OpenSM would have entered this state again if it had had to detect the loss of the master by itself.
    assert_eq!(opensm.log.count("Entering DISCOVERING state"), 1);
    assert_master_is(&fabric, "H0", 1, &before);
}

#[test]
fn weftsm_hands_over_to_a_higher_priority_opensm_and_takes_the_subnet_back_when_that_is_killed() {
    let fabric = IbsimFabric::new(shapes::fat_tree2(4));
    let conf = fabric.folder_of("H5").join("conf");
    std::fs::write(&conf, "sm_priority 15\n").unwrap();
    let mut weftsm = fabric.bring_up(Sm::Weftsm, "H5", "");
    let before = ObservedSubnet::read(&fabric, "H3");

    // An OpenSM that starts with the higher priority sends trap 144, and hangs because ibsim drops the TrapRepress.
    let mut opensm = fabric.start(Sm::OpenSm, "H0", "-p 13");
    opensm.log.expect("Entering STANDBY state");
    std::fs::write(&conf, "sm_priority 1\n").unwrap();
    weftsm.process.signal(Signal::HUP);
    opensm.log.expect("Entering MASTER state").expect("SUBNET UP");
    weftsm.log.expect("Handing over to the").expect("Standing by for the MASTER SM");
    assert_master_is(&fabric, "H0", 13, &before);
    assert_state(&fabric, "H5", 1, STANDBY, &before);
    assert_eq!(weftsm.log.count("Entering MASTER state"), 1);

    opensm.process.kill();
    weftsm.log.expect("No longer led by").expect("Entering MASTER state").expect("SUBNET UP");
    assert_master_is(&fabric, "H5", 1, &before);
    weftsm.process.stop();
}

#[test]
fn sigterm_hands_over_to_another_weftsm() {
    let fabric = IbsimFabric::new(shapes::fat_tree2(4));
    // Starting the SMs in this order ensures that each knows of the other.
    let mut standby = fabric.bring_up(Sm::Weftsm, "H5", "-p 1");
    let before = ObservedSubnet::read(&fabric, "H3");
    let master = fabric.bring_up(Sm::Weftsm, "H0", "-p 13");
    standby.log.expect("Standing by for the MASTER SM");
    master.process.stop();
    standby.log.expect("has handed over").expect("SUBNET UP");
    assert_master_is(&fabric, "H5", 1, &before);
    standby.process.stop();
}

#[test]
fn sminfo_wakes_an_inactive_sm_and_disables_a_standby() {
    let fabric = IbsimFabric::new(shapes::fat_tree2(4));
    let mut first = fabric.bring_up(Sm::Weftsm, "H0", "-p 1");
    let before = ObservedSubnet::read(&fabric, "H3");
    let set_sm_info =
        |node, modifier| fabric.tool("H3", &format!("sminfo -s 3 {} {modifier}", before.lids[&fabric.port_guid(node)]));

    let mut second = fabric.start(Sm::Weftsm, "H5", "-p 13 -I");
    second.log.expect("Entering NOTACTIVE state");
    assert_state(&fabric, "H5", 13, NOT_ACTIVE, &before);
    assert_master_is(&fabric, "H0", 1, &before);

    set_sm_info("H5", 4);
    second.log.expect("Obeying STANDBY from a sender with GUID 0x0000000000000000");
    second.log.expect("has handed over").expect("SUBNET UP");
    first.log.expect("Standing by for the MASTER SM");
    assert_master_is(&fabric, "H5", 13, &before);

    set_sm_info("H0", 3);
    first.log.expect("Obeying DISABLE").expect("Entering NOTACTIVE state");
    assert_state(&fabric, "H0", 1, NOT_ACTIVE, &before);
}

//! Links that go down and come back.

use weft_fabric::shapes;
use weft_mad::Lmc;

use super::fabric::IbsimFabric;
use super::observed::ObservedSubnet;
use crate::common::tools::{MASTER, assert_sminfo};
use crate::common::{Sm, TestFabric};

/// `Clear` removes the HCA's link and its LID. Without periodic sweeps, only the switch's trap can tell the SM.
fn reboot_a_host(flags: &str) {
    let mut fabric = IbsimFabric::new(shapes::fat_tree2(4));
    let mut daemon = fabric.bring_up(Sm::Weftsm, "H0", &format!("-s 0 {flags}"));
    let guid = fabric.port_guid("H6");
    let before = ObservedSubnet::read(&fabric, "H1");

    for _ in 0..3 {
        fabric.console("Clear \"H6\"");
        daemon.log.expect(&format!("Removed port with GUID:{guid}")).expect("SUBNET UP");
        fabric.console("ReLink \"H6\"");
        daemon.log.expect(&format!("Discovered new port with GUID:{guid}")).expect("SUBNET UP");
        let after = ObservedSubnet::read(&fabric, "H1");
        after.assert_up(&fabric, Lmc(0));
        assert_eq!(after.lids, before.lids);
    }
    assert_sminfo(&fabric, "H6", "", fabric.port_guid("H0"), 0, MASTER);
    daemon.process.stop();
}

#[test]
fn a_rebooted_host_gets_its_lid_back() {
    reboot_a_host("");
}

#[test]
fn a_rebooted_host_gets_its_lid_back_from_a_single_thread() {
    reboot_a_host("-d1");
}

/// ibsim has no port events and its sysfs never changes, so only the sweep timer notices.
#[test]
fn the_sm_waits_for_its_own_link_and_carries_on() {
    let mut fabric = IbsimFabric::new(shapes::fat_tree2(4));
    let mut daemon = fabric.bring_up(Sm::Weftsm, "H0", "-s 1");
    let guid = fabric.port_guid("H0");
    let before = ObservedSubnet::read(&fabric, "H1");

    fabric.console("Unlink \"H0\"");
    daemon.log.expect("SM port is down");
    assert!(!ObservedSubnet::read(&fabric, "H1").lids.contains_key(&guid));
    fabric.console("ReLink \"H0\"");
    daemon.log.expect("SM port is up").expect("SUBNET UP");

    let after = ObservedSubnet::read(&fabric, "H1");
    after.assert_up(&fabric, Lmc(0));
    assert_eq!(after.lids, before.lids);
    // ReLink clears IsSM, and ibsim delivers no request to an SM whose port lacks IsSM.
    assert_sminfo(&fabric, "H7", "", guid, 0, MASTER);
    assert_eq!(daemon.log.count("SM port is down"), 1, "{}", daemon.log.text());
    daemon.process.stop();
}

//! Links that go down and come back.

use weft_fabric::shapes;
use weft_mad::Lmc;

use crate::bench::Bench;
use crate::survey::{MASTER, Survey, assert_sminfo};

/// `Clear` takes the host's link and its LID. Without a sweep timer, only the switch's trap can tell the manager.
fn reboot_a_host(flags: &str) {
    let mut bench = Bench::new(shapes::fat_tree2(4));
    let mut manager = bench.bring_up("H0", &format!("-s 0 {flags}"));
    let guid = bench.port_guid("H6");
    let before = Survey::take(&bench, "H1");

    for _ in 0..3 {
        bench.console("Clear \"H6\"");
        manager.log.expect(&format!("Removed port with GUID:{guid}")).expect("SUBNET UP");
        bench.console("ReLink \"H6\"");
        manager.log.expect(&format!("Discovered new port with GUID:{guid}")).expect("SUBNET UP");
        let after = Survey::take(&bench, "H1");
        after.assert_up(&bench, Lmc(0));
        assert_eq!(after.lids, before.lids);
    }
    assert_sminfo(&bench, "H6", "", bench.port_guid("H0"), 0, MASTER);
    manager.process.stop();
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
fn the_manager_waits_for_its_own_link_and_carries_on() {
    let mut bench = Bench::new(shapes::fat_tree2(4));
    let mut manager = bench.bring_up("H0", "-s 1");
    let guid = bench.port_guid("H0");
    let before = Survey::take(&bench, "H1");

    bench.console("Unlink \"H0\"");
    manager.log.expect("SM port is down");
    assert!(!Survey::take(&bench, "H1").lids.contains_key(&guid));
    bench.console("ReLink \"H0\"");
    manager.log.expect("SM port is up").expect("SUBNET UP");

    let after = Survey::take(&bench, "H1");
    after.assert_up(&bench, Lmc(0));
    assert_eq!(after.lids, before.lids);
    // ReLink clears IsSM, without which ibsim hands the manager no request.
    assert_sminfo(&bench, "H7", "", guid, 0, MASTER);
    assert_eq!(manager.log.count("SM port is down"), 1, "{}", manager.log.text());
    manager.process.stop();
}

//! The check that virtual ports are up.

use weft_sim::VPortQuirk;

use super::*;

#[track_caller]
fn assert_fault(harness: &Harness, expected: &str) {
    let fault = harness.sim.check_vports_up(harness.own, &[]).unwrap_err();
    assert!(fault.contains(expected), "{fault}");
}

#[test]
fn each_virtual_port_needs_a_routed_lid_of_its_own() {
    let harness = Harness::tree_up().with_vports();
    assert_eq!(harness.sim.check_vports_up(harness.own, &[]), Ok(()));
    let mut harness = harness.enabled();
    assert_fault(&harness, "virtual port 1 is Init");
    harness.sim.set_vport_quirk(harness.node("H7"), Some(VPortQuirk::IndexInLowBits));
    assert_eq!(harness.sim.check_vports_up(harness.own, &[]), Ok(()));
    harness.sim.set_vport_quirk(harness.node("H7"), None);

    harness.set_vport(1, ACTIVATE, 100);
    harness.set_vport(130, ACTIVATE, 100);
    assert_fault(&harness, "virtual port 130 shares LID");
    harness.set_vport(130, 0, 101);
    harness.route_vport(101);
    assert_fault(&harness, "leads LID");
    harness.route_vport(100);
    harness.sim.add_vport(harness.at(2), sharing(0xa3, 130)).unwrap();
    harness.set_vport(2, ACTIVATE, 0);
    assert_eq!(harness.sim.check_vports_up(harness.own, &[]), Ok(()));

    for guid in [0xa1, harness.sim.guids(harness.own)[0].0] {
        harness.sim.add_vport(harness.at(3), config(guid)).unwrap();
        assert_eq!(harness.sim.check_vports_up(harness.own, &[]), Ok(()));
        harness.set_vport(3, ACTIVATE, 102);
        assert_fault(&harness, "as is another port with its GUID");
        harness.sim.remove_vport(harness.at(3)).unwrap();
    }
}

//! `weft sim fault`, as the tools and the SMs see it.

use super::fabric::{SMALL_TREE, ServedFabric};
use crate::common::{Sm, TestFabric};

/// A directed route from H0 through its leaf S0 to H1.
const ASK_H1: &str = "smpquery -t 20 -D nodedesc 0,1,2";

fn h1_answers(fabric: &ServedFabric) -> bool {
    fabric.start_tool("H0", ASK_H1).finish().stdout.contains("H1")
}

#[test]
fn each_fault_hides_a_host_until_it_is_repaired() {
    let fabric = ServedFabric::shape(SMALL_TREE);
    for (fault, shown, repair) in [
        ("unplug S0:2", "Down   \"H1\"", "plug H1"),
        ("unplug S0", "\"S0\", switch with 0 of 4 links up", "plug S0"),
        ("power-off H1", "Off    \"H1\"", "power-on H1"),
        ("mute H1", "\"H1\", muted", "unmute H1"),
        ("busy H1 3600000", "\"H1\", busy", "busy H1 0"),
        ("loss 100", "Loss: 100%", "loss 0"),
    ] {
        fabric.fault(fault);
        assert!(!h1_answers(&fabric) && fabric.show().contains(shown), "after {fault}:\n{}", fabric.show());
        fabric.fault(repair);
        fabric.wait_for_output("H0", ASK_H1, "H1");
        assert!(!fabric.show().contains(shown), "after {repair}:\n{}", fabric.show());
    }
}

#[test]
fn loss_can_be_there_from_the_start() {
    assert!(!h1_answers(&ServedFabric::shape("tree2:4 --loss 100% --seed 7")));
}

#[test]
fn a_trap_makes_each_sm_route_around_a_lost_spine() {
    for sm in [Sm::OpenSm, Sm::Weftsm] {
        let fabric = ServedFabric::shape(SMALL_TREE);
        let _daemon = fabric.bring_up(sm, "H0", "-s 0");
        assert!(fabric.tool("H0", "ibroute -D 0,1").contains(" 003 : "));
        fabric.fault("power-off S4");
        fabric.wait_for_output("H0", "ibroute -D 0,1", "13 valid lids dumped");
        assert!(!fabric.tool("H0", "ibroute -D 0,1").contains(" 003 : "), "{sm:?}");
    }
}

#[test]
fn a_rebooted_host_is_configured_again() {
    let fabric = ServedFabric::shape(SMALL_TREE);
    fabric.bring_up(Sm::Weftsm, "H0", "").process.stop();
    let before = fabric.tool("H5", "ibstat");
    fabric.fault("reboot H5");
    assert!(fabric.tool("H5", "ibstat").contains("Base lid: 0\n"));
    let _daemon = fabric.bring_up(Sm::Weftsm, "H0", "");
    assert_eq!(fabric.tool("H5", "ibstat"), before);
}

#[test]
fn weftsm_outlives_a_reload_of_its_driver() {
    let fabric = ServedFabric::shape(SMALL_TREE);
    let _daemon = fabric.bring_up(Sm::Weftsm, "H0", "");
    fabric.fault("reload-driver H0");
    fabric.wait_for_output("H0", "ibstat", "State: Active");
    fabric.wait_for_output("H7", "sminfo", "SMINFO_MASTER");
}

#[test]
fn a_cable_can_be_moved_or_narrowed_and_a_switch_replaced() {
    let fabric = ServedFabric::shape(SMALL_TREE);
    let guid_of_spine =
        || fabric.tool("H0", "smpquery -D nodeinfo 0,1,3").split_once("\nGuid:").unwrap().1[..50].to_owned();
    let old = guid_of_spine();
    fabric.fault("replace S4");
    assert!(guid_of_spine() != old && fabric.tool("H0", "smpquery -D nodedesc 0,1,3").contains("S4"));

    fabric.fault("rate H0 1xEDR");
    assert!(fabric.tool("H0", "ibstat").contains("Rate: 25\n"));
    fabric.fault("rate S0:1 4xHDR");
    assert!(fabric.tool("H0", "ibstat").contains("Rate: 200\n"));

    fabric.sandbox.weft("sim fault move S1:1 S0:2").assert_weft_refused(&["has a cable already"]);
    fabric.fault("unplug H1");
    fabric.fault("move S1:1 S0:2");
    assert!(fabric.tool("H0", ASK_H1).contains("H2"));
}

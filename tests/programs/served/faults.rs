//! `weft sim fault`, as the tools and the managers see it.

use crate::bench::{Bench, SMALL_TREE, Sm};

/// From H0, through its leaf S0, to H1.
const ASK_H1: &str = "smpquery -t 20 -D nodedesc 0,1,2";

fn h1_answers(bench: &Bench) -> bool {
    bench.attach("H0", ASK_H1).finish().stdout.contains("H1")
}

#[test]
fn each_fault_hides_a_host_until_it_is_mended() {
    let bench = Bench::shape(SMALL_TREE);
    for (fault, shown, mend) in [
        ("unplug S0:2", "Down   \"H1\"", "plug H1"),
        ("unplug S0", "\"S0\", switch with 0 of 4 links up", "plug S0"),
        ("power-off H1", "Off    \"H1\"", "power-on H1"),
        ("mute H1", "\"H1\", muted", "unmute H1"),
        ("busy H1 3600000", "\"H1\", busy", "busy H1 0"),
        ("loss 100", "Loss: 100%", "loss 0"),
    ] {
        bench.fault(fault);
        assert!(!h1_answers(&bench) && bench.show().contains(shown), "after {fault}:\n{}", bench.show());
        bench.fault(mend);
        bench.wait_for("H0", ASK_H1, "H1");
        assert!(!bench.show().contains(shown), "after {mend}:\n{}", bench.show());
    }
}

#[test]
fn loss_can_be_there_from_the_start() {
    assert!(!h1_answers(&Bench::shape("tree2:4 --loss 100% --seed 7")));
}

#[test]
fn a_trap_makes_each_manager_route_around_a_lost_spine() {
    for sm in [Sm::OpenSm, Sm::Weftsm] {
        let bench = Bench::shape(SMALL_TREE);
        let _manager = bench.bring_up(sm, "H0", "-s 0");
        assert!(bench.tool("H0", "ibroute -D 0,1").contains(" 003 : "));
        bench.fault("power-off S4");
        bench.wait_for("H0", "ibroute -D 0,1", "13 valid lids dumped");
        assert!(!bench.tool("H0", "ibroute -D 0,1").contains(" 003 : "), "{sm:?}");
    }
}

#[test]
fn a_rebooted_host_is_configured_again() {
    let bench = Bench::shape(SMALL_TREE);
    bench.bring_up(Sm::Weftsm, "H0", "").process.stop();
    let before = bench.tool("H5", "ibstat");
    bench.fault("reboot H5");
    assert!(bench.tool("H5", "ibstat").contains("Base lid: 0\n"));
    let _manager = bench.bring_up(Sm::Weftsm, "H0", "");
    assert_eq!(bench.tool("H5", "ibstat"), before);
}

#[test]
fn weftsm_outlives_a_reload_of_its_driver() {
    let bench = Bench::shape(SMALL_TREE);
    let _manager = bench.bring_up(Sm::Weftsm, "H0", "");
    bench.fault("reload-driver H0");
    bench.wait_for("H0", "ibstat", "State: Active");
    bench.wait_for("H7", "sminfo", "SMINFO_MASTER");
}

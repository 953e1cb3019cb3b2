//! Starts, exits and their statuses. ibsim's preload crashes a program that closes its port with a MAD still due.

use weft_fabric::shapes;
use weft_mad::{Lid, Lmc};

use crate::bench::Bench;
use crate::common::Background;
use crate::survey::{MASTER, Survey, assert_sminfo, smpquery};

/// More than the ten clients that ibsim has room for, so a start also fails if exits leave their place taken.
const RESTARTS: usize = 12;
const IS_SM: u32 = 0x2;

#[test]
fn each_run_with_once_exits_with_0_and_leaves_the_subnet_as_it_was() {
    let bench = Bench::new(shapes::fat_tree2(4));
    bench.weftsm("H0", "-o").process.finish().success();
    let first = Survey::take(&bench, "H1");
    first.assert_up(&bench, Lmc(0));
    for flags in ["-o", "-o -d1"].repeat(RESTARTS / 2) {
        let manager = bench.weftsm("H0", flags);
        manager.process.finish().success();
        assert_eq!(manager.log.count("SUBNET UP"), 1);
    }
    assert_eq!(Survey::take(&bench, "H1"), first);
}

#[test]
fn sigterm_gives_status_0_and_clears_is_sm_at_any_stage() {
    let bench = Bench::new(shapes::fat_tree3(8));
    let stages = ["Entering DISCOVERING state", "Entering MASTER state", "SUBNET UP"];
    for (stage, flags) in stages.into_iter().cycle().zip(["-r", "-r -d1"].repeat(RESTARTS / 2)) {
        let mut manager = bench.weftsm("H0", flags);
        manager.log.expect(stage);
        manager.process.stop();
        let capabilities = smpquery(&bench, "H0", "-D portinfo 0 1", "CapMask");
        assert_eq!(u32::from_str_radix(&capabilities[2..], 16).unwrap() & IS_SM, 0, "after {stage} with {flags}");
    }
    Survey::take(&bench, "H1").assert_up(&bench, Lmc(0));
}

#[test]
fn a_start_in_the_background_brings_the_subnet_up() {
    let bench = Bench::new(shapes::fat_tree2(4));
    let daemon = Background::at(bench.folder_of("H0").join("pid"));
    let mut manager = bench.weftsm("H0", "-B --pidfile pid");
    manager.process.finish().success();
    manager.log.expect("SUBNET UP");
    Survey::take(&bench, "H1").assert_up(&bench, Lmc(0));
    assert_sminfo(&bench, "H1", "", bench.port_guid("H0"), 0, MASTER);
    daemon.stop();
}

#[test]
fn a_start_in_the_background_on_an_unknown_port_fails_and_writes_nothing() {
    let bench = Bench::new(shapes::fat_tree2(4));
    let daemon = Background::at(bench.folder_of("H0").join("pid"));
    let (own, foreign) = (bench.port_guid("H0"), bench.port_guid("H1"));
    let finished = bench.weftsm("H0", &format!("-B --pidfile pid -g {foreign}")).process.finish();
    let choices = format!("the choices for -g are ibsim0 port 1 (GUID {own})");
    finished.assert_refused(1, &[&format!("no local port has the GUID {foreign}"), &choices]);
    assert_eq!(daemon.pid(), None);
    let lids = Survey::take(&bench, "H1").lids;
    assert_eq!(lids.values().filter(|&&lid| lid == Lid::UNASSIGNED).count(), bench.topology.end_ports().count());
}

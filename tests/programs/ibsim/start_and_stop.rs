//! Starts, exits and their statuses. ibsim's preload crashes a program that closes its port with a MAD still due.

use weft_fabric::shapes;
use weft_mad::{Lid, Lmc};

use super::fabric::IbsimFabric;
use super::observed::ObservedSubnet;
use crate::common::tools::{MASTER, assert_sminfo, smpquery};
use crate::common::{Background, Sm, TestFabric};

/// More than ibsim's limit of ten clients, so a start also fails if the earlier exits did not free their slots.
const RESTARTS: usize = 12;
const IS_SM: u32 = 0x2;

#[test]
fn each_run_with_once_exits_with_0_and_leaves_the_subnet_as_it_was() {
    let fabric = IbsimFabric::new(shapes::fat_tree2(4));
    fabric.start(Sm::Weftsm, "H0", "-o").process.finish().success();
    let first = ObservedSubnet::read(&fabric, "H1");
    first.assert_up(&fabric, Lmc(0));
    for flags in ["-o", "-o -d1"].repeat(RESTARTS / 2) {
        let daemon = fabric.start(Sm::Weftsm, "H0", flags);
        daemon.process.finish().success();
        assert_eq!(daemon.log.count("SUBNET UP"), 1);
    }
    assert_eq!(ObservedSubnet::read(&fabric, "H1"), first);
}

#[test]
fn sigterm_gives_status_0_and_clears_is_sm_at_any_stage() {
    let fabric = IbsimFabric::new(shapes::fat_tree3(8));
    let stages = ["Entering DISCOVERING state", "Entering MASTER state", "SUBNET UP"];
    for (stage, flags) in stages.into_iter().cycle().zip(["-r", "-r -d1"].repeat(RESTARTS / 2)) {
        let mut daemon = fabric.start(Sm::Weftsm, "H0", flags);
        daemon.log.expect(stage);
        daemon.process.stop();
        let capabilities = smpquery(&fabric, "H0", "-D portinfo 0 1", "CapMask");
        assert_eq!(u32::from_str_radix(&capabilities[2..], 16).unwrap() & IS_SM, 0, "after {stage} with {flags}");
    }
    ObservedSubnet::read(&fabric, "H1").assert_up(&fabric, Lmc(0));
}

#[test]
fn a_start_in_the_background_brings_the_subnet_up() {
    let fabric = IbsimFabric::new(shapes::fat_tree2(4));
    let background = Background::at(fabric.folder_of("H0").join("pid"));
    let mut daemon = fabric.start(Sm::Weftsm, "H0", "-B --pidfile pid");
    daemon.process.finish().success();
    daemon.log.expect("SUBNET UP");
    ObservedSubnet::read(&fabric, "H1").assert_up(&fabric, Lmc(0));
    assert_sminfo(&fabric, "H1", "", fabric.port_guid("H0"), 0, MASTER);
    background.stop();
}

#[test]
fn a_start_in_the_background_on_an_unknown_port_fails_and_writes_nothing() {
    let fabric = IbsimFabric::new(shapes::fat_tree2(4));
    let background = Background::at(fabric.folder_of("H0").join("pid"));
    let own = fabric.port_guid("H0");
    let foreign = fabric.port_guid("H1");
    let finished = fabric.start(Sm::Weftsm, "H0", &format!("-B --pidfile pid -g {foreign}")).process.finish();
    let choices = format!("the choices for -g are ibsim0 port 1 (GUID {own})");
    finished.assert_weftsm_refused(1, &[&format!("no local port has the GUID {foreign}"), &choices]);
    assert_eq!(background.pid(), None);
    let lids = ObservedSubnet::read(&fabric, "H1").lids;
    assert_eq!(lids.values().filter(|&&lid| lid == Lid::UNASSIGNED).count(), fabric.topology.end_ports().count());
}

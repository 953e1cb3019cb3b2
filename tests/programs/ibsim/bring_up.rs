//! A cold subnet comes up, whatever its shape and wherever the SM runs.

use weft_fabric::shapes;
use weft_mad::Lmc;

use super::fabric::IbsimFabric;
use super::observed::ObservedSubnet;
use crate::common::tools::{MASTER, assert_sminfo, smpquery};
use crate::common::{Log, Sm, TestFabric};

#[test]
fn each_engine_brings_up_trees_and_a_torus() {
    for flags in ["-R minhop", "-R updn", "-R auto", "-d1"] {
        for topology in [shapes::fat_tree2(8), shapes::fat_tree3(4), shapes::torus(&[3, 4], 2)] {
            let fabric = IbsimFabric::new(topology);
            let daemon = fabric.bring_up(Sm::Weftsm, "H0", flags);
            ObservedSubnet::read(&fabric, "H5").assert_up(&fabric, Lmc(0));
            let warnings = daemon.log.count(" 0x01 -> The routes of minhop can deadlock");
            assert_eq!(daemon.log.count(" 0x01 -> "), warnings, "{}", daemon.log.text());
            daemon.process.stop();
        }
    }
}

#[test]
fn lfts_of_several_blocks_are_written_in_full() {
    let fabric = IbsimFabric::new(shapes::fat_tree2(16));
    fabric.start(Sm::Weftsm, "H0", "-o").process.finish().success();
    let observed = ObservedSubnet::read(&fabric, "H100");
    assert!(observed.lids.len() > 2 * 64);
    observed.assert_up(&fabric, Lmc(0));
}

#[test]
fn sminfo_finds_the_master_by_lid_and_by_directed_route() {
    let fabric = IbsimFabric::new(shapes::fat_tree2(4));
    let daemon = fabric.bring_up(Sm::Weftsm, "H0", "-p 9");
    let guid = fabric.port_guid("H0");
    let route = ObservedSubnet::read(&fabric, "H7").directed_route(fabric.port_guid("H7"), guid);
    assert_sminfo(&fabric, "H7", "", guid, 9, MASTER);
    assert_sminfo(&fabric, "H7", &format!("-D {route}"), guid, 9, MASTER);
    daemon.process.stop();
}

#[test]
fn the_sm_may_run_on_a_switch() {
    let fabric = IbsimFabric::new(shapes::fat_tree2(4));
    let daemon = fabric.bring_up(Sm::Weftsm, "S4", "");
    ObservedSubnet::read(&fabric, "H1").assert_up(&fabric, Lmc(0));
    assert_sminfo(&fabric, "H1", "", fabric.port_guid("S4"), 0, MASTER);
    daemon.process.stop();
}

#[test]
fn two_hcas_need_no_switch() {
    let fabric = IbsimFabric::new(shapes::back_to_back());
    let daemon = fabric.bring_up(Sm::Weftsm, "H0", "");
    ObservedSubnet::read(&fabric, "H1").assert_up(&fabric, Lmc(0));
    assert_sminfo(&fabric, "H1", "", fabric.port_guid("H0"), 0, MASTER);
    daemon.process.stop();
}

#[test]
fn with_lmc_each_of_a_ports_lids_leads_to_it() {
    let fabric = IbsimFabric::new(shapes::fat_tree2(4));
    let daemon = fabric.bring_up(Sm::Weftsm, "H0", "-l 2");
    let observed = ObservedSubnet::read(&fabric, "H1");
    observed.assert_up(&fabric, Lmc(2));
    let guid = fabric.port_guid("H7");
    let base = observed.lids[&guid].0;
    assert_eq!(smpquery(&fabric, "H1", &format!("portinfo {base} 1"), "LMC"), "2");
    for lid in base..base + 4 {
        assert_eq!(smpquery(&fabric, "H1", &format!("nodeinfo {lid}"), "PortGuid"), guid.to_string());
    }
    daemon.process.stop();
}

/// In 2006, `-u` was the flag for Up/Down. Today's OpenSM would take the `-f` after it for the name of a file.
#[test]
fn the_command_line_of_2006_does_what_it_did() {
    let fabric = IbsimFabric::new(shapes::fat_tree2(4));
    let guid = fabric.port_guid("H0");
    let daemon = fabric.start(Sm::Weftsm, "H0", &format!("-g {guid} -p 13 -s 10 -u -f opensm1.log"));
    let mut log = Log::at(fabric.folder_of("H0").join("opensm1.log"));
    log.expect("Entering MASTER state").expect("updn tables configured on all switches").expect("SUBNET UP");
    ObservedSubnet::read(&fabric, "H1").assert_up(&fabric, Lmc(0));
    assert_sminfo(&fabric, "H1", "", guid, 13, MASTER);
    daemon.process.stop();
}

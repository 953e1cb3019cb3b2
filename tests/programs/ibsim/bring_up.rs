//! A cold subnet comes up, whatever its shape and wherever the manager sits.

use weft_fabric::shapes;
use weft_mad::Lmc;

use crate::bench::Bench;
use crate::common::Log;
use crate::survey::{MASTER, Survey, assert_sminfo, smpquery};

#[test]
fn each_engine_brings_up_trees_and_a_torus() {
    for flags in ["-R minhop", "-R updn", "-R auto", "-d1"] {
        for topology in [shapes::fat_tree2(8), shapes::fat_tree3(4), shapes::torus(&[3, 4], 2)] {
            let bench = Bench::new(topology);
            let manager = bench.bring_up("H0", flags);
            Survey::take(&bench, "H5").assert_up(&bench, Lmc(0));
            let warnings = manager.log.count(" 0x01 -> The routes of minhop can deadlock");
            assert_eq!(manager.log.count(" 0x01 -> "), warnings, "{}", manager.log.text());
            manager.process.stop();
        }
    }
}

#[test]
fn tables_of_several_blocks_are_written_in_full() {
    let bench = Bench::new(shapes::fat_tree2(16));
    bench.weftsm("H0", "-o").process.finish().success();
    let survey = Survey::take(&bench, "H100");
    assert!(survey.lids.len() > 2 * 64);
    survey.assert_up(&bench, Lmc(0));
}

#[test]
fn sminfo_finds_the_master_by_lid_and_by_directed_route() {
    let bench = Bench::new(shapes::fat_tree2(4));
    let manager = bench.bring_up("H0", "-p 9");
    let guid = bench.port_guid("H0");
    let route = Survey::take(&bench, "H7").directed_route(bench.port_guid("H7"), guid);
    assert_sminfo(&bench, "H7", "", guid, 9, MASTER);
    assert_sminfo(&bench, "H7", &format!("-D {route}"), guid, 9, MASTER);
    manager.process.stop();
}

#[test]
fn the_manager_may_run_on_a_switch() {
    let bench = Bench::new(shapes::fat_tree2(4));
    let manager = bench.bring_up("S4", "");
    Survey::take(&bench, "H1").assert_up(&bench, Lmc(0));
    assert_sminfo(&bench, "H1", "", bench.port_guid("S4"), 0, MASTER);
    manager.process.stop();
}

#[test]
fn two_hosts_need_no_switch() {
    let bench = Bench::new(shapes::back_to_back());
    let manager = bench.bring_up("H0", "");
    Survey::take(&bench, "H1").assert_up(&bench, Lmc(0));
    assert_sminfo(&bench, "H1", "", bench.port_guid("H0"), 0, MASTER);
    manager.process.stop();
}

#[test]
fn with_lmc_each_of_a_ports_lids_leads_to_it() {
    let bench = Bench::new(shapes::fat_tree2(4));
    let manager = bench.bring_up("H0", "-l 2");
    let survey = Survey::take(&bench, "H1");
    survey.assert_up(&bench, Lmc(2));
    let guid = bench.port_guid("H7");
    let base = survey.lids[&guid].0;
    assert_eq!(smpquery(&bench, "H1", &format!("portinfo {base} 1"), "LMC"), "2");
    for lid in base..base + 4 {
        assert_eq!(smpquery(&bench, "H1", &format!("nodeinfo {lid}"), "PortGuid"), guid.to_string());
    }
    manager.process.stop();
}

/// `-u` was the flag for Up/Down then. Today's OpenSM would take `-f` for the name of a file.
#[test]
fn the_command_line_of_2006_does_what_it_did() {
    let bench = Bench::new(shapes::fat_tree2(4));
    let guid = bench.port_guid("H0");
    let manager = bench.weftsm("H0", &format!("-g {guid} -p 13 -s 10 -u -f opensm1.log"));
    let mut log = Log::at(bench.folder_of("H0").join("opensm1.log"));
    log.expect("Entering MASTER state").expect("updn tables configured on all switches").expect("SUBNET UP");
    Survey::take(&bench, "H1").assert_up(&bench, Lmc(0));
    assert_sminfo(&bench, "H1", "", guid, 13, MASTER);
    manager.process.stop();
}

//! When the rounds of counter reads run, what they cost, and what they log.

use weft_fabric::shapes;
use weft_mad::SmState;
use weft_mad::pm::Counter::*;
use weft_sim::PmaFault;

use super::{PMAS, PORTS, PerfMgrWorld};
use crate::harness::{AT_ONCE, SECOND, World, settings};

#[test]
fn the_first_round_follows_the_first_sweep_and_the_others_keep_their_interval() {
    let mut world = PerfMgrWorld::new("perfmgr_sweep_time_s 30");
    assert!(world.run_until_round_ends(SECOND));
    let first = world.perfmgr.report();
    assert_eq!((first.current().count(), world.sent.len()), (PORTS, PMAS + 2 * PORTS));
    assert!(!world.run_until_round_ends(29 * SECOND) && world.sent.len() == PMAS + 2 * PORTS);
    assert!(world.run_until_round_ends(2 * SECOND));
    assert_eq!(world.perfmgr.report().ended_at - first.ended_at, 30 * SECOND);
}

#[test]
fn the_settings_narrow_a_round() {
    for (lines, ports, mads, window) in [
        ("perfmgr_ignore_cas TRUE", PORTS - 32, 12 + 2 * (PORTS - 32), 12),
        ("perfmgr_query_cpi FALSE", PORTS, PORTS, PMAS),
        ("perfmgr_max_outstanding_queries 3", PORTS, PMAS + 2 * PORTS, 3),
    ] {
        let mut world = PerfMgrWorld::new(lines);
        assert_eq!(
            (world.run_round().current().count(), world.sent.len(), world.most_outstanding),
            (ports, mads, window)
        );
    }
}

#[test]
fn a_round_waits_for_a_sweep_but_not_for_ever() {
    let mut world = PerfMgrWorld::new("");
    world.run_round();
    for sweep_ends in [true, false] {
        let now = world.now();
        world.sent.clear();
        world.perfmgr.request_round();
        world.perfmgr.note_sweep(true, now);
        assert!(!world.run_until_round_ends(9 * SECOND) && world.sent.is_empty());
        world.perfmgr.note_sweep(!sweep_ends, now + 9 * SECOND);
        assert_eq!(world.run_until_round_ends(SECOND / 2), sweep_ends);
        assert!(sweep_ends || world.run_until_round_ends(SECOND));
        assert_eq!(world.perfmgr.report().current().count(), PORTS);
    }
}

#[test]
fn the_window_has_a_ceiling() {
    let world = World::new(shapes::fat_tree2(12), 1);
    let mut world = PerfMgrWorld::on(world, "H0", Default::default());
    world.run_round();
    assert_eq!(world.most_outstanding, 64);
}

#[test]
fn only_a_master_asks_and_its_totals_outlast_its_term() {
    let mut world = PerfMgrWorld::new("perfmgr_sweep_time_s 15");
    world.add_events("H5", 1, PortRcvErrors, 3);
    world.run_round();
    world.start("H1", settings("sm_priority 9"));
    assert!(world.run_until(10 * SECOND, |world| world.sms[0].state() == SmState::Standby));
    world.add_events("H5", 1, PortRcvErrors, 4);
    world.sent.clear();
    assert!(!world.run_until_round_ends(20 * SECOND) && world.sent.is_empty());

    world.kill(1);
    assert!(world.run_until_round_ends(10 * SECOND));
    assert_eq!(world.tally("H5", 1, PortRcvErrors).total, 7);
}

#[test]
fn a_round_ends_when_the_sms_link_goes_down_and_loses_no_total_and_logs_no_pma() {
    let mut world = PerfMgrWorld::new("perfmgr_max_outstanding_queries 1");
    world.add_events("H5", 1, PortRcvErrors, 3);
    world.run_round();
    world.perfmgr.request_round();
    while world.perfmgr.outstanding().is_none() {
        world.run_until_round_ends(SECOND / 1000);
    }
    world.with_port("H0", 1, |fabric, port| fabric.unplug(port));
    assert!(!world.run_until_round_ends(20 * SECOND) && world.perfmgr.outstanding().is_none());
    world.with_port("H0", 1, |fabric, port| fabric.plug(port));
    assert!(world.run_until_round_ends(20 * SECOND));
    assert_eq!((world.tally("H5", 1, PortRcvErrors).total, world.perfmgr_log.count("8501")), (3, 0));
}

#[test]
fn an_hca_that_leaves_while_it_is_read_is_not_logged_as_silent() {
    let mut world = PerfMgrWorld::new("");
    world.set_fault("H5", Some(PmaFault::Silent));
    assert!(!world.run_until_round_ends(3 * AT_ONCE));
    world.with_node("H5", |fabric, node| fabric.power_off(node));
    assert!(world.run_until_round_ends(SECOND));
    assert_eq!(world.perfmgr_log.lines(), [""; 0]);
}

#[test]
fn each_rise_is_logged_as_opensm_logs_it() {
    let waits = "perfmgr_xmit_wait_log TRUE;perfmgr_xmit_wait_threshold";
    for (lines, codes) in [
        (String::new(), &["5431", "543C"][..]),
        (format!("{waits} 70000"), &["5431", "543C", "543D"]),
        (format!("{waits} 70001"), &["5431", "543C"]),
        (format!("{waits} 1;perfmgr_log_errors FALSE"), &[]),
    ] {
        let mut world = PerfMgrWorld::new(&lines);
        world.run_round();
        for (counter, events) in [(SymbolErrorCounter, 5), (VL15Dropped, 1), (PortXmitWait, 70_000), (PortRcvPkts, 9)] {
            world.add_events("S1", 2, counter, events);
        }
        for _ in 0..2 {
            world.run_round();
        }
        let perfmgr_log = world.perfmgr_log.lines();
        assert_eq!(perfmgr_log.iter().map(|line| &line[4..8]).collect::<Vec<_>>(), codes);
        let switch = world.key("S1", 2).guid.0;
        let host = world.key("H5", 1).guid.0;
        let line = format!(
            "ERR 5431: SymbolErrorCounter : 5 : node \"S1\" (NodeGUID: {switch:#x}) : port 2 \
             connected to \"H5\" (NodeGUID: {host:#x}) : port 1"
        );
        assert!(perfmgr_log.first().is_none_or(|first| *first == line), "{perfmgr_log:?}");
    }
}

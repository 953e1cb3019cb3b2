//! When rounds run, what they cost, and what they tell.

use weft_fabric::shapes;
use weft_mad::SmState;
use weft_mad::pm::Counter::*;
use weft_sim::AgentFault;

use super::{AGENTS, Bench, PORTS};
use crate::policy::settings;
use crate::world::{AT_ONCE, SECOND, World};

#[test]
fn the_first_round_follows_the_first_sweep_and_the_others_keep_their_interval() {
    let mut bench = Bench::new("perfmgr_sweep_time_s 30");
    assert!(bench.run(SECOND));
    let first = bench.reader.report();
    assert_eq!((first.current().count(), bench.sent.len()), (PORTS, AGENTS + 2 * PORTS));
    assert!(!bench.run(29 * SECOND) && bench.sent.len() == AGENTS + 2 * PORTS);
    assert!(bench.run(2 * SECOND));
    assert_eq!(bench.reader.report().ended_at - first.ended_at, 30 * SECOND);
}

#[test]
fn the_settings_narrow_a_round() {
    for (lines, ports, mads, window) in [
        ("perfmgr_ignore_cas TRUE", PORTS - 32, 12 + 2 * (PORTS - 32), 12),
        ("perfmgr_query_cpi FALSE", PORTS, PORTS, AGENTS),
        ("perfmgr_max_outstanding_queries 3", PORTS, AGENTS + 2 * PORTS, 3),
    ] {
        let mut bench = Bench::new(lines);
        assert_eq!((bench.read().current().count(), bench.sent.len(), bench.most_outstanding), (ports, mads, window));
    }
}

#[test]
fn a_round_makes_way_for_a_sweep_but_not_for_ever() {
    let mut bench = Bench::new("");
    bench.read();
    for rests in [true, false] {
        let now = bench.now();
        bench.sent.clear();
        bench.reader.hasten();
        bench.reader.note_sweep(true, now);
        assert!(!bench.run(9 * SECOND) && bench.sent.is_empty());
        bench.reader.note_sweep(!rests, now + 9 * SECOND);
        assert_eq!(bench.run(SECOND / 2), rests);
        assert!(rests || bench.run(SECOND));
        assert_eq!(bench.reader.report().current().count(), PORTS);
    }
}

#[test]
fn the_window_has_a_ceiling() {
    let world = World::new(shapes::fat_tree2(12), 1);
    let mut bench = Bench::on(world, "H0", Default::default());
    bench.read();
    assert_eq!(bench.most_outstanding, 64);
}

#[test]
fn only_a_master_asks_and_its_totals_outlast_its_term() {
    let mut bench = Bench::new("perfmgr_sweep_time_s 15");
    bench.count("H5", 1, PortRcvErrors, 3);
    bench.read();
    bench.start("H1", settings("sm_priority 9"));
    assert!(bench.run_until(10 * SECOND, |world| world.managers[0].state() == SmState::Standby));
    bench.count("H5", 1, PortRcvErrors, 4);
    bench.sent.clear();
    assert!(!bench.run(20 * SECOND) && bench.sent.is_empty());

    bench.kill(1);
    assert!(bench.run(10 * SECOND));
    assert_eq!(bench.tally("H5", 1, PortRcvErrors).total, 7);
}

#[test]
fn a_round_ends_with_the_managers_link_and_nothing_is_forgotten_or_blamed() {
    let mut bench = Bench::new("perfmgr_max_outstanding_queries 1");
    bench.count("H5", 1, PortRcvErrors, 3);
    bench.read();
    bench.reader.hasten();
    while bench.reader.outstanding().is_none() {
        bench.run(SECOND / 1000);
    }
    bench.with_port("H0", 1, |fabric, port| fabric.unplug(port));
    assert!(!bench.run(20 * SECOND) && bench.reader.outstanding().is_none());
    bench.with_port("H0", 1, |fabric, port| fabric.plug(port));
    assert!(bench.run(20 * SECOND));
    assert_eq!((bench.tally("H5", 1, PortRcvErrors).total, bench.told.count("8501")), (3, 0));
}

#[test]
fn a_host_that_leaves_during_its_visit_is_not_called_silent() {
    let mut bench = Bench::new("");
    bench.set_fault("H5", Some(AgentFault::Silent));
    assert!(!bench.run(3 * AT_ONCE));
    bench.with_node("H5", |fabric, node| fabric.power_off(node));
    assert!(bench.run(SECOND));
    assert_eq!(bench.told.lines(), [""; 0]);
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
        let mut bench = Bench::new(&lines);
        bench.read();
        for (counter, events) in [(SymbolErrorCounter, 5), (VL15Dropped, 1), (PortXmitWait, 70_000), (PortRcvPkts, 9)] {
            bench.count("S1", 2, counter, events);
        }
        (0..2).for_each(|_| _ = bench.read());
        let told = bench.told.lines();
        assert_eq!(told.iter().map(|line| &line[4..8]).collect::<Vec<_>>(), codes);
        let (switch, host) = (bench.key("S1", 2).guid.0, bench.key("H5", 1).guid.0);
        let line = format!(
            "ERR 5431: SymbolErrorCounter : 5 : node \"S1\" (NodeGUID: {switch:#x}) : port 2 \
             connected to \"H5\" (NodeGUID: {host:#x}) : port 1"
        );
        assert!(told.first().is_none_or(|first| *first == line), "{told:?}");
    }
}

#[test]
fn a_link_has_one_onset_for_each_spell_of_errors_at_either_end() {
    let mut bench = Bench::new("");
    bench.count("S1", 5, SymbolErrorCounter, 9);
    assert_eq!(bench.read().onsets, []);
    let mut onsets_after = |quiet_rounds: usize, ends: &[(&str, u8)]| {
        (0..quiet_rounds).for_each(|_| assert_eq!(bench.read().onsets, []));
        ends.iter().for_each(|&(name, number)| bench.count(name, number, PortRcvErrors, 1));
        bench.read().onsets.len()
    };
    let (host, switch) = (("H5", 1), ("S1", 2));
    let onsets = [(0, &[host, switch][..]), (0, &[host]), (19, &[switch]), (20, &[host])];
    assert_eq!(onsets.map(|(quiet_rounds, ends)| onsets_after(quiet_rounds, ends)), [1, 0, 0, 1]);
}

//! The performance manager on ibsim's agents, with `perfquery` as the other reader.

#[path = "../common/perfquery.rs"]
mod perfquery;

use serde_json::Value;
use weft_fabric::shapes;
use weft_mad::pm::Counter::{self, *};

use crate::bench::Bench;
use crate::common::eventually;

/// Each with its own value. The first is over half of its range, and so is cleared.
const ERRORS: [(Counter, &str, u64); 13] = [
    (SymbolErrorCounter, "symbol_errors", 40_000),
    (LinkErrorRecoveryCounter, "link_error_recoveries", 21),
    (LinkDownedCounter, "link_downs", 22),
    (PortRcvErrors, "receive_errors", 2300),
    (PortRcvRemotePhysicalErrors, "receive_remote_physical_errors", 2400),
    (PortRcvSwitchRelayErrors, "receive_switch_relay_errors", 2500),
    (PortXmitDiscards, "transmit_discards", 2600),
    (PortXmitConstraintErrors, "transmit_constraint_errors", 27),
    (PortRcvConstraintErrors, "receive_constraint_errors", 28),
    (LocalLinkIntegrityErrors, "local_link_integrity_errors", 5),
    (ExcessiveBufferOverrunErrors, "excessive_buffer_overruns", 6),
    (VL15Dropped, "vl15_drops", 2900),
    (PortXmitWait, "transmit_wait_ticks", 3_000_000),
];

fn counters(bench: &Bench, name: &str) -> Value {
    serde_json::from_str(&bench.weft("H0", &format!("counters {name} --json")).finish().success()).unwrap()
}

#[test]
fn the_totals_agree_with_perfquery_and_outlast_its_reset() {
    let mut bench = Bench::new(shapes::fat_tree2(4));
    for (counter, _, value) in ERRORS {
        bench.console(&format!("PerformanceSet \"S1\"[2] PortCounters.{counter}={value}"));
    }
    bench.console("PerformanceSet \"S1\"[2] PortCountersExtended.PortXmitData=5000000000");
    let mut manager = bench.bring_up("H0", "--perfmgr --perfmgr_sweep_time_s 1");
    let switch = bench.port_guid("S1");
    let query = |bench: &Bench, flags| perfquery::parse(&bench.tool("H1", &format!("perfquery {flags} -G {switch} 2")));

    let list = counters(&bench, "S1:2");
    let (totals, shown) = (&list["ports"][0]["totals"], query(&bench, ""));
    for (counter, name, value) in ERRORS {
        let left = if counter == SymbolErrorCounter { 0 } else { value };
        assert_eq!((&totals[name], shown[&counter]), (&value.into(), left), "{counter}");
    }
    // ibsim counts the MADs themselves as traffic.
    let sent = totals["transmit_bytes"].as_u64().unwrap();
    assert!((4 * 5_000_000_000..=4 * query(&bench, "-x")[&PortXmitData]).contains(&sent), "{sent}");

    query(&bench, "-R");
    bench.console("PerformanceSet \"S1\"[2] PortCounters.PortRcvErrors=7");
    manager.log.expect("ERR 5434: PortRcvErrors : 7 : node \"S1\"");
    let has_grown = || (counters(&bench, "S1:2")["ports"][0]["totals"]["receive_errors"] == 2307).then_some(());
    assert!(eventually(has_grown).is_some());
    assert_eq!(counters(&bench, "S1:2")["ports"][0]["totals"]["symbol_errors"], 40_000);
    assert_eq!(manager.log.count("ERR "), 1, "{}", manager.log.text());
    manager.process.stop();
}

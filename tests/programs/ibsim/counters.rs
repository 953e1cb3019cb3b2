//! The performance manager on ibsim's PMAs, compared with `perfquery`.

use serde_json::Value;
use weft_fabric::shapes;
use weft_mad::pm::Counter::{self, *};

use super::fabric::IbsimFabric;
use crate::common::tools::perfquery;
use crate::common::{Sm, TestFabric, wait_until};

/// Each error counter, its JSON name and a distinct value. The first value is over half of the counter's range, so
/// weftsm clears that counter.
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

fn counters(fabric: &IbsimFabric, name: &str) -> Value {
    fabric.weft("H0", &format!("counters {name} --json")).success_json()
}

#[test]
fn the_totals_agree_with_perfquery_and_outlast_its_reset() {
    let mut fabric = IbsimFabric::new(shapes::fat_tree2(4));
    for (counter, _, value) in ERRORS {
        fabric.console(&format!("PerformanceSet \"S1\"[2] PortCounters.{counter}={value}"));
    }
    fabric.console("PerformanceSet \"S1\"[2] PortCountersExtended.PortXmitData=5000000000");
    let mut daemon = fabric.bring_up(Sm::Weftsm, "H0", "--perfmgr --perfmgr_sweep_time_s 1");
    let switch = fabric.port_guid("S1");
    let query = |fabric: &IbsimFabric, flags| perfquery(fabric, "H1", &format!("{flags} -G {switch} 2"));

    let list = counters(&fabric, "S1:2");
    let totals = &list["ports"][0]["totals"];
    let shown = query(&fabric, "");
    for (counter, name, value) in ERRORS {
        let left = if counter == SymbolErrorCounter { 0 } else { value };
        assert_eq!((&totals[name], shown[&counter]), (&value.into(), left), "{counter}");
    }
    // ibsim counts the MADs themselves as traffic.
    let sent = totals["transmit_bytes"].as_u64().unwrap();
    assert!((4 * 5_000_000_000..=4 * query(&fabric, "-x")[&PortXmitData]).contains(&sent), "{sent}");

    query(&fabric, "-R");
    fabric.console("PerformanceSet \"S1\"[2] PortCounters.PortRcvErrors=7");
    daemon.log.expect("ERR 5434: PortRcvErrors : 7 : node \"S1\"");
    wait_until("the new total", || counters(&fabric, "S1:2")["ports"][0]["totals"]["receive_errors"] == 2307);
    assert_eq!(counters(&fabric, "S1:2")["ports"][0]["totals"]["symbol_errors"], 40_000);
    assert_eq!(daemon.log.count("ERR "), 1, "{}", daemon.log.text());
    daemon.process.stop();
}

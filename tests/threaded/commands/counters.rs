//! `weft counters`, and what the counters give the other commands.

use serde_json::json;
use weft_fabric::{Topology, shapes};
use weft_mad::pm::Counter::{self, *};
use weft_sim::{PmaConfig, PmaFault};

use crate::common::console_client::{ConsoleClient, FLAGS, LISTENING};
use crate::daemon::TestDaemon;
use crate::fabric::ThreadedFabric;

impl ThreadedFabric {
    /// A master with `--perfmgr` that has read the counters once. H2 and H3 are on ports 1 and 2 of S1.
    fn with_perfmgr() -> (Self, TestDaemon) {
        Self::with_perfmgr_on(shapes::fat_tree2(4), "")
    }

    pub(super) fn with_perfmgr_on(topology: Topology, settings: &str) -> (Self, TestDaemon) {
        let fabric = Self::new(topology);
        let conf = fabric.sandbox.write("conf", settings);
        let daemon = fabric.bring_up("H0", &[&FLAGS[..], &["--perfmgr", "-F", &conf]].concat());
        daemon.log.wait_for_line(LISTENING, 1);
        daemon.weft(&["counters"]).success();
        (fabric, daemon)
    }

    pub(super) fn count(&self, node: &str, number: u8, counter: Counter, events: u64) {
        let port = self.port(node, number);
        self.with(|sim| sim.count(port, counter, events));
    }
}

impl TestDaemon {
    pub(super) fn read_counters(&self) {
        let readings = || self.json(&["counters", "H0"])["readings"].clone();
        let before = readings();
        assert_eq!(ConsoleClient::at_prompt(&self.log.text()).ask("pm sweep"), "sweep initiated...\n");
        self.wait_until("a reading", || readings() != before);
    }
}

#[test]
fn counters_shows_totals_rises_and_the_pmas_that_fail() {
    let (fabric, daemon) = ThreadedFabric::with_perfmgr();
    fabric.count("S1", 2, SymbolErrorCounter, 12);
    fabric.count("S1", 2, LinkErrorRecoveryCounter, 999);
    fabric.count("S1", 2, PortXmitData, 3_000_000_000_000);
    let mute = fabric.node("H5");
    let silent = PmaConfig { fault: Some(PmaFault::Silent), ..Default::default() };
    fabric.with(|sim| sim.set_pma_config(mute, silent));
    daemon.read_counters();

    let table = daemon.weft(&["counters", "--errors"]).success();
    let lines: Vec<&str> = table.lines().collect();
    let row = "S1:2  H3:1       12.0 TB  0 B       0%     SymbolErrorCounter 12 (+12), LinkErrorRecoveryCounter 255 (+255) (saturated)";
    assert_eq!(lines[1..3], [row, "The PMA of H5:1 does not answer."], "{table}");
    let unread = "counters_unread: at H5:1, the PMA does not answer, so errors may go unseen";
    assert_eq!(daemon.check(&["--ignore", "link_errors"]), (1, vec![unread.into()]));
    let port = &daemon.json(&["counters", "S1:2"])["ports"][0];
    let rises = json!({"symbol_errors": 12, "link_error_recoveries": 255, "transmit_bytes": 12_000_000_000_000u64});
    assert_eq!((&port["rises"], &port["saturated"]), (&rises, &json!(["link_error_recoveries"])));
    let listed = |arguments: &[&str]| daemon.json(arguments)["ports"].as_array().unwrap().len();
    assert_eq!([listed(&["counters"]), listed(&["counters", "S1"])], [32, 4]);
    assert!(daemon.weft(&["counters", "H5"]).success().contains("last read "));
    assert!(daemon.refusal(&["counters", "H55"]).contains("the nearest are H5"));
    assert!(daemon.log.text().contains("ERR 5431: SymbolErrorCounter : 12 : node \"S1\""));
}

#[test]
fn the_totals_outlast_a_reload_of_the_sms_own_driver() {
    let (fabric, daemon) = ThreadedFabric::with_perfmgr();
    fabric.count("S1", 2, SymbolErrorCounter, 40_000);
    daemon.read_counters();
    fabric.count("S1", 2, SymbolErrorCounter, 1);
    let own = fabric.node("H0");
    fabric.with(|sim| sim.reboot(own));
    daemon.log.wait_for_line("SymbolErrorCounter : 1 :", 1);
    assert_eq!(daemon.json(&["counters", "S1:2"])["ports"][0]["totals"]["symbol_errors"], 40_001);
}

#[test]
fn without_perfmgr_no_pma_is_asked() {
    let (fabric, daemon) = ThreadedFabric::with_master(shapes::fat_tree2(4), &[]);
    assert!(daemon.refusal(&["counters"]).contains("start it with --perfmgr"));
    assert_eq!(fabric.with(|sim| sim.counters().pma_gets), 0);
}

#[test]
fn a_link_that_shows_errors_is_one_event_and_so_are_many_at_once() {
    let (fabric, daemon) = ThreadedFabric::with_perfmgr();
    for (node, number) in [("S1", 2), ("H3", 1)] {
        fabric.count(node, number, SymbolErrorCounter, 120);
        fabric.count("S2", 1, PortXmitDiscards, 1);
        daemon.read_counters();
    }
    for number in 1..=4 {
        fabric.count("S4", number, PortRcvErrors, 100);
    }
    daemon.read_counters();
    let events = || {
        let all = daemon.json(&["events"])["events"].as_array().unwrap().clone();
        Vec::from_iter(all.into_iter().filter(|event| event["kind"] == "link_errors"))
    };
    daemon.wait_until("two events", || events().len() >= 2);
    let [one, many] = &events()[..] else { panic!("{:#?}", events()) };
    assert_eq!(
        one["message"],
        "S1:2 <-> H3:1 has errors: S1:2 counted SymbolErrorCounter +120 in the last hour (limit 72)"
    );
    assert_eq!((&one["cables"][0]["ends"][1]["node"], &many["cable_count"]), (&json!("H3"), &json!(4)));
}

#[test]
fn check_lists_what_is_above_its_threshold_the_worst_first_until_it_is_forgotten() {
    let (fabric, daemon) = ThreadedFabric::with_perfmgr();
    fabric.count("S1", 1, SymbolErrorCounter, 1);
    daemon.read_counters();
    assert_eq!(daemon.check(&[]), (0, vec![]));
    fabric.count("S1", 2, SymbolErrorCounter, 80);
    fabric.count("S3", 2, SymbolErrorCounter, 600);
    fabric.count("S2", 1, PortXmitDiscards, 101);
    daemon.read_counters();
    daemon.read_counters();
    let findings = [
        "link_errors: S3:2 <-> H7:1 has errors: S3:2 counted SymbolErrorCounter +600 in the last hour (limit 72)",
        "link_errors: S1:2 <-> H3:1 has errors: S1:2 counted SymbolErrorCounter +80 in the last hour (limit 72)",
        "discards: S2:1 <-> H4:1 has discards: S2:1 counted PortXmitDiscards +101 in the last hour (limit 100)",
    ];
    assert_eq!(daemon.check(&[]), (1, findings.map(String::from).into()));
    assert!(daemon.weft(&["counters", "--errors"]).success().lines().nth(1).unwrap().starts_with("S3:2 "));
    assert_eq!(daemon.weft(&["forget", "H7"]).success(), "Forgot the errors of 1 port\n");
    assert_eq!(daemon.check(&[]).1, findings[1..]);
}

#[test]
fn isls_with_errors_are_drained_on_request_but_each_switch_keeps_half() {
    for (settings, drained) in [("", vec![]), ("perfmgr_auto_drain TRUE\n", vec![8, 7])] {
        let (fabric, daemon) = ThreadedFabric::with_perfmgr_on(shapes::fat_tree2(8), settings);
        for number in 1..=8 {
            fabric.count("S1", number, SymbolErrorCounter, 100 * u64::from(number));
        }
        daemon.read_counters();
        daemon.wait_until("the drains", || drained.iter().all(|&number| !fabric.uses_egress_port("S1", number)));
        daemon.read_counters();
        daemon.weft(&["sweep"]).success();
        assert_eq!(Vec::from_iter((1..=8).rev().filter(|&number| !fabric.uses_egress_port("S1", number))), drained);
    }
}

#[test]
fn the_metrics_keep_the_totals() {
    let (fabric, daemon) = ThreadedFabric::with_perfmgr();
    fabric.count("S1", 2, SymbolErrorCounter, 12);
    fabric.count("S1", 2, PortRcvErrors, 3);
    fabric.count("S1", 2, PortXmitData, 1000);
    fabric.count("S2", 1, PortXmitDiscards, 1);
    daemon.read_counters();
    daemon.read_counters();

    let text = daemon.weft(&["metrics"]).success();
    let value = |start: &str| {
        let line = text.lines().find(|line| line.starts_with(start) && line.contains(r#"port="2""#));
        line.unwrap_or_else(|| panic!("{start}\n{text}")).rsplit_once(' ').unwrap().1
    };
    assert_eq!(value(r#"weftsm_port_transmit_bytes_total{node="S1""#), "4000");
    assert_eq!(value(r#"weftsm_port_link_errors_total{node="S1""#), "15");
    assert_eq!(value(r#"weftsm_port_link_errors_total{node="S2""#), "0");
    assert_eq!(value(r#"weftsm_port_errors_total{counter="symbol_errors",node="S1""#), "12");
    assert_eq!(text.matches("\nweftsm_port_errors_total{").count(), 3);
    super::metrics::assert_well_formed(&fabric, &text);
}

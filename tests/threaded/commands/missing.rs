//! What is missing stays missing until it returns, is replaced or is forgotten.

use serde_json::json;
use weft_fabric::shapes;

use super::standbys::{pair, wait_until_warm};
use crate::fabric::ThreadedFabric;

const FINDINGS: [&str; 3] = [
    "missing_node: Switch S3 is missing, with 4 HCAs and 4 outer cables such as S3:5 <-> S8:4",
    "missing_node: H9 is missing, with its cable to S2:2",
    "missing_cable: S1:6 <-> S9:2 is missing",
];

impl ThreadedFabric {
    /// Causes the [`FINDINGS`] in `fat_tree2(8)`.
    fn lose_a_leaf_a_host_and_an_isl(&self) {
        let [isl, host, leaf] = [self.port("S1", 6), self.port("H9", 1), self.port("S3", 0)];
        self.with(|sim| {
            sim.unplug(isl);
            sim.unplug(host);
            sim.power_off(leaf.node);
        });
    }
}

#[test]
fn neither_a_reload_nor_a_restart_forgets_what_is_missing_but_its_return_does() {
    let (fabric, daemon) = ThreadedFabric::with_master(shapes::fat_tree2(8), &[]);
    fabric.lose_a_leaf_a_host_and_an_isl();
    daemon.wait_for_check(2, &FINDINGS);
    daemon.weft(&["sweep"]).success();
    let before = daemon.check(&[]);
    daemon.weft(&["reload"]).success();
    assert_eq!(daemon.check(&[]), before);
    assert_eq!(daemon.json(&["status"])["findings"], json!({"critical": 1, "warning": 2}));
    assert!(daemon.weft(&["status"]).success().ends_with("The fabric has 3 findings, 1 critical; see `weft check`\n"));
    let metrics = daemon.weft(&["metrics"]).success();
    for sample in [
        r#"{kind="missing_node",severity="critical"} 1"#,
        r#"{kind="missing_cable",severity="warning"} 1"#,
        r#"{kind="narrow_link",severity="warning"} 0"#,
    ] {
        assert!(metrics.contains(&format!("\nweftsm_findings{sample}\n")), "{sample}\n{metrics}");
    }

    drop(daemon);
    let daemon = fabric.bring_up("H0", &[]);
    assert_eq!(daemon.check(&[]), before);
    let [host, leaf] = [fabric.port("H9", 1), fabric.port("S3", 0)];
    fabric.with(|sim| {
        sim.plug(host);
        sim.power_on(leaf.node);
    });
    daemon.wait_for_check(1, &FINDINGS[2..]);
}

#[test]
fn what_goes_while_no_sm_runs_is_missing_until_it_is_forgotten() {
    let (fabric, daemon) = ThreadedFabric::with_master(shapes::fat_tree2(8), &[]);
    drop(daemon);
    fabric.lose_a_leaf_a_host_and_an_isl();
    let daemon = fabric.bring_up("H0", &[]);
    daemon.wait_for_check(2, &FINDINGS);
    assert_eq!(daemon.weft(&["forget", "S5"]).success(), "There was nothing to forget.\n");
    assert!(daemon.refusal(&["forget", "S33"]).contains("the nearest are S3"));
    assert!(daemon.weft(&["forget", "s3"]).success().starts_with("Forgot 8 missing cables: "));
    daemon.wait_for_check(1, &FINDINGS[1..]);
    assert_eq!(daemon.weft(&["forget", "S9:2"]).success(), "Forgot 1 missing cable: S1:6 <-> S9:2\n");

    drop(daemon);
    let daemon = fabric.bring_up("H0", &[]);
    daemon.wait_for_check(1, &FINDINGS[1..2]);
    daemon.weft(&["forget", "--all"]).success();
    assert_eq!(daemon.check(&[]), (0, vec![]));
    assert_eq!(daemon.kinds(&[]).iter().filter(|&kind| kind == "forgotten").count(), 3);
}

#[test]
fn a_successor_knows_what_is_missing_and_what_is_forgotten() {
    let (fabric, master, standby) = pair("");
    let [leaf, host] = ["S3", "H2"].map(|name| fabric.node(name));
    fabric.with(|sim| {
        sim.power_off(leaf);
        sim.power_off(host);
    });
    master.wait_until("two findings", || master.check(&[]).1.len() == 2);
    wait_until_warm(&master, &standby);
    assert_eq!(master.json(&["forget", "H2"])["standbys"][0]["has_change"], true);
    let before = master.check(&[]);
    assert_eq!((before.0, before.1.len()), (2, 1));
    assert!(standby.refusal(&["forget", "--all"]).contains("only the master"));
    drop(master);
    standby.log.wait_for_line("SUBNET UP", 1);
    assert_eq!(standby.check(&[]), before);
}

#[test]
fn a_switch_with_a_new_guid_is_reported_as_replaced_and_its_empty_ports_as_missing() {
    let (fabric, daemon) = ThreadedFabric::with_master(shapes::fat_tree2(4), &[]);
    let uplink = fabric.port("S4", 4);
    let old = fabric.port_guid("S4", 0);
    fabric.with(|sim| sim.power_off(uplink.node));
    daemon.wait_until("the missing switch", || daemon.check(&[]).0 == 2);
    fabric.with(|sim| {
        sim.replace(uplink.node);
        sim.unplug(uplink);
    });
    let new = fabric.port_guid("S4", 0);
    daemon.wait_for_check(1, &["missing_cable: S3:3 <-> S4:4 is missing"]);
    daemon.log.wait_for_line(&format!("Event switch_replaced (info): Switch S4 ({old}) is replaced by S4 ({new})"), 1);
    fabric.with(|sim| sim.plug(uplink));
    daemon.wait_for_check(0, &[]);
}

#[test]
fn a_back_to_back_peer_that_is_off_is_critical_also_after_a_restart() {
    let (fabric, daemon) = ThreadedFabric::with_master(shapes::back_to_back(), &[]);
    let peer = fabric.node("H1");
    fabric.with(|sim| sim.power_off(peer));
    let finding = "missing_node: the SM's own port has no link, so H1 is missing";
    daemon.wait_for_check(2, &[finding]);
    drop(daemon);
    let daemon = fabric.start("H0", &[]).unwrap();
    daemon.wait_for_check(2, &[finding]);
    fabric.with(|sim| sim.power_on(peer));
    daemon.wait_for_check(0, &[]);
}

#[test]
fn only_its_own_drain_excuses_a_missing_switch() {
    for orders in [&["drain S4", "port disable S5:4"][..], &["drain S3:3", "port disable S5:4"], &["drain S4"]] {
        let (fabric, daemon) = ThreadedFabric::with_master(shapes::fat_tree2(4), &[]);
        let [leaf, spine] = ["S3", "S4"].map(|name| fabric.node(name));
        daemon.weft(&Vec::from_iter(orders[0].split(' '))).success();
        fabric.with(|sim| sim.power_off(leaf));
        daemon.weft(&["sweep"]).success();
        match orders.get(1) {
            Some(order) => _ = daemon.weft(&Vec::from_iter(order.split(' '))).success(),
            None => fabric.with(|sim| sim.power_off(spine)),
        }
        daemon.weft(&["sweep"]).success();
        let (status, findings) = daemon.check(&[]);
        assert!(status == 2 && findings[0].starts_with("missing_node: Switch S3 is missing"), "{findings:?}");
        assert!(findings[0].contains("with 2 HCAs and 2 outer cables"), "{findings:?}");
    }
}

#[test]
fn a_master_that_never_saw_the_whole_fabric_does_not_make_an_older_sm_forget() {
    let fabric = ThreadedFabric::in_real_time();
    let [leaf, early, late] = ["S3", "H2", "H3"].map(|name| fabric.node(name));
    let older = fabric.start_apart("H0", &[]);
    older.log.wait_for_line("SUBNET UP", 1);
    fabric.with(|sim| sim.power_off(leaf));
    older.log.wait_for_line("Event switch_down", 1);
    drop(older);
    fabric.with(|sim| sim.power_off(early));

    let newer = fabric.start_apart("H5", &["-p", "9"]);
    newer.wait_for_check(0, &[]);
    let older = fabric.start_apart("H0", &[]);
    wait_until_warm(&newer, &older);
    fabric.with(|sim| sim.power_off(late));
    newer.wait_for_check(1, &["missing_node: H3 is missing, with its cable to S1:2"]);
    older.wait_until("the replica", || older.check(&[]).1.len() == 3);
    newer.weft(&["forget", "H3"]).success();
    newer.weft(&["handover"]).success();
    let findings = [
        "missing_node: Switch S3 is missing, with 2 HCAs and 2 outer cables such as S3:3 <-> S4:4",
        "missing_node: H2 is missing, with its cable to S1:1",
    ];
    for daemon in [&older, &newer] {
        daemon.wait_for_check(2, &findings);
    }
}

#[test]
fn a_successor_without_a_replica_misses_what_it_saw_as_a_standby() {
    let (fabric, master, standby) = pair("sa_key 7\n");
    let file = fabric.sandbox.path(&format!("H5/weftsm-cabling.{}", fabric.port_guid("H5", 1)));
    standby.wait_until("the standby's own view", || file.exists());
    let leaf = fabric.node("S3");
    fabric.with(|sim| sim.power_off(leaf));
    drop(master);
    standby.wait_for_check(
        2,
        &["missing_node: Switch S3 is missing, with 2 HCAs and 2 outer cables such as S3:3 <-> S4:4"],
    );
}

#[test]
fn a_leaf_stays_missing_when_new_hosts_take_its_uplinks_ports() {
    let fabric = ThreadedFabric::new(shapes::fat_tree2(4));
    let hosts = ["H2", "H3"].map(|name| fabric.port(name, 1));
    let ports = ["S4", "S5"].map(|name| fabric.port(name, 4));
    fabric.with(|sim| hosts.map(|host| sim.unplug(host)));
    let daemon = fabric.bring_up("H0", &[]);
    fabric.with(|sim| [0, 1].map(|index| sim.connect(hosts[index], ports[index])));
    daemon.weft(&["sweep"]).success();
    daemon.wait_for_check(2, &["missing_node: Switch S3 is missing, with 2 HCAs and 2 cables such as H6:1 <-> S3:1"]);
}

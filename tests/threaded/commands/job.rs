//! `weft job`, and `weft path` between hosts with several HCAs.

use serde_json::{Value, json};
use weft_fabric::Topology;
use weft_fabric::shapes::Builder;
use weft_mad::pm::Counter::SymbolErrorCounter;
use weft_mad::{LinkSpeed, LinkWidth, PortNum};

use crate::common::json::elements;
use crate::common::topology::set_link_rate;
use crate::fabric::ThreadedFabric;

/// The hosts dgx01 to dgx08 have two HCAs each. Rail R of the first four is on leafR, and of the others on leaf(R+2).
/// The SM's host H0 is on port 5 of leaf0, and ports 7 and 8 of each leaf lead to the spines.
fn two_rails() -> Topology {
    let mut builder = Builder::default();
    let leaves = [0, 1, 2, 3].map(|number| builder.switch(format!("leaf{number}"), 8));
    for number in 0..2 {
        let spine = builder.switch(format!("spine{number}"), 4);
        for (port, leaf) in (1..).zip(leaves) {
            builder.cable(leaf.port(PortNum(7 + number)), spine.port(PortNum(port)));
        }
    }
    let sm_host = builder.hca("H0", 1);
    builder.cable(leaves[0].port(PortNum(5)), sm_host.port(PortNum(1)));
    for (host, rail) in (0..8).flat_map(|host| [(host, 0), (host, 1)]) {
        let hca = builder.hca(format!("dgx0{} mlx5_{rail}", host + 1), 1);
        builder.cable(leaves[usize::from(host / 4 * 2 + rail)].port(PortNum(host % 4 + 1)), hca.port(PortNum(1)));
    }
    builder.finish()
}

fn column(list: &Value, field: &str) -> Value {
    elements(list).iter().map(|item| item.pointer(field).unwrap().clone()).collect()
}

#[test]
fn a_job_shows_its_rails_and_how_evenly_it_shares_the_isls() {
    let (fabric, daemon) = ThreadedFabric::with_master(two_rails(), &[]);
    let report = daemon.weft(&["job", "dgx[01-08]", "--json"]).success_json();
    assert_eq!(column(&report["rails"], "/name"), json!(["mlx5_0", "mlx5_1"]));
    assert_eq!(column(&report["rails"][1]["switches"], "/node"), json!(["leaf1", "leaf3"]));
    // On each rail, 4 ports of a leaf send to 4 of the other leaf, over 2 ISLs.
    let stage = |from, to| json!({"from_tier": from, "to_tier": to, "used_links": 8, "usable_links": 8, "most_routes": 8, "mean_routes": 8.0});
    assert_eq!(report["stages"], json!([stage(1, 0), stage(0, 1)]));
    assert!(daemon.weft(&["job", "DGX[01-03]", "dgx04.example"]).success().contains("No route between these hosts"));

    let [uplink, hca] = [fabric.port("leaf1", 7), fabric.port("dgx08 mlx5_0", 1)];
    fabric.with(|sim| {
        sim.unplug(uplink);
        sim.unplug(hca);
    });
    daemon.weft(&["sweep"]).success();
    let finished = daemon.weft(&["job", "dgx[01-09]", "--json"]);
    let report = finished.json();
    assert_eq!((finished.status.code(), &report["unknown_hosts"]), (Some(3), &json!(["dgx09"])));
    assert_eq!(column(&report["rails"], "/lacking_hosts"), json!([["dgx08"], []]));
    assert_eq!(column(&report["findings"], "/kind"), json!(["missing_node", "missing_cable"]));
    assert_eq!((&report["shared_links"][0]["routes"], &report["stages"][0]["most_routes"]), (&json!(16), &json!(16)));
    daemon.weft(&["job", "dgx[01-04]"]).success();
}

#[test]
fn a_job_and_a_path_show_the_faults_on_their_links_and_no_others() {
    let mut topology = two_rails();
    set_link_rate(&mut topology, "dgx02 mlx5_1", 1, LinkWidth::X4, LinkSpeed::Edr);
    let (fabric, daemon) = ThreadedFabric::with_perfmgr_on(topology, "");
    fabric.count("leaf0", 1, SymbolErrorCounter, 100);
    fabric.count("leaf1", 3, SymbolErrorCounter, 900);
    fabric.count("leaf2", 1, SymbolErrorCounter, 500);
    daemon.read_counters();
    let findings = &daemon.json(&["job", "dgx[01-04]"])["findings"];
    assert_eq!(column(findings, "/kind"), json!(["slow_link", "link_errors", "link_errors"]));
    assert_eq!(column(findings, "/ports/1/node"), json!(["dgx02 mlx5_1", "dgx03 mlx5_1", "dgx01 mlx5_0"]));

    let rails = &daemon.weft(&["path", "dgx01", "dgx05", "--json"]).success_json()["rails"];
    assert_eq!(column(rails, "/to/node"), json!(["dgx05 mlx5_0", "dgx05 mlx5_1"]));
    let errors = json!([{"symbol_errors": 100}, {}, {}, {"symbol_errors": 500}]);
    assert_eq!((column(&rails[0]["hops"], "/errors"), &rails[0]["hops"][0]["wait_percent"]), (errors, &json!(0)));
    assert_eq!(column(&daemon.json(&["path", "H0", "dgx05"])["rails"], "/from/node"), json!(["H0", "H0"]));

    let hca = fabric.port("dgx05 mlx5_1", 1);
    fabric.with(|sim| sim.unplug(hca));
    daemon.weft(&["sweep"]).success();
    let broken = daemon.weft(&["path", "dgx01", "dgx05"]);
    assert!(broken.status.code() == Some(3) && broken.stdout.matches("No path: ").count() == 1, "{broken:?}");

    let free_port = fabric.port("leaf3", 6);
    fabric.with(|sim| {
        sim.replace(hca.node);
        sim.connect(hca, free_port);
    });
    daemon.weft(&["sweep"]).success();
    assert_eq!(daemon.weft(&["path", "dgx01", "dgx05"]).success().matches("\nLID ").count(), 2);
}

#[test]
fn a_bad_hostlist_gets_its_cause() {
    let (_fabric, daemon) = ThreadedFabric::with_master(two_rails(), &[]);
    for (hostlist, cause) in [
        ("dgx[01-", "an example is 'dgx[01-08"),
        ("dgx[08-01]", "an example is 'dgx[01-08"),
        ("a[1-9999]b[1-9999]c[1-9999]", "65536"),
        ("dgx1", "the nearest are dgx01"),
    ] {
        let refusal = daemon.refusal(&["job", hostlist]);
        assert!(refusal.contains(cause), "{refusal}");
    }
}

//! `weft route`, which compares the routing engines on a topology.

use serde_json::Value;
use weft_fabric::{Topology, shapes};
use weft_mad::{Lid, NodeDescription};
use weft_routing::Engine;

use crate::common::Sandbox;

/// The table's rows, without the time.
fn rows(output: &str) -> Vec<String> {
    let rows = output.lines().skip(3).take_while(|line| !line.is_empty());
    rows.map(|row| Vec::from_iter(row.split_whitespace().take(6)).join(" ")).collect()
}

fn with_lids(mut topology: Topology, lid: impl Fn(u16) -> u16) -> Topology {
    for (number, port) in (1..).zip(Vec::from_iter(topology.end_ports())) {
        topology.port_mut(port).info.set_lid(Lid(lid(number)));
    }
    topology
}

#[track_caller]
fn assert_refused(sandbox: &Sandbox, arguments: &str, part: &str) {
    sandbox.weft(arguments).assert_weft_refused(&[part]);
}

#[test]
fn every_engine_but_file_is_compared() {
    let output = Sandbox::new().weft("route demo").success();
    assert!(output.starts_with("Switches: 12, HCA ports: 32, ISLs: 32, LIDs: 44 (assigned)\n"), "{output}");
    let rows = rows(&output);
    let engines = Engine::ALL.into_iter().filter(|&engine| engine != Engine::File).map(Engine::name);
    assert!(rows.iter().map(|row| row.split(' ').next().unwrap()).eq(engines), "{output}");
    // 28 of an HCA's 31 peers are two ISLs away, and each of a leaf's 4 uplinks carries a quarter of 4 × 28 routes.
    assert!(rows.iter().any(|row| row.starts_with("updn sound 1.81 2 28 0.")), "{output}");
}

#[test]
fn a_credit_loop_and_a_refusal_are_explained_below_the_table() {
    let output = Sandbox::new().weft("route torus:5 -R minhop,lash,minhop --lanes 1").success();
    let rows = rows(&output);
    assert!(rows.len() == 2 && rows[0].starts_with("minhop credit-loop 1.50 2 3 0."), "{output}");
    assert_eq!(rows[1], "lash refused - - - -");
    assert!(output.contains("\nminhop: routes between HCAs form a credit loop on VL 0 through 0x"), "{output}");
    assert!(output.contains("\nlash: its routes need more VLs"), "{output}");
}

#[test]
fn json_has_one_object_for_each_engine() {
    let output = Sandbox::new().weft("route torus:5 -R minhop,lash --lanes 1 --json").success();
    let [minhop, lash]: [Value; 2] = serde_json::from_str(&output).unwrap();
    let keys = ["bandwidth", "busiest_link", "engine", "mean_hops", "most_hops", "reason", "seconds", "verdict"];
    assert!([&minhop, &lash].iter().all(|trial| trial.as_object().unwrap().keys().eq(keys)), "{output}");
    let figures = ["engine", "verdict", "mean_hops", "most_hops", "busiest_link"].map(|key| minhop[key].to_string());
    assert_eq!(figures.join(" "), r#""minhop" "credit-loop" 1.5 2 3"#);
    assert!(lash["verdict"] == "refused" && lash["bandwidth"].is_null() && lash["reason"].is_string());
}

#[test]
fn the_lids_of_a_file_are_used_if_they_are_complete_and_distinct() {
    let sandbox = Sandbox::new();
    let summary = |lid: fn(u16) -> u16, flags: &str| {
        sandbox.write_topology("ring", &with_lids(shapes::torus(&[3], 1), lid));
        let output = sandbox.weft(&format!("route ring -R updn {flags}")).success();
        assert!(rows(&output)[0].starts_with("updn sound"), "{output}");
        output.lines().next().unwrap().split_once("LIDs: ").unwrap().1.to_owned()
    };
    assert_eq!(summary(|number| 100 * number, ""), "6 (from the file)");
    assert_eq!(summary(|number| 100 * number, "--lmc 2"), "15 (assigned)");
    assert_eq!(summary(|number| number - 1, ""), "6 (assigned)");
    assert_eq!(summary(|number| number.min(5), ""), "6 (assigned)");
}

#[test]
fn options_come_from_flags_and_from_opensm_conf() {
    let sandbox = Sandbox::new();
    sandbox.write("leaf", "0x0200000000010000\n");
    sandbox.write("opensm.conf", "routing_engine updn\nroot_guid_file leaf\n");
    let notes = |arguments| {
        let output = sandbox.weft(arguments).success();
        assert_eq!(rows(&output).len(), 1, "{output}");
        output.rsplit_once("\n\n").unwrap().1.to_owned()
    };
    assert_eq!(notes("route demo -F opensm.conf"), notes("route demo -R updn -a leaf"));
    assert_ne!(notes("route demo -F opensm.conf"), notes("route demo -R updn"));
}

#[test]
fn text_from_hosts_cannot_steer_the_terminal() {
    let sandbox = Sandbox::new();
    let mut tree = shapes::fat_tree2(4);
    for node in Vec::from_iter(tree.nodes().map(|(node, _)| node)) {
        tree.node_mut(node).description = NodeDescription::new("MARK");
    }
    sandbox.write("tree", weft_fabric::ibnetdiscover::write(&tree).replace("MARK", "\x1b[2J\x07"));
    let output = sandbox.weft("route tree").success();
    assert!(!output.contains(|character: char| character.is_control() && character != '\n'), "{output:?}");
}

#[test]
fn what_cannot_be_routed_is_refused_in_one_line() {
    let sandbox = Sandbox::new();
    sandbox.write("islands", "Switch 8 \"S0\"\n\nSwitch 8 \"S1\"\n");
    sandbox.write("roots", "0x1\nspine\n");
    let names = Engine::ALL.map(Engine::name).join(", ");
    assert_refused(&sandbox, "route demo -R updn,updown", &format!("\"updown\"; the engines are {names}"));
    assert_refused(&sandbox, "route missing", "no such file");
    assert_refused(&sandbox, "route demo -a roots", "line 2");
    assert_refused(&sandbox, "route pair", "no switch");
    assert_refused(&sandbox, "route tree2:36 --lmc 7", "too few LIDs");
    assert_refused(&sandbox, "route islands", "no engine has routed it");
}

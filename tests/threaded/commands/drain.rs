//! `weft drain` and `weft undrain`.

use serde_json::{Value, json};
use weft_fabric::shapes;
use weft_mad::{Lid, PortState};

use crate::daemon::TestDaemon;
use crate::fabric::ThreadedFabric;

impl ThreadedFabric {
    /// Whether the switch's LFT forwards any LID to this port.
    pub(super) fn uses_egress_port(&self, switch: &str, number: u8) -> bool {
        let port = self.port(switch, number);
        self.with(|sim| (1..64).any(|lid| sim.lft_entry(port.node, Lid(lid)) == port.number))
    }

    /// Takes the link down and up often enough to cause a hold-down.
    pub(super) fn flap(&self, daemon: &TestDaemon, switch: &str, number: u8) {
        let port = self.port(switch, number);
        for _ in 0..3 {
            let before = daemon.log.count("Link up: ");
            self.with(|sim| {
                sim.unplug(port);
                sim.plug(port);
            });
            daemon.log.wait_for_line("Link up: ", before + 1);
        }
        daemon.wait_until("a hold-down", || daemon.weft(&["drain"]).success().contains("flapped"));
    }
}

fn conditions(daemon: &TestDaemon) -> Vec<Value> {
    daemon.json(&["drain"])["kept_out"].as_array().unwrap().iter().map(|entry| entry["condition"].clone()).collect()
}

#[test]
fn a_link_is_idle_when_drain_returns_and_in_use_when_undrain_does() {
    let (fabric, daemon) = ThreadedFabric::with_master(shapes::fat_tree2(4), &[]);
    assert_eq!(daemon.weft(&["drain"]).success(), "Nothing is drained or held down.\n");
    let table = "What                 Why      Now   Ends in\ncable S1:3 <-> S4:2  drained  idle  -\n";
    assert_eq!(daemon.weft(&["drain", "S1:3"]).success(), table);
    assert!(!fabric.uses_egress_port("S1", 3) && !fabric.uses_egress_port("S4", 2));
    let again = daemon.json(&["drain", "S4:2"]);
    assert_eq!((&again["changed"], &again["kept_out"][0]["ends"][1]["node"]), (&json!(false), &json!("S4")));

    assert_eq!(daemon.refusal(&["drain", "S5"]), "weft: draining S5 would cut off H2:1, H3:1\n");
    assert_eq!(daemon.refusal(&["drain", "S1:1"]), "weft: draining S1:1 would cut off H2:1\n");
    assert!(daemon.refusal(&["drain", "H2"]).contains("H2 is an HCA"));
    assert!(daemon.refusal(&["drain", "S1:9"]).contains("has no port 9"));
    assert_eq!(daemon.weft(&["drain"]).success(), table);

    assert_eq!(daemon.weft(&["undrain", "S4:2"]).success(), "Routes may use it again.\n");
    assert!(fabric.uses_egress_port("S1", 3));
    assert_eq!(daemon.weft(&["undrain", "S4:2"]).success(), "It was neither drained nor held down.\n");
}

#[test]
fn a_drain_outlasts_a_restart_and_a_driver_reload_and_ends_while_its_switch_is_away() {
    let (fabric, daemon) = ThreadedFabric::with_master(shapes::fat_tree2(4), &[]);
    let spine = fabric.node("S4");
    let file = fabric.sandbox.path("weftsm-drains");
    assert_eq!(daemon.json(&["drain", "S4"])["warnings"], json!([]));
    let stored = std::fs::read_to_string(&file).unwrap();
    assert!(stored.starts_with("weftsm-drains 1\n0x") && stored.contains(":0 \"S4\" 0x"), "{stored}");
    assert!(daemon.weft(&["undrain", "S4:2"]).success().starts_with("It stays out of the routes"));

    let sm_node = fabric.node("H0");
    fabric.with(|sim| sim.reboot(sm_node));
    daemon.log.wait_for_line("Still drained: switch \"S4\"", 1);
    daemon.wait_until("a master again", || daemon.weft(&["drain"]).stdout.contains("switch S4  drained  idle"));
    drop(daemon);
    fabric.with(|sim| sim.power_off(spine));
    let daemon = fabric.bring_up("H0", &[]);
    assert_eq!(conditions(&daemon), ["absent"]);
    assert_eq!(daemon.refusal(&["drain", "S4"]), "weft: S4 is not on the fabric\n");
    assert_eq!(daemon.json(&["undrain", "s4"])["changed"], true);
    assert_eq!(std::fs::read_to_string(&file).unwrap(), "weftsm-drains 1\n");
    fabric.with(|sim| sim.power_on(spine));
    daemon.wait_until("routes over the spine", || fabric.uses_egress_port("S1", 3));
}

#[test]
fn the_list_shows_what_flaps_and_what_hosts_need() {
    let (fabric, daemon) = ThreadedFabric::with_master(shapes::fat_tree2(4), &[]);
    fabric.flap(&daemon, "S1", 3);
    let entry = &daemon.json(&["drain"])["kept_out"][0];
    assert_eq!((&entry["cause"], &entry["condition"]), (&json!("flapping"), &json!("idle")));
    assert_eq!((&entry["hold_down"]["flaps"], &entry["hold_down"]["length_seconds"]), (&json!(3), &json!(60)));
    let port = fabric.port("S1", 3);
    assert_eq!(fabric.with(|sim| sim.topology().port(port).info.state()), PortState::Active);

    let drained = daemon.weft(&["drain", "S1:4"]);
    assert_eq!(drained.stderr, "weft: warning: hosts depend on cable S1:3 <-> S4:2, which is flapping\n");
    assert_eq!(conditions(&daemon), ["needed", "idle"]);
    fabric.with(|sim| sim.unplug(port));
    daemon.wait_until("the drained cable in use", || conditions(&daemon) == ["absent", "needed"]);
}

#[test]
fn a_file_of_a_later_version_is_left_alone_and_the_operator_is_warned() {
    let fabric = ThreadedFabric::new(shapes::fat_tree2(4));
    let file = fabric.sandbox.path("weftsm-drains");
    std::fs::write(&file, "weftsm-drains 2\n").unwrap();
    let daemon = fabric.bring_up("H0", &[]);
    let drained = daemon.weft(&["drain", "S1:3"]);
    assert!(drained.status.success() && drained.stderr.contains("a restart may undo this"), "{drained:?}");
    assert!(!fabric.uses_egress_port("S1", 3) && daemon.log.text().contains("ERR 8006"));
    assert_eq!(std::fs::read_to_string(&file).unwrap(), "weftsm-drains 2\n");
}

#[test]
fn check_reports_what_flaps_and_not_what_is_drained_and_taken_away() {
    let (fabric, daemon) = ThreadedFabric::with_master(shapes::fat_tree2(8), &[]);
    daemon.weft(&["drain", "S9"]).success();
    daemon.weft(&["drain", "S1:7"]).success();
    assert_eq!(daemon.json(&["links", "S1:7"])["links"][0]["note"], "drained");
    let spine = fabric.node("S9");
    let drained = fabric.port("S1", 7);
    let other = fabric.port("S2", 5);
    fabric.with(|sim| {
        sim.power_off(spine);
        sim.unplug(drained);
        sim.unplug(other);
    });
    let is_only = |start: &str| matches!(&daemon.check(&[]).1[..], [only] if only.starts_with(start));
    daemon.weft(&["sweep"]).success();
    daemon.wait_until("the link that was not drained", || is_only("missing_cable: S2:5 <-> S8:3 is missing"));
    fabric.with(|sim| sim.plug(other));
    daemon.weft(&["sweep"]).success();
    fabric.flap(&daemon, "S3", 5);
    daemon.wait_until("the ISL that flaps", || is_only("flapping_link: S3:5 <-> S8:4 is held down for flapping"));
}

#[test]
fn an_engine_that_cannot_do_without_an_isl_keeps_it_and_the_subnet_stays_up() {
    let fabric = ThreadedFabric::new(shapes::fat_tree2(4));
    let conf =
        fabric.sandbox.write("conf", format!("dump_files_dir {}\nlog_flags 0x43\n", fabric.sandbox.root().display()));
    let dump = fabric.sandbox.path("opensm-lfts.dump");
    let first = fabric.start("H0", &["-F", &conf]).unwrap();
    first.wait_until("the dump", || dump.exists());
    drop(first);
    let tables = fabric.sandbox.write("tables", std::fs::read_to_string(dump).unwrap());
    let configure =
        |engines: &str| fabric.sandbox.write("conf", format!("routing_engine {engines}\nlfts_file {tables}\n"));

    let daemon = fabric.bring_up("H0", &["-F", &configure("file,no_fallback")]);
    assert!(daemon.refusal(&["drain", "S1:3"]).contains("no engine that is configured can route without S1:3"));
    daemon.weft(&["sweep"]).success();
    assert!(conditions(&daemon).is_empty() && fabric.uses_egress_port("S1", 3));
    assert_eq!(daemon.json(&["status"])["degraded"], json!([]));

    fabric.flap(&daemon, "S1", 3);
    daemon.weft(&["sweep"]).success();
    assert!(conditions(&daemon) == ["needed"] && fabric.uses_egress_port("S1", 3));

    configure("file");
    daemon.weft(&["reload"]).success();
    daemon.weft(&["sweep"]).success();
    assert!(conditions(&daemon) == ["idle"] && !fabric.uses_egress_port("S1", 3));
    assert!(daemon.weft(&["drain", "S1:3"]).stderr.starts_with("weft: warning: The tables of file are not written"));
}

#[test]
fn a_switch_that_has_gone_and_an_empty_port_are_told_from_typing_mistakes() {
    let (fabric, daemon) = ThreadedFabric::with_master(shapes::fat_tree2(4), &[]);
    let spine = fabric.node("S5");
    fabric.with(|sim| sim.power_off(spine));
    daemon.wait_until("the missing switch", || daemon.check(&[]).0 == 2);
    for command in ["links", "nodes", "drain", "partitions"] {
        let refusal = daemon.refusal(&[command, "s5"]);
        assert!(refusal.starts_with("weft: S5 is missing since ") && refusal.contains("was cabled to S"), "{refusal}");
    }
    assert_eq!(daemon.weft(&["path", "H1", "S1:4"]).stdout, "No path: S1:4 is down\n");
    assert!(daemon.weft(&["drain", "S1:4"]).stderr.starts_with("weft: warning: S1:4 has no link"));
}

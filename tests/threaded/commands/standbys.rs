//! What `weft` shows of replicas, and what a standby can answer. Each SM has a state folder of its own.

use std::sync::Arc;

use serde_json::{Value, json};
use weft_daemon::Environment;

use crate::daemon::TestDaemon;
use crate::fabric::ThreadedFabric;

/// A master on H0 and a standby on H5, which has these settings.
pub(crate) fn pair(standby_settings: &str) -> (ThreadedFabric, TestDaemon, TestDaemon) {
    let fabric = ThreadedFabric::in_real_time();
    let master = fabric.start_apart("H0", &["-p", "9"]);
    master.log.wait_for_line("SUBNET UP", 1);
    let standby = fabric.start_apart("H5", &["-p", "1", "-F", &fabric.sandbox.write("conf", standby_settings)]);
    master.wait_for_status("a standby", |status| status["other_managers"][0]["role"] == "standby");
    (fabric, master, standby)
}

pub(crate) fn wait_until_warm(master: &TestDaemon, standby: &TestDaemon) {
    master.wait_for_status("a warm standby", |status| status["other_managers"][0]["replica"]["warm"] == true);
    standby.wait_for_status("a warm replica", |status| status["replica"]["warm"] == true);
}

#[test]
fn a_drain_is_acknowledged_by_the_standby_and_outlasts_a_handover() {
    let (_fabric, master, standby) = pair("");
    wait_until_warm(&master, &standby);
    let receipt = &master.json(&["drain", "S4"])["standbys"][0];
    assert_eq!((&receipt["port"]["node"], &receipt["has_change"]), (&json!("H5"), &json!(true)));
    assert!(master.weft(&["reload"]).success().contains("The standby on H5:1 has the partitions and QoS"));
    assert_eq!(master.json(&["handover"])["master"]["port"]["node"], "H5");
    standby.log.wait_for_line("SUBNET UP", 1);
    assert!(standby.weft(&["drain"]).success().contains("S4"));
    assert!(standby.log.text().contains("Taking over from the replica"));
}

#[test]
fn a_handover_to_a_standby_without_a_replica_does_not_drop_a_drain_unasked() {
    let (_fabric, master, standby) = pair("sa_key 7\n");
    standby.wait_for_status("the cause", |it| it["replica_problem"].as_str().is_some_and(|it| it.contains("sa_key")));
    assert!(master.weft(&["drain", "S4"]).success().contains("The standby on H5:1 does NOT have this change"));
    assert!(master.weft(&["status"]).stdout.contains("no replica, cold takeover"));
    assert!(standby.refusal(&["nodes"]).contains("only the master"));
    assert!(master.refusal(&["handover"]).contains("lists 1 drain, "));
    assert_eq!(master.json(&["handover", "--despite-drains"])["master"]["port"]["node"], "H5");
}

#[test]
fn a_standby_that_is_in_step_answers_as_its_master_does_but_changes_nothing() {
    let (fabric, master, standby) = pair("");
    let isl = fabric.port("S1", 3);
    fabric.with(|sim| sim.unplug(isl));
    master.wait_until("the missing link", || master.weft(&["check"]).stdout.contains("S1:3"));
    wait_until_warm(&master, &standby);
    for question in [&["nodes"][..], &["links"], &["path", "H1", "H6"], &["partitions"], &["groups"], &["drain"]] {
        let answer = |daemon: &TestDaemon| daemon.weft(question).success();
        standby.wait_until(question[0], || answer(&standby) == answer(&master));
    }
    standby.wait_until("the missing link", || standby.weft(&["check"]).stdout.contains("S1:3"));
    assert!(standby.refusal(&["drain", "S4"]).contains("only the master"));
}

#[test]
fn the_metrics_show_the_standby_and_its_loss_is_degraded_until_it_is_forgotten() {
    let (_fabric, master, standby) = pair("");
    wait_until_warm(&master, &standby);
    let metrics = master.weft(&["metrics"]).success();
    assert!(metrics.lines().any(|line| line.starts_with("weftsm_standby_warm{") && line.ends_with(" 1")), "{metrics}");
    assert!(metrics.lines().any(|line| line.starts_with("weftsm_standby_lag_seconds{")), "{metrics}");
    drop(standby);
    master.wait_for_status("the loss", |status| status["degraded"][0]["kind"] == "no_standby");
    master.weft(&["reload"]).success();
    assert_eq!(master.json(&["status"])["degraded"][0]["kind"], "no_standby");
    assert_eq!(master.weft(&["forget", "--standby"]).success(), "Forgot the lost standby\n");
    master.wait_until_healthy();
}

#[test]
fn of_several_daemons_on_a_host_status_shows_all_and_the_master_answers() {
    let fabric = ThreadedFabric::in_real_time();
    let start = |node, priority| {
        let mut environment = Environment::temporary(Arc::new(fabric.live.transport(fabric.node(node)))).unwrap();
        environment.socket_folder = fabric.sandbox.path("run");
        fabric.start_in(environment, &["-p", priority]).unwrap()
    };
    let master = start("H5", "9");
    master.log.wait_for_line("SUBNET UP", 1);
    let standby = start("H0", "1");
    let has_roles = |all: &Value| all[0]["role"] == "standby" && all[1]["other_managers"][0]["role"] == "standby";
    assert_eq!(standby.wait_for_status("both daemons", has_roles)[1]["role"], "master");
    assert_eq!(standby.weft(&["status"]).stdout.matches("\nRole ").count(), 2);
    standby.weft(&["drain", "S4"]).success();
    assert_eq!([&master, &standby].map(|it| it.log.count("): drain S4")), [1, 0]);
}

#[test]
fn a_standbys_check_says_that_it_lacks_the_counters() {
    let (_fabric, master, standby) = pair("perfmgr TRUE\n");
    wait_until_warm(&master, &standby);
    standby.wait_until("the caveat", || {
        standby.weft(&["check"]).stdout.contains("only the master knows the links' errors")
    });
}

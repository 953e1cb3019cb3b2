//! `weft sweep`, `priority`, `log-level` and `handover`.

use serde_json::json;
use weft_fabric::shapes;
use weft_mad::NodeDescription;

use crate::daemon::TestDaemon;
use crate::fabric::ThreadedFabric;

/// Waits for the log line that names the change, and the user and process that asked for it.
#[track_caller]
fn assert_change_logged(daemon: &TestDaemon, change: &str) {
    let asker = format!("From user {} (process ", rustix::process::geteuid().as_raw());
    daemon.wait_until(change, || daemon.log.text().lines().any(|line| line.contains(&asker) && line.ends_with(change)));
}

/// Starts an SM on each node with the given priority. The first is master, and knows the others as standbys.
pub(crate) fn start_sms<const N: usize>(sms: [(&str, &str); N]) -> (ThreadedFabric, [TestDaemon; N]) {
    let fabric = ThreadedFabric::in_real_time();
    let daemons = sms.map(|(host, priority)| {
        let daemon = fabric.start(host, &["-p", priority]).unwrap();
        daemon.wait_until_healthy();
        daemon
    });
    daemons[0].wait_for_status("the standbys", |status| {
        status["other_managers"].as_array().unwrap().iter().filter(|it| it["role"] == "standby").count() == N - 1
    });
    (fabric, daemons)
}

#[test]
fn a_sweep_has_ended_when_the_command_has() {
    let (fabric, daemon) = ThreadedFabric::with_master(shapes::fat_tree2(4), &["-s", "0"]);
    let host = fabric.node("H5");
    fabric.with(|sim| sim.edit_node(host, |node| node.description = NodeDescription::new("renamed")));
    assert!(daemon.weft(&["sweep"]).success().starts_with("A heavy sweep took "));
    daemon.weft(&["nodes", "renamed"]).success();
    assert_change_logged(&daemon, "): a heavy sweep");

    for (kind, depth, routes) in [("light", "light", false), ("reroute", "heavy", true)] {
        let sweep = daemon.json(&["sweep", kind]);
        assert_eq!((&sweep["kind"], &sweep["cause"]), (&depth.into(), &"operator".into()));
        assert_eq!(sweep["phases"].as_array().unwrap().iter().any(|it| it["phase"] == "routing"), routes, "{sweep}");
    }
    assert_change_logged(&daemon, "): route afresh");
    assert_eq!(daemon.weft(&["sweep", "deep"]).status.code(), Some(2));
}

#[test]
fn the_log_level_is_set_by_name_or_mask_until_a_reload() {
    let (_fabric, daemon) = ThreadedFabric::with_master(shapes::fat_tree2(4), &[]);
    assert_eq!(daemon.weft(&["log-level"]).success(), "0x03: error, info\n");
    assert_eq!(daemon.json(&["log-level", "0x41"]), json!({"mask": 0x41, "levels": ["error"], "dump_files": true}));
    assert_eq!(
        daemon.weft(&["log-level", "verbose"]).success(),
        "0x47: error, info, verbose; dump files are written\n"
    );
    assert_change_logged(&daemon, "log_flags changed from 0x41 to 0x47");
    daemon.weft(&["sweep", "light"]).success();
    daemon.log.wait_for_line("INITIATING LIGHT SWEEP: operator", 1);
    daemon.weft(&["reload"]).success();
    assert_eq!(daemon.json(&["log-level"])["mask"], 3);
    for wrong in ["loud", "256", "0x"] {
        let finished = daemon.weft(&["log-level", wrong]);
        assert!(finished.status.code() == Some(2) && finished.stderr.contains("error, info, verbose"), "{finished:?}");
    }
}

#[test]
fn a_standby_leaves_commands_to_the_master_until_its_priority_is_raised() {
    let (fabric, [_master, standby]) = start_sms([("H0", "5"), ("H5", "1")]);
    for command in ["sweep", "handover"] {
        assert_eq!(standby.refusal(&[command]), "weft: only the master can do that, and it is on H0:1\n");
    }
    assert_eq!(standby.weft(&["priority"]).success(), "1\n");
    assert_eq!(standby.weft(&["priority", "16"]).status.code(), Some(2));
    assert_eq!(standby.json(&["priority", "9"]), json!({"priority": 9, "previous_priority": 1}));
    assert_change_logged(&standby, "sm_priority changed from 1 to 9");
    fabric.wait_until_up(fabric.port("H5", 1), &standby);
}

#[test]
fn the_subnet_is_handed_to_a_lower_priority_standby_and_taken_back() {
    let (fabric, [first, second]) = start_sms([("H0", "9"), ("H5", "1")]);
    assert_eq!(first.weft(&["handover", "h5"]).success(), "The master is now on H5:1. This SM stands aside\n");
    assert_change_logged(&first, "): hand the subnet over");
    let status = second.wait_until_healthy();
    assert_eq!((&status["role"], &status["other_managers"][0]["standing_aside"]), (&"master".into(), &true.into()));
    fabric.wait_until_up(fabric.port("H5", 1), &second);
    assert!(first.weft(&["status"]).success().contains("priority 9, standing aside"));

    assert_eq!(second.json(&["handover"])["master"]["port"]["node"], "H0");
    first.wait_until_healthy();
    first.weft(&["handover"]).success();
    first.weft(&["priority", "9"]).success();
    first.log.wait_for_line("Entering MASTER state", 3);
    fabric.wait_until_up(fabric.port("H0", 1), &first);
}

#[test]
fn a_handover_is_refused_with_its_reason() {
    let (_fabric, alone) = ThreadedFabric::with_master(shapes::fat_tree2(4), &[]);
    assert_eq!(alone.refusal(&["handover"]), "weft: no other SM is known\n");

    let (_fabric, [master, _higher, _lower]) = start_sms([("H0", "9"), ("H5", "5"), ("H6", "1")]);
    for (name, reason) in [
        ("H6", "no standby is fit: H6:1 would pass the subnet on to H5:1, which outranks it"),
        ("H0", "no other SM runs on \"H0\"; the others are on H5:1, H6:1"),
        ("H55", "the nearest are H5"),
    ] {
        let refusal = master.refusal(&["handover", name]);
        assert!(refusal.contains(reason), "{refusal}");
    }
    assert_eq!(master.json(&["status"])["role"], "master");
}

#[test]
fn a_master_that_cannot_route_can_hand_over_to_a_named_standby() {
    let fabric = ThreadedFabric::in_real_time();
    let master = fabric.start("H0", &["-p", "9", "-R", "file,no_fallback"]).unwrap();
    master.log.wait_for_line("ERR 8106", 1);
    let _standby = fabric.start("H1", &[]).unwrap();
    master.wait_for_status("the standby", |status| status["other_managers"][0]["role"] == "standby");
    assert_eq!(master.json(&["handover", "h1"])["master"]["port"]["node"], "H1");
}

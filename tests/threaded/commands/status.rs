//! `weft status`, in each role and with each kind of trouble.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use crossbeam::channel;
use serde_json::Value;
use weft_daemon::process::Signal;
use weft_fabric::shapes;
use weft_sim::Behaviour;

use crate::daemon::TestDaemon;
use crate::fabric::ThreadedFabric;
use crate::hanging_transport::{HangPoint, HangingTransport};
use crate::sa_load::{SetOnDrop, flood};

impl TestDaemon {
    /// Waits until the status lists this kind as degraded, and returns its message.
    fn wait_for_degraded(&self, kind: &str) -> String {
        let message = |status: &Value| {
            let found = status["degraded"].as_array()?.iter().find(|it| it["kind"] == kind)?;
            found["message"].as_str().map(str::to_owned)
        };
        message(&self.wait_for_status(kind, |status| message(status).is_some())).unwrap()
    }
}

#[test]
fn a_master_reports_its_reason_engine_and_sweep_and_no_key() {
    let fabric = ThreadedFabric::new(shapes::fat_tree2(4));
    let conf = fabric.sandbox.write("conf", "sm_key 0x5ec2e7\nm_key 0x5ec2e7\nsa_key 0x5ec2e7\n");
    let daemon = fabric.bring_up("H0", &["-p", "7", "-F", &conf]);
    let status = daemon.json(&["status"]);
    assert_eq!(
        (&status["role"], &status["priority"], &status["port"]["node"]),
        (&"master".into(), &7.into(), &"H0".into())
    );
    let reason = status["reason"].as_str().unwrap();
    assert!(reason.contains("becomes master") && daemon.log.text().contains(reason), "{status}");
    assert_eq!(status["routing"]["engine"], "auto");

    let sweep = &status["last_heavy_sweep"];
    let phases = sweep["phases"].as_array().unwrap();
    assert_eq!(sweep["cause"], "discovery");
    for phase in ["observing", "addressing", "routing", "activating"] {
        assert!(phases.iter().any(|it| it["phase"] == phase), "{sweep}");
    }
    let sum: f64 = phases.iter().map(|it| it["seconds"].as_f64().unwrap()).sum();
    assert!(sum > 0.0 && (sum - sweep["duration_seconds"].as_f64().unwrap()).abs() < 1e-6, "{sweep}");

    let text = daemon.weft(&["status"]).success();
    for part in ["auto: the default, since no engine is configured", " outstanding\n", "\nNothing is degraded\n"] {
        assert!(text.contains(part), "{text}");
    }
    let all = format!("{text}{status}{}", daemon.weft(&["metrics"]).success());
    assert!(!all.contains("5ec2e7") && !all.contains(&format!(" {}\n", 0x5ec2e7)) && !all.contains("_key\":"), "{all}");
}

#[test]
fn sms_name_each_other_and_one_with_another_key() {
    let fabric = ThreadedFabric::in_real_time();
    let master = fabric.bring_up("H0", &["-p", "9"]);
    let standby = fabric.start("H5", &["-p", "2"]).unwrap();
    let status = standby.wait_until_healthy();
    let other = &status["other_managers"][0];
    assert_eq!((&status["role"], &status["routing"]), (&"standby".into(), &Value::Null));
    assert_eq!(
        (&other["port"]["node"], &other["role"], &other["priority"]),
        (&"H0".into(), &"master".into(), &9.into())
    );
    assert!(status["reason"].as_str().unwrap().starts_with("Standing by for the MASTER SM"), "{status}");

    master.wait_for_status("the standby", |status| status["other_managers"][0]["role"] == "standby");
    let text = master.weft(&["status"]).success();
    let row: Vec<&str> = text.lines().find(|line| line.starts_with("H5:1")).unwrap().split_whitespace().collect();
    assert_eq!(row[3..6], ["standby", "2", "weftsm,"], "{text}");

    let _foreign_sm = fabric.start("H6", &["-k", "77"]).unwrap();
    assert_eq!(master.wait_for_degraded("manager_key"), "The SM on H6:1 has another SM_Key");
}

#[test]
fn a_master_that_is_not_allowed_counts_as_a_second() {
    let fabric = ThreadedFabric::in_real_time();
    let conf = fabric.sandbox.write("conf", "allowed_sm_guids 0\n");
    let _first = fabric.bring_up("H0", &["-d0", "-s", "0"]);
    let second = fabric.start("H5", &["-F", &conf]).unwrap();
    assert_eq!(second.wait_for_degraded("second_master"), "A second master is on H0:1");
}

#[test]
fn status_answers_while_the_port_is_down_or_away_or_the_sm_is_not_active() {
    let fabric = ThreadedFabric::in_real_time();
    let daemon = fabric.bring_up("H0", &[]);
    let own = fabric.port("H0", 1);
    fabric.with(|sim| sim.unplug(own));
    assert_eq!(daemon.wait_for_degraded("port_down"), "The port has no link");
    let finished = daemon.weft(&["status"]);
    assert!(finished.status.code() == Some(3) && finished.stdout.contains("  discovering for "), "{finished:?}");
    fabric.with(|sim| sim.plug(own));
    daemon.wait_until_healthy();

    fabric.with(|sim| sim.power_off(own.node));
    assert!(daemon.wait_for_degraded("port_away").contains("the device is gone"));
    assert_eq!(daemon.json(&["status"])["role"], "port_away");
    assert!(daemon.weft(&["metrics"]).success().contains("\nweftsm_role{role=\"port_away\"} 1\n"));
    assert!(daemon.refusal(&["sweep"]).contains("the port is away"));
    fabric.with(|sim| sim.power_on(own.node));
    daemon.wait_until_healthy();

    let inactive = fabric.start("H5", &["-I"]).unwrap();
    inactive.wait_for_degraded("not_active");
    assert!(inactive.json(&["status"])["reason"].as_str().unwrap().ends_with("sm_inactive is set"));
}

#[test]
fn status_answers_while_the_sweep_is_stuck() {
    let fabric = ThreadedFabric::in_real_time();
    let (hang_sender, hangs) = channel::bounded(0);
    let transport = HangingTransport {
        inner: fabric.live.transport(fabric.node("H0")),
        hang_point: HangPoint::ReceivingSmps,
        hangs,
    };
    let daemon = fabric.start_on(Arc::new(transport), &["-d1"]).unwrap();
    daemon.log.wait_for_line("SUBNET UP", 1);
    let (release, hang) = channel::bounded::<()>(0);
    hang_sender.send(hang).unwrap();
    let sweep = daemon.start_weft(&["sweep"]);
    assert_eq!(daemon.wait_for_degraded("stuck"), "The sweep makes no progress while taking up new events");
    drop(release);
    assert!(sweep.finish().success().starts_with("A heavy sweep took "));
    daemon.wait_until_healthy();
}

#[test]
fn a_failed_link_and_a_refused_reload_count_until_they_are_repaired() {
    let fabric = ThreadedFabric::new(shapes::fat_tree2(4));
    let host = fabric.node("H3");
    fabric.with(|sim| sim.set_behaviour(host, Behaviour::Garbles));
    let conf = fabric.sandbox.write("conf", "");
    let daemon = fabric.start("H0", &["-F", &conf]).unwrap();
    assert!(daemon.wait_for_degraded("link_left_out").ends_with("behind S1:2 answers with an impossible NodeInfo"));

    fabric.with(|sim| sim.set_behaviour(host, Behaviour::default()));
    fabric.sandbox.write("conf", "lmc 99\n");
    daemon.signals.send(Signal::Reload).unwrap();
    assert!(daemon.wait_for_degraded("reload_refused").contains("conf:1: lmc: invalid value"));
    fabric.sandbox.write("conf", "sweep_interval 0\nsweep_on_trap FALSE\n");
    daemon.weft(&["reload"]).success();
    daemon.wait_for_degraded("sweeps_off");
    fabric.sandbox.write("conf", "");
    daemon.weft(&["reload"]).success();
    daemon.wait_until_healthy();
}

#[test]
fn a_credit_loop_a_fallback_and_no_routes_at_all_are_degraded() {
    for (engines, kind, text) in [
        ("minhop", "credit_loop", "The routes of minhop can deadlock"),
        ("ftree", "fallback_engine", "Routing with auto as a fallback. ftree cannot route this fabric"),
        ("ftree,no_fallback", "no_routes", "No engine can route the fabric"),
    ] {
        let fabric = ThreadedFabric::new(shapes::torus(&[5], 1));
        let daemon = fabric.start("H0", &["-R", engines]).unwrap();
        let message = daemon.wait_for_degraded(kind);
        assert!(message.starts_with(text), "{message}");
        if kind == "no_routes" {
            daemon.wait_for_degraded("not_up");
            assert_eq!(daemon.json(&["status"])["current_sweep"]["cause"], "discovery");
        }
    }
}

#[test]
fn requests_that_the_sa_drops_are_degraded() {
    let (fabric, daemon) = ThreadedFabric::with_master(shapes::fat_tree2(8), &[]);
    let answered = AtomicUsize::new(0);
    let stop_flag = AtomicBool::new(false);
    std::thread::scope(|scope| {
        let _stop_on_drop = SetOnDrop(&stop_flag);
        scope.spawn(|| flood(&fabric, fabric.port("H1", 1), &answered, &stop_flag));
        assert!(daemon.wait_for_degraded("sa_drops").starts_with("The SA has dropped requests under load"));
    });
}

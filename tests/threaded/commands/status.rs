//! `weft status`, in each role and with each kind of trouble.

use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use crossbeam::channel;
use serde_json::Value;
use weft_fabric::shapes;
use weft_sim::Behaviour;
use weftsm::process::Signal;

use crate::administration::{SetOnDrop, flood};
use crate::snare::{Place, Snared};
use crate::{Bench, Running};

impl Running {
    /// Waits for a status that passes the test.
    pub(super) fn status_when(&self, what: &str, is_wanted: impl Fn(&Value) -> bool) -> Value {
        let last = RefCell::new(Value::Null);
        self.wait_for(what, || {
            last.replace(self.json(&["status"]));
            is_wanted(&last.borrow())
        });
        last.into_inner()
    }

    /// Waits until something of this kind is degraded, and returns what is said of it.
    fn degraded(&self, kind: &str) -> String {
        let message = |status: &Value| {
            let found = status["degraded"].as_array()?.iter().find(|it| it["kind"] == kind)?;
            found["message"].as_str().map(str::to_owned)
        };
        message(&self.status_when(kind, |status| message(status).is_some())).unwrap()
    }

    pub(super) fn wait_until_sound(&self) -> Value {
        self.status_when("nothing degraded", |status| status["degraded"] == Value::Array(Vec::new()))
    }
}

#[test]
fn a_master_tells_its_reason_engine_and_sweep_and_no_key() {
    let bench = Bench::new(shapes::fat_tree2(4));
    let conf = bench.folder.path().join("conf");
    std::fs::write(&conf, "sm_key 0x5ec2e7\nm_key 0x5ec2e7\nsa_key 0x5ec2e7\n").unwrap();
    let daemon = bench.start("H0", &["-p", "7", "-F", conf.to_str().unwrap()]).unwrap();
    daemon.wait_for_line("SUBNET UP", 1);
    let status = daemon.json(&["status"]);
    assert_eq!(
        (&status["role"], &status["priority"], &status["port"]["node"]),
        (&"master".into(), &7.into(), &"H0".into())
    );
    let reason = status["reason"].as_str().unwrap();
    assert!(reason.contains("becomes master") && daemon.log().contains(reason), "{status}");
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
fn managers_name_each_other_and_one_with_another_key() {
    let bench = Bench::in_real_time();
    let master = bench.start("H0", &["-p", "9"]).unwrap();
    master.wait_for_line("SUBNET UP", 1);
    let standby = bench.start("H5", &["-p", "2"]).unwrap();
    let status = standby.wait_until_sound();
    let other = &status["other_managers"][0];
    assert_eq!((&status["role"], &status["routing"]), (&"standby".into(), &Value::Null));
    assert_eq!(
        (&other["port"]["node"], &other["role"], &other["priority"]),
        (&"H0".into(), &"master".into(), &9.into())
    );
    assert!(status["reason"].as_str().unwrap().starts_with("Standing by for the MASTER manager"), "{status}");

    master.status_when("the standby", |status| status["other_managers"][0]["role"] == "standby");
    let text = master.weft(&["status"]).success();
    let row: Vec<&str> = text.lines().find(|line| line.starts_with("H5:1")).unwrap().split_whitespace().collect();
    assert_eq!(row[3..], ["standby", "2", "weftsm"], "{text}");

    let _stranger = bench.start("H6", &["-k", "77"]).unwrap();
    assert_eq!(master.degraded("manager_key"), "The manager on H6:1 has another SM_Key");
}

#[test]
fn a_master_that_is_not_allowed_counts_as_a_second() {
    let bench = Bench::in_real_time();
    let conf = bench.folder.path().join("conf");
    std::fs::write(&conf, "allowed_sm_guids 0\n").unwrap();
    let first = bench.start("H0", &["-d0", "-s", "0"]).unwrap();
    first.wait_for_line("SUBNET UP", 1);
    let second = bench.start("H5", &["-F", conf.to_str().unwrap()]).unwrap();
    assert_eq!(second.degraded("second_master"), "A second master is on H0:1");
}

#[test]
fn it_answers_while_the_port_is_down_or_away_or_the_manager_is_not_active() {
    let (bench, daemon) = Bench::managed(shapes::fat_tree2(4), &[]);
    let own = bench.port("H0", 1);
    bench.fabric.with(|fabric| fabric.unplug(own));
    assert_eq!(daemon.degraded("port_down"), "The port has no link");
    let finished = daemon.weft(&["status"]);
    assert!(finished.status.code() == Some(3) && finished.stdout.contains("  discovering for "), "{finished:?}");
    bench.fabric.with(|fabric| fabric.plug(own));
    daemon.wait_until_sound();

    bench.fabric.with(|fabric| fabric.power_off(own.node));
    assert!(daemon.degraded("port_away").contains("the device is gone"));
    assert_eq!(daemon.json(&["status"])["role"], "port_away");
    assert!(daemon.weft(&["metrics"]).success().contains("\nweftsm_role{role=\"port_away\"} 1\n"));
    assert!(daemon.refusal(&["sweep"]).contains("the port is away"));
    bench.fabric.with(|fabric| fabric.power_on(own.node));
    daemon.wait_until_sound();

    let inactive = bench.start("H5", &["-I"]).unwrap();
    inactive.degraded("not_active");
    assert!(inactive.json(&["status"])["reason"].as_str().unwrap().ends_with("sm_inactive is set"));
}

#[test]
fn it_answers_while_the_sweep_is_stuck() {
    let (bench, (setter, snares)) = (Bench::in_real_time(), channel::bounded(0));
    let transport = Snared { inner: bench.fabric.transport(bench.node("H0")), place: Place::ReceivingSmps, snares };
    let daemon = bench.start_on(Arc::new(transport), &["-d1"]).unwrap();
    daemon.wait_for_line("SUBNET UP", 1);
    let (release, snare) = channel::bounded::<()>(0);
    setter.send(snare).unwrap();
    let sweep = daemon.start_weft(&["sweep"]);
    assert_eq!(daemon.degraded("stuck"), "The sweep makes no progress while taking up new events");
    drop(release);
    assert!(sweep.finish().success().starts_with("A heavy sweep took "));
    daemon.wait_until_sound();
}

#[test]
fn a_link_that_is_left_out_and_a_refused_reload_count_until_they_are_mended() {
    let bench = Bench::new(shapes::fat_tree2(4));
    let (host, conf) = (bench.node("H3"), bench.folder.path().join("conf"));
    bench.fabric.with(|fabric| fabric.set_behaviour(host, Behaviour::Garbles));
    std::fs::write(&conf, "").unwrap();
    let daemon = bench.start("H0", &["-F", conf.to_str().unwrap()]).unwrap();
    assert!(daemon.degraded("link_left_out").ends_with("behind S1:2 answers with an impossible NodeInfo"));

    bench.fabric.with(|fabric| fabric.set_behaviour(host, Behaviour::default()));
    std::fs::write(&conf, "lmc 99\n").unwrap();
    daemon.signals.send(Signal::Reload).unwrap();
    assert!(daemon.degraded("reload_refused").contains("conf:1: lmc: invalid value"));
    std::fs::write(&conf, "sweep_interval 0\nsweep_on_trap FALSE\n").unwrap();
    daemon.weft(&["reload"]).success();
    daemon.degraded("sweeps_off");
    std::fs::write(&conf, "").unwrap();
    daemon.weft(&["reload"]).success();
    daemon.wait_until_sound();
}

#[test]
fn a_credit_loop_a_fallback_and_no_routes_at_all_are_degraded() {
    for (engines, kind, text) in [
        ("minhop", "credit_loop", "The routes of minhop can deadlock"),
        ("ftree", "fallback_engine", "Routing with auto as a fallback. ftree cannot route this fabric"),
        ("ftree,no_fallback", "no_routes", "No engine can route the fabric"),
    ] {
        let bench = Bench::new(shapes::torus(&[5], 1));
        let daemon = bench.start("H0", &["-R", engines]).unwrap();
        let message = daemon.degraded(kind);
        assert!(message.starts_with(text), "{message}");
        if kind == "no_routes" {
            daemon.degraded("not_up");
            assert_eq!(daemon.json(&["status"])["current_sweep"]["cause"], "discovery");
        }
    }
}

#[test]
fn requests_that_the_sa_drops_are_degraded() {
    let (bench, daemon) = Bench::managed(shapes::fat_tree2(8), &[]);
    let (answered, is_over) = (AtomicUsize::new(0), AtomicBool::new(false));
    std::thread::scope(|scope| {
        let _ends_the_flood = SetOnDrop(&is_over);
        scope.spawn(|| flood(&bench, bench.port("H1", 1), &answered, &is_over));
        assert!(daemon.degraded("sa_drops").starts_with("The SA has dropped requests under load"));
    });
}

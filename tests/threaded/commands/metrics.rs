//! `weft metrics`, the HTTP endpoint, and the alert rules, checked with `promtool`.

use std::collections::BTreeSet;
use std::io::{Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::process::Command;

use regex_lite::Regex;
use serde_json::json;
use weft_fabric::shapes;

use crate::common::json::elements;
use crate::common::topology::{find_node, set_description};
use crate::common::{Process, REPOSITORY, Sandbox};
use crate::daemon::TestDaemon;
use crate::fabric::ThreadedFabric;

const RULES: &str = "etc/prometheus/alerts.yml";
const ANNOUNCEMENT: &str = "The metrics are at http://";

fn promtool(arguments: &[&str]) {
    Process::start(Command::new("promtool").args(arguments).current_dir(REPOSITORY)).finish().success();
}

#[track_caller]
pub(crate) fn assert_well_formed(fabric: &ThreadedFabric, text: &str) {
    let file = fabric.sandbox.write("metrics", text);
    let checked =
        Command::new("promtool").args(["check", "metrics"]).stdin(std::fs::File::open(file).unwrap()).output();
    let checked = checked.expect("tests/run fetches promtool");
    assert!(checked.status.success(), "{checked:?}\n{text}");
}

fn read(path: &str) -> String {
    std::fs::read_to_string(format!("{REPOSITORY}/{path}")).unwrap()
}

fn dashboard_queries() -> Vec<String> {
    let dashboard: serde_json::Value = serde_json::from_str(&read("etc/grafana/weftsm.json")).unwrap();
    let targets = elements(&dashboard["panels"]).iter().flat_map(|panel| elements(&panel["targets"]));
    targets.map(|target| target["expr"].as_str().unwrap().into()).collect()
}

fn address_of(daemon: &TestDaemon) -> SocketAddr {
    daemon.log.wait_for_line(ANNOUNCEMENT, 1);
    daemon.log.text().split_once(ANNOUNCEMENT).unwrap().1.split_once("/metrics").unwrap().0.parse().unwrap()
}

/// Ignores I/O errors, because a server that does not read all of a request resets the connection after its response.
fn exchange(address: SocketAddr, request: &str) -> String {
    let mut connection = TcpStream::connect(address).unwrap();
    let mut response = Vec::new();
    _ = connection.write_all(request.as_bytes()).and_then(|()| connection.shutdown(Shutdown::Write));
    _ = connection.read_to_end(&mut response);
    String::from_utf8(response).unwrap()
}

#[test]
fn the_metrics_follow_the_fabric_and_a_description_stays_in_its_label() {
    let mut topology = shapes::fat_tree2(4);
    let host = find_node(&topology, "H5");
    set_description(&mut topology, "H5", "a\"} 1\nb \\");
    let fabric = ThreadedFabric::with_speed(topology, 1);
    let master = fabric.bring_up("H0", &["-p", "9"]);
    let standby = fabric.start_on(std::sync::Arc::new(fabric.live.transport(host)), &[]).unwrap();
    master.wait_for_status("the standby", |status| status["other_managers"][0]["role"] == "standby");
    let gone = fabric.node("H7");
    fabric.with(|sim| sim.power_off(gone));
    master.weft(&["sweep"]).success();

    let text = master.weft(&["metrics"]).success();
    for line in [
        r#"weftsm_role{role="master"} 1"#,
        r#"weftsm_role{role="standby"} 0"#,
        r#"weftsm_nodes{kind="adapter"} 7"#,
        r#"weftsm_links{state="active"} 15"#,
        r#"weftsm_routing_engine_info{engine="auto"} 1"#,
        r#"weftsm_sweeps_total{kind="heavy"} 2"#,
        r#"weftsm_degraded{kind="credit_loop"} 0"#,
    ] {
        assert!(text.lines().any(|it| it == line), "{line}\n{text}");
    }
    assert!(text.contains(r#"weftsm_other_manager_up{node="a\\x22} 1\\x0ab \\"#), "{text}");
    assert_well_formed(&fabric, &text);
    assert_well_formed(&fabric, &standby.weft(&["metrics"]).success());
}

#[test]
fn the_manual_lists_every_metric_and_the_rules_name_only_what_exists() {
    let (_fabric, daemon) = ThreadedFabric::with_master(shapes::fat_tree2(4), &[]);
    let exposition = daemon.json(&["metrics"]);
    let metrics = elements(&exposition["metrics"]);
    let row = Regex::new(r"(?m)^\| `(weftsm_\w+)` \| (\w+) \| ([^|]*)\|").unwrap();
    let page = read("docs/reference/metrics.md");
    let rows: Vec<[&str; 3]> = row.captures_iter(&page).map(|row| row.extract().1).collect();
    let listed: BTreeSet<_> = rows.iter().map(|&[name, kind, _]| (name, kind)).collect();
    assert_eq!(listed, metrics.iter().map(|it| (it["name"].as_str().unwrap(), it["type"].as_str().unwrap())).collect());
    let labels_of = |name: &str| {
        let metric = metrics.iter().find(|it| it["name"] == name).unwrap_or_else(|| panic!("there is no {name}"));
        Vec::from_iter(elements(&metric["samples"]).iter().flat_map(|sample| sample["labels"].as_object().unwrap()))
    };
    for [name, _, labels] in rows {
        for (label, _) in labels_of(name) {
            assert!(labels.contains(&format!("`{label}`")), "{name} {label}");
        }
    }
    for (_, kind) in labels_of("weftsm_findings").into_iter().filter(|&(label, _)| label == "kind") {
        assert!(read("docs/reference/checks.md").contains(&format!("`{}`", kind.as_str().unwrap())), "{kind}");
    }
    let status_page = read("docs/reference/status.md");
    for (_, kind) in labels_of("weftsm_degraded") {
        assert!(
            status_page.contains(&format!("`{}`", kind.as_str().unwrap())),
            "docs/reference/status.md lacks {kind}"
        );
        assert!(kind == "sa_drops" || read(RULES).contains(kind.as_str().unwrap()), "no rule fires for {kind}");
    }

    // A per-port metric may have no sample here, and then only its name is checked.
    let rules = read(RULES) + &dashboard_queries().join("\n");
    let selector = Regex::new(r#"(weftsm_\w+)(?:\{(\w+)=~?"([^"]*)")?"#).unwrap();
    for found in selector.captures_iter(&rules) {
        let labels = labels_of(&found[1]);
        if labels.is_empty() || found.get(2).is_some_and(|label| label.as_str() == "instance") {
            continue;
        }
        for value in found.get(3).iter().flat_map(|values| values.as_str().split('|')) {
            assert!(labels.iter().any(|&(label, text)| *label == found[2] && text == value), "{}: {value}", &found[0]);
        }
    }
}

#[test]
fn the_alert_rules_fire_as_they_should() {
    promtool(&["check", "rules", RULES]);
    promtool(&["test", "rules", "tests/threaded/commands/alerts.test.yml"]);
}

#[test]
fn the_dashboards_queries_are_valid() {
    let rules = dashboard_queries().into_iter().map(|query| json!({"record": "panel", "expr": query}));
    let sandbox = Sandbox::new();
    let file =
        sandbox.write("rules", json!({"groups": [{"name": "panels", "rules": Vec::from_iter(rules)}]}).to_string());
    promtool(&["check", "rules", "--lint=none", &file]);
}

#[test]
fn the_endpoint_serves_the_metrics_on_loopback_and_refuses_all_else() {
    let (fabric, daemon) = ThreadedFabric::with_master(shapes::fat_tree2(4), &["--metrics_listen", "0"]);
    let address = address_of(&daemon);
    assert!(address.ip().is_loopback());
    let response = exchange(address, "GET /metrics?a=b HTTP/1.1\r\nHost: localhost\r\n\r\n");
    let (head, body) = response.split_once("\r\n\r\n").unwrap();
    assert!(head.starts_with("HTTP/1.1 200 ") && head.contains(&format!("Content-Length: {}\r", body.len())), "{head}");
    assert!(body.contains("\nweftsm_role{role=\"master\"} 1\n"), "{body}");
    assert_well_formed(&fabric, body);
    assert!(exchange(address, "HEAD /metrics HTTP/1.0\r\n\r\n").ends_with("close\r\n\r\n"));

    for (request, status) in [
        ("GET / HTTP/1.1\r\n\r\n".into(), 404),
        ("POST /metrics HTTP/1.1\r\n\r\n".into(), 405),
        ("hello\n\n".into(), 400),
        ("GET /metrics HTTP/1.1\r\n".into(), 400),
        (format!("GET /{} HTTP/1.1\r\n\r\n", "x".repeat(5000)), 431),
        (format!("GET /metrics HTTP/1.1\r\n{}\r\n", "A: b\r\n".repeat(100)), 431),
    ] {
        let response = exchange(address, &request);
        assert!(response.starts_with(&format!("HTTP/1.1 {status} ")), "{status}: {response}");
    }

    let idle = [(); 8].map(|()| TcpStream::connect(address).unwrap());
    assert!(exchange(address, "").starts_with("HTTP/1.1 503 "));
    daemon.weft(&["sweep"]).success();
    drop(idle);
    daemon.wait_until("room", || exchange(address, "GET /metrics HTTP/1.1\r\n\r\n").starts_with("HTTP/1.1 200 "));
}

#[test]
fn the_daemon_runs_without_an_endpoint_that_is_off_or_cannot_be_opened() {
    let (_fabric, daemon) = ThreadedFabric::with_master(shapes::back_to_back(), &[]);
    assert!(!daemon.log.text().contains(ANNOUNCEMENT));
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap().to_string();
    let (_fabric, daemon) = ThreadedFabric::with_master(shapes::back_to_back(), &["--metrics_listen", &address]);
    daemon.log.wait_for_line(&format!("ERR 8463: Running without the metrics endpoint on {address}: "), 1);
}

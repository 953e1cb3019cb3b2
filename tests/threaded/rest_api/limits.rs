//! The limits that `docs/reference/rest-api.md` states.

use rustix::process::{Resource, Rlimit, Signal, getrlimit, setrlimit};
use serde_json::json;

use super::gateway::{Connection, Gateway, LOGIN, PKEYS, TOKEN, request};
use crate::commands::partition::closed_fabric;
use crate::common::Sandbox;

/// A valid client gets 404 for this path, without a daemon.
const NOWHERE: &str = "/ufmRest/nowhere";

/// Under `cargo test`, all tests share one process, whose usual limit is 1,024 descriptors.
fn allow_many_connections() {
    let limit = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit }).unwrap();
}

fn head_of_post(headers: &str) -> String {
    format!("POST {PKEYS} HTTP/1.1\r\nHost: sm\r\n{headers}\r\n\r\n")
}

/// Returns a connection whose request has been admitted, and lacks its body of two bytes.
fn begin_post(gateway: &Gateway) -> Connection {
    let mut connection = gateway.connect();
    let answer = connection.send(head_of_post(&format!("{LOGIN}Expect: 100-continue\r\nContent-Length: 2"))).answer();
    assert_eq!(answer.status, 100);
    connection
}

#[test]
fn the_largest_request_fits_the_control_socket() {
    let (_fabric, daemon) = closed_fabric();
    let gateway = Gateway::beside(&daemon);
    let guids = Vec::from_iter((0..=32_768).map(|number| format!("{:016x}", 0x0200_0000_0000_0000u64 + number)));
    gateway.call("POST", PKEYS, json!({"pkey": "0xa", "guids": guids})).assert_refused(400, "32768 GUIDs");
    gateway.call("POST", PKEYS, json!({"pkey": "0xa", "guids": guids[1..]})).ok();
    gateway.call("DELETE", &format!("{PKEYS}/0xa/guids/{}", guids[1..=3800].join(",")), "").ok();
    assert_eq!((gateway.log.count("32768 ports added"), gateway.log.count("3800 removed")), (1, 1));
    assert!(gateway.log.text().len() < 2000);
}

#[test]
fn a_request_that_is_too_long_is_refused_before_it_is_read() {
    let gateway = Gateway::without_daemon(&[]);
    gateway.send(head_of_post("Content-Length: 2")).assert_refused(401, "wrong or missing");
    gateway.send(head_of_post(&format!("{LOGIN}Content-Length: 1048577"))).assert_refused(413, "1048576 bytes");
    gateway.call("POST", PKEYS, " ".repeat(1 << 20)).assert_refused(400, "a JSON object");
    // A client that sends all of its body first must still get the refusal.
    gateway.call("POST", PKEYS, " ".repeat(8 << 20)).assert_refused(413, "1048576 bytes");
    let chunk = format!("100001\r\n{}\r\n", " ".repeat(0x100001));
    gateway.send(head_of_post(&format!("{LOGIN}Transfer-Encoding: chunked")) + &chunk).assert_refused(413, "1048576");
    assert_eq!(gateway.get(&"/a".repeat(33_000)).status, 414);
    assert_eq!(gateway.send(head_of_post(&format!("Long: {}", "a".repeat(200_000)))).status, 431);
    assert_eq!(gateway.send(head_of_post(&"Many: a\r\n".repeat(101))).status, 431);
}

#[test]
fn one_credential_past_its_rate_and_failed_logins_leave_the_others_alone() {
    let gateway = Gateway::without_daemon(&["--max-rate", "1"]);
    let answers = Vec::from_iter((0..100).map(|_| gateway.get(NOWHERE)));
    assert!(answers[..5].iter().all(|answer| answer.status == 404));
    let refused = answers.iter().find(|answer| answer.status != 404).unwrap();
    refused.assert_refused(429, "limit of 1 per second");
    assert!(refused.head.contains("retry-after: 1"));

    gateway.log.wait_until("a log that omits refusals", || {
        assert_eq!(gateway.send(request("GET", NOWHERE, "Authorization: Basic wrong\r\n", "")).status, 401);
        gateway.log.count("not logged)") > 0
    });
    assert_eq!(gateway.send(request("GET", NOWHERE, &format!("Authorization: Basic {TOKEN}\r\n"), "")).status, 404);
}

#[test]
fn connections_without_a_credential_lock_nobody_out() {
    allow_many_connections();
    let gateway = Gateway::without_daemon(&[]);
    let mut known = gateway.connect();
    assert_eq!(known.send(request("GET", NOWHERE, LOGIN, "")).answer().status, 404);
    let mut silent = Vec::from_iter((0..900).map(|_| gateway.connect()));
    assert_eq!(gateway.get(NOWHERE).status, 404);
    gateway.log.wait_for_line("closed at the limit of 900 connections", 1);
    silent[0].wait_until_closed();
    assert_eq!(known.send(request("GET", NOWHERE, LOGIN, "")).answer().status, 404);
    gateway.stop();
}

#[test]
fn a_stop_waits_for_the_request_in_progress() {
    let gateway = Gateway::without_daemon(&[]);
    let mut idle = gateway.connect();
    let mut busy = begin_post(&gateway);
    gateway.process.signal(Signal::TERM);
    idle.wait_until_closed();
    busy.send("{}").answer().assert_refused(400, "missing field");
    gateway.process.finish().success();
}

#[test]
#[ignore = "slow"]
fn slow_clients_fill_a_bounded_queue_and_are_dropped() {
    allow_many_connections();
    let sandbox = Sandbox::new();
    let [certificate, key] = sandbox.make_certificate("server");
    let secured = Gateway::without_daemon(&["--tls-cert", &certificate, "--tls-key", &key]);
    let gateway = Gateway::without_daemon(&[]);
    let [mut without_handshake, mut without_head, mut idle] = [&secured, &gateway, &gateway].map(Gateway::connect);
    without_head.send("GET / HTTP/1.1\r\n");
    idle.send(request("GET", NOWHERE, LOGIN, "")).answer();
    let mut without_body = Vec::from_iter((0..768).map(|_| begin_post(&gateway)));
    gateway.get(NOWHERE).assert_refused(503, "768 requests are waiting");

    without_body[0].answer().assert_refused(408, "within 7 s");
    for connection in [&mut without_handshake, &mut without_head, &mut idle] {
        connection.wait_until_closed();
    }
    assert_eq!(gateway.get(NOWHERE).status, 404);
}

//! Requests that are refused, and change nothing.

use serde_json::json;

use super::gateway::{Gateway, LOGIN, PASSWORD, PKEYS, TOKEN, request};
use crate::commands::partition::closed_fabric;

#[test]
fn a_bad_request_names_its_cause_and_changes_nothing() {
    let (fabric, daemon) = closed_fabric();
    let gateway = Gateway::beside(&daemon);
    let [h1, h2] = ["H1", "H2"].map(|host| fabric.api_guid(host));
    gateway.call("POST", PKEYS, json!({"pkey": "0xa", "guids": [h1]})).ok();
    let before = daemon.export();

    let near_misses = [&h2[1..], &format!("{h2}0"), &format!("+{}", &h2[1..]), &format!("{h2} "), "000000000000000é"];
    for guid in ["H2", "H[2-3]", "", "0000000000000000", "00:02:c9:03:00:00:07:77"].iter().chain(&near_misses) {
        gateway.call("POST", PKEYS, json!({"pkey": "0xa", "guids": [h2, guid]})).assert_refused(400, "a GUID has 16");
    }
    for pkey in json!(["0x0", "0x800a", "0x1000a", "a", "010", "-1", "", "0x", 1.5, null, ["0xa"]]).as_array().unwrap()
    {
        gateway.call("PUT", PKEYS, json!({"pkey": pkey, "guids": [h2]})).assert_refused(400, "a P_Key is from");
    }
    for (body, cause) in [
        ("".to_owned(), "a JSON object"),
        (json!(["0xa", [h2], null, null, null, null]).to_string(), "a JSON object"),
        (format!(r#"{{"pkey":"0xa","guids":["{h2}"]"#), "EOF"),
        (format!(r#"{{"pkey":"0xb","pkey":"0xa","guids":["{h2}"]}}"#), "duplicate field `pkey`"),
        (format!(r#"{{"pkey":{}"#, "[".repeat(10_000)), "recursion limit"),
        (json!({"pkey": "0xa"}).to_string(), "missing field `guids`"),
        (json!({"pkey": "0xa", "guids": h2}).to_string(), "expected a sequence"),
        (json!({"pkey": "0xa", "guids": [h2], "index0": "yes"}).to_string(), "expected a boolean"),
        (json!({"pkey": "0xa", "guids": [h2], "membership": "x\nforged\u{1b}"}).to_string(), "`full` or `limited`"),
        (json!({"pkey": "0xa", "guids": [h2], "memberships": []}).to_string(), "the same length"),
    ] {
        gateway.call("PUT", PKEYS, body).assert_refused(400, cause);
    }
    for (body, status, cause) in [
        (json!({"pkey": "0xa", "mtu_limit": 4096}), 400, "2 or 4"),
        (json!({"pkey": "0xa", "mtu_limit": 4, "service_level": 16}), 400, "from 0 to 15"),
        (json!({"pkey": "0xa", "mtu_limit": 4, "rate_limit": 99}), 400, "the rate"),
        (json!({"pkey": "0xa", "rate_limit": -1e300}), 400, "the rate"),
        (json!({"pkey": "0xb", "mtu_limit": 4}), 404, "0x000b"),
    ] {
        gateway.call("PUT", &format!("{PKEYS}/qos_conf"), body).assert_refused(status, cause);
    }
    for (method, path, status, cause) in [
        ("DELETE", "/api_pkey_0xa", 400, "a P_Key is from"),
        ("DELETE", "/%ff", 400, "a P_Key is from"),
        ("DELETE", &format!("/0xa/guids/{h1},H1"), 400, "a GUID has"),
        ("DELETE", "/0xa/guids/", 404, "no such endpoint"),
        ("DELETE", "/", 405, "only GET, POST, PUT"),
        ("GET", &format!("/0xa/guids/{h1}"), 405, "only DELETE"),
        ("GET", "?guids_data=maybe", 400, "true or false"),
    ] {
        gateway.call(method, &format!("{PKEYS}{path}"), "").assert_refused(status, cause);
    }
    assert_eq!(gateway.send(b"\x16\x03\x01\x02\x00 no HTTP\r\n\r\n").status, 400);
    gateway.log.wait_for_line("the request is not understood", 1);

    let body = json!({"pkey": "0xa", "guids": [h2]});
    for (header, status, cause) in [("Origin: null", 403, "web page"), ("Content-Type: text/plain", 415, "json")] {
        gateway.send(request("POST", PKEYS, &format!("{LOGIN}{header}\r\n"), &body)).assert_refused(status, cause);
    }
    let plain = format!("Basic admin:{PASSWORD}");
    for wrong in ["", "Basic", "Basic YWRtaW46", "Basic YWRtaW46czM=", &plain, &format!("Basic {TOKEN}x"), "Basic é"] {
        let answer = gateway.send(request("POST", PKEYS, &format!("Authorization: {wrong}\r\n"), &body));
        answer.assert_refused(401, "wrong or missing");
        assert!(answer.head.contains("www-authenticate: Basic"));
    }
    gateway.send(request("GET", &format!("/?token={TOKEN}"), "", "")).assert_refused(401, "wrong or missing");

    assert_eq!(daemon.export(), before);
    let log = gateway.log.text();
    assert!(log.lines().skip(1).all(|line| line.starts_with("127.0.0.1:") && !line.contains('\u{1b}')), "{log}");
    assert_eq!(gateway.log.count(": 401 "), 8);
    gateway.stop();
}

//! The requests of the clients that use this API, and the answers that they need.

use std::process::Command;

use serde_json::json;

use super::gateway::{Gateway, LOGIN, PASSWORD, TOKEN, request};
use crate::commands::partition::closed_fabric;
use crate::common::Process;

/// The P_Keys of a host that belongs to no tenant.
const UNASSIGNED: [u16; 2] = [0x7fff, 0x0010];

#[test]
fn the_requests_of_ib_kubernetes_get_its_answers() {
    let (fabric, daemon) = closed_fabric();
    let gateway = Gateway::beside(&daemon);
    let mut connection = gateway.connect();
    let headers = format!("{LOGIN}Content-Type: application/json; charset=utf-8\r\n");
    let mut call = |method, path, body: &str| connection.send(request(method, path, &headers, body)).answer().ok();

    call("GET", "/ufmRest/app/ufm_version", "");
    // No port has the second GUID yet.
    let guids = format!(r#"["{}","0200000000000a01"]"#, fabric.api_guid("H1"));
    let body =
        format!(r#"{{"pkey": "0x000A", "index0": true, "ip_over_ib": true, "membership": "full", "guids": {guids}}}"#);
    call("POST", "/ufmRest/resources/pkeys", &body);
    assert_eq!(fabric.pkeys("H1"), [0x800a, 0x0010, 0x7fff]);
    let member = |guid: &str| format!(r#"{{"guid":"{guid}","index0":true,"membership":"full"}}"#);
    let members = [member("0200000000000a01"), member(&fabric.api_guid("H1"))].join(",");
    let of_file = concat!(
        r#""0x10":{"partition":"lab","ip_over_ib":false,"guids":[]},"#,
        r#""0x7fff":{"partition":"management","ip_over_ib":true,"guids":[],"membership":"limited"}"#
    );
    assert_eq!(
        call("GET", "/ufmRest/resources/pkeys/?guids_data=true", ""),
        format!(r#"{{{of_file},"0xa":{{"partition":"api_pkey_0xa","ip_over_ib":true,"guids":[{members}]}}}}"#)
    );

    // The second removal is a retry, after the partition has ended.
    for _ in 0..2 {
        call("POST", "/ufmRest/actions/remove_guids_from_pkey", &format!(r#"{{"pkey": "0x000A", "guids": {guids}}}"#));
    }
    assert_eq!(fabric.pkeys("H1"), UNASSIGNED);
    assert_eq!(call("GET", "/ufmRest/resources/pkeys/?guids_data=true", ""), format!("{{{of_file}}}"));
    let line = "(user admin) POST /ufmRest/resources/pkeys: 200 set partition api_pkey_0xa (0x000a): 2 ports added";
    assert_eq!((gateway.log.count(line), gateway.log.count("\n")), (1, 4), "{}", gateway.log.text());
    gateway.stop();
}

#[test]
fn the_requests_of_the_infra_controller_get_its_answers() {
    let (fabric, daemon) = closed_fabric();
    let gateway = Gateway::beside(&daemon);
    let headers = format!("Authorization: Basic {TOKEN}\r\nContent-Type: application/json\r\n");
    let call = |method, path, body: &str| gateway.send(request(method, &format!("/ufmRestV3{path}"), &headers, body));
    let get = |path| call("GET", path, "");
    let guid = fabric.api_guid("H1");

    assert_eq!(
        get("/app/ufm_version").json(),
        json!({"ufm_release_version": concat!("weftsm ", env!("CARGO_PKG_VERSION"))})
    );
    assert_eq!(
        get("/app/smconf").json(),
        json!({"subnet_prefix": "0xfe80000000000000", "m_key": "0x0000000000000000", "sm_key": "0x0000000000000001",
            "sa_key": "0x0000000000000001", "m_key_per_port": false})
    );
    let ports = get("/resources/ports?sys_type=Computer").json();
    let ports = ports.as_array().unwrap();
    let node = &daemon.json(&["nodes", "H1"])["nodes"][0];
    let port = json!({"guid": guid, "name": format!("{guid}_1"), "systemID": node["guid"].as_str().unwrap()[2..],
        "system_name": "H1", "dname": "H1:1", "lid": node["end_ports"][0]["lid"], "physical_state": "Link Up",
        "logical_state": "Active"});
    assert!(ports.len() == 8 && ports.contains(&port), "{ports:?}");

    assert_eq!(get("/resources/pkeys/0xa?guids_data=true&qos_conf=true").ok(), "{}");
    let body = format!(r#"{{"pkey":"0xa","ip_over_ib":true,"membership":"full","index0":true,"guids":["{guid}"]}}"#);
    call("POST", "/resources/pkeys", &body).ok();
    let qos = r#"{"pkey":"0xa","mtu_limit":4,"service_level":3,"rate_limit":200.0}"#;
    call("PUT", "/resources/pkeys/qos_conf", qos).ok();
    assert_eq!(fabric.pkeys("H1"), [0x800a, 0x0010, 0x7fff]);
    let name = r#""partition":"api_pkey_0xa","ip_over_ib":true"#;
    let members = format!(r#""guids":[{{"guid":"{guid}","index0":true,"membership":"full"}}]"#);
    let qos = r#""qos_conf":{"mtu_limit":4,"service_level":3,"rate_limit":200}"#;
    assert_eq!(get("/resources/pkeys/0xa?guids_data=true&qos_conf=true").ok(), format!("{{{name},{members},{qos}}}"));
    assert!(get("/resources/pkeys?qos_conf=true").ok().ends_with(&format!(r#""0xa":{{{name},{qos}}}}}"#)));
    assert!(get("/resources/pkeys?guids_data=true").ok().ends_with(&format!(r#""0xa":{{{name},{members}}}}}"#)));
    assert_eq!(
        get("/resources/pkeys/0x7fff?guids_data=true&qos_conf=true").json(),
        json!({"partition": "management", "ip_over_ib": true, "guids": [], "membership": "limited",
            "qos_conf": {"mtu_limit": 2, "service_level": 0, "rate_limit": 10}})
    );

    call("POST", "/actions/remove_guids_from_pkey", &format!(r#"{{"pkey":"0xa","guids":["{guid}"]}}"#)).ok();
    assert_eq!(get("/resources/pkeys/0xa").ok(), "{}");
    assert_eq!(fabric.pkeys("H1"), UNASSIGNED);
    assert_eq!(gateway.log.count("(token of line 2) "), 3);
    gateway.stop();
}

#[test]
#[ignore = "needs the client from PyPI, which tests/run --long installs"]
fn the_client_of_networking_mlnx_baremetal_drives_the_api() {
    let (fabric, daemon) = closed_fabric();
    let [certificate, key] = fabric.sandbox.make_certificate("server");
    let gateway = Gateway::start(&daemon.socket_folder, &["--tls-cert", &certificate, "--tls-key", &key]);
    let run = |statement: &str| {
        let mut python = Command::new(concat!(env!("CARGO_TARGET_TMPDIR"), "/rest-client/bin/python"));
        python.args(["-c", include_str!("bare_metal.py"), &format!("https://{}", gateway.address), &certificate]);
        python.args([PASSWORD, statement]).args(["H1", "H2", "H3"].map(|host| fabric.api_guid(host)));
        // The client would otherwise send its requests to a proxy that the environment names.
        Process::start(python.env_clear()).finish().success();
        ["H1", "H2", "H3"].map(|host| fabric.pkeys(host))
    };
    let (first, none) = (vec![0x800a, 0x0010, 0x7fff], UNASSIGNED.to_vec());

    let tables = run("pkey.add_guids('0xa', [client_id(h1), client_id(h2)])");
    assert_eq!(tables, [first.clone(), first.clone(), none.clone()]);
    run("assert pkey.list(with_guid=True)['0xa']['guids'][0] == dict(guid=h1, index0=True, membership='full')");
    run("assert pkey.get('0xa') == pkey.list()['0xa'] == dict(partition='api_pkey_0xa', ip_over_ib=True)");
    assert_eq!(run("pkey.remove_guids('0xa', [client_id(h1), h3])"), [none.clone(), first, none.clone()]);
    let tables = run("pkey.update('0xa', [h3], full_membership=False)");
    assert_eq!(tables, [none.clone(), none.clone(), vec![0x7fff, 0x0010, 0x000a]]);
    run("with raises(exceptions.BadRequestError): pkey.add_guids('0xa', ['H1'])");
    assert_eq!(run("with raises(exceptions.AccessError): connect('wrong').delete('0xa')"), tables);
    assert_eq!(run("pkey.delete('0xa'); assert pkey.get('0xa', with_guid=True) == {}"), [(); 3].map(|()| none.clone()));
    gateway.stop();
}

//! The gateway beside a daemon that is down, stuck or a standby.

use std::os::unix::net::UnixListener;
use std::sync::Arc;

use serde_json::json;
use weft_daemon::Environment;
use weft_fabric::shapes;

use super::gateway::{Gateway, LOGIN, PKEYS, request};
use crate::commands::standbys::{pair, wait_until_warm};
use crate::common::Sandbox;
use crate::fabric::ThreadedFabric;

#[test]
fn the_gateway_starts_before_the_daemon_and_outlasts_its_restart() {
    let fabric = ThreadedFabric::new(shapes::fat_tree2(4));
    let folder = fabric.sandbox.path("sockets");
    let gateway = Gateway::start(&folder, &[]);
    let of_another_port = Gateway::start(&folder, &["-g", "0x1234"]);
    for (members, host) in (1..).zip(["H1", "H2"]) {
        let body = json!({"pkey": "0xa", "guids": [fabric.api_guid(host)]});
        gateway.call("POST", PKEYS, &body).assert_refused(503, "no running weftsm");
        gateway.get("/ufmRest/app/ufm_version").assert_refused(503, "no running weftsm");

        let mut environment = Environment::temporary(Arc::new(fabric.live.transport(fabric.node("H0")))).unwrap();
        environment.socket_folder = folder.clone();
        let daemon = fabric.start_in(environment, &[]).unwrap();
        daemon.log.wait_for_line("SUBNET UP", 1);
        gateway.call("POST", PKEYS, &body).ok();
        let partition = gateway.get(&format!("{PKEYS}/0xa?guids_data=true")).json();
        assert_eq!(partition["guids"].as_array().unwrap().len(), members);
        of_another_port.get(PKEYS).assert_refused(503, "on port 0x0000000000001234");
    }
    gateway.stop();
}

#[test]
fn a_standby_answers_queries_and_names_the_master_for_changes() {
    let (fabric, master, standby) = pair("");
    wait_until_warm(&master, &standby);
    let [of_master, of_standby] = [&master, &standby].map(Gateway::beside);
    let body = json!({"pkey": "0xa", "guids": [fabric.api_guid("H1")]});
    of_master.call("POST", PKEYS, &body).ok();
    for path in ["resources/pkeys?guids_data=true&qos_conf=true", "resources/ports", "app/smconf"] {
        let path = format!("/ufmRest/{path}");
        assert_eq!(of_standby.get(&path).ok(), of_master.get(&path).ok());
    }
    of_standby.call("POST", PKEYS, &body).assert_refused(503, "it is on H0:1");
    of_standby.call("DELETE", &format!("{PKEYS}/0xb"), "").assert_refused(503, "it is on H0:1");
}

#[test]
#[ignore = "slow"]
fn a_daemon_that_never_answers_has_only_six_changes_at_once() {
    let sandbox = Sandbox::new();
    let _stuck = UnixListener::bind(sandbox.path("0x0000000000000001.sock")).unwrap();
    let gateway = Gateway::start(sandbox.root(), &[]);
    let mut connections = [(); 8].map(|()| gateway.connect());
    for connection in &mut connections {
        connection.send(request("DELETE", &format!("{PKEYS}/0xa"), LOGIN, ""));
    }
    gateway.get("/ufmRest/app/ufm_version").ok();
    let mut statuses = connections.map(|mut connection| connection.answer().status);
    statuses.sort();
    assert_eq!(statuses, [503, 503, 504, 504, 504, 504, 504, 504]);
}

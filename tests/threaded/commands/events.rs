//! `weft events`, as a list and with `--follow`.

use serde_json::{Value, json};
use weft_daemon::process::Signal;
use weft_fabric::{PortRef, shapes};
use weft_mad::{Lid, NodeDescription};
use weft_sim::{Behaviour, Simulator};

use crate::common::{Process, eventually};
use crate::daemon::TestDaemon;
use crate::fabric::ThreadedFabric;

/// Waits for the first event of this kind in the output of `weft events --follow --json`.
#[track_caller]
fn wait_for_event(follower: &Process, kind: &str) -> Value {
    let find = || {
        let text = follower.stdout().text();
        let mut events = text.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        events.find(|event| event["kind"] == kind)
    };
    eventually(find).unwrap_or_else(|| panic!("no {kind} in {}", follower.stdout().text()))
}

impl TestDaemon {
    fn follow(&self) -> Process {
        self.start_weft(&["events", "--follow", "--json"])
    }

    pub(super) fn kinds(&self, flags: &[&str]) -> Vec<String> {
        let list = self.json(&[&["events"], flags].concat());
        list["events"].as_array().unwrap().iter().map(|event| event["kind"].as_str().unwrap().into()).collect()
    }
}

/// Counts the HCA ports that some other HCA port reaches over this ISL, in either direction.
fn hca_ports_routed_over(sim: &Simulator, end: PortRef) -> usize {
    let topology = sim.topology();
    let hosts = Vec::from_iter(topology.end_ports().filter(|port| !topology.node(port.node).is_switch()));
    let crosses = |from, lid: Lid| {
        let egress =
            |at: PortRef| topology.node(at.node).is_switch().then(|| at.node.port(sim.lft_entry(at.node, lid)));
        let first = topology.peer(from).and_then(egress);
        let mut egress_ports = std::iter::successors(first, |&port| topology.peer(port).and_then(egress));
        egress_ports.any(|port| port == end || topology.peer(port) == Some(end))
    };
    hosts.iter().filter(|&&to| hosts.iter().any(|&from| crosses(from, topology.port(to).info.lid()))).count()
}

#[test]
fn a_dead_switch_and_a_pulled_isl_are_one_event_each_and_so_are_their_returns() {
    let (fabric, daemon) = ThreadedFabric::with_master(shapes::fat_tree2(8), &[]);
    let leaf = fabric.node("S3");
    let isl = fabric.port("S1", 6);
    let follower = daemon.follow();
    let routed = fabric.with(|sim| hca_ports_routed_over(sim, isl));
    fabric.with(|sim| sim.unplug(isl));
    daemon.log.wait_for_line("SUBNET UP", 2);
    fabric.with(|sim| sim.plug(isl));
    let pulled = wait_for_event(&follower, "cable_down");
    assert_eq!(pulled["message"], format!("Cable S1:6 <-> S9:2 is down; routes to {routed} HCAs had to move"));
    let ends = &pulled["cables"][0]["ends"];
    assert_eq!(json!([ends[0]["node"], ends[1]["port"], pulled["rerouted_host_count"]]), json!(["S1", 2, routed]));

    fabric.with(|sim| sim.power_off(leaf));
    daemon.log.wait_for_line("of node:S3", 1);
    fabric.with(|sim| sim.power_on(leaf));
    for kind in ["switch_down", "switch_up"] {
        let event = wait_for_event(&follower, kind);
        let hosts = Vec::from_iter(event["hosts"].as_array().unwrap().iter().map(|host| &host["node"]));
        let reported = json!([event["switches"][0]["node"], event["cable_count"], hosts]);
        assert_eq!(reported, json!(["S3", 8, ["H12", "H13", "H14", "H15"]]));
    }
    wait_for_event(&follower, "cable_up");
    let mut kinds = daemon.kinds(&[]);
    kinds[3..].sort();
    assert_eq!(kinds, ["role_changed", "subnet_up", "cable_down", "cable_up", "switch_down", "switch_up"]);
    assert_eq!(daemon.json(&["events", "--after", "5"])["events"][0]["sequence"], 6);
    daemon.log.wait_for_line("0x01 -> Event switch_down (critical): Switch S3 is down, with 8 cables", 1);
    daemon.log.wait_for_line("0x02 -> Event cable_up (info): Cable S1:6 <-> S9:2 is up", 1);
}

#[test]
fn a_host_that_hangs_is_reported_with_the_cause_and_its_name_stays_text() {
    let (fabric, daemon) = ThreadedFabric::with_master(shapes::fat_tree2(4), &[]);
    let host = fabric.node("H3");
    let follower = daemon.start_weft(&["events", "-f"]);
    fabric.with(|sim| sim.edit_node(host, |node| node.description = NodeDescription::new("a\n\x1b[2J")));
    daemon.signals.send(Signal::Sweep).unwrap();
    daemon.log.wait_for_line("SUBNET UP", 2);
    let silent = r"  warning   HCA a\x0a\x1b[2J is silent: its SMA does not answer";
    let answers = r"  info      HCA a\x0a\x1b[2J is no longer silent";
    let reported = r"  warning   HCA a\x0a\x1b[2J is down, on a\x0a\x1b[2J:1 <-> S1:2; left out: it ";
    for (behaviour, event) in
        [(Behaviour::Silent, silent), (Behaviour::Normal, answers), (Behaviour::Garbles, reported)]
    {
        fabric.with(|sim| sim.set_behaviour(host, behaviour));
        daemon.signals.send(Signal::Sweep).unwrap();
        follower.stdout().expect("No.    Time                 Severity  Event\n1  ").expect(event);
    }
    assert!(daemon.weft(&["events"]).success().contains(reported));
}

#[test]
fn the_journal_outlives_the_port_and_reports_roles_and_reloads() {
    let fabric = ThreadedFabric::in_real_time();
    let master = fabric.bring_up("H0", &["-p", "9"]);
    let own = fabric.node("H1");
    let standby = fabric.start("H1", &[]).unwrap();
    let follower = standby.follow();
    let guid = fabric.port_guid("H1", 1);
    let master_guid = fabric.port_guid("H0", 1);
    follower.stdout().expect("This SM is a standby").expect(&format!("on the port with GUID {master_guid}"));
    drop(master);
    follower.stdout().expect("This SM is master").expect("The subnet is up, with 6 switches and 8 HCAs");
    standby.weft(&["reload"]).success();
    fabric.with(|sim| sim.reboot(own));
    let mut lines = follower.stdout();
    lines.expect("reloaded").expect(&format!("has lost its port with GUID {guid}")).expect("subnet_up");

    drop(standby);
    let ended = follower.finish();
    assert!(ended.status.code() == Some(1) && ended.stderr.contains("the daemon has stopped"), "{ended:?}");
}

#[test]
fn followers_have_a_connection_limit_of_their_own() {
    let (_fabric, daemon) = ThreadedFabric::with_master(shapes::back_to_back(), &[]);
    let subscribed = || {
        let follower = daemon.follow();
        wait_for_event(&follower, "subnet_up");
        follower
    };
    let _followers = Vec::from_iter(std::iter::repeat_with(subscribed).take(16));
    assert!(daemon.refusal(&["events", "--follow"]).contains("16 followers already"));
    assert_eq!(daemon.kinds(&[]), ["role_changed", "subnet_up"]);
}

#[test]
fn a_refused_reload_does_not_quote_the_file_to_every_user() {
    let fabric = ThreadedFabric::new(shapes::fat_tree2(4));
    let daemon = fabric.start("H0", &["-F", &fabric.sandbox.write("conf", "")]).unwrap();
    fabric.sandbox.write("conf", "sweep_interval private\n");
    assert!(daemon.refusal(&["reload"]).contains("private"));
    assert!(!wait_for_event(&daemon.follow(), "reload_failed").to_string().contains("private"));
}

//! `weft path`, with and without a path to show.

use weft_fabric::shapes::{self, Builder};
use weft_mad::{Gid, LinkSpeed, LinkWidth, PortNum, SubnetPrefix};
use weft_sim::Behaviour;

use crate::common::topology::{find_node, set_link_rate};
use crate::daemon::TestDaemon;
use crate::fabric::ThreadedFabric;

impl TestDaemon {
    /// Runs `weft path`, asserts that it finds no path, and returns the obstacle as `kind: message`.
    #[track_caller]
    fn obstacle(&self, arguments: &[&str]) -> String {
        let arguments = [&["path"], arguments].concat();
        let finished = self.weft(&arguments);
        let obstacle = &self.json(&arguments)["obstacle"];
        let [kind, message] = ["kind", "message"].map(|field| obstacle[field].as_str().unwrap_or_default());
        assert!(
            finished.status.code() == Some(3) && finished.stdout.ends_with(&format!("No path: {message}\n")),
            "{finished:?}"
        );
        format!("{kind}: {message}")
    }
}

/// `H0` and `H1` are in the subnet of `S1`, and `H2` is in that of `S2`. `bonded` has a port in each subnet, and `idle`
/// has a link on only one of its two ports.
pub(crate) fn two_subnets() -> ThreadedFabric {
    let mut builder = Builder::default();
    let [first, second] = ["S1", "S2"].map(|name| builder.switch(name, 8));
    let hosts = ["H0", "H1", "bonded", "idle", "H2"].map(|name| builder.hca(name, if name.len() > 2 { 2 } else { 1 }));
    for (port, host) in (1..).zip(&hosts[..4]) {
        builder.cable(first.port(PortNum(port)), host.port(PortNum(1)));
    }
    builder.cable(second.port(PortNum(1)), hosts[4].port(PortNum(1)));
    builder.cable(second.port(PortNum(2)), hosts[2].port(PortNum(2)));
    ThreadedFabric::with_speed(builder.finish(), 1)
}

#[test]
fn the_hops_are_those_of_the_lfts_and_the_rate_is_the_lowest() {
    let mut topology = shapes::fat_tree3(4);
    let last = find_node(&topology, "H15").port(PortNum(1));
    set_link_rate(&mut topology, "H15", 1, LinkWidth::X1, LinkSpeed::Hdr);
    let (fabric, daemon) = ThreadedFabric::with_master(topology, &[]);
    let path_report = daemon.json(&["path", "H1", "H15"]);
    let mut egress = fabric.port("H1", 1);
    let mut hops = path_report["hops"].as_array().unwrap().iter();
    fabric.with(|sim| {
        let topology = sim.topology();
        let dlid = topology.port(last).info.lid();
        assert_eq!((&path_report["record"]["dlid"], hops.len()), (&dlid.0.into(), 6));
        for hop in hops.by_ref() {
            let ingress = topology.peer(egress).unwrap();
            for (shown, port) in [(&hop["from"], egress), (&hop["to"], ingress)] {
                assert_eq!(shown["node"], topology.node(port.node).description.to_string());
                assert_eq!(shown["port"], port.number.0);
            }
            egress = if ingress == last { ingress } else { ingress.node.port(sim.lft_entry(ingress.node, dlid)) };
        }
    });
    assert_eq!(egress, last);
    let text = daemon.weft(&["path", "H1", "H15"]).success();
    assert!(
        text.contains("1xHDR\n") && text.ends_with(": MTU 4096, 50 Gb/s, SL 0, P_Key 0xffff (Default)\n"),
        "{text}"
    );
    assert!(daemon.refusal(&["path", "H1", "H51"]).contains("the nearest are"));
}

#[test]
fn partitions_that_leave_no_path_are_named() {
    let fabric = ThreadedFabric::new(shapes::fat_tree2(4));
    let [one, two, three] = ["H1", "H2", "H3"].map(|host| fabric.port_guid(host, 1));
    let file = fabric.sandbox.write("partitions", format!("storage=0x10 : {one}=full, {two}, {three} ;\n"));
    let daemon = fabric.bring_up("H0", &["-P", &file]);
    assert!(daemon.weft(&["path", "H2", "H1"]).success().ends_with("P_Key 0x0010 (storage)\n"));
    assert!(
        daemon
            .obstacle(&["H2", "H3"])
            .starts_with("both_limited: both are limited members of Default (0x7fff) and storage")
    );
    assert_eq!(
        daemon.obstacle(&["H1", "H4", "--pkey", "0x8010"]),
        "no_shared_partition: the two share no membership of storage (0x0010). \
         H1:1 is in Default (0x7fff) as limited, storage (0x0010) as full; H4:1 is in Default (0x7fff) as limited"
    );
}

#[test]
fn a_port_that_has_gone_is_still_known_by_every_name() {
    let (fabric, daemon) = ThreadedFabric::with_master(shapes::fat_tree2(4), &[]);
    let node = |name| daemon.json(&["nodes", name])["nodes"][0]["end_ports"][0].clone();
    let pulled = node("H2");
    let silent = fabric.node("H3");
    let cut_off = node("H7");
    let pulled_port = fabric.port("H2", 1);
    let leaf = fabric.node(cut_off["cabled_to"]["node"].as_str().unwrap());
    fabric.with(|sim| {
        sim.unplug(pulled_port);
        sim.power_off(leaf);
        // A host that is only silent would stay.
        sim.set_behaviour(silent, Behaviour::Silent);
        sim.reboot(silent);
    });
    daemon.weft(&["reload"]).success();
    daemon.log.wait_for_line("Removed port", 5);
    for name in ["H2", &pulled["lid"].to_string(), pulled["guid"].as_str().unwrap(), pulled["gid"].as_str().unwrap()] {
        assert!(daemon.obstacle(&["H1", name]).starts_with("port_down: H2:1 is down; it was cabled to S"), "{name}");
    }
    assert!(daemon.obstacle(&["H7", "H1"]).ends_with("and that switch has left the subnet"));
    assert!(daemon.obstacle(&["H1", "H3"]).ends_with("is left out: it does not answer NodeInfo"));
}

#[test]
fn a_port_in_another_subnet_is_told_from_one_that_is_down() {
    let fabric = two_subnets();
    let [daemon, other] = ["H0", "H2"].map(|host| fabric.start(host, &[]).unwrap());
    daemon.log.wait_for_line("SUBNET UP", 1);
    other.log.wait_for_line("SUBNET UP", 1);
    let gid = |host, port| Gid::new(SubnetPrefix::LINK_LOCAL, fabric.port_guid(host, port)).to_string();
    for name in ["bonded:2", &gid("bonded", 2)] {
        let obstacle = daemon.obstacle(&["H1", name]);
        assert!(obstacle.starts_with("other_subnet: bonded:2 is Active with LID") && obstacle.contains("same prefix"));
    }
    assert_eq!(daemon.obstacle(&["idle:2", "H1"]), "port_down: idle:2 is down");
    assert!(
        daemon.obstacle(&["H1", &gid("H2", 1)]).starts_with("other_subnet: no port with that GID has been seen here")
    );
    assert_eq!(daemon.obstacle(&["H1", "fec0::5"]), "other_subnet: it has the prefix of another subnet");
    daemon.weft(&["path", "H1", "bonded"]).success();
}

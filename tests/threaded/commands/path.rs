//! `weft path`.

use weft_fabric::shapes::{self, Builder};
use weft_mad::{Gid, LinkRate, LinkSpeed, LinkWidth, PortNum, SubnetPrefix};
use weft_sim::Behaviour;

use crate::{Bench, Running};

impl Running {
    /// The kind and the message, with a colon between them.
    #[track_caller]
    fn obstacle(&self, arguments: &[&str]) -> String {
        let arguments = [&["path"], arguments].concat();
        let (finished, obstacle) = (self.weft(&arguments), &self.json(&arguments)["obstacle"]);
        let [kind, message] = ["kind", "message"].map(|field| obstacle[field].as_str().unwrap_or_default());
        assert!(
            finished.status.code() == Some(3) && finished.stdout.ends_with(&format!("No path: {message}\n")),
            "{finished:?}"
        );
        format!("{kind}: {message}")
    }
}

/// `H0` and `H1` are in the subnet of `S1`, and `H2` in that of `S2`. `bonded` has a port in each, and `idle` one cable.
pub fn two_subnets() -> Bench {
    let mut builder = Builder::default();
    let [first, second] = ["S1", "S2"].map(|name| builder.switch(name, 8));
    let hosts =
        ["H0", "H1", "bonded", "idle", "H2"].map(|name| builder.adapter(name, if name.len() > 2 { 2 } else { 1 }));
    (1..).zip(&hosts[..4]).for_each(|(port, host)| builder.cable(first.port(PortNum(port)), host.port(PortNum(1))));
    builder.cable(second.port(PortNum(1)), hosts[4].port(PortNum(1)));
    builder.cable(second.port(PortNum(2)), hosts[2].port(PortNum(2)));
    Bench::new(builder.finish())
}

#[test]
fn the_hops_are_those_of_the_switches_tables_and_the_rate_is_the_lowest() {
    let mut topology = shapes::fat_tree3(4);
    let (last, gate) =
        topology.links().find(|(port, _)| topology.node(port.node).description.bytes() == b"H15").unwrap();
    for end in [last, gate] {
        topology.port_mut(end).info.set_rate(LinkRate { width: LinkWidth::X1, speed: LinkSpeed::Hdr });
    }
    let (bench, daemon) = Bench::managed(topology, &[]);
    let way = daemon.json(&["path", "H1", "H15"]);
    let (mut exit, mut hops) = (bench.port("H1", 1), way["hops"].as_array().unwrap().iter());
    bench.fabric.with(|fabric| {
        let (topology, dlid) = (fabric.topology(), fabric.topology().port(last).info.lid());
        assert_eq!((&way["record"]["dlid"], hops.len()), (&dlid.0.into(), 6));
        for hop in hops.by_ref() {
            let entry = topology.peer(exit).unwrap();
            for (shown, port) in [(&hop["from"], exit), (&hop["to"], entry)] {
                assert_eq!(shown["node"], topology.node(port.node).description.to_string());
                assert_eq!(shown["port"], port.number.0);
            }
            exit = if entry == last { entry } else { entry.node.port(fabric.forwarding_entry(entry.node, dlid)) };
        }
    });
    assert_eq!(exit, last);
    let text = daemon.weft(&["path", "H1", "H15"]).success();
    assert!(
        text.contains("1xHDR\n") && text.ends_with(": MTU 4096, 50 Gb/s, SL 0, P_Key 0xffff (Default)\n"),
        "{text}"
    );
    assert!(daemon.refusal(&["path", "H1", "H51"]).contains("the nearest are"));
}

#[test]
fn partitions_that_leave_no_path_are_named() {
    let bench = Bench::new(shapes::fat_tree2(4));
    let [one, two, three] = ["H1", "H2", "H3"].map(|host| bench.port_guid(host, 1));
    let file = bench.file("partitions", &format!("storage=0x10 : {one}=full, {two}, {three} ;\n"));
    let daemon = bench.start("H0", &["-P", &file]).unwrap();
    daemon.wait_for_line("SUBNET UP", 1);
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
    let (bench, daemon) = Bench::managed(shapes::fat_tree2(4), &[]);
    let node = |name| daemon.json(&["nodes", name])["nodes"][0]["end_ports"][0].clone();
    let (pulled, silent, cut_off) = (node("H2"), bench.node("H3"), node("H7"));
    let (cable, leaf) = (bench.port("H2", 1), bench.node(cut_off["cabled_to"]["node"].as_str().unwrap()));
    bench.fabric.with(|fabric| {
        fabric.unplug(cable);
        fabric.power_off(leaf);
        fabric.set_behaviour(silent, Behaviour::Silent);
    });
    daemon.weft(&["reload"]).success();
    daemon.wait_for_line("Removed port", 5);
    for name in ["H2", &pulled["lid"].to_string(), pulled["guid"].as_str().unwrap(), pulled["gid"].as_str().unwrap()] {
        assert!(daemon.obstacle(&["H1", name]).starts_with("port_down: H2:1 is down; it was cabled to S"), "{name}");
    }
    assert!(daemon.obstacle(&["H7", "H1"]).ends_with("and that switch has left the subnet"));
    assert!(daemon.obstacle(&["H1", "H3"]).ends_with("is left out: it does not answer NodeInfo"));
}

#[test]
fn a_port_in_another_subnet_is_told_from_one_that_is_down() {
    let bench = two_subnets();
    let [daemon, other] = ["H0", "H2"].map(|host| bench.start(host, &[]).unwrap());
    [&daemon, &other].iter().for_each(|daemon| daemon.wait_for_line("SUBNET UP", 1));
    let gid = |host, port| Gid::new(SubnetPrefix::LINK_LOCAL, bench.port_guid(host, port)).to_string();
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

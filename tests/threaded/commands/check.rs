//! `weft check`, on healthy and on faulty fabrics.

use regex_lite::Regex;
use weft_fabric::{ibnetdiscover, shapes};
use weft_mad::sa::{ComponentMask, PathComponent, PathRecord, Record, SaHeader};
use weft_mad::transport::QueuePair;
use weft_mad::*;
use weft_sim::Behaviour;

use super::path::two_subnets;
use crate::common::eventually;
use crate::common::topology::{set_description, set_link_rate};
use crate::daemon::TestDaemon;
use crate::fabric::ThreadedFabric;
use crate::sa_load::send_request;

impl TestDaemon {
    /// Runs `weft check`, and returns its exit status and each finding as `kind: message`.
    #[track_caller]
    pub(crate) fn check(&self, flags: &[&str]) -> (i32, Vec<String>) {
        let finished = self.weft(&[&["check", "--json"], flags].concat());
        let report = finished.json();
        let line = |it: &serde_json::Value| ["kind", "message"].map(|field| it[field].as_str().unwrap()).join(": ");
        (finished.status.code().unwrap(), report["findings"].as_array().into_iter().flatten().map(line).collect())
    }

    /// Waits until `weft check` has this exit status and exactly these findings, which are given without their times.
    #[track_caller]
    pub(crate) fn wait_for_check(&self, status: i32, wanted: &[&str]) {
        let time = Regex::new(r" since \d[\d:-]+ [\d:]+").unwrap();
        let found = || {
            let (code, lines) = self.check(&[]);
            (code, Vec::from_iter(lines.iter().map(|line| time.replace(line, "").into_owned())))
        };
        let is_found = |(code, lines): &(i32, Vec<String>)| *code == status && lines == wanted;
        assert!(eventually(|| Some(found()).filter(is_found)).is_some(), "{:?}", found());
    }
}

#[test]
fn a_healthy_fabric_is_ok_and_a_check_that_cannot_be_made_is_unknown() {
    let fabric = ThreadedFabric::in_real_time();
    let daemon = fabric.bring_up("H0", &["-p", "1"]);
    assert_eq!(daemon.weft(&["check"]).success(), "FABRIC OK: no fault among 14 nodes and 16 links\n");
    // With another SA_Key, the standby gets no replica.
    let standby = fabric.start("H1", &["-F", &fabric.sandbox.write("conf", "sa_key 7\n")]).unwrap();
    standby.log.wait_for_line("Entering STANDBY state", 1);
    let unknown = standby.weft(&["check"]);
    assert!(unknown.status.code() == Some(3) && unknown.stdout.starts_with("FABRIC UNKNOWN: only the master"));
    for mistake in [&["check", "--nonsense"][..], &["check", "--expect", "no-such-file"], &["check", "-g", "1"]] {
        assert_eq!(daemon.weft(mistake).status.code(), Some(3));
    }
}

#[test]
fn degraded_links_are_found_and_an_older_host_is_no_fault() {
    let mut topology = shapes::fat_tree2(8);
    set_link_rate(&mut topology, "H1", 1, LinkWidth::X1, LinkSpeed::Hdr);
    set_link_rate(&mut topology, "H9", 1, LinkWidth::X4, LinkSpeed::Edr);
    let (spine, _) = topology
        .switches()
        .find(|&(id, _)| topology.links_of(id).all(|(_, far)| topology.node(far.node).is_switch()))
        .unwrap();
    let spine = topology.node(spine).description.to_string();
    set_link_rate(&mut topology, &spine, 3, LinkWidth::X4, LinkSpeed::Fdr);
    set_description(&mut topology, "H1", "H1|load=9");
    let (fabric, daemon) = ThreadedFabric::with_master(topology, &[]);

    // Both ends of this link have a higher speed enabled, but the link trains at QDR.
    let port = fabric.port("H20", 1);
    fabric.with(|sim| {
        for end in [port, sim.topology().peer(port).unwrap()] {
            sim.edit_port(end, |info| _ = info.set_rate(LinkRate { width: LinkWidth::X4, speed: LinkSpeed::Qdr }));
        }
    });
    daemon.weft(&["reload"]).success();
    daemon.log.wait_for_line("SUBNET UP", 2);
    let (status, findings) = daemon.check(&[]);
    assert_eq!((status, findings.len()), (1, 3), "{findings:#?}");
    for (start, end) in [
        ("narrow_link: ", "H1|load=9:1 runs at 1xHDR, and most links beside it run at 4xHDR"),
        ("slow_link: ", "runs at 4xFDR, and most links beside it run at 4xHDR"),
        ("slow_link: ", "H20:1 runs at 4xQDR, and both ends have enabled 4xHDR"),
    ] {
        assert!(findings.iter().any(|it| it.starts_with(start) && it.ends_with(end)), "{findings:#?}");
    }
    let text = daemon.weft(&["check"]).stdout;
    assert!(text.starts_with("FABRIC WARNING: 3 warnings among") && text.contains(r"H1\x7cload=9"), "{text}");
    assert_eq!(daemon.check(&["--ignore", "slow_link,narrow_link"]), (0, vec![]));
}

#[test]
fn silent_and_duplicate_nodes_are_critical() {
    let fabric = ThreadedFabric::new(shapes::fat_tree2(4));
    let [silent, twin, victim] = ["H3", "H7", "H1"].map(|name| fabric.node(name));
    fabric.with(|sim| {
        sim.set_behaviour(silent, Behaviour::Silent);
        sim.impersonate(twin, victim);
    });
    let daemon = fabric.bring_up("H0", &[]);
    let (status, findings) = daemon.check(&[]);
    let [silent, duplicate] = &findings[..] else { panic!("{findings:#?}") };
    assert!(silent.starts_with("silent_node: the node behind S") && silent.ends_with("does not answer NodeInfo"));
    assert!(duplicate.starts_with("duplicate_guid: ") && duplicate.contains("which belongs to \"H1\""), "{duplicate}");
    assert_eq!(status, 2);
}

#[test]
fn a_credit_loop_is_named_port_by_port() {
    for (engine, has_loop) in [("minhop", true), ("auto", false)] {
        let (_fabric, daemon) = ThreadedFabric::with_master(shapes::torus(&[5], 1), &["-R", engine]);
        let report = daemon.json(&["check"]);
        assert_eq!(report["status"], if has_loop { "critical" } else { "ok" });
        assert_eq!(report["findings"][0]["ports"].as_array().map(Vec::len), has_loop.then_some(5));
    }
}

#[test]
fn mistakes_in_the_partitions_are_found() {
    let fabric = ThreadedFabric::new(shapes::fat_tree2(4));
    let [one, two, three] = ["H1", "H2", "H3"].map(|host| fabric.port_guid(host, 1));
    let node_guid = Guid(three.0 - 1);
    let file = fabric.sandbox.write("partitions", format!("storage=0x10 : {one}, {two}, {node_guid}=full, 0x1234 ;\n"));
    let daemon = fabric.bring_up("H0", &["-P", &file]);
    let findings = [
        "partition: partition storage (0x0010) has 2 limited members and no full one, so none can talk".into(),
        format!(
            "partition: partition storage (0x0010) lists the node GUID {node_guid}; the port GUID of H3:1 is {three}"
        ),
    ];
    assert_eq!(daemon.check(&[]), (1, findings.into()));
}

#[test]
fn a_second_port_is_a_fault_only_in_a_subnet_with_the_same_prefix() {
    for (other_prefix, finding) in [
        (Some("0xfe80000000000000"), Some("other_subnet: bonded:2 is Active with LID")),
        (Some("0xfe80000000000001"), None),
        (None, Some("port_not_active: bonded:2 has a link to another fabric")),
    ] {
        let fabric = two_subnets();
        let other = other_prefix.map(|prefix| fabric.start("H2", &["--subnet_prefix", prefix]).unwrap());
        let daemon = fabric.start("H0", &[]).unwrap();
        for started in other.iter().chain([&daemon]) {
            started.log.wait_for_line("SUBNET UP", 1);
        }
        let (_, findings) = daemon.check(&[]);
        assert_eq!(findings.len(), usize::from(finding.is_some()), "{findings:#?}");
        assert!(findings.iter().zip(finding).all(|(found, start)| found.starts_with(start)), "{findings:#?}");
    }
}

#[test]
fn a_second_port_that_is_a_node_of_its_own_shows_when_a_host_asks_for_it() {
    let (fabric, daemon) = ThreadedFabric::with_master(shapes::fat_tree2(4), &[]);
    for (transaction, offset) in [(1, 1), (2, 50)] {
        let sought = Gid::new(SubnetPrefix::LINK_LOCAL, Guid(fabric.port_guid("H5", 1).0 + offset));
        let mask = ComponentMask::of([PathComponent::Dgid]);
        let header = SaHeader::request::<PathRecord>(Method::Get, TransactionId(transaction), mask);
        let query = header.single_mad(PathRecord::default().set_dgid(sought).bytes());
        assert_eq!(
            send_request(&fabric, &daemon, fabric.port("H2", 1), QueuePair::Gsi, query).status(),
            Status::NO_RECORDS
        );
    }
    let (_, findings) = daemon.check(&[]);
    let [finding] = &findings[..] else { panic!("{findings:#?}") };
    assert!(finding.starts_with("other_subnet: H2:1 has asked for a path") && finding.contains("next to that of H5:1"));
}

#[test]
fn cabling_is_compared_with_a_saved_topology() {
    let saved = "Switch 8 \"A\"\n[1] \"H0\"[1]\n[2] \"H1\"[1]\n[3] \"gone\"[1]\n[5] \"B\"[5]\n[6] \"B\"[6]\n\n\
                 Switch 8 \"B\"\n[1] \"H2\"[1]\n\nHca 1 \"H0\"\n\nHca 1 \"H1\"\n\nHca 1 \"H2\"\n\nHca 1 \"gone\"\n";
    let live = "Switch 8 \"B\"\n[1] \"H2\"[1]\n[2] \"H1\"[1]\n[3] \"new\"[1]\n\nSwitch 8 \"A\"\n[1] \"H0\"[1]\n[5] \"B\"[5]\n\
                [8] \"B\"[8]\n\nHca 1 \"new\"\n\nHca 1 \"H2\"\n\nHca 1 \"H1\"\n\nHca 1 \"H0\"\n";
    let (fabric, daemon) = ThreadedFabric::with_master(ibnetdiscover::parse(live.as_bytes()).unwrap().topology, &[]);
    let own = fabric.sandbox.write("own", daemon.weft(&["topology"]).success());
    assert_eq!(daemon.check(&["--expect", &own]), (0, vec![]));
    let findings = [
        "missing_node: gone is missing, with its cable to A:3",
        "missing_cable: A:6 <-> B:6 is missing",
        "unexpected_node: new is not in the file, with its cable to B:3",
        "unexpected_cable: A:8 <-> B:8 is not in the file",
        "wrong_cable: H1:1 leads to B:2, and should lead to A:2",
    ];
    assert_eq!(
        daemon.check(&["--expect", &fabric.sandbox.write("saved", saved)]),
        (1, findings.map(String::from).into())
    );
}

#[test]
fn a_link_that_never_becomes_active_is_found() {
    let fabric = ThreadedFabric::new(shapes::fat_tree2(4));
    let host = fabric.node("H3");
    fabric.with(|sim| sim.set_behaviour(host, Behaviour::RefusesSets));
    let daemon = fabric.bring_up("H0", &[]);
    let (status, findings) = daemon.check(&[]);
    assert!(matches!(&findings[..], [only] if only.contains("\"H3\"") && only.contains("S1:2")), "{findings:#?}");
    assert_eq!((status, &daemon.json(&["links", "S1:2"])["links"][0]["state"]), (2, &"Init".into()));
}

#[test]
fn a_second_port_that_cannot_be_read_is_not_taken_for_healthy() {
    let fabric = two_subnets();
    let daemon = fabric.bring_up("H0", &["-s", "0"]);
    let bonded = fabric.node("bonded");
    fabric.with(|sim| sim.set_behaviour(bonded, Behaviour::Silent));
    let finding = "silent_node: the other ports of bonded were not read, since some of these HCAs do not answer";
    assert_eq!(daemon.check(&[]), (1, vec![finding.into()]));
}

#[test]
fn the_m_key_of_a_second_port_is_not_taken_for_that_of_the_first() {
    let fabric = two_subnets();
    let conf = fabric.sandbox.write("conf", "m_key 0x5ec4e7\nm_key_protection_level 2\nsweep_interval 0\n");
    let other = fabric.start("H2", &["-F", &fabric.sandbox.write("other", "m_key 0x07e4\n")]).unwrap();
    let daemon = fabric.bring_up("H0", &["-F", &conf]);
    other.log.wait_for_line("SUBNET UP", 1);
    assert!(daemon.check(&[]).1[0].starts_with("other_subnet: bonded:2"));
    daemon.weft(&["sweep"]).success();
    for port in [fabric.port("bonded", 1), fabric.port("idle", 1)] {
        assert_eq!(fabric.with(|sim| sim.topology().port(port).info.m_key_violations()), 0);
    }
    assert!(!daemon.log.text().contains("Bad M_Key"), "{}", daemon.log.text());
}

//! OpenSM and weftsm each start from the other's files.

use std::os::unix::fs::PermissionsExt;

use weft_mad::sa::*;
use weft_mad::*;

use super::partition_groups::{SaClients, on_link_of};
use crate::common::{Log, Sm, TestFabric};

const DUMP: &str = "opensm-sa.dump";
const PARTITIONS: &str = "Default=0x7fff, ipoib : ALL=full;\nblue=1, ipoib, mtu=5 : ALL=full;\n";

fn register(clients: &SaClients) {
    for (number, host) in (1..).zip(["H1", "H2", "H5"]) {
        let mut broadcasts = clients.groups(host);
        broadcasts.retain(|group| group.mgid().guid() == Guid(0xffff_ffff));
        for broadcast in &broadcasts {
            clients.join(host, broadcast).unwrap();
            clients.create(host, &on_link_of(broadcast, number / 2 + 1)).unwrap();
        }

        let node = *NodeRecord::default().set_port_guid(clients.gid(host).guid());
        let lid = clients.request(host, Method::Get, 0x100, &node).unwrap().lid();
        let alias = Guid(0xa11a50 + number as u64);
        let table = GuidBlock::from_guids(std::array::from_fn(|slot| if slot == 2 { alias } else { Guid(0) }));
        clients
            .request(host, Method::Set, 0x43, GuidInfoRecord::default().set_lid(lid).set_block(1).set_table(table))
            .unwrap();
        let mut guest = broadcasts[0];
        guest.set_port_gid(Gid::new(SubnetPrefix::LINK_LOCAL, alias)).set_join_state(JoinState::NON_MEMBER);
        clients.request(host, Method::Set, 0x10083, &guest).unwrap();

        let mut service = ServiceRecord::default();
        service
            .set_id(0x1234)
            .set_gid(clients.gid(host))
            .set_pkey(PKey(0x8001))
            .set_key(std::array::from_fn(|at| at as u8));
        service.set_name(NodeDescription::new("block storage #1")).set_data(std::array::from_fn(|at| 100 + at as u8));
        clients.request(host, Method::Set, 0x1f_ffff_fff7, service.set_lease(ServiceRecord::ENDLESS_LEASE)).unwrap();

        let mut subscription = InformInfo::default();
        subscription
            .set_first_lid(Lid(1))
            .set_last_lid(Lid(2))
            .set_is_generic(true)
            .set_subscribe(1)
            .set_notice_type(3);
        subscription
            .set_trap_number(TrapNumber::GidInService)
            .set_producer(Producer::ClassManager)
            .set_response_time(18);
        clients.request(host, Method::Set, 0, &subscription).unwrap();
    }
    let mut leased = ServiceRecord::default();
    leased.set_id(0x5678).set_gid(clients.gid("H3")).set_pkey(PKey::DEFAULT_FULL).set_lease(3600);
    clients.request("H3", Method::Set, 0x17, &leased).unwrap();
}

/// Each record as `saquery` prints it, without the remaining lease time.
fn registrations(clients: &SaClients) -> Vec<Vec<String>> {
    let of_kind = |query| {
        let output = clients.fabric.tool("H7", &format!("saquery --smkey 1 {query}"));
        let lines = Vec::from_iter(output.lines().filter(|line| !line.contains("ServiceLease")));
        let mut records = Vec::from_iter(lines.join("\n").split(lines[0]).map(|record| record.trim().to_owned()));
        records.sort();
        records
    };
    ["MCMR", "--show_keys SR", "IIR", "GIR"].map(of_kind).into()
}

/// Registers with `writer`, asserts that `reader` restores everything from the dump, and returns the dump.
fn hand_over(writer: Sm, reader: Sm) -> String {
    let clients = SaClients::new();
    let folder = clients.fabric.folder_of("H0");
    clients.write_partitions("H0", PARTITIONS);
    std::fs::write(folder.join("conf"), "sa_db_dump TRUE\n").unwrap();
    let daemon = clients.fabric.bring_up(writer, "H0", "-P partitions");
    register(&clients);
    clients.fabric.wait_for_output("H7", "saquery GIR", "a11a53");
    let before = registrations(&clients);
    assert_eq!(before[..3].iter().map(|records| records.len() - 1).collect::<Vec<_>>(), [15, 4, 3]);
    daemon.process.stop();
    let dump = Log::at(folder.join(DUMP)).text();

    let daemon = clients.fabric.bring_up(reader, "H0", &format!("-P partitions -S {DUMP}"));
    for (restored, before) in registrations(&clients).iter().zip(&before) {
        let first_difference = restored.iter().zip(before).find(|(restored, before)| restored != before);
        assert!(restored == before, "{reader:?} has, and {writer:?} had: {first_difference:#?}");
    }
    assert_eq!(daemon.log.errors(), [""; 0]);
    assert_eq!(daemon.log.count("skipped") + daemon.log.count("PARSE"), 0);
    let lease = clients.request("H3", Method::Get, 0x1, ServiceRecord::default().set_id(0x5678)).unwrap().lease();
    assert!((3000..=3600).contains(&lease), "{lease}");
    dump
}

#[test]
fn each_sm_loads_the_whole_dump_of_the_other_and_they_write_the_same_lines() {
    let [theirs, ours] = [hand_over(Sm::OpenSm, Sm::Weftsm), hand_over(Sm::Weftsm, Sm::OpenSm)].map(|dump| {
        // OpenSM also dumps GUIDInfo blocks without an alias, and the port that created a group. As a subscriber's
        // Q_Key it has what the kernel gives, which is zero. Times and leases differ from run to run.
        let is_kept = |line: &&str| !line.starts_with("GUIDInfo") || line.contains("a11a5");
        let comparable = |line: &str| {
            let varies = |word: &str| match word.split('=').next().unwrap() {
                "modified_time" | "remote_qkey" => true,
                "port_gid" => line.starts_with("MC Group"),
                "lease" | "lease_period" => line.contains("5678 gid"),
                _ => false,
            };
            line.split(' ').filter(|word| !varies(word)).collect::<Vec<_>>().join(" ")
        };
        let mut lines = Vec::from_iter(dump.split("\n\n").filter(is_kept).map(comparable));
        lines.sort();
        lines.join("\n")
    });
    assert!(theirs == ours, "{theirs}\n{ours}");
}

#[test]
fn guid2mkey_and_neighbors_are_those_of_opensm_and_the_keys_are_private() {
    let clients = SaClients::new();
    let folder = clients.fabric.folder_of("H0");
    std::fs::write(folder.join("conf"), "m_key 0x5ec2e7\n").unwrap();
    let files_of = |sm| {
        clients.fabric.bring_up(sm, "H0", "").process.stop();
        ["guid2mkey", "neighbors"].map(|name| {
            let mut entries = Vec::from_iter(Log::at(folder.join(name)).text().split("\n\n").map(str::to_owned));
            entries.sort();
            entries
        })
    };
    let theirs = files_of(Sm::OpenSm);
    assert_eq!(theirs.each_ref().map(|entries| entries.len() - 1), [14, 32]);
    std::fs::write(folder.join("neighbors"), "0x5ec2e7\n").unwrap();

    assert_eq!(files_of(Sm::Weftsm), theirs);
    assert_eq!(folder.join("guid2mkey").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    let log = Log::at(folder.join("log")).text();
    assert!(log.contains("neighbors:1: skipped: ") && !log.contains("5ec2e7"), "{log}");
}

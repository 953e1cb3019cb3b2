//! OpenSM and weftsm each start from the other's files.

use std::os::unix::fs::PermissionsExt;

use weft_mad::sa::*;
use weft_mad::*;

use crate::bench::Sm;
use crate::common::Log;
use crate::partition_groups::{Site, on_link_of};

const DUMP: &str = "opensm-sa.dump";
const PARTITIONS: &str = "Default=0x7fff, ipoib : ALL=full;\nblue=1, ipoib, mtu=5 : ALL=full;\n";

fn register(site: &Site) {
    for (number, host) in (1..).zip(["H1", "H2", "H5"]) {
        let mut broadcasts = site.groups(host);
        broadcasts.retain(|group| group.mgid().guid() == Guid(0xffff_ffff));
        for broadcast in &broadcasts {
            site.join(host, broadcast).unwrap();
            site.create(host, &on_link_of(broadcast, number / 2 + 1)).unwrap();
        }

        let node = *NodeRecord::default().set_port_guid(site.gid(host).guid());
        let lid = site.ask(host, Method::Get, 0x100, &node).unwrap().lid();
        let alias = Guid(0xa11a50 + number as u64);
        let table = GuidBlock::from_guids(std::array::from_fn(|slot| if slot == 2 { alias } else { Guid(0) }));
        site.ask(host, Method::Set, 0x43, GuidInfoRecord::default().set_lid(lid).set_block(1).set_table(table))
            .unwrap();
        let mut guest = broadcasts[0];
        guest.set_port_gid(Gid::new(SubnetPrefix::LINK_LOCAL, alias)).set_join_state(JoinState::NON_MEMBER);
        site.ask(host, Method::Set, 0x10083, &guest).unwrap();

        let mut service = ServiceRecord::default();
        service
            .set_id(0x1234)
            .set_gid(site.gid(host))
            .set_pkey(PKey(0x8001))
            .set_key(std::array::from_fn(|at| at as u8));
        service.set_name(NodeDescription::new("block storage #1")).set_data(std::array::from_fn(|at| 100 + at as u8));
        site.ask(host, Method::Set, 0x1f_ffff_fff7, service.set_lease(ServiceRecord::ENDLESS_LEASE)).unwrap();

        let mut wish = InformInfo::default();
        wish.set_first_lid(Lid(1)).set_last_lid(Lid(2)).set_is_generic(true).set_subscribe(1).set_notice_type(3);
        wish.set_trap_number(TrapNumber::GidInService).set_producer(Producer::ClassManager).set_response_time(18);
        site.ask(host, Method::Set, 0, &wish).unwrap();
    }
    let mut leased = ServiceRecord::default();
    leased.set_id(0x5678).set_gid(site.gid("H3")).set_pkey(PKey::DEFAULT_FULL).set_lease(3600);
    site.ask("H3", Method::Set, 0x17, &leased).unwrap();
}

/// Each record as `saquery` prints it, without what is left of a lease.
fn registrations(site: &Site) -> Vec<Vec<String>> {
    let of_kind = |query| {
        let output = site.bench.tool("H7", &format!("saquery --smkey 1 {query}"));
        let lines = Vec::from_iter(output.lines().filter(|line| !line.contains("ServiceLease")));
        let mut records = Vec::from_iter(lines.join("\n").split(lines[0]).map(|record| record.trim().to_owned()));
        records.sort();
        records
    };
    ["MCMR", "--show_keys SR", "IIR", "GIR"].map(of_kind).into()
}

/// Returns the writer's dump.
fn hand_over(writer: Sm, reader: Sm) -> String {
    let site = Site::new();
    let folder = site.bench.folder_of("H0");
    site.write_partitions("H0", PARTITIONS);
    std::fs::write(folder.join("conf"), "sa_db_dump TRUE\n").unwrap();
    let manager = site.bench.bring_up(writer, "H0", "-P partitions");
    register(&site);
    site.bench.wait_for("H7", "saquery GIR", "a11a53");
    let before = registrations(&site);
    assert_eq!(before[..3].iter().map(|records| records.len() - 1).collect::<Vec<_>>(), [15, 4, 3]);
    manager.process.stop();
    let dump = Log::at(folder.join(DUMP)).text();

    let manager = site.bench.bring_up(reader, "H0", &format!("-P partitions -S {DUMP}"));
    for (restored, before) in registrations(&site).iter().zip(&before) {
        let first_difference = restored.iter().zip(before).find(|(restored, before)| restored != before);
        assert!(restored == before, "{reader:?} has, and {writer:?} had: {first_difference:#?}");
    }
    assert_eq!(manager.errors(), [""; 0]);
    assert_eq!(manager.log.count("skipped") + manager.log.count("PARSE"), 0);
    let lease = site.ask("H3", Method::Get, 0x1, ServiceRecord::default().set_id(0x5678)).unwrap().lease();
    assert!((3000..=3600).contains(&lease), "{lease}");
    dump
}

#[test]
fn each_loads_the_whole_dump_of_the_other_and_they_write_the_same_lines() {
    let [theirs, ours] = [hand_over(Sm::OpenSm, Sm::Weftsm), hand_over(Sm::Weftsm, Sm::OpenSm)].map(|dump| {
        // OpenSM adds blocks without an alias, and the port that created a group. For a subscriber's Q_Key it has
        // what the kernel gives, which is zero. Times and leases differ by the run.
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
    let site = Site::new();
    let folder = site.bench.folder_of("H0");
    std::fs::write(folder.join("conf"), "m_key 0x5ec2e7\n").unwrap();
    let files_of = |sm| {
        site.bench.bring_up(sm, "H0", "").process.stop();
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

//! A lone SM that restarts finds its registry on the disk.

use std::path::PathBuf;

use serde_json::Value;
use weft_fabric::shapes;
use weft_mad::sa::{ComponentMask, JoinState, McMemberRecord, Record, SaHeader};
use weft_mad::transport::QueuePair;
use weft_mad::{Gid, Method, PKey, QKey, Scope, Signature, Status, SubnetPrefix, TransactionId};

use crate::daemon::TestDaemon;
use crate::fabric::ThreadedFabric;
use crate::sa_load::send_request;

/// Two hosts have created groups, and the SM has stopped. Returns the groups as `weft` has listed them.
fn stopped_with_groups() -> (ThreadedFabric, Value) {
    let (fabric, daemon) = ThreadedFabric::with_master(shapes::fat_tree2(4), &[]);
    for (number, host) in [(9, "H1"), (9, "H6"), (3, "H6"), (5, "H1")] {
        let mut join = McMemberRecord::default();
        join.set_mgid(Gid::multicast(Scope::LINK_LOCAL, Signature::Ipv4, 0xffff << 80 | number))
            .set_port_gid(Gid::new(SubnetPrefix::LINK_LOCAL, fabric.port_guid(host, 1)))
            .set_pkey(PKey::DEFAULT_FULL)
            .set_q_key(QKey(0x0b1b))
            .set_join_state(JoinState::FULL_MEMBER);
        let header = SaHeader::request::<McMemberRecord>(Method::Set, TransactionId(1), ComponentMask(0x1_30c7));
        let reply =
            send_request(&fabric, &daemon, fabric.port(host, 1), QueuePair::Gsi, header.single_mad(join.bytes()));
        assert_eq!(reply.status(), Status::OK);
    }
    let groups = groups_of(&daemon);
    assert_eq!(groups.as_array().unwrap().len(), 4);
    (fabric, groups)
}

fn groups_of(daemon: &TestDaemon) -> Value {
    daemon.json(&["groups"])["groups"].clone()
}

fn registry_file(fabric: &ThreadedFabric) -> PathBuf {
    fabric.sandbox.root().join(format!("weftsm-registry.{}", fabric.port_guid("H0", 1)))
}

#[test]
fn groups_keep_their_mlids_and_members() {
    let (fabric, groups) = stopped_with_groups();
    for _ in 0..2 {
        assert_eq!(groups_of(&fabric.bring_up("H0", &[])), groups);
    }
}

#[test]
fn a_damaged_file_costs_only_the_registrations() {
    let (fabric, _) = stopped_with_groups();
    let mut bytes = std::fs::read(registry_file(&fabric)).unwrap();
    bytes[40] ^= 1;
    std::fs::write(registry_file(&fabric), bytes).unwrap();
    let daemon = fabric.bring_up("H0", &[]);
    daemon.log.wait_for_line("it is damaged", 1);
    assert_eq!(groups_of(&daemon).as_array().unwrap().len(), 1);
    fabric.wait_until_up(fabric.port("H0", 1), &daemon);
}

#[test]
fn the_file_is_not_used_after_another_sm_has_been_master() {
    let (fabric, _) = stopped_with_groups();
    drop(fabric.bring_up("H5", &[]));
    assert_eq!(groups_of(&fabric.bring_up("H0", &[])).as_array().unwrap().len(), 1);
}

//! With the same partitions, OpenSM and weftsm create the same multicast groups and answer joins in the same way.

use std::collections::BTreeMap;

use weft_fabric::{Topology, shapes};
use weft_mad::sa::*;
use weft_mad::*;

use super::fabric::ServedFabric;
use crate::common::topology::first_port_guid;
use crate::common::{Sm, TestFabric};

/// H1 is a full member of every partition, H2 a limited one of some, and H3 is in the default partition alone.
const PARTITIONS: &str = "\
Default=0x7fff, ipoib, mtu=4, rate=3 : ALL=full;
plain=0x1, ipoib : {H1}=full, {H2}=limited;
tuned=0x2, ipoib, mtu=5, rate=7, sl=2, Q_Key=0x1234, TClass=8, FlowLabel=0x54321 :
    mgid=ff12:401b::1
    mgid=ff12:601b::2, TClass=16
    mgid=ff12:401b:8002::3, Q_Key=0x99
    mgid=ff12:401b::4, mtu=4
    mgid=ff12:401b:8009::5
    mgid=ff12:7::1, mtu=2, rate=2, FlowLabel=7
    {H1}=full, {H2}=limited;
scoped=0x3, ipoib, scope=5, scope=8 :
    mgid=ff12:7::2
    mgid=ff12:7::3, scope=14
    {H1}=full;
bare=0x4 :
    mgid=ff15:7::4
    mgid=ff12:7::5, Q_Key=0x55, scope=2, scope=5
    mgid=ff12:7::1, mtu=3
    {H1}=full, {H2}=full;
again=0x5, ipoib, mtu=3, sl=1 : {H1}=full;
again=0x5, ipoib, mtu=5, sl=4 :
    mgid=ff12:7::6
    {H2}=full;
fast=0x6, ipoib, rate=22 : {H1}=full;
";

/// The default partition has no broadcast group here, and a group has an SL of its own.
const WITHOUT_DEFAULT: &str = "\
lone=0x1, ipoib, sl=1 :
    mgid=ff12:7::1, sl=5
    {H1}=full, {H2}=full;
";

/// The HCAs H0 to H7 of [`super::fabric::SMALL_TREE`], as clients of the SA.
pub(super) struct SaClients {
    pub fabric: ServedFabric,
    topology: Topology,
}

impl SaClients {
    pub(super) fn new() -> Self {
        let topology = shapes::fat_tree2(4);
        Self { fabric: ServedFabric::new(&topology), topology }
    }

    pub(super) fn gid(&self, host: &str) -> Gid {
        Gid::new(SubnetPrefix::LINK_LOCAL, first_port_guid(&self.topology, host))
    }

    /// Writes the partition file of the SM on `host`. `{H1}` and `{H2}` stand for those HCAs' port GUIDs.
    pub(super) fn write_partitions(&self, host: &str, text: &str) {
        let name_port = |text: String, host| text.replace(&format!("{{{host}}}"), &self.gid(host).guid().to_string());
        let text = ["H1", "H2"].into_iter().fold(text.to_owned(), name_port);
        self.fabric.write(host, "partitions", text);
    }

    /// Sends a request, and returns the status and the data of the reply.
    fn exchange<R: Record>(&self, host: &str, method: Method, mask: u64, record: &R) -> (Status, Vec<u8>) {
        let request = SaHeader::request::<R>(method, TransactionId(1), ComponentMask(mask)).single_mad(record.bytes());
        let reply = self.fabric.sa_request(host, &request);
        let (header, data) = SaHeader::decode(&reply).unwrap();
        (header.common().status(), data.into())
    }

    pub(super) fn request<R: Record>(&self, host: &str, method: Method, mask: u64, record: &R) -> Result<R, Status> {
        let (status, data) = self.exchange(host, method, mask, record);
        if status == Status::OK { Ok(R::from_bytes(&data)) } else { Err(status) }
    }

    /// Joins with the components that IPoIB gives for a broadcast group.
    pub(super) fn join(&self, host: &str, group: &McMemberRecord) -> Result<McMemberRecord, Status> {
        self.join_with(host, 0x10083, group)
    }

    /// Joins with the components that IPoIB gives for any other group, which are enough to create the group.
    pub(super) fn create(&self, host: &str, group: &McMemberRecord) -> Result<McMemberRecord, Status> {
        self.join_with(host, 0x173f7, group)
    }

    pub(super) fn groups(&self, host: &str) -> Vec<McMemberRecord> {
        let (_, data) = self.exchange(host, Method::GetTable, 0, &McMemberRecord::default());
        let mut groups = Vec::from_iter(data.chunks(McMemberRecord::SIZE).map(McMemberRecord::from_bytes));
        groups.sort_by_key(McMemberRecord::mgid);
        groups
    }

    fn join_with(&self, host: &str, mask: u64, group: &McMemberRecord) -> Result<McMemberRecord, Status> {
        let mut request = *group;
        request.set_port_gid(self.gid(host)).set_join_state(JoinState::FULL_MEMBER).set_mlid(Lid(0));
        self.request(host, Method::Set, mask, &request)
    }
}

/// The IPv4 group with this number on the IPoIB link of a broadcast group.
pub(super) fn on_link_of(broadcast: &McMemberRecord, number: u128) -> McMemberRecord {
    *broadcast.clone().set_mgid(Gid((broadcast.mgid().bits() >> 32 << 32 | number).to_be_bytes()))
}

type Answers = BTreeMap<String, Result<McMemberRecord, Status>>;

fn collect_answers(sm: Sm, partitions: &str, flags: &str) -> Answers {
    let clients = SaClients::new();
    clients.write_partitions("H0", partitions);
    let daemon = clients.fabric.bring_up(sm, "H0", &format!("-P partitions {flags}"));
    let mut answers = Answers::new();
    for host in ["H1", "H2", "H3"] {
        for group in clients.groups(host) {
            answers.insert(format!("{} seen by {host}", group.mgid()), Ok(group));
        }
    }
    for group in clients.groups("H1") {
        let mut note = |what: &str, answer| answers.insert(format!("{} {what}", group.mgid()), answer);
        note("joined by H1", clients.join("H1", &group));
        note("joined by H2", clients.join("H2", &group));
        if group.mgid() == Gid::ipoib_broadcast(group.scope(), group.pkey()) {
            note("joined by H3", clients.join("H3", &group));
            note("has a group made by H1", clients.create("H1", &on_link_of(&group, 0x10)));
            note("has one with another Q_Key", clients.create("H1", on_link_of(&group, 0x11).set_q_key(QKey(7))));
        }
    }
    let mut default = McMemberRecord::default();
    default.set_mgid(Gid::ipoib_broadcast(Scope::LINK_LOCAL, PKey::DEFAULT_FULL)).set_pkey(PKey::DEFAULT_FULL);
    answers.insert("the default broadcast group joined by H4".into(), clients.join("H4", &default));
    drop(daemon);
    for record in answers.values_mut().flatten() {
        record.set_mlid(Lid(0));
    }
    answers
}

#[track_caller]
fn assert_same(theirs: &Answers, ours: &Answers) {
    let titles = theirs.keys().chain(ours.keys().filter(|title| !theirs.contains_key(*title)));
    let differing = titles.filter(|title| theirs.get(*title) != ours.get(*title));
    let report: String =
        differing.map(|it| format!("{it}\n  OpenSM {:?}\n  weftsm {:?}\n", theirs.get(it), ours.get(it))).collect();
    assert!(report.is_empty(), "{report}");
}

#[test]
fn the_groups_and_the_joins_agree_with_opensm() {
    for flags in ["", "-Q"] {
        let [theirs, ours] = [Sm::OpenSm, Sm::Weftsm].map(|sm| collect_answers(sm, PARTITIONS, flags));
        assert_same(&theirs, &ours);
        assert!(ours.keys().filter(|title| title.ends_with("seen by H1")).count() > 15);
        assert!(ours.values().filter(|answer| answer.is_err()).count() > 15);
    }
}

#[test]
fn without_qos_only_opensm_keeps_the_sl_of_a_single_group() {
    for (flags, our_sl) in [("", 0), ("-Q", 5)] {
        let [mut theirs, ours] = [Sm::OpenSm, Sm::Weftsm].map(|sm| collect_answers(sm, WITHOUT_DEFAULT, flags));
        for record in theirs.values_mut().flatten().filter(|record| record.mgid().ipoib_pkey().is_none()) {
            assert_eq!(record.service_level(), Sl(5));
            record.set_service_level(Sl(our_sl));
        }
        assert_same(&theirs, &ours);
        assert!(ours["the default broadcast group joined by H4"].is_err());
    }
}

#[test]
fn the_mlids_of_opensm_are_kept_also_in_partitions_that_the_standby_is_not_in() {
    let clients = SaClients::new();
    let rules = ["Default=0x7fff, ipoib : ALL=full;\n", "one=1, ipoib : {H1}=full;\n", "two=2, ipoib : {H1}=full;\n"];
    clients.write_partitions("H0", &rules.concat());
    clients.write_partitions("H5", &rules.into_iter().rev().collect::<String>());
    let master = clients.fabric.bring_up(Sm::OpenSm, "H0", "-p 9");
    let before = clients.groups("H1");
    let mut standby = clients.fabric.start(Sm::Weftsm, "H5", "-P partitions -D 0x07");
    standby.log.expect("The master has the multicast group ff12:401b:8002::ffff:ffff");
    drop(master);
    standby.log.expect("SUBNET UP");
    assert_eq!((clients.groups("H1"), before.len()), (before, 3));
}

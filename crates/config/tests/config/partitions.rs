//! partitions.conf: members, P_Key order, multicast groups and errors.

use std::path::Path;

use weft_config::{ConfigError, MemberPort, PartitionGroup, Partitions, Source};
use weft_mad::sa::Rate;
use weft_mad::{Guid, Mtu, NodeType, PKey, QKey, Sl};

pub(crate) fn try_parse(text: &str) -> Result<(Partitions, Vec<String>), ConfigError> {
    let mut notices = Vec::new();
    Ok((Partitions::parse(Source { path: Path::new("p.conf"), text }, &mut notices)?, notices))
}

pub(crate) fn parse(text: &str) -> Partitions {
    try_parse(text).unwrap_or_else(|error| panic!("{error}")).0
}

fn notices(text: &str) -> Vec<String> {
    try_parse(text).unwrap().1
}

pub(crate) fn hca(guid: u64) -> MemberPort {
    MemberPort::physical(Guid(guid), NodeType::ChannelAdapter, false)
}

const SM: MemberPort = MemberPort::physical(Guid(0x99), NodeType::ChannelAdapter, true);
const SWITCH: MemberPort = MemberPort::physical(Guid(0x77), NodeType::Switch, false);
const ROUTER: MemberPort = MemberPort::physical(Guid(0x55), NodeType::Router, false);

fn keys_with(text: &str, port: MemberPort, allows_both: bool) -> Vec<u16> {
    parse(text).pkeys_of(port, allows_both).keys.iter().map(|key| key.0).collect()
}

fn keys(text: &str, port: MemberPort) -> Vec<u16> {
    keys_with(text, port, false)
}

fn mgids(text: &str) -> Vec<String> {
    parse(text).groups().iter().map(|group| group.mgid.to_string()).collect()
}

#[test]
fn without_a_rule_all_are_full_members_and_have_a_broadcast_group() {
    for text in ["", "# nothing yet\n\n"] {
        assert_eq!(parse(text), Partitions::default());
        assert!(parse(text).is_open() && notices(text)[0].contains("defines no partition"));
        assert_eq!(keys(text, hca(1)), [0xffff]);
    }
    let explicit = parse("Default=0x7fff,ipoib:ALL=full;");
    assert!(!explicit.is_open());
    let [group] = explicit.groups()[..] else { panic!() };
    assert_eq!(group.mgid.to_string(), "ff12:401b:ffff::ffff:ffff");
    assert_eq!((group.qkey, group.mtu, group.rate), (QKey(0xb1b), Mtu::BYTES_2048, Rate::GBPS_10));
    assert_eq!(Partitions::default().groups(), [group]);
}

#[test]
fn a_file_makes_the_default_partition_limited_and_without_a_group() {
    let text = "a=0x8001 : 0x1=full;";
    assert_eq!(keys(text, hca(1)), [0x7fff, 0x8001]);
    assert_eq!(keys(text, hca(2)), [0x7fff]);
    assert_eq!(keys(text, SM), [0xffff]);
    assert_eq!((mgids(text), notices(text)), (vec![], vec![]));
}

#[test]
fn the_sm_stays_a_full_member_of_the_default_partition() {
    for members in ["ALL", "SELF=full, ALL_CAS=limited", "SELF=limited", "0x99"] {
        let text = format!("Default=0x7fff : {members};");
        assert_eq!([false, true].map(|both| keys_with(&text, SM, both)), [[0xffff]; 2], "{members}");
    }
    assert!(notices("Default=0x7fff : ALL;")[0].contains("OpenSM needs SELF=full last"));
}

#[test]
fn keywords_name_kinds_of_port_and_may_be_cut_short() {
    let text = "a=1: ALL_CAS=f; b=2: ALL_S=limi; c=3,def=fu: ALL_R; d=4: SELF=b, NONE; e=5: AL; f=6: N;";
    assert_eq!(keys(text, hca(1)), [0x7fff, 0x8001, 5]);
    assert_eq!(keys(text, SWITCH), [0x7fff, 2, 5]);
    assert_eq!(keys(text, ROUTER), [0x7fff, 0x8003, 5]);
    assert_eq!(keys(text, SM), [0xffff, 0x8001, 0x8004, 5]);
}

#[test]
fn the_last_entry_for_a_port_counts() {
    assert_eq!(keys("a=1: 0x1=full, ALL;", hca(1)), [0x7fff, 1]);
    assert_eq!(keys("a=1: ALL, 0x1=full;", hca(1)), [0x7fff, 0x8001]);
    assert_eq!(keys("a=1, defmember=full: 1, 2; a=0x8001: 2;", hca(2)), [0x7fff, 1]);
    assert_eq!(keys_with("a=1: 0x1=both, ALL_CAS=full;", hca(1), true), [0x7fff, 0x8001]);
}

#[test]
fn both_means_full_unless_it_is_allowed() {
    let text = "Default=0x7fff: ALL=both; a=1: ALL=both;";
    assert_eq!(keys(text, hca(1)), [0xffff, 0x8001]);
    assert_eq!(keys_with(text, hca(1), true), [0xffff, 1, 0x8001, 0x7fff]);
}

#[test]
fn keys_come_in_opensms_order_with_the_low_byte_first() {
    assert_eq!(keys("a=2:ALL; b=0x101:ALL; c=0x200:ALL; d=1:ALL;", hca(1)), [0x7fff, 0x200, 1, 0x101, 2]);
}

#[test]
fn the_last_indx0_takes_the_first_slot_until_a_later_entry_withdraws_it() {
    let first = |text| parse(text).pkeys_of(hca(1), false).first.map(|key| key.0);
    assert_eq!(first("a=1,indx0: ALL; b=2,indx0: 0x1=full; c=3,indx0: 0x2;"), Some(0x8002));
    assert_eq!(first("a=1,indx0: ALL; b=2: ALL;"), Some(1));
    assert_eq!(first("a=1,indx0: ALL; b=2,indx0: ALL; b=2: ALL;"), None);
    assert_eq!(keys("a=1: ALL; b=2,indx0: ALL;", hca(1)), [2, 1, 0x7fff]);
}

#[test]
fn a_name_finds_its_partition_or_gets_the_lowest_free_key() {
    let text = "x=1: NONE; a: 0x1; : 0x2; 0x30: 0x3; a: 0x4; Default: 0x5=full; b=0: 0x6;";
    let last: Vec<_> = (1..=6).map(|guid| *keys(text, hca(guid)).last().unwrap()).collect();
    assert_eq!(last, [2, 3, 0x30, 2, 0xffff, 4]);
    let named = ["a", "Default", "0030", "A"].map(|name| parse(text).pkey_named(name).map(|key| key.0));
    assert_eq!(named, [Some(0x8002), Some(0xffff), Some(0x8030), None]);
    // Another name for the default partition must not let a later rule open it.
    assert_eq!(keys("all=0x7fff: SELF=full; all: ALL=full;", hca(1)), [0x7fff, 0x8001]);
    assert!(notices("a=1: ALL;\nb=1: ALL;")[0].starts_with("p.conf:2: this P_Key is that of partition 0x0001 \"a\""));
}

#[test]
fn layout_is_free_after_the_colon() {
    let plain = parse("a=1,ipoib:0x1=full,0x2,0xab;");
    for text in [
        " a = 1 , ipoib , :\n\t0x1 = full # one; two: three\n 2,\n0XAB,\n;\n",
        "\u{feff}a=0x0001,i: 0x1=full, 0x2, 0xab # pas de point-virgule \u{e0} la fin",
    ] {
        assert_eq!(parse(text), plain, "{text}");
    }
    assert!(notices("a=1:\nALL")[0].starts_with("p.conf:1: this definition has no `;`"));
}

#[test]
fn the_last_definition_gives_the_sl_and_the_first_gives_a_group() {
    let text = "a=1,ipoib,sl=3,mtu=5: ALL;\na=1,ipoib: ALL;";
    assert_eq!(parse(text).sl(PKey(0x8001)), Some(Sl(0)));
    assert_eq!(parse(text).sl(PKey(2)), None);
    let [group] = parse(text).groups()[..] else { panic!() };
    assert_eq!((group.sl, group.mtu), (Sl(3), Mtu::BYTES_4096));
    assert_eq!(notices(text).len(), 2);
}

#[test]
fn groups_inherit_all_but_the_traffic_class() {
    let groups = parse(
        "a=2, ipoib, mtu=5, rate=17, sl=1, TClass=8, FlowLabel=9:
            mgid=ff12:601b::1
            mgid=ff12::1, mtu=2, Q_Key=0xDEADBEEF, TClass=4
            ALL;",
    )
    .groups();
    let broadcast = groups[0];
    assert_eq!((broadcast.pkey, broadcast.traffic_class, broadcast.flow_label), (PKey(0x8002), 8, 9));
    assert_eq!(groups[1].mgid.to_string(), "ff12:601b:8002::1");
    assert_eq!(groups[1], PartitionGroup { mgid: groups[1].mgid, traffic_class: 0, ..broadcast });
    let own =
        PartitionGroup { mgid: groups[2].mgid, mtu: Mtu(2), qkey: QKey(0xdead_beef), traffic_class: 4, ..broadcast };
    assert_eq!(groups[2], own);
}

#[test]
fn scopes_replace_that_of_the_mgid_but_not_that_of_the_broadcast_group() {
    assert_eq!(mgids("a=1: ALL, mgid=ff15::1;"), ["ff12::1"]);
    let text = "a=1,ipoib,scope=5: ALL, mgid=ff12::1,scope=8,scope=4;";
    assert_eq!(mgids(text), ["ff12:401b:8001::ffff:ffff", "ff14::1", "ff15::1", "ff18::1"]);
    assert!(notices(text)[0].contains("link-local"));
}

#[test]
fn groups_that_opensm_refuses_are_left_out_with_a_notice() {
    for group in
        ["ff12:401b:8002::1", "ff12:401b:1::1", "ff12:401b::1,mtu=5", "ff12:601b::1,rate=7", "ff32::1", "ff12:a01b::1"]
    {
        let text = format!("a=1: ALL, mgid={group};");
        assert!(mgids(&text).is_empty() && notices(&text)[0].contains("is left out"), "{group}");
    }
    assert_eq!(mgids("a=1: ALL, mgid=ff12:401b:ffff::ffff:ffff;"), ["ff12:401b:8001::ffff:ffff"]);
    assert_eq!(mgids("a=1,ipoib: NONE;"), [""; 0]);
}

#[test]
fn anything_doubtful_is_refused_with_its_line_and_the_valid_values() {
    for (line, advice) in [
        ("b=2: ALL=limted;", "expected full, limited, both; did you mean limited?"),
        ("b=2: ALL=;", "unknown membership \"\""),
        ("b=2: all=full;", "did you mean ALL?"),
        ("b=2: ALL_=full;", "bad PortGUID"),
        ("b=2: =full;", "bad PortGUID"),
        ("b=2: 0x1 0x2;", "between commas"),
        ("b=2: 0x0;", "bad PortGUID"),
        ("b=2: 0011750100701234;", "0x and up to 16 hexadecimal digits"),
        ("b=2: 0x10002c90300001234;", "bad PortGUID"),
        ("b=2, ipiob: ALL;", "did you mean ipoib?"),
        ("b=2, ipoib=0: ALL;", "takes no value"),
        ("b=2, indx: ALL;", "did you mean indx0?"),
        ("b=2, s=1: ALL;", "unknown flag"),
        ("b=2, defmember: ALL;", "full, limited, both"),
        ("b=2, rate=1: ALL;", "2 (2.5G), 5 (5G), 3 (10G)"),
        ("b=2, mtu=4096: ALL;", "5 (4096 bytes)"),
        ("b=2, sl=16: ALL;", "from 0 to 15"),
        ("b=2, scope=0: ALL;", "2 is link-local"),
        ("b=2, FlowLabel=0x100000: ALL;", "0xfffff"),
        ("b=0x18001: ALL;", "invalid P_Key"),
        ("b=0100: ALL;", "without a leading 0"),
        ("b=2 ALL;", "no partition definition found"),
        ("mgid=ff12::1", "no partition definition found"),
        ("b=2: mgid=fe80::1;", "multicast GID"),
        ("b=2: mgid=ff12::1, ALL=full;", "only that group's flags"),
        ("b=1: ALL;", "was generated for partition 0x0001 \"a\""),
        ("b\u{1b}=2: ALL;", "control characters"),
    ] {
        let message = try_parse(&format!("a: ALL;\n{line}\n")).unwrap_err().to_string();
        assert!(message.starts_with(&format!("p.conf: PARSE ERROR: line 2: {line:?}: ")), "{message}");
        assert!(message.contains(advice), "{message}");
    }
    for next in ["b=2: ALL;", "A=2: ALL;", "0x2: ALL;", "b=2, ipoib: ALL;"] {
        let message = try_parse(&format!("a=1: ALL\n{next}")).unwrap_err().to_string();
        assert!(message.ends_with("does the definition on line 1 lack its `;`?"), "{message}");
    }
}

#[test]
fn notices_and_groups_are_bounded() {
    let notices = notices(&(0..100).map(|n| format!("p{n}=1: ALL;\n")).collect::<String>());
    assert_eq!((notices.len(), &*notices[10]), (11, "p.conf: 89 more notices are not shown"));
    let groups: String = (0..16_384).map(|n| format!("mgid=ff12::{n:x}\n")).collect();
    assert!(try_parse(&format!("a=1: {groups};")).unwrap_err().to_string().contains("more than 16383 multicast"));
}

#[test]
fn every_port_of_the_largest_subnet_can_be_listed() {
    let guids = || 1..=49_151;
    let partitions = parse(&guids().map(|guid| format!("{}: {guid:#x}=full;\n", guid % 1000 + 1)).collect::<String>());
    for guid in guids() {
        assert_eq!(partitions.pkeys_of(hca(guid), false).keys, [PKey(0x7fff), PKey(0x8001 + guid as u16 % 1000)]);
    }
}

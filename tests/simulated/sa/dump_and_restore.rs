//! The SA's dump of its registrations, and a restart from that dump.

use weft_config::Settings;
use weft_sa::{Dump, DumpErrors, DumpLineError};
use weft_sim::Simulator;

use super::partition_groups::{BLUE, BLUE_HOSTS, blue, groups, join_blue, small_tree, start};
use super::shared_mlids::solicited;
use crate::harness::SECOND;
use crate::harness::sa::SaWorld;
use crate::harness::sa::layout::*;
use crate::harness::sa::messages::*;

const UNIX_TIME: u32 = 1_700_000_000;
const HOSTS: [&str; 3] = ["H1", "H2", "H5"];

fn settings() -> Settings {
    Settings { sa_db_dump: true, ..Settings::default() }
}

fn everyone() -> String {
    blue(", ipoib", "ALL")
}

/// Each of [`HOSTS`] has three memberships, a service in each partition, a subscription and an alias.
fn registered() -> SaWorld {
    let mut world = start(small_tree(), &everyone(), settings());
    for (number, host) in (1..).zip(HOSTS) {
        let gid = world.gid(host);
        let alias = spare_guid(number);
        world.query_record(host, set_alias(world.lid(host), 9, alias));
        world.query_record(host, join(BROADCAST, LINK_LOCAL | alias, 1));
        world.query_record(host, join_blue(&world, host, BLUE));
        world.query_record(
            host,
            join_blue(&world, host, BLUE_HOSTS).with(member::JOIN_STATE, if host == "H2" { 1 } else { 9 }),
        );
        world.query_record(
            host,
            register_service(1, gid).with(service::KEY, 0x5ec2e7).with(service::FIRST_BYTE, number),
        );
        world.query_record(host, register_service(2, LINK_LOCAL | alias).with(service::PKEY, 0x8001));
        world.query_record(host, subscribe(64));
    }
    world
}

fn take_text(world: &SaWorld) -> Option<String> {
    let mut text = Vec::new();
    world.sms[0].runtime.sa.take_dump(world.now())?.write(&mut text, UNIX_TIME).unwrap();
    Some(String::from_utf8(text).unwrap())
}

/// Restarts the SM from the dump `text`, `seconds` of wall-clock time after the dump was written.
fn restart(world: &mut SaWorld, text: &str, partitions: &str, seconds: u32) -> DumpErrors {
    let (dump, damages) = Dump::parse(text.as_bytes(), UNIX_TIME + seconds);
    let configuration = world.partitioned(settings(), partitions);
    world.kill(0);
    world.start_with("H0", configuration);
    world.sms[0].runtime.sa.restore(dump, world.now());
    assert!(world.run_until(10 * SECOND, |world| world.log().count("SUBNET UP") > 0));
    world.settle();
    damages
}

#[track_caller]
fn assert_restored(world: &SaWorld, [memberships, services, subscriptions, aliases]: [&str; 4]) {
    let line = format!(
        "Restored {memberships} memberships, {services} services, {subscriptions} subscriptions and {aliases} aliases"
    );
    assert_eq!(world.log().count(&line), 1, "{:#?}", world.log().matching("Restored"));
}

#[test]
fn all_registrations_survive_a_restart_and_the_trees_outlast_the_inherited_ones() {
    let mut world = registered();
    world.query_record("H1", join(BROADCAST, world.gid("H7"), 2).trusted());
    world.query_record("H1", subscribe(256).trusted());
    world.query_record("H1", register_service(3, BROADCAST));
    let before = world.registrations();
    let text = take_text(&world).unwrap();
    assert_eq!(restart(&mut world, &text, &everyone(), 5), DumpErrors::default());
    assert_restored(&world, ["10 of 10", "7 of 7", "4 of 4", "3 of 3"]);
    assert_eq!((world.registrations(), take_text(&world)), (before, Some(text)));

    world.run_for(40 * SECOND);
    world.assert_multicast_reach("H1", 0xc002, &["H2", "H5"]);
    world.assert_refused("H2", register_service(3, BROADCAST), DENIED);
    world.query_record("H1", register_service(3, BROADCAST));
    assert_eq!(world.query_record("H7", create_group(test_mgid(1), world.gid("H7"), 1)).get(member::MLID), 0xc003);
}

#[test]
fn a_dump_comes_only_after_a_change_and_also_at_the_end_of_a_term() {
    assert_eq!(take_text(&SaWorld::running()), None);
    let mut world = registered();
    let gid = world.gid("H7");
    let lid = world.lid("H7");
    for request in [
        join(BROADCAST, gid, 1),
        register_service(1, gid),
        subscribe(65),
        set_alias(lid, 1, 0),
        leave(BROADCAST, gid, 1),
    ] {
        world.query_record("H7", request);
        assert!(take_text(&world).is_some());
        world.registrations();
        world.run_for(15 * SECOND);
        assert_eq!(take_text(&world), None);
    }
    world.query_record("H7", register_service(0xabcdef, gid));
    world.with_port("H0", 1, Simulator::unplug);
    assert!(world.run_until(30 * SECOND, |world| world.sms[0].runtime.published.get().is_none()));
    assert!(take_text(&world).unwrap().contains("id=0x0000000000abcdef"));
    assert_eq!(take_text(&world), None);
}

#[test]
fn nothing_is_restored_for_a_port_that_is_absent_or_outside_the_partition() {
    let mut world = registered();
    let text = take_text(&world).unwrap();
    world.with_port("H2", 1, Simulator::unplug);
    restart(&mut world, &text, &blue(", ipoib", "<H0>, <H1>, <H2>"), 0);
    assert_restored(&world, ["4 of 9", "3 of 6", "2 of 3", "2 of 3"]);
    assert_eq!(world.members(BLUE), [[world.gid("H1"), 1]]);
}

#[test]
fn a_host_that_has_rebooted_gets_back_no_membership_and_no_alias() {
    let mut world = registered();
    let text = take_text(&world).unwrap();
    world.with_port("H2", 1, Simulator::unplug);
    world.with_port("H2", 1, Simulator::plug);
    world.sms[0].kill();
    world.run_for(SECOND);
    restart(&mut world, &text, &everyone(), 0);
    assert_restored(&world, ["6 of 9", "6 of 6", "3 of 3", "2 of 3"]);
}

#[test]
fn a_changed_broadcast_group_keeps_its_mlid_but_its_link_starts_empty() {
    let mut world = registered();
    let text = take_text(&world).unwrap();
    restart(&mut world, &text, &format!("red=2, ipoib : ALL=full;\n{}", blue(", ipoib, mtu=5", "ALL")), 0);
    assert_restored(&world, ["3 of 9", "6 of 6", "3 of 3", "3 of 3"]);
    assert_eq!(
        groups(&mut world, "H1", member::MLID),
        [(BROADCAST, 0xc000), (BLUE, 0xc001), (BLUE + (1 << 80), 0xc002)].into()
    );
    assert_eq!(groups(&mut world, "H1", member::MTU)[&BLUE], EXACTLY | 5);
}

#[test]
fn a_lease_runs_on_while_the_sm_is_down() {
    let mut world = start(small_tree(), &everyone(), settings());
    for lease in [50, 100] {
        world.query_record("H1", register_service(lease, world.gid("H1")).with(service::LEASE, lease));
    }
    world.run_for(10 * SECOND);
    let text = take_text(&world).unwrap();
    restart(&mut world, &text, &everyone(), 60);
    assert_eq!(world.query_record("H1", Request::new(GET, SERVICE)).get_all([service::ID, service::LEASE]), [100, 30]);
    world.run_for(30 * SECOND);
    assert_eq!(world.query_table("H1", get_table(SERVICE)), []);
}

#[test]
fn a_services_name_cannot_forge_a_line_or_a_field() {
    let mut world = start(small_tree(), &everyone(), settings());
    let names: [&[u8]; _] =
        [b"a' data8=0x1 owner=0x1\n\nMC Group \x1b[2J\r", br"\x41 # 'caf\xe9'", "café".as_bytes(), &[0xff; 64]];
    for (id, name) in (1..).zip(names) {
        let place = |index| field(service::NAME.mask, 48 + index, 0, 8);
        let named = |request: Request, (index, &byte): (usize, &u8)| request.with(place(index), byte.into());
        world.query_record("H1", name.iter().enumerate().fold(register_service(id, world.gid("H1")), named));
    }
    let before = world.registrations();
    let text = take_text(&world).unwrap();
    assert!(!text.chars().any(|it| it.is_control() && it != '\n'));
    assert_eq!(["\n\n", "'", "data8="].map(|part| text.matches(part).count()), [2 + 4, 2 * 4, 4]);
    restart(&mut world, &text, &everyone(), 0);
    assert_eq!(world.registrations(), before);
}

#[test]
fn an_edited_dump_reads_like_a_clean_one() {
    let text = take_text(&registered()).unwrap();
    let clean = Dump::parse(text.as_bytes(), UNIX_TIME);
    let edits = [
        format!("\u{feff}# état\n{}", text.trim_end()),
        text.replace('\n', "\r\n"),
        text.replace(' ', "\t").replace("well\tknown", "well known"),
        text.replace("ff", "FF").replace("0x", "0X"),
        text.replace("\n\n", " vendor=0x1\n  "),
    ];
    for edited in &edits {
        assert_eq!(Dump::parse(edited.as_bytes(), UNIX_TIME), clean);
    }
}

#[test]
fn a_damaged_line_costs_only_its_record_and_a_damaged_group_its_members() {
    let mut world = registered();
    let text = take_text(&world).unwrap().replace("\n\n", "\n").replacen("mlid=0xc002", "mlid=0x0002", 1);
    let text = text.replacen("block_num=0x1", "block_num=0x100", 1).replacen("InformInfo Record", "Inform", 1);
    let damages = restart(&mut world, &text[..text.rfind(" data32").unwrap()], &everyone(), 0);
    let expected = [
        (2, DumpLineError::Invalid("block_num")),
        (7, DumpLineError::Invalid("mlid")),
        (8, DumpLineError::MemberWithoutGroup),
        (9, DumpLineError::MemberWithoutGroup),
        (10, DumpLineError::MemberWithoutGroup),
        (19, DumpLineError::Unknown),
        (27, DumpLineError::Missing("data32")),
    ];
    assert_eq!(damages, DumpErrors { first: expected.into(), count: 7 });
    assert_restored(&world, ["5 of 6", "5 of 5", "2 of 2", "2 of 2"]);
}

#[test]
fn groups_that_share_an_mlid_are_restored_and_later_groups_share_it_too() {
    let mut world = start(small_tree(), &everyone(), settings());
    let create = |world: &mut SaWorld, host: &str, address| {
        world.query_record(host, create_group(solicited(0xffff, address), world.gid(host), 1)).get(member::MLID)
    };
    // These addresses have the same slot.
    let mlid = create(&mut world, "H1", 0);
    assert_eq!(create(&mut world, "H5", 13), mlid);
    let text = take_text(&world).unwrap();
    restart(&mut world, &text, &everyone(), 5);
    assert_eq!(create(&mut world, "H7", 34), mlid);
    world.run_for(40 * SECOND);
    world.assert_multicast_reach("H7", mlid, &["H1", "H5"]);
}

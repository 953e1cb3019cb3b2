//! The dump of the registrations, and a restart from it.

use weft_config::Settings;
use weft_sa::{Damage, Damages, Dump};
use weft_sim::Simulator;

use super::bench::Bench;
use super::layout::*;
use super::messages::*;
use super::partition_groups::{BLUE, BLUE_HOSTS, blue, configuration, groups, join_blue, small_tree, start};
use crate::world::SECOND;

const UNIX_TIME: u32 = 1_700_000_000;
const HOSTS: [&str; 3] = ["H1", "H2", "H5"];

fn settings() -> Settings {
    Settings { sa_db_dump: true, ..Settings::default() }
}

fn everyone() -> String {
    blue(", ipoib", "ALL")
}

/// Each of [`HOSTS`] has three memberships, a service in each partition, a subscription and an alias.
fn registered() -> Bench {
    let mut bench = start(small_tree(), &everyone(), settings());
    for (number, host) in (1..).zip(HOSTS) {
        let (gid, guest) = (bench.gid(host), spare_guid(number));
        bench.one(host, alias(bench.lid(host), 9, guest));
        bench.one(host, join(BROADCAST, LINK_LOCAL | guest, 1));
        bench.one(host, join_blue(&bench, host, BLUE));
        bench.one(host, join_blue(&bench, host, BLUE_HOSTS).with(member::JOIN_STATE, if host == "H2" { 1 } else { 9 }));
        bench.one(host, offer(1, gid).with(service::KEY, 0x5ec2e7).with(service::FIRST_BYTE, number));
        bench.one(host, offer(2, LINK_LOCAL | guest).with(service::PKEY, 0x8001));
        bench.one(host, subscribe(64));
    }
    bench
}

fn take_text(bench: &Bench) -> Option<String> {
    let mut text = Vec::new();
    bench.managers[0].host.administrator.take_dump(bench.now())?.write(&mut text, UNIX_TIME).unwrap();
    Some(String::from_utf8(text).unwrap())
}

/// After `seconds` by the calendar.
fn restart(bench: &mut Bench, text: &str, partitions: &str, seconds: u32) -> Damages {
    let (dump, damages) = Dump::parse(text.as_bytes(), UNIX_TIME + seconds);
    let configuration = configuration(bench, partitions, settings());
    bench.kill(0);
    bench.start_with("H0", configuration);
    bench.managers[0].host.administrator.restore(dump, bench.now());
    assert!(bench.run_until(10 * SECOND, |world| world.log().count("SUBNET UP") > 0));
    bench.settle();
    damages
}

#[track_caller]
fn assert_restored(bench: &Bench, [memberships, services, subscriptions, aliases]: [&str; 4]) {
    let line = format!(
        "Restored {memberships} memberships, {services} services, {subscriptions} subscriptions and {aliases} aliases"
    );
    assert_eq!(bench.log().count(&line), 1, "{:#?}", bench.log().matching("Restored"));
}

#[test]
fn all_registrations_survive_a_restart_and_the_trees_outlast_the_inherited_ones() {
    let mut bench = registered();
    bench.one("H1", join(BROADCAST, bench.gid("H7"), 2).trusted());
    bench.one("H1", subscribe(256).trusted());
    bench.one("H1", offer(3, BROADCAST));
    let (before, text) = (bench.registrations(), take_text(&bench).unwrap());
    assert_eq!(restart(&mut bench, &text, &everyone(), 5), Damages::default());
    assert_restored(&bench, ["10 of 10", "7 of 7", "4 of 4", "3 of 3"]);
    assert_eq!((bench.registrations(), take_text(&bench)), (before, Some(text)));

    bench.run_for(40 * SECOND);
    bench.assert_reach("H1", 0xc002, &["H2", "H5"]);
    bench.assert_refused("H2", offer(3, BROADCAST), DENIED);
    bench.one("H1", offer(3, BROADCAST));
    assert_eq!(bench.one("H7", create(group(1), bench.gid("H7"), 1)).get(member::MLID), 0xc003);
}

#[test]
fn a_dump_comes_only_after_a_change_and_also_at_the_end_of_a_term() {
    assert_eq!(take_text(&Bench::running()), None);
    let mut bench = registered();
    let (gid, lid) = (bench.gid("H7"), bench.lid("H7"));
    for request in [join(BROADCAST, gid, 1), offer(1, gid), subscribe(65), alias(lid, 1, 0), leave(BROADCAST, gid, 1)] {
        bench.one("H7", request);
        assert!(take_text(&bench).is_some());
        bench.registrations();
        bench.run_for(15 * SECOND);
        assert_eq!(take_text(&bench), None);
    }
    bench.one("H7", offer(0xabcdef, gid));
    bench.with_port("H0", 1, Simulator::unplug);
    assert!(bench.run_until(30 * SECOND, |world| world.managers[0].host.administrator.snapshot().is_none()));
    assert!(take_text(&bench).unwrap().contains("id=0x0000000000abcdef"));
    assert_eq!(take_text(&bench), None);
}

#[test]
fn nothing_is_restored_for_a_port_that_is_absent_or_outside_the_partition() {
    let mut bench = registered();
    let text = take_text(&bench).unwrap();
    bench.with_port("H2", 1, Simulator::unplug);
    restart(&mut bench, &text, &blue(", ipoib", "{H0}, {H1}, {H2}"), 0);
    assert_restored(&bench, ["4 of 9", "3 of 6", "2 of 3", "2 of 3"]);
    assert_eq!(bench.members(BLUE), [[bench.gid("H1"), 1]]);
}

#[test]
fn a_host_that_has_rebooted_gets_back_no_membership_and_no_alias() {
    let mut bench = registered();
    let text = take_text(&bench).unwrap();
    bench.with_port("H2", 1, Simulator::unplug);
    bench.with_port("H2", 1, Simulator::plug);
    bench.managers[0].kill();
    bench.run_for(SECOND);
    restart(&mut bench, &text, &everyone(), 0);
    assert_restored(&bench, ["6 of 9", "6 of 6", "3 of 3", "2 of 3"]);
}

#[test]
fn a_changed_broadcast_group_keeps_its_mlid_but_its_link_starts_empty() {
    let mut bench = registered();
    let text = take_text(&bench).unwrap();
    restart(&mut bench, &text, &format!("red=2, ipoib : ALL=full;\n{}", blue(", ipoib, mtu=5", "ALL")), 0);
    assert_restored(&bench, ["3 of 9", "6 of 6", "3 of 3", "3 of 3"]);
    assert_eq!(
        groups(&mut bench, "H1", member::MLID),
        [(BROADCAST, 0xc000), (BLUE, 0xc001), (BLUE + (1 << 80), 0xc002)].into()
    );
    assert_eq!(groups(&mut bench, "H1", member::MTU)[&BLUE], EXACTLY | 5);
}

#[test]
fn a_lease_runs_on_while_the_manager_is_away() {
    let mut bench = start(small_tree(), &everyone(), settings());
    [50, 100]
        .into_iter()
        .for_each(|lease| _ = bench.one("H1", offer(lease, bench.gid("H1")).with(service::LEASE, lease)));
    bench.run_for(10 * SECOND);
    let text = take_text(&bench).unwrap();
    restart(&mut bench, &text, &everyone(), 60);
    assert_eq!(bench.one("H1", Request::new(GET, SERVICE)).all([service::ID, service::LEASE]), [100, 30]);
    bench.run_for(30 * SECOND);
    assert_eq!(bench.list("H1", table(SERVICE)), []);
}

#[test]
fn a_services_name_cannot_forge_a_line_or_a_field() {
    let mut bench = start(small_tree(), &everyone(), settings());
    let names: [&[u8]; _] =
        [b"a' data8=0x1 owner=0x1\n\nMC Group \x1b[2J\r", br"\x41 # 'caf\xe9'", "café".as_bytes(), &[0xff; 64]];
    for (id, name) in (1..).zip(names) {
        let place = |index| field(service::NAME.mask, 48 + index, 0, 8);
        let named = |request: Request, (index, &byte): (usize, &u8)| request.with(place(index), byte.into());
        bench.one("H1", name.iter().enumerate().fold(offer(id, bench.gid("H1")), named));
    }
    let (before, text) = (bench.registrations(), take_text(&bench).unwrap());
    assert!(!text.chars().any(|it| it.is_control() && it != '\n'));
    assert_eq!(["\n\n", "'", "data8="].map(|part| text.matches(part).count()), [2 + 4, 2 * 4, 4]);
    restart(&mut bench, &text, &everyone(), 0);
    assert_eq!(bench.registrations(), before);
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
    edits.iter().for_each(|edited| assert_eq!(Dump::parse(edited.as_bytes(), UNIX_TIME), clean));
}

#[test]
fn a_damaged_line_costs_only_its_record_and_a_damaged_group_its_members() {
    let mut bench = registered();
    let text = take_text(&bench).unwrap().replace("\n\n", "\n").replacen("mlid=0xc002", "mlid=0x0002", 1);
    let text = text.replacen("block_num=0x1", "block_num=0x100", 1).replacen("InformInfo Record", "Inform", 1);
    let damages = restart(&mut bench, &text[..text.rfind(" data32").unwrap()], &everyone(), 0);
    let expected = [
        (2, Damage::Invalid("block_num")),
        (7, Damage::Invalid("mlid")),
        (8, Damage::MemberWithoutGroup),
        (9, Damage::MemberWithoutGroup),
        (10, Damage::MemberWithoutGroup),
        (19, Damage::Unknown),
        (27, Damage::Missing("data32")),
    ];
    assert_eq!(damages, Damages { first: expected.into(), count: 7 });
    assert_restored(&bench, ["5 of 6", "5 of 5", "2 of 2", "2 of 2"]);
}

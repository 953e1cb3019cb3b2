//! The multicast groups that partitions.conf defines, through reloads and takeovers.

use std::collections::BTreeMap;

use weft_config::Settings;
use weft_fabric::shapes;
use weft_mad::Key;

use crate::harness::sa::SaWorld;
use crate::harness::sa::layout::*;
use crate::harness::sa::messages::*;
use crate::harness::{SECOND, with_priority};

pub(crate) const BLUE: u128 = 0xff12_401b_8001_0000_0000_0000_ffff_ffff;
/// The IPv4 all-hosts group of the blue partition.
pub(crate) const BLUE_HOSTS: u128 = 0xff12_401b_8001 << 80 | 1;
const DEFAULT: &str = "Default=0x7fff, ipoib : ALL=full;";

pub(crate) fn small_tree() -> SaWorld {
    SaWorld::without_sm(shapes::fat_tree2(4))
}

pub(crate) fn start(mut world: SaWorld, partitions: &str, settings: Settings) -> SaWorld {
    let configuration = world.partitioned(settings, partitions);
    world.bring_up_within(10 * SECOND, configuration);
    world
}

fn running(partitions: &str) -> SaWorld {
    start(small_tree(), partitions, Settings::default())
}

fn reload(world: &mut SaWorld, partitions: &str) {
    world.reload(world.partitioned(Settings::default(), partitions));
    world.run_for(SECOND);
}

/// A partitions.conf with the default partition, and P_Key 1 ("blue") with these flags and members.
pub(crate) fn blue(flags: &str, members: &str) -> String {
    format!("{DEFAULT}\nblue=1, defmember=full{flags} :\n{members};")
}

pub(crate) fn join_blue(world: &SaWorld, host: &str, mgid: u128) -> Request {
    create_group(mgid, world.gid(host), 1).with(member::PKEY, 0x8001)
}

/// Maps the MGID to one field, for each group that `host` can see.
pub(crate) fn groups(world: &mut SaWorld, host: &str, field: Field) -> BTreeMap<u128, u128> {
    world
        .query_table(host, get_table(MC_MEMBER))
        .iter()
        .map(|group| (group.get(member::MGID), group.get(field)))
        .collect()
}

#[test]
fn the_groups_are_those_of_the_file_in_its_order_and_no_others() {
    let file = "Default=0x7fff : ALL=full;\nblue=1, ipoib, mtu=5, rate=7, sl=3, Q_Key=0x77 :\n\
                mgid=ff15:1::9, TClass=4, FlowLabel=5, scope=5\nALL=full;";
    let fields = {
        use member::*;
        [MGID, MLID, PKEY, Q_KEY, MTU, RATE, SL, TRAFFIC_CLASS, FLOW_LABEL, SCOPE, HOP_LIMIT]
    };
    for (qos, sl) in [(false, 0), (true, 3)] {
        let mut world = start(small_tree(), file, Settings { qos, ..Settings::default() });
        let groups =
            Vec::from_iter(world.query_table("H1", get_table(MC_MEMBER)).iter().map(|group| group.get_all(fields)));
        let broadcast = [BLUE, 0xc000, 0x8001, 0x77, EXACTLY | 5, EXACTLY | 7, sl, 0, 0, 2, 0];
        let other = [0xff15_0001 << 96 | 9, 0xc001, 0x8001, 0x77, EXACTLY | 5, EXACTLY | 7, sl, 4, 5, 5, 255];
        assert_eq!(groups, [broadcast, other]);
        world.assert_refused("H1", join(BROADCAST, world.gid("H1"), 1), INSUFFICIENT_COMPONENTS);
    }
}

#[test]
fn an_ipoib_group_must_fit_the_broadcast_group_of_its_own_partition() {
    let mut world = running(&blue(", ipoib, mtu=5", "<H1>"));
    let request = join_blue(&world, "H1", BLUE_HOSTS);
    world.assert_refused("H1", request.clone().with(member::MTU, EXACTLY | 4), INVALID);
    world.assert_refused("H2", join_blue(&world, "H2", BLUE_HOSTS), INVALID);
    assert_eq!(world.query_record("H1", request).get(member::MTU), EXACTLY | 5);
}

#[test]
fn a_reload_adds_groups_and_a_removed_one_goes_with_its_last_member() {
    let mut world = running(&blue("", "ALL"));
    reload(&mut world, &blue(", ipoib", "mgid=ff12:1::1\nALL"));
    assert_eq!(
        groups(&mut world, "H1", member::MLID),
        [(BROADCAST, 0xc000), (BLUE, 0xc001), (test_mgid(1), 0xc002)].into()
    );

    for host in ["H1", "H5"] {
        world.query_record(host, join_blue(&world, host, BLUE));
    }
    reload(&mut world, &blue("", "ALL"));
    world.assert_multicast_reach("H1", 0xc001, &["H5"]);
    for host in ["H1", "H5"] {
        assert!(groups(&mut world, "H1", member::MLID).into_keys().eq([BLUE, BROADCAST]));
        world.query_record(host, leave(BLUE, world.gid(host), 1));
    }
    assert!(groups(&mut world, "H1", member::MLID).into_keys().eq([BROADCAST]));
}

#[test]
fn new_values_wait_until_the_whole_ipoib_link_is_empty() {
    let file = |mtu| blue(&format!(", ipoib, mtu={mtu}"), "mgid=ff12:401b::2\nmgid=ff12:1::1\nALL");
    let mut world = running(&file(4));
    for mgid in [BLUE, BLUE_HOSTS] {
        world.query_record("H1", join_blue(&world, "H1", mgid));
    }
    reload(&mut world, &file(5));
    world.run_for(30 * SECOND);
    let mtus = |world: &mut SaWorld| {
        let mtus = groups(world, "H1", member::MTU);
        [BLUE, BLUE_HOSTS + 1, test_mgid(1)].map(|mgid| mtus[&mgid] - EXACTLY)
    };
    assert_eq!(mtus(&mut world), [4, 4, 5]);
    assert_eq!(world.log().count("Not changing the multicast group ff12:401b:8001::ffff:ffff and 1 more yet"), 1);

    world.query_record("H1", leave(BLUE, world.gid("H1"), 1));
    assert_eq!(mtus(&mut world), [4, 4, 5]);
    world.query_record("H1", leave(BLUE_HOSTS, world.gid("H1"), 1));
    assert_eq!(mtus(&mut world), [5, 5, 5]);
    assert_eq!(groups(&mut world, "H1", member::MLID)[&BLUE], 0xc001);
}

#[test]
fn a_group_that_moves_to_another_partition_leaves_its_members_behind() {
    let mut world = running(&blue("", "mgid=ff12:1::1, Q_Key=0xb1b\nALL"));
    world.query_record("H1", join_blue(&world, "H1", test_mgid(1)));
    reload(&mut world, &(blue("", "ALL") + "\nred=2 :\nmgid=ff12:1::1\n<H0>=full;"));
    assert_eq!(groups(&mut world, "H0", member::PKEY)[&test_mgid(1)], 0x8002);
    assert!(world.members(test_mgid(1)).is_empty());
}

#[test]
fn a_port_that_loses_a_partition_loses_its_memberships_and_services_there_and_no_others() {
    let mut world = running(&blue(", ipoib", "ALL"));
    for host in ["H1", "H2", "H5"] {
        let gid = world.gid(host);
        world.query_record(host, join(BROADCAST, gid, 1));
        world.query_record(host, join_blue(&world, host, BLUE));
        world.query_record(host, register_service(1, gid));
        world.query_record(host, register_service(2, gid).with(service::PKEY, 0x8001));
    }
    world.query_record("H5", join_blue(&world, "H5", BLUE_HOSTS));
    reload(&mut world, &blue(", ipoib", "<H0>, <H1>, <H2>=limited"));

    assert_eq!(world.members(BLUE), ["H1", "H2"].map(|host| [world.gid(host), 1]));
    assert!(groups(&mut world, "H1", member::MLID).into_keys().eq([BLUE, BROADCAST]));
    world.assert_multicast_reach("H1", 0xc001, &["H2"]);
    world.assert_multicast_reach("H1", 0xc000, &["H2", "H5"]);
    let offers = |world: &mut SaWorld, id| world.query_table("H0", get_table(SERVICE).with(service::ID, id)).len();
    assert_eq!([offers(&mut world, 1), offers(&mut world, 2)], [3, 2]);
}

#[test]
fn a_group_without_an_mlid_is_an_error_once_and_gets_the_next_that_is_freed() {
    let world = small_tree();
    world.edit_node("S4", |node| _ = node.switch_info.set_multicast_fdb_cap(2));
    let mut world = start(world, &blue("", "ALL"), Settings::default());
    world.query_record("H1", create_group(test_mgid(1), world.gid("H1"), 1));
    reload(&mut world, &blue(", ipoib", "ALL"));
    world.run_for(30 * SECOND);
    assert_eq!(world.log().count("Cannot create the multicast group ff12:401b:8001::ffff:ffff: all 2 MLIDs"), 1);

    world.query_record("H1", leave(test_mgid(1), world.gid("H1"), 1));
    assert_eq!(groups(&mut world, "H1", member::MLID), [(BROADCAST, 0xc000), (BLUE, 0xc001)].into());
}

#[test]
fn a_takeover_keeps_the_mlids_also_of_partitions_that_the_standby_is_not_in() {
    let file = |groups: &mut dyn Iterator<Item = u32>| {
        blue(", ipoib", &(groups.map(|number| format!("mgid=ff12:1::{number:x}\n")).collect::<String>() + "<H1>"))
    };
    // There are more groups than one batch of queries holds. The standby alone would number them in reverse.
    let mut world = start(small_tree(), &file(&mut (1..=70)), with_priority(9));
    let before = groups(&mut world, "H1", member::MLID);
    let standby = world.partitioned(with_priority(1), &file(&mut (1..=70).rev()));
    world.start_with("H5", standby);
    world.run_for(12 * SECOND);
    world.kill(0);
    world.expect_up(20 * SECOND, &[]);
    assert_eq!((groups(&mut world, "H1", member::MLID), before.len()), (before, 72));
}

#[test]
fn only_an_sm_with_our_sm_key_is_told_of_a_group_outside_its_partitions() {
    let mut world = start(small_tree(), &blue(", ipoib", "<H1>"), with_priority(9));
    for (host, sm_key) in [("H5", Settings::default().sm_key), ("H6", Key(0xbad))] {
        let configuration = world.partitioned(Settings { sm_key, ..Settings::default() }, DEFAULT);
        world.start_with(host, configuration);
    }
    world.run_for(12 * SECOND);
    let request = Request::new(GET, MC_MEMBER).with(member::MGID, BLUE);
    let statuses = ["H5", "H6", "H7"].map(|host| world.query_instantly(host, request.clone()).status());
    assert_eq!(statuses, [0, NO_RECORDS, NO_RECORDS]);
}

#[test]
fn a_takeover_keeps_the_groups_and_their_values_whatever_the_new_masters_file_says() {
    let file = blue(", ipoib, mtu=5, rate=7, sl=3, Q_Key=0x77", "mgid=ff15:1::9, TClass=4, FlowLabel=5, scope=5\n<H1>");
    // With priority 14, the second SM is handed the subnet as it starts.
    for (other_file, priority) in
        [(String::new(), 1), (blue(", ipoib", "mgid=ff12:2::1\n<H1>"), 1), (String::new(), 14)]
    {
        let mut world = start(small_tree(), &file, Settings { qos: true, ..with_priority(9) });
        let before = world.query_table("H1", get_table(MC_MEMBER));
        let standby = world.partitioned(with_priority(priority), &other_file);
        world.start_with("H5", standby);
        world.run_for(3 * SECOND);
        world.kill(0);
        world.run_for(3 * SECOND);
        assert_eq!((world.query_table("H1", get_table(MC_MEMBER)), before.len()), (before, 3), "{other_file}");
    }
}

#[test]
fn a_groups_new_values_apply_at_a_handover_to_an_sm_with_the_same_edit() {
    let file = |mtu| blue(&format!(", ipoib, mtu={mtu}"), "ALL");
    let mut world = start(small_tree(), &file(4), with_priority(9));
    let standby = world.partitioned(with_priority(1), &file(4));
    world.start_with("H5", standby);
    world.query_record("H1", join_blue(&world, "H1", BLUE));
    world.run_for(3 * SECOND);
    for (index, priority) in [(0, 9), (1, 1)] {
        let edited = world.partitioned(with_priority(priority), &file(5));
        world.sms[index].reload(edited);
        world.run_for(3 * SECOND);
    }
    assert_eq!(groups(&mut world, "H1", member::MTU)[&BLUE], EXACTLY | 4);
    world.sms[0].stop();
    world.run_for(3 * SECOND);
    assert_eq!(groups(&mut world, "H1", member::MTU)[&BLUE], EXACTLY | 5);
}

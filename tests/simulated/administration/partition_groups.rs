//! The multicast groups that partitions keep, through reloads and takeovers.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use weft_config::{Partitions, Policy, Settings, Source};
use weft_fabric::shapes;
use weft_mad::{Key, Priority};
use weft_sm::Configuration;

use super::bench::Bench;
use super::layout::*;
use super::messages::*;
use crate::world::SECOND;

pub const BLUE: u128 = 0xff12_401b_8001_0000_0000_0000_ffff_ffff;
/// IPv4's group of all hosts, on that link.
pub const BLUE_HOSTS: u128 = 0xff12_401b_8001 << 80 | 1;
const DEFAULT: &str = "Default=0x7fff, ipoib : ALL=full;";

/// `{H1}` stands for that host's port GUID.
pub fn configuration(bench: &Bench, partitions: &str, settings: Settings) -> Configuration {
    let name_port =
        |text: String, host| text.replace(&format!("{{H{host}}}"), &format!("{:#x}", bench.guid(&*format!("H{host}"))));
    let text = (0..8).fold(partitions.to_owned(), name_port);
    let partitions = Partitions::parse(Source { path: Path::new("partitions.conf"), text: &text }, &mut Vec::new());
    let policy = Arc::new(Policy { partitions: partitions.unwrap(), ..Policy::default() });
    Configuration { settings, policy, ..Default::default() }
}

pub fn small_tree() -> Bench {
    Bench::unmanaged(shapes::fat_tree2(4))
}

pub fn start(mut bench: Bench, partitions: &str, settings: Settings) -> Bench {
    let configuration = configuration(&bench, partitions, settings);
    bench.start_with("H0", configuration);
    bench.expect_up(10 * SECOND, &[]);
    bench.run_for(2 * SECOND);
    bench
}

fn running(partitions: &str) -> Bench {
    start(small_tree(), partitions, Settings::default())
}

fn reload(bench: &mut Bench, partitions: &str) {
    bench.reload(configuration(bench, partitions, Settings::default()));
    bench.run_for(SECOND);
}

/// The default partition, and P_Key 1 with these flags and members.
pub fn blue(flags: &str, members: &str) -> String {
    format!("{DEFAULT}\nblue=1, defmember=full{flags} :\n{members};")
}

pub fn join_blue(bench: &Bench, host: &str, mgid: u128) -> Request {
    create(mgid, bench.gid(host), 1).with(member::PKEY, 0x8001)
}

/// One field of each group that `host` can see.
pub fn groups(bench: &mut Bench, host: &str, field: Field) -> BTreeMap<u128, u128> {
    bench.list(host, table(MC_MEMBER)).iter().map(|group| (group.get(member::MGID), group.get(field))).collect()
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
        let mut bench = start(small_tree(), file, Settings { qos, ..Settings::default() });
        let groups = Vec::from_iter(bench.list("H1", table(MC_MEMBER)).iter().map(|group| group.all(fields)));
        let broadcast = [BLUE, 0xc000, 0x8001, 0x77, EXACTLY | 5, EXACTLY | 7, sl, 0, 0, 2, 0];
        let other = [0xff15_0001 << 96 | 9, 0xc001, 0x8001, 0x77, EXACTLY | 5, EXACTLY | 7, sl, 4, 5, 5, 255];
        assert_eq!(groups, [broadcast, other]);
        bench.assert_refused("H1", join(BROADCAST, bench.gid("H1"), 1), INSUFFICIENT_COMPONENTS);
    }
}

#[test]
fn an_ipoib_group_must_fit_the_broadcast_group_of_its_own_partition() {
    let mut bench = running(&blue(", ipoib, mtu=5", "{H1}"));
    let request = join_blue(&bench, "H1", BLUE_HOSTS);
    bench.assert_refused("H1", request.clone().with(member::MTU, EXACTLY | 4), INVALID);
    bench.assert_refused("H2", join_blue(&bench, "H2", BLUE_HOSTS), INVALID);
    assert_eq!(bench.one("H1", request).get(member::MTU), EXACTLY | 5);
}

#[test]
fn a_reload_adds_groups_and_a_removed_one_goes_with_its_last_member() {
    let mut bench = running(&blue("", "ALL"));
    reload(&mut bench, &blue(", ipoib", "mgid=ff12:1::1\nALL"));
    assert_eq!(
        groups(&mut bench, "H1", member::MLID),
        [(BROADCAST, 0xc000), (BLUE, 0xc001), (group(1), 0xc002)].into()
    );

    ["H1", "H5"].into_iter().for_each(|host| _ = bench.one(host, join_blue(&bench, host, BLUE)));
    reload(&mut bench, &blue("", "ALL"));
    bench.assert_reach("H1", 0xc001, &["H5"]);
    for host in ["H1", "H5"] {
        assert!(groups(&mut bench, "H1", member::MLID).into_keys().eq([BLUE, BROADCAST]));
        bench.one(host, leave(BLUE, bench.gid(host), 1));
    }
    assert!(groups(&mut bench, "H1", member::MLID).into_keys().eq([BROADCAST]));
}

#[test]
fn new_values_wait_until_the_whole_ipoib_link_is_empty() {
    let file = |mtu| blue(&format!(", ipoib, mtu={mtu}"), "mgid=ff12:401b::2\nmgid=ff12:1::1\nALL");
    let mut bench = running(&file(4));
    [BLUE, BLUE_HOSTS].into_iter().for_each(|mgid| _ = bench.one("H1", join_blue(&bench, "H1", mgid)));
    reload(&mut bench, &file(5));
    bench.run_for(30 * SECOND);
    let mtus = |bench: &mut Bench| {
        let mtus = groups(bench, "H1", member::MTU);
        [BLUE, BLUE_HOSTS + 1, group(1)].map(|mgid| mtus[&mgid] - EXACTLY)
    };
    assert_eq!(mtus(&mut bench), [4, 4, 5]);
    assert_eq!(bench.log().count("Not changing the multicast group ff12:401b:8001::ffff:ffff and 1 more yet"), 1);

    bench.one("H1", leave(BLUE, bench.gid("H1"), 1));
    assert_eq!(mtus(&mut bench), [4, 4, 5]);
    bench.one("H1", leave(BLUE_HOSTS, bench.gid("H1"), 1));
    assert_eq!(mtus(&mut bench), [5, 5, 5]);
    assert_eq!(groups(&mut bench, "H1", member::MLID)[&BLUE], 0xc001);
}

#[test]
fn a_group_that_moves_to_another_partition_leaves_its_members_behind() {
    let mut bench = running(&blue("", "mgid=ff12:1::1, Q_Key=0xb1b\nALL"));
    bench.one("H1", join_blue(&bench, "H1", group(1)));
    reload(&mut bench, &(blue("", "ALL") + "\nred=2 :\nmgid=ff12:1::1\n{H0}=full;"));
    assert_eq!(groups(&mut bench, "H0", member::PKEY)[&group(1)], 0x8002);
    assert!(bench.members(group(1)).is_empty());
}

#[test]
fn a_port_that_loses_a_partition_loses_its_memberships_and_services_there_and_no_others() {
    let mut bench = running(&blue(", ipoib", "ALL"));
    for host in ["H1", "H2", "H5"] {
        let gid = bench.gid(host);
        bench.one(host, join(BROADCAST, gid, 1));
        bench.one(host, join_blue(&bench, host, BLUE));
        bench.one(host, offer(1, gid));
        bench.one(host, offer(2, gid).with(service::PKEY, 0x8001));
    }
    bench.one("H5", join_blue(&bench, "H5", BLUE_HOSTS));
    reload(&mut bench, &blue(", ipoib", "{H0}, {H1}, {H2}=limited"));

    assert_eq!(bench.members(BLUE), ["H1", "H2"].map(|host| [bench.gid(host), 1]));
    assert!(groups(&mut bench, "H1", member::MLID).into_keys().eq([BLUE, BROADCAST]));
    bench.assert_reach("H1", 0xc001, &["H2"]);
    bench.assert_reach("H1", 0xc000, &["H2", "H5"]);
    let offers = |bench: &mut Bench, id| bench.list("H0", table(SERVICE).with(service::ID, id)).len();
    assert_eq!([offers(&mut bench, 1), offers(&mut bench, 2)], [3, 2]);
}

#[test]
fn a_group_without_an_mlid_is_an_error_once_and_gets_the_next_that_is_freed() {
    let bench = small_tree();
    bench.with_node("S4", |fabric, id| fabric.edit_node(id, |node| _ = node.switch_info.set_multicast_fdb_cap(2)));
    let mut bench = start(bench, &blue("", "ALL"), Settings::default());
    bench.one("H1", create(group(1), bench.gid("H1"), 1));
    reload(&mut bench, &blue(", ipoib", "ALL"));
    bench.run_for(30 * SECOND);
    assert_eq!(bench.log().count("Cannot create the multicast group ff12:401b:8001::ffff:ffff: all 2 MLIDs"), 1);

    bench.one("H1", leave(group(1), bench.gid("H1"), 1));
    assert_eq!(groups(&mut bench, "H1", member::MLID), [(BROADCAST, 0xc000), (BLUE, 0xc001)].into());
}

#[test]
fn a_takeover_keeps_the_mlids_also_of_partitions_that_the_standby_is_not_in() {
    let file = |groups: &mut dyn Iterator<Item = u32>| {
        blue(", ipoib", &(groups.map(|number| format!("mgid=ff12:1::{number:x}\n")).collect::<String>() + "{H1}"))
    };
    // More than one batch of questions. The standby alone would number them the other way round.
    let settings = |priority| Settings { sm_priority: Priority(priority), ..Settings::default() };
    let mut bench = start(small_tree(), &file(&mut (1..=70)), settings(9));
    let before = groups(&mut bench, "H1", member::MLID);
    let standby = configuration(&bench, &file(&mut (1..=70).rev()), settings(1));
    bench.start_with("H5", standby);
    bench.run_for(12 * SECOND);
    bench.kill(0);
    bench.expect_up(20 * SECOND, &[]);
    assert_eq!((groups(&mut bench, "H1", member::MLID), before.len()), (before, 72));
}

#[test]
fn only_a_manager_with_our_sm_key_is_told_of_a_group_outside_its_partitions() {
    let mut bench =
        start(small_tree(), &blue(", ipoib", "{H1}"), Settings { sm_priority: Priority(9), ..Settings::default() });
    for (host, sm_key) in [("H5", Settings::default().sm_key), ("H6", Key(0xbad))] {
        let configuration = configuration(&bench, DEFAULT, Settings { sm_key, ..Settings::default() });
        bench.start_with(host, configuration);
    }
    bench.run_for(12 * SECOND);
    let request = Request::new(GET, MC_MEMBER).with(member::MGID, BLUE);
    let statuses = ["H5", "H6", "H7"].map(|host| bench.ask_instantly(host, request.clone()).status());
    assert_eq!(statuses, [0, NO_RECORDS, NO_RECORDS]);
}

#[test]
fn a_takeover_keeps_the_groups_and_their_values_whatever_the_new_masters_file_says() {
    let file = blue(", ipoib, mtu=5, rate=7, sl=3, Q_Key=0x77", "mgid=ff15:1::9, TClass=4, FlowLabel=5, scope=5\n{H1}");
    let settings = |priority| Settings { sm_priority: Priority(priority), ..Settings::default() };
    // The better SM is handed the subnet as it starts.
    for (other_file, priority) in
        [(String::new(), 1), (blue(", ipoib", "mgid=ff12:2::1\n{H1}"), 1), (String::new(), 14)]
    {
        let mut bench = start(small_tree(), &file, Settings { qos: true, ..settings(9) });
        let before = bench.list("H1", table(MC_MEMBER));
        let standby = configuration(&bench, &other_file, settings(priority));
        bench.start_with("H5", standby);
        bench.run_for(3 * SECOND);
        bench.kill(0);
        bench.run_for(3 * SECOND);
        assert_eq!((bench.list("H1", table(MC_MEMBER)), before.len()), (before, 3), "{other_file}");
    }
}

#[test]
fn a_groups_new_values_apply_at_a_handover_to_an_sm_with_the_same_edit() {
    let file = |mtu| blue(&format!(", ipoib, mtu={mtu}"), "ALL");
    let settings = |priority| Settings { sm_priority: Priority(priority), ..Settings::default() };
    let mut bench = start(small_tree(), &file(4), settings(9));
    let standby = configuration(&bench, &file(4), settings(1));
    bench.start_with("H5", standby);
    bench.one("H1", join_blue(&bench, "H1", BLUE));
    bench.run_for(3 * SECOND);
    for (index, priority) in [(0, 9), (1, 1)] {
        let edited = configuration(&bench, &file(5), settings(priority));
        bench.managers[index].reload(edited);
        bench.run_for(3 * SECOND);
    }
    assert_eq!(groups(&mut bench, "H1", member::MTU)[&BLUE], EXACTLY | 4);
    bench.managers[0].stop();
    bench.run_for(3 * SECOND);
    assert_eq!(groups(&mut bench, "H1", member::MTU)[&BLUE], EXACTLY | 5);
}

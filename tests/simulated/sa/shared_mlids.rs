//! Multicast groups that share an MLID.

use std::collections::BTreeSet;

use weft_config::Settings;

use super::partition_groups::{BLUE, BLUE_HOSTS, blue, groups, join_blue, small_tree, start};
use crate::harness::sa::SaWorld;
use crate::harness::sa::layout::*;
use crate::harness::sa::messages::*;
use crate::harness::{SECOND, with_priority};

pub(crate) fn solicited(pkey: u128, address: u128) -> u128 {
    0xff12_601b_0000_0000_0000_0001_ff00_0000 | pkey << 80 | address
}

fn create(world: &mut SaWorld, host: &str, mgid: u128, pkey: u128) -> u128 {
    world.query_record(host, create_group(mgid, world.gid(host), 1).with(member::PKEY, pkey)).get(member::MLID)
}

fn with_eight_mlids(partitions: &str, settings: Settings) -> SaWorld {
    let world = small_tree();
    world.edit_node("S4", |node| _ = node.switch_info.set_multicast_fdb_cap(8));
    start(world, partitions, settings)
}

/// Creates groups in the default partition until the last one shares its MLID.
fn use_up_mlids(world: &mut SaWorld) {
    let mlids = Vec::from_iter((1..=6).map(|host| create(world, &format!("H{host}"), test_mgid(host), 0xffff)));
    assert!(mlids[..5].contains(&mlids[5]), "{mlids:x?}");
}

#[test]
fn solicited_node_groups_share_sixteen_mlids_in_each_partition() {
    let mut world = start(small_tree(), &blue(", ipoib", "ALL"), Settings::default());
    let [default, blue] = [0xffff, 0x8001]
        .map(|pkey| Vec::from_iter((0..100).map(|address| create(&mut world, "H1", solicited(pkey, address), pkey))));
    assert_eq!(BTreeSet::from_iter(default.clone()), (0xc002..0xc012).collect());
    assert_eq!(BTreeSet::from_iter(blue), (0xc012..0xc022).collect());

    let same_slot = (1..100).find(|&address| default[address] == default[0]).unwrap() as u128;
    for (host, address) in [("H2", 0), ("H5", 0), ("H5", same_slot), ("H6", same_slot), ("H7", 1)] {
        create(&mut world, host, solicited(0xffff, address), 0xffff);
    }
    world.assert_multicast_reach("H1", default[0], &["H2", "H5", "H6"]);
    for host in ["H2", "H5"] {
        world.query_record(host, leave(solicited(0xffff, 0), world.gid(host), 1));
    }
    world.assert_multicast_reach("H1", default[0], &["H5", "H6"]);
}

#[test]
fn groups_share_when_mlids_are_scarce_and_a_late_partition_still_gets_its_own() {
    let mut world = with_eight_mlids(&blue("", "ALL"), Settings::default());
    use_up_mlids(&mut world);
    world.assert_multicast_reach("H1", 0xc001, &["H6"]);
    world.reload(world.partitioned(Settings::default(), &blue(", ipoib", "ALL")));
    world.run_for(SECOND);
    let mlids = [BLUE, solicited(0x8001, 1), solicited(0x8001, 2), BLUE_HOSTS];
    assert_eq!(mlids.map(|mgid| create(&mut world, "H7", mgid, 0x8001)), [0xc006, 0xc007, 0xc007, 0xc007]);
    world.assert_refused("H7", join_blue(&world, "H7", test_mgid(10)).with(member::MTU, EXACTLY | 1), NO_RESOURCES);
}

#[test]
fn a_partitions_groups_keep_a_shared_mlid_at_a_takeover_and_one_with_new_values_leaves_it() {
    let file = |last_mtu: u8| {
        let groups: String = (1..=5).map(|number| format!("mgid=ff12:1::{number}, mtu=4\n")).collect();
        blue("", &format!("{groups}mgid=ff12:1::6, mtu={last_mtu}\nALL"))
    };
    let mut world = with_eight_mlids(&file(4), with_priority(9));
    let before = groups(&mut world, "H1", member::MLID);
    assert_eq!([2, 6].map(|number| before[&test_mgid(number)]), [0xc002; 2]);
    let standby = world.partitioned(with_priority(1), &file(4));
    world.start_with("H5", standby);
    world.run_for(12 * SECOND);
    world.kill(0);
    world.expect_up(20 * SECOND, &[]);
    assert_eq!(groups(&mut world, "H1", member::MLID), before);

    world.reload(world.partitioned(with_priority(1), &file(5)));
    world.run_for(SECOND);
    let after = groups(&mut world, "H1", member::MLID);
    assert_eq!([2, 6].map(|number| after[&test_mgid(number)]), [0xc002, 0xc005]);
}

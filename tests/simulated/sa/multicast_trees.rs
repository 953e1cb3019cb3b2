//! What joins and leaves do to the MFTs.

use weft_config::Settings;
use weft_fabric::NodeId;
use weft_mad::{Lid, PortNum};
use weft_sim::Simulator;

use crate::harness::sa::SaWorld;
use crate::harness::sa::layout::*;
use crate::harness::sa::messages::*;

fn join_as(world: &mut SaWorld, host: &str, mgid: u128, state: u128) -> u128 {
    let request = create_group(mgid, world.gid(host), state);
    world.query_record(host, request).get(member::MLID)
}

fn switches(world: &SaWorld) -> Vec<NodeId> {
    world.fabric().topology().switches().map(|(id, _)| id).collect()
}

fn entries(world: &SaWorld, mlid: u16) -> Vec<Vec<PortNum>> {
    switches(world).into_iter().map(|switch| world.fabric().mft_ports(switch, Lid(mlid))).collect()
}

#[test]
fn every_member_can_send_but_send_only_members_receive_nothing() {
    let mut world = SaWorld::running();
    for (host, state) in [("H1", 1), ("H9", 2), ("H10", 4), ("H20", 4), ("H30", 8), ("H31", 9)] {
        join_as(&mut world, host, BROADCAST, state);
    }
    world.assert_multicast_reach("H1", 0xc000, &["H9", "H31"]);
    world.assert_multicast_reach("H9", 0xc000, &["H1", "H31"]);
    for sender in ["H10", "H20", "H30"] {
        world.assert_multicast_reach(sender, 0xc000, &["H1", "H9", "H31"]);
    }
    let request = leave(BROADCAST, world.gid("H31"), 1);
    world.query_record("H31", request);
    join_as(&mut world, "H20", BROADCAST, 1);
    world.assert_multicast_reach("H1", 0xc000, &["H9", "H20"]);
    world.assert_multicast_reach("H31", 0xc000, &["H1", "H9", "H20"]);
}

#[test]
fn a_join_or_a_leave_writes_only_the_mft_blocks_that_differ() {
    let mut world = SaWorld::running();
    let mut costs = Vec::new();
    for (host, method) in [("H1", SET), ("H9", SET), ("H10", SET), ("H10", SET), ("H20", SET), ("H20", DELETE)] {
        let before = entries(&world, 0xc000);
        let counters = world.fabric().counters();
        let request = join(BROADCAST, world.gid(host), 1).method(method);
        world.query_record(host, request);
        world.settle();
        let changed = entries(&world, 0xc000).iter().zip(&before).filter(|(new, old)| new != old).count() as u64;
        let after = world.fabric().counters();
        let smps = (after.mft_writes - counters.mft_writes, after.sets - counters.sets, after.gets - counters.gets);
        assert_eq!(smps, (changed, changed, 0), "{host}");
        costs.push(changed);
    }
    assert_eq!(costs[2..], [1, 0, 2, 2]);
}

#[test]
fn a_group_that_ends_leaves_no_entry() {
    let mut world = SaWorld::running();
    join_as(&mut world, "H1", test_mgid(1), 1);
    join_as(&mut world, "H9", test_mgid(1), 2);
    world.assert_multicast_reach("H1", 0xc001, &["H9"]);
    let request = leave(test_mgid(1), world.gid("H1"), 1);
    world.query_record("H1", request);
    world.settle();
    assert_eq!(entries(&world, 0xc001).concat(), []);
}

#[test]
fn multicast_fdb_top_covers_the_groups_and_no_unwritten_block() {
    let mut world = SaWorld::running();
    let tops = |world: &SaWorld| {
        let top = |switch| world.fabric().topology().node(switch).switch_info.multicast_fdb_top().0;
        Vec::from_iter(switches(world).into_iter().map(top))
    };
    assert_eq!(tops(&world), [0xc01f; 12]);
    for number in 1..=32 {
        join_as(&mut world, "H1", test_mgid(number), 1);
    }
    assert_eq!(join_as(&mut world, "H30", test_mgid(32), 1), 0xc020);
    world.assert_multicast_reach("H1", 0xc020, &["H30"]);
    // Only the two leaves and the spine between them have entries in the second block.
    let raised = Vec::from_iter((0..).zip(tops(&world)).filter(|&(_, top)| top != 0xc01f));
    assert_eq!(raised, [(0, 0xc03f), (7, 0xc03f), (8, 0xc03f)]);
    assert!((0xc021..0xc100).all(|mlid| entries(&world, mlid).concat().is_empty()));

    let mut world = SaWorld::running_with(Settings { use_mfttop: false, ..Settings::default() });
    for host in ["H1", "H30"] {
        join_as(&mut world, host, BROADCAST, 1);
    }
    world.assert_multicast_reach("H1", 0xc000, &["H30"]);
    assert_eq!(tops(&world), [0; 12]);
}

#[test]
fn a_rebooted_host_loses_its_memberships_and_aliases_and_is_told_to_register_again() {
    let mut world = SaWorld::running();
    assert_eq!(world.fabric().take_reregistrations().len(), 32, "every host hears of a new SM");
    let port = world.end_port("H9");
    let lid = world.lid("H9");
    let alias_gid = LINK_LOCAL | spare_guid(1);
    for host in ["H1", "H9", "H30"] {
        join_as(&mut world, host, BROADCAST, 1);
    }
    world.query_record("H9", set_alias(lid, 1, spare_guid(1)));
    world.query_record("H9", create_group(test_mgid(1), alias_gid, 1));
    world.assert_multicast_reach("H1", 0xc000, &["H9", "H30"]);

    world.with_node("H9", Simulator::reboot);
    world.assert_multicast_reach("H1", 0xc000, &["H30"]);
    assert_eq!(world.fabric().take_reregistrations(), [port]);
    assert_eq!((world.query_table("H1", get_table(MC_MEMBER)).len(), world.fabric().guids(port).len()), (1, 1));
    let request = path_between(world.gid("H1"), alias_gid);
    assert_eq!(world.query("H1", request).status(), NO_RECORDS);

    join_as(&mut world, "H9", BROADCAST, 1);
    world.assert_multicast_reach("H1", 0xc000, &["H9", "H30"]);
}

//! Multicast joins and leaves, as the requesting host sees them.

use weft_config::Settings;
use weft_fabric::shapes;
use weft_mad::SubnetPrefix;
use weft_sm::Configuration;

use super::fabrics::{mixed, partitioned};
use crate::harness::sa::SaWorld;
use crate::harness::sa::layout::*;
use crate::harness::sa::messages::*;

fn groups(world: &mut SaWorld) -> Vec<u128> {
    world.query_table("H0", get_table(MC_MEMBER)).iter().map(|record| record.get(member::MGID)).collect()
}

fn create_at(world: &mut SaWorld, host: &str, mgid: u128) -> Reply {
    let request = create_group(mgid, world.gid(host), 1);
    world.query(host, request)
}

#[test]
fn joins_add_bits_and_leaves_take_them_away() {
    let mut world = SaWorld::running();
    let gid = world.gid("H1");
    for (request, state) in [
        (join(BROADCAST, gid, 4), 4),
        (join(BROADCAST, gid, 1), 5),
        (join(BROADCAST, gid, 1), 5),
        (join(BROADCAST, gid, 10), 15),
        (leave(BROADCAST, gid, 1), 14),
        (leave(BROADCAST, gid, 6), 8),
    ] {
        assert_eq!(world.query_record("H1", request).get(member::JOIN_STATE), state);
        assert_eq!(world.members(BROADCAST), [[gid, state]]);
    }
    world.query_record("H1", leave(BROADCAST, gid, 8));
    assert_eq!((world.members(BROADCAST), groups(&mut world)), (vec![], vec![BROADCAST]));
}

#[test]
fn a_group_begins_with_a_full_member_and_ends_with_the_last() {
    let mut world = SaWorld::running();
    let first = world.gid("H1");
    let second = world.gid("H9");
    for state in 1..16 {
        let is_full = state & 9 != 0;
        if is_full {
            world.query_record("H9", create_group(test_mgid(state), second, state));
        } else {
            world.assert_refused("H9", create_group(test_mgid(state), second, state), INVALID);
        }
        world.query_record("H1", create_group(test_mgid(state), first, 1));
        world.query_record("H9", join(test_mgid(state), second, state));
        world.query_record("H1", leave(test_mgid(state), first, 1));
        assert_eq!(groups(&mut world).contains(&test_mgid(state)), is_full, "JoinState {state}");
        assert_eq!(world.members(test_mgid(state)).len(), usize::from(is_full));
    }
}

#[test]
fn a_request_that_is_resent_after_its_reply_was_lost_gets_the_same_reply() {
    let mut world = SaWorld::running();
    let gid = world.gid("H1");
    let lid = world.lid("H1");
    let requests = [
        join(BROADCAST, gid, 1),
        create_group(test_mgid(1), gid, 1),
        create_group(0, gid, 1),
        register_service(1, gid),
        set_alias(lid, 1, 0),
        subscribe(64),
    ];
    let client = world.client("H1");
    for (transaction, request) in (1..).zip(requests) {
        let [first, second] = [(); 2].map(|()| {
            world.send(client, &request, transaction);
            (world.wait(client).unwrap().record(), world.registrations())
        });
        assert_eq!(first, second);
    }
    assert_eq!(groups(&mut world).len(), 3);
}

#[test]
fn a_zero_mgid_gets_a_new_mgid_that_others_can_join() {
    let mut world = SaWorld::running();
    let [first, second] =
        [(); 2].map(|()| create_at(&mut world, "H1", 0).record().get_all([member::MGID, member::MLID]));
    assert_eq!([first[0] >> 96, second[0] >> 96], [0xff12_a01b; 2]);
    assert!(first[0] != second[0] && first[1] != second[1]);
    let request = join(first[0], world.gid("H9"), 1);
    world.query_record("H9", request);
    world.assert_multicast_reach("H1", first[1], &["H9"]);
}

#[test]
fn a_refused_request_leaves_the_other_members_alone() {
    let mut world = SaWorld::running();
    for host in ["H1", "H9"] {
        create_at(&mut world, host, test_mgid(1)).record();
    }
    // H9 is a member of the group, and H20 is not.
    for host in ["H9", "H20"] {
        let gid = world.gid(host);
        let joining = |field, value| (join(test_mgid(1), gid, 2).with(field, value), INVALID);
        let creating = |field, value| (create_group(test_mgid(2), gid, 1).with(field, value), INVALID);
        let lacking = |field| (create_group(test_mgid(2), gid, 1).without(field), INSUFFICIENT_COMPONENTS);
        let ipoib = |field, value| (create_group(0xff12_401b_ffff << 80 | 1, gid, 1).with(field, value), INVALID);
        for (request, status) in [
            joining(member::JOIN_STATE, 0),
            joining(member::Q_KEY, 5),
            joining(member::PKEY, 0x8001),
            joining(member::TRAFFIC_CLASS, 1),
            joining(member::SL, 1),
            joining(member::FLOW_LABEL, 1),
            joining(member::HOP_LIMIT, 1),
            joining(member::MTU, EXACTLY | 4),
            joining(member::MTU, ABOVE | 5),
            joining(member::RATE, EXACTLY | 3),
            joining(member::RATE, BELOW | 17),
            joining(member::RATE, EXACTLY | 1),
            joining(member::LIFETIME, EXACTLY | 3),
            joining(member::PORT_GID, gid + 7),
            creating(member::MGID, gid),
            creating(member::MGID, 0xff22 << 112 | 1),
            creating(member::MGID, 0xff12_a01b << 96 | 1),
            creating(member::PKEY, 0),
            creating(member::PKEY, 0x8001),
            creating(member::MTU, ABOVE | 5),
            creating(member::MTU, BELOW | 1),
            creating(member::RATE, EXACTLY | 21),
            lacking(member::Q_KEY),
            lacking(member::PKEY),
            lacking(member::TRAFFIC_CLASS),
            lacking(member::SL),
            lacking(member::FLOW_LABEL),
            lacking(member::PORT_GID),
            lacking(member::JOIN_STATE),
            ipoib(member::SL, 1),
            ipoib(member::MGID, 0xff12_401b_8001 << 80 | 1),
            (join(test_mgid(1), gid ^ 1 << 64, 1), INVALID_GID),
            (leave(test_mgid(1), gid, 2), INVALID),
            (leave(test_mgid(1), gid, 3), INVALID),
            (leave(test_mgid(1), gid, 0), INVALID),
            (leave(test_mgid(2), gid, 1), INVALID),
        ] {
            world.assert_refused(host, request, status);
        }
    }
    world.assert_multicast_reach("H1", 0xc001, &["H9"]);
}

#[test]
fn the_checks_of_a_join_can_be_turned_off() {
    let settings = Settings { mcgroup_join_validation: false, ..Settings::default() };
    let mut world = SaWorld::running_with(Settings { ipoib_mcgroup_creation_validation: false, ..settings });
    let gid = world.gid("H1");
    assert_eq!(world.query_record("H1", join(BROADCAST, gid, 1).with(member::SL, 3)).get(member::SL), 0);
    assert_eq!(
        world.query_record("H1", create_group(0xff12_401b_ffff << 80 | 1, gid, 1).with(member::SL, 3)).get(member::SL),
        3
    );
}

#[test]
fn a_new_group_gets_the_best_that_its_selectors_and_its_creators_link_allow() {
    let mut world = SaWorld::running_on(mixed());
    // H1 has 2048 bytes and 100 Gb/s.
    let gid = world.gid("H1");
    for (number, (mtu, rate, expected)) in (1..).zip([
        (BEST, BEST, [4, 16]),
        (ABOVE | 2, ABOVE | 3, [4, 16]),
        (BELOW | 4, BELOW | 3, [3, 5]),
        (EXACTLY | 1, EXACTLY | 7, [1, 7]),
    ]) {
        let request = create_group(test_mgid(number), gid, 1).with(member::MTU, mtu).with(member::RATE, rate);
        assert_eq!(
            world.query_record("H1", request).get_all([member::MTU, member::RATE]),
            expected.map(|code| EXACTLY | code)
        );
    }
    world.assert_refused("H1", create_group(test_mgid(9), gid, 1).with(member::MTU, EXACTLY | 5), INVALID);
}

#[test]
fn a_limited_member_gets_the_full_key_and_an_outsider_nothing() {
    let mut world = partitioned();
    let limited = world.gid("H3");
    let outsider = world.gid("H5");
    assert_eq!(
        world.query_record("H3", join(BROADCAST, limited, 1).with(member::PKEY, 0x7fff)).get(member::PKEY),
        0xffff
    );
    assert_eq!(
        world.query_record("H3", create_group(test_mgid(1), limited, 1).with(member::PKEY, 0x0001)).get(member::PKEY),
        0x8001
    );
    world.assert_refused("H5", join(test_mgid(1), outsider, 1).with(member::PKEY, 0x8001), INVALID);
    world.assert_refused("H5", join(test_mgid(1), outsider, 1).without(member::PKEY), INVALID);
}

#[test]
fn the_reply_has_the_prefix_that_the_client_sent() {
    let mut world =
        SaWorld::running_with(Settings { subnet_prefix: Some(SubnetPrefix(0xfec0 << 48)), ..Settings::default() });
    let global = world.gid("H1");
    let link_local = LINK_LOCAL | world.guid("H1");
    assert_eq!(world.query_record("H1", join(BROADCAST, link_local, 1)).get(member::PORT_GID), link_local);
    assert_eq!(
        world.query_record("H1", join(BROADCAST, global, 2)).get_all([member::PORT_GID, member::JOIN_STATE]),
        [global, 3]
    );
}

#[test]
fn mlids_end_with_the_smallest_table_and_are_used_again() {
    let world = SaWorld::without_sm(shapes::fat_tree2(8));
    world.edit_node("S9", |node| _ = node.switch_info.set_multicast_fdb_cap(6));
    let mut world = world.brought_up(Settings::default());
    for (number, host) in (1..).zip(["H1", "H2", "H3", "H4", "H5"]) {
        let request = create_group(test_mgid(number), world.gid(host), 1).with(member::MLID, 0xc300);
        // Groups with different rates cannot share an MLID.
        let request = request.with(member::RATE, EXACTLY | (number + 1));
        assert_eq!(world.query_record(host, request).get(member::MLID), 0xc000 + number);
    }
    let request = create_group(test_mgid(6), world.gid("H20"), 1).with(member::MTU, EXACTLY | 1);
    world.assert_refused("H20", request.clone(), NO_RESOURCES);
    assert_eq!(world.log().count("all 6 MLIDs"), 1);

    let non_member = join(test_mgid(2), world.gid("H9"), 2);
    let leaving = leave(test_mgid(2), world.gid("H2"), 1);
    world.query_record("H9", non_member);
    world.query_record("H2", leaving);
    assert_eq!(world.query_record("H20", request).get(member::MLID), 0xc002);
    create_at(&mut world, "H30", test_mgid(6)).record();
    world.assert_multicast_reach("H20", 0xc002, &["H30"]);
}

#[test]
fn solicited_node_groups_can_share_one_mlid() {
    let solicited = |address: u128| 0xff12_601b_ffff_0000_0000_0001_ff00_0000 | address;
    let all_nodes = 0xff12_601b_ffff_0000_0000_0000_0000_0001;
    let joins = [("H1", solicited(1)), ("H9", solicited(0xab_cdef)), ("H20", solicited(3)), ("H30", all_nodes)];
    let join_all = |world: &mut SaWorld| {
        joins.map(|(host, mgid)| {
            let reply = create_at(world, host, mgid).record();
            assert_eq!(reply.get(member::MGID), mgid);
            reply.get(member::MLID)
        })
    };
    assert_eq!(join_all(&mut SaWorld::running()), [0xc001, 0xc002, 0xc003, 0xc004]);

    let mut world = SaWorld::running_with(Settings { consolidate_ipv6_snm_req: true, ..Settings::default() });
    assert_eq!(join_all(&mut world), [0xc001, 0xc001, 0xc001, 0xc002]);
    world.assert_multicast_reach("H9", 0xc001, &["H1", "H20"]);
    let request = leave(solicited(1), world.gid("H1"), 1);
    world.query_record("H1", request);
    world.assert_multicast_reach("H9", 0xc001, &["H20"]);
    assert_eq!(create_at(&mut world, "H1", test_mgid(1)).record().get(member::MLID), 0xc003);
}

#[test]
fn disabled_multicast_has_no_groups_and_says_so() {
    let disabled = Settings { disable_multicast: true, ..Settings::default() };
    let mut world = SaWorld::running_with(disabled.clone());
    let gid = world.gid("H1");
    world.assert_refused("H1", join(BROADCAST, gid, 1), UNSUPPORTED);
    world.assert_refused("H1", create_group(test_mgid(1), gid, 1), UNSUPPORTED);
    assert_eq!((groups(&mut world), world.fabric().counters().mft_writes), (vec![], 0));
    assert_eq!(world.query_record("H1", Request::new(GET, CLASS_PORT_INFO)).get(field(0, 2, 0, 16)) & 0x200, 0);

    world.reload(Configuration::default());
    world.settle();
    for host in ["H1", "H9"] {
        create_at(&mut world, host, BROADCAST).record();
    }
    world.assert_multicast_reach("H1", 0xc000, &["H9"]);
    world.reload(Configuration { settings: disabled, ..Configuration::default() });
    world.assert_multicast_reach("H1", 0xc000, &[]);
}

#[test]
fn no_host_can_create_an_ipoib_group_that_the_others_could_not_join() {
    let mut world = SaWorld::running();
    let request = create_group(BROADCAST - 0xffff_fffe, world.gid("H1"), 1);
    world.assert_refused("H1", request.clone().with(member::MTU, EXACTLY | 1), INVALID);
    world.assert_refused("H1", request.clone().with(member::RATE, EXACTLY | 7), INVALID);
    assert_eq!(world.query_record("H1", request).get_all([member::MTU, member::RATE]), [EXACTLY | 4, EXACTLY | 3]);
}

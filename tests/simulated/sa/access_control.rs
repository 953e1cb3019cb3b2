//! What a port may see and change with and without the SA_Key, and how much it may register.

use weft_config::Settings;
use weft_fabric::shapes;
use weft_mad::Key;
use weft_mad::transport::Address;
use weft_sa::limits::*;
use weft_sim::Simulator;

use super::fabrics::partitioned;
use crate::harness::SECOND;
use crate::harness::sa::SaWorld;
use crate::harness::sa::layout::*;
use crate::harness::sa::messages::*;

const M_KEY: Field = field(0x8, 4, 0, 64);

#[test]
fn an_m_key_shows_only_with_the_sa_key_and_cannot_be_guessed() {
    let mut world =
        SaWorld::running_with(Settings { m_key: Some(Key(0x5ec2e7)), sa_key: Key(0x5a), ..Settings::default() });
    let request = Request::new(GET, PORT_INFO).with(LID, world.lid("H9"));
    assert_eq!(world.query_record("H1", Request { key: 0x5a, ..request.clone() }).get(M_KEY), 0x5ec2e7);
    assert_eq!(world.query_record("H1", request.clone()).get(M_KEY), 0);
    assert_eq!(world.query("H1", request.with(M_KEY, 0x5ec2e7)).status(), NO_RECORDS);
}

#[test]
fn an_sa_key_that_everyone_knows_shows_no_m_key() {
    for key in [1, 1 << 56] {
        let mut world =
            SaWorld::running_with(Settings { m_key: Some(Key(0x5ec2e7)), sa_key: Key(key), ..Settings::default() });
        let request = Request { key, ..Request::new(GET, PORT_INFO).with(LID, world.lid("H9")) };
        assert_eq!(world.query_record("H1", request.clone()).get(M_KEY), 0);
        assert_eq!(world.query("H1", request.with(M_KEY, 0x5ec2e7)).status(), NO_RECORDS);
    }
}

#[test]
fn service_keys_queue_pairs_members_and_pkey_tables_show_only_with_the_sa_key() {
    let mut world = SaWorld::running();
    let [first, second] = ["H1", "H2"].map(|host| world.gid(host));
    world.query_record("H1", register_service(7, first).with(service::KEY, 0x5ec2e7));
    world.query_record("H1", subscribe(64));
    world.query_record("H1", join(BROADCAST, first, 1));
    world.query_record("H1", join(BROADCAST, second, 2).trusted());
    let mut shown = |request: Request, fields: &[Field]| {
        [request.clone().trusted(), request].map(|request| {
            let records = world.query_table("H9", request);
            Vec::from_iter(records.iter().flat_map(|record| fields.iter().map(|&field| record.get(field))))
        })
    };
    assert_eq!(shown(get_table(SERVICE), &[service::KEY]), [[0x5ec2e7], [0]]);
    assert_eq!(
        shown(get_table(INFORM_INFO_RECORD), &[inform::SUBSCRIBER_GID, inform::SUBSCRIBER_QPN]),
        [[first, 1], [first, 0]]
    );
    let hidden = [member::PORT_GID, member::JOIN_STATE, member::PROXY_JOIN];
    assert_eq!(shown(get_table(MC_MEMBER), &hidden), [vec![first, 1, 0, second, 2, 1], vec![0; 3]]);
    assert_eq!(shown(get_table(MC_MEMBER).with(member::PORT_GID, second), &hidden), [[second, 2, 1], [0; 3]]);
    world.assert_refused("H9", get_table(PKEY_TABLE), INVALID);
}

#[test]
fn a_port_sees_only_those_with_which_it_shares_a_partition() {
    let mut world = partitioned();
    let hidden = world.lid("H5");
    let gid = world.gid("H5");
    world.query_record("H5", create_group(test_mgid(1), gid, 1).with(member::PKEY, 0x8002));
    world.query_record("H5", subscribe(64));
    let mut requests = Vec::from(
        [NODE, PORT_INFO, LINK, GUID_INFO, SL_TO_VL, VL_ARBITRATION].map(|it| get_table(it).with(LID, hidden)),
    );
    requests.extend([
        get_table(LINK).with(field(0x8, 4, 0, 16), hidden),
        get_table(PATH).with(path::SLID, hidden),
        get_table(PATH).with(path::DLID, hidden),
        path_between(world.gid("H0"), gid),
        get_table(PATH).with(path::DGID, test_mgid(1)),
        get_table(MC_MEMBER).with(member::MGID, test_mgid(1)),
        get_table(INFORM_INFO_RECORD),
    ]);
    for request in requests {
        let is_shown = ["H5", "H0", "H1"].map(|host| !world.query_table(host, request.clone()).is_empty());
        assert_eq!(is_shown, [true, true, false], "{request:x?}");
    }
    assert!(world.query_table("H1", get_table(NODE)).iter().all(|node| node.get(LID) != hidden));
}

#[test]
fn only_a_trusted_port_changes_what_another_has_registered() {
    let mut world = SaWorld::running();
    let gid = world.gid("H1");
    let lid = world.lid("H1");
    let alias = LINK_LOCAL | spare_guid(1);
    let of_group = register_service(8, test_mgid(1));
    for request in [
        set_alias(lid, 1, spare_guid(1)),
        create_group(test_mgid(1), gid, 1),
        register_service(7, gid),
        register_service(7, alias),
        of_group.clone(),
    ] {
        world.query_record("H1", request);
    }
    let named = world.query_record("H1", create_group(0, gid, 1)).get(member::MGID);
    let changes = [
        (join(BROADCAST, gid, 1), INVALID),
        (join(BROADCAST, alias, 1), INVALID),
        (join(test_mgid(1), gid, 2), INVALID),
        (create_group(test_mgid(2), gid, 1), INVALID),
        (leave(test_mgid(1), gid, 1), INVALID),
        (leave(named, gid, 1), INVALID),
        (register_service(9, gid), DENIED),
        (register_service(7, gid).with(service::FIRST_BYTE, 1), DENIED),
        (register_service(7, gid).method(DELETE), DENIED),
        (register_service(7, alias).method(DELETE), DENIED),
        (of_group.method(DELETE), DENIED),
        (set_alias(lid, 2, 0), DENIED),
        (set_alias(lid, 2, 0).method(DELETE), DENIED),
    ];
    for (request, status) in changes {
        world.assert_refused("H2", request.clone(), status);
        let before = world.registrations();
        world.query_record("H2", request.clone().trusted());
        assert_ne!(world.registrations(), before, "{request:x?}");
    }
    // What H2 did for another port with the SA_Key, it cannot undo without the key.
    world.assert_refused("H2", leave(BROADCAST, gid, 1), INVALID);
    let named = world.query_record("H1", create_group(0, gid, 1)).get(member::MGID);
    let third = world.gid("H3");
    world.query_record("H2", join(named, third, 1).trusted());
    world.assert_refused("H2", leave(named, third, 1), INVALID);
    world.query_record("H1", subscribe(64));
    world.assert_refused("H2", subscribe(64).with(inform::SUBSCRIBE, 0).with(inform::QPN, 1), INVALID);
}

#[test]
fn the_service_of_a_port_that_is_away_stays_its_own() {
    let mut world = SaWorld::running();
    let gid = world.gid("H1");
    let guid = world.guid("H1");
    let lid = world.lid("H2");
    world.query_record("H1", register_service(7, gid));
    world.with_port("H1", 1, Simulator::unplug);
    world.settle();
    assert_eq!(world.query_record("H2", set_alias(lid, 1, guid)).get(guid_info::slot(1)), 0);
    world.assert_refused("H2", register_service(7, gid).method(DELETE), DENIED);
}

/// osmtest relies on this.
#[test]
fn an_untrusted_port_may_make_a_new_group_for_another_and_undo_that() {
    let mut world = SaWorld::running();
    let gid = world.gid("H1");
    let [mgid, proxy_join] =
        world.query_record("H2", create_group(0, gid, 1)).get_all([member::MGID, member::PROXY_JOIN]);
    assert_eq!((world.members(mgid), proxy_join), (vec![[gid, 1]], 1));
    world.assert_refused("H2", join(mgid, gid, 2), INVALID);
    world.assert_refused("H3", leave(mgid, gid, 1), INVALID);
    world.query_record("H2", leave(mgid, gid, 1));
    assert_eq!(world.query_table("H2", get_table(MC_MEMBER)).len(), 1);
}

#[test]
fn a_proxy_membership_is_the_ports_own_once_it_has_joined_by_itself() {
    let mut world = SaWorld::running();
    let gid = world.gid("H1");
    let proxy = world.client("H2");
    world.send(proxy, &create_group(0, gid, 1), 1);
    let mgid = world.wait(proxy).unwrap().record().get(member::MGID);
    assert_eq!(world.query_record("H1", join(mgid, gid, 1)).get(member::PROXY_JOIN), 0);
    world.assert_refused("H2", leave(mgid, gid, 1), INVALID);
    // The creator cannot change the membership by reusing its TID either.
    world.send(proxy, &create_group(0, gid, 8), 1);
    world.wait(proxy);
    assert_eq!(world.members(mgid), [[gid, 1]]);
}

/// An alias cannot be deleted while it is a member.
#[test]
fn an_untrusted_proxy_join_cannot_pin_the_alias_of_another_port() {
    let mut world = SaWorld::running();
    let request = set_alias(world.lid("H1"), 1, spare_guid(1));
    world.query_record("H1", request.clone());
    world.assert_refused("H2", create_group(0, LINK_LOCAL | spare_guid(1), 1), INVALID);
    world.query_record("H1", request.method(DELETE));
}

/// Asserts that H1 can hold at most `cap` registrations. Repeating one is still allowed, and deleting one makes room.
/// H2 has a quota of its own.
#[track_caller]
fn assert_cap(
    world: &mut SaWorld,
    cap: usize,
    make: impl Fn(&SaWorld, &str, u128) -> Request,
    undo: fn(Request) -> Request,
) {
    let status =
        |world: &SaWorld, host, number| world.query_instantly(host, make(world, host, number as u128)).status();
    assert_eq!((0..cap).find(|&number| status(world, "H1", number) != 0), None);
    assert_eq!(world.query("H1", make(world, "H1", cap as u128)).status(), NO_RESOURCES);
    assert_eq!((world.log().count(r#""H1" port 1"#), world.log().count("its limit")), (1, 1));
    assert_eq!([status(world, "H1", 1), status(world, "H2", cap)], [0, 0]);
    world.query_instantly("H1", undo(make(world, "H1", 1))).record();
    assert_eq!([status(world, "H1", cap + 1), status(world, "H1", cap + 2)], [0, NO_RESOURCES]);
}

fn deleted(request: Request) -> Request {
    request.method(DELETE)
}

fn nth_group(world: &SaWorld, host: &str, number: u128) -> Request {
    create_group(test_mgid(number), world.gid(host), 1)
}

#[test]
fn a_port_has_a_cap_on_the_groups_that_it_creates() {
    assert_cap(&mut SaWorld::running_on(shapes::fat_tree2(4)), GROUPS_PER_PORT, nth_group, deleted);
}

#[test]
fn a_port_cannot_take_more_than_half_of_few_mlids() {
    let world = SaWorld::without_sm(shapes::fat_tree2(4));
    world.edit_node("S1", |node| _ = node.switch_info.set_multicast_fdb_cap(64));
    assert_cap(&mut world.brought_up(Settings::default()), 32, nth_group, deleted);
}

#[test]
fn a_port_and_its_aliases_have_one_cap_on_memberships_but_can_always_join_the_broadcast_group() {
    let mut world = SaWorld::running_on(shapes::fat_tree2(4));
    let alias = |world: &SaWorld, host: &str, number| spare_guid(world.lid(host) * 16 + number % 16);
    for (host, index) in ["H1", "H2"].into_iter().flat_map(|host| (0..16).map(move |index| (host, index))) {
        world.query_instantly(host, set_alias(world.lid(host), index + 1, alias(&world, host, index as u128))).record();
    }
    let make = |world: &SaWorld, host: &str, number| {
        create_group(test_mgid(number / 16), LINK_LOCAL | alias(world, host, number), 1)
    };
    assert_cap(&mut world, MEMBERSHIPS_PER_PORT, make, deleted);
    world.query_instantly("H1", join(BROADCAST, world.gid("H1"), 1)).record();
}

#[test]
fn a_port_has_a_cap_on_services() {
    assert_cap(
        &mut SaWorld::running(),
        SERVICES_PER_PORT,
        |world, host, id| register_service(id, world.gid(host)),
        deleted,
    );
}

#[test]
fn a_port_has_a_cap_on_subscriptions() {
    let cancelled = |request: Request| request.with(inform::SUBSCRIBE, 0);
    assert_cap(&mut SaWorld::running(), SUBSCRIPTIONS_PER_PORT, |_, _, number| subscribe(1000 + number), cancelled);
}

#[test]
fn at_the_cap_a_new_subscription_replaces_one_that_has_stopped_answering() {
    let mut world = SaWorld::running();
    let subscribe_from = |world: &SaWorld, queue_pair: usize| {
        let from = Address { queue_pair_number: 0x100 + queue_pair as u32, ..world.address_of("H1") };
        world.inject(from, subscribe(66).bytes(1)).unwrap().status()
    };
    let refused = (0..=SUBSCRIPTIONS_PER_PORT).find(|&queue_pair| subscribe_from(&world, queue_pair) != 0);
    assert_eq!(refused, Some(SUBSCRIPTIONS_PER_PORT));
    world.query_instantly("H2", nth_group(&world, "H2", 1)).record();
    world.run_for(5 * SECOND);
    assert_eq!(subscribe_from(&world, SUBSCRIPTIONS_PER_PORT), 0);
    assert_eq!(world.query_table("H0", get_table(INFORM_INFO_RECORD)).len(), SUBSCRIPTIONS_PER_PORT);
}

//! Where a reply goes, what its headers say, and when there is none.

use weft_config::Settings;
use weft_fabric::shapes;
use weft_mad::transport::{Address, GlobalRoute};
use weft_mad::{Key, Lid, Lmc, PortState, Sl, SmState};
use weft_sim::Simulator;

use crate::harness::sa::layout::*;
use crate::harness::sa::messages::*;
use crate::harness::sa::{Client, SaWorld};
use crate::harness::{SECOND, World};

const SA_WELL_KNOWN_GUID: u128 = 0x0200_0000_0000_0002;

fn global_route(gid: u128) -> Option<GlobalRoute> {
    let remote_gid = gid.to_be_bytes();
    Some(GlobalRoute { remote_gid, local_gid_index: 0, hop_limit: 1, traffic_class: 0x20, flow_label: 0x12345 })
}

/// One request for each of the ways in which the SA builds a reply.
fn a_record_a_table_and_an_error() -> [Request; 3] {
    [Request::new(GET, CLASS_PORT_INFO), get_table(NODE), Request::new(GET, NODE)]
}

#[test]
fn a_reply_goes_to_the_whole_address_that_asked_with_the_whole_transaction_id() {
    let world = SaWorld::running();
    let from = Address {
        queue_pair_number: 0x4a7,
        service_level: Sl(5),
        path_bits: 1,
        pkey_index: 3,
        global_route: global_route(world.gid("H7")),
        ..world.address_of("H7")
    };
    for request in a_record_a_table_and_an_error() {
        let mut mad = request.bytes(0x1122_3344);
        mad[8..12].copy_from_slice(&[0xaa, 0xbb, 0xcc, 0xdd]);
        let reply = world.inject(from, mad.clone()).unwrap();
        assert_eq!((reply.peer, &reply.mad[..3], &reply.mad[8..18]), (from, &mad[..3], &mad[8..18]));
    }
}

#[test]
fn a_reply_keeps_the_sl_the_lids_and_the_partition_of_its_request() {
    let world = SaWorld::without_sm(shapes::fat_tree2(8));
    world.give_pkeys("H0", &[0xffff, 0x8005, 0x8001]);
    world.give_pkeys("H7", &[0xffff, 0x0001]);
    let mut world = world.brought_up(Settings { lmc: Some(Lmc(2)), ..Settings::default() });
    for request in a_record_a_table_and_an_error() {
        let client = world.client("H7");
        let lid = Lid(client.to.lid.0 + 2);
        let to = Address { lid, service_level: Sl(5), path_bits: 3, pkey_index: 1, ..client.to };
        assert_eq!(world.exchange(Client { to, ..client }, &request).unwrap().peer, to);
    }
}

#[test]
fn a_request_with_a_grh_gets_a_reply_with_a_grh() {
    let mut world = SaWorld::running();
    for gid in [LINK_LOCAL | SA_WELL_KNOWN_GUID, world.gid("H0")] {
        for request in a_record_a_table_and_an_error() {
            let client = world.client("H7");
            let to = Address { global_route: global_route(gid), ..client.to };
            let route = world.exchange(Client { to, ..client }, &request).unwrap().peer.global_route.unwrap();
            assert_eq!((route.traffic_class, route.flow_label), (0x20, 0x12345));
        }
    }
}

#[test]
fn a_table_is_exactly_as_long_as_its_records() {
    let mut world = SaWorld::running();
    let lid = world.lid("H7");
    for (request, count, stride) in [
        (get_table(SERVICE), 0, 0),
        (get_table(NODE).with(LID, 0x999), 0, 0),
        (get_table(PATH).with(path::SLID, lid).with(path::DLID, 0x999), 0, 0),
        (get_table(LINK).with(LID, lid), 1, 8),
        (get_table(SM_INFO), 1, 32),
        (get_table(MC_MEMBER), 1, 56),
        (get_table(SWITCH_INFO), 12, 24),
        (get_table(NODE), 44, 112),
        (get_table(LINK), 128, 8),
        (get_table(PORT_INFO), 32 + 12 * 9, 72),
        (get_table(GUID_INFO), 32 * 4 + 12, 72),
        (get_table(PATH), 44 * 44, 64),
    ] {
        let reply = world.query("H7", request.clone());
        assert_eq!((reply.status(), reply.is_rmpp(), reply.attribute()), (0, true, request.attribute));
        assert_eq!((reply.mad.len(), reply.stride()), (56 + count * stride, stride), "{request:x?}");
    }
}

#[test]
fn a_get_needs_exactly_one_match() {
    let mut world = SaWorld::running();
    world.assert_refused("H7", Request::new(GET, NODE).with(LID, 0x999), NO_RECORDS);
    world.assert_refused("H7", Request::new(GET, NODE), TOO_MANY_RECORDS);
    world.assert_refused("H7", Request::new(GET, SERVICE), NO_RECORDS);
    let lid = world.lid("H0");
    assert_eq!(world.query_record("H7", Request::new(GET, SM_INFO)).get(LID), lid);
}

#[test]
fn only_a_table_has_an_rmpp_header_whatever_the_request_had() {
    let world = SaWorld::running();
    for (request, status) in [
        (Request::new(GET, CLASS_PORT_INFO), 0),
        (get_table(PKEY_TABLE), INVALID),
        (Request::new(GET_MULTI, MULTI_PATH), INSUFFICIENT_COMPONENTS),
    ] {
        let mut mad = request.bytes(7);
        mad[24..36].copy_from_slice(&[1, 1, 0x07, 0, 0, 0, 0, 1, 0, 0, 0, 220]);
        let reply = world.inject(world.address_of("H7"), mad).unwrap();
        assert_eq!((reply.status(), &reply.mad[24..36], reply.mad.len()), (status, &[0; 12][..], 256));
    }
}

#[test]
fn what_is_not_supported_gets_its_status() {
    let mut world = SaWorld::running();
    for (method, attribute) in [
        (GET, 0x77),
        (GET_TABLE, 0x16),
        (SET, NODE),
        (SET, PATH),
        (DELETE, INFORM_INFO),
        (GET_TABLE, CLASS_PORT_INFO),
        (GET_MULTI, PATH),
        (GET, MULTI_PATH),
    ] {
        world.assert_refused("H7", Request::new(method, attribute).trusted(), UNSUPPORTED);
    }
    let from = world.address_of("H7");
    let join = join(BROADCAST, world.gid("H7"), 1);
    let get_trace_table = world.inject(from, Request::new(0x13, PATH).bytes(7)).unwrap();
    assert_eq!((get_trace_table.method(), get_trace_table.status()), (0x93, 0x0008));
    for (byte, version) in [(0, 2), (2, 1), (2, 3)] {
        let mut mad = join.bytes(7);
        mad[byte] = version;
        assert_eq!(world.inject(from, mad).unwrap().status(), 0x0004);
    }
    assert_eq!(world.members(BROADCAST), [[0; 2]; 0]);
}

#[test]
fn a_request_without_whole_headers_is_dropped_and_a_short_record_ends_in_zeros() {
    let mut world = SaWorld::running();
    let request = get_table(NODE).with(LID, world.lid("H3"));
    for length in 0..HEADERS {
        assert!(world.inject(world.address_of("H7"), request.bytes(7)[..length].to_vec()).is_none());
    }
    let whole = world.query_table("H7", request.clone());
    assert_eq!((world.query_table("H7", Request { is_rmpp: true, ..request }), whole.len()), (whole, 1));
}

#[test]
fn a_request_that_is_longer_than_any_record_is_refused() {
    let mut world = SaWorld::running();
    let mut request = Request { is_rmpp: true, ..join(BROADCAST, world.gid("H7"), 1) };
    request.record.0.resize(100_000, 0);
    world.assert_refused("H7", request, INVALID);
}

#[test]
fn a_wrong_key_an_unknown_lid_and_a_response_get_silence() {
    let mut world = SaWorld::running_with(Settings { sa_key: Key(0x55), ..Settings::default() });
    let join = join(BROADCAST, world.gid("H7"), 1);
    assert!(world.exchange(world.client("H7"), &join.clone().trusted()).is_none());
    let with_key = Request { key: 0x55, ..join.clone() };
    for lid in [0, 0x999, 0xc000, 0xffff] {
        assert!(world.inject(Address { lid: Lid(lid), ..world.address_of("H7") }, with_key.bytes(7)).is_none());
    }
    assert!(world.inject(world.address_of("H7"), join.method(0x81).bytes(7)).is_none());
    assert_eq!(world.query_table("H7", Request { key: 0x55, ..get_table(MC_MEMBER) }), []);
    assert_eq!(world.query("H7", with_key).status(), 0);
}

#[test]
fn a_standby_is_silent() {
    let mut world = SaWorld::running();
    world.start("H30", Settings::default());
    world.run_for(SECOND);
    assert_eq!(world.sms[1].state(), SmState::Standby);
    for request in a_record_a_table_and_an_error() {
        let client = Client { to: world.address_of("H30"), ..world.client("H7") };
        assert!(world.exchange(client, &request).is_none());
    }
}

#[test]
fn a_request_that_comes_before_the_first_routing_is_answered_after_it() {
    let mut world = SaWorld::without_sm(shapes::fat_tree2(8));
    world.edit_port("H0", 1, |info| _ = info.set_lid(Lid(1)));
    world.start("H0", Settings::default());
    let client = Client { to: world.address_of("H0"), ..world.client("H0") };
    let request = path_between(world.gid("H0"), world.gid("H31"));
    world.send(client, &request, 7);
    let statistics = |world: &World| world.sms[0].runtime.sa.statistics();
    assert!(world.run_until(SECOND, |world| statistics(world).longest_queue == 1));
    assert_eq!((statistics(&world).answered, world.fabric().counters().lft_writes), (0, 0));
    assert_eq!(world.wait(client).unwrap().record().get(path::DLID), world.lid("H31"));
}

#[test]
fn the_broadcast_group_can_be_joined_at_the_moment_that_a_port_goes_active() {
    let join_when_active = |world: &mut SaWorld, host: &str| {
        assert!(world.run_until(SECOND, |world| world.port_info(host, 1).state() == PortState::Active));
        assert_eq!(world.query_instantly(host, join(BROADCAST, world.gid(host), 1)).status(), 0, "{host}");
    };
    let mut world = SaWorld::without_sm(shapes::fat_tree2(8));
    world.with_node("H20", Simulator::power_off);
    world.start("H0", Settings::default());
    join_when_active(&mut world, "H9");
    join_when_active(&mut world, "H30");
    world.settle();
    world.with_node("H20", Simulator::power_on);
    join_when_active(&mut world, "H20");
    world.settle();
    world.with_node("H30", Simulator::reboot);
    join_when_active(&mut world, "H30");
    world.assert_multicast_reach("H9", 0xc000, &["H20", "H30"]);
}

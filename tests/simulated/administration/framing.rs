//! Where a reply goes, what its headers say, and when there is none.

use weft_config::Settings;
use weft_fabric::shapes;
use weft_mad::transport::{Address, GlobalRoute};
use weft_mad::{Key, Lid, Lmc, PortState, ServiceLevel, SmState};
use weft_sim::Simulator;

use super::bench::{Bench, Client};
use super::layout::*;
use super::messages::*;
use crate::world::{SECOND, World};

const SA_WELL_KNOWN_GUID: u128 = 0x0200_0000_0000_0002;

fn global_route(gid: u128) -> Option<GlobalRoute> {
    let remote_gid = gid.to_be_bytes();
    Some(GlobalRoute { remote_gid, local_gid_index: 0, hop_limit: 1, traffic_class: 0x20, flow_label: 0x12345 })
}

/// One for each way in which a reply is made.
fn a_record_a_table_and_an_error() -> [Request; 3] {
    [Request::new(GET, CLASS_PORT_INFO), table(NODE), Request::new(GET, NODE)]
}

#[test]
fn a_reply_goes_to_the_whole_address_that_asked_with_the_whole_transaction_id() {
    let bench = Bench::running();
    let from = Address {
        queue_pair_number: 0x4a7,
        service_level: ServiceLevel(5),
        path_bits: 1,
        pkey_index: 3,
        global_route: global_route(bench.gid("H7")),
        ..bench.address_of("H7")
    };
    for request in a_record_a_table_and_an_error() {
        let mut mad = request.bytes(0x1122_3344);
        mad[8..12].copy_from_slice(&[0xaa, 0xbb, 0xcc, 0xdd]);
        let reply = bench.inject(from, mad.clone()).unwrap();
        assert_eq!((reply.peer, &reply.mad[..3], &reply.mad[8..18]), (from, &mad[..3], &mad[8..18]));
    }
}

#[test]
fn a_reply_keeps_the_service_level_the_lids_and_the_partition_of_its_request() {
    let bench = Bench::unmanaged(shapes::fat_tree2(8));
    bench.give_pkeys("H0", &[0xffff, 0x8005, 0x8001]);
    bench.give_pkeys("H7", &[0xffff, 0x0001]);
    let mut bench = bench.up(Settings { lmc: Some(Lmc(2)), ..Settings::default() });
    for request in a_record_a_table_and_an_error() {
        let client = bench.client("H7");
        let lid = Lid(client.to.lid.0 + 2);
        let to = Address { lid, service_level: ServiceLevel(5), path_bits: 3, pkey_index: 1, ..client.to };
        assert_eq!(bench.exchange(Client { to, ..client }, &request).unwrap().peer, to);
    }
}

#[test]
fn a_port_that_needs_a_global_route_gets_one_back() {
    let mut bench = Bench::running();
    for gid in [LINK_LOCAL | SA_WELL_KNOWN_GUID, bench.gid("H0")] {
        for request in a_record_a_table_and_an_error() {
            let client = bench.client("H7");
            let to = Address { global_route: global_route(gid), ..client.to };
            let route = bench.exchange(Client { to, ..client }, &request).unwrap().peer.global_route.unwrap();
            assert_eq!((route.traffic_class, route.flow_label), (0x20, 0x12345));
        }
    }
}

#[test]
fn a_table_is_exactly_as_long_as_its_records() {
    let mut bench = Bench::running();
    let lid = bench.lid("H7");
    for (request, count, stride) in [
        (table(SERVICE), 0, 0),
        (table(NODE).with(LID, 0x999), 0, 0),
        (table(PATH).with(path::SLID, lid).with(path::DLID, 0x999), 0, 0),
        (table(LINK).with(LID, lid), 1, 8),
        (table(SM_INFO), 1, 32),
        (table(MC_MEMBER), 1, 56),
        (table(SWITCH_INFO), 12, 24),
        (table(NODE), 44, 112),
        (table(LINK), 128, 8),
        (table(PORT_INFO), 32 + 12 * 9, 72),
        (table(GUID_INFO), 32 * 4 + 12, 72),
        (table(PATH), 44 * 44, 64),
    ] {
        let reply = bench.ask("H7", request.clone());
        assert_eq!((reply.status(), reply.is_rmpp(), reply.attribute()), (0, true, request.attribute));
        assert_eq!((reply.mad.len(), reply.stride()), (56 + count * stride, stride), "{request:x?}");
    }
}

#[test]
fn a_get_needs_exactly_one_match() {
    let mut bench = Bench::running();
    bench.assert_refused("H7", Request::new(GET, NODE).with(LID, 0x999), NO_RECORDS);
    bench.assert_refused("H7", Request::new(GET, NODE), TOO_MANY_RECORDS);
    bench.assert_refused("H7", Request::new(GET, SERVICE), NO_RECORDS);
    let lid = bench.lid("H0");
    assert_eq!(bench.one("H7", Request::new(GET, SM_INFO)).get(LID), lid);
}

#[test]
fn only_a_table_has_an_rmpp_header_whatever_the_request_had() {
    let bench = Bench::running();
    for (request, status) in [
        (Request::new(GET, CLASS_PORT_INFO), 0),
        (table(PKEY_TABLE), INVALID),
        (Request::new(GET_MULTI, MULTI_PATH), INSUFFICIENT_COMPONENTS),
    ] {
        let mut mad = request.bytes(7);
        mad[24..36].copy_from_slice(&[1, 1, 0x07, 0, 0, 0, 0, 1, 0, 0, 0, 220]);
        let reply = bench.inject(bench.address_of("H7"), mad).unwrap();
        assert_eq!((reply.status(), &reply.mad[24..36], reply.mad.len()), (status, &[0; 12][..], 256));
    }
}

#[test]
fn what_is_not_supported_gets_its_status() {
    let mut bench = Bench::running();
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
        bench.assert_refused("H7", Request::new(method, attribute).trusted(), UNSUPPORTED);
    }
    let (from, join) = (bench.address_of("H7"), join(BROADCAST, bench.gid("H7"), 1));
    let get_trace_table = bench.inject(from, Request::new(0x13, PATH).bytes(7)).unwrap();
    assert_eq!((get_trace_table.method(), get_trace_table.status()), (0x93, 0x0008));
    for (byte, version) in [(0, 2), (2, 1), (2, 3)] {
        let mut mad = join.bytes(7);
        mad[byte] = version;
        assert_eq!(bench.inject(from, mad).unwrap().status(), 0x0004);
    }
    assert_eq!(bench.members(BROADCAST), [[0; 2]; 0]);
}

#[test]
fn a_request_without_whole_headers_is_dropped_and_a_short_record_ends_in_zeros() {
    let mut bench = Bench::running();
    let request = table(NODE).with(LID, bench.lid("H3"));
    for length in 0..HEADERS {
        assert!(bench.inject(bench.address_of("H7"), request.bytes(7)[..length].to_vec()).is_none());
    }
    let whole = bench.list("H7", request.clone());
    assert_eq!((bench.list("H7", Request { is_rmpp: true, ..request }), whole.len()), (whole, 1));
}

#[test]
fn a_request_that_is_longer_than_any_record_is_refused() {
    let mut bench = Bench::running();
    let mut request = Request { is_rmpp: true, ..join(BROADCAST, bench.gid("H7"), 1) };
    request.record.0.resize(100_000, 0);
    bench.assert_refused("H7", request, INVALID);
}

#[test]
fn a_wrong_key_an_unknown_lid_and_a_response_get_silence() {
    let mut bench = Bench::with(Settings { sa_key: Key(0x55), ..Settings::default() });
    let join = join(BROADCAST, bench.gid("H7"), 1);
    assert!(bench.exchange(bench.client("H7"), &join.clone().trusted()).is_none());
    let with_key = Request { key: 0x55, ..join.clone() };
    for lid in [0, 0x999, 0xc000, 0xffff] {
        assert!(bench.inject(Address { lid: Lid(lid), ..bench.address_of("H7") }, with_key.bytes(7)).is_none());
    }
    assert!(bench.inject(bench.address_of("H7"), join.method(0x81).bytes(7)).is_none());
    assert_eq!(bench.list("H7", Request { key: 0x55, ..table(MC_MEMBER) }), []);
    assert_eq!(bench.ask("H7", with_key).status(), 0);
}

#[test]
fn a_standby_is_silent() {
    let mut bench = Bench::running();
    bench.start("H30", Settings::default());
    bench.run_for(SECOND);
    assert_eq!(bench.managers[1].state(), SmState::Standby);
    for request in a_record_a_table_and_an_error() {
        let client = Client { to: bench.address_of("H30"), ..bench.client("H7") };
        assert!(bench.exchange(client, &request).is_none());
    }
}

#[test]
fn a_request_that_comes_before_the_first_routing_is_answered_after_it() {
    let mut bench = Bench::unmanaged(shapes::fat_tree2(8));
    bench.with_port("H0", 1, |fabric, port| fabric.edit_port(port, |info| _ = info.set_lid(Lid(1))));
    bench.start("H0", Settings::default());
    let client = Client { to: bench.address_of("H0"), ..bench.client("H0") };
    let request = path_between(bench.gid("H0"), bench.gid("H31"));
    bench.send(client, &request, 7);
    let statistics = |world: &World| world.managers[0].host.administrator.statistics();
    assert!(bench.run_until(SECOND, |world| statistics(world).longest_queue == 1));
    assert_eq!((statistics(&bench).answered, bench.fabric().counters().lft_writes), (0, 0));
    assert_eq!(bench.wait(client).unwrap().record().get(path::DLID), bench.lid("H31"));
}

#[test]
fn the_broadcast_group_can_be_joined_at_the_moment_that_a_port_goes_active() {
    let join_when_active = |bench: &mut Bench, host: &str| {
        assert!(bench.run_until(SECOND, |world| world.info(host, 1).state() == PortState::Active));
        assert_eq!(bench.ask_instantly(host, join(BROADCAST, bench.gid(host), 1)).status(), 0, "{host}");
    };
    let mut bench = Bench::unmanaged(shapes::fat_tree2(8));
    bench.with_node("H20", Simulator::power_off);
    bench.start("H0", Settings::default());
    join_when_active(&mut bench, "H9");
    join_when_active(&mut bench, "H30");
    bench.settle();
    bench.with_node("H20", Simulator::power_on);
    join_when_active(&mut bench, "H20");
    bench.settle();
    bench.with_node("H30", Simulator::reboot);
    join_when_active(&mut bench, "H30");
    bench.assert_reach("H9", 0xc000, &["H20", "H30"]);
}

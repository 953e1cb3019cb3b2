//! The SA under load, and the SA while the sweep is busy.

use std::time::Duration;

use weft_config::Settings;
use weft_fabric::shapes;
use weft_mad::transport::{Address, Incoming};
use weft_mad::{Lid, Lmc};
use weft_sa::Statistics;
use weft_sa::limits::{
    INLINE_QUEUE_PORTS, QUEUED_PER_PORT, READINGS_PER_QUERY, TABLE_BURST, TABLE_BYTES_PER_SECOND_PER_PORT,
};
use weft_sim::Behaviour;
use weft_sm::Configuration;

use crate::harness::sa::layout::*;
use crate::harness::sa::messages::*;
use crate::harness::sa::{Client, SaWorld};
use crate::harness::{AT_ONCE, SECOND};

fn slow(settings: Settings, service_time: Duration) -> SaWorld {
    let mut world = SaWorld::running_with(settings);
    world.sms[0].service_time = service_time;
    world
}

fn statistics(world: &SaWorld) -> Statistics {
    world.sms[0].runtime.sa.statistics()
}

fn flood(world: &SaWorld, client: Client, count: u32) {
    world.fabric().lift_sa_request_limit();
    let request = path_between(world.gid("H1"), world.gid("H9"));
    for transaction in 0..count {
        world.send(client, &request, transaction);
    }
}

/// The TIDs of those of `count` requests that get a reply. Each must succeed, since the kernel takes an error as final.
fn answered(world: &mut SaWorld, client: Client, count: u32) -> Vec<u32> {
    let mut transactions = Vec::new();
    for _ in 0..count {
        if let Some(reply) = world.wait(client) {
            assert_eq!(reply.status(), 0);
            transactions.push(reply.transaction());
        }
    }
    transactions
}

#[test]
fn a_flood_from_one_port_is_cut_short_in_silence() {
    let mut world = slow(Settings::default(), SECOND / 1000);
    let client = world.client("H1");
    flood(&world, client, 2000);
    assert_eq!(answered(&mut world, client, 2000), Vec::from_iter(0..QUEUED_PER_PORT as u32));
    let Statistics { longest_queue, overflowed, .. } = statistics(&world);
    assert_eq!((longest_queue, overflowed as usize), (QUEUED_PER_PORT, 2000 - QUEUED_PER_PORT));
    world.run_for(60 * SECOND);
    assert_eq!((world.log().count("under load; hosts will resend"), world.log().lines().len()), (1, 1));
}

#[test]
fn a_quiet_port_does_not_wait_behind_a_flood_even_from_many_lids() {
    let mut world = slow(Settings { lmc: Some(Lmc(3)), ..Settings::default() }, SECOND / 100);
    for path_bits in 0..8 {
        let client = world.client("H1");
        flood(&world, Client { to: Address { path_bits, ..client.to }, ..client }, 30);
    }
    world.run_for(SECOND / 1000);
    let before = statistics(&world).answered;
    world.query_record("H2", Request::new(GET, CLASS_PORT_INFO));
    assert_eq!(statistics(&world).answered - before, 2);
}

#[test]
fn a_ports_join_and_leave_stay_in_order() {
    let mut world = slow(Settings::default(), SECOND / 1000);
    let client = world.client("H1");
    let gid = world.gid("H1");
    for transaction in 0..41 {
        world.send(client, &join(BROADCAST, gid, 1).method([SET, DELETE][transaction as usize % 2]), transaction);
    }
    assert_eq!(answered(&mut world, client, 41), Vec::from_iter(0..41));
    assert_eq!(world.members(BROADCAST), [[gid, 1]]);
}

#[test]
fn a_request_that_has_waited_too_long_is_dropped() {
    for (max_msg_fifo_timeout, count) in [(Settings::default().max_msg_fifo_timeout, 10), (None, 30)] {
        let mut world = slow(Settings { max_msg_fifo_timeout, ..Settings::default() }, SECOND);
        let client = Client { timeout: 60 * SECOND, ..world.client("H1") };
        flood(&world, client, 30);
        assert_eq!(answered(&mut world, client, 30), Vec::from_iter(0..count));
        assert_eq!(statistics(&world).stale, u64::from(30 - count));
    }
}

#[test]
fn the_kernels_resends_keep_a_request_alive_and_are_not_answered_again() {
    let mut world = slow(Settings::default(), SECOND);
    let client = Client { timeout: SECOND * 3 / 10, retries: 100, ..world.client("H1") };
    flood(&world, client, 20);
    assert_eq!(answered(&mut world, client, 20), Vec::from_iter(0..20));
    world.run_for(30 * SECOND);
    let Statistics { answered, repeats, stale, longest_queue, .. } = statistics(&world);
    assert_eq!((answered, stale, longest_queue), (20, 0, 20));
    assert!(repeats > 500);
}

#[test]
fn requests_are_answered_while_the_sweep_waits_for_a_silent_node() {
    let mut world = SaWorld::running();
    world.set_behaviour("H20", Behaviour::Silent);
    world.reload(Configuration::default());
    world.settle();
    let start = world.now();
    let gid = world.gid("H1");
    for request in
        [path_between(gid, world.gid("H9")), join(BROADCAST, gid, 1), get_table(NODE), register_service(1, gid)]
    {
        assert_eq!((world.query("H1", request).status(), world.sms[0].outstanding() > 0), (0, true));
    }
    assert!(world.now() - start < AT_ONCE);

    let request = join(BROADCAST, world.gid("H9"), 1);
    world.query_record("H9", request);
    let sender = world.end_port("H1");
    assert!(
        world.run_until(5 * SECOND, |world| world.fabric().multicast_reach(sender, Lid(0xc000)).unwrap().len() == 1)
    );
}

#[test]
fn many_ports_that_ask_for_tables_from_the_fabric_are_all_answered_in_the_end() {
    let mut world = SaWorld::running();
    let request = get_table(SL_TO_VL).with(LID, world.lid("S3"));
    let clients =
        (0..32).map(|host| Client { timeout: AT_ONCE, retries: 9, ..world.client(format!("H{host}").as_str()) });
    let clients = Vec::from_iter(clients);
    for (&client, transaction) in clients.iter().flat_map(|client| [(client, 1), (client, 2)]) {
        world.send(client, &request, transaction);
    }
    for client in clients.into_iter().flat_map(|client| [client; 2]) {
        assert_eq!(world.wait(client).unwrap().records().len(), 9 * 9);
    }
}

#[test]
fn a_query_that_needs_too_many_smps_is_refused_before_any_is_sent() {
    let mut world = SaWorld::running_on(shapes::torus(&[3], 80));
    const { assert!(3 * 83 * 83 > READINGS_PER_QUERY) };
    let gets = world.fabric().counters().gets;
    assert_eq!(world.query("H1", get_table(SL_TO_VL)).status(), NO_RESOURCES);
    assert_eq!(world.fabric().counters().gets, gets);
}

#[test]
fn a_query_for_the_tables_of_a_hung_switch_does_not_hold_up_new_routes() {
    let mut world = SaWorld::running();
    world.set_behaviour("S5", Behaviour::Silent);
    let client = world.client("H1");
    world.send(client, &get_table(SL_TO_VL).with(LID, world.lid("S5")).method(GET_TABLE), 1);
    world.settle();
    world.with_port("H2", 1, |fabric, port| fabric.unplug(port));
    assert!(world.run_until(2 * SECOND, |world| world.log().count("SUBNET UP") == 1));
    assert_eq!(world.wait(client).map(|reply| reply.status()), Some(NO_RESOURCES));
}

#[test]
fn tables_that_nobody_acknowledges_stop_at_the_rate_of_their_port() {
    let mut world = SaWorld::running();
    let request = get_table(PATH).method(GET_TABLE).bytes(7);
    let sent = std::iter::from_fn(|| world.inject(world.address_of("H1"), request.clone())).take(10_000);
    let mebibytes = sent.map(|reply| reply.mad.len()).sum::<usize>() >> 20;
    assert_eq!(mebibytes, (TABLE_BYTES_PER_SECOND_PER_PORT >> 20) * TABLE_BURST.as_secs() as usize);
    assert!(world.inject(world.address_of("H2"), request.clone()).is_some());
    world.query_record("H1", Request::new(GET, CLASS_PORT_INFO));
    world.run_for(SECOND);
    assert!(world.inject(world.address_of("H1"), request).is_some());
}

/// Queues the requests, and returns for each whether the receiving thread would answer it without a worker.
fn brief_flags(world: &SaWorld, requests: &[(String, Request)]) -> Vec<bool> {
    let sa = &world.sms[0].runtime.sa;
    let now = world.now();
    for (host, request) in requests {
        sa.receive(&Incoming::Mad { from: world.address_of(host.as_str()), mad: request.bytes(7) }, now);
    }
    let serve = |_| {
        let is_predicted = sa.has_inline_work(now);
        let brief = sa.serve_inline(now);
        assert_eq!(is_predicted, brief.is_some());
        assert!(brief.or_else(|| sa.serve(now)).unwrap().reply.is_some());
        is_predicted
    };
    requests.iter().map(serve).collect()
}

#[test]
fn only_a_query_for_few_paths_is_brief_and_it_overtakes_no_other_small_request() {
    for (lmc, is_brief_by_gid) in [(2, true), (3, false)] {
        let world = SaWorld::running_with(Settings { lmc: Some(Lmc(lmc)), ..Settings::default() });
        let from_lid = get_table(PATH).with(path::SLID, world.lid("H1"));
        let by_lids = from_lid.clone().with(path::DLID, world.lid("H9"));
        let by_gids = path_between(world.gid("H1"), world.gid("H9"));
        let flags = |requests: Vec<Request>| {
            brief_flags(&world, &Vec::from_iter((1..).map(|host| format!("H{host}")).zip(requests)))
        };
        let node = get_table(NODE).with(LID, world.lid("H9"));
        assert_eq!(flags(vec![node, by_lids.clone(), by_gids]), [false, true, is_brief_by_gid]);
        // The query for one path is answered before the table.
        assert_eq!(flags(vec![from_lid, by_lids]), [true, false]);
    }
}

#[test]
fn a_long_queue_is_left_to_the_workers() {
    let world = SaWorld::running_on(shapes::fat_tree2(10));
    let request = path_between(world.gid("H1"), world.gid("H9"));
    let requests = Vec::from_iter((0..INLINE_QUEUE_PORTS + 2).map(|host| (format!("H{host}"), request.clone())));
    assert_eq!(brief_flags(&world, &requests), [&[false; 2][..], &[true; INLINE_QUEUE_PORTS]].concat());
}

/// Each of the 32 hosts asks for its paths to all ports.
fn ask_for_tables(world: &SaWorld) -> Vec<Client> {
    let ask = |host: String| {
        let client = world.client(host.as_str());
        world.send(client, &get_table(PATH).with(path::SGID, world.gid(host.as_str())), 1);
        client
    };
    (0..32).map(|host| ask(format!("H{host}"))).collect()
}

#[test]
fn a_small_request_waits_for_one_table_at_most_also_if_its_own_port_has_asked_for_one() {
    let mut world = slow(Settings::default(), SECOND / 100);
    let tables = ask_for_tables(&world);
    world.run_for(SECOND / 1000);
    let gid = world.gid("H31");
    for request in [
        path_between(gid, world.gid("H9")),
        join(BROADCAST, gid, 1),
        get_table(NODE).with(LID, world.lid("H9")),
        get_table(MC_MEMBER).with(member::MGID, BROADCAST),
        Request::new(GET, CLASS_PORT_INFO),
    ] {
        let before = statistics(&world).answered;
        assert_eq!(world.query("H31", request).status(), 0);
        assert!(statistics(&world).answered - before <= 2);
    }
    assert!(statistics(&world).answered < 16);
    assert!(tables.into_iter().all(|client| world.wait(client).is_some()));
}

#[test]
fn tables_are_answered_under_a_steady_flood_of_small_requests() {
    let mut world = slow(Settings::default(), SECOND / 1000);
    let flooder = world.client("H1");
    let request = path_between(world.gid("H1"), world.gid("H9"));
    flood(&world, flooder, 8);
    let tables = ask_for_tables(&world);
    for transaction in 8..400 {
        world.wait(flooder).unwrap();
        world.send(flooder, &request, transaction);
    }
    assert!(tables.into_iter().all(|client| world.fabric().receive(client.descriptor).unwrap().is_some()));
}

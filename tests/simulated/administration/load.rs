//! The administrator when it is busy, and when the sweep is.

use std::time::Duration;

use weft_config::Settings;
use weft_fabric::shapes;
use weft_mad::transport::{Address, Incoming};
use weft_mad::{Lid, Lmc};
use weft_sa::Statistics;
use weft_sa::limits::{
    BRIEF_QUEUE_PORTS, QUEUED_PER_PORT, READINGS_PER_QUERY, TABLE_BURST, TABLE_BYTES_PER_SECOND_PER_PORT,
};
use weft_sim::Behaviour;
use weft_sm::Configuration;

use super::bench::{Bench, Client};
use super::layout::*;
use super::messages::*;
use crate::world::{AT_ONCE, SECOND};

fn slow(settings: Settings, service_time: Duration) -> Bench {
    let mut bench = Bench::with(settings);
    bench.managers[0].service_time = service_time;
    bench
}

fn statistics(bench: &Bench) -> Statistics {
    bench.managers[0].host.administrator.statistics()
}

fn flood(bench: &Bench, client: Client, count: u32) {
    bench.fabric().lift_sa_request_limit();
    let request = path_between(bench.gid("H1"), bench.gid("H9"));
    (0..count).for_each(|transaction| bench.send(client, &request, transaction));
}

/// Those of `count` requests that get a reply, which must be a success: any error is final for the kernel.
fn answered(bench: &mut Bench, client: Client, count: u32) -> Vec<u32> {
    let replies = (0..count).filter_map(|_| bench.wait(client));
    replies.inspect(|reply| assert_eq!(reply.status(), 0)).map(|reply| reply.transaction()).collect()
}

#[test]
fn a_flood_from_one_port_is_cut_short_in_silence() {
    let mut bench = slow(Settings::default(), SECOND / 1000);
    let client = bench.client("H1");
    flood(&bench, client, 2000);
    assert_eq!(answered(&mut bench, client, 2000), Vec::from_iter(0..QUEUED_PER_PORT as u32));
    let Statistics { longest_queue, overflowed, .. } = statistics(&bench);
    assert_eq!((longest_queue, overflowed as usize), (QUEUED_PER_PORT, 2000 - QUEUED_PER_PORT));
    bench.run_for(60 * SECOND);
    assert_eq!((bench.log().count("were dropped under load"), bench.log().lines().len()), (1, 1));
}

#[test]
fn a_quiet_port_does_not_wait_behind_a_flood_even_from_many_lids() {
    let mut bench = slow(Settings { lmc: Some(Lmc(3)), ..Settings::default() }, SECOND / 100);
    for path_bits in 0..8 {
        let client = bench.client("H1");
        flood(&bench, Client { to: Address { path_bits, ..client.to }, ..client }, 30);
    }
    bench.run_for(SECOND / 1000);
    let before = statistics(&bench).answered;
    bench.one("H2", Request::new(GET, CLASS_PORT_INFO));
    assert_eq!(statistics(&bench).answered - before, 2);
}

#[test]
fn a_ports_join_and_leave_stay_in_order() {
    let mut bench = slow(Settings::default(), SECOND / 1000);
    let (client, gid) = (bench.client("H1"), bench.gid("H1"));
    for transaction in 0..41 {
        bench.send(client, &join(BROADCAST, gid, 1).method([SET, DELETE][transaction as usize % 2]), transaction);
    }
    assert_eq!(answered(&mut bench, client, 41), Vec::from_iter(0..41));
    assert_eq!(bench.members(BROADCAST), [[gid, 1]]);
}

#[test]
fn a_request_that_has_waited_too_long_is_dropped() {
    for (max_msg_fifo_timeout, count) in [(Settings::default().max_msg_fifo_timeout, 10), (None, 30)] {
        let mut bench = slow(Settings { max_msg_fifo_timeout, ..Settings::default() }, SECOND);
        let client = Client { timeout: 60 * SECOND, ..bench.client("H1") };
        flood(&bench, client, 30);
        assert_eq!(answered(&mut bench, client, 30), Vec::from_iter(0..count));
        assert_eq!(statistics(&bench).stale, u64::from(30 - count));
    }
}

#[test]
fn the_kernels_resends_keep_a_request_alive_and_are_not_answered_again() {
    let mut bench = slow(Settings::default(), SECOND);
    let client = Client { timeout: SECOND * 3 / 10, retries: 100, ..bench.client("H1") };
    flood(&bench, client, 20);
    assert_eq!(answered(&mut bench, client, 20), Vec::from_iter(0..20));
    bench.run_for(30 * SECOND);
    let Statistics { answered, repeats, stale, longest_queue, .. } = statistics(&bench);
    assert_eq!((answered, stale, longest_queue), (20, 0, 20));
    assert!(repeats > 500);
}

#[test]
fn requests_are_answered_while_the_sweep_waits_for_a_silent_node() {
    let mut bench = Bench::running();
    bench.with_node("H20", |fabric, node| fabric.set_behaviour(node, Behaviour::Silent));
    bench.reload(Configuration::default());
    bench.settle();
    let (start, gid) = (bench.now(), bench.gid("H1"));
    for request in [path_between(gid, bench.gid("H9")), join(BROADCAST, gid, 1), table(NODE), offer(1, gid)] {
        assert_eq!((bench.ask("H1", request).status(), bench.managers[0].outstanding() > 0), (0, true));
    }
    assert!(bench.now() - start < AT_ONCE);

    let request = join(BROADCAST, bench.gid("H9"), 1);
    bench.one("H9", request);
    let sender = bench.at("H1");
    assert!(
        bench.run_until(5 * SECOND, |world| world.fabric().multicast_reach(sender, Lid(0xc000)).unwrap().len() == 1)
    );
}

#[test]
fn many_ports_that_ask_for_tables_from_the_fabric_are_all_answered_in_the_end() {
    let mut bench = Bench::running();
    let request = table(SL_TO_VL).with(LID, bench.lid("S3"));
    let clients =
        (0..32).map(|host| Client { timeout: AT_ONCE, retries: 9, ..bench.client(format!("H{host}").as_str()) });
    let clients = Vec::from_iter(clients);
    for (&client, transaction) in clients.iter().flat_map(|client| [(client, 1), (client, 2)]) {
        bench.send(client, &request, transaction);
    }
    for client in clients.into_iter().flat_map(|client| [client; 2]) {
        assert_eq!(bench.wait(client).unwrap().records().len(), 9 * 9);
    }
}

#[test]
fn a_query_that_needs_too_many_smps_is_refused_before_any_is_sent() {
    let mut bench = Bench::on(shapes::torus(&[3], 80));
    const { assert!(3 * 83 * 83 > READINGS_PER_QUERY) };
    let gets = bench.fabric().counters().gets;
    assert_eq!(bench.ask("H1", table(SL_TO_VL)).status(), NO_RESOURCES);
    assert_eq!(bench.fabric().counters().gets, gets);
}

#[test]
fn a_query_for_the_tables_of_a_hung_switch_does_not_hold_up_new_routes() {
    let mut bench = Bench::running();
    bench.with_node("S5", |fabric, switch| fabric.set_behaviour(switch, Behaviour::Silent));
    let client = bench.client("H1");
    bench.send(client, &table(SL_TO_VL).with(LID, bench.lid("S5")).method(GET_TABLE), 1);
    bench.settle();
    bench.with_port("H2", 1, |fabric, port| fabric.unplug(port));
    assert!(bench.run_until(2 * SECOND, |world| world.log().count("SUBNET UP") == 1));
    assert_eq!(bench.wait(client).map(|reply| reply.status()), Some(NO_RESOURCES));
}

#[test]
fn tables_that_nobody_acknowledges_stop_at_the_rate_of_their_port() {
    let mut bench = Bench::running();
    let request = table(PATH).method(GET_TABLE).bytes(7);
    let sent = std::iter::from_fn(|| bench.inject(bench.address_of("H1"), request.clone())).take(10_000);
    let mebibytes = sent.map(|reply| reply.mad.len()).sum::<usize>() >> 20;
    assert_eq!(mebibytes, (TABLE_BYTES_PER_SECOND_PER_PORT >> 20) * TABLE_BURST.as_secs() as usize);
    assert!(bench.inject(bench.address_of("H2"), request.clone()).is_some());
    bench.one("H1", Request::new(GET, CLASS_PORT_INFO));
    bench.run_for(SECOND);
    assert!(bench.inject(bench.address_of("H1"), request).is_some());
}

/// Queues the requests, and tells for each whether the thread that receives would answer it.
fn briefness(bench: &Bench, requests: &[(String, Request)]) -> Vec<bool> {
    let (administrator, now) = (&bench.managers[0].host.administrator, bench.now());
    for (host, request) in requests {
        administrator.receive(&Incoming::Mad { from: bench.address_of(host.as_str()), mad: request.bytes(7) }, now);
    }
    let serve = |_| {
        let (is_foretold, brief) = (administrator.has_brief_work(now), administrator.serve_brief(now));
        assert_eq!(is_foretold, brief.is_some());
        assert!(brief.or_else(|| administrator.serve(now)).unwrap().reply.is_some());
        is_foretold
    };
    requests.iter().map(serve).collect()
}

#[test]
fn only_a_query_for_few_paths_is_brief_and_it_overtakes_no_other() {
    for (lmc, is_brief_by_gid) in [(2, true), (3, false)] {
        let bench = Bench::with(Settings { lmc: Some(Lmc(lmc)), ..Settings::default() });
        let from_lid = table(PATH).with(path::SLID, bench.lid("H1"));
        let requests = [
            table(NODE),
            from_lid.clone().with(path::DLID, bench.lid("H9")),
            from_lid,
            path_between(bench.gid("H1"), bench.gid("H9")),
        ];
        let requests = Vec::from_iter((1..).map(|host| format!("H{host}")).zip(requests));
        assert_eq!(briefness(&bench, &requests), [false, true, false, is_brief_by_gid]);
    }
}

#[test]
fn a_long_queue_is_left_to_the_workers() {
    let bench = Bench::on(shapes::fat_tree2(10));
    let request = path_between(bench.gid("H1"), bench.gid("H9"));
    let requests = Vec::from_iter((0..BRIEF_QUEUE_PORTS + 2).map(|host| (format!("H{host}"), request.clone())));
    assert_eq!(briefness(&bench, &requests), [&[false; 2][..], &[true; BRIEF_QUEUE_PORTS]].concat());
}

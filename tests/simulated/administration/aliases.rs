//! Alias GUIDs.

use weft_config::Settings;
use weft_mad::AttributeId;
use weft_mad::transport::{Address, GlobalRoute};
use weft_sim::Verdict;

use super::bench::{Bench, Client};
use super::layout::*;
use super::messages::*;
use crate::world::SECOND;

/// What the reply has in that slot.
fn set(bench: &mut Bench, host: &str, index: usize, guid: u128) -> u128 {
    let request = alias(bench.lid(host), index, guid);
    bench.one(host, request).get(guid_info::slot(index % 8))
}

/// The port's own table, which its records must equal.
#[track_caller]
fn written(bench: &mut Bench, host: &str) -> Vec<u128> {
    bench.settle();
    let (port, lid) = (bench.at(host), bench.lid(host));
    let on_port = Vec::from_iter(bench.fabric().guids(port).into_iter().map(|guid| u128::from(guid.0)));
    let records = bench.list("H0", table(GUID_INFO).with(LID, lid));
    let slots = records.iter().flat_map(|record| record.all([0, 1, 2, 3, 4, 5, 6, 7].map(guid_info::slot)));
    assert_eq!(Vec::from_iter(slots), Vec::from_iter(on_port.iter().copied().chain([0; 32]).take(32)));
    on_port
}

#[test]
fn an_alias_is_written_to_its_slot_and_can_be_replaced() {
    let mut bench = Bench::running();
    let mut expected = vec![bench.guid("H1"), 0, spare_guid(2), 0, 0, 0, 0, 0, 0, spare_guid(1)];
    set(&mut bench, "H1", 9, spare_guid(1));
    set(&mut bench, "H1", 2, spare_guid(2));
    assert_eq!(written(&mut bench, "H1"), expected);
    expected[2] = set(&mut bench, "H1", 2, spare_guid(3));
    assert_eq!((expected[2], written(&mut bench, "H1")), (spare_guid(3), expected));
    assert_eq!(set(&mut bench, "H2", 1, spare_guid(2)), spare_guid(2), "the replaced one is free");
}

#[test]
fn assigned_aliases_are_distinct_and_the_same_under_the_next_manager() {
    let settings = Settings { sm_assigned_guid: 0x5a, ..Settings::default() };
    let slots = [("H1", 1), ("H1", 2), ("H1", 31), ("H2", 1)];
    let mut bench = Bench::with(settings.clone());
    let first = slots.map(|(host, index)| set(&mut bench, host, index, 0));
    assert!(first.iter().all(|guid| guid >> 32 == 0x0014_055a && first.iter().filter(|it| *it == guid).count() == 1));
    assert_eq!(slots.map(|(host, index)| set(&mut bench, host, index, 0)), first);

    bench.kill(0);
    bench.start("H30", settings);
    bench.expect_up(SECOND, &[]);
    for ((host, index), guid) in slots.into_iter().zip(first).rev() {
        assert_eq!(set(&mut bench, host, index, 0), guid);
    }
}

#[test]
fn a_guid_that_is_taken_comes_back_as_zero() {
    let mut bench = Bench::running();
    set(&mut bench, "H2", 1, spare_guid(1));
    set(&mut bench, "H1", 1, spare_guid(2));
    for taken in [spare_guid(1), spare_guid(2), bench.guid("H1"), bench.guid("H2"), bench.guid("S3")] {
        assert_eq!(set(&mut bench, "H1", 2, taken), 0);
    }
    assert_eq!(set(&mut bench, "H1", 1, spare_guid(1)), 0);
    assert_eq!(written(&mut bench, "H1"), [bench.guid("H1"), spare_guid(2)]);

    let twice = alias(bench.lid("H1"), 2, spare_guid(3)).with(guid_info::slot(3), spare_guid(3));
    assert_eq!(bench.one("H1", twice).all([2, 3].map(guid_info::slot)), [spare_guid(3), 0]);
}

#[test]
fn the_ports_own_guid_and_blocks_beyond_its_table_cannot_be_changed() {
    let mut bench = Bench::running();
    let lid = bench.lid("H1");
    for method in [SET, DELETE] {
        bench.assert_refused("H1", alias(lid, 0, spare_guid(1)).method(method), INVALID);
        bench.assert_refused("H1", alias(lid, 32, spare_guid(1)).method(method), NO_RECORDS);
        bench.assert_refused("H1", alias(0x999, 1, spare_guid(1)).method(method), NO_RECORDS);
        bench.assert_refused("H1", alias(lid, 1, 0).without(guid_info::BLOCK).method(method), INSUFFICIENT_COMPONENTS);
    }
}

#[test]
fn an_alias_is_an_end_of_paths_and_a_source_of_requests() {
    let mut bench = Bench::running();
    let [source, destination] = ["H1", "H9"].map(|host| LINK_LOCAL | set(&mut bench, host, 1, 0));
    bench.settle();
    let client = bench.client("H1");
    let remote_gid = bench.gid("H0").to_be_bytes();
    let route = GlobalRoute { remote_gid, local_gid_index: 1, hop_limit: 1, traffic_class: 0, flow_label: 0 };
    let client = Client { to: Address { global_route: Some(route), ..client.to }, ..client };
    let found = bench.exchange(client, &path_between(source, destination)).unwrap().record();
    let shown = [path::SGID, path::DGID, path::SLID, path::DLID];
    assert_eq!(found.all(shown), [source, destination, bench.lid("H1"), bench.lid("H9")]);

    let by_lids = Request::new(GET, PATH).with(path::SLID, bench.lid("H1")).with(path::DLID, bench.lid("H9"));
    assert_eq!(bench.one("H1", by_lids).all([path::SGID, path::DGID]), [bench.gid("H1"), bench.gid("H9")]);
}

#[test]
fn an_alias_is_a_member_of_its_own_and_stays_while_it_is_one() {
    let mut bench = Bench::running();
    let (own, guest) = (bench.gid("H1"), LINK_LOCAL | set(&mut bench, "H1", 1, 0));
    for (host, gid) in [("H1", own), ("H1", guest), ("H9", bench.gid("H9"))] {
        assert_eq!(bench.one(host, join(BROADCAST, gid, 1)).all([member::PORT_GID, member::PROXY_JOIN]), [gid, 0]);
    }
    bench.one("H1", leave(BROADCAST, own, 1));
    bench.assert_reach("H9", 0xc000, &["H1"]);

    let replacement = alias(bench.lid("H1"), 1, spare_guid(1));
    bench.assert_refused("H1", replacement.clone(), DENIED);
    bench.assert_refused("H1", replacement.clone().method(DELETE), DENIED);
    bench.one("H1", leave(BROADCAST, guest, 1));
    bench.one("H1", replacement.method(DELETE));
    bench.assert_reach("H9", 0xc000, &[]);
    assert_eq!(written(&mut bench, "H1"), [bench.guid("H1")]);
    bench.assert_refused("H1", join(BROADCAST, guest, 1), INVALID);
}

#[test]
fn an_alias_whose_write_is_lost_is_written_again() {
    let mut bench = Bench::running();
    let mut to_lose = 6;
    bench.fabric().set_tap(move |delivery| {
        let is_lost = delivery.smp.header().attribute() == AttributeId::GuidInfo && to_lose > 0;
        to_lose -= i32::from(is_lost);
        if is_lost { Verdict::DropRequest } else { Verdict::Deliver }
    });
    set(&mut bench, "H1", 1, spare_guid(1));
    bench.run_for(5 * SECOND);
    assert_eq!(written(&mut bench, "H1"), [bench.guid("H1"), spare_guid(1)]);
}

#[test]
fn an_alias_is_written_once_its_port_is_no_longer_busy() {
    let mut bench = Bench::running();
    bench.with_node("H1", |fabric, node| fabric.set_busy(node, 2 * SECOND));
    set(&mut bench, "H1", 1, spare_guid(1));
    bench.run_for(3 * SECOND);
    assert_eq!(written(&mut bench, "H1"), [bench.guid("H1"), spare_guid(1)]);
}

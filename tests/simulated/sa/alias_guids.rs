//! Alias GUIDs, which hosts set and delete with GUIDInfoRecord.

use weft_config::Settings;
use weft_mad::AttributeId;
use weft_mad::transport::{Address, GlobalRoute};
use weft_sim::Verdict;

use crate::harness::SECOND;
use crate::harness::sa::layout::*;
use crate::harness::sa::messages::*;
use crate::harness::sa::{Client, SaWorld};

/// Sets the alias at `index`, and returns the GUID that the reply has in that slot.
fn set(world: &mut SaWorld, host: &str, index: usize, guid: u128) -> u128 {
    let request = set_alias(world.lid(host), index, guid);
    world.query_record(host, request).get(guid_info::slot(index % 8))
}

/// Returns the port's own GUID table, after checking that the SA's GUIDInfoRecords equal it.
#[track_caller]
fn guids_on_port(world: &mut SaWorld, host: &str) -> Vec<u128> {
    world.settle();
    let port = world.end_port(host);
    let lid = world.lid(host);
    let on_port = Vec::from_iter(world.fabric().guids(port).into_iter().map(|guid| u128::from(guid.0)));
    let records = world.query_table("H0", get_table(GUID_INFO).with(LID, lid));
    let slots = records.iter().flat_map(|record| record.get_all([0, 1, 2, 3, 4, 5, 6, 7].map(guid_info::slot)));
    assert_eq!(Vec::from_iter(slots), Vec::from_iter(on_port.iter().copied().chain([0; 32]).take(32)));
    on_port
}

#[test]
fn an_alias_is_written_to_its_slot_and_can_be_replaced() {
    let mut world = SaWorld::running();
    let mut expected = vec![world.guid("H1"), 0, spare_guid(2), 0, 0, 0, 0, 0, 0, spare_guid(1)];
    set(&mut world, "H1", 9, spare_guid(1));
    set(&mut world, "H1", 2, spare_guid(2));
    assert_eq!(guids_on_port(&mut world, "H1"), expected);
    expected[2] = set(&mut world, "H1", 2, spare_guid(3));
    assert_eq!((expected[2], guids_on_port(&mut world, "H1")), (spare_guid(3), expected));
    assert_eq!(set(&mut world, "H2", 1, spare_guid(2)), spare_guid(2), "the replaced one is free");
}

#[test]
fn assigned_aliases_are_distinct_and_the_same_under_the_next_sm() {
    let settings = Settings { sm_assigned_guid: 0x5a, ..Settings::default() };
    let slots = [("H1", 1), ("H1", 2), ("H1", 31), ("H2", 1)];
    let mut world = SaWorld::running_with(settings.clone());
    let first = slots.map(|(host, index)| set(&mut world, host, index, 0));
    assert!(first.iter().all(|guid| guid >> 32 == 0x0014_055a && first.iter().filter(|it| *it == guid).count() == 1));
    assert_eq!(slots.map(|(host, index)| set(&mut world, host, index, 0)), first);

    world.kill(0);
    world.start("H30", settings);
    world.expect_up(SECOND, &[]);
    for ((host, index), guid) in slots.into_iter().zip(first).rev() {
        assert_eq!(set(&mut world, host, index, 0), guid);
    }
}

#[test]
fn a_guid_that_is_taken_comes_back_as_zero() {
    let mut world = SaWorld::running();
    set(&mut world, "H2", 1, spare_guid(1));
    set(&mut world, "H1", 1, spare_guid(2));
    for taken in [spare_guid(1), spare_guid(2), world.guid("H1"), world.guid("H2"), world.guid("S3")] {
        assert_eq!(set(&mut world, "H1", 2, taken), 0);
    }
    assert_eq!(set(&mut world, "H1", 1, spare_guid(1)), 0);
    assert_eq!(guids_on_port(&mut world, "H1"), [world.guid("H1"), spare_guid(2)]);

    let twice = set_alias(world.lid("H1"), 2, spare_guid(3)).with(guid_info::slot(3), spare_guid(3));
    assert_eq!(world.query_record("H1", twice).get_all([2, 3].map(guid_info::slot)), [spare_guid(3), 0]);
}

#[test]
fn the_ports_own_guid_and_blocks_beyond_its_table_cannot_be_changed() {
    let mut world = SaWorld::running();
    let lid = world.lid("H1");
    for method in [SET, DELETE] {
        world.assert_refused("H1", set_alias(lid, 0, spare_guid(1)).method(method), INVALID);
        world.assert_refused("H1", set_alias(lid, 32, spare_guid(1)).method(method), NO_RECORDS);
        world.assert_refused("H1", set_alias(0x999, 1, spare_guid(1)).method(method), NO_RECORDS);
        world.assert_refused(
            "H1",
            set_alias(lid, 1, 0).without(guid_info::BLOCK).method(method),
            INSUFFICIENT_COMPONENTS,
        );
    }
}

#[test]
fn an_alias_is_an_end_of_paths_and_a_source_of_requests() {
    let mut world = SaWorld::running();
    let [source, destination] = ["H1", "H9"].map(|host| LINK_LOCAL | set(&mut world, host, 1, 0));
    world.settle();
    let client = world.client("H1");
    let remote_gid = world.gid("H0").to_be_bytes();
    let route = GlobalRoute { remote_gid, local_gid_index: 1, hop_limit: 1, traffic_class: 0, flow_label: 0 };
    let client = Client { to: Address { global_route: Some(route), ..client.to }, ..client };
    let found = world.exchange(client, &path_between(source, destination)).unwrap().record();
    let shown = [path::SGID, path::DGID, path::SLID, path::DLID];
    assert_eq!(found.get_all(shown), [source, destination, world.lid("H1"), world.lid("H9")]);

    let by_lids = Request::new(GET, PATH).with(path::SLID, world.lid("H1")).with(path::DLID, world.lid("H9"));
    assert_eq!(world.query_record("H1", by_lids).get_all([path::SGID, path::DGID]), [world.gid("H1"), world.gid("H9")]);
}

#[test]
fn an_alias_is_a_member_of_its_own_and_stays_while_it_is_one() {
    let mut world = SaWorld::running();
    let own = world.gid("H1");
    let alias = LINK_LOCAL | set(&mut world, "H1", 1, 0);
    for (host, gid) in [("H1", own), ("H1", alias), ("H9", world.gid("H9"))] {
        assert_eq!(
            world.query_record(host, join(BROADCAST, gid, 1)).get_all([member::PORT_GID, member::PROXY_JOIN]),
            [gid, 0]
        );
    }
    world.query_record("H1", leave(BROADCAST, own, 1));
    world.assert_multicast_reach("H9", 0xc000, &["H1"]);

    let replacement = set_alias(world.lid("H1"), 1, spare_guid(1));
    world.assert_refused("H1", replacement.clone(), DENIED);
    world.assert_refused("H1", replacement.clone().method(DELETE), DENIED);
    world.query_record("H1", leave(BROADCAST, alias, 1));
    world.query_record("H1", replacement.method(DELETE));
    world.assert_multicast_reach("H9", 0xc000, &[]);
    assert_eq!(guids_on_port(&mut world, "H1"), [world.guid("H1")]);
    world.assert_refused("H1", join(BROADCAST, alias, 1), INVALID);
}

#[test]
fn an_alias_whose_write_is_lost_is_written_again() {
    let mut world = SaWorld::running();
    let mut to_lose = 6;
    world.fabric().set_tap(move |delivery| {
        let is_lost = delivery.smp.header().attribute() == AttributeId::GuidInfo && to_lose > 0;
        to_lose -= i32::from(is_lost);
        if is_lost { Verdict::DropRequest } else { Verdict::Deliver }
    });
    set(&mut world, "H1", 1, spare_guid(1));
    world.run_for(5 * SECOND);
    assert_eq!(guids_on_port(&mut world, "H1"), [world.guid("H1"), spare_guid(1)]);
}

#[test]
fn an_alias_is_written_once_its_port_is_no_longer_busy() {
    let mut world = SaWorld::running();
    world.with_node("H1", |fabric, node| fabric.set_busy(node, 2 * SECOND));
    set(&mut world, "H1", 1, spare_guid(1));
    world.run_for(3 * SECOND);
    assert_eq!(guids_on_port(&mut world, "H1"), [world.guid("H1"), spare_guid(1)]);
}

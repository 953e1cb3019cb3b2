//! Registering, leasing and deleting ServiceRecords.

use weft_sim::Simulator;

use super::fabrics::partitioned;
use crate::harness::SECOND;
use crate::harness::sa::SaWorld;
use crate::harness::sa::layout::*;
use crate::harness::sa::messages::*;

const ENDLESS: u128 = 0xffff_ffff;

/// The ID and the lease of each service.
fn leases(world: &mut SaWorld) -> Vec<[u128; 2]> {
    world
        .query_table("H9", get_table(SERVICE))
        .iter()
        .map(|record| record.get_all([service::ID, service::LEASE]))
        .collect()
}

#[test]
fn a_service_is_registered_replaced_and_deleted() {
    let mut world = SaWorld::running();
    let request = register_service(7, world.gid("H1")).with(service::NAME, 0x6e66_7300);
    for data in [1, 2] {
        let reply = world.query_record("H1", request.clone().with(service::FIRST_BYTE, data));
        assert_eq!(reply.get_all([service::ID, service::LEASE, service::FIRST_BYTE]), [7, ENDLESS, data]);
        assert_eq!(world.query_record("H9", Request::new(GET, SERVICE).with(service::NAME, 0x6e66_7300)), reply);
    }
    let other = register_service(7, world.gid("H2"));
    world.query_record("H2", other);
    assert_eq!(world.query_record("H1", request.clone().method(DELETE)).get(service::FIRST_BYTE), 2);
    assert_eq!(world.query_record("H9", Request::new(GET, SERVICE)).get(service::GID), world.gid("H2"));
    world.assert_refused("H1", request.method(DELETE), NO_RECORDS);
}

#[test]
fn a_service_needs_an_id_a_port_and_one_of_its_partitions() {
    let mut world = SaWorld::running();
    let gid = world.gid("H1");
    world.assert_refused("H1", register_service(7, gid).without(service::ID), INSUFFICIENT_COMPONENTS);
    world.assert_refused("H1", register_service(7, gid).without(service::GID), INSUFFICIENT_COMPONENTS);
    world.assert_refused("H1", register_service(7, gid + 7), INVALID_GID);
    world.assert_refused("H1", register_service(7, gid).with(service::PKEY, 0x8001), INVALID);
    let without_key = register_service(7, gid).with(service::PKEY, 0).without(service::PKEY);
    assert_eq!(world.query_record("H1", without_key).get(service::PKEY), 0xffff);
}

#[test]
fn a_lease_runs_down_and_out_unless_it_is_renewed() {
    let mut world = SaWorld::running();
    let gid = world.gid("H1");
    let leased = |id, seconds| register_service(id, gid).with(service::LEASE, seconds);
    for request in [leased(1, 10), leased(2, 10), leased(3, 10).without(service::LEASE), leased(4, ENDLESS)] {
        world.query_record("H1", request);
    }
    world.run_for(6 * SECOND);
    world.query_record("H1", leased(2, 10));
    assert_eq!(leases(&mut world), [[1, 4], [2, 10], [3, ENDLESS], [4, ENDLESS]]);
    world.run_for(4 * SECOND);
    assert_eq!(leases(&mut world), [[2, 6], [3, ENDLESS], [4, ENDLESS]]);
    world.query_record("H1", leased(3, 1));
    world.query_record("H1", leased(2, ENDLESS));
    world.run_for(100 * SECOND);
    assert_eq!(leases(&mut world), [[2, ENDLESS], [4, ENDLESS]]);
}

#[test]
fn a_service_outlasts_a_bounce_of_its_link() {
    let mut world = SaWorld::running();
    let request = register_service(7, world.gid("H1"));
    world.query_record("H1", request);
    for event in [Simulator::unplug, Simulator::plug] {
        world.with_port("H1", 1, event);
        world.settle();
    }
    assert_eq!(leases(&mut world), [[7, ENDLESS]]);
}

#[test]
fn a_service_shows_only_in_its_partition() {
    let mut world = partitioned();
    let request = register_service(7, world.gid("H1")).with(service::PKEY, 0x8001);
    world.query_record("H1", request);
    assert_eq!(["H2", "H3", "H5", "H6"].map(|host| world.query_table(host, get_table(SERVICE)).len()), [1, 1, 0, 0]);
}

//! ServiceRecord.

use weft_sim::Simulator;

use super::bench::Bench;
use super::fabrics::partitioned;
use super::layout::*;
use super::messages::*;
use crate::world::SECOND;

const ENDLESS: u128 = 0xffff_ffff;

/// The ID and the lease of each.
fn leases(bench: &mut Bench) -> Vec<[u128; 2]> {
    bench.list("H9", table(SERVICE)).iter().map(|record| record.all([service::ID, service::LEASE])).collect()
}

#[test]
fn a_service_is_registered_replaced_and_deleted() {
    let mut bench = Bench::running();
    let request = offer(7, bench.gid("H1")).with(service::NAME, 0x6e66_7300);
    for data in [1, 2] {
        let reply = bench.one("H1", request.clone().with(service::FIRST_BYTE, data));
        assert_eq!(reply.all([service::ID, service::LEASE, service::FIRST_BYTE]), [7, ENDLESS, data]);
        assert_eq!(bench.one("H9", Request::new(GET, SERVICE).with(service::NAME, 0x6e66_7300)), reply);
    }
    let other = offer(7, bench.gid("H2"));
    bench.one("H2", other);
    assert_eq!(bench.one("H1", request.clone().method(DELETE)).get(service::FIRST_BYTE), 2);
    assert_eq!(bench.one("H9", Request::new(GET, SERVICE)).get(service::GID), bench.gid("H2"));
    bench.assert_refused("H1", request.method(DELETE), NO_RECORDS);
}

#[test]
fn a_service_needs_an_id_a_port_and_one_of_its_partitions() {
    let mut bench = Bench::running();
    let gid = bench.gid("H1");
    bench.assert_refused("H1", offer(7, gid).without(service::ID), INSUFFICIENT_COMPONENTS);
    bench.assert_refused("H1", offer(7, gid).without(service::GID), INSUFFICIENT_COMPONENTS);
    bench.assert_refused("H1", offer(7, gid + 7), INVALID_GID);
    bench.assert_refused("H1", offer(7, gid).with(service::PKEY, 0x8001), INVALID);
    let without_key = offer(7, gid).with(service::PKEY, 0).without(service::PKEY);
    assert_eq!(bench.one("H1", without_key).get(service::PKEY), 0xffff);
}

#[test]
fn a_lease_runs_down_and_out_unless_it_is_renewed() {
    let mut bench = Bench::running();
    let gid = bench.gid("H1");
    let leased = |id, seconds| offer(id, gid).with(service::LEASE, seconds);
    for request in [leased(1, 10), leased(2, 10), leased(3, 10).without(service::LEASE), leased(4, ENDLESS)] {
        bench.one("H1", request);
    }
    bench.run_for(6 * SECOND);
    bench.one("H1", leased(2, 10));
    assert_eq!(leases(&mut bench), [[1, 4], [2, 10], [3, ENDLESS], [4, ENDLESS]]);
    bench.run_for(4 * SECOND);
    assert_eq!(leases(&mut bench), [[2, 6], [3, ENDLESS], [4, ENDLESS]]);
    bench.one("H1", leased(3, 1));
    bench.one("H1", leased(2, ENDLESS));
    bench.run_for(100 * SECOND);
    assert_eq!(leases(&mut bench), [[2, ENDLESS], [4, ENDLESS]]);
}

#[test]
fn a_service_outlasts_a_bounce_of_its_link() {
    let mut bench = Bench::running();
    let request = offer(7, bench.gid("H1"));
    bench.one("H1", request);
    for event in [Simulator::unplug, Simulator::plug] {
        bench.with_port("H1", 1, event);
        bench.settle();
    }
    assert_eq!(leases(&mut bench), [[7, ENDLESS]]);
}

#[test]
fn a_service_shows_only_in_its_partition() {
    let mut bench = partitioned();
    let request = offer(7, bench.gid("H1")).with(service::PKEY, 0x8001);
    bench.one("H1", request);
    assert_eq!(["H2", "H3", "H5", "H6"].map(|host| bench.list(host, table(SERVICE)).len()), [1, 1, 0, 0]);
}

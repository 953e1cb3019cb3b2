//! What hosts have registered with the SA outlasts its master.

use std::collections::BTreeMap;

use weft_sim::Simulator;

use super::{ENDINGS, Ending, WARM_TAKEOVER, pair};
use crate::harness::sa::SaWorld;
use crate::harness::sa::layout::*;
use crate::harness::sa::messages::*;
use crate::harness::{REPLICA_POLL, SECOND, settings};

const HOSTS: [&str; 3] = ["H1", "H9", "H20"];

/// Each of [`HOSTS`] has an alias, three memberships, a service and a subscription.
pub(super) fn register(world: &mut SaWorld) {
    for (number, host) in (1..).zip(HOSTS) {
        let gid = world.gid(host);
        world.query_record(host, set_alias(world.lid(host), 9, spare_guid(number)));
        world.query_record(host, join(BROADCAST, LINK_LOCAL | spare_guid(number), 1));
        world.query_record(host, create_group(test_mgid(0), gid, 1));
        world.query_record(host, create_group(test_mgid(10 - number), gid, 1));
        world.query_record(host, register_service(number, gid).with(service::KEY, 0x5ec2e7));
        world.query_record(host, subscribe(64));
    }
    world.settle();
}

fn mlids(world: &mut SaWorld) -> BTreeMap<u128, u128> {
    let groups = world.query_table("H1", get_table(MC_MEMBER));
    groups.iter().map(|group| group.get_all([member::MGID, member::MLID]).into()).collect()
}

#[test]
fn every_registration_outlasts_the_master_though_no_host_registers_again() {
    for ending in ENDINGS {
        let mut world = pair();
        register(&mut world);
        let before = world.registrations();
        // A master that ends its term itself sends its last changes.
        if ending == Ending::Kill {
            world.run_for(REPLICA_POLL);
        }
        world.replace_master(ending);
        assert_eq!(world.registrations(), before, "{ending:?}");
        world.run_for(100 * SECOND);
        assert_eq!(world.registrations(), before, "{ending:?}");
        let mlid = mlids(&mut world)[&test_mgid(0)];
        world.assert_multicast_reach("H1", mlid, &["H9", "H20"]);
    }
}

#[test]
fn a_group_that_is_empty_for_a_moment_keeps_its_mlid() {
    let mut world = pair();
    register(&mut world);
    let before = mlids(&mut world);
    world.replace_master(Ending::Stop);
    // On ClientReregister, Linux leaves each group and joins it again.
    for (number, host) in (1..).zip(HOSTS) {
        world.query_record(host, leave(test_mgid(10 - number), world.gid(host), 1));
    }
    world.query_record("H5", create_group(test_mgid(77), world.gid("H5"), 1));
    for (number, host) in [(3, "H20"), (2, "H9"), (1, "H1")] {
        world.query_record(host, create_group(test_mgid(10 - number), world.gid(host), 1));
    }
    let mut after = mlids(&mut world);
    after.remove(&test_mgid(77));
    assert_eq!(after, before);
}

#[test]
fn a_lease_runs_on() {
    let mut world = pair();
    world.query_record("H1", register_service(1, world.gid("H1")).with(service::LEASE, 60));
    world.run_for(30 * SECOND);
    world.replace_master(Ending::Kill);
    for (wait, count) in [(25, 1), (6, 0)] {
        world.run_for(wait * SECOND);
        assert_eq!(world.query_table("H1", get_table(SERVICE).trusted()).len(), count);
    }
}

#[test]
fn a_host_that_reboots_while_there_is_no_master_loses_its_memberships() {
    let mut world = pair();
    register(&mut world);
    world.run_for(REPLICA_POLL);
    world.kill(0);
    world.with_node("H9", Simulator::reboot);
    world.run_for(5 * SECOND);
    assert_eq!(world.members(test_mgid(0)), [[world.gid("H1"), 1], [world.gid("H20"), 1]]);
}

#[test]
fn a_standby_that_is_a_limited_member_of_the_default_partition_gets_the_replica() {
    let mut world = SaWorld::without_sm(weft_fabric::shapes::fat_tree2(8));
    let rules = "Default=0x7fff, ipoib : ALL=limited, SELF=full;";
    let files = world.partitioned(settings("sm_priority 9"), rules);
    world.bring_up(files);
    world.add_standby("H30", 5);
    assert_eq!(world.pkey_table("H30", 1), [0x7fff]);
    register(&mut world);
    let before = mlids(&mut world);
    world.replace_master(Ending::Stop);
    assert_eq!((mlids(&mut world), world.log().count(WARM_TAKEOVER)), (before, 1));
}

#[test]
fn after_a_split_the_surviving_masters_registry_wins_and_the_other_says_what_it_drops() {
    let mut world = pair();
    register(&mut world);
    for number in 5..=8 {
        world.with_port("S7", number, Simulator::unplug);
    }
    world.run_for(10 * SECOND);
    assert_eq!(world.master_count(), 2);
    world.query_record("H29", register_service(77, world.gid("H29")));
    for number in 5..=8 {
        world.with_port("S7", number, Simulator::plug);
    }
    world.run_for(20 * SECOND);
    world.assert_sole_master(0);
    world.assert_logged_in_order(1, &["The master's state replaces what this SM had as master. Dropped: 1 service"]);
    let before = world.registrations();
    world.replace_master(Ending::Stop);
    assert_eq!((before[1].len(), world.registrations()), (3, before));
}

#[test]
fn a_copy_that_the_master_has_not_confirmed_for_long_is_not_used() {
    for (seconds, services) in [(500, 3), (700, 0)] {
        let mut world = pair();
        register(&mut world);
        world.run_for(SECOND);
        *world.sms[1].runtime.replication_tap.borrow_mut() = Box::new(|_| None);
        world.run_for(seconds * SECOND);
        world.replace_master(Ending::Kill);
        assert_eq!(world.registrations()[1].len(), services);
    }
}

#[test]
fn an_sm_whose_link_returns_after_another_masters_term_does_not_bring_back_its_registry() {
    let mut world = pair();
    register(&mut world);
    world.with_port("H0", 1, Simulator::unplug);
    world.run_for(5 * SECOND);
    world.query_record("H1", register_service(1, world.gid("H1")).method(DELETE));
    world.kill(1);
    world.with_port("H0", 1, Simulator::plug);
    world.expect_up(5 * SECOND, &[]);
    assert_eq!(world.query_table("H1", get_table(SERVICE).with(service::ID, 1).trusted()), []);
}

//! A standby keeps its own `guid2lid`, and a takeover keeps the LIDs.

use std::collections::BTreeMap;

use weft_config::Settings;
use weft_mad::{Guid, Lid, LidRange, Lmc};
use weft_sim::Simulator;

use super::{master_and_standby, world_with_sms};
use crate::harness::{SECOND, World, with_priority};

/// The seconds within which a standby's scan has covered the whole fabric.
const PATROL_SECONDS: u32 = 12;

fn stored(world: &World, index: usize) -> BTreeMap<Guid, Lid> {
    world.sms[index].runtime.guid2lid.borrow().0.iter().map(|(&guid, lids)| (guid, lids.base())).collect()
}

#[test]
fn a_standby_stores_every_lid_without_a_write_to_the_fabric() {
    let mut world = world_with_sms(&[("H0", 9)]);
    let sets = world.sets_so_far();
    world.start("H30", with_priority(5));
    world.run_for(2 * SECOND);
    assert_eq!((stored(&world, 1), world.sets_so_far()), (world.lids(), sets));
}

#[test]
fn hosts_that_are_down_during_a_failover_get_their_lids_back() {
    let mut world = World::small();
    // H6 joins after the standby has, and H7 only after the failover.
    for host in ["H6", "H7"] {
        world.with_node(host, Simulator::power_off);
    }
    world.start("H0", with_priority(9));
    world.start("H30", with_priority(5));
    world.run_for(2 * SECOND);
    world.with_node("H6", Simulator::power_on);
    world.run_for(PATROL_SECONDS * SECOND);
    let absent = ["H6", "H2", "H17"];
    let lids = |world: &World| absent.map(|host| world.port_info(host, 1).lid());
    let before = lids(&world);
    for host in absent {
        world.with_node(host, Simulator::power_off);
    }
    world.run_for(3 * PATROL_SECONDS * SECOND);
    world.sms[0].kill();
    world.expect_up_under(1, SECOND);
    for host in ["H7"].into_iter().chain(absent) {
        world.with_node(host, Simulator::power_on);
        world.expect_up_under(1, SECOND);
    }
    assert_eq!(lids(&world), before);
}

#[test]
fn a_dead_master_gets_its_own_lid_back() {
    let mut world = master_and_standby();
    let lids = world.lids();
    world.with_node("H0", Simulator::power_off);
    world.expect_up_under(1, SECOND);
    world.with_node("H0", Simulator::power_on);
    world.expect_up_under(1, SECOND);
    assert_eq!(world.lids(), lids);
}

#[test]
fn a_standby_corrects_an_old_entry_unless_it_honors_the_file() {
    for honor_guid2lid_file in [false, true] {
        let mut world = world_with_sms(&[("H0", 9)]);
        let host = world.hca_guid("H5");
        let mut expected = world.lids();
        world.start("H30", Settings { honor_guid2lid_file, ..with_priority(5) });
        world.sms[1].runtime.guid2lid.borrow_mut().0.insert(host, LidRange::new(Lid(99), Lmc(0)).unwrap());
        world.run_for(PATROL_SECONDS * SECOND);
        if honor_guid2lid_file {
            expected.insert(host, Lid(99));
        }
        assert_eq!(stored(&world, 1), expected);
    }
}

#[test]
fn reassign_lids_does_not_apply_after_following_a_master() {
    let mut world = world_with_sms(&[("H0", 9)]);
    let lids = world.lids();
    world.start("H30", Settings { reassign_lids: true, ..with_priority(10) });
    world.expect_up_under(1, 2 * SECOND);
    assert_eq!(world.lids(), lids);
    world.assert_log_count(1, "reassign_lids does not apply", 1);
}

#[test]
fn reassign_lids_does_not_apply_after_a_handover_that_comes_during_the_first_discovery() {
    let mut world = master_and_standby();
    // The new SM's first discovery waits for this standby's SMInfo.
    world.sms[1].is_paused = true;
    world.run_for(10 * SECOND);
    let lids = world.lids();
    world.start("H12", Settings { reassign_lids: true, ..with_priority(15) });
    world.expect_up_under(2, 5 * SECOND);
    assert_eq!(world.lids(), lids);
}

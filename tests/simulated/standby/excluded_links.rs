//! Drains, hold-downs and flap counts are the subnet's, whichever SM is master.

use weft_mad::SmState;
use weft_sim::Simulator;

use super::{ENDINGS, Ending, WARM_TAKEOVER, pair};
use crate::harness::{AT_ONCE, REPLICA_POLL, SECOND, SmProcess, World};

fn flap(world: &mut World) {
    for event in [Simulator::unplug, Simulator::plug] {
        world.with_port("S1", 5, event);
        world.run_for(SECOND);
    }
}

#[test]
fn no_route_returns_to_a_drained_switch_at_any_moment_of_a_takeover() {
    for ending in ENDINGS {
        let mut world = pair();
        assert_eq!(world.drain("S9", 0), Ok(true));
        world.run_for(REPLICA_POLL + AT_ONCE);
        let writes = world.fabric().counters().lft_writes;
        world.replace_master(ending);
        world.run_for(30 * SECOND);
        assert_eq!((world.fabric().counters().lft_writes, world.excluded_links().drains.len()), (writes, 1));
        assert!(world.undrain("S9", 0));
        assert!(world.routes_use_link("S1", 6));
    }
}

#[test]
fn a_successor_has_the_drain_in_its_own_file() {
    let mut world = pair();
    assert_eq!(world.drain("S1", 5), Ok(true));
    world.run_for(SECOND);
    world.kill(0);
    world.sms[0].kill();
    world.restart(0);
    world.expect_up(5 * SECOND, &[]);
    assert!(!world.routes_use_link("S1", 5));
}

#[test]
fn a_master_that_returns_does_not_bring_back_a_drain_that_has_ended() {
    let mut world = pair();
    assert_eq!(world.drain("S1", 5), Ok(true));
    world.replace_master(Ending::Stop);
    assert!(world.undrain("S1", 5));
    assert_eq!(world.drain("S2", 6), Ok(true));
    world.restart(1);
    world.expect_up_under(1, 5 * SECOND);
    assert_eq!([("S1", 5), ("S2", 6)].map(|(name, number)| world.routes_use_link(name, number)), [true, false]);
    world.assert_log_count(1, "Dropping a drain that the master does not have", 1);
}

#[test]
fn a_master_that_resumes_takes_its_successors_drains() {
    let faults: [fn(&mut SmProcess, bool); 2] = [|sm, is| sm.is_paused = is, |sm, is| sm.sweep_is_stuck = is];
    for set_fault in faults {
        let mut world = pair();
        assert_eq!(world.drain("S1", 5), Ok(true));
        world.run_for(SECOND);
        set_fault(&mut world.sms[0], true);
        // An idle sweep cannot be seen to be stuck.
        world.with_node("H20", Simulator::reboot);
        world.expect_up_under(1, 8 * SECOND);
        world.sms.swap(0, 1);
        assert!(world.undrain("S1", 5));
        assert_eq!(world.drain("S2", 6), Ok(true));
        set_fault(&mut world.sms[1], false);
        // A master that was stuck gets no handover for 30 s.
        world.run_for(40 * SECOND);
        assert_eq!(world.sm_states(), [SmState::Standby, SmState::Master]);
        assert_eq!([("S1", 5), ("S2", 6)].map(|(name, number)| world.routes_use_link(name, number)), [true, false]);
        world.assert_log_count(1, WARM_TAKEOVER, 1);
    }
}

#[test]
fn flaps_add_up_over_a_takeover_and_a_hold_down_ends_on_time_after_another() {
    let mut world = pair();
    world.add_standby("H20", 1);
    flap(&mut world);
    flap(&mut world);
    world.kill(0);
    world.run_for(3 * SECOND);
    assert!(world.routes_use_link("S1", 5));
    flap(&mut world);
    world.run_for(20 * SECOND);
    world.kill(0);
    world.run_for(38 * SECOND);
    assert!(!world.routes_use_link("S1", 5));
    world.run_for(2 * SECOND);
    assert!(world.routes_use_link("S1", 5));
}

#[test]
fn an_outdated_replica_does_not_override_a_state_folder_that_the_sms_share() {
    let mut world = pair();
    assert_eq!(world.drain("S1", 5), Ok(true));
    world.run_for(SECOND);
    *world.sms[1].runtime.replication_tap.borrow_mut() = Box::new(|_| None);
    assert!(world.undrain("S1", 5));
    world.sms[1].runtime.drains.replace(world.sms[0].runtime.drains.borrow().clone());
    world.run_for(5 * SECOND);
    world.replace_master(Ending::Kill);
    assert_eq!(world.excluded_links().drains.len(), 0);
}

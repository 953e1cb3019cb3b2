//! What is no evidence that the master has gone.

use weft_fabric::shapes;
use weft_mad::SmState;
use weft_sim::{Behaviour, Faults, Simulator};

use super::{millis, pair, priority};
use crate::world::{SECOND, World};

#[track_caller]
fn assert_no_role_has_changed(world: &World) {
    (0..2).for_each(|index| world.assert_count(index, "Entering", 0));
    assert_eq!(world.roles(), [SmState::Master, SmState::Standby]);
}

/// Whichever of the four spines the polls take, it goes in its turn.
fn break_each_path(cut: impl Fn(&World, u8), mend: impl Fn(&World, u8)) {
    let mut world = pair();
    for spared in [3, 0] {
        for spine in (0..4).filter(|&spine| spine != spared) {
            cut(&world, spine);
            world.run_for(10 * SECOND);
        }
        (0..4).filter(|&spine| spine != spared).for_each(|spine| mend(&world, spine));
        world.run_for(20 * SECOND);
        assert_no_role_has_changed(&world);
        world.assert_up(&[]);
    }
    world.managers[0].kill();
    world.expect_up_under(1, SECOND);
}

#[test]
fn a_broken_cable_on_the_polling_path_starts_no_takeover() {
    for leaf in ["S0", "S7"] {
        break_each_path(
            |world, spine| world.with_port(leaf, 5 + spine, Simulator::unplug),
            |world, spine| world.with_port(leaf, 5 + spine, Simulator::plug),
        );
    }
}

#[test]
fn a_dead_switch_on_the_polling_path_starts_no_takeover() {
    break_each_path(
        |world, spine| world.with_node(&format!("S{}", 8 + spine), Simulator::power_off),
        |world, spine| world.with_node(&format!("S{}", 8 + spine), Simulator::power_on),
    );
}

#[test]
fn a_hung_switch_on_the_polling_path_starts_no_takeover() {
    let behave = |behaviour| {
        move |world: &World, spine: u8| {
            world.with_node(&format!("S{}", 8 + spine), |fabric, node| fabric.set_behaviour(node, behaviour));
        }
    };
    break_each_path(behave(Behaviour::Silent), behave(Behaviour::Normal));
}

#[test]
fn a_run_of_lost_polls_starts_no_takeover() {
    for blackout in (200..=2000).step_by(300).map(millis) {
        let mut world = pair();
        world.fabric().set_faults(Faults { loss: 1.0, ..Faults::default() });
        world.run_for(blackout);
        world.fabric().set_faults(Faults::default());
        world.run_for(20 * SECOND);
        world.assert_count(1, "Entering MASTER state", 0);
        world.assert_sole_master(0);
    }
}

#[test]
fn a_short_pause_of_the_master_starts_no_takeover() {
    let mut world = pair();
    for _ in 0..5 {
        world.managers[0].is_frozen = true;
        world.run_for(2 * SECOND);
        world.managers[0].is_frozen = false;
        world.run_for(millis(1130));
    }
    assert_no_role_has_changed(&world);
}

#[test]
fn a_standby_that_was_paused_does_not_blame_the_master() {
    let mut world = pair();
    world.managers[1].is_frozen = true;
    world.run_for(100 * SECOND);
    world.managers[1].is_frozen = false;
    world.run_for(10 * SECOND);
    assert_no_role_has_changed(&world);
}

#[test]
fn a_standby_that_was_unplugged_does_not_blame_the_master() {
    let mut world = pair();
    world.with_port("H30", 1, Simulator::unplug);
    world.run_for(100 * SECOND);
    world.with_port("H30", 1, Simulator::plug);
    world.run_for(2 * SECOND);
    world.assert_count(1, "Entering MASTER state", 0);
    world.assert_reason(1, "DISCOVERING", "the link of this manager's port was lost");
    assert_eq!(world.roles(), [SmState::Master, SmState::Standby]);
}

#[test]
fn five_minutes_of_routing_start_no_takeover_and_are_no_stall() {
    let mut world = pair();
    world.managers[0].host.hold_computation();
    world.with_port("S3", 5, Simulator::unplug);
    world.run_for(300 * SECOND);
    assert!(world.verdict(&[]).is_err(), "the routes are still to be mended");
    world.managers[0].host.finish_computation();
    world.expect_up(SECOND, &[]);
    assert_no_role_has_changed(&world);
}

#[test]
fn a_day_of_five_percent_loss_brings_no_takeover() {
    let mut world = World::new(shapes::torus(&[2], 1), 1);
    world.start("H0", priority(2));
    world.start("H1", priority(1));
    world.expect_up(SECOND, &[]);
    world.run_for(SECOND);
    world.managers.iter().for_each(|manager| manager.log.clear());

    world.fabric().set_faults(Faults { loss: 0.05, ..Faults::default() });
    let polls = |world: &World| world.managers[0].host.control.borrow().sm_info().activity_count();
    let before = polls(&world);
    world.run_for(24 * 3600 * SECOND);
    for manager in &world.managers {
        assert_eq!([manager.log.matching("Entering"), manager.log.matching("No longer led")].concat(), [""; 0]);
    }
    assert!(polls(&world) - before > 4 * 24 * 3600, "the standby has polled several times a second");
    world.assert_up(&[]);
}

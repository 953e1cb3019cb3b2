//! An SM that starts beside another.

use weft_mad::{AttributeId, SmState};
use weft_sim::Behaviour;

use crate::harness::{SECOND, World, with_priority};

#[test]
fn a_newcomer_writes_nothing_names_the_master_and_takes_over_when_it_is_gone() {
    let mut world = World::running();
    let lids = world.lids();
    let sets = world.sets_so_far();
    world.start("H30", with_priority(0));
    world.run_for(100 * SECOND);
    assert_eq!((world.sm_states(), world.sets_so_far()), (vec![SmState::Master, SmState::Standby], sets));
    let reason = world.sms[1].log.matching("Standing by for the MASTER SM");
    assert!(reason.len() == 1 && reason[0].contains(r#"priority 0 on "H0" port 1"#), "{reason:?}");

    world.kill(0);
    world.expect_up(2 * SECOND, &[]);
    assert_eq!(world.lids(), lids);
}

#[test]
fn of_two_that_start_together_the_better_is_master() {
    let mut world = World::small();
    world.start("H30", with_priority(9));
    world.start("H0", with_priority(1));
    world.expect_up(SECOND, &[]);
    assert_eq!(world.sm_states(), [SmState::Master, SmState::Standby]);
}

#[test]
fn a_silent_master_gets_sixty_seconds() {
    let mut world = World::running();
    world.sms[0].is_paused = true;
    world.start("H30", with_priority(15));
    world.sms.swap(0, 1);
    let sets = world.sets_so_far();
    world.run_for(59 * SECOND);
    assert_eq!((world.sets_so_far(), world.log().count("does not answer SMInfo")), (sets, 1));
    world.expect_up(10 * SECOND, &[]);
}

#[test]
fn a_master_whose_node_cannot_be_read_whole_is_respected_too() {
    let mut world = World::running();
    world.sms[0].is_paused = true;
    world.set_behaviour("H0", Behaviour::Ignores(AttributeId::PortInfo));
    world.start("H30", with_priority(1));
    world.sms.swap(0, 1);
    let sets = world.sets_so_far();
    world.run_for(59 * SECOND);
    assert_eq!(world.sets_so_far(), sets);
    world.expect_up(10 * SECOND, &["H0"]);
}

#[test]
fn of_two_with_one_priority_the_lower_guid_is_master_whichever_starts_first() {
    for (hosts, lower) in [(["H0", "H30"], 0), (["H30", "H0"], 1)] {
        let mut world = World::small();
        assert!(world.hca_guid("H0") < world.hca_guid("H30"));
        for host in hosts {
            world.start(host, with_priority(7));
            world.run_for(SECOND);
        }
        world.assert_sole_master(lower);
    }
}

//! More than one manager on a fabric.

use weft_config::Settings;
use weft_fabric::shapes;
use weft_mad::{AttributeId, Priority, SmState};
use weft_sim::{Behaviour, Simulator};

use crate::world::{SECOND, World};

fn priority(level: u8) -> Settings {
    Settings { sm_priority: Priority(level), ..Settings::default() }
}

fn states(world: &World) -> Vec<SmState> {
    world.managers.iter().map(|manager| manager.state()).collect()
}

#[test]
fn a_newcomer_writes_nothing_names_the_master_and_takes_over_when_it_is_gone() {
    let mut world = World::running();
    let (lids, sets) = (world.lids(), world.fabric().counters().sets);
    world.start("H30", priority(0));
    world.run_for(100 * SECOND);
    assert_eq!((states(&world), world.fabric().counters().sets), (vec![SmState::Master, SmState::Standby], sets));
    let reason = world.managers[1].log.matching("Standing by for the MASTER manager");
    assert!(reason.len() == 1 && reason[0].contains(r#"priority 0 on "H0" port 1"#), "{reason:?}");

    world.kill(0);
    world.expect_up(2 * SECOND, &[]);
    assert_eq!(world.lids(), lids);
}

#[test]
fn of_two_that_start_together_the_better_leads() {
    let mut world = World::small();
    world.start("H30", priority(9));
    world.start("H0", priority(1));
    world.expect_up(SECOND, &[]);
    assert_eq!(states(&world), [SmState::Master, SmState::Standby]);
}

#[test]
fn a_silent_master_gets_forty_seconds() {
    let mut world = World::running();
    world.managers[0].is_frozen = true;
    world.start("H30", priority(15));
    world.managers.swap(0, 1);
    let sets = world.fabric().counters().sets;
    world.run_for(39 * SECOND);
    assert_eq!((world.fabric().counters().sets, world.log().count("does not answer SMInfo")), (sets, 1));
    world.expect_up(10 * SECOND, &[]);
}

#[test]
fn two_subnets_that_are_joined_end_with_the_better_master() {
    let mut world = World::new(shapes::torus(&[4], 2), 1);
    world.with_port("S0", 3, Simulator::unplug);
    world.with_port("S2", 3, Simulator::unplug);
    world.start("H0", priority(13));
    world.start("H4", priority(5));
    world.run_for(SECOND);
    assert_eq!(states(&world), [SmState::Master; 2]);
    world.with_port("S0", 3, Simulator::plug);
    world.run_for(15 * SECOND);
    assert_eq!(states(&world), [SmState::Master, SmState::Standby]);
    world.assert_up(&[]);
}

#[test]
fn a_master_whose_node_cannot_be_read_whole_is_respected_too() {
    let mut world = World::running();
    world.managers[0].is_frozen = true;
    world.with_node("H0", |fabric, node| fabric.set_behaviour(node, Behaviour::Ignores(AttributeId::PortInfo)));
    world.start("H30", priority(1));
    world.managers.swap(0, 1);
    let sets = world.fabric().counters().sets;
    world.run_for(39 * SECOND);
    assert_eq!(world.fabric().counters().sets, sets);
    world.expect_up(10 * SECOND, &["H0"]);
}

#[test]
fn a_subnet_that_joins_is_not_written_to_while_its_master_cannot_be_read() {
    let mut world = World::new(shapes::torus(&[4], 2), 1);
    world.with_port("S0", 3, Simulator::unplug);
    world.with_port("S2", 3, Simulator::unplug);
    world.start("H4", priority(1));
    world.start("H0", priority(13));
    world.run_for(SECOND);
    let lids = world.lids();
    world.managers[1].is_frozen = true;
    world.with_node("H0", |fabric, node| fabric.set_behaviour(node, Behaviour::Ignores(AttributeId::PortInfo)));
    world.with_port("S0", 3, Simulator::plug);
    world.run_for(SECOND);
    world.with_node("H0", |fabric, node| fabric.set_behaviour(node, Behaviour::Normal));
    world.run_for(20 * SECOND);
    assert_eq!(world.lids(), lids);
}

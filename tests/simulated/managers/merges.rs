//! Two masters that meet become one.

use std::collections::BTreeSet;

use weft_mad::{AttributeId, Guid, SmState};
use weft_sim::{Behaviour, Simulator};

use super::stand_ins::Puppet;
use super::{priority, ring};
use crate::world::{SECOND, World};

/// The hosts in the half of the ring that H4 leads.
const FAR_HOSTS: [&str; 4] = ["H2", "H3", "H4", "H5"];

/// H0 is the better master, and H4 the other. Each has given out LIDs 1 to 6.
pub fn born_apart() -> World {
    let world = ring();
    world.split_ring();
    let world = start_both(world);
    assert_eq!(world.lids().into_values().collect::<BTreeSet<_>>().len(), 6);
    assert_eq!(world.roles(), [SmState::Master; 2]);
    world
}

/// The same, but they were one subnet before.
pub fn grown_apart() -> World {
    split(start_both(ring()))
}

fn start_both(mut world: World) -> World {
    world.start("H0", priority(13));
    world.start("H4", priority(5));
    world.run_for(2 * SECOND);
    world
}

fn split(mut world: World) -> World {
    world.split_ring();
    world.run_for(2 * SECOND);
    (0..2).for_each(|index| world.assert_up_under(index));
    world
}

/// Returns the ports whose LID has changed.
fn merge(world: &mut World) -> Vec<Guid> {
    let before = world.lids();
    world.fabric().take_reregistrations();
    world.join_ring();
    world.run_for(SECOND);
    world.assert_sole_master(0);
    world.lids().into_iter().filter(|(guid, lid)| before[guid] != *lid).map(|(guid, _)| guid).collect()
}

#[track_caller]
pub fn assert_far_hosts_were_told_to_register(world: &World) {
    let told = world.fabric().take_reregistrations();
    let untold: Vec<_> = FAR_HOSTS.into_iter().filter(|host| !told.contains(&world.port(host, 1))).collect();
    assert_eq!(untold, [""; 0], "{}", world.transcripts());
}

#[test]
fn two_subnets_that_are_joined_end_with_the_better_master() {
    let mut world = ring();
    world.split_ring();
    world.start("H0", priority(13));
    world.start("H4", priority(5));
    world.run_for(SECOND);
    assert_eq!(world.roles(), [SmState::Master; 2]);
    world.with_port("S0", 3, Simulator::plug);
    world.run_for(15 * SECOND);
    assert_eq!(world.roles(), [SmState::Master, SmState::Standby]);
    world.assert_up(&[]);
}

#[test]
fn a_subnet_that_joins_is_not_written_to_while_its_master_cannot_be_read() {
    let mut world = ring();
    world.split_ring();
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

#[test]
fn a_split_that_heals_changes_no_lid_and_the_lesser_master_says_why_it_yields() {
    let mut world = grown_apart();
    world.managers[1].log.clear();
    assert_eq!(merge(&mut world), []);
    assert_far_hosts_were_told_to_register(&world);
    world.assert_reason(1, "STANDBY", r#"priority 13 on "H0" port 1: of two masters, it is the better"#);
}

#[test]
fn of_two_ports_with_one_lid_only_that_of_the_lesser_master_changes() {
    let mut world = born_apart();
    let changed = merge(&mut world);
    assert_eq!(changed.len(), 6);
    assert!(FAR_HOSTS.iter().all(|host| changed.contains(&world.host_guid(host))), "{changed:?}");
    assert_far_hosts_were_told_to_register(&world);
}

#[test]
fn one_conflict_costs_one_change() {
    let world = ring();
    ["H1", "H5"].into_iter().for_each(|host| world.with_node(host, Simulator::power_off));
    let mut world = split(start_both(world));
    ["H1", "H5"].into_iter().for_each(|host| world.with_node(host, Simulator::power_on));
    world.run_for(SECOND);
    // The second master may know fewer of the absent ports, and so choose another LID.
    let (twin, lid) = (world.port("H1", 1), world.info("H1", 1).lid());
    world.with_port("H5", 1, |fabric, port| fabric.edit_port(port, |info| _ = info.set_lid(lid)));
    assert_eq!(merge(&mut world), [world.host_guid("H5")]);
    assert_eq!(world.fabric().topology().port(twin).info.lid(), lid);
}

#[test]
fn a_lesser_master_that_never_steps_down_holds_up_writes_for_sixty_seconds() {
    let mut world = grown_apart();
    let mut rival = Puppet::replace(&mut world, 1, "H4");
    world.join_ring();
    rival.run_for(&mut world, SECOND);
    world.assert_story(0, &["Writing nothing until a second master steps down: the MASTER manager"]);
    let sets = world.sets_so_far();
    rival.run_for(&mut world, 58 * SECOND);
    assert_eq!((world.sets_so_far(), rival.handovers()), (sets, 0));
    rival.run_for(&mut world, 3 * SECOND);
    world.assert_count(0, "ERR 8302", 1);
    world.assert_up_under(0);
}

#[test]
fn all_hosts_register_again_when_a_known_port_has_been_master_under_the_lid_of_ours() {
    let mut world = World::running();
    let our_lid = world.info("H0", 1).lid();
    let mut rival = Puppet::start(&world, "H30", 0, SmState::Standby);
    rival.run_for(&mut world, SECOND);
    world.fabric().take_reregistrations();
    let port = world.port("H30", 1);
    world.fabric().edit_port(port, |info| _ = info.set_lid(our_lid));
    world.reconfigure(0, priority(1));
    rival.run_for(&mut world, SECOND);
    world.assert_up_under(0);
    let bystander = world.port("H9", 1);
    assert!(world.fabric().take_reregistrations().contains(&bystander));
}

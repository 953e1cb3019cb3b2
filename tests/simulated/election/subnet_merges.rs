//! Two subnets merge, and one of their two masters steps down.

use std::collections::BTreeSet;

use weft_mad::{AttributeId, Guid, SmState};
use weft_sim::{Behaviour, Simulator};

use super::fake_sm::FakeSm;
use super::ring;
use crate::harness::{SECOND, World, with_priority};

/// The HCAs in H4's half of the ring.
const FAR_HOSTS: [&str; 4] = ["H2", "H3", "H4", "H5"];

/// The halves of the ring start apart. H0 is the better master, and H4 the other. Each has assigned LIDs 1 to 6.
pub(crate) fn two_separate_subnets() -> World {
    let world = ring();
    world.split_ring();
    let world = start_both(world);
    assert_eq!(world.lids().into_values().collect::<BTreeSet<_>>().len(), 6);
    assert_eq!(world.sm_states(), [SmState::Master; 2]);
    world
}

/// The same two masters, but the ring came up as one subnet before it was split.
pub(crate) fn one_subnet_split_in_two() -> World {
    split(start_both(ring()))
}

fn start_both(mut world: World) -> World {
    world.start("H0", with_priority(13));
    world.start("H4", with_priority(5));
    world.run_for(2 * SECOND);
    world
}

fn split(mut world: World) -> World {
    world.split_ring();
    world.run_for(2 * SECOND);
    for index in 0..2 {
        world.assert_up_under(index);
    }
    world
}

/// Joins the halves of the ring, and returns the ports whose LID has changed.
fn merge(world: &mut World) -> Vec<Guid> {
    let before = world.lids();
    world.fabric().take_reregistrations();
    world.join_ring();
    world.run_for(SECOND);
    world.assert_sole_master(0);
    world.lids().into_iter().filter(|(guid, lid)| before[guid] != *lid).map(|(guid, _)| guid).collect()
}

#[track_caller]
pub(crate) fn assert_far_hosts_were_told_to_register(world: &World) {
    let reregistered = world.fabric().take_reregistrations();
    let missed: Vec<_> = FAR_HOSTS.into_iter().filter(|host| !reregistered.contains(&world.port(host, 1))).collect();
    assert_eq!(missed, [""; 0], "{}", world.all_logs());
}

#[test]
fn two_subnets_that_are_joined_end_with_the_better_master() {
    let mut world = ring();
    world.split_ring();
    world.start("H0", with_priority(13));
    world.start("H4", with_priority(5));
    world.run_for(SECOND);
    assert_eq!(world.sm_states(), [SmState::Master; 2]);
    world.with_port("S0", 3, Simulator::plug);
    world.run_for(15 * SECOND);
    assert_eq!(world.sm_states(), [SmState::Master, SmState::Standby]);
    world.assert_up(&[]);
}

#[test]
fn a_subnet_that_joins_is_not_written_to_while_its_master_cannot_be_read() {
    let mut world = ring();
    world.split_ring();
    world.start("H4", with_priority(1));
    world.start("H0", with_priority(13));
    world.run_for(SECOND);
    let lids = world.lids();
    world.sms[1].is_paused = true;
    world.set_behaviour("H0", Behaviour::Ignores(AttributeId::PortInfo));
    world.with_port("S0", 3, Simulator::plug);
    world.run_for(SECOND);
    world.set_behaviour("H0", Behaviour::Normal);
    world.run_for(20 * SECOND);
    assert_eq!(world.lids(), lids);
}

#[test]
fn a_split_that_heals_changes_no_lid_and_the_lesser_master_says_why_it_yields() {
    let mut world = one_subnet_split_in_two();
    world.sms[1].log.clear();
    assert_eq!(merge(&mut world), []);
    assert_far_hosts_were_told_to_register(&world);
    world.assert_state_reason(1, "STANDBY", r#"priority 13 on "H0" port 1: of two masters, it is the better"#);
}

#[test]
fn of_two_ports_with_one_lid_only_that_of_the_lesser_master_changes() {
    let mut world = two_separate_subnets();
    let changed = merge(&mut world);
    assert_eq!(changed.len(), 6);
    assert!(FAR_HOSTS.iter().all(|host| changed.contains(&world.hca_guid(host))), "{changed:?}");
    assert_far_hosts_were_told_to_register(&world);
}

#[test]
fn one_conflict_costs_one_change() {
    let world = ring();
    for host in ["H1", "H5"] {
        world.with_node(host, Simulator::power_off);
    }
    let mut world = split(start_both(world));
    for host in ["H1", "H5"] {
        world.with_node(host, Simulator::power_on);
    }
    world.run_for(SECOND);
    // The second master may know fewer of the absent ports, and so choose another LID.
    let twin = world.port("H1", 1);
    let lid = world.port_info("H1", 1).lid();
    world.edit_port("H5", 1, |info| _ = info.set_lid(lid));
    assert_eq!(merge(&mut world), [world.hca_guid("H5")]);
    assert_eq!(world.fabric().topology().port(twin).info.lid(), lid);
}

#[test]
fn a_lesser_master_that_never_steps_down_holds_up_writes_for_sixty_seconds() {
    let mut world = one_subnet_split_in_two();
    let mut other_master = FakeSm::replace(&mut world, 1, "H4");
    world.join_ring();
    other_master.run_for(&mut world, SECOND);
    world.assert_logged_in_order(0, &["Writing nothing until a second master steps down: the MASTER SM"]);
    let sets = world.sets_so_far();
    other_master.run_for(&mut world, 58 * SECOND);
    assert_eq!((world.sets_so_far(), other_master.handovers()), (sets, 0));
    other_master.run_for(&mut world, 3 * SECOND);
    world.assert_log_count(0, "ERR 8302", 1);
    world.assert_up_under(0);
}

#[test]
fn all_hosts_register_again_when_a_known_port_has_been_master_under_the_lid_of_ours() {
    let mut world = World::running();
    let our_lid = world.port_info("H0", 1).lid();
    let mut other_master = FakeSm::start(&world, "H30", 0, SmState::Standby);
    other_master.run_for(&mut world, SECOND);
    world.fabric().take_reregistrations();
    let port = world.port("H30", 1);
    world.fabric().edit_port(port, |info| _ = info.set_lid(our_lid));
    world.reconfigure(0, with_priority(1));
    other_master.run_for(&mut world, SECOND);
    world.assert_up_under(0);
    let bystander = world.port("H9", 1);
    assert!(world.fabric().take_reregistrations().contains(&bystander));
}

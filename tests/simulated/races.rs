//! Events that happen in the middle of a sweep.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use weft_config::Settings;
use weft_fabric::{NodeId, shapes};
use weft_mad::{AttributeId, Lid, Method, PortInfo, PortNum, PortState};
use weft_sim::{Faults, Simulator, Verdict};

use crate::harness::{AT_ONCE, SECOND, World};

/// Reboots `switch` just before the `nth` SMP that it gets from now on. Returns the count of those SMPs.
fn reboot_at(world: &World, switch: NodeId, nth: usize) -> Arc<AtomicUsize> {
    let seen = Arc::new(AtomicUsize::new(0));
    let counter = seen.clone();
    world.fabric().set_tap(move |delivery| {
        let is_due = delivery.at.node == switch && counter.fetch_add(1, Ordering::Relaxed) == nth;
        if is_due { Verdict::RebootFirst } else { Verdict::Deliver }
    });
    seen
}

/// Whether the switch would drop or misroute a packet that one of its Active ports lets in.
fn is_active_without_routes(world: &World, switch: NodeId) -> bool {
    let fabric = world.fabric();
    let topology = fabric.topology();
    let is_active = topology.links_of(switch).any(|(port, _)| topology.port(port).info.state() == PortState::Active);
    let has_route = |lid| {
        let egress = fabric.lft_entry(switch, Lid(lid));
        egress == PortNum::MANAGEMENT
            || topology.node(switch).has_port(egress) && topology.peer(switch.port(egress)).is_some()
    };
    is_active && !(1..=topology.end_ports().count() as u16).all(has_route)
}

#[test]
fn a_switch_that_reboots_at_any_point_of_a_sweep_is_reprogrammed_before_it_goes_active() {
    for (name, is_restart) in [("S2", false), ("S20", false), ("S2", true)] {
        for nth in 0.. {
            // The switch's LFT has two blocks, so a reboot can fall between them.
            let mut world = World::new(shapes::fat_tree3(6), 1);
            if is_restart {
                world.start("H30", Settings::default());
                world.expect_up(SECOND, &[]);
                world.kill(0);
            }
            world.fabric().set_faults(Faults { trap_loss: 1.0, ..Faults::default() });
            let switch = world.node(name);
            let seen = reboot_at(&world, switch, nth);
            world.start("H0", Settings::default());
            let went_wrong = world.run_until(25 * SECOND, |world| is_active_without_routes(world, switch));
            assert!(!went_wrong, "{name} rebooted at SMP {nth}: {:#?}", world.log().lines());
            world.fabric().set_tap(|_| Verdict::Deliver);
            world.run_for(25 * SECOND);
            world.assert_up(&[]);
            if seen.load(Ordering::Relaxed) <= nth {
                assert!(nth > 20);
                break;
            }
        }
    }
}

/// The switch's tables are read before the Set that names the new master, and that Set gives a rebooted switch its LID
/// back.
#[test]
fn a_reboot_during_a_takeover_is_not_hidden_by_the_new_address_and_the_new_top() {
    for nth in 0.. {
        let mut world = World::small();
        world.with_node("H31", Simulator::power_off);
        world.start("H30", Settings::default());
        world.expect_up(SECOND, &[]);
        world.kill(0);
        world.with_node("H31", Simulator::power_on);
        world.fabric().set_faults(Faults { trap_loss: 1.0, ..Faults::default() });
        let seen = reboot_at(&world, world.node("S2"), nth);
        world.start("H0", Settings::default());
        world.run_for(5 * SECOND);
        world.fabric().set_tap(|_| Verdict::Deliver);
        world.run_for(12 * SECOND);
        assert_eq!((world.check_up(&[]), world.log().count("is not as we wrote it")), (Ok(()), 0), "at SMP {nth}");
        if seen.load(Ordering::Relaxed) <= nth {
            break;
        }
    }
}

#[test]
fn a_lid_written_without_an_answer_is_read_again_and_never_left_duplicated() {
    for verdict in [Verdict::DropRequest, Verdict::DropResponse] {
        let mut world = World::running();
        let host = world.node("H9");
        let stale = world.port_info("H5", 1).lid();
        let mut drops = 4;
        let reads_after = Arc::new(AtomicUsize::new(0));
        let reads = reads_after.clone();
        world.fabric().set_tap(move |delivery| {
            let header = delivery.smp.header();
            match (delivery.at.node == host && header.attribute() == AttributeId::PortInfo, header.method(), drops) {
                (true, Method::Set, 1..) => {
                    drops -= 1;
                    return verdict;
                }
                (true, Method::Set, 0) => assert!(reads.load(Ordering::Relaxed) > 0, "written again without a read"),
                (true, _, 0) => _ = reads.fetch_add(1, Ordering::Relaxed),
                _ => {}
            }
            Verdict::Deliver
        });
        world.with_node("H9", Simulator::reboot);
        world.edit_port("H9", 1, |info: &mut PortInfo| _ = info.set_lid(stale));
        let is_active_and_stale = |info: PortInfo| info.state() == PortState::Active && info.lid() == stale;
        assert!(!world.run_until(SECOND, |world| is_active_and_stale(world.port_info("H9", 1))));
        world.assert_up(&[]);
        assert!(reads_after.load(Ordering::Relaxed) > 0);
    }
}

#[test]
fn a_spine_that_dies_under_the_table_writes_costs_seconds_and_not_a_timeout_for_each() {
    let mut world = World::new(shapes::fat_tree3(12), 1);
    world.start("H0", Settings::default());
    assert!(world.run_until(SECOND, |world| world.fabric().counters().lft_writes > 100));
    let first_uplink = world.port("S0", 7);
    let spine = world.fabric().topology().peer(first_uplink).unwrap().node;
    world.fabric().power_off(spine);
    world.expect_up(8 * SECOND, &[]);
}

#[test]
fn a_port_that_flaps_without_pause_does_not_starve_its_neighbours() {
    let mut world = World::running();
    world.with_node("H9", Simulator::reboot);
    for _ in 0..1000 {
        world.with_node("H8", Simulator::reboot);
        world.run_for(AT_ONCE / 1000);
    }
    assert_eq!(world.port_info("H9", 1).state(), PortState::Active);
    world.run_for(5 * SECOND);
    world.assert_up(&[]);
}

#[test]
fn a_host_that_reboots_during_a_takeover_is_active_by_subnet_up() {
    let mut world = World::running();
    world.kill(0);
    world.start("H30", Settings::default());
    assert!(world.run_until(SECOND, |world| world.log().count("Entering MASTER state") == 1));
    world.fabric().set_faults(Faults { trap_loss: 1.0, ..Faults::default() });
    world.with_node("H9", Simulator::reboot);
    world.expect_up(AT_ONCE, &[]);
}

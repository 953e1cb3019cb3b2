//! Fabrics that exceed InfiniBand's limits, or the capacity of their switches' LFTs.

use weft_config::Settings;
use weft_fabric::shapes;
use weft_mad::{Lmc, PortState};
use weft_sim::Simulator;

use crate::harness::{SECOND, World};

fn limit_lft(world: &World, name: &str, entries: u16) {
    world.edit_node(name, |node| _ = node.switch_info.set_linear_fdb_cap(entries));
}

fn active_hosts(world: &World, hosts: usize) -> usize {
    (0..hosts).filter(|host| world.port_info(&format!("H{host}"), 1).state() == PortState::Active).count()
}

#[test]
fn what_is_beyond_63_hops_is_marked_failed() {
    for cut_while_running in [false, true] {
        let mut world = World::new(shapes::torus(&[70], 1), 1);
        world.start("H0", Settings::default());
        if cut_while_running {
            world.expect_up(SECOND, &[]);
        }
        world.with_port("S0", 3, Simulator::unplug);
        world.run_for(100 * SECOND);
        // S62 is the 63rd hop, so nothing behind it can be reached.
        world.assert_up(&["S63", "H62"]);
        assert_eq!(
            world.log().count("is beyond the 63 hops that a directed route can take"),
            2,
            "{:#?}",
            world.log().lines()
        );
    }
}

#[test]
fn a_switch_whose_lft_is_too_small_is_marked_failed_and_limits_no_other() {
    let mut world = World::small();
    limit_lft(&world, "S9", 16);
    world.start("H0", Settings::default());
    world.expect_up(SECOND, &["S9"]);
    assert_eq!(world.log().count("forwards LIDs only up to 15, and the subnet needs 44"), 8);
}

#[test]
fn ports_beyond_the_capacity_of_the_lfts_get_no_lid() {
    let mut world = World::small();
    for switch in 0..12 {
        limit_lft(&world, &format!("S{switch}"), 40);
    }
    world.start("H0", Settings::default());
    world.run_for(1000 * SECOND);
    assert_eq!((active_hosts(&world, 32), world.log().count("SUBNET UP")), (27, 1));
    assert_eq!(world.log().count("can get no LID: all up to the limit of 39 are in use"), 5);
}

#[test]
#[ignore = "slow"]
fn ports_beyond_49151_lids_get_no_lid() {
    let mut world = World::new(shapes::torus(&[2], 200), 1);
    world.start("H0", Settings { lmc: Some(Lmc(7)), ..Settings::default() });
    world.run_for(10 * SECOND);
    // The switches have the first 128 LIDs to themselves.
    assert_eq!((active_hosts(&world, 400), world.log().count("SUBNET UP")), (383, 1));
    assert_eq!(world.log().count("all up to the limit of 49151 are in use"), 17);
}

//! How many SMPs a start or an event takes.

use std::collections::BTreeMap;

use weft_config::Settings;
use weft_fabric::shapes;
use weft_mad::PortState;
use weft_sim::Simulator;

use crate::harness::{AT_ONCE, SECOND, World};

type Tally = BTreeMap<String, usize>;

/// Counts the SMPs that reach a node during `work`, by method and attribute.
fn tally(world: &mut World, work: impl FnOnce(&mut World)) -> Tally {
    let smps = world.record_smps();
    work(world);
    let mut tally = Tally::new();
    for smp in smps.lock().iter() {
        *tally.entry(format!("{:?} {:?}", smp.method, smp.attribute)).or_default() += 1;
    }
    tally
}

fn start(world: &mut World) {
    world.start("H0", Settings::default());
    world.expect_up(SECOND, &[]);
    world.run_for(AT_ONCE);
}

fn running(radix: u8) -> World {
    let mut world = World::new(shapes::fat_tree3(radix), 1);
    start(&mut world);
    // A trap that was raised before there were routes is sent again after a second.
    world.run_for(2 * SECOND);
    world
}

fn tally_of<const N: usize>(counts: [(&str, usize); N]) -> Tally {
    counts.into_iter().map(|(kind, count)| (kind.into(), count)).collect()
}

/// The small constants in the sums are further reads of the SM's own port.
#[test]
fn a_start_sends_no_more_than_the_fabric_calls_for() {
    for radix in [4, 8] {
        let mut world = World::new(shapes::fat_tree3(radix), 1);
        let radix = usize::from(radix);
        let switches = 5 * radix.pow(2) / 4;
        let hosts = radix.pow(3) / 4;
        let isls = radix.pow(3) / 2;
        let nodes = switches + hosts;
        let ports = switches * (radix + 1) + hosts;
        let blocks = switches * (nodes / 64 + 1);
        // An ISL is probed from both ends, unless a switch is first found through it.
        let probes = hosts + 2 * isls - (switches - 1);
        // One block on each switch and on each port that faces an HCA, and four on an HCA.
        let pkey_blocks = switches + 5 * hosts;

        let cold = tally_of([
            ("Get NodeInfo", probes + 4),
            ("Get NodeDescription", nodes),
            // Each port 0 is read again for its extended speeds, and for a reboot before its links go Active.
            ("Get PortInfo", ports + 2 * switches + 3),
            // On discovery, before MulticastFDBTop is written, for the reboot check, and once traps reach the SM.
            ("Get SwitchInfo", 4 * switches),
            ("Get PKeyTable", pkey_blocks),
            // Parameters, Armed and Active at both ends of each link, and the switches' addresses.
            ("Set PortInfo", 3 * 2 * (hosts + isls) + switches),
            // PortStateChange, LinearFDBTop and MulticastFDBTop.
            ("Set SwitchInfo", 3 * switches),
            ("Set LinearForwardingTable", blocks),
            ("Set MulticastForwardingTable", switches),
        ]);
        assert_eq!(tally(&mut world, start), cold);

        world.run_for(2 * SECOND);
        world.kill(0);
        let restart = tally_of([
            ("Get NodeInfo", probes + 5),
            ("Get NodeDescription", nodes + 1),
            ("Get PortInfo", ports + switches + 3),
            ("Get SwitchInfo", 2 * switches),
            ("Get PKeyTable", pkey_blocks + 5),
            ("Get LinearForwardingTable", blocks),
            ("Get MulticastForwardingTable", switches),
            // ClientReregister.
            ("Set PortInfo", hosts),
        ]);
        assert_eq!(tally(&mut world, start), restart);
    }
}

#[test]
fn a_reboot_costs_two_scans_of_its_own_switch_on_any_fabric() {
    for radix in [4, 8, 12] {
        let reboot = tally(&mut running(radix), |world| {
            for event in [Simulator::power_off, Simulator::power_on] {
                world.with_node("H9", event);
                world.expect_up(AT_ONCE, &[]);
            }
        });
        assert_eq!(reboot.values().sum::<usize>(), 2 * usize::from(radix) + 25, "{reboot:?}");
    }
}

#[test]
fn a_lost_isl_costs_a_scan_of_each_end_and_the_lft_blocks_that_change() {
    for radix in [4, 8, 12] {
        let mut world = running(radix);
        let tables = |world: &World| world.sms[0].runtime.snapshot.borrow().as_ref().unwrap().lfts.clone();
        let before = tables(&world);
        let mut loss = tally(&mut world, |world| {
            world.with_port("S5", radix, Simulator::unplug);
            world.expect_up(2 * SECOND, &[]);
        });
        let after = tables(&world);
        let radix = usize::from(radix);
        let changed = after.blocks().flat_map(|block| after.differences(&before, block)).count();
        // A block is written again if one of its entries had to wait for a later round.
        let written = loss.remove("Set LinearForwardingTable").unwrap();
        assert!((changed..=2 * changed).contains(&written), "{written} writes for {changed} blocks");
        let expected = tally_of([
            ("Get NodeInfo", 2),
            ("Get PortInfo", 2 * (radix + 1)),
            // The far switch's neighbours are read, since they would show it if that switch had died.
            ("Get SwitchInfo", radix / 2 + 1),
            ("Set SwitchInfo", 2),
        ]);
        assert_eq!(loss, expected);
    }
}

#[test]
fn the_first_routes_are_computed_once_and_before_the_ports_are_written() {
    let mut world = World::small();
    world.start("H0", Settings::default());
    assert!(world.run_until(SECOND, |world| world.sms[0].runtime.routing_jobs.get() > 0));
    assert!(!world.lids().values().any(|lid| lid.is_unicast()));
    world.expect_up(AT_ONCE, &[]);
    assert_eq!(world.sms[0].runtime.routing_jobs.get(), 1);
}

#[test]
fn events_that_come_together_share_a_pass_and_wait_for_no_timer() {
    let mut world = World::running();
    world.run_for(2 * SECOND);
    let start = world.now();
    let published = world.sms[0].runtime.subnet_up_count.get();
    for host in 4..32 {
        world.with_node(&format!("H{host}"), Simulator::reboot);
    }
    assert!(world.run_until(AT_ONCE / 10, |world| world.check_up(&[]).is_ok()), "after {:?}", world.now() - start);
    world.run_for(SECOND);
    let passes = world.sms[0].runtime.subnet_up_count.get() - published;
    assert!(passes <= 2, "{passes} passes");
}

#[test]
fn a_lost_isl_is_routed_around_while_every_leaf_keeps_sending_traps() {
    let mut world = World::running();
    let leaf = world.node("S2");
    let lids = world.lids();
    let uses_isl = |world: &World| lids.values().any(|&lid| world.fabric().lft_entry(leaf, lid).0 == 8);
    assert!(uses_isl(&world));
    for round in 0..300 {
        for leaf in 0..8 {
            world.with_node(&format!("H{}", 4 * leaf + 3), Simulator::reboot);
        }
        if round == 10 {
            world.with_port("S2", 8, Simulator::unplug);
            world.with_node("H9", Simulator::reboot);
        }
        world.run_for(AT_ONCE / 1000);
    }
    assert_eq!((uses_isl(&world), world.port_info("H9", 1).state()), (false, PortState::Active));
    world.run_for(5 * SECOND);
    world.assert_up(&[]);
}

//! No credit loop forms while routes move off an ISL or back, in whatever order the writes land.

use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64;
use weft_config::Settings;
use weft_fabric::{PortRef, Topology, shapes};
use weft_mad::{AttributeId, Method, PortNum};
use weft_sim::Verdict;
use weft_sm::drains::DrainAction;
use weft_subnet::excluded::{IslUsage, find_switch_port};

use super::{joined, switch_tables};
use crate::harness::{World, isl_ends, reordering, sharded_test};

/// Checks for a credit loop after each Set. Returns whether all routes between hosts stayed complete throughout.
#[track_caller]
fn watch(world: &mut World, action: DrainAction, port: PortRef) -> bool {
    let mut sets = 0;
    let mut is_lossless = true;
    _ = world.request_drain(action, port, true, |world| {
        let fabric = world.fabric();
        if fabric.counters().sets != sets {
            sets = fabric.counters().sets;
            assert!(!switch_tables::has_credit_loop(&fabric), "{:#?}", world.log().lines());
            is_lossless &= switch_tables::egress_ports_between_hosts(&fabric).is_some();
        }
    });
    is_lossless
}

/// Drains and undrains at random. Returns how many of those steps broke a route between hosts for a moment.
fn drain_at_random(topology: Topology, seed: u64) -> usize {
    let switches = Vec::from_iter(topology.switches().map(|(id, _)| id.port(PortNum::MANAGEMENT)));
    let isls = Vec::from_iter(isl_ends(&topology).into_iter().map(|(near, _)| near));
    let (mut world, hosts) = joined(topology, seed, Settings::default());
    let mut random = Pcg64::seed_from_u64(seed);
    world.fabric().set_faults(reordering(0.02));
    let mut drained = Vec::new();
    let mut lossy = 0;
    for _ in 0..8 {
        let (action, port) = if !drained.is_empty() && random.random_bool(0.3) {
            (DrainAction::Undrain, drained.swap_remove(random.random_range(0..drained.len())))
        } else {
            let candidates = if random.random_bool(0.3) { &switches } else { &isls };
            let port = *candidates.choose(&mut random).unwrap();
            drained.push(port);
            (DrainAction::Drain, port)
        };
        lossy += usize::from(!watch(&mut world, action, port));
        world.assert_all_reachable(&hosts);
        let excluded = world.excluded_links();
        let fabric = world.fabric();
        let egress_ports = switch_tables::egress_ports_between_hosts(&fabric).unwrap();
        for isl in &excluded.isls {
            let ends = isl.ends.map(|end| find_switch_port(fabric.topology(), end).unwrap());
            assert!(ends.iter().all(|end| !egress_ports.contains(end)), "seed {seed}: {isl:?}");
            assert_eq!(
                switch_tables::is_in_tables(&fabric, ends[0]),
                isl.usage == IslUsage::Management,
                "seed {seed}: {isl:?}"
            );
        }
    }
    lossy
}

fn on_any_fabric(seed: u64) -> Result<(), String> {
    let topology = match seed % 5 {
        0 => shapes::torus(&[7], 1),
        1 => shapes::torus(&[4, 3], 1),
        2 => shapes::fat_tree3(4),
        3 => shapes::irregular(10, 1, seed),
        _ => shapes::fat_tree2(6),
    };
    match drain_at_random(topology, seed) {
        0 => Ok(()),
        steps => Err(format!("{steps} drains or undrains broke a route")),
    }
}

sharded_test!(no_loop_forms_and_no_route_between_hosts_is_ever_broken, 20, on_any_fabric);

#[test]
fn a_step_that_fails_half_way_is_taken_up_again() {
    for nth in 0..10 {
        let (mut world, hosts) = joined(shapes::torus(&[7], 1), nth, Settings::default());
        world.fabric().set_faults(reordering(0.0));
        // The switch that gets the nth write ignores its LFT and MFT Sets until the SM reads its PortInfo.
        let mut writes = 0..;
        let mut victim = None;
        world.fabric().set_tap(move |delivery| {
            let header = delivery.smp.header();
            let switch = Some(delivery.at.node);
            match (header.attribute(), header.method()) {
                (AttributeId::LinearForwardingTable | AttributeId::MulticastForwardingTable, Method::Set)
                    if writes.next() == Some(nth) || victim == switch =>
                {
                    victim = switch;
                    return [Verdict::DropRequest, Verdict::DropResponse][nth as usize % 2];
                }
                (AttributeId::PortInfo, Method::Get) if victim == switch => victim = None,
                _ => {}
            }
            Verdict::Deliver
        });
        let port = world.port("S1", 2);
        watch(&mut world, DrainAction::Drain, port);
        world.assert_all_reachable(&hosts);
        assert!(!world.routes_use_link("S1", 2));
    }
}

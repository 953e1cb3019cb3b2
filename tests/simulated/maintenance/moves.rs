//! No credit loop forms while routes move off a trunk or back, in whatever order the writes land.

use std::time::Duration;

use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64;
use weft_config::Settings;
use weft_fabric::{PortRef, Topology, shapes};
use weft_mad::{AttributeId, Method, PortNum};
use weft_sim::{Faults, Verdict};
use weft_sm::kept_out::Action;
use weft_subnet::kept_out::{Usage, find_port};

use super::{busy, traffic};
use crate::chaos::try_each_seed;
use crate::world::World;

/// Every SMP takes a time of its own, so they overtake each other and land one by one.
fn disorder(loss: f64) -> Faults {
    Faults { loss, delay: 1.0, max_delay: Duration::from_millis(5), ..Faults::default() }
}

/// Looks after each write. Returns whether every route between hosts arrived all the while.
#[track_caller]
fn watch(world: &mut World, action: Action, port: PortRef) -> bool {
    let (mut sets, mut is_lossless) = (0, true);
    _ = world.order(action, port, |world| {
        let fabric = world.fabric();
        if std::mem::replace(&mut sets, fabric.counters().sets) != fabric.counters().sets {
            assert!(!traffic::has_credit_loop(&fabric), "{:#?}", world.log().lines());
            is_lossless &= traffic::exits_of_hosts(&fabric).is_some();
        }
    });
    is_lossless
}

/// Returns how many of its orders let packets between hosts be dropped.
fn drain_at_random(topology: Topology, seed: u64) -> usize {
    let switches = Vec::from_iter(topology.switches().map(|(id, _)| id.port(PortNum::MANAGEMENT)));
    let is_trunk = |(near, far): &(PortRef, PortRef)| [near, far].iter().all(|it| topology.node(it.node).is_switch());
    let trunks = Vec::from_iter(topology.links().filter(is_trunk).map(|(near, _)| near));
    let ((mut world, hosts), mut random) = (busy(topology, seed, Settings::default()), Pcg64::seed_from_u64(seed));
    world.fabric().set_faults(disorder(0.02));
    let (mut drained, mut lossy) = (Vec::new(), 0);
    for _ in 0..8 {
        let (action, port) = if !drained.is_empty() && random.random_bool(0.3) {
            (Action::Undrain, drained.swap_remove(random.random_range(0..drained.len())))
        } else {
            drained.extend(if random.random_bool(0.3) { &switches } else { &trunks }.choose(&mut random));
            (Action::Drain, drained[drained.len() - 1])
        };
        lossy += usize::from(!watch(&mut world, action, port));
        world.assert_whole(&hosts);
        let (kept_out, fabric) = (world.kept_out(), world.fabric());
        let exits = traffic::exits_of_hosts(&fabric).unwrap();
        for trunk in &kept_out.trunks {
            let ends = trunk.ends.map(|end| find_port(fabric.topology(), end).unwrap());
            assert!(ends.iter().all(|end| !exits.contains(end)), "seed {seed}: {trunk:?}");
            assert_eq!(traffic::is_named(&fabric, ends[0]), trunk.usage == Usage::Management, "seed {seed}: {trunk:?}");
        }
    }
    lossy
}

#[test]
fn on_a_tree_of_two_tiers_no_loop_forms_and_no_route_between_hosts_is_ever_broken() {
    try_each_seed(4, |seed| match drain_at_random(shapes::fat_tree2(6), seed) {
        0 => Ok(()),
        orders => Err(format!("{orders} orders broke a route")),
    });
}

#[test]
fn on_other_fabrics_no_loop_forms() {
    try_each_seed(12, |seed| {
        let topology = match seed % 4 {
            0 => shapes::torus(&[7], 1),
            1 => shapes::torus(&[4, 3], 1),
            2 => shapes::fat_tree3(4),
            _ => shapes::irregular(10, 1, seed),
        };
        drain_at_random(topology, seed);
        Ok(())
    });
}

#[test]
fn a_step_that_fails_half_way_is_taken_up_again() {
    for nth in 0..10 {
        let (mut world, hosts) = busy(shapes::torus(&[7], 1), nth, Settings::default());
        world.fabric().set_faults(disorder(0.0));
        // The switch that gets the nth write ignores that table until it is looked at.
        let (mut writes, mut victim) = (0.., None);
        world.fabric().set_tap(move |delivery| {
            let (header, switch) = (delivery.smp.header(), Some(delivery.at.node));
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
        watch(&mut world, Action::Drain, port);
        world.assert_whole(&hosts);
        assert!(!world.uses("S1", 2));
    }
}

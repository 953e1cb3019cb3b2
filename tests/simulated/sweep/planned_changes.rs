//! Routes that work change only in steps that lose no packet, unless the operator accepts the loss.

use std::time::Duration;

use weft_fabric::{Topology, shapes};
use weft_mad::PortNum;
use weft_routing::{Engine, Options};
use weft_sim::Simulator;
use weft_sm::{Configuration, RerouteRefusal, SweepRequest};

use super::{active_hosts, pairs, route};
use crate::excluded_links::switch_tables::{has_credit_loop, is_in_tables, lft_entries};
use crate::harness::ipoib::IpoibHosts;
use crate::harness::{AT_ONCE, SECOND, World, isl_ends, reordering};

const LOSS_WARNING: &str = "Packets may be lost while the routes change";

impl World {
    /// Runs for `duration`, and checks after each Set for a broken route between hosts and for a credit loop.
    #[track_caller]
    pub(super) fn run_without_loss(&mut self, duration: Duration) {
        let mut sets = None;
        self.run_until(duration, |world| {
            if sets.replace(world.sets_so_far()) != sets {
                world.assert_unicast_works();
                assert!(!has_credit_loop(&world.fabric()), "{:#?}", world.log().lines());
            }
            false
        });
        self.assert_up(&[]);
    }

    pub(crate) fn rooted_at(&self, root: &str) -> Configuration {
        let root = self.node(root);
        let roots = vec![self.fabric().topology().node(root).guid()];
        Configuration { routing: Options { roots, ..Options::with_engine(Engine::UpDown) }, ..Configuration::default() }
    }

    fn reroute_refusal(&self) -> Option<RerouteRefusal> {
        self.sms[0].overview(self.now()).sweeps.last_requested.unwrap().reroute_refusal
    }
}

fn fabrics() -> [Topology; 3] {
    [shapes::torus(&[7], 1), shapes::torus(&[4, 4], 1), shapes::dragonfly(3, 1, 1)]
}

/// The hosts have joined the broadcast group, and SMPs overtake each other.
fn rooted_at_s0(topology: Topology) -> (World, IpoibHosts) {
    let mut world = World::new(topology, 1);
    world.start_with("H0", world.rooted_at("S0"));
    let mut hosts = IpoibHosts::everywhere(&world, |_| Vec::new());
    hosts.run_for(&mut world, 2 * SECOND, AT_ONCE);
    world.fabric().set_faults(reordering(0.0));
    (world, hosts)
}

fn fresh_entries(topology: Topology, configuration: impl Fn(&World) -> Configuration) -> Vec<PortNum> {
    let mut world = World::new(topology, 1);
    world.bring_up(configuration(&world));
    lft_entries(&world.fabric())
}

#[test]
fn found_routes_that_break_the_engines_rule_stay_until_a_reroute_that_loses_no_packet() {
    for topology in fabrics() {
        let (mut world, mut hosts) = rooted_at_s0(topology.clone());
        let found = lft_entries(&world.fabric());
        world.kill(0);
        world.start_with("H0", world.rooted_at("S5"));
        hosts.run_for(&mut world, 10 * SECOND, AT_ONCE);
        assert!(lft_entries(&world.fabric()) == found);
        world.assert_log_count(0, "Some routes in use are not those that updn allows", 1);

        world.ask_for_sweep(SweepRequest::Reroute);
        world.run_without_loss(5 * SECOND);
        assert_eq!((world.reroute_refusal(), world.log().count(LOSS_WARNING)), (None, 0));
        assert!(lft_entries(&world.fabric()) == fresh_entries(topology, |world| world.rooted_at("S5")));
        hosts.assert_multicast_works(&world);
    }
}

#[test]
fn a_reload_with_another_engine_loses_no_packet() {
    for topology in fabrics() {
        let (mut world, hosts) = rooted_at_s0(topology.clone());
        world.reload(Configuration::default());
        world.run_without_loss(5 * SECOND);
        assert!(lft_entries(&world.fabric()) == fresh_entries(topology, |_| Configuration::default()));
        assert_eq!(world.log().count(LOSS_WARNING), 0);
        hosts.assert_multicast_works(&world);
    }
}

#[test]
fn a_new_isl_gets_routes_without_a_lost_packet() {
    for (topology, engine) in fabrics().into_iter().flat_map(|it| [(it.clone(), Engine::Auto), (it, Engine::UpDown)]) {
        let (new, _) = isl_ends(&topology)[0];
        let mut world = World::new(topology, 1);
        world.fabric().unplug(new);
        world.bring_up(Configuration { routing: Options::with_engine(engine), ..Configuration::default() });
        IpoibHosts::everywhere(&world, |_| Vec::new()).run_for(&mut world, SECOND, AT_ONCE);
        world.fabric().set_faults(reordering(0.0));
        world.fabric().plug(new);
        world.run_without_loss(10 * SECOND);
        assert!(is_in_tables(&world.fabric(), new), "{engine}");
    }
}

#[test]
fn a_host_that_comes_between_two_steps_is_reachable_from_then_on() {
    let mut world = World::new(shapes::torus(&[4, 4], 2), 1);
    world.with_node("H21", Simulator::power_off);
    world.bring_up(world.rooted_at("S0"));
    let writes = world.fabric().counters().lft_writes;
    world.reload(world.rooted_at("S10"));
    assert!(world.run_until(SECOND, |world| world.fabric().counters().lft_writes > writes));
    world.with_node("H21", Simulator::power_on);
    let sweeps = world.sms[0].runtime.subnet_up_count.get();
    assert!(world.run_until(SECOND, |world| world.is_active("H21", 1)));
    assert_eq!(world.sms[0].runtime.subnet_up_count.get(), sweeps);
    world.run_without_loss(SECOND);
}

#[test]
fn routes_with_a_credit_loop_can_be_replaced_without_force() {
    let mut world = World::new(shapes::torus(&[7], 1), 1);
    world.bring_up(Configuration { routing: Options::with_engine(Engine::MinHop), ..Configuration::default() });
    world.ask_for_sweep(SweepRequest::Reroute);
    world.expect_up(SECOND, &[]);
    assert_eq!((world.reroute_refusal(), world.log().count(LOSS_WARNING)), (None, 1));
    world.reload_and_settle(Configuration::default());
    assert!(!has_credit_loop(&world.fabric()));
    assert_eq!(world.log().count(LOSS_WARNING), 2);
}

/// No multicast tree spans a ring with a switch that has no MFT, so the steps have no tree to take detours on.
#[test]
fn a_reroute_that_would_lose_packets_needs_force() {
    let mut refusals = 0;
    for without_mft in 1..8 {
        let mut world = World::new(shapes::torus(&[8], 1), 1);
        world.edit_node(&format!("S{without_mft}"), |node| _ = node.switch_info.set_multicast_fdb_cap(0));
        world.start_with("H0", world.rooted_at("S0"));
        world.run_for(SECOND);
        world.kill(0);
        world.start_with("H0", world.rooted_at("S4"));
        world.run_for(SECOND);
        let found = lft_entries(&world.fabric());
        world.ask_for_sweep(SweepRequest::Reroute);
        world.run_for(SECOND);
        if world.reroute_refusal() == Some(RerouteRefusal::LosesPackets) {
            refusals += 1;
            assert!(lft_entries(&world.fabric()) == found);
            world.ask_for_sweep(SweepRequest::ForcedReroute);
            world.run_for(SECOND);
            assert_eq!((world.reroute_refusal(), world.log().count(LOSS_WARNING)), (None, 1));
        }
        let fabric = world.fabric();
        assert!(lft_entries(&fabric) != found);
        assert!(pairs(&active_hosts(&fabric)).all(|(from, to)| route(&fabric, from, to).is_some()));
    }
    assert!(refusals > 0);
}

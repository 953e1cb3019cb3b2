//! The sweep goes on while the engines route, and watches them.

use weft_fabric::shapes;
use weft_mad::{Lid, SmState};
use weft_routing::{Engine, Options, Progress};
use weft_sim::Simulator;
use weft_sm::{Configuration, SweepRequest};

use super::BROADCAST_MLID;
use crate::excluded_links::switch_tables::{has_credit_loop, is_in_tables};
use crate::harness::sa::SaWorld;
use crate::harness::sa::layout::path;
use crate::harness::sa::messages::path_between;
use crate::harness::{AT_ONCE, SECOND, World, with_priority};

const NEW_HOSTS: [&str; 2] = ["H20", "H41"];

/// A torus with 62 LIDs in use, whose routing is held after a new ISL at port 4 of S5. The `NEW_HOSTS` have never run.
fn routing_for_a_new_isl(engine: Engine) -> SaWorld {
    let mut world = SaWorld::without_sm(shapes::torus(&[4, 4], 3));
    world.with_port("S5", 4, Simulator::unplug);
    for host in NEW_HOSTS {
        world.with_node(host, Simulator::power_off);
    }
    world.bring_up(Configuration { routing: Options::with_engine(engine), ..Configuration::default() });
    plug_and_hold(&mut world, "S5", 4);
    world
}

/// Returns the progress of the job that the new ISL starts.
#[track_caller]
fn plug_and_hold(world: &mut World, switch: &str, number: u8) -> Progress {
    let jobs = world.sms[0].runtime.routing_jobs.get();
    world.sms[0].runtime.hold_routing();
    world.with_port(switch, number, Simulator::plug);
    world.run_for(SECOND);
    assert_eq!(world.sms[0].runtime.routing_jobs.get(), jobs + 1);
    latest_job(world)
}

fn latest_job(world: &World) -> Progress {
    world.sms[0].runtime.control.borrow().progress()
}

fn uses_new_isl(world: &World) -> bool {
    let port = world.port("S5", 4);
    is_in_tables(&world.fabric(), port)
}

#[track_caller]
fn finish_with_sound_routes(world: &mut World) {
    world.sms[0].runtime.finish_routing();
    world.expect_up(SECOND, &[]);
    assert!(uses_new_isl(world) && !has_credit_loop(&world.fabric()));
}

#[test]
fn a_host_that_reboots_is_back_at_once_and_does_not_restart_the_routing() {
    let mut world = routing_for_a_new_isl(Engine::Auto);
    let job = latest_job(&world);
    world.with_node("H30", Simulator::reboot);
    assert!(world.run_until(AT_ONCE, |world| world.is_active("H30", 1)));
    world.assert_unicast_works();
    assert!(!job.is_cancelled() && !uses_new_isl(&world));
    finish_with_sound_routes(&mut world);
}

#[test]
fn new_hosts_borrow_routes_even_in_a_new_lft_block() {
    for engine in [Engine::Auto, Engine::UpDown] {
        let mut world = routing_for_a_new_isl(engine);
        let job = latest_job(&world);
        for (host, lid) in NEW_HOSTS.into_iter().zip([63, 64]) {
            world.with_node(host, Simulator::power_on);
            assert!(world.run_until(AT_ONCE, |world| world.is_active(host, 1)), "{host}");
            assert_eq!(world.port_info(host, 1).lid(), Lid(lid));
            world.assert_unicast_works();
            assert!(!has_credit_loop(&world.fabric()));
            let record = world.query_record(host, path_between(world.gid("H47"), world.gid(host)));
            assert_eq!(record.get(path::DLID), lid.into());
        }
        assert!(!job.is_cancelled());
        finish_with_sound_routes(&mut world);
    }
}

#[test]
fn a_join_is_written() {
    let mut world = routing_for_a_new_isl(Engine::Auto);
    for host in ["H1", "H16", "H46"] {
        world.join_broadcast(host);
    }
    world.assert_multicast_reach("H1", BROADCAST_MLID, &["H16", "H46"]);
    finish_with_sound_routes(&mut world);
    world.assert_multicast_reach("H46", BROADCAST_MLID, &["H1", "H16"]);
}

#[test]
fn a_lost_link_cancels_the_job_and_is_repaired_before_the_new_isl_is_routed() {
    let mut world = routing_for_a_new_isl(Engine::Auto);
    let stale = latest_job(&world);
    world.with_port("S10", 6, Simulator::unplug);
    world.run_for(SECOND);
    assert!(stale.is_cancelled() && !latest_job(&world).is_cancelled());

    world.sms[0].runtime.finish_routing();
    world.sms[0].runtime.hold_routing();
    world.run_for(SECOND);
    world.assert_unicast_works();
    assert!(!uses_new_isl(&world) && !has_credit_loop(&world.fabric()));
    finish_with_sound_routes(&mut world);
}

#[test]
fn under_a_layered_engine_a_new_host_waits_for_its_sls_and_a_known_host_does_not() {
    let mut world = routing_for_a_new_isl(Engine::Dfsssp);
    assert!(world.sms[0].runtime.published.get().unwrap().routes.path_sls.is_layered());
    world.with_node("H20", Simulator::power_on);
    world.with_node("H30", Simulator::reboot);
    assert!(!world.run_until(5 * SECOND, |world| world.is_active("H20", 1)));
    assert!(world.is_active("H30", 1));
    world.assert_unicast_works();
    world.sms[0].runtime.finish_routing();
    world.expect_up(SECOND, &[]);
    assert!(world.is_active("H20", 1));
}

#[test]
fn a_job_that_stops_advancing_is_a_stall_although_the_sweep_is_healthy() {
    let mut world = routing_for_a_new_isl(Engine::Auto);
    assert!(!world.run_until(30 * SECOND, |world| world.sms[0].has_exited));
    world.sms[0].routing_is_stuck = true;
    for _ in 0..2 {
        world.with_node("H30", Simulator::reboot);
        world.run_for(SECOND);
        assert!(world.is_active("H30", 1));
    }
    assert!(world.run_until(9 * SECOND, |world| world.sms[0].has_exited));
    world.assert_log_count(0, "ERR 8301: Stalled: the sweep has made no progress for 10 s while routing", 1);
}

#[test]
fn a_deposed_masters_job_is_cancelled_and_hides_no_stall_in_the_next_term() {
    for is_sweep_stuck in [false, true] {
        let mut world = World::small();
        world.with_port("S5", 5, Simulator::unplug);
        for (host, priority) in [("H0", 9), ("H30", 5)] {
            world.start(host, with_priority(priority));
            world.run_for(2 * SECOND);
        }
        let old_job = plug_and_hold(&mut world, "S5", 5);
        assert!(!old_job.is_cancelled());
        world.sms[0].with_control(|control, now| control.step_aside(None, now)).unwrap();
        world.expect_up_under(1, 2 * SECOND);
        assert!(old_job.is_cancelled());

        world.kill(1);
        world.run_for(5 * SECOND);
        assert_eq!(world.sm_states(), [SmState::Master]);
        if is_sweep_stuck {
            world.sms[0].runtime.finish_routing();
            world.expect_up(SECOND, &[]);
            world.sms[0].sweep_is_stuck = true;
            world.with_node("H20", Simulator::reboot);
        }
        world.sms[0].routing_is_stuck = true;
        let has_exited = world.run_until(12 * SECOND, |world| {
            old_job.advance();
            world.sms[0].has_exited
        });
        assert!(has_exited, "{}", world.all_logs());
        world.assert_log_count(0, "ERR 8301", 1);
    }
}

#[test]
fn hosts_get_paths_while_a_repair_is_being_computed() {
    let mut world = SaWorld::running();
    world.sms[0].runtime.hold_routing();
    for uplink in 5..8 {
        world.with_port("S5", uplink, Simulator::unplug);
    }
    world.run_for(SECOND);
    for host in ["H0", "H1", "H2", "H3"] {
        // The requester is beside the SM, since the lost links would drop the request of H20 itself.
        let record = world.query_record("H1", path_between(world.gid("H20"), world.gid(host)));
        assert_eq!(record.get(path::DLID), world.lid(host));
    }
}

#[test]
fn a_link_that_is_lost_during_a_reroute_is_repaired_first() {
    let mut world = SaWorld::running();
    world.sms[0].runtime.hold_routing();
    world.ask_for_sweep(SweepRequest::Reroute);
    world.run_for(SECOND);
    world.with_port("S5", 5, Simulator::unplug);
    world.run_for(SECOND);
    let jobs = world.sms[0].runtime.routing_jobs.get();
    world.sms[0].runtime.finish_routing();
    world.sms[0].runtime.hold_routing();
    world.run_for(SECOND);
    world.assert_unicast_works();
    assert_eq!(world.sms[0].runtime.routing_jobs.get(), jobs + 1, "the fresh routes follow the repair");
    finish_with_sound_routes(&mut world);
}

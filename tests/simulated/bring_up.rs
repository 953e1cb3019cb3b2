//! Cold starts and restarts.

use std::time::Duration;

use weft_config::{Settings, SmpWindow};
use weft_fabric::shapes::{self, Builder};
use weft_mad::*;
use weft_routing::{Engine, Options};
use weft_sim::{Faults, Simulator, Verdict};
use weft_sm::Configuration;

use crate::harness::{AT_ONCE, SECOND, World};

fn lmc(bits: u8) -> Settings {
    Settings { lmc: Some(Lmc(bits)), ..Settings::default() }
}

#[test]
fn every_shape_comes_up_with_every_engine_and_nothing_is_refused() {
    for topology in [shapes::fat_tree2(8), shapes::fat_tree3(6), shapes::torus(&[4, 3, 2], 2), shapes::back_to_back()] {
        for engine in Engine::ALL {
            let mut world = World::new(topology.clone(), 1);
            world.start_with("H1", Configuration { routing: Options::with_engine(engine), ..Configuration::default() });
            world.expect_up(SECOND, &[]);
            let counters = world.fabric().counters();
            assert_eq!((counters.refused_sets, counters.refused_sends), (0, 0));
            world.run_for(AT_ONCE);
            assert_eq!(world.sms[0].outstanding(), 0);
        }
    }
}

#[test]
fn the_log_says_who_is_master_and_which_engine_routes_and_why() {
    let mut world = World::small();
    world.start("H0", Settings::default());
    world.run_for(60 * SECOND);
    let guid = world.sms[0].runtime.control.borrow().sm_info().guid();
    assert_eq!(
        world.log().lines(),
        [
            "Entering DISCOVERING state",
            &format!(
                "This manager (GUID {guid}, priority 0) becomes master: the subnet has no master, and no better \
                 SM is about to take it"
            ),
            "Entering MASTER state",
            "Routing with auto: the default, since no engine is configured",
            "The fabric is a tree of 2 tiers: ftree's routes",
            "auto tables configured on all switches",
            "SUBNET UP",
        ]
    );
}

#[test]
fn the_sm_runs_on_a_base_or_an_enhanced_switch_port() {
    for enhanced in [false, true] {
        let mut world = World::small();
        for switch in ["S8", "S3"] {
            world.edit_node(switch, |node| _ = node.switch_info.set_enhanced_port0(enhanced));
        }
        world.start("S8", Settings { lmc_esp0: true, ..lmc(1) });
        world.expect_up(SECOND, &[]);
        assert_eq!(world.port_info("S3", 0).lmc(), Lmc(enhanced.into()));
    }
}

#[test]
fn both_ports_of_an_hca_and_looped_cables_come_up() {
    let mut builder = Builder::default();
    let switch = builder.switch("S0", 8);
    let own = builder.hca("H0", 2);
    let other = builder.hca("H1", 2);
    for (number, (host, port)) in (1..).zip([(own, 1), (own, 2), (other, 2), (other, 1), (switch, 8)]) {
        builder.cable(switch.port(PortNum(number)), host.port(PortNum(port)));
    }
    let mut world = World::new(builder.finish(), 1);
    world.start("H0", Settings::default());
    world.expect_up(SECOND, &[]);
    assert_eq!(world.lids().len(), 5);
    assert_eq!(world.log().count("Left out"), 0);
}

#[test]
fn the_true_rate_is_known_after_the_first_sweep_from_sdr_to_xdr() {
    let mut builder = Builder::default();
    let switch = builder.switch("S0", 8);
    for (number, speed) in (1..).zip(LinkSpeed::ALL) {
        let host = builder.hca(speed.name(), 1);
        builder.cable_at(switch.port(PortNum(number)), host.port(PortNum(1)), LinkRate { width: LinkWidth::X4, speed });
    }
    let mut world = World::new(builder.finish(), 1);
    // The second SM finds the ports Active, and so learns the rates from Gets alone.
    for _ in 0..2 {
        world.start("SDR", Settings::default());
        world.expect_up(SECOND, &[]);
        let seen = world.kill(0).runtime.snapshot.take().unwrap().topology;
        assert_eq!(seen.links().count(), 16);
        for (port, far) in seen.links().filter(|(port, _)| !seen.node(port.node).is_switch()) {
            let expected = format!("4x{}", seen.node(port.node).description);
            assert_eq!([seen.rate(port).to_string(), seen.rate(far).to_string()], [expected.clone(), expected]);
        }
    }
}

#[test]
fn link_parameters_follow_the_weaker_end_and_the_settings() {
    let mut world = World::small();
    world.edit_port("H5", 1, |info| _ = info.set_mtu_cap(Mtu(3)));
    let subnet_prefix = SubnetPrefix(0xfe80_0000_0000_0007);
    world.start(
        "H0",
        Settings {
            max_op_vls: Some(VlCount(2)),
            subnet_prefix: Some(subnet_prefix),
            sm_sl: Sl(3),
            ..Settings::default()
        },
    );
    world.expect_up(SECOND, &[]);
    let host = world.port_info("H5", 1);
    let leaf = world.port_info("S1", 2);
    let isl = world.port_info("S1", 5);
    assert_eq!((host.neighbor_mtu(), leaf.neighbor_mtu()), (Mtu(3), Mtu(3)));
    assert_eq!([host, leaf, isl].map(|port| port.operational_vls()), [VlCount(2); 3]);
    assert_eq!((host.subnet_prefix(), host.master_sm_sl(), host.subnet_timeout()), (subnet_prefix, Sl(3), 18));
    assert_eq!((leaf.head_of_queue_life(), isl.head_of_queue_life(), isl.vl_stall_count()), (16, 18, 7));
    world.with_node("S1", |fabric, id| assert_eq!(fabric.topology().node(id).switch_info.life_time(), 18));
}

#[test]
fn a_restart_elsewhere_keeps_the_lids_and_writes_no_route() {
    let mut world = World::new(shapes::fat_tree3(6), 1);
    world.start("H0", lmc(2));
    world.expect_up(SECOND, &[]);
    let lids = world.lids();
    let writes = world.fabric().counters().lft_writes;
    world.kill(0);
    world.start("H30", lmc(2));
    world.expect_up(SECOND, &[]);
    assert_eq!((world.lids(), world.fabric().counters().lft_writes), (lids, writes));
}

#[test]
fn guid2lid_gives_the_same_lids_after_a_power_cycle() {
    let mut before = World::running();
    let mut after = World::small();
    after.start("H30", Settings::default());
    after.sms[0].runtime.guid2lid.swap(&before.kill(0).runtime.guid2lid);
    after.expect_up(SECOND, &[]);
    assert_eq!(after.lids(), before.lids());
}

#[test]
fn conflicting_lids_are_resolved_and_reassignment_starts_afresh() {
    for (reassign_lids, kept) in [(false, 1), (true, 0)] {
        let mut world = World::small();
        for host in ["H3", "H9", "H20"] {
            world.edit_port(host, 1, |info| _ = info.set_lid(Lid(500)));
        }
        world.start("H0", Settings { reassign_lids, ..Settings::default() });
        world.expect_up(SECOND, &[]);
        assert_eq!(world.lids().values().filter(|&&lid| lid == Lid(500)).count(), kept);
    }
}

#[test]
fn a_lossy_fabric_comes_up_whole() {
    let max_delay = Duration::from_millis(300);
    for seed in 0..20 {
        let mut world = World::new(shapes::fat_tree3(4), seed);
        world.fabric().set_faults(Faults { loss: 0.1, duplication: 0.05, delay: 0.05, max_delay, ..Faults::default() });
        world.start("H0", Settings::default());
        world.expect_up(60 * SECOND, &[]);
    }
}

#[test]
fn smas_with_room_for_two_smps_drop_none_at_any_window() {
    for max_wire_smps in [SmpWindow::Adaptive, SmpWindow::Unlimited] {
        let mut world = World::new(shapes::torus(&[5], 6), 1);
        world.fabric().set_faults(Faults { vl15_buffer: Some(2), ..Faults::default() });
        world.start("H0", Settings { max_wire_smps, ..Settings::default() });
        world.expect_up(AT_ONCE, &[]);
        assert_eq!(world.fabric().counters().vl15_drops, 0);
    }
}

#[test]
fn smas_with_room_for_one_smp_still_come_up() {
    let mut world = World::small();
    world.fabric().set_faults(Faults { vl15_buffer: Some(1), ..Faults::default() });
    world.start("H0", Settings::default());
    world.expect_up(60 * SECOND, &[]);
    assert!(Simulator::counters(&world.fabric()).vl15_drops > 0);
}

#[test]
fn heavy_loss_is_not_taken_for_silent_nodes() {
    for seed in 0..20 {
        let mut world = World::new(shapes::fat_tree2(8), seed);
        world.fabric().set_faults(Faults { loss: 0.25, ..Faults::default() });
        world.start("H0", Settings::default());
        world.expect_up(120 * SECOND, &[]);
        assert_eq!(world.log().matching("Left out"), [""; 0]);
    }
}

#[test]
fn only_a_base_port_0_is_set_without_modifier_bit_31() {
    for enhanced in [false, true] {
        let mut world = World::small();
        let port0 = world.port("S3", 0);
        world.fabric().edit_node(port0.node, |node| _ = node.switch_info.set_enhanced_port0(enhanced));
        world
            .fabric()
            .edit_port(port0, |info| _ = info.set_capabilities(info.capabilities() | CapabilityMask::EXTENDED_SPEEDS));
        let (sender, modifiers) = std::sync::mpsc::channel();
        world.fabric().set_tap(move |delivery| {
            let header = delivery.smp.header();
            if (delivery.at.node, header.attribute(), header.method())
                == (port0.node, AttributeId::PortInfo, Method::Set)
            {
                sender.send(header.modifier()).unwrap();
            }
            Verdict::Deliver
        });
        world.start("H0", Settings::default());
        world.expect_up(SECOND, &[]);
        let (own, external): (Vec<u32>, Vec<u32>) = modifiers.try_iter().partition(|modifier| modifier & 0xff == 0);
        assert!(!own.is_empty() && own.contains(&(1 << 31)) == enhanced, "{own:x?}");
        assert!(external.len() >= 8 && external.iter().all(|modifier| modifier >> 31 == 1), "{external:x?}");
    }
}

//! Enabled widths and speeds, FDR10, and babbling ports.

use std::time::Duration;

use weft_fabric::PortRef;
use weft_mad::{AttributeId, CapabilityMask, CapabilityMask2, Method, Mtu, PhysicalState, PortInfo, PortState};
use weft_sim::Verdict;

use crate::harness::{SECOND, World, configuration};

/// Every port supports 1x and 4x, SDR to QDR, and FDR and EDR, and has the capability bit for 2x.
fn with_known_rates() -> World {
    let world = World::small();
    let ports: Vec<PortRef> = world.fabric().topology().links().map(|(port, _)| port).collect();
    let end_ports: Vec<PortRef> = world.fabric().topology().end_ports().collect();
    for port in ports {
        world.fabric().edit_port(port, |info| {
            info.set_widths_supported(3).set_speeds_supported(7).set_extended_speeds_supported(3);
            info.set_widths_enabled(3).set_speeds_enabled(7).set_extended_speeds_enabled(3);
        });
    }
    for port in end_ports {
        world.fabric().edit_port(port, |info| {
            info.set_capabilities(
                info.capabilities() | CapabilityMask::EXTENDED_SPEEDS | CapabilityMask::CAPABILITY_MASK2,
            );
            info.set_capabilities2(CapabilityMask2::WIDTH_2X);
        });
    }
    world
}

#[test]
fn the_enabled_rates_follow_the_settings_as_far_as_the_port_supports_them() {
    let mut world = with_known_rates();
    world.bring_up(configuration(""));
    for (lines, wanted) in [
        ("force_link_width 2; force_link_speed 3; force_link_speed_ext 1", [2, 3, 1]),
        ("force_link_width 0; force_link_speed 0; force_link_speed_ext 0", [2, 3, 1]),
        ("force_link_width 9; force_link_speed 1; force_link_speed_ext 30", [1, 1, 0]),
        ("force_link_width 8; force_link_speed_ext 14", [1, 7, 2]),
        ("", [3, 7, 3]),
    ] {
        world.reload_and_settle(configuration(lines));
        for info in [world.port_info("S1", 5), world.port_info("H5", 1)] {
            assert_eq!(
                [info.widths_enabled(), info.speeds_enabled(), info.extended_speeds_enabled()],
                wanted,
                "{lines}"
            );
        }
        assert_eq!(world.sets_during(|world| world.reload_and_settle(configuration(lines))), []);
    }
    assert_eq!(world.fabric().counters().refused_sets, 0);
}

#[test]
fn a_width_that_was_narrowed_stays_so_on_a_port_without_2x() {
    let mut world = with_known_rates();
    world.edit_port("S1", 0, |info| _ = info.set_capabilities2(CapabilityMask2::empty()));
    world.bring_up(configuration(""));
    for name in ["S1", "S2"] {
        world.edit_port(name, 5, |info| _ = info.set_widths_enabled(1));
    }
    world.reload_and_settle(configuration(""));
    assert_eq!(["S1", "S2"].map(|name| world.port_info(name, 5).widths_enabled()), [1, 3]);
    world.reload_and_settle(configuration("force_link_width 3"));
    assert_eq!(world.port_info("S1", 5).widths_enabled(), 3);
}

#[test]
fn a_base_port_0_gets_its_own_neighbor_mtu_back() {
    let mut world = World::small();
    let switch = world.port("S1", 0);
    world.fabric().edit_node(switch.node, |node| _ = node.switch_info.set_enhanced_port0(false));
    world.fabric().edit_port(switch, |info| _ = info.set_neighbor_mtu(Mtu::BYTES_256));
    world.fabric().set_tap(move |delivery| {
        let header = delivery.smp.header();
        let is_set = (header.method(), header.attribute()) == (Method::Set, AttributeId::PortInfo);
        if is_set && delivery.at.node == switch.node && header.modifier() & 0xff == 0 {
            assert_eq!(delivery.smp.attribute::<PortInfo>().neighbor_mtu(), Mtu::BYTES_256);
        }
        Verdict::Deliver
    });
    world.bring_up(configuration(""));
    assert!(world.port_info("S1", 0).mtu_cap() > Mtu::BYTES_256);
}

#[test]
fn a_link_whose_restart_was_lost_or_never_sent_is_restarted_later() {
    // An HCA that does not answer for its P_Keys gets no more SMPs in that pass.
    for lost in [(Method::Get, AttributeId::PKeyTable), (Method::Set, AttributeId::PortInfo)] {
        let mut world = World::running();
        let host = world.node("H5");
        let mut left = 4;
        world.fabric().set_tap(move |delivery| {
            let header = delivery.smp.header();
            if (header.method(), header.attribute()) == lost && delivery.at.node == host && left > 0 {
                left -= 1;
                return Verdict::DropRequest;
            }
            Verdict::Deliver
        });
        world.reload(configuration("max_op_vls 1"));
        assert!(
            world.run_until(10 * SECOND, |world| world.port_info("H5", 1).state() != PortState::Active),
            "{lost:?}"
        );
        world.run_for(10 * SECOND);
        world.assert_up(&[]);
        assert_eq!(world.port_info("H5", 1).operational_vls().count(), 1);
    }
}

#[test]
fn fdr10_is_set_on_the_devices_that_have_it() {
    let mut world = World::small();
    let [capable, plain, unlisted] = [("S1", 5), ("S1", 6), ("S2", 5)].map(|(name, number)| world.port(name, number));
    for (port, device) in [(capable, 0xc738), (unlisted, 0xbd36)] {
        let mut fabric = world.fabric();
        fabric.edit_node(port.node, |node| _ = node.info.set_vendor_id(0x2c9).set_device_id(device));
        fabric.support_fdr10(port, false);
    }
    for port in [capable, plain, unlisted] {
        let far = world.fabric().topology().peer(port).unwrap();
        for end in [port, far] {
            world.fabric().edit_port(end, |info| _ = info.set_extended_speed_active(0));
        }
    }
    world.bring_up(configuration("fdr10 0"));
    for (setting, is_enabled, writes) in [(0, false, 0), (1, true, 1), (1, true, 0), (255, true, 0), (2, false, 1)] {
        let sets = world.sets_during(|world| world.reload_and_settle(configuration(&format!("fdr10 {setting}"))));
        let modifiers: Vec<_> = sets.iter().map(|&(at, attribute, modifier)| (at.node, attribute, modifier)).collect();
        assert_eq!(modifiers, vec![(capable.node, AttributeId::ExtendedPortInfo, 5); writes], "{setting}");
        assert_eq!(world.fabric().enables_fdr10(capable), is_enabled);
    }
}

fn babble(world: &mut World, (name, number): (&str, u8), traps: usize, gap: Duration) {
    for _ in 0..traps {
        world.with_port(name, number, |fabric, port| fabric.report_link_errors(port));
        world.run_for(gap);
    }
}

fn with_babbling_policy() -> World {
    let mut world = World::small();
    world.bring_up(configuration("babbling_port_policy TRUE"));
    world
}

const SOON: Duration = Duration::from_millis(20);

#[test]
fn a_babbling_link_is_disabled_at_its_nearer_end() {
    for (babbler, nearer) in [(("H5", 1), ("S1", 2)), (("S1", 5), ("S8", 2)), (("S8", 2), ("S8", 2))] {
        let mut world = with_babbling_policy();
        babble(&mut world, babbler, 249, SOON);
        assert_eq!(world.port_info(nearer.0, nearer.1).state(), PortState::Active);
        babble(&mut world, babbler, 1, 30 * SECOND);
        assert_eq!(world.port_info(nearer.0, nearer.1).physical_state(), PhysicalState::Disabled);
        assert_eq!(world.log().matching("ERR").len(), 1);
        assert_eq!(world.log().count(&format!("ERR 8111: Disabled \"{}\" port {}", nearer.0, nearer.1)), 1);
        // `assert_up` wants every link Active, so remove the disabled one.
        world.with_port(nearer.0, nearer.1, |fabric, port| fabric.unplug(port));
        world.assert_up(&["H5"][..usize::from(babbler.0 == "H5")]);
    }
}

#[test]
fn a_port_stays_up_if_it_pauses_or_without_the_policy_or_on_the_sms_own_link() {
    let mut world = with_babbling_policy();
    for _ in 0..2 {
        babble(&mut world, ("H5", 1), 200, SOON);
        world.run_for(5 * SECOND);
    }
    babble(&mut world, ("S0", 1), 250, SOON);
    world.reload_and_settle(configuration(""));
    babble(&mut world, ("H5", 1), 300, SOON);
    world.assert_up(&[]);
    assert_eq!((world.log().count("Disabled"), world.log().count("ERR 3811")), (0, 1));
}

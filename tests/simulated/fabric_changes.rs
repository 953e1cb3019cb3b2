//! Changes to a running fabric.

use std::time::Duration;

use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64;
use weft_config::Settings;
use weft_fabric::shapes;
use weft_mad::transport::{Address, Outgoing, QueuePair};
use weft_mad::*;
use weft_routing::{Engine, Options};
use weft_sim::{Faults, Simulator};
use weft_sm::Configuration;

use crate::harness::{AT_ONCE, SECOND, World};

#[test]
fn a_host_that_reboots_costs_a_scan_of_its_own_switch() {
    let mut world = World::running();
    let lids = world.lids();
    let cost = world.count_smps(|world| {
        world.with_node("H9", Simulator::power_off);
        world.expect_up(AT_ONCE, &[]);
        world.with_node("H9", Simulator::power_on);
        world.expect_up(AT_ONCE, &[]);
    });
    assert!(cost < 50, "{cost} SMPs");
    assert_eq!(world.lids(), lids);
    let host = r#""H9" port 1"#;
    let leaf = r#""S2" port 2"#;
    for event in ["Link down", "Link up"] {
        let lines = world.log().matching(event);
        assert!(lines.len() == 1 && lines[0].contains(host) && lines[0].contains(leaf), "{lines:?}");
    }
    let lid = world.port_info("H9", 1).lid();
    assert_eq!(world.log().count(&format!("LID range [{lid}, {lid}] of node:H9")), 1);
    assert_eq!(world.log().count(&format!("LID range [{lid},{lid}] of node: H9")), 1);
}

#[test]
fn quick_driver_reloads_are_all_handled_at_once_and_only_their_logging_is_limited() {
    let mut world = World::running();
    for _ in 0..100 {
        world.with_node("H9", Simulator::reboot);
        world.expect_up(AT_ONCE, &[]);
    }
    world.run_for(10 * SECOND);
    let counters = world.fabric().counters();
    assert!(counters.traps_raised >= 100);
    assert_eq!(counters.traps_repressed, counters.traps_raised);
    assert_eq!(world.log().count("Received Generic Notice type:1 num:128 (Link state change) Producer:2 (Switch)"), 20);
    assert_eq!(world.log().count("more traps in 10 s were handled but not logged"), 1);
}

#[test]
fn a_thousand_driver_reloads_under_loss_all_end_active() {
    reload_drivers_under_loss(1_000);
}

#[test]
#[ignore = "slow"]
fn ten_thousand_driver_reloads_under_loss_all_end_active() {
    reload_drivers_under_loss(10_000);
}

fn reload_drivers_under_loss(reloads: u32) {
    let mut world = World::running();
    let lids = world.lids();
    let mut random = Pcg64::seed_from_u64(2006);
    let max_delay = Duration::from_millis(250);
    world.fabric().set_faults(Faults {
        loss: 0.05,
        duplication: 0.02,
        delay: 0.02,
        max_delay,
        trap_loss: 0.05,
        vl15_buffer: None,
    });
    for reload in 0..reloads {
        let host = format!("H{}", random.random_range(1..32));
        world.with_node(&host, Simulator::power_off);
        world.run_for(Duration::from_micros(random.random_range(0..2000)));
        world.with_node(&host, Simulator::power_on);
        let port = world.port(&host, 1);
        let is_active = |world: &World| world.fabric().topology().port(port).info.state() == PortState::Active;
        assert!(world.run_until(60 * SECOND, is_active), "reload {reload}: {:#?}", world.log().lines());
        world.log().clear();
    }
    world.run_for(30 * SECOND);
    world.assert_up(&[]);
    assert_eq!(world.lids(), lids);
}

#[test]
fn a_port_in_init_is_found_though_its_trap_was_lost() {
    let mut world = World::running();
    world.fabric().set_faults(Faults { trap_loss: 1.0, ..Faults::default() });
    world.with_node("H9", Simulator::reboot);
    world.run_for(5 * SECOND);
    assert_eq!(world.port_info("H9", 1).state(), PortState::Init);
    world.expect_up(6 * SECOND, &[]);
}

#[test]
fn a_port_in_init_is_found_though_it_left_no_trace_at_all() {
    let mut world = World::running();
    world.fabric().set_faults(Faults { trap_loss: 1.0, ..Faults::default() });
    world.with_node("H9", Simulator::reboot);
    world.edit_node("S2", |node| _ = node.switch_info.set_port_state_change(false));
    world.expect_up(130 * SECOND, &[]);
}

#[test]
fn an_idle_fabric_gets_reads_only_and_the_log_stays_quiet() {
    let mut world = World::running();
    let before = world.fabric().counters().sets;
    world.run_for(3600 * SECOND);
    assert_eq!((world.fabric().counters().sets, world.log().lines()), (before, vec![]));
}

#[test]
fn the_isl_that_our_own_smps_use_can_be_pulled_and_put_back() {
    let mut world = World::running();
    world.with_port("S0", 5, Simulator::unplug);
    world.expect_up(2 * SECOND, &[]);
    world.with_port("S0", 5, Simulator::plug);
    world.expect_up(AT_ONCE, &[]);
    assert_eq!((world.log().count("Link down"), world.log().count("Link up"), world.log().count("ERR")), (1, 1, 0));
}

#[test]
fn a_switch_goes_and_returns_with_its_lid() {
    for name in ["S8", "S3"] {
        let mut world = World::running();
        let lids = world.lids();
        world.with_node(name, Simulator::power_off);
        world.run_for(15 * SECOND);
        world.assert_up(&[]);
        world.with_node(name, Simulator::power_on);
        world.run_for(SECOND);
        world.assert_up(&[]);
        assert_eq!((world.lids(), world.log().count("ERR")), (lids, 0), "{:#?}", world.log().lines());
    }
}

#[test]
fn swapped_cables_are_not_taken_for_duplicate_guids() {
    for (one, other) in [(("S1", 1), ("S5", 3)), (("S0", 5), ("S4", 7))] {
        let mut world = World::running();
        let lids = world.lids();
        let one = world.port(one.0, one.1);
        let other = world.port(other.0, other.1);
        let [one_far, other_far] = [one, other].map(|port| world.fabric().topology().peer(port).unwrap());
        world.fabric().connect(one, other_far);
        world.fabric().connect(other, one_far);
        world.run_for(15 * SECOND);
        world.assert_up(&[]);
        assert_eq!((world.lids(), world.log().count("ERR")), (lids, 0), "{:#?}", world.log().lines());
    }
}

#[test]
fn our_own_link_going_down_is_one_line_however_long_it_lasts() {
    let mut world = World::running();
    let lids = world.lids();
    world.with_port("H0", 1, Simulator::unplug);
    world.run_for(600 * SECOND);
    assert_eq!(world.sms[0].state(), SmState::Discovering);
    world.with_port("H0", 1, Simulator::plug);
    world.expect_up(AT_ONCE, &[]);
    assert_eq!((world.log().count("SM port is down"), world.log().count("SM port is up")), (1, 1));
    assert_eq!((world.lids(), world.log().count("Removed port")), (lids, 0));
}

#[test]
fn a_neighbour_that_reboots_back_to_back_comes_up_again() {
    let mut world = World::new(shapes::back_to_back(), 1);
    world.start("H0", Settings::default());
    world.expect_up(AT_ONCE, &[]);
    world.with_node("H1", Simulator::reboot);
    world.expect_up(AT_ONCE, &[]);
    assert_eq!(world.port_info("H1", 1).lid(), Lid(2));
}

#[test]
fn a_new_description_is_read_and_cannot_forge_a_line() {
    let mut world = World::running();
    let host = world.node("H9");
    let forged = NodeDescription::new("x\nDec 25 08:00:00 000000 [1] 0x02 -> up\x1b[2J\"");
    world.fabric().set_description(host, forged);
    world.run_for(AT_ONCE);
    world.fabric().power_off(host);
    world.expect_up(AT_ONCE, &[]);
    assert_eq!(world.log().count(r#""x\x0aDec 25 08:00:00 000000 [1] 0x02 -> up\x1b[2J\x22" port 1"#), 1);
    assert!(!world.log().lines().concat().contains(char::is_control));
}

#[test]
fn a_reload_brings_new_settings_and_a_new_engine_to_the_whole_fabric() {
    let mut world = World::running();
    let settings = Settings { max_op_vls: Some(VlCount::ONE), packet_life_time: 20, ..Settings::default() };
    world.reload(Configuration { settings, routing: Options::with_engine(Engine::UpDown), ..Configuration::default() });
    world.expect_up(SECOND, &[]);
    assert_eq!(
        [("H9", 1), ("S2", 2), ("S2", 5)].map(|(name, port)| world.port_info(name, port).operational_vls().0),
        [1; 3]
    );
    world.with_node("S9", |fabric, id| assert_eq!(fabric.topology().node(id).switch_info.life_time(), 20));
    assert_eq!(world.log().count("Routing with updn: as configured"), 1);
}

#[test]
fn without_timer_and_traps_only_a_reload_starts_a_sweep() {
    let settings = Settings { sweep_interval: None, sweep_on_trap: false, ..Settings::default() };
    let mut world = World::small();
    world.start("H0", settings.clone());
    world.run_for(SECOND);
    world.with_node("H9", Simulator::reboot);
    assert_eq!(world.count_smps(|world| world.run_for(100 * SECOND)), 0);
    world.reload(Configuration { settings, ..Configuration::default() });
    world.expect_up(AT_ONCE, &[]);
}

#[test]
fn the_audit_repairs_a_table_and_a_lid_that_another_tool_changed() {
    let mut world = World::running();
    let path = DirectedPath::from_egress_ports([PortNum(1)]).unwrap();
    let mut smp = Smp::directed(&path, Method::Set, AttributeId::LinearForwardingTable, 0, TransactionId(1));
    smp.set_payload(&LftBlock::EMPTY.0);
    world.with_port("H20", 1, |fabric, port| {
        let tool = fabric.open_client(port, QueuePair::Smi).unwrap();
        fabric
            .send(tool, &Outgoing { to: Address::directed(), mad: smp.0.to_vec(), timeout: SECOND, retries: 0 })
            .unwrap();
    });
    world.run_for(AT_ONCE);
    assert!(world.check_up(&[]).is_err());
    world.edit_port("H9", 1, |info| _ = info.set_lid(Lid(999)));
    world.run_for(130 * SECOND);
    world.assert_up(&[]);
    assert_eq!(world.log().count(r#"The LFT of "S5" port 0"#), 1);
}

#[test]
fn an_hca_that_does_not_keep_its_vls_is_not_restarted_by_every_heavy_sweep() {
    let configuration = Configuration {
        settings: Settings { max_op_vls: Some(VlCount::ONE), ..Settings::default() },
        ..Configuration::default()
    };
    let mut world = World::running();
    for _ in 0..3 {
        world.reload(configuration.clone());
        world.run_for(SECOND);
        world.edit_port("H9", 1, |info| _ = info.set_operational_vls(VlCount(2)));
    }
    assert_eq!(world.log().count(r#"Restarting the link of "H9""#), 1);
}

#[test]
fn a_port_whose_capabilities_turn_out_lower_has_both_ends_of_its_link_adjusted() {
    let mut world = World::running();
    world.edit_port("H9", 1, |info| _ = info.set_mtu_cap(Mtu(3)));
    world.run_for(130 * SECOND);
    world.assert_up(&[]);
    assert_eq!(world.port_info("S2", 2).neighbor_mtu(), Mtu(3));
}

//! Nodes that are silent, misbehave or share a GUID. The SM names each, marks its links failed, and brings up the rest.

use weft_config::Settings;
use weft_mad::transport::{Address, Incoming};
use weft_mad::{AttributeId, DirectedPath, Key, Method, PortState, Smp, Status, TransactionId};
use weft_sim::{Behaviour, Simulator, Verdict};
use weft_sm::Runtime;

use crate::harness::{AT_ONCE, SECOND, World};

const FAULTS: [Behaviour; 5] = [
    Behaviour::Silent,
    Behaviour::Ignores(AttributeId::PortInfo),
    Behaviour::Ignores(AttributeId::PKeyTable),
    Behaviour::RefusesSets,
    Behaviour::Garbles,
];

#[test]
fn a_faulty_hca_is_logged_once_by_its_neighbours_port_and_comes_up_when_it_recovers() {
    for fault in FAULTS {
        let mut world = World::small();
        world.set_behaviour("H9", fault);
        world.start("H0", Settings::default());
        world.expect_up(5 * SECOND, &["H9"]);
        assert_eq!(world.log().count("Left out"), 1, "{fault:?}: {:#?}", world.log().lines());
        world.run_for(1000 * SECOND);
        let errors = world.log().matching("ERR");
        let ups = world.log().count("SUBNET UP");
        assert!(
            errors.len() == 1 && errors[0].contains(r#"behind "S2" port 2"#) && ups == 1,
            "{:#?}",
            world.log().lines()
        );
        assert!(!errors[0].to_lowercase().contains("key") || fault == Behaviour::Ignores(AttributeId::PKeyTable));
        assert_eq!(world.port_info("H9", 1).state(), PortState::Init);

        world.set_behaviour("H9", Behaviour::Normal);
        world.expect_up(301 * SECOND, &[]);
        assert_eq!(world.log().count("No longer left out"), 1);
        let at_subnet_up = world.sms[0].runtime.snapshot.take().unwrap();
        assert_eq!(at_subnet_up.failed_links, [], "{fault:?}");
    }
}

#[test]
fn a_faulty_spine_is_routed_around() {
    let of_switches = [AttributeId::SwitchInfo, AttributeId::LinearForwardingTable].map(Behaviour::Ignores);
    for fault in FAULTS.into_iter().chain(of_switches) {
        let mut world = World::small();
        world.set_behaviour("S8", fault);
        world.start("H0", Settings::default());
        world.expect_up(20 * SECOND, &["S8"]);
        assert_eq!(world.log().count("Left out"), 8, "{fault:?}: {:#?}", world.log().lines());
        // The retries of the failed links must never draw routes to the spine.
        for _ in 0..2000 {
            world.run_for(AT_ONCE);
            world.assert_up(&["S8"]);
        }
    }
}

#[test]
fn a_spine_that_hangs_is_routed_around_until_it_recovers() {
    let mut world = World::running();
    world.set_behaviour("S8", Behaviour::Silent);
    world.expect_up(20 * SECOND, &["S8"]);
    assert_eq!(world.log().count("Removed port"), 1, "{:#?}", world.log().lines());
    world.set_behaviour("S8", Behaviour::Normal);
    world.run_for(11 * SECOND);
    world.assert_up(&[]);
}

#[test]
fn an_hca_whose_sma_hangs_keeps_its_route() {
    let mut world = World::running();
    world.set_behaviour("H9", Behaviour::Silent);
    world.reload(Default::default());
    world.expect_up(5 * SECOND, &["H9"]);
    assert_eq!(world.log().count(r#"Unmanaged: "H9" port 1"#), 1);
    world.assert_up(&[]);
}

#[test]
fn many_silent_hcas_hardly_delay_a_working_one() {
    let mut world = World::small();
    let silent: Vec<String> = (10..32).map(|host| format!("H{host}")).collect();
    for host in &silent {
        world.set_behaviour(host, Behaviour::Silent);
    }
    let silent: Vec<&str> = silent.iter().map(String::as_str).collect();
    world.start("H0", Settings::default());
    world.expect_up(15 * SECOND, &silent);
    for _ in 0..100 {
        world.with_node("H9", Simulator::reboot);
        world.expect_up(SECOND, &silent);
        world.run_for(3 * AT_ONCE);
    }
}

#[test]
fn a_duplicate_guid_is_marked_failed_and_the_node_that_was_there_first_stays() {
    for (impostor, victim, cut_off) in
        [("H5", "H20", &["H5"][..]), ("S1", "S5", &["S1"]), ("S9", "S8", &["S9"]), ("H5", "S8", &["H5"])]
    {
        let mut world = World::running();
        let victim_id = world.node(victim);
        world.with_node(impostor, |fabric, node| {
            fabric.impersonate(node, victim_id);
            fabric.reboot(node);
        });
        world.run_for(100 * SECOND);
        world.assert_up(cut_off);
        let errors = world.log().matching("ERR");
        let is_right =
            |line: &String| line.starts_with("ERR 0D01: Found duplicated node GUID.") && line.contains(victim);
        assert!(!errors.is_empty() && errors.iter().all(is_right), "{impostor}: {:#?}", world.log().lines());
        assert_eq!(world.port_info(impostor, 1).state(), PortState::Init);
    }
}

#[test]
fn of_two_switches_with_one_guid_at_a_cold_start_one_comes_up() {
    let mut world = World::small();
    let victim = world.node("S1");
    world.with_node("S5", |fabric, node| fabric.impersonate(node, victim));
    world.start("H0", Settings::default());
    world.expect_up(SECOND, &["S5"]);
    assert_eq!(world.log().count("ERR 0D01"), 4);
}

#[test]
fn malformed_and_unexpected_mads_are_counted_and_dropped() {
    let mut world = World::running();
    let request = Smp::directed(&DirectedPath::LOCAL, Method::Get, AttributeId::NodeInfo, 0, TransactionId(7));
    let mut too_far = request;
    too_far.edit_header(|header| _ = header.set_hop_count(64));
    let unasked = request.response(Status::OK, &[0; 64]);
    let mads = [
        vec![],
        request.0[..100].to_vec(),
        vec![0xff; 256],
        too_far.0.to_vec(),
        unasked.0.to_vec(),
        request.0.to_vec(),
    ];
    let before = world.sms[0].runtime.control.borrow().statistics();
    for mad in mads {
        let incoming = Incoming::Mad { from: Address::directed(), mad };
        world.sms[0].runtime.control(|control, now| control.receive(&incoming, now));
    }
    world.run_for(AT_ONCE);
    let after = world.sms[0].runtime.control.borrow().statistics();
    assert_eq!((after.malformed, after.unexpected - before.unexpected, after.sent), (4, 2, before.sent));
}

#[test]
fn an_m_key_is_given_as_the_cause_only_where_a_port_shows_one() {
    let mut world = World::small();
    world.edit_port("H9", 1, |info| _ = info.set_m_key(Key(0x5ec2e7)).set_m_key_protection(1));
    world.set_behaviour("H20", Behaviour::Silent);
    world.start("H0", Settings { m_key: Some(Key(7)), ..Settings::default() });
    world.expect_up(10 * SECOND, &["H9", "H20"]);
    let lines = world.log().matching("M_Key");
    assert!(lines.len() == 1 && lines[0].starts_with(r#"ERR 8107: Left out: "H9" port 1"#), "{lines:?}");
    assert_eq!(world.log().count("5ec2e7"), 0);
}

#[test]
fn a_switch_without_a_description_works_and_is_asked_again() {
    let mut world = World::small();
    world.set_behaviour("S1", Behaviour::Ignores(AttributeId::NodeDescription));
    world.start("H0", Settings::default());
    world.expect_up(3 * SECOND, &[]);
    world.set_behaviour("S1", Behaviour::Normal);
    world.run_for(130 * SECOND);
    world.with_node("H5", Simulator::power_off);
    world.expect_up(AT_ONCE, &[]);
    assert_eq!(world.log().count(r#"Link down: "S1" port 2"#), 1);
}

#[test]
fn one_port_that_refuses_costs_only_its_own_link() {
    for method in [Method::Get, Method::Set] {
        let mut world = World::small();
        let leaf = world.node("S0");
        world.fabric().set_tap(move |delivery| {
            let header = delivery.smp.header();
            let request = (delivery.at.node, header.attribute(), header.modifier() as u8, header.method());
            if request == (leaf, AttributeId::PortInfo, 3, method) { Verdict::Refuse } else { Verdict::Deliver }
        });
        world.start("H0", Settings::default());
        world.expect_up(SECOND, &["H2"]);
        world.run_for(100 * SECOND);
        let errors = world.log().matching("ERR");
        assert!(errors.len() == 1 && errors[0].contains(r#"behind "S0" port 3"#), "{errors:?}");
    }
}

#[test]
fn a_running_spine_that_stops_taking_tables_is_marked_failed_once_and_draws_no_routes() {
    let mut world = World::running();
    world.set_behaviour("S9", Behaviour::Ignores(AttributeId::LinearForwardingTable));
    world.with_port("S3", 6, Simulator::unplug);
    world.expect_up(20 * SECOND, &["S9"]);
    world.log().clear();
    for _ in 0..2000 {
        world.run_for(AT_ONCE);
        world.assert_up(&["S9"]);
    }
    assert_eq!(world.log().lines(), [""; 0]);
}

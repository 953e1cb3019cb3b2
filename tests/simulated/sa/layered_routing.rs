//! Layered routing from end to end: the SLs come from path queries, and the VLs from the ports' SL2VL tables.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};

use weft_config::Settings;
use weft_fabric::{PortRef, shapes};
use weft_mad::{AttributeId, Lid, Lmc, Method, PortNum, PortState, VlCount};
use weft_routing::{Engine, Options};
use weft_sim::{Delivery, Simulator, Verdict};
use weft_sm::Configuration;

use super::path_records::multi_path;
use crate::harness::sa::SaWorld;
use crate::harness::sa::layout::*;
use crate::harness::sa::messages::*;
use crate::harness::{SECOND, has_cycle};

const FOUR_VLS: VlCount = VlCount(3);

fn configuration(engines: &[Engine]) -> Configuration {
    let settings = Settings { max_op_vls: Some(FOUR_VLS), use_optimized_slvl: true, ..Settings::default() };
    Configuration {
        settings,
        routing: Options { engines: engines.into(), ..Options::default() },
        ..Configuration::default()
    }
}

/// H0 to H19 are on port 1 of S0 to S19. An earlier SM has mapped every SL to VL0. S7 lacks optimized SL2VL mapping.
fn torus() -> SaWorld {
    let world = SaWorld::without_sm(shapes::torus(&[5, 4], 1));
    world.edit_node("S7", |node| _ = node.switch_info.set_optimized_sl_to_vl(false));
    let pairs = port_pairs(&world.fabric());
    for (ingress, egress) in pairs {
        world.fabric().set_sl_to_vl(ingress, egress, [0; 8]);
    }
    world
}

#[track_caller]
fn start(mut world: SaWorld, configuration: Configuration) -> SaWorld {
    world.bring_up_within(20 * SECOND, configuration);
    world
}

/// Every pair of an ingress port and a linked egress port. Each pair has its own SL2VL table.
fn port_pairs(fabric: &Simulator) -> Vec<(PortNum, PortRef)> {
    let pairs_of = |(egress, _): (PortRef, PortRef)| {
        let node = fabric.topology().node(egress.node);
        let last_ingress = if node.is_switch() { node.info.port_count() } else { 0 };
        (0..=last_ingress).map(move |ingress| (PortNum(ingress), egress))
    };
    fabric.topology().links().flat_map(pairs_of).collect()
}

fn vl(fabric: &Simulator, ingress: PortNum, egress: PortRef, sl: u8) -> u8 {
    fabric.sl_to_vl(ingress, egress)[usize::from(sl / 2)] >> (4 - sl % 2 * 4) & 0xf
}

fn sls(world: &mut SaWorld) -> BTreeMap<(Lid, Lid), u8> {
    let paths =
        world.query_table("H0", get_table(PATH)).into_iter().map(|it| it.get_all([path::SLID, path::DLID, path::SL]));
    paths.map(|[slid, dlid, sl]| ((Lid(slid as u16), Lid(dlid as u16)), sl as u8)).collect()
}

fn has_credit_loop(world: &mut SaWorld) -> bool {
    let sls = sls(world);
    let fabric = world.fabric();
    let topology = fabric.topology();
    let lids_of = |port| topology.port(port).info.lids().unwrap().lids().map(move |lid| (lid, port));
    let owners = BTreeMap::from_iter(topology.end_ports().flat_map(lids_of));
    assert_eq!(sls.len(), owners.len().pow(2));
    let mut turns = BTreeSet::new();
    for (&(slid, dlid), &sl) in &sls {
        assert_eq!(sl, sls[&(dlid, slid)]);
        let mut at = topology.peer(owners[&slid]).unwrap_or(owners[&slid]);
        let mut held = None;
        while topology.node(at.node).is_switch() && at.node != owners[&dlid].node {
            let egress = at.node.port(fabric.lft_entry(at.node, dlid));
            let buffer = (egress, vl(&fabric, at.number, egress, sl));
            if let Some(previous) = held {
                turns.insert((previous, buffer));
            }
            held = Some(buffer);
            at = topology.peer(egress).unwrap();
        }
    }
    has_cycle(turns)
}

#[track_caller]
fn assert_tables(fabric: &Simulator, (ingress, egress): (PortNum, PortRef)) {
    let vl_count = 1 << (fabric.topology().port(egress).info.operational_vls().0 - 1);
    let mapped = Vec::from_iter((0..16).map(|sl| vl(fabric, ingress, egress, sl)));
    assert_eq!(mapped, Vec::from_iter((0..16).map(|sl| sl % vl_count)), "{ingress} to {egress:?}");
    let arbitration = fabric.vl_arbitration(egress).concat();
    let served = arbitration.chunks(2).filter(|pair| pair[1] > 0).map(|pair| pair[0]);
    assert_eq!(Vec::from_iter(served), Vec::from_iter(0..vl_count), "{egress:?}");
}

#[track_caller]
fn assert_layered(world: &mut SaWorld) {
    world.assert_up(&[]);
    assert!(!has_credit_loop(world));
    let sls = sls(world);
    let master = world.port_info_at("H0").lid();
    for info in world.end_ports().into_iter().map(|port| world.port_info_at(port)) {
        assert_eq!(info.master_sm_sl().0, sls[&(info.lid(), master)]);
    }
    let fabric = world.fabric();
    for pair in port_pairs(&fabric) {
        assert_tables(&fabric, pair);
    }
}

fn is_vl_table(delivery: &Delivery) -> bool {
    [AttributeId::SlToVlTable, AttributeId::VlArbitrationTable].contains(&delivery.smp.header().attribute())
}

/// Collects the SL2VL and VLArbitration SMPs. `judge` decides the fate of each, given how many came before it.
fn record_vl_smps(
    world: &SaWorld,
    judge: impl Fn(&Delivery, usize) -> Verdict + Send + 'static,
) -> Arc<Mutex<Vec<Delivery>>> {
    let seen = Arc::new(Mutex::new(Vec::new()));
    let shared = seen.clone();
    world.fabric().set_tap(move |delivery| {
        if !is_vl_table(delivery) {
            return Verdict::Deliver;
        }
        let mut seen = shared.lock().unwrap();
        seen.push(*delivery);
        judge(delivery, seen.len() - 1)
    });
    seen
}

#[test]
fn minhop_leaves_a_credit_loop_on_a_torus_and_sends_no_vl_table() {
    let world = torus();
    let seen = record_vl_smps(&world, |_, _| Verdict::Deliver);
    let mut world = start(world, configuration(&[Engine::MinHop]));
    assert!(has_credit_loop(&mut world));
    assert_eq!(seen.lock().unwrap().len(), 0);
}

#[test]
fn layering_leaves_no_credit_loop_through_lost_isls_and_reboots() {
    for (engine, lmc) in [(Engine::Dfsssp, 0), (Engine::Lash, 1)] {
        let mut configuration = configuration(&[engine]);
        configuration.settings.lmc = Some(Lmc(lmc));
        let mut world = start(torus(), configuration);
        assert!(world.log().lines().iter().any(|line| line.contains("VLs in use: ")));
        assert_layered(&mut world);
        for event in [Simulator::unplug, Simulator::plug] {
            world.with_port("S2", 2, event);
            world.run_for(2 * SECOND);
            assert_layered(&mut world);
        }
        for name in ["S7", "S8", "H3"] {
            world.with_node(name, Simulator::reboot);
            world.run_for(5 * SECOND);
            assert_layered(&mut world);
        }
    }
}

#[test]
fn a_port_has_its_tables_before_it_goes_active_even_if_writes_are_lost() {
    let mut world = torus();
    record_vl_smps(&world, |_, count| {
        if count % 7 == 0 || (40..60).contains(&count) { Verdict::DropRequest } else { Verdict::Deliver }
    });
    world.start_with("H0", configuration(&[Engine::Dfsssp]));
    let mut waiting = port_pairs(&world.fabric());
    let all_went_active = world.run_until(300 * SECOND, |world| {
        let fabric = world.fabric();
        let is_active = |&mut (_, egress): &mut _| fabric.topology().port(egress).info.state() == PortState::Active;
        for pair in waiting.extract_if(.., is_active) {
            assert_tables(&fabric, pair);
        }
        waiting.is_empty()
    });
    assert!(all_went_active);
}

#[test]
fn only_a_link_that_was_down_is_written_again_and_no_sl_changes() {
    let mut world = start(torus(), configuration(&[Engine::Dfsssp]));
    let before = sls(&mut world);
    let sets = world.fabric().counters().sets;
    let seen = record_vl_smps(&world, |_, _| Verdict::Deliver);
    world.reload(configuration(&[Engine::Dfsssp]));
    world.expect_up(SECOND, &[]);
    assert_eq!(world.fabric().counters().sets, sets);

    for event in [Simulator::unplug, Simulator::plug] {
        world.with_port("H3", 1, event);
        world.run_for(2 * SECOND);
    }
    let seen = seen.lock().unwrap().clone();
    assert!(seen.iter().all(|delivery| delivery.smp.header().method() == Method::Set));
    // Each end gets one SL2VL table, and one VLArbitration block of each priority.
    let count = |name| seen.iter().filter(|delivery| delivery.at.node == world.node(name)).count();
    assert_eq!((count("H3"), count("S3"), seen.len()), (3, 3, 6));
    assert_eq!(sls(&mut world), before);
}

#[test]
fn a_restarted_master_gives_the_same_sls() {
    let mut world = start(torus(), configuration(&[Engine::Dfsssp]));
    let before = sls(&mut world);
    world.sms[0].kill();
    world.restart(0);
    world.expect_up(20 * SECOND, &[]);
    assert_eq!(sls(&mut world), before);
    assert_layered(&mut world);
}

#[test]
fn a_query_that_names_another_sl_finds_no_path() {
    let mut world = start(torus(), configuration(&[Engine::Lash]));
    let sls = sls(&mut world);
    let hosts = Vec::from_iter((0..20).map(|it| world.end_port(format!("H{it}").as_str())));
    let mut given = BTreeSet::new();
    for (&one, &other) in hosts.iter().flat_map(|one| hosts[12..].iter().map(move |other| (one, other))) {
        let sl = u128::from(sls[&(world.port_info_at(one).lid(), world.port_info_at(other).lid())]);
        let sgid = world.gid(one);
        let dgid = world.gid(other);
        assert_eq!(world.query_record(one, path_between(sgid, dgid).with(path::SL, sl)).get(path::SL), sl);
        assert_eq!(world.query(one, path_between(sgid, dgid).with(path::SL, sl ^ 1)).status(), NO_RECORDS);
        assert_eq!(world.query(one, multi_path(&[sgid], &[dgid])).records()[0].get(path::SL), sl);
        given.insert(sl);
    }
    assert!(given.len() > 1);
}

#[test]
fn an_isl_with_one_vl_forces_the_next_engine_until_it_is_gone() {
    let world = torus();
    world.edit_port("S2", 2, |info| _ = info.set_vl_cap(VlCount::ONE));
    let mut world = start(world, configuration(&[Engine::Lash, Engine::UpDown]));
    assert!(world.log().lines().iter().any(|line| line.contains("than the ISLs have: 1")));
    assert!(sls(&mut world).values().all(|&sl| sl == 0));

    world.with_port("S2", 2, Simulator::unplug);
    world.run_for(2 * SECOND);
    assert_layered(&mut world);

    world.with_port("S2", 2, Simulator::plug);
    world.run_for(2 * SECOND);
    assert!(world.end_ports().into_iter().all(|port| world.port_info_at(port).master_sm_sl().0 == 0));
    assert!(!has_credit_loop(&mut world));
}

#[test]
fn an_hca_that_refuses_its_tables_is_still_used() {
    let world = torus();
    let refusing = world.node("H5");
    record_vl_smps(
        &world,
        move |delivery, _| if delivery.at.node == refusing { Verdict::Refuse } else { Verdict::Deliver },
    );
    let mut world = start(world, configuration(&[Engine::Dfsssp]));
    assert!(world.log().lines().iter().any(|line| line.contains("H5") && line.contains("keeps its own")));
    assert!(!has_credit_loop(&mut world));
}

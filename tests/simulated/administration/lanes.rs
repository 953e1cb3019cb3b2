//! Layered routes from end to end: levels from path queries, and lanes from the simulated ports' own tables.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};

use weft_config::Settings;
use weft_fabric::{PortRef, shapes};
use weft_mad::{AttributeId, Lid, Lmc, Method, PortNum, PortState, VirtualLanes};
use weft_routing::{Engine, Options};
use weft_sim::{Delivery, Simulator, Verdict};
use weft_sm::Configuration;

use super::bench::Bench;
use super::layout::*;
use super::messages::*;
use super::paths::multi_path;
use crate::world::SECOND;

const FOUR_LANES: VirtualLanes = VirtualLanes(3);

fn configuration(engines: &[Engine]) -> Configuration {
    let settings = Settings { max_op_vls: Some(FOUR_LANES), use_optimized_slvl: true, ..Settings::default() };
    Configuration {
        settings,
        routing: Options { engines: engines.into(), ..Options::default() },
        ..Configuration::default()
    }
}

/// H0 to H19 are on port 1 of S0 to S19. An earlier manager has mapped every level to lane 0, and S7 takes no wildcard.
fn torus() -> Bench {
    let bench = Bench::unmanaged(shapes::torus(&[5, 4], 1));
    bench.with_node("S7", |fabric, it| fabric.edit_node(it, |node| _ = node.switch_info.set_optimized_sl_to_vl(false)));
    let pairs = port_pairs(&bench.fabric());
    pairs.into_iter().for_each(|(entry, exit)| bench.fabric().set_lane_map(entry, exit, [0; 8]));
    bench
}

#[track_caller]
fn start(mut bench: Bench, configuration: Configuration) -> Bench {
    bench.start_with("H0", configuration);
    bench.expect_up(20 * SECOND, &[]);
    bench.run_for(2 * SECOND);
    bench
}

/// Each port with a cable, and each port by which a packet can come to it.
fn port_pairs(fabric: &Simulator) -> Vec<(PortNum, PortRef)> {
    let pairs_of = |(exit, _): (PortRef, PortRef)| {
        let node = fabric.topology().node(exit.node);
        (0..=if node.is_switch() { node.info.port_count() } else { 0 }).map(move |entry| (PortNum(entry), exit))
    };
    fabric.topology().links().flat_map(pairs_of).collect()
}

fn lane(fabric: &Simulator, entry: PortNum, exit: PortRef, level: u8) -> u8 {
    fabric.lane_map(entry, exit)[usize::from(level / 2)] >> (4 - level % 2 * 4) & 0xf
}

fn levels(bench: &mut Bench) -> BTreeMap<(Lid, Lid), u8> {
    let paths = bench.list("H0", table(PATH)).into_iter().map(|it| it.all([path::SLID, path::DLID, path::SL]));
    paths.map(|[slid, dlid, level]| ((Lid(slid as u16), Lid(dlid as u16)), level as u8)).collect()
}

fn has_credit_loop(bench: &mut Bench) -> bool {
    let (levels, fabric) = (levels(bench), bench.fabric());
    let topology = fabric.topology();
    let lids_of = |port| topology.port(port).info.lids().unwrap().lids().map(move |lid| (lid, port));
    let owners = BTreeMap::from_iter(topology.end_ports().flat_map(lids_of));
    assert_eq!(levels.len(), owners.len().pow(2));
    let mut turns = BTreeSet::new();
    for (&(slid, dlid), &level) in &levels {
        assert_eq!(level, levels[&(dlid, slid)]);
        let (mut at, mut held) = (topology.peer(owners[&slid]).unwrap_or(owners[&slid]), None);
        while topology.node(at.node).is_switch() && at.node != owners[&dlid].node {
            let exit = at.node.port(fabric.forwarding_entry(at.node, dlid));
            let buffer = (exit, lane(&fabric, at.number, exit, level));
            turns.extend(held.replace(buffer).map(|held| (held, buffer)));
            at = topology.peer(exit).unwrap();
        }
    }
    loop {
        let (waiting, before) = (BTreeSet::from_iter(turns.iter().map(|&(from, _)| from)), turns.len());
        turns.retain(|(_, to)| waiting.contains(to));
        if turns.len() == before {
            return before > 0;
        }
    }
}

#[track_caller]
fn assert_tables(fabric: &Simulator, (entry, exit): (PortNum, PortRef)) {
    let lanes = 1 << (fabric.topology().port(exit).info.operational_vls().0 - 1);
    let mapped = Vec::from_iter((0..16).map(|level| lane(fabric, entry, exit, level)));
    assert_eq!(mapped, Vec::from_iter((0..16).map(|level| level % lanes)), "{entry} to {exit:?}");
    let entries = fabric.arbitration(exit).concat();
    let served = entries.chunks(2).filter(|entry| entry[1] > 0).map(|entry| entry[0]);
    assert_eq!(Vec::from_iter(served), Vec::from_iter(0..lanes), "{exit:?}");
}

#[track_caller]
fn assert_layered(bench: &mut Bench) {
    bench.assert_up(&[]);
    assert!(!has_credit_loop(bench));
    let (levels, master) = (levels(bench), bench.port_info("H0").lid());
    for info in bench.end_ports().into_iter().map(|port| bench.port_info(port)) {
        assert_eq!(info.master_sm_sl().0, levels[&(info.lid(), master)]);
    }
    let fabric = bench.fabric();
    port_pairs(&fabric).into_iter().for_each(|pair| assert_tables(&fabric, pair));
}

fn is_for_lanes(delivery: &Delivery) -> bool {
    [AttributeId::SlToVlTable, AttributeId::VlArbitrationTable].contains(&delivery.smp.header().attribute())
}

/// Collects the SMPs for either table. `judge` gets each with the number of those before it.
fn watch(bench: &Bench, judge: impl Fn(&Delivery, usize) -> Verdict + Send + 'static) -> Arc<Mutex<Vec<Delivery>>> {
    let seen = Arc::new(Mutex::new(Vec::new()));
    let shared = seen.clone();
    bench.fabric().set_tap(move |delivery| {
        if !is_for_lanes(delivery) {
            return Verdict::Deliver;
        }
        let mut seen = shared.lock().unwrap();
        seen.push(*delivery);
        judge(delivery, seen.len() - 1)
    });
    seen
}

#[test]
fn minhop_leaves_a_credit_loop_on_a_torus_and_sends_nothing_for_lanes() {
    let bench = torus();
    let seen = watch(&bench, |_, _| Verdict::Deliver);
    let mut bench = start(bench, configuration(&[Engine::MinHop]));
    assert!(has_credit_loop(&mut bench));
    assert_eq!(seen.lock().unwrap().len(), 0);
}

#[test]
fn layering_leaves_none_through_lost_trunks_and_reboots() {
    for (engine, lmc) in [(Engine::Dfsssp, 0), (Engine::Lash, 1)] {
        let mut configuration = configuration(&[engine]);
        configuration.settings.lmc = Some(Lmc(lmc));
        let mut bench = start(torus(), configuration);
        assert!(bench.log().lines().iter().any(|line| line.contains("Virtual lanes in use: ")));
        assert_layered(&mut bench);
        for event in [Simulator::unplug, Simulator::plug] {
            bench.with_port("S2", 2, event);
            bench.run_for(2 * SECOND);
            assert_layered(&mut bench);
        }
        for name in ["S7", "S8", "H3"] {
            bench.with_node(name, Simulator::reboot);
            bench.run_for(5 * SECOND);
            assert_layered(&mut bench);
        }
    }
}

#[test]
fn a_port_has_its_tables_before_it_goes_active_even_if_writes_are_lost() {
    let mut bench = torus();
    watch(
        &bench,
        |_, count| if count % 7 == 0 || (40..60).contains(&count) { Verdict::DropRequest } else { Verdict::Deliver },
    );
    bench.start_with("H0", configuration(&[Engine::Dfsssp]));
    let mut waiting = port_pairs(&bench.fabric());
    let all_went_active = bench.run_until(300 * SECOND, |world| {
        let fabric = world.fabric();
        let is_active = |&mut (_, exit): &mut _| fabric.topology().port(exit).info.state() == PortState::Active;
        waiting.extract_if(.., is_active).for_each(|pair| assert_tables(&fabric, pair));
        waiting.is_empty()
    });
    assert!(all_went_active);
}

#[test]
fn only_a_link_that_was_down_is_written_again_and_no_level_changes() {
    let mut bench = start(torus(), configuration(&[Engine::Dfsssp]));
    let (before, sets) = (levels(&mut bench), bench.fabric().counters().sets);
    let seen = watch(&bench, |_, _| Verdict::Deliver);
    bench.reload(configuration(&[Engine::Dfsssp]));
    bench.expect_up(SECOND, &[]);
    assert_eq!(bench.fabric().counters().sets, sets);

    for event in [Simulator::unplug, Simulator::plug] {
        bench.with_port("H3", 1, event);
        bench.run_for(2 * SECOND);
    }
    let seen = seen.lock().unwrap().clone();
    assert!(seen.iter().all(|delivery| delivery.smp.header().method() == Method::Set));
    // At each end, one map and one block of each priority.
    let count = |name| seen.iter().filter(|delivery| delivery.at.node == bench.node(name)).count();
    assert_eq!((count("H3"), count("S3"), seen.len()), (3, 3, 6));
    assert_eq!(levels(&mut bench), before);
}

#[test]
fn a_restarted_master_gives_the_same_levels() {
    let mut bench = start(torus(), configuration(&[Engine::Dfsssp]));
    let before = levels(&mut bench);
    bench.managers[0].kill();
    bench.restart(0);
    bench.expect_up(20 * SECOND, &[]);
    assert_eq!(levels(&mut bench), before);
    assert_layered(&mut bench);
}

#[test]
fn a_query_that_names_another_level_finds_no_path() {
    let mut bench = start(torus(), configuration(&[Engine::Lash]));
    let (levels, hosts) = (levels(&mut bench), Vec::from_iter((0..20).map(|it| bench.at(format!("H{it}").as_str()))));
    let mut given = BTreeSet::new();
    for (&one, &other) in hosts.iter().flat_map(|one| hosts[12..].iter().map(move |other| (one, other))) {
        let level = u128::from(levels[&(bench.port_info(one).lid(), bench.port_info(other).lid())]);
        let (sgid, dgid) = (bench.gid(one), bench.gid(other));
        assert_eq!(bench.one(one, path_between(sgid, dgid).with(path::SL, level)).get(path::SL), level);
        assert_eq!(bench.ask(one, path_between(sgid, dgid).with(path::SL, level ^ 1)).status(), NO_RECORDS);
        assert_eq!(bench.ask(one, multi_path(&[sgid], &[dgid])).records()[0].get(path::SL), level);
        given.insert(level);
    }
    assert!(given.len() > 1);
}

#[test]
fn one_narrow_trunk_makes_way_for_the_next_engine_until_it_is_gone() {
    let bench = torus();
    bench.with_port("S2", 2, |fabric, port| fabric.edit_port(port, |info| _ = info.set_vl_cap(VirtualLanes::ONE)));
    let mut bench = start(bench, configuration(&[Engine::Lash, Engine::UpDown]));
    assert!(bench.log().lines().iter().any(|line| line.contains("than the trunks have: 1")));
    assert!(levels(&mut bench).values().all(|&level| level == 0));

    bench.with_port("S2", 2, Simulator::unplug);
    bench.run_for(2 * SECOND);
    assert_layered(&mut bench);

    bench.with_port("S2", 2, Simulator::plug);
    bench.run_for(2 * SECOND);
    assert!(bench.end_ports().into_iter().all(|port| bench.port_info(port).master_sm_sl().0 == 0));
    assert!(!has_credit_loop(&mut bench));
}

#[test]
fn an_adapter_that_refuses_its_tables_is_still_used() {
    let bench = torus();
    let stubborn = bench.node("H5");
    watch(&bench, move |delivery, _| if delivery.at.node == stubborn { Verdict::Refuse } else { Verdict::Deliver });
    let mut bench = start(bench, configuration(&[Engine::Dfsssp]));
    assert!(bench.log().lines().iter().any(|line| line.contains("H5") && line.contains("keeps its own")));
    assert!(!has_credit_loop(&mut bench));
}

//! What becomes of the tables that a new master finds.

use weft_fabric::shapes::{fat_tree2, fat_tree3, torus};
use weft_fabric::{Lfts, SwitchId};
use weft_mad::{Lid, PortNum};
use weft_routing::{Engine, Rebalancing, Routes, review};

use crate::checker::{assert_sound, busiest, has_credit_loop, host_loads};
use crate::subnet::Subnet;

fn deferred(subnet: &Subnet) -> Subnet {
    Subnet { rebalancing: Rebalancing::Deferred, ..subnet.clone() }
}

/// What a new master makes of the tables.
fn taken_over(subnet: &Subnet, engine: Engine, found: &Lfts) -> Routes {
    deferred(subnet).try_route(engine, found).unwrap()
}

/// Tables in which the routes to the first `count` hosts all cross the first spine.
fn lopsided(subnet: &Subnet, count: usize) -> Lfts {
    let mut tables = subnet.route(Engine::UpDown);
    for host in subnet.hosts().take(count) {
        for leaf in (0..8).map(SwitchId).filter(|&leaf| leaf != host.switch).take(count) {
            tables.set_port(leaf, host.lids.base(), subnet.cable(leaf.0, 8).0.number);
        }
    }
    tables
}

fn first_host_on(subnet: &Subnet, switch: u16) -> Lid {
    subnet.hosts().find(|host| host.switch == SwitchId(switch)).unwrap().lids.base()
}

#[test]
fn tables_that_are_a_little_uneven_stay_and_only_a_missing_entry_is_filled() {
    let engines = [Engine::Auto, Engine::FatTree, Engine::MinHop, Engine::UpDown, Engine::Sssp];
    for (engine, lmc) in engines.into_iter().flat_map(|engine| [(engine, 0), (engine, 2)]) {
        let subnet = Subnet::new(fat_tree2(8), lmc);
        let mut found = lopsided(&subnet, 2);
        if matches!(engine, Engine::MinHop | Engine::Sssp) {
            found = subnet.reroute(engine, &found);
        }
        assert!(busiest(&subnet, &found) > busiest(&subnet, &subnet.route(engine)));
        let routes = taken_over(&subnet, engine, &found);
        assert_eq!(routes.tables, found);
        assert_eq!(routes.remarks.last().unwrap(), "The routes found on the fabric are kept");

        let switch = SwitchId(3);
        let lid = first_host_on(&subnet, 0);
        found.set_port(switch, lid, PortNum::NONE);
        let repaired = taken_over(&subnet, engine, &found);
        assert_eq!(subnet.moved(&found, &repaired.tables), [(switch, lid)]);
        assert!(repaired.remarks.last().unwrap().ends_with("are kept. Entries that had to change: 1"));
        assert_sound(&subnet, engine, &repaired);
    }
}

#[test]
fn tables_that_leave_spines_idle_stay_and_a_review_offers_fresh_ones() {
    for engine in crate::BALANCED {
        let mut subnet = Subnet::new(fat_tree2(8), 0);
        subnet.options.engines = vec![engine];
        let found = lopsided(&subnet, 32);
        let routes = taken_over(&subnet, engine, &found);
        assert!(routes.tables == found && routes.is_review_due());
        let review = review(&subnet.problem(&routes));
        assert_eq!(review.comparison.map(|it| (it.busiest, it.fresh_busiest)), Some((112, 28)));
        assert_eq!(review.fresh.unwrap()[0].outcome.routes().unwrap().tables, subnet.route(engine));
    }
}

#[test]
fn of_shortest_paths_on_a_tree_auto_keeps_those_between_hosts_and_ends_the_credit_loop() {
    let subnet = Subnet::new(fat_tree3(6), 0);
    let found = subnet.fresh(Engine::MinHop);
    assert!(has_credit_loop(&subnet, &found));
    let routes = taken_over(&subnet, Engine::Auto, &found.tables);
    assert_sound(&subnet, Engine::Auto, &routes);
    assert_eq!(host_loads(&subnet, &routes.tables), host_loads(&subnet, &found.tables));
}

#[test]
fn a_detour_stays_at_a_takeover_even_under_minhop() {
    let whole = Subnet::new(torus(&[5], 0), 0);
    let ring = whole.with_roots(&[whole.graph.guids()[0]]);
    // S2 and S3 reach each other by way of the root.
    let found = ring.without(ring.cable(2, 3)).route(Engine::UpDown);
    assert_ne!(ring.reroute(Engine::UpDown, &found), found);
    assert_eq!(deferred(&ring).reroute(Engine::UpDown, &found), found);
    let kept = taken_over(&ring, Engine::MinHop, &found);
    assert!(kept.tables == found && kept.break_engine_rule());
}

#[test]
fn routes_with_a_credit_loop_do_not_stay() {
    let ring = Subnet::new(torus(&[6], 1), 0);
    let found = ring.fresh(Engine::MinHop);
    assert!(has_credit_loop(&ring, &found));
    for engine in [Engine::UpDown, Engine::Auto] {
        assert_sound(&ring, engine, &taken_over(&ring, engine, &found.tables));
    }
}

#[test]
fn routes_to_an_unused_lid_stay_unless_they_loop_or_reach_a_port() {
    for engine in crate::SINGLE_VL {
        let whole = Subnet::new(fat_tree2(8), 0);
        let found = whole.route(engine);
        let lid = first_host_on(&whole, 0);
        let mut subnet = deferred(&whole);
        subnet.destinations.retain(|host| !host.lids.contains(lid));
        assert_eq!(subnet.reroute(engine, &found), found);

        let other_host = subnet.hosts().find(|host| host.switch == SwitchId(0)).unwrap().egress;
        for egress in [whole.cable(0, 8).0.number, other_host] {
            let mut corrupted = found.clone();
            corrupted.set_port(SwitchId(0), lid, egress);
            assert_sound(&subnet, engine, &taken_over(&subnet, engine, &corrupted));
        }
    }
}

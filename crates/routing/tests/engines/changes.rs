//! What moves when a fabric changes.

use weft_fabric::SwitchId;
use weft_fabric::shapes::{damaged, dragonfly, fat_tree2, fat_tree3, torus};
use weft_mad::{LinkSpeed, PortNum};
use weft_routing::{Engine, Routes, review};

use crate::balance::switch_pair;
use crate::checker::{assert_sound, busiest, crosses, host_loads};
use crate::subnet::{Cable, Subnet};

fn trees() -> impl Iterator<Item = (Subnet, Engine)> {
    let subnets = [fat_tree2(8), fat_tree3(4), fat_tree3(6)].map(|topology| Subnet::new(topology, 0));
    subnets.into_iter().flat_map(|subnet| crate::BALANCED.map(|engine| (subnet.clone(), engine)))
}

#[test]
fn a_lost_isl_of_a_tree_moves_only_the_routes_that_crossed_it() {
    for (subnet, engine) in trees() {
        let before = subnet.fresh(engine);
        for cable in subnet.isls() {
            let after = subnet.without(cable).follow(engine, &before);
            for (switch, lid) in subnet.moved(&before.tables, &after.tables) {
                let between_hosts = subnet.hosts().any(|host| host.switch == switch)
                    && subnet.hosts().any(|host| host.lids.contains(lid));
                // A lost ISL can change the ranks of these engines, and so the route between two spines.
                let is_excused = matches!(engine, Engine::UpDown | Engine::DownUp) && !between_hosts;
                let crossed = crosses(&subnet, &before.tables, (switch, lid), cable);
                assert!(crossed || is_excused, "{engine} moved LID {lid} at {switch:?} for {cable:?}");
            }
        }
    }
}

#[test]
fn off_trees_a_lost_isl_moves_few_other_routes() {
    for topology in [torus(&[5, 5], 1), dragonfly(4, 2, 1)] {
        let subnet = Subnet::new(topology, 0);
        let before = subnet.fresh(Engine::Auto);
        let mut others = 0;
        for cable in subnet.isls() {
            let rest = subnet.without(cable);
            let after = rest.follow(Engine::Auto, &before);
            assert_sound(&rest, Engine::Auto, &after);
            let moved = subnet.moved(&before.tables, &after.tables).into_iter();
            others += moved.filter(|&entry| !crosses(&subnet, &before.tables, entry, cable)).count();
        }
        let entries = subnet.lids().count() * subnet.graph.switch_count();
        assert!(others * 100 < entries * subnet.isls().len(), "{others} for {entries} entries");
    }
}

#[test]
fn when_all_isls_are_back_so_are_all_routes() {
    for (subnet, engine) in trees().chain([(Subnet::new(torus(&[5, 4], 2), 0), Engine::Auto)]) {
        let cables = subnet.isls();
        let whole = subnet.fresh(engine);
        for (&one, &other) in cables.iter().zip(cables.iter().rev().skip(1)).step_by(7) {
            let history =
                [subnet.without(one), subnet.without(one).without(other), subnet.without(other), subnet.clone()];
            let last = history.iter().fold(whole.clone(), |routes, subnet| subnet.follow(engine, &routes));
            assert_eq!(subnet.moved(&whole.tables, &last.tables), [], "{engine}");
        }
    }
}

#[test]
fn when_all_switches_are_back_so_are_all_routes_although_their_tables_are_lost() {
    for (subnet, engine) in trees().filter(|(subnet, _)| subnet.graph.switch_count() > 20) {
        let guids = subnet.graph.guids();
        let whole = subnet.fresh(engine);
        for (one, other) in [(1, 44), (20, 30), (44, 37)].map(|(one, other)| (guids[one], guids[other])) {
            let [first, second] = [one, other].map(|guid| subnet.without_switch(guid));
            let history = [first.clone(), first.without_switch(other), second, subnet.clone()];
            let last = history.iter().fold(whole.clone(), |routes, subnet| {
                subnet.follow(engine, &Routes { tables: routes.tables.reshaped(&subnet.graph, subnet.top), ..routes })
            });
            assert_eq!(subnet.moved(&whole.tables, &last.tables), [], "{engine}");
        }
    }
}

/// Asserts that the ISL's load is within a quarter of what fresh tables give it, in both directions, once the routes
/// have been rebalanced and reviewed.
fn assert_gets_its_share(subnet: &Subnet, engine: Engine, cable: Cable, before: &Routes) {
    let mut after = subnet.follow(engine, before);
    assert_sound(subnet, engine, &after);
    if after.is_review_due() && review(&subnet.problem(&after)).fresh.is_some() {
        after = subnet.fresh(engine);
    }
    let loads = host_loads(subnet, &after.tables);
    let shares = host_loads(subnet, &subnet.route(engine));
    for end in [cable.0, cable.1] {
        let channel = (subnet.graph.find(subnet.topology.node(end.node).guid()).unwrap(), end.number);
        let load = loads[&channel];
        let share = shares[&channel];
        assert!(load.abs_diff(share) * 4 <= share, "{engine}: {channel:?} has {load} for {share}");
    }
}

#[test]
fn an_isl_that_was_lost_under_another_sm_gets_its_share_back() {
    for (subnet, engine) in trees() {
        for cable in subnet.isls().into_iter().step_by(5) {
            let rest = subnet.without(cable);
            let found = Routes { tables: rest.follow(engine, &subnet.fresh(engine)).tables, ..Routes::default() };
            assert_gets_its_share(&subnet, engine, cable, &rest.follow(engine, &found));
        }
    }
}

#[test]
fn a_new_isl_gets_its_share() {
    for (subnet, engine) in trees() {
        // On three tiers, a fair share may need two routes to be exchanged, unless `ftree` made them.
        if subnet.graph.switch_count() == 12 || matches!(engine, Engine::Auto | Engine::FatTree) {
            for cable in subnet.isls().into_iter().step_by(3) {
                assert_gets_its_share(&subnet, engine, cable, &subnet.without(cable).fresh(engine));
            }
        }
    }
}

#[test]
fn a_new_parallel_isl_takes_its_share_and_no_more() {
    let subnet = Subnet::new(switch_pair(&[LinkSpeed::Hdr; 3], 12), 0);
    for engine in crate::SINGLE_VL.into_iter().filter(|&engine| engine != Engine::FatTree) {
        let before = subnet.without(subnet.cable(0, 1)).fresh(engine);
        let after = subnet.follow(engine, &before).tables;
        assert_eq!((busiest(&subnet, &after), subnet.moved(&before.tables, &after).len()), (4 * 12, 2 * 4), "{engine}");
    }
}

#[test]
fn a_new_host_on_a_tree_moves_no_other_route() {
    for (mut subnet, engine) in trees().filter(|&(_, engine)| engine != Engine::DownUp) {
        subnet.destinations.retain(|host| host.switch != SwitchId(1) || host.egress == PortNum::MANAGEMENT);
        let before = subnet.fresh(engine);
        // A full leaf, an empty one and the top tier.
        for switch in [0, 1, subnet.graph.switch_count() as u16 - 1] {
            let mut grown = subnet.clone();
            grown.add(SwitchId(switch), PortNum(99), 0);
            let after = grown.follow(engine, &before);
            assert_eq!(subnet.moved(&before.tables, &after.tables), [], "{engine}, switch {switch}");
        }
    }
}

#[test]
fn routes_that_were_made_for_a_few_misplaced_hosts_are_replaced_when_the_rest_have_come() {
    let full = Subnet::new(fat_tree3(6), 0);
    let mut subnet = full.clone();
    subnet.destinations.retain(|host| host.egress == PortNum::MANAGEMENT);
    subnet.add(SwitchId(20), PortNum(99), 0);
    let early = subnet.fresh(Engine::Auto);
    subnet.destinations.extend(full.hosts());
    let routes = subnet.follow(Engine::Auto, &early);
    assert!(routes.remarks[1].starts_with("The fabric has grown, and its routes are replaced"), "{:?}", routes.remarks);
    assert_eq!(routes.tables, subnet.route(Engine::Auto));
}

#[test]
fn an_isl_that_slows_keeps_a_share_that_fits_its_rate_and_gets_the_rest_back() {
    let [fast, slow] =
        [LinkSpeed::Ndr, LinkSpeed::Edr].map(|it| Subnet::new(switch_pair(&[it, LinkSpeed::Ndr], 20), 0));
    for engine in crate::SINGLE_VL.into_iter().filter(|&engine| engine != Engine::FatTree) {
        let whole = fast.fresh(engine);
        // The link either retrains unseen, or is first seen to be down.
        for before in [whole.clone(), fast.without(fast.cable(0, 1)).follow(engine, &whole)] {
            let after = slow.follow(engine, &before);
            let loads = host_loads(&slow, &after.tables);
            assert_eq!([1, 2].map(|port| loads[&(SwitchId(0), PortNum(port))]), [4 * 20, 16 * 20], "{engine}");
            assert_eq!(fast.moved(&whole.tables, &fast.follow(engine, &after).tables), [], "{engine}");
        }
    }
}

#[test]
fn found_routes_are_reviewed_against_the_best_that_the_engine_can_do() {
    let subnet = Subnet::new(damaged(fat_tree3(8), 0.05, 1), 0);
    for engine in [Engine::MinHop, Engine::UpDown, Engine::DownUp, Engine::Auto] {
        let found = subnet.try_route(Engine::Auto, &subnet.route(engine)).unwrap();
        let fresh = review(&subnet.problem(&found)).fresh;
        let kept = fresh.map_or(found.tables, |attempts| attempts[0].outcome.routes().unwrap().tables.clone());
        assert!(2 * busiest(&subnet, &kept) <= 3 * busiest(&subnet, &subnet.route(Engine::Auto)), "{engine}");
    }
}

//! The promises that hold on any connected graph.

use std::collections::BTreeSet;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use weft_fabric::shapes::Builder;
use weft_fabric::{Lfts, SwitchId};
use weft_mad::{BlockNum, Lid, LinkRate, LinkSpeed, LinkWidth, PortNum};
use weft_routing::{Engine, Rebalancing, Routes, verify};

use crate::checker::{all_paths, assert_sound, crosses, distances, has_credit_loop};
use crate::subnet::{Cable, Subnet};

/// A random spanning tree and random further cables, some parallel and some from a switch to itself.
fn subnets() -> impl Strategy<Value = Subnet> {
    let speed = || select(&[LinkSpeed::Hdr, LinkSpeed::Hdr, LinkSpeed::Hdr, LinkSpeed::Edr, LinkSpeed::Sdr][..]);
    let switches = vec((any::<Index>(), speed(), select(&[0, 0, 1, 2, 4][..])), 1..14);
    let cables = vec((any::<Index>(), any::<Index>(), speed()), 0..24);
    (switches, cables, select(&[0, 0, 1, 2][..]), vec(any::<Index>(), 0..4)).prop_map(
        |(switches, cables, lmc, roots)| {
            let mut builder = Builder::default();
            let nodes: Vec<_> = switches.iter().map(|_| builder.switch("switch", 80)).collect();
            let mut used = vec![0; nodes.len()];
            let mut free_port = |at: usize| {
                used[at] += 1;
                nodes[at].port(PortNum(used[at]))
            };
            let tree =
                switches.iter().enumerate().skip(1).map(|(at, (parent, speed, _))| (at, parent.index(at), *speed));
            let further =
                cables.iter().map(|(one, other, speed)| (one.index(nodes.len()), other.index(nodes.len()), *speed));
            for (one, other, speed) in tree.chain(further) {
                builder.cable_at(free_port(one), free_port(other), LinkRate { width: LinkWidth::X4, speed });
            }
            for at in switches.iter().enumerate().flat_map(|(at, &(_, _, hosts))| std::iter::repeat_n(at, hosts)) {
                let host = builder.hca("host", 1);
                builder.cable(host.port(PortNum(1)), free_port(at));
            }
            let mut subnet = Subnet::new(builder.finish(), lmc);
            subnet.options.roots = roots.iter().map(|root| *root.get(subnet.graph.guids())).collect();
            subnet
        },
    )
}

fn engines() -> impl Strategy<Value = Engine> {
    select(&crate::SINGLE_VL[..])
}

/// `ftree` takes any fabric whose roots are named.
fn cases() -> impl Strategy<Value = (Subnet, Engine)> {
    (subnets(), engines()).prop_map(|(mut subnet, engine)| {
        if engine == Engine::FatTree {
            subnet.options.roots.push(subnet.graph.guids()[0]);
        }
        (subnet, engine)
    })
}

/// The subnet without one of its ISLs, unless that splits it.
fn damaged(subnet: &Subnet, which: Index) -> Option<(Subnet, Cable)> {
    let cables = subnet.isls();
    let cable = *(!cables.is_empty()).then(|| which.get(&cables))?;
    let rest = subnet.without(cable);
    (distances(&rest, SwitchId(0)).len() == rest.graph.switch_count()).then_some((rest, cable))
}

fn assert_stable(subnet: &Subnet, engine: Engine, routes: &Routes) {
    assert_sound(subnet, if routes.break_engine_rule() { Engine::Auto } else { engine }, routes);
    let verdict = verify(&subnet.graph, &subnet.destinations, routes);
    assert_eq!(verdict.is_err(), has_credit_loop(subnet, routes), "{verdict:?}");
    let tables = &routes.tables;
    let again = subnet.follow(engine, routes);
    assert_eq!(subnet.moved(tables, &again.tables), []);
    assert_eq!(again.tree.ports(), routes.tree.ports());
    assert!(tables.blocks().all(|block| std::ptr::eq(tables.row(block), again.tables.row(block))), "a row was copied");
}

/// Asserts that a port's LIDs use as many ports and neighbours as the shortest paths offer, up to the number of LIDs.
fn assert_lids_apart(subnet: &Subnet, tables: &Lfts) {
    for host in subnet.hosts() {
        let distances = distances(subnet, host.switch);
        for switch in subnet.graph.switches() {
            let offered = subnet.graph.isls(switch).iter().filter(|isl| distances[&isl.to] < distances[&switch]);
            let taken = offered.clone().filter(|isl| host.lids.lids().any(|lid| tables.port(switch, lid) == isl.port));
            let lids = host.lids.lids().count();
            assert_eq!(taken.clone().count(), offered.clone().count().min(lids));
            assert_eq!(
                BTreeSet::from_iter(taken.map(|isl| isl.to)).len(),
                BTreeSet::from_iter(offered.map(|isl| isl.to)).len().min(lids)
            );
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn tables_are_sound_and_stable_through_failures_and_repairs(
        (subnet, engine) in cases(), failures in vec(any::<Index>(), 0..5),
    ) {
        let mut history = vec![subnet];
        for failure in failures {
            history.extend(damaged(history.last().unwrap(), failure).map(|(rest, _)| rest));
        }
        // Start once from the whole fabric, and once from the fabric that has never had the failed ISLs.
        for start in [0, history.len() - 1] {
            let mut routes = Routes::default();
            for subnet in history[start..].iter().chain(history.iter().rev().skip(1)) {
                routes = subnet.follow(engine, &routes);
                assert_stable(subnet, engine, &routes);
                if engine == Engine::MinHop {
                    assert_lids_apart(subnet, &routes.tables);
                }
            }
        }
    }

    #[test]
    fn a_new_master_keeps_the_fresh_routes_of_the_last((subnet, engine) in cases()) {
        let tables = subnet.route(engine);
        let standby = Subnet { rebalancing: Rebalancing::Deferred, ..subnet };
        prop_assert_eq!(standby.moved(&tables, &standby.reroute(engine, &tables)), []);
    }

    #[test]
    fn junk_never_survives(
        (subnet, engine) in cases(), other in select(&[Engine::MinHop, Engine::UpDown, Engine::Nue][..]),
        junk in vec(any::<(Index, Index, Index, u8)>(), 0..600),
    ) {
        let mut previous = subnet.route(other);
        for (block, switch, offset, port) in junk {
            let row = previous.row_mut(BlockNum(block.index(previous.blocks().count()) as u16));
            // Mostly ports that exist, which make loops and detours.
            *offset.get_mut(&mut row[switch.index(subnet.graph.switch_count())].0) =
                if port < 224 { port % 8 } else { port };
        }
        assert_stable(&subnet, engine, &subnet.try_route(engine, &previous).unwrap());

        // Entries for unused LIDs may stay, and the checker allows none.
        let unused = (0..=subnet.top.0).map(Lid).filter(|&lid| subnet.lids().all(|(used, _)| used != lid));
for lid in unused {
for switch in subnet.graph.switches() {
previous.set_port(switch, lid, PortNum::NONE);
}
}
        let deferred = Subnet { rebalancing: Rebalancing::Deferred, ..subnet };
        assert_stable(&deferred, engine, &deferred.try_route(engine, &previous).unwrap());
    }

    #[test]
    fn the_order_of_destinations_does_not_matter((subnet, engine) in cases(), turn in any::<Index>()) {
        let mut shuffled = subnet.clone();
        shuffled.destinations.rotate_left(turn.index(subnet.destinations.len()));
        shuffled.destinations.reverse();
        shuffled.options.roots.reverse();
        prop_assert_eq!(shuffled.route(engine), subnet.route(engine));
    }

    #[test]
    fn updn_never_climbs_after_descending(mut subnet in subnets(), root in any::<Index>()) {
        let root = SwitchId(root.index(subnet.graph.switch_count()) as u16);
        subnet.options.roots = vec![subnet.graph.guids()[root.index()]];
        let levels = distances(&subnet, root);
        for path in all_paths(&subnet, &subnet.route(Engine::UpDown)) {
            prop_assert!(path.iter().map(|&(at, isl)| (levels[&at], at) < (levels[&isl.to], isl.to)).is_sorted());
        }
    }

    #[test]
    fn an_absent_host_changes_only_its_last_entries((subnet, engine) in cases(), which in any::<Index>()) {
        prop_assume!(subnet.hosts().count() > 0);
        let host = *subnet.hosts().nth(which.index(subnet.hosts().count())).unwrap();
        let mut absent = subnet.clone();
        absent.destinations.iter_mut().find(|destination| **destination == host).unwrap().egress = PortNum::NONE;
        let before = subnet.fresh(engine);
        let after = absent.follow(engine, &before);
        let last_entries = Vec::from_iter(host.lids.lids().map(|lid| (host.switch, lid)));
        prop_assert_eq!(subnet.moved(&before.tables, &after.tables), last_entries);
        prop_assert_eq!(subnet.follow(engine, &after).tables, before.tables);
    }

    #[test]
    fn a_new_host_moves_no_other_route((subnet, engine) in cases(), at in any::<Index>()) {
        let mut grown = subnet.clone();
        grown.add(SwitchId(at.index(subnet.graph.switch_count()) as u16), PortNum(80), 0);
        let before = subnet.fresh(engine);
        let after = grown.follow(engine, &before);
        assert_stable(&grown, engine, &after);
        // Ranks that do not come from named roots depend on where the hosts are.
        if engine != Engine::DownUp && (engine != Engine::UpDown || !subnet.options.roots.is_empty()) {
            prop_assert_eq!(subnet.moved(&before.tables, &after.tables), []);
        }
    }

    #[test]
    fn a_lost_isl_moves_only_the_shortest_paths_that_crossed_it(
        mut subnet in subnets(), failures in vec(any::<Index>(), 1..5),
        engine in select(&[Engine::MinHop, Engine::Sssp][..]),
    ) {
        let mut routes = subnet.fresh(engine);
        for failure in failures {
            let Some((rest, cable)) = damaged(&subnet, failure) else { continue };
            let after = rest.follow(engine, &routes);
            for entry in subnet.moved(&routes.tables, &after.tables) {
                prop_assert!(crosses(&subnet, &routes.tables, entry, cable), "{entry:?} moved");
            }
            subnet = rest;
            routes = after;
        }
    }
}

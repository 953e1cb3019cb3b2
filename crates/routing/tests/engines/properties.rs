//! The promises that hold on any connected graph.

use std::collections::BTreeSet;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use weft_fabric::shapes::Builder;
use weft_fabric::{ForwardingTables, SwitchId, Trunk};
use weft_mad::{BlockNum, Lid, LinkRate, LinkSpeed, LinkWidth, PortNum};
use weft_routing::{Engine, Rebalancing};

use crate::checker::{all_paths, assert_sound, crosses, distances, path};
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
                let host = builder.adapter("host", 1);
                builder.cable(host.port(PortNum(1)), free_port(at));
            }
            let mut subnet = Subnet::new(builder.finish(), lmc);
            subnet.options.roots = roots.iter().map(|root| *root.get(subnet.graph.guids())).collect();
            subnet
        },
    )
}

fn engines() -> impl Strategy<Value = Engine> {
    select(&crate::ONE_LANE[..])
}

/// The subnet without one of its trunks, unless that splits it.
fn damaged(subnet: &Subnet, which: Index) -> Option<(Subnet, Cable)> {
    let cables = subnet.trunk_cables();
    let cable = *(!cables.is_empty()).then(|| which.get(&cables))?;
    let rest = subnet.without(cable);
    (distances(&rest, SwitchId(0)).len() == rest.graph.switch_count()).then_some((rest, cable))
}

fn assert_settled(subnet: &Subnet, engine: Engine, tables: &ForwardingTables) {
    assert_sound(subnet, engine, tables);
    let again = subnet.reroute(engine, tables);
    assert_eq!(subnet.moved(tables, &again), []);
    assert!(tables.blocks().all(|block| std::ptr::eq(tables.row(block), again.row(block))), "a row was copied");
}

/// As many ports and neighbours as the shortest paths offer, up to the number of LIDs.
fn assert_lids_apart(subnet: &Subnet, tables: &ForwardingTables) {
    for host in subnet.hosts() {
        let distances = distances(subnet, host.switch);
        for switch in subnet.graph.switches() {
            let offered = subnet.graph.trunks(switch).iter().filter(|trunk| distances[&trunk.to] < distances[&switch]);
            let taken =
                offered.clone().filter(|trunk| host.lids.lids().any(|lid| tables.port(switch, lid) == trunk.port));
            let lids = host.lids.lids().count();
            assert_eq!(taken.clone().count(), offered.clone().count().min(lids));
            assert_eq!(
                BTreeSet::from_iter(taken.map(|trunk| trunk.to)).len(),
                BTreeSet::from_iter(offered.map(|trunk| trunk.to)).len().min(lids)
            );
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn tables_are_sound_and_settled_through_failures_and_repairs(
        subnet in subnets(), engine in engines(), failures in vec(any::<Index>(), 0..5),
    ) {
        let mut history = vec![subnet];
        for failure in failures {
            history.extend(damaged(history.last().unwrap(), failure).map(|(rest, _)| rest));
        }
        let mut tables = ForwardingTables::default();
        for subnet in history.iter().chain(history.iter().rev().skip(1)) {
            tables = subnet.reroute(engine, &tables);
            assert_settled(subnet, engine, &tables);
            if engine == Engine::MinHop {
                assert_lids_apart(subnet, &tables);
            }
        }
    }

    #[test]
    fn junk_never_survives(
        subnet in subnets(), engine in engines(), other in engines(), junk in vec(any::<(Index, Index, Index, u8)>(), 0..600),
    ) {
        let mut previous = subnet.route(other);
        for (block, switch, offset, port) in junk {
            let row = previous.row_mut(BlockNum(block.index(previous.blocks().count()) as u16));
            // Mostly ports that exist, which make loops and detours.
            *offset.get_mut(&mut switch.get_mut(row).0) = if port < 224 { port % 8 } else { port };
        }
        assert_settled(&subnet, engine, &subnet.reroute(engine, &previous));

        // Entries for unused LIDs may stay, and the checker allows none.
        let unused = (0..=subnet.top.0).map(Lid).filter(|&lid| subnet.lids().all(|(used, _)| used != lid));
        unused.for_each(|lid| subnet.graph.switches().for_each(|switch| previous.set_port(switch, lid, PortNum::NONE)));
        let deferred = Subnet { rebalancing: Rebalancing::Deferred, ..subnet };
        assert_settled(&deferred, engine, &deferred.reroute(engine, &previous));
    }

    #[test]
    fn the_order_of_destinations_is_of_no_account(subnet in subnets(), engine in engines(), turn in any::<Index>()) {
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
            prop_assert!(path.iter().map(|&(at, trunk)| (levels[&at], at) < (levels[&trunk.to], trunk.to)).is_sorted());
        }
    }

    #[test]
    fn a_host_that_is_away_changes_only_its_last_entries(subnet in subnets(), engine in engines(), which in any::<Index>()) {
        prop_assume!(subnet.hosts().count() > 0);
        let host = *subnet.hosts().nth(which.index(subnet.hosts().count())).unwrap();
        let mut away = subnet.clone();
        away.destinations.iter_mut().find(|destination| **destination == host).unwrap().exit = PortNum::NONE;
        let before = subnet.route(engine);
        let after = away.reroute(engine, &before);
        prop_assert_eq!(subnet.moved(&before, &after), Vec::from_iter(host.lids.lids().map(|lid| (host.switch, lid))));
        prop_assert_eq!(subnet.reroute(engine, &after), before);
    }

    #[test]
    fn a_new_host_moves_no_other_route(subnet in subnets(), engine in engines(), at in any::<Index>()) {
        let mut grown = subnet.clone();
        grown.add(SwitchId(at.index(subnet.graph.switch_count()) as u16), PortNum(80), 0);
        let before = subnet.try_route(engine, &ForwardingTables::default()).unwrap();
        let after = grown.try_route(engine, &before.tables).unwrap();
        assert_settled(&grown, engine, &after.tables);
        // Roots that are found, not named, depend on where the hosts are.
        if engine == Engine::MinHop || !subnet.options.roots.is_empty() {
            prop_assert_eq!(subnet.moved(&before.tables, &after.tables), []);
        }
    }

    #[test]
    fn a_lost_trunk_moves_only_the_shortest_paths_that_crossed_it(
        mut subnet in subnets(), failures in vec(any::<Index>(), 1..5),
    ) {
        let mut tables = subnet.route(Engine::MinHop);
        for failure in failures {
            let Some((rest, cable)) = damaged(&subnet, failure) else { continue };
            let after = rest.reroute(Engine::MinHop, &tables);
            for entry in subnet.moved(&tables, &after) {
                // The one exception is a clear imbalance: a trunk that is left without a route to a host.
                let is_idle = |&(at, trunk): &(SwitchId, Trunk)| {
                    let mut lids = subnet.hosts().flat_map(|host| host.lids.lids());
                    !lids.any(|lid| tables.port(at, lid) == trunk.port && after.port(at, lid) == trunk.port)
                };
                let feeds = path(&rest, &after, entry.0, entry.1).iter().any(is_idle);
                prop_assert!(crosses(&subnet, &tables, entry, cable) || feeds, "{entry:?} moved");
            }
            (subnet, tables) = (rest, after);
        }
    }
}

//! What moves when a tree changes.

use weft_fabric::shapes::{fat_tree2, fat_tree3};
use weft_fabric::{ForwardingTables, SwitchId};
use weft_mad::{LinkSpeed, PortNum};
use weft_routing::Engine;

use crate::balance::switch_pair;
use crate::checker::{assert_sound, busiest, crosses, host_loads};
use crate::subnet::{Cable, Subnet};

fn trees() -> impl Iterator<Item = (Subnet, Engine)> {
    let subnets = [fat_tree2(8), fat_tree3(4), fat_tree3(6)].map(|topology| Subnet::new(topology, 0));
    subnets.into_iter().flat_map(|subnet| crate::ONE_LANE.map(|engine| (subnet.clone(), engine)))
}

#[test]
fn a_lost_trunk_moves_only_the_routes_between_hosts_that_crossed_it() {
    for (subnet, engine) in trees() {
        let before = subnet.route(engine);
        for cable in subnet.trunk_cables() {
            let after = subnet.without(cable).reroute(engine, &before);
            for (switch, lid) in subnet.moved(&before, &after) {
                let between_hosts = subnet.hosts().any(|host| host.switch == switch)
                    && subnet.hosts().any(|host| host.lids.contains(lid));
                let crossed = crosses(&subnet, &before, (switch, lid), cable);
                assert!(crossed || !between_hosts, "{engine} moved LID {lid} at {switch:?} for {cable:?}");
            }
        }
    }
}

/// Within a quarter of what fresh tables give it, in both directions.
fn assert_gets_its_share(subnet: &Subnet, engine: Engine, cable: Cable, before: &ForwardingTables) {
    let after = subnet.reroute(engine, before);
    assert_sound(subnet, engine, &after);
    let (loads, shares) = (host_loads(subnet, &after), host_loads(subnet, &subnet.route(engine)));
    for end in [cable.0, cable.1] {
        let channel = (subnet.graph.find(subnet.topology.node(end.node).guid()).unwrap(), end.number);
        let (load, share) = (loads[&channel], shares[&channel]);
        assert!(load.abs_diff(share) * 4 <= share, "{engine}: {channel:?} has {load} for {share}");
    }
}

#[test]
fn a_restored_trunk_gets_its_share_back() {
    for (subnet, engine) in trees() {
        for cable in subnet.trunk_cables().into_iter().step_by(5) {
            let before = subnet.without(cable).reroute(engine, &subnet.route(engine));
            assert_gets_its_share(&subnet, engine, cable, &before);
        }
    }
}

/// Not on three tiers, where the share may take an exchange of two routes, and routes move one at a time.
#[test]
fn a_new_trunk_to_a_spine_gets_its_share() {
    let subnet = Subnet::new(fat_tree2(8), 0);
    for engine in crate::ONE_LANE {
        for cable in subnet.trunk_cables() {
            assert_gets_its_share(&subnet, engine, cable, &subnet.without(cable).route(engine));
        }
    }
}

#[test]
fn a_new_parallel_trunk_takes_its_share_and_no_more() {
    let subnet = Subnet::new(switch_pair(&[LinkSpeed::Hdr; 3], 12), 0);
    for engine in crate::ONE_LANE {
        let before = subnet.without(subnet.cable(0, 1)).route(engine);
        let after = subnet.reroute(engine, &before);
        assert_eq!((busiest(&subnet, &after), subnet.moved(&before, &after).len()), (4 * 12, 2 * 4));
    }
}

#[test]
fn a_new_host_on_a_tree_moves_no_other_route() {
    for (mut subnet, engine) in trees() {
        subnet.destinations.retain(|host| host.switch != SwitchId(1) || host.exit == PortNum::MANAGEMENT);
        let before = subnet.route(engine);
        // A full leaf, an empty one and the top tier.
        for switch in [0, 1, subnet.graph.switch_count() as u16 - 1] {
            let mut grown = subnet.clone();
            grown.add(SwitchId(switch), PortNum(99), 0);
            assert_eq!(subnet.moved(&before, &grown.reroute(engine, &before)), [], "{engine}, switch {switch}");
        }
    }
}

#[test]
fn valid_tables_that_leave_spines_idle_are_mended() {
    let subnet = Subnet::new(fat_tree2(8), 0);
    let one_spine = subnet.with_roots(&[subnet.graph.guids()[8]]).route(Engine::UpDown);
    assert!(busiest(&subnet, &one_spine) > 3 * 28);
    for engine in crate::ONE_LANE {
        let busiest = busiest(&subnet, &subnet.reroute(engine, &one_spine));
        assert!(busiest <= 28 * 3 / 2, "{engine}: {busiest}");
    }
}

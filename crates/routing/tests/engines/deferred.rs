//! What stays while rebalancing is deferred.

use weft_fabric::shapes::{fat_tree2, torus};
use weft_fabric::{ForwardingTables, SwitchId};
use weft_mad::{Lid, PortNum};
use weft_routing::{Engine, Rebalancing};

use crate::checker::{assert_sound, has_credit_loop};
use crate::subnet::Subnet;

fn deferred(subnet: &Subnet) -> Subnet {
    Subnet { rebalancing: Rebalancing::Deferred, ..subnet.clone() }
}

/// Every route between leaves crosses the first spine.
fn lopsided(subnet: &Subnet) -> ForwardingTables {
    let mut tables = subnet.route(Engine::UpDown);
    for host in subnet.hosts() {
        for leaf in (0..8).map(SwitchId).filter(|&leaf| leaf != host.switch) {
            host.lids.lids().for_each(|lid| tables.set_port(leaf, lid, subnet.cable(leaf.0, 8).0.number));
        }
    }
    tables
}

fn first_host_on(subnet: &Subnet, switch: u16) -> Lid {
    subnet.hosts().find(|host| host.switch == SwitchId(switch)).unwrap().lids.base()
}

#[test]
fn unbalanced_tables_stay_and_only_a_missing_entry_is_filled() {
    for (engine, lmc) in crate::ONE_LANE.into_iter().flat_map(|engine| [(engine, 0), (engine, 2)]) {
        let subnet = Subnet::new(fat_tree2(8), lmc);
        let mut found = lopsided(&subnet);
        assert_ne!(subnet.reroute(engine, &found), found);
        assert_eq!(deferred(&subnet).reroute(engine, &found), found);

        let (switch, lid) = (SwitchId(3), first_host_on(&subnet, 0));
        found.set_port(switch, lid, PortNum::NONE);
        let mended = deferred(&subnet).reroute(engine, &found);
        assert_eq!(subnet.moved(&found, &mended), [(switch, lid)]);
        assert_sound(&subnet, engine, &mended);
    }
}

#[test]
fn a_detour_stays_under_updn_if_it_is_legal_and_never_under_minhop() {
    let whole = Subnet::new(torus(&[5], 1), 0);
    let ring = whole.with_roots(&[whole.graph.guids()[0]]);
    // S2 and S3 reach each other by way of the root.
    let found = ring.without(ring.cable(2, 3)).route(Engine::UpDown);
    assert_ne!(ring.reroute(Engine::UpDown, &found), found);
    assert_eq!(deferred(&ring).reroute(Engine::UpDown, &found), found);
    assert_sound(&ring, Engine::MinHop, &deferred(&ring).reroute(Engine::MinHop, &found));
}

#[test]
fn routes_that_turn_from_down_to_up_are_replaced() {
    let ring = Subnet::new(torus(&[6], 1), 0);
    let found = ring.route(Engine::MinHop);
    assert!(has_credit_loop(&ring, &found));
    assert_sound(&ring, Engine::UpDown, &deferred(&ring).reroute(Engine::UpDown, &found));
}

#[test]
fn routes_to_an_unused_lid_stay_unless_they_loop_or_reach_a_port() {
    for engine in crate::ONE_LANE {
        let whole = Subnet::new(fat_tree2(8), 0);
        let (found, lid) = (whole.route(engine), first_host_on(&whole, 0));
        let mut subnet = deferred(&whole);
        subnet.destinations.retain(|host| !host.lids.contains(lid));
        assert_eq!(subnet.reroute(engine, &found), found);

        let other_host = subnet.hosts().find(|host| host.switch == SwitchId(0)).unwrap().exit;
        for exit in [whole.cable(0, 8).0.number, other_host] {
            let mut spoiled = found.clone();
            spoiled.set_port(SwitchId(0), lid, exit);
            assert_sound(&subnet, engine, &subnet.reroute(engine, &spoiled));
        }
    }
}

//! How evenly fresh tables load the ISLs.

use std::collections::BTreeSet;

use weft_fabric::shapes::{Builder, dragonfly, fat_tree2, fat_tree3, irregular, torus};
use weft_fabric::{SwitchId, Topology};
use weft_mad::{LinkRate, LinkSpeed, LinkWidth, PortNum};
use weft_routing::{Destination, Engine, Routes, quality};

use crate::checker::{assert_sound, busiest, host_loads, path};
use crate::subnet::Subnet;

/// Two switches with `hosts` HCAs each, joined on their lowest ports by one ISL of each speed.
pub(crate) fn switch_pair(speeds: &[LinkSpeed], hosts: u8) -> Topology {
    let mut builder = Builder::default();
    let switches = ["S0", "S1"].map(|name| builder.switch(name, 100));
    for (port, &speed) in (1..).map(PortNum).zip(speeds) {
        builder.cable_at(switches[0].port(port), switches[1].port(port), LinkRate { width: LinkWidth::X4, speed });
    }
    for port in switches.iter().flat_map(|switch| (0..hosts).map(|number| switch.port(PortNum(100 - number)))) {
        let host = builder.hca("host", 1);
        builder.cable(host.port(PortNum(1)), port);
    }
    builder.finish()
}

#[test]
fn no_isl_of_a_fat_tree_carries_more_than_it_must() {
    // A leaf has as many uplinks as hosts, so each uplink carries at least one host's routes to all other leaves.
    for (topology, least) in [(fat_tree2(12), 72 - 6), (fat_tree3(4), 16 - 2), (fat_tree3(8), 128 - 4)] {
        let subnet = Subnet::new(topology, 0);
        for engine in crate::BALANCED {
            let routes = subnet.fresh(engine);
            assert_sound(&subnet, engine, &routes);
            assert_eq!(busiest(&subnet, &routes.tables), least, "{engine}");
        }
    }
}

#[test]
fn hosts_that_arrive_one_by_one_are_balanced_too() {
    let full = Subnet::new(fat_tree2(8), 0);
    for engine in crate::BALANCED {
        let mut subnet = full.clone();
        subnet.destinations.retain(|destination| destination.egress == PortNum::MANAGEMENT);
        let mut routes = Routes::default();
        for &host in full.hosts() {
            subnet.destinations.push(host);
            routes = subnet.follow(engine, &routes);
        }
        assert_eq!(busiest(&full, &routes.tables), 32 - 4, "{engine}");
    }
}

#[test]
fn load_follows_the_link_rate() {
    let subnet = Subnet::new(switch_pair(&[LinkSpeed::Edr, LinkSpeed::Ndr], 20), 0);
    for engine in crate::SINGLE_VL.into_iter().filter(|&engine| engine != Engine::FatTree) {
        let loads = host_loads(&subnet, &subnet.route(engine));
        assert_eq!([1, 2].map(|port| loads[&(SwitchId(0), PortNum(port))]), [4 * 20, 16 * 20]);
    }
}

#[test]
fn switch_lids_do_not_skew_the_hosts() {
    let subnet = Subnet::new(fat_tree3(4), 0);
    let hosts_only = Subnet { destinations: subnet.hosts().copied().collect(), ..subnet.clone() };
    for engine in crate::BALANCED {
        assert_eq!(hosts_only.moved(&subnet.route(engine), &hosts_only.route(engine)), []);
    }
}

#[test]
fn four_lids_leave_a_leaf_by_its_four_uplinks() {
    let subnet = Subnet::new(fat_tree2(8), 2);
    for engine in crate::BALANCED {
        let tables = subnet.route(engine);
        for host in subnet.hosts() {
            for leaf in (0..8).map(SwitchId).filter(|&leaf| leaf != host.switch) {
                assert_eq!(BTreeSet::from_iter(host.lids.lids().map(|lid| tables.port(leaf, lid))).len(), 4);
            }
        }
    }
}

/// The ISLs that both LIDs of a port take, summed over all pairs of hosts.
fn shared_isls(topology: Topology, engine: Engine) -> usize {
    let subnet = Subnet::new(topology, 1);
    let tables = subnet.route(engine);
    let shared = |(from, to): (&Destination, &Destination)| {
        let [one, other] = [to.lids.base(), to.lids.last()].map(|lid| path(&subnet, &tables, from.switch, lid));
        one.iter().filter(|isl| other.contains(isl)).count()
    };
    subnet.hosts().flat_map(|from| subnet.hosts().map(move |to| (from, to))).map(shared).sum()
}

#[test]
fn the_lids_of_a_port_share_no_isl_of_a_tree_and_fewer_elsewhere_than_under_updn() {
    assert_eq!(shared_isls(fat_tree3(4), Engine::Auto), 0);
    for topology in [torus(&[5, 5], 1), dragonfly(4, 2, 1), irregular(30, 1, 1)] {
        let [auto, updn] = [Engine::Auto, Engine::UpDown].map(|engine| shared_isls(topology.clone(), engine));
        assert!(auto * 10 < updn * 7, "{auto} against {updn}");
    }
}

#[test]
fn off_trees_auto_beats_updn_and_comes_near_routes_with_credit_loops() {
    for topology in
        [torus(&[6, 6], 2), torus(&[12, 4], 1), torus(&[4, 3, 3], 1), dragonfly(4, 2, 2), irregular(40, 3, 1)]
    {
        let subnet = Subnet::new(topology, 0);
        let [auto, updn, sssp] = [Engine::Auto, Engine::UpDown, Engine::Sssp].map(|engine| {
            let routes = subnet.fresh(engine);
            assert_sound(&subnet, engine, &routes);
            quality::measure(&subnet.problem(&routes), &routes.tables)
        });
        assert!(auto.bandwidth > updn.bandwidth && auto.busiest < updn.busiest, "{auto:?} against {updn:?}");
        assert!(auto.bandwidth > 0.9 * sssp.bandwidth && auto.busiest < 3 * sssp.busiest, "{auto:?} against {sssp:?}");
    }
}

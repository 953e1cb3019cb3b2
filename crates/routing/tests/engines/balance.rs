//! How evenly fresh tables load the trunks.

use std::collections::BTreeSet;

use weft_fabric::shapes::{Builder, fat_tree2, fat_tree3};
use weft_fabric::{ForwardingTables, SwitchId, Topology};
use weft_mad::{LinkRate, LinkSpeed, LinkWidth, PortNum};

use crate::checker::{assert_sound, busiest, host_loads};
use crate::subnet::Subnet;

/// Two switches with `hosts` each, joined on their lowest ports by one trunk of each speed.
pub fn switch_pair(speeds: &[LinkSpeed], hosts: u8) -> Topology {
    let mut builder = Builder::default();
    let switches = ["S0", "S1"].map(|name| builder.switch(name, 100));
    for (port, &speed) in (1..).map(PortNum).zip(speeds) {
        builder.cable_at(switches[0].port(port), switches[1].port(port), LinkRate { width: LinkWidth::X4, speed });
    }
    for port in switches.iter().flat_map(|switch| (0..hosts).map(|number| switch.port(PortNum(100 - number)))) {
        let host = builder.adapter("host", 1);
        builder.cable(host.port(PortNum(1)), port);
    }
    builder.finish()
}

#[test]
fn no_trunk_of_a_fat_tree_carries_more_than_it_must() {
    // A leaf has as many uplinks as hosts, so one carries at least one host's routes to all other leaves.
    for (topology, least) in [(fat_tree2(12), 72 - 6), (fat_tree3(4), 16 - 2), (fat_tree3(8), 128 - 4)] {
        let subnet = Subnet::new(topology, 0);
        for engine in crate::ONE_LANE {
            let tables = subnet.route(engine);
            assert_sound(&subnet, engine, &tables);
            assert_eq!(busiest(&subnet, &tables), least, "{engine}");
        }
    }
}

#[test]
fn hosts_that_arrive_one_by_one_are_balanced_too() {
    let full = Subnet::new(fat_tree2(8), 0);
    for engine in crate::ONE_LANE {
        let mut subnet = full.clone();
        subnet.destinations.retain(|destination| destination.exit == PortNum::MANAGEMENT);
        let mut tables = ForwardingTables::default();
        for &host in full.hosts() {
            subnet.destinations.push(host);
            tables = subnet.reroute(engine, &tables);
        }
        assert_eq!(busiest(&full, &tables), 32 - 4, "{engine}");
    }
}

#[test]
fn load_follows_the_link_rate() {
    let subnet = Subnet::new(switch_pair(&[LinkSpeed::Edr, LinkSpeed::Ndr], 20), 0);
    for engine in crate::ONE_LANE {
        let loads = host_loads(&subnet, &subnet.route(engine));
        assert_eq!([1, 2].map(|port| loads[&(SwitchId(0), PortNum(port))]), [4 * 20, 16 * 20]);
    }
}

#[test]
fn switch_lids_do_not_skew_the_hosts() {
    let subnet = Subnet::new(fat_tree3(4), 0);
    let hosts_only = Subnet { destinations: subnet.hosts().copied().collect(), ..subnet.clone() };
    for engine in crate::ONE_LANE {
        assert_eq!(hosts_only.moved(&subnet.route(engine), &hosts_only.route(engine)), []);
    }
}

#[test]
fn four_lids_leave_a_leaf_by_its_four_uplinks() {
    let subnet = Subnet::new(fat_tree2(8), 2);
    for engine in crate::ONE_LANE {
        let tables = subnet.route(engine);
        for host in subnet.hosts() {
            for leaf in (0..8).map(SwitchId).filter(|&leaf| leaf != host.switch) {
                assert_eq!(BTreeSet::from_iter(host.lids.lids().map(|lid| tables.port(leaf, lid))).len(), 4);
            }
        }
    }
}

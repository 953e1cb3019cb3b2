//! Fat trees as they are really built.

use std::collections::{BTreeMap, BTreeSet};

use rand::SeedableRng;
use rand::seq::SliceRandom;
use weft_fabric::shapes::{Builder, damaged, fat_tree2, fat_tree3};
use weft_fabric::{NodeId, SwitchId, Topology};
use weft_mad::{LinkRate, LinkSpeed, LinkWidth, NodeDescription, PortNum};
use weft_routing::{DestinationKind, Engine, Routes};

use crate::checker::{assert_sound, busiest, distances, host_loads, path};
use crate::subnet::{Cable, Subnet};

/// The same fabric with other GUIDs, and every cable on other ports.
fn scrambled(topology: &Topology, seed: u64) -> Topology {
    let mut random = rand_pcg::Pcg64Mcg::seed_from_u64(seed);
    let mut builder = Builder::default();
    let mut nodes = Vec::from_iter(topology.nodes());
    nodes.shuffle(&mut random);
    let mut copies = vec![None; topology.slot_count()];
    for (id, node) in nodes {
        let count = node.info.port_count();
        let mut ports = Vec::from_iter(node.external_ports());
        ports.shuffle(&mut random);
        let copy = if node.is_switch() { builder.switch("switch", count) } else { builder.hca("host", count) };
        copies[id.index()] = Some((copy, ports));
    }
    for ends in topology.links().filter(|(one, other)| one < other) {
        let [one, other] = <[_; 2]>::from(ends).map(|end| {
            let (copy, ports) = copies[end.node.index()].as_ref().unwrap();
            copy.port(ports[end.number.index() - 1])
        });
        builder.cable(one, other);
    }
    builder.finish()
}

/// Pods of 4 leaves and 4 spines. With 4 pods each spine has two cables to each of its cores, as in a chassis switch.
fn doubled_cores() -> Topology {
    let mut builder = Builder::default();
    let cores = [(); 8].map(|()| builder.switch("core", 8));
    for pod in 0..4 {
        let [leaves, spines] = [(); 2].map(|()| [(); 4].map(|()| builder.switch("switch", 8)));
        for (one, other) in (0..4).flat_map(|one| (0..4).map(move |other| (one, other))) {
            let [near, far] = [one, other].map(|it| PortNum(it as u8 + 1));
            let host = builder.hca("host", 1);
            builder.cable(host.port(PortNum(1)), leaves[one].port(far));
            builder.cable(leaves[one].port(PortNum(far.0 + 4)), spines[other].port(near));
            let core = cores[2 * one + other / 2].port(PortNum(2 * pod + far.0 % 2 + 1));
            builder.cable(spines[one].port(PortNum(far.0 + 4)), core);
        }
    }
    builder.finish()
}

/// Two tiers, with `cables` between each leaf and each spine. `extend` may add to the leaves' ports from 41 on.
fn two_tiers((leaves, spines): (u8, u8), cables: u8, hosts: u8, extend: impl Fn(&mut Builder, &[NodeId])) -> Topology {
    let mut builder = Builder::default();
    let [leaves, spines] =
        [leaves, spines].map(|count| Vec::from_iter((0..count).map(|_| builder.switch("switch", 48))));
    for (down, &leaf) in (0..).zip(&leaves) {
        for (up, cable) in (0..spines.len() as u8).flat_map(|up| (0..cables).map(move |cable| (up, cable))) {
            let spine = spines[usize::from(up)].port(PortNum(down * cables + cable + 1));
            builder.cable(leaf.port(PortNum(up * cables + cable + 1)), spine);
        }
        add_hosts(&mut builder, leaf, hosts);
    }
    extend(&mut builder, &leaves);
    builder.finish()
}

fn add_hosts(builder: &mut Builder, switch: NodeId, count: u8) {
    for port in 21..21 + count {
        let host = builder.hca("host", 1);
        builder.cable(host.port(PortNum(1)), switch.port(PortNum(port)));
    }
}

fn shifts_with_contention(subnet: &Subnet, routes: &Routes) -> usize {
    let order = &routes.shift_order;
    assert_eq!(BTreeSet::from_iter(order.iter().copied()), subnet.hosts().map(|host| host.lids.base()).collect());
    let switch_of = |lid| subnet.hosts().find(|host| host.lids.contains(lid)).unwrap().switch;
    let contends = |&shift: &usize| {
        let flows = (0..order.len()).map(|at| (switch_of(order[at]), order[(at + shift) % order.len()]));
        let mut isls = flows.flat_map(|(from, to)| path(subnet, &routes.tables, from, to));
        let mut taken = BTreeSet::new();
        !isls.all(|(switch, isl)| taken.insert((switch, isl.port)))
    };
    (1..order.len()).filter(contends).count()
}

#[test]
fn no_two_flows_of_a_shift_share_an_isl_of_a_whole_tree_however_it_is_cabled() {
    for topology in [fat_tree2(12), fat_tree3(6), doubled_cores()] {
        for (seed, lmc) in [(1, 0), (2, 0), (3, 1)] {
            let subnet = Subnet::new(scrambled(&topology, seed), lmc);
            for engine in [Engine::Auto, Engine::FatTree] {
                assert_eq!(shifts_with_contention(&subnet, &subnet.fresh(engine)), 0, "{engine}, seed {seed}");
            }
        }
    }
    let subnet = Subnet::new(scrambled(&fat_tree3(6), 1), 0);
    let plain = Routes { tables: subnet.route(Engine::MinHop), ..subnet.fresh(Engine::Auto) };
    assert!(shifts_with_contention(&subnet, &plain) > 0);
}

#[test]
fn a_damaged_tree_is_still_a_tree_and_its_busiest_isl_is_near_the_least_possible() {
    for (whole, tiers, uplinks) in [(fat_tree2(16), 2, 8), (fat_tree3(8), 3, 4)] {
        for (seed, share) in (0..8).map(|seed| (seed, 0.01 * (seed + 1) as f64)) {
            let subnet = Subnet::new(damaged(whole.clone(), share, seed), 0);
            let routes = subnet.fresh(Engine::Auto);
            assert_sound(&subnet, Engine::Auto, &routes);
            assert!(routes.remarks[0].contains(&format!("a tree of {tiers} tiers")), "{:?}", routes.remarks);
            // All routes to a leaf's hosts come down its ISLs.
            let fewest = subnet.hosts().map(|host| subnet.graph.isls(host.switch).len()).min().unwrap();
            let least = (subnet.hosts().count() - uplinks) * uplinks / fewest;
            let rivals = [Engine::MinHop, Engine::UpDown].map(|engine| busiest(&subnet, &subnet.route(engine)));
            let busiest = busiest(&subnet, &routes.tables);
            assert!(rivals.iter().all(|&rival| busiest <= rival), "seed {seed}: {busiest} against {rivals:?}");
            assert!(tiers > 2 || busiest * 10 <= least * 12, "seed {seed}: {busiest} for {least}");
        }
    }
}

#[test]
fn aggregation_nodes_do_not_skew_the_hosts() {
    for topology in [fat_tree2(8), fat_tree3(6), damaged(fat_tree3(6), 0.05, 1)] {
        let bare = Subnet::new(topology, 0);
        let mut sharp = bare.clone();
        for switch in bare.graph.switches() {
            sharp.add(switch, PortNum(99), 0);
            sharp.destinations.last_mut().unwrap().kind = DestinationKind::Aggregation;
        }
        for engine in crate::BALANCED {
            let routes = sharp.fresh(engine);
            assert_sound(&sharp, engine, &routes);
            let [with, without] = [routes.tables, bare.route(engine)].map(|tables| host_loads(&bare, &tables));
            // Where routes are chosen a second time, the entries that no host used the first time can decide a tie.
            let squares = |loads: &BTreeMap<_, usize>| loads.values().map(|load| load * load).sum::<usize>();
            let is_revised = engine == Engine::Sssp || !matches!(bare.isls().len(), 32 | 108);
            assert!(
                with == without || is_revised && squares(&with).abs_diff(squares(&without)) * 100 < squares(&without),
                "{engine}"
            );
        }
    }
}

#[test]
fn an_aggregation_node_is_known_by_its_device_or_its_name() {
    let mut topology = fat_tree2(4);
    let hcas = Vec::from_iter(topology.end_ports().filter(|&port| topology.peer(port).is_some()));
    topology.node_mut(hcas[0].node).description = NodeDescription::new("Mellanox Technologies Aggregation Node");
    topology.node_mut(hcas[1].node).info.set_vendor_id(0x02c9).set_device_id(0xcf09);
    let subnet = Subnet::new(topology, 0);
    let lids = subnet.destinations[0].lids;
    let kind = |&port| weft_routing::Destination::of(&subnet.topology, &subnet.graph, port, lids).unwrap().kind;
    let kinds = Vec::from_iter(hcas[..3].iter().map(kind));
    assert_eq!(kinds, [DestinationKind::Aggregation, DestinationKind::Aggregation, DestinationKind::Host]);
}

#[test]
fn hosts_on_spines_and_cores_reach_the_leaves_by_shortest_paths() {
    let mut subnet = Subnet::new(fat_tree3(6), 0);
    for switch in [20, 20, 25, 31, 36, 44] {
        subnet.add(SwitchId(switch), PortNum(99), 0);
    }
    let routes = subnet.fresh(Engine::Auto);
    assert_sound(&subnet, Engine::Auto, &routes);
    for host in subnet.hosts() {
        for (leaf, distance) in distances(&subnet, host.switch).into_iter().take(18) {
            assert_eq!(path(&subnet, &routes.tables, leaf, host.lids.base()).len(), distance);
        }
    }
}

#[test]
fn a_slow_spine_carries_traffic_in_proportion_to_its_rate() {
    let mut builder = Builder::default();
    let leaves = [(); 6].map(|()| builder.switch("leaf", 24));
    let spines = [LinkSpeed::Edr, LinkSpeed::Hdr, LinkSpeed::Hdr].map(|speed| (builder.switch("spine", 6), speed));
    for (down, leaf) in (1..).zip(leaves) {
        for (up, (spine, speed)) in (1..).zip(spines) {
            builder.cable_at(
                leaf.port(PortNum(up)),
                spine.port(PortNum(down)),
                LinkRate { width: LinkWidth::X4, speed },
            );
        }
        for port in 5..15 {
            let host = builder.hca("host", 1);
            builder.cable(host.port(PortNum(1)), leaf.port(PortNum(port)));
        }
    }
    let subnet = Subnet::new(builder.finish(), 0);
    let loads = host_loads(&subnet, &subnet.route(Engine::Auto));
    for leaf in (0..6).map(SwitchId) {
        assert_eq!([1, 2, 3].map(|port| loads[&(leaf, PortNum(port))]), [100, 200, 200]);
    }
}

#[test]
fn a_tree_is_known_before_its_hosts_have_booted() {
    for (topology, least) in [(fat_tree2(8), 32 - 4), (fat_tree3(4), 16 - 2)] {
        for first_hosts in [0, 1] {
            let full = Subnet::new(topology.clone(), 0);
            let mut subnet = full.clone();
            subnet.destinations.retain(|destination| destination.kind == DestinationKind::Switch);
            subnet.destinations.extend(full.hosts().take(first_hosts));
            let mut routes = subnet.fresh(Engine::Auto);
            for &host in full.hosts().skip(first_hosts) {
                let before = (subnet.clone(), routes.tables.clone());
                subnet.destinations.push(host);
                routes = subnet.follow(Engine::Auto, &routes);
                assert_eq!(before.0.moved(&before.1, &routes.tables), []);
            }
            assert_eq!(busiest(&full, &routes.tables), least);
        }
    }
}

#[test]
fn a_switch_with_hosts_that_hangs_on_two_leaves_uses_both() {
    let with_sub_leaf = two_tiers((16, 8), 1, 8, |builder, leaves| {
        let sub_leaf = builder.switch("sub-leaf", 36);
        add_hosts(builder, sub_leaf, 4);
        for (port, leaf) in (1..=2).zip(leaves) {
            builder.cable(sub_leaf.port(PortNum(port)), leaf.port(PortNum(41)));
        }
    });
    let subnet = Subnet::new(with_sub_leaf, 0);
    let routes = subnet.fresh(Engine::Auto);
    assert_sound(&subnet, Engine::Auto, &routes);
    assert_eq!(busiest(&subnet, &routes.tables), 4 * 128 / 2);
}

#[test]
fn a_cable_between_two_leaves_leaves_the_tree_optimal() {
    let join = |builder: &mut Builder, leaves: &[NodeId]| {
        builder.cable(leaves[0].port(PortNum(41)), leaves[1].port(PortNum(41)))
    };
    let subnet = Subnet::new(two_tiers((16, 8), 1, 8, join), 0);
    let routes = subnet.fresh(Engine::Auto);
    assert_sound(&subnet, Engine::Auto, &routes);
    assert_eq!(routes.remarks[0], "The fabric is a tree of 2 tiers: ftree's routes");
    assert_eq!(shifts_with_contention(&subnet, &routes), 0);
}

#[test]
fn hosts_that_do_not_divide_among_the_uplinks_are_evened_out() {
    for (leaves, spines, hosts) in [(16, 7, 9), (12, 8, 20)] {
        let subnet = Subnet::new(two_tiers((leaves, spines), 1, hosts, |_, _| ()), 0);
        let least = usize::from(hosts).pow(2) * usize::from(leaves - 1) / usize::from(spines);
        let busiest = busiest(&subnet, &subnet.route(Engine::Auto));
        assert!(busiest * 100 <= least * 110, "{busiest} for {least}");
    }
}

#[test]
fn each_lid_of_a_port_is_routed_as_well_as_the_first() {
    for topology in [fat_tree3(6), doubled_cores(), two_tiers((8, 4), 2, 8, |_, _| ())] {
        let [single, double] = [0, 1].map(|lmc| Subnet::new(topology.clone(), lmc));
        let [single, double] = [single, double].map(|subnet| busiest(&subnet, &subnet.route(Engine::Auto)));
        assert_eq!(double, 2 * single);
    }
}

#[test]
fn a_tree_whose_pods_are_not_cabled_alike_is_still_well_balanced() {
    let whole = Subnet::new(fat_tree3(8), 0);
    // Two spines of one pod trade a core, so every switch still has the ISLs that its tier has.
    let is_to_core = |&(_, far): &Cable| whole.graph.find(whole.topology.node(far.node).guid()) >= Some(SwitchId(64));
    let cables = Vec::from_iter(whole.isls().into_iter().filter(is_to_core));
    let one = cables[0];
    let other = cables[4];
    let mut topology = whole.topology.clone();
    topology.connect(one.0, other.1);
    topology.connect(other.0, one.1);
    let subnet = Subnet::new(topology, 0);
    let routes = subnet.fresh(Engine::Auto);
    assert_sound(&subnet, Engine::Auto, &routes);
    assert!(busiest(&subnet, &routes.tables) * 10 <= 13 * (128 - 4), "{}", busiest(&subnet, &routes.tables));
}

#[test]
fn a_full_switch_of_hosts_one_tier_up_is_not_taken_for_a_leaf() {
    // One pod has no leaves. Its spines have the hosts instead, as the line boards of a chassis may.
    let mut subnet = Subnet::new(fat_tree3(8), 0);
    for leaf in Vec::from(&subnet.graph.guids()[..4]) {
        subnet = subnet.without_switch(leaf);
    }
    let is_bare_spine =
        |&switch: &SwitchId| subnet.graph.isls(switch).len() == 4 && subnet.hosts().all(|it| it.switch != switch);
    for spine in Vec::from_iter(subnet.graph.switches().filter(is_bare_spine)) {
        for port in 1..=4 {
            subnet.add(spine, PortNum(port), 0);
        }
    }
    let routes = subnet.fresh(Engine::Auto);
    assert_sound(&subnet, Engine::Auto, &routes);
    assert!(routes.remarks[0].starts_with("The fabric is a tree of"), "{:?}", routes.remarks);
    let levels = weft_routing::tiers(&subnet.graph, &subnet.destinations).unwrap();
    let joins_tiers =
        |at: SwitchId| subnet.graph.isls(at).iter().all(|isl| levels[isl.to.index()] != levels[at.index()]);
    assert!(subnet.graph.switches().all(joins_tiers));
}

#[test]
fn hosts_that_boot_in_any_order_get_the_routes_of_a_cold_start() {
    let oversubscribed = two_tiers((6, 4), 1, 8, |_, _| ());
    for (seed, topology) in (0..).zip([fat_tree2(12), fat_tree3(6), fat_tree3(8), doubled_cores(), oversubscribed]) {
        let full = Subnet::new(topology, 0);
        let mut hosts = Vec::from_iter(full.hosts().copied());
        hosts.shuffle(&mut rand_pcg::Pcg64Mcg::seed_from_u64(seed));
        let mut subnet = full.clone();
        subnet.destinations.retain(|destination| destination.kind == DestinationKind::Switch);
        subnet.destinations.push(hosts[0]);
        let mut routes = subnet.fresh(Engine::Auto);
        for booting in hosts[1..].chunks(5) {
            subnet.destinations.extend(booting);
            routes = subnet.follow(Engine::Auto, &routes);
        }
        assert_sound(&subnet, Engine::Auto, &routes);
        assert_eq!(host_loads(&full, &routes.tables), host_loads(&full, &full.route(Engine::Auto)), "seed {seed}");
        assert_eq!(shifts_with_contention(&subnet, &routes), shifts_with_contention(&full, &full.fresh(Engine::Auto)));
    }
}

//! What each option does, and the engines that are little more than a rule.

use std::collections::BTreeSet;
use std::num::{NonZeroU8, NonZeroU32};

use weft_fabric::shapes::{fat_tree2, torus};
use weft_fabric::{SwitchId, Topology};
use weft_mad::{Guid, LinkSpeed, PortNum};
use weft_routing::{Destination, Engine, Options, Scatter};

use crate::balance::switch_pair;
use crate::checker::{all_paths, assert_sound, busiest, has_credit_loop, host_loads, path};
use crate::subnet::Subnet;

/// Two ISLs on ports 1 and 2, and eight hosts on each side.
fn pair() -> Subnet {
    Subnet::new(switch_pair(&[LinkSpeed::Hdr; 2], 8), 0)
}

fn far_hosts(subnet: &Subnet) -> Vec<Destination> {
    let mut hosts = Vec::from_iter(subnet.hosts().copied().filter(|host| host.switch == SwitchId(1)));
    hosts.sort_by_key(|host| host.egress);
    hosts
}

/// The first switch's egress ports for the hosts of the second, in the order of those hosts' switch ports.
fn egresses(subnet: &Subnet, engine: Engine) -> Vec<u8> {
    let tables = subnet.route(engine);
    far_hosts(subnet).iter().map(|host| tables.port(SwitchId(0), host.lids.base()).0).collect()
}

fn guid(subnet: &Subnet, switch: usize) -> Guid {
    subnet.graph.guids()[switch]
}

#[test]
fn compute_and_io_nodes_are_each_spread_over_the_isls() {
    let mut subnet = pair();
    assert_eq!(egresses(&subnet, Engine::Sssp), [1, 2, 1, 2, 1, 2, 1, 2]);
    let hosts = far_hosts(&subnet);
    subnet.options.compute_nodes = [1, 3].map(|at| hosts[at].guid).into();
    subnet.options.io_nodes = [0, 2].map(|at| hosts[at].guid).into();
    for engine in [Engine::Sssp, Engine::MinHop, Engine::Auto] {
        let egresses = egresses(&subnet, engine);
        assert!(egresses[1] != egresses[3] && egresses[0] != egresses[2], "{engine}: {egresses:?}");
    }
}

#[test]
fn only_compute_nodes_make_leaves_and_have_a_place_in_the_shift_order() {
    let mut subnet = Subnet::new(fat_tree2(4), 0);
    let computing = Vec::from_iter(subnet.hosts().copied());
    for spine in [4, 5].repeat(6) {
        subnet.add(SwitchId(spine), PortNum(99), 0);
    }
    subnet.options.compute_nodes = computing.iter().map(|host| host.guid).collect();
    let routes = subnet.fresh(Engine::FatTree);
    assert_eq!(routes.remarks, ["2 roots: the top tier of a tree"]);
    assert_eq!(routes.shift_order, Vec::from_iter(computing.iter().map(|host| host.lids.base())));
}

#[test]
fn the_routing_order_comes_first() {
    let mut subnet = pair();
    let hosts = far_hosts(&subnet);
    subnet.options.routing_order = [6, 4, 2, 0].map(|at| hosts[at].guid).into();
    assert_eq!(egresses(&subnet, Engine::MinHop), [2, 1, 1, 2, 2, 1, 1, 2]);
}

#[test]
fn the_port_search_order_decides_ties() {
    let mut subnet = pair();
    subnet.options.port_orders.insert(guid(&subnet, 0), vec![PortNum(2)]);
    assert_eq!(egresses(&subnet, Engine::MinHop), [2, 1, 2, 1, 2, 1, 2, 1]);
}

#[test]
fn an_ignored_port_takes_no_part_in_the_balance() {
    let mut subnet = pair();
    subnet.options.ignored_ports.insert((guid(&subnet, 0), PortNum(1)));
    assert_eq!(egresses(&subnet, Engine::MinHop), [1; 8]);
    subnet.options.ignored_ports = [(guid(&subnet, 1), far_hosts(&subnet)[1].egress)].into();
    let mut others = egresses(&subnet, Engine::MinHop);
    others.remove(1);
    assert_eq!(others, [1, 2, 1, 2, 1, 2, 1]);
}

#[test]
fn a_hop_weight_makes_one_direction_longer() {
    let mut ring = Subnet::new(torus(&[4], 1), 0);
    let lid_on = |switch| ring.hosts().find(|host| host.switch == SwitchId(switch)).unwrap().lids.base();
    let first = lid_on(0);
    let second = lid_on(1);
    let port = (guid(&ring, 0), ring.cable(0, 1).0.number);
    for (weight, isls) in [(2, 1), (4, 3)] {
        ring.options.hop_weights.insert(port, NonZeroU8::new(weight).unwrap());
        let tables = ring.route(Engine::MinHop);
        assert_eq!(path(&ring, &tables, SwitchId(0), second).len(), isls);
        assert_eq!(path(&ring, &tables, SwitchId(1), first).len(), 1);
    }
}

/// For each leaf, the spine that leads to its first host from another leaf.
fn first_spines(subnet: &Subnet) -> Vec<SwitchId> {
    let tables = subnet.route(Engine::MinHop);
    assert!(busiest(subnet, &tables) <= 2 * 28);
    let spine = |host: &Destination| path(subnet, &tables, SwitchId((host.switch.0 + 1) % 8), host.lids.base())[0].1.to;
    subnet.hosts().filter(|host| host.egress == PortNum(1)).map(spine).collect()
}

#[test]
fn shifting_and_scattering_keep_the_first_hosts_of_the_leaves_off_one_spine() {
    let plain = Subnet::new(fat_tree2(8), 0);
    let with = |options| Subnet { options, ..plain.clone() };
    let scatter = |seed, skips_ordered| Some(Scatter { seed: NonZeroU32::new(seed).unwrap(), skips_ordered });
    assert_eq!(BTreeSet::from_iter(first_spines(&plain)).len(), 1);
    assert!(BTreeSet::from_iter(first_spines(&with(Options { port_shifting: true, ..Options::default() }))).len() > 2);

    let scattered = |seed| first_spines(&with(Options { scatter: scatter(seed, false), ..Options::default() }));
    assert!(BTreeSet::from_iter(scattered(1)).len() > 2);
    assert_eq!(scattered(1), scattered(1));
    assert_ne!(scattered(1), scattered(2));
    let routing_order = plain.hosts().map(|host| host.guid).collect();
    let spared = with(Options { scatter: scatter(1, true), routing_order, ..Options::default() });
    assert_eq!(first_spines(&spared), first_spines(&plain));
}

#[test]
fn ids_decide_which_end_of_an_isl_within_a_level_is_up() {
    let ring = Subnet::new(torus(&[5], 1), 0);
    let mut ring = ring.with_roots(&[guid(&ring, 0)]);
    let to_fourth = ring.hosts().find(|host| host.switch == SwitchId(4)).unwrap().lids.base();
    // S2 and S3 are on the lowest level. No route passes through the one that ranks below the other.
    assert_eq!(path(&ring, &ring.route(Engine::UpDown), SwitchId(2), to_fourth).len(), 3);
    ring.options.ids.insert(guid(&ring, 3), 1);
    assert_eq!(path(&ring, &ring.route(Engine::UpDown), SwitchId(2), to_fourth).len(), 2);
}

#[test]
fn an_option_that_the_engine_ignores_is_named() {
    let mut subnet = pair();
    let plain = subnet.route(Engine::Auto);
    subnet.options.ignored_ports.insert((guid(&subnet, 0), PortNum(1)));
    let routes = subnet.fresh(Engine::Auto);
    assert_eq!(routes.tables, plain);
    assert_eq!(routes.remarks.last().unwrap(), "port_prof_ignore_file has no effect with the engine auto");
    assert_eq!(subnet.fresh(Engine::MinHop).remarks, [""; 0]);
}

/// A torus without the cables that wrap around. Ports 2 and 3 are the first dimension, and 4 and 5 the second.
fn mesh() -> Topology {
    let mut whole = Subnet::new(torus(&[4, 4], 1), 0);
    for at in 0..4 {
        whole = whole.without(whole.cable(4 * at, 4 * at + 3));
        whole = whole.without(whole.cable(at, at + 12));
    }
    whole.topology
}

#[test]
fn dor_finishes_one_dimension_before_the_next_and_so_has_no_credit_loop_on_a_mesh() {
    let mut subnet = Subnet::new(mesh(), 0);
    assert!(has_credit_loop(&subnet, &subnet.fresh(Engine::Sssp)));
    for is_reordered in [false, true] {
        if is_reordered {
            subnet.options.port_orders =
                subnet.graph.guids().iter().map(|&guid| (guid, vec![PortNum(4), PortNum(5)])).collect();
        }
        let routes = subnet.fresh(Engine::DimensionOrder);
        assert_sound(&subnet, Engine::DimensionOrder, &routes);
        assert!(!has_credit_loop(&subnet, &weft_routing::Routes { tree: Default::default(), ..routes.clone() }));
        for path in all_paths(&subnet, &routes.tables) {
            assert!(path.iter().map(|(_, isl)| (isl.port > PortNum(3)) != is_reordered).is_sorted());
        }
    }
    assert_eq!(egresses(&pair(), Engine::DimensionOrder), [1, 2, 1, 2, 1, 2, 1, 2]);
}

#[test]
fn dnup_climbs_away_from_the_hosts() {
    // Hosts on two opposite switches of a ring: both paths between them climb and then descend.
    let mut ring = Subnet::new(torus(&[4], 4), 0);
    ring.destinations.retain(|host| host.switch.0 % 2 == 0 || host.egress == PortNum::MANAGEMENT);
    let ring = ring.with_roots(&[guid(&ring, 1)]);
    assert_eq!(busiest(&ring, &ring.route(Engine::UpDown)), 16);
    assert_eq!(BTreeSet::from_iter(host_loads(&ring, &ring.route(Engine::DownUp)).into_values()), [8].into());
}

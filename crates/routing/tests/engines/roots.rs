//! Tests of the root switches of `updn`, and of the inputs that every engine refuses.

use weft_fabric::shapes::{fat_tree2, fat_tree3, torus};
use weft_fabric::{Lfts, SwitchId, Topology};
use weft_mad::{Guid, Lid, PortNum};
use weft_routing::{Engine, RoutingError};

use crate::checker::{assert_sound, distances, path};
use crate::subnet::Subnet;

fn remarks(subnet: &Subnet) -> Vec<String> {
    let routes = subnet.try_route(Engine::UpDown, &Lfts::default()).unwrap();
    assert_sound(subnet, Engine::UpDown, &routes);
    [routes.warnings, routes.remarks].concat()
}

#[test]
fn a_ragged_tree_has_its_top_tier_for_roots() {
    // 18 leaves, 18 spines and 9 cores.
    let mut subnet = Subnet::new(fat_tree3(6), 0);
    for (lower, upper) in [(0, 18), (4, 22), (18, 36), (25, 40)] {
        subnet = subnet.without(subnet.cable(lower, upper));
    }
    // A pod with one host on each leaf, an empty leaf, and hosts on a spine and a core.
    subnet.destinations.retain(|host| !(15..18).contains(&host.switch.0) || host.egress <= PortNum(1));
    subnet.destinations.retain(|host| host.switch.0 != 7 || host.egress == PortNum::MANAGEMENT);
    for switch in [20, 20, 20, 20, 44] {
        subnet.add(SwitchId(switch), PortNum(99), 0);
    }
    assert_eq!(remarks(&subnet), ["9 roots: the top tier of a tree"]);

    let tables = subnet.route(Engine::UpDown);
    for host in subnet.hosts().filter(|host| host.switch.0 < 18) {
        for (leaf, distance) in distances(&subnet, host.switch).into_iter().take(18) {
            assert_eq!(path(&subnet, &tables, leaf, host.lids.base()).len(), distance);
        }
    }
}

#[test]
fn an_aggregation_node_on_every_switch_does_not_hide_the_tree() {
    for (topology, roots) in [(fat_tree2(8), 4), (fat_tree3(6), 9)] {
        let mut subnet = Subnet::new(topology, 0);
        for switch in subnet.graph.switches() {
            subnet.add(switch, PortNum(99), 0);
        }
        assert_eq!(remarks(&subnet), [format!("{roots} roots: the top tier of a tree")]);
    }
}

#[test]
fn any_other_fabric_has_a_central_root() {
    let ring = Subnet::new(torus(&[7], 1), 0);
    for (subnet, root) in [(ring.without(ring.cable(0, 6)), 3), (Subnet::new(torus(&[4, 4], 2), 0), 0)] {
        let guid = subnet.graph.guids()[root];
        assert_eq!(remarks(&subnet), [format!("1 root, {guid}: a central switch, since the fabric is not a tree")]);
    }
}

#[test]
fn named_roots_are_used_and_absent_ones_reported() {
    let absent = "root_guid_file names node GUIDs that no switch on the fabric has: 0x0000000000000007";
    let mut subnet = Subnet::new(fat_tree2(8), 0);
    subnet.options.roots = vec![Guid(7)];
    assert_eq!(remarks(&subnet), [absent, "4 roots: the top tier of a tree"]);
    subnet.options.roots.extend(&subnet.graph.guids()[9..11]);
    assert_eq!(remarks(&subnet), [absent, "2 roots: from the root GUID file"]);
}

#[test]
fn a_fabric_needs_no_switch() {
    let subnet = Subnet { top: Lid(2), ..Subnet::new(Topology::default(), 0) };
    for engine in crate::SINGLE_VL {
        assert_eq!(subnet.route(engine), Lfts::empty(&subnet.graph, Lid(2)));
    }
}

#[test]
fn an_impossible_problem_is_refused() {
    let ring = Subnet::new(torus(&[3], 0), 0);
    let split = ring.without(ring.cable(0, 2)).without(ring.cable(1, 2));
    let mut doubled = ring.clone();
    let mut misplaced = ring.clone();
    doubled.destinations.push(ring.destinations[1]);
    misplaced.add(SwitchId(3), PortNum(1), 0);
    for (subnet, error) in [
        (split, RoutingError::Disconnected(ring.graph.guids()[0], ring.graph.guids()[2])),
        (doubled, RoutingError::DuplicateLid(Lid(2))),
        (misplaced, RoutingError::UnknownSwitch(Lid(4))),
        (Subnet { top: Lid(2), ..ring.clone() }, RoutingError::LidAboveTop { lid: Lid(3), top: Lid(2) }),
    ] {
        assert_eq!(subnet.try_route(Engine::UpDown, &Lfts::default()), Err(error));
    }
}

#[test]
fn ftree_refuses_a_torus_unless_its_roots_are_named() {
    let subnet = Subnet::new(torus(&[4, 4], 2), 0);
    assert_eq!(subnet.try_route(Engine::FatTree, &Lfts::default()), Err(RoutingError::NotATree));
    let rooted = subnet.with_roots(&subnet.graph.guids()[..2]);
    assert_sound(&rooted, Engine::FatTree, &rooted.fresh(Engine::FatTree));
}

//! Where the tree goes on particular fabrics, and what moves it.

use std::collections::BTreeSet;

use weft_fabric::shapes::{Builder, fat_tree2, fat_tree3, torus};
use weft_fabric::{NodeId, PortRef};
use weft_mad::{LinkRate, LinkSpeed, LinkWidth, PortNum};
use weft_routing::multicast::SpanningTree;

use crate::fabric::Fabric;

/// The root above the first switch.
fn root(fabric: &Fabric, tree: &SpanningTree) -> NodeId {
    fabric.topology.find(tree.root_of(fabric.guid(fabric.switches()[0])).unwrap()).unwrap()
}

fn broadcast(fabric: &Fabric, tree: &SpanningTree) -> BTreeSet<PortRef> {
    let hosts = fabric.host_ports();
    let entries = fabric.group(tree, &hosts);
    assert_eq!(fabric.flood(&entries, hosts[0]).len(), hosts.len() - 1);
    entries
}

/// Each cable is two switches and a speed, and takes the port of its own number at both ends.
fn cabled(switch_count: usize, with_hosts: &[usize], cables: &[(usize, usize, LinkSpeed)]) -> Fabric {
    let mut builder = Builder::default();
    let switches = Vec::from_iter((0..switch_count).map(|_| builder.switch("switch", 36)));
    for (port, &(one, other, speed)) in (1..).map(PortNum).zip(cables) {
        builder.cable_at(
            switches[one].port(port),
            switches[other].port(port),
            LinkRate { width: LinkWidth::X4, speed },
        );
    }
    for &at in with_hosts {
        let host = builder.hca("host", 1);
        builder.cable(host.port(PortNum(1)), switches[at].port(PortNum(36)));
    }
    Fabric::new(builder.finish())
}

fn broadcast_cables(fabric: &Fabric) -> BTreeSet<u8> {
    broadcast(fabric, &fabric.first_span()).iter().map(|port| port.number.0).filter(|&port| port != 36).collect()
}

#[test]
fn the_root_of_a_fat_tree_is_its_first_switch_of_the_top_tier() {
    for (topology, first) in [(fat_tree2(36), 36), (fat_tree3(12), 144)] {
        let fabric = Fabric::new(topology);
        assert_eq!(root(&fabric, &fabric.first_span()), fabric.switches()[first]);
    }
}

#[test]
fn a_lost_spine_is_replaced_and_does_not_take_the_tree_back() {
    let whole = Fabric::new(fat_tree2(8));
    let first = whole.first_span();
    let spine = root(&whole, &first);
    let mut damaged = whole.clone();
    damaged.topology.remove_node(spine);
    let second = damaged.span(&first);
    let entries = broadcast(&damaged, &second);
    assert_eq!(root(&damaged, &second), whole.switches()[9]);

    let coming_up =
        Fabric { unusable: whole.topology.links_of(spine).map(|(port, _)| port).collect(), ..whole.clone() };
    assert_eq!(broadcast(&whole, &whole.span(&coming_up.span(&second))), entries);
}

#[test]
fn a_restored_isl_does_not_take_its_branch_back() {
    let whole = Fabric::new(torus(&[4, 4], 1));
    let first = whole.first_span();
    let mut damaged = whole.clone();
    // The switch at (1, 1) has two shortest paths to the root at (0, 0).
    let uplinks = [PortNum(3), PortNum(5)].map(|port| whole.switches()[5].port(port));
    damaged.unusable.extend(uplinks.into_iter().filter(|port| broadcast(&whole, &first).contains(port)));
    let second = damaged.span(&first);
    assert_eq!((&broadcast(&whole, &second) - &broadcast(&whole, &first)).len(), 2);
    assert_eq!(whole.span(&second), second);
}

#[test]
fn hosts_that_leave_and_return_move_no_entry_of_the_others() {
    let whole = Fabric::new(fat_tree3(4));
    // Without the first two cores, the root is one that the order of GUIDs would not choose.
    let cores = &whole.switches()[16..18];
    let unusable = whole.isl_ports().into_iter().filter(|port| cores.contains(&port.node)).collect();
    let first = whole.span(&Fabric { unusable, ..whole.clone() }.first_span());

    let mut fabric = whole.clone();
    let mut tree = first.clone();
    let mut hosts = whole.host_ports();
    while let Some(port) = hosts.pop() {
        fabric.topology.disconnect(port);
        tree = fabric.span(&tree);
        assert_eq!(fabric.group(&tree, &hosts), whole.group(&first, &hosts));
        if hosts.len() > 2 {
            assert_eq!(whole.group(&whole.span(&tree), &hosts), whole.group(&first, &hosts));
        }
    }
}

#[test]
fn the_faster_of_parallel_isls_is_taken() {
    let fabric = cabled(2, &[0, 1], &[(0, 1, LinkSpeed::Sdr), (0, 1, LinkSpeed::Hdr), (0, 1, LinkSpeed::Hdr)]);
    assert_eq!(broadcast_cables(&fabric), [2].into());
}

#[test]
fn a_spine_with_a_slow_isl_is_not_the_root() {
    let cables = [3, 4].map(|spine| [0, 1, 2].map(|leaf| (leaf, spine, LinkSpeed::Hdr)));
    for slow in 0..3 {
        let mut cables = cables;
        cables[0][slow].2 = LinkSpeed::Edr;
        assert_eq!(broadcast_cables(&cabled(5, &[0, 1, 2], cables.as_flattened())), [4, 5, 6].into());
    }
}

#[test]
fn a_fast_isl_that_leads_to_a_slow_one_is_not_taken() {
    use LinkSpeed::{Edr, Hdr, Sdr};
    // Switch 0 is the centre. Switch 3 reaches it through 1 or 2.
    let cables = [(3, 1, Hdr), (1, 0, Sdr), (3, 2, Edr), (2, 0, Edr), (0, 4, Hdr), (4, 5, Hdr)];
    assert_eq!(broadcast_cables(&cabled(6, &[3, 5], &cables)), [3, 4, 5, 6].into());
}

#[test]
fn a_torus_that_exhausts_the_search_is_spanned_and_stable() {
    let fabric = Fabric::new(torus(&[8, 8, 8], 1));
    let tree = fabric.first_span();
    assert_eq!(broadcast(&fabric, &tree).len(), 512 + 2 * 511);
    assert_eq!(fabric.span(&tree), tree);
}

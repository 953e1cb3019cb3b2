//! The promises that hold on any graph.

use std::collections::{BTreeMap, BTreeSet};

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use weft_fabric::shapes::{Builder, fat_tree2, fat_tree3, torus};
use weft_fabric::{NodeId, PortRef, Topology};
use weft_mad::{Guid, LinkRate, LinkSpeed, LinkWidth, PortNum};
use weft_routing::multicast::{Member, SpanningTree};

use crate::fabric::Fabric;

/// Some cables are parallel, some lead from a switch to itself, and the whole need not be connected.
fn random_graphs() -> impl Strategy<Value = Topology> {
    let speeds = select(&[LinkSpeed::Hdr, LinkSpeed::Hdr, LinkSpeed::Edr, LinkSpeed::Sdr][..]);
    let cables = vec((any::<Index>(), any::<Index>(), speeds), 0..30);
    (vec(select(&[0, 0, 1, 3][..]), 1..14), cables).prop_map(|(hosts, cables)| {
        let mut builder = Builder::default();
        let nodes = Vec::from_iter(hosts.iter().map(|_| builder.switch("switch", 200)));
        let mut used = vec![0; nodes.len()];
        let mut free_port = |at: usize| {
            used[at] += 3;
            nodes[at].port(PortNum(used[at]))
        };
        for (one, other, speed) in cables {
            let [one, other] = [one, other].map(|end| free_port(end.index(nodes.len())));
            builder.cable_at(one, other, LinkRate { width: LinkWidth::X4, speed });
        }
        for at in hosts.iter().enumerate().flat_map(|(at, &count)| std::iter::repeat_n(at, count)) {
            let host = builder.hca("host", 1);
            builder.cable(host.port(PortNum(1)), free_port(at));
        }
        builder.finish()
    })
}

fn fabrics() -> impl Strategy<Value = Fabric> {
    let shapes = select(vec![fat_tree2(8), fat_tree3(4), torus(&[4, 3, 2], 1), torus(&[9], 2)]);
    (prop_oneof![2 => random_graphs(), 1 => shapes], vec(any::<Index>(), 0..6)).prop_map(|(topology, unusable)| {
        let mut fabric = Fabric::new(topology);
        let isls = fabric.isl_ports();
        fabric.unusable = unusable.iter().filter(|_| !isls.is_empty()).map(|which| *which.get(&isls)).collect();
        fabric
    })
}

/// For each member, the other ports that its packets should come out of.
fn receivers_by_sender(fabric: &Fabric, members: &[(PortRef, bool)]) -> BTreeMap<PortRef, BTreeSet<PortRef>> {
    let receivers = |sender: PortRef| {
        let reached = fabric.hops(sender.node);
        let others = members.iter().filter(|&&(port, receives)| receives && port != sender);
        others.map(|&(port, _)| port).filter(|port| reached.contains_key(&port.node)).collect()
    };
    members.iter().map(|&(sender, _)| (sender, receivers(sender))).collect()
}

fn assert_central_and_breadth_first(fabric: &Fabric, tree: &SpanningTree) {
    let reach = |switch: NodeId| {
        fabric.hops(switch).into_iter().filter(|&(to, _)| fabric.has_hosts(to)).map(|(_, hops)| hops).max()
    };
    let entries = fabric.group(tree, &fabric.own_ports());
    for switch in fabric.switches() {
        let root = fabric.topology.find(tree.root_of(fabric.guid(switch)).unwrap()).unwrap();
        assert!(reach(root) <= reach(switch), "{switch:?} is more central than its root");
        let crossed = fabric.flood(&entries, root.port(PortNum::MANAGEMENT));
        let depth = if switch == root { 0 } else { crossed[&switch.port(PortNum::MANAGEMENT)] };
        assert_eq!(depth, fabric.hops(root)[&switch]);
    }
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn every_receiver_gets_one_copy_and_no_entry_is_spare(
        fabric in fabrics(),
        joins in vec((any::<Index>(), any::<bool>()), 0..10),
    ) {
        let ports = [fabric.host_ports(), fabric.own_ports()].concat();
        let members = Vec::from_iter(joins.iter().map(|(which, receives)| (*which.get(&ports), *receives)));
        let unknown = Member { switch: Guid(1), port: PortNum(1), receives: true };
        let joined = members.iter().map(|&(port, receives)| fabric.member(port, receives));
        let entries = fabric.entries(&fabric.first_span().prune(joined.chain([unknown])));

        let receivers_by_sender = receivers_by_sender(&fabric, &members);
        let delivers = |entries: &BTreeSet<PortRef>| {
            receivers_by_sender.iter().all(|(&sender, receivers)| fabric.flood(entries, sender).keys().eq(receivers))
        };
        prop_assert!(delivers(&entries));
        let spare = entries.iter().filter(|&&entry| delivers(&(&entries - &BTreeSet::from([entry]))));
        let has_sender = |port| receivers_by_sender.values().any(|to| to.contains(port));
        let lone = members.iter().filter(|(port, receives)| *receives && !has_sender(port));
        prop_assert_eq!(BTreeSet::from_iter(spare), BTreeSet::from_iter(lone.map(|(port, _)| port)));
    }

    #[test]
    fn the_tree_stays_central_and_stable_through_failures_and_repairs(
        mut fabric in fabrics(),
        flaps in vec(any::<Index>(), 1..5),
    ) {
        let mut tree = fabric.first_span();
        assert_central_and_breadth_first(&fabric, &tree);
        let isls = fabric.isl_ports();
        for port in flaps.iter().filter(|_| !isls.is_empty()).map(|which| *which.get(&isls)) {
            fabric.unusable = &fabric.unusable ^ &BTreeSet::from([port]);
            tree = fabric.span(&tree);
            assert_central_and_breadth_first(&fabric, &tree);
            prop_assert_eq!(&fabric.span(&tree), &tree);
        }
    }

    #[test]
    fn a_lost_isl_off_the_tree_changes_nothing(fabric in fabrics()) {
        let tree = fabric.first_span();
        let used = fabric.group(&tree, &fabric.own_ports());
        for port in fabric.isl_ports().into_iter().filter(|port| !used.contains(port)) {
            let mut damaged = fabric.clone();
            damaged.topology.disconnect(port);
            prop_assert_eq!(&damaged.span(&tree), &tree);
        }
    }

    #[test]
    fn the_order_of_discovery_does_not_matter(topology in random_graphs()) {
        let mut reversed = Topology::default();
        for (_, node) in Vec::from_iter(topology.nodes()).into_iter().rev() {
            reversed.add_node(node.info);
        }
        for (port, peer) in topology.links() {
            let [one, other] = [port, peer].map(|end| {
                reversed.find(topology.node(end.node).guid()).unwrap().port(end.number)
            });
            reversed.connect(one, other);
            reversed.port_mut(one).info = topology.port(port).info;
            let end_port = reversed.end_port_of(one);
            reversed.port_mut(end_port).info = topology.port(topology.end_port_of(port)).info;
        }
        prop_assert_eq!(Fabric::new(reversed).first_span(), Fabric::new(topology).first_span());
    }
}

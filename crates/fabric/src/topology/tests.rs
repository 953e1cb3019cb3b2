//! Tests of change tracking and of port labels.

use std::collections::{BTreeMap, BTreeSet};

use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64;

use super::*;

#[test]
fn a_label_has_a_managed_switchs_short_name_unless_asked_for_the_full_one() {
    let mut builder = crate::shapes::Builder::default();
    let switch = builder.switch("MF0;leaf01:MQM9700/U1", 8);
    let topology = builder.finish();
    let label = topology.name(switch.port(PortNum(3)));
    assert_eq!(format!("{label}"), r#""leaf01" port 3 (0x0200000000010000)"#);
    assert_eq!(format!("{label:#}"), r#""MF0;leaf01:MQM9700/U1" port 3 (0x0200000000010000)"#);
    assert_eq!(topology.node(switch).name().to_string(), "MF0;leaf01:MQM9700/U1");
}

#[test]
fn the_changed_nodes_are_listed_and_clones_keep_what_they_had() {
    let mut topology = Topology::default();
    let mut model = BTreeMap::new();
    let mut random = Pcg64::seed_from_u64(1);
    let listing = |topology: &Topology| Vec::from_iter(topology.nodes().map(|(id, node)| (node.guid(), id)));
    for round in 0..60 {
        let earlier = topology.clone();
        let listed = listing(&topology);
        let mut touched = BTreeSet::new();
        for _ in 0..random.random_range(0..200) {
            let guid = Guid(random.random_range(1..1500));
            let node_type = if guid.0.is_multiple_of(3) { NodeType::Switch } else { NodeType::Router };
            match topology.find(guid) {
                // The fabric grows, and then dwindles.
                None if round >= 30 => continue,
                None => {
                    let info = *NodeInfo::default().set_node_guid(guid).set_node_type(node_type);
                    model.insert(guid, topology.add_node(info).unwrap());
                }
                Some(id) if round >= 20 => {
                    topology.remove_node(id);
                    model.remove(&guid);
                    touched.insert(id);
                }
                Some(id) => topology.node_mut(id).description = NodeDescription::new("changed"),
            }
            touched.extend(model.get(&guid));
        }
        assert_eq!(BTreeSet::from_iter(topology.changed_since(earlier.revision())), touched);
        touched.retain(|&id| topology.get(id).or(earlier.get(id)).is_some());
        assert_eq!(BTreeSet::from_iter(topology.unshared_nodes(&earlier)), touched);
        assert_eq!((listing(&topology), listing(&earlier)), (Vec::from_iter(model.clone()), listed));
        assert!(topology.switches().eq(topology.nodes().filter(|(_, node)| node.is_switch())));
    }
}

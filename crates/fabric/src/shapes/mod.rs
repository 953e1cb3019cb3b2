//! Fabrics of common shapes, and a builder for any other. HCAs are named H0, H1, ... and switches S0, S1, ...
//!
//! No port has a LID. GUIDs rise in the order in which nodes are added.

mod dragonfly;
mod random;

pub use dragonfly::dragonfly;
pub use random::{IRREGULAR_ISLS, damaged, irregular};
use weft_mad::{
    BASE_VERSION, Guid, LinkRate, LinkSpeed, LinkWidth, NodeDescription, NodeInfo, NodeType, PortNum, SMP_CLASS_VERSION,
};

use crate::{NodeId, PortRef, Topology};

/// A locally administered GUID, so that it belongs to no vendor.
const FIRST_GUID: u64 = 0x0200_0000_0001_0000;
/// Leaves room for the port GUIDs after each node GUID.
const GUID_STRIDE: u64 = 0x100;
const DEFAULT_RATE: LinkRate = LinkRate { width: LinkWidth::X4, speed: LinkSpeed::Hdr };

#[derive(Debug, Default)]
pub struct Builder {
    pub(crate) topology: Topology,
    guids_used: u64,
}

impl Builder {
    pub fn switch(&mut self, name: impl AsRef<str>, ports: u8) -> NodeId {
        self.named(NodeType::Switch, name.as_ref(), ports)
    }

    /// A port's GUID is the node's plus the port number.
    pub fn hca(&mut self, name: impl AsRef<str>, ports: u8) -> NodeId {
        self.named(NodeType::ChannelAdapter, name.as_ref(), ports)
    }

    /// Connects two ports at 4xHDR.
    pub fn cable(&mut self, one: PortRef, other: PortRef) {
        self.cable_at(one, other, DEFAULT_RATE);
    }

    pub fn cable_at(&mut self, one: PortRef, other: PortRef, rate: LinkRate) {
        self.topology.connect(one, other);
        for port in [one, other] {
            self.topology.port_mut(port).info.set_rate(rate);
            let end_port = self.topology.end_port_of(port);
            self.topology.port_mut(end_port).info.declare_rate(rate);
        }
    }

    pub fn finish(self) -> Topology {
        self.topology
    }

    pub(crate) fn fresh_guid(&mut self) -> Guid {
        self.guids_used += 1;
        Guid(FIRST_GUID + (self.guids_used - 1) * GUID_STRIDE)
    }

    /// `None` if the GUID is taken.
    pub(crate) fn node(&mut self, node_type: NodeType, guid: Guid, ports: u8) -> Option<NodeId> {
        let is_switch = node_type == NodeType::Switch;
        let end_ports = if is_switch { 0..=0 } else { 1..=ports };
        let port_guid = |number: u8| Guid(guid.0.wrapping_add(number.into()));

        let mut info = NodeInfo::default();
        info.set_base_version(BASE_VERSION).set_class_version(SMP_CLASS_VERSION).set_node_type(node_type);
        info.set_port_count(ports).set_node_guid(guid).set_system_image_guid(guid);
        info.set_local_port(PortNum(*end_ports.start())).set_port_guid(port_guid(*end_ports.start()));
        info.set_partition_cap(if is_switch { 8 } else { 128 });

        let id = self.topology.add_node(info)?;
        for number in end_ports {
            self.topology.port_mut(id.port(PortNum(number))).guid = port_guid(number);
        }
        Some(id)
    }

    fn named(&mut self, node_type: NodeType, name: &str, ports: u8) -> NodeId {
        let guid = self.fresh_guid();
        let id = self.node(node_type, guid, ports).expect("a fresh GUID is free");
        self.topology.node_mut(id).description = NodeDescription::new(name);
        id
    }

    fn switches(&mut self, count: usize, ports: u8) -> Vec<NodeId> {
        (0..count).map(|number| self.switch(format!("S{number}"), ports)).collect()
    }

    /// HCAs take the lowest ports of each switch.
    fn attach_hcas(&mut self, switches: &[NodeId], per_switch: usize) {
        for number in 0..switches.len() * per_switch {
            let hca = self.hca(format!("H{number}"), 1);
            self.cable(nth_port(hca, 0), nth_port(switches[number / per_switch], number % per_switch));
        }
    }

    /// Links every switch in `lower` to every switch in `upper`. The lower switches use the upper half of their ports,
    /// and the upper switches their lowest ports.
    fn link_tiers(&mut self, lower: impl IntoIterator<Item = NodeId>, upper: &[NodeId]) {
        for (down, below) in lower.into_iter().enumerate() {
            for (up, &above) in upper.iter().enumerate() {
                self.cable(nth_port(below, upper.len() + up), nth_port(above, down));
            }
        }
    }
}

fn nth_port(node: NodeId, index: usize) -> PortRef {
    node.port(PortNum(index as u8 + 1))
}

/// A two-tier fat tree: `radix` leaves with `radix / 2` HCAs each, numbered before the `radix / 2` spines.
pub fn fat_tree2(radix: u8) -> Topology {
    let half = usize::from(radix / 2);
    let mut builder = Builder::default();
    let switches = builder.switches(3 * half, radix);
    let (leaves, spines) = switches.split_at(2 * half);
    builder.attach_hcas(leaves, half);
    builder.link_tiers(leaves.iter().copied(), spines);
    builder.finish()
}

/// A three-tier fat tree: `radix` pods with `radix³ / 4` HCAs in all. Leaves are numbered first, cores last.
pub fn fat_tree3(radix: u8) -> Topology {
    let half = usize::from(radix / 2);
    let per_tier = 2 * half * half;
    let mut builder = Builder::default();
    let switches = builder.switches(2 * per_tier + half * half, radix);
    let (leaves, upper) = switches.split_at(per_tier);
    let (spines, cores) = upper.split_at(per_tier);
    builder.attach_hcas(leaves, half);
    for (pod_leaves, pod_spines) in leaves.chunks(half).zip(spines.chunks(half)) {
        builder.link_tiers(pod_leaves.iter().copied(), pod_spines);
    }
    for (position, group) in cores.chunks(half).enumerate() {
        builder.link_tiers(spines.iter().copied().skip(position).step_by(half), group);
    }
    builder.finish()
}

/// The first dimension varies fastest in the switches' numbers. After the HCAs' ports, each dimension has one port
/// to the next switch and one to the previous, so a dimension of 2 has double links. A dimension of 1 has none.
pub fn torus(dimensions: &[usize], hcas_per_switch: u8) -> Topology {
    let hcas = usize::from(hcas_per_switch);
    let ports = u8::try_from(hcas + 2 * dimensions.len()).expect("the HCAs and dimensions fit on one switch");
    let mut builder = Builder::default();
    let switches = builder.switches(dimensions.iter().product(), ports);
    builder.attach_hcas(&switches, hcas);
    let mut stride = 1;
    for (dimension, &size) in dimensions.iter().enumerate() {
        if size == 1 {
            continue;
        }
        let forwards = hcas + 2 * dimension;
        for (number, &switch) in switches.iter().enumerate() {
            let position = number / stride % size;
            let next = number - position * stride + (position + 1) % size * stride;
            builder.cable(nth_port(switch, forwards), nth_port(switches[next], forwards + 1));
        }
        stride *= size;
    }
    builder.finish()
}

/// Two HCAs and one link.
pub fn back_to_back() -> Topology {
    let mut builder = Builder::default();
    let [one, other] = ["H0", "H1"].map(|name| builder.hca(name, 1));
    builder.cable(nth_port(one, 0), nth_port(other, 0));
    builder.finish()
}

#[cfg(test)]
mod tests {
    use super::*;

    pub(crate) fn neighbours(topology: &Topology, name: &str) -> String {
        let (id, _) = topology.nodes().find(|(_, node)| node.description.bytes() == name.as_bytes()).unwrap();
        let names = topology.links_of(id).map(|(_, peer)| topology.node(peer.node).description.to_string());
        names.collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn a_leaf_has_its_hcas_below_its_spines() {
        let tree = fat_tree2(8);
        assert_eq!(neighbours(&tree, "S1"), "H4 H5 H6 H7 S8 S9 S10 S11");
        assert_eq!(neighbours(&tree, "S11"), "S0 S1 S2 S3 S4 S5 S6 S7");
        assert!(tree.links().all(|(port, _)| tree.rate(port) == DEFAULT_RATE));
    }

    #[test]
    fn a_core_reaches_one_spine_of_each_pod() {
        let tree = fat_tree3(4);
        assert_eq!((tree.node_count(), tree.links().count()), (20 + 16, 20 * 4 + 16));
        assert_eq!(neighbours(&tree, "S11"), "S2 S3 S18 S19");
        assert_eq!(neighbours(&tree, "S19"), "S9 S11 S13 S15");
    }

    #[test]
    fn a_torus_wraps_around_in_each_dimension() {
        assert_eq!(neighbours(&torus(&[4, 3], 1), "S3"), "H3 S0 S2 S7 S11");
    }
}

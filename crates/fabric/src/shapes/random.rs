//! Fabrics that a seed decides.

use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_pcg::Pcg64Mcg;

use super::{Builder, nth_port};
use crate::{NodeId, PortRef, Topology};

/// The most that a switch of an [`irregular`] fabric has.
pub const IRREGULAR_TRUNKS: u8 = 4;

/// A ring, with chords that pair its switches at random, twice over. A chord may run beside another cable.
pub fn irregular(switch_count: usize, hosts_per_switch: u8, seed: u64) -> Topology {
    let ports = hosts_per_switch.checked_add(IRREGULAR_TRUNKS).expect("the hosts and trunks fit on one switch");
    let (hosts, mut random) = (usize::from(hosts_per_switch), Pcg64Mcg::seed_from_u64(seed));
    let mut builder = Builder::default();
    let mut switches = builder.switches(switch_count, ports);
    builder.attach_hosts(&switches, hosts);
    for at in (0..switch_count).filter(|_| switch_count > 1) {
        builder.cable(nth_port(switches[at], hosts), nth_port(switches[(at + 1) % switch_count], hosts + 1));
    }
    for port in hosts + 2..ports.into() {
        switches.shuffle(&mut random);
        switches.chunks_exact(2).for_each(|pair| builder.cable(nth_port(pair[0], port), nth_port(pair[1], port)));
    }
    builder.finish()
}

/// Takes away a `share` of the trunks, from 0 to 1, or as many as can go without splitting the fabric.
pub fn damaged(mut topology: Topology, share: f64, seed: u64) -> Topology {
    let is_switch = |port: PortRef| topology.node(port.node).is_switch();
    let is_trunk = |&(one, other): &(PortRef, PortRef)| one < other && is_switch(one) && is_switch(other);
    let mut trunks = Vec::from_iter(topology.links().filter(is_trunk));
    trunks.shuffle(&mut Pcg64Mcg::seed_from_u64(seed));
    let count = (trunks.len() as f64 * share).round() as usize;

    // A trunk can go if those before it join its ends. The last of them go, as if each were tried from the end.
    let mut parts = Parts((0..topology.slot_count()).collect());
    trunks.retain(|(one, other)| !parts.join(one.node, other.node));
    for &(port, _) in trunks.iter().rev().take(count) {
        topology.disconnect(port);
    }
    topology
}

/// Disjoint sets of nodes, as each node's parent.
struct Parts(Vec<usize>);

impl Parts {
    /// Returns whether the two were apart.
    fn join(&mut self, one: NodeId, other: NodeId) -> bool {
        let (one, other) = (self.root(one.index()), self.root(other.index()));
        self.0[one] = other;
        one != other
    }

    fn root(&mut self, mut at: usize) -> usize {
        while self.0[at] != at {
            self.0[at] = self.0[self.0[at]];
            at = self.0[at];
        }
        at
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::shapes::fat_tree2;

    fn cables(topology: &Topology) -> Vec<(PortRef, PortRef)> {
        topology.links().filter(|(one, other)| one < other).collect()
    }

    fn is_connected(topology: &Topology) -> bool {
        let (mut seen, mut open) = (BTreeSet::new(), Vec::from_iter(topology.nodes().take(1).map(|(id, _)| id)));
        while let Some(node) = open.pop() {
            open.extend(topology.links_of(node).map(|(_, peer)| peer.node).filter(|&peer| seen.insert(peer)));
        }
        seen.len() == topology.node_count()
    }

    #[test]
    fn the_seed_decides_the_chords() {
        let [first, again, other] = [1, 1, 2].map(|seed| cables(&irregular(10, 2, seed)));
        assert_eq!(first.len(), 10 * 2 + 10 + 2 * 5);
        assert_eq!(first, again);
        assert_ne!(first, other);
        assert!((1..8).all(|count| is_connected(&irregular(count, 1, 0))));
    }

    #[test]
    fn damage_takes_its_share_of_trunks_but_never_splits_the_fabric() {
        // 32 hosts, 32 trunks and 12 switches.
        for (share, trunks_left) in [(0.0, 32), (0.25, 24), (0.6, 13), (1.0, 11)] {
            for seed in 0..20 {
                let tree = damaged(fat_tree2(8), share, seed);
                assert_eq!((cables(&tree).len(), is_connected(&tree)), (32 + trunks_left, true));
            }
        }
        assert_ne!(cables(&damaged(fat_tree2(8), 0.25, 1)), cables(&damaged(fat_tree2(8), 0.25, 2)));
    }
}

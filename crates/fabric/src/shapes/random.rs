//! Random fabrics, which a seed makes repeatable.

use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_pcg::Pcg64Mcg;

use super::{Builder, nth_port};
use crate::{NodeId, Topology};

/// The most ISLs that a switch of an [`irregular`] fabric has.
pub const IRREGULAR_ISLS: u8 = 4;

/// A ring of switches, plus two sets of chords that pair the switches at random. A chord may run beside another link.
pub fn irregular(switch_count: usize, hcas_per_switch: u8, seed: u64) -> Topology {
    let ports = hcas_per_switch.checked_add(IRREGULAR_ISLS).expect("the HCAs and ISLs fit on one switch");
    let hcas = usize::from(hcas_per_switch);
    let mut random = Pcg64Mcg::seed_from_u64(seed);
    let mut builder = Builder::default();
    let mut switches = builder.switches(switch_count, ports);
    builder.attach_hcas(&switches, hcas);
    if switch_count > 1 {
        for at in 0..switch_count {
            builder.cable(nth_port(switches[at], hcas), nth_port(switches[(at + 1) % switch_count], hcas + 1));
        }
    }
    for port in hcas + 2..ports.into() {
        switches.shuffle(&mut random);
        for pair in switches.chunks_exact(2) {
            builder.cable(nth_port(pair[0], port), nth_port(pair[1], port));
        }
    }
    builder.finish()
}

/// Removes a `share` of the ISLs, from 0 to 1, or as many as can go without splitting the fabric.
pub fn damaged(mut topology: Topology, share: f64, seed: u64) -> Topology {
    let mut isls = Vec::from_iter(topology.links().filter(|&(one, other)| one < other && topology.is_isl(one)));
    isls.shuffle(&mut Pcg64Mcg::seed_from_u64(seed));
    let count = (isls.len() as f64 * share).round() as usize;

    // An ISL is redundant if the ISLs before it in the list already connect its ends. Remove the last redundant ones.
    let mut sets = DisjointSets((0..topology.slot_count()).collect());
    isls.retain(|(one, other)| !sets.join(one.node, other.node));
    for &(port, _) in isls.iter().rev().take(count) {
        topology.disconnect(port);
    }
    topology
}

/// Union-find over nodes: each entry is the index of the node's parent.
struct DisjointSets(Vec<usize>);

impl DisjointSets {
    /// Returns whether the two nodes were in different sets.
    fn join(&mut self, one: NodeId, other: NodeId) -> bool {
        let one = self.root(one.index());
        let other = self.root(other.index());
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
    use crate::PortRef;
    use crate::shapes::fat_tree2;

    fn links(topology: &Topology) -> Vec<(PortRef, PortRef)> {
        topology.links().filter(|(one, other)| one < other).collect()
    }

    fn is_connected(topology: &Topology) -> bool {
        let mut seen = BTreeSet::new();
        let mut open = Vec::from_iter(topology.nodes().take(1).map(|(id, _)| id));
        while let Some(node) = open.pop() {
            open.extend(topology.links_of(node).map(|(_, peer)| peer.node).filter(|&peer| seen.insert(peer)));
        }
        seen.len() == topology.node_count()
    }

    #[test]
    fn the_seed_decides_the_chords() {
        let [first, again, other] = [1, 1, 2].map(|seed| links(&irregular(10, 2, seed)));
        assert_eq!(first.len(), 10 * 2 + 10 + 2 * 5);
        assert_eq!(first, again);
        assert_ne!(first, other);
        assert!((1..8).all(|count| is_connected(&irregular(count, 1, 0))));
    }

    #[test]
    fn damage_removes_its_share_of_isls_but_never_splits_the_fabric() {
        // 32 HCAs, 32 ISLs and 12 switches.
        for (share, isls_left) in [(0.0, 32), (0.25, 24), (0.6, 13), (1.0, 11)] {
            for seed in 0..20 {
                let tree = damaged(fat_tree2(8), share, seed);
                assert_eq!((links(&tree).len(), is_connected(&tree)), (32 + isls_left, true));
            }
        }
        assert_ne!(links(&damaged(fat_tree2(8), 0.25, 1)), links(&damaged(fat_tree2(8), 0.25, 2)));
    }
}

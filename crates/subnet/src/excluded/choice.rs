//! Chooses which excluded ISLs the routes can do without, and finds the HCA ports that need the others.

use std::collections::{BTreeMap, BTreeSet};

use weft_fabric::{NodeId, PortKey, PortRef, Topology};
use weft_mad::{Guid, PortNum};
use weft_routing::DestinationKind;

use super::{Drains, ExcludedIsl, ExcludedLinks, ExclusionReason, HoldDown, HoldDownCause, IslUsage, isl_ends};

/// The reasons to avoid an ISL. If one such ISL must be used, the least in this order is chosen. `is_drained` ranks
/// worst because a drained cable may be pulled at any time.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Penalty {
    is_drained: bool,
    drained_switches: usize,
    silent_switches: usize,
    hold_down: Option<HoldDownCause>,
}

/// An ISL that the routes should avoid.
struct Candidate {
    penalty: Penalty,
    ends: [PortKey; 2],
    nodes: [NodeId; 2],
}

impl ExcludedLinks {
    /// Excludes every ISL that is drained, held down or on a silent switch, except the fewest that keep all switches
    /// connected.
    pub fn new(
        topology: &Topology,
        sm_port: PortRef,
        drains: Drains,
        hold_downs: Vec<HoldDown>,
        silent_switches: BTreeSet<Guid>,
    ) -> Self {
        if drains.is_empty() && hold_downs.is_empty() && silent_switches.is_empty() {
            return Self::default();
        }
        let (mut components, mut candidates) = Components::without(topology, &drains, &hold_downs, &silent_switches);
        let mut needed_switches = BTreeSet::from_iter(hca_ports(topology).map(|(_, switch)| switch));
        needed_switches.insert(sm_switch(topology, sm_port));
        // Prefer to attach a drained switch to a leaf, so that routing does not mistake it for a new top tier.
        candidates.sort_by_key(|it| (it.penalty, !it.nodes.iter().any(|node| needed_switches.contains(node)), it.ends));

        let needed = BTreeSet::from_iter(needed_switches.into_iter().map(|switch| components.of(switch)));
        let edges = Vec::from_iter(candidates.iter().map(|it| it.nodes.map(|node| components.of(node))));
        let mut usages = vec![IslUsage::Unused; edges.len()];
        let mut used = Vec::new();
        for (index, &edge) in edges.iter().enumerate() {
            let were_apart = components.join(edge);
            if were_apart {
                usages[index] = IslUsage::Management;
                used.push(index);
            }
        }
        for index in edges_between(&needed, &edges, used) {
            usages[index] = IslUsage::Hosts;
        }

        let isl = |(it, usage): (&Candidate, _)| ExcludedIsl { ends: it.ends, reason: it.penalty.reason(), usage };
        let mut isls = Vec::from_iter(candidates.iter().zip(usages).map(isl));
        isls.sort_unstable();
        Self { drains, hold_downs, silent_switches, isls, is_rerouting: false }
    }

    /// The HCA ports that would lose their path to the SM if every drained link and switch were removed.
    pub fn dependent_hca_ports(&self, topology: &Topology, sm_port: PortRef) -> BTreeSet<PortRef> {
        let (mut components, _) = Components::without(topology, &self.drains, &[], &BTreeSet::new());
        let own = components.of(sm_switch(topology, sm_port));
        let is_drained = |switch: NodeId| self.drains.contains_key(&PortKey::of(topology, port0(switch)));
        hca_ports(topology)
            .filter(|&(_, switch)| components.of(switch) != own || is_drained(switch))
            .map(|it| it.0)
            .collect()
    }
}

impl Penalty {
    fn reason(self) -> ExclusionReason {
        match self {
            Self { is_drained: true, .. } => ExclusionReason::Drained,
            Self { drained_switches: 1.., .. } => ExclusionReason::SwitchDrained,
            Self { silent_switches: 0, hold_down: Some(cause), .. } => ExclusionReason::HeldDown(cause),
            _ => ExclusionReason::SwitchSilent,
        }
    }
}

/// Of the `used` edges, which form a forest, returns those that lie on a path between two `needed` components.
fn edges_between(needed: &BTreeSet<usize>, edges: &[[usize; 2]], mut used: Vec<usize>) -> Vec<usize> {
    loop {
        let mut degrees = BTreeMap::<usize, usize>::new();
        for component in used.iter().flat_map(|&index| edges[index]) {
            *degrees.entry(component).or_default() += 1;
        }
        let is_dead_end = |component: &usize| degrees[component] == 1 && !needed.contains(component);
        let count_before = used.len();
        used.retain(|&index| !edges[index].iter().any(is_dead_end));
        if used.len() == count_before {
            return used;
        }
    }
}

/// A SHARP aggregation node is part of its switch, and does not count as an HCA.
pub fn is_hca_port(topology: &Topology, port: PortRef) -> bool {
    DestinationKind::of(topology.node(port.node)) == DestinationKind::Host
}

/// Every HCA port that is linked to a switch, with that switch.
fn hca_ports(topology: &Topology) -> impl Iterator<Item = (PortRef, NodeId)> {
    let links = topology.switches().flat_map(|(id, _)| topology.links_of(id));
    links.filter(move |&(_, remote)| is_hca_port(topology, remote)).map(|(local, remote)| (remote, local.node))
}

/// The switch that the SM runs on, or is linked to.
fn sm_switch(topology: &Topology, sm_port: PortRef) -> NodeId {
    topology.peer(sm_port).unwrap_or(sm_port).node
}

fn port0(switch: NodeId) -> PortRef {
    switch.port(PortNum::MANAGEMENT)
}

/// The connected components of the switch graph, as a union-find structure over node indexes.
struct Components(Vec<usize>);

impl Components {
    /// The components that remain without the ISLs to avoid. Also returns those ISLs.
    fn without(
        topology: &Topology,
        drains: &Drains,
        hold_downs: &[HoldDown],
        silent_switches: &BTreeSet<Guid>,
    ) -> (Self, Vec<Candidate>) {
        let drained = BTreeSet::from_iter(drains.values().flat_map(|drain| drain.ends()).map(|end| end.key));
        let held = BTreeMap::from_iter(hold_downs.iter().map(|it| (it.ends.map(|end| end.key), it.cause)));
        let mut components = Self((0..topology.slot_count()).collect());
        let mut candidates = Vec::new();
        let links = topology.switches().flat_map(|(id, _)| topology.links_of(id));
        for (local, remote) in links.filter(|(local, remote)| local < remote) {
            let Some(ends) = isl_ends(topology, local) else { continue };
            let nodes = [local.node, remote.node];
            let is_drained = |&&switch: &&NodeId| drained.contains(&PortKey::of(topology, port0(switch)));
            let penalty = Penalty {
                is_drained: ends.iter().any(|end| drained.contains(end)),
                drained_switches: nodes.iter().filter(is_drained).count(),
                silent_switches: ends.iter().filter(|end| silent_switches.contains(&end.guid)).count(),
                hold_down: held.get(&ends).copied(),
            };
            if penalty == Penalty::default() {
                components.join(nodes.map(NodeId::index));
            } else {
                candidates.push(Candidate { penalty, ends, nodes });
            }
        }
        (components, candidates)
    }

    fn of(&mut self, switch: NodeId) -> usize {
        self.root(switch.index())
    }

    fn root(&mut self, mut member: usize) -> usize {
        while self.0[member] != member {
            self.0[member] = self.0[self.0[member]];
            member = self.0[member];
        }
        member
    }

    /// Merges two components. Returns whether they were separate.
    fn join(&mut self, members: [usize; 2]) -> bool {
        let [one, other] = members.map(|member| self.root(member));
        self.0[one] = other;
        one != other
    }
}

#[cfg(test)]
mod tests {
    use weft_fabric::shapes;

    use super::*;

    #[test]
    fn a_silent_switch_keeps_one_isl_which_hosts_use_only_if_it_is_a_leaf() {
        let topology = shapes::fat_tree2(4);
        let (sm_port, _) = hca_ports(&topology).next().unwrap();
        for (id, switch) in topology.switches() {
            let excluded = ExcludedLinks::new(&topology, sm_port, Drains::new(), Vec::new(), [switch.guid()].into());
            let is_leaf = hca_ports(&topology).any(|(_, leaf)| leaf == id);
            let mut usages = Vec::from_iter(excluded.isls.iter().map(|isl| isl.usage));
            usages.sort();
            let unused = vec![IslUsage::Unused; if is_leaf { 1 } else { 3 }];
            assert_eq!(usages, [unused, vec![if is_leaf { IslUsage::Hosts } else { IslUsage::Management }]].concat());
            assert!(excluded.isls.iter().all(|isl| isl.reason == ExclusionReason::SwitchSilent));
            assert!(excluded.dependent_hca_ports(&topology, sm_port).is_empty());
        }
    }
}

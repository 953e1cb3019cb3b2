//! Which trunks can be spared, and which hosts depend on those that cannot.

use std::collections::{BTreeMap, BTreeSet};

use weft_fabric::{NodeId, PortKey, PortRef, Topology};
use weft_mad::PortNum;
use weft_routing::DestinationKind;

use super::{Drains, HoldDown, KeptOut, KeptTrunk, Reason, Usage, trunk_ends};

/// What speaks against a trunk. Where one must be used, the least is taken: a drained cable may be pulled at any time.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Objection {
    is_drained: bool,
    drained_switches: usize,
    flaps: bool,
}

/// A trunk with an objection.
struct Candidate {
    objection: Objection,
    ends: [PortKey; 2],
    nodes: [NodeId; 2],
}

impl KeptOut {
    /// Keeps out all that it can, and uses as few of the rest as join every switch. `manager` is its own end port.
    pub fn new(topology: &Topology, manager: PortRef, drains: Drains, hold_downs: Vec<HoldDown>) -> Self {
        if drains.is_empty() && hold_downs.is_empty() {
            return Self::default();
        }
        let (mut parts, mut candidates) = Parts::without(topology, &drains, &hold_downs);
        let mut in_demand = BTreeSet::from_iter(hosts(topology).map(|(_, switch)| switch));
        in_demand.insert(home(topology, manager));
        // Hung from a leaf, a drained switch does not pass for a new top tier.
        candidates.sort_by_key(|it| (it.objection, !it.nodes.iter().any(|node| in_demand.contains(node)), it.ends));

        let in_demand = BTreeSet::from_iter(in_demand.into_iter().map(|switch| parts.of(switch)));
        let spans = Vec::from_iter(candidates.iter().map(|it| it.nodes.map(|node| parts.of(node))));
        let used = Vec::from_iter((0..spans.len()).filter(|&at| parts.join(spans[at])));
        let mut usages = vec![Usage::Nothing; spans.len()];
        used.iter().for_each(|&at| usages[at] = Usage::Management);
        between(&in_demand, &spans, used).into_iter().for_each(|at| usages[at] = Usage::Hosts);

        let trunk = |(it, usage): (&Candidate, _)| KeptTrunk { ends: it.ends, reason: it.objection.reason(), usage };
        let mut trunks = Vec::from_iter(candidates.iter().zip(usages).map(trunk));
        trunks.sort_unstable();
        Self { drains, hold_downs, trunks, is_moving: false }
    }

    /// The host ports that would lose the manager if all that is drained were taken away.
    pub fn dependent_hosts(&self, topology: &Topology, manager: PortRef) -> BTreeSet<PortRef> {
        let (mut parts, _) = Parts::without(topology, &self.drains, &[]);
        let own = parts.of(home(topology, manager));
        let is_drained = |switch: NodeId| self.drains.contains_key(&PortKey::of(topology, whole(switch)));
        hosts(topology).filter(|&(_, switch)| parts.of(switch) != own || is_drained(switch)).map(|it| it.0).collect()
    }
}

impl Objection {
    fn reason(self) -> Reason {
        match self {
            Self { is_drained: true, .. } => Reason::Drained,
            Self { drained_switches: 1.., .. } => Reason::SwitchDrained,
            _ => Reason::Flapping,
        }
    }
}

/// Those of the `used` spans, which form a forest, that lie between two parts in demand.
fn between(in_demand: &BTreeSet<usize>, spans: &[[usize; 2]], mut used: Vec<usize>) -> Vec<usize> {
    loop {
        let mut degrees = BTreeMap::<usize, usize>::new();
        used.iter().flat_map(|&at| spans[at]).for_each(|part| *degrees.entry(part).or_default() += 1);
        let is_dead_end = |part: &usize| degrees[part] == 1 && !in_demand.contains(part);
        if used.extract_if(.., |at| spans[*at].iter().any(is_dead_end)).count() == 0 {
            return used;
        }
    }
}

/// An aggregation node is a part of its switch, and no host.
pub fn is_host(topology: &Topology, port: PortRef) -> bool {
    DestinationKind::of(topology.node(port.node)) == DestinationKind::Host
}

/// Each with its switch.
fn hosts(topology: &Topology) -> impl Iterator<Item = (PortRef, NodeId)> {
    let links = topology.switches().flat_map(|(id, _)| topology.links_of(id));
    links.filter(move |&(_, far)| is_host(topology, far)).map(|(near, far)| (far, near.node))
}

/// The switch that the manager is on, or is cabled to.
fn home(topology: &Topology, manager: PortRef) -> NodeId {
    topology.peer(manager).unwrap_or(manager).node
}

fn whole(switch: NodeId) -> PortRef {
    switch.port(PortNum::MANAGEMENT)
}

/// The switches that reach each other, as disjoint sets by node index.
struct Parts(Vec<usize>);

impl Parts {
    /// By the trunks that nothing speaks against. Also returns the others.
    fn without(topology: &Topology, drains: &Drains, hold_downs: &[HoldDown]) -> (Self, Vec<Candidate>) {
        let drained = BTreeSet::from_iter(drains.values().flat_map(|drain| drain.ends()).map(|end| end.at));
        let flapping = BTreeSet::from_iter(hold_downs.iter().map(|it| it.ends.map(|end| end.at)));
        let (mut parts, mut candidates) = (Self((0..topology.slot_count()).collect()), Vec::new());
        for (near, far) in topology.switches().flat_map(|(id, _)| topology.links_of(id)) {
            let Some(ends) = trunk_ends(topology, near).filter(|_| near < far) else { continue };
            let nodes = [near.node, far.node];
            let is_drained = |&&switch: &&NodeId| drained.contains(&PortKey::of(topology, whole(switch)));
            let objection = Objection {
                is_drained: ends.iter().any(|end| drained.contains(end)),
                drained_switches: nodes.iter().filter(is_drained).count(),
                flaps: flapping.contains(&ends),
            };
            if objection == Objection::default() {
                parts.join(nodes.map(NodeId::index));
            } else {
                candidates.push(Candidate { objection, ends, nodes });
            }
        }
        (parts, candidates)
    }

    fn of(&mut self, switch: NodeId) -> usize {
        self.leader(switch.index())
    }

    fn leader(&mut self, mut member: usize) -> usize {
        while self.0[member] != member {
            self.0[member] = self.0[self.0[member]];
            member = self.0[member];
        }
        member
    }

    /// Returns whether the two were apart.
    fn join(&mut self, members: [usize; 2]) -> bool {
        let [one, other] = members.map(|member| self.leader(member));
        self.0[one] = other;
        one != other
    }
}

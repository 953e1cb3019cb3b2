//! The shortest directed route to every node, over the cables that we know.

use std::collections::VecDeque;

use weft_fabric::{PortRef, Topology};
use weft_mad::DirectedPath;

use super::Known;
use crate::sweep::smp_client::Target;

#[derive(Clone, Copy, Debug)]
struct Reach {
    path: DirectedPath,
    /// The gate of the last hop.
    via: Option<PortRef>,
}

#[derive(Debug)]
pub struct Paths {
    root: PortRef,
    /// By node. Only switches have entries: any other port is one hop beyond its peer.
    switches: Vec<Option<Reach>>,
}

impl Paths {
    pub fn new(topology: &Topology, root: PortRef, is_open: impl Fn(PortRef) -> bool) -> Self {
        let mut paths = Self { root, switches: vec![None; topology.slot_count()] };
        let mut gates = VecDeque::new();
        if topology.node(root.node).is_switch() {
            paths.switches[root.node.index()] = Some(Reach { path: DirectedPath::LOCAL, via: None });
            gates.extend(topology.links_of(root.node));
        } else {
            gates.extend(topology.peer(root).map(|far| (root, far)));
        }
        while let Some((gate, far)) = gates.pop_front() {
            if paths.switches[far.node.index()].is_none()
                && topology.node(far.node).is_switch()
                && is_open(gate)
                && let Some(path) = paths.to(topology, Target::Behind(gate))
            {
                paths.switches[far.node.index()] = Some(Reach { path, via: Some(gate) });
                gates.extend(topology.links_of(far.node));
            }
        }
        paths
    }

    pub fn to(&self, topology: &Topology, target: Target) -> Option<DirectedPath> {
        match target {
            Target::Node(port) if port == self.root => Some(DirectedPath::LOCAL),
            Target::Node(port) if topology.node(port.node).is_switch() => Some(self.reach(port)?.path),
            Target::Node(port) => self.to(topology, Target::Behind(topology.peer(port)?)),
            Target::Behind(gate) if gate == self.root => DirectedPath::LOCAL.then(gate.number),
            Target::Behind(gate) => self.reach(gate)?.path.then(gate.number),
        }
    }

    fn reach(&self, switch: PortRef) -> Option<&Reach> {
        self.switches.get(switch.node.index())?.as_ref()
    }
}

impl Known {
    /// Follows the changes of cables and suspects. Until then, a batch that is under way keeps its paths.
    pub fn refresh_paths(&mut self) {
        if std::mem::take(&mut self.paths_are_stale) {
            self.paths = Paths::new(&self.topology, self.root, |gate| self.is_open(gate));
        }
    }

    /// `None` if the target, or every way to it, has failed in this pass.
    pub fn path(&self, target: Target) -> Option<DirectedPath> {
        let is_sound = match target {
            Target::Node(port) => !self.suspects.contains_key(&self.topology.end_port_of(port)),
            Target::Behind(_) => true,
        };
        let last_gate_is_open = self.last_gate(target).is_none_or(|gate| self.is_open(gate));
        self.paths.to(&self.topology, target).filter(|_| is_sound && last_gate_is_open)
    }

    /// Whether any known cables lead to `port`, sound or not.
    pub fn is_reachable(&self, port: PortRef) -> bool {
        self.distance(port).is_some()
            || Paths::new(&self.topology, self.root, |_| true).to(&self.topology, Target::Node(port)).is_some()
    }

    pub fn distance(&self, port: PortRef) -> Option<u8> {
        self.path(Target::Node(port)).map(|path| path.hop_count())
    }

    /// The gate by which SMPs leave for their last hop.
    pub fn last_gate(&self, target: Target) -> Option<PortRef> {
        match target {
            Target::Behind(gate) => Some(gate),
            Target::Node(port) if port == self.root => None,
            Target::Node(port) if self.is_switch(port) => self.paths.reach(port)?.via,
            Target::Node(port) => self.topology.peer(port),
        }
    }

    /// The gates that SMPs for `target` leave by, the last first.
    pub fn gates_to(&self, target: Target) -> Vec<PortRef> {
        let gates = std::iter::successors(self.last_gate(target), |&gate| self.last_gate(Target::Node(gate)));
        gates.take(DirectedPath::MAX_HOPS).collect()
    }

    /// The end ports of the switches that SMPs for `target` pass through, apart from the manager's own.
    pub fn switches_before(&self, target: Target) -> Vec<PortRef> {
        let end_ports = self.gates_to(target).into_iter().map(|gate| self.topology.end_port_of(gate));
        end_ports.filter(|&port| port != self.root).collect()
    }

    fn is_open(&self, gate: PortRef) -> bool {
        !self.troubles.failed_in_this_pass(gate) && !self.suspects.contains_key(&self.topology.end_port_of(gate))
    }
}

//! Finds the shortest directed route to every node, over the known links.

use std::collections::VecDeque;

use weft_fabric::{PortRef, Topology};
use weft_mad::DirectedPath;

use super::SweepState;

/// The destination of an SMP.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Target {
    /// The node that owns this port, by a known path.
    Node(PortRef),
    /// Whatever is at the far end of this port's link.
    Behind(PortRef),
}

#[derive(Clone, Copy, Debug)]
struct SwitchRoute {
    path: DirectedPath,
    /// The egress port of the last hop.
    via: Option<PortRef>,
}

#[derive(Clone, Debug)]
pub(crate) struct DirectedRoutes {
    own_port: PortRef,
    /// Indexed by node. Only switches have entries: any other port is one hop beyond its peer.
    switches: Vec<Option<SwitchRoute>>,
}

impl DirectedRoutes {
    pub(crate) fn new(topology: &Topology, own_port: PortRef, is_open: impl Fn(PortRef) -> bool) -> Self {
        let mut paths = Self { own_port, switches: vec![None; topology.slot_count()] };
        let mut egress_ports = VecDeque::new();
        if topology.node(own_port.node).is_switch() {
            paths.switches[own_port.node.index()] = Some(SwitchRoute { path: DirectedPath::LOCAL, via: None });
            egress_ports.extend(topology.links_of(own_port.node));
        } else {
            egress_ports.extend(topology.peer(own_port).map(|far| (own_port, far)));
        }
        while let Some((egress_port, far)) = egress_ports.pop_front() {
            if paths.switches[far.node.index()].is_none()
                && topology.node(far.node).is_switch()
                && is_open(egress_port)
                && let Some(path) = paths.to(topology, Target::Behind(egress_port))
            {
                paths.switches[far.node.index()] = Some(SwitchRoute { path, via: Some(egress_port) });
                egress_ports.extend(topology.links_of(far.node));
            }
        }
        paths
    }

    pub(crate) fn to(&self, topology: &Topology, target: Target) -> Option<DirectedPath> {
        match target {
            Target::Node(port) if port == self.own_port => Some(DirectedPath::LOCAL),
            Target::Node(port) if topology.node(port.node).is_switch() => Some(self.route_to(port)?.path),
            Target::Node(port) => self.to(topology, Target::Behind(topology.peer(port)?)),
            Target::Behind(egress_port) if egress_port == self.own_port => DirectedPath::LOCAL.then(egress_port.number),
            Target::Behind(egress_port) => self.route_to(egress_port)?.path.then(egress_port.number),
        }
    }

    fn route_to(&self, switch: PortRef) -> Option<&SwitchRoute> {
        self.switches.get(switch.node.index())?.as_ref()
    }
}

impl SweepState {
    /// Recomputes the paths if links have changed or nodes have failed. Until then, a running batch keeps its paths.
    pub(crate) fn refresh_paths(&mut self) {
        if self.health.paths_are_stale {
            self.health.paths_are_stale = false;
            self.update_unmanaged();
            let is_open = |egress_port| self.is_open(egress_port) && !self.health.failures.is_kept(egress_port);
            self.health.paths = DirectedRoutes::new(self.topology(), self.own_port(), is_open);
        }
    }

    /// `None` if the target, or every path to it, has failed in this pass.
    pub(crate) fn path(&self, target: Target) -> Option<DirectedPath> {
        let is_healthy = match target {
            Target::Node(port) => {
                self.is_managed(port) && !self.health.failed_end_ports.contains_key(&self.topology().end_port_of(port))
            }
            Target::Behind(_) => true,
        };
        let is_last_hop_open = self.last_egress_port(target).is_none_or(|egress_port| self.is_open(egress_port));
        if is_healthy && is_last_hop_open { self.health.paths.to(self.topology(), target) } else { None }
    }

    /// Whether any known links lead to `port`, even failing ones, but not kept ones.
    pub(crate) fn is_reachable(&self, port: PortRef) -> bool {
        self.distance(port).is_some()
            || DirectedRoutes::new(self.topology(), self.own_port(), |it| !self.health.failures.is_kept(it))
                .to(self.topology(), Target::Node(port))
                .is_some()
    }

    pub(crate) fn distance(&self, port: PortRef) -> Option<u8> {
        self.path(Target::Node(port)).map(|path| path.hop_count())
    }

    /// The egress port of the last hop to `target`.
    pub(crate) fn last_egress_port(&self, target: Target) -> Option<PortRef> {
        match target {
            Target::Behind(egress_port) => Some(egress_port),
            Target::Node(port) if port == self.own_port() => None,
            Target::Node(port) if self.is_switch(port) => self.health.paths.route_to(port)?.via,
            Target::Node(port) => self.topology().peer(port),
        }
    }

    /// The egress ports on the path to `target`, the last hop first.
    pub(crate) fn egress_ports_to(&self, target: Target) -> Vec<PortRef> {
        let egress_ports = std::iter::successors(self.last_egress_port(target), |&egress_port| {
            self.last_egress_port(Target::Node(egress_port))
        });
        egress_ports.take(DirectedPath::MAX_HOPS).collect()
    }

    /// The end ports of the switches that SMPs for `target` pass through, apart from the SM's own switch.
    pub(crate) fn switches_before(&self, target: Target) -> Vec<PortRef> {
        let end_ports =
            self.egress_ports_to(target).into_iter().map(|egress_port| self.topology().end_port_of(egress_port));
        end_ports.filter(|&port| port != self.own_port()).collect()
    }

    fn is_open(&self, egress_port: PortRef) -> bool {
        !self.health.failures.failed_in_this_pass(egress_port)
            && !self.health.failed_end_ports.contains_key(&self.topology().end_port_of(egress_port))
    }
}

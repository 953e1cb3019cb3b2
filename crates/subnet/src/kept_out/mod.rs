//! Trunks that work, but are kept out of the routes: those that an operator has drained, and those that flap.
//!
//! Both only ask for it. A trunk stays in the routes while it is the only way to a switch.

mod choice;
mod drain;

use std::fmt;
use std::time::Duration;

pub use choice::is_host;
pub use drain::{Drain, DrainChanges, Drains};
use weft_fabric::{PortKey, PortRef, SwitchGraph, Topology};
use weft_mad::{Moment, NodeDescription};

/// By GUID, so that it holds for any later topology too.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct KeptOut {
    /// These two also have what is not on the fabric now.
    pub drains: Drains,
    pub hold_downs: Vec<HoldDown>,
    /// The trunks on the fabric that either of them applies to, sorted.
    pub trunks: Vec<KeptTrunk>,
    /// The switches may not yet hold the tables for the last drain, undrain or release.
    pub is_moving: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct KeptTrunk {
    /// The lower first.
    pub ends: [PortKey; 2],
    pub reason: Reason,
    pub usage: Usage,
}

/// The first that applies. It reads as "the trunk is ...".
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reason {
    Drained,
    SwitchDrained,
    Flapping,
}

/// What the routes still use a trunk for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Usage {
    Nothing,
    /// It is the one way to switches without hosts, such as a drained one. No traffic between hosts crosses it.
    Management,
    /// Without it, hosts would be cut off, or no engine could route.
    Hosts,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct HoldDown {
    /// The lower first.
    pub ends: [NamedPort; 2],
    /// Since it was last forgiven.
    pub flaps: u32,
    pub length: Duration,
    pub until: Moment,
}

/// With the name that its switch had, by which the operator knows it while it is away.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NamedPort {
    pub at: PortKey,
    pub name: NodeDescription,
}

impl KeptOut {
    /// The trunk at either of its ends.
    pub fn at(&self, topology: &Topology, port: PortRef) -> Option<&KeptTrunk> {
        self.trunks.first()?;
        let ends = trunk_ends(topology, port)?;
        self.trunks.binary_search_by_key(&ends, |trunk| trunk.ends).ok().map(|at| &self.trunks[at])
    }

    /// Whether the routes leave the trunk at this port alone.
    pub fn excludes(&self, topology: &Topology, port: PortRef) -> bool {
        self.at(topology, port).is_some_and(|trunk| trunk.usage == Usage::Nothing)
    }

    /// What the engines are given.
    pub fn graph(&self, topology: &Topology) -> SwitchGraph {
        SwitchGraph::new(topology).without(|port| self.excludes(topology, port))
    }
}

impl NamedPort {
    pub fn of(topology: &Topology, port: PortRef) -> Self {
        Self { at: PortKey::of(topology, port), name: topology.node(port.node).name() }
    }
}

/// As [`Topology::name`].
impl fmt::Display for NamedPort {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\"{}\" port {} ({})", self.name, self.at.number, self.at.guid)
    }
}

/// It reads as "the trunk is ...".
impl fmt::Display for KeptTrunk {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let need = if self.usage == Usage::Hosts { ", but in use, since hosts have no other way" } else { "" };
        write!(f, "{}{need}", self.reason)
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Drained => "drained",
            Self::SwitchDrained => "drained with its switch",
            Self::Flapping => "held down for flapping",
        })
    }
}

/// `None` unless the topology has such a switch, with such a port.
pub fn find_port(topology: &Topology, at: PortKey) -> Option<PortRef> {
    let id = topology.find(at.guid)?;
    (topology.node(id).is_switch() && topology.node(id).has_port(at.number)).then(|| id.port(at.number))
}

/// The lower first. `None` unless the port has a cable between two switches.
pub fn trunk_ends(topology: &Topology, port: PortRef) -> Option<[PortKey; 2]> {
    let ends = [port, topology.peer(port)?];
    let is_trunk = ends[0].node != ends[1].node && ends.iter().all(|end| topology.node(end.node).is_switch());
    let [one, other] = ends.map(|end| PortKey::of(topology, end));
    is_trunk.then(|| [one.min(other), one.max(other)])
}

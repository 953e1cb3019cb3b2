//! ISLs that work but are excluded from routing: those that are drained, held down, or on a silent switch.
//!
//! Exclusion never disconnects the fabric. An ISL stays in the routes while it is the only path to a switch.

mod choice;
mod drain;

use std::collections::BTreeSet;
use std::fmt;
use std::time::Duration;

pub use choice::is_hca_port;
pub use drain::{Drain, DrainChanges, Drains};
use serde::{Deserialize, Serialize};
use weft_fabric::{PortKey, PortRef, SwitchGraph, Topology};
use weft_mad::{Guid, Moment, NodeDescription};

/// The links that routes must avoid. Ports are named by GUID, so the set stays valid for any later topology.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ExcludedLinks {
    /// `drains` and `hold_downs` include links and switches that are not on the fabric now.
    pub drains: Drains,
    pub hold_downs: Vec<HoldDown>,
    /// The node GUIDs of the switches whose SMAs do not answer, so that their tables cannot be changed.
    pub silent_switches: BTreeSet<Guid>,
    /// The ISLs on the fabric that a drain, a hold-down or a silent switch applies to, sorted.
    pub isls: Vec<ExcludedIsl>,
    /// The switches may not yet hold the tables for the last drain, undrain or end of a hold-down.
    pub is_rerouting: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ExcludedIsl {
    /// The lower end comes first.
    pub ends: [PortKey; 2],
    pub reason: ExclusionReason,
    pub usage: IslUsage,
}

/// Why an ISL is excluded. The first variant that applies counts. `Display` completes "the ISL is ...".
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum ExclusionReason {
    Drained,
    SwitchDrained,
    SwitchSilent,
    HeldDown(HoldDownCause),
}

/// What began a hold-down. If a held-down ISL must be used, the lesser cause is chosen.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum HoldDownCause {
    /// A port of the ISL keeps sending traps 129 to 131.
    LinkErrors,
    Flapping,
}

/// What the routes still use an excluded ISL for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum IslUsage {
    Unused,
    /// The ISL is the only path to switches without HCAs, such as a drained switch. No traffic between HCAs crosses it.
    Management,
    /// Without the ISL, HCAs would be cut off, or no engine could route.
    Hosts,
}

/// An ISL that is excluded for a time because it is unreliable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct HoldDown {
    /// The lower end comes first.
    pub ends: [NamedPort; 2],
    pub cause: HoldDownCause,
    /// The number of flaps since the link's flap history was last cleared.
    pub flaps: u32,
    pub length: Duration,
    pub until: Moment,
}

/// A port with its node's last known name, so that the operator can recognize it while the node is absent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct NamedPort {
    pub key: PortKey,
    pub name: NodeDescription,
}

impl ExcludedLinks {
    /// The excluded ISL that has an end at `port`.
    pub fn isl_at(&self, topology: &Topology, port: PortRef) -> Option<&ExcludedIsl> {
        if self.isls.is_empty() {
            return None;
        }
        let ends = isl_ends(topology, port)?;
        self.isls.binary_search_by_key(&ends, |isl| isl.ends).ok().map(|index| &self.isls[index])
    }

    /// Whether no route uses the ISL at `port`.
    pub fn excludes(&self, topology: &Topology, port: PortRef) -> bool {
        self.isl_at(topology, port).is_some_and(|isl| isl.usage == IslUsage::Unused)
    }

    /// The switch graph without the unused ISLs, as the routing engines get it.
    pub fn graph(&self, topology: &Topology) -> SwitchGraph {
        SwitchGraph::new(topology).without(|port| self.excludes(topology, port))
    }
}

impl NamedPort {
    pub fn of(topology: &Topology, port: PortRef) -> Self {
        Self { key: PortKey::of(topology, port), name: topology.node(port.node).name() }
    }
}

/// The same format as [`Topology::name`].
impl fmt::Display for NamedPort {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\"{}\" port {} ({})", self.name.short_name(), self.key.number, self.key.guid)
    }
}

/// Completes "the ISL is ...".
impl fmt::Display for ExcludedIsl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let need = if self.usage == IslUsage::Hosts { ", but in use, since hosts have no other way" } else { "" };
        write!(f, "{}{need}", self.reason)
    }
}

impl fmt::Display for ExclusionReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Drained => "drained",
            Self::SwitchDrained => "drained with its switch",
            Self::SwitchSilent => "avoided with its silent switch",
            Self::HeldDown(HoldDownCause::LinkErrors) => "held down for link errors",
            Self::HeldDown(HoldDownCause::Flapping) => "held down for flapping",
        })
    }
}

/// As [`PortKey::find`], but `None` if the node is not a switch.
pub fn find_switch_port(topology: &Topology, key: PortKey) -> Option<PortRef> {
    key.find(topology).filter(|port| topology.node(port.node).is_switch())
}

/// The ends of the ISL at `port`, the lower first. `None` unless the link joins two different switches.
pub fn isl_ends(topology: &Topology, port: PortRef) -> Option<[PortKey; 2]> {
    let remote = topology.peer(port)?;
    if !topology.is_isl(port) || remote.node == port.node {
        return None;
    }
    let [one, other] = [port, remote].map(|end| PortKey::of(topology, end));
    Some([one.min(other), one.max(other)])
}

//! What an engine is given, and what it returns.

use weft_fabric::{Lfts, Node, PortRef, SwitchGraph, SwitchId, Topology};
use weft_mad::{Guid, Lid, LidRange, PortNum};

use crate::change::Cached;
use crate::hops::{UNREACHED, hops_from};
use crate::multicast::SpanningTree;
use crate::verify::VerifiedState;
use crate::{Engine, Options, PathSls, Progress, RoutingHistory};

/// The vendor and device IDs of NVIDIA's aggregation nodes.
const AGGREGATION_DEVICE: (u32, u16) = (0x02c9, 0xcf09);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DestinationKind {
    /// An HCA port of a host.
    Host,
    /// A SHARP aggregation node: an HCA inside a switch, whose little traffic must not skew that of the hosts.
    Aggregation,
    /// A switch's own port 0, which takes too little traffic to count as load.
    Switch,
}

impl DestinationKind {
    pub fn of(node: &Node) -> Self {
        if node.is_switch() {
            Self::Switch
        } else if (node.info.vendor_id(), node.info.device_id()) == AGGREGATION_DEVICE
            || node.description.bytes().ends_with(b"Aggregation Node")
        {
            Self::Aggregation
        } else {
            Self::Host
        }
    }
}

/// An end port, with the last switch on the path to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Destination {
    /// The port GUID.
    pub guid: Guid,
    pub lids: LidRange,
    pub switch: SwitchId,
    /// The LFT entry at `switch`. [`PortNum::NONE`] for an absent port that keeps its routes and its share of the load.
    pub egress: PortNum,
    pub kind: DestinationKind,
}

impl Destination {
    /// `None` if the end port is cabled directly to another HCA.
    pub fn of(topology: &Topology, graph: &SwitchGraph, port: PortRef, lids: LidRange) -> Option<Self> {
        let kind = DestinationKind::of(topology.node(port.node));
        let last_hop = topology.peer(port).unwrap_or(port);
        let switch = graph.find(topology.node(last_hop.node).guid())?;
        Some(Self { guid: topology.port(port).guid, lids, switch, egress: last_hop.number, kind })
    }
}

/// What becomes of previous entries that work, but that the engine would not have chosen.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rebalancing {
    /// Entries move to give a new ISL its share, and those of unused LIDs are cleared.
    Allowed,
    /// Only entries that are missing or unsafe change.
    Deferred,
}

#[derive(Clone, Copy, Debug)]
pub struct Problem<'a> {
    pub graph: &'a SwitchGraph,
    /// In any order.
    pub destinations: &'a [Destination],
    /// The highest LID of the LFTs.
    pub top: Lid,
    /// How many data VLs every ISL has.
    pub vl_count: u8,
    /// The routes to start from. They may be empty, or hold anything at all.
    pub previous: &'a Routes,
    pub options: &'a Options,
    pub rebalancing: Rebalancing,
    /// Advanced for each LID or switch in every phase.
    pub progress: &'a Progress,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Routes {
    /// Shares its unchanged parts with the previous tables.
    pub tables: Lfts,
    /// The tree that multicast should take, to form no credit loop with the tables.
    pub tree: SpanningTree,
    pub path_sls: PathSls,
    /// If the fabric was routed as a fat tree: the compute nodes, in the order whose shifts are free of contention.
    pub shift_order: Vec<Lid>,
    /// `engine` and `history` are `None` for routes that were found on the fabric.
    pub engine: Option<Engine>,
    pub history: Option<RoutingHistory>,
    /// Set by [`crate::plan`] if the routes passed verification.
    pub verified: Cached<VerifiedState>,
    /// Lines for the log.
    pub remarks: Vec<String>,
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RoutingError {
    #[error("no path joins switches {0} and {1}")]
    Disconnected(Guid, Guid),
    #[error("LID {0} belongs to two ports")]
    DuplicateLid(Lid),
    #[error("LID {lid} is above the top of the LFTs, {top}")]
    LidAboveTop { lid: Lid, top: Lid },
    #[error("LID {0} is behind a switch that is not on the fabric")]
    UnknownSwitch(Lid),
    #[error("its routes need more VLs, from VL {first_vl} up, than the ISLs have: {vl_count}")]
    TooFewVls { first_vl: u8, vl_count: u8 },
    #[error("it is not a tree, and no root GUID file says otherwise")]
    NotATree,
    #[error("no file to load is given with -U or -M")]
    NoTableFile,
    #[error("the -U file has no table for switch {0}")]
    NoTableInFile(Guid),
}

impl Problem<'_> {
    pub(crate) fn validate(&self) -> Result<(), RoutingError> {
        let mut taken = vec![false; self.top.index() + 1];
        for destination in self.destinations {
            if destination.switch.index() >= self.graph.switch_count() {
                return Err(RoutingError::UnknownSwitch(destination.lids.base()));
            }
            for lid in destination.lids.lids() {
                let taken = taken.get_mut(lid.index()).ok_or(RoutingError::LidAboveTop { lid, top: self.top })?;
                if *taken {
                    return Err(RoutingError::DuplicateLid(lid));
                }
                *taken = true;
            }
        }
        let guids = self.graph.guids();
        match hops_from(self.graph, self.graph.switches().take(1)).iter().position(|&hops| hops == UNREACHED) {
            Some(apart) => Err(RoutingError::Disconnected(guids[0], guids[apart])),
            None => Ok(()),
        }
    }

    /// A shortest-path spanning tree from a centre of the hosts, as close to `previous` as possible.
    pub(crate) fn central_tree(&self, previous: &SpanningTree) -> SpanningTree {
        let has_hosts = Vec::from_iter(self.host_port_counts().into_iter().map(|hosts| hosts > 0));
        SpanningTree::new(self.graph, |_, _| true, &has_hosts, previous)
    }

    /// The number of host ports on each switch.
    pub(crate) fn host_port_counts(&self) -> Vec<u32> {
        let mut counts = vec![0; self.graph.switch_count()];
        for host in self.destinations.iter().filter(|destination| destination.kind == DestinationKind::Host) {
            counts[host.switch.index()] += 1;
        }
        counts
    }
}

//! What an engine is given, and why it may refuse.

use weft_fabric::SwitchGraph;
use weft_mad::{Guid, Lid};

use crate::hops::{UNREACHED, hops_from};
use crate::multicast::SpanningTree;
use crate::{Destination, DestinationKind, Options, Progress, Rebalancing, Routes};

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
    /// Advanced for each LID or switch in every phase. Every phase ends early once it is cancelled.
    pub progress: &'a Progress,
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
    #[error("it was cancelled")]
    Cancelled,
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

    /// Call this between phases, so that none starts from the unfinished work of the one before.
    pub(crate) fn stop_if_cancelled(&self) -> Result<(), RoutingError> {
        if self.progress.is_cancelled() { Err(RoutingError::Cancelled) } else { Ok(()) }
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

//! Everything that the routes depend on.

use std::collections::BTreeSet;
use std::sync::Arc;

use weft_fabric::SwitchGraph;
use weft_mad::{Lid, LidRange, PortNum};
use weft_routing::{Destination, Engine, Options, Rebalancing};

/// The large parts are shared with the previous inputs unless they differ, which makes a comparison cheap.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct RoutingInputs {
    pub graph: Arc<SwitchGraph>,
    pub top: Lid,
    pub(super) vl_count: u8,
    /// Sorted by LID. An absent port is listed with the egress port that it had.
    pub destinations: Arc<Vec<Destination>>,
    /// The LIDs of the destinations that have no egress port now.
    pub(super) dead_ends: BTreeSet<LidRange>,
    /// The options as configured.
    pub(super) configured: Options,
    /// The options with their root switches resolved on this fabric.
    pub(super) options: Options,
    pub(super) rebalancing: Rebalancing,
    /// Advances when earlier routes must not be built on, because other LFTs have been read.
    pub(super) generation: u64,
}

impl RoutingInputs {
    pub(crate) fn engines(&self) -> &[Engine] {
        &self.options.engines
    }

    /// Whether the two differ at most in which HCA ports are absent. That changes only the last hop of their routes.
    pub(super) fn has_same_destinations(&self, other: &Self) -> bool {
        self.has_same_basis(other) && self.top == other.top && self.destinations == other.destinations
    }

    /// Whether the two differ at most in their destinations. Routes for one can then be patched for the other.
    pub(crate) fn has_same_basis(&self, other: &Self) -> bool {
        (self.vl_count, self.rebalancing, self.generation) == (other.vl_count, other.rebalancing, other.generation)
            && self.has_same_graph(other)
    }

    /// Whether these inputs have `destination` of `other`, with the same LIDs at the same port.
    pub(super) fn has_destination_of(&self, other: &Self, destination: &Destination) -> bool {
        let place = |inputs: &Self, it: &Destination| (it.guid, inputs.graph.guids()[it.switch.index()], it.egress);
        let ours = self.destinations.binary_search_by_key(&destination.lids, |it| it.lids);
        ours.is_ok_and(|at| place(self, &self.destinations[at]) == place(other, destination))
    }

    /// Whether the two have the same options, switches and ISLs.
    pub(super) fn has_same_graph(&self, other: &Self) -> bool {
        let graph = &self.graph;
        let others = &other.graph;
        let has_same_isls = || graph.switches().all(|switch| graph.isls(switch) == others.isls(switch));
        self.options == other.options
            && (Arc::ptr_eq(graph, others) || graph.guids() == others.guids() && has_same_isls())
    }

    /// The destinations that have come or gone since `earlier`, which must list the same ones.
    pub(super) fn changed_destinations<'a>(&'a self, earlier: &'a Self) -> impl Iterator<Item = Destination> {
        self.dead_ends.symmetric_difference(&earlier.dead_ends).filter_map(|lids| {
            let at = self.destinations.binary_search_by_key(lids, |destination| destination.lids).ok()?;
            Some(self.with_current_egress(self.destinations[at]))
        })
    }

    pub(super) fn with_current_egress(&self, destination: Destination) -> Destination {
        let egress_port = if self.dead_ends.contains(&destination.lids) { PortNum::NONE } else { destination.egress };
        Destination { egress: egress_port, ..destination }
    }
}

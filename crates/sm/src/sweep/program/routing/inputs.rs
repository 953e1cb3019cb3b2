//! Everything that the routes depend on.

use std::collections::BTreeSet;
use std::sync::Arc;

use weft_fabric::SwitchGraph;
use weft_mad::{Lid, LidRange, PortNum};
use weft_routing::{Attempt, Destination, Engine, Options, Problem, Progress, Rebalancing, Routes};

/// The large parts are shared with the last inputs unless they differ, which makes a comparison cheap.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Inputs {
    pub graph: Arc<SwitchGraph>,
    pub top: Lid,
    pub(super) lanes: u8,
    /// In the order of their LIDs, each with the exit that it has when it is there.
    pub destinations: Arc<Vec<Destination>>,
    /// Those of them that have no exit now.
    pub(super) dead_ends: BTreeSet<LidRange>,
    /// As configured, and with the roots as they are found on this fabric.
    pub(super) named: Options,
    pub(super) options: Options,
    pub(super) rebalancing: Rebalancing,
}

impl Inputs {
    /// Whether the two differ at most in which hosts are away. That changes only the last entry of their routes.
    pub(super) fn has_ports_of(&self, other: &Self) -> bool {
        (self.top, self.lanes, self.rebalancing) == (other.top, other.lanes, other.rebalancing)
            && self.has_shape_of(other)
            && self.destinations == other.destinations
    }

    /// Whether the two differ at most in their hosts.
    pub(super) fn has_shape_of(&self, other: &Self) -> bool {
        let (graph, others) = (&self.graph, &other.graph);
        let has_same_trunks = || graph.switches().all(|switch| graph.trunks(switch) == others.trunks(switch));
        self.options == other.options
            && (Arc::ptr_eq(graph, others) || graph.guids() == others.guids() && has_same_trunks())
    }

    /// The hosts that have come or gone since `earlier`, which has the same ports.
    pub(super) fn new_exits<'a>(&'a self, earlier: &'a Self) -> impl Iterator<Item = Destination> {
        self.dead_ends.symmetric_difference(&earlier.dead_ends).filter_map(|lids| {
            let at = self.destinations.binary_search_by_key(lids, |destination| destination.lids).ok()?;
            Some(self.with_exit(self.destinations[at]))
        })
    }

    fn with_exit(&self, destination: Destination) -> Destination {
        let exit = if self.dead_ends.contains(&destination.lids) { PortNum::NONE } else { destination.exit };
        Destination { exit, ..destination }
    }
}

/// One computation. Equal jobs have the same result.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Job {
    pub(super) inputs: Arc<Inputs>,
    pub(super) previous: Arc<Routes>,
}

impl Job {
    pub fn engines(&self) -> &[Engine] {
        &self.inputs.options.engines
    }

    pub fn run(&self, progress: &Progress) -> Vec<Attempt> {
        let Inputs { ref graph, top, lanes, ref options, rebalancing, .. } = *self.inputs;
        let destinations = &Vec::from_iter(self.inputs.destinations.iter().map(|&it| self.inputs.with_exit(it)));
        let previous = &self.previous;
        weft_routing::plan(&Problem { graph, destinations, top, lanes, previous, options, rebalancing, progress })
    }
}

//! A fabric as the routing engines see it, without an SM.

use weft_fabric::{SwitchGraph, Topology};
use weft_mad::{Lid, LidRange, Lmc};
use weft_routing::{Destination, Options, Problem, Progress, Rebalancing, Routes};

pub(crate) struct Subnet {
    pub graph: SwitchGraph,
    /// Each end port has one LID, from 1 up, in the order of [`Topology::end_ports`].
    pub destinations: Vec<Destination>,
    options: Options,
    progress: Progress,
}

impl Subnet {
    pub(crate) fn new(topology: &Topology) -> Self {
        let graph = SwitchGraph::new(topology);
        let destination = |(port, lid)| Destination::of(topology, &graph, port, LidRange::new(Lid(lid), Lmc(0))?);
        let destinations = topology.end_ports().zip(1..=Lid::MAX_UNICAST.0).filter_map(destination).collect();
        Self { graph, destinations, options: Options::default(), progress: Progress::default() }
    }

    pub(crate) fn top(&self) -> Lid {
        self.destinations.last().map_or(Lid::UNASSIGNED, |last| last.lids.last())
    }

    /// The routing problem with the default settings.
    pub(crate) fn problem<'a>(&'a self, previous: &'a Routes) -> Problem<'a> {
        let Self { graph, destinations, options, progress } = self;
        let rebalancing = Rebalancing::Allowed;
        Problem { graph, destinations, top: self.top(), vl_count: 1, previous, options, rebalancing, progress }
    }
}

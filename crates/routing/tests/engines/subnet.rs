//! A topology with LIDs, which tests can change and route.

use weft_fabric::{Lfts, PortRef, SwitchGraph, SwitchId, Topology};
use weft_mad::{Guid, Lid, LidRange, Lmc, PortNum};
use weft_routing::{
    Destination, DestinationKind, Engine, Options, Problem, Progress, Rebalancing, Routes, RoutingError, route,
};

pub(super) type Cable = (PortRef, PortRef);

#[derive(Clone, Debug)]
pub(super) struct Subnet {
    pub topology: Topology,
    pub graph: SwitchGraph,
    pub destinations: Vec<Destination>,
    pub options: Options,
    pub top: Lid,
    pub rebalancing: Rebalancing,
    pub progress: Progress,
}

impl Subnet {
    /// Gives out LIDs in the order of the GUIDs. Only hosts get `lmc`.
    pub(super) fn new(topology: Topology, lmc: u8) -> Self {
        let graph = SwitchGraph::new(&topology);
        let mut subnet = Self {
            topology: topology.clone(),
            graph,
            destinations: vec![],
            options: Options::default(),
            top: Lid(0),
            rebalancing: Rebalancing::Allowed,
            progress: Progress::default(),
        };
        for port in topology.end_ports() {
            let last = topology.peer(port).unwrap_or(port);
            let switch = subnet.graph.find(topology.node(last.node).guid()).unwrap();
            let lids = subnet.add(switch, last.number, if last == port { 0 } else { lmc });
            subnet.topology.port_mut(port).info.set_lid(lids.base()).set_lmc(lids.lmc());
        }
        subnet
    }

    /// Adds a destination with the next free LIDs.
    pub(super) fn add(&mut self, switch: SwitchId, egress: PortNum, lmc: u8) -> LidRange {
        let lids = LidRange::new(Lid((self.top.0 + 1).next_multiple_of(1 << lmc)), Lmc(lmc)).unwrap();
        let kind = if egress == PortNum::MANAGEMENT { DestinationKind::Switch } else { DestinationKind::Host };
        self.destinations.push(Destination { guid: Guid(lids.base().0.into()), lids, switch, egress, kind });
        self.top = lids.last();
        lids
    }

    pub(super) fn hosts(&self) -> impl Iterator<Item = &Destination> {
        self.destinations.iter().filter(|destination| destination.kind == DestinationKind::Host)
    }

    pub(super) fn lids(&self) -> impl Iterator<Item = (Lid, &Destination)> {
        self.destinations.iter().flat_map(|destination| destination.lids.lids().map(move |lid| (lid, destination)))
    }

    /// The first cable between two switches.
    pub(super) fn cable(&self, one: u16, other: u16) -> Cable {
        let isl = self.graph.isls(SwitchId(one)).iter().find(|isl| isl.to == SwitchId(other)).unwrap();
        (self.graph.node(SwitchId(one)).port(isl.port), self.graph.node(isl.to).port(isl.to_port))
    }

    pub(super) fn isls(&self) -> Vec<Cable> {
        let is_switch = |port: PortRef| self.topology.node(port.node).is_switch();
        self.topology.links().filter(|&(one, other)| one < other && is_switch(one) && is_switch(other)).collect()
    }

    pub(super) fn without(&self, cable: Cable) -> Self {
        let mut topology = self.topology.clone();
        topology.disconnect(cable.0);
        Self { graph: SwitchGraph::new(&topology), topology, ..self.clone() }
    }

    /// Removes the switch and its hosts.
    pub(super) fn without_switch(&self, guid: Guid) -> Self {
        let mut topology = self.topology.clone();
        topology.remove_node(topology.find(guid).unwrap());
        let graph = SwitchGraph::new(&topology);
        let renumbered =
            |it: &Destination| Some(Destination { switch: graph.find(self.graph.guids()[it.switch.index()])?, ..*it });
        Self {
            destinations: self.destinations.iter().filter_map(renumbered).collect(),
            graph,
            topology,
            ..self.clone()
        }
    }

    pub(super) fn with_roots(&self, roots: &[Guid]) -> Self {
        Self { options: Options { roots: roots.into(), ..self.options.clone() }, ..self.clone() }
    }

    pub(super) fn problem<'a>(&'a self, previous: &'a Routes) -> Problem<'a> {
        let Self { graph, destinations, options, top, rebalancing, progress, .. } = self;
        Problem { graph, destinations, top: *top, vl_count: 8, previous, options, rebalancing: *rebalancing, progress }
    }

    pub(super) fn try_route(&self, engine: Engine, previous: &Lfts) -> Result<Routes, RoutingError> {
        route(engine, &self.problem(&Routes { tables: previous.reshaped(&self.graph, self.top), ..Routes::default() }))
    }

    pub(super) fn fresh(&self, engine: Engine) -> Routes {
        self.follow(engine, &Routes::default())
    }

    /// Routes again after a change, as the SM that made `previous` does.
    pub(super) fn follow(&self, engine: Engine, previous: &Routes) -> Routes {
        route(engine, &self.problem(previous)).unwrap()
    }

    /// Routes as an SM does that finds `previous` on the fabric.
    pub(super) fn reroute(&self, engine: Engine, previous: &Lfts) -> Lfts {
        self.try_route(engine, previous).unwrap().tables
    }

    pub(super) fn route(&self, engine: Engine) -> Lfts {
        self.reroute(engine, &Lfts::default())
    }

    /// The entries for this subnet's LIDs that differ.
    pub(super) fn moved(&self, old: &Lfts, new: &Lfts) -> Vec<(SwitchId, Lid)> {
        let entries = self.lids().flat_map(|(lid, _)| self.graph.switches().map(move |switch| (switch, lid)));
        entries.filter(|&(switch, lid)| old.port(switch, lid) != new.port(switch, lid)).collect()
    }
}

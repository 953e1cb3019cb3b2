//! Plans the unicast routes: works out what they should be for, and keeps the last ones.
//!
//! `proposals.rs` decides when the engines run. They run elsewhere, and may take long. Until they end, `wanted_lfts.rs`
//! patches the routes in force.

mod destinations;
mod inputs;
mod job;
mod proposals;
mod silent_switches;
#[cfg(test)]
mod tests;
mod virtual_lids;
mod wanted_lfts;

use std::collections::BTreeSet;
use std::sync::Arc;

use weft_fabric::{PortRef, SwitchGraph};
use weft_mad::{Lid, LidRange, PortState};
use weft_routing::multicast::SpanningTree;
use weft_routing::{Destination, Engine, PathSls, Rebalancing, Routes};

use self::destinations::DestinationTracker;
pub(crate) use self::inputs::RoutingInputs;
pub(crate) use self::job::{JobTerms, Proposal, Purpose, RoutingJob};
pub(crate) use self::proposals::{Decision, InForce, can_write_steps};
use self::virtual_lids::VirtualLids;
use self::wanted_lfts::LftWrites;
pub(crate) use self::wanted_lfts::entries_in_force;
use super::lids::LidPlan;
use crate::sweep::model::SubnetModel;
use crate::{Configuration, Risk};

/// The links that routes may use.
pub(crate) struct RoutableLinks {
    pub graph: Arc<SwitchGraph>,
    /// The number of VLs that every ISL has.
    pub vl_count: u8,
    /// Whether one of the ISLs is not Active yet.
    pub has_new_isl: bool,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct RoutePlan {
    destination_tracker: DestinationTracker,
    virtual_lids: VirtualLids,
    /// What the routes should be for, as of the last [`Self::update`].
    current: Option<Arc<RoutingInputs>>,
    /// `current` omits the new ISLs, so that broken routes are repaired first.
    omits_new_isls: bool,
    /// The last routing that succeeded.
    routed: Option<Routed>,
    /// The former master's routes, which the SA answers from until the engines have given a result.
    inherited: Option<Arc<Routes>>,
    /// How often `routed` has been computed.
    routings: u64,
    /// No engine could route the inputs of the last job. They then run again whatever the inputs, for a new verdict.
    has_failed: bool,
    generation: u64,
    /// The operator has asked for fresh routes, and tolerates this much on the way.
    reroute: Option<Risk>,
    /// Routes that were only partly written when a repair replaced them.
    interrupted: Option<Routed>,
    /// Routes stay off the idle ISLs until an ISL changes.
    has_declined_rebalancing: bool,
    /// A drain that is not forced awaits its routes.
    pub refuses_lossy_exclusion: bool,
    /// The LIDs that use the routes of another LID, until the engines have given them their own.
    borrowed: BTreeSet<LidRange>,
    writes: LftWrites,
}

#[derive(Clone, Debug)]
struct Routed {
    inputs: Arc<RoutingInputs>,
    routes: Arc<Routes>,
    engine: Engine,
    purpose: Purpose,
    /// The most harm that the way to these routes was allowed to do.
    tolerated: Risk,
}

impl RoutePlan {
    /// Works out what the routes should be for. A host that only comes back or goes needs no routing.
    pub(crate) fn update(
        &mut self,
        model: &SubnetModel,
        lids: &LidPlan,
        configuration: &Configuration,
        RoutableLinks { graph, vl_count, has_new_isl }: RoutableLinks,
    ) -> Arc<RoutingInputs> {
        self.interrupted.take_if(|routed| routed.inputs.configured != configuration.routing);
        let for_repair = if has_new_isl { self.graph_for_repair(model, &graph) } else { None };
        self.omits_new_isls = for_repair.is_some();
        let graph = for_repair.map_or(graph, Arc::new);
        let destinations = self.destination_tracker.destinations(model, lids, &graph);
        self.virtual_lids.update(model, lids, &destinations);
        let highest = destinations.last().map(|destination| destination.lids.last()).unwrap_or_default();
        // Lowering LinearFDBTop would cost a write to every switch, and gain nothing.
        let last = self.routed.as_ref().map(|routed| &routed.inputs);
        let planned_top = self.current.as_ref().map_or(model.lfts().top(), |current| current.top);
        let former_top = last.map_or_else(|| model.lowest_running_top(), |last| last.top).max(planned_top);
        let mut inputs = RoutingInputs {
            top: highest.max(former_top.min(lids.limit())),
            dead_ends: self.destination_tracker.dead_ends(model, &graph),
            graph,
            vl_count,
            destinations,
            configured: configuration.routing.clone(),
            options: configuration.routing.with_roots_on(model.topology()),
            rebalancing: Rebalancing::Later,
            generation: self.generation,
        };
        // The routes found at the start of a term may lead to hosts that are down, and stay until an ISL changes.
        let is_as_found =
            |last: &Arc<RoutingInputs>| last.rebalancing == Rebalancing::Deferred && last.has_same_graph(&inputs);
        if last.is_none_or(is_as_found) && !has_new_isl {
            inputs.rebalancing = Rebalancing::Deferred;
        }
        self.current = Some(Arc::new(inputs));
        self.follow_hosts();
        self.inputs().clone()
    }

    /// The inputs of the last [`Self::update`], which must have been called.
    fn inputs(&self) -> &Arc<RoutingInputs> {
        self.current.as_ref().expect("the plan is updated before it is used")
    }

    /// The wanted LinearFDBTop. Virtual ports may have LIDs above those that the engines route.
    pub(crate) fn top(&self) -> Lid {
        self.inputs().top.max(self.virtual_lids.top())
    }

    /// Whether the engines have to run.
    pub(crate) fn is_outdated(&self) -> bool {
        !self.routed.as_ref().zip(self.current.as_ref()).is_some_and(|(it, current)| Arc::ptr_eq(&it.inputs, current))
    }

    /// Whether the routes for the present inputs are still to come.
    pub(crate) fn awaits_routes(&self) -> bool {
        (self.is_outdated() || self.omits_new_isls) && !self.has_failed
    }

    pub(crate) fn has_failed(&self) -> bool {
        self.has_failed
    }

    pub(crate) fn inherit(&mut self, routes: Option<Arc<Routes>>) {
        self.inherited = routes;
    }

    /// Whether the former master's routes are all that this term has.
    pub(crate) fn is_inherited(&self) -> bool {
        self.inherited.is_some() && !self.is_decided()
    }

    /// Whether the SA can answer path queries.
    pub(crate) fn can_answer(&self) -> bool {
        self.is_decided() || self.is_inherited()
    }

    /// See [`weft_subnet::Snapshot::awaits_repair`].
    pub(crate) fn awaits_repair(&self) -> bool {
        self.awaits_routes() && !self.are_routes_usable()
    }

    /// Whether the engines have given a result in this term.
    pub(crate) fn is_decided(&self) -> bool {
        self.routed.is_some() || self.has_failed
    }

    /// Notes that LFT blocks have been read. Routes that were computed without those blocks would overwrite them.
    pub(crate) fn note_reading(&mut self) {
        if self.routed.as_ref().is_none_or(|routed| routed.inputs.rebalancing == Rebalancing::Deferred) {
            self.generation += 1;
            let generation = self.inputs().generation + 1;
            self.current = Some(Arc::new(RoutingInputs { generation, ..(**self.inputs()).clone() }));
        }
    }

    /// Whether the last routing allowed for the ISL at `port`.
    pub(crate) fn has_routed_isl(&self, model: &SubnetModel, port: PortRef) -> bool {
        let guid = |port: PortRef| model.topology().node(port.node).guid();
        let Some((routed, far)) = self.routed.as_ref().zip(model.topology().peer(port)) else { return false };
        let graph = &routed.inputs.graph;
        let isls = graph.find(guid(port)).map_or(&[][..], |switch| graph.isls(switch));
        isls.iter()
            .any(|isl| (isl.port, graph.guids()[isl.to.index()], isl.to_port) == (port.number, guid(far), far.number))
    }

    pub(crate) fn destinations(&self) -> Arc<Vec<Destination>> {
        self.inputs().destinations.clone()
    }

    pub(crate) fn routings(&self) -> u64 {
        self.routings
    }

    /// The routes that were last computed or inherited, or else empty ones.
    pub(crate) fn routes(&self) -> Arc<Routes> {
        self.last_routes().cloned().unwrap_or_default()
    }

    /// `None` until routes have been computed or inherited.
    pub(crate) fn path_sls(&self) -> Option<&PathSls> {
        self.last_routes().map(|routes| &routes.path_sls)
    }

    fn last_routes(&self) -> Option<&Arc<Routes>> {
        self.routed.as_ref().map(|routed| &routed.routes).or(self.inherited.as_ref())
    }

    pub(crate) fn is_layered(&self) -> bool {
        self.path_sls().is_some_and(PathSls::is_layered)
    }

    /// Makes the routes current if they differ only in the last hops of hosts that have come back or gone.
    fn follow_hosts(&mut self) {
        let current = self.inputs().clone();
        let Some(routed) =
            self.routed.as_mut().filter(|it| !self.has_failed && it.inputs.has_same_destinations(&current))
        else {
            return;
        };
        for port in current.changed_destinations(&routed.inputs) {
            for lid in port.lids.lids() {
                Arc::make_mut(&mut routed.routes).tables.set_port(port.switch, lid, port.egress);
            }
        }
        routed.inputs = current;
    }

    /// If routes are broken and ISLs are new too: the graph without the new ISLs, if that is connected. A repair is
    /// quick, while balancing over a new ISL may take long.
    fn graph_for_repair(&self, model: &SubnetModel, graph: &SwitchGraph) -> Option<SwitchGraph> {
        let routed = &self.routed.as_ref().filter(|_| !self.has_failed)?.inputs.graph;
        if graph.has_isls_of(routed) {
            return None;
        }
        let topology = model.topology();
        let was_routed = |port: PortRef| routed.find(topology.node(port.node).guid()).is_some();
        let is_new = |port: PortRef| {
            let link =
                topology.peer(port).map(|far| (port, far)).filter(|&(_, far)| was_routed(port) && was_routed(far));
            link.is_some_and(|link| model.lowest_state(link) != PortState::Active) && !self.has_routed_isl(model, port)
        };
        let reduced = graph.clone().without(is_new);
        let tree = SpanningTree::new(&reduced, |_, _| true, &vec![false; reduced.switch_count()], &Default::default());
        (reduced != *graph && tree.component_count() == 1).then_some(reduced)
    }
}

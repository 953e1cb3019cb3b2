//! Plans the unicast routes: decides when the engines must run, on what, and keeps their result.
//!
//! The engines run elsewhere, and may take long. Until they end, `wanted_lfts.rs` patches the routes in force.

mod destinations;
mod inputs;
mod silent_switches;
#[cfg(test)]
mod tests;
mod wanted_lfts;

use std::collections::BTreeSet;
use std::sync::Arc;

use weft_fabric::{Lfts, PortRef, SwitchGraph};
use weft_mad::{Lid, LidRange, PortNum, PortState};
use weft_routing::multicast::SpanningTree;
use weft_routing::{Attempt, Destination, Engine, PathSls, Rebalancing, Routes};

use self::destinations::DestinationTracker;
pub(crate) use self::inputs::{RoutingInputs, RoutingJob};
use self::wanted_lfts::LftWrites;
pub(crate) use self::wanted_lfts::entries_in_force;
use super::TreePlan;
use super::lids::LidPlan;
use crate::Configuration;
use crate::sweep::model::SubnetModel;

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
    /// What the routes should be for, as of the last [`Self::update`].
    current: Option<Arc<RoutingInputs>>,
    /// `current` omits the new ISLs, so that broken routes are repaired first.
    omits_new_isls: bool,
    /// The last routing that succeeded.
    routed: Option<Routed>,
    /// How often `routed` has been computed.
    routings: u64,
    /// No engine could route the inputs of the last job. They then run again whatever the inputs, for a new verdict.
    has_failed: bool,
    generation: u64,
    follow_up: Option<FollowUp>,
    /// `current` is for the follow-up. Its generation is then the next one.
    is_following_up: bool,
    /// The LIDs that use the routes of another LID, until the engines have given them their own.
    borrowed: BTreeSet<LidRange>,
    writes: LftWrites,
}

/// A routing that does not start from what the switches hold. It may take long and change much, so it waits until
/// broken routes have been repaired.
#[derive(Clone, Debug)]
enum FollowUp {
    /// Ignores all earlier routes.
    Afresh,
    /// Starts from routes that were only partly written when a repair replaced them, or their balance would be lost.
    Resume(Routed),
}

#[derive(Clone, Debug)]
struct Routed {
    inputs: Arc<RoutingInputs>,
    routes: Arc<Routes>,
    engine: Engine,
}

impl RoutePlan {
    pub(crate) fn start_afresh(&mut self) {
        self.destination_tracker = DestinationTracker::default();
        self.generation += u64::from(self.is_following_up);
        self.follow_up = Some(FollowUp::Afresh);
    }

    /// Works out what the routes should be for. A host that only comes back or goes needs no routing.
    pub(crate) fn update(
        &mut self,
        model: &SubnetModel,
        lids: &LidPlan,
        configuration: &Configuration,
        RoutableLinks { graph, vl_count, has_new_isl }: RoutableLinks,
    ) -> Arc<RoutingInputs> {
        self.follow_up
            .take_if(|it| matches!(it, FollowUp::Resume(routed) if routed.inputs.configured != configuration.routing));
        let needs_repair = || {
            let has_lost_isl = |routed: &Routed| !graph.has_isls_of(&routed.inputs.graph);
            !self.has_failed && (self.are_routes_broken() || self.routed.as_ref().is_some_and(has_lost_isl))
        };
        self.is_following_up = self.follow_up.is_some() && !needs_repair();
        let for_repair = if has_new_isl { self.graph_for_repair(model, &graph) } else { None };
        self.omits_new_isls = for_repair.is_some();
        let graph = for_repair.map_or(graph, Arc::new);
        let destinations = self.destination_tracker.destinations(model, lids, &graph);
        let highest = destinations.last().map(|destination| destination.lids.last()).unwrap_or_default();
        // Lowering LinearFDBTop would cost a write to every switch, and gain nothing.
        let last = self.routed.as_ref().map(|routed| &routed.inputs);
        let former_top = last.map_or_else(|| lowest_running_top(model), |last| last.top).max(model.lfts().top());
        let mut inputs = RoutingInputs {
            top: highest.max(former_top.min(lids.limit())),
            dead_ends: self.destination_tracker.dead_ends(model, &graph),
            graph,
            vl_count,
            destinations,
            configured: configuration.routing.clone(),
            options: configuration.routing.with_roots_on(model.topology()),
            rebalancing: Rebalancing::Allowed,
            generation: self.generation + u64::from(self.is_following_up),
        };
        // The routes found at the start of a term carry traffic, so rebalancing waits until a switch or ISL changes.
        let is_as_found =
            |last: &Arc<RoutingInputs>| last.rebalancing == Rebalancing::Deferred && last.has_same_graph(&inputs);
        if (self.is_afresh() || last.is_none_or(is_as_found)) && !has_new_isl {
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

    /// Whether the engines have to run.
    pub(crate) fn is_outdated(&self) -> bool {
        !self.routed.as_ref().zip(self.current.as_ref()).is_some_and(|(it, current)| Arc::ptr_eq(&it.inputs, current))
    }

    /// Whether other routes are on their way.
    pub(crate) fn awaits_routes(&self) -> bool {
        (self.is_outdated() || self.omits_new_isls || self.follow_up.is_some()) && !self.has_failed
    }

    pub(crate) fn has_failed(&self) -> bool {
        self.has_failed
    }

    /// Whether the engines have given a result in this term. Until then the SA could not answer.
    pub(crate) fn is_decided(&self) -> bool {
        self.routed.is_some() || self.has_failed
    }

    /// The routing to run now, if any.
    pub(crate) fn next_job(&self, model: &SubnetModel, trees: &TreePlan) -> Option<RoutingJob> {
        let inputs = self.inputs().clone();
        // The engines start from what the switches hold, so a new host lets the last routes be written first.
        let is_writing = self.routed.as_ref().is_some_and(|it| it.inputs.has_same_basis(&inputs)) && !self.is_written();
        if !self.is_outdated() || is_writing {
            return None;
        }
        Some(RoutingJob { previous: Arc::new(self.previous(&inputs, model, trees)), inputs })
    }

    /// Takes the result of a job whose inputs have the same basis as the current ones. `graph` has all ISLs.
    pub(crate) fn accept(&mut self, inputs: Arc<RoutingInputs>, attempts: &[Attempt], graph: &SwitchGraph) {
        let result = attempts.last().and_then(|attempt| Some((attempt.outcome.routes()?, attempt.engine)));
        self.has_failed = result.is_none();
        let Some((routes, engine)) = result else { return };
        if std::mem::take(&mut self.is_following_up) {
            self.follow_up = None;
            self.generation += 1;
        } else if self.follow_up.is_none() && self.is_rebalancing() {
            self.follow_up = self.routed.clone().map(FollowUp::Resume);
        }
        let routed = Routed { inputs, routes: Arc::new(routes.clone()), engine };
        self.writes.note_routing(self.routed.as_ref(), &routed, graph);
        self.borrowed.retain(|lids| routed.inputs.destinations.binary_search_by_key(lids, |it| it.lids).is_err());
        self.routed = Some(routed);
        self.routings += 1;
        self.follow_hosts();
    }

    /// Notes that LFT blocks have been read. Routes that were computed without those blocks would overwrite them.
    pub(crate) fn note_reading(&mut self) {
        if self.routed.as_ref().is_none_or(|routed| routed.inputs.rebalancing == Rebalancing::Deferred) {
            self.generation += 1;
            let generation = self.inputs().generation + 1;
            self.current = Some(Arc::new(RoutingInputs { generation, ..(**self.inputs()).clone() }));
        }
    }

    /// Whether a job with these inputs is still of use.
    pub(crate) fn wants_job(&self, inputs: &RoutingInputs) -> bool {
        self.is_outdated() && inputs.has_same_basis(self.inputs())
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

    /// The routes that were last computed. Empty before the first routing.
    pub(crate) fn routes(&self) -> Arc<Routes> {
        self.routed.as_ref().map(|routed| routed.routes.clone()).unwrap_or_default()
    }

    /// `None` before the first routing.
    pub(crate) fn path_sls(&self) -> Option<&PathSls> {
        self.routed.as_ref().map(|routed| &routed.routes.path_sls)
    }

    pub(crate) fn is_layered(&self) -> bool {
        self.path_sls().is_some_and(PathSls::is_layered)
    }

    fn is_afresh(&self) -> bool {
        self.is_following_up && matches!(self.follow_up, Some(FollowUp::Afresh))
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

    /// The routes that the engine starts from: the switches' LFTs, unless the operator has changed the routing options.
    fn previous(&self, inputs: &RoutingInputs, model: &SubnetModel, trees: &TreePlan) -> Routes {
        if let Some(FollowUp::Resume(interrupted)) = self.follow_up.as_ref().filter(|_| self.is_following_up) {
            let tables = interrupted.routes.tables.reshaped(&inputs.graph, inputs.top);
            return Routes { tables, ..Routes::clone(&interrupted.routes) };
        }
        let mut tables = model.lfts().clone();
        let no_routes = vec![PortNum::NONE; tables.guids().len()];
        for lid in self.borrowed.iter().flat_map(|lids| lids.lids()).filter(|&lid| lid <= model.lfts().top()) {
            tables.set_column(lid, &no_routes);
        }
        let Some(Routed { inputs: last, routes, engine }) = self.routed.as_ref().filter(|_| !self.is_afresh()) else {
            let tables = if self.is_afresh() { Lfts::default() } else { tables };
            return Routes { tables, tree: trees.tree_as_found(&inputs.graph), ..Routes::default() };
        };
        if last.options.engines != inputs.options.engines
            || !last.configured.is_equivalent_for(&inputs.configured, *engine)
        {
            Routes { tree: routes.tree.clone(), ..Routes::default() }
        } else {
            let history = routes.history.clone().filter(|_| last.generation == inputs.generation);
            Routes { tables, history, ..Routes::clone(routes) }
        }
    }
}

/// The lowest LinearFDBTop among the running switches, so that one wild value does not enlarge every LFT.
fn lowest_running_top(model: &SubnetModel) -> Lid {
    let running = model.topology().switches().filter(|&(switch, _)| model.is_running(switch));
    running.map(|(_, switch)| switch.switch_info.linear_fdb_top()).min().unwrap_or_default()
}

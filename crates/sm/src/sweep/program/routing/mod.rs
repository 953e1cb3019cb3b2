//! Runs the configured routing engines when their inputs change, and keeps the resulting routes.

mod destinations;
mod inputs;
mod verdict;

use std::sync::Arc;

use weft_fabric::Lfts;
use weft_mad::Lid;
use weft_routing::{Attempt, Engine, Options, Rebalancing, Routes};

use self::destinations::DestinationTracker;
pub(crate) use self::inputs::{RoutingInputs, RoutingJob};
use self::verdict::VerdictLog;
pub(crate) use self::verdict::verdict_of;
use crate::lids::LidManager;
use crate::sweep::model::SubnetModel;
use crate::sweep::smp_client::SmpClient;
use crate::{Configuration, Runtime};

#[derive(Debug, Default)]
pub(crate) struct Router {
    destination_tracker: DestinationTracker,
    /// The last routing that succeeded.
    last: Option<(Arc<RoutingInputs>, Arc<Routes>, Engine)>,
    /// The inputs that were last given to the engines, whether or not any engine could route them.
    latest: Option<Arc<RoutingInputs>>,
    /// How often `last` has been computed.
    routings: u64,
    /// The routing that ran while the ports were being written.
    early_result: Option<(RoutingJob, Vec<Attempt>)>,
    is_outdated: bool,
    /// The switches hold routes that the last routing has not seen.
    has_read_more_blocks: bool,
    ignores_existing_routes: bool,
    verdict_log: VerdictLog,
}

impl Router {
    /// Ignores the routes on the fabric. They are of no use to a master that reassigns all LIDs.
    pub(crate) fn starting_afresh() -> Self {
        Self { ignores_existing_routes: true, ..Self::default() }
    }

    /// `vl_count` is the number of VLs that every ISL has.
    pub(crate) fn inputs(
        &mut self,
        model: &mut SubnetModel,
        lids: &LidManager,
        configuration: &Configuration,
        limit: Lid,
        vl_count: u8,
    ) -> Arc<RoutingInputs> {
        let graph = model.routed_graph();
        let destinations = self.destination_tracker.destinations(model, lids, &graph, limit);
        let dead_ends = self.destination_tracker.dead_ends(model, &graph);
        let highest = destinations.last().map(|destination| destination.lids.last()).unwrap_or_default();
        // Lowering LinearFDBTop would cost a write to every switch, and gain nothing.
        let last = self.last.as_ref().map(|(inputs, ..)| inputs);
        let former_top = last.map_or_else(|| lowest_running_top(model), |last| last.top).max(model.tables.lfts.top());
        let top = highest.max(former_top.min(limit));
        let options = configuration.routing.with_roots_on(&model.topology);
        let configured = configuration.routing.clone();
        let rebalancing = Rebalancing::Allowed;
        self.with_rebalancing(
            RoutingInputs { graph, top, vl_count, destinations, dead_ends, configured, options, rebalancing },
            model,
        )
    }

    /// The routing that would follow a reload, if any. `vl_count` is `None` if the ISLs keep their VL count.
    pub(crate) fn job_after_reload(
        &self,
        model: &mut SubnetModel,
        configured: &Options,
        vl_count: Option<u8>,
    ) -> Option<RoutingJob> {
        let latest = self.latest.as_deref()?;
        let options = configured.with_roots_on(&model.topology);
        let vl_count = vl_count.unwrap_or(latest.vl_count);
        let inputs = self.with_rebalancing(
            RoutingInputs { configured: configured.clone(), options, vl_count, ..latest.clone() },
            model,
        );
        (!inputs.has_same_destinations(latest)).then(|| self.job(&inputs, model))
    }

    /// Defers rebalancing until a switch or ISL changes, because the routes found at the start of a term carry traffic.
    fn with_rebalancing(&self, inputs: RoutingInputs, model: &mut SubnetModel) -> Arc<RoutingInputs> {
        let is_as_found =
            |last: &Arc<RoutingInputs>| last.rebalancing == Rebalancing::Deferred && last.has_same_graph(&inputs);
        let is_deferred = self.last.as_ref().is_none_or(|(last, ..)| is_as_found(last)) && !model.has_new_isl();
        Arc::new(RoutingInputs {
            rebalancing: if is_deferred { Rebalancing::Deferred } else { Rebalancing::Allowed },
            ..inputs
        })
    }

    /// Notes that LFT blocks have been read. Routes that were computed without those blocks would overwrite them.
    pub(crate) fn note_reading(&mut self) {
        self.has_read_more_blocks |=
            self.last.as_ref().is_some_and(|(inputs, ..)| inputs.rebalancing == Rebalancing::Deferred);
    }

    /// `None` if no engine can route the fabric.
    pub(crate) async fn route(
        &mut self,
        client: &SmpClient<'_, impl Runtime>,
        inputs: &Arc<RoutingInputs>,
        model: &SubnetModel,
    ) -> Option<(Lfts, Engine)> {
        self.is_outdated |= self.has_read_more_blocks;
        self.latest = Some(inputs.clone());
        match &mut self.last {
            Some((routed, ..)) if !self.is_outdated && routed == inputs => *routed = inputs.clone(),
            Some((routed, routes, _)) if !self.is_outdated && routed.has_same_destinations(inputs) => {
                let tables = &mut Arc::make_mut(routes).tables;
                for port in inputs.changed_destinations(routed) {
                    for lid in port.lids.lids() {
                        tables.set_port(port.switch, lid, port.egress);
                    }
                }
                *routed = inputs.clone();
            }
            _ => {
                self.is_outdated = true;
                let job = self.job(inputs, model);
                let attempts = match self.early_result.take().filter(|(foreseen, _)| *foreseen == job) {
                    Some((_, attempts)) => attempts,
                    None => client.compute(move |progress| job.run(progress)).await,
                };
                let verdict = self.verdict_log.update(&inputs.options.engines, &attempts);
                client.runtime().control(|control, _| control.note_routing(verdict));
                let attempt = attempts.last()?;
                self.last = Some((inputs.clone(), Arc::new(attempt.outcome.routes()?.clone()), attempt.engine));
                self.is_outdated = false;
                self.has_read_more_blocks = false;
                self.routings += 1;
            }
        }
        self.last.as_ref().map(|(_, routes, engine)| (routes.tables.clone(), *engine))
    }

    pub(crate) fn job(&self, inputs: &Arc<RoutingInputs>, model: &SubnetModel) -> RoutingJob {
        RoutingJob { inputs: inputs.clone(), previous: Arc::new(self.previous(inputs, model)) }
    }

    /// Stores the result of early routing. The next routing uses it if its job is the same.
    pub(crate) fn note_early_result(&mut self, job: RoutingJob, attempts: Vec<Attempt>) {
        self.early_result = Some((job, attempts));
    }

    /// Whether no routes have been made or tried yet.
    pub(crate) fn is_fresh(&self) -> bool {
        self.last.is_none() && !self.is_outdated
    }

    pub(crate) fn routings(&self) -> u64 {
        self.routings
    }

    /// The routes that the engine starts from: the switches' LFTs, unless the operator has changed the routing options.
    fn previous(&self, inputs: &RoutingInputs, model: &SubnetModel) -> Routes {
        let tables = model.tables.lfts.clone();
        let mfts = &model.tables.mfts;
        let Some((routed, routes, engine)) = &self.last else {
            let mut tree = mfts.spanning_tree.clone().unwrap_or_default();
            if let Some(found) = mfts.contents.largest_tree() {
                tree = tree.with_isls_of(&inputs.graph, found);
            }
            return Routes {
                tables: if self.ignores_existing_routes { Default::default() } else { tables },
                tree,
                ..Routes::default()
            };
        };
        if routed.options.engines != inputs.options.engines
            || !routed.configured.is_equivalent_for(&inputs.configured, *engine)
        {
            Routes { tree: routes.tree.clone(), ..Routes::default() }
        } else {
            let basis = if self.has_read_more_blocks { None } else { routes.history.clone() };
            Routes { tables, history: basis, ..Routes::clone(routes) }
        }
    }

    /// The routes that were last computed. Empty before the first routing.
    pub(crate) fn routes(&self) -> Arc<Routes> {
        self.last.as_ref().map(|(_, routes, _)| routes.clone()).unwrap_or_default()
    }
}

/// The lowest LinearFDBTop among the running switches, so that one wild value does not enlarge every LFT.
fn lowest_running_top(model: &SubnetModel) -> Lid {
    let running = model.topology.switches().filter(|&(switch, _)| model.is_running(switch));
    running.map(|(_, switch)| switch.switch_info.linear_fdb_top()).min().unwrap_or_default()
}

//! Puts the routing problem to the configured engines.

mod destinations;
mod verdict;
mod inputs;

use std::sync::Arc;

use weft_fabric::ForwardingTables;
use weft_mad::Lid;
use weft_routing::{Attempt, Engine, Options, Rebalancing, Routes};

use self::destinations::Attachments;
use self::verdict::Explanation;
pub use self::verdict::verdict_of;
pub use self::inputs::{Inputs, Job};
use crate::lids::LidManager;
use crate::sweep::model::Known;
use crate::sweep::smp_client::Wire;
use crate::{Configuration, Host};

#[derive(Debug, Default)]
pub struct Router {
    attachments: Attachments,
    last: Option<(Arc<Inputs>, Arc<Routes>, Engine)>,
    /// The last that were put to the engines, whether or not any could route them.
    latest: Option<Arc<Inputs>>,
    /// How often `last` has been computed.
    routings: u64,
    /// What was computed while the ports were written.
    head_start: Option<(Job, Vec<Attempt>)>,
    is_outdated: bool,
    /// The switches hold routes that the last routing has not seen.
    has_found_more: bool,
    ignores_found: bool,
    explanation: Explanation,
}

impl Router {
    /// The routes on the fabric are of no use to a master that gives out all LIDs anew.
    pub fn starting_afresh() -> Self {
        Self { ignores_found: true, ..Self::default() }
    }

    /// `lanes` is how many every trunk has.
    pub fn inputs(
        &mut self,
        known: &mut Known,
        lids: &LidManager,
        configuration: &Configuration,
        limit: Lid,
        lanes: u8,
    ) -> Arc<Inputs> {
        let graph = known.routed_graph();
        let destinations = self.attachments.destinations(known, lids, &graph, limit);
        let dead_ends = self.attachments.dead_ends(known, &graph);
        let highest = destinations.last().map(|destination| destination.lids.last()).unwrap_or_default();
        // Lowering the top would cost a write to every switch, and gain nothing.
        let last = self.last.as_ref().map(|(inputs, ..)| inputs);
        let former_top = last.map_or_else(|| found_top(known), |last| last.top).max(known.tables.contents.top());
        let top = highest.max(former_top.min(limit));
        let options = configuration.routing.with_roots_on(&known.topology);
        let named = configuration.routing.clone();
        let rebalancing = Rebalancing::Allowed;
        self.with_rebalancing(Inputs { graph, top, lanes, destinations, dead_ends, named, options, rebalancing }, known)
    }

    /// The routing that would follow a reload, if any. `lanes` is `None` if the trunks keep theirs.
    pub fn job_after_reload(&self, known: &mut Known, named: &Options, lanes: Option<u8>) -> Option<Job> {
        let latest = self.latest.as_deref()?;
        let (options, lanes) = (named.with_roots_on(&known.topology), lanes.unwrap_or(latest.lanes));
        let inputs = self.with_rebalancing(Inputs { named: named.clone(), options, lanes, ..latest.clone() }, known);
        (!inputs.has_ports_of(latest)).then(|| self.job(&inputs, known))
    }

    /// The routes that a term begins with carry traffic, so they stay until the switches or trunks change.
    fn with_rebalancing(&self, inputs: Inputs, known: &mut Known) -> Arc<Inputs> {
        let is_as_found = |last: &Arc<Inputs>| last.rebalancing == Rebalancing::Deferred && last.has_shape_of(&inputs);
        let is_deferred = self.last.as_ref().is_none_or(|(last, ..)| is_as_found(last)) && !known.has_new_trunk();
        Arc::new(Inputs {
            rebalancing: if is_deferred { Rebalancing::Deferred } else { Rebalancing::Allowed },
            ..inputs
        })
    }

    /// Blocks have been read from the switches. Routes that were made without them would replace what they hold.
    pub fn note_reading(&mut self) {
        self.has_found_more |=
            self.last.as_ref().is_some_and(|(inputs, ..)| inputs.rebalancing == Rebalancing::Deferred);
    }

    /// `None` if no engine can route the fabric.
    pub async fn tables(
        &mut self,
        wire: &Wire<'_, impl Host>,
        inputs: &Arc<Inputs>,
        known: &Known,
    ) -> Option<(ForwardingTables, Engine)> {
        self.is_outdated |= self.has_found_more;
        self.latest = Some(inputs.clone());
        match &mut self.last {
            Some((routed, ..)) if !self.is_outdated && routed == inputs => *routed = inputs.clone(),
            Some((routed, routes, _)) if !self.is_outdated && routed.has_ports_of(inputs) => {
                let tables = &mut Arc::make_mut(routes).tables;
                for port in inputs.new_exits(routed) {
                    port.lids.lids().for_each(|lid| tables.set_port(port.switch, lid, port.exit));
                }
                *routed = inputs.clone();
            }
            _ => {
                self.is_outdated = true;
                let job = self.job(inputs, known);
                let attempts = match self.head_start.take().filter(|(foreseen, _)| *foreseen == job) {
                    Some((_, attempts)) => attempts,
                    None => wire.compute(move |progress| job.run(progress)).await,
                };
                let verdict = self.explanation.update(&inputs.options.engines, &attempts);
                wire.host().control(|control, _| control.note_routing(verdict));
                let attempt = attempts.last()?;
                self.last = Some((inputs.clone(), Arc::new(attempt.outcome.routes()?.clone()), attempt.engine));
                (self.is_outdated, self.has_found_more) = (false, false);
                self.routings += 1;
            }
        }
        self.last.as_ref().map(|(_, routes, engine)| (routes.tables.clone(), *engine))
    }

    pub fn job(&self, inputs: &Arc<Inputs>, known: &Known) -> Job {
        Job { inputs: inputs.clone(), previous: Arc::new(self.previous(inputs, known)) }
    }

    /// The next routing uses the attempts, if its job is the same.
    pub fn note_head_start(&mut self, job: Job, attempts: Vec<Attempt>) {
        self.head_start = Some((job, attempts));
    }

    /// Whether no routes have been made or tried yet.
    pub fn is_fresh(&self) -> bool {
        self.last.is_none() && !self.is_outdated
    }

    pub fn routings(&self) -> u64 {
        self.routings
    }

    /// What the engine starts from: the switches' tables, unless the administrator has asked for other routes.
    fn previous(&self, inputs: &Inputs, known: &Known) -> Routes {
        let (tables, multicast) = (known.tables.contents.clone(), &known.tables.multicast);
        let Some((routed, routes, engine)) = &self.last else {
            let mut tree = multicast.spanning_tree.clone().unwrap_or_default();
            if let Some(found) = multicast.contents.largest_tree() {
                tree = tree.with_trunks_of(&inputs.graph, found);
            }
            return Routes {
                tables: if self.ignores_found { Default::default() } else { tables },
                tree,
                ..Routes::default()
            };
        };
        if routed.options.engines != inputs.options.engines || !routed.named.agree_for(&inputs.named, *engine) {
            Routes { tree: routes.tree.clone(), ..Routes::default() }
        } else {
            Routes { tables, basis: routes.basis.clone().filter(|_| !self.has_found_more), ..Routes::clone(routes) }
        }
    }

    /// The last that were planned. Empty before the first.
    pub fn routes(&self) -> Arc<Routes> {
        self.last.as_ref().map(|(_, routes, _)| routes.clone()).unwrap_or_default()
    }
}

/// The lowest among the running switches, so that one with a wild top does not enlarge every table.
fn found_top(known: &Known) -> Lid {
    let running = known.topology.switches().filter(|&(switch, _)| known.is_running(switch));
    running.map(|(_, switch)| switch.switch_info.linear_fdb_top()).min().unwrap_or_default()
}

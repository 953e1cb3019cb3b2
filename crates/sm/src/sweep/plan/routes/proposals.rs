//! Decides which job is due, what it starts from, and whether its result is taken.
//!
//! A job for changed inputs comes first. Any other job waits until the last routes are written.

use std::sync::Arc;

use weft_fabric::{Lfts, SwitchGraph};
use weft_mad::PortNum;
use weft_routing::{Engine, Routes};

use super::job::{Held, JobTerms, Proposal, Purpose, RoutingJob, allows_steps};
use super::{RoutePlan, Routed, RoutingInputs, entries_in_force};
use crate::Risk;
use crate::sweep::model::SubnetModel;
use crate::sweep::plan::TreePlan;

/// The fabric as the switches have it.
#[derive(Clone, Copy)]
pub(crate) struct InForce<'a> {
    pub model: &'a SubnetModel,
    /// All ISLs, also the excluded ones.
    pub graph: &'a Arc<SwitchGraph>,
    pub trees: &'a TreePlan,
}

/// What has become of a proposal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Decision {
    Accepted,
    /// The change would harm traffic more than its purpose allows.
    TooRisky,
    /// No engine could route, or a review has proposed nothing.
    NoRoutes,
}

impl RoutePlan {
    /// Asks for fresh routes, provided that the way to them is no worse than `tolerated`.
    pub(crate) fn request_reroute(&mut self, tolerated: Risk) {
        self.destination_tracker = Default::default();
        self.reroute = self.reroute.max(Some(tolerated));
    }

    /// The job that changed inputs call for, if it can start now.
    pub(crate) fn next_job(&mut self, in_force: InForce<'_>) -> Option<RoutingJob> {
        let inputs = self.inputs().clone();
        // The engines start from what the switches hold, so a change that can wait lets the last routes be written.
        let has_same_basis = self.routed.as_ref().is_some_and(|it| it.inputs.has_same_basis(&inputs));
        let can_wait = has_same_basis || self.has_steps() && self.are_routes_usable();
        if !self.is_outdated() || can_wait && !self.is_written() {
            return None;
        }
        let working = self.routed.as_ref().filter(|routed| {
            routed.inputs.graph.guids() == inputs.graph.guids() && self.do_routes_in_force_work(in_force.graph)
        });
        let purpose = match working {
            _ if self.reroute.is_some() && (self.routed.is_none() || self.has_failed) => Purpose::Reroute,
            Some(routed) if routed.is_reconfigured_by(&inputs) => Purpose::Reconfigure,
            Some(routed) if !inputs.graph.has_isls_of(&routed.inputs.graph) => Purpose::Exclude,
            _ => Purpose::Repair,
        };
        let wants_steps = working.is_some() && purpose != Purpose::Repair;
        Some(self.job(purpose, in_force, wants_steps))
    }

    /// The change to working routes that is due, if any.
    pub(crate) fn next_change(&mut self, in_force: InForce<'_>) -> Option<RoutingJob> {
        let routed = self.routed.as_ref().filter(|_| self.is_at_rest())?;
        let purpose = match () {
            () if self.reroute.is_some() => Purpose::Reroute,
            () if routed.allows_steps() && !can_write_steps(in_force.model) => return None,
            () if self.interrupted.is_some() => Purpose::Resume,
            () if routed.routes.has_idle_isls() && !self.has_declined_rebalancing => Purpose::Rebalance,
            () => return None,
        };
        Some(self.job(purpose, in_force, true))
    }

    pub(crate) fn is_review_due(&self, model: &SubnetModel) -> bool {
        let is_due = |routed: &Routed| routed.routes.is_review_due();
        self.is_at_rest() && self.routed.as_ref().is_some_and(is_due) && can_write_steps(model)
    }

    /// Only the routes of `auto` are replaced after a review, and only if `may_replace`.
    pub(crate) fn review(&mut self, in_force: InForce<'_>, may_replace: bool) -> RoutingJob {
        let is_auto = self.routed.as_ref().is_some_and(|routed| routed.engine == Engine::Auto);
        self.job(Purpose::Review, in_force, may_replace && is_auto)
    }

    /// Whether a job is still of use. Only a review makes way for a new host, which otherwise borrows routes.
    /// `graph` has all ISLs.
    pub(crate) fn wants_job(&self, JobTerms { purpose, inputs, has_steps }: &JobTerms, graph: &SwitchGraph) -> bool {
        match purpose {
            // An excluded ISL has failed under its routes, and the repair must not wait for steps.
            _ if *has_steps && !self.do_routes_in_force_work(graph) => false,
            Purpose::Review => !self.is_outdated() && self.reroute.is_none(),
            _ => inputs.has_same_basis(self.inputs()) && (self.is_outdated() || !purpose.follows_inputs()),
        }
    }

    /// Takes the result of a job that is still wanted. `graph` has all ISLs.
    pub(crate) fn decide(&mut self, proposal: &mut Proposal, graph: &SwitchGraph) -> Decision {
        let purpose = proposal.purpose;
        let tolerated = if self.do_routes_in_force_work(graph) { self.tolerated(proposal) } else { Risk::PacketLoss };
        let decision = match proposal.routes() {
            None => Decision::NoRoutes,
            Some(_) if proposal.risk > tolerated => Decision::TooRisky,
            Some(_) => Decision::Accepted,
        };
        if purpose.follows_inputs() || self.has_failed || self.routed.is_none() {
            self.has_failed = decision == Decision::NoRoutes;
        }
        match purpose {
            Purpose::Reroute if !self.has_failed => self.reroute = None,
            Purpose::Resume => self.interrupted = None,
            Purpose::Rebalance => self.has_declined_rebalancing = decision != Decision::Accepted,
            _ => {}
        }
        if decision == Decision::Accepted {
            self.accept(proposal, tolerated, graph);
        } else if let Some(routed) = &mut self.routed {
            match purpose {
                Purpose::Review => Arc::make_mut(&mut routed.routes).note_review(proposal.comparison),
                // The routes stay a mix of two sets, which may be worse than either.
                Purpose::Resume => Arc::make_mut(&mut routed.routes).request_review(),
                _ => {}
            }
        }
        decision
    }

    fn accept(&mut self, proposal: &mut Proposal, tolerated: Risk, graph: &SwitchGraph) {
        let Some((routes, attempt)) = proposal.routes().zip(proposal.attempts.last()) else { return };
        let inputs = proposal.inputs.clone();
        let Proposal { purpose, .. } = *proposal;
        let routed = Routed { inputs, routes: Arc::new(routes.clone()), engine: attempt.engine, purpose, tolerated };
        if !purpose.follows_inputs() {
            self.interrupted = None;
        } else if self.interrupted.is_none() && self.is_rebalancing() {
            // The new routes complete an earlier repair or exclusion by themselves.
            let is_unfinished = |it: &Routed| !matches!(it.purpose, Purpose::Repair | Purpose::Exclude);
            let has_same_options = |it: &Routed| it.inputs.configured == routed.inputs.configured;
            self.interrupted = self.routed.clone().filter(is_unfinished).filter(has_same_options);
        }
        self.has_declined_rebalancing &=
            self.routed.as_ref().is_some_and(|it| it.inputs.has_same_graph(&routed.inputs));
        let do_routes_work = self.do_routes_in_force_work(graph);
        let former = self.routed.as_ref().filter(|_| do_routes_work);
        self.writes.note_routing(former, &routed, proposal.steps.take());
        self.borrowed.retain(|lids| routed.inputs.destinations.binary_search_by_key(lids, |it| it.lids).is_err());
        self.routed = Some(routed);
        self.inherited = None;
        self.routings += 1;
        self.follow_hosts();
    }

    /// The most harm that may be done on the way to the proposed routes.
    fn tolerated(&self, proposal: &Proposal) -> Risk {
        let could_have_steps =
            self.routed.as_ref().is_some_and(Routed::allows_steps) && proposal.routes().is_some_and(allows_steps);
        let unasked = if could_have_steps { Risk::None } else { Risk::CreditLoop };
        match proposal.purpose {
            Purpose::Repair => Risk::CreditLoop,
            Purpose::Exclude | Purpose::Reconfigure if self.refuses_lossy_exclusion => Risk::CreditLoop,
            Purpose::Exclude | Purpose::Reconfigure => Risk::PacketLoss,
            Purpose::Reroute => self.reroute.unwrap_or(unasked),
            Purpose::Resume => self.interrupted.as_ref().map_or(unasked, |it| it.tolerated.max(unasked)),
            Purpose::Rebalance => unasked,
            Purpose::Review => Risk::None,
        }
    }

    /// Whether the switches hold routes that fit the present inputs.
    fn is_at_rest(&self) -> bool {
        !self.is_outdated() && !self.omits_new_isls && self.is_written()
    }

    fn job(&mut self, purpose: Purpose, in_force: InForce<'_>, wants_steps: bool) -> RoutingJob {
        let InForce { model, graph, trees } = in_force;
        let can_have_steps = self.routed.as_ref().is_some_and(Routed::allows_steps) && can_plan_steps(model);
        let held = (wants_steps && can_have_steps).then(|| {
            let mut tables = self.for_engines(entries_in_force(model));
            self.patch_hosts(&mut tables);
            Held { graph: graph.clone(), tables, tree: trees.spanning_tree() }
        });
        RoutingJob {
            purpose,
            inputs: self.inputs().clone(),
            previous: Arc::new(self.previous(purpose, in_force)),
            held,
        }
    }

    fn for_engines(&self, tables: Lfts) -> Lfts {
        self.virtual_lids.removed_from(tables.reshaped(&self.inputs().graph, self.inputs().top))
    }

    /// The routes that the engine starts from: the switches' LFTs, unless fresh routes are wanted.
    fn previous(&self, purpose: Purpose, InForce { model, trees, .. }: InForce<'_>) -> Routes {
        let inputs = self.inputs();
        let mut tables = self.for_engines(model.lfts().clone());
        let no_routes = vec![PortNum::NONE; tables.guids().len()];
        for lid in self.borrowed.iter().flat_map(|lids| lids.lids()).filter(|&lid| lid <= inputs.top) {
            tables.set_column(lid, &no_routes);
        }
        let as_found = |tables| Routes { tables, tree: trees.tree_as_found(&inputs.graph), ..Routes::default() };
        match (purpose, &self.routed, &self.interrupted) {
            (Purpose::Reroute, ..) => as_found(Lfts::default()),
            (_, None, _) => as_found(tables),
            (Purpose::Resume, _, Some(Routed { routes, .. })) | (Purpose::Review, Some(Routed { routes, .. }), _) => {
                Routes { tables: routes.tables.reshaped(&inputs.graph, inputs.top), ..Routes::clone(routes) }
            }
            (_, Some(routed), _) if routed.is_reconfigured_by(inputs) => {
                Routes { tree: routed.routes.tree.clone(), ..Routes::default() }
            }
            (_, Some(Routed { inputs: last, routes, .. }), _) => {
                let history = routes.history.clone().filter(|_| last.generation == inputs.generation);
                Routes { tables, history, ..Routes::clone(routes) }
            }
        }
    }
}

impl Routed {
    fn allows_steps(&self) -> bool {
        allows_steps(&self.routes)
    }

    /// Whether `inputs` have other engines, or other options for the engine in use.
    fn is_reconfigured_by(&self, inputs: &RoutingInputs) -> bool {
        self.inputs.options.engines != inputs.options.engines
            || !self.inputs.configured.is_equivalent_for(&inputs.configured, self.engine)
    }
}

/// Whether every switch can be written, and all entries that route are known. A new host's LID may still be above the
/// switches' tops.
fn can_plan_steps(model: &SubnetModel) -> bool {
    model.switches().all(|it| {
        let is_known = model.is_programmed(it) && model.unknown_routing_blocks(it).is_empty();
        model.is_managed(it) && (is_known || model.has_whole_lft(it))
    })
}

/// Whether every switch has an LFT that is known, and that can be written.
pub(crate) fn can_write_steps(model: &SubnetModel) -> bool {
    model.switches().all(|switch| model.is_managed(switch) && model.has_whole_lft(switch))
}

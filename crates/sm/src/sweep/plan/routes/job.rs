//! One run of the routing engines. If the routes in force still work, it also computes the steps to the new ones.

use std::sync::Arc;

use weft_fabric::{Lfts, SwitchGraph};
use weft_routing::multicast::SpanningTree;
use weft_routing::{
    Attempt, Comparison, Migration, MigrationSteps, PacketLoss, Problem, Progress, Rebalancing, Routes, plan, review,
};

use super::RoutingInputs;
use crate::Risk;

/// Why the engines run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// Routes are broken or missing.
    Repair,
    /// Routes have to leave ISLs that still work.
    Exclude,
    /// A reload has changed the engines or their options.
    Reconfigure,
    /// The operator has asked for fresh routes.
    Reroute,
    /// Goes on to the routes that were only partly written when other routes replaced them.
    Resume,
    /// Gives new and returned ISLs their share.
    Rebalance,
    /// Compares the routes with fresh ones.
    Review,
}

impl Purpose {
    /// Whether the job is for inputs that the last routes do not fit.
    pub(super) fn follows_inputs(self) -> bool {
        matches!(self, Self::Repair | Self::Exclude | Self::Reconfigure)
    }
}

/// What the steps start from.
#[derive(Debug)]
pub(super) struct Held {
    /// All ISLs, also the excluded ones.
    pub graph: Arc<SwitchGraph>,
    pub tables: Lfts,
    pub tree: SpanningTree,
}

#[derive(Debug)]
pub(crate) struct RoutingJob {
    pub purpose: Purpose,
    pub inputs: Arc<RoutingInputs>,
    pub(super) previous: Arc<Routes>,
    /// `None` if no steps are wanted, or none could be written.
    pub(super) held: Option<Held>,
}

/// What decides whether a running job is still of use.
pub(crate) struct JobTerms {
    pub purpose: Purpose,
    pub(super) inputs: Arc<RoutingInputs>,
    /// Whether the job also computes steps from the routes in force.
    pub(super) has_steps: bool,
}

/// The result of a job, which the plan accepts or declines.
#[derive(Debug)]
pub(crate) struct Proposal {
    pub purpose: Purpose,
    pub inputs: Arc<RoutingInputs>,
    /// Empty if a review proposes no other routes.
    pub attempts: Vec<Attempt>,
    /// Set by a review that finds the routes in use clearly worse.
    pub comparison: Option<Comparison>,
    /// The tables that the steps start from, and the steps. `None` if there are none.
    pub(super) steps: Option<(Lfts, MigrationSteps)>,
    pub risk: Risk,
}

impl RoutingJob {
    pub(crate) fn terms(&self) -> JobTerms {
        JobTerms { purpose: self.purpose, inputs: self.inputs.clone(), has_steps: self.held.is_some() }
    }

    pub(crate) fn run(self, progress: &Progress) -> Proposal {
        let Self { purpose, inputs, previous, held } = self;
        let RoutingInputs { ref graph, top, vl_count, ref options, rebalancing, .. } = *inputs;
        let rebalancing = if purpose.follows_inputs() { rebalancing } else { Rebalancing::Allowed };
        let destinations = &Vec::from_iter(inputs.destinations.iter().map(|&it| inputs.with_current_egress(it)));
        let problem =
            &Problem { graph, destinations, top, vl_count, previous: &previous, options, rebalancing, progress };
        let (attempts, comparison) = if purpose == Purpose::Review {
            let review = review(problem);
            (review.fresh.filter(|_| held.is_some()).unwrap_or_default(), review.comparison)
        } else {
            (plan(problem), None)
        };

        let planned = attempts.last().and_then(|attempt| attempt.outcome.routes());
        let migration = held.as_ref().zip(planned).and_then(|(Held { graph, tables, tree }, planned)| {
            Migration { graph, destinations, held: tables, held_tree: tree, planned, progress }.steps()
        });
        let risk = match migration.as_ref().map(|it| it.loss) {
            Some(PacketLoss::None) => Risk::None,
            Some(PacketLoss::Some) => Risk::PacketLoss,
            // Sound routes lack steps if the multicast tree in force is not theirs, as around a switch without an MFT.
            None if held.is_some() && planned.is_some_and(allows_steps) => Risk::PacketLoss,
            None => Risk::CreditLoop,
        };
        let steps = migration.map(|it| it.steps).filter(|steps| !steps.is_empty());
        Proposal { purpose, inputs, attempts, comparison, steps: held.map(|it| it.tables).zip(steps), risk }
    }
}

/// Steps exist only between routes that are free of credit loops on one VL.
pub(super) fn allows_steps(routes: &Routes) -> bool {
    routes.verified.get().is_some() && routes.path_sls.is_sl0_only()
}

impl Proposal {
    pub(super) fn routes(&self) -> Option<&Routes> {
        self.attempts.last()?.outcome.routes()
    }
}

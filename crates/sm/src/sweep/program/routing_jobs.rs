//! Runs the one routing job in the background, and reports what becomes of its result.

use std::time::Duration;

use tracing::{info, warn};
use weft_mad::Moment;

use super::Programmer;
use crate::sweep::plan::{Decision, InForce, JobTerms, Proposal, Purpose, RoutingJob};
use crate::sweep::smp_client::{Effect, Job, SweepIo};
use crate::sweep::state::SweepState;
use crate::{RerouteRefusal, Risk, RoutingVerdict};

/// A review waits this long after the last routing, so that a fabric that is still booting is reviewed only once.
const QUIET_TIME: Duration = Duration::from_secs(5);

pub(super) struct RunningJob {
    pub terms: JobTerms,
    pub job: Job<Proposal>,
}

impl Programmer {
    /// The job that is running in the background, if any.
    pub(crate) fn job(&mut self) -> Option<&mut Job<Proposal>> {
        self.job.as_mut().map(|running| &mut running.job)
    }

    /// Whether the sweep waits for a job. A review is not part of any sweep.
    pub(crate) fn is_routing(&self) -> bool {
        self.job.as_ref().is_some_and(|running| running.terms.purpose != Purpose::Review)
    }

    /// When the next review starts, unless something happens first.
    pub(crate) fn next_review(&self, state: &SweepState) -> Option<Moment> {
        (self.job.is_none() && self.plan.routes.is_review_due(state)).then(|| self.last_routing + QUIET_TIME)
    }

    pub(crate) fn start_review(&mut self, io: &impl SweepIo, state: &mut SweepState) {
        let graph = &state.switch_graph();
        let in_force = InForce { model: state, graph, trees: &self.plan.trees };
        let job = self.plan.routes.review(in_force, state.configuration.settings.auto_reroute);
        self.start(io, job);
    }

    /// Takes the result of a review that has ended. Returns whether there are other routes to write.
    pub(crate) fn finish_review(&mut self, io: &impl SweepIo, state: &mut SweepState) -> bool {
        let review = self.job.as_mut().filter(|running| running.terms.purpose == Purpose::Review);
        let Some(mut proposal) = review.and_then(|running| running.job.take_result()) else { return false };
        // A reload may have forbidden other routes since the review began.
        if !state.configuration.settings.auto_reroute {
            proposal.attempts.clear();
        }
        let is_accepted = self.finish(io, state, proposal) == Decision::Accepted;
        state.subnet_up_due |= is_accepted;
        self.publish(io, state);
        is_accepted
    }

    /// Cancels the job that is running, if there is one.
    pub(super) fn start(&mut self, io: &impl SweepIo, job: RoutingJob) {
        self.job = None;
        self.job = Some(RunningJob { terms: job.terms(), job: io.start_job(move |progress| job.run(progress)) });
    }

    pub(super) fn finish(&mut self, io: &impl SweepIo, state: &mut SweepState, mut proposal: Proposal) -> Decision {
        self.job = None;
        self.last_routing = state.now;
        let routes = &mut self.plan.routes;
        let decision = routes.decide(&mut proposal, &state.switch_graph());
        let Proposal { purpose, risk, comparison, .. } = proposal;
        if decision == Decision::Accepted || routes.has_failed() {
            let verdict = self.verdict_log.update(proposal.inputs.engines(), &proposal.attempts);
            io.notify(Effect::NoteRouting(RoutingVerdict { risk, ..verdict }));
        }
        if routes.has_failed() {
            self.failed_routings += 1;
            return decision;
        }
        // The steps are checked only against the spanning tree, and an inherited tree may cross an excluded ISL.
        if decision == Decision::Accepted && (routes.has_steps() || purpose == Purpose::Exclude) {
            self.plan.trees.replace_inherited_trees();
        }
        let refuse = |refusal: RerouteRefusal| {
            warn!("The routes stay: {refusal}");
            io.notify(Effect::NoteRerouteRefusal(refusal));
        };
        let is_fresh = matches!(purpose, Purpose::Reconfigure | Purpose::Reroute) && routes.routings() > 1;
        match (decision, purpose, comparison) {
            (Decision::Accepted, _, Some(comparison)) => {
                info!("Moving to fresh routes. Those in use have {comparison}")
            }
            (_, _, Some(comparison)) => info!("The routes stay, though fresh ones are better. They have {comparison}"),
            (Decision::Accepted, ..) if risk == Risk::PacketLoss || is_fresh && risk == Risk::CreditLoop => {
                warn!("Packets may be lost while the routes change");
            }
            (Decision::TooRisky, Purpose::Reroute, _) => refuse(RerouteRefusal::LosesPackets),
            (Decision::NoRoutes, Purpose::Reroute, _) => refuse(RerouteRefusal::Unroutable),
            (Decision::TooRisky, Purpose::Exclude | Purpose::Reconfigure, _) => self.has_refused_exclusion = true,
            (Decision::TooRisky, Purpose::Rebalance | Purpose::Resume, _) => {
                info!("The routes are not rebalanced, since packets could be lost on the way");
            }
            _ => {}
        }
        decision
    }
}

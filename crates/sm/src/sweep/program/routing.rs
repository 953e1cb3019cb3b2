//! The stages that run the routing engines, as a background job.

use std::time::Duration;

use weft_mad::LftBlock;

use super::{Outcome, Run, tables};
use crate::control::Phase;
use crate::dispatch::Failure;
use crate::sweep::plan::{Decision, InForce, RoutableLinks, expected_isl_vls};
use crate::sweep::smp_client::{Effect, SweepIo};
use crate::sweep::state::Task;

/// How long a pass waits for a job from its start. Going on without the result costs a new host a second set of writes.
const JOB_WAIT: Duration = Duration::from_millis(50);

impl<Io: SweepIo> Run<'_, Io> {
    /// Assumes that every port will take its new parameters. If one does not, [`Self::start_routing`] starts again.
    pub(super) async fn start_first_routing(&mut self) -> Outcome {
        // With inherited routes the ports come first: hosts get no answer until they are pointed at this SM.
        if self.programmer.plan.routes.can_answer() || self.programmer.job.is_some() || self.needs_writes_first() {
            return Outcome::DONE;
        }
        self.update_trees().await;
        self.update_inputs(expected_isl_vls(self.state, &self.configuration)).await;
        // After a failure the inputs are likely to change.
        let failures = &self.state.health.failures;
        if !failures.any_failed_in_this_pass() || failures.are_settled() {
            self.start_job();
        }
        Outcome::DONE
    }

    pub(super) async fn start_routing(&mut self) -> Outcome {
        let vl_count = self.programmer.plan.isl_vls.fewest(self.state, &self.state.work[Task::ComparePortInfo]);
        self.update_inputs(vl_count).await;
        if self.programmer.plan.routes.is_outdated() {
            self.io.notify(Effect::BeginPhase(Phase::Routing));
        }
        self.start_job();
        Outcome::DONE
    }

    pub(super) async fn await_routes(&mut self) -> Outcome {
        let Run { io, state, programmer, .. } = self;
        if !programmer.is_routing() {
            return Outcome::DONE;
        }
        let Some(job) = programmer.job() else { return Outcome::DONE };
        let Some(proposal) = io.await_job(job, JOB_WAIT).await else { return Outcome::DONE };
        let decision = programmer.finish(*io, state, proposal);
        if decision == Decision::TooRisky && programmer.has_refused_exclusion {
            return Outcome::AGAIN;
        }
        Outcome::retry_if(programmer.plan.routes.has_failed())
    }

    /// Starts the job for a change to routes that work. The pass that follows the job takes its result.
    pub(super) fn propose_routes(&mut self) -> Outcome {
        // The steps start from the tables in force, which may change until the failing nodes have had their retries.
        let may_change =
            !self.state.health.failures.are_settled() && (self.state.has_new_isl() || !self.is_ready_for_step());
        if self.programmer.is_routing() || may_change || self.writable_lfts().is_none() {
            return Outcome::DONE;
        }
        let Run { io, state, programmer, .. } = self;
        let graph = &state.switch_graph();
        let plan = &mut programmer.plan;
        if let Some(job) = plan.routes.next_change(InForce { model: state, graph, trees: &plan.trees }) {
            programmer.start(*io, job);
        }
        Outcome::DONE
    }

    /// Excludes the ISLs of the unmanaged switches that routes lead through, and ends that when they answer again.
    pub(super) fn avoid_silent_switches(&mut self) -> Outcome {
        let transit = self.programmer.plan.routes.silent_transit_switches(self.state);
        let has_changed = self.state.avoid_silent_switches(transit);
        if has_changed {
            self.programmer.lfts.hold_back();
        }
        if has_changed { Outcome::AGAIN } else { Outcome::DONE }
    }

    /// Whether a routed switch still needs its LID or our M_Key. Its tables are trusted only if they were read after it
    /// got its LID, and its traps cannot be repressed until it has our M_Key.
    fn needs_writes_first(&self) -> bool {
        let state = &*self.state;
        let mut routed =
            state.switches().filter(|it| state.topology().node(it.node).switch_info.top_in_force().is_some());
        routed.any(|switch| {
            self.programmer.plan.lids.of_port(state, switch).map(|lids| lids.base()) != Some(state.info(switch).lid())
                || state.has_foreign_m_key(switch)
        })
    }

    /// Updates what the routes should be for, and reads the unknown LFT blocks: that keeps the routes that are in use.
    async fn update_inputs(&mut self, vl_count: u8) {
        let Run { io, state, programmer, configuration } = self;
        let plan = &mut programmer.plan;
        let links = RoutableLinks { graph: state.routed_graph(), vl_count, has_new_isl: state.has_new_isl() };
        let inputs = plan.routes.update(state, &plan.lids, configuration, links);
        state.model.reshape_lfts(&inputs.graph, plan.routes.top());
        programmer.lfts.begin_pass();

        let managed = state.switches().filter(|&switch| state.is_managed(switch));
        let mut unknown = Vec::from_iter(managed.flat_map(|switch| state.unknown_routing_blocks(switch)));
        unknown.sort_unstable();
        let before = state.lfts().clone();
        tables::read::<LftBlock>(*io, state, unknown, |state, switch, failure| {
            if !matches!(failure, Failure::Refused(_)) {
                tables::record_failure::<LftBlock>(state, switch, failure);
            }
        })
        .await;
        if state.lfts().differs_from(&before) {
            plan.routes.note_reading();
        }
    }

    /// Cancels a job that is of no use any more, and starts the one that is due.
    fn start_job(&mut self) {
        let Run { io, state, programmer, .. } = self;
        let plan = &mut programmer.plan;
        let graph = &state.switch_graph();
        programmer.job.take_if(|running| !plan.routes.wants_job(&running.terms, graph));
        if programmer.job.is_none()
            && let Some(job) = plan.routes.next_job(InForce { model: state, graph, trees: &plan.trees })
        {
            programmer.start(*io, job);
        }
    }
}

//! The master's loop. An event starts a *pass*, which reads what is stale and does all urgent writes. *Rounds* then do
//! the work that can wait, a batch at a time, until it is done or the next event comes.

use tracing::{debug, info};
use weft_election::{Election, Event};
use weft_mad::{Moment, Notice, PortState};
use weft_subnet::SaLink;
use weft_subnet::excluded::DrainChanges;

use super::backoff::Backoff;
use super::context::{RunMode, Sweep};
use super::discover::discover;
use super::light_sweep::LightSweeps;
use super::operator_queries::OperatorQueries;
use super::plan::Plan;
use super::program::{Class, NextPass, Outcome, Programmer};
use super::remote_sms::{self, SmCheckScope};
use super::replica::Inheritance;
use super::state::{DrainOrders, SweepState, Task};
use super::subnet_up::{PortPresenceLog, log_subnet_up};
use super::tenant_changes::TenantChanges;
use super::triggers::{Circumstances, apply_triggers, is_targeted_reload};
use crate::control::{GRACE, Phase, SweepDepth};
use crate::drains::{DrainRefusal, DrainStage};
use crate::keys::SubnetProtection;
use crate::lids::Precedence;
use crate::sweep_triggers::{SweepRequest, SweepTriggers};
use crate::{Control, Risk, Runtime};

/// Why the master's loop has ended.
pub(crate) enum MasterExit {
    Done,
    /// The SM has missed whatever happened while its own link was down.
    OwnLinkLost,
    /// Another master has configured our port, so the hosts have registered with that master.
    OtherMasterSeen,
}

/// The kind of background job whose end calls for a pass.
#[derive(Clone, Copy, PartialEq, Eq)]
enum JobEnd {
    Routing,
    Review,
}

/// What lasts for one term as master.
struct Term {
    state: SweepState,
    programmer: Programmer,
    drain_orders: DrainOrders,
    tenant_changes: TenantChanges,
    light_sweeps: LightSweeps,
    queries: OperatorQueries,
    port_log: PortPresenceLog,
    /// The deepest pass of the sweep that is under way.
    depth: SweepDepth,
    /// Whether the last pass found that this SM may write.
    may_write: bool,
    /// The sweep has taken switches from another master, whose last Sets may arrive after we have read them.
    may_follow_late_sets: bool,
    backoff: Backoff,
    /// When the next pass follows although no event comes, because work is left that only a pass can do.
    retry: Option<Moment>,
    /// The traps to forward after the pass that they start.
    notices: Vec<Notice>,
    sweep_timer_start: Moment,
    last_renewal: Moment,
    own_port_failing_since: Option<Moment>,
}

impl<H: Runtime> Sweep<'_, H> {
    /// Runs one term as master.
    pub(super) async fn run_master(&mut self, earlier: Option<SweepState>) -> MasterExit {
        self.client.runtime().control(|control, now| control.begin_pass(SweepDepth::Heavy, "election", now));
        let state = match earlier {
            Some(state) if !self.client.election(Election::is_discovery_due) => Some(state),
            earlier => self.survey(earlier).await,
        };
        let Some(mut state) = state else { return MasterExit::OwnLinkLost };
        if self.client.has_seen_other_master() && self.reassigns_lids {
            self.reassigns_lids = false;
            info!("reassign_lids does not apply: the subnet has been running under another master");
        }
        let reassigns_lids = std::mem::take(&mut self.reassigns_lids);
        let precedence = match (reassigns_lids, self.client.configuration.settings.honor_guid2lid_file) {
            (true, _) => Precedence::Neither,
            (false, true) => Precedence::File,
            (false, false) => Precedence::Fabric,
        };
        self.client.begin_phase(Phase::Administering);
        let Inheritance { former, trusted } = self.inherit_replica(&mut state).await;
        state.restore_exclusions(self.client.runtime().stored_drains().await, former.as_deref());
        drop(former);
        let mut programmer = Programmer::new(Plan::new(self.client.stored_lids().await, precedence));
        if let Some(trusted) = trusted {
            programmer.inherit(trusted);
        }
        let now = self.client.now();
        let mut term = Term {
            state,
            programmer,
            drain_orders: DrainOrders::default(),
            tenant_changes: TenantChanges::default(),
            light_sweeps: LightSweeps::default(),
            queries: OperatorQueries::default(),
            port_log: PortPresenceLog::default(),
            depth: SweepDepth::Heavy,
            may_write: false,
            may_follow_late_sets: false,
            backoff: Backoff::default(),
            retry: None,
            notices: Vec::new(),
            sweep_timer_start: now,
            last_renewal: now,
            own_port_failing_since: None,
        };
        self.master_loop(&mut term).await
    }

    async fn master_loop(&mut self, term: &mut Term) -> MasterExit {
        let mut first_class = Class::Urgent;
        loop {
            let outcome = match first_class {
                Class::Urgent => match self.pass(term).await {
                    Ok(outcome) => outcome,
                    Err(exit) => return exit,
                },
                _ => self.program(term, first_class).await,
            };
            self.client.runtime().sa_link().forward_notices(std::mem::take(&mut term.notices));

            let now = self.client.now();
            if outcome.next_pass == NextPass::AtOnce {
                term.retry = Some(now);
            } else if outcome.next_pass == NextPass::Retry || !term.state.is_settled() {
                term.retry.get_or_insert_with(|| now + term.backoff.next_delay());
            } else if term.retry.is_none() && !term.programmer.is_routing() {
                term.backoff = Backoff::default();
            }
            if term.retry.is_none() && !outcome.has_more && !term.programmer.is_routing() {
                self.end_sweep(term);
                if self.run_mode == RunMode::Once {
                    return MasterExit::Done;
                }
            }
            term.queries.answer(&self.client, &mut term.state, &term.programmer, &self.policy_tracker.policy).await;
            first_class = self.wait_for_work(term, outcome.has_more).await;
        }
    }

    /// One pass: discovers what is stale, checks the other SMs, and runs all stages.
    async fn pass(&mut self, term: &mut Term) -> Result<Outcome, MasterExit> {
        let state = &mut term.state;
        let scope = self.begin_survey_if_due(state);
        if let Some(exit) = self.discover_as_master(state).await {
            return Err(exit);
        }
        // What has happened may have cut this SM off for long enough that another SM became master.
        state.mark_sms_stale();
        remote_sms::check_sms(&self.client, state, scope).await;
        term.may_write = self.client.election(Election::may_write);
        term.may_follow_late_sets |= !state.work[Task::Claim].is_empty() && self.client.has_seen_other_master();
        if term.may_write {
            state.review_flaps(&self.client.configuration.settings);
            state.routed_graph();
            self.store_drains(state.apply_drain_orders(&mut term.drain_orders));
            // The master of the switches that have just joined may be in a part of the fabric that could not be read.
            term.may_write =
                state.work[Task::Claim].is_empty() || state.health.failures.are_settled() || term.backoff.is_at_limit();
        } else {
            state.unclaim_switches();
        }
        if term.may_write {
            state.tenants = self.client.runtime().tenants(state.topology());
            self.policy_tracker.settle_policy(&mut self.client, state).await;
        }

        term.programmer.plan.routes.refuses_lossy_exclusion = term.drain_orders.has_unforced_drain();
        let failed_routings = term.programmer.failed_routings();
        let outcome = self.program(term, Class::Urgent).await;
        let state = &mut term.state;
        if term.programmer.failed_routings() != failed_routings {
            self.store_drains(state.relax_exclusions(&mut term.drain_orders));
        }
        if term.programmer.take_refused_exclusion() {
            self.store_drains(state.refuse_drains(&mut term.drain_orders, DrainRefusal::LosesPackets));
        }
        if term.may_write && term.programmer.plan.routes.can_answer() {
            term.tenant_changes.conclude(state, &term.programmer.plan);
        }
        state.end_pass();
        self.check_own_port(state, &mut term.own_port_failing_since);
        state.report_failed_links();
        if H::CHECKS_INVARIANTS {
            assert_eq!(state.check_invariants(), Ok(()));
        }
        Ok(outcome)
    }

    async fn program(&self, term: &mut Term, first_class: Class) -> Outcome {
        if !term.may_write {
            return Outcome { has_more: false, next_pass: NextPass::Retry };
        }
        term.state.now = self.client.now();
        let outcome = term.programmer.run(&self.client, &mut term.state, first_class).await;
        // No stage can run without a link, so only the next pass has work.
        term.may_write = !term.state.is_isolated();
        if let Some((step, steps)) = term.programmer.take_migration_step() {
            term.drain_orders.tell(&DrainStage::Writing { step, steps });
        }
        outcome
    }

    /// Called once the fabric has its wanted state. Logs `SUBNET UP` if anything happened.
    fn end_sweep(&mut self, term: &mut Term) {
        debug!("{} COMPLETE", term.depth.landmark());
        term.depth = SweepDepth::Targeted;
        self.client.save_keys();
        self.policy_tracker.note_policy_written(&self.client);
        // End the sweep before logging `SUBNET UP`, so that a status query after that line agrees with it.
        self.client.runtime().control(Control::end_sweep);
        let state = &mut term.state;
        if state.excluded_links().is_rerouting {
            state.set_migrating(false);
            state.subnet_up_due = true;
        }
        if state.subnet_up_due {
            state.subnet_up_due = false;
            // The pass's last snapshot still lists the failed links that recovered in that pass.
            term.programmer.publish(&self.client, state);
            term.port_log.log_changes(state);
            term.programmer.logs_links = true;
            self.client.runtime().note_subnet_up();
            log_subnet_up(state);
        }
        term.drain_orders.conclude();
        state.forget_tried_ports();
        if std::mem::take(&mut term.may_follow_late_sets) {
            state.recheck_all();
        }
        state.advance_replica_check();
        // A successor could not tell the ports that keep an M_Key of their own, since it is sent no key.
        if !term.programmer.plan.routes.has_failed() && state.configuration.inherited.protections.is_empty() {
            self.client.runtime().control(|control, _| control.note_settled());
        }
    }

    /// Waits until there is work, and returns the class of the first stage to run. Work for the SA needs no pass, which
    /// would also count as one more failure of a node that does not respond.
    async fn wait_for_work(&mut self, term: &mut Term, has_more: bool) -> Class {
        let settings = &self.client.configuration.settings;
        let timer = settings.sweep_interval.map(|interval| term.sweep_timer_start + interval);
        let renewal = SubnetProtection::new(settings).renewal_interval().map(|interval| term.last_renewal + interval);
        let state = &mut term.state;
        let link_due = [state.health.failures.next_due(), state.next_hold_down_end()].into_iter().flatten().min();
        let pass_due =
            [term.retry.or(link_due), timer, renewal, self.policy_tracker.next_due().filter(|_| term.may_write)]
                .into_iter()
                .flatten()
                .min();
        let round_due = [
            has_more.then_some(Moment::START),
            term.programmer.plan.trees.next_due(),
            state.work.next_recheck(),
            state.next_vport_reading(),
        ];
        let round_due = round_due.into_iter().flatten().min().filter(|_| term.may_write);
        let former_files = self.policy_tracker.policy.files().clone();
        let (triggers, job_end) =
            self.wait_and_review(term, pass_due.into_iter().chain(round_due).min(), has_more).await;

        let state = &mut term.state;
        let now = self.client.now();
        let is_due = |moment: Option<Moment>| moment.is_some_and(|moment| moment <= now);
        let is_heavy = self.client.configuration.settings.force_heavy_sweep;
        let circumstances = Circumstances {
            timer: is_due(timer).then_some(if is_heavy { SweepDepth::Heavy } else { SweepDepth::Light }),
            is_targeted_reload: triggers
                .reloaded
                .as_ref()
                .is_some_and(|files| is_targeted_reload(&former_files, files)),
            changes_virtualization: former_files.settings.virt_enabled
                != self.client.configuration.settings.virt_enabled,
        };
        state.configuration = self.client.configuration.clone();
        let (depth, reason) = apply_triggers(&triggers, circumstances, state);
        let is_pass = triggers.has_events() || is_due(pass_due) || job_end.is_some();
        let is_for_review = job_end == Some(JobEnd::Review) && depth == SweepDepth::Targeted;
        let reason = if is_for_review { "review" } else { reason };
        match triggers.request {
            Some(SweepRequest::Reroute) => term.programmer.plan.routes.request_reroute(Risk::CreditLoop),
            Some(SweepRequest::ForcedReroute) => term.programmer.plan.routes.request_reroute(Risk::PacketLoss),
            _ => {}
        }
        term.drain_orders.new.extend(triggers.drain_requests);
        term.tenant_changes.waiters.extend(triggers.tenant_waiters);
        term.notices = triggers.notices;
        if is_due(renewal) {
            state.mark_all_for_quick_read();
            term.last_renewal = now;
        }
        match depth {
            SweepDepth::Targeted => {}
            SweepDepth::Light => term.light_sweeps.start_next(state),
            SweepDepth::Heavy => state.mark_all_stale(),
        }
        if depth != SweepDepth::Targeted {
            term.sweep_timer_start = now;
        }
        term.depth = term.depth.max(depth);
        if is_pass || !has_more {
            self.begin_pass(depth, reason);
        }
        if !is_pass {
            return Class::Joins;
        }
        term.retry = None;
        Class::Urgent
    }

    /// Waits for a trigger, for `until`, or for a job that has routes to offer. Reviews the routes meanwhile, which is
    /// no sweep unless they are replaced.
    async fn wait_and_review(
        &mut self,
        term: &mut Term,
        until: Option<Moment>,
        has_more: bool,
    ) -> (SweepTriggers, Option<JobEnd>) {
        let Term { state, programmer, may_write, .. } = term;
        let is_idle = *may_write && !has_more && term.retry.is_none();
        loop {
            let review_due = programmer.next_review(state).filter(|_| is_idle);
            let was_routing = programmer.is_routing();
            let job = programmer.job().filter(|job| *may_write && !job.has_ended());
            let awaits_routes = was_routing && job.is_some();
            let phase = if awaits_routes { Phase::Routing } else { Phase::Waiting };
            let triggers = self.next_triggers_or(until.into_iter().chain(review_due).min(), job, phase).await;

            let now = self.client.now();
            if programmer.finish_review(&self.client, state) {
                return (triggers, Some(JobEnd::Review));
            }
            if awaits_routes && programmer.job().is_some_and(|job| job.has_ended()) {
                return (triggers, Some(JobEnd::Routing));
            }
            if !triggers.is_empty() || until.is_some_and(|until| until <= now) {
                return (triggers, None);
            }
            if review_due.is_some_and(|due| due <= now) {
                programmer.start_review(&self.client, state);
            }
        }
    }

    fn store_drains(&self, changes: DrainChanges) {
        if !changes.is_empty() {
            self.client.runtime().store_drains(changes);
        }
    }

    /// Reports the SM as unfit if its own port keeps failing. Such a master manages nothing, however busy it is.
    fn check_own_port(&self, state: &SweepState, failing_since: &mut Option<Moment>) {
        let now = self.client.now();
        if state.own_port_failed() {
            failing_since.get_or_insert(now);
        } else if self.client.election(Election::may_write) {
            *failing_since = None;
        }
        let is_unfit = state.own_port_failed() && failing_since.is_some_and(|since| now - since >= GRACE);
        if is_unfit || failing_since.is_none() {
            self.client.runtime().control(|control, _| control.set_own_port_failing(is_unfit));
        }
    }

    /// Makes the coming pass a survey, if the election wants one.
    fn begin_survey_if_due(&self, state: &mut SweepState) -> SmCheckScope {
        if !self.client.election(Election::may_write) {
            state.unclaim_switches();
        }
        if !self.client.election(Election::is_discovery_due) {
            return SmCheckScope::Pass;
        }
        self.begin_pass(SweepDepth::Heavy, "election");
        self.client.report(Event::DiscoveryBegun);
        state.distrust_replica();
        state.mark_all_stale();
        state.model.forget_all_tables();
        SmCheckScope::Survey
    }

    async fn discover_as_master(&self, state: &mut SweepState) -> Option<MasterExit> {
        let own_state = |state: &SweepState| state.info(state.own_port()).state();
        let was_active = own_state(state) == PortState::Active && !state.is_switch(state.own_port());
        let was_own_master = state.is_own_master(state.own_port());
        let reads_own_port = state.work.stale.contains_key(&state.own_port());
        state.begin_pass(self.client.now());
        discover(&self.client, state).await;
        if state.is_isolated() || was_active && own_state(state) != PortState::Active {
            return Some(MasterExit::OwnLinkLost);
        }
        if was_own_master && !state.is_own_master(state.own_port()) {
            let lid = state.info(state.own_port()).master_sm_lid();
            info!("Starting afresh: this SM's own port has been given LID {lid} as the master's");
            return Some(MasterExit::OtherMasterSeen);
        }
        if reads_own_port {
            self.ensure_is_sm(state);
        }
        None
    }
}

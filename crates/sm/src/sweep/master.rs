//! The master's loop: marks what events have made stale, and runs passes until no work is left.

use tracing::{debug, info};
use weft_election::{Election, Event};
use weft_fabric::PortRef;
use weft_mad::{Moment, PortState};
use weft_subnet::SaLink;

use super::backoff::Backoff;
use super::context::{RunMode, Sweep};
use super::discover::discover;
use super::light_sweep::LightSweeps;
use super::model::SubnetModel;
use super::operator_queries::OperatorQueries;
use super::program::{MasterState, program_subnet, update_excluded_links};
use super::remote_sms::{self, SmCheckScope};
use super::sa_reads::read_tables_for_sa;
use crate::control::{GRACE, Phase, SweepDepth};
use crate::lids::Precedence;
use crate::sweep_triggers::{ReadDepth, SweepRequest, SweepTriggers};
use crate::{Control, Runtime};

/// Why the master's loop has ended.
pub(crate) enum MasterExit {
    Done,
    /// The SM has missed whatever happened while its own link was down.
    OwnLinkLost,
    /// Another master has configured our port, so the hosts have registered with that master.
    OtherMasterSeen,
}

impl<H: Runtime> Sweep<'_, H> {
    /// Runs one term as master.
    pub(super) async fn run_master(&mut self, earlier: Option<SubnetModel>) -> MasterExit {
        self.client.runtime().control(|control, now| control.begin_pass(SweepDepth::Heavy, "election", now));
        let model = match earlier {
            Some(model) if !self.client.election(Election::is_discovery_due) => Some(model),
            earlier => self.survey(earlier).await,
        };
        let Some(mut model) = model else { return MasterExit::OwnLinkLost };
        if self.client.runtime().control(|control, _| control.has_seen_other_master()) && self.reassigns_lids {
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
        model.restore_drains(self.client.runtime().stored_drains().await);
        self.client.runtime().restore_registrations().await;
        let mut master =
            MasterState::new(self.client.stored_lids().await, precedence, self.client.configuration.policy.clone());
        self.master_loop(&mut model, &mut master).await
    }

    async fn master_loop(&mut self, model: &mut SubnetModel, master: &mut MasterState) -> MasterExit {
        let mut backoff = Backoff::default();
        let mut depth = SweepDepth::Heavy;
        let mut sweep_timer_start = self.client.now();
        let mut light_sweeps = LightSweeps::default();
        let mut notices = Vec::new();
        let mut failing_since = None;
        let mut last_renewed = sweep_timer_start;
        let mut queries = OperatorQueries::default();
        loop {
            if let Some(exit) = self.pass(model, master, &mut light_sweeps, &backoff).await {
                return exit;
            }
            self.check_own_port(model, &mut failing_since);
            model.report_failed_links();
            self.client.runtime().sa_link().forward_notices(notices);
            let is_finished = model.is_settled() && !model.needs_writes;
            let retry = if is_finished {
                debug!("{} COMPLETE", depth.landmark());
                self.client.save_keys();
                self.policy_tracker.note_policy_written(&self.client);
                // End the sweep before logging `SUBNET UP`, so that a status query after that line agrees with it.
                self.client.runtime().control(Control::end_sweep);
                master.announce(&self.client, model);
                if self.run_mode == RunMode::Once {
                    return MasterExit::Done;
                }
                backoff = Backoff::default();
                let deadlines = [model.failures.next_due(), master.multicast.next_due(), model.next_hold_down_end()];
                deadlines.into_iter().flatten().min()
            } else {
                Some(self.client.now() + backoff.next_delay())
            };

            queries.answer(&self.client, model, master, &self.policy_tracker.policy).await;
            let timer = self.client.configuration.settings.sweep_interval.map(|interval| sweep_timer_start + interval);
            let renewal = model.protection.renewal_interval().map(|interval| last_renewed + interval);
            let until = [retry, timer, renewal, self.policy_tracker.next_due()].into_iter().flatten().min();
            let triggers =
                if is_finished { self.next_triggers(until).await } else { self.next_triggers_in_backoff(until).await };
            let (next_depth, reason) = self.apply_triggers(&triggers, timer, model);
            depth = next_depth;
            if triggers.request == Some(SweepRequest::Reroute) {
                master.route_afresh();
            }
            if renewal.is_some_and(|renewal| renewal <= self.client.now()) {
                model.mark_all_for_quick_read();
                last_renewed = self.client.now();
            }
            notices = triggers.notices;
            self.begin_pass(depth, reason);
            match depth {
                SweepDepth::Targeted => continue,
                SweepDepth::Light => light_sweeps.start_next(model),
                SweepDepth::Heavy => model.mark_all_stale(),
            }
            sweep_timer_start = self.client.now();
        }
    }

    /// Reports the SM as unfit if its own port keeps failing. Such a master manages nothing, however busy it is.
    fn check_own_port(&self, model: &SubnetModel, failing_since: &mut Option<Moment>) {
        let now = self.client.now();
        if model.own_port_failed() {
            failing_since.get_or_insert(now);
        } else if self.client.election(Election::may_write) {
            *failing_since = None;
        }
        let is_unfit = model.own_port_failed() && failing_since.is_some_and(|since| now - since >= GRACE);
        if is_unfit || failing_since.is_none() {
            self.client.runtime().control(|control, _| control.set_own_port_failing(is_unfit));
        }
    }

    /// Ignores SA wake-ups during backoff: each extra pass would add a failure to an unresponsive node.
    async fn next_triggers_in_backoff(&mut self, until: Option<Moment>) -> SweepTriggers {
        let mut earlier = SweepTriggers::default();
        loop {
            let triggers = self.next_triggers(until).await;
            for &notice in &triggers.notices {
                earlier.note_notice(notice);
            }
            if triggers.has_events() || until.is_some_and(|until| until <= self.client.now()) {
                return SweepTriggers { notices: earlier.notices, ..triggers };
            }
        }
    }

    /// One pass: discovers what is stale, checks the other SMs, programs the subnet, and does the SA's work.
    async fn pass(
        &mut self,
        model: &mut SubnetModel,
        master: &mut MasterState,
        light_sweeps: &mut LightSweeps,
        backoff: &Backoff,
    ) -> Option<MasterExit> {
        let scope = self.begin_survey_if_due(model);
        if let Some(exit) = self.discover_as_master(model).await {
            return Some(exit);
        }
        // The change in the fabric may have cut this SM off for long enough that another SM became master.
        if model.needs_writes {
            model.mark_sms_stale();
        }
        remote_sms::check_sms(&self.client, model, scope).await;
        if !self.client.election(Election::may_write) {
            model.unclaim_switches();
            model.end_pass();
            return None;
        }
        update_excluded_links(&self.client, model);
        light_sweeps.audit_tables(&self.client, model).await;
        // The master of the switches that have just joined may be in a part of the fabric that could not be read.
        let may_hide_a_master = !model.unclaimed.is_empty() && !model.failures.are_settled() && !backoff.is_at_limit();
        if !may_hide_a_master {
            self.policy_tracker.settle_policy(&mut self.client, model, master).await;
        }
        if model.needs_writes && !may_hide_a_master {
            program_subnet(&self.client, model, master, &self.client.configuration).await;
        }
        self.client.begin_phase(Phase::Administering);
        if model.unclaimed.is_empty() && !model.is_isolated() {
            // The first update can end memberships of ports that have gone. The second gives the SA the new trees.
            master.publish_snapshot(&self.client, model);
            master.multicast.expire_inherited_trees(self.client.now());
            master.apply_sa_changes(&self.client, model).await;
            master.publish_snapshot(&self.client, model);
            read_tables_for_sa(&self.client, model).await;
        }
        model.end_pass();
        None
    }

    /// Makes the coming pass a survey, if the election wants one.
    fn begin_survey_if_due(&self, model: &mut SubnetModel) -> SmCheckScope {
        if !self.client.election(Election::may_write) {
            model.unclaim_switches();
        }
        if !self.client.election(Election::is_discovery_due) {
            return SmCheckScope::Pass;
        }
        self.begin_pass(SweepDepth::Heavy, "election");
        self.client.report(Event::DiscoveryBegun);
        model.mark_all_stale();
        model.tables.forget_all();
        SmCheckScope::Survey
    }

    async fn discover_as_master(&self, model: &mut SubnetModel) -> Option<MasterExit> {
        let own_state = |model: &SubnetModel| model.info(model.own_port).state();
        let was_active = own_state(model) == PortState::Active && !model.is_switch(model.own_port);
        let was_own_master = model.is_own_master(model.own_port);
        let reads_own_port = model.stale_ports.contains_key(&model.own_port);
        model.begin_pass(self.client.now());
        discover(&self.client, model).await;
        if model.is_isolated() || was_active && own_state(model) != PortState::Active {
            return Some(MasterExit::OwnLinkLost);
        }
        if was_own_master && !model.is_own_master(model.own_port) {
            let lid = model.info(model.own_port).master_sm_lid();
            info!("Starting afresh: this SM's own port has been given LID {lid} as the master's");
            return Some(MasterExit::OtherMasterSeen);
        }
        if reads_own_port {
            self.ensure_is_sm(model);
        }
        None
    }

    /// Marks what the triggers make stale. Returns the kind of sweep to run, and the reason.
    fn apply_triggers(
        &self,
        triggers: &SweepTriggers,
        timer: Option<Moment>,
        model: &mut SubnetModel,
    ) -> (SweepDepth, &'static str) {
        let sources: Vec<(PortRef, ReadDepth)> = trap_sources(triggers, model);
        for &(port, depth) in &sources {
            model.mark_stale(port, depth);
        }
        note_babbling_ports(triggers, &sources, model);
        for &(lid, number) in &triggers.unhealthy_ports {
            for source in Vec::from_iter(model.find_lid(lid)) {
                model.note_link_errors(source, number);
            }
        }
        model.drain_orders.new.extend_from_slice(&triggers.drain_requests);
        if triggers.reloaded.is_some() {
            model.set_exclusion_suspended(false);
        }
        if triggers.local_port_changed {
            model.mark_stale(model.own_port, ReadDepth::Ports);
            model.mark_sms_stale();
        }
        for &guid in triggers.sm_ports.iter().chain(&triggers.other_master) {
            if let Some(port) = model.find_port(guid) {
                model.mark_stale(port, ReadDepth::Ports);
            }
        }
        let has_unknown_master = triggers.other_master.is_some_and(|guid| model.find_port(guid).is_none());
        let timer_expired = timer.is_some_and(|timer| timer <= self.client.now());
        match () {
            () if triggers.reloaded.is_some() => (SweepDepth::Heavy, "reload"),
            () if triggers.request >= Some(SweepRequest::HeavySweep) => (SweepDepth::Heavy, "operator"),
            () if timer_expired && self.client.configuration.settings.force_heavy_sweep => (SweepDepth::Heavy, "timer"),
            () if timer_expired => (SweepDepth::Light, "timer"),
            () if triggers.request.is_some() => (SweepDepth::Light, "operator"),
            () if sources.len() < triggers.trap_sources.len() => (SweepDepth::Light, "trap from an unknown LID"),
            () if has_unknown_master => (SweepDepth::Light, "poll from an unknown master"),
            () if !sources.is_empty() || !triggers.unhealthy_ports.is_empty() => (SweepDepth::Targeted, "trap"),
            () if !triggers.drain_requests.is_empty() => (SweepDepth::Targeted, "operator"),
            () if triggers.local_port_changed => (SweepDepth::Targeted, "local port event"),
            () if triggers.has_events() => (SweepDepth::Targeted, "election"),
            () if !triggers.is_empty() => (SweepDepth::Targeted, "subnet administration"),
            () => (SweepDepth::Targeted, "retry"),
        }
    }
}

fn trap_sources(triggers: &SweepTriggers, model: &SubnetModel) -> Vec<(PortRef, ReadDepth)> {
    triggers.trap_sources.iter().flat_map(|(&lid, &depth)| model.find_lid(lid).map(move |port| (port, depth))).collect()
}

/// A switch can report any of its ports as babbling. An HCA's trap counts only for the port that has the LID.
fn note_babbling_ports(triggers: &SweepTriggers, sources: &[(PortRef, ReadDepth)], model: &mut SubnetModel) {
    for &(lid, number) in &triggers.babbling_ports {
        let Some(&(source, _)) = sources.iter().find(|&&(port, _)| model.info(port).lid() == lid) else { continue };
        let port = if model.is_switch(source) { source.node.port(number) } else { source };
        if model.topology.node(port.node).has_port(port.number) {
            model.babbling.insert(port);
            model.needs_writes = true;
        }
    }
}

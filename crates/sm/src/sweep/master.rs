//! The master's loop: turn events into doubts, and make passes until none is left.

use tracing::{debug, info};
use weft_election::{Election, Event};
use weft_fabric::PortRef;
use weft_mad::{Moment, PortState};
use weft_subnet::Administration;

use super::program::{Plan, apply, review_trunks};
use super::backoff::Backoff;
use super::multicast::take_readings;
use super::operator_queries::Inquiries;
use super::model::Known;
use super::light_sweep::LightSweeps;
use super::discover::observe;
use super::remote_sms::{self, Scope};
use super::{Duty, Sweep};
use crate::agenda::{Agenda, Look, Order};
use crate::control::{Depth, GRACE, Phase};
use crate::lids::Precedence;
use crate::{Control, Host};

pub enum Interruption {
    Done,
    /// Whatever happened while the link was down, we did not see.
    OwnLinkLost,
    /// Another master has been at work, so hosts have registered with that one.
    Usurped,
}

impl<H: Host> Sweep<'_, H> {
    /// One term as master.
    pub(super) async fn rule(&mut self, earlier: Option<Known>) -> Interruption {
        self.wire.host().control(|control, now| control.begin_pass(Depth::Heavy, "election", now));
        let known = match earlier {
            Some(known) if !self.wire.election(Election::is_survey_due) => Some(known),
            earlier => self.survey(earlier).await,
        };
        let Some(mut known) = known else { return Interruption::OwnLinkLost };
        if self.wire.host().control(|control, _| control.has_met_master()) && std::mem::take(&mut self.reassigns_lids) {
            info!("reassign_lids does not apply: the subnet has been running under another master");
        }
        let precedence =
            match (std::mem::take(&mut self.reassigns_lids), self.wire.configuration.settings.honor_guid2lid_file) {
                (true, _) => Precedence::Neither,
                (false, true) => Precedence::File,
                (false, false) => Precedence::Fabric,
            };
        self.wire.begin(Phase::Administering);
        known.restore_drains(self.wire.host().stored_drains().await);
        self.wire.host().restore_registrations().await;
        let mut plan = Plan::new(self.wire.stored_lids().await, precedence, self.wire.configuration.policy.clone());
        self.lead(&mut known, &mut plan).await
    }

    async fn lead(&mut self, known: &mut Known, plan: &mut Plan) -> Interruption {
        let (mut backoff, mut depth) = (Backoff::default(), Depth::Heavy);
        let (mut last_timed, mut light_sweeps) = (self.wire.now(), LightSweeps::default());
        let (mut notices, mut failing_since, mut last_renewed) = (Vec::new(), None, last_timed);
        let mut inquiries = Inquiries::default();
        loop {
            if let Some(interruption) = self.pass(known, plan, &mut light_sweeps, &backoff).await {
                return interruption;
            }
            self.judge_own_port(known, &mut failing_since);
            known.report_left_out();
            self.wire.host().administration().forward(notices);
            let is_finished = known.is_settled() && !known.needs_writes;
            let retry = if is_finished {
                debug!("{} COMPLETE", depth.landmark());
                self.wire.save_keys();
                self.note_policy_written();
                // First, so that whoever has read `SUBNET UP` is told the same.
                self.wire.host().control(Control::end_sweep);
                plan.announce(&self.wire, known);
                if self.duty == Duty::Once {
                    return Interruption::Done;
                }
                backoff = Backoff::default();
                known.troubles.next_due().into_iter().chain(plan.errands.next_due()).chain(known.next_release()).min()
            } else {
                Some(self.wire.now() + backoff.next_delay())
            };

            inquiries.answer(&self.wire, known, plan, &self.tracker.policy).await;
            let timer = self.wire.configuration.settings.sweep_interval.map(|interval| last_timed + interval);
            let renewal = known.protection.renewal_interval().map(|interval| last_renewed + interval);
            let until = [retry, timer, renewal, self.tracker.next_due()].into_iter().flatten().min();
            let agenda = if is_finished { self.next_agenda(until).await } else { self.next_events(until).await };
            let reason;
            (depth, reason) = self.take_up(&agenda, timer, known);
            if agenda.order == Some(Order::Reroute) {
                plan.route_afresh();
            }
            if renewal.is_some_and(|renewal| renewal <= self.wire.now()) {
                known.glance_at_everything();
                last_renewed = self.wire.now();
            }
            notices = agenda.notices;
            self.begin_pass(depth, reason);
            match depth {
                Depth::Targeted => continue,
                Depth::Light => light_sweeps.start_next(known),
                Depth::Heavy => known.doubt_everything(),
            }
            last_timed = self.wire.now();
        }
    }

    /// A master that cannot read or set its own port leads nobody, however busy it is.
    fn judge_own_port(&self, known: &Known, failing_since: &mut Option<Moment>) {
        let now = self.wire.now();
        if known.own_port_failed() {
            failing_since.get_or_insert(now);
        } else if self.wire.election(Election::may_write) {
            *failing_since = None;
        }
        let is_unfit = known.own_port_failed() && failing_since.is_some_and(|since| now - since >= GRACE);
        if is_unfit || failing_since.is_none() {
            self.wire.host().control(|control, _| control.set_unfit(is_unfit));
        }
    }

    /// A pass counts against the nodes that fail in it, so the administrator's work must not hasten the next one.
    async fn next_events(&mut self, until: Option<Moment>) -> Agenda {
        let mut earlier = Agenda::default();
        loop {
            let agenda = self.next_agenda(until).await;
            agenda.notices.iter().for_each(|&notice| earlier.note_notice(notice));
            if agenda.has_events() || until.is_some_and(|until| until <= self.wire.now()) {
                return Agenda { notices: earlier.notices, ..agenda };
            }
        }
    }

    async fn pass(
        &mut self,
        known: &mut Known,
        plan: &mut Plan,
        light_sweeps: &mut LightSweeps,
        backoff: &Backoff,
    ) -> Option<Interruption> {
        let scope = self.heed_election(known);
        if let Some(interruption) = self.observe_as_master(known).await {
            return Some(interruption);
        }
        // Whatever changed the fabric may have cut us off for long enough to be replaced.
        if known.needs_writes {
            known.doubt_managers();
        }
        remote_sms::consult(&self.wire, known, scope).await;
        if !self.wire.election(Election::may_write) {
            known.disown();
            known.end_pass();
            return None;
        }
        review_trunks(&self.wire, known);
        light_sweeps.audit_tables(&self.wire, known).await;
        // What could not be read may hold the master of the switches that have just joined.
        let may_hide_a_master = !known.unclaimed.is_empty() && !known.troubles.are_settled() && !backoff.is_at_limit();
        if !may_hide_a_master {
            self.settle_policy(known, plan).await;
        }
        if known.needs_writes && !may_hide_a_master {
            apply(&self.wire, known, plan, &self.wire.configuration).await;
        }
        self.wire.begin(Phase::Administering);
        if known.unclaimed.is_empty() && !known.is_isolated() {
            // The first update can end memberships, and the second shows the trees.
            plan.update_administration(&self.wire, known);
            plan.errands.run(&self.wire, known, &self.wire.configuration.settings).await;
            plan.update_administration(&self.wire, known);
            take_readings(&self.wire, known).await;
        }
        known.end_pass();
        None
    }

    /// Makes the coming pass a survey, if the election wants one.
    fn heed_election(&self, known: &mut Known) -> Scope {
        if !self.wire.election(Election::may_write) {
            known.disown();
        }
        if !self.wire.election(Election::is_survey_due) {
            return Scope::Pass;
        }
        self.begin_pass(Depth::Heavy, "election");
        self.wire.report(Event::SurveyBegun);
        known.doubt_everything();
        known.tables.forget_all();
        Scope::Survey
    }

    async fn observe_as_master(&self, known: &mut Known) -> Option<Interruption> {
        let own_state = |known: &Known| known.info(known.root).state();
        let was_active = own_state(known) == PortState::Active && !known.is_switch(known.root);
        let (named_us, reads_own_port) = (known.names_itself(known.root), known.looks.contains_key(&known.root));
        known.begin_pass(self.wire.now());
        observe(&self.wire, known).await;
        if known.is_isolated() || was_active && own_state(known) != PortState::Active {
            return Some(Interruption::OwnLinkLost);
        }
        if named_us && !known.names_itself(known.root) {
            let lid = known.info(known.root).master_sm_lid();
            info!("Starting afresh: this manager's own port has been given LID {lid} as the master's");
            return Some(Interruption::Usurped);
        }
        if reads_own_port {
            self.keep_is_sm(known);
        }
        None
    }

    /// Notes what the agenda's events put in doubt. Returns how much more to look at, and why.
    fn take_up(&self, agenda: &Agenda, timer: Option<Moment>, known: &mut Known) -> (Depth, &'static str) {
        let sources: Vec<(PortRef, Look)> = trap_sources(agenda, known);
        sources.iter().for_each(|&(port, look)| known.look(port, look));
        note_babblers(agenda, &sources, known);
        known.drain_orders.new.extend_from_slice(&agenda.drain_orders);
        if agenda.reloaded.is_some() {
            known.set_overruled(false);
        }
        if agenda.local_port_changed {
            known.look(known.root, Look::Ports);
            known.doubt_managers();
        }
        let managers = agenda.managers.iter().chain(&agenda.rival).filter_map(|&guid| known.find_port(guid));
        managers.collect::<Vec<_>>().into_iter().for_each(|port| known.look(port, Look::Ports));
        let has_unknown_rival = agenda.rival.is_some_and(|guid| known.find_port(guid).is_none());
        let timer_expired = timer.is_some_and(|timer| timer <= self.wire.now());
        match () {
            () if agenda.reloaded.is_some() => (Depth::Heavy, "reload"),
            () if agenda.order >= Some(Order::HeavySweep) => (Depth::Heavy, "operator"),
            () if timer_expired && self.wire.configuration.settings.force_heavy_sweep => (Depth::Heavy, "timer"),
            () if timer_expired => (Depth::Light, "timer"),
            () if agenda.order.is_some() => (Depth::Light, "operator"),
            () if sources.len() < agenda.trapped.len() => (Depth::Light, "trap from an unknown LID"),
            () if has_unknown_rival => (Depth::Light, "poll from an unknown master"),
            () if !sources.is_empty() => (Depth::Targeted, "trap"),
            () if !agenda.drain_orders.is_empty() => (Depth::Targeted, "operator"),
            () if agenda.local_port_changed => (Depth::Targeted, "local port event"),
            () if agenda.has_events() => (Depth::Targeted, "election"),
            () if !agenda.is_empty() => (Depth::Targeted, "subnet administration"),
            () => (Depth::Targeted, "retry"),
        }
    }
}

fn trap_sources(agenda: &Agenda, known: &Known) -> Vec<(PortRef, Look)> {
    agenda.trapped.iter().flat_map(|(&lid, &look)| known.find_lid(lid).map(move |port| (port, look))).collect()
}

/// An adapter speaks only for the port that has the LID.
fn note_babblers(agenda: &Agenda, sources: &[(PortRef, Look)], known: &mut Known) {
    for &(lid, number) in &agenda.babblers {
        let Some(&(source, _)) = sources.iter().find(|&&(port, _)| known.info(port).lid() == lid) else { continue };
        let port = if known.is_switch(source) { source.node.port(number) } else { source };
        if known.topology.node(port.node).has_port(port.number) {
            known.babbling.insert(port);
            known.needs_writes = true;
        }
    }
}

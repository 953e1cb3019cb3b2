//! The loop of an SM that is not master: it surveys when the election asks, and polls the fabric in between.
//!
//! Traps go only to the master. A standby without a replica learns the master's LIDs and policy, and which nodes hang,
//! by polling.

use std::ops::ControlFlow;
use std::time::Duration;

use weft_election::{Election, Event};
use weft_fabric::PortRef;
use weft_mad::{Guid, Lid, SmState};

use super::context::{RunMode, Sweep};
use super::discover::discover;
use super::policy::read_own_pkeys;
use super::remote_sms::{self, SmCheckScope};
use super::state::{SweepState, Target};
use crate::Runtime;
use crate::control::Epoch;
use crate::lids::{LidCache, LidManager, Precedence};
use crate::sweep_triggers::{ReadDepth, SweepTriggers};

/// The pause between surveys while the SM's own port leads nowhere.
const RETRY_INTERVAL: Duration = Duration::from_millis(500);
const POLL_INTERVAL: Duration = Duration::from_secs(1);
/// Covering the whole fabric takes this many polls, or more if one would exceed [`SWITCHES_PER_POLL`].
const POLLS_PER_ROUND: usize = 10;
const SWITCHES_PER_POLL: usize = 8;
/// HCA ports that the master has not given a LID yet are read at every poll, up to this many.
const NEW_PORTS_PER_POLL: usize = 256;

struct FabricPoll {
    switches_visited: usize,
    lids: LidManager,
    /// With `-x`, the entries of `guid2lid` outrank the fabric, and are left as they are.
    honored: LidCache,
}

/// Whether the policy has been compared with the model of the last survey.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Comparison {
    Due,
    Done,
}

impl<H: Runtime> Sweep<'_, H> {
    /// Waits until this SM is master, and returns the new term and the model. Returns `Break` when `-o` is done.
    pub(super) async fn run_standby(&mut self) -> ControlFlow<(), (Epoch, Option<SweepState>)> {
        let runtime = self.client.runtime();
        let mut state = None;
        let mut fabric_poll = None;
        let mut next_poll = self.client.now();
        let mut comparison = Comparison::Due;
        let mut is_survey_new = false;
        loop {
            let (epoch, sm_state) = runtime.control(|control, _| (control.epoch(), control.election().state()));
            let master = self.master_port(state.as_ref());
            self.policy_tracker.address_master(&self.client, state.as_ref(), master);
            if let Some(epoch) = epoch {
                return ControlFlow::Continue((epoch, state));
            }
            let has_stream = runtime.control(|control, _| control.is_stream_alive());
            self.follow_replica(has_stream).await;
            let is_survey_due = self.client.election(Election::is_discovery_due) || self.is_model_behind_replica();

            match (sm_state, &mut state) {
                (SmState::Standby, _) if self.run_mode == RunMode::Once => return ControlFlow::Break(()),
                (SmState::NotActive, _) => {
                    state = None;
                    self.read_own_port().await;
                    self.next_triggers(Some(self.client.now() + POLL_INTERVAL)).await;
                }
                (_, Some(state)) if !is_survey_due && !state.is_isolated() => {
                    if sm_state == SmState::Standby && std::mem::take(&mut is_survey_new) {
                        runtime.note_standing_by(state.topology());
                    }
                    if next_poll <= self.client.now() {
                        if has_stream {
                            fabric_poll = None;
                            self.poll_sm_ports(state, master, &mut comparison).await;
                        } else {
                            let fabric_poll = match &mut fabric_poll {
                                Some(fabric_poll) => fabric_poll,
                                None => fabric_poll.insert(self.start_polling().await),
                            };
                            self.poll_fabric(state, fabric_poll, master).await;
                        }
                        next_poll = self.client.now() + POLL_INTERVAL;
                        continue;
                    }
                    let triggers = self.next_triggers(Some(next_poll)).await;
                    if triggers.local_port_changed {
                        next_poll = self.client.now();
                    }
                    self.check_remote_sms(state, &triggers).await;
                }
                _ => {
                    state = self.survey(state).await;
                    comparison = Comparison::Due;
                    is_survey_new = true;
                    if has_stream {
                        next_poll = self.client.now();
                    }
                    runtime.control(|control, now| control.end_discovery(self.port_fault, now));
                    if state.is_none() {
                        self.pause(RETRY_INTERVAL).await;
                    }
                }
            }
        }
    }

    fn master_port(&self, state: Option<&SweepState>) -> Option<PortRef> {
        state?.find_port(self.client.election(Election::master)?)
    }

    /// Asks for a survey if an SM is no longer where we knew it. Our model may be old, so only a survey can tell a
    /// master that has gone from one whose link has gone.
    async fn check_remote_sms(&self, state: &mut SweepState, triggers: &SweepTriggers) {
        for &guid in &triggers.sm_ports {
            if !self.client.election(Election::is_discovery_due)
                && !remote_sms::is_still_there(&self.client, state, guid).await
            {
                return self.client.report(Event::PeerMoved);
            }
        }
    }

    async fn start_polling(&self) -> FabricPoll {
        let honors_file = self.client.configuration.settings.honor_guid2lid_file;
        let honored = if honors_file { self.client.stored_lids().await } else { LidCache::default() };
        FabricPoll { switches_visited: 0, lids: LidManager::new(LidCache::default(), Precedence::Fabric), honored }
    }

    async fn poll_fabric(&mut self, state: &mut SweepState, fabric_poll: &mut FabricPoll, master: Option<PortRef>) {
        state.refresh_paths();
        let switches: Vec<PortRef> = state.switches().collect();
        let share = switches.len().div_ceil(POLLS_PER_ROUND).min(SWITCHES_PER_POLL);
        // The first poll follows a survey, which has read everything.
        if master.is_some() && fabric_poll.switches_visited > 0 && self.policy_tracker.wants_all_tables() {
            state.mark_all_stale();
        }
        let mut visited = vec![state.own_port()];
        for &switch in switches.iter().cycle().skip(fabric_poll.switches_visited % switches.len().max(1)).take(share) {
            mark_path_stale(state, switch, ReadDepth::Full);
            let hca_ports =
                state.topology().links_of(switch.node).map(|(_, far)| far).filter(|&far| !state.is_switch(far));
            visited.extend(hca_ports.chain([switch]));
        }
        for &port in &visited {
            state.mark_stale(port, ReadDepth::ChangeBit);
        }
        fabric_poll.switches_visited = fabric_poll.switches_visited.wrapping_add(share);
        let is_new_port = |&port: &PortRef| !state.is_switch(port) && !is_addressed(state, port, master);
        let new_ports: Vec<_> = state.topology().end_ports().filter(is_new_port).take(NEW_PORTS_PER_POLL).collect();
        for &hca_port in &new_ports {
            mark_path_stale(state, hca_port, ReadDepth::ChangeBit);
        }
        let visited: Vec<Guid> =
            visited.iter().chain(&new_ports).map(|&port| state.topology().port(port).guid).collect();
        let has_master = self.read_stale(state).await;
        if !state.is_isolated() {
            self.record_lids(state, fabric_poll);
        }
        if has_master {
            self.policy_tracker.follow_policy(&self.client, state, &visited).await;
        }
    }

    /// The poll of a standby that the master keeps informed. It reads only the two ends of the stream.
    async fn poll_sm_ports(&mut self, state: &mut SweepState, master: Option<PortRef>, comparison: &mut Comparison) {
        state.refresh_paths();
        if let Some(master) = master {
            mark_path_stale(state, master, ReadDepth::ChangeBit);
        }
        if self.read_stale(state).await && *comparison == Comparison::Due && self.policy_tracker.policy.trusts_master()
        {
            *comparison = Comparison::Done;
            self.policy_tracker.follow_policy(&self.client, state, &[]).await;
        }
    }

    /// Reads the SM's own port and whatever is stale. Returns whether the model shows the fabric of a master.
    async fn read_stale(&self, state: &mut SweepState) -> bool {
        state.mark_stale(state.own_port(), ReadDepth::Ports);
        state.begin_pass(self.client.now());
        discover(&self.client, state).await;
        state.end_pass();
        if state.is_isolated() {
            return false;
        }
        self.ensure_is_sm(state);
        remote_sms::check_sms(&self.client, state, SmCheckScope::Pass).await;
        read_own_pkeys(&self.client, state).await;
        self.master_port(Some(state)).is_some() && !self.client.election(Election::is_discovery_due)
    }

    fn record_lids(&self, state: &SweepState, fabric_poll: &mut FabricPoll) {
        let master = self.master_port(Some(state));
        let addressed = state.topology().end_ports().filter(|&port| is_addressed(state, port, master));
        let found = addressed.filter_map(|port| Some((state.topology().port(port).guid, state.info(port).lids()?)));
        let changes = fabric_poll.lids.adopt(found.filter(|(guid, _)| !fabric_poll.honored.0.contains_key(guid)));
        if !changes.is_empty() {
            self.client.runtime().store_lids(changes);
        }
    }
}

/// Also marks the switches on the path.
/// Those switches show a broken link before it costs a timeout, which would delay a takeover.
fn mark_path_stale(state: &mut SweepState, end_port: PortRef, depth: ReadDepth) {
    for switch in state.switches_before(Target::Node(end_port)) {
        state.mark_stale(switch, ReadDepth::ChangeBit);
    }
    state.mark_stale(end_port, depth);
}

fn master_lid(state: &SweepState, master: Option<PortRef>) -> Option<Lid> {
    master.filter(|&port| state.is_own_master(port)).map(|port| state.info(port).lid())
}

/// Whether the current master has given the port its LID. Any other LID may be a leftover from another subnet.
fn is_addressed(state: &SweepState, end_port: PortRef, master: Option<PortRef>) -> bool {
    master_lid(state, master) == Some(state.info(end_port).master_sm_lid())
}

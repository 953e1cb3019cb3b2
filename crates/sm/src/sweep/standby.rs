//! The sweep of a manager that is not master: it looks where the election asks, and patrols the fabric in between.
//!
//! Traps go only to the master. The patrol is how a standby learns the LIDs and the policy that it gives out, and the
//! nodes that hang.

use std::ops::ControlFlow;
use std::time::Duration;

use weft_election::{Election, Event};
use weft_fabric::PortRef;
use weft_mad::{Guid, Lid, PortNum, SmState};

use super::program::read_own_pkeys;
use super::model::Known;
use super::discover::observe;
use super::remote_sms::{self, Scope};
use super::smp_client::Target;
use super::{Duty, Sweep};
use crate::Host;
use crate::agenda::{Agenda, Look};
use crate::control::Epoch;
use crate::lids::{LidCache, LidManager, Precedence};

/// Between surveys, while the local port leads nowhere.
const RETRY_INTERVAL: Duration = Duration::from_millis(500);
const PATROL_INTERVAL: Duration = Duration::from_secs(1);
/// A round of the fabric takes this many patrols, or more if that would exceed the next limit.
const PATROLS_PER_ROUND: usize = 10;
const SWITCHES_PER_PATROL: usize = 8;
/// Hosts that the master has yet to address are read at every patrol, up to this many.
const NEWCOMERS_PER_PATROL: usize = 256;

struct Patrol {
    switches_visited: usize,
    lids: LidManager,
    /// With `-x`, the entries of `guid2lid` outrank the fabric, and are left as they are.
    honored: LidCache,
}

impl<H: Host> Sweep<'_, H> {
    /// Returns the term that has begun, and what is known of the fabric. It breaks when the work of `-o` is done.
    pub(super) async fn await_office(&mut self) -> ControlFlow<(), (Epoch, Option<Known>)> {
        let (host, mut known, mut patrol) = (self.wire.host(), None, None);
        let mut next_patrol = self.wire.now();
        loop {
            let (epoch, state) = host.control(|control, _| (control.epoch(), control.election().state()));
            let master = self.master_port(known.as_ref());
            self.ask_for_groups(known.as_ref(), master);
            if let Some(epoch) = epoch {
                return ControlFlow::Continue((epoch, known));
            }

            match (state, &mut known) {
                (SmState::Standby, _) if self.duty == Duty::Once => return ControlFlow::Break(()),
                (SmState::NotActive, _) => {
                    known = None;
                    self.read_own_port().await;
                    self.next_agenda(Some(self.wire.now() + PATROL_INTERVAL)).await;
                }
                (_, Some(known)) if !self.wire.election(Election::is_survey_due) && !known.is_isolated() => {
                    if next_patrol <= self.wire.now() {
                        let patrol = match &mut patrol {
                            Some(patrol) => patrol,
                            None => patrol.insert(self.start_patrol().await),
                        };
                        self.patrol(known, patrol, master).await;
                        next_patrol = self.wire.now() + PATROL_INTERVAL;
                        continue;
                    }
                    let agenda = self.next_agenda(Some(next_patrol)).await;
                    if agenda.local_port_changed {
                        next_patrol = self.wire.now();
                    }
                    self.check_managers(known, &agenda).await;
                }
                _ => {
                    known = self.survey(known).await;
                    host.control(|control, now| control.end_survey(self.port_fault, now));
                    if known.is_none() {
                        self.pause(RETRY_INTERVAL).await;
                    }
                }
            }
        }
    }

    fn master_port(&self, known: Option<&Known>) -> Option<PortRef> {
        known?.find_port(self.wire.election(Election::master)?)
    }

    /// Only a survey can tell a master that has gone from one whose cable has, since our picture may be old.
    async fn check_managers(&self, known: &mut Known, agenda: &Agenda) {
        for &guid in &agenda.managers {
            if !self.wire.election(Election::is_survey_due) && !remote_sms::is_in_place(&self.wire, known, guid).await {
                return self.wire.report(Event::Displaced);
            }
        }
    }

    async fn start_patrol(&self) -> Patrol {
        let honors_file = self.wire.configuration.settings.honor_guid2lid_file;
        let honored = if honors_file { self.wire.stored_lids().await } else { LidCache::default() };
        Patrol { switches_visited: 0, lids: LidManager::new(LidCache::default(), Precedence::Fabric), honored }
    }

    async fn patrol(&mut self, known: &mut Known, patrol: &mut Patrol, master: Option<PortRef>) {
        known.refresh_paths();
        let switches: Vec<PortRef> = known.topology.switches().map(|(id, _)| id.port(PortNum::MANAGEMENT)).collect();
        let share = switches.len().div_ceil(PATROLS_PER_ROUND).min(SWITCHES_PER_PATROL);
        // The first patrol follows a survey, which has read everything.
        if master.is_some() && patrol.switches_visited > 0 && self.tracker.wants_all_tables() {
            known.doubt_everything();
        }
        let mut visited = vec![known.root];
        for &switch in switches.iter().cycle().skip(patrol.switches_visited % switches.len().max(1)).take(share) {
            look_along_path(known, switch, Look::Full);
            let hosts = known.topology.links_of(switch.node).map(|(_, far)| far).filter(|&far| !known.is_switch(far));
            visited.extend(hosts.chain([switch]));
        }
        visited.iter().for_each(|&port| known.look(port, Look::Glance));
        patrol.switches_visited = patrol.switches_visited.wrapping_add(share);
        let is_newcomer = |&port: &PortRef| !known.is_switch(port) && !is_addressed(known, port, master);
        let newcomers: Vec<_> = known.topology.end_ports().filter(is_newcomer).take(NEWCOMERS_PER_PATROL).collect();
        newcomers.iter().for_each(|&host| look_along_path(known, host, Look::Glance));
        let visited: Vec<Guid> = visited.iter().chain(&newcomers).map(|&port| known.topology.port(port).guid).collect();
        known.look(known.root, Look::Ports);

        known.begin_pass(self.wire.now());
        observe(&self.wire, known).await;
        known.end_pass();
        if known.is_isolated() {
            return;
        }
        self.keep_is_sm(known);
        remote_sms::consult(&self.wire, known, Scope::Pass).await;
        self.record_lids(known, patrol);
        read_own_pkeys(&self.wire, known).await;
        if self.master_port(Some(known)).is_some() && !self.wire.election(Election::is_survey_due) {
            self.follow_policy(known, &visited).await;
        }
    }

    fn record_lids(&self, known: &Known, patrol: &mut Patrol) {
        let master = self.master_port(Some(known));
        let addressed = known.topology.end_ports().filter(|&port| is_addressed(known, port, master));
        let found = addressed.filter_map(|port| Some((known.topology.port(port).guid, known.info(port).lids()?)));
        let changes = patrol.lids.witness(found.filter(|(guid, _)| !patrol.honored.0.contains_key(guid)));
        if !changes.is_empty() {
            self.wire.host().store_lids(changes);
        }
    }
}

/// The switches on the way show a broken link before it costs a timeout, during which no takeover could start.
fn look_along_path(known: &mut Known, end_port: PortRef, look: Look) {
    known.switches_before(Target::Node(end_port)).into_iter().for_each(|switch| known.look(switch, Look::Glance));
    known.look(end_port, look);
}

fn master_lid(known: &Known, master: Option<PortRef>) -> Option<Lid> {
    master.filter(|&port| known.names_itself(port)).map(|port| known.info(port).lid())
}

/// Any other LID may be a leftover from another subnet.
fn is_addressed(known: &Known, end_port: PortRef, master: Option<PortRef>) -> bool {
    master_lid(known, master) == Some(known.info(end_port).master_sm_lid())
}

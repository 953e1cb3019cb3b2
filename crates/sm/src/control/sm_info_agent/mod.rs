//! Sends and receives the election's SMInfo MADs. The agent has its own dispatcher, so no poll waits behind the sweep.

mod requests;
mod sender_limit;
mod signature;

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::time::Duration;

use sender_limit::UnknownSenderLimit;
pub(crate) use signature::Flags;
use signature::Signature;
use weft_config::{Settings, SmpWindow};
use weft_election::{
    Action, DiscoveredSm, Election, ElectionConfig, Event, HandoverReply, Implementation, PollOutcome, PollResponse,
};
use weft_mad::transport::{Address, Outgoing};
use weft_mad::{
    Attribute, AttributeId, CapabilityMask, DirectedPath, Guid, Key, Lid, LocalChanges, Method, Moment, Notice,
    NoticeType, PortInfo, Producer, SmControl, SmInfo, SmState, Smp, TransactionId, TrapNumber,
};

use super::election_log::{Absence, ElectionLog, PeerDescription};
use super::{OtherSm, SmPort};
use crate::dispatch::{Dispatcher, Failure, Outcome, Request, Route, Series, Ticket, Tries};
use crate::keys::{MKeyCheck, OwnProtection};
use crate::sweep_triggers::SweepTriggers;

/// The window for polls. There may be many peers, since every host of a cluster may run an SM by mistake.
const IN_FLIGHT: NonZeroU32 = NonZeroU32::new(16).unwrap();
/// The most unknown pollers that are remembered, and for how long. An SM polls each other one at least this often.
const MAX_UNKNOWN_POLLERS: usize = 64;
const POLLER_LIFETIME: Duration = Duration::from_secs(11);

/// Identifies one term as master. A Set that was submitted in another term is never sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Epoch(u64);

/// What the sweep knows of the ports with IsSM.
pub(crate) struct SmPortReport<'a> {
    pub own_port: OwnPort,
    pub own_location: SmPort,
    pub others: Vec<RemoteSmPort>,
    pub has_hidden_master: bool,
    pub is_reachable: &'a dyn Fn(Guid) -> bool,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct OwnPort {
    pub lid: Lid,
    pub producer: Producer,
    pub capabilities: CapabilityMask,
    pub protection: OwnProtection,
    /// The port is Active, and its MasterSMLID is that of another port.
    pub has_master: bool,
}

/// Another SM's port, as the sweep found it.
#[derive(Clone, Debug)]
pub(crate) struct RemoteSmPort {
    pub port: SmPort,
    pub name: String,
    /// `None` while a node or link on the path is suspected of failing.
    pub path: Option<DirectedPath>,
    pub m_key: Key,
    pub claims_master: bool,
    pub is_stale: bool,
}

/// How to reach another SM, and what it last said.
#[derive(Debug)]
struct RemoteSm {
    path: DirectedPath,
    port: SmPort,
    m_key: Key,
    description: PeerDescription,
    was_polled: bool,
    flags: Flags,
}

#[derive(Clone, Copy, Debug)]
enum SmInfoRequest {
    Poll,
    Set(SmControl),
}

#[derive(Debug)]
pub(crate) struct SmInfoAgent {
    pub own_port: OwnPort,
    pub m_key_check: MKeyCheck,
    pub has_seen_other_master: bool,
    /// The last other SM that has responded as master, and when.
    pub last_master: Option<(Guid, Moment)>,
    /// The SM's own port, as the sweep last reported it.
    pub location: Option<SmPort>,
    /// When the state last changed.
    pub since: Moment,
    own: SmInfo,
    election: Election,
    terms: u64,
    dispatcher: Dispatcher,
    remote_sms: BTreeMap<Guid, RemoteSm>,
    pending: BTreeMap<Ticket, (Guid, SmInfoRequest)>,
    last_ticket: usize,
    traps: Vec<Outgoing>,
    /// The triggers that the election has noted for the sweep.
    election_triggers: SweepTriggers,
    election_log: ElectionLog,
    unknown_sender_sets: UnknownSenderLimit,
    unknown_sender_polls: UnknownSenderLimit,
    unknown_pollers: BTreeMap<Guid, Moment>,
}

impl SmInfoAgent {
    pub(crate) fn new(port_guid: Guid, settings: &Settings) -> Self {
        let election = Election::new(ElectionConfig::new(port_guid, settings));
        Self {
            own_port: OwnPort {
                lid: Lid::PERMISSIVE,
                producer: Producer::ChannelAdapter,
                capabilities: CapabilityMask::IS_SM,
                protection: OwnProtection::of(&PortInfo::default(), port_guid, settings),
                has_master: true,
            },
            m_key_check: MKeyCheck::new(port_guid, settings),
            own: *SmInfo::default().set_guid(port_guid).set_priority(settings.sm_priority).set_sm_key(settings.sm_key),
            has_seen_other_master: false,
            last_master: None,
            location: None,
            since: Moment::START,
            election_log: ElectionLog::new(election.state()),
            unknown_sender_sets: UnknownSenderLimit::default(),
            unknown_sender_polls: UnknownSenderLimit::default(),
            unknown_pollers: BTreeMap::new(),
            election,
            terms: 0,
            dispatcher: Dispatcher::new(settings, SmpWindow::Fixed(IN_FLIGHT), Series::Election),
            remote_sms: BTreeMap::new(),
            pending: BTreeMap::new(),
            last_ticket: 0,
            traps: Vec::new(),
            election_triggers: SweepTriggers::default(),
        }
    }

    pub(crate) fn reconfigure(&mut self, settings: &Settings, now: Moment) {
        self.own.set_priority(settings.sm_priority).set_sm_key(settings.sm_key);
        self.handle(Event::Reconfigured(ElectionConfig::new(self.own.guid(), settings)), now);
    }

    pub(crate) fn election(&self) -> &Election {
        &self.election
    }

    pub(crate) fn dispatcher(&mut self) -> &mut Dispatcher {
        &mut self.dispatcher
    }

    pub(crate) fn outstanding(&self) -> usize {
        self.dispatcher.outstanding()
    }

    pub(crate) fn next_deadline(&self) -> Option<Moment> {
        self.dispatcher.next_deadline()
    }

    pub(crate) fn take_outgoing(&mut self) -> impl Iterator<Item = Outgoing> {
        self.dispatcher.take_outgoing().into_iter().chain(self.traps.drain(..))
    }

    pub(crate) fn epoch(&self) -> Option<Epoch> {
        self.election.is_in_term().then_some(Epoch(self.terms))
    }

    pub(crate) fn sm_info(&self) -> SmInfo {
        let priority = self.election.rank().for_other_implementations().priority();
        *self.own.clone().set_state(self.election.state()).set_priority(priority)
    }

    pub(super) fn is_m_key_hidden(&self) -> bool {
        self.m_key_check.is_locked_out()
    }

    pub(crate) fn reason(&self) -> &str {
        self.election_log.reason()
    }

    pub(crate) fn advance_activity_count(&mut self) {
        self.own.set_activity_count(self.own.activity_count().wrapping_add(1));
    }

    pub(crate) fn peers(&self) -> Vec<SmInfo> {
        self.remote_sms.values().filter_map(|remote_sm| remote_sm.description.info).collect()
    }

    pub(crate) fn others(&self) -> Vec<OtherSm> {
        self.remote_sms.keys().filter_map(|&guid| self.other(guid)).collect()
    }

    pub(crate) fn other(&self, guid: Guid) -> Option<OtherSm> {
        let RemoteSm { port, description, .. } = self.remote_sms.get(&guid)?;
        let (state, priority) = description.info.map(|info| (info.state(), info.priority())).unzip();
        Some(OtherSm { port: *port, state, priority, status: self.election.peer_status(guid)?, replica: None })
    }

    /// The flags in that SM's last response.
    pub(crate) fn flags_of(&self, guid: Guid) -> Flags {
        self.remote_sms.get(&guid).map(|remote_sm| remote_sm.flags).unwrap_or_default()
    }

    pub(crate) fn unknown_pollers(&self, now: Moment) -> Vec<Guid> {
        let recent = self.unknown_pollers.iter().filter(|&(_, &polled)| now - polled < POLLER_LIFETIME);
        recent.map(|(&guid, _)| guid).collect()
    }

    fn note_unknown_poller(&mut self, guid: Guid, now: Moment) {
        self.unknown_pollers.retain(|_, polled| now - *polled < POLLER_LIFETIME);
        if self.unknown_pollers.len() < MAX_UNKNOWN_POLLERS {
            self.unknown_pollers.insert(guid, now);
        }
    }

    pub(crate) fn set_own_port(&mut self, port: OwnPort, now: Moment) {
        self.own_port = port;
        self.m_key_check.update(port.protection, now);
    }

    pub(crate) fn take_sm_ports(&mut self, report: SmPortReport<'_>, now: Moment) {
        self.set_own_port(report.own_port, now);
        self.location = Some(report.own_location);
        for (&guid, remote_sm) in &mut self.remote_sms {
            remote_sm.description.absence =
                if (report.is_reachable)(guid) { Absence::NoIsSm } else { Absence::Unreachable };
        }
        let sms = report.others.into_iter().filter_map(|remote| self.take_remote_port(remote)).collect();
        self.handle(Event::SmsDiscovered { sms, has_hidden_master: report.has_hidden_master }, now);
    }

    /// Passes SMInfo outcomes to the election, and what the election asks of the sweep to `triggers`.
    pub(crate) fn collect(&mut self, triggers: &mut SweepTriggers, now: Moment) {
        for (ticket, outcome) in self.dispatcher.take_completed() {
            let event = match self.pending.remove(&ticket) {
                Some((guid, SmInfoRequest::Poll)) => Event::Polled(guid, self.read_poll(guid, outcome, now)),
                Some((guid, SmInfoRequest::Set(SmControl::Handover))) => Event::Replied(guid, read_reply(outcome)),
                _ => continue,
            };
            self.handle(event, now);
        }
        triggers.merge_from_election(&mut self.election_triggers);
    }

    pub(crate) fn handle(&mut self, event: Event, now: Moment) {
        let summary = |it: &Election| (it.is_in_term(), it.state(), it.master(), it.is_discovery_due());
        let before = summary(&self.election);
        let was_in_term = self.election.is_in_term();
        let may_forget = matches!(event, Event::SmsDiscovered { .. } | Event::LinkLost);
        for action in self.election.handle(event) {
            match action {
                Action::Poll(guid) => self.send(guid, SmInfoRequest::Poll, now),
                Action::SendSet(guid, control) => self.send(guid, SmInfoRequest::Set(control), now),
                Action::SendTrap144(guid) => self.send_trap_144(guid),
                Action::CheckPort(guid) => self.election_triggers.note_sm_port(guid),
                Action::FindMaster(guid) => self.election_triggers.other_master = Some(guid),
                Action::LogState(state) => {
                    self.since = now;
                    ElectionLog::log_state(state);
                }
                Action::Log(notice) => {
                    self.has_seen_other_master |= notice.shows_other_master();
                    let description = |guid| self.remote_sms.get(&guid).map(|remote_sm| &remote_sm.description);
                    self.election_log.log_notice(notice, &self.own, self.election.timers(), description);
                }
            }
        }
        if self.election.is_in_term() && !was_in_term {
            self.terms += 1;
        }
        self.election_triggers.has_election_changed |= summary(&self.election) != before;
        if may_forget {
            self.remote_sms.retain(|&guid, _| self.election.knows(guid));
            self.pending.retain(|_, (guid, kind)| self.election.knows(*guid) || !matches!(kind, SmInfoRequest::Poll));
        }
    }

    fn take_remote_port(&mut self, remote: RemoteSmPort) -> Option<DiscoveredSm> {
        let RemoteSmPort { port, name, path, m_key, claims_master, is_stale } = remote;
        let guid = port.guid;
        let path = path.or(self.remote_sms.get(&guid).map(|remote_sm| remote_sm.path))?;
        let former = self.remote_sms.remove(&guid);
        let is_rerouted = former.as_ref().is_some_and(|remote_sm| remote_sm.path != path);
        let (mut description, was_polled, flags) =
            former.map(|remote_sm| (remote_sm.description, remote_sm.was_polled, remote_sm.flags)).unwrap_or_default();
        description.name = name;
        if !self.election.allows(guid) {
            self.election_log.report_disallowed(guid, &description);
        }
        self.remote_sms.insert(guid, RemoteSm { path, port, m_key, description, was_polled, flags });
        Some(DiscoveredSm { guid, claims_master, is_stale, is_rerouted })
    }

    fn read_poll(&mut self, guid: Guid, outcome: Outcome, now: Moment) -> PollOutcome {
        let Some(RemoteSm { description, flags, .. }) = self.remote_sms.get_mut(&guid) else {
            return PollOutcome::Unanswered;
        };
        let (info, poll) = match outcome.map(SmInfo::from_payload) {
            // Another GUID means that the path now leads elsewhere.
            Ok(info) if info.guid() != guid => return PollOutcome::Unanswered,
            Err(Failure::NoAnswer | Failure::Withdrawn | Failure::Busy) => return PollOutcome::Unanswered,
            Err(Failure::Refused(_)) => (None, PollOutcome::Refused),
            Ok(info) => {
                let former_flags = std::mem::replace(flags, Signature::flags_in(&info));
                if info.state() == SmState::Master {
                    self.last_master = Some((guid, now));
                    self.election_triggers.has_election_changed |= (former_flags ^ *flags).contains(Flags::HAS_STATE);
                }
                let answer = PollResponse {
                    state: info.state(),
                    priority: info.priority(),
                    implementation: if Signature::Response.is_on(&info) {
                        Implementation::Weftsm
                    } else {
                        Implementation::Other
                    },
                    // A master that hides its SM_Key because we lack the M_Key does not count as having another key.
                    shares_key: [info.sm_key(), Key::NONE].contains(&self.own.sm_key())
                        || info.sm_key() == Key::NONE && self.m_key_check.is_locked_out(),
                    is_aside: flags.contains(Flags::ASIDE),
                    is_syncing: flags.contains(Flags::SYNCING),
                    has_advanced: description.info.is_none_or(|last| last.activity_count() != info.activity_count()),
                };
                (Some(Signature::removed_from(info)), PollOutcome::Answered(answer))
            }
        };
        let state_and_priority = |info: Option<SmInfo>| info.map(|info| (info.state(), info.priority()));
        self.election_triggers.has_election_changed |= state_and_priority(description.info) != state_and_priority(info);
        description.info = info;
        if let PollOutcome::Answered(answer) = poll {
            self.election_log.report_sm_key(guid, description, answer.shares_key);
        }
        poll
    }

    fn send(&mut self, guid: Guid, kind: SmInfoRequest, now: Moment) {
        let mut own = self.sm_info();
        let Some(remote_sm) = self.remote_sms.get_mut(&guid) else { return };
        let path = Route::Directed(remote_sm.path);
        let m_key = remote_sm.m_key;
        let (method, modifier, payload, tries) = match kind {
            SmInfoRequest::Poll => {
                // OpenSM drops SMInfo for a moment after it has set IsSM, and our writes wait for its response.
                let tries = if remote_sm.was_polled { Tries::One } else { Tries::Eager };
                remote_sm.was_polled = true;
                // A poll carries no SM_Key, or any host that sets IsSM could learn a secret key.
                (Method::Get, 0, Signature::Request.put_on(*own.set_sm_key(Key::NONE)), tries)
            }
            // The payload shows the state that this control is sent from, although we have left that state by now.
            SmInfoRequest::Set(control) => {
                let state = if control == SmControl::Acknowledge { SmState::Standby } else { SmState::Master };
                (Method::Set, control.code(), *own.set_state(state), Tries::LoadedConfiguration)
            }
        };
        let attribute = AttributeId::SmInfo;
        let payload = payload.payload();
        self.last_ticket = self.last_ticket.wrapping_add(1);
        self.pending.insert(Ticket(self.last_ticket), (guid, kind));
        let request = Request { node: guid, path, method, attribute, modifier, payload, m_key, tries };
        self.dispatcher.submit(Ticket(self.last_ticket), request, now);
    }

    /// The election repeats the trap for as long as it is needed, so nothing waits for the TrapRepress.
    fn send_trap_144(&mut self, guid: Guid) {
        let OwnPort { lid, producer, capabilities, .. } = self.own_port;
        let Some(remote_sm) = self.remote_sms.get(&guid) else { return };
        if !remote_sm.port.lid.is_unicast() || !lid.is_unicast() {
            return;
        }
        let mut notice = Notice::default();
        notice.set_is_generic(true).set_notice_type(NoticeType::Informational).set_producer(producer);
        notice.set_trap_number(TrapNumber::LocalChange).set_issuer_lid(lid).set_port_lid(lid);
        notice.set_capabilities(capabilities).set_has_local_changes(true).set_local_changes(LocalChanges::SM_PRIORITY);
        self.last_ticket = self.last_ticket.wrapping_add(1);
        let transaction = TransactionId((self.last_ticket as u32).into());
        let mut trap = Smp::lid_routed(Method::Trap, AttributeId::Notice, 0, transaction);
        trap.set_payload(&notice.payload());
        self.traps.push(Outgoing {
            to: Address::smi(remote_sm.port.lid),
            mad: trap.0.to_vec(),
            timeout: Duration::ZERO,
            retries: 0,
        });
    }
}

fn read_reply(outcome: Outcome) -> HandoverReply {
    match outcome {
        Ok(_) => HandoverReply::Accepted,
        Err(Failure::Refused(_)) => HandoverReply::Refused,
        Err(Failure::NoAnswer | Failure::Withdrawn | Failure::Busy) => HandoverReply::Unanswered,
    }
}

//! Puts the election on the wire. It has a dispatcher of its own, so no poll waits behind the sweep's SMPs.

mod allowance;
mod mark;
mod requests;

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::time::Duration;

use allowance::Allowance;
use mark::Mark;
use weft_config::{Settings, Window};
use weft_election::{Action, Answer, Election, Event, Make, Poll, Reply, Rules, Sighting};
use weft_mad::transport::{Address, Outgoing};
use weft_mad::{
    Attribute, AttributeId, CapabilityMask, DirectedPath, Guid, Key, Lid, LocalChanges, Method, Moment, Notice,
    NoticeType, PortInfo, Producer, SmControl, SmInfo, SmState, Smp, TransactionId, TrapNumber,
};

use super::narrator::{Absence, Narrator, Portrait};
use super::{ManagerPort, OtherManager};
use crate::agenda::Agenda;
use crate::dispatch::{Dispatcher, Failure, Outcome, Request, Series, Ticket, Tries};
use crate::keys::{Guard, Lock};

/// Every host of a cluster may run a manager by mistake.
const IN_FLIGHT: NonZeroU32 = NonZeroU32::new(16).unwrap();

/// One unbroken term as master. A write that carries another epoch is never sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Epoch(u64);

/// What the sweep knows of the managers' ports.
pub struct Roster<'a> {
    pub own_port: OwnPort,
    pub own_place: ManagerPort,
    pub others: Vec<Contact>,
    pub hides_master: bool,
    pub is_reachable: &'a dyn Fn(Guid) -> bool,
}

#[derive(Clone, Copy, Debug)]
pub struct OwnPort {
    pub lid: Lid,
    pub producer: Producer,
    pub capabilities: CapabilityMask,
    pub lock: Lock,
    /// It is Active, and names another port as the master's.
    pub has_master: bool,
}

#[derive(Clone, Debug)]
pub struct Contact {
    pub port: ManagerPort,
    pub name: String,
    /// `None` while something on the way is under suspicion.
    pub path: Option<DirectedPath>,
    pub m_key: Key,
    pub names_itself: bool,
    pub is_doubted: bool,
}

#[derive(Debug)]
struct Link {
    path: DirectedPath,
    port: ManagerPort,
    m_key: Key,
    portrait: Portrait,
    was_polled: bool,
}

#[derive(Clone, Copy, Debug)]
enum Errand {
    Poll,
    Order(SmControl),
}

#[derive(Debug)]
pub struct Liaison {
    pub own_port: OwnPort,
    pub guard: Guard,
    pub has_met_master: bool,
    /// As of the last roster.
    pub place: Option<ManagerPort>,
    /// When the state last changed.
    pub since: Moment,
    own: SmInfo,
    election: Election,
    terms: u64,
    dispatcher: Dispatcher,
    links: BTreeMap<Guid, Link>,
    errands: BTreeMap<Ticket, (Guid, Errand)>,
    last_ticket: usize,
    traps: Vec<Outgoing>,
    /// For the sweep.
    findings: Agenda,
    narrator: Narrator,
    stray_orders: Allowance,
    stray_greetings: Allowance,
}

impl Liaison {
    pub fn new(port_guid: Guid, settings: &Settings) -> Self {
        let election = Election::new(Rules::new(port_guid, settings));
        Self {
            own_port: OwnPort {
                lid: Lid::PERMISSIVE,
                producer: Producer::ChannelAdapter,
                capabilities: CapabilityMask::IS_SM,
                lock: Lock::of(&PortInfo::default(), settings),
                has_master: true,
            },
            guard: Guard::new(settings),
            own: *SmInfo::default().set_guid(port_guid).set_priority(settings.sm_priority).set_sm_key(settings.sm_key),
            has_met_master: false,
            place: None,
            since: Moment::START,
            narrator: Narrator::new(election.state()),
            stray_orders: Allowance::default(),
            stray_greetings: Allowance::default(),
            election,
            terms: 0,
            dispatcher: Dispatcher::new(settings, Window::Fixed(IN_FLIGHT), Series::Election),
            links: BTreeMap::new(),
            errands: BTreeMap::new(),
            last_ticket: 0,
            traps: Vec::new(),
            findings: Agenda::default(),
        }
    }

    pub fn reconfigure(&mut self, settings: &Settings, now: Moment) {
        self.own.set_priority(settings.sm_priority).set_sm_key(settings.sm_key);
        self.handle(Event::Reconfigured(Rules::new(self.own.guid(), settings)), now);
    }

    pub fn election(&self) -> &Election {
        &self.election
    }

    pub fn dispatcher(&mut self) -> &mut Dispatcher {
        &mut self.dispatcher
    }

    pub fn outstanding(&self) -> usize {
        self.dispatcher.outstanding()
    }

    pub fn next_deadline(&self) -> Option<Moment> {
        self.dispatcher.next_deadline()
    }

    pub fn take_outgoing(&mut self) -> impl Iterator<Item = Outgoing> {
        self.dispatcher.take_outgoing().into_iter().chain(self.traps.drain(..))
    }

    pub fn epoch(&self) -> Option<Epoch> {
        self.election.is_in_office().then_some(Epoch(self.terms))
    }

    pub fn sm_info(&self) -> SmInfo {
        let priority = self.election.rank().for_other_makes().priority();
        *self.own.clone().set_state(self.election.state()).set_priority(priority)
    }

    pub fn reason(&self) -> &str {
        self.narrator.reason()
    }

    pub fn advance_activity_count(&mut self) {
        self.own.set_activity_count(self.own.activity_count().wrapping_add(1));
    }

    pub fn peers(&self) -> Vec<SmInfo> {
        self.links.values().filter_map(|link| link.portrait.info).collect()
    }

    pub fn others(&self) -> Vec<OtherManager> {
        let other = |(&guid, Link { port, portrait, .. }): (&Guid, &Link)| {
            let (state, priority) = portrait.info.map(|info| (info.state(), info.priority())).unzip();
            Some(OtherManager { port: *port, state, priority, standing: self.election.standing(guid)? })
        };
        self.links.iter().filter_map(other).collect()
    }

    pub fn set_own_port(&mut self, port: OwnPort, now: Moment) {
        self.own_port = port;
        self.guard.update(port.lock, now);
    }

    pub fn take_roster(&mut self, roster: Roster<'_>, now: Moment) {
        self.set_own_port(roster.own_port, now);
        self.place = Some(roster.own_place);
        for (&guid, link) in &mut self.links {
            link.portrait.absence = if (roster.is_reachable)(guid) { Absence::NoIsSm } else { Absence::Unreachable };
        }
        let managers = roster.others.into_iter().filter_map(|contact| self.take_contact(contact)).collect();
        self.handle(Event::Sighted { managers, hides_master: roster.hides_master }, now);
    }

    /// Gives the election the outcomes of its SMPs, and the sweep what the election wants of it.
    pub fn collect(&mut self, agenda: &mut Agenda, now: Moment) {
        for (ticket, outcome) in self.dispatcher.take_completed() {
            let event = match self.errands.remove(&ticket) {
                Some((guid, Errand::Poll)) => Event::Polled(guid, self.read_poll(guid, outcome)),
                Some((guid, Errand::Order(SmControl::Handover))) => Event::Replied(guid, read_reply(outcome)),
                _ => continue,
            };
            self.handle(event, now);
        }
        agenda.take_findings(&mut self.findings);
    }

    pub fn handle(&mut self, event: Event, now: Moment) {
        let outlook = |it: &Election| (it.is_in_office(), it.state(), it.master(), it.is_survey_due());
        let (before, was_in_office) = (outlook(&self.election), self.election.is_in_office());
        let may_forget = matches!(event, Event::Sighted { .. } | Event::LinkLost);
        for action in self.election.handle(event) {
            match action {
                Action::Poll(guid) => self.send(guid, Errand::Poll, now),
                Action::Order(guid, control) => self.send(guid, Errand::Order(control), now),
                Action::Nudge(guid) => self.nudge(guid),
                Action::LookAt(guid) => self.findings.note_manager(guid),
                Action::SeekRival(guid) => self.findings.rival = Some(guid),
                Action::Announce(state) => {
                    self.since = now;
                    Narrator::announce(state);
                }
                Action::Tell(news) => {
                    self.has_met_master |= news.shows_other_master();
                    let portrait = |guid| self.links.get(&guid).map(|link| &link.portrait);
                    self.narrator.tell(news, &self.own, self.election.timers(), portrait);
                }
            }
        }
        self.terms += u64::from(self.election.is_in_office() && !was_in_office);
        self.findings.has_election_news |= outlook(&self.election) != before;
        if may_forget {
            self.links.retain(|&guid, _| self.election.knows(guid));
            self.errands.retain(|_, (guid, errand)| self.election.knows(*guid) || !matches!(errand, Errand::Poll));
        }
    }

    fn take_contact(&mut self, contact: Contact) -> Option<Sighting> {
        let Contact { port, name, path, m_key, names_itself, is_doubted } = contact;
        let guid = port.guid;
        let path = path.or(self.links.get(&guid).map(|link| link.path))?;
        let former = self.links.remove(&guid);
        let is_rerouted = former.as_ref().is_some_and(|link| link.path != path);
        let (mut portrait, was_polled) = former.map(|link| (link.portrait, link.was_polled)).unwrap_or_default();
        portrait.name = name;
        if !self.election.allows(guid) {
            self.narrator.report_disallowed(guid, &portrait);
        }
        self.links.insert(guid, Link { path, port, m_key, portrait, was_polled });
        Some(Sighting { guid, names_itself, is_doubted, is_rerouted })
    }

    fn read_poll(&mut self, guid: Guid, outcome: Outcome) -> Poll {
        let Some(Link { portrait, .. }) = self.links.get_mut(&guid) else { return Poll::Unanswered };
        let (info, poll) = match outcome.map(SmInfo::from_payload) {
            // Another GUID means that the path now leads elsewhere.
            Ok(info) if info.guid() != guid => return Poll::Unanswered,
            Err(Failure::NoAnswer | Failure::Withdrawn | Failure::Busy) => return Poll::Unanswered,
            Err(Failure::Refused(_)) => (None, Poll::Refused),
            Ok(info) => {
                let answer = Answer {
                    state: info.state(),
                    priority: info.priority(),
                    make: if Mark::Answer.is_on(&info) { Make::Weftsm } else { Make::Other },
                    // A master that hides its SM_Key for our lack of the M_Key is no stranger.
                    shares_key: [info.sm_key(), Key::NONE].contains(&self.own.sm_key())
                        || info.sm_key() == Key::NONE && self.guard.is_locked_out(),
                    is_aside: Mark::shows_aside(&info),
                    has_advanced: portrait.info.is_none_or(|last| last.activity_count() != info.activity_count()),
                };
                (Some(Mark::removed_from(info)), Poll::Answered(answer))
            }
        };
        let standing = |info: Option<SmInfo>| info.map(|info| (info.state(), info.priority()));
        self.findings.has_election_news |= standing(std::mem::replace(&mut portrait.info, info)) != standing(info);
        if let Poll::Answered(answer) = poll {
            self.narrator.note_key(guid, portrait, answer.shares_key);
        }
        poll
    }

    fn send(&mut self, guid: Guid, errand: Errand, now: Moment) {
        let mut own = self.sm_info();
        let Some(link) = self.links.get_mut(&guid) else { return };
        let (path, m_key) = (link.path, link.m_key);
        let (method, modifier, payload, tries) = match errand {
            Errand::Poll => {
                // OpenSM drops SMInfo for a moment after it has set IsSM, and our writes wait for its answer.
                let tries = if std::mem::replace(&mut link.was_polled, true) { Tries::One } else { Tries::Eager };
                // A manager with a hidden key must not give it to whoever sets IsSM.
                (Method::Get, 0, Mark::Question.put_on(*own.set_sm_key(Key::NONE)), tries)
            }
            // The payload shows the state that the order is sent from, which we have left by now.
            Errand::Order(control) => {
                let state = if control == SmControl::Acknowledge { SmState::Standby } else { SmState::Master };
                (Method::Set, control.code(), *own.set_state(state), Tries::LoadedConfiguration)
            }
        };
        let (attribute, payload) = (AttributeId::SmInfo, payload.payload());
        self.last_ticket = self.last_ticket.wrapping_add(1);
        self.errands.insert(Ticket(self.last_ticket), (guid, errand));
        let request = Request { node: guid, path, method, attribute, modifier, payload, m_key, tries };
        self.dispatcher.submit(Ticket(self.last_ticket), request, now);
    }

    /// It is sent again while it is needed, so nothing waits for its TrapRepress.
    fn nudge(&mut self, guid: Guid) {
        let OwnPort { lid, producer, capabilities, .. } = self.own_port;
        let Some(link) = self.links.get(&guid).filter(|link| link.port.lid.is_unicast() && lid.is_unicast()) else {
            return;
        };
        let mut notice = Notice::default();
        notice.set_is_generic(true).set_notice_type(NoticeType::Informational).set_producer(producer);
        notice.set_trap_number(TrapNumber::LocalChange).set_issuer_lid(lid).set_port_lid(lid);
        notice.set_capabilities(capabilities).set_has_local_changes(true).set_local_changes(LocalChanges::SM_PRIORITY);
        self.last_ticket = self.last_ticket.wrapping_add(1);
        let transaction = TransactionId((self.last_ticket as u32).into());
        let mut trap = Smp::lid_routed(Method::Trap, AttributeId::Notice, 0, transaction);
        trap.set_payload(&notice.payload());
        self.traps.push(Outgoing {
            to: Address::smi(link.port.lid),
            mad: trap.0.to_vec(),
            timeout: Duration::ZERO,
            retries: 0,
        });
    }
}

fn read_reply(outcome: Outcome) -> Reply {
    match outcome {
        Ok(_) => Reply::Accepted,
        Err(Failure::Refused(_)) => Reply::Refused,
        Err(Failure::NoAnswer | Failure::Withdrawn | Failure::Busy) => Reply::Unanswered,
    }
}

//! A model of a subnet with three real elections: unordered messages between them, and each sweep's view of the ports.
//!
//! The model gives only the guarantees that `Control` gives the election. Each poll and each HANDOVER has one outcome
//! at its sender, while the receiver may never see a Set, or may see it again at any later time.

use weft_election::{
    Action, DiscoveredSm, Election, ElectionConfig, Event, HandoverReply, Implementation, PollOutcome, PollResponse,
    Rank, Ticks, Timers,
};
use weft_mad::{Guid, Priority, SmControl, SmState};

pub(crate) const SM_COUNT: usize = 3;

/// The shortest values at which the timers still expire in their order. One lost poll stands for four real ones.
const TIMERS: Timers = Timers {
    weftsm_timeout: Ticks(1),
    peer_timeout: Ticks(2),
    misses: 2,
    tries: 1,
    deferral: Ticks(1),
    handover_timeout: Ticks(1),
    backoff: Ticks(2),
    backoff_doublings: 0,
    normal_interval: Ticks(1),
    slow_interval: Ticks(1),
};

/// The lower ID has the lower GUID, and so wins a tie.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Id(pub usize);

impl Id {
    pub(crate) fn all() -> impl Iterator<Item = Self> + Clone {
        (0..SM_COUNT).map(Self)
    }

    pub(crate) fn guid(self) -> Guid {
        Guid(self.0 as u64 + 1)
    }

    fn of(guid: Guid) -> Self {
        Self(guid.0 as usize - 1)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Message {
    /// `early` is the outcome if the poll reaches the peer at once, and only the response takes time.
    Poll {
        from: Id,
        to: Id,
        early: PollOutcome,
    },
    SmInfoSet(SmInfoSet),
    Reply {
        from: Id,
        to: Id,
        reply: HandoverReply,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct SmInfoSet {
    from: Id,
    to: Id,
    control: SmControl,
}

impl Message {
    /// Equal sets of messages must make equal states.
    fn sort_key(&self) -> (Id, Id, u32) {
        match *self {
            Self::Poll { from, to, .. } => (from, to, 0),
            Self::SmInfoSet(SmInfoSet { from, to, control }) => (from, to, control.code()),
            Self::Reply { from, to, reply } => (to, from, 10 + reply as u32),
        }
    }

    /// The SM that waits for the message's outcome, and the SM that it asks.
    pub(crate) fn parties(&self) -> (Id, Id) {
        let (asker, asked, _) = self.sort_key();
        (asker, asked)
    }
}

/// For each other reachable port with IsSM, whether that port claims to be master.
type View = [Option<bool>; SM_COUNT];

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Process {
    pub election: Election,
    pub is_paused: bool,
    is_discovering: bool,
    view: View,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Subnet {
    pub processes: [Option<Process>; SM_COUNT],
    priorities: [Priority; SM_COUNT],
    claims_master: [bool; SM_COUNT],
    /// This SM is alone in its part of the fabric.
    pub cut_off: Option<Id>,
    pub messages: Vec<Message>,
    /// The other SMs take this one for another implementation.
    other_implementation: Option<Id>,
}

impl Subnet {
    pub(crate) fn new(other_implementation: Option<Id>) -> Self {
        Self {
            other_implementation,
            processes: [const { None }; SM_COUNT],
            priorities: [Priority(0); SM_COUNT],
            claims_master: [false; SM_COUNT],
            cut_off: None,
            messages: Vec::new(),
        }
    }

    pub(crate) fn running(&self, id: Id) -> Option<&Election> {
        self.processes[id.0].as_ref().filter(|process| !process.is_paused).map(|process| &process.election)
    }

    pub(crate) fn are_joined(&self, one: Id, other: Id) -> bool {
        (self.cut_off == Some(one)) == (self.cut_off == Some(other))
    }

    pub(crate) fn start(&mut self, id: Id) {
        let election = Election::new(self.config(id));
        self.processes[id.0] =
            Some(Process { election, is_paused: false, is_discovering: false, view: [None; SM_COUNT] });
    }

    /// The Sets that the SM has sent stay in flight.
    pub(crate) fn kill(&mut self, id: Id) {
        self.processes[id.0] = None;
        self.messages.retain(|message| matches!(message, Message::SmInfoSet(_)) || message.parties().0 != id);
    }

    pub(crate) fn set_paused(&mut self, id: Id, is_paused: bool) {
        if let Some(process) = &mut self.processes[id.0] {
            process.is_paused = is_paused;
        }
        self.handle(id, Event::Paused);
    }

    pub(crate) fn promote(&mut self, id: Id) {
        self.priorities[id.0] = Priority(self.priorities.iter().map(|priority| priority.0 + 1).max().unwrap_or(0));
        self.handle(id, Event::Reconfigured(self.config(id)));
    }

    /// The operator's handover, or `None` if it would be refused. Only a weftsm has that command.
    pub(crate) fn hand_over(&mut self, id: Id, successor: Id) -> Option<()> {
        if self.other_implementation == Some(id) {
            return None;
        }
        self.running(id)?.choose_successor(Some(successor.guid())).ok()?;
        self.handle(id, Event::SteppedAside(successor.guid()));
        Some(())
    }

    /// Whether the SM's sweep has a discovery to begin or end, or a change to find.
    pub(crate) fn has_sweep_work(&self, id: Id) -> bool {
        let has_work =
            |it: &Process| it.is_discovering || it.election.is_discovery_due() || it.view != self.view_from(id);
        self.running(id).is_some_and(|election| election.state() != SmState::NotActive)
            && self.processes[id.0].as_ref().is_some_and(has_work)
    }

    pub(crate) fn sweep(&mut self, id: Id) {
        let view = self.view_from(id);
        let Some(process) = &mut self.processes[id.0] else { return };
        let was_discovering = std::mem::take(&mut process.is_discovering);
        if !was_discovering && process.election.is_discovery_due() {
            process.is_discovering = true;
            return self.handle(id, Event::DiscoveryBegun);
        }
        process.view = view;
        let discovered_sm = |peer: Id| {
            Some(DiscoveredSm { guid: peer.guid(), claims_master: view[peer.0]?, is_stale: false, is_rerouted: false })
        };
        self.handle(
            id,
            Event::SmsDiscovered { sms: Id::all().filter_map(discovered_sm).collect(), has_hidden_master: false },
        );
        if was_discovering {
            self.handle(id, Event::DiscoveryEnded);
        }
        // A poll of a peer that is forgotten has no outcome.
        let election = self.processes[id.0].as_ref().map(|process| &process.election);
        let is_void = |to: Id| election.is_none_or(|election| !election.knows(to.guid()));
        self.messages
            .retain(|message| !matches!(*message, Message::Poll { from, to, .. } if from == id && is_void(to)));
    }

    /// An outcome waits in the queue of a paused SM.
    pub(crate) fn can_arrive(&self, message: &Message) -> bool {
        matches!(message, Message::SmInfoSet(_)) || self.running(message.parties().0).is_some()
    }

    pub(crate) fn poll(&self, from: Id, to: Id) -> PollOutcome {
        match &self.processes[to.0] {
            _ if !self.are_joined(from, to) => PollOutcome::Unanswered,
            None => PollOutcome::Refused,
            Some(process) if process.is_paused => PollOutcome::Unanswered,
            Some(process) => PollOutcome::Answered(PollResponse {
                is_syncing: false,
                state: process.election.state(),
                priority: self.priorities[to.0],
                implementation: if self.other_implementation == Some(to) {
                    Implementation::Other
                } else {
                    Implementation::Weftsm
                },
                shares_key: true,
                is_aside: process.election.ranks_last(),
                has_advanced: true,
            }),
        }
    }

    /// Returns the receiver's reply.
    pub(crate) fn deliver_set(&mut self, SmInfoSet { from, to, control }: SmInfoSet) -> HandoverReply {
        let sender_state = if control == SmControl::Acknowledge { SmState::Standby } else { SmState::Master };
        match self.running(to).filter(|_| self.are_joined(from, to)) {
            None => HandoverReply::Unanswered,
            Some(election) if election.check_set(from.guid(), sender_state, control).is_err() => HandoverReply::Refused,
            Some(_) => {
                self.handle(to, Event::SetReceived { sender: from.guid(), control });
                HandoverReply::Accepted
            }
        }
    }

    pub(crate) fn reply_to(&mut self, set: SmInfoSet, reply: HandoverReply) {
        if set.control == SmControl::Handover && self.processes[set.from.0].is_some() {
            self.post(Message::Reply { from: set.to, to: set.from, reply });
        }
    }

    pub(crate) fn handle(&mut self, id: Id, event: Event) {
        let Some(process) = self.processes[id.0].as_mut().filter(|process| !process.is_paused) else { return };
        let actions = process.election.handle(event);
        let may_write = process.election.may_write();
        let has_left = process.election.has_left();
        for action in actions {
            match action {
                Action::Poll(to) => {
                    self.post(Message::Poll { from: id, to: Id::of(to), early: self.poll(id, Id::of(to)) })
                }
                Action::SendSet(to, control) => {
                    self.post(Message::SmInfoSet(SmInfoSet { from: id, to: Id::of(to), control }))
                }
                // The model's sweep finds each change by itself, and none of its SMs needs a trap.
                Action::CheckPort(_)
                | Action::FindMaster(_)
                | Action::SendTrap144(_)
                | Action::Log(_)
                | Action::LogState(_) => {}
            }
        }
        for port in Id::all() {
            if may_write && self.are_joined(id, port) {
                self.claims_master[port.0] = port == id;
            }
        }
        if has_left {
            self.kill(id);
        }
    }

    fn post(&mut self, message: Message) {
        let place = self.messages.partition_point(|other| other.sort_key() <= message.sort_key());
        self.messages.insert(place, message);
    }

    fn view_from(&self, id: Id) -> View {
        let is_seen = |peer: usize| peer != id.0 && self.processes[peer].is_some() && self.are_joined(id, Id(peer));
        std::array::from_fn(|peer| is_seen(peer).then_some(self.claims_master[peer]))
    }

    fn config(&self, id: Id) -> ElectionConfig {
        let rank = Rank::new(self.priorities[id.0], id.guid());
        ElectionConfig {
            rank,
            master_rank: rank,
            allowed: Vec::new(),
            ignores_others: false,
            is_inactive: false,
            timers: TIMERS,
        }
    }
}

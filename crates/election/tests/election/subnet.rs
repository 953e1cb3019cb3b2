//! Three real elections, and what stands between them: messages in no order, and a sweep's view of the ports.
//!
//! It keeps the promises that the control makes to the election, and no others. Each poll and each HANDOVER has one
//! outcome at its sender, while the receiver may see an order never, or again at any later time.

use weft_election::{Action, Answer, Beats, Election, Event, Make, Poll, Rank, Reply, Rules, Sighting, Timers};
use weft_mad::{Guid, Priority, SmControl, SmState};

pub const MANAGERS: usize = 3;

/// The shortest at which each timer still runs out in its turn. One lost poll counts for as much as four real ones.
const TIMERS: Timers = Timers {
    trust: Beats(1),
    patience: Beats(2),
    misses: 2,
    tries: 1,
    deference: Beats(1),
    uptake: Beats(1),
    disgrace: Beats(2),
    disgrace_doublings: 0,
    easy_interval: Beats(1),
    slow_interval: Beats(1),
};

/// The lower has the lower GUID, and so wins a tie.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Id(pub usize);

impl Id {
    pub fn all() -> impl Iterator<Item = Self> + Clone {
        (0..MANAGERS).map(Self)
    }

    pub fn guid(self) -> Guid {
        Guid(self.0 as u64 + 1)
    }

    fn of(guid: Guid) -> Self {
        Self(guid.0 as usize - 1)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Message {
    /// With the outcome that it has if the peer is asked at once, and only the answer takes time.
    Poll {
        from: Id,
        to: Id,
        early: Poll,
    },
    Order(Order),
    Reply {
        from: Id,
        to: Id,
        reply: Reply,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Order {
    from: Id,
    to: Id,
    control: SmControl,
}

impl Message {
    /// Equal sets of messages must make equal states.
    fn sort_key(&self) -> (Id, Id, u32) {
        match *self {
            Self::Poll { from, to, .. } => (from, to, 0),
            Self::Order(Order { from, to, control }) => (from, to, control.code()),
            Self::Reply { from, to, reply } => (to, from, 10 + reply as u32),
        }
    }

    /// The manager that waits for its outcome, and the one that it asks.
    pub fn parties(&self) -> (Id, Id) {
        let (asker, asked, _) = self.sort_key();
        (asker, asked)
    }
}

/// For each other port with IsSM that can be reached, whether it names itself as master.
type View = [Option<bool>; MANAGERS];

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Process {
    pub election: Election,
    pub is_paused: bool,
    is_surveying: bool,
    view: View,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Subnet {
    pub processes: [Option<Process>; MANAGERS],
    priorities: [Priority; MANAGERS],
    names_itself: [bool; MANAGERS],
    /// It has a part of the fabric to itself.
    pub cut_off: Option<Id>,
    pub messages: Vec<Message>,
    /// The others take it for a manager of another make.
    foreigner: Option<Id>,
}

impl Subnet {
    pub fn new(foreigner: Option<Id>) -> Self {
        Self {
            foreigner,
            processes: [const { None }; MANAGERS],
            priorities: [Priority(0); MANAGERS],
            names_itself: [false; MANAGERS],
            cut_off: None,
            messages: Vec::new(),
        }
    }

    pub fn awake(&self, id: Id) -> Option<&Election> {
        self.processes[id.0].as_ref().filter(|process| !process.is_paused).map(|process| &process.election)
    }

    pub fn are_joined(&self, one: Id, other: Id) -> bool {
        (self.cut_off == Some(one)) == (self.cut_off == Some(other))
    }

    pub fn start(&mut self, id: Id) {
        let election = Election::new(self.rules(id));
        self.processes[id.0] =
            Some(Process { election, is_paused: false, is_surveying: false, view: [None; MANAGERS] });
    }

    /// Its orders are already on the wire.
    pub fn kill(&mut self, id: Id) {
        self.processes[id.0] = None;
        self.messages.retain(|message| matches!(message, Message::Order(_)) || message.parties().0 != id);
    }

    pub fn set_paused(&mut self, id: Id, is_paused: bool) {
        self.processes[id.0].iter_mut().for_each(|process| process.is_paused = is_paused);
        self.handle(id, Event::Paused);
    }

    pub fn promote(&mut self, id: Id) {
        self.priorities[id.0] = Priority(self.priorities.iter().map(|priority| priority.0 + 1).max().unwrap_or(0));
        self.handle(id, Event::Reconfigured(self.rules(id)));
    }

    /// The operator's order, if it is one that would be taken. A manager of another make takes none.
    pub fn hand_over(&mut self, id: Id, heir: Id) -> Option<()> {
        self.awake(id).filter(|_| self.foreigner != Some(id))?.choose_heir(Some(heir.guid())).ok()?;
        self.handle(id, Event::SteppedAside(heir.guid()));
        Some(())
    }

    /// Whether its sweep has a survey to begin or end, or a change to find.
    pub fn has_sweep_work(&self, id: Id) -> bool {
        let has_work = |it: &Process| it.is_surveying || it.election.is_survey_due() || it.view != self.view_from(id);
        self.awake(id).is_some_and(|election| election.state() != SmState::NotActive)
            && self.processes[id.0].as_ref().is_some_and(has_work)
    }

    pub fn sweep(&mut self, id: Id) {
        let view = self.view_from(id);
        let Some(process) = &mut self.processes[id.0] else { return };
        let was_surveying = std::mem::take(&mut process.is_surveying);
        if !was_surveying && process.election.is_survey_due() {
            process.is_surveying = true;
            return self.handle(id, Event::SurveyBegun);
        }
        process.view = view;
        let sighting = |peer: Id| {
            Some(Sighting { guid: peer.guid(), names_itself: view[peer.0]?, is_doubted: false, is_rerouted: false })
        };
        self.handle(id, Event::Sighted { managers: Id::all().filter_map(sighting).collect(), hides_master: false });
        if was_surveying {
            self.handle(id, Event::SurveyEnded);
        }
        // A poll of a peer that is forgotten has no outcome.
        let election = self.processes[id.0].as_ref().map(|process| &process.election);
        let is_void = |to: Id| election.is_none_or(|election| !election.knows(to.guid()));
        self.messages
            .retain(|message| !matches!(*message, Message::Poll { from, to, .. } if from == id && is_void(to)));
    }

    /// An outcome waits in the queue of a paused manager.
    pub fn can_arrive(&self, message: &Message) -> bool {
        matches!(message, Message::Order(_)) || self.awake(message.parties().0).is_some()
    }

    pub fn poll(&self, from: Id, to: Id) -> Poll {
        match &self.processes[to.0] {
            _ if !self.are_joined(from, to) => Poll::Unanswered,
            None => Poll::Refused,
            Some(process) if process.is_paused => Poll::Unanswered,
            Some(process) => Poll::Answered(Answer {
                state: process.election.state(),
                priority: self.priorities[to.0],
                make: if self.foreigner == Some(to) { Make::Other } else { Make::Weftsm },
                shares_key: true,
                is_aside: process.election.is_aside(),
                has_advanced: true,
            }),
        }
    }

    /// Returns what the receiver makes of it.
    pub fn give_order(&mut self, Order { from, to, control }: Order) -> Reply {
        let sender_state = if control == SmControl::Acknowledge { SmState::Standby } else { SmState::Master };
        match self.awake(to).filter(|_| self.are_joined(from, to)) {
            None => Reply::Unanswered,
            Some(election) if election.judge(from.guid(), sender_state, control).is_err() => Reply::Refused,
            Some(_) => {
                self.handle(to, Event::Ordered { sender: from.guid(), control });
                Reply::Accepted
            }
        }
    }

    pub fn reply_to(&mut self, order: Order, reply: Reply) {
        if order.control == SmControl::Handover && self.processes[order.from.0].is_some() {
            self.post(Message::Reply { from: order.to, to: order.from, reply });
        }
    }

    pub fn handle(&mut self, id: Id, event: Event) {
        let Some(process) = self.processes[id.0].as_mut().filter(|process| !process.is_paused) else { return };
        let actions = process.election.handle(event);
        let (may_write, has_left) = (process.election.may_write(), process.election.has_left());
        for action in actions {
            match action {
                Action::Poll(to) => {
                    self.post(Message::Poll { from: id, to: Id::of(to), early: self.poll(id, Id::of(to)) })
                }
                Action::Order(to, control) => self.post(Message::Order(Order { from: id, to: Id::of(to), control })),
                // The sweep here finds each change unasked, and no manager of another make needs a trap.
                Action::LookAt(_) | Action::SeekRival(_) | Action::Nudge(_) | Action::Tell(_) | Action::Announce(_) => {
                }
            }
        }
        for port in Id::all().filter(|_| may_write) {
            if self.are_joined(id, port) {
                self.names_itself[port.0] = port == id;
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
        std::array::from_fn(|peer| is_seen(peer).then_some(self.names_itself[peer]))
    }

    fn rules(&self, id: Id) -> Rules {
        let rank = Rank::new(self.priorities[id.0], id.guid());
        Rules { rank, allowed: Vec::new(), ignores_others: false, is_inactive: false, timers: TIMERS }
    }
}

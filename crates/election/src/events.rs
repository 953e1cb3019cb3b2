//! What the election is told, and what it asks for. Peers are named by their port GUIDs.

use weft_mad::{Guid, Priority, SmControl, SmState};

use super::{Beats, Rules};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Event {
    /// One [`super::BEAT`] has passed.
    Beat,
    /// A manager that the sweep was asked to look at is not where it was.
    Displaced,
    /// The sweep starts to look at the whole fabric.
    SurveyBegun,
    /// Every other port with IsSM that the sweep can reach, and whether a node that it cannot read may hold a master.
    Sighted {
        managers: Vec<Sighting>,
        hides_master: bool,
    },
    /// Follows the survey's [`Event::Sighted`].
    SurveyEnded,
    /// Each [`Action::Poll`] has exactly one outcome, unless its peer is forgotten first.
    Polled(Guid, Poll),
    /// The outcome of a HANDOVER.
    Replied(Guid, Reply),
    /// Another weftsm has polled us, and says that it is in this state.
    Greeted {
        guid: Guid,
        state: SmState,
    },
    /// An SMInfo Set that [`super::Election::judge`] has let through.
    Ordered {
        sender: Guid,
        control: SmControl,
    },
    /// The process has not run for so long that a peer may have given it up.
    Paused,
    /// A long computation or a short pause has ended, in which a peer may have taken over unnoticed.
    Returned,
    /// The local port leads nowhere.
    LinkLost,
    Reconfigured(Rules),
    /// The operator wants this standby to lead. It counts only if [`super::Election::choose_heir`] agrees.
    SteppedAside(Guid),
    /// The operator wants the priority to count again.
    SteppedForward,
    /// The process is about to end.
    Resigned,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Sighting {
    pub guid: Guid,
    /// Its port has itself as the master's address.
    pub names_itself: bool,
    /// It is to be asked before anything is decided or written.
    pub is_doubted: bool,
    /// Earlier polls took another path, so their failure says nothing.
    pub is_rerouted: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Poll {
    Answered(Answer),
    /// As the kernel does on behalf of a manager that has gone.
    Refused,
    Unanswered,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Answer {
    pub state: SmState,
    pub priority: Priority,
    pub make: Make,
    pub shares_key: bool,
    /// It has handed over by order, and ranks last. Only another weftsm can say so.
    pub is_aside: bool,
    /// Its ActCount differs from that of its last answer.
    pub has_advanced: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Make {
    /// It always answers, and its ActCount shows its health.
    Weftsm,
    /// It may be silent while it routes, and slow to notice anything.
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reply {
    Accepted,
    Refused,
    Unanswered,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Action {
    /// One SMInfo Get, without resends.
    Poll(Guid),
    /// An SMInfo Set, with the configured resends.
    Order(Guid, SmControl),
    /// Trap 144, which makes a master of another make look at us.
    Nudge(Guid),
    /// The sweep is to see whether this port can be reached and has IsSM.
    LookAt(Guid),
    /// A master that the sweep has not found can reach us.
    SeekRival(Guid),
    Tell(News),
    /// The state has changed, for the reason just told.
    Announce(SmState),
}

/// What the log is to say.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum News {
    Follows(Guid),
    /// There is no master, and this peer is better than we are.
    Defers(Guid),
    MasterLost(Guid, Loss),
    /// Its port names itself as master.
    MasterSilent(Guid),
    MasterHidden,
    TakesOver {
        passed_over: Option<Guid>,
    },
    Contested(Guid),
    ContestOutlasted,
    ContestEnded,
    YieldsTo(Guid),
    HandsOver(Guid),
    /// By the operator's order.
    StepsAside(Guid),
    StepsForward,
    /// It has sent HANDOVER while we are discovering.
    Offered(Guid),
    Resumes {
        heir: Guid,
        disgrace: Option<Beats>,
    },
    Leaves {
        heir: Option<Guid>,
    },
    Obeys {
        sender: Guid,
        control: SmControl,
    },
    Activated,
    LinkLost,
}

impl News {
    pub fn shows_other_master(self) -> bool {
        matches!(self, Self::Follows(_) | Self::Offered(_) | Self::Obeys { control: SmControl::Handover, .. })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Loss {
    /// The sweep finds no IsSM there, or no way there.
    Vanished,
    /// No manager is behind its port.
    Exited,
    Silent,
    /// It answers, but its ActCount stands still.
    Stuck,
    SteppedDown,
    Disallowed,
}

//! The inputs and outputs of the election. Peers are named by their port GUIDs.

use weft_mad::{Guid, Priority, SmControl, SmState};

use super::{ElectionConfig, Ticks};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Event {
    /// One [`super::TICK`] has passed.
    Tick,
    /// An SM whose port the sweep was asked to check is not where it was.
    PeerMoved,
    /// The sweep starts to discover the whole fabric.
    DiscoveryBegun,
    /// Every other port with IsSM that the sweep can reach, and whether an unreadable node may hold a master.
    SmsDiscovered {
        sms: Vec<DiscoveredSm>,
        has_hidden_master: bool,
    },
    /// Follows the [`Event::SmsDiscovered`] of the discovery.
    DiscoveryEnded,
    /// Each [`Action::Poll`] has exactly one outcome, unless its peer is forgotten first.
    Polled(Guid, PollOutcome),
    /// The outcome of a HANDOVER.
    Replied(Guid, HandoverReply),
    /// Another weftsm has polled us, and says that it is in `state`.
    PolledByPeer {
        guid: Guid,
        state: SmState,
    },
    /// An SMInfo Set that [`super::Election::check_set`] has accepted.
    SetReceived {
        sender: Guid,
        control: SmControl,
    },
    /// The process has not run for so long that a peer may have timed it out.
    Paused,
    /// A long computation or a short pause has ended, in which a peer may have taken over unnoticed.
    Resumed,
    /// The SM's own port has no usable link.
    LinkLost,
    Reconfigured(ElectionConfig),
    /// The operator wants this standby to be master. Ignored unless [`super::Election::choose_successor`] agrees.
    SteppedAside(Guid),
    /// The operator wants this SM's priority to count again.
    SteppedForward,
    /// The process is about to end.
    Resigned,
}

/// A port with IsSM, as the sweep found it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct DiscoveredSm {
    pub guid: Guid,
    /// The port's PortInfo:MasterSMLID is its own LID.
    pub claims_master: bool,
    /// The peer must be polled before anything is decided or written.
    pub is_stale: bool,
    /// Earlier polls took another path, so their failure says nothing about the peer.
    pub is_rerouted: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum PollOutcome {
    Answered(PollResponse),
    /// A bad status, which the kernel returns on behalf of an SM that has exited.
    Refused,
    Unanswered,
}

/// What a peer's SMInfo says.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct PollResponse {
    pub state: SmState,
    pub priority: Priority,
    pub implementation: Implementation,
    pub shares_key: bool,
    /// The peer has handed over at the operator's request, and ranks last. Only another weftsm can say so.
    pub is_aside: bool,
    /// The peer is a standby that is still fetching its replica. Only another weftsm can say so.
    pub is_syncing: bool,
    /// The peer's ActCount differs from that of its last response.
    pub has_advanced: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Implementation {
    /// A weftsm always responds, and its ActCount shows its health.
    Weftsm,
    /// Another SM, such as OpenSM, may not respond while it routes, and may be slow to notice a change.
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum HandoverReply {
    Accepted,
    Refused,
    Unanswered,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Action {
    /// One SMInfo Get, without resends.
    Poll(Guid),
    /// An SMInfo Set, with the configured resends.
    SendSet(Guid, SmControl),
    /// Trap 144 makes a master of another implementation read our SMInfo.
    SendTrap144(Guid),
    /// Asks the sweep whether this port can be reached and has IsSM.
    CheckPort(Guid),
    /// Asks the sweep to find a master that has polled us but is not in the topology.
    FindMaster(Guid),
    Log(ElectionNotice),
    /// The state has changed, for the reason in the preceding [`Action::Log`].
    LogState(SmState),
}

/// An event of the election that the log reports.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ElectionNotice {
    StandsByFor(Guid),
    /// There is no master, and this peer is better than we are.
    Defers(Guid),
    MasterLost(Guid, MasterLoss),
    /// The peer's port claims to be master, but the peer does not answer SMInfo.
    MasterNotResponding(Guid),
    MasterHidden,
    TakesOver {
        skipped: Option<Guid>,
    },
    SecondMasterFound(Guid),
    SecondMasterTimedOut,
    SecondMasterGone,
    YieldsTo(Guid),
    /// This master was paused or stuck, and the other has taken over meanwhile.
    SupersededBy(Guid),
    HandsOver(Guid),
    /// A handover at the operator's request.
    StepsAside(Guid),
    StepsForward,
    /// The peer has sent HANDOVER while we are discovering.
    HandoverReceived(Guid),
    Resumes {
        successor: Guid,
        backoff: Option<Ticks>,
    },
    Leaves {
        successor: Option<Guid>,
    },
    Obeys {
        sender: Guid,
        control: SmControl,
    },
    Activated,
    LinkLost,
}

impl ElectionNotice {
    pub fn shows_other_master(self) -> bool {
        matches!(
            self,
            Self::StandsByFor(_)
                | Self::SecondMasterFound(_)
                | Self::YieldsTo(_)
                | Self::SupersededBy(_)
                | Self::HandoverReceived(_)
                | Self::Obeys { control: SmControl::Handover, .. }
        )
    }
}

/// Why a standby no longer follows its master.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MasterLoss {
    /// The sweep finds no path to the port, or the port has no IsSM.
    Vanished,
    /// No SM runs on the port.
    Exited,
    NotResponding,
    /// The master responds, but its ActCount does not advance.
    Stuck,
    SteppedDown,
    Disallowed,
}

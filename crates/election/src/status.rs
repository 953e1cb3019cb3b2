//! What the election tells the operator about its peers, and about what it waits for.

use weft_mad::{Guid, SmState};

use super::peer::PeerClass;
use super::{Election, Implementation, Role};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PeerStatus {
    /// `None` until the peer has responded.
    pub implementation: Option<Implementation>,
    /// The peer has not missed all of its last few polls.
    pub is_responsive: bool,
    pub is_allowed: bool,
    pub shares_key: bool,
    pub is_aside: bool,
}

/// Why this SM writes nothing, or does not take over a subnet without a master.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Blocker {
    /// This port has a master, or seems to have one.
    OtherMaster(Guid),
    /// A master seems to be on a node that cannot be read.
    HiddenMaster,
}

impl Election {
    pub fn peer_status(&self, guid: Guid) -> Option<PeerStatus> {
        let peer = self.peers.get(&guid)?;
        Some(PeerStatus {
            implementation: peer.has_answered().then(|| peer.implementation()),
            is_responsive: peer.is_responsive(&self.config.timers),
            is_allowed: self.config.allows(guid),
            shares_key: peer.shares_key(),
            is_aside: peer.is_aside(),
        })
    }

    pub fn blocker(&self) -> Option<Blocker> {
        let has_no_master = self.master().is_none() && self.state() != SmState::NotActive && !self.is_in_term();
        let has_second_master = self.role == Role::Master { has_second_master: true };
        if (has_no_master || has_second_master)
            && let Some(other_master) = self.best(PeerClass::Master, |_| true)
        {
            return Some(Blocker::OtherMaster(other_master));
        }
        (self.master().is_none() && self.suspects_hidden()).then_some(Blocker::HiddenMaster)
    }
}

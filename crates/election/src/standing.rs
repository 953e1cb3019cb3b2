//! What the election can tell an operator of its peers, and of what it waits for.

use weft_mad::{Guid, SmState};

use super::peer::Stance;
use super::{Election, Make, Role};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PeerStanding {
    /// `None` unless it has answered.
    pub make: Option<Make>,
    /// Its last few polls have shown life.
    pub is_responsive: bool,
    pub is_allowed: bool,
    pub shares_key: bool,
    pub is_aside: bool,
}

/// Why this manager writes nothing, or does not fill a vacancy.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hindrance {
    /// That port is a master's, or seems to be.
    Rival(Guid),
    /// A master seems to be on a node that cannot be read.
    HiddenMaster,
}

impl Election {
    pub fn standing(&self, guid: Guid) -> Option<PeerStanding> {
        let peer = self.peers.get(&guid)?;
        Some(PeerStanding {
            make: peer.has_answered().then(|| peer.make()),
            is_responsive: peer.is_responsive(&self.rules.timers),
            is_allowed: self.rules.allows(guid),
            shares_key: peer.shares_key(),
            is_aside: peer.is_aside(),
        })
    }

    pub fn hindrance(&self) -> Option<Hindrance> {
        let is_leaderless = self.master().is_none() && self.state() != SmState::NotActive && !self.is_in_office();
        let is_contested = self.role == Role::Master { is_contested: true };
        let rival = self.best(Stance::Master, |_| is_leaderless || is_contested).map(Hindrance::Rival);
        rival.or((self.master().is_none() && self.suspects_hidden()).then_some(Hindrance::HiddenMaster))
    }
}

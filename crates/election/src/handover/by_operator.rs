//! A handover that the operator asks for.
//!
//! Every master hands over to a better standby, so the old master must rank last for its successor to keep the subnet.
//! The old master therefore "stands aside": it sets a flag that another weftsm reads, and shows priority 0 to other
//! implementations. It stops standing aside when it is master again, which happens if the successor fails and no other
//! SM takes over.

use weft_mad::{Guid, SmState};

use crate::peer::PeerClass;
use crate::{Election, ElectionNotice, Implementation, Rank, Role};

/// Why the subnet cannot be handed over.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum HandoverError {
    NotMaster,
    SecondMaster,
    /// No SM runs on that port.
    UnknownSm(Guid),
    /// Every SM that was considered, with the reason against it. Empty if there is no other SM.
    NoneEligible(Vec<(Guid, Ineligibility)>),
}

/// Why an SM cannot be the successor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ineligibility {
    NotAllowed,
    OtherKey,
    NotResponding,
    NotStandby,
    /// The successor would hand the subnet on to this better SM.
    OutrankedBy(Guid),
    /// The successor is not a weftsm, and this SM outranks it even with priority 0.
    WouldHandBack,
}

impl Election {
    /// Chooses a standby that would take the subnet and keep it: the `named` one, or else the best.
    pub fn choose_successor(&self, named: Option<Guid>) -> Result<Guid, HandoverError> {
        match self.role {
            Role::Master { has_second_master: false } => {}
            Role::Master { has_second_master: true } => return Err(HandoverError::SecondMaster),
            _ => return Err(HandoverError::NotMaster),
        }
        if let Some(unknown) = named.filter(|&guid| !self.knows(guid)) {
            return Err(HandoverError::UnknownSm(unknown));
        }
        let considered = self.peers.keys().copied().filter(|&guid| named.is_none_or(|named| named == guid));
        let eligible = considered.clone().filter(|&guid| self.ineligibility(guid).is_none());
        let ineligible = || considered.filter_map(|guid| Some((guid, self.ineligibility(guid)?))).collect();
        eligible
            .max_by_key(|&guid| self.peers[&guid].rank(guid))
            .ok_or_else(|| HandoverError::NoneEligible(ineligible()))
    }

    pub(crate) fn step_aside(&mut self, successor: Guid) {
        if self.choose_successor(Some(successor)).is_ok() {
            self.is_aside = true;
            self.send_handover(successor, ElectionNotice::StepsAside(successor));
        }
    }

    pub(crate) fn step_forward(&mut self) {
        if self.is_aside {
            self.is_aside = false;
            self.log(ElectionNotice::StepsForward);
        }
    }

    fn ineligibility(&self, guid: Guid) -> Option<Ineligibility> {
        let successor = &self.peers[&guid];
        let as_seen = |rank: Rank| {
            if successor.implementation() == Implementation::Weftsm { rank } else { rank.for_other_implementations() }
        };
        let outranks = |rank: Rank| as_seen(rank) > successor.rank(guid).with_aside(false);
        let is_better = |other: &Guid| *other != guid && outranks(self.peers[other].rank(*other));
        match () {
            () if !self.config.allows(guid) => Some(Ineligibility::NotAllowed),
            () if !successor.shares_key() => Some(Ineligibility::OtherKey),
            () if !successor.has_answered() || !successor.is_responsive(&self.config.timers) => {
                Some(Ineligibility::NotResponding)
            }
            () if !successor.reports(SmState::Standby) => Some(Ineligibility::NotStandby),
            () if outranks(self.config.rank.with_aside(true)) => Some(Ineligibility::WouldHandBack),
            () => self.ranked(PeerClass::Candidate).into_iter().rfind(is_better).map(Ineligibility::OutrankedBy),
        }
    }
}

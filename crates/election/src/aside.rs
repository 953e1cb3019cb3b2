//! A handover by the operator's order.
//!
//! Every master hands over to a better standby, so the old master has to rank last for its heir to keep the subnet. It
//! stands aside: another weftsm is told so, and a manager of another make is shown priority 0. That ends when it is
//! master again, which it becomes if the heir fails and no other manager fills the vacancy.

use weft_mad::{Guid, SmState};

use super::peer::Stance;
use super::{Election, Make, News, Rank, Role};

/// Why the subnet cannot be handed over.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Obstacle {
    NotMaster,
    SecondMaster,
    /// No manager is behind that port.
    Unknown(Guid),
    /// Each manager that was considered. Empty if there is no other.
    Unfit(Vec<(Guid, Unfitness)>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unfitness {
    NotAllowed,
    OtherKey,
    Silent,
    NotStandby,
    /// It would pass the subnet on to that manager.
    OutrankedBy(Guid),
    /// It is of another make, and this manager outranks it even with priority 0.
    WouldHandBack,
}

impl Election {
    /// The standby that would take the subnet and keep it: the one that is named, or else the best.
    pub fn choose_heir(&self, named: Option<Guid>) -> Result<Guid, Obstacle> {
        match self.role {
            Role::Master { is_contested: false } => {}
            Role::Master { is_contested: true } => return Err(Obstacle::SecondMaster),
            _ => return Err(Obstacle::NotMaster),
        }
        if let Some(stranger) = named.filter(|&guid| !self.knows(guid)) {
            return Err(Obstacle::Unknown(stranger));
        }
        let considered = self.peers.keys().copied().filter(|&guid| named.is_none_or(|named| named == guid));
        let fit = considered.clone().filter(|&guid| self.unfitness(guid).is_none());
        let unfit = || considered.filter_map(|guid| Some((guid, self.unfitness(guid)?))).collect();
        fit.max_by_key(|&guid| self.peers[&guid].rank(guid)).ok_or_else(|| Obstacle::Unfit(unfit()))
    }

    pub(super) fn step_aside(&mut self, heir: Guid) {
        if self.choose_heir(Some(heir)).is_ok() {
            self.is_aside = true;
            self.offer(heir, News::StepsAside(heir));
        }
    }

    pub(super) fn step_forward(&mut self) {
        if std::mem::take(&mut self.is_aside) {
            self.tell(News::StepsForward);
        }
    }

    fn unfitness(&self, guid: Guid) -> Option<Unfitness> {
        let heir = &self.peers[&guid];
        let as_seen = |rank: Rank| if heir.make() == Make::Weftsm { rank } else { rank.for_other_makes() };
        let outranks = |rank: Rank| as_seen(rank) > heir.rank(guid).with_aside(false);
        let is_better = |other: &Guid| *other != guid && outranks(self.peers[other].rank(*other));
        match () {
            () if !self.rules.allows(guid) => Some(Unfitness::NotAllowed),
            () if !heir.shares_key() => Some(Unfitness::OtherKey),
            () if !heir.has_answered() || !heir.is_responsive(&self.rules.timers) => Some(Unfitness::Silent),
            () if !heir.says(SmState::Standby) => Some(Unfitness::NotStandby),
            () if outranks(self.rules.rank.with_aside(true)) => Some(Unfitness::WouldHandBack),
            () => self.ranked(Stance::Contender).into_iter().rfind(is_better).map(Unfitness::OutrankedBy),
        }
    }
}

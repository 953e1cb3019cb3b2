//! The manager's role among the managers of a subnet.

use std::cmp::Reverse;

use tracing::info;
use weft_mad::{Guid, Priority, SmInfo, SmState};

/// One unbroken term as master. A write that carries another epoch is never sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Epoch(u64);

/// The greater wins: the higher priority, and then the lower port GUID.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank(Priority, Reverse<Guid>);

impl Rank {
    pub fn of(manager: &SmInfo) -> Self {
        Self(manager.priority(), Reverse(manager.guid()))
    }
}

/// What to do about the other managers that a sweep found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Lead,
    /// Stand by for the peer at this index.
    Follow(usize),
    /// Stay master, but write nothing until the lesser master at this index has stepped down.
    Outwait(usize),
}

/// Judges `peers` for the manager that describes itself as `own`.
pub fn verdict(own: &SmInfo, peers: &[SmInfo]) -> Verdict {
    let best = |wanted: fn(SmState) -> bool| {
        let candidates = peers.iter().enumerate().filter(|(_, peer)| wanted(peer.state()));
        let best = candidates.max_by_key(|(_, peer)| Rank::of(peer));
        best.map(|(index, peer)| (index, Rank::of(peer) > Rank::of(own)))
    };
    let master = best(|state| state == SmState::Master);
    let contender = best(|state| matches!(state, SmState::Discovering | SmState::Standby));
    match (own.state(), master, contender) {
        (SmState::Master, Some((index, false)), _) => Verdict::Outwait(index),
        (_, Some((index, _)), _) => Verdict::Follow(index),
        (SmState::Master, None, _) => Verdict::Lead,
        (_, None, Some((index, true))) => Verdict::Follow(index),
        (_, None, _) => Verdict::Lead,
    }
}

#[derive(Debug)]
pub struct Role {
    state: SmState,
    epoch: Epoch,
}

impl Role {
    pub fn new() -> Self {
        Self { state: SmState::NotActive, epoch: Epoch(0) }
    }

    pub fn state(&self) -> SmState {
        self.state
    }

    /// `Some` only for a master.
    pub fn epoch(&self) -> Option<Epoch> {
        (self.state == SmState::Master).then_some(self.epoch)
    }

    pub fn enter(&mut self, state: SmState) {
        if state != self.state {
            self.state = state;
            self.epoch.0 += 1;
            info!(target: "system", "Entering {} state", state.to_string().to_uppercase());
        }
    }
}

#[cfg(test)]
mod tests {
    use weft_mad::SmState::{Discovering, Master, NotActive, Standby};

    use super::*;

    fn manager(state: SmState, priority: u8, guid: u64) -> SmInfo {
        *SmInfo::default().set_state(state).set_priority(Priority(priority)).set_guid(Guid(guid))
    }

    #[test]
    fn priority_wins_and_then_the_lower_guid() {
        assert!(Rank::of(&manager(Standby, 6, 9)) > Rank::of(&manager(Standby, 5, 1)));
        assert!(Rank::of(&manager(Standby, 5, 1)) > Rank::of(&manager(Standby, 5, 9)));
    }

    #[test]
    fn a_newcomer_follows_any_master_or_else_a_better_contender() {
        let own = manager(Discovering, 5, 5);
        assert_eq!(verdict(&own, &[manager(Standby, 9, 1), manager(Master, 0, 9)]), Verdict::Follow(1));
        assert_eq!(verdict(&own, &[manager(Standby, 4, 1), manager(Discovering, 9, 9)]), Verdict::Follow(1));
        assert_eq!(verdict(&own, &[manager(Standby, 4, 1), manager(NotActive, 15, 2)]), Verdict::Lead);
    }

    #[test]
    fn of_two_masters_the_lesser_follows_and_the_better_waits_for_that() {
        let (better, lesser) = (manager(Master, 9, 5), manager(Master, 1, 1));
        assert_eq!(verdict(&lesser, &[better]), Verdict::Follow(0));
        assert_eq!(verdict(&better, &[lesser]), Verdict::Outwait(0));
    }
}

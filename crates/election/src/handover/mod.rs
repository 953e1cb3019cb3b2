//! Decides when a master hands the subnet over and to which successor, with the HANDOVER control of SMInfo.
//!
//! A master hands over to a better standby, to the best peer when it exits, or at the operator's request.

mod backoff;
mod by_operator;

pub(crate) use backoff::HandoverBackoff;
pub use by_operator::{HandoverError, Ineligibility};
use weft_mad::{Guid, SmControl, SmState};

use crate::peer::{Peer, PeerClass};
use crate::{Action, Election, ElectionNotice, HandoverReply, Role, Ticks, View};

impl Election {
    /// Hands over to the best peer that is ready for it, if that peer outranks this SM.
    pub(crate) fn hand_over_if_outranked(&mut self) {
        let mut successors =
            self.ranked(PeerClass::Candidate).into_iter().filter(|&guid| !self.handover_backoff.contains(guid));
        let successor = successors.rfind(|guid| self.peers[guid].awaits_handover());
        if let Some(successor) = successor.filter(|&successor| self.is_outranked_by(successor)) {
            self.send_handover(successor, ElectionNotice::HandsOver(successor));
        }
    }

    /// Hands over to a second master if there is one, and otherwise to the best of the other peers.
    pub(crate) fn hand_over_at_exit(&mut self) {
        let successors =
            self.peers.iter().filter(|(_, peer)| peer.shares_key() && peer.is_responsive(&self.config.timers));
        let successors = successors.map(|(&guid, peer)| (self.class(guid), peer.rank(guid), guid));
        let successor = successors.filter(|&(class, ..)| class != PeerClass::Ignored).max().map(|(.., guid)| guid);
        self.role = Role::Leaving { successor };
        self.log(ElectionNotice::Leaves { successor });
        if let Some(successor) = successor {
            self.actions.push(Action::SendSet(successor, SmControl::Handover));
        }
    }

    pub(crate) fn decide_while_handing_over(&mut self, successor: Guid, reply: Option<HandoverReply>, is_early: bool) {
        if let Some(master) = self.best(PeerClass::Master, |peer| peer.reports(SmState::Master)) {
            return self.enter(Role::Standby { master: Some(master) }, ElectionNotice::StandsByFor(master));
        }
        if is_early
            && reply.is_some()
            && self.peers.get(&successor).is_some_and(|peer| peer.is_confirmed(SmState::Standby))
        {
            return self.send_handover(successor, ElectionNotice::HandsOver(successor));
        }
        let timers = &self.config.timers;
        let is_awaited = self.peers.get(&successor).is_some_and(|peer| match reply {
            Some(HandoverReply::Refused) => false,
            // The successor may have gone straight to work, and be unable to respond.
            Some(HandoverReply::Accepted) if peer.is_silent() => !peer.has_timed_out(timers),
            _ => self.waited < timers.handover_timeout,
        });
        if !is_awaited {
            // A successor that was still discovering gets no backoff: a large fabric takes long to discover.
            let backoff = if is_early { None } else { Some(self.handover_backoff.add(successor, timers)) };
            self.enter(Role::Master { has_second_master: false }, ElectionNotice::Resumes { successor, backoff });
            self.view = View::DiscoveryDue;
        }
    }

    fn send_handover(&mut self, successor: Guid, reason: ElectionNotice) {
        let is_early = self.peers[&successor].reports(SmState::Discovering);
        self.peers.entry(successor).and_modify(Peer::note_handover_sent);
        self.actions.push(Action::SendSet(successor, SmControl::Handover));
        self.enter(Role::HandingOver { successor, reply: None, is_early }, reason);
        self.waited = Ticks::ZERO;
    }
}

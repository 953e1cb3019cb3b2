//! What a Set of SMInfo does in each state (IBA volume 1, SMInfo). The attribute modifier holds the control: HANDOVER,
//! ACKNOWLEDGE, DISABLE, STANDBY or DISCOVER. Any control may arrive in any state, and is refused where it is illegal.

use weft_mad::{Guid, SmControl, SmState};

use super::{Action, Election, ElectionNotice, Role, View};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, thiserror::Error)]
pub enum SetRefusal {
    #[error("it is not legal in this state")]
    Illegal,
    #[error("its sender is not in the state that may send it")]
    SenderState,
    #[error("its sender is not in allowed_sm_guids")]
    NotAllowed,
    #[error("it has another SM_Key")]
    SmKey,
    #[error("it lacks the M_Key of our port")]
    MKey,
    #[error("too many have come from senders that are not known SMs")]
    TooMany,
}

#[derive(Clone, Copy)]
enum Effect {
    /// Discover again: the sender may have written to the fabric, or its state may have changed.
    Rediscover,
    TakeOver,
    Enter(Role),
    PollSender,
}

fn effect(state: SmState, control: SmControl) -> Option<Effect> {
    use SmState::{Discovering, Master, NotActive, Standby};
    Some(match (state, control) {
        (Discovering, SmControl::Handover) => Effect::Rediscover,
        (Standby, SmControl::Handover) => Effect::TakeOver,
        (Standby, SmControl::Acknowledge) => Effect::PollSender,
        (Standby, SmControl::Disable) => Effect::Enter(Role::NotActive),
        (Standby, SmControl::Discover) => Effect::Enter(Role::Discovering),
        (NotActive, SmControl::Standby) => Effect::Enter(Role::Standby { master: None }),
        (Master, SmControl::Handover) => Effect::Rediscover,
        _ => return None,
    })
}

impl Election {
    /// Checks an SMInfo Set whose payload gives this GUID and state. A refused Set changes nothing.
    pub fn check_set(&self, sender: Guid, sender_state: SmState, control: SmControl) -> Result<(), SetRefusal> {
        let expected_state = if control == SmControl::Acknowledge { SmState::Standby } else { SmState::Master };
        match self.effect_of(control) {
            _ if !self.config.allows(sender) => Err(SetRefusal::NotAllowed),
            None => Err(SetRefusal::Illegal),
            Some(_) if sender_state != expected_state => Err(SetRefusal::SenderState),
            Some(_) => Ok(()),
        }
    }

    fn effect_of(&self, control: SmControl) -> Option<Effect> {
        if matches!(self.role, Role::Leaving { .. }) { None } else { effect(self.state(), control) }
    }

    pub(super) fn on_set(&mut self, sender: Guid, control: SmControl) {
        let Some(effect) = self.effect_of(control) else { return };
        let reason = ElectionNotice::Obeys { sender, control };
        let timers = self.config.timers;
        if control == SmControl::Handover {
            self.peers.entry(sender).and_modify(|peer| peer.step_down(&timers));
        }
        match effect {
            Effect::PollSender => return self.mark_stale(sender),
            Effect::Rediscover if self.role == Role::Discovering => self.log(ElectionNotice::HandoverReceived(sender)),
            Effect::Rediscover => {}
            Effect::Enter(role) => self.enter(role, reason),
            Effect::TakeOver => {
                // The old master may know more of the silent peers. Waiting for them would leave the subnet masterless.
                for peer in self.peers.values_mut() {
                    peer.time_out_if_silent(&timers);
                    peer.mark_stale_if_responsive(&timers);
                }
                if self.knows(sender) {
                    self.actions.push(Action::SendSet(sender, SmControl::Acknowledge));
                }
                self.enter(Role::Master { has_second_master: false }, reason);
            }
        }
        self.view = View::DiscoveryDue;
    }
}

//! What an SMInfo Set does in each state. Every control is input that any state can take, if only to refuse it.

use weft_mad::{Guid, SmControl, SmState};

use super::{Action, Election, News, Role, View};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, thiserror::Error)]
pub enum Refusal {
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
    #[error("too many have come from senders that are no known manager")]
    TooMany,
}

#[derive(Clone, Copy)]
enum Effect {
    /// The sender may have written to the fabric, or no longer be what we took it for.
    Survey,
    TakeOver,
    Enter(Role),
    PollSender,
}

fn effect(state: SmState, control: SmControl) -> Option<Effect> {
    use SmState::{Discovering, Master, NotActive, Standby};
    Some(match (state, control) {
        (Discovering, SmControl::Handover) => Effect::Survey,
        (Standby, SmControl::Handover) => Effect::TakeOver,
        (Standby, SmControl::Acknowledge) => Effect::PollSender,
        (Standby, SmControl::Disable) => Effect::Enter(Role::NotActive),
        (Standby, SmControl::Discover) => Effect::Enter(Role::Discovering),
        (NotActive, SmControl::Standby) => Effect::Enter(Role::Standby { master: None }),
        (Master, SmControl::Handover) => Effect::Survey,
        _ => return None,
    })
}

impl Election {
    /// Whether to accept an SMInfo Set whose payload gives this GUID and state. A refused one changes nothing.
    pub fn judge(&self, sender: Guid, sender_state: SmState, control: SmControl) -> Result<(), Refusal> {
        let fitting = if control == SmControl::Acknowledge { SmState::Standby } else { SmState::Master };
        match self.effect_of(control) {
            _ if !self.rules.allows(sender) => Err(Refusal::NotAllowed),
            None => Err(Refusal::Illegal),
            Some(_) if sender_state != fitting => Err(Refusal::SenderState),
            Some(_) => Ok(()),
        }
    }

    fn effect_of(&self, control: SmControl) -> Option<Effect> {
        effect(self.state(), control).filter(|_| !matches!(self.role, Role::Leaving { .. }))
    }

    pub(super) fn take_order(&mut self, sender: Guid, control: SmControl) {
        let Some(effect) = self.effect_of(control) else { return };
        let (reason, timers) = (News::Obeys { sender, control }, self.rules.timers);
        if control == SmControl::Handover {
            self.peers.entry(sender).and_modify(|peer| peer.step_down(&timers));
        }
        match effect {
            Effect::PollSender => return self.doubt(sender),
            Effect::Survey if self.role == Role::Discovering => self.tell(News::Offered(sender)),
            Effect::Survey => {}
            Effect::Enter(role) => self.enter(role, reason),
            Effect::TakeOver => {
                // The old master may know more of them, and waiting for them would leave the subnet without one.
                self.peers.values_mut().for_each(|peer| peer.give_up_if_silent(&timers));
                self.peers.values_mut().for_each(|peer| peer.doubt_unless_silent(&timers));
                if self.knows(sender) {
                    self.actions.push(Action::Order(sender, SmControl::Acknowledge));
                }
                self.enter(Role::Master { is_contested: false }, reason);
            }
        }
        self.view = View::SurveyDue;
    }
}

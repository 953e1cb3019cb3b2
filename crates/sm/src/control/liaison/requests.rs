//! Answers the SMInfo Gets and Sets of other managers and of tools.

use weft_config::DEFAULT_SM_KEY;
use weft_election::{Event, Refusal};
use weft_mad::{Attribute, Key, Method, Moment, SmControl, SmInfo, SmState, Smp, Status};

use super::Liaison;
use super::mark::Mark;
use crate::keys::Access;

impl Liaison {
    /// `None` where the port's M_Key demands silence.
    pub fn answer(&mut self, request: &Smp, now: Moment) -> Option<Smp> {
        let (header, sender) = (request.header(), request.attribute::<SmInfo>());
        let access = self.guard.access(request.m_key(), now);
        if header.method() == Method::Set {
            let has_m_key = access == Access::Write;
            let control = SmControl::from_code(header.modifier());
            let verdict = if has_m_key { self.judge(&sender, control, now) } else { Err(Refusal::MKey) };
            match verdict {
                Ok(()) => self.handle(Event::Ordered { sender: sender.guid(), control }, now),
                Err(refusal) => {
                    let portrait = self.links.get(&sender.guid()).map(|link| &link.portrait);
                    self.narrator.report_refusal(sender.guid(), portrait, control, refusal, now);
                }
            }
            let status = if verdict.is_ok() { Status::OK } else { Status::INVALID_FIELD };
            return has_m_key.then(|| request.response(status, &self.sm_info().payload()));
        }
        // The SM_Key is otherwise shown to all, because OpenSM ignores a master that hides it.
        let mut own = match access {
            Access::Write | Access::Read => self.sm_info(),
            Access::ReadWithoutKeys => *self.sm_info().set_sm_key(Key::NONE),
            Access::Denied => return None,
        };
        if Mark::Question.is_on(&sender) {
            own = Mark::answer(*own.set_priority(self.own.priority()), self.election.is_aside());
            if self.election.knows(sender.guid()) || self.election.is_in_office() && self.stray_greetings.take(now) {
                self.handle(Event::Greeted { guid: sender.guid(), state: sender.state() }, now);
            }
        } else if self.place.is_none() && self.own_port.has_master {
            // OpenSM hands over to an SM that is still discovering, and its groups would be gone before we have asked.
            own.set_state(SmState::NotActive);
        }
        Some(request.response(Status::OK, &own.payload()))
    }

    fn judge(&mut self, sender: &SmInfo, control: SmControl, now: Moment) -> Result<(), Refusal> {
        // The sminfo tool cannot send a key, and is how an inactive manager is woken. The default key is no secret.
        let own_key = self.own.sm_key();
        let is_keyless_tool = sender.sm_key() == Key::NONE && own_key == DEFAULT_SM_KEY;
        if ![sender.sm_key(), Key::NONE].contains(&own_key) && !is_keyless_tool {
            return Err(Refusal::SmKey);
        }
        self.election.judge(sender.guid(), sender.state(), control)?;
        let is_afforded = self.election.knows(sender.guid()) || self.stray_orders.take(now);
        is_afforded.then_some(()).ok_or(Refusal::TooMany)
    }
}

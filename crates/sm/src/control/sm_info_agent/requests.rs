//! Answers the SMInfo Gets and Sets of other SMs and of tools.

use weft_config::DEFAULT_SM_KEY;
use weft_election::{Event, SetRefusal};
use weft_mad::{Attribute, Key, Method, Moment, SmControl, SmInfo, SmState, Smp, Status};

use super::SmInfoAgent;
use super::signature::{Flags, Signature};
use crate::keys::Access;

impl SmInfoAgent {
    /// Returns `None` if the port's M_Key protection forbids a response.
    pub(crate) fn answer(&mut self, request: &Smp, mut flags: Flags, now: Moment) -> Option<Smp> {
        let header = request.header();
        let sender = request.attribute::<SmInfo>();
        let access = self.m_key_check.access(request.m_key(), now);
        if header.method() == Method::Set {
            let has_m_key = access == Access::Write;
            let control = SmControl::from_code(header.modifier());
            let verdict = if has_m_key { self.check_set(&sender, control, now) } else { Err(SetRefusal::MKey) };
            match verdict {
                Ok(()) => self.handle(Event::SetReceived { sender: sender.guid(), control }, now),
                Err(refusal) => {
                    let description = self.remote_sms.get(&sender.guid()).map(|remote_sm| &remote_sm.description);
                    self.election_log.report_refusal(sender.guid(), description, control, refusal, now);
                }
            }
            let status = if verdict.is_ok() { Status::OK } else { Status::INVALID_FIELD };
            return has_m_key.then(|| request.response(status, &self.sm_info().payload()));
        }
        // Anyone who passes the M_Key check sees the SM_Key, because OpenSM ignores a master that hides it.
        let mut own = match access {
            Access::Write | Access::Read => self.sm_info(),
            Access::ReadWithoutKeys => *self.sm_info().set_sm_key(Key::NONE),
            Access::Denied => return None,
        };
        if Signature::Request.is_on(&sender) {
            flags.set(Flags::ASIDE, self.election.ranks_last());
            own = Signature::answer(*own.set_priority(self.election.rank().priority()), flags);
            let is_admitted = if self.election.knows(sender.guid()) {
                true
            } else if self.election.is_in_term() {
                self.unknown_sender_polls.take(now)
            } else {
                self.note_unknown_poller(sender.guid(), now);
                false
            };
            if is_admitted {
                self.handle(Event::PolledByPeer { guid: sender.guid(), state: sender.state() }, now);
            }
        } else if self.location.is_none() && self.own_port.has_master {
            // Show NOTACTIVE at first. OpenSM hands over to an SM that is still discovering, and its multicast groups
            // would be gone before we have read them.
            own.set_state(SmState::NotActive);
        }
        Some(request.response(Status::OK, &own.payload()))
    }

    fn check_set(&mut self, sender: &SmInfo, control: SmControl, now: Moment) -> Result<(), SetRefusal> {
        // The sminfo tool cannot send a key, and operators wake an inactive SM with it. The default key is no secret.
        let own_key = self.own.sm_key();
        let is_keyless_tool = sender.sm_key() == Key::NONE && own_key == DEFAULT_SM_KEY;
        if ![sender.sm_key(), Key::NONE].contains(&own_key) && !is_keyless_tool {
            return Err(SetRefusal::SmKey);
        }
        self.election.check_set(sender.guid(), sender.state(), control)?;
        if self.election.knows(sender.guid()) {
            return Ok(());
        }
        let is_within_limit = self.unknown_sender_sets.take(now);
        if is_within_limit { Ok(()) } else { Err(SetRefusal::TooMany) }
    }
}

//! `events`: the journal, and for a follower each new event as a part of a stream.

use weft_api::commands::events::{EventList, EventsRequest};
use weft_api::event::Event;
use weft_api::protocol::{Refusal, RefusalKind};

use super::Command;
use crate::handle::Unanswered;
use crate::servers::socket::caller::Caller;

impl Command for EventsRequest {
    fn answer(self, caller: &Caller<'_>) -> Result<Self::Answer, Refusal> {
        let events = caller.view()?.events;
        let mut sequence = self.after;
        if !self.follows {
            return Ok(EventList { events: events.after(sequence).0.iter().map(|it| Event::clone(it)).collect() });
        }
        caller.become_follower()?;
        while !caller.has_hung_up() {
            let (news, wakeup) = events.after(sequence);
            for event in news {
                caller.send_part(&*event)?;
                sequence = event.sequence;
            }
            _ = caller.wait(&wakeup.ok_or_else(|| RefusalKind::Unavailable.because("the daemon has stopped"))?);
        }
        Err(Unanswered.into())
    }
}

//! `events`: the journal, and for a follower each new event as a part of a stream.

use weft_api::commands::events::{EventList, EventsRequest};
use weft_api::protocol::{Refusal, RefusalKind};
use weft_reports::events::filter::EventFilter;

use super::Command;
use crate::handle::Unanswered;
use crate::servers::socket::caller::Caller;

impl Command for EventsRequest {
    fn answer(self, caller: &Caller<'_>) -> Result<Self::Answer, Refusal> {
        let events = caller.view()?.events;
        let mut sequence = self.after;
        let filter = EventFilter::new(&self, events.cabling().topology(), &events.after(0).0)?;
        if !self.follows {
            return Ok(EventList {
                events: events.after(sequence).0.into_iter().filter(|it| filter.admits(it)).collect(),
            });
        }
        caller.become_follower()?;
        while !caller.has_hung_up() {
            let (news, wakeup) = events.after(sequence);
            for event in news {
                if filter.admits(&event) {
                    caller.send_part(&*event)?;
                }
                sequence = event.sequence;
            }
            _ = caller.wait(&wakeup.ok_or_else(|| RefusalKind::Unavailable.because("the daemon has stopped"))?);
        }
        Err(Unanswered.into())
    }
}

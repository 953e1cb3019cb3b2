//! `events`: the journal, and for a follower each new event as a part of a stream.

use serde::{Deserialize, Serialize};

use crate::daemon::Unanswered;
use crate::events::Event;
use crate::operator::socket::{Caller, Refusal, RefusalKind, Request};

#[derive(Serialize, Deserialize)]
pub struct ListEvents {
    /// The number of the last event that the caller has.
    pub after: u64,
    pub follows: bool,
}

#[derive(Serialize, Deserialize)]
pub struct EventList {
    pub events: Vec<Event>,
}

impl Request for ListEvents {
    const COMMAND: &'static str = "events";
    type Answer = EventList;

    fn changes_anything(&self) -> bool {
        false
    }

    fn answer(self, caller: &Caller<'_>) -> Result<EventList, Refusal> {
        let (events, mut sequence) = (caller.view()?.events, self.after);
        if !self.follows {
            return Ok(EventList { events: events.after(sequence).0.iter().map(|it| Event::clone(it)).collect() });
        }
        caller.become_follower()?;
        while !caller.has_hung_up() {
            let (news, bell) = events.after(sequence);
            for event in news {
                caller.send_part(&*event)?;
                sequence = event.sequence;
            }
            _ = caller.wait(&bell.ok_or_else(|| RefusalKind::Unavailable.because("the daemon has stopped"))?);
        }
        Err(Unanswered.into())
    }
}

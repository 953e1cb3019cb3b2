//! `weft events`: past events and, for a follower, each new event as a part of a stream.

use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::event::Event;
use crate::protocol::Request;

#[derive(Serialize, Deserialize)]
pub struct EventsRequest {
    /// The sequence number of the last event that the client has.
    pub after: u64,
    pub follows: bool,
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
    /// Only the events that concern this node or port.
    pub name: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct EventList {
    pub events: Vec<Arc<Event>>,
}

impl Request for EventsRequest {
    const COMMAND: &'static str = "events";
    type Answer = EventList;

    fn changes_anything(&self) -> bool {
        false
    }
}

//! Virtual time: the queue of future events, and the clock that they advance.

use std::collections::BTreeMap;
use std::time::Duration;

use weft_fabric::{NodeId, PortRef};
use weft_mad::{Moment, TransactionId};

use crate::ids::{AgentId, Descriptor, SendKey};
use crate::packet::Packet;

pub(crate) enum Event {
    /// A packet reaches the last port of its route.
    Arrival(PortRef, Box<Packet>),
    /// An SMA has worked through its queue up to this packet.
    SmaReady(PortRef, Box<Packet>),
    SendTimeout(SendKey),
    /// An agent may have room for the SA requests in its backlog.
    BacklogReady(Descriptor, AgentId),
    TrapRepeat(NodeId, TransactionId),
}

/// Identifies a scheduled event. Events that are due together keep the order in which they were scheduled.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct EventId {
    due: Moment,
    serial: u64,
}

#[derive(Default)]
pub(crate) struct EventQueue {
    now: Moment,
    pending: BTreeMap<EventId, Event>,
    scheduled: u64,
}

impl EventQueue {
    pub(crate) fn now(&self) -> Moment {
        self.now
    }

    pub(crate) fn schedule(&mut self, delay: Duration, event: Event) -> EventId {
        self.scheduled += 1;
        let event_id = EventId { due: self.now + delay, serial: self.scheduled };
        self.pending.insert(event_id, event);
        event_id
    }

    pub(crate) fn cancel(&mut self, event_id: EventId) {
        self.pending.remove(&event_id);
    }

    pub(crate) fn next_at(&self) -> Option<Moment> {
        self.pending.keys().next().map(|event_id| event_id.due)
    }

    /// The time of the next packet event, if that is within `horizon`.
    pub(crate) fn next_packet_within(&self, horizon: Duration) -> Option<Moment> {
        let mut near = self.pending.iter().take_while(|(event_id, _)| event_id.due <= self.now + horizon);
        near.find(|(_, event)| matches!(event, Event::Arrival(..) | Event::SmaReady(..)))
            .map(|(event_id, _)| event_id.due)
    }

    /// Moves the clock to the next event and returns it, or else to `limit`. The clock never goes back.
    pub(crate) fn step_towards(&mut self, limit: Moment) -> Option<Event> {
        let next = self.pending.first_entry().filter(|entry| entry.key().due <= limit);
        self.now = next.as_ref().map_or(limit.max(self.now), |entry| entry.key().due);
        next.map(|entry| entry.remove())
    }
}

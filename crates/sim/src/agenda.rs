//! Virtual time: what happens next, and when.

use std::collections::BTreeMap;
use std::time::Duration;

use weft_fabric::{NodeId, PortRef};
use weft_mad::{Moment, TransactionId};

use crate::kernel::{AgentId, Descriptor, SendKey};
use crate::packet::Packet;

pub enum Event {
    /// A packet reaches the last port of its route.
    Arrival(PortRef, Box<Packet>),
    /// An SMA has worked through its queue up to this packet.
    SmaTurn(PortRef, Box<Packet>),
    SendTimeout(SendKey),
    /// An agent may have room for the SA requests in its backlog.
    BacklogTurn(Descriptor, AgentId),
    TrapRepeat(NodeId, TransactionId),
}

/// Names a scheduled event. Events of one moment keep the order in which they were scheduled.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ticket {
    due: Moment,
    serial: u64,
}

#[derive(Default)]
pub struct Agenda {
    now: Moment,
    events: BTreeMap<Ticket, Event>,
    scheduled: u64,
}

impl Agenda {
    pub fn now(&self) -> Moment {
        self.now
    }

    pub fn schedule(&mut self, delay: Duration, event: Event) -> Ticket {
        self.scheduled += 1;
        let ticket = Ticket { due: self.now + delay, serial: self.scheduled };
        self.events.insert(ticket, event);
        ticket
    }

    pub fn cancel(&mut self, ticket: Ticket) {
        self.events.remove(&ticket);
    }

    pub fn next_at(&self) -> Option<Moment> {
        self.events.keys().next().map(|ticket| ticket.due)
    }

    /// When a packet next moves, if one does within `horizon`.
    pub fn next_packet_within(&self, horizon: Duration) -> Option<Moment> {
        let mut near = self.events.iter().take_while(|(ticket, _)| ticket.due <= self.now + horizon);
        near.find(|(_, event)| matches!(event, Event::Arrival(..) | Event::SmaTurn(..))).map(|(ticket, _)| ticket.due)
    }

    /// Moves the clock to the next event and returns it, or else to `limit`. The clock never goes back.
    pub fn step_towards(&mut self, limit: Moment) -> Option<Event> {
        let next = self.events.first_entry().filter(|entry| entry.key().due <= limit);
        self.now = next.as_ref().map_or(limit.max(self.now), |entry| entry.key().due);
        next.map(|entry| entry.remove())
    }
}

//! The requests that wait, in a lane for each node, so that a slow node holds up only its own.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, VecDeque};

use weft_mad::Guid;

use super::{Request, Ticket};

/// A management agent may have room for very few SMPs.
pub const IN_FLIGHT_PER_NODE: usize = 2;

#[derive(Debug, Default)]
struct Lane {
    waiting: VecDeque<(Ticket, Request)>,
    in_flight: usize,
    /// A request has used up its time on "busy", and the node has given no other answer since.
    stays_busy: bool,
    /// An answer came only after a resend. If the SMA is slow, a second SMP would time out in its queue, and the
    /// resends would fill that queue. So the node gets one at a time until it has no request left.
    is_slow: bool,
}

impl Lane {
    fn is_ready(&self) -> bool {
        !self.waiting.is_empty() && self.in_flight < if self.is_slow { 1 } else { IN_FLIGHT_PER_NODE }
    }
}

#[derive(Debug, Default)]
pub struct Lanes {
    lanes: BTreeMap<Guid, Lane>,
    /// Exactly the lanes that are ready, served in turn.
    ready: VecDeque<Guid>,
    waiting: usize,
}

impl Lanes {
    pub fn waiting(&self) -> usize {
        self.waiting
    }

    pub fn push(&mut self, ticket: Ticket, request: Request) {
        self.waiting += 1;
        self.change(request.node, |lane| lane.waiting.push_back((ticket, request)));
    }

    /// The request counts as in flight until [`Self::finish`].
    pub fn pop(&mut self) -> Option<(Ticket, Request)> {
        let node = self.ready.pop_front()?;
        let lane = self.lanes.get_mut(&node)?;
        let next = lane.waiting.pop_front()?;
        lane.in_flight += 1;
        self.waiting -= 1;
        if lane.is_ready() {
            self.ready.push_back(node);
        }
        Some(next)
    }

    pub fn finish(&mut self, node: Guid, was_answered_late: bool) {
        self.change(node, |lane| {
            lane.in_flight -= 1;
            lane.is_slow |= was_answered_late;
        });
    }

    pub fn stays_busy(&self, node: Guid) -> bool {
        self.lanes.get(&node).is_some_and(|lane| lane.stays_busy)
    }

    /// The mark ends when the node has no request left.
    pub fn set_stays_busy(&mut self, node: Guid, stays_busy: bool) {
        if let Some(lane) = self.lanes.get_mut(&node) {
            lane.stays_busy = stays_busy;
        }
    }

    /// Empties every lane.
    pub fn withdraw(&mut self) -> Vec<Ticket> {
        let waiting = self.lanes.values_mut().flat_map(|lane| lane.waiting.drain(..));
        let tickets = waiting.map(|(ticket, _)| ticket).collect();
        self.lanes.retain(|_, lane| lane.in_flight > 0);
        self.ready.clear();
        self.waiting = 0;
        tickets
    }

    fn change(&mut self, node: Guid, change: impl FnOnce(&mut Lane)) {
        let mut entry = match self.lanes.entry(node) {
            Entry::Occupied(entry) => entry,
            Entry::Vacant(entry) => entry.insert_entry(Lane::default()),
        };
        let lane = entry.get_mut();
        let was_ready = lane.is_ready();
        change(lane);
        if lane.is_ready() && !was_ready {
            self.ready.push_back(node);
        } else if lane.waiting.is_empty() && lane.in_flight == 0 {
            entry.remove();
        }
    }
}

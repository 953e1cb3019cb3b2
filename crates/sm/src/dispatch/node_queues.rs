//! The requests that wait to be sent, in one queue per node, so that a slow node holds up only its own requests.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, VecDeque};

use weft_mad::Guid;

use super::{Request, Ticket};

/// An SMA may have room for very few SMPs.
pub(crate) const IN_FLIGHT_PER_NODE: usize = 2;

#[derive(Debug, Default)]
struct NodeQueue {
    waiting: VecDeque<(Ticket, Request)>,
    in_flight: usize,
    /// A request has used up its time on "busy", and the node has given no other answer since.
    stays_busy: bool,
    /// The node answered only after a resend. If its SMA is slow, a second SMP would time out in the SMA's queue, and
    /// the resends would fill that queue. So the node gets one SMP at a time until it has no request left.
    is_slow: bool,
}

impl NodeQueue {
    fn is_ready(&self) -> bool {
        !self.waiting.is_empty() && self.in_flight < if self.is_slow { 1 } else { IN_FLIGHT_PER_NODE }
    }
}

#[derive(Debug, Default)]
pub(crate) struct NodeQueues {
    queues: BTreeMap<Guid, NodeQueue>,
    /// Exactly the nodes whose queues are ready, served round-robin.
    ready: VecDeque<Guid>,
    waiting: usize,
}

impl NodeQueues {
    pub(crate) fn waiting(&self) -> usize {
        self.waiting
    }

    pub(crate) fn push(&mut self, ticket: Ticket, request: Request) {
        self.waiting += 1;
        self.change(request.node, |queue| queue.waiting.push_back((ticket, request)));
    }

    /// The request counts as in flight until [`Self::finish`].
    pub(crate) fn pop(&mut self) -> Option<(Ticket, Request)> {
        let node = self.ready.pop_front()?;
        let queue = self.queues.get_mut(&node)?;
        let next = queue.waiting.pop_front()?;
        queue.in_flight += 1;
        self.waiting -= 1;
        if queue.is_ready() {
            self.ready.push_back(node);
        }
        Some(next)
    }

    pub(crate) fn finish(&mut self, node: Guid, was_answered_late: bool) {
        self.change(node, |queue| {
            queue.in_flight -= 1;
            queue.is_slow |= was_answered_late;
        });
    }

    pub(crate) fn stays_busy(&self, node: Guid) -> bool {
        self.queues.get(&node).is_some_and(|queue| queue.stays_busy)
    }

    /// The flag is cleared when the node has no request left.
    pub(crate) fn set_stays_busy(&mut self, node: Guid, stays_busy: bool) {
        if let Some(queue) = self.queues.get_mut(&node) {
            queue.stays_busy = stays_busy;
        }
    }

    /// Empties every queue, and returns the tickets of the requests.
    pub(crate) fn withdraw(&mut self) -> Vec<Ticket> {
        let waiting = self.queues.values_mut().flat_map(|queue| queue.waiting.drain(..));
        let tickets = waiting.map(|(ticket, _)| ticket).collect();
        self.queues.retain(|_, queue| queue.in_flight > 0);
        self.ready.clear();
        self.waiting = 0;
        tickets
    }

    fn change(&mut self, node: Guid, change: impl FnOnce(&mut NodeQueue)) {
        let mut entry = match self.queues.entry(node) {
            Entry::Occupied(entry) => entry,
            Entry::Vacant(entry) => entry.insert_entry(NodeQueue::default()),
        };
        let queue = entry.get_mut();
        let was_ready = queue.is_ready();
        change(queue);
        if queue.is_ready() && !was_ready {
            self.ready.push_back(node);
        } else if queue.waiting.is_empty() && queue.in_flight == 0 {
            entry.remove();
        }
    }
}

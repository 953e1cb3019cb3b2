//! The thread that serves this SM's state to its standbys, or fetches that of its master.

use std::hash::{BuildHasher, RandomState};

use crossbeam::channel::{self, Receiver, Sender};
use tracing::debug;
use weft_mad::transport::{Incoming, MadQueue};
use weft_replication::{POLL_INTERVAL, Replicator};

use super::loops::LONGEST_WAIT;
use super::runtime::LiveRuntime;

/// Each SM has one request in flight. Further MADs are dropped, and their senders ask again.
const QUEUED: usize = 256;

/// The MADs that the SA's receiving thread passes on. `None` only wakes the thread.
pub(crate) struct ReplicationQueue(Sender<Option<Incoming>>, Receiver<Option<Incoming>>);

impl Default for ReplicationQueue {
    fn default() -> Self {
        let (sender, receiver) = channel::bounded(QUEUED);
        Self(sender, receiver)
    }
}

impl ReplicationQueue {
    pub(super) fn push(&self, incoming: Incoming) {
        _ = self.0.try_send(Some(incoming));
    }

    pub(super) fn wake(&self) {
        _ = self.0.try_send(None);
    }
}

pub(super) fn replicate(runtime: &LiveRuntime, gsi: &dyn MadQueue, is_stopping: impl Fn() -> bool) {
    let mut replicator = Replicator::new(RandomState::new().hash_one(()), POLL_INTERVAL);
    while !is_stopping() {
        let wait = replicator.next_deadline().map_or(LONGEST_WAIT, |due| LONGEST_WAIT.min(due - runtime.now()));
        let incoming = runtime.replication.1.recv_timeout(wait).ok().flatten();
        let response = incoming.and_then(|incoming| replicator.receive(runtime, &incoming));
        for datagram in response.into_iter().chain(replicator.tick(runtime)) {
            if let Err(cause) = gsi.send(&datagram) {
                debug!("Cannot send to the SM at LID {}: {cause}", datagram.to.lid);
            }
        }
    }
}

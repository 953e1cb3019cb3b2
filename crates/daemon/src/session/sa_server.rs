//! The SA's threads: one that receives, and several workers.
//!
//! Waking a worker costs more than finding a path, so the receiving thread answers single path queries itself. It does
//! so only while it can keep the kernel's queue empty, because that queue is long and not fair between hosts.

use std::time::Duration;

use crossbeam::channel::{Receiver, Sender};
use tracing::debug;
use weft_mad::transport::{MadQueue, Outgoing, PortError};
use weft_replication::Replicator;
use weft_routing::Progress;
use weft_sa::limits::QUEUED;
use weft_sa::{Lane, Served};
use weft_sm::{Control, Runtime};

use crate::session::runtime::LiveRuntime;

/// The most requests that are received before the next one is answered.
const RECEIVED_PER_ANSWER: usize = 64;
/// The most queries that the receiving thread answers before it must empty the kernel's queue again.
const BRIEF_ANSWERS: usize = 8;
const MOST_WORKERS: usize = 4;

/// At least two, so that one long table does not hold up the joins.
pub(super) fn worker_count() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from).clamp(2, MOST_WORKERS)
}

pub(crate) struct SaServer<'a> {
    pub runtime: &'a LiveRuntime,
    pub gsi: &'a dyn MadQueue,
    /// Advances with each answer, and whenever no request is waiting.
    pub heartbeat: &'a Progress,
}

impl SaServer<'_> {
    /// Waits up to `longest` for a request, and answers it if it is a small path query. The workers get other requests,
    /// and all requests during a flood.
    pub(crate) fn receive(&self, longest: Duration, wakeup: &Sender<()>) -> Result<(), PortError> {
        let subnet_admin = &self.runtime.subnet_admin;
        let has_own_work = subnet_admin.has_work() && subnet_admin.has_inline_work(self.runtime.now());
        if !has_own_work || subnet_admin.ready_count(Lane::Large) > 0 {
            self.wake_workers(wakeup);
        }
        if !self.receive_batch(RECEIVED_PER_ANSWER, self.tick(if has_own_work { Duration::ZERO } else { longest }))? {
            self.wake_workers(wakeup);
            return Ok(());
        }
        for _ in 0..BRIEF_ANSWERS {
            let Some(served) = subnet_admin.serve_inline(self.runtime.now()) else { break };
            self.heartbeat.advance();
            self.deliver(served);
            if !subnet_admin.has_work() && !self.receive_one(self.tick(longest))? {
                break;
            }
        }
        Ok(())
    }

    /// A worker's loop. Returns when the receiving thread has ended.
    pub(crate) fn work(&self, wakeup: &Receiver<()>, is_stopping: impl Fn() -> bool) {
        while wakeup.recv().is_ok() {
            while !is_stopping() && self.serve().is_some() {}
        }
    }

    /// Receives and serves on one thread, for `-d1`. Requests still pass through the queue, which drops repeats and is
    /// fair between ports.
    pub(crate) fn receive_and_serve(&self, longest: Duration) -> Result<(), PortError> {
        let wait = self.tick(if self.runtime.subnet_admin.has_work() { Duration::ZERO } else { longest });
        self.receive_batch(RECEIVED_PER_ANSWER, wait)?;
        if self.serve() == Some(Lane::Large) {
            // A small request must not wait for further tables in the kernel's queue.
            self.receive_batch(QUEUED, Duration::ZERO)?;
        }
        Ok(())
    }

    /// Sends the replies that have waited for the MFTs. The sweep's thread does this itself, because nothing can wake
    /// the receiving thread.
    pub(crate) fn send_due_replies(&self) {
        for reply in &self.runtime.subnet_admin.due_replies(self.runtime.now()) {
            self.send(reply);
        }
    }

    /// Sends the replies and Reports that are due, and returns the time to the next deadline, or `longest`.
    fn tick(&self, longest: Duration) -> Duration {
        let subnet_admin = &self.runtime.subnet_admin;
        let now = self.runtime.now();
        for report in &subnet_admin.tick(now) {
            self.send(report);
        }
        subnet_admin.next_deadline().map_or(longest, |deadline| longest.min(deadline - now))
    }

    /// Wakes one worker for each request that is ready.
    fn wake_workers(&self, wakeup: &Sender<()>) {
        let subnet_admin = &self.runtime.subnet_admin;
        match subnet_admin.ready_count(Lane::Small) + subnet_admin.ready_count(Lane::Large) {
            0 => self.heartbeat.advance(),
            // A full channel means that every worker already has a wakeup pending.
            ready => (0..ready.min(MOST_WORKERS)).for_each(|_| _ = wakeup.try_send(())),
        }
    }

    /// Receives up to `most` requests, waiting only for the first. Returns whether the kernel's queue ran empty.
    fn receive_batch(&self, most: usize, mut wait: Duration) -> Result<bool, PortError> {
        for _ in 0..most {
            if !self.receive_one(std::mem::take(&mut wait))? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn receive_one(&self, wait: Duration) -> Result<bool, PortError> {
        match self.gsi.receive(wait)? {
            None => return Ok(false),
            Some(incoming) if Replicator::takes(&incoming) => self.runtime.replication.push(incoming),
            Some(incoming) => self.runtime.subnet_admin.receive(&incoming, self.runtime.now()),
        }
        Ok(true)
    }

    /// Returns the lane of the request that it has served.
    fn serve(&self) -> Option<Lane> {
        self.heartbeat.advance();
        let served = self.runtime.subnet_admin.serve(self.runtime.now())?;
        let lane = served.lane;
        self.deliver(served);
        Some(lane)
    }

    fn deliver(&self, Served { reply, has_sweep_work, .. }: Served) {
        if has_sweep_work {
            self.runtime.control(Control::note_sa_changes);
        }
        reply.inspect(|reply| self.send(reply));
    }

    /// A send may well fail: the kernel refuses a table while it is still sending the answer to an earlier try of the
    /// same request.
    fn send(&self, datagram: &Outgoing) {
        if let Err(cause) = self.gsi.send(datagram) {
            debug!("Cannot send an SA datagram to LID {}: {cause}", datagram.to.lid);
        }
    }
}

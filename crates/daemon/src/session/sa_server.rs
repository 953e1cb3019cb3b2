//! The subnet administrator's threads: one that receives, and workers.
//!
//! To wake a worker costs more than to find a path. So the receiving thread answers such queries itself, but only
//! as long as it keeps emptying the kernel's queue, which is neither fair nor short.

use std::time::Duration;

use crossbeam::channel::{Receiver, Sender};
use tracing::debug;
use weft_mad::transport::{MadQueue, Outgoing, PortError};
use weft_routing::Progress;
use weft_sa::Served;
use weft_sm::{Control, Host};

use crate::session::runtime::LiveHost;

/// How many requests are taken in before the next is answered.
const RECEIVED_PER_ANSWER: usize = 64;
/// How many the receiving thread answers before it must find the kernel's queue empty again.
const BRIEF_ANSWERS: usize = 8;
const MOST_WORKERS: usize = 4;

/// At least two, so that one long table does not hold up the joins.
pub fn worker_count() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from).clamp(2, MOST_WORKERS)
}

pub struct Desk<'a> {
    pub host: &'a LiveHost,
    pub gsi: &'a dyn MadQueue,
    /// Advances with each answer, and whenever no request is waiting.
    pub pulse: &'a Progress,
}

impl Desk<'_> {
    /// Waits up to `longest` for a request. It leaves to the workers whatever is not brief, and all of a flood.
    pub fn receive(&self, longest: Duration, bell: &Sender<()>) -> Result<(), PortError> {
        let administrator = &self.host.administrator;
        let has_own_work = administrator.has_work() && administrator.has_brief_work(self.host.now());
        if !has_own_work {
            self.ring(bell);
        }
        if !self.take_in_all(self.tick(if has_own_work { Duration::ZERO } else { longest }))? {
            self.ring(bell);
            return Ok(());
        }
        for _ in 0..BRIEF_ANSWERS {
            let Some(served) = administrator.serve_brief(self.host.now()) else { break };
            self.pulse.advance();
            self.deliver(served);
            if !administrator.has_work() && !self.take_in(self.tick(longest))? {
                break;
            }
        }
        Ok(())
    }

    /// Returns when the thread that rings the bell has ended.
    pub fn work(&self, bell: &Receiver<()>, is_stopping: impl Fn() -> bool) {
        while bell.recv().is_ok() {
            while !is_stopping() && self.serve() {}
        }
    }

    /// One step of `-d1`. Requests still pass through the queue, which drops repeats and is fair.
    pub fn receive_and_serve(&self, longest: Duration) -> Result<(), PortError> {
        self.take_in_all(self.tick(if self.host.administrator.has_work() { Duration::ZERO } else { longest }))?;
        self.serve();
        Ok(())
    }

    /// Sends the Reports that are due, and returns the time to the next deadline, or `longest`.
    fn tick(&self, longest: Duration) -> Duration {
        let (administrator, now) = (&self.host.administrator, self.host.now());
        administrator.tick(now).iter().for_each(|report| self.send(report));
        administrator.next_deadline().map_or(longest, |deadline| longest.min(deadline - now))
    }

    /// Wakes a worker for each request that one could take.
    fn ring(&self, bell: &Sender<()>) {
        match self.host.administrator.ready_count() {
            0 => self.pulse.advance(),
            // If the channel is full, every worker is about to look.
            ready => (0..ready.min(MOST_WORKERS)).for_each(|_| _ = bell.try_send(())),
        }
    }

    /// Waits only for the first. Returns whether the kernel's queue ran empty.
    fn take_in_all(&self, mut wait: Duration) -> Result<bool, PortError> {
        for _ in 0..RECEIVED_PER_ANSWER {
            if !self.take_in(std::mem::take(&mut wait))? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn take_in(&self, wait: Duration) -> Result<bool, PortError> {
        let incoming = self.gsi.receive(wait)?;
        Ok(incoming.inspect(|incoming| self.host.administrator.receive(incoming, self.host.now())).is_some())
    }

    fn serve(&self) -> bool {
        self.pulse.advance();
        self.host.administrator.serve(self.host.now()).map(|served| self.deliver(served)).is_some()
    }

    fn deliver(&self, Served { reply, has_demands }: Served) {
        if has_demands {
            self.host.control(Control::note_demands);
        }
        reply.inspect(|reply| self.send(reply));
    }

    /// The kernel refuses a table that is still on its way from the first time that it was asked for.
    fn send(&self, datagram: &Outgoing) {
        if let Err(cause) = self.gsi.send(datagram) {
            debug!("Cannot send an SA datagram to LID {}: {cause}", datagram.to.lid);
        }
    }
}

//! The subnet administrator's threads: one that only receives, so that the kernel's queue never grows, and workers.

use std::time::Duration;

use crossbeam::channel::{Receiver, Sender};
use tracing::debug;
use weft_mad::transport::{MadQueue, Outgoing, PortError};
use weft_routing::Progress;
use weft_sa::Served;
use weft_sm::{Control, Host};

use super::host::LiveHost;

/// How many requests are taken in before the next is answered, where one thread does both.
const RECEIVED_PER_ANSWER: usize = 64;

/// At least two, so that one long table does not hold up the joins.
pub fn worker_count() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from).clamp(2, 4)
}

pub struct Desk<'a> {
    pub host: &'a LiveHost,
    pub gsi: &'a dyn MadQueue,
    /// Advances with each answer, and whenever no request is waiting.
    pub pulse: &'a Progress,
}

impl Desk<'_> {
    /// Waits up to `longest` for a request, and wakes a worker if there is work.
    pub fn receive(&self, longest: Duration, bell: &Sender<()>) -> Result<(), PortError> {
        self.take_in(self.tick(longest))?;
        if self.host.administrator.has_work() {
            // If the channel is full, every worker is about to look.
            _ = bell.try_send(());
        } else {
            self.pulse.advance();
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
        let mut wait = self.tick(if self.host.administrator.has_work() { Duration::ZERO } else { longest });
        for _ in 0..RECEIVED_PER_ANSWER {
            if !self.take_in(std::mem::take(&mut wait))? {
                break;
            }
        }
        self.serve();
        Ok(())
    }

    /// Sends the Reports that are due, and returns the time to the next deadline, or `longest`.
    fn tick(&self, longest: Duration) -> Duration {
        let (administrator, now) = (&self.host.administrator, self.host.now());
        administrator.tick(now).iter().for_each(|report| self.send(report));
        administrator.next_deadline().map_or(longest, |deadline| longest.min(deadline - now))
    }

    fn take_in(&self, wait: Duration) -> Result<bool, PortError> {
        let incoming = self.gsi.receive(wait)?;
        Ok(incoming.inspect(|incoming| self.host.administrator.receive(incoming, self.host.now())).is_some())
    }

    fn serve(&self) -> bool {
        self.pulse.advance();
        let Some(Served { reply, has_demands }) = self.host.administrator.serve(self.host.now()) else { return false };
        if has_demands {
            self.host.control(Control::note_demands);
        }
        reply.inspect(|reply| self.send(reply));
        true
    }

    /// The kernel refuses a table that is still on its way from the first time that it was asked for.
    fn send(&self, datagram: &Outgoing) {
        if let Err(cause) = self.gsi.send(datagram) {
            debug!("Cannot send an SA datagram to LID {}: {cause}", datagram.to.lid);
        }
    }
}

//! The MAD dispatcher: a table of transactions, each of which completes exactly once.
//!
//! The count of outstanding MADs is the size of that table. Nothing adds to it or subtracts from it, so no order of
//! replies, timeouts, duplicates and failures can make it wrong.

mod lanes;
mod request;
#[cfg(test)]
mod tests;
mod window;

use std::collections::BTreeMap;
use std::time::Duration;

use tracing::debug;
use weft_config::Settings;
use weft_mad::transport::{Address, Outgoing};
use weft_mad::{MadHeader, ManagementClass, Moment, Smp, Status, TransactionId};

use lanes::Lanes;
pub use request::{Failure, Outcome, Request, Series, Ticket, Tries};
use window::{Generation, Window};

/// How far our deadline is behind the kernel's. The kernel reports nothing when a send fails after it was accepted.
const DEADLINE_MARGIN: Duration = Duration::from_millis(50);
/// The wait before asking again after "busy", or after the kernel refused to send.
const PAUSE: Duration = Duration::from_millis(20);
/// The timeouts of the first tries of [`Tries::Eager`], the last first.
const EAGER_MILLISECONDS: [u64; 7] = [32, 16, 8, 4, 2, 1, 1];
/// A node may leave bit 31 of PortInfo's modifier out of its reply.
const ECHOED_MODIFIER_BITS: u32 = u32::MAX >> 1;

#[derive(Debug)]
struct Transaction {
    ticket: Ticket,
    request: Request,
    deadline: Moment,
    retries_left: u8,
    first_sent_in: Generation,
    resent: bool,
}

#[derive(Debug)]
pub struct Dispatcher {
    timeout: Duration,
    retries: u8,
    window: Window,
    lanes: Lanes,
    /// By the half of the transaction ID that the kernel leaves alone.
    transactions: BTreeMap<u32, Transaction>,
    last_id: u32,
    allows_writes: bool,
    outgoing: Vec<Outgoing>,
    completed: Vec<(Ticket, Outcome)>,
}

impl Dispatcher {
    pub fn new(settings: &Settings, window: weft_config::Window, series: Series) -> Self {
        Self {
            timeout: settings.transaction_timeout,
            retries: settings.transaction_retries,
            window: Window::new(window),
            lanes: Lanes::default(),
            transactions: BTreeMap::new(),
            last_id: series as u32,
            allows_writes: true,
            outgoing: Vec::new(),
            completed: Vec::new(),
        }
    }

    pub fn reconfigure(&mut self, settings: &Settings) {
        self.window.reconfigure(settings.max_wire_smps);
    }

    /// The submitter bounds the queue, by how many tickets it leaves open.
    pub fn submit(&mut self, ticket: Ticket, request: Request, now: Moment) {
        self.lanes.push(ticket, request);
        self.refill(now);
    }

    /// While writes are not allowed, a Set whose turn or whose resend comes is declined.
    pub fn allow_writes(&mut self, allows_writes: bool) {
        self.allows_writes = allows_writes;
    }

    /// Forgets every request, without an outcome for any.
    pub fn abandon(&mut self) {
        self.lanes = Lanes::default();
        self.transactions.clear();
        self.completed.clear();
    }

    /// Completes a request without sending it.
    pub fn decline(&mut self, ticket: Ticket) {
        self.completed.push((ticket, Err(Failure::Withdrawn)));
    }

    /// Completes every request that has not been sent yet.
    pub fn withdraw(&mut self) {
        for ticket in self.lanes.withdraw() {
            self.decline(ticket);
        }
    }

    /// Returns whether a transaction was waiting for this response.
    pub fn response(&mut self, smp: &Smp, now: Moment) -> bool {
        let header = smp.header();
        let Some((id, transaction)) = self.matching(&header) else { return false };
        if header.status() == Status::BUSY && transaction.retries_left > 0 {
            transaction.deadline = now + PAUSE;
            return true;
        }
        // Only a resend that is answered proves a loss. A node that never answers says nothing about the fabric.
        let lost_in = transaction.resent.then_some(transaction.first_sent_in);
        match lost_in {
            Some(generation) => self.window.lost(generation),
            None => self.window.answered(),
        }
        let outcome = match header.status() {
            Status::OK => Ok(smp.payload()),
            status => Err(Failure::Refused(status)),
        };
        self.complete(id, outcome, now);
        true
    }

    /// The kernel gave up on a send. Returns whether it was one of our requests.
    pub fn timed_out(&mut self, header: &MadHeader, now: Moment) -> bool {
        let Some((id, _)) = self.matching(header) else { return false };
        // The same ID again, so that a slow node's answer to the first try still counts.
        self.retry(id, id, now);
        true
    }

    pub fn send_failed(&mut self, header: &MadHeader, now: Moment) {
        if let Some((_, transaction)) = self.matching(header) {
            transaction.deadline = now + PAUSE;
        }
    }

    pub fn tick(&mut self, now: Moment) {
        let overdue = self.transactions.iter().filter(|(_, transaction)| transaction.deadline <= now);
        for id in overdue.map(|(&id, _)| id).collect::<Vec<_>>() {
            // A new ID, because the kernel refuses one that it may still be waiting on.
            let new_id = self.unused_id();
            self.retry(id, new_id, now);
        }
    }

    pub fn next_deadline(&self) -> Option<Moment> {
        self.transactions.values().map(|transaction| transaction.deadline).min()
    }

    pub fn take_outgoing(&mut self) -> Vec<Outgoing> {
        std::mem::take(&mut self.outgoing)
    }

    pub fn completed(&self) -> &[(Ticket, Outcome)] {
        &self.completed
    }

    pub fn take_completed(&mut self) -> Vec<(Ticket, Outcome)> {
        std::mem::take(&mut self.completed)
    }

    /// Whether the fabric has lately lost SMPs to nodes that do answer.
    pub fn is_lossy(&self) -> bool {
        self.window.is_lossy()
    }

    pub fn is_idle(&self) -> bool {
        self.transactions.is_empty() && self.lanes.waiting() == 0
    }

    pub fn outstanding(&self) -> usize {
        self.transactions.len()
    }

    fn matching(&mut self, header: &MadHeader) -> Option<(u32, &mut Transaction)> {
        let id = header.transaction().sender_half();
        let transaction = self.transactions.get_mut(&id)?;
        let matches = header.class() == ManagementClass::DirectedRoute
            && header.attribute() == transaction.request.attribute
            && (header.modifier() ^ transaction.request.modifier) & ECHOED_MODIFIER_BITS == 0;
        matches.then_some((id, transaction))
    }

    fn retry(&mut self, id: u32, new_id: u32, now: Moment) {
        let Some(Transaction { request, retries_left, .. }) = self.transactions.get(&id) else { return };
        if *retries_left == 0 {
            debug!("No answer for {} (modifier {:#x}) on path {}", request.attribute, request.modifier, request.path);
            self.complete(id, Err(Failure::NoAnswer), now);
        } else if self.forbids(request) {
            self.complete(id, Err(Failure::Withdrawn), now);
        } else if let Some(earlier) = self.transactions.remove(&id) {
            self.send(new_id, Transaction { retries_left: earlier.retries_left - 1, resent: true, ..earlier }, now);
        }
    }

    fn complete(&mut self, id: u32, outcome: Outcome, now: Moment) {
        if let Some(transaction) = self.transactions.remove(&id) {
            self.lanes.finish(transaction.request.node);
            self.completed.push((transaction.ticket, outcome));
            self.refill(now);
        }
    }

    fn refill(&mut self, now: Moment) {
        while self.transactions.len() < self.window.size()
            && let Some((ticket, request)) = self.lanes.pop()
        {
            if self.forbids(&request) {
                self.lanes.finish(request.node);
                self.decline(ticket);
                continue;
            }
            let retries_left = match request.tries {
                Tries::One => 0,
                Tries::Eager => EAGER_MILLISECONDS.len() as u8,
                Tries::Configured => self.retries,
            };
            let (id, first_sent_in) = (self.unused_id(), self.window.generation());
            self.send(
                id,
                Transaction { ticket, request, deadline: now, retries_left, first_sent_in, resent: false },
                now,
            );
        }
    }

    fn forbids(&self, request: &Request) -> bool {
        request.is_write() && !self.allows_writes
    }

    fn send(&mut self, id: u32, mut transaction: Transaction, now: Moment) {
        let Request { path, method, attribute, modifier, payload, m_key, .. } = &transaction.request;
        let mut smp = Smp::directed(path, *method, *attribute, *modifier, TransactionId(id.into()));
        smp.set_m_key(*m_key).set_payload(payload);
        let (timeout, margin) = match (transaction.request.tries, usize::from(transaction.retries_left)) {
            (Tries::Eager, left @ 1..) => (Duration::from_millis(EAGER_MILLISECONDS[left - 1]), Duration::ZERO),
            _ => (self.timeout, DEADLINE_MARGIN),
        };
        self.outgoing.push(Outgoing { to: Address::directed(), mad: smp.0.to_vec(), timeout, retries: 0 });
        transaction.deadline = now + timeout + margin;
        self.transactions.insert(id, transaction);
    }

    fn unused_id(&mut self) -> u32 {
        loop {
            self.last_id = self.last_id.wrapping_add(2);
            if !self.transactions.contains_key(&self.last_id) {
                return self.last_id;
            }
        }
    }
}

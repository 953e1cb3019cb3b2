//! The MAD dispatcher: a table of transactions, each of which completes exactly once.
//!
//! The count of outstanding MADs is the size of that table. Nothing adds to it or subtracts from it, so no order of
//! replies, timeouts, duplicates and failures can make it wrong.
//!
//! A request that is answered "busy" stays outstanding but leaves the window, and is sent again after a backoff. It
//! keeps its place among its node's SMPs in flight, so only that node waits.

mod node_queues;
mod request;
#[cfg(test)]
mod tests;
mod window;

use std::collections::BTreeMap;
use std::time::Duration;

use node_queues::NodeQueues;
pub(crate) use request::{Failure, Outcome, Request, Route, Series, Ticket, Tries};
use tracing::debug;
use weft_config::Settings;
use weft_mad::transport::{Address, Outgoing};
use weft_mad::{MadHeader, Moment, Smp, Status, TransactionId};
use window::{Generation, Window};

/// How far our deadline is behind the kernel's. The kernel reports nothing when a send fails after it was accepted.
const DEADLINE_MARGIN: Duration = Duration::from_millis(50);
/// The wait before asking again after the kernel refused to send.
const PAUSE: Duration = Duration::from_millis(20);
/// After "busy", a request waits as long as the node has been busy so far, within these limits.
const SHORTEST_BUSY_BACKOFF: Duration = Duration::from_millis(5);
const LONGEST_BUSY_BACKOFF: Duration = Duration::from_millis(100);
/// The timeouts of the short tries of [`Tries::Eager`], in reverse order.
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
    /// When the request was first answered "busy".
    busy_since: Option<Moment>,
}

#[derive(Debug)]
pub(crate) struct Dispatcher {
    timeout: Duration,
    long_timeout: Duration,
    retries: u8,
    window: Window,
    queues: NodeQueues,
    /// Keyed by the half of the transaction ID that the kernel leaves alone.
    transactions: BTreeMap<u32, Transaction>,
    /// The requests that were answered "busy", by the end of their backoff and their last ID.
    backing_off: BTreeMap<(Moment, u32), Transaction>,
    last_id: u32,
    allows_writes: bool,
    outgoing: Vec<Outgoing>,
    completed: Vec<(Ticket, Outcome)>,
}

impl Dispatcher {
    pub(crate) fn new(settings: &Settings, window: weft_config::SmpWindow, series: Series) -> Self {
        Self {
            timeout: settings.transaction_timeout,
            long_timeout: settings.long_transaction_timeout.max(settings.transaction_timeout),
            retries: settings.transaction_retries,
            window: Window::new(window),
            queues: NodeQueues::default(),
            transactions: BTreeMap::new(),
            backing_off: BTreeMap::new(),
            last_id: series as u32,
            allows_writes: true,
            outgoing: Vec::new(),
            completed: Vec::new(),
        }
    }

    pub(crate) fn reconfigure(&mut self, settings: &Settings) {
        self.window.reconfigure(settings.max_wire_smps);
    }

    /// The queue has no limit of its own: the submitter bounds how many tickets it leaves open.
    pub(crate) fn submit(&mut self, ticket: Ticket, request: Request, now: Moment) {
        self.queues.push(ticket, request);
        self.refill(now);
    }

    /// While writes are not allowed, a Set is declined when it is due to be sent or resent.
    pub(crate) fn allow_writes(&mut self, allows_writes: bool) {
        self.allows_writes = allows_writes;
    }

    /// Forgets every request, without an outcome for any.
    pub(crate) fn abandon(&mut self) {
        self.queues = NodeQueues::default();
        self.transactions.clear();
        self.backing_off.clear();
        self.completed.clear();
    }

    /// Completes a request without sending it.
    pub(crate) fn decline(&mut self, ticket: Ticket) {
        self.completed.push((ticket, Err(Failure::Withdrawn)));
    }

    /// Completes every request that has not been sent yet.
    pub(crate) fn withdraw(&mut self) {
        for ticket in self.queues.withdraw() {
            self.decline(ticket);
        }
    }

    /// Returns whether a transaction was waiting for this response.
    pub(crate) fn response(&mut self, smp: &Smp, now: Moment) -> bool {
        let header = smp.header();
        let Some((id, transaction)) = self.matching(&header) else { return false };
        if header.status() == Status::BUSY {
            self.back_off(id, now);
            return true;
        }
        let node = transaction.request.node;
        // Only a resend that is answered proves a loss. A node that never answers says nothing about the fabric.
        let lost_in = transaction.resent.then_some(transaction.first_sent_in);
        match lost_in {
            Some(generation) => self.window.lost(generation),
            None => self.window.answered(),
        }
        self.queues.set_stays_busy(node, false);
        let outcome = match header.status() {
            Status::OK => Ok(smp.payload()),
            status => Err(Failure::Refused(status)),
        };
        self.complete(id, outcome, now);
        true
    }

    /// The kernel gave up on a send. Returns whether it was one of our requests.
    pub(crate) fn timed_out(&mut self, header: &MadHeader, now: Moment) -> bool {
        let Some((id, _)) = self.matching(header) else { return false };
        // Reuse the ID, so that a slow node's response to the first try still counts.
        self.retry(id, id, now);
        true
    }

    pub(crate) fn send_failed(&mut self, header: &MadHeader, now: Moment) {
        if let Some((_, transaction)) = self.matching(header) {
            transaction.deadline = now + PAUSE;
        }
    }

    pub(crate) fn tick(&mut self, now: Moment) {
        let overdue = self.transactions.iter().filter(|(_, transaction)| transaction.deadline <= now);
        for id in overdue.map(|(&id, _)| id).collect::<Vec<_>>() {
            // Use a new ID, because the kernel refuses one that it may still be waiting on.
            let new_id = self.unused_id();
            self.retry(id, new_id, now);
        }
        self.refill(now);
    }

    pub(crate) fn next_deadline(&self) -> Option<Moment> {
        // While the window is full, the next completion resends what is due.
        let resend = self.backing_off.keys().next().filter(|_| self.has_room()).map(|&(due, _)| due);
        self.transactions.values().map(|transaction| transaction.deadline).chain(resend).min()
    }

    pub(crate) fn take_outgoing(&mut self) -> Vec<Outgoing> {
        std::mem::take(&mut self.outgoing)
    }

    pub(crate) fn completed(&self) -> &[(Ticket, Outcome)] {
        &self.completed
    }

    pub(crate) fn take_completed(&mut self) -> Vec<(Ticket, Outcome)> {
        std::mem::take(&mut self.completed)
    }

    /// Whether the fabric has lately lost SMPs to nodes that do answer.
    pub(crate) fn is_lossy(&self) -> bool {
        self.window.is_lossy()
    }

    pub(crate) fn is_idle(&self) -> bool {
        self.transactions.is_empty() && self.backing_off.is_empty() && self.queues.waiting() == 0
    }

    pub(crate) fn outstanding(&self) -> usize {
        self.transactions.len() + self.backing_off.len()
    }

    fn matching(&mut self, header: &MadHeader) -> Option<(u32, &mut Transaction)> {
        let id = header.transaction().sender_half();
        let transaction = self.transactions.get_mut(&id)?;
        let matches = header.class() == transaction.request.path.class()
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

    /// Retries a "busy" request for as long as all its tries would have waited for a silent node. The requests queued
    /// behind it have then waited as long, so they fail at their first "busy".
    fn back_off(&mut self, id: u32, now: Moment) {
        let Some(mut transaction) = self.transactions.remove(&id) else { return };
        let request = &transaction.request;
        let tries = if request.tries == Tries::LoadedConfiguration { u32::from(self.retries) + 1 } else { 1 };
        let limit = self.timeout_of(request) * tries;
        let busy_for = now - *transaction.busy_since.get_or_insert(now);
        if busy_for < limit && !self.queues.stays_busy(request.node) {
            let backoff = busy_for.clamp(SHORTEST_BUSY_BACKOFF, LONGEST_BUSY_BACKOFF).min(limit - busy_for);
            self.backing_off.insert((now + backoff, id), transaction);
        } else {
            debug!("Still busy for {} (modifier {:#x}) on path {}", request.attribute, request.modifier, request.path);
            if request.tries == Tries::LoadedConfiguration {
                self.queues.set_stays_busy(request.node, true);
            }
            self.finish(&transaction, Err(Failure::Busy));
        }
        self.refill(now);
    }

    fn complete(&mut self, id: u32, outcome: Outcome, now: Moment) {
        if let Some(transaction) = self.transactions.remove(&id) {
            self.finish(&transaction, outcome);
            self.refill(now);
        }
    }

    fn finish(&mut self, transaction: &Transaction, outcome: Outcome) {
        self.queues.finish(transaction.request.node, transaction.resent && outcome.is_ok());
        self.completed.push((transaction.ticket, outcome));
    }

    fn has_room(&self) -> bool {
        self.transactions.len() < self.window.size()
    }

    fn refill(&mut self, now: Moment) {
        while self.has_room()
            && let Some(transaction) = self.take_next(now)
        {
            if self.forbids(&transaction.request) {
                self.finish(&transaction, Err(Failure::Withdrawn));
            } else {
                let id = self.unused_id();
                self.send(id, transaction, now);
            }
        }
    }

    /// A request whose backoff has ended goes before a new one.
    fn take_next(&mut self, now: Moment) -> Option<Transaction> {
        if let Some(due) = self.backing_off.first_entry().filter(|first| first.key().0 <= now) {
            return Some(due.remove());
        }
        let (ticket, request) = self.queues.pop()?;
        let retries_left = match request.tries {
            Tries::One => 0,
            Tries::Eager => EAGER_MILLISECONDS.len() as u8,
            Tries::LoadedConfiguration => self.retries,
        };
        let first_sent_in = self.window.generation();
        Some(Transaction {
            ticket,
            request,
            deadline: now,
            retries_left,
            first_sent_in,
            resent: false,
            busy_since: None,
        })
    }

    fn timeout_of(&self, request: &Request) -> Duration {
        if request.needs_long_timeout() { self.long_timeout } else { self.timeout }
    }

    fn forbids(&self, request: &Request) -> bool {
        request.is_write() && !self.allows_writes
    }

    fn send(&mut self, id: u32, mut transaction: Transaction, now: Moment) {
        let Request { path, method, attribute, modifier, payload, m_key, .. } = &transaction.request;
        let tid = TransactionId(id.into());
        let (to, mut smp) = match path {
            Route::Directed(path) => (Address::directed(), Smp::directed(path, *method, *attribute, *modifier, tid)),
            Route::Lid(lid) => (Address::smi(*lid), Smp::lid_routed(*method, *attribute, *modifier, tid)),
        };
        smp.set_m_key(*m_key).set_payload(payload);
        let (timeout, margin) = match (transaction.request.tries, usize::from(transaction.retries_left)) {
            (Tries::Eager, left @ 1..) => (Duration::from_millis(EAGER_MILLISECONDS[left - 1]), Duration::ZERO),
            _ => (self.timeout_of(&transaction.request), DEADLINE_MARGIN),
        };
        self.outgoing.push(Outgoing { to, mad: smp.0.to_vec(), timeout, retries: 0 });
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

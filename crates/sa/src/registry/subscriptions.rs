//! Subscriptions to notices, and the Reports that they get.
//!
//! Events go into one log, and each subscription has a position in it, so a slow or dead subscriber costs no memory. A
//! subscription gets one Report at a time, so that "out of service" cannot overtake "in service".
//!
//! The kernel has few slots for requests in flight, and a Report to a dead subscriber holds one until its last timeout.
//! So only half of the slots take Reports with the full timeout. The others take one quick try, and a Report that is
//! not answered in that time waits for a full slot.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tracing::{debug, warn};
use weft_config::Settings;
use weft_mad::sa::{ComponentMask, InformInfo, Record, ReportedNotice, SaHeader};
use weft_mad::transport::{Address, GlobalRoute, Outgoing};
use weft_mad::{Guid, Method, Moment, TransactionId, TrapNumber};
use weft_text::counted;

use super::journal::{Journal, RecordKey};
use super::notices::Event;
use super::quota::PortQuota;
use crate::limits::{
    FULL_REPORTS, FULL_REPORTS_PER_PORT, NOTICES_KEPT, QUICK_REPORT_TIMEOUT, QUICK_REPORTS, QUICK_REPORTS_PER_PORT,
    SUBSCRIPTIONS,
};
use crate::refusal::Refusal;
use crate::subnet::Subnet;

/// Caps the subscriber's RespTimeValue: 4.096 us * 2^20 is about 4 s.
const LONGEST_RESPONSE_TIME: u8 = 20;
/// How long after the last timeout we give up on a Report, if the kernel has reported nothing.
const GRACE: Duration = Duration::from_secs(1);

/// The subscriber's port GUID, and the number of its InformInfoRecord.
type Key = (Guid, u16);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Subscription {
    pub inform_info: InformInfo,
    /// The LID in this address is not used: the port's current LID is looked up for each Report.
    pub address: Address,
    pub is_trusted: bool,
}

#[derive(Debug)]
struct Entry {
    subscription: Subscription,
    /// The serial number of the next event to look at.
    next: u64,
    in_flight: Option<PendingReport>,
    responsiveness: Responsiveness,
    /// The Report whose quick try timed out. It is resent with the same TID, so the subscriber can recognize a repeat.
    missed: Option<PendingReport>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Responsiveness {
    Responding,
    /// The quick try of the last Report timed out.
    Late,
    /// The last Report got no response, or the subscriber's port was absent.
    NotResponding,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum SlotKind {
    Full,
    Quick,
}

#[derive(Clone, Copy, Debug)]
struct PendingReport {
    transaction: u32,
    /// The serial number of the Report's event.
    serial: u64,
    slot: SlotKind,
    deadline: Moment,
}

/// Sorts subscribers that respond first, and among them those that are furthest behind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct SendOrder {
    responsiveness: Responsiveness,
    next: u64,
    key: Key,
}

impl SendOrder {
    /// The subscriber gets a slot of this kind only while fewer than these are in use: in total, and by its port.
    fn limits(self, slot: SlotKind) -> (usize, usize) {
        match (slot, self.responsiveness) {
            (SlotKind::Full, Responsiveness::Responding | Responsiveness::Late) => {
                (FULL_REPORTS, FULL_REPORTS_PER_PORT)
            }
            (SlotKind::Full, Responsiveness::NotResponding) => (FULL_REPORTS / 2, FULL_REPORTS_PER_PORT / 2),
            (SlotKind::Quick, Responsiveness::Responding) => (QUICK_REPORTS, QUICK_REPORTS_PER_PORT),
            (SlotKind::Quick, Responsiveness::Late | Responsiveness::NotResponding) => (0, 0),
        }
    }
}

impl Entry {
    fn send_order(&self, key: Key) -> SendOrder {
        SendOrder { responsiveness: self.responsiveness, next: self.next, key }
    }

    fn is_not_responding(&self) -> bool {
        self.responsiveness == Responsiveness::NotResponding
    }
}

#[derive(Debug, Default)]
pub(crate) struct Subscriptions {
    entries: BTreeMap<Key, Entry>,
    quota: PortQuota,
    events: VecDeque<Event>,
    /// The serial number of the first of `events`.
    first: u64,
    /// Each entry is in exactly one of `up_to_date`, `behind`, `held` and `in_flight`.
    up_to_date: BTreeSet<(TrapNumber, Key)>,
    behind: BTreeSet<SendOrder>,
    /// Entries that are behind, but whose port has reached its limit of Reports in flight.
    held: BTreeSet<Key>,
    in_flight: BTreeMap<u32, Key>,
    /// The slots in use, indexed by [`SlotKind`].
    slots: [PortQuota; 2],
    deadlines: BTreeSet<(Moment, u32)>,
    last_transaction: u32,
    pub(super) journal: Journal,
}

impl Subscriptions {
    pub(crate) fn count(&self) -> usize {
        self.entries.len()
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = (Guid, u16, &Subscription)> {
        self.entries.iter().map(|(&(port, number), entry)| (port, number, &entry.subscription))
    }

    /// Subscribing again changes nothing but the address.
    pub(crate) fn add(&mut self, port: Guid, subscription: Subscription, port_limit: usize) -> Result<(), Refusal> {
        if let Some(key) = self.find(port, &subscription.inform_info)
            && let Some(entry) = self.entries.get_mut(&key)
        {
            let is_behind = self.behind.remove(&entry.send_order(key));
            entry.subscription = subscription;
            self.journal.note(RecordKey::Subscription(key.0, key.1));
            entry.responsiveness = Responsiveness::Responding;
            if is_behind {
                self.behind.insert(entry.send_order(key));
            }
            return Ok(());
        }
        if let Err(refusal) = self.quota.check_room(port, "subscriptions", port_limit, SUBSCRIPTIONS) {
            let own = self.of_port(port).find(|(_, entry)| entry.is_not_responding());
            let any = || self.entries.iter().find(|(_, entry)| entry.is_not_responding());
            let has_own_room = self.quota.of(port) < port_limit;
            let (&not_responding, _) = own.or_else(|| has_own_room.then(any)?).ok_or(refusal)?;
            self.remove(not_responding);
        }
        let number = (0..).find(|&number| !self.entries.contains_key(&(port, number))).unwrap_or_default();
        self.insert((port, number), subscription);
        Ok(())
    }

    pub(super) fn get(&self, key: Key) -> Option<Subscription> {
        self.entries.get(&key).map(|entry| entry.subscription)
    }

    /// The key must be free.
    pub(super) fn insert(&mut self, key @ (port, number): Key, subscription: Subscription) {
        let entry = Entry {
            subscription,
            next: self.end(),
            in_flight: None,
            responsiveness: Responsiveness::Responding,
            missed: None,
        };
        self.entries.insert(key, entry);
        self.up_to_date.insert((subscription.inform_info.trap_number(), key));
        self.quota.add(port);
        self.journal.note(RecordKey::Subscription(port, number));
    }

    /// Returns whether there was such a subscription.
    pub(crate) fn cancel(&mut self, port: Guid, inform_info: &InformInfo) -> bool {
        let Some(key) = self.find(port, inform_info) else { return false };
        self.remove(key);
        true
    }

    pub(crate) fn remove_port(&mut self, port: Guid) {
        for key in self.of_port(port).map(|(&key, _)| key).collect::<Vec<_>>() {
            self.remove(key);
        }
    }

    pub(crate) fn post(&mut self, event: Event) {
        let serial = self.end();
        for number in [event.report.notice().trap_number(), InformInfo::ANY_TRAP] {
            let of_number = (number, (Guid(0), 0))..=(number, (Guid(u64::MAX), u16::MAX));
            for (_, key) in self.up_to_date.extract_if(of_number, |_| true) {
                let Some(entry) = self.entries.get_mut(&key) else { continue };
                entry.next = serial;
                self.behind.insert(entry.send_order(key));
            }
        }
        if self.up_to_date.len() == self.entries.len() {
            return;
        }
        self.events.push_back(event);
        if self.events.len() > NOTICES_KEPT {
            self.events.pop_front();
            self.first += 1;
        }
    }

    pub(crate) fn finish_report(&mut self, transaction: TransactionId) {
        self.end_report(transaction.sender_half(), false);
    }

    pub(crate) fn give_up_report(&mut self, transaction: TransactionId) {
        self.end_report(transaction.sender_half(), true);
    }

    pub(crate) fn due_reports(&mut self, subnet: &Subnet, settings: &Settings, now: Moment) -> Vec<Outgoing> {
        while let Some(&(_, transaction)) = self.deadlines.first().filter(|(deadline, _)| *deadline <= now) {
            self.end_report(transaction, true);
        }
        let mut reports = Vec::new();
        while self.can_send()
            && let Some(send_order @ SendOrder { key, .. }) = self.behind.pop_first()
        {
            let port_has_room = |&slot: &SlotKind| self.slots[slot as usize].of(key.0) < send_order.limits(slot).1;
            let Some(slot) = self.free_slots(send_order).find(port_has_room) else {
                self.held.insert(key);
                continue;
            };
            if let Some(report) = self.next_report(key, slot, subnet, settings, now) {
                reports.push(report);
            } else if let Some(entry) = self.entries.get(&key) {
                self.up_to_date.insert((entry.subscription.inform_info.trap_number(), key));
            }
        }
        if self.up_to_date.len() == self.entries.len() {
            self.first = self.end();
            self.events = VecDeque::new();
        }
        reports
    }

    pub(crate) fn next_deadline(&self) -> Option<Moment> {
        if self.can_send() { Some(Moment::START) } else { self.deadlines.first().map(|&(deadline, _)| deadline) }
    }

    fn can_send(&self) -> bool {
        self.behind.first().is_some_and(|&send_order| self.free_slots(send_order).next().is_some())
    }

    fn free_slots(&self, send_order: SendOrder) -> impl Iterator<Item = SlotKind> + use<> {
        let is_free = |&slot: &SlotKind| self.slots[slot as usize].total() < send_order.limits(slot).0;
        [SlotKind::Full, SlotKind::Quick].map(|slot| Some(slot).filter(is_free)).into_iter().flatten()
    }

    fn end(&self) -> u64 {
        self.first + self.events.len() as u64
    }

    fn of_port(&self, port: Guid) -> impl Iterator<Item = (&Key, &Entry)> {
        self.entries.range((port, 0)..=(port, u16::MAX))
    }

    fn find(&self, port: Guid, inform_info: &InformInfo) -> Option<Key> {
        let identity = |it: &InformInfo| {
            let sources = (it.gid(), it.first_lid(), it.last_lid());
            (sources, it.is_generic(), it.notice_type(), it.trap_number(), it.producer(), it.queue_pair())
        };
        self.of_port(port)
            .find(|(_, entry)| identity(&entry.subscription.inform_info) == identity(inform_info))
            .map(|(&key, _)| key)
    }

    pub(super) fn remove(&mut self, key: Key) {
        if let Some(report) = self.entries.get(&key).and_then(|entry| entry.in_flight) {
            self.end_report(report.transaction, false);
        }
        let Some(entry) = self.entries.remove(&key) else { return };
        self.behind.remove(&entry.send_order(key));
        self.held.remove(&key);
        self.up_to_date.remove(&(entry.subscription.inform_info.trap_number(), key));
        self.quota.remove(key.0);
        self.journal.note(RecordKey::Subscription(key.0, key.1));
    }

    /// Ends a Report in flight, frees its slot, and lets the port's subscriptions send again.
    fn end_report(&mut self, transaction: u32, is_unanswered: bool) {
        let Some(key @ (port, _)) = self.in_flight.remove(&transaction) else { return };
        let Some(entry) = self.entries.get_mut(&key) else { return };
        let Some(report) = entry.in_flight.take() else { return };
        self.deadlines.remove(&(report.deadline, transaction));
        self.slots[report.slot as usize].remove(port);
        if !is_unanswered {
            entry.responsiveness = Responsiveness::Responding;
        } else if report.slot == SlotKind::Quick {
            entry.responsiveness = Responsiveness::Late;
            entry.next = report.serial;
            entry.missed = Some(report);
        } else if !entry.is_not_responding() {
            debug!("A subscriber on the port with GUID {port} does not answer its Reports");
            entry.responsiveness = Responsiveness::NotResponding;
        }
        for key in self.held.extract_if((port, 0)..=(port, u16::MAX), |_| true).chain([key]) {
            if let Some(entry) = self.entries.get(&key) {
                self.behind.insert(entry.send_order(key));
            }
        }
    }

    fn next_report(
        &mut self,
        key: Key,
        slot: SlotKind,
        subnet: &Subnet,
        settings: &Settings,
        now: Moment,
    ) -> Option<Outgoing> {
        let end = self.end();
        let entry = self.entries.get_mut(&key)?;
        let start = std::mem::replace(&mut entry.next, end);
        let Some(port) = subnet.by_guid(key.0) else {
            entry.responsiveness = Responsiveness::NotResponding;
            return None;
        };
        if start < self.first && !entry.is_not_responding() {
            let missed = counted(self.first - start, "notice");
            warn!("A subscriber on {} is too slow, and has missed {missed}", subnet.name(port));
        }
        let Subscription { inform_info, address, is_trusted } = entry.subscription;
        let mut unseen = (start.max(self.first)..).zip(self.events.range(start.saturating_sub(self.first) as usize..));
        let (serial, event) = unseen
            .find(|(_, event)| event.is_wanted_by(&inform_info) && event.is_visible_to(subnet, port, is_trusted))?;
        entry.next = serial + 1;

        self.last_transaction = self.last_transaction.wrapping_add(1);
        let missed = entry.missed.take().filter(|missed| missed.serial == serial);
        let transaction = missed.map_or(self.last_transaction, |missed| missed.transaction);
        let response_time = Duration::from_nanos(4096 << inform_info.response_time().min(LONGEST_RESPONSE_TIME));
        let (timeout, retries) = match slot {
            SlotKind::Full => (settings.transaction_timeout.max(response_time), settings.transaction_retries),
            SlotKind::Quick => (QUICK_REPORT_TIMEOUT, 0),
        };
        let deadline = now + timeout * (u32::from(retries) + 1) + GRACE;
        entry.in_flight = Some(PendingReport { transaction, serial, slot, deadline });
        self.in_flight.insert(transaction, key);
        self.slots[slot as usize].add(key.0);
        self.deadlines.insert((deadline, transaction));
        let header =
            SaHeader::request::<ReportedNotice>(Method::Report, TransactionId(transaction.into()), ComponentMask(0));
        // A virtual port takes no packet without a GRH, and a dump does not have the subscriber's.
        let to_gid = || GlobalRoute { remote_gid: subnet.gid(port.guid).0, ..GlobalRoute::default() };
        let global_route = address.global_route.or_else(|| port.is_virtual().then(to_gid));
        let to = Address { lid: port.lid(), global_route, ..address };
        Some(Outgoing { to, mad: header.single_mad(event.report.bytes()), timeout, retries })
    }
}

//! Subscriptions to notices, and the Reports that they get.
//!
//! Events go into one log, and each subscription has its place in it. It gets one Report at a time, so that "out of
//! service" cannot overtake "in service", and a subscriber that is slow or dead costs no memory.
//!
//! The kernel has few places for requests, and a dead subscriber's Report holds one until its last timeout. So only half
//! of them take Reports with the full timeout. The others take one quick try, and a Report that misses it waits for a
//! full place.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use tracing::{debug, warn};
use weft_config::Settings;
use weft_mad::sa::{ComponentMask, InformInfo, Record, ReportedNotice, SaHeader};
use weft_mad::transport::{Address, Outgoing};
use weft_mad::{Guid, Method, Moment, TransactionId, TrapNumber};

use super::notices::Event;
use super::tally::Tally;
use crate::limits::{
    FULL_REPORTS, FULL_REPORTS_PER_PORT, NOTICES_KEPT, QUICK_REPORT_TIMEOUT, QUICK_REPORTS, QUICK_REPORTS_PER_PORT,
    SUBSCRIPTIONS, SUBSCRIPTIONS_PER_PORT,
};
use crate::refusal::Refusal;
use crate::subnet::Subnet;

/// We wait no longer for one answer than 4.096 us * 2^this, about 4 s, whatever the subscriber asks.
const LONGEST_RESPONSE_TIME: u8 = 20;
/// How long after the kernel's last timeout we stop waiting for its word.
const GRACE: Duration = Duration::from_secs(1);

/// The subscriber's port GUID, and the number of its InformInfoRecord.
type Key = (Guid, u16);

#[derive(Clone, Copy, Debug)]
pub struct Subscription {
    pub wish: InformInfo,
    /// Its LID is looked up anew for each Report.
    pub address: Address,
    pub is_trusted: bool,
}

#[derive(Debug)]
struct Entry {
    subscription: Subscription,
    /// The serial number of the next event to look at.
    next: u64,
    in_flight: Option<Flight>,
    health: Health,
    /// The Report that missed its quick try. It is sent again with the same TID, so the subscriber can tell a repeat.
    missed: Option<Flight>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Health {
    Answering,
    /// Its last Report missed its quick try.
    Late,
    /// Its last Report got no answer, or its port was away.
    Silent,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Place {
    Full,
    Quick,
}

#[derive(Clone, Copy, Debug)]
struct Flight {
    transaction: u32,
    /// The serial number of its event.
    serial: u64,
    place: Place,
    deadline: Moment,
}

/// Those that answer go first, and of them those that are furthest behind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Turn {
    health: Health,
    next: u64,
    key: Key,
}

impl Turn {
    /// How many places of this kind may be in use, in all and by the subscriber's port, for it to get one more.
    fn limits(self, place: Place) -> (usize, usize) {
        match (place, self.health) {
            (Place::Full, Health::Answering | Health::Late) => (FULL_REPORTS, FULL_REPORTS_PER_PORT),
            (Place::Full, Health::Silent) => (FULL_REPORTS / 2, FULL_REPORTS_PER_PORT / 2),
            (Place::Quick, Health::Answering) => (QUICK_REPORTS, QUICK_REPORTS_PER_PORT),
            (Place::Quick, Health::Late | Health::Silent) => (0, 0),
        }
    }
}

impl Entry {
    fn turn(&self, key: Key) -> Turn {
        Turn { health: self.health, next: self.next, key }
    }

    fn is_silent(&self) -> bool {
        self.health == Health::Silent
    }
}

#[derive(Debug, Default)]
pub struct Subscriptions {
    entries: BTreeMap<Key, Entry>,
    tally: Tally,
    events: VecDeque<Event>,
    /// The serial number of the first of `events`.
    first: u64,
    /// An entry is in one of these four.
    up_to_date: BTreeSet<(TrapNumber, Key)>,
    behind: BTreeSet<Turn>,
    /// Behind, while its port has all the Reports that it may.
    held: BTreeSet<Key>,
    in_flight: BTreeMap<u32, Key>,
    /// By [`Place`].
    places: [Tally; 2],
    deadlines: BTreeSet<(Moment, u32)>,
    last_transaction: u32,
    pub(super) is_dirty: bool,
}

impl Subscriptions {
    pub fn count(&self) -> usize {
        self.entries.len()
    }

    pub fn all(&self) -> impl Iterator<Item = (Guid, u16, &Subscription)> {
        self.entries.iter().map(|(&(port, number), entry)| (port, number, &entry.subscription))
    }

    /// Subscribing again changes nothing but the address.
    pub fn add(&mut self, port: Guid, subscription: Subscription) -> Result<(), Refusal> {
        self.is_dirty = true;
        if let Some(key) = self.find(port, &subscription.wish)
            && let Some(entry) = self.entries.get_mut(&key)
        {
            let is_behind = self.behind.remove(&entry.turn(key));
            entry.subscription = subscription;
            entry.health = Health::Answering;
            self.behind.extend(is_behind.then(|| entry.turn(key)));
            return Ok(());
        }
        if let Err(refusal) = self.tally.check_room(port, "subscriptions", SUBSCRIPTIONS_PER_PORT, SUBSCRIPTIONS) {
            let own = self.of_port(port).find(|(_, entry)| entry.is_silent());
            let any = || self.entries.iter().find(|(_, entry)| entry.is_silent());
            let has_own_room = self.tally.of(port) < SUBSCRIPTIONS_PER_PORT;
            let (&silent, _) = own.or_else(|| has_own_room.then(any)?).ok_or(refusal)?;
            self.remove(silent);
        }
        let number = (0..).find(|&number| !self.entries.contains_key(&(port, number))).unwrap_or_default();
        let entry = Entry { subscription, next: self.end(), in_flight: None, health: Health::Answering, missed: None };
        self.entries.insert((port, number), entry);
        self.up_to_date.insert((subscription.wish.trap_number(), (port, number)));
        self.tally.add(port);
        Ok(())
    }

    /// Returns whether there was such a subscription.
    pub fn cancel(&mut self, port: Guid, wish: &InformInfo) -> bool {
        self.find(port, wish).map(|key| self.remove(key)).is_some()
    }

    pub fn remove_port(&mut self, port: Guid) {
        self.of_port(port).map(|(&key, _)| key).collect::<Vec<_>>().into_iter().for_each(|key| self.remove(key));
    }

    pub fn post(&mut self, event: Event) {
        let serial = self.end();
        for number in [event.report.notice().trap_number(), InformInfo::ANY_TRAP] {
            let of_number = (number, (Guid(0), 0))..=(number, (Guid(u64::MAX), u16::MAX));
            for (_, key) in self.up_to_date.extract_if(of_number, |_| true) {
                let Some(entry) = self.entries.get_mut(&key) else { continue };
                entry.next = serial;
                self.behind.insert(entry.turn(key));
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

    pub fn finish_report(&mut self, transaction: TransactionId) {
        self.land(transaction.sender_half(), false);
    }

    pub fn give_up_report(&mut self, transaction: TransactionId) {
        self.land(transaction.sender_half(), true);
    }

    pub fn due_reports(&mut self, subnet: &Subnet, settings: &Settings, now: Moment) -> Vec<Outgoing> {
        while let Some(&(_, transaction)) = self.deadlines.first().filter(|(deadline, _)| *deadline <= now) {
            self.land(transaction, true);
        }
        let mut reports = Vec::new();
        while self.can_send()
            && let Some(turn @ Turn { key, .. }) = self.behind.pop_first()
        {
            let port_has_room = |&place: &Place| self.places[place as usize].of(key.0) < turn.limits(place).1;
            let Some(place) = self.free_places(turn).find(port_has_room) else {
                self.held.insert(key);
                continue;
            };
            if let Some(report) = self.next_report(key, place, subnet, settings, now) {
                reports.push(report);
            } else {
                self.up_to_date
                    .extend(self.entries.get(&key).map(|entry| (entry.subscription.wish.trap_number(), key)));
            }
        }
        if self.up_to_date.len() == self.entries.len() {
            self.first = self.end();
            self.events = VecDeque::new();
        }
        reports
    }

    pub fn next_deadline(&self) -> Option<Moment> {
        if self.can_send() { Some(Moment::START) } else { self.deadlines.first().map(|&(deadline, _)| deadline) }
    }

    fn can_send(&self) -> bool {
        self.behind.first().is_some_and(|&turn| self.free_places(turn).next().is_some())
    }

    fn free_places(&self, turn: Turn) -> impl Iterator<Item = Place> + use<> {
        let is_free = |&place: &Place| self.places[place as usize].total() < turn.limits(place).0;
        [Place::Full, Place::Quick].map(|place| Some(place).filter(is_free)).into_iter().flatten()
    }

    fn end(&self) -> u64 {
        self.first + self.events.len() as u64
    }

    fn of_port(&self, port: Guid) -> impl Iterator<Item = (&Key, &Entry)> {
        self.entries.range((port, 0)..=(port, u16::MAX))
    }

    fn find(&self, port: Guid, wish: &InformInfo) -> Option<Key> {
        let identity = |it: &InformInfo| {
            let sources = (it.gid(), it.first_lid(), it.last_lid());
            (sources, it.is_generic(), it.notice_type(), it.trap_number(), it.producer(), it.queue_pair())
        };
        self.of_port(port).find(|(_, entry)| identity(&entry.subscription.wish) == identity(wish)).map(|(&key, _)| key)
    }

    fn remove(&mut self, key: Key) {
        if let Some(flight) = self.entries.get(&key).and_then(|entry| entry.in_flight) {
            self.land(flight.transaction, false);
        }
        let Some(entry) = self.entries.remove(&key) else { return };
        self.behind.remove(&entry.turn(key));
        self.held.remove(&key);
        self.up_to_date.remove(&(entry.subscription.wish.trap_number(), key));
        self.tally.remove(key.0);
        self.is_dirty = true;
    }

    fn land(&mut self, transaction: u32, is_unanswered: bool) {
        let Some(key @ (port, _)) = self.in_flight.remove(&transaction) else { return };
        let Some(entry) = self.entries.get_mut(&key) else { return };
        let Some(flight) = entry.in_flight.take() else { return };
        self.deadlines.remove(&(flight.deadline, transaction));
        self.places[flight.place as usize].remove(port);
        if !is_unanswered {
            entry.health = Health::Answering;
        } else if flight.place == Place::Quick {
            entry.health = Health::Late;
            entry.next = flight.serial;
            entry.missed = Some(flight);
        } else if !entry.is_silent() {
            debug!("A subscriber on the port with GUID {port} does not answer its Reports");
            entry.health = Health::Silent;
        }
        for key in self.held.extract_if((port, 0)..=(port, u16::MAX), |_| true).chain([key]) {
            self.behind.extend(self.entries.get(&key).map(|entry| entry.turn(key)));
        }
    }

    fn next_report(
        &mut self,
        key: Key,
        place: Place,
        subnet: &Subnet,
        settings: &Settings,
        now: Moment,
    ) -> Option<Outgoing> {
        let end = self.end();
        let entry = self.entries.get_mut(&key)?;
        let start = std::mem::replace(&mut entry.next, end);
        let Some(port) = subnet.by_guid(key.0) else {
            entry.health = Health::Silent;
            return None;
        };
        if start < self.first && !entry.is_silent() {
            warn!("A subscriber on {} is too slow, and has missed {} notices", subnet.name(port), self.first - start);
        }
        let Subscription { wish, address, is_trusted } = entry.subscription;
        let mut unseen = (start.max(self.first)..).zip(self.events.range(start.saturating_sub(self.first) as usize..));
        let (serial, event) =
            unseen.find(|(_, event)| event.is_wanted_by(&wish) && event.is_visible_to(subnet, port, is_trusted))?;
        entry.next = serial + 1;

        self.last_transaction = self.last_transaction.wrapping_add(1);
        let missed = entry.missed.take().filter(|missed| missed.serial == serial);
        let transaction = missed.map_or(self.last_transaction, |missed| missed.transaction);
        let response_time = Duration::from_nanos(4096 << wish.response_time().min(LONGEST_RESPONSE_TIME));
        let (timeout, retries) = match place {
            Place::Full => (settings.transaction_timeout.max(response_time), settings.transaction_retries),
            Place::Quick => (QUICK_REPORT_TIMEOUT, 0),
        };
        let deadline = now + timeout * (u32::from(retries) + 1) + GRACE;
        entry.in_flight = Some(Flight { transaction, serial, place, deadline });
        self.in_flight.insert(transaction, key);
        self.places[place as usize].add(key.0);
        self.deadlines.insert((deadline, transaction));
        let header =
            SaHeader::request::<ReportedNotice>(Method::Report, TransactionId(transaction.into()), ComponentMask(0));
        let to = Address { lid: port.lid(), ..address };
        Some(Outgoing { to, mad: header.single_mad(event.report.bytes()), timeout, retries })
    }
}

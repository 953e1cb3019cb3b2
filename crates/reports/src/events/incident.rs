//! Collects the cables that went down, or came up, at about the same time, and groups them into events.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use jiff::Timestamp;
use weft_api::event::{Cable, Event, EventKind, EventSeverity};
use weft_api::names::NodeName;
use weft_fabric::PortKey;
use weft_mad::{Guid, LinkRate};
use weft_text::natural_key;

use super::wording;
use crate::cabling::{End, Link};

/// More HCAs or cables than this at once probably have a common cause, and make one event.
pub(super) const MAX_SEPARATE_EVENTS: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Down,
    Up,
}

/// A time on the monotonic clock and on the wall clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Time {
    pub instant: Instant,
    pub timestamp: Timestamp,
}

#[derive(Clone, Debug)]
pub struct Change {
    pub link: Link,
    pub time: Time,
    /// The earlier rate of a cable that has come back.
    pub former_rate: Option<LinkRate>,
    /// Why the link failed, if it is up but unusable.
    pub cause: Option<String>,
    /// For each end of an ISL that went down, the HCAs that routes reached through that end.
    pub crossings: Option<[Vec<Guid>; 2]>,
}

impl Change {
    pub fn new(link: Link, time: Time) -> Self {
        Self { link, time, former_rate: None, cause: None, crossings: None }
    }

    pub fn is_slower(&self) -> bool {
        self.former_rate.is_some_and(|former| self.link.rate.megabits() < former.megabits())
    }

    pub fn cable(&self) -> Cable {
        Cable { cause: self.cause.clone(), ..self.link.cable(self.former_rate) }
    }

    fn touches(&self, nodes: &BTreeSet<Guid>) -> bool {
        self.link.ports().iter().any(|port| nodes.contains(&port.guid))
    }
}

/// Changes that may belong together. Grouping waits for the report, since a switch's changes may span several sweeps.
#[derive(Clone, Debug)]
pub struct Incident {
    direction: Direction,
    pub changes: Vec<Change>,
    /// The nodes that have gone or come, with all their cables.
    nodes: BTreeSet<Guid>,
}

impl Incident {
    pub fn new(direction: Direction) -> Self {
        Self { direction, changes: Vec::new(), nodes: BTreeSet::new() }
    }

    pub fn add(&mut self, changes: impl IntoIterator<Item = Change>, nodes: impl IntoIterator<Item = Guid>) {
        self.changes.extend(changes);
        self.nodes.extend(nodes);
    }

    pub fn join(&mut self, other: Self) {
        self.add(other.changes, other.nodes);
    }

    /// The times of the first and the last change.
    pub fn span(&self) -> Option<(Instant, Instant)> {
        let instants = self.changes.iter().map(|change| change.time.instant);
        instants.clone().min().zip(instants.max())
    }

    pub fn switches(&self) -> BTreeSet<Guid> {
        self.ends_on_changed_nodes().filter(|end| end.is_switch).map(|end| end.name.node_guid.0).collect()
    }

    /// Takes out the switches that have gone or come, with their cables and the hosts on those.
    pub fn take_switches(&mut self) -> Self {
        let switches = self.switches();
        self.take(|change| change.touches(&switches))
    }

    /// Takes out the changes at these ports, and the other changes of the same nodes.
    pub fn take_at(&mut self, ports: &BTreeSet<PortKey>) -> Self {
        let is_at_ports = |change: &Change| change.link.ports().iter().any(|port| ports.contains(port));
        let mut switches = self.take_switches();
        let mut taken = self.take(is_at_ports);
        let successor = if switches.changes.iter().any(is_at_ports) { &mut taken } else { &mut *self };
        successor.add(switches.changes.drain(..), switches.nodes);
        taken
    }

    /// Takes out the wanted changes, and the other cables of the nodes that went or came with them.
    fn take(&mut self, is_wanted: impl Fn(&Change) -> bool) -> Self {
        let mut changes = Vec::from_iter(self.changes.extract_if(.., |change| is_wanted(change)));
        let ends = changes.iter().flat_map(|change| change.link.ports());
        let nodes = ends.filter_map(|port| self.nodes.take(&port.guid)).collect();
        changes.extend(self.changes.extract_if(.., |change| change.touches(&nodes)));
        Self { direction: self.direction, changes, nodes }
    }

    /// `still_down` counts the cables that these switches lack.
    pub fn report(mut self, still_down: impl Fn(&BTreeSet<Guid>) -> usize) -> Vec<Event> {
        let [of_switch, of_host, of_cable] = match self.direction {
            Direction::Down => [EventKind::SwitchDown, EventKind::HostDown, EventKind::CableDown],
            Direction::Up => [EventKind::SwitchUp, EventKind::HostUp, EventKind::CableUp],
        };
        let switches = self.take_switches();
        let missing = if self.direction == Direction::Up { still_down(&switches.switches()) } else { 0 };
        let mut events = Vec::from_iter(switches.into_event(of_switch, missing));

        let hosts = self.nodes.clone();
        let mut of_hosts = self.take(|change| change.touches(&hosts));
        for &host in hosts.iter().filter(|_| hosts.len() <= MAX_SEPARATE_EVENTS) {
            events.extend(of_hosts.take(|change| change.touches(&[host].into())).into_event(of_host, 0));
        }
        events.extend(of_hosts.into_event(of_host, 0));

        if self.changes.len() <= MAX_SEPARATE_EVENTS {
            let alone = |change| Self { changes: vec![change], ..Self::new(self.direction) };
            events.extend(self.changes.drain(..).filter_map(|change| alone(change).into_event(of_cable, 0)));
        }
        events.extend(self.into_event(of_cable, 0));
        events
    }

    fn ends_on_changed_nodes(&self) -> impl Iterator<Item = &End> {
        self.changes.iter().flat_map(|change| &change.link.ends).filter(|end| self.is_on_changed_node(end))
    }

    fn is_on_changed_node(&self, end: &End) -> bool {
        self.nodes.contains(&end.name.node_guid.0)
    }

    fn into_event(mut self, kind: EventKind, still_down: usize) -> Option<Event> {
        let time = self.changes.iter().map(|change| change.time).min()?.timestamp;
        // Sort the cables to the rest of the fabric first: they show where to look, and the list may be cut short.
        let mut changes = std::mem::take(&mut self.changes);
        changes.sort_by_cached_key(|Change { link, .. }| {
            (link.ends.iter().all(|end| self.is_on_changed_node(end)), natural_key(&link.ends[0].name.to_string()))
        });
        self.changes = changes;

        let named = |is_switch: bool| {
            let ends = self.ends_on_changed_nodes().filter(|end| end.is_switch == is_switch);
            let nodes = BTreeMap::from_iter(ends.map(|end| (end.name.node_guid, &end.name.node)));
            let mut nodes =
                Vec::from_iter(nodes.into_iter().map(|(node_guid, it)| NodeName { node: it.clone(), node_guid }));
            nodes.sort_by_cached_key(|name| natural_key(&name.node));
            nodes
        };
        let mut event = Event::new(kind, "").with_nodes(named(true), named(false));
        event = event.with_cables(self.changes.iter().map(Change::cable).collect());
        (event.time, event.rerouted_host_count) = (time, self.rerouted_host_count());
        event.message = wording::of_incident(&event, &self.changes, still_down);
        if still_down > 0 || self.changes.iter().any(Change::is_slower) {
            event.severity = event.severity.max(EventSeverity::Warning);
        }
        Some(event)
    }

    /// Skips the link ends on a lost switch: their traffic came from that switch's own HCAs, or was counted where it
    /// entered the switch.
    fn rerouted_host_count(&self) -> Option<usize> {
        let isls = self.changes.iter().filter_map(|it| Some(it.link.ends.iter().zip(it.crossings.as_ref()?)));
        isls.clone().next()?.next()?;
        let hosts = isls.flatten().filter(|(end, _)| !self.is_on_changed_node(end)).flat_map(|(_, hosts)| hosts);
        Some(BTreeSet::from_iter(hosts.filter(|host| !self.nodes.contains(host))).len())
    }
}

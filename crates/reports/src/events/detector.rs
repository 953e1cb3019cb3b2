//! Compares the snapshots of successive `SUBNET UP`s and derives events. The caller supplies the time.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use weft_api::event::{Cable, Event, EventKind};
use weft_api::names::NodeName;
use weft_fabric::{Lfts, PortKey, PortRef, Topology};
use weft_mad::Guid;
use weft_subnet::FailedLink;
use weft_subnet::excluded::ExcludedLinks;
use weft_text::counted;

use super::crossings::hosts_behind;
use super::incident::{Change, Direction, Incident, Time};
use super::silent::SilentNodes;
use super::{excluded, wording};
use crate::cabling::{Cabling, Link, LostCables, Replacement};
use crate::naming::Names;

/// An incident is reported after the first duration without a change, or after the second at the latest.
pub const USUAL_WAIT: (Duration, Duration) = (Duration::from_secs(1), Duration::from_secs(10));
/// The longer waits for a switch that has come up, whose links each take their own time to train.
pub const TRAINING_WAIT: (Duration, Duration) = (Duration::from_secs(15), Duration::from_secs(60));

/// The parts of a snapshot that events are derived from.
#[derive(Default)]
pub struct Subnet {
    pub topology: Topology,
    pub lfts: Option<Lfts>,
    pub failed_links: Vec<FailedLink>,
    pub unmanaged: BTreeSet<PortRef>,
    pub excluded_links: Arc<ExcludedLinks>,
}

impl Subnet {
    fn left_out(&self) -> impl Iterator<Item = &FailedLink> {
        self.failed_links.iter().filter(|link| link.is_left_out(&self.topology))
    }
}

pub struct EventDetector {
    pub cabling: Cabling,
    /// Kept between terms, so that the next term reports what has changed.
    last: Subnet,
    /// As of the last replica.
    masters_lost: LostCables,
    silent: SilentNodes,
    /// Whether the subnet has been up since the role last changed.
    is_up: bool,
    down: Incident,
    up: Incident,
    last_busy: Option<Instant>,
}

impl EventDetector {
    /// The first subnet is compared with `cabling`, unless that is empty.
    pub fn new(cabling: Cabling) -> Self {
        Self {
            cabling,
            last: Subnet::default(),
            masters_lost: LostCables::default(),
            silent: SilentNodes::default(),
            is_up: false,
            down: Incident::new(Direction::Down),
            up: Incident::new(Direction::Up),
            last_busy: None,
        }
    }

    /// Forgets the LFTs, because another master may rewrite them.
    pub fn note_new_role(&mut self) -> Vec<Event> {
        self.is_up = false;
        self.last.lfts = None;
        let incidents = [Direction::Down, Direction::Up].map(|it| std::mem::replace(self.open(it), Incident::new(it)));
        self.report(incidents)
    }

    /// The events that the open incidents would give if they ended now.
    pub fn pending(&self) -> Vec<Event> {
        self.report([self.down.clone(), self.up.clone()])
    }

    /// Takes another master's subnet as the one to compare with, so that a takeover reports what has changed since.
    pub fn follow_master(&mut self, subnet: Subnet, lost: LostCables, now: Timestamp) {
        self.cabling.follow_master(&subnet.topology, &self.masters_lost, &lost, now);
        self.masters_lost = lost;
        // The master reports its silent nodes itself.
        self.silent.compare(&self.cabling.names(), &subnet);
        self.last = subnet;
    }

    pub fn compare(&mut self, subnet: Subnet, time: Time) -> Vec<Event> {
        let last = std::mem::take(&mut self.last);
        let change = self.cabling.follow(&subnet.topology, time.timestamp);
        let mut gone = with_crossings(&last, change.gone, time);
        let changed = |(link, former_rate)| Change { former_rate, ..Change::new(link, time) };
        let come = Vec::from_iter(change.come.into_iter().map(changed));
        let names = self.cabling.names();

        let mut events = Vec::new();
        events.extend((!std::mem::replace(&mut self.is_up, true)).then(|| subnet_up(&subnet.topology)));
        events.extend(failed_links(&names, &last, &subnet, &mut gone));
        events.extend(self.silent.compare(&names, &subnet));
        events.extend(excluded::compare(&names, &last.excluded_links, &subnet.excluded_links));
        events.extend(new_rates(change.retrained.into_iter().map(|(link, former)| changed((link, Some(former))))));
        events.extend(change.replacements.into_iter().map(replaced));
        for event in &mut events {
            event.time = time.timestamp;
        }

        // Report an open incident before the change that undoes it, so that a flapping link loses none of its events.
        let undone = self.up.take_at(&ports(&gone));
        self.down.add(gone, change.gone_nodes);
        let redone = self.down.take_at(&ports(&come));
        self.up.add(come, change.come_nodes);
        self.last = subnet;
        [self.report([undone, redone]), events].concat()
    }

    /// Notes that a sweep is running, which may yet find more changes of the same incident.
    pub fn note_busy(&mut self, now: Instant) {
        self.last_busy = Some(now);
    }

    /// When to call [`Self::tick`]. `None` while nothing has happened.
    pub fn due(&mut self) -> Option<Instant> {
        let training = self.take_training();
        let dues = [(&self.down, USUAL_WAIT), (&self.up, USUAL_WAIT), (&training, TRAINING_WAIT)];
        let due = dues.into_iter().filter_map(|(incident, wait)| self.end_of(incident, wait)).min();
        self.up.join(training);
        due
    }

    pub fn tick(&mut self, now: Instant) -> Vec<Event> {
        let training = self.take_training();
        let [down, up] = [Direction::Down, Direction::Up].map(|it| std::mem::replace(self.open(it), Incident::new(it)));
        let mut over = Vec::new();
        for (incident, direction, wait) in [
            (down, Direction::Down, USUAL_WAIT),
            (up, Direction::Up, USUAL_WAIT),
            (training, Direction::Up, TRAINING_WAIT),
        ] {
            match self.end_of(&incident, wait) {
                Some(end) if end <= now => over.push(incident),
                _ => self.open(direction).join(incident),
            }
        }
        self.report(over)
    }

    fn end_of(&self, incident: &Incident, (quiet, longest): (Duration, Duration)) -> Option<Instant> {
        let (first, last) = incident.span()?;
        let after_sweep = self.last_busy.map_or(last, |busy| busy + USUAL_WAIT.0);
        Some((last + quiet).max(after_sweep).min(first + longest))
    }

    fn open(&mut self, direction: Direction) -> &mut Incident {
        if direction == Direction::Down { &mut self.down } else { &mut self.up }
    }

    /// Takes out the switches that have come up and may get more links: new ones, and those that lack former cables.
    fn take_training(&mut self) -> Incident {
        let switches = self.up.take_switches();
        let is_new = switches.changes.iter().all(|change| change.former_rate.is_none());
        if is_new || self.still_down(&switches.switches()) > 0 {
            return switches;
        }
        self.up.join(switches);
        Incident::new(Direction::Up)
    }

    fn still_down(&self, switches: &BTreeSet<Guid>) -> usize {
        let cables = switches.iter().flat_map(|&switch| self.cabling.lost().of_node(switch));
        BTreeSet::from_iter(cables.map(|(cable, _)| cable.link.ports())).len()
    }

    fn report(&self, incidents: impl IntoIterator<Item = Incident>) -> Vec<Event> {
        let report = |incident: Incident| incident.report(|switches| self.still_down(switches));
        let mut events = Vec::from_iter(incidents.into_iter().flat_map(report));
        events.sort_by_key(|event| event.time);
        events
    }
}

/// Adds the HCAs whose routes crossed each cable, if `last` has LFTs.
fn with_crossings(last: &Subnet, cables: Vec<(Link, [PortRef; 2])>, time: Time) -> Vec<Change> {
    let isls = cables.iter().filter(|(link, _)| link.ends[0].is_switch).flat_map(|&(_, ends)| ends);
    let mut behind = last.lfts.as_ref().map(|lfts| hosts_behind(&last.topology, lfts, isls)).unwrap_or_default();
    let change = |(link, [one, other]): (Link, [PortRef; 2])| {
        let crossings = behind.remove(&one).zip(behind.remove(&other)).map(Into::into);
        Change { crossings, ..Change::new(link, time) }
    };
    cables.into_iter().map(change).collect()
}

fn replaced(Replacement { old, new }: Replacement) -> Event {
    let with_guid = |switch: &NodeName| {
        let guid = format!(" ({})", switch.node_guid);
        format!("{}{guid}", switch.to_string().trim_end_matches(&guid))
    };
    let message = format!("Switch {} is replaced by {}", with_guid(&old), with_guid(&new));
    Event::new(EventKind::SwitchReplaced, message).with_nodes(vec![old, new], Vec::new())
}

fn ports(changes: &[Change]) -> BTreeSet<PortKey> {
    changes.iter().flat_map(|change| change.link.ports()).collect()
}

fn subnet_up(topology: &Topology) -> Event {
    let switch_count = topology.switches().count();
    let host_count = topology.node_count() - switch_count;
    let message =
        format!("The subnet is up, with {} and {}", counted(switch_count, "switch"), counted(host_count, "HCA"));
    Event { switch_count, host_count, ..Event::new(EventKind::SubnetUp, message) }
}

/// One event for each cause of links that are newly left out. For a link that was in use, the cause is added to its
/// "down" event instead.
fn failed_links(names: &Names<'_>, last: &Subnet, subnet: &Subnet, gone: &mut [Change]) -> Vec<Event> {
    let key = |subnet: &Subnet, link: &FailedLink| (PortKey::of(&subnet.topology, link.egress_port), link.cause.code());
    let reported = BTreeSet::from_iter(last.left_out().map(|link| key(last, link)));
    let new = subnet.left_out().filter(|link| !reported.contains(&key(subnet, link)));
    let mut new = BTreeMap::from_iter(new.map(|link| (key(subnet, link).0, link)));
    for change in gone {
        let [one, other] = change.link.ports().map(|port| new.remove(&port));
        change.cause = one.or(other).map(|link| format!("it {}", link.cause));
    }
    let mut by_cause: BTreeMap<String, Vec<Cable>> = BTreeMap::new();
    for link in new.into_values() {
        let cause =
            format!("{} {}", link.remote_name.map_or("the node behind it".into(), |it| it.to_string()), link.cause);
        let cable = Cable { cause: Some(cause), ..Cable::between([names.port(link.egress_port)]) };
        by_cause.entry(link.cause.to_string()).or_default().push(cable);
    }
    let event = |cables: Vec<Cable>| {
        let links = wording::statement("link", &cables, cables.len(), "left out");
        let message = format!("{links}; {}", cables[0].cause.as_deref().unwrap_or_default());
        Event::new(EventKind::LeftOut, message).with_cables(cables)
    };
    by_cause.into_values().map(event).collect()
}

/// Events for links whose rate changed without their being seen down.
fn new_rates(changes: impl Iterator<Item = Change>) -> impl Iterator<Item = Event> {
    let (slower, faster): (Vec<_>, Vec<_>) = changes.partition(Change::is_slower);
    let kinds = [(EventKind::LinkSlower, slower), (EventKind::LinkFaster, faster)];
    kinds.into_iter().filter(|(_, changes)| !changes.is_empty()).map(|(kind, changes)| {
        let cables = Vec::from_iter(changes.iter().map(Change::cable));
        Event::new(kind, wording::of_rates(&cables)).with_cables(cables)
    })
}

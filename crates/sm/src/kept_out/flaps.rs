//! Counts how often each trunk has gone down and come back, and holds down those that keep doing so.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use tracing::{info, warn};
use weft_config::Settings;
use weft_fabric::{PortKey, PortRef, Topology};
use weft_mad::Moment;
use weft_subnet::kept_out::{HoldDown, NamedPort, find_port, trunk_ends};

type Ends = [PortKey; 2];

#[derive(Debug, Default)]
pub struct Flaps {
    /// They were Active and have not come back yet, and their switches have run ever since.
    lost: BTreeSet<Ends>,
    records: BTreeMap<Ends, Record>,
    held: BTreeMap<Ends, HoldDown>,
}

/// Of a trunk that has not been forgiven.
#[derive(Debug)]
struct Record {
    flaps: u32,
    last_hold_down: Duration,
    /// The last flap, or the end of its hold-down.
    quiet_since: Moment,
}

impl Flaps {
    pub fn note_loss(&mut self, topology: &Topology, port: PortRef) {
        self.lost.extend(trunk_ends(topology, port));
    }

    /// Comes before links are activated. Returns whether any hold-down has ended.
    pub fn review(&mut self, topology: &Topology, settings: &Settings, now: Moment) -> bool {
        let is_off = settings.flap_threshold == 0;
        let mut any_ended = false;
        for (_, ended) in self.held.extract_if(.., |_, hold_down| is_off || hold_down.until <= now) {
            info!("No longer held down: {} <-> {}", ended.ends[0], ended.ends[1]);
            any_ended = true;
        }
        let returned = self.take_returned(topology);
        // Forgiving takes no timer, since nothing depends on it before the next flap.
        if is_off || !returned.is_empty() {
            self.records.retain(|_, record| !is_off && now < record.quiet_since + settings.flap_quiet_time);
        }
        returned.into_iter().filter(|_| !is_off).for_each(|ends| self.count(ends, settings, now));
        any_ended
    }

    /// Forgets the flaps of the trunk at this port. Returns whether it was held down.
    pub fn forgive(&mut self, port: PortKey) -> bool {
        self.lost.retain(|ends| !ends.contains(&port));
        self.records.retain(|ends, _| !ends.contains(&port));
        self.held.extract_if(.., |ends, _| ends.contains(&port)).count() > 0
    }

    pub fn hold_downs(&self) -> impl Iterator<Item = &HoldDown> {
        self.held.values()
    }

    /// A switch that has rebooted or been away is to blame for its links, and they are not.
    fn take_returned(&mut self, topology: &Topology) -> Vec<[NamedPort; 2]> {
        let mut returned = Vec::new();
        self.lost.retain(|ends| {
            let is_running = |port: &PortRef| topology.node(port.node).switch_info.top_in_force().is_some();
            let [Some(one), Some(other)] = ends.map(|end| find_port(topology, end).filter(is_running)) else {
                return false;
            };
            if topology.peer(one) == Some(other) {
                returned.push([one, other].map(|end| NamedPort::of(topology, end)));
            }
            topology.peer(one).is_none()
        });
        returned
    }

    /// A flap during a hold-down starts it again. One after it doubles it.
    fn count(&mut self, ends: [NamedPort; 2], settings: &Settings, now: Moment) {
        let key = ends.map(|end| end.at);
        let first = Record { flaps: 0, last_hold_down: Duration::ZERO, quiet_since: now };
        let record = self.records.entry(key).or_insert(first);
        (record.flaps, record.quiet_since) = (record.flaps.saturating_add(1), now);
        if !self.held.contains_key(&key) {
            if record.flaps < settings.flap_threshold.into() {
                return;
            }
            record.last_hold_down =
                (2 * record.last_hold_down).max(settings.flap_hold_down).min(settings.flap_max_hold_down);
            let ([one, other], flaps, seconds) = (ends, record.flaps, record.last_hold_down.as_secs());
            warn!("Link flapping: {one} <-> {other} has gone down {flaps} times; held down until up for {seconds} s");
        }
        let length = record.last_hold_down;
        record.quiet_since = now + length;
        self.held.insert(key, HoldDown { ends, flaps: record.flaps, length, until: now + length });
    }
}

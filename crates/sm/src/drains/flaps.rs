//! Counts how often each ISL has gone down and come back, and holds down those that keep doing so.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use tracing::{info, warn};
use weft_config::Settings;
use weft_fabric::{PortKey, PortRef, Topology};
use weft_mad::Moment;
use weft_subnet::excluded::{HoldDown, NamedPort, find_switch_port, isl_ends};

type Ends = [PortKey; 2];

#[derive(Debug, Default)]
pub(crate) struct FlapDetector {
    /// The ISLs that were Active and have not come back yet, and whose switches have been running ever since.
    lost: BTreeSet<Ends>,
    histories: BTreeMap<Ends, FlapHistory>,
    held: BTreeMap<Ends, HoldDown>,
}

/// The flap history of an ISL, kept until the link has been stable long enough.
#[derive(Debug)]
struct FlapHistory {
    flaps: u32,
    last_hold_down: Duration,
    /// The time of the last flap, or the end of the hold-down that it caused.
    quiet_since: Moment,
}

impl FlapDetector {
    pub(crate) fn note_loss(&mut self, topology: &Topology, port: PortRef) {
        self.lost.extend(isl_ends(topology, port));
    }

    /// Counts new flaps and ends expired hold-downs. Call before activating links. Returns whether a hold-down ended.
    pub(crate) fn review(&mut self, topology: &Topology, settings: &Settings, now: Moment) -> bool {
        let is_off = settings.flap_threshold == 0;
        let mut any_ended = false;
        for (_, ended) in self.held.extract_if(.., |_, hold_down| is_off || hold_down.until <= now) {
            info!("No longer held down: {} <-> {}", ended.ends[0], ended.ends[1]);
            any_ended = true;
        }
        let returned = self.take_returned(topology);
        // Old histories need no timer to expire, because nothing depends on them before the next flap.
        if is_off || !returned.is_empty() {
            self.histories.retain(|_, history| !is_off && now < history.quiet_since + settings.flap_quiet_time);
        }
        if !is_off {
            for ends in returned {
                self.count(ends, settings, now);
            }
        }
        any_ended
    }

    /// Clears the flap history of the ISL at `port`. Returns whether the ISL was held down.
    pub(crate) fn clear_history(&mut self, port: PortKey) -> bool {
        self.lost.retain(|ends| !ends.contains(&port));
        self.histories.retain(|ends, _| !ends.contains(&port));
        self.held.extract_if(.., |ends, _| ends.contains(&port)).count() > 0
    }

    pub(crate) fn hold_downs(&self) -> impl Iterator<Item = &HoldDown> {
        self.held.values()
    }

    /// Takes the lost ISLs that are back. A link whose switch has rebooted or been absent has not flapped.
    fn take_returned(&mut self, topology: &Topology) -> Vec<[NamedPort; 2]> {
        let mut returned = Vec::new();
        self.lost.retain(|ends| {
            let is_running = |port: &PortRef| topology.node(port.node).switch_info.top_in_force().is_some();
            let [Some(one), Some(other)] = ends.map(|end| find_switch_port(topology, end).filter(is_running)) else {
                return false;
            };
            if topology.peer(one) == Some(other) {
                returned.push([one, other].map(|end| NamedPort::of(topology, end)));
            }
            topology.peer(one).is_none()
        });
        returned
    }

    /// A flap during a hold-down restarts the hold-down. A flap after it doubles its length.
    fn count(&mut self, ends: [NamedPort; 2], settings: &Settings, now: Moment) {
        let key = ends.map(|end| end.key);
        let first = FlapHistory { flaps: 0, last_hold_down: Duration::ZERO, quiet_since: now };
        let history = self.histories.entry(key).or_insert(first);
        history.flaps = history.flaps.saturating_add(1);
        history.quiet_since = now;
        if !self.held.contains_key(&key) {
            if history.flaps < settings.flap_threshold.into() {
                return;
            }
            history.last_hold_down =
                (2 * history.last_hold_down).max(settings.flap_hold_down).min(settings.flap_max_hold_down);
            let [one, other] = ends;
            let times = weft_text::counted(history.flaps, "time");
            let seconds = history.last_hold_down.as_secs();
            warn!("Link flapping: {one} <-> {other} has gone down {times}; held down until up for {seconds} s");
        }
        let length = history.last_hold_down;
        history.quiet_since = now + length;
        self.held.insert(key, HoldDown { ends, flaps: history.flaps, length, until: now + length });
    }
}

//! Holds down the ISLs that keep going down and coming back, and those that keep reporting link errors.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tracing::{info, warn};
use weft_config::Settings;
use weft_fabric::{PortKey, PortRef, Topology};
use weft_mad::{Moment, PortNum};
use weft_subnet::excluded::{HoldDown, HoldDownCause, NamedPort, find_switch_port, isl_ends};

type Ends = [PortKey; 2];

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct FlapDetector {
    /// The ISLs that were Active and have not come back yet, and whose switches have been running ever since.
    lost: BTreeSet<Ends>,
    /// The ISLs that were reported as unhealthy since the last review.
    unhealthy: BTreeMap<Ends, [NamedPort; 2]>,
    histories: BTreeMap<Ends, FlapHistory>,
    held: BTreeMap<Ends, HoldDown>,
}

/// The flap history of an ISL, kept until the link has been stable long enough.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct FlapHistory {
    flaps: u32,
    last_hold_down: Duration,
    /// The time of the last flap, or the end of the last hold-down.
    quiet_since: Moment,
}

impl FlapDetector {
    /// Moves all times to another clock.
    pub fn convert_times(&mut self, convert: impl Fn(Moment) -> Moment) {
        let quiet_times = self.histories.values_mut().map(|history| &mut history.quiet_since);
        for time in quiet_times.chain(self.held.values_mut().map(|hold_down| &mut hold_down.until)) {
            *time = convert(*time);
        }
    }

    pub(crate) fn note_loss(&mut self, topology: &Topology, port: PortRef) {
        self.lost.extend(isl_ends(topology, port));
    }

    /// Notes that the end port `source` keeps sending traps about link errors on the port `number` of its node.
    ///
    /// A host can write anything into a trap, but has no ISL among its own ports.
    pub(crate) fn note_errors(&mut self, topology: &Topology, source: PortRef, number: PortNum) {
        let port = source.node.port(number);
        if topology.node(port.node).has_port(number)
            && let Some(ends) = isl_ends(topology, port)
            && let [Some(one), Some(other)] = ends.map(|end| end.find(topology))
        {
            self.unhealthy.insert(ends, [one, other].map(|end| NamedPort::of(topology, end)));
        }
    }

    /// Begins, extends and ends hold-downs. Call before activating links.
    ///
    /// Returns whether routes that work have to migrate: a hold-down has ended, or has begun on a link that stayed up.
    pub(crate) fn review(&mut self, topology: &Topology, settings: &Settings, now: Moment) -> bool {
        let is_off = settings.flap_threshold == 0;
        let mut must_migrate = false;
        for (_, ended) in self.held.extract_if(.., |_, hold_down| is_off || hold_down.until <= now) {
            info!("No longer held down: {} <-> {}", ended.ends[0], ended.ends[1]);
            must_migrate = true;
        }
        let returned = self.take_returned(topology);
        let unhealthy = std::mem::take(&mut self.unhealthy);
        // Old histories need no timer to expire, because nothing depends on them before the next fault.
        if is_off || !returned.is_empty() || !unhealthy.is_empty() {
            self.histories.retain(|_, history| !is_off && now < history.quiet_since + settings.flap_quiet_time);
        }
        if !is_off {
            for ends in returned {
                self.note_fault(ends, HoldDownCause::Flapping, settings, now);
            }
            for (key, ends) in unhealthy {
                must_migrate |= !self.held.contains_key(&key);
                self.note_fault(ends, HoldDownCause::LinkErrors, settings, now);
            }
        }
        must_migrate
    }

    /// Clears the flap history of the ISL at `port`. Returns whether the ISL was held down.
    pub(crate) fn clear_history(&mut self, port: PortKey) -> bool {
        self.lost.retain(|ends| !ends.contains(&port));
        self.unhealthy.retain(|ends, _| !ends.contains(&port));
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

    /// A fault during a hold-down restarts the hold-down. A fault after it doubles its length.
    fn note_fault(&mut self, ends: [NamedPort; 2], fault: HoldDownCause, settings: &Settings, now: Moment) {
        let key = ends.map(|end| end.key);
        let first = FlapHistory { flaps: 0, last_hold_down: Duration::ZERO, quiet_since: now };
        let history = self.histories.entry(key).or_insert(first);
        let is_flap = fault == HoldDownCause::Flapping;
        history.flaps = history.flaps.saturating_add(is_flap.into());
        history.quiet_since = now;
        if !self.held.contains_key(&key) {
            if is_flap && history.flaps < settings.flap_threshold.into() {
                return;
            }
            history.last_hold_down =
                history.last_hold_down.saturating_mul(2).max(settings.flap_hold_down).min(settings.flap_max_hold_down);
            let [one, other] = ends;
            let times = weft_text::counted(history.flaps, "time");
            let seconds = history.last_hold_down.as_secs();
            if is_flap {
                warn!("Link flapping: {one} <-> {other} has gone down {times}; held down until up for {seconds} s");
            } else {
                warn!(
                    "Link unhealthy: {one} <-> {other} keeps reporting errors; held down until quiet for {seconds} s"
                );
            }
        }
        let length = history.last_hold_down;
        history.quiet_since = now + length;
        let cause = self.held.get(&key).map_or(fault, |held| held.cause);
        self.held.insert(key, HoldDown { ends, cause, flaps: history.flaps, length, until: now + length });
    }
}

#[cfg(test)]
mod tests {
    use weft_fabric::shapes;

    use super::*;

    #[test]
    fn only_the_traps_of_its_own_switch_hold_an_isl_down() {
        let topology = shapes::fat_tree2(4);
        let held_by = |source: PortRef| {
            let mut flaps = FlapDetector::default();
            for number in 0..=u8::MAX {
                flaps.note_errors(&topology, source, PortNum(number));
            }
            let must_migrate = flaps.review(&topology, &Settings::default(), Moment::default());
            assert_eq!(must_migrate, flaps.hold_downs().count() > 0);
            flaps.hold_downs().count()
        };
        for source in topology.end_ports() {
            let isls = topology.links_of(source.node).filter(|&(port, _)| topology.is_isl(port)).count();
            assert_eq!(held_by(source), if topology.node(source.node).is_switch() { isls } else { 0 });
        }
    }
}

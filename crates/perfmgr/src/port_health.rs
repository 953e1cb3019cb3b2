//! Judges each port's counters against thresholds, with hysteresis.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use weft_config::Settings;
use weft_fabric::{PortRef, Topology};
use weft_mad::Moment;
use weft_mad::pm::Counter;

use crate::{CounterReport, PortRecord};

/// Errors count for this long.
const WINDOW: Duration = Duration::from_secs(3600);
/// The rises within this time are added up, which bounds a port's history.
const BUCKET: Duration = Duration::from_secs(60);
/// However slow the link, this many symbol errors or receive errors in the window are no finding.
const FEWEST_ERRORS: u64 = 5;
/// The limit for the counters of which one step already stands for many errors.
const MOST_RECOVERIES: u64 = 2;
/// A host's link goes down a few times in each boot.
const MOST_LINK_DOWNS: u64 = 10;
/// In this many readings of an hour, a link that has been down may have been rebooted or plugged in.
const MOST_EXCUSED_READINGS: usize = 2;
/// SwitchX, Switch-IB and Switch-IB 2 count a tick of PortXmitWait for 32 bytes on each lane. Quantum switches count one
/// for 8 bytes on the port, which is assumed for all other devices.
const DEVICES_WITH_LONG_TICKS: [u16; 3] = [0xc738, 0xcb20, 0xcf08];

/// What a counter above its threshold points to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Symptom {
    LinkErrors,
    Discards,
    Congestion,
}

/// A counter that has exceeded its limit, and has not fallen to half of it since.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Excess {
    pub counter: Counter,
    /// Events in the last hour. For PortXmitWait, the percentage of the time between the last two readings.
    pub value: u64,
    pub limit: u64,
}

/// Only a port with recent errors or an excess has one.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PortHealth {
    /// The oldest first.
    rises: VecDeque<(Moment, Counter, u64)>,
    /// The readings whose errors did not count.
    excused: Vec<Moment>,
    pub excesses: Vec<Excess>,
}

impl Excess {
    pub fn symptom(self) -> Symptom {
        match self.counter {
            Counter::PortXmitWait => Symptom::Congestion,
            Counter::PortXmitDiscards => Symptom::Discards,
            _ => Symptom::LinkErrors,
        }
    }

    /// The value in percent of the limit, by which excesses of different counters are compared.
    pub fn severity(self) -> u64 {
        self.value.saturating_mul(100) / self.limit.max(1)
    }
}

impl PortHealth {
    /// The counters that have risen in the last hour, and by how much.
    pub fn recent(&self) -> impl Iterator<Item = (Counter, u64)> {
        let sum = |counter| {
            let rises = self.rises.iter().filter(|&&(_, risen, _)| risen == counter);
            rises.fold(0, |sum: u64, &(.., rise)| sum.saturating_add(rise))
        };
        Counter::ALL.into_iter().map(move |counter| (counter, sum(counter))).filter(|&(_, sum)| sum > 0)
    }

    pub fn has(&self, symptom: Symptom) -> bool {
        self.excesses.iter().any(|excess| excess.symptom() == symptom)
    }

    /// A link that goes down causes errors and discards. So only its downs count then, unless that happens often.
    fn add(&mut self, record: &PortRecord, has_been_down: bool) {
        let is_excused = has_been_down && self.excused.len() < MOST_EXCUSED_READINGS;
        self.excused.extend(is_excused.then_some(record.read_at));
        let counts = |counter| is_judged(counter) && (!is_excused || counter == Counter::LinkDownedCounter);
        // After a long pause, only the last hour's share of a rise counts.
        let share = (WINDOW.as_secs_f64() / record.interval.as_secs_f64()).min(1.0);
        for (counter, total) in record.risen(counts) {
            let rise = (total.rise as f64 * share).ceil() as u64;
            let last = self.rises.iter_mut().rfind(|(_, risen, _)| *risen == counter);
            match last.filter(|(time, ..)| record.read_at - *time < BUCKET) {
                Some((.., sum)) => *sum = sum.saturating_add(rise),
                None => self.rises.push_back((record.read_at, counter, rise)),
            }
        }
    }

    fn judge(&mut self, wait_percent: Option<u64>, limit_of: impl Fn(Counter) -> u64) {
        let values = self.recent().chain(wait_percent.map(|percent| (Counter::PortXmitWait, percent)));
        let candidates = values.map(|(counter, value)| Excess { counter, value, limit: limit_of(counter) });
        let was_excess = |counter| self.excesses.iter().any(|excess| excess.counter == counter);
        let is_excess = |it: &Excess| it.value > if was_excess(it.counter) { it.limit / 2 } else { it.limit };
        self.excesses = candidates.filter(is_excess).collect();
    }
}

impl PortRecord {
    /// The percentage of the time between the last two readings in which `port` had data and could not send it.
    pub fn wait_percent(&self, topology: &Topology, port: PortRef) -> Option<u64> {
        let ticks =
            Some(self.counters[Counter::PortXmitWait]).filter(|it| it.is_known() && !self.interval.is_zero())?;
        let rate = topology.rate(port);
        let has_long_ticks = DEVICES_WITH_LONG_TICKS.contains(&topology.node(port.node).info.device_id());
        let bits_per_tick = if has_long_ticks { 256.0 * f64::from(rate.width.lanes()?) } else { 64.0 };
        let bits = f64::from(rate.megabits()) * 1e6 * self.interval.as_secs_f64();
        Some((100.0 * ticks.rise as f64 * bits_per_tick / bits).round().min(100.0) as u64)
    }
}

impl CounterReport {
    /// Updates `health` and `onsets` from the round that has just ended.
    pub(crate) fn judge(&mut self, topology: &Topology, settings: &Settings) {
        let is_wanted = |counter| is_judged(counter) || counter == Counter::PortXmitWait;
        let risen = self.current().filter(|(_, record)| record.risen(is_wanted).next().is_some());
        let ports = BTreeSet::from_iter(risen.map(|(key, _)| key).chain(self.health.keys().copied()));
        let earlier = std::mem::take(&mut self.health);
        for (key, port) in ports.into_iter().filter_map(|key| Some((key, key.find(topology)?))) {
            let mut health = earlier.get(&key).map(|it| PortHealth::clone(it)).unwrap_or_default();
            let record = self.current_record(key);
            let is_linked = topology.peer(port).is_some();
            health.excused.retain(|&time| self.ended_at - time < WINDOW);
            // A link that stays down uses up no excuse, and its errors belong to no link.
            if let Some(record) = record.filter(|_| is_linked) {
                let mut ends = [Some(key), key.peer(topology)].into_iter().filter_map(|end| self.current_record(end?));
                health.add(record, ends.any(|end| end.counters[Counter::LinkDownedCounter].rise > 0));
            }
            health.rises.retain(|&(time, ..)| self.ended_at - time < WINDOW);
            let wait_percent = record.filter(|_| is_linked).and_then(|record| record.wait_percent(topology, port));
            health.judge(wait_percent, |counter| limit(counter, topology.rate(port).megabits(), settings));
            if health != PortHealth::default() {
                self.health.insert(key, Arc::new(health));
            }
        }

        let mut onsets = BTreeSet::new();
        for (&key, health) in &self.health {
            let far = key.peer(topology).unwrap_or(key);
            for symptom in health.excesses.iter().map(|excess| excess.symptom()) {
                let is_known = [key, far].iter().any(|end| earlier.get(end).is_some_and(|it| it.has(symptom)));
                if !is_known && !onsets.contains(&(symptom, far)) {
                    onsets.insert((symptom, key));
                }
            }
        }
        self.onsets = onsets.into_iter().collect();
    }
}

fn is_judged(counter: Counter) -> bool {
    counter.is_link_error() || matches!(counter, Counter::LinkDownedCounter | Counter::PortXmitDiscards)
}

fn limit(counter: Counter, megabits: u32, settings: &Settings) -> u64 {
    match counter {
        Counter::SymbolErrorCounter | Counter::PortRcvErrors => {
            let bits = f64::from(megabits) * 1e6 * WINDOW.as_secs_f64();
            FEWEST_ERRORS.max((bits * settings.perfmgr_max_ber.0).round() as u64)
        }
        Counter::LinkDownedCounter => MOST_LINK_DOWNS,
        Counter::PortXmitDiscards => settings.perfmgr_max_discards.into(),
        Counter::PortXmitWait => settings.perfmgr_max_wait.into(),
        _ => MOST_RECOVERIES,
    }
}

//! The counters of each port, and the faults of each PMA.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use weft_fabric::{PortKey, Topology};
use weft_mad::pm::{Counter, PerCounter, PmAttribute};
use weft_mad::{Moment, NodeDescription, Status};

use crate::{CounterTotal, PortHealth, Symptom};

/// With `perfmgr_rm_nodes` off, the records of at most this many absent ports are kept.
const MAX_ABSENT_PORTS: usize = 16_384;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PortRecord {
    /// The node's name when the port was last read.
    pub name: NodeDescription,
    /// The last round that read the port, and when.
    pub round: u64,
    pub read_at: Moment,
    /// The time in which the counters had their last rises. Zero after the first reading.
    pub interval: Duration,
    pub counters: PerCounter<CounterTotal>,
}

impl PortRecord {
    /// The counters that the port has.
    pub fn known(&self) -> impl Iterator<Item = (Counter, CounterTotal)> {
        Counter::ALL.into_iter().map(|counter| (counter, self.counters[counter])).filter(|(_, total)| total.is_known())
    }

    /// The wanted counters that rose or were saturated in the last round that read the port.
    pub fn risen(&self, is_wanted: impl Fn(Counter) -> bool) -> impl Iterator<Item = (Counter, CounterTotal)> {
        self.known().filter(move |&(counter, total)| is_wanted(counter) && (total.rise > 0 || total.is_saturated))
    }
}

/// Why a PMA's counters were not all read, or not cleared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum PmaFault {
    #[error("does not answer")]
    NotResponding,
    #[error("is too slow to be read within a minute")]
    TooSlow,
    #[error("shares no partition with the SM's port")]
    NoPartition,
    #[error("refuses {attribute}: {} ({status})", status.meaning())]
    Refuses { attribute: PmAttribute, status: Status },
    #[error("redirects, but {0}")]
    BadRedirect(&'static str),
    #[error("does not clear its counters")]
    DoesNotClear,
}

/// Cloning shares the records.
#[derive(Clone, Debug, Default)]
pub struct CounterReport {
    /// The number of the round that made this report. Zero before the first round has ended.
    pub round: u64,
    pub ended_at: Moment,
    pub duration: Duration,
    pub ports: BTreeMap<PortKey, Arc<PortRecord>>,
    /// Keyed by the PMA's end port.
    pub pma_faults: BTreeMap<PortKey, PmaFault>,
    pub health: BTreeMap<PortKey, Arc<PortHealth>>,
    /// One end of each link that began to have a symptom in this round.
    pub onsets: Vec<(Symptom, PortKey)>,
}

impl CounterReport {
    /// The ports that this round has read.
    pub fn current(&self) -> impl Iterator<Item = (PortKey, &PortRecord)> {
        self.ports.iter().filter(|(_, record)| record.round == self.round).map(|(&key, record)| (key, &**record))
    }

    /// `None` unless this round has read the port.
    pub fn current_record(&self, port: PortKey) -> Option<&PortRecord> {
        self.ports.get(&port).map(Arc::as_ref).filter(|record| record.round == self.round)
    }

    pub(crate) fn record_for_reading(&mut self, port: PortKey, name: NodeDescription, now: Moment) -> &mut PortRecord {
        let record = Arc::make_mut(self.ports.entry(port).or_default());
        if record.round != self.round {
            record.interval = if record.round == 0 { Duration::ZERO } else { now - record.read_at };
            record.round = self.round;
            for counter in Counter::ALL {
                record.counters[counter].begin_round();
            }
        }
        record.name = name;
        record.read_at = now;
        record
    }

    /// Drops the records of absent ports: all of them, or else the oldest beyond [`MAX_ABSENT_PORTS`].
    pub(crate) fn forget_absent(&mut self, topology: &Topology, forgets_all: bool) {
        let absent = self.ports.iter().filter(|(key, _)| key.find(topology).is_none());
        let mut absent: Vec<(u64, PortKey)> = absent.map(|(&key, record)| (record.round, key)).collect();
        absent.sort_unstable();
        for (_, key) in absent.iter().rev().skip(if forgets_all { 0 } else { MAX_ABSENT_PORTS }) {
            self.ports.remove(key);
        }
        self.pma_faults.retain(|key, _| key.find(topology).is_some());
    }
}

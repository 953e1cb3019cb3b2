//! What is known of each port.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use weft_fabric::{PortKey, Topology};
use weft_mad::pm::{Counter, PerCounter, PmAttribute};
use weft_mad::{Moment, NodeDescription, Status};

use crate::Tally;

/// The most ports of nodes that have left which are kept without `perfmgr_rm_nodes`.
const MOST_ABSENT_PORTS: usize = 16_384;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PortRecord {
    /// As the node was last called.
    pub name: NodeDescription,
    /// The last round that read it, and when.
    pub round: u64,
    pub read_at: Moment,
    pub tallies: PerCounter<Tally>,
}

impl PortRecord {
    /// The counters that the port has.
    pub fn known(&self) -> impl Iterator<Item = (Counter, Tally)> {
        Counter::ALL.into_iter().map(|counter| (counter, self.tallies[counter])).filter(|(_, tally)| tally.is_known())
    }

    /// Those that rose or were saturated in the last round that read the port.
    pub fn risen(&self, is_wanted: impl Fn(Counter) -> bool) -> impl Iterator<Item = (Counter, Tally)> {
        self.known().filter(move |&(counter, tally)| is_wanted(counter) && (tally.rise > 0 || tally.is_saturated))
    }
}

/// Why an agent's counters were not all read, or not cleared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Trouble {
    #[error("does not answer")]
    Silent,
    #[error("is too slow to be read within a minute")]
    Slow,
    #[error("shares no partition with the manager's port")]
    NoPartition,
    #[error("refuses {attribute}: {} ({status})", status.meaning())]
    Refuses { attribute: PmAttribute, status: Status },
    #[error("redirects, but {0}")]
    Redirects(&'static str),
    #[error("does not clear its counters")]
    KeepsCounts,
}

/// Cloning shares the records.
#[derive(Clone, Debug, Default)]
pub struct Report {
    /// The number of the round that it comes from. Zero before the first has ended.
    pub round: u64,
    pub ended_at: Moment,
    pub duration: Duration,
    pub ports: BTreeMap<PortKey, Arc<PortRecord>>,
    /// By the agent's end port.
    pub troubles: BTreeMap<PortKey, Trouble>,
    /// One end of each link that began to show errors in this round.
    pub onsets: Vec<PortKey>,
}

impl Report {
    /// The ports that this round has read.
    pub fn current(&self) -> impl Iterator<Item = (PortKey, &PortRecord)> {
        self.ports.iter().filter(|(_, record)| record.round == self.round).map(|(&key, record)| (key, &**record))
    }

    pub(crate) fn record_for_reading(&mut self, port: PortKey, name: NodeDescription, now: Moment) -> &mut PortRecord {
        let record = Arc::make_mut(self.ports.entry(port).or_default());
        if std::mem::replace(&mut record.round, self.round) != self.round {
            Counter::ALL.into_iter().for_each(|counter| record.tallies[counter].begin_round());
        }
        (record.name, record.read_at) = (name, now);
        record
    }

    /// Of those that are kept, the ones that left first go first.
    pub(crate) fn forget_absent(&mut self, topology: &Topology, forgets_all: bool) {
        let absent = self.ports.iter().filter(|(key, _)| key.find(topology).is_none());
        let mut absent: Vec<(u64, PortKey)> = absent.map(|(&key, record)| (record.round, key)).collect();
        absent.sort_unstable();
        for (_, key) in absent.iter().rev().skip(if forgets_all { 0 } else { MOST_ABSENT_PORTS }) {
            self.ports.remove(key);
        }
        self.troubles.retain(|key, _| key.find(topology).is_some());
    }
}

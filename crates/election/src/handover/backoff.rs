//! The peers that get no HANDOVER for a while because they failed as master. A record outlasts its peer's restart.

use std::collections::BTreeMap;

use weft_mad::Guid;

use crate::{Ticks, Timers};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
struct Record {
    left: Ticks,
    /// How often the next backoff is doubled. Each try of an SM that cannot lead leaves the subnet without a master.
    doublings: u8,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct HandoverBackoff(BTreeMap<Guid, Record>);

impl HandoverBackoff {
    /// Starts a backoff for `peer`, unless one is running. Returns the time that is left.
    pub(crate) fn add(&mut self, peer: Guid, timers: &Timers) -> Ticks {
        let record = self.0.entry(peer).or_default();
        if record.left == Ticks::ZERO {
            record.left = Ticks(timers.backoff.0 << record.doublings);
            record.doublings = timers.backoff_doublings.min(record.doublings + 1);
        }
        record.left
    }

    pub(crate) fn contains(&self, peer: Guid) -> bool {
        self.0.get(&peer).is_some_and(|record| record.left > Ticks::ZERO)
    }

    pub(crate) fn tick(&mut self) {
        self.0.retain(|_, record| {
            let has_ended = record.left.count_down();
            !has_ended || record.doublings > 0
        });
    }
}

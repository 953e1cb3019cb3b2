//! The peers that get no handover for a while, because they did not lead. They may leave and return meanwhile.

use std::collections::BTreeMap;

use weft_mad::Guid;

use super::{Beats, Timers};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
struct Record {
    left: Beats,
    /// How often its next time is doubled, since each try of a manager that cannot lead costs a vacancy.
    doublings: u8,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Disgraced(BTreeMap<Guid, Record>);

impl Disgraced {
    /// Returns for how long.
    pub fn add(&mut self, peer: Guid, timers: &Timers) -> Beats {
        let record = self.0.entry(peer).or_default();
        if record.left == Beats::ZERO {
            record.left = Beats(timers.disgrace.0 << record.doublings);
            record.doublings = timers.disgrace_doublings.min(record.doublings + 1);
        }
        record.left
    }

    pub fn contains(&self, peer: Guid) -> bool {
        self.0.get(&peer).is_some_and(|record| record.left > Beats::ZERO)
    }

    pub fn beat(&mut self) {
        self.0.retain(|_, record| !record.left.count_down() || record.doublings > 0);
    }
}

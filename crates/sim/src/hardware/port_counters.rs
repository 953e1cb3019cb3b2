//! The error and traffic counters of each port.

use weft_fabric::PortRef;
use weft_mad::pm::{Counter, PerCounter};

use super::Hardware;

/// The values in PortCounters, then those in PortCountersExtended. A Set clears the two attributes separately.
#[derive(Clone, Default)]
pub(crate) struct PortCounters(pub [PerCounter<u64>; 2]);

impl Hardware {
    pub(crate) fn count(&mut self, port: PortRef, counter: Counter, events: u64) {
        for counts in &mut self.memory_mut(port).counts.get_or_insert_default().0 {
            counts[counter] = counts[counter].saturating_add(events);
        }
    }

    pub(crate) fn clear_count(&mut self, port: PortRef, counter: Counter) {
        let Some(counters) = &mut self.memory_mut(port).counts else { return };
        for counts in &mut counters.0 {
            counts[counter] = 0;
        }
    }
}

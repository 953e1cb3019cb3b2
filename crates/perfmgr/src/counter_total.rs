//! One counter's total. The total never falls, and never includes an event that the port did not count.

use weft_mad::pm::{CounterField, PmAttribute};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct CounterTotal {
    /// The first reading, plus every rise since.
    pub total: u64,
    /// The rise in the last round that read the port. A first reading is not a rise, because its age is unknown.
    pub rise: u64,
    /// The last round found the counter stuck at its maximum, so the rise is too low.
    pub is_saturated: bool,
    last_value: u64,
    source: Option<PmAttribute>,
}

impl CounterTotal {
    /// False for a counter that the PMA lacks.
    pub fn is_known(&self) -> bool {
        self.source.is_some()
    }

    pub(crate) fn begin_round(&mut self) {
        self.rise = 0;
        self.is_saturated = false;
    }

    /// Adds a reading. A counter that has fallen has restarted from zero, after a clear, a reboot or a wrap. Our own
    /// clears are detected the same way, so that nothing is counted twice if a clear is lost or ignored.
    pub(crate) fn read(&mut self, field: CounterField, value: u64) {
        let rise = match self.source.replace(field.attribute) {
            None => {
                self.total = value;
                0
            }
            // The value now comes from the other attribute, and cannot be compared with the last one.
            Some(source) if source != field.attribute => 0,
            Some(_) => value.checked_sub(self.last_value).unwrap_or(value),
        };
        self.total = self.total.saturating_add(rise);
        self.rise = self.rise.saturating_add(rise);
        self.is_saturated |= value == field.maximum();
        self.last_value = value;
    }
}

/// A counter is cleared above half of its maximum. Below that, it has room for another rise as large as the last.
pub(crate) fn needs_clearing(field: CounterField, value: u64) -> bool {
    value > field.maximum() / 2
}

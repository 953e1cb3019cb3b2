//! One counter's total. It never falls, and never holds an event that the port did not count.

use weft_mad::pm::{CounterField, PmAttribute};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    /// What the first reading showed, and every rise since.
    pub total: u64,
    /// In the last round that read the port. A first reading is no rise, since its age is unknown.
    pub rise: u64,
    /// That round found the counter stuck at its maximum, so the rise is too low.
    pub is_saturated: bool,
    shown: u64,
    source: Option<PmAttribute>,
}

impl Tally {
    /// False for a counter that the agent lacks.
    pub fn is_known(&self) -> bool {
        self.source.is_some()
    }

    pub(crate) fn begin_round(&mut self) {
        (self.rise, self.is_saturated) = (0, false);
    }

    /// A counter that has fallen has started again from zero, whether by a clear, a reboot or a wrap. Our own clears
    /// are seen in the same way, so that nothing is counted twice if one is lost or ignored.
    pub(crate) fn read(&mut self, field: CounterField, shown: u64) {
        let rise = match self.source.replace(field.attribute) {
            None => {
                self.total = shown;
                0
            }
            // The other attribute's counter has a history of its own.
            Some(source) if source != field.attribute => 0,
            Some(_) => shown.checked_sub(self.shown).unwrap_or(shown),
        };
        self.total = self.total.saturating_add(rise);
        self.rise = self.rise.saturating_add(rise);
        self.is_saturated |= shown == field.maximum();
        self.shown = shown;
    }
}

/// Below half, there is room for another rise as large as the last.
pub fn needs_clearing(field: CounterField, shown: u64) -> bool {
    shown > field.maximum() / 2
}

//! The latest events, in the order in which they were recorded.

use std::collections::VecDeque;
use std::sync::Arc;

use weft_api::event::{Event, EventKind};
use weft_text::counted;

/// The journal's capacity, in units of [`Event::weight`]: the events of 10,000 pulled cables, in about 10 MB.
const CAPACITY: usize = 20_000;

#[derive(Default)]
pub(super) struct Journal {
    events: VecDeque<Arc<Event>>,
    weight: usize,
    last_sequence: u64,
}

impl Journal {
    pub(super) fn push(&mut self, event: Event) {
        self.last_sequence += 1;
        self.weight += event.weight();
        self.events.push_back(Arc::new(Event { sequence: self.last_sequence, ..event }));
        while let Some(oldest) = self.events.pop_front_if(|_| self.weight > CAPACITY) {
            self.weight -= oldest.weight();
        }
    }

    /// The events after `sequence`. One `Missed` event replaces any that were dropped, and has the number of the last
    /// of them. A `sequence` beyond the newest is from before a restart, so all events are returned.
    pub(super) fn after(&self, sequence: u64) -> Vec<Arc<Event>> {
        let sequence = if sequence > self.last_sequence { 0 } else { sequence };
        let forgotten = self.last_sequence - self.events.len() as u64;
        let gap = self.events.front().filter(|_| sequence < forgotten).map(|oldest| {
            let missed = counted((forgotten - sequence) as usize, "event");
            let message = format!("The journal no longer has {missed}, from number {} on", sequence + 1);
            Arc::new(Event { sequence: forgotten, time: oldest.time, ..Event::new(EventKind::Missed, message) })
        });
        gap.into_iter().chain(self.events.range(sequence.saturating_sub(forgotten) as usize..).cloned()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reader_that_has_fallen_behind_is_told_what_it_missed() {
        let mut journal = Journal::default();
        for _ in 0..CAPACITY + 10 {
            journal.push(Event::new(EventKind::Reloaded, ""));
        }
        let read = journal.after(3);
        assert_eq!((read[0].kind, read[0].sequence, read[1].sequence), (EventKind::Missed, 10, 11));
        assert_eq!(read[0].message, "The journal no longer has 7 events, from number 4 on");
        let last = CAPACITY as u64 + 10;
        let counts = [3, 10, last - 1, last, last + 1].map(|sequence| journal.after(sequence).len());
        assert_eq!(counts, [1 + CAPACITY, CAPACITY, 1, 0, 1 + CAPACITY]);
    }
}

//! The latest events, in the order in which they were recorded.

use std::collections::{HashSet, VecDeque};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use weft_api::event::{Event, EventKind};
use weft_text::counted;

/// The first line of `weftsm-events.GUID`. Each further line is an event, as `weft events --json` gives it.
pub const HEADING: &str = "weftsm-events 1";
/// The journal's capacity, in units of [`Event::weight`]: the events of 30,000 pulled cables, in about 20 MB.
const CAPACITY: usize = 60_000;

#[derive(Default)]
pub struct Journal {
    events: VecDeque<Arc<Event>>,
    identities: HashSet<u64>,
    weight: usize,
}

impl Journal {
    /// Stored events keep their numbers.
    pub fn from_stored(mut events: Vec<Event>) -> Self {
        events.retain(|event| (1..1 << 53).contains(&event.sequence));
        events.sort_by_key(|event| event.sequence);
        events.dedup_by_key(|event| event.sequence);
        let mut journal = Self::default();
        for event in events {
            journal.append(event);
        }
        journal
    }

    pub fn last_sequence(&self) -> u64 {
        self.events.back().map_or(0, |event| event.sequence)
    }

    /// Gives the event the next number.
    pub fn push(&mut self, event: Event) {
        self.append(Event { sequence: self.last_sequence() + 1, ..event });
    }

    /// Whether an event from another SM's journal is neither in this one nor older than what this one has dropped.
    pub fn lacks(&self, event: &Event) -> bool {
        let is_outdated = self.events.front().is_some_and(|oldest| oldest.sequence > 1 && event.time < oldest.time);
        !is_outdated && !self.identities.contains(&identity(event))
    }

    /// The events after `sequence`.
    pub fn after(&self, sequence: u64) -> impl Iterator<Item = &Arc<Event>> {
        self.events.range(self.events.partition_point(|event| event.sequence <= sequence)..)
    }

    /// As [`Self::after`], but one `Missed` event replaces any that were dropped, and has the number of the last of
    /// them. A `sequence` beyond the newest is from another journal, so all events are returned.
    pub fn listed_after(&self, sequence: u64) -> Vec<Arc<Event>> {
        let sequence = if sequence > self.last_sequence() { 0 } else { sequence };
        let gap = self.events.front().filter(|oldest| sequence + 1 < oldest.sequence).map(|oldest| {
            let missed = counted(oldest.sequence - 1 - sequence, "event");
            let message = format!("The journal no longer has {missed}, from number {} on", sequence + 1);
            let Event { sequence, time, sm_guid, .. } = **oldest;
            Arc::new(Event { sequence: sequence - 1, time, sm_guid, ..Event::new(EventKind::Missed, message) })
        });
        gap.into_iter().chain(self.after(sequence).cloned()).collect()
    }

    fn append(&mut self, event: Event) {
        self.weight += event.weight();
        self.identities.insert(identity(&event));
        self.events.push_back(Arc::new(event));
        while self.weight > CAPACITY && self.events.len() > 1 {
            let Some(oldest) = self.events.pop_front() else { break };
            self.weight -= oldest.weight();
            self.identities.remove(&identity(&oldest));
        }
    }
}

/// What an event has in common with its copies in other SMs' journals.
fn identity(event: &Event) -> u64 {
    let mut hasher = DefaultHasher::new();
    (event.sm_guid.0.0, event.time, &event.message).hash(&mut hasher);
    hasher.finish()
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;

    use super::*;

    fn at(second: usize) -> Event {
        Event { time: Timestamp::from_second(second as i64).unwrap(), ..Event::new(EventKind::Reloaded, "") }
    }

    fn overfull() -> Journal {
        let mut journal = Journal::default();
        for second in 0..CAPACITY + 10 {
            journal.push(at(second));
        }
        journal
    }

    #[test]
    fn a_reader_that_has_fallen_behind_is_told_what_it_missed() {
        let journal = overfull();
        let read = journal.listed_after(3);
        assert_eq!((read[0].kind, read[0].sequence, read[1].sequence), (EventKind::Missed, 10, 11));
        assert_eq!(read[0].message, "The journal no longer has 7 events, from number 4 on");
        let last = CAPACITY as u64 + 10;
        let counts = [3, 10, last - 1, last, last + 1].map(|sequence| journal.listed_after(sequence).len());
        assert_eq!(counts, [1 + CAPACITY, CAPACITY, 1, 0, 1 + CAPACITY]);
    }

    #[test]
    fn neither_a_copy_nor_a_dropped_event_is_taken_from_another_sm() {
        let journal = overfull();
        assert_eq!([9, 10, CAPACITY + 9, CAPACITY + 10].map(|it| journal.lacks(&at(it))), [false, false, false, true]);
    }
}

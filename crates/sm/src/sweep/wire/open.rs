//! The requests of a round that have been submitted and not yet collected.

use crate::dispatch::Ticket;

/// A ticket is a place in the table, and is given out again once it has been collected.
pub struct Open<T> {
    places: Vec<Option<T>>,
    free: Vec<Ticket>,
}

impl<T> Open<T> {
    pub fn new() -> Self {
        Self { places: Vec::new(), free: Vec::new() }
    }

    pub fn count(&self) -> usize {
        self.places.len() - self.free.len()
    }

    pub fn insert(&mut self, value: T) -> Ticket {
        let ticket = self.free.pop().unwrap_or_else(|| {
            self.places.push(None);
            Ticket(self.places.len() - 1)
        });
        self.places[ticket.0] = Some(value);
        ticket
    }

    pub fn remove(&mut self, ticket: Ticket) -> Option<T> {
        self.places.get_mut(ticket.0)?.take().inspect(|_| self.free.push(ticket))
    }
}

//! Derives events from successive snapshots, one event for each incident, and keeps them in a journal.

mod crossings;
pub mod detector;
mod excluded;
pub mod filter;
pub mod incident;
pub mod journal;
mod silent;
pub mod symptoms;
#[cfg(test)]
mod tests;
pub mod wording;

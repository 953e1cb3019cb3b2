//! Derives events from successive snapshots, one event for each incident.

mod crossings;
pub mod detector;
pub mod difference;
mod excluded;
pub mod incident;
pub mod link_errors;
pub mod lost;
mod silent;
#[cfg(test)]
mod tests;
pub mod wording;

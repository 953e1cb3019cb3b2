//! Derives events from successive snapshots, one event for each incident.

pub mod detector;
mod crossings;
pub mod difference;
pub mod incident;
mod excluded;
pub mod link_errors;
pub mod lost;
#[cfg(test)]
mod tests;
pub mod wording;

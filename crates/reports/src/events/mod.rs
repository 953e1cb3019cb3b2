//! Derives events from successive snapshots, one event for each incident.

pub mod chronicle;
mod crossings;
pub mod difference;
pub mod incident;
mod kept_out;
pub mod link_errors;
pub mod lost;
#[cfg(test)]
mod tests;
pub mod wording;

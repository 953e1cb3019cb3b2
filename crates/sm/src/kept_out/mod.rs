//! The operator's drain requests, the file of drains, and the history of links that flap.

pub mod file;
mod flaps;
mod order;

pub(crate) use flaps::Flaps;
pub use order::{Action, DrainOrder, Refusal, Stage};

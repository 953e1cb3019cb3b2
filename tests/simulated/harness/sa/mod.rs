//! SA clients for the tests. Requests and replies are plain bytes, at the offsets that [`layout`] gives.

pub mod layout;
pub mod messages;
mod world;

pub use world::{Client, SaWorld};

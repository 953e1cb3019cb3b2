//! SA clients for the tests. Requests and replies are plain bytes, at the offsets that [`layout`] gives.

pub(crate) mod layout;
pub(crate) mod messages;
pub(crate) mod reports;
mod world;

pub(crate) use world::{Client, SaWorld};

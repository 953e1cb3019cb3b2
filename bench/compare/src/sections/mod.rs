//! What is done to a manager, and which figures come of it.

pub mod administration;
pub mod lifecycle;
pub mod scale;
mod start;
pub mod wire;

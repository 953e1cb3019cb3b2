//! The scenarios that an SM is put through, and their figures.

pub mod lifecycle;
pub mod sa;
pub mod scale;
mod start;
pub mod wire;

//! The scenarios that an SM is put through, and their figures.

pub(crate) mod commands;
pub(crate) mod lifecycle;
pub(crate) mod sa;
pub(crate) mod scale;
mod start;
pub(crate) mod tenants;
pub(crate) mod upheaval;
pub(crate) mod wire;

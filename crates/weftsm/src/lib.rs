//! The weftsm daemon.

pub mod log;
pub mod process;

//! The LID manager, and the `guid2lid` file that keeps its assignments over a restart.

mod assignment;
mod guid2lid;
mod lid_set;
#[cfg(test)]
mod tests;

pub(crate) use assignment::{LidManager, LidRequest, Precedence};
pub use guid2lid::{LidCache, LidChanges, LidLineError};
pub(crate) use lid_set::LidSet;

//! The subnet administration class: its header, its records and their components.

#[macro_use]
mod component;

mod header;
mod records;
mod selector;

pub use component::*;
pub use header::*;
pub use records::*;
pub use selector::*;

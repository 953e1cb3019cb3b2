//! M_Keys: which one each port has.

mod cache;
pub mod files;

pub use cache::{CableEnd, KeyCache};

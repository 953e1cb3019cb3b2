//! M_Keys: which one each port has.

mod cache;

pub use cache::{CableEnd, KeyCache};

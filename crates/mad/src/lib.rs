//! InfiniBand management datagrams (MADs), their attributes and the identifiers in them. Nothing here does I/O.

#[macro_use]
mod wire;

mod attributes;
mod gid;
mod header;
mod ids;
mod link;
mod path;
pub mod pm;
mod rate_limit;
pub mod sa;
mod smp;
mod time;
pub mod transport;

pub use attributes::*;
pub use gid::*;
pub use header::*;
pub use ids::*;
pub use link::*;
pub use path::*;
pub use rate_limit::RateLimit;
pub use smp::*;
pub use time::Moment;

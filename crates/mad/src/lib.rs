//! InfiniBand management datagrams (MADs), their attributes and the identifiers in them. Nothing here does I/O.
//!
//! "IBA" with a number cites a section of the InfiniBand Architecture Specification, volume 1, as OpenSM's source
//! gives it.

#[macro_use]
mod wire;

mod attributes;
mod directed_path;
mod gid;
mod header;
mod ids;
mod link;
pub mod pm;
mod rate_limit;
pub mod sa;
mod smp;
mod time;
pub mod transport;

pub use attributes::*;
pub use directed_path::*;
pub use gid::*;
pub use header::*;
pub use ids::*;
pub use link::*;
pub use rate_limit::RateLimit;
pub use smp::*;
pub use time::Moment;

//! PathRecord and MultiPathRecord.
//!
//! ```text
//! query             answers a path query
//! multi_path_query  answers a MultiPathRecord query
//! trace             traces one path for the operator
//! ends         resolves GIDs and LIDs to ports
//! finder            builds the records between two ends, from these three:
//! lft_walk            the route, with its MTU and rate
//! qos                 the P_Key, SL and QoS level
//! dropped_sls         the SLs that the route drops
//! ```

mod dropped_sls;
mod ends;
mod finder;
mod lft_walk;
pub(crate) mod multi_path_query;
mod qos;
pub(crate) mod query;
mod trace;

pub(crate) use trace::trace;
pub use trace::{NoPath, PathTrace};

//! The subnet administrator (SA), free of clocks, threads and I/O.
//!
//! ```text
//! administrator  what a host program feeds, and what the sweep and the operator talk to
//! queue          requests that wait, in a lane for each port
//! records        one file for each record: which candidates there are, and who may see or change them
//! paths          path records, found by walking the forwarding tables
//! multicast      joins and leaves, and the groups that partitions keep
//! query, table   matching by component mask, and the answer that it fills
//! subnet         the sweep's last snapshot, with indexes
//! registry       what hosts have registered: groups, services, aliases and subscriptions
//! dump           the registry as `opensm-sa.dump` holds it
//! standby        what a standby asks the master's administrator
//! ```

mod administrator;
mod complaints;
mod context;
mod dump;
pub mod limits;
mod multicast;
mod pace;
mod paths;
mod query;
mod queue;
mod readings;
mod records;
mod refusal;
mod registry;
mod standby;
mod subnet;
mod table;

pub use administrator::{Administrator, GroupListing, Served, Statistics};
pub use dump::{Damage, Damages, Dump};
pub use paths::{NoPath, Trace};
pub use registry::Departure;

//! The subnet administrator (SA), free of clocks, threads and I/O.
//!
//! A multicast join is handled in `multicast/join.rs`, and a path query in `paths/query.rs`. Each module below uses
//! only those that come after it.
//!
//! ```text
//! admin      the entry point: queues requests and dispatches them by method and attribute
//! multicast  MCMemberRecord: join, leave and query
//! paths      PathRecord and MultiPathRecord, found by walking the LFTs
//! records    every other attribute, one to a file
//! request    what all handlers share: the request's context, component matching, and building the reply
//! dump       writes and restores `opensm-sa.dump`
//! standby    a standby SM's queries for the master's multicast groups
//! registry   what hosts have registered: groups, services, alias GUIDs and subscriptions
//! subnet     the sweep's last snapshot, indexed by LID and GUID
//! refusal    an error status with its cause
//! limits     every bound on what hosts can make the SA hold or do
//! ```

mod admin;
mod dump;
pub mod limits;
mod multicast;
mod paths;
mod records;
mod refusal;
mod registry;
mod request;
mod standby;
mod subnet;

pub use admin::{GroupListing, Lane, RefusedRegistration, RegistryUpdate, Served, Statistics, SubnetAdmin};
pub use dump::{Dump, DumpErrors, DumpLineError};
pub use paths::{NoPath, PathTrace};
pub use registry::{DepartedPort, Dropped, InvalidRecord, RegistryChanges, RegistryCursor, RegistryRecord};

//! What the SM publishes about the subnet, and what the SA asks of it. Readers depend on this crate, not on `sm`.

mod digest;
pub mod excluded;
mod failure_cause;
pub mod grants;
mod sa_link;
mod snapshot;
mod vport_fault;

pub use digest::Digest;
pub use failure_cause::FailureCause;
pub use sa_link::{
    BlockRequest, BlockResults, ChangeSerial, GroupMember, GroupQuery, MasterGroups, Predecessor, SaChanges, SaLink,
    proof_of_sm_key,
};
pub use snapshot::{FailedLink, PublishedSnapshot, Snapshot, TableFault};
pub use vport_fault::VPortFault;

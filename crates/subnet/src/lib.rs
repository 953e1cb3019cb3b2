//! What the SM publishes about the subnet, and what the SA asks of it. Readers depend on this crate, not on `sm`.

mod administration;
mod cause;
mod digest;
pub mod kept_out;
mod snapshot;

pub use administration::{
    Administration, Demands, GroupMember, GroupQuery, MasterGroups, Reading, Readings, proof_of_sm_key,
};
pub use cause::Cause;
pub use digest::Digest;
pub use snapshot::{LeftOut, Snapshot};

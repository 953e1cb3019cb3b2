//! What hosts have registered, as `opensm-sa.dump` holds it.
//!
//! ```text
//! text     the file's lines, and the records that they stand for
//! fields   the `name=0x..` words of each kind of line
//! capture  from the registry
//! restore  into the registry, with the checks that a host's request would get
//! ```

mod capture;
mod fields;
mod restore;
mod text;

pub(crate) use restore::Backup;
pub use text::{Damage, Damages};
use weft_mad::sa::{GuidInfoRecord, InformInfoRecord, JoinState, McMemberRecord, ServiceRecord};
use weft_mad::transport::Address;
use weft_mad::{Gid, Guid};

/// It has ServiceKeys in it, so it is not for a log.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Dump {
    /// By the GUID of their port.
    aliases: Vec<(Guid, GuidInfoRecord)>,
    groups: Vec<Group>,
    subscriptions: Vec<Subscription>,
    services: Vec<Service>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Group {
    /// Without a PortGID or a JoinState.
    record: McMemberRecord,
    is_permanent: bool,
    members: Vec<Member>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Member {
    gid: Gid,
    state: JoinState,
    is_by_proxy: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Subscription {
    record: InformInfoRecord,
    address: Address,
    is_trusted: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Service {
    record: ServiceRecord,
    /// In seconds, or [`ServiceRecord::ENDLESS_LEASE`].
    lease_left: u32,
    /// Where the ServiceGID does not tell.
    owner: Option<Guid>,
}

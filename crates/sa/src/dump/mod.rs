//! The SA dump, `opensm-sa.dump`: the groups, services, aliases and subscriptions that hosts have registered.
//!
//! ```text
//! text     writes and parses the file's lines
//! fields   the `name=0x..` fields of each kind of line
//! capture  copies the registry into a dump
//! restore  loads a dump into the registry, with the checks that a host's request would get
//! ```

mod capture;
mod fields;
mod restore;
mod text;

pub(crate) use restore::LoadedDump;
pub use text::{DumpErrors, DumpLineError};
use weft_mad::sa::{GuidInfoRecord, InformInfoRecord, JoinState, McMemberRecord, ServiceRecord};
use weft_mad::transport::Address;
use weft_mad::{Gid, Guid};

/// A dump holds ServiceKeys, so never log one.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Dump {
    /// Each GUIDInfo block, with the GUID of its port.
    aliases: Vec<(Guid, GuidInfoRecord)>,
    groups: Vec<GroupEntry>,
    subscriptions: Vec<SubscriptionEntry>,
    services: Vec<ServiceEntry>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct GroupEntry {
    /// PortGID and JoinState are zero.
    record: McMemberRecord,
    is_permanent: bool,
    members: Vec<MemberEntry>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct MemberEntry {
    gid: Gid,
    state: JoinState,
    is_by_proxy: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct SubscriptionEntry {
    record: InformInfoRecord,
    address: Address,
    is_trusted: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct ServiceEntry {
    record: ServiceRecord,
    /// In seconds, or [`ServiceRecord::ENDLESS_LEASE`].
    lease_left: u32,
    /// The port that registered the service, if that is not the port in the ServiceGID.
    owner: Option<Guid>,
}

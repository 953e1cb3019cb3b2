//! The SA's read-only queries for the operator. None of them holds a lock for longer than an SA query does.

use std::sync::Arc;

use weft_mad::sa::{JoinState, McMemberRecord};
use weft_mad::{Gid, Guid, Moment, PKey};
use weft_subnet::Snapshot;

use super::{RefusedRegistration, SubnetAdmin};
use crate::paths::{PathTrace, trace};
use crate::registry::DepartedPort;

#[derive(Clone, Debug)]
pub struct GroupListing {
    pub record: McMemberRecord,
    /// The partition file defines the group, so it exists even without members.
    pub is_permanent: bool,
    /// Each member's port GUID, even if the member is an alias of that port.
    pub members: Vec<(Guid, JoinState)>,
}

impl SubnetAdmin {
    /// All multicast groups, sorted by MGID.
    pub fn groups(&self) -> Vec<GroupListing> {
        let registry = self.registry.read();
        let groups = registry.groups.all().map(|group| GroupListing {
            record: group.record,
            is_permanent: group.is_permanent,
            members: group.members.values().map(|member| (member.port, member.state)).collect(),
        });
        groups.collect()
    }

    /// The port that has this GUID as an alias.
    pub fn owner_of_alias(&self, alias: Guid) -> Option<Guid> {
        self.registry.read().aliases.owner(alias)
    }

    /// The ports that have left the subnet.
    pub fn departed_ports(&self) -> Vec<DepartedPort> {
        self.registry.read().departed_ports().cloned().collect()
    }

    /// The GIDs with our prefix that hosts have recently asked for, although no port here has had them. Each GID comes
    /// with the port GUID of its last requester.
    pub fn requested_unknown_gids(&self, now: Moment) -> Vec<(Gid, Guid)> {
        let mut requested = self.refusal_log.lock().unknown_gids(now);
        let registry = self.registry.read();
        let view = self.view.read();
        let is_unknown = |guid| view.subnet.as_ref().is_some_and(|subnet| registry.find_port(subnet, guid).is_none());
        requested.retain(|(gid, _)| is_unknown(gid.guid()) && !registry.has_departed(gid.guid()));
        requested
    }

    /// The registrations that hosts were refused lately, without the joins that have succeeded since.
    pub fn refused_registrations(&self, now: Moment) -> Vec<RefusedRegistration> {
        let mut refused = self.refusal_log.lock().registrations(now);
        let registry = self.registry.read();
        refused.retain(|it| !registry.groups.of_port(it.port).any(|(mgid, _)| Some(mgid) == it.mgid));
        refused
    }

    /// The groups of the partition file that cannot be created, because no MLID is free.
    pub fn groups_without_mlid(&self) -> Vec<Gid> {
        self.registry.read().partition_groups.without_mlid().collect()
    }

    /// What the port with the GUID `source` would get for a path query, and the snapshot that the answer refers to.
    /// `None` if there is no subnet, or that port has no address in it.
    pub fn trace(&self, source: Guid, destination: Gid, pkey: Option<PKey>) -> Option<(Arc<Snapshot>, PathTrace)> {
        let registry = self.registry.read();
        let view = self.view.read().clone();
        let subnet = &*view.subnet.or_else(|| self.succession.lock().subnet())?;
        let found = trace(subnet, &view.settings, &registry, subnet.by_guid(source)?, destination, pkey);
        Some((subnet.snapshot.clone(), found))
    }
}

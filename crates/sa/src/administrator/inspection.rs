//! What the operator may ask of the administrator. No answer changes anything, or holds a lock for longer than a query.

use weft_mad::sa::{JoinState, McMemberRecord};
use weft_mad::{Gid, Guid, Moment, PKey};
use weft_subnet::Snapshot;

use super::Administrator;
use crate::paths::{Trace, trace};
use crate::registry::Departure;

#[derive(Clone, Debug)]
pub struct GroupListing {
    pub record: McMemberRecord,
    /// A partition keeps it, also when it is empty.
    pub is_permanent: bool,
    /// By the GUID of the port, also where the member is one of its aliases.
    pub members: Vec<(Guid, JoinState)>,
}

impl Administrator {
    /// In the order of their MGIDs.
    pub fn groups(&self) -> Vec<GroupListing> {
        let registry = self.registry.read();
        let groups = registry.groups.between(Gid::ZERO, Gid([u8::MAX; 16])).map(|group| GroupListing {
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

    /// The ports that were here in this term, and are not now.
    pub fn departures(&self) -> Vec<Departure> {
        self.registry.read().departures().cloned().collect()
    }

    /// The GIDs with our prefix that no port here has had, and for which a host has lately asked. Each comes with the
    /// port GUID of the last that did.
    pub fn sought_strangers(&self, now: Moment) -> Vec<(Gid, Guid)> {
        let sought = self.complaints.lock().strangers(now);
        let (registry, view) = (self.registry.read(), self.view.read());
        let is_stranger = |guid| view.subnet.as_ref().is_some_and(|it| registry.find_port(it, guid).is_none());
        sought.into_iter().filter(|(gid, _)| is_stranger(gid.guid()) && !registry.has_departed(gid.guid())).collect()
    }

    /// What the port with the GUID `source` would get for a path query, and the snapshot that the answer refers to.
    /// `None` if there is no subnet, or that port has no address in it.
    pub fn trace(&self, source: Guid, destination: Gid, pkey: Option<PKey>) -> Option<(Snapshot, Trace)> {
        let (registry, view) = (self.registry.read(), self.view.read().clone());
        let subnet = view.subnet.as_deref()?;
        let found = trace(subnet, &view.settings, &registry, subnet.by_guid(source)?, destination, pkey);
        Some((subnet.snapshot.clone(), found))
    }
}

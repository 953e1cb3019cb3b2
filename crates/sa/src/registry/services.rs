//! Service records and their leases.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use weft_mad::sa::ServiceRecord;
use weft_mad::{Gid, Guid, Moment, PKey};

use super::tally::Tally;
use crate::limits::{SERVICES, SERVICES_PER_PORT};
use crate::refusal::Refusal;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ServiceKey {
    id: u64,
    gid: Gid,
    partition: u16,
}

impl ServiceKey {
    pub fn of(record: &ServiceRecord) -> Self {
        Self { id: record.id(), gid: record.gid(), partition: record.pkey().partition() }
    }
}

#[derive(Debug)]
struct Service {
    record: ServiceRecord,
    /// The port that may change it, and that it counts against.
    owner: Guid,
    lease_end: Option<Moment>,
}

impl Service {
    /// With what is left of its lease. `None` once that has run out.
    fn as_of(&self, now: Moment) -> Option<ServiceRecord> {
        let Some(end) = self.lease_end else { return Some(self.record) };
        (end > now).then(|| *self.record.clone().set_lease((end - now).as_millis().div_ceil(1000) as u32))
    }
}

#[derive(Debug, Default)]
pub struct Services {
    by_key: BTreeMap<ServiceKey, Service>,
    lease_ends: BTreeSet<(Moment, ServiceKey)>,
    tally: Tally,
    pub(super) is_dirty: bool,
}

impl Services {
    /// OpenSM's dump does not say who registered a service under a multicast GID. Any port of its partition may take it.
    pub const NO_OWNER: Guid = Guid(0);

    pub fn count(&self) -> usize {
        self.by_key.len()
    }

    pub fn all(&self, now: Moment) -> impl Iterator<Item = ServiceRecord> {
        self.by_key.values().filter_map(move |service| service.as_of(now))
    }

    pub fn owner(&self, key: ServiceKey) -> Option<Guid> {
        self.by_key.get(&key).map(|service| service.owner)
    }

    /// Replaces the record with the same key, and starts its lease again.
    pub fn set(&mut self, record: ServiceRecord, owner: Guid, now: Moment) -> Result<(), Refusal> {
        let key = ServiceKey::of(&record);
        if self.owner(key) != Some(owner) {
            self.tally.check_room(owner, "services", SERVICES_PER_PORT, SERVICES)?;
        }
        self.remove(key);
        let lease = Some(record.lease()).filter(|&lease| lease != ServiceRecord::ENDLESS_LEASE);
        let lease_end = lease.map(|seconds| now + Duration::from_secs(seconds.into()));
        self.lease_ends.extend(lease_end.map(|end| (end, key)));
        self.tally.add(owner);
        self.is_dirty = true;
        self.by_key.insert(key, Service { record, owner, lease_end });
        Ok(())
    }

    pub fn remove(&mut self, key: ServiceKey) -> Option<ServiceRecord> {
        let Service { record, owner, lease_end } = self.by_key.remove(&key)?;
        lease_end.inspect(|&end| _ = self.lease_ends.remove(&(end, key)));
        self.tally.remove(owner);
        self.is_dirty = true;
        Some(record)
    }

    pub fn remove_from_partitions(&mut self, is_lost: impl Fn(Guid, PKey) -> bool) {
        let lost = self.by_key.iter().filter(|(_, service)| is_lost(service.owner, service.record.pkey()));
        lost.map(|(&key, _)| key).collect::<Vec<_>>().into_iter().for_each(|key| _ = self.remove(key));
    }

    pub fn expire(&mut self, now: Moment) {
        while let Some(&(_, key)) = self.lease_ends.first().filter(|(end, _)| *end <= now) {
            self.remove(key);
        }
    }

    pub fn next_deadline(&self) -> Option<Moment> {
        self.lease_ends.first().map(|&(end, _)| end)
    }
}

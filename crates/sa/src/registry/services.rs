//! Service records and their leases.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use weft_mad::sa::ServiceRecord;
use weft_mad::{Gid, Guid, Moment, PKey};

use super::journal::{Journal, RecordKey};
use super::quota::PortQuota;
use crate::limits::{SERVICES, SERVICES_PER_PORT};
use crate::refusal::Refusal;

/// The ServiceID, ServiceGID and partition, which together identify a service.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct ServiceIdentity {
    id: u64,
    gid: Gid,
    partition: u16,
}

impl ServiceIdentity {
    pub(crate) fn of(record: &ServiceRecord) -> Self {
        Self { id: record.id(), gid: record.gid(), partition: record.pkey().partition() }
    }
}

#[derive(Debug)]
struct Service {
    record: ServiceRecord,
    /// The port that may change the service. The service counts against that port's limit.
    owner: Guid,
    lease_end: Option<Moment>,
}

impl Service {
    /// The record with the remaining lease, or `None` once the lease has run out.
    fn as_of(&self, now: Moment) -> Option<ServiceRecord> {
        let Some(end) = self.lease_end else { return Some(self.record) };
        (end > now).then(|| *self.record.clone().set_lease((end - now).as_millis().div_ceil(1000) as u32))
    }
}

#[derive(Debug, Default)]
pub(crate) struct Services {
    by_key: BTreeMap<ServiceIdentity, Service>,
    lease_ends: BTreeSet<(Moment, ServiceIdentity)>,
    quota: PortQuota,
    pub(super) journal: Journal,
}

impl Services {
    /// OpenSM's dump does not say who registered a service under a multicast GID, so any port in the service's
    /// partition may change it.
    pub(crate) const NO_OWNER: Guid = Guid(0);

    pub(crate) fn count(&self) -> usize {
        self.by_key.len()
    }

    pub(crate) fn all(&self, now: Moment) -> impl Iterator<Item = ServiceRecord> {
        self.by_key.values().filter_map(move |service| service.as_of(now))
    }

    pub(super) fn get(&self, key: ServiceIdentity, now: Moment) -> Option<ServiceRecord> {
        self.by_key.get(&key)?.as_of(now)
    }

    pub(crate) fn owner(&self, key: ServiceIdentity) -> Option<Guid> {
        self.by_key.get(&key).map(|service| service.owner)
    }

    /// Whether the port may have this service, if it may have `port_limit` in all.
    pub(crate) fn check_room(&self, key: ServiceIdentity, owner: Guid, port_limit: usize) -> Result<(), Refusal> {
        if self.owner(key) == Some(owner) {
            Ok(())
        } else {
            self.quota.check_room(owner, "services", port_limit, SERVICES)
        }
    }

    /// Adds the service or replaces its record, and restarts its lease.
    pub(crate) fn set(&mut self, record: ServiceRecord, owner: Guid, now: Moment) -> Result<(), Refusal> {
        let key = ServiceIdentity::of(&record);
        self.check_room(key, owner, SERVICES_PER_PORT)?;
        self.remove(key);
        let lease = Some(record.lease()).filter(|&lease| lease != ServiceRecord::ENDLESS_LEASE);
        let lease_end = lease.map(|seconds| now + Duration::from_secs(seconds.into()));
        self.lease_ends.extend(lease_end.map(|end| (end, key)));
        self.quota.add(owner);
        self.journal.note(RecordKey::Service(key));
        self.by_key.insert(key, Service { record, owner, lease_end });
        Ok(())
    }

    pub(crate) fn remove(&mut self, key: ServiceIdentity) -> Option<ServiceRecord> {
        let Service { record, owner, lease_end } = self.by_key.remove(&key)?;
        if let Some(end) = lease_end {
            self.lease_ends.remove(&(end, key));
        }
        self.quota.remove(owner);
        self.journal.note(RecordKey::Service(key));
        Some(record)
    }

    pub(crate) fn remove_from_partitions(&mut self, is_lost: impl Fn(Guid, PKey) -> bool) {
        let lost = self.by_key.iter().filter(|(_, service)| is_lost(service.owner, service.record.pkey()));
        for key in lost.map(|(&key, _)| key).collect::<Vec<_>>() {
            self.remove(key);
        }
    }

    pub(crate) fn expire(&mut self, now: Moment) {
        while let Some(&(_, key)) = self.lease_ends.first().filter(|(end, _)| *end <= now) {
            self.remove(key);
        }
    }

    pub(crate) fn next_deadline(&self) -> Option<Moment> {
        self.lease_ends.first().map(|&(end, _)| end)
    }
}

//! The registry as a list of records, which is how standbys and the disk get it.
//!
//! The serialized form of [`RegistryRecord`] is stored, so a change to it needs a new version of the format.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use weft_mad::sa::{JoinState, McMemberRecord, ServiceRecord};
use weft_mad::{Gid, Guid, Moment};

use super::journal::{Journal, RecordKey};
use super::{Creator, DepartedPort, Membership, Registry, ServiceIdentity, Subscription, has_same_values};
use crate::limits::{ALIASES, DEPARTED_PORTS, GROUPS, MEMBERSHIPS, SUBSCRIPTIONS};

/// Room for the memberships of the broadcast groups, which no limit refuses.
const MAX_MEMBERSHIPS: usize = 2 * MEMBERSHIPS;

/// The present value of one key. It may hold a ServiceKey, so never log one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RegistryRecord(Record);

/// `None` means that the key has been removed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
enum Record {
    Alias {
        port: Guid,
        index: u16,
        alias: Option<Guid>,
    },
    Group {
        mgid: Gid,
        group: Option<GroupValues>,
    },
    Member {
        mgid: Gid,
        member: Guid,
        membership: Option<Membership>,
    },
    /// The record has the lease that is left, and comes with its owner.
    Service {
        identity: ServiceIdentity,
        service: Option<(Box<ServiceRecord>, Guid)>,
    },
    Subscription {
        port: Guid,
        number: u16,
        subscription: Option<Box<Subscription>>,
    },
    DepartedPort {
        guid: Guid,
        port: Option<Box<DepartedPort>>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct GroupValues {
    record: McMemberRecord,
    creator: Option<Creator>,
    is_permanent: bool,
}

/// How far a reader has followed the registry's changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RegistryCursor {
    generation: u64,
    positions: [u64; 5],
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct RegistryChanges {
    /// The records are the whole registry, and replace all earlier ones.
    pub is_whole: bool,
    pub records: Vec<RegistryRecord>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0} does not fit the other records")]
pub struct InvalidRecord(&'static str);

impl RegistryChanges {
    /// Shortens the services' leases by the time that has passed since the records were made.
    pub fn age(&mut self, seconds: u32) {
        for RegistryRecord(record) in &mut self.records {
            if let Record::Service { service, .. } = record {
                service.take_if(|(record, _)| record.lease() <= seconds && record.lease() != u32::MAX);
                for (record, _) in service.iter_mut().filter(|(record, _)| record.lease() != u32::MAX) {
                    record.set_lease(record.lease() - seconds);
                }
            }
        }
    }
}

impl Registry {
    pub(crate) fn cursor(&self) -> RegistryCursor {
        RegistryCursor { generation: self.generation, positions: self.journals().map(Journal::end) }
    }

    /// What has changed since `cursor`, or else the whole registry.
    pub(crate) fn changes_since(&self, cursor: Option<RegistryCursor>, now: Moment) -> RegistryChanges {
        let changed = cursor.filter(|cursor| cursor.generation == self.generation).and_then(|cursor| {
            let mut keys = BTreeSet::new();
            for (journal, position) in self.journals().into_iter().zip(cursor.positions) {
                keys.extend(journal.since(position)?);
            }
            Some(Vec::from_iter(keys))
        });
        let is_whole = changed.is_none();
        let keys = changed.unwrap_or_else(|| self.keys(now));
        RegistryChanges {
            is_whole,
            records: keys.into_iter().map(|key| RegistryRecord(self.record(key, now))).collect(),
        }
    }

    /// Takes another master's records. After an error the registry is of no use.
    pub(crate) fn apply(&mut self, records: &[RegistryRecord], now: Moment) -> Result<(), InvalidRecord> {
        // What is replaced goes first, since an MLID, an alias or a port's quota may have passed to another key.
        for RegistryRecord(record) in records {
            self.remove_replaced(record);
        }
        let outcome = records.iter().try_for_each(|RegistryRecord(record)| self.add(record, now));
        // The master tells the subscribers.
        self.groups.take_notices();
        outcome
    }

    fn journals(&self) -> [&Journal; 5] {
        [
            &self.aliases.journal,
            &self.groups.journal,
            &self.services.journal,
            &self.subscriptions.journal,
            &self.journal,
        ]
    }

    /// Each group comes before its members.
    fn keys(&self, now: Moment) -> Vec<RecordKey> {
        let mut keys = Vec::from_iter(self.aliases.keys());
        for group in self.groups.all() {
            keys.push(RecordKey::Group(group.record.mgid()));
            keys.extend(group.members.keys().map(|&member| RecordKey::Member(group.record.mgid(), member)));
        }
        keys.extend(self.services.all(now).map(|record| RecordKey::Service(ServiceIdentity::of(&record))));
        keys.extend(self.subscriptions.all().map(|(port, number, _)| RecordKey::Subscription(port, number)));
        keys.extend(self.departed.keys().copied().map(RecordKey::DepartedPort));
        keys
    }

    fn record(&self, key: RecordKey, now: Moment) -> Record {
        match key {
            RecordKey::Alias(port, index) => Record::Alias { port, index, alias: self.aliases.at(port, index.into()) },
            RecordKey::Group(mgid) => {
                let group = self.groups.get(mgid).map(|it| GroupValues {
                    record: it.record,
                    creator: it.creator,
                    is_permanent: it.is_permanent,
                });
                Record::Group { mgid, group }
            }
            RecordKey::Member(mgid, member) => {
                let membership = self.groups.get(mgid).and_then(|group| group.members.get(&member).copied());
                Record::Member { mgid, member, membership }
            }
            RecordKey::Service(identity) => {
                let service = self.services.get(identity, now).map(Box::new).zip(self.services.owner(identity));
                Record::Service { identity, service }
            }
            RecordKey::Subscription(port, number) => Record::Subscription {
                port,
                number,
                subscription: self.subscriptions.get((port, number)).map(Box::new),
            },
            RecordKey::DepartedPort(guid) => {
                Record::DepartedPort { guid, port: self.departed.get(&guid).cloned().map(Box::new) }
            }
        }
    }

    fn remove_replaced(&mut self, record: &Record) {
        match *record {
            Record::Alias { port, index, .. } => {
                self.aliases.at(port, index.into()).map(|alias| self.aliases.remove(alias));
            }
            // A group that keeps its MLID and values keeps its members, which are then not listed again.
            Record::Group { mgid, group } => {
                let stays = self.groups.get(mgid).zip(group).is_some_and(|(old, new)| {
                    (old.record.mlid(), old.creator) == (new.record.mlid(), new.creator)
                        && has_same_values(&old.record, &new.record)
                });
                if !stays {
                    self.groups.delete(mgid);
                }
            }
            Record::Member { mgid, member, membership: None } => {
                let ended = Membership { port: member, state: JoinState::empty(), proxy: None };
                self.groups.set_membership(mgid, member, ended);
            }
            Record::Member { .. } => {}
            Record::Service { identity, .. } => _ = self.services.remove(identity),
            Record::Subscription { port, number, .. } => self.subscriptions.remove((port, number)),
            Record::DepartedPort { guid, .. } => self.set_departed(guid, None),
        }
    }

    fn add(&mut self, record: &Record, now: Moment) -> Result<(), InvalidRecord> {
        let require = |holds: bool, what| if holds { Ok(()) } else { Err(InvalidRecord(what)) };
        match record {
            &Record::Alias { port, index, alias: Some(alias) } => {
                let is_free = self.aliases.owner(alias).is_none() && self.aliases.count() < ALIASES;
                require(is_free && (1..=u8::MAX.into()).contains(&index), "an alias GUID")?;
                self.aliases.insert(port, index.into(), alias);
            }
            &Record::Group { mgid, group: Some(GroupValues { record, creator, is_permanent }) } => {
                require(record.mgid() == mgid && record.mlid().is_multicast(), "a group")?;
                match self.groups.get(mgid) {
                    Some(group) => {
                        require(has_same_values(&group.record, &record), "a group")?;
                        self.groups.set_values(&record);
                    }
                    None => {
                        require(self.groups.mlids.can_keep(&record) && self.groups.count() < 2 * GROUPS, "a group")?;
                        self.groups.create(record, creator);
                    }
                }
                // Only the master decides when a group ends.
                self.groups.set_inherited(mgid);
                self.groups.set_permanent(mgid, is_permanent);
            }
            &Record::Member { mgid, member, membership: Some(membership) } => {
                let has_room = self.groups.membership_count() < MAX_MEMBERSHIPS;
                require(has_room && self.groups.get(mgid).is_some(), "a membership")?;
                self.groups.set_membership(mgid, member, membership);
            }
            Record::Service { identity, service: Some((record, owner)) } => {
                let is_added =
                    ServiceIdentity::of(record) == *identity && self.services.set(**record, *owner, now).is_ok();
                require(is_added, "a service")?;
            }
            &Record::Subscription { port, number, subscription: Some(ref subscription) } => {
                let is_free = self.subscriptions.get((port, number)).is_none();
                require(is_free && self.subscriptions.count() < SUBSCRIPTIONS, "a subscription")?;
                self.subscriptions.insert((port, number), **subscription);
            }
            Record::DepartedPort { guid, port: Some(port) } => {
                require(self.departed.len() < DEPARTED_PORTS && port.is_well_formed(), "a departed port")?;
                self.set_departed(*guid, Some((**port).clone()));
            }
            _ => {}
        }
        Ok(())
    }
}

//! What hosts have registered with the SA. On a standby, this is a copy of the master's registry.

mod aliases;
mod departed_port;
mod groups;
mod journal;
mod mlids;
mod notices;
mod partition_groups;
mod quota;
mod records;
mod services;
mod subscriptions;

use std::collections::BTreeMap;
use std::collections::BTreeSet;

pub(crate) use aliases::Aliases;
pub use departed_port::DepartedPort;
pub(crate) use groups::{Creator, Group, Groups, Membership, blank_group, broadcast_of, is_broadcast};
use journal::{Journal, RecordKey};
pub(crate) use mlids::Applicant;
use notices::Event;
pub(crate) use partition_groups::{PartitionGroups, has_same_values};
pub use records::{InvalidRecord, RegistryChanges, RegistryCursor, RegistryRecord};
pub(crate) use services::{ServiceIdentity, Services};
pub(crate) use subscriptions::{Subscription, Subscriptions};
use tracing::warn;
use weft_config::Settings;
use weft_mad::transport::Outgoing;
use weft_mad::{Gid, Guid, Lid, Moment, Notice, TrapNumber};
use weft_subnet::SaChanges;

use crate::limits::{DEPARTED_PORTS, REJOIN_TIME};
use crate::subnet::{EndPort, Subnet};

#[derive(Debug, Default)]
pub(crate) struct Registry {
    pub groups: Groups,
    pub partition_groups: PartitionGroups,
    pub services: Services,
    pub aliases: Aliases,
    pub subscriptions: Subscriptions,
    /// The ports that have left the subnet.
    departed: BTreeMap<Guid, DepartedPort>,
    /// The changes of `departed`.
    journal: Journal,
    /// Differs from that of every registry that this one has replaced.
    generation: u64,
    rejoining: Rejoining,
}

/// How many groups and services a registry had that the one which replaces it lacks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Dropped {
    pub groups: usize,
    pub services: usize,
}

/// The time in which hosts join the former master's groups again.
#[derive(Clone, Copy, Debug, Default)]
enum Rejoining {
    #[default]
    Over,
    /// The time begins with the next tick.
    Due,
    Until(Moment),
}

impl Registry {
    /// Replaces this registry with an empty one, and returns it.
    pub(crate) fn take(&mut self) -> Self {
        std::mem::replace(self, Self { generation: self.generation + 1, ..Self::default() })
    }

    /// A copy of the parts that [`SaChanges`] depend on. The copy logs nothing.
    pub(crate) fn copy_for_forecast(&self) -> Self {
        let mut groups = self.groups.clone();
        groups.is_forecast = true;
        Self {
            groups,
            partition_groups: self.partition_groups.clone(),
            aliases: self.aliases.clone(),
            ..Self::default()
        }
    }

    /// The port that has this GUID as its own or as an alias.
    pub(crate) fn find_port(&self, subnet: &Subnet, guid: Guid) -> Option<EndPort> {
        subnet.by_guid(guid).or_else(|| subnet.by_guid(self.aliases.owner(guid)?))
    }

    pub(crate) fn has_departed(&self, guid: Guid) -> bool {
        self.departed.contains_key(&guid)
    }

    pub(crate) fn departed_ports(&self) -> impl Iterator<Item = &DepartedPort> {
        self.departed.values()
    }

    pub(crate) fn has_changes(&self) -> bool {
        self.groups.mlids.has_changes() || self.aliases.has_changes()
    }

    pub(crate) fn take_changes(&mut self) -> SaChanges {
        let (serial, members) = self.groups.mlids.take_changes();
        SaChanges { serial, members, guid_blocks: self.aliases.take_changes() }
    }

    /// Starts a term with the registry that was copied from the former master, whose last subnet is `previous`.
    pub(crate) fn resume(&mut self, previous: &Subnet, subnet: &Subnet, settings: &Settings) {
        self.partition_groups = PartitionGroups::of(&self.groups);
        self.groups.mlids.mark_all_changed();
        self.aliases.mark_all_changed();
        self.rejoining = Rejoining::Due;
        self.update(previous, subnet, settings);
    }

    /// Whether [`Self::resume`] would leave a group with outdated values. Only hosts that join afresh get new ones.
    pub(crate) fn has_outdated_groups(&self, subnet: &Subnet, settings: &Settings) -> bool {
        PartitionGroups::would_change_values(subnet.snapshot.partitions(), settings, &self.groups)
    }

    /// Takes what a dump of the `former` registry lacks.
    pub(crate) fn succeed(&mut self, former: Self, subnet: &Subnet) {
        for (guid, port) in former.departed.into_iter().filter(|&(guid, _)| subnet.by_guid(guid).is_none()) {
            self.set_departed(guid, Some(port));
        }
        for mgid in former.groups.all().map(|group| group.record.mgid()) {
            self.groups.set_inherited(mgid);
        }
        self.rejoining = Rejoining::Due;
    }

    /// What this registry has and `other` lacks.
    pub(crate) fn missing_from(&self, other: &Self, now: Moment) -> Dropped {
        let groups =
            self.groups.all().filter(|it| !it.members.is_empty() && other.groups.get(it.record.mgid()).is_none());
        let services = self.services.all(now).filter(|it| other.services.owner(ServiceIdentity::of(it)).is_none());
        Dropped { groups: groups.count(), services: services.count() }
    }

    fn set_departed(&mut self, guid: Guid, port: Option<DepartedPort>) {
        let has_changed = match port {
            Some(port) => self.departed.insert(guid, port.clone()) != Some(port),
            None => self.departed.remove(&guid).is_some(),
        };
        if has_changed {
            self.journal.note(RecordKey::DepartedPort(guid));
        }
    }

    /// Starts a term with its first subnet. The partitions' groups keep the MLIDs that the last master gave them
    /// (`former_mlids`), or else those in the dump. `restore_dump` runs once those groups exist.
    pub(crate) fn begin(
        &mut self,
        subnet: &Subnet,
        settings: &Settings,
        former_mlids: BTreeMap<Gid, Lid>,
        mut dumped_mlids: BTreeMap<Gid, Lid>,
        restore_dump: impl FnOnce(&mut Self),
    ) {
        self.partition_groups.redefine(subnet.snapshot.partitions(), settings, &mut self.groups);
        // The last master's MLIDs are newer than the dump's.
        dumped_mlids.retain(|mgid, _| !former_mlids.contains_key(mgid));
        for mlids in [&former_mlids, &dumped_mlids] {
            self.partition_groups.inherit(mlids, subnet.highest_mlid(), &mut self.groups);
        }
        restore_dump(self);
        self.partition_groups.apply(subnet.highest_mlid(), &mut self.groups);
        self.announce_groups(subnet);
    }

    pub(crate) fn update(&mut self, previous: &Subnet, subnet: &Subnet, settings: &Settings) {
        if settings.disable_multicast {
            self.groups.delete_all();
        }
        self.note_departures(previous, subnet, settings);
        self.note_arrivals(previous, subnet);
        self.note_lost_partitions(previous, subnet);
        let limit = subnet.highest_mlid();
        if limit < previous.highest_mlid() && limit < self.groups.mlids.highest_in_use() && !self.groups.is_forecast {
            warn!(
                "A switch forwards no MLID above {:#x}, but groups have up to {:#x}",
                limit.0,
                self.groups.mlids.highest_in_use().0
            );
        }
        if self.partition_groups.redefine(subnet.snapshot.partitions(), settings, &mut self.groups) {
            self.partition_groups.apply(subnet.highest_mlid(), &mut self.groups);
        }
        self.announce_groups(subnet);
    }

    pub(crate) fn forward(&mut self, subnet: &Subnet, notices: Vec<Notice>) {
        for event in notices.into_iter().filter_map(|notice| Event::trap(subnet, notice)) {
            self.subscriptions.post(event);
        }
    }

    /// Raises the notices for the groups that have been created or deleted.
    pub(crate) fn announce_groups(&mut self, subnet: &Subnet) {
        for (number, record) in self.groups.take_notices() {
            self.subscriptions.post(Event::group(subnet, number, &record));
        }
    }

    pub(crate) fn tick(&mut self, subnet: &Subnet, settings: &Settings, now: Moment) -> Vec<Outgoing> {
        match self.rejoining {
            Rejoining::Due => self.rejoining = Rejoining::Until(now + REJOIN_TIME),
            Rejoining::Until(end) if end <= now => {
                self.rejoining = Rejoining::Over;
                self.groups.end_inheritance();
                self.announce_groups(subnet);
            }
            _ => {}
        }
        self.services.expire(now);
        self.subscriptions.due_reports(subnet, settings, now)
    }

    pub(crate) fn next_deadline(&self) -> Option<Moment> {
        let rejoining = match self.rejoining {
            Rejoining::Over => None,
            Rejoining::Due => Some(Moment::START),
            Rejoining::Until(end) => Some(end),
        };
        [self.services.next_deadline(), self.subscriptions.next_deadline(), rejoining].into_iter().flatten().min()
    }

    fn note_departures(&mut self, previous: &Subnet, subnet: &Subnet, settings: &Settings) {
        let mut stopped_vports = BTreeSet::new();
        for port in previous.changed_ports(subnet) {
            let present = subnet.by_guid(port.guid);
            if previous.is_in_service(port) && !present.is_some_and(|port| subnet.is_in_service(port)) {
                self.subscriptions.post(Event::port(previous, TrapNumber::GidOutOfService, port));
            }
            // A physical port's services stay, since their owners may never register them again. A virtual port that
            // has stopped belongs to a guest or a container that has ended.
            if present.is_none_or(|port| subnet.has_link_restarted(port)) {
                self.groups.remove_port(port.guid);
                self.aliases.remove_port(port.guid);
                if settings.drop_event_subscriptions || port.is_virtual() {
                    self.subscriptions.remove_port(port.guid);
                }
                stopped_vports.extend(port.is_virtual().then_some(port.guid));
            }
            if present.is_none() && !port.is_virtual() {
                self.set_departed(port.guid, Some(DepartedPort::new(previous.topology(), port.at)));
            }
            if let Some(&first) = self.departed.keys().next().filter(|_| self.departed.len() > DEPARTED_PORTS) {
                self.set_departed(first, None);
            }
        }
        if !stopped_vports.is_empty() {
            self.services.remove_from_partitions(|owner, _| stopped_vports.contains(&owner));
        }
    }

    /// Removes memberships and services from partitions that their ports have lost. Subscriptions stay, because what a
    /// subscriber may see is checked for each notice.
    fn note_lost_partitions(&mut self, previous: &Subnet, subnet: &Subnet) {
        // A port that has just come up may not have its P_Key table yet, so check it only once it is Armed.
        let mut changed = BTreeMap::new();
        for port in subnet.changed_ports(subnet).filter(|&port| !subnet.has_link_restarted(port)) {
            let before = previous.by_guid(port.guid).filter(|&before| !previous.has_link_restarted(before));
            if before.is_none_or(|before| previous.pkeys(before) != subnet.pkeys(port)) {
                self.groups.remove_from_partitions(port.guid, |pkey| !subnet.is_member(port, pkey));
                changed.insert(port.guid, port);
            }
        }
        if !changed.is_empty() {
            let is_lost = |owner, pkey| changed.get(&owner).is_some_and(|&port| !subnet.is_member(port, pkey));
            self.services.remove_from_partitions(is_lost);
        }
    }

    fn note_arrivals(&mut self, previous: &Subnet, subnet: &Subnet) {
        for port in subnet.changed_ports(subnet) {
            let before = previous.by_guid(port.guid);
            if before.is_none() {
                self.set_departed(port.guid, None);
                // If the new port's GUID is in use as an alias, the alias is removed.
                if let Some(owner) = self.aliases.remove(port.guid) {
                    self.groups.remove_member(owner, port.guid);
                }
            }
            if subnet.is_in_service(port) && !before.is_some_and(|port| previous.is_in_service(port)) {
                self.subscriptions.post(Event::port(subnet, TrapNumber::GidInService, port));
            }
        }
    }
}

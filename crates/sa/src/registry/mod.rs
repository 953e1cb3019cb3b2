//! What hosts have registered. It lasts as long as the term as master: hosts register again with the next one,
//! which may also start from a dump.

mod aliases;
mod departures;
mod groups;
mod notices;
mod services;
mod subscriptions;
mod tally;

use std::collections::BTreeMap;

pub use aliases::Aliases;
pub use departures::Departure;
pub use groups::{Creator, Group, Groups, Membership};
use notices::Event;
pub use services::{ServiceKey, Services};
pub use subscriptions::{Subscription, Subscriptions};
use tracing::warn;
use weft_config::Settings;
use weft_mad::transport::Outgoing;
use weft_mad::{Gid, Guid, Lid, Moment, Notice, TrapNumber};

use crate::dump::Backup;
use crate::limits::DEPARTED_PORTS;
use crate::multicast::PartitionGroups;
use crate::subnet::{EndPort, Subnet};

#[derive(Debug, Default)]
pub struct Registry {
    pub groups: Groups,
    pub partition_groups: PartitionGroups,
    pub services: Services,
    pub aliases: Aliases,
    pub subscriptions: Subscriptions,
    /// The ports that were here in this term, and are not now.
    departed: BTreeMap<Guid, Departure>,
}

impl Registry {
    /// The port that has this GUID as its own or as an alias.
    pub fn find_port(&self, subnet: &Subnet, guid: Guid) -> Option<EndPort> {
        subnet.by_guid(guid).or_else(|| subnet.by_guid(self.aliases.owner(guid)?))
    }

    pub fn has_departed(&self, guid: Guid) -> bool {
        self.departed.contains_key(&guid)
    }

    pub fn departures(&self) -> impl Iterator<Item = &Departure> {
        self.departed.values()
    }

    pub fn has_demands(&self) -> bool {
        self.groups.has_changes() || self.aliases.has_changes()
    }

    /// Whether it has changed since the last [`Self::mark_clean`].
    pub fn is_dirty(&self) -> bool {
        self.groups.is_dirty || self.services.is_dirty || self.aliases.is_dirty || self.subscriptions.is_dirty
    }

    pub fn mark_clean(&mut self) {
        (self.groups.is_dirty, self.services.is_dirty) = (false, false);
        (self.aliases.is_dirty, self.subscriptions.is_dirty) = (false, false);
    }

    /// With the first subnet of a term. `former_mlids` are those that the last master gave the partitions' groups.
    pub fn begin(
        &mut self,
        subnet: &Subnet,
        settings: &Settings,
        former_mlids: BTreeMap<Gid, Lid>,
        backup: Option<Backup>,
    ) {
        self.partition_groups.redefine(&subnet.snapshot.policy.partitions, settings, &mut self.groups);
        // What a master has said is newer than a dump.
        let dumped_mlids = backup.iter().flat_map(Backup::mlids).filter(|(mgid, _)| !former_mlids.contains_key(mgid));
        for mlids in [&former_mlids, &dumped_mlids.collect()] {
            self.partition_groups.inherit(mlids, subnet.highest_mlid(), &mut self.groups);
        }
        backup.inspect(|backup| backup.restore(self, subnet, settings));
        self.partition_groups.settle(subnet.highest_mlid(), &mut self.groups);
        self.announce_groups(subnet);
        // Even an empty registry replaces the dump of an earlier term.
        self.groups.is_dirty = true;
    }

    pub fn update(&mut self, previous: &Subnet, subnet: &Subnet, settings: &Settings) {
        if settings.disable_multicast {
            self.groups.delete_all();
        }
        self.note_departures(previous, subnet, settings);
        self.note_arrivals(previous, subnet);
        self.note_lost_partitions(previous, subnet);
        let limit = subnet.highest_mlid();
        if limit < previous.highest_mlid() && limit < self.groups.highest_mlid() {
            warn!(
                "A switch forwards no MLID above {:#x}, but groups have up to {:#x}",
                limit.0,
                self.groups.highest_mlid().0
            );
        }
        if self.partition_groups.redefine(&subnet.snapshot.policy.partitions, settings, &mut self.groups) {
            self.partition_groups.settle(subnet.highest_mlid(), &mut self.groups);
        }
        self.announce_groups(subnet);
    }

    pub fn forward(&mut self, subnet: &Subnet, notices: Vec<Notice>) {
        notices.into_iter().filter_map(|it| Event::trap(subnet, it)).for_each(|event| self.subscriptions.post(event));
    }

    /// Raises the notices for the groups that have been created or deleted.
    pub fn announce_groups(&mut self, subnet: &Subnet) {
        for (number, record) in self.groups.take_news() {
            self.subscriptions.post(Event::group(subnet, number, &record));
        }
    }

    pub fn tick(&mut self, subnet: &Subnet, settings: &Settings, now: Moment) -> Vec<Outgoing> {
        self.services.expire(now);
        self.subscriptions.due_reports(subnet, settings, now)
    }

    pub fn next_deadline(&self) -> Option<Moment> {
        self.services.next_deadline().into_iter().chain(self.subscriptions.next_deadline()).min()
    }

    fn note_departures(&mut self, previous: &Subnet, subnet: &Subnet, settings: &Settings) {
        for port in previous.changed_ports(subnet) {
            let present = subnet.by_guid(port.guid);
            if previous.is_in_service(port) && !present.is_some_and(|port| subnet.is_in_service(port)) {
                self.subscriptions.post(Event::port(previous, TrapNumber::GidOutOfService, port));
            }
            // Services stay, since their owners may never register them again.
            if present.is_none_or(|port| subnet.is_reset(port)) {
                self.groups.remove_port(port.guid);
                self.aliases.remove_port(port.guid);
                if settings.drop_event_subscriptions {
                    self.subscriptions.remove_port(port.guid);
                }
            }
            if present.is_none() {
                self.departed.insert(port.guid, Departure::new(previous.topology(), port.at));
            }
            if self.departed.len() > DEPARTED_PORTS {
                self.departed.pop_first();
            }
        }
    }

    /// Subscriptions need nothing here: what a subscriber may see is checked for each notice.
    fn note_lost_partitions(&mut self, previous: &Subnet, subnet: &Subnet) {
        // The table of a port that has just come up may not be written yet, so it is judged once it runs.
        let mut changed = BTreeMap::new();
        for port in subnet.changed_ports(subnet).filter(|&port| !subnet.is_reset(port)) {
            let before = previous.by_guid(port.guid).filter(|&before| !previous.is_reset(before));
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
                self.departed.remove(&port.guid);
                // A port's own GUID outranks another's alias.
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

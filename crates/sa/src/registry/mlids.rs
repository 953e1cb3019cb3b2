//! Chooses each group's MLID, and keeps the member ports of each MLID, which are those of all its groups.
//!
//! A group keeps its MLID for life, because its members hold that MLID. So groups begin to share while some MLIDs are
//! still free, and those are left for the groups that cannot share.

use std::collections::{BTreeMap, BTreeSet};

use weft_mad::sa::McMemberRecord;
use weft_mad::{Gid, Guid, Lid, Signature};
use weft_subnet::{ChangeSerial, GroupMember};

use super::groups::{Membership, is_broadcast};
use crate::limits::{FEW_MLIDS, MLID_SHARE_FOR_NEW_PARTITIONS, MLID_SHARE_KEPT_FREE, SOLICITED_NODE_MLIDS};

/// Who asks for an MLID.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Applicant {
    PartitionFile,
    Host { consolidates_solicited_nodes: bool },
}

/// What groups must agree on to share an MLID, so that every member may get, and can carry, the packets of all of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Class {
    partition: u16,
    mtu: u8,
    rate: u8,
}

impl Class {
    /// `None` for a broadcast group, which never shares.
    fn of(group: &McMemberRecord) -> Option<Self> {
        let class = Self { partition: group.pkey().partition(), mtu: group.mtu().0, rate: group.rate().0 };
        (!is_broadcast(group.mgid())).then_some(class)
    }
}

/// The place of an IPv6 solicited-node group (RFC 4291, section 2.7.1) in its partition's pool of MLIDs.
fn solicited_node_slot(mgid: Gid) -> Option<u8> {
    let is_solicited_node = mgid.signature() == Signature::Ipv6 && mgid.bits() << 48 >> 72 == 0x1ff;
    // The address bits are mixed, because addresses that come from GUIDs often agree in their lowest bits.
    let mixed = (mgid.bits() as u32 & 0xff_ffff).wrapping_mul(0x9e37_79b9);
    is_solicited_node.then_some(((u64::from(mixed) * u64::from(SOLICITED_NODE_MLIDS)) >> 32) as u8)
}

/// One port's memberships in the groups of one MLID.
#[derive(Clone, Copy, Debug)]
struct PortUse {
    memberships: usize,
    receiving: usize,
    /// The changes that first list the port.
    since: ChangeSerial,
}

#[derive(Clone, Debug)]
struct MlidUse {
    partition: u16,
    /// `None` if the MLID takes no further group: it has a broadcast group, or a dump gave it groups of two classes.
    class: Option<Class>,
    has_broadcast: bool,
    groups: usize,
    ports: BTreeMap<Guid, PortUse>,
}

impl MlidUse {
    fn rank(&self, mlid: Lid) -> Option<(Class, usize, Lid)> {
        Some((self.class?, self.groups + self.ports.len(), mlid))
    }
}

#[derive(Clone, Copy, Debug, Default)]
struct PartitionUse {
    mlids: usize,
    broadcast_mlids: usize,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Mlids {
    used: BTreeMap<Lid, MlidUse>,
    /// The unused MLIDs below the highest one that has been used.
    freed: BTreeSet<Lid>,
    /// The MLIDs that can take further groups, sorted by their number of groups and ports.
    shareable: BTreeSet<(Class, usize, Lid)>,
    /// The solicited-node groups, by slot.
    solicited: BTreeMap<(Class, u8, Gid), Lid>,
    partitions: BTreeMap<u16, PartitionUse>,
    changed: BTreeSet<Lid>,
    last_taken: ChangeSerial,
}

impl Mlids {
    pub(crate) fn highest_in_use(&self) -> Lid {
        self.used.keys().next_back().copied().unwrap_or_default()
    }

    pub(crate) fn is_shared(&self, mlid: Lid) -> bool {
        self.used.get(&mlid).is_some_and(|used| used.groups > 1)
    }

    /// Whether a group from an earlier term can have the MLID in its record again.
    pub(crate) fn can_keep(&self, group: &McMemberRecord) -> bool {
        self.used.get(&group.mlid()).is_none_or(|used| {
            used.partition == group.pkey().partition() && !used.has_broadcast && !is_broadcast(group.mgid())
        })
    }

    /// The MLID for a new group. A free MLID is the lowest one, so that the MFTs need few blocks.
    pub(crate) fn choose(&self, group: &McMemberRecord, applicant: Applicant, highest: Lid) -> Option<Lid> {
        let class = Class::of(group);
        if let Some(mlid) = class.and_then(|class| self.pooled(class, group.mgid(), applicant, highest)) {
            return Some(mlid);
        }
        let all = usize::from(highest.0.saturating_sub(Lid::MAX_UNICAST.0));
        let beyond = self.used.keys().rev().take_while(|&&mlid| mlid > highest).count();
        let free = all.saturating_sub(self.used.len() - beyond);
        // A partition that has only broadcast groups so far will need an MLID for its other groups.
        let promised = self.partitions.values().filter(|it| it.mlids == it.broadcast_mlids).count();
        if free <= all / MLID_SHARE_KEPT_FREE + promised
            && let Some(mlid) = class.and_then(|class| self.least_used(class, highest))
        {
            return Some(mlid);
        }
        let has_few = self.partitions.get(&group.pkey().partition()).is_none_or(|it| it.mlids < FEW_MLIDS);
        let may_take = applicant == Applicant::PartitionFile || has_few || free > all / MLID_SHARE_FOR_NEW_PARTITIONS;
        Some(self.freed.first().copied().unwrap_or(self.first_never_used())).filter(|&mlid| may_take && mlid <= highest)
    }

    /// The record's MLID must come from [`Self::choose`], or pass [`Self::can_keep`].
    pub(super) fn add_group(&mut self, group: &McMemberRecord) {
        let (mlid, class, partition) = (group.mlid(), Class::of(group), group.pkey().partition());
        if !self.used.contains_key(&mlid) {
            self.freed.extend((self.first_never_used().0..mlid.0).map(Lid));
            self.freed.remove(&mlid);
            let has_broadcast = class.is_none();
            self.used.insert(mlid, MlidUse { partition, class, has_broadcast, groups: 0, ports: BTreeMap::new() });
            let count = self.partitions.entry(partition).or_default();
            count.mlids += 1;
            count.broadcast_mlids += usize::from(has_broadcast);
        }
        self.edit(mlid, |used| {
            used.groups += 1;
            used.class.take_if(|present| Some(*present) != class);
        });
        if let Some((class, slot)) = class.zip(solicited_node_slot(group.mgid())) {
            self.solicited.insert((class, slot, group.mgid()), mlid);
        }
    }

    /// The group's memberships must have ended.
    pub(super) fn remove_group(&mut self, group: &McMemberRecord) {
        let mlid = group.mlid();
        if let Some((class, slot)) = Class::of(group).zip(solicited_node_slot(group.mgid())) {
            self.solicited.remove(&(class, slot, group.mgid()));
        }
        if self.is_shared(mlid) {
            return self.edit(mlid, |used| used.groups -= 1);
        }
        let Some(used) = self.used.remove(&mlid) else { return };
        if let Some(rank) = used.rank(mlid) {
            self.shareable.remove(&rank);
        }
        self.freed.insert(mlid);
        let count = self.partitions.entry(used.partition).or_default();
        count.mlids -= 1;
        count.broadcast_mlids -= usize::from(used.has_broadcast);
        if count.mlids == 0 {
            self.partitions.remove(&used.partition);
        }
    }

    /// Replaces one membership of a group on this MLID. The MLID counts as changed only if its tree may change.
    pub(super) fn replace_membership(&mut self, mlid: Lid, before: Option<Membership>, after: Option<Membership>) {
        let mut is_changed = false;
        let since = self.last_taken.next();
        self.edit(mlid, |MlidUse { ports, .. }| {
            let roles = |ports: &BTreeMap<Guid, PortUse>| {
                [before, after].map(|membership| Some(ports.get(&membership?.port)?.receiving > 0))
            };
            let former_roles = roles(ports);
            if let Some(after) = after {
                let port = ports.entry(after.port).or_insert(PortUse { memberships: 0, receiving: 0, since });
                port.memberships += 1;
                port.receiving += usize::from(after.state.receives());
            }
            if let Some(before) = before
                && let Some(port) = ports.get_mut(&before.port)
            {
                port.memberships -= 1;
                port.receiving -= usize::from(before.state.receives());
                if port.memberships == 0 {
                    ports.remove(&before.port);
                }
            }
            is_changed = roles(ports) != former_roles;
        });
        if is_changed {
            self.changed.insert(mlid);
        }
    }

    /// The changes that must be in the MFTs before the port can send to the MLID.
    pub(crate) fn member_since(&self, mlid: Lid, port: Guid) -> Option<ChangeSerial> {
        Some(self.used.get(&mlid)?.ports.get(&port)?.since)
    }

    /// Makes the next changes list every MLID, for a sweep that knows none.
    pub(super) fn mark_all_changed(&mut self) {
        self.changed = self.used.keys().copied().collect();
    }

    pub(crate) fn has_changes(&self) -> bool {
        !self.changed.is_empty()
    }

    pub(crate) fn take_changes(&mut self) -> (ChangeSerial, BTreeMap<Lid, Vec<GroupMember>>) {
        self.last_taken = self.last_taken.next();
        let changed = std::mem::take(&mut self.changed);
        let members_of = |mlid| {
            let ports = self.used.get(&mlid).into_iter().flat_map(|used| &used.ports);
            ports.map(|(&port_guid, port)| GroupMember { port_guid, receives: port.receiving > 0 }).collect()
        };
        (self.last_taken, changed.into_iter().map(|mlid| (mlid, members_of(mlid))).collect())
    }

    /// The MLID that a solicited-node group's slot already has.
    fn pooled(&self, class: Class, mgid: Gid, applicant: Applicant, highest: Lid) -> Option<Lid> {
        let slot = solicited_node_slot(mgid)?;
        let (first, last) = match applicant {
            Applicant::Host { consolidates_solicited_nodes: true } => (0, u8::MAX),
            _ => (slot, slot),
        };
        let groups = self.solicited.range((class, first, Gid::ZERO)..=(class, last, Gid([u8::MAX; 16])));
        let is_open = |mlid: &Lid| *mlid <= highest && self.used.get(mlid).is_some_and(|it| it.class == Some(class));
        groups.map(|(_, &mlid)| mlid).find(is_open)
    }

    fn least_used(&self, class: Class, highest: Lid) -> Option<Lid> {
        let ranks = self.shareable.range((class, 0, Lid(0))..(class, usize::MAX, Lid(0)));
        ranks.map(|&(.., mlid)| mlid).find(|&mlid| mlid <= highest)
    }

    /// Changes an MLID's use, and keeps `shareable` sorted.
    fn edit(&mut self, mlid: Lid, change: impl FnOnce(&mut MlidUse)) {
        let Some(used) = self.used.get_mut(&mlid) else { return };
        if let Some(rank) = used.rank(mlid) {
            self.shareable.remove(&rank);
        }
        change(used);
        self.shareable.extend(used.rank(mlid));
    }

    fn first_never_used(&self) -> Lid {
        Lid(Lid::MIN_MULTICAST.0 + (self.used.len() + self.freed.len()) as u16)
    }
}

#[cfg(test)]
mod tests {
    use weft_mad::sa::{JoinState, Rate};
    use weft_mad::{Mtu, PKey};

    use super::*;

    const HOST: Applicant = Applicant::Host { consolidates_solicited_nodes: false };
    /// Switches with 1,024 MLIDs.
    const HIGHEST: Lid = Lid(0xc3ff);

    fn group(partition: u16, mgid: u128) -> McMemberRecord {
        let mgid = Gid((mgid | u128::from(0x8000 | partition) << 80).to_be_bytes());
        *McMemberRecord::default().set_mgid(mgid).set_pkey(PKey(0x8000 | partition)).set_mtu(Mtu(4)).set_rate(Rate(3))
    }

    fn broadcast(partition: u16) -> McMemberRecord {
        group(partition, 0xff12_401b << 96 | 0xffff_ffff)
    }

    fn solicited(partition: u16, address: u128) -> McMemberRecord {
        group(partition, 0xff12_601b << 96 | 0x1_ff00_0000 | address)
    }

    fn other(partition: u16, number: u128) -> McMemberRecord {
        group(partition, 0xff12_401b << 96 | number)
    }

    fn create(mlids: &mut Mlids, mut group: McMemberRecord) -> Option<Lid> {
        mlids.add_group(group.set_mlid(mlids.choose(&group, HOST, HIGHEST)?));
        Some(group.mlid())
    }

    #[test]
    fn solicited_node_groups_spread_evenly_over_the_pool_whatever_the_step_between_addresses() {
        for step in [1, 2, 8, 16, 256] {
            let mut mlids = Mlids::default();
            let mut groups: BTreeMap<Lid, usize> = BTreeMap::new();
            for host in 0..3456 {
                *groups.entry(create(&mut mlids, solicited(1, host * step)).unwrap()).or_default() += 1;
            }
            assert_eq!(groups.len(), SOLICITED_NODE_MLIDS.into());
            assert!(groups.values().all(|&count| count < 250), "step {step}: {groups:?}");
        }
    }

    #[test]
    fn every_partition_gets_its_groups_and_no_mlid_serves_two_partitions_or_a_broadcast_group_and_another() {
        let mut mlids = Mlids::default();
        let mut owners = BTreeMap::new();
        let mut grant = |group: McMemberRecord| {
            let owner = (group.pkey(), is_broadcast(group.mgid()));
            assert_eq!(*owners.entry(create(&mut mlids, group).unwrap()).or_insert(owner), owner);
        };
        (1..=350).map(broadcast).for_each(&mut grant);
        (1..5000).map(|number| other(1, number)).for_each(&mut grant);
        for partition in 1..=450 {
            if partition > 350 {
                grant(broadcast(partition));
            }
            (0..40).flat_map(|host| [solicited(partition, host), other(partition, 5000 + host)]).for_each(&mut grant);
        }
    }

    #[test]
    fn groups_that_cannot_share_leave_mlids_for_a_new_partition() {
        let mut mlids = Mlids::default();
        (1..2000).for_each(|number| _ = create(&mut mlids, other(1, number)));
        let classes = (1..=5).flat_map(|mtu| (4..64).map(move |rate| (Mtu(mtu), Rate(rate))));
        let unlike = (2000..).zip(classes).map(|(number, (mtu, rate))| *other(1, number).set_mtu(mtu).set_rate(rate));
        let granted = BTreeSet::from_iter(unlike.filter_map(|group| create(&mut mlids, group)));
        assert_eq!(granted, (0xc300..0xc380).map(Lid).collect());
        assert_eq!(mlids.choose(&broadcast(1), Applicant::PartitionFile, HIGHEST), Some(Lid(0xc380)));
        assert_eq!(create(&mut mlids, other(2, 1)), Some(Lid(0xc380)));
    }

    #[test]
    fn a_port_is_listed_once_and_only_a_change_of_its_role_is_reported() {
        let mut mlids = Mlids::default();
        let mlid = create(&mut mlids, other(1, 1)).unwrap();
        let [sender, receiver] = [JoinState::SEND_ONLY_FULL_MEMBER, JoinState::FULL_MEMBER]
            .map(|state| Some(Membership { port: Guid(7), state, proxy: None }));
        for (before, after, expected) in [
            (None, sender, Some(vec![false])),
            (None, sender, None),
            (sender, receiver, Some(vec![true])),
            (sender, None, None),
            (receiver, None, Some(vec![])),
        ] {
            mlids.replace_membership(mlid, before, after);
            let members = mlids.take_changes().1.remove(&mlid);
            assert_eq!(members.map(|all| all.iter().map(|member| member.receives).collect()), expected);
        }
    }
}

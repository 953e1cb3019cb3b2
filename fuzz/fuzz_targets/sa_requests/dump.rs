//! Everything that is registered with the SA, as the SM's own port sees it with the SA_Key.

use std::collections::BTreeSet;

use weft_mad::sa::*;
use weft_mad::*;

use crate::fabric::Port;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Dump {
    pub groups: Vec<McMemberRecord>,
    pub members: Vec<McMemberRecord>,
    pub services: Vec<ServiceRecord>,
    pub guid_blocks: Vec<GuidInfoRecord>,
    pub subscriptions: Vec<InformInfoRecord>,
}

impl Dump {
    pub fn aliases(&self) -> impl Iterator<Item = (Lid, Guid)> {
        let slots = self.guid_blocks.iter().flat_map(|record| {
            let guids = record.table().guids().into_iter().skip((record.block() == 0).into());
            guids.map(|guid| (record.lid(), guid))
        });
        slots.filter(|&(_, guid)| guid != Guid(0))
    }

    /// The port that has `guid` as its port GUID or as an alias.
    pub fn holder(&self, ports: &[Port], guid: Guid) -> Option<Port> {
        let lid = self.aliases().find(|&(_, alias)| alias == guid).map(|(lid, _)| lid);
        ports.iter().copied().find(|port| lid.map_or(port.guid == guid, |lid| port.lid == lid))
    }

    /// Each MLID with each of its member ports, and whether that port receives.
    pub fn forwarding(&self, ports: &[Port]) -> BTreeSet<(Lid, Guid, bool)> {
        let entry = |member: &McMemberRecord| {
            let port = self.holder(ports, member.port_gid().guid()).expect("a member is a port or an alias");
            (member.mlid(), port.guid, member.join_state().receives())
        };
        let all: BTreeSet<(Lid, Guid, bool)> = self.members.iter().map(entry).collect();
        // A port receives on an MLID if it receives in any of that MLID's groups.
        all.iter().copied().filter(|&(mlid, port, receives)| receives || !all.contains(&(mlid, port, true))).collect()
    }

    /// Asserts that an untrusted request from `sender`, which turned `self` into `after`, changed only its own records.
    /// `named` has the groups whose MGID the SA assigned for `sender`, in which it may act as a proxy for other ports.
    pub fn assert_only_own_changes(&self, after: &Self, ports: &[Port], sender: Port, named: &[Gid]) {
        let is_foreign = |gid: Gid| self.holder(ports, gid.guid()).is_some_and(|port| port != sender);
        for member in changed(&self.members, &after.members).filter(|member| is_foreign(member.port_gid())) {
            let has_ended = after.groups.iter().all(|group| group.mgid() != member.mgid());
            let is_by_proxy = member.proxy_join() && named.contains(&member.mgid());
            assert!(is_by_proxy || has_ended && !member.join_state().sustains_group(), "{member:?}");
        }
        for service in changed(&self.services, &after.services) {
            assert!(service.gid().is_multicast() || !is_foreign(service.gid()), "{service:?}");
        }
        assert!(changed(&self.guid_blocks, &after.guid_blocks).all(|block| block.lid() == sender.lid));
        assert!(changed(&self.subscriptions, &after.subscriptions).all(|it| it.subscriber_gid().guid() == sender.guid));
    }
}

fn changed<'a, R: PartialEq>(before: &'a [R], after: &'a [R]) -> impl Iterator<Item = &'a R> {
    before.iter().filter(|record| !after.contains(record)).chain(after.iter().filter(|record| !before.contains(record)))
}

//! The sweep's last snapshot, with the indexes that queries need.

use std::fmt;
use std::sync::Arc;

use weft_fabric::{Node, PortRef, Topology};
use weft_mad::sa::Rate;
use weft_mad::{Gid, Guid, Lid, LidRange, Mtu, NodeType, PKey, PortInfo, PortState, SubnetPrefix};
use weft_sm::Snapshot;

use crate::paths::Rules;

/// A port that has an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EndPort {
    pub at: PortRef,
    pub guid: Guid,
    pub lids: LidRange,
}

impl EndPort {
    pub fn lid(self) -> Lid {
        self.lids.base()
    }
}

/// The most that a link, or a path, can carry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Capacity {
    pub mtu: Mtu,
    pub rate: Rate,
}

impl Capacity {
    #[must_use]
    pub fn within(self, other: Self) -> Self {
        Self { mtu: self.mtu.min(other.mtu), rate: self.rate.min(other.rate) }
    }
}

#[derive(Debug)]
pub struct Subnet {
    pub snapshot: Snapshot,
    pub prefix: SubnetPrefix,
    index: Arc<Index>,
    rules: Option<Arc<Rules>>,
}

#[derive(Debug)]
struct Index {
    /// In the order of their GUIDs.
    end_ports: Vec<EndPort>,
    /// Places in `end_ports`.
    by_lid: Vec<Option<u16>>,
    routers: Vec<EndPort>,
    highest_mlid: Lid,
}

impl Index {
    fn new(Snapshot { topology, misaddressed, .. }: &Snapshot) -> Self {
        let addressed = topology.end_ports().filter(|port| !misaddressed.contains(port));
        let describe = |at| Some(EndPort { at, guid: topology.port(at).guid, lids: topology.port(at).info.lids()? });
        let mut end_ports: Vec<EndPort> = addressed.filter_map(describe).collect();
        end_ports.sort_unstable_by_key(|port| port.guid);
        let mut by_lid = vec![None; end_ports.iter().map(|port| port.lids.last().index() + 1).max().unwrap_or(0)];
        for (place, port) in (0..=u16::MAX).zip(&end_ports) {
            by_lid[port.lid().index()..=port.lids.last().index()].fill(Some(place));
        }
        let table_sizes = topology.switches().map(|(_, switch)| switch.switch_info.multicast_fdb_cap());
        let smallest = table_sizes.filter(|&size| size > 0).min().unwrap_or(u16::MAX);
        let highest_mlid = Lid(Lid::MAX_UNICAST.0.saturating_add(smallest)).min(Lid::MAX_MULTICAST);
        let mut routers = end_ports.clone();
        routers.retain(|port| topology.node(port.at.node).info.node_type() == NodeType::Router);
        routers.sort_unstable_by_key(|port| port.guid.0.swap_bytes());
        Self { end_ports, by_lid, routers, highest_mlid }
    }
}

impl Subnet {
    pub fn new(snapshot: Snapshot, prefix: SubnetPrefix, previous: Option<&Self>) -> Self {
        let is_same = |it: &&Self| {
            it.snapshot.topology.is_clone_of(&snapshot.topology) && it.snapshot.misaddressed == snapshot.misaddressed
        };
        let index = previous.filter(is_same).map_or_else(|| Arc::new(Index::new(&snapshot)), |it| it.index.clone());
        let rules = match previous.filter(|it| Arc::ptr_eq(&it.snapshot.policy, &snapshot.policy)) {
            Some(previous) if is_same(&previous) => previous.rules.clone(),
            previous => {
                Rules::new(&snapshot.policy, index.end_ports.len(), previous.and_then(Self::rules)).map(Arc::new)
            }
        };
        Self { snapshot, prefix, index, rules }
    }

    pub fn has_ports_of(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.index, &other.index)
    }

    pub fn topology(&self) -> &Topology {
        &self.snapshot.topology
    }

    pub fn end_ports(&self) -> &[EndPort] {
        &self.index.end_ports
    }

    pub fn by_lid(&self, lid: Lid) -> Option<EndPort> {
        self.index.by_lid.get(lid.index())?.map(|place| self.end_ports()[usize::from(place)])
    }

    pub fn by_guid(&self, guid: Guid) -> Option<EndPort> {
        self.place_of(guid).map(|place| self.end_ports()[place])
    }

    /// Among the end ports.
    pub fn place_of(&self, guid: Guid) -> Option<usize> {
        self.end_ports().binary_search_by_key(&guid, |port| port.guid).ok()
    }

    /// In the order in which OpenSM on a little-endian host prefers them: by GUID, low byte first.
    pub fn routers(&self) -> &[EndPort] {
        &self.index.routers
    }

    /// Those of the QoS policy, if there is one.
    pub fn rules(&self) -> Option<&Rules> {
        self.rules.as_deref()
    }

    /// The end port that `port` belongs to.
    pub fn owner_of(&self, port: PortRef) -> Option<EndPort> {
        self.by_guid(self.topology().port(self.topology().end_port_of(port)).guid)
    }

    pub fn manager(&self) -> Option<EndPort> {
        self.owner_of(self.snapshot.manager)
    }

    /// The highest that every switch can forward.
    pub fn highest_mlid(&self) -> Lid {
        self.index.highest_mlid
    }

    pub fn gid(&self, guid: Guid) -> Gid {
        Gid::new(self.prefix, guid)
    }

    /// The link-local prefix holds in every subnet.
    pub fn is_local(&self, gid: Gid) -> bool {
        [self.prefix, SubnetPrefix::LINK_LOCAL].contains(&gid.prefix())
    }

    pub fn node(&self, port: EndPort) -> &Node {
        self.topology().node(port.at.node)
    }

    pub fn info(&self, port: EndPort) -> &PortInfo {
        &self.topology().port(port.at).info
    }

    pub fn name(&self, port: EndPort) -> impl fmt::Display + use<> {
        self.topology().name(port.at)
    }

    /// The end port itself, and after a switch's port 0 its external ports.
    pub fn ports_of(&self, port: EndPort) -> impl Iterator<Item = PortRef> + use<> {
        let external = self.node(port).is_switch().then(|| self.node(port).external_ports());
        [port.at].into_iter().chain(external.into_iter().flatten().map(move |number| port.at.node.port(number)))
    }

    pub fn is_in_service(&self, port: EndPort) -> bool {
        let is_active = |port: PortRef| self.topology().port(port).info.state() == PortState::Active;
        // A switch's port 0 may read Active at any time, so its cables tell.
        let mut cabled = self.ports_of(port).filter(|&port| self.topology().peer(port).is_some());
        cabled.any(is_active)
    }

    /// Its link has just come up, so whatever its host had registered is forgotten there.
    pub fn is_reset(&self, port: EndPort) -> bool {
        !self.node(port).is_switch() && self.info(port).state() < PortState::Armed
    }

    /// That of the port and of the far end of its cable.
    pub fn capacity(&self, port: PortRef) -> Capacity {
        let topology = self.topology();
        let of = |port| Capacity { mtu: topology.port(port).info.valid_mtu_cap(), rate: Rate::of(topology.rate(port)) };
        topology.peer(port).map_or(of(port), |far| of(port).within(of(far)))
    }

    /// A port without a partition table checks nothing, and sends the default key.
    pub fn pkeys(&self, port: EndPort) -> &[PKey] {
        match self.node(port).info.partition_cap() {
            0 => &[PKey::DEFAULT_FULL],
            _ => &self.topology().port(port.at).pkeys,
        }
    }

    /// As a full or a limited member.
    pub fn is_member(&self, port: EndPort, pkey: PKey) -> bool {
        self.pkeys(port).iter().any(|own| own.admits(pkey.as_full()))
    }

    /// The keys of `port` with which it can reach a port that has `others`.
    pub fn usable_pkeys(&self, port: EndPort, others: &[PKey]) -> impl Iterator<Item = PKey> {
        self.pkeys(port).iter().copied().filter(|own| others.iter().any(|&other| own.admits(other)))
    }

    pub fn can_see(&self, viewer: EndPort, port: EndPort) -> bool {
        viewer == port || self.usable_pkeys(viewer, self.pkeys(port)).next().is_some()
    }
}

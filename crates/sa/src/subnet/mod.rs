//! The sweep's last snapshot, with the indexes that queries need.

mod qos_rules;

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

pub(crate) use qos_rules::QosRules;
use weft_fabric::VirtualPort;
use weft_fabric::{Endpoint, Node, NodeId, PortRef, Topology};
use weft_mad::VPortIndex;
use weft_mad::sa::Rate;
use weft_mad::{Gid, Guid, Lid, LidRange, Mtu, NodeType, PKey, PortInfo, PortState, SubnetPrefix};
use weft_subnet::Snapshot;

/// An [`Endpoint`] that has LIDs. Its GUID identifies it, because the port `at` may carry several.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct EndPort {
    pub at: PortRef,
    pub guid: Guid,
    pub lids: LidRange,
    /// See [`Endpoint::owns_lids`].
    pub owns_lids: bool,
    index: VPortIndex,
}

impl EndPort {
    fn of(endpoint: Endpoint<'_>) -> Option<Self> {
        let (guid, index) = (endpoint.guid, endpoint.at().index);
        Some(Self { at: endpoint.port, guid, lids: endpoint.lids?, owns_lids: endpoint.owns_lids(), index })
    }

    pub(crate) fn is_virtual(self) -> bool {
        self.index != VPortIndex::PHYSICAL
    }

    pub(crate) fn lid(self) -> Lid {
        self.lids.base()
    }
}

/// The highest MTU and rate that a link or a path can carry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Capacity {
    pub mtu: Mtu,
    pub rate: Rate,
}

impl Capacity {
    #[must_use]
    pub(crate) fn within(self, other: Self) -> Self {
        Self { mtu: self.mtu.min(other.mtu), rate: self.rate.min(other.rate) }
    }
}

#[derive(Debug)]
pub(crate) struct Subnet {
    pub snapshot: Arc<Snapshot>,
    pub prefix: SubnetPrefix,
    index: Arc<Index>,
    /// The sorted GUIDs of the end ports that may have changed, arrived or left since the previous subnet.
    changed: Vec<Guid>,
    highest_mlid: Lid,
    rules: Option<Arc<QosRules>>,
}

#[derive(Debug, Default)]
struct Index {
    /// Sorted by GUID.
    end_ports: Vec<EndPort>,
    /// Indexes into `end_ports`.
    by_lid: Vec<Option<u32>>,
    routers: Vec<EndPort>,
}

/// The end ports of some nodes, sorted by GUID.
#[derive(Default, PartialEq)]
struct Listing {
    end_ports: Vec<EndPort>,
    routers: Vec<EndPort>,
}

impl Listing {
    fn new(Snapshot { topology, misaddressed, .. }: &Snapshot, nodes: &BTreeSet<NodeId>) -> Self {
        let endpoints = nodes.iter().flat_map(|&id| topology.endpoints_of(id));
        let addressed = endpoints.filter(|endpoint| !misaddressed.contains(&endpoint.port));
        let mut end_ports: Vec<EndPort> = addressed.filter_map(EndPort::of).collect();
        end_ports.sort_unstable_by_key(|port| port.guid);
        let is_router = |port: &EndPort| topology.node(port.at.node).info.node_type() == NodeType::Router;
        Self { routers: end_ports.iter().copied().filter(is_router).collect(), end_ports }
    }
}

impl Index {
    /// Replaces the ports in `old` with those in `new`. This reads no node, and so costs little more than a copy.
    fn replacing(&self, old: &Listing, new: &Listing) -> Self {
        let replace = |ports: &[EndPort], new: &[EndPort]| {
            let stays = |port: &&EndPort| old.end_ports.binary_search_by_key(&port.guid, |it| it.guid).is_err();
            let mut replaced = Vec::with_capacity(ports.len() + new.len());
            replaced.extend(ports.iter().filter(stays).chain(new).copied());
            replaced
        };
        let mut end_ports = replace(&self.end_ports, &new.end_ports);
        let mut routers = replace(&self.routers, &new.routers);
        // The stable sort only has to merge two sorted runs.
        end_ports.sort_by_key(|port| port.guid);
        routers.sort_by_key(|port| port.guid.0.swap_bytes());
        let mut by_lid = vec![None; end_ports.iter().map(|port| port.lids.last().index() + 1).max().unwrap_or(0)];
        for (place, port) in (0..).zip(&end_ports).filter(|(_, port)| port.owns_lids) {
            by_lid[port.lid().index()..=port.lids.last().index()].fill(Some(place));
        }
        Self { end_ports, by_lid, routers }
    }
}

fn changed_nodes(snapshot: &Snapshot, previous: Option<&Snapshot>) -> BTreeSet<NodeId> {
    let Some(previous) = previous else { return snapshot.topology.nodes().map(|(id, _)| id).collect() };
    let readdressed = snapshot.misaddressed.symmetric_difference(&previous.misaddressed).map(|port| port.node);
    snapshot.topology.unshared_nodes(&previous.topology).chain(readdressed).collect()
}

fn highest_mlid(topology: &Topology) -> Lid {
    let table_sizes = topology.switches().map(|(_, switch)| switch.switch_info.multicast_fdb_cap());
    let smallest = table_sizes.filter(|&size| size > 0).min().unwrap_or(u16::MAX);
    Lid(Lid::MAX_UNICAST.0.saturating_add(smallest)).min(Lid::MAX_MULTICAST)
}

impl Subnet {
    pub(crate) fn new(snapshot: Arc<Snapshot>, previous: Option<&Self>) -> Self {
        let nodes = changed_nodes(&snapshot, previous.map(|it| &*it.snapshot));
        let old = previous.map(|it| Listing::new(&it.snapshot, &nodes)).unwrap_or_default();
        let new = Listing::new(&snapshot, &nodes);
        let mut index = previous.map(|it| it.index.clone()).unwrap_or_default();
        if old != new {
            index = Arc::new(index.replacing(&old, &new));
        }
        let mut changed: Vec<Guid> = old.end_ports.iter().chain(&new.end_ports).map(|port| port.guid).collect();
        changed.sort();
        changed.dedup();
        let table_size = |topology: &Topology, id| topology.get(id).map_or(0, |it| it.switch_info.multicast_fdb_cap());
        let has_same_tables =
            |it: &&Self| nodes.iter().all(|&id| table_size(it.topology(), id) == table_size(&snapshot.topology, id));
        let unchanged = previous.filter(has_same_tables);
        let highest_mlid = unchanged.map_or_else(|| highest_mlid(&snapshot.topology), Self::highest_mlid);
        let rules = match previous.filter(|it| Arc::ptr_eq(&it.snapshot.policy, &snapshot.policy)) {
            Some(previous) if nodes.is_empty() => previous.rules.clone(),
            previous => {
                QosRules::new(&snapshot.policy, index.end_ports.len(), previous.and_then(Self::rules)).map(Arc::new)
            }
        };
        Self { prefix: snapshot.subnet_prefix, snapshot, index, changed, highest_mlid, rules }
    }

    /// This subnet's end ports that may have changed between `later` and the subnet before it.
    pub(crate) fn changed_ports(&self, later: &Self) -> impl Iterator<Item = EndPort> {
        later.changed.iter().filter_map(|&guid| self.by_guid(guid))
    }

    pub(crate) fn topology(&self) -> &Topology {
        &self.snapshot.topology
    }

    pub(crate) fn end_ports(&self) -> &[EndPort] {
        &self.index.end_ports
    }

    /// Of the endpoints that share a LID, the one that owns it.
    pub(crate) fn by_lid(&self, lid: Lid) -> Option<EndPort> {
        self.index.by_lid.get(lid.index())?.map(|place| self.end_ports()[place as usize])
    }

    pub(crate) fn by_guid(&self, guid: Guid) -> Option<EndPort> {
        self.index_of(guid).map(|place| self.end_ports()[place])
    }

    /// The port's index in [`Self::end_ports`].
    pub(crate) fn index_of(&self, guid: Guid) -> Option<usize> {
        self.end_ports().binary_search_by_key(&guid, |port| port.guid).ok()
    }

    /// The router ports, in the order in which OpenSM on a little-endian host prefers them: by GUID, low byte first.
    pub(crate) fn routers(&self) -> &[EndPort] {
        &self.index.routers
    }

    /// The rules of the QoS policy, if there is one.
    pub(crate) fn rules(&self) -> Option<&QosRules> {
        self.rules.as_deref()
    }

    /// The endpoint that the SMA of `port` has itself.
    pub(crate) fn owner_of(&self, port: PortRef) -> Option<EndPort> {
        self.by_guid(self.topology().endpoint(self.topology().end_port_of(port)).guid)
    }

    pub(crate) fn sm_port(&self) -> Option<EndPort> {
        self.owner_of(self.snapshot.sm_port)
    }

    /// The highest MLID that every switch can forward.
    pub(crate) fn highest_mlid(&self) -> Lid {
        self.highest_mlid
    }

    pub(crate) fn gid(&self, guid: Guid) -> Gid {
        Gid::new(self.prefix, guid)
    }

    /// Whether the GID has this subnet's prefix, or the link-local prefix, which is valid in every subnet.
    pub(crate) fn is_local(&self, gid: Gid) -> bool {
        [self.prefix, SubnetPrefix::LINK_LOCAL].contains(&gid.prefix())
    }

    pub(crate) fn node(&self, port: EndPort) -> &Node {
        self.topology().node(port.at.node)
    }

    pub(crate) fn info(&self, port: EndPort) -> &PortInfo {
        &self.topology().port(port.at).info
    }

    /// `None` for a physical port.
    pub(crate) fn vport(&self, port: EndPort) -> Option<&VirtualPort> {
        self.topology().port(port.at).vport(port.index).filter(|vport| vport.guid() == port.guid)
    }

    /// The LID whose routes and SLs apply to `lid`, which is one of the port's.
    pub(crate) fn routed_lid(&self, port: EndPort, lid: Lid) -> Lid {
        if port.is_virtual() { self.info(port).lid() } else { lid }
    }

    pub(crate) fn name(&self, port: EndPort) -> impl fmt::Display + use<> {
        let physical = self.topology().name(port.at);
        fmt::from_fn(move |f| match port.index {
            VPortIndex::PHYSICAL => write!(f, "{physical}"),
            index => write!(f, "virtual port {index} ({}) of {physical}", port.guid),
        })
    }

    /// The end port itself, and after a switch's port 0 its external ports.
    pub(crate) fn ports_of(&self, port: EndPort) -> impl Iterator<Item = PortRef> + use<> {
        let external = self.node(port).is_switch().then(|| self.node(port).external_ports());
        [port.at].into_iter().chain(external.into_iter().flatten().map(move |number| port.at.node.port(number)))
    }

    pub(crate) fn is_in_service(&self, port: EndPort) -> bool {
        let is_active = |port: PortRef| self.topology().port(port).info.state() == PortState::Active;
        // A switch's port 0 may read Active at any time, so look at the switch's links instead.
        let mut linked = self.ports_of(port).filter(|&port| self.topology().peer(port).is_some());
        linked.any(is_active) && self.vport(port).is_none_or(VirtualPort::is_active)
    }

    /// Whether the port's link has just come up, in which case its host has forgotten what it had registered.
    pub(crate) fn has_link_restarted(&self, port: EndPort) -> bool {
        !self.node(port).is_switch() && self.info(port).state() < PortState::Armed
            || self.vport(port).is_some_and(|vport| !vport.is_active())
    }

    /// Whether the MFT of the port's switch, if it has one, gives it the packets for this MLID.
    pub(crate) fn delivers(&self, mlid: Lid, port: EndPort) -> bool {
        let topology = self.topology();
        let egress = if self.node(port).is_switch() { Some(port.at) } else { topology.peer(port.at) };
        egress.filter(|egress| topology.node(egress.node).is_switch()).is_none_or(|egress| {
            self.snapshot.mfts.tree(mlid).ports(topology.node(egress.node).guid()).contains(egress.number)
        })
    }

    /// The lower of the capacities of the port and of its peer.
    pub(crate) fn capacity(&self, port: PortRef) -> Capacity {
        let topology = self.topology();
        let of = |port| Capacity { mtu: topology.port(port).info.valid_mtu_cap(), rate: Rate::of(topology.rate(port)) };
        topology.peer(port).map_or(of(port), |far| of(port).within(of(far)))
    }

    /// A port without a P_Key table checks nothing, and sends the default P_Key.
    pub(crate) fn pkeys(&self, port: EndPort) -> &[PKey] {
        let physical = self.topology().port(port.at);
        match self.vport(port) {
            Some(vport) => &vport.pkeys,
            None if physical.guid != port.guid => &[],
            None if self.node(port).info.partition_cap() == 0 => &[PKey::DEFAULT_FULL],
            None => &physical.pkeys,
        }
    }

    /// Whether the port is a full or a limited member of the partition.
    pub(crate) fn is_member(&self, port: EndPort, pkey: PKey) -> bool {
        self.pkeys(port).iter().any(|own| own.admits(pkey.as_full()))
    }

    /// The P_Keys with which `port` can reach a port that has `others`.
    pub(crate) fn usable_pkeys(&self, port: EndPort, others: &[PKey]) -> impl Iterator<Item = PKey> {
        self.pkeys(port).iter().copied().filter(|own| others.iter().any(|&other| own.admits(other)))
    }

    pub(crate) fn can_see(&self, viewer: EndPort, port: EndPort) -> bool {
        viewer == port || self.usable_pkeys(viewer, self.pkeys(port)).next().is_some()
    }
}

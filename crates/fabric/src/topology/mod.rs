//! Nodes, ports and the links between them.

mod endpoint;
mod guid_index;
mod label;
mod port_key;
mod slots;
#[cfg(test)]
mod tests;
mod virtual_port;

use std::sync::Arc;

pub use endpoint::{Endpoint, EndpointRef};
use guid_index::GuidIndex;
pub use label::PortLabel;
pub use port_key::PortKey;
pub use slots::Revision;
use slots::Slots;
pub use virtual_port::VirtualPort;
use weft_mad::{Guid, LinkRate, NodeDescription, NodeInfo, NodeType, PKey, PortInfo, PortNum, SwitchInfo};

/// This vendor's switches report room for P_Keys that their external ports do not have.
const IBM_EHCA_VENDOR: u32 = 0x5076;
/// How many slots of a P_Key table we use at most.
const MAX_PKEY_SLOTS: usize = 512;

/// A node's index in a [`Topology`]. The ID is valid until the node is removed, and may then be reused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct NodeId(u32);

impl NodeId {
    pub fn index(self) -> usize {
        self.0 as usize
    }

    pub fn port(self, number: PortNum) -> PortRef {
        PortRef { node: self, number }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct PortRef {
    pub node: NodeId,
    pub number: PortNum,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Port {
    /// Zero on a switch's external ports, and on HCA ports that were never reached.
    pub guid: Guid,
    pub info: PortInfo,
    /// The P_Key table, up to the last slot in use.
    pub pkeys: Arc<[PKey]>,
    /// Sorted by index. The port itself, which has index 0, is not among them.
    pub vports: Arc<[VirtualPort]>,
    peer: Option<PortRef>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Node {
    /// PortGUID and LocalPortNum are those of the port through which the node was first seen.
    pub info: NodeInfo,
    pub description: NodeDescription,
    /// The name from the node name map. Hosts never see it.
    pub mapped_name: Option<NodeDescription>,
    /// All zero unless the node is a switch.
    pub switch_info: SwitchInfo,
    /// Indexed by port number. Only a switch uses entry 0.
    ports: Vec<Port>,
}

impl Node {
    pub fn guid(&self) -> Guid {
        self.info.node_guid()
    }

    /// The name from the node name map, or else the full description.
    pub fn name(&self) -> NodeDescription {
        self.mapped_name.unwrap_or(self.description)
    }

    pub fn is_switch(&self) -> bool {
        self.info.node_type() == NodeType::Switch
    }

    /// The ports that can take a cable.
    pub fn external_ports(&self) -> impl Iterator<Item = PortNum> + use<> {
        (1..=(self.ports.len() - 1) as u8).map(PortNum)
    }

    pub fn has_port(&self, number: PortNum) -> bool {
        number.index() < self.ports.len() && (self.is_switch() || number != PortNum::MANAGEMENT)
    }
}

/// Cloning is cheap and shares the nodes. A change copies only the node that it touches, and is recorded for
/// [`Self::changed_since`].
///
/// Methods that take a [`NodeId`] or [`PortRef`] panic unless it exists, so check numbers from outside with
/// [`Node::has_port`].
#[derive(Clone, Debug, Default)]
pub struct Topology {
    slots: Slots,
    by_guid: GuidIndex,
    switches: GuidIndex,
}

impl Topology {
    /// Adds a node without links. `None` if its GUID is taken.
    pub fn add_node(&mut self, info: NodeInfo) -> Option<NodeId> {
        if self.find(info.node_guid()).is_some() {
            return None;
        }
        let ports = vec![Port::default(); usize::from(info.port_count()) + 1];
        let node = Node {
            info,
            description: NodeDescription::default(),
            mapped_name: None,
            switch_info: SwitchInfo::default(),
            ports,
        };
        let id = self.slots.insert(node);
        self.by_guid.insert(info.node_guid(), id);
        if self.node(id).is_switch() {
            self.switches.insert(info.node_guid(), id);
        }
        Some(id)
    }

    pub fn remove_node(&mut self, id: NodeId) {
        for number in self.node(id).external_ports() {
            self.disconnect(id.port(number));
        }
        let guid = self.node(id).guid();
        self.by_guid.remove(guid);
        self.switches.remove(guid);
        self.slots.remove(id);
    }

    /// Gives a node another GUID. Returns false if that is taken.
    pub fn set_guid(&mut self, id: NodeId, guid: Guid) -> bool {
        if self.find(guid).is_some() {
            return false;
        }
        let former = self.node(id).guid();
        self.node_mut(id).info.set_node_guid(guid);
        self.by_guid.remove(former);
        self.by_guid.insert(guid, id);
        if self.node(id).is_switch() {
            self.switches.remove(former);
            self.switches.insert(guid, id);
        }
        true
    }

    /// Links two ports, after removing any links that they had.
    pub fn connect(&mut self, one: PortRef, other: PortRef) {
        self.disconnect(one);
        self.disconnect(other);
        self.port_mut(one).peer = Some(other);
        self.port_mut(other).peer = Some(one);
    }

    /// Returns the former peer.
    pub fn disconnect(&mut self, port: PortRef) -> Option<PortRef> {
        let peer = self.peer(port)?;
        self.port_mut(port).peer = None;
        self.port_mut(peer).peer = None;
        Some(peer)
    }

    pub fn find(&self, node_guid: Guid) -> Option<NodeId> {
        self.by_guid.get(node_guid)
    }

    /// `None` if the node has been removed.
    pub fn get(&self, id: NodeId) -> Option<&Node> {
        self.slots.get(id)
    }

    pub fn node(&self, id: NodeId) -> &Node {
        self.slots.get(id).expect("a NodeId is not used after its node is removed")
    }

    pub fn node_mut(&mut self, id: NodeId) -> &mut Node {
        self.slots.get_mut(id).expect("a NodeId is not used after its node is removed")
    }

    pub fn port(&self, port: PortRef) -> &Port {
        &self.node(port.node).ports[port.number.index()]
    }

    pub fn port_mut(&mut self, port: PortRef) -> &mut Port {
        &mut self.node_mut(port.node).ports[port.number.index()]
    }

    /// Whether the port has an inter-switch link (ISL): a link with a switch at both ends.
    pub fn is_isl(&self, port: PortRef) -> bool {
        let is_switch = |end: PortRef| self.node(end.node).is_switch();
        is_switch(port) && self.peer(port).is_some_and(is_switch)
    }

    pub fn peer(&self, port: PortRef) -> Option<PortRef> {
        self.port(port).peer
    }

    /// Lists the node in [`Self::changed_since`] without copying it, for a change in what is kept beside the topology.
    pub fn touch(&mut self, id: NodeId) {
        self.slots.change(id);
    }

    pub fn revision(&self) -> Revision {
        self.slots.revision()
    }

    /// The nodes that may have been added, changed or removed. A change of a link changes both of its nodes.
    pub fn changed_since(&self, earlier: Revision) -> impl Iterator<Item = NodeId> {
        self.slots.changed_since(earlier)
    }

    /// Like [`Self::changed_since`], between any two topologies. This is quick if one is a clone of the other.
    pub fn unshared_nodes(&self, other: &Self) -> impl Iterator<Item = NodeId> {
        self.slots.unshared(&other.slots)
    }

    pub fn node_count(&self) -> usize {
        self.by_guid.count()
    }

    /// One more than the highest [`NodeId::index`], for arrays indexed by node.
    pub fn slot_count(&self) -> usize {
        self.slots.count()
    }

    /// All nodes, sorted by GUID, so that nothing depends on the order of discovery.
    pub fn nodes(&self) -> impl Iterator<Item = (NodeId, &Node)> {
        self.by_guid.ids().map(|id| (id, self.node(id)))
    }

    pub fn switches(&self) -> impl Iterator<Item = (NodeId, &Node)> {
        self.switches.ids().map(|id| (id, self.node(id)))
    }

    /// The node's linked ports, each with its peer.
    pub fn links_of(&self, id: NodeId) -> impl Iterator<Item = (PortRef, PortRef)> {
        let ports = self.node(id).ports.iter().enumerate();
        ports.filter_map(move |(number, port)| Some((id.port(PortNum(number as u8)), port.peer?)))
    }

    /// Every link, once from each end.
    pub fn links(&self) -> impl Iterator<Item = (PortRef, PortRef)> {
        self.by_guid.ids().flat_map(|id| self.links_of(id))
    }

    /// The port that holds the LID, keys and capabilities for `port`: port 0 on a switch, otherwise itself.
    pub fn end_port_of(&self, port: PortRef) -> PortRef {
        if self.node(port.node).is_switch() { port.node.port(PortNum::MANAGEMENT) } else { port }
    }

    /// The ports that take a LID: port 0 of each switch, and each linked port of other nodes.
    pub fn end_ports(&self) -> impl Iterator<Item = PortRef> {
        self.by_guid.ids().flat_map(|id| self.end_ports_of(id))
    }

    /// The node's end ports. Empty if the node has been removed.
    pub fn end_ports_of(&self, id: NodeId) -> impl Iterator<Item = PortRef> {
        let is_switch = self.get(id).map(Node::is_switch);
        let own = (is_switch == Some(true)).then(|| id.port(PortNum::MANAGEMENT));
        let linked = (is_switch == Some(false)).then(|| self.links_of(id).map(|(port, _)| port));
        own.into_iter().chain(linked.into_iter().flatten())
    }

    /// Finds an end port by its GUID, with a linear search.
    pub fn end_port_with(&self, guid: Guid) -> Option<PortRef> {
        self.end_ports().find(|&port| self.port(port).guid == guid)
    }

    /// The unlinked port of the same HCA that seems to have `guid`. This is a guess, because the GUID of a port in
    /// another subnet cannot be read. HCAs number their port GUIDs consecutively.
    pub fn unlinked_sibling(&self, port: PortRef, guid: Guid) -> Option<PortRef> {
        let step = [1, -1]
            .into_iter()
            .find(|&step: &i8| self.port(port).guid.0.checked_add_signed(step.into()) == Some(guid.0))?;
        let node = self.node(port.node);
        let sibling = port.node.port(PortNum(port.number.0.checked_add_signed(step)?));
        (!node.is_switch() && node.has_port(sibling.number) && self.peer(sibling).is_none()).then_some(sibling)
    }

    pub fn pkey_slots(&self, port: PortRef) -> usize {
        let node = self.node(port.node);
        let slots = match node.info.vendor_id() {
            _ if self.end_port_of(port) == port => node.info.partition_cap(),
            IBM_EHCA_VENDOR => 0,
            _ => node.switch_info.partition_enforcement_cap(),
        };
        MAX_PKEY_SLOTS.min(slots.into())
    }

    pub fn rate(&self, port: PortRef) -> LinkRate {
        self.port(port).info.rate(&self.port(self.end_port_of(port)).info)
    }
}

//! Endpoints: what hosts address, apart from the physical ports that carry the traffic.

use std::collections::BTreeSet;
use std::sync::Arc;

use weft_mad::{Guid, LidRange, Lmc, PKey, VPortIndex};

use super::Node;
use super::Port;
use super::{NodeId, PortRef, Topology, VirtualPort};

/// Something that has a GUID, LIDs and P_Keys. Its GUID identifies it, because a port may carry several.
///
/// Code that deals in addresses, paths or memberships takes endpoints. Code that deals in links takes ports.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Endpoint<'t> {
    /// The end port that carries the endpoint's traffic, and whose SMA configures it.
    pub port: PortRef,
    pub guid: Guid,
    /// `None` while the endpoint has no valid LID.
    pub lids: Option<LidRange>,
    /// The P_Key table, up to the last slot in use.
    pub pkeys: &'t [PKey],
    /// `None` for the endpoint that a port is itself.
    pub vport: Option<&'t VirtualPort>,
}

/// Where an endpoint is in one topology.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct EndpointRef {
    pub port: PortRef,
    pub index: VPortIndex,
}

impl From<PortRef> for EndpointRef {
    fn from(port: PortRef) -> Self {
        Self { port, index: VPortIndex::PHYSICAL }
    }
}

impl Endpoint<'_> {
    pub fn at(&self) -> EndpointRef {
        EndpointRef { port: self.port, index: self.vport.map_or(VPortIndex::PHYSICAL, |vport| vport.index) }
    }

    /// False for a virtual port that uses the LID of another endpoint of its port.
    pub fn owns_lids(&self) -> bool {
        self.vport.is_none_or(|vport| vport.info.needs_lid())
    }
}

impl Topology {
    /// The endpoint that an end port is itself.
    pub fn endpoint(&self, end_port: PortRef) -> Endpoint<'_> {
        let port = self.port(end_port);
        Endpoint { port: end_port, guid: port.guid, lids: port.info.lids(), pkeys: &port.pkeys, vport: None }
    }

    /// The end port's own endpoint, and then its virtual ports.
    pub fn endpoints_at(&self, end_port: PortRef) -> impl Iterator<Item = Endpoint<'_>> {
        let virtual_ports = self.port(end_port).vports.iter().map(move |vport| Endpoint {
            port: end_port,
            guid: vport.guid(),
            lids: vport.assigned_lid.and_then(|lid| LidRange::new(lid, Lmc(0))),
            pkeys: &vport.pkeys,
            vport: Some(vport),
        });
        [self.endpoint(end_port)].into_iter().chain(virtual_ports)
    }

    /// Does nothing if the port has no such virtual port.
    pub fn change_vport(&mut self, EndpointRef { port, index }: EndpointRef, change: impl FnOnce(&mut VirtualPort)) {
        if let Ok(at) = self.port(port).vports.binary_search_by_key(&index, |vport| vport.index) {
            change(&mut Arc::make_mut(&mut self.port_mut(port).vports)[at]);
        }
    }

    pub fn set_pkeys(&mut self, at: EndpointRef, pkeys: Arc<[PKey]>) {
        match at.index {
            VPortIndex::PHYSICAL => self.port_mut(at.port).pkeys = pkeys,
            _ => self.change_vport(at, |vport| vport.pkeys = pkeys),
        }
    }

    pub fn pkey_slots_of(&self, endpoint: Endpoint<'_>) -> usize {
        endpoint.vport.map_or_else(|| self.pkey_slots(endpoint.port), VirtualPort::pkey_slots)
    }

    /// The endpoints that the node's ports carry. Empty if the node has been removed.
    pub fn endpoints_of(&self, id: NodeId) -> impl Iterator<Item = Endpoint<'_>> {
        self.end_ports_of(id).flat_map(|port| self.endpoints_at(port))
    }

    /// The endpoints that have one of these GUIDs. This is a linear search, but a quicker one than any filter of
    /// [`Self::endpoints`].
    pub fn endpoints_with<'a>(&'a self, guids: &BTreeSet<Guid>) -> Vec<Endpoint<'a>> {
        let is_wanted =
            |port: &Port| guids.contains(&port.guid) || port.vports.iter().any(|it| guids.contains(&it.guid()));
        let has_wanted =
            |node: &Node| node.ports.iter().take(if node.is_switch() { 1 } else { usize::MAX }).any(is_wanted);
        let nodes = self.nodes().take_while(|_| !guids.is_empty()).filter(|(_, node)| has_wanted(node));
        nodes.flat_map(|(id, _)| self.endpoints_of(id)).filter(|it| guids.contains(&it.guid)).collect()
    }

    /// All endpoints, sorted by the GUID of their node.
    pub fn endpoints(&self) -> impl Iterator<Item = Endpoint<'_>> {
        self.by_guid.ids().flat_map(|id| self.endpoints_of(id))
    }
}

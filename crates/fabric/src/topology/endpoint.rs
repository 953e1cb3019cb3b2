//! Endpoints: what hosts address, apart from the physical ports that carry the traffic.

use weft_mad::{Guid, LidRange, PKey};

use super::{NodeId, PortRef, Topology};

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
}

impl Topology {
    /// The endpoint that an end port is itself.
    pub fn endpoint(&self, end_port: PortRef) -> Endpoint<'_> {
        let port = self.port(end_port);
        Endpoint { port: end_port, guid: port.guid, lids: port.info.lids(), pkeys: &port.pkeys }
    }

    /// The endpoints that the node's ports carry. Empty if the node has been removed.
    pub fn endpoints_of(&self, id: NodeId) -> impl Iterator<Item = Endpoint<'_>> {
        self.end_ports_of(id).map(|port| self.endpoint(port))
    }

    /// All endpoints, sorted by the GUID of their node.
    pub fn endpoints(&self) -> impl Iterator<Item = Endpoint<'_>> {
        self.by_guid.ids().flat_map(|id| self.endpoints_of(id))
    }
}

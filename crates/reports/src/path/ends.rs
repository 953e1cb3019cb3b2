//! Finds an end of a path, including a port that is down or in another subnet, and so not in the topology.

use weft_api::commands::path::{Obstacle, ObstacleKind};
use weft_api::protocol::Refusal;
use weft_fabric::VirtualPort;
use weft_fabric::{PortRef, Topology};
use weft_mad::{Gid, Guid, PortState};
use weft_sa::{DepartedPort, SubnetAdmin};
use weft_sm::sweep_query::SparePort;
use weft_subnet::Snapshot;

use crate::check::SpareLink;
use crate::naming::{Address, NameError, Named, Names};

/// Reads the HCA ports that have no link into this subnet. That costs SMPs, so it is called only when needed.
pub type ReadSparePorts<'a> = &'a dyn Fn() -> Result<Vec<SparePort>, Refusal>;

pub(super) enum PathEnd {
    Here(Gid),
    /// A GID outside this subnet, which a router may lead to.
    Foreign(Gid),
    Unusable(Obstacle),
}

pub(super) struct Locator<'a> {
    pub read_spare_ports: ReadSparePorts<'a>,
    pub subnet: &'a Snapshot,
    pub names: Names<'a>,
    pub subnet_admin: &'a SubnetAdmin,
}

impl Locator<'_> {
    pub(super) fn find(&self, text: &str) -> Result<PathEnd, Refusal> {
        if let Some(vport) = self.names.find_vport(text) {
            let is_up = vport.lids.is_some() && vport.vport.is_some_and(VirtualPort::is_active);
            let down = ObstacleKind::PortDown.because(format!("{} is not Active", self.names.endpoint(vport)));
            return Ok(if is_up { PathEnd::Here(self.gid(vport.guid)) } else { PathEnd::Unusable(down) });
        }
        if let Ok(Named::Port(port)) = self.names.find_one(text)
            && self.subnet.topology.end_port_of(port) != port
            && !self.subnet.topology.port(port).info.state().is_up()
        {
            return Ok(PathEnd::Unusable(ObstacleKind::PortDown.because(format!("{} is down", self.names.port(port)))));
        }
        let unknown = match self.names.find_end_port(text) {
            Ok(port) => return self.examine(port),
            Err(unknown @ NameError::Unknown { .. }) => unknown,
            Err(other) => return Err(other.into()),
        };
        if let Some(message) = self.explain_departure(text) {
            return Ok(PathEnd::Unusable(ObstacleKind::PortDown.because(message)));
        }
        let gid = match Address::parse(text.trim()) {
            Some(Address::Gid(gid)) if !gid.is_multicast() => gid,
            Some(Address::Guid(guid)) => self.gid(guid),
            _ => return Err(unknown.into()),
        };
        let is_local = gid == self.gid(gid.guid());
        match (self.subnet_admin.owner_of_alias(gid.guid()), self.spare_port_with(gid.guid())) {
            (Some(owner), _) if is_local => Ok(PathEnd::Here(self.gid(owner))),
            (_, Some(spare)) if is_local => self.examine(spare),
            _ if text.parse::<std::net::Ipv6Addr>().is_ok() => Ok(PathEnd::Foreign(gid)),
            _ => Err(unknown.into()),
        }
    }

    fn gid(&self, guid: Guid) -> Gid {
        Gid::new(self.subnet.topology.port(self.subnet.sm_port).info.subnet_prefix(), guid)
    }

    fn spare_port_with(&self, guid: Guid) -> Option<PortRef> {
        let topology = &self.subnet.topology;
        topology.end_ports().find_map(|port| topology.unlinked_sibling(port, guid))
    }

    pub(super) fn examine(&self, port: PortRef) -> Result<PathEnd, Refusal> {
        let topology = &self.subnet.topology;
        let name = self.names.port(port);
        let down = |message| Ok(PathEnd::Unusable(ObstacleKind::PortDown.because(message)));
        if let Some(endpoint) = topology.endpoints_of(port.node).find(|endpoint| endpoint.port == port) {
            return match self.subnet.lids_of(endpoint) {
                Some(_) => Ok(PathEnd::Here(self.gid(endpoint.guid))),
                None => down(format!("{name} has not taken its LID")),
            };
        }

        let spares = (self.read_spare_ports)()?;
        let spare =
            spares.iter().find(|it| (it.node_guid, it.number) == (topology.node(port.node).guid(), port.number));
        match spare.map(|spare| SpareLink::of(self.subnet, spare)) {
            Some(SpareLink::Down) => down(format!("{name} is down")),
            None => down(format!("{name} is not cabled to this subnet, and its HCA does not tell its state")),
            Some(link) => Ok(PathEnd::Unusable(ObstacleKind::OtherSubnet.because(format!("{name} {link}")))),
        }
    }

    fn explain_departure(&self, text: &str) -> Option<String> {
        let recalled = recall(&self.subnet.topology, &self.subnet_admin.departed_ports());
        let names = Names::new(&recalled);
        let found = names.find(text).ok()?;
        let port = recalled.end_ports().find(|&port| found.iter().any(|named| named.covers(port)))?;
        let Some(far) = recalled.peer(port) else {
            return Some(format!("{} has left the subnet", names.name(port.node)));
        };
        let egress_port = self.subnet.topology.find(recalled.node(far.node).guid()).map(|id| id.port(far.number));
        let mut left_out = self.subnet.failed_links.iter().filter(|link| link.is_left_out(&self.subnet.topology));
        let left_out = left_out.find(|link| Some(link.egress_port) == egress_port);
        let port = names.port(port);
        let far = names.port(far);
        Some(match (left_out, egress_port.map(|egress_port| self.subnet.topology.port(egress_port).info.state())) {
            (Some(link), _) => format!("{port}, behind {far}, is left out: it {}", link.cause),
            (None, Some(PortState::Down)) => format!("{port} is down; it was cabled to {far}"),
            (None, Some(_)) => format!("{port} has left the subnet; it was cabled to {far}"),
            (None, None) => format!("{port} is cut off: it was cabled to {far}, and that switch has left the subnet"),
        })
    }
}

/// The topology plus the ports that have left, each cabled where it last was.
fn recall(present: &Topology, departures: &[DepartedPort]) -> Topology {
    let mut topology = present.clone();
    let mut cables = Vec::new();
    for departure in departures {
        let Some(id) = topology.find(departure.node.node_guid()).or_else(|| topology.add_node(departure.node)) else {
            continue;
        };
        let at = id.port(departure.node.local_port());
        if topology.node(id).has_port(at.number) {
            topology.node_mut(id).description = departure.name;
            let port = topology.port_mut(at);
            port.guid = departure.node.port_guid();
            port.info = departure.info;
            cables.extend(departure.peer.map(|far| (at, far)));
        }
    }
    for (port, (far_guid, number)) in cables {
        let far = topology.find(far_guid).filter(|&id| topology.node(id).has_port(number));
        if let Some(id) = far {
            topology.connect(port, id.port(number));
        }
    }
    topology
}

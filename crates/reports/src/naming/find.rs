//! Finds what the operator has typed: a name, a host name, a GUID, a GID or a LID, each with or without `:PORT`.

use std::net::Ipv6Addr;

use weft_api::names::parse_guid;
use weft_api::protocol::{Refusal, RefusalKind};
use weft_fabric::lookup::{distance, nodes_called};
use weft_fabric::{Endpoint, NodeId, PortRef};
use weft_mad::VPortIndex;
use weft_mad::{Gid, Guid, Lid, PortNum, SubnetPrefix};
use weft_text::{listed, natural_key};

use super::Names;

/// Room for a description with every byte escaped, and a GUID. The limit bounds the search for similar names.
const LONGEST_NAME: usize = 300;
const NEAREST_LISTED: usize = 5;
const CHOICES_LISTED: usize = 10;
const GUID_DIGITS: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Named {
    Node(NodeId),
    Port(PortRef),
}

impl Named {
    pub fn node(self) -> NodeId {
        match self {
            Self::Node(node) | Self::Port(PortRef { node, .. }) => node,
        }
    }

    pub fn covers(self, port: PortRef) -> bool {
        self == Self::Node(port.node) || self == Self::Port(port)
    }
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum NameError {
    #[error("nothing in the subnet is called {text:?}; the nearest are {}", nearest.join(", "))]
    Unknown { text: String, nearest: Vec<String> },
    #[error("{text:?} may be any of {choices}")]
    Ambiguous { text: String, choices: String },
    #[error("{node} has no port {port}; its highest is {highest}")]
    NoSuchPort { node: String, port: PortNum, highest: u8 },
    #[error("a name has {LONGEST_NAME} bytes at most")]
    TooLong,
}

impl From<NameError> for Refusal {
    fn from(cause: NameError) -> Self {
        let unknown_name = if let NameError::Unknown { text, .. } = &cause { Some(text.clone()) } else { None };
        Self { unknown_name, ..RefusalKind::BadName.because(cause) }
    }
}

impl<'a> Names<'a> {
    /// Returns at least one match. A host name matches each of that host's HCAs.
    pub fn find(&self, text: &str) -> Result<Vec<Named>, NameError> {
        let text = text.trim();
        if text.len() > LONGEST_NAME {
            return Err(NameError::TooLong);
        }
        if let Some(found) = self.find_address(text) {
            return Ok(vec![found]);
        }
        if let Some(vport) = self.find_vport(text) {
            return Ok(vec![Named::Port(vport.port)]);
        }
        let (name, port) = split_port(text).unzip();
        let nodes = Vec::from_iter(name.into_iter().flat_map(|name| self.find_whole(name)).map(Named::node));
        let ports =
            nodes.iter().filter_map(|id| port.filter(|&it| self.topology.node(*id).has_port(it)).map(|it| id.port(it)));
        let mut found = Vec::from_iter(ports.map(Named::Port));
        // Try the whole text as a name only now, so that a description like `leaf1:8` cannot hide port 8 of leaf1.
        if found.is_empty() {
            found = self.find_whole(text);
        }
        match nodes.first().zip(port) {
            _ if !found.is_empty() => Ok(found),
            Some((&id, port)) => Err(NameError::NoSuchPort {
                node: self.node(id).to_string(),
                port,
                highest: self.topology.node(id).info.port_count(),
            }),
            None => Err(self.unknown(text, name.unwrap_or(text))),
        }
    }

    /// Finds a virtual port by its address, or as `NAME:PORT/INDEX`. [`Self::find`] gives its physical port.
    pub fn find_vport(&self, text: &str) -> Option<Endpoint<'a>> {
        let mut vports = self.topology.endpoints().filter(|it| it.vport.is_some());
        match Address::parse(text.trim()) {
            Some(Address::Guid(guid)) => vports.find(|it| it.guid == guid),
            Some(Address::Gid(gid)) => vports.find(|it| it.guid == gid.guid()),
            Some(Address::Lid(lid)) => vports.find(|it| it.owns_lids() && it.lids.is_some_and(|it| it.contains(lid))),
            Some(Address::Node(_)) | None => {
                let (physical, index) = split_index(text.trim())?;
                let Ok(Named::Port(port)) = self.find_one(physical) else { return None };
                self.topology.endpoints_at(port).skip(1).find(|it| it.at().index == index)
            }
        }
    }

    /// Which endpoints a name stands for: a virtual port alone, or all that some nodes or ports carry.
    pub fn find_endpoints(&self, text: &str) -> Result<impl Fn(Endpoint<'_>) -> bool + use<>, NameError> {
        let named = self.find(text)?;
        let vport = self.find_vport(text).map(|vport| vport.guid);
        Ok(move |endpoint: Endpoint<'_>| {
            vport.map_or_else(|| named.iter().any(|it| it.covers(endpoint.port)), |guid| guid == endpoint.guid)
        })
    }

    pub fn find_one(&self, text: &str) -> Result<Named, NameError> {
        self.only(text, self.find(text)?)
    }

    /// Finds an end port: port 0 of a switch, or an HCA port. An uncabled HCA port is found only by its number.
    pub fn find_end_port(&self, text: &str) -> Result<PortRef, NameError> {
        let end_ports = |named| match named {
            Named::Node(id) => self.topology.end_ports_of(id).collect(),
            Named::Port(port) => vec![self.topology.end_port_of(port)],
        };
        match self.only(text, self.find(text)?.into_iter().flat_map(end_ports).map(Named::Port).collect())? {
            Named::Port(port) => Ok(port),
            Named::Node(_) => Err(self.unknown(text, text)),
        }
    }

    fn only(&self, text: &str, found: Vec<Named>) -> Result<Named, NameError> {
        match found[..] {
            [] => return Err(self.unknown(text, text)),
            [one] => return Ok(one),
            _ => {}
        }
        let label = |&named: &Named| match named {
            Named::Node(id) => self.node(id).to_string(),
            Named::Port(port) => self.port(port).to_string(),
        };
        let mut choices: Vec<String> = found.iter().map(label).collect();
        choices.sort_by_cached_key(|choice| natural_key(choice));
        Err(NameError::Ambiguous { text: text.into(), choices: listed(&choices, CHOICES_LISTED) })
    }

    /// Addresses come before names, so that a host cannot pose as another by its description.
    fn find_whole(&self, text: &str) -> Vec<Named> {
        if let Some(found) = self.find_address(text) {
            return vec![found];
        }
        nodes_called(self.topology, text).into_iter().map(Named::Node).collect()
    }

    fn find_address(&self, text: &str) -> Option<Named> {
        let topology = self.topology;
        // An HCA's node GUID is often also the GUID of its first port.
        let port = |is_wanted: &dyn Fn(&Endpoint) -> bool| {
            let Endpoint { port, .. } = topology.endpoints().find(is_wanted)?;
            Some(if topology.node(port.node).is_switch() { Named::Node(port.node) } else { Named::Port(port) })
        };
        match Address::parse(text)? {
            Address::Node(guid) => topology.find(guid).map(Named::Node).or_else(|| port(&|it| it.guid == guid)),
            Address::Guid(guid) => port(&|it| it.guid == guid).or(topology.find(guid).map(Named::Node)),
            Address::Lid(lid) => port(&|it| it.lids.is_some_and(|lids| lids.contains(lid))),
            Address::Gid(gid) => port(&|it| {
                let prefixes = [topology.port(it.port).info.subnet_prefix(), SubnetPrefix::LINK_LOCAL];
                it.guid == gid.guid() && prefixes.contains(&gid.prefix())
            }),
        }
    }

    /// `name` is `text` without its port.
    fn unknown(&self, text: &str, name: &str) -> NameError {
        let topology = self.topology;
        let lid_of = |it: Endpoint| it.lids.map_or(Lid::UNASSIGNED, |lids| lids.base());
        let by_guid = |guid: Guid| {
            let entry = |it: Endpoint| (it.guid.0.abs_diff(guid.0), format!("{} ({})", it.guid, self.port(it.port)));
            topology.endpoints().map(entry).collect()
        };
        let mut ranked: Vec<(u64, String)> = match Address::parse(text).or(Address::parse(name)) {
            Some(Address::Node(guid) | Address::Guid(guid)) => by_guid(guid),
            Some(Address::Gid(gid)) => by_guid(gid.guid()),
            Some(Address::Lid(lid)) => {
                let entry =
                    |it| (lid_of(it).0.abs_diff(lid.0).into(), format!("{} ({})", lid_of(it), self.port(it.port)));
                topology.endpoints().map(entry).collect()
            }
            None => {
                topology.nodes().map(|(id, _)| self.node(id).to_string()).map(|it| (distance(name, &it), it)).collect()
            }
        };
        ranked.sort_by_cached_key(|(distance, name)| (*distance, natural_key(name)));
        let nearest = ranked.into_iter().take(NEAREST_LISTED).map(|(_, name)| name).collect();
        NameError::Unknown { text: text.into(), nearest }
    }
}

/// Whether a node's name could be read as an address, or as a port of another node.
pub(super) fn is_misleading(name: &str) -> bool {
    Address::parse(name).is_some() || split_port(name).is_some() || split_index(name).is_some()
}

fn split_index(text: &str) -> Option<(&str, VPortIndex)> {
    let (port, index) = text.rsplit_once('/').filter(|(port, _)| split_port(port).is_some())?;
    Some((port, VPortIndex(index.parse().ok()?)))
}

fn split_port(text: &str) -> Option<(&str, PortNum)> {
    text.rsplit_once(':').and_then(|(node, port)| Some((node, PortNum(port.parse().ok()?))))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Address {
    /// A GUID in brackets after a name. In the log, that may also be a port GUID.
    Node(Guid),
    Guid(Guid),
    Gid(Gid),
    Lid(Lid),
}

impl Address {
    pub fn parse(text: &str) -> Option<Self> {
        if let Some((_, digits)) = text.strip_suffix(')').and_then(|text| text.rsplit_once(" (0x")) {
            return parse_guid(digits).ok().map(Self::Node);
        }
        if let Ok(address) = text.parse::<Ipv6Addr>() {
            return Some(Self::Gid(Gid(address.octets())));
        }
        // Accept a GUID as sysfs prints it, with or without colons, and as the diagnostic tools do.
        let digits = text.replace(':', "");
        let is_hexadecimal = digits.len() == GUID_DIGITS || text.starts_with("0x") && digits == text;
        match parse_guid(&digits).ok().filter(|_| is_hexadecimal) {
            Some(guid) if digits.len() >= GUID_DIGITS => Some(Self::Guid(guid)),
            Some(number) => Some(u16::try_from(number.0).map_or(Self::Guid(number), |lid| Self::Lid(Lid(lid)))),
            None => text.parse().ok().map(|lid| Self::Lid(Lid(lid))),
        }
    }
}

#[cfg(test)]
mod tests {
    use weft_fabric::Topology;
    use weft_fabric::shapes::Builder;

    use super::*;

    /// Two switches with one description, a host with two HCAs, and an HCA with two ports. LIDs count from 1.
    fn fabric() -> Topology {
        let mut builder = Builder::default();
        let switches = ["Quantum", "Quantum", "MF0;core:7"].map(|name| builder.switch(name, 8));
        let hosts = ["node1.lab mlx5_0", "node1.lab mlx5_1", "node2 HCA-1", "2"].map(|name| builder.hca(name, 2));
        for (port, host) in (1..).zip(hosts) {
            builder.cable(switches[0].port(PortNum(port)), host.port(PortNum(1)));
        }
        builder.cable(switches[1].port(PortNum(1)), hosts[2].port(PortNum(2)));
        let mut topology = builder.finish();
        for (lid, port) in (1..).zip(topology.end_ports().collect::<Vec<_>>()) {
            topology.port_mut(port).info.set_lid(Lid(lid));
        }
        topology
    }

    #[test]
    fn every_printed_name_and_address_leads_back_to_its_port() {
        let topology = fabric();
        let names = Names::new(&topology);
        for port in topology.end_ports() {
            let guid = topology.port(port).guid;
            let lid = topology.port(port).info.lid();
            let gid = Gid::new(SubnetPrefix::LINK_LOCAL, guid);
            let in_sysfs =
                guid.0.to_be_bytes().chunks(2).map(|it| format!("{:02x}{:02x}", it[0], it[1])).collect::<Vec<_>>();
            let addresses = [format!("{:#x}", guid.0), in_sysfs.join(":"), format!("{lid}"), format!("{:#x}", lid.0)];
            let printed =
                [names.port(port).to_string(), topology.name(port).to_string(), guid.to_string(), gid.to_string()];
            for text in printed.iter().chain(&addresses) {
                assert_eq!(names.find_end_port(text), Ok(port), "{text}");
            }
        }
        assert_eq!(names.find_one("MF0;core:7"), names.find_one("core"));
        assert!(matches!(names.find_one("MF0;core:7:3"), Ok(Named::Port(port)) if port.number == PortNum(3)));
    }

    #[test]
    fn a_host_name_stands_for_all_its_adapters_and_cannot_hide_an_address() {
        let topology = fabric();
        let names = Names::new(&topology);
        let found = |text| Vec::from_iter(names.select(Some(text)).unwrap().into_iter().map(|id| names.name(id)));
        for text in ["node1", "NODE1", "node1.lab"] {
            assert_eq!(found(text), ["node1.lab mlx5_0", "node1.lab mlx5_1"]);
        }
        assert_eq!(found("node2.example.org"), ["node2 HCA-1"]);
        assert_eq!(topology.port(names.find_end_port("2").unwrap()).info.lid(), Lid(2));
    }

    #[test]
    fn a_description_cannot_hide_a_switchs_port() {
        let mut builder = Builder::default();
        let switch = builder.switch("MF0;leaf1:MQM8700/U1", 8);
        let host = builder.hca("leaf1:8", 1);
        builder.cable(switch.port(PortNum(1)), host.port(PortNum(1)));
        let topology = builder.finish();
        let names = Names::new(&topology);
        assert_eq!(names.find_one("leaf1:8"), Ok(Named::Port(switch.port(PortNum(8)))));
        assert_eq!(names.find_one(&names.name(host)), Ok(Named::Node(host)));
    }

    #[test]
    fn a_wrong_name_gets_the_nearest_and_an_ambiguous_one_the_choices() {
        let topology = fabric();
        let refusal = |text: &str| Names::new(&topology).find_end_port(text).unwrap_err().to_string();
        assert!(refusal("ndoe2:1").contains("called \"ndoe2:1\"; the nearest are node2 HCA-1, "));
        assert!(refusal("900").contains("the nearest are 8 (2 (0x"), "{}", refusal("900"));
        assert_eq!(refusal("node2"), "\"node2\" may be any of node2 HCA-1:1, node2 HCA-1:2");
        assert_eq!(refusal("Quantum").matches("Quantum (0x").count(), 2);
        assert_eq!(refusal("node2:3"), "node2 HCA-1 has no port 3; its highest is 2");
        assert!(refusal("").contains("nothing") && refusal(&"x".repeat(400)).contains("300 bytes"));
    }

    #[test]
    fn a_managed_switch_prints_its_short_name_which_leads_back_to_it() {
        let mut builder = Builder::default();
        let descriptions = ["MF0;leaf1:MQM8700/U1", "MF0;leaf2:MQM8700/U1", "MF0;leaf2:MQM9700/U1", "MF0;7:MQM8700/U1"];
        let switches = descriptions.map(|description| builder.switch(description, 8));
        let topology = builder.finish();
        let names = Names::new(&topology);
        let guid = |index: usize| topology.node(switches[index]).guid();

        let printed = switches.map(|id| names.node(id).to_string());
        let with_guid = |name: &str, index| format!("{name} ({})", guid(index));
        assert_eq!(printed, ["leaf1".into(), with_guid("leaf2", 1), with_guid("leaf2", 2), with_guid("7", 3)]);
        assert_eq!(printed.map(|name| names.find_one(&name).unwrap().node()), switches);
        assert_eq!(names.port(switches[0].port(PortNum(3))).to_string(), "leaf1:3");
        assert_eq!(names.node(switches[0]).node, descriptions[0]);
    }
}

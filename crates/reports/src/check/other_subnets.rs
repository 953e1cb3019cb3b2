//! Hosts that have a port here and another in a second subnet with our prefix.
//!
//! A bond over the two ports loses contact with every host whose bond has chosen the other subnet. No SM can fix that.

use std::collections::BTreeSet;
use std::fmt;

use weft_api::finding::{Finding, FindingKind};
use weft_fabric::{PortRef, Topology};
use weft_mad::{Gid, Guid, Lid, PortState, SubnetPrefix};
use weft_sm::sweep_query::{SparePort, SparePortReport};
use weft_subnet::Snapshot;
use weft_text::first_of;

use crate::naming::Names;

const HCAS_LISTED: usize = 4;

/// The state of an HCA port that has no link into this subnet. `Display` completes the sentence "the port ...".
#[derive(Clone, Copy)]
pub enum SpareLink {
    Down,
    Unmanaged,
    OtherPrefix(SubnetPrefix),
    SamePrefix {
        prefix: SubnetPrefix,
        lid: Lid,
    },
    /// The port may be behind one of this subnet's failed links.
    Unclear,
}

impl SpareLink {
    pub fn of(subnet: &Snapshot, SparePort { node_guid, info, .. }: &SparePort) -> Self {
        let topology = &subnet.topology;
        let own = &topology.port(subnet.sm_port).info;
        let names_our_lid = info.master_sm_lid() == own.lid() && info.subnet_prefix() == own.subnet_prefix();
        let is_behind_failed_link =
            subnet.failed_links.iter().any(|link| link.remote_name.is_some_and(|it| it.node_guid == *node_guid));
        match info.state() {
            state if !state.is_up() => Self::Down,
            _ if is_behind_failed_link && names_our_lid => Self::Unclear,
            PortState::Init if subnet.failed_links.is_empty() => Self::Unmanaged,
            PortState::Init => Self::Unclear,
            _ if info.subnet_prefix() != own.subnet_prefix() => Self::OtherPrefix(info.subnet_prefix()),
            _ => Self::SamePrefix { prefix: own.subnet_prefix(), lid: info.lid() },
        }
    }
}

impl fmt::Display for SpareLink {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Down => write!(f, "is down"),
            Self::Unmanaged => write!(f, "has a link to another fabric, and no SM there has made it Active"),
            Self::OtherPrefix(prefix) => write!(f, "is Active in another subnet, which has the prefix {prefix}"),
            Self::SamePrefix { prefix, lid } => write!(
                f,
                "is Active with LID {lid} in another subnet, which has the same prefix {prefix}; no path joins the two"
            ),
            Self::Unclear => write!(f, "has a link, which is in another subnet or among those that are left out"),
        }
    }
}

/// Whether any HCA has a port without a link into this subnet.
pub fn has_spare_ports(topology: &Topology) -> bool {
    let mut hcas = topology.nodes().filter(|(_, node)| !node.is_switch());
    hcas.any(|(id, node)| topology.links_of(id).count() < node.info.port_count().into())
}

pub(super) fn find(
    subnet: &Snapshot,
    names: &Names<'_>,
    SparePortReport { ports, unread }: &SparePortReport,
    unknown_gids: &[(Gid, Guid)],
) -> Vec<Finding> {
    let topology = &subnet.topology;
    let mut findings = Vec::new();
    let mut read = BTreeSet::new();

    let mut unread = Vec::from_iter(unread.iter().filter_map(|&guid| topology.find(guid)));
    if !unread.is_empty() {
        names.sort(&mut unread);
        let list = first_of(unread.iter().map(|&id| names.name(id)), unread.len(), HCAS_LISTED);
        let message = format!("the other ports of {list} were not read, since some of these HCAs do not answer");
        findings.push(FindingKind::SilentNode.warning(message, []));
    }
    for spare in ports {
        let node = topology.find(spare.node_guid).filter(|&id| topology.node(id).has_port(spare.number));
        let Some(port) = node.map(|id| id.port(spare.number)).filter(|&it| topology.peer(it).is_none()) else {
            continue;
        };
        read.insert(port);
        let link = SpareLink::of(subnet, spare);
        let kind = match link {
            SpareLink::SamePrefix { .. } => FindingKind::OtherSubnet,
            SpareLink::Unmanaged => FindingKind::PortNotActive,
            _ => continue,
        };
        findings.push(kind.warning(format!("{} {link}", names.port(port)), [names.port(port)]));
    }
    for &(gid, requester) in unknown_gids {
        let Some((sibling, requester)) = sibling_port_of(subnet, gid, &read).zip(topology.end_port_with(requester))
        else {
            continue;
        };
        let sibling = names.port(sibling);
        let requester = names.port(requester);
        let message = format!(
            "{requester} has asked for a path to {gid}, which no port here has had. Its GUID is next to that of {sibling}, \
             so it may be a second port of that host, in another subnet with the same prefix"
        );
        findings.push(FindingKind::OtherSubnet.warning(message, [sibling]));
    }
    findings
}

/// Guesses the sibling port by its GUID. Newer HCAs show each port as a node, so one cannot be read through the other.
fn sibling_port_of(subnet: &Snapshot, gid: Gid, read: &BTreeSet<PortRef>) -> Option<PortRef> {
    let topology = &subnet.topology;
    let mut hosts = topology.endpoints().filter(|it| it.vport.is_none() && !topology.node(it.port.node).is_switch());
    let sibling = hosts.find(|it| it.guid.0.abs_diff(gid.guid().0) == 1)?.port;
    topology.unlinked_sibling(sibling, gid.guid()).is_none_or(|spare| !read.contains(&spare)).then_some(sibling)
}

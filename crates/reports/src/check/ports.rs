//! Finds ports that have a link or a cable and do not work: left out, silent, not Active, or disabled.

use std::collections::{BTreeMap, BTreeSet};

use weft_api::finding::{Finding, FindingKind};
use weft_fabric::{PortRef, Topology};
use weft_mad::{Guid, PhysicalState, PortNum, PortState};
use weft_subnet::{FailedLink, FailureCause, Snapshot};
use weft_text::listed;

use super::{MOST_LISTED, grouped};
use crate::cabling::LostCables;
use crate::naming::Names;
use crate::silent::Silence;

pub(super) fn find(subnet: &Snapshot, names: &Names<'_>, lost: &LostCables) -> Vec<Finding> {
    let silent = Silence::of(subnet).faults(names).into_iter().map(|(message, ports)| {
        FindingKind::SilentNode.critical(message, ports.into_iter().map(|port| names.port(port)))
    });
    silent
        .chain(left_out(subnet, names))
        .chain(not_active(subnet, names))
        .chain(disabled(subnet, names, lost))
        .collect()
}

pub fn is_disabled(topology: &Topology, port: PortRef) -> bool {
    let is_on_switch = topology.node(port.node).is_switch() && port.number != PortNum::MANAGEMENT;
    is_on_switch
        && topology.peer(port).is_none()
        && topology.port(port).info.physical_state() == PhysicalState::Disabled
}

/// A port that had a cable has a finding of its own. The others share one.
fn disabled(subnet: &Snapshot, names: &Names<'_>, lost: &LostCables) -> Vec<Finding> {
    let topology = &subnet.topology;
    let ports = topology.switches().flat_map(|(id, node)| node.external_ports().map(move |it| id.port(it)));
    let mut findings = Vec::new();
    let mut uncabled = Vec::new();
    for port in ports.filter(|&port| is_disabled(topology, port)) {
        let name = names.port(port);
        match lost.at(name.key()).next() {
            Some((cable, far)) => {
                let message = format!("{name} is disabled, so its link to {} is down {}", far.name, cable.since_text());
                findings.push(FindingKind::DisabledPort.warning(message, [name, far.name.clone()]));
            }
            None => uncabled.push(("no link can come up, since the port is disabled".into(), port)),
        }
    }
    [findings, grouped(FindingKind::DisabledPort, names, uncabled.into_iter())].concat()
}

/// A failed switch has many failed links. They make one finding if the switch's GUID is known.
fn left_out(subnet: &Snapshot, names: &Names<'_>) -> impl Iterator<Item = Finding> {
    let mut by_node: BTreeMap<Result<Guid, PortRef>, Vec<&FailedLink>> = BTreeMap::new();
    for link in subnet.failed_links.iter().filter(|link| link.is_left_out(&subnet.topology)) {
        by_node.entry(guid_of(link).ok_or(link.egress_port)).or_default().push(link);
    }
    by_node.into_values().map(|links| {
        let FailedLink { remote_name, cause, .. } = links[0];
        let kind = match cause {
            FailureCause::NotResponding(_) | FailureCause::UnknownMKey(_) => FindingKind::SilentNode,
            FailureCause::DuplicateGuid { .. } => FindingKind::DuplicateGuid,
            _ => FindingKind::LeftOut,
        };
        let ports = Vec::from_iter(links.iter().map(|link| names.port(link.egress_port)));
        let places = listed(&ports, MOST_LISTED);
        let remote_name = remote_name.map_or("the node".into(), |it| it.to_string());
        kind.critical(format!("{remote_name} behind {places} {cause}"), ports)
    })
}

fn not_active(subnet: &Snapshot, names: &Names<'_>) -> impl Iterator<Item = Finding> {
    let topology = &subnet.topology;
    let state = |port: PortRef| topology.port(port).info.state();
    let cabled = names
        .sorted_links_where(|port, _| state(port) != PortState::Active)
        .into_iter()
        .map(|(one, other)| vec![one, other]);
    let switch_ports = topology.switches().flat_map(|(id, node)| node.external_ports().map(move |it| id.port(it)));
    let failed_links: BTreeSet<PortRef> = subnet.failed_links.iter().map(|link| link.egress_port).collect();
    let unexplored = switch_ports
        .filter(move |&port| topology.peer(port).is_none() && state(port).is_up() && !failed_links.contains(&port));
    cabled.chain(unexplored.map(|port| vec![port])).filter_map(move |ends| {
        let lowest = ends.iter().map(|&end| state(end)).min().filter(|&lowest| lowest != PortState::Active)?;
        let ends = Vec::from_iter(ends.into_iter().map(|end| names.port(end)));
        let link = Vec::from_iter(ends.iter().map(ToString::to_string)).join(" <-> ");
        Some(FindingKind::PortNotActive.warning(format!("{link} is in the state {lowest}, not Active"), ends))
    })
}

/// The GUID of the node behind the link, if known.
fn guid_of(link: &FailedLink) -> Option<Guid> {
    match &link.cause {
        FailureCause::DuplicateGuid { guid, .. } => Some(*guid),
        _ => link.remote_name.map(|it| it.node_guid),
    }
}

//! Finds the cables that have gone down, and the nodes that went with them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use weft_api::finding::{Finding, FindingKind};
use weft_api::names::short_name;
use weft_fabric::{PortKey, PortRef, Topology};
use weft_mad::{Guid, PortNum};
use weft_sm::PortFault;
use weft_subnet::Snapshot;
use weft_subnet::excluded::Drain;
use weft_text::{counted, natural_key};

use super::is_disabled;
use crate::cabling::{Cabling, End, LostCable};
use crate::events::wording::statement;

pub(super) fn find(subnet: &Snapshot, lost: &[Arc<LostCable>]) -> Vec<Finding> {
    let topology = &subnet.topology;
    let failed_links = BTreeSet::from_iter(subnet.failed_links.iter().map(|link| link.egress_port));
    let ports = |cable: &LostCable| cable.link.ends.each_ref().map(|end| port(topology, end)).into_iter().flatten();
    let has_failed = |cable: &LostCable| ports(cable).any(|port| failed_links.contains(&port));
    // A failed link and a disabled port have findings of their own, and a drained cable is expected to go away.
    let is_explained = |cable: &LostCable| {
        has_failed(cable) || is_drained(subnet, cable) || ports(cable).any(|port| is_disabled(topology, port))
    };
    let mut lost = Vec::from_iter(lost.iter().map(|cable| &**cable));
    lost.retain(|cable| !is_explained(cable) || missing_switches(subnet, cable).next().is_some());
    lost.sort_by_cached_key(|cable| natural_key(&cable.link.ends[0].name.to_string()));

    let mut by_switch: BTreeMap<Guid, Vec<&LostCable>> = BTreeMap::new();
    for &cable in &lost {
        for switch in missing_switches(subnet, cable) {
            by_switch.entry(switch).or_default().push(cable);
        }
    }
    let parts = std::iter::from_fn(|| take_part(subnet, &mut by_switch));
    let mut findings = Vec::from_iter(parts.filter_map(|cables| of_switches(subnet, &cables, has_failed)));
    let others = lost.into_iter().filter(|cable| missing_switches(subnet, cable).next().is_none());
    findings.extend(others.map(|cable| {
        let [one, other] = cable.link.ends.clone().map(|end| end.name);
        let since = cable.since_text();
        let (kind, message) = match topology.find(one.node_guid.0) {
            None => (
                FindingKind::MissingNode,
                format!("{} is missing {since}, with its cable to {other}", short_name(&one.node)),
            ),
            Some(_) => (FindingKind::MissingCable, format!("{one} <-> {other} is missing {since}")),
        };
        kind.warning(message, [one, other])
    }));
    findings
}

/// The finding of an SM whose own port leads nowhere, and which therefore has no snapshot.
pub fn of_own_port(cabling: &Cabling, own: Option<PortKey>, fault: PortFault) -> Finding {
    let topology = cabling.topology();
    let near = own.and_then(|own| own.find(topology));
    let far = near.and_then(|near| topology.peer(near));
    let names = cabling.names();
    let ports = near.into_iter().chain(far).map(|port| names.port(port));
    let (kind, consequence) = match far {
        _ if fault != PortFault::Down => (FindingKind::SilentNode, "so nothing can be checked".into()),
        Some(far) if topology.node(far.node).is_switch() => {
            (FindingKind::MissingCable, format!("so its cable to {} is missing", names.port(far)))
        }
        Some(far) => (FindingKind::MissingNode, format!("so {} is missing", names.node(far.node))),
        None => (FindingKind::MissingCable, "so nothing can be checked".into()),
    };
    kind.critical(format!("the SM's own port {fault}, {consequence}"), ports)
}

/// Removes and returns the cables of one group of missing switches that were connected to each other.
fn take_part<'a>(subnet: &Snapshot, by_switch: &mut BTreeMap<Guid, Vec<&'a LostCable>>) -> Option<Vec<&'a LostCable>> {
    let mut cables = by_switch.pop_first()?.1;
    let mut followed = 0;
    while let Some(&cable) = cables.get(followed) {
        cables.extend(missing_switches(subnet, cable).filter_map(|switch| by_switch.remove(&switch)).flatten());
        followed += 1;
    }
    Some(cables)
}

/// One finding for a group of missing switches. `None` if only failed links lead to the group.
fn of_switches(subnet: &Snapshot, cables: &[&LostCable], has_failed: impl Fn(&LostCable) -> bool) -> Option<Finding> {
    let topology = &subnet.topology;
    let is_outside = |end: &End| port(topology, end).is_some() || is_drained_switch(subnet, end.name.node_guid.0);
    let mut outer = Vec::from_iter(cables.iter().filter(|it| it.link.ends.iter().any(is_outside)));
    let noun = if outer.is_empty() { "cable" } else { "outer cable" };
    // New nodes may have taken all the ports that led to the group.
    if outer.is_empty() {
        outer.extend(cables);
    }
    outer.retain(|cable| !has_failed(cable));
    let last = outer.iter().max_by_key(|cable| cable.since)?;
    let gone = |is_switch: bool| {
        let ends = cables.iter().flat_map(|cable| &cable.link.ends);
        let ends = ends.filter(|end| end.is_switch == is_switch && !is_outside(end));
        Vec::from_iter(
            BTreeMap::from_iter(ends.map(|end| (natural_key(&end.name.node), short_name(&end.name.node))))
                .into_values(),
        )
    };
    let switches = gone(true);
    let hosts = gone(false).len();
    let message = format!(
        "{}, with {} and {} such as {}",
        statement("switch", &switches, switches.len(), &format!("missing {}", last.since_text())),
        counted(hosts, "HCA"),
        counted(outer.len(), noun),
        outer[0].link.cable(None),
    );
    let ports = outer.iter().flat_map(|cable| &cable.link.ends).map(|end| end.name.clone());
    Some(FindingKind::MissingNode.critical(message, ports))
}

fn is_drained(subnet: &Snapshot, cable: &LostCable) -> bool {
    let mut drained = subnet.excluded_links.drains.values().flat_map(Drain::ends).map(|end| end.key);
    drained.any(|PortKey { guid: switch, number: port }| {
        let is_there = |End { name, .. }: &End| {
            name.node_guid.0 == switch && [PortNum::MANAGEMENT, PortNum(name.port)].contains(&port)
        };
        cable.link.ends.iter().any(is_there)
    })
}

fn is_drained_switch(subnet: &Snapshot, guid: Guid) -> bool {
    subnet.excluded_links.drains.contains_key(&PortKey { guid, number: PortNum::MANAGEMENT })
}

/// A drained switch is expected to go away, and does not count.
fn missing_switches(subnet: &Snapshot, cable: &LostCable) -> impl Iterator<Item = Guid> {
    let switches = cable.link.ends.iter().filter(|end| end.is_switch).map(|end| end.name.node_guid.0);
    switches.filter(|&switch| subnet.topology.find(switch).is_none() && !is_drained_switch(subnet, switch))
}

fn port(topology: &Topology, End { name, .. }: &End) -> Option<PortRef> {
    let id = topology.find(name.node_guid.0)?;
    let number = PortNum(name.port);
    topology.node(id).has_port(number).then(|| id.port(number))
}

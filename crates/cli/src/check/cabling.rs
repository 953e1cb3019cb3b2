//! How the cabling differs from a saved topology.

use std::collections::{BTreeMap, BTreeSet};

use weft_api::finding::{Finding, FindingKind};
use weft_fabric::{Node, NodeId, PortRef, Topology};
use weft_reports::naming::Names;

/// A property by which a saved node is matched with a live one.
type Key<'a> = &'a dyn Fn(&Node) -> Vec<u8>;

/// Adds to the daemon's `findings`. A node that is missing or new is one finding, whatever its cables.
pub(super) fn compare(expected: &Topology, found: &Topology, findings: &mut Vec<Finding>) {
    let saved = Names::new(expected);
    let live = Names::new(found);
    let counterparts = match_nodes(expected, found);
    let matched: BTreeSet<NodeId> = counterparts.values().copied().collect();
    let counterpart = |port: PortRef| counterparts.get(&port.node).map(|id| id.port(port.number));
    let peer = |port: PortRef| found.node(port.node).has_port(port.number).then(|| found.peer(port)).flatten();

    let missing = saved.sorted_nodes().into_iter().filter(|id| !counterparts.contains_key(id));
    findings.extend(missing.map(|id| {
        let node = saved.node(id);
        let place = place(&saved, id);
        let report = if expected.node(id).is_switch() { FindingKind::critical } else { FindingKind::warning };
        let ports = expected.links_of(id).filter_map(|(_, far)| counterpart(far)).map(|port| live.port(port));
        report(FindingKind::MissingNode, format!("{node} is missing{place}"), Vec::from_iter(ports))
    }));
    let new = live.sorted_nodes().into_iter().filter(|id| !matched.contains(id));
    findings.extend(new.map(|id| {
        let message = format!("{} is not in the file{}", live.node(id), place(&live, id));
        FindingKind::UnexpectedNode.warning(message, found.links_of(id).map(|(port, _)| live.port(port)))
    }));

    let mut explained = BTreeSet::new();
    for (one, other) in saved.sorted_links() {
        let Some((near, far)) = counterpart(one).zip(counterpart(other)) else { continue };
        let ends = [near, far].map(|end| live.port(end));
        let saved_rate = expected.rate(one);
        let cable = format!("{} <-> {}", ends[0], ends[1]);
        let moved = [(near, far), (far, near)].into_iter().find_map(|(end, wanted)| Some((end, peer(end)?, wanted)));
        explained.extend(moved.iter().flat_map(|&(end, actual, _)| [end, actual]));
        findings.extend(match moved {
            None => Some(FindingKind::MissingCable.warning(format!("{cable} is missing"), ends)),
            Some((end, actual, wanted)) if actual != wanted => {
                let [end, actual, wanted] = [end, actual, wanted].map(|port| live.port(port));
                let message = format!("{end} leads to {actual}, and should lead to {wanted}");
                Some(FindingKind::WrongCable.warning(message, [end, actual]))
            }
            Some(_) if found.rate(near).megabits() >= saved_rate.megabits() => None,
            Some(_) if findings.iter().any(|known| is_rate(known.kind) && known.ports.contains(&ends[0])) => None,
            Some(_) => {
                let message = format!("{cable} runs at {}, and the file has {saved_rate}", found.rate(near));
                Some(FindingKind::SlowLink.warning(message, ends))
            }
        });
    }
    let is_unexpected = |&(one, other): &(PortRef, PortRef)| {
        !explained.contains(&one) && matched.contains(&one.node) && matched.contains(&other.node)
    };
    findings.extend(live.sorted_links().into_iter().filter(is_unexpected).map(|(one, other)| {
        let ends = [one, other].map(|end| live.port(end));
        FindingKind::UnexpectedCable.warning(format!("{} <-> {} is not in the file", ends[0], ends[1]), ends)
    }));
}

fn is_rate(kind: FindingKind) -> bool {
    matches!(kind, FindingKind::SlowLink | FindingKind::NarrowLink)
}

fn place(names: &Names<'_>, id: NodeId) -> String {
    match (names.topology.links_of(id).next(), names.topology.links_of(id).count()) {
        (Some((_, far)), 1) => format!(", with its cable to {}", names.port(far)),
        (Some((_, far)), count) => format!(", with its {count} cables, such as that to {}", names.port(far)),
        (None, _) => String::new(),
    }
}

/// Pairs saved nodes with live ones. A replaced HCA keeps only its description, a booting host only its GUID, and a
/// hand-written file may have no GUIDs at all.
fn match_nodes(expected: &Topology, found: &Topology) -> BTreeMap<NodeId, NodeId> {
    let guid = |node: &Node| node.guid().0.to_be_bytes().to_vec();
    let description = |node: &Node| node.description.bytes().to_vec();
    let keys: [Key; 3] = [&|node| [guid(node), description(node)].concat(), &description, &guid];
    let mut counterparts = BTreeMap::new();
    let mut taken = BTreeSet::new();
    for key in keys {
        let mut name_counts: BTreeMap<_, (Vec<NodeId>, Vec<NodeId>)> = BTreeMap::new();
        for (id, node) in expected.nodes().filter(|(id, _)| !counterparts.contains_key(id)) {
            name_counts.entry((node.is_switch(), key(node))).or_default().0.push(id);
        }
        for (id, node) in found.nodes().filter(|(id, _)| !taken.contains(id)) {
            name_counts.entry((node.is_switch(), key(node))).or_default().1.push(id);
        }
        for (saved, live) in name_counts.into_values() {
            if let (&[saved], &[live]) = (&saved[..], &live[..]) {
                counterparts.insert(saved, live);
                taken.insert(live);
            }
        }
    }
    counterparts
}

//! Links that are narrower or slower than they should be.

use std::collections::BTreeMap;

use weft_api::finding::{Finding, FindingKind};
use weft_fabric::{PortRef, Topology};
use weft_mad::{LinkRate, LinkSpeed, LinkWidth};

use crate::naming::Names;

/// A link is judged by what its ends have enabled, and by its like on the same switches. Hosts of several generations
/// share a switch by design, so a host's link is compared only if it is 1x, or if a file gave no more than its rate.
pub fn of_links(names: &Names<'_>) -> Vec<Finding> {
    let topology = names.topology;
    let usual = Usual::new(topology);
    let links = names
        .sorted_links()
        .into_iter()
        .filter(|&(one, other)| [one, other].iter().all(|&end| topology.rate(end).width.lanes().is_some()));
    let findings = links.filter_map(|(one, other)| {
        let rate = topology.rate(one);
        let is_better = |better: &LinkRate| better.megabits() > rate.megabits();
        let enabled = best_enabled(topology, one, other);
        let is_compared = is_trunk(topology, one) || enabled.is_none() || rate.width == LinkWidth::X1;
        let (better, reason) = match (enabled.filter(is_better), usual.at_both(one, other).filter(is_better)) {
            (Some(better), _) => (better, "both ends have enabled"),
            (None, Some(better)) if is_compared => (better, "most links beside it run at"),
            _ => return None,
        };
        let is_narrow = rate.width.lanes() < better.width.lanes();
        let kind = if is_narrow { FindingKind::NarrowLink } else { FindingKind::SlowLink };
        let ends = [one, other].map(|end| names.port(end));
        Some(kind.warning(format!("{} <-> {} runs at {rate}, and {reason} {better}", ends[0], ends[1]), ends))
    });
    findings.collect()
}

fn is_trunk(topology: &Topology, port: PortRef) -> bool {
    [Some(port), topology.peer(port)].iter().flatten().all(|end| topology.node(end.node).is_switch())
}

fn best_enabled(topology: &Topology, one: PortRef, other: PortRef) -> Option<LinkRate> {
    let info = |port| &topology.port(port).info;
    let speeds = |port| info(port).enabled_speeds(info(topology.end_port_of(port)));
    let lanes = best_of(info(one).enabled_lane_counts(), &info(other).enabled_lane_counts())?;
    let width = LinkWidth::ALL.into_iter().find(|width| width.lanes() == Some(lanes))?;
    Some(LinkRate { width, speed: best_of(speeds(one), &speeds(other))? })
}

fn best_of<T: Ord>(one: Vec<T>, other: &[T]) -> Option<T> {
    one.into_iter().filter(|value| other.contains(value)).max()
}

/// The rate of at least half of a switch's trunks, and that of at least half of its hosts' links.
struct Usual<'a> {
    topology: &'a Topology,
    /// By the switch's index, and whether it is for trunks.
    rates: BTreeMap<(usize, bool), LinkRate>,
}

impl<'a> Usual<'a> {
    fn new(topology: &'a Topology) -> Self {
        let mut rates = BTreeMap::new();
        for ((id, _), of_trunks) in topology.switches().flat_map(|switch| [(switch, false), (switch, true)]) {
            let ports = topology.links_of(id).map(|(port, _)| port).filter(|&it| is_trunk(topology, it) == of_trunks);
            let mut found: Vec<LinkRate> = ports.map(|port| topology.rate(port)).collect();
            found.sort_by_key(|rate| -> (u32, LinkSpeed) { (rate.megabits(), rate.speed) });
            rates.extend(found.get(found.len() / 2).map(|&median| ((id.index(), of_trunks), median)));
        }
        Self { topology, rates }
    }

    /// The lower of the two, so that the trunks of an older switch are no fault.
    fn at_both(&self, one: PortRef, other: PortRef) -> Option<LinkRate> {
        let of_trunks = is_trunk(self.topology, one);
        let rates = [one, other].into_iter().filter_map(|end| self.rates.get(&(end.node.index(), of_trunks)));
        rates.copied().min_by_key(|rate| rate.megabits())
    }
}

//! Links that are narrower or slower than they should be.

use std::collections::BTreeMap;

use weft_api::finding::{Finding, FindingKind};
use weft_fabric::{PortRef, Topology};
use weft_mad::{LinkRate, LinkSpeed, LinkWidth};

use crate::naming::Names;

/// Compares each link with what its ends have enabled, and with similar links on the same switches. HCAs of several
/// generations may share a switch, so an HCA's link is compared with others only if it is 1x, or if its enabled rates
/// are unknown, as in a topology file. The link that has lost the largest share of its rate comes first.
pub(crate) fn of_links(names: &Names<'_>) -> Vec<Finding> {
    let topology = names.topology;
    let medians = MedianRates::new(topology);
    let expectation = |one: PortRef, other: PortRef| {
        let rate = topology.rate(one);
        rate.width.lanes().and(topology.rate(other).width.lanes())?;
        let is_better = |better: &LinkRate| better.megabits() > rate.megabits();
        let enabled = best_enabled(topology, one, other);
        let is_compared = topology.is_isl(one) || enabled.is_none() || rate.width == LinkWidth::X1;
        match (enabled.filter(is_better), medians.at_both(one, other).filter(is_better)) {
            (Some(better), _) => Some((rate, better, "both ends have enabled")),
            (None, Some(better)) if is_compared => Some((rate, better, "most links beside it run at")),
            _ => None,
        }
    };
    let links = names.sorted_links_where(|one, other| expectation(one, other).is_some()).into_iter();
    let mut faults = Vec::from_iter(links.filter_map(|(one, other)| Some(([one, other], expectation(one, other)?))));
    faults.sort_by_key(|(_, (rate, better, _))| 1000 * u64::from(rate.megabits()) / u64::from(better.megabits()));
    let findings = faults.into_iter().map(|(ends, (rate, better, reason))| {
        let is_narrow = rate.width.lanes() < better.width.lanes();
        let kind = if is_narrow { FindingKind::NarrowLink } else { FindingKind::SlowLink };
        let ends = ends.map(|end| names.port(end));
        kind.warning(format!("{} <-> {} runs at {rate}, and {reason} {better}", ends[0], ends[1]), ends)
    });
    findings.collect()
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

/// The median rate of each switch's ISLs, and of its links to HCAs.
struct MedianRates<'a> {
    topology: &'a Topology,
    /// The key is the switch's index, and whether the rate is that of its ISLs.
    rates: BTreeMap<(usize, bool), LinkRate>,
}

impl<'a> MedianRates<'a> {
    fn new(topology: &'a Topology) -> Self {
        let mut rates = BTreeMap::new();
        for ((id, _), of_isls) in topology.switches().flat_map(|switch| [(switch, false), (switch, true)]) {
            let ports = topology.links_of(id).map(|(port, _)| port).filter(|&it| topology.is_isl(it) == of_isls);
            let mut found: Vec<LinkRate> = ports.map(|port| topology.rate(port)).collect();
            found.sort_by_key(|rate| -> (u32, LinkSpeed) { (rate.megabits(), rate.speed) });
            rates.extend(found.get(found.len() / 2).map(|&median| ((id.index(), of_isls), median)));
        }
        Self { topology, rates }
    }

    /// The lower of the two ends' medians, so that an ISL to an older switch is no fault.
    fn at_both(&self, one: PortRef, other: PortRef) -> Option<LinkRate> {
        let of_isls = self.topology.is_isl(one);
        let rates = [one, other].into_iter().filter_map(|end| self.rates.get(&(end.node.index(), of_isls)));
        rates.copied().min_by_key(|rate| rate.megabits())
    }
}

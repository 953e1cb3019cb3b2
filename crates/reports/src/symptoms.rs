//! The links whose counters are above their thresholds, for `weft check`, for events and for automatic drains.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use weft_api::names::PortName;
use weft_fabric::{PortKey, PortRef};
use weft_mad::pm::Counter;
use weft_perfmgr::{CounterReport, Excess, Symptom};
use weft_subnet::Snapshot;

use super::naming::Names;

pub(crate) struct AffectedLink {
    pub symptom: Symptom,
    /// The end with the worst excess comes first.
    pub ends: [PortName; 2],
    /// Such as `S1:2 counted SymbolErrorCounter +600 in the last hour (limit 72)`.
    counts: String,
    severity: u64,
}

impl AffectedLink {
    /// Lists each link once for each of its symptoms, the worst first.
    pub(crate) fn all(report: &CounterReport, names: &Names<'_>) -> Vec<Self> {
        let mut affected = BTreeSet::new();
        for (&key, health) in &report.health {
            let lower_end = key.peer(names.topology).map_or(key, |far| far.min(key));
            affected.extend(health.excesses.iter().map(|excess| (excess.symptom(), lower_end)));
        }
        Self::among(affected, report, names)
    }

    /// Those of these links that are up, the worst first.
    pub(crate) fn among(
        links: impl IntoIterator<Item = (Symptom, PortKey)>,
        report: &CounterReport,
        names: &Names<'_>,
    ) -> Vec<Self> {
        let mut links = Vec::from_iter(links.into_iter().filter_map(|(it, port)| Self::at(it, port, report, names)));
        links.sort_by_key(|link| (link.symptom, Reverse(link.severity)));
        links
    }

    fn at(symptom: Symptom, port: PortKey, report: &CounterReport, names: &Names<'_>) -> Option<Self> {
        let near = port.find(names.topology)?;
        let mut ends = [near, names.topology.peer(near)?].map(|end| {
            let health = report.health.get(&PortKey::of(names.topology, end));
            let excesses = health.into_iter().flat_map(|it| &it.excesses).filter(|it| it.symptom() == symptom);
            let mut excesses = Vec::from_iter(excesses.copied());
            excesses.sort_by_key(|excess| Reverse(excess.severity()));
            (names.port(end), excesses)
        });
        ends.sort_by_key(|(_, excesses)| Reverse(excesses.first().map(|it| it.severity())));
        let counts = ends.iter().flat_map(|(name, excesses)| excesses.iter().map(move |&it| describe(name, it)));
        let counts = Vec::from_iter(counts).join("; ");
        Some(Self { symptom, counts, severity: ends[0].1.first()?.severity(), ends: ends.map(|(name, _)| name) })
    }

    pub(crate) fn sentence(&self) -> String {
        format!("{} <-> {} has {}: {}", self.ends[0], self.ends[1], noun(self.symptom), self.counts)
    }
}

pub(crate) fn noun(symptom: Symptom) -> &'static str {
    match symptom {
        Symptom::LinkErrors => "errors",
        Symptom::Discards => "discards",
        Symptom::Congestion => "congestion",
    }
}

fn describe(port: &PortName, Excess { counter, value, limit }: Excess) -> String {
    match counter {
        Counter::PortXmitWait => format!("{port} counted {counter} for {value}% of the time (limit {limit}%)"),
        _ => format!("{port} counted {counter} +{value} in the last hour (limit {limit})"),
    }
}

/// One end of each ISL that `perfmgr_auto_drain` drains after this reading, the worst first.
///
/// An ISL must have new errors, so that it is not drained again for old ones after an undrain. Each switch keeps half
/// of its ISLs, since more errors than that point to the switch.
pub fn isls_to_drain(report: &CounterReport, subnet: &Snapshot) -> Vec<PortRef> {
    let Snapshot { topology, excluded_links, .. } = subnet;
    let mut erring = Vec::new();
    for (&key, health) in &report.health {
        let has_risen = |counter| report.current_record(key).is_some_and(|it| it.counters[counter].rise > 0);
        let excesses = health.excesses.iter().filter(|it| it.symptom() == Symptom::LinkErrors && has_risen(it.counter));
        erring.extend(excesses.map(|excess| Reverse(excess.severity())).min().zip(key.find(topology)));
    }
    erring.sort();

    let mut chosen = BTreeSet::new();
    let mut ends = Vec::new();
    for (_, near) in erring.into_iter().filter(|&(_, port)| topology.is_isl(port)) {
        let Some(far) = topology.peer(near) else { continue };
        let is_out = |port| chosen.contains(&port) || excluded_links.isl_at(topology, port).is_some();
        let can_spare_one = |end: PortRef| {
            let isls = Vec::from_iter(topology.links_of(end.node).map(|(it, _)| it).filter(|&it| topology.is_isl(it)));
            2 * (1 + isls.iter().filter(|&&isl| is_out(isl)).count()) <= isls.len()
        };
        if !is_out(near) && can_spare_one(near) && can_spare_one(far) {
            chosen.extend([near, far]);
            ends.push(near);
        }
    }
    ends
}

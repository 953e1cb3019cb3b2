//! The links whose error counters rose in the last reading, for `weft check` and for events.

use std::collections::BTreeSet;

use weft_api::commands::counters::counter_name;
use weft_api::names::PortName;
use weft_fabric::PortKey;
use weft_mad::pm::Counter;
use weft_perfmgr::CounterReport;

use super::naming::Names;

pub(crate) struct ErringLink {
    /// An end whose counters rose, and then the far end if the link is up.
    pub ends: Vec<PortName>,
    /// Such as `S1:2 counted symbol_errors +12, receive_errors +3`.
    pub counts: String,
}

impl ErringLink {
    /// Lists each link once, even if counters rose at both ends.
    pub(crate) fn all(report: &CounterReport, names: &Names<'_>, is_wanted: fn(Counter) -> bool) -> Vec<Self> {
        let mut far_ends = BTreeSet::new();
        let links =
            report.current().filter(|(_, record)| record.risen(is_wanted).next().is_some()).filter(|(key, _)| {
                far_ends.extend(key.peer(names.topology));
                !far_ends.contains(key)
            });
        links.filter_map(|(key, _)| Self::at(key, report, names, is_wanted)).collect()
    }

    /// `None` if the port's node has left.
    pub(crate) fn at(
        port: PortKey,
        report: &CounterReport,
        names: &Names<'_>,
        is_wanted: fn(Counter) -> bool,
    ) -> Option<Self> {
        let keys = [port].into_iter().chain(port.peer(names.topology));
        let ends: Vec<_> = keys.map(|key| Some((key, names.port(key.find(names.topology)?)))).collect::<Option<_>>()?;
        let counts = ends.iter().filter_map(|(key, name)| {
            let record = report.ports.get(key).filter(|record| record.round == report.round)?;
            let rises = record.risen(is_wanted).map(|(counter, total)| match (total.rise, total.is_saturated) {
                (0, _) => format!("{} up to saturation", counter_name(counter)),
                (rise, true) => format!("{} +{rise} (saturated)", counter_name(counter)),
                (rise, false) => format!("{} +{rise}", counter_name(counter)),
            });
            let rises = Vec::from_iter(rises).join(", ");
            (!rises.is_empty()).then(|| format!("{name} counted {rises}"))
        });
        Some(Self { counts: Vec::from_iter(counts).join("; "), ends: ends.into_iter().map(|(_, name)| name).collect() })
    }

    /// `predicate` follows the link's name, as in `shows errors`.
    pub(crate) fn sentence(&self, predicate: &str) -> String {
        let ends = Vec::from_iter(self.ends.iter().map(ToString::to_string)).join(" <-> ");
        format!("{ends} {predicate}: {}", self.counts)
    }
}

//! The metrics of the performance manager.

use weft_api::commands::counters::counter_name;
use weft_api::exposition::{Exposition, Labels};
use weft_api::names::PortName;
use weft_mad::pm::Counter;
use weft_perfmgr::PortRecord;

use crate::listings::counters::in_units;
use crate::status::StatusInputs;

const PORT_LABELS: [&str; 3] = ["node", "node_guid", "port"];
const TRAFFIC: [(Counter, &str); 5] = [
    (Counter::PortXmitData, "Bytes that the port has sent"),
    (Counter::PortRcvData, "Bytes that the port has received"),
    (Counter::PortXmitPkts, "Packets that the port has sent"),
    (Counter::PortRcvPkts, "Packets that the port has received"),
    (Counter::PortXmitWait, "Ticks in which the port had data and could not send it"),
];

pub(super) fn of_counters(inputs: &StatusInputs, out: &mut Exposition) {
    let names = inputs.names();
    let reading = inputs.counters.as_ref().filter(|(report, _)| names.is_some() && report.round > 0);
    let report = reading.map(|(report, _)| report);
    out.counter("perfmgr_readings_total", &[], "Readings of all ports' counters")
        .add(&[], report.as_ref().map(|report| report.round));
    out.gauge("perfmgr_last_reading_age_seconds", &[], "How long ago the last reading ended")
        .add(&[], reading.map(|&(_, age)| age));
    out.gauge("perfmgr_agents_failing", &[], "PMAs whose counters the last reading could not read or clear")
        .add(&[], report.as_ref().map(|report| report.pma_faults.len()));

    let records = report.iter().flat_map(|report| &report.ports);
    let ports: Vec<(PortName, Labels, &PortRecord)> = Vec::from_iter(records.filter_map(|(key, record)| {
        let name = names.as_ref().and_then(|names| Some(names.port(key.find(names.topology)?)))?;
        let labels = Labels::new(&PORT_LABELS, &[&name.node, &name.node_guid, &name.port]);
        Some((name, labels, &**record))
    }));
    for (counter, help) in TRAFFIC {
        let metric = out.counter(&format!("port_{}_total", counter_name(counter)), &PORT_LABELS, help);
        for (_, labels, record) in &ports {
            let total = record.counters[counter];
            metric.add_with(labels, total.is_known().then(|| in_units(counter, total.total)));
        }
    }
    // This sum is exported even while zero, so that Prometheus sees a link's first errors as a rise.
    let sums = out.counter(
        "port_link_errors_total",
        &PORT_LABELS,
        "The sum of the counters that point to a fault of the link or its two ends",
    );
    for (_, labels, record) in &ports {
        let totals = record.known().filter(|(counter, _)| counter.is_link_error()).map(|(_, total)| total.total);
        sums.add_with(labels, totals.reduce(u64::saturating_add));
    }
    let errors = out.counter(
        "port_errors_total",
        &["node", "node_guid", "port", "counter"],
        "Each error counter of the port that is not zero",
    );
    for (PortName { node, node_guid, port, .. }, _, record) in &ports {
        for (counter, total) in record.known().filter(|(counter, total)| counter.is_error() && total.total > 0) {
            let counter = counter_name(counter);
            errors.add(&[node, node_guid, port, &counter], total.total);
        }
    }
}

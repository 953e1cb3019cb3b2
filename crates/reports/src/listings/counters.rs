//! `weft counters`: what the performance manager has read.

use std::cmp::Reverse;
use std::sync::Arc;
use std::time::Duration;

use weft_api::commands::counters::{
    CounterList, CounterValues, CountersRequest, PmaProblem, PortCounters, counter_name,
};
use weft_api::names::{GuidText, PortName};
use weft_api::protocol::Refusal;
use weft_fabric::{PortKey, Topology};
use weft_mad::Moment;
use weft_mad::pm::Counter;
use weft_perfmgr::{CounterReport, CounterTotal, PortRecord};
use weft_text::natural_key;

use crate::naming::{Named, Names};

const BYTES_PER_WORD: u64 = 4;

pub fn list(
    topology: &Topology,
    report: &CounterReport,
    interval: Duration,
    now: Moment,
    request: &CountersRequest,
) -> Result<CounterList, Refusal> {
    let names = Names::new(topology);
    let wanted = request.name.as_deref().map(|text| names.find(text)).transpose()?;
    let is_wanted = |key: PortKey, is_pma: bool| {
        let fits = |&named: &Named| match named {
            Named::Node(node) => topology.node(node).guid() == key.guid,
            Named::Port(port) if is_pma => PortKey::of(topology, topology.end_port_of(port)) == key,
            // A switch's LID or port GUID stands for all its ports.
            Named::Port(port) if port.number.0 == 0 => topology.node(port.node).guid() == key.guid,
            Named::Port(port) => PortKey::of(topology, port) == key,
        };
        wanted.as_ref().is_none_or(|wanted| wanted.iter().any(fits))
    };

    let excesses = |key: PortKey| report.health.get(&key).into_iter().flat_map(|health| &health.excesses);
    // What is above its threshold is worse than new errors, and those are worse than old ones.
    let badness = |key: PortKey, record: &PortRecord| {
        let errors = || record.known().filter(|(counter, _)| counter.is_error()).map(|(_, total)| total);
        let worst = excesses(key).map(|excess| excess.severity()).max();
        [worst, errors().map(|it| it.rise).max(), errors().map(|it| it.total).max()].map(Option::unwrap_or_default)
    };
    let shown = report
        .ports
        .iter()
        .filter(|&(&key, record)| is_wanted(key, false) && (!request.only_errors || badness(key, record) > [0; 3]));
    let is_listed = |&(counter, CounterTotal { total, .. }): &(Counter, CounterTotal)| {
        !request.is_brief
            || matches!(counter, Counter::PortXmitData | Counter::PortRcvData)
            || counter.is_error() && total > 0
    };
    let describe = |(&key, record): (&PortKey, &Arc<PortRecord>)| {
        let stale = record.round != report.round;
        let risen = || record.risen(|_| !stale);
        let named = |counter, count| (counter_name(counter).into(), in_units(counter, count));
        PortCounters {
            port: port_name(&names, key, record),
            cabled_to: far_end(&names, key),
            stale,
            age_seconds: (now - record.read_at).as_secs(),
            totals: CounterValues(
                record.known().filter(is_listed).map(|(counter, total)| named(counter, total.total)).collect(),
            ),
            rises: CounterValues(
                risen().filter(|it| it.1.rise > 0).map(|(counter, total)| named(counter, total.rise)).collect(),
            ),
            saturated: risen().filter(|it| it.1.is_saturated).map(|it| counter_name(it.0).into()).collect(),
            wait_percent: key.find(topology).filter(|_| !stale).and_then(|port| record.wait_percent(topology, port)),
            over_threshold: excesses(key).map(|excess| counter_name(excess.counter).into()).collect(),
        }
    };
    let mut ports: Vec<PortCounters> = shown.map(describe).collect();
    ports.sort_by_cached_key(|it| (natural_key(&it.port.node), it.port.port));
    if request.only_errors {
        ports.sort_by_cached_key(|it| Reverse(badness(it.port.key(), &report.ports[&it.port.key()])));
    }
    let faults = report.pma_faults.iter().filter(|&(&key, _)| is_wanted(key, true));
    let problems = faults.filter_map(|(key, fault)| {
        Some(PmaProblem { port: names.port(key.find(topology)?), problem: fault.to_string() })
    });
    Ok(CounterList {
        readings: report.round,
        interval_seconds: interval.as_secs(),
        age_seconds: (now - report.ended_at).as_secs(),
        ports,
        problems: problems.collect(),
    })
}

/// A node that has left keeps its last name.
fn port_name(names: &Names<'_>, key: PortKey, record: &PortRecord) -> PortName {
    let former = || PortName::new(record.name.to_string(), GuidText(key.guid), key.number.0);
    key.find(names.topology).map_or_else(former, |port| names.port(port))
}

fn far_end(names: &Names<'_>, key: PortKey) -> Option<PortName> {
    Some(names.port(names.topology.peer(key.find(names.topology)?)?))
}

pub fn in_units(counter: Counter, count: u64) -> u64 {
    match counter {
        Counter::PortXmitData | Counter::PortRcvData => count.saturating_mul(BYTES_PER_WORD),
        _ => count,
    }
}

//! `counters`: what the performance manager has read, and the names that every command gives the counters.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use weft_fabric::PortKey;
use weft_mad::pm::Counter;
use weft_perfmgr::{PortRecord, Report};
use weft_subnet::Snapshot;

use crate::daemon;
use crate::operator::naming::{GuidText, Named, Names, PortName, natural_key};
use crate::operator::socket::{Caller, Refusal, RefusalKind, Request};

const BYTES_PER_WORD: u64 = 4;
const FIRST_READING_PATIENCE: Duration = Duration::from_secs(30);
const POLL_INTERVAL: Duration = Duration::from_millis(50);

#[derive(Serialize, Deserialize)]
pub struct Counters {
    pub name: Option<String>,
    pub only_errors: bool,
}

#[derive(Serialize, Deserialize)]
pub struct CounterList {
    /// How often the fabric has been read.
    pub readings: u64,
    pub interval_seconds: u64,
    /// Since the last reading ended.
    pub age_seconds: u64,
    pub ports: Vec<PortCounters>,
    pub problems: Vec<AgentProblem>,
}

#[derive(Serialize, Deserialize)]
pub struct PortCounters {
    #[serde(flatten)]
    pub port: PortName,
    pub cabled_to: Option<PortName>,
    /// The last reading did not reach it.
    pub stale: bool,
    pub age_seconds: u64,
    /// Those that the port has.
    pub totals: BTreeMap<String, u64>,
    /// These two are of the last reading, and leave out the counters that did not move.
    pub rises: BTreeMap<String, u64>,
    pub saturated: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub struct AgentProblem {
    #[serde(flatten)]
    pub port: PortName,
    pub problem: String,
}

impl Request for Counters {
    const COMMAND: &'static str = "counters";
    type Answer = CounterList;

    fn changes_anything(&self) -> bool {
        false
    }

    fn answer(self, caller: &Caller<'_>) -> Result<CounterList, Refusal> {
        let view = caller.view()?;
        let off = || RefusalKind::Unavailable.because("the daemon reads no counters; start it with --perfmgr");
        let counters = view.counters.as_ref().ok_or_else(off)?;
        let (subnet, report) = await_report(caller, counters)?;
        let (now, topology) = (counters.now(), &subnet.topology);
        let names = Names::new(topology);
        let wanted = self.name.as_deref().map(|text| names.find(text)).transpose()?;
        let is_wanted = |key: PortKey, is_agent: bool| {
            let fits = |&named: &Named| match named {
                Named::Node(node) => topology.node(node).guid() == key.guid,
                Named::Port(port) if is_agent => PortKey::of(topology, topology.end_port_of(port)) == key,
                // A switch's LID or port GUID stands for all its ports.
                Named::Port(port) if port.number.0 == 0 => topology.node(port.node).guid() == key.guid,
                Named::Port(port) => PortKey::of(topology, port) == key,
            };
            wanted.as_ref().is_none_or(|wanted| wanted.iter().any(fits))
        };

        let shown = report.ports.iter().filter(|&(&key, record)| {
            is_wanted(key, false)
                && (!self.only_errors || record.known().any(|(it, tally)| it.is_error() && tally.total > 0))
        });
        let describe = |(&key, record): (&PortKey, &Arc<PortRecord>)| {
            let stale = record.round != report.round;
            let risen = || record.risen(|_| !stale);
            let named = |counter, count| (counter_name(counter).to_owned(), in_units(counter, count));
            PortCounters {
                port: port_name(&names, key, record),
                cabled_to: far_end(&names, key),
                stale,
                age_seconds: (now - record.read_at).as_secs(),
                totals: record.known().map(|(counter, tally)| named(counter, tally.total)).collect(),
                rises: risen().filter(|it| it.1.rise > 0).map(|(counter, tally)| named(counter, tally.rise)).collect(),
                saturated: risen().filter(|it| it.1.is_saturated).map(|it| counter_name(it.0).into()).collect(),
            }
        };
        let mut ports: Vec<PortCounters> = shown.map(describe).collect();
        ports.sort_by_cached_key(|it| (natural_key(&it.port.node), it.port.port));
        let troubles = report.troubles.iter().filter(|&(&key, _)| is_wanted(key, true));
        let problems = troubles.filter_map(|(key, trouble)| {
            Some(AgentProblem { port: names.port(key.find(topology)?), problem: trouble.to_string() })
        });
        Ok(CounterList {
            readings: report.round,
            interval_seconds: view.configuration.settings.perfmgr_sweep_time_s.as_secs(),
            age_seconds: (now - report.ended_at).as_secs(),
            ports,
            problems: problems.collect(),
        })
    }
}

fn await_report(caller: &Caller<'_>, counters: &daemon::Counters) -> Result<(Snapshot, Arc<Report>), Refusal> {
    let began = Instant::now();
    loop {
        let (subnet, report) = (caller.subnet()?, counters.report());
        if report.round > 0 {
            return Ok((subnet, report));
        }
        if began.elapsed() > FIRST_READING_PATIENCE || caller.has_hung_up() {
            return Err(RefusalKind::Unavailable.because("the daemon has not read the counters yet; see its log"));
        }
        caller.progress("Reading the counters for the first time");
        std::thread::sleep(POLL_INTERVAL);
    }
}

/// A node that has left keeps its last name.
fn port_name(names: &Names<'_>, key: PortKey, record: &PortRecord) -> PortName {
    let former = || PortName { node: record.name.to_string(), node_guid: GuidText(key.guid), port: key.number.0 };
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

pub fn counter_name(counter: Counter) -> &'static str {
    match counter {
        Counter::SymbolErrorCounter => "symbol_errors",
        Counter::LinkErrorRecoveryCounter => "link_error_recoveries",
        Counter::LinkDownedCounter => "link_downs",
        Counter::PortRcvErrors => "receive_errors",
        Counter::PortRcvRemotePhysicalErrors => "receive_remote_physical_errors",
        Counter::PortRcvSwitchRelayErrors => "receive_switch_relay_errors",
        Counter::PortXmitDiscards => "transmit_discards",
        Counter::PortXmitConstraintErrors => "transmit_constraint_errors",
        Counter::PortRcvConstraintErrors => "receive_constraint_errors",
        Counter::LocalLinkIntegrityErrors => "local_link_integrity_errors",
        Counter::ExcessiveBufferOverrunErrors => "excessive_buffer_overruns",
        Counter::VL15Dropped => "vl15_drops",
        Counter::PortXmitWait => "transmit_wait_ticks",
        Counter::PortXmitData => "transmit_bytes",
        Counter::PortRcvData => "receive_bytes",
        Counter::PortXmitPkts => "transmit_packets",
        Counter::PortRcvPkts => "receive_packets",
        Counter::PortUnicastXmitPkts => "transmit_unicast_packets",
        Counter::PortUnicastRcvPkts => "receive_unicast_packets",
        Counter::PortMulticastXmitPkts => "transmit_multicast_packets",
        Counter::PortMulticastRcvPkts => "receive_multicast_packets",
    }
}

//! `weft counters`: the ports' counters, and the names that every command gives them.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize, Serializer};
use weft_mad::pm::Counter;

use crate::names::PortName;
use crate::protocol::Request;

#[derive(Serialize, Deserialize)]
pub struct CountersRequest {
    pub name: Option<String>,
    pub only_errors: bool,
    /// Whether to give only the bytes, and the errors that are not zero.
    #[serde(default)]
    pub is_brief: bool,
}

#[derive(Serialize, Deserialize)]
pub struct CounterList {
    /// How many times all counters have been read.
    pub readings: u64,
    pub interval_seconds: u64,
    /// The time since the last reading ended.
    pub age_seconds: u64,
    pub ports: Vec<PortCounters>,
    pub problems: Vec<PmaProblem>,
}

#[derive(Serialize, Deserialize)]
pub struct PortCounters {
    #[serde(flatten)]
    pub port: PortName,
    pub cabled_to: Option<PortName>,
    /// The last reading did not reach this port.
    pub stale: bool,
    pub age_seconds: u64,
    /// The totals of the counters that the port supports.
    pub totals: CounterValues,
    /// What each counter rose by in the last reading. Counters that did not move are omitted.
    pub rises: CounterValues,
    pub saturated: Vec<String>,
    /// The share of the time between the last two readings in which the port had data and could not send it.
    pub wait_percent: Option<u64>,
    /// The counters that are above their thresholds.
    pub over_threshold: Vec<String>,
}

/// A JSON object with a number for each counter's name. A list is quicker to build than a map, for every port.
#[derive(Deserialize)]
#[serde(from = "BTreeMap<String, u64>")]
pub struct CounterValues(pub Vec<(Cow<'static, str>, u64)>);

impl CounterValues {
    pub fn get(&self, counter: Counter) -> Option<u64> {
        self.0.iter().find(|(name, _)| name == counter_name(counter)).map(|&(_, value)| value)
    }
}

impl From<BTreeMap<String, u64>> for CounterValues {
    fn from(values: BTreeMap<String, u64>) -> Self {
        Self(values.into_iter().map(|(name, value)| (name.into(), value)).collect())
    }
}

impl Serialize for CounterValues {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(name, value)| (name, value)))
    }
}

#[derive(Serialize, Deserialize)]
pub struct PmaProblem {
    #[serde(flatten)]
    pub port: PortName,
    pub problem: String,
}

impl Request for CountersRequest {
    const COMMAND: &'static str = "counters";
    type Answer = CounterList;

    fn changes_anything(&self) -> bool {
        false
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

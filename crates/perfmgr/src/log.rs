//! The performance manager's log lines. Lines about counters keep OpenSM's codes and form, because scripts match them.

use tracing::{debug, error, info};
use weft_config::Settings;
use weft_fabric::{PortRef, Topology};
use weft_mad::pm::Counter;
use weft_text::counted;

use crate::{CounterReport, PmaFault};

/// The ERR code of SymbolErrorCounter. The other codes follow in the order of [`Counter`].
const FIRST_CODE: u16 = 0x5431;

pub(crate) fn pma_fault_changed(topology: &Topology, port: PortRef, fault: Option<PmaFault>) {
    let name = topology.name(port);
    match fault {
        Some(fault) => error!(code = "8501", "The PMA of {name} {fault}"),
        None => info!("The PMA of {name} works again"),
    }
}

pub(crate) fn round_finished(report: &CounterReport, topology: &Topology, settings: &Settings) {
    debug!("Read the counters of {} in {:?}", counted(report.current().count(), "port"), report.duration);
    if !settings.perfmgr_log_errors {
        return;
    }
    let is_logged = |counter: Counter, rise: u64| match counter {
        Counter::PortXmitWait => settings.perfmgr_xmit_wait_log && rise >= settings.perfmgr_xmit_wait_threshold.into(),
        _ => counter.is_error(),
    };
    for (key, record) in report.current() {
        let rises = Counter::ALL.into_iter().map(|counter| (counter, record.counters[counter].rise));
        for (counter, rise) in rises.filter(|&(counter, rise)| rise > 0 && is_logged(counter, rise)) {
            let peer = key.find(topology).and_then(|port| topology.peer(port)).map_or_else(String::new, |peer| {
                let node = topology.node(peer.node);
                format!(" connected to \"{}\" (NodeGUID: {:#x}) : port {}", node.name(), node.guid().0, peer.number)
            });
            let label = if counter == Counter::PortXmitWait { "XmitWait".into() } else { counter.to_string() };
            error!(
                code = format!("{:04X}", FIRST_CODE + counter as u16),
                "{label} : {rise} : node \"{}\" (NodeGUID: {:#x}) : port {}{peer}", record.name, key.guid.0, key.number
            );
        }
    }
}

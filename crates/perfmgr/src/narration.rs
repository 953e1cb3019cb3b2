//! The log's lines. Those for a rise have OpenSM's codes and form, since scripts search for them.

use tracing::{debug, error, info};
use weft_config::Settings;
use weft_fabric::{PortRef, Topology};
use weft_mad::pm::Counter;

use crate::{Report, Trouble};

/// That of SymbolErrorCounter. The others follow in the order of [`Counter`].
const FIRST_CODE: u16 = 0x5431;

pub fn tell_of_agent(topology: &Topology, port: PortRef, trouble: Option<Trouble>) {
    let name = topology.name(port);
    match trouble {
        Some(trouble) => error!(code = "8501", "The performance agent of {name} {trouble}"),
        None => info!("The performance agent of {name} works again"),
    }
}

pub fn tell_of_round(report: &Report, topology: &Topology, settings: &Settings) {
    debug!("Read the counters of {} ports in {:?}", report.current().count(), report.duration);
    if !settings.perfmgr_log_errors {
        return;
    }
    let is_news = |counter: Counter, rise: u64| match counter {
        Counter::PortXmitWait => settings.perfmgr_xmit_wait_log && rise >= settings.perfmgr_xmit_wait_threshold.into(),
        _ => counter.is_error(),
    };
    for (key, record) in report.current() {
        let rises = Counter::ALL.into_iter().map(|counter| (counter, record.tallies[counter].rise));
        for (counter, rise) in rises.filter(|&(counter, rise)| rise > 0 && is_news(counter, rise)) {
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

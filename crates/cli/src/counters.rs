//! `weft counters`.

use weft_api::commands::counters::{CounterList, CountersRequest, PortCounters, counter_name};
use weft_mad::pm::Counter;
use weft_text::escape;

use super::connection::DaemonOptions;
use super::table::{Table, or_dash, percent};
use super::{Failure, print};

const BYTE_UNITS: [&str; 7] = ["B", "kB", "MB", "GB", "TB", "PB", "EB"];

/// Show each port's traffic and errors, if the daemon runs with --perfmgr
#[derive(clap::Args)]
pub(crate) struct CountersArguments {
    /// Only this node or port: a host name, description, GUID, GID or LID, with or without :PORT
    name: Option<String>,
    /// Only the ports that have counted errors or are congested, the worst first
    #[arg(long)]
    errors: bool,
    #[command(flatten)]
    connection: DaemonOptions,
}

pub(crate) fn run(CountersArguments { name, errors, connection }: CountersArguments) -> Result<(), Failure> {
    let request = CountersRequest { name, only_errors: errors, is_brief: !connection.json };
    if connection.json { connection.pass_on(request) } else { print(&table(&connection.ask(&request)?)) }
}

fn table(list: &CounterList) -> String {
    let mut table = Table::new(&["Port", "Cabled to", "Sent", "Received", "Waits", "Errors"]);
    for port in &list.ports {
        let [sent, received] = [Counter::PortXmitData, Counter::PortRcvData]
            .map(|counter| or_dash(port.totals.get(counter).map(|total| bytes(total) + saturation(port, counter))));
        table.row(&[
            &port.port,
            &or_dash(port.cabled_to.as_ref()),
            &sent,
            &received,
            &percent(port.wait_percent),
            &errors(port),
        ]);
    }
    let mut text = if list.ports.is_empty() { "No port to show.\n".into() } else { table.to_string() };
    for it in &list.problems {
        text += &(escape(&format!("The PMA of {} {}.", it.port, it.problem)) + "\n");
    }
    text + &format!("Read {} s ago, and every {} s.\n", list.age_seconds, list.interval_seconds)
}

/// Such as `SymbolErrorCounter 12 (+3)`.
fn errors(port: &PortCounters) -> String {
    let describe = |counter: Counter| {
        let total = port.totals.get(counter).filter(|&total| counter.is_error() && total > 0)?;
        let rise = port.rises.get(counter).map_or_else(String::new, |rise| format!(" (+{rise})"));
        Some(format!("{counter} {total}{rise}{}", saturation(port, counter)))
    };
    let age = port.stale.then(|| format!("last read {} s ago", port.age_seconds));
    let parts: Vec<String> = Counter::ALL.into_iter().filter_map(describe).chain(age).collect();
    or_dash((!parts.is_empty()).then(|| parts.join(", ")))
}

fn saturation(port: &PortCounters, counter: Counter) -> &'static str {
    if port.saturated.iter().any(|name| name == counter_name(counter)) { " (saturated)" } else { "" }
}

fn bytes(count: u64) -> String {
    let power = count.checked_ilog(1000).unwrap_or(0);
    let number = count as f64 / 1000u64.pow(power) as f64;
    let unit = BYTE_UNITS[power as usize];
    format!("{number:.*} {unit}", usize::from(power > 0))
}

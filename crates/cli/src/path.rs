//! `weft path`.

use std::fmt::Display;

use weft_api::commands::counters::counter_name;
use weft_api::commands::path::{Hop, PathAnswer, PathRequest, PathResult, RailPath, Record};
use weft_mad::pm::Counter;
use weft_text::escape;

use super::Failure;
use super::connection::DaemonOptions;
use super::table::{Table, gigabits, or_dash, percent};

/// Status 1 is taken by a failed command, and 2 by a wrong command line.
const NO_PATH: u8 = 3;

/// Show the path from one port to another, or why there is none
///
/// Hosts with several HCAs get a path for each rail. The exit status is 3 if a path is missing.
#[derive(clap::Args)]
pub(crate) struct PathArguments {
    /// The source: a host name, description, GUID, GID or LID. Add :PORT for one port of a node
    from: String,
    /// The destination, in the same forms
    to: String,
    /// Ask for a path in this partition, as IPoIB does
    #[arg(long, value_name = "P_KEY", value_parser = parse_pkey)]
    pkey: Option<u16>,
    #[command(flatten)]
    connection: DaemonOptions,
}

pub(crate) fn run(PathArguments { from, to, pkey, connection }: PathArguments) -> Result<(), Failure> {
    let answer = connection.ask(&PathRequest { from, to, pkey })?;
    connection.show(&answer, |PathAnswer { path, rails }| {
        let of_rail =
            |rail: &RailPath| format!("{}\n{}", escape(&format!("{} to {}", rail.from, rail.to)), text(&rail.path));
        if rails.is_empty() { text(path) } else { Vec::from_iter(rails.iter().map(of_rail)).join("\n") }
    })?;
    if answer.path.record.is_some() { Ok(()) } else { Err(Failure::silent(NO_PATH)) }
}

fn text(PathResult { hops, record, obstacle }: &PathResult) -> String {
    let has_counters = hops.iter().any(|hop| hop.errors.is_some());
    let columns = if has_counters { 6 } else { 4 };
    let mut table = Table::new(&["Hop", "From", "To", "Rate", "Waits", "Errors in the last hour"][..columns]);
    for (number, hop) in (1_usize..).zip(hops) {
        let cells: [&dyn Display; _] =
            [&number, &hop.from, &hop.to, &hop.rate, &percent(hop.wait_percent), &errors(hop)];
        table.row(&cells[..columns]);
    }
    let hops = if hops.is_empty() { String::new() } else { format!("{table}\n") };
    let verdict = record.iter().map(summary).chain(obstacle.iter().map(|it| format!("No path: {}", it.message)));
    format!("{hops}{}\n", escape(&String::from_iter(verdict)))
}

fn errors(hop: &Hop) -> String {
    let describe = |counter| Some(format!("{counter} +{}", hop.errors.as_ref()?.get(counter_name(counter))?));
    let errors = Vec::from_iter(Counter::ALL.into_iter().filter_map(describe));
    or_dash((!errors.is_empty()).then(|| errors.join(", ")))
}

fn summary(record: &Record) -> String {
    let Record { slid, dlid, sl, pkey, .. } = record;
    let mtu = or_dash(record.mtu_bytes);
    let rate = gigabits(record.megabits_per_second);
    let partition = record.partition.as_ref().map(|name| format!(" ({name})")).unwrap_or_default();
    let caveat = if record.is_reversible { "" } else { ", not reversible" };
    format!("LID {slid} to {dlid}: MTU {mtu}, {rate}, SL {sl}, P_Key {pkey}{partition}{caveat}")
}

fn parse_pkey(text: &str) -> Result<u16, &'static str> {
    let pkey = weft_text::parse_hex(text).and_then(|pkey| u16::try_from(pkey).ok());
    pkey.ok_or("it must be a hexadecimal number such as 0x8010")
}

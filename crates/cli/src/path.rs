//! `weft path`.

use weft_api::commands::path::{PathRequest, PathResult, Record};
use weft_text::escape;

use super::Failure;
use super::connection::DaemonOptions;
use super::table::{Table, gigabits, or_dash};

/// Status 1 is taken by a failed command, and 2 by a wrong command line.
const NO_PATH: u8 = 3;

/// Show the path from one port to another, or why there is none
///
/// The exit status is 3 if there is no path.
#[derive(clap::Args)]
pub(crate) struct PathArguments {
    /// The source: a host name, description, GUID, GID or LID. Add :PORT if the node has several ports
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
    let way = connection.ask(&PathRequest { from, to, pkey })?;
    connection.show(&way, text)?;
    if way.record.is_some() { Ok(()) } else { Err(Failure::silent(NO_PATH)) }
}

fn text(PathResult { hops, record, obstacle }: &PathResult) -> String {
    let mut table = Table::new(&["Hop", "From", "To", "Rate"]);
    (1..).zip(hops).for_each(|(number, hop): (usize, _)| table.row(&[&number, &hop.from, &hop.to, &hop.rate]));
    let hops = if hops.is_empty() { String::new() } else { format!("{table}\n") };
    let verdict = record.iter().map(summary).chain(obstacle.iter().map(|it| format!("No path: {}", it.message)));
    format!("{hops}{}\n", escape(&String::from_iter(verdict)))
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

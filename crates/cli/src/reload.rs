//! `weft reload`.

use std::io::{self, Write};

use serde::Serialize;
use weft_api::client::ClientError;
use weft_api::commands::reload::{ReloadRequest, Reloaded};
use weft_api::names::GuidText;
use weft_mad::Guid;
use weft_text::escape;

use super::connection::{DaemonOptions, ask_with_progress};
use super::standbys::receipts;
use super::{Failure, print};

/// Make the running daemons reread their files, and show what has changed
///
/// A daemon applies all of its files or, if any is wrong, none. The command then exits with status 1. Without -g, every
/// daemon is reloaded. On a master, the command returns once the change is on the fabric.
#[derive(clap::Args)]
pub(crate) struct ReloadArguments {
    /// Return before the master has written the change to the fabric
    #[arg(long)]
    no_wait: bool,
    #[command(flatten)]
    connection: DaemonOptions,
}

#[derive(Serialize)]
struct Outcome {
    port_guid: GuidText,
    #[serde(flatten)]
    reloaded: Reloaded,
}

pub(crate) fn run(ReloadArguments { no_wait, connection }: &ReloadArguments) -> Result<(), Failure> {
    // The wait ends before the timeout, since a failure would tell a script that the files were refused.
    let wait = (!no_wait).then(|| connection.timeout() / 4 * 3);
    let mut outcomes = Vec::new();
    let mut failures = Vec::new();
    for daemon in connection.daemons()? {
        let port = daemon.port;
        match ask_with_progress(&daemon, &ReloadRequest { wait }, connection.timeout()) {
            Ok(reloaded) if connection.json => outcomes.push(Outcome { port_guid: GuidText(port), reloaded }),
            Ok(reloaded) => print(&report(port, &reloaded))?,
            Err(ClientError::Refused(cause)) => failures.push(format!("{port}: not reloaded: {cause}")),
            Err(cause) => failures.push(format!("{port}: {cause}")),
        }
    }
    connection.show(&outcomes, |_| String::new())?;
    let Some(last) = failures.pop() else { return Ok(()) };
    for failure in &failures {
        _ = writeln!(io::stderr(), "weft: {}", escape(failure));
    }
    Err(Failure::new(escape(&last)))
}

const UNWRITTEN: &str = "warning: the fabric does not have the change yet. The sweep goes on; see `weft status`";

const SHARED: &str = "the partitions and QoS (its other settings come from its own files)";

fn report(port: Guid, Reloaded { changes, notices, on_fabric, standbys }: &Reloaded) -> String {
    let summary = if changes.is_empty() { "reloaded, with no change of a setting" } else { "reloaded" };
    let notices = notices.iter().map(|notice| format!("warning: {notice}"));
    let unwritten = (*on_fabric == Some(false)).then(|| UNWRITTEN.to_owned());
    let lines = changes
        .iter()
        .cloned()
        .chain(notices)
        .chain(unwritten)
        .map(|line| escape(&line).to_string())
        .chain(receipts(standbys, SHARED));
    let details: String = lines.map(|line| format!("  {line}\n")).collect();
    format!("{port}: {summary}\n{details}")
}

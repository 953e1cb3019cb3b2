//! `weft drain` and `weft undrain`.

use weft_api::commands::drain::{
    DrainListRequest, DrainOutcome, DrainRequest, ExclusionCause, ExclusionEntry, ExclusionState, UndrainRequest,
};
use weft_text::escape;

use super::Failure;
use super::connection::DaemonOptions;
use super::standbys::receipts;
use super::table::{Table, or_dash};

/// Move all routes off a cable or switch, for maintenance
///
/// The command returns when the switches hold the new LFTs, and is refused if hosts would be cut off or packets be lost.
/// Without a name, it lists what is drained, or held down for flapping.
#[derive(clap::Args)]
pub(crate) struct DrainArguments {
    /// A switch, or either end of a cable between two switches as NAME:PORT
    name: Option<String>,
    /// Drain even if packets are lost while the routes move
    #[arg(long, requires = "name")]
    force: bool,
    #[command(flatten)]
    connection: DaemonOptions,
}

/// Let routes use a cable or switch again, after a drain or a hold-down
#[derive(clap::Args)]
pub(crate) struct UndrainArguments {
    /// A switch, or either end of a cable as NAME:PORT. It need not be on the fabric
    name: String,
    #[command(flatten)]
    connection: DaemonOptions,
}

pub(crate) fn drain(DrainArguments { name, force, connection }: DrainArguments) -> Result<(), Failure> {
    let Some(name) = name else {
        return connection.show(&connection.ask(&DrainListRequest {})?, |list| table(&list.kept_out));
    };
    let outcome = connection.ask(&DrainRequest { name, force })?;
    show(&connection, &outcome, "")?;
    // The drain was accepted, but another link has failed since and made this one necessary.
    match outcome
        .kept_out
        .iter()
        .find(|entry| entry.cause == ExclusionCause::Drained && entry.condition == ExclusionState::Needed)
    {
        Some(entry) => Err(Failure::new(escape(&format!("{entry} is still in use: hosts have no other path")))),
        None => Ok(()),
    }
}

pub(crate) fn undrain(UndrainArguments { name, connection }: UndrainArguments) -> Result<(), Failure> {
    let outcome = connection.ask(&UndrainRequest { name })?;
    let summary = match (outcome.changed, outcome.kept_out.is_empty()) {
        (true, true) => "Routes may use it again.\n",
        (false, true) => "It was neither drained nor held down.\n",
        (_, false) => "It stays out of the routes, for this:\n",
    };
    show(&connection, &outcome, summary)
}

fn show(connection: &DaemonOptions, outcome: &DrainOutcome, summary: &str) -> Result<(), Failure> {
    connection.warn(&outcome.warnings);
    let rest = if outcome.kept_out.is_empty() { String::new() } else { table(&outcome.kept_out) };
    let standbys = String::from_iter(receipts(&outcome.standbys, "this change").into_iter().map(|line| line + "\n"));
    connection.show(outcome, |_| format!("{summary}{rest}{standbys}"))
}

fn table(entries: &[ExclusionEntry]) -> String {
    if entries.is_empty() {
        return "Nothing is drained or held down.\n".into();
    }
    let mut table = Table::new(&["What", "Why", "Now", "Ends in"]);
    for entry in entries {
        let why = match &entry.hold_down {
            None if entry.cause == ExclusionCause::Disabled => "disabled".into(),
            None => "drained".into(),
            Some(_) if entry.cause == ExclusionCause::LinkErrors => "link errors".into(),
            Some(held) => format!("flapped {}", weft_text::counted(held.flaps, "time")),
        };
        let now = match entry.condition {
            ExclusionState::Idle => "idle",
            ExclusionState::Moving => "routes are moving",
            ExclusionState::Needed => "IN USE: hosts have no other path",
            ExclusionState::Absent => "absent",
        };
        let end = or_dash(entry.hold_down.as_ref().map(|it| format!("{} s", it.remaining_seconds)));
        table.row(&[entry, &why, &now, &end]);
    }
    table.to_string()
}

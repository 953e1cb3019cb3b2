//! `weft events`.

mod period;

use std::io::{self, Write};
use std::ops::ControlFlow;

use jiff::Zoned;
use jiff::tz::TimeZone;
use period::TimeArgument;
use weft_api::commands::events::{EventList, EventsRequest};
use weft_api::event::Event;
use weft_api::names::GuidText;
use weft_text::escape;

use super::connection::{self, DaemonOptions};
use super::{Failure, check_written};

/// List what has happened to the subnet, one event for each incident
///
/// The events outlast restarts and failovers. A TIME is local, as in 03:00, "yesterday 23:30" or "2026-03-07 03:00". It
/// may also have an offset, as in 2026-03-07T03:00Z, or say how long ago, as in 2h or "3 days ago".
#[derive(clap::Args)]
pub(crate) struct EventsArguments {
    /// Only the events of this node or NAME:PORT. The node may have left
    name: Option<String>,
    /// Only the events from this time on
    #[arg(long, value_name = "TIME", allow_hyphen_values = true)]
    since: Option<TimeArgument>,
    /// Only the events up to this time
    #[arg(long, value_name = "TIME", allow_hyphen_values = true, conflicts_with = "follow")]
    until: Option<TimeArgument>,
    /// Keep printing new events. With --json, each event is one line
    #[arg(short, long)]
    follow: bool,
    /// Only the events after the one with this number
    #[arg(long, value_name = "NUMBER", default_value_t = 0, hide_default_value = true)]
    after: u64,
    #[command(flatten)]
    connection: DaemonOptions,
}

pub(crate) fn run(
    EventsArguments { name, since, until, follow, after, connection }: EventsArguments,
) -> Result<(), Failure> {
    let [since, until] = period::resolve(since, until, &Zoned::now()).map_err(Failure::new)?;
    let request = EventsRequest { after, follows: follow, since, until, name };
    let heading = columns(["No.", "Time", "Severity", "Event"]);
    let daemon = connection.daemon()?;
    let own = GuidText(daemon.port);
    if !follow {
        let table = |list: &EventList| {
            let mut events = Vec::from_iter(&list.events);
            events.sort_by_key(|event| event.time);
            [heading].into_iter().chain(events.into_iter().map(|event| row(event, own))).collect()
        };
        return connection.show(&connection.ask_of(&daemon, &request)?, table);
    }
    let mut heading = Some(heading);
    let mut written = Ok(());
    connection::follow(&daemon, &request, connection.timeout(), |event: Event| {
        let line = match connection.json {
            true => serde_json::to_string(&event).map(|json| json + "\n").map_err(io::Error::from),
            false => Ok(heading.take().unwrap_or_default() + &row(&event, own)),
        };
        written = line.and_then(|line| io::stdout().write_all(line.as_bytes()));
        if written.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    })?;
    check_written(written)
}

/// `own` is the port of the SM that was asked.
fn row(event: &Event, own: GuidText) -> String {
    let time = event.time.to_zoned(TimeZone::system()).strftime("%F %T").to_string();
    let origin = if event.sm_guid == own { String::new() } else { format!(" [SM {}]", event.sm_guid) };
    columns([&event.sequence.to_string(), &time, &event.severity.to_string(), &(escape(&event.message) + &origin)])
}

/// The widths are fixed, because `--follow` cannot know the rows to come.
fn columns([number, time, severity, message]: [&str; 4]) -> String {
    format!("{number:<5}  {time:<19}  {severity:<8}  {message}\n")
}

//! `weft events`.

use std::io::{self, Write};
use std::ops::ControlFlow;

use jiff::tz::TimeZone;
use weft_api::commands::events::{EventList, EventsRequest};
use weft_api::event::{Event, EventSeverity};
use weft_text::escape;

use super::connection::DaemonOptions;
use super::{Failure, check_written};

/// List what has happened to the subnet, one event for each incident
#[derive(clap::Args)]
pub(crate) struct EventsArguments {
    /// Keep printing new events. With --json, each event is one line
    #[arg(short, long)]
    follow: bool,
    /// Only the events after the one with this number
    #[arg(long, value_name = "NUMBER", default_value_t = 0, hide_default_value = true)]
    after: u64,
    #[command(flatten)]
    connection: DaemonOptions,
}

pub(crate) fn run(EventsArguments { follow, after, connection }: EventsArguments) -> Result<(), Failure> {
    let request = EventsRequest { after, follows: follow };
    let heading = columns(["No.", "Time", "Severity", "Event"]);
    if !follow {
        let table = |list: &EventList| [heading].into_iter().chain(list.events.iter().map(row)).collect();
        return connection.show(&connection.ask(&request)?, table);
    }
    let mut heading = Some(heading);
    let mut written = Ok(());
    connection.follow(&request, |event: Event| {
        let line = match connection.json {
            true => serde_json::to_string(&event).map(|json| json + "\n").map_err(io::Error::from),
            false => Ok(heading.take().unwrap_or_default() + &row(&event)),
        };
        written = line.and_then(|line| io::stdout().write_all(line.as_bytes()));
        if written.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    })?;
    check_written(written)
}

fn row(event: &Event) -> String {
    let time = event.time.to_zoned(TimeZone::system()).strftime("%F %T").to_string();
    let severity = match event.severity {
        EventSeverity::Info => "info",
        EventSeverity::Warning => "warning",
        EventSeverity::Critical => "critical",
    };
    columns([&event.sequence.to_string(), &time, severity, &escape(&event.message)])
}

/// The widths are fixed, because `--follow` cannot know the rows to come.
fn columns([number, time, severity, message]: [&str; 4]) -> String {
    format!("{number:<5}  {time:<19}  {severity:<8}  {message}\n")
}

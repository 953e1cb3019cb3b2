//! `weft priority`.

use weft_api::commands::priority::{HIGHEST_PRIORITY, PriorityInForce, PriorityRequest};

use super::Failure;
use super::connection::DaemonOptions;

/// Show this SM's priority, or set it until the next reload
///
/// The SM with the highest priority becomes master. An SM that stands aside after `weft handover` stops doing so when
/// its priority is set, even to the same value.
#[derive(clap::Args)]
pub(crate) struct PriorityArguments {
    /// From 0 to 15
    #[arg(value_parser = clap::value_parser!(u8).range(0..=i64::from(HIGHEST_PRIORITY)))]
    priority: Option<u8>,
    #[command(flatten)]
    connection: DaemonOptions,
}

pub(crate) fn run(PriorityArguments { priority, connection }: PriorityArguments) -> Result<(), Failure> {
    let text = |PriorityInForce { priority, previous_priority }: &PriorityInForce| match previous_priority {
        Some(previous) => format!("The priority was {previous}, and is {priority} until the next reload\n"),
        None => format!("{priority}\n"),
    };
    connection.show(&connection.ask(&PriorityRequest { priority })?, text)
}

//! `weft priority`.

use weft_api::commands::priority::{HIGHEST_PRIORITY, Priority, PriorityInForce};

use super::Failure;
use super::asking::Asking;

/// Show this manager's priority, or set it until the next reload
///
/// The subnet goes to the manager with the highest priority. Setting it, even to the same, ends the standing aside that
/// follows `weft handover`.
#[derive(clap::Args)]
pub struct Arguments {
    /// From 0 to 15
    #[arg(value_parser = clap::value_parser!(u8).range(0..=i64::from(HIGHEST_PRIORITY)))]
    priority: Option<u8>,
    #[command(flatten)]
    asking: Asking,
}

pub fn run(Arguments { priority, asking }: Arguments) -> Result<(), Failure> {
    let text = |PriorityInForce { priority, previous_priority }: &PriorityInForce| match previous_priority {
        Some(previous) => format!("The priority was {previous}, and is {priority} until the next reload\n"),
        None => format!("{priority}\n"),
    };
    asking.show(&asking.ask(&Priority { priority })?, text)
}

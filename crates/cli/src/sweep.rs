//! `weft sweep`.

use weft_api::commands::sweep::{SweepKind, SweepRequest};
use weft_text::escape;

use super::Failure;
use super::connection::DaemonOptions;
use super::times::{describe_phases, span};

/// Make the master sweep the subnet, and wait until it has nothing left to do
///
/// The sweep goes on if the command is interrupted, or runs into its timeout.
#[derive(clap::Args)]
pub(crate) struct SweepArguments {
    #[arg(value_enum, default_value = "heavy")]
    kind: SweepKind,
    /// Reroute even if packets are lost on the way to the fresh routes
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    connection: DaemonOptions,
}

pub(crate) fn run(SweepArguments { kind, force, connection }: SweepArguments) -> Result<(), Failure> {
    connection.show(&connection.ask(&SweepRequest { kind, force })?, |it| {
        escape(&format!("A {} sweep took {}: {}", it.kind, span(it.duration_seconds), describe_phases(&it.phases)))
            + "\n"
    })
}

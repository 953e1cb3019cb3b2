//! `weft topology`.

use weft_api::commands::topology::{TopologyFormat, TopologyRequest};

use super::Failure;
use super::connection::DaemonOptions;

/// Print the subnet as ibnetdiscover would, or for Slurm, without sending a MAD
///
/// Save it for `weft check --expect`, `weft route`, `weft sim` or ibsim.
#[derive(clap::Args)]
pub(crate) struct TopologyArguments {
    /// Slurm's formats include the hosts that are missing
    #[arg(long, value_enum, default_value_t)]
    format: TopologyFormat,
    #[command(flatten)]
    connection: DaemonOptions,
}

pub(crate) fn run(TopologyArguments { format, connection }: &TopologyArguments) -> Result<(), Failure> {
    connection.show(&connection.ask(&TopologyRequest { format: *format })?, |file| file.text.clone())
}

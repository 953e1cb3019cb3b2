//! `weft topology`.

use weft_api::commands::topology::TopologyRequest;

use super::Failure;
use super::connection::DaemonOptions;

/// Print the subnet as ibnetdiscover would, without sending a MAD
///
/// Save it for `weft check --expect`, `weft route`, `weft sim` or ibsim.
#[derive(clap::Args)]
pub(crate) struct TopologyArguments {
    #[command(flatten)]
    connection: DaemonOptions,
}

pub(crate) fn run(TopologyArguments { connection }: &TopologyArguments) -> Result<(), Failure> {
    connection.show(&connection.ask(&TopologyRequest {})?, |file| file.text.clone())
}

//! `weft handover`.

use weft_api::commands::handover::{HandedOver, HandoverRequest};
use weft_text::escape;

use super::Failure;
use super::connection::DaemonOptions;

/// Make the master give the subnet to a standby, and stay as a standby itself
///
/// The old master then stands aside: whatever its priority, it becomes master again only if no other SM can. To take
/// the subnet back, run `weft handover` on the new master, or `weft priority N` on the old one.
#[derive(clap::Args)]
pub(crate) struct HandoverArguments {
    /// The standby's host name, description, GUID, GID or LID. Without it, the best standby
    manager: Option<String>,
    /// Hand over although something is drained, and the successor has no replica that says so
    #[arg(long)]
    despite_drains: bool,
    #[command(flatten)]
    connection: DaemonOptions,
}

pub(crate) fn run(HandoverArguments { manager, despite_drains, connection }: HandoverArguments) -> Result<(), Failure> {
    connection.show(&connection.ask(&HandoverRequest { manager, despite_drains })?, |HandedOver { master }| {
        format!("The master is now on {}. This SM stands aside\n", escape(&master.port.to_string()))
    })
}

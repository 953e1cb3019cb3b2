//! `weft handover`.

use weft_api::commands::handover::{HandedOver, Handover};
use weft_text::escape;

use super::Failure;
use super::asking::Asking;

/// Make the master give the subnet to a standby, and stay as a standby itself
///
/// The old master then stands aside: whatever its priority, it leads again only if no other manager can. To take the
/// subnet back, run `weft handover` on the new master, or `weft priority N` on the old one.
#[derive(clap::Args)]
pub struct Arguments {
    /// The standby's host name, description, GUID, GID or LID. Without it, the best standby
    manager: Option<String>,
    /// Hand over although something is drained, which the standby may not know
    #[arg(long)]
    despite_drains: bool,
    #[command(flatten)]
    asking: Asking,
}

pub fn run(Arguments { manager, despite_drains, asking }: Arguments) -> Result<(), Failure> {
    asking.show(&asking.ask(&Handover { manager, despite_drains })?, |HandedOver { master }| {
        format!("The master is now on {}. This manager stands aside\n", escape(&master.port.to_string()))
    })
}

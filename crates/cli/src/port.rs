//! `weft port`.

use weft_api::commands::port::{PortAction, PortOutcome, PortRequest};
use weft_text::escape;

use super::Failure;
use super::connection::DaemonOptions;
use super::standbys::receipts;

/// Disable, enable or reset a switch port
#[derive(clap::Args)]
pub(crate) struct PortArguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Take a port's link down, and keep it down across reboots, restarts and failovers
    ///
    /// An ISL is drained first. The command is refused for the SM's own link, and for an ISL that is the only path.
    Disable(DisruptingArguments),
    /// Let a disabled port's link come up, and let routes use it
    Enable(TargetArguments),
    /// Make a port's link train again, by disabling and enabling the port
    Reset(DisruptingArguments),
}

#[derive(clap::Args)]
struct TargetArguments {
    /// Either end of the cable. An HCA stands for the switch port that it is cabled to
    #[arg(value_name = "NAME:PORT")]
    name: String,
    #[command(flatten)]
    connection: DaemonOptions,
}

#[derive(clap::Args)]
struct DisruptingArguments {
    /// Go on even if packets are lost while the routes move, or if a standby is cut off
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    target: TargetArguments,
}

pub(crate) fn run(arguments: PortArguments) -> Result<(), Failure> {
    let (action, force, TargetArguments { name, connection }) = match arguments.command {
        Command::Disable(DisruptingArguments { force, target }) => (PortAction::Disable, force, target),
        Command::Enable(target) => (PortAction::Enable, false, target),
        Command::Reset(DisruptingArguments { force, target }) => (PortAction::Reset, force, target),
    };
    let outcome = connection.ask(&PortRequest { action, name, force })?;
    connection.warn(&outcome.warnings);
    connection.show(&outcome, |outcome| text(action, outcome))
}

fn text(action: PortAction, PortOutcome { port, cabled_to, changed, standbys, .. }: &PortOutcome) -> String {
    let state = match (action, changed) {
        (PortAction::Disable, true) => "is disabled",
        (PortAction::Disable, false) => "was already disabled",
        (PortAction::Enable, true) => "is enabled",
        (PortAction::Enable, false) => "was not disabled",
        (PortAction::Reset, _) => "is reset",
    };
    let cable = cabled_to.as_ref().map(|far| format!(" (cabled to {far})")).unwrap_or_default();
    let lines = [escape(&format!("{port}{cable} {state}."))].into_iter().chain(receipts(standbys, "this change"));
    lines.map(|line| line + "\n").collect()
}

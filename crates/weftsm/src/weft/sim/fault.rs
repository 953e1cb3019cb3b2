//! `weft sim fault`.

use clap::Subcommand;
use weft_sim::serve::Fault;

use super::parse_percent;

#[derive(Subcommand)]
pub enum Command {
    /// Pull the cable from a port, or every cable from a node
    Unplug {
        #[arg(value_name = "NAME[:PORT]")]
        target: String,
    },
    /// Put back what was pulled
    Plug {
        #[arg(value_name = "NAME[:PORT]")]
        target: String,
    },
    /// The node forgets its settings, its links go down, and its programs lose their device
    PowerOff { name: String },
    /// The node's links come up, unconfigured
    PowerOn { name: String },
    /// Power off and on at once. To the fabric, reloading the driver is the same
    #[command(visible_alias = "reload-driver")]
    Reboot { name: String },
    /// Hang the node's firmware: it answers no SMP, but its links and its forwarding still work
    Mute { name: String },
    /// Let it answer again
    Unmute { name: String },
    /// Lose this share of MADs, in each direction
    Loss {
        #[arg(value_name = "PERCENT", value_parser = parse_percent)]
        share: f64,
    },
}

impl From<Command> for Fault {
    fn from(command: Command) -> Self {
        match command {
            Command::Unplug { target } => Self::Unplug(target),
            Command::Plug { target } => Self::Plug(target),
            Command::PowerOff { name } => Self::PowerOff(name),
            Command::PowerOn { name } => Self::PowerOn(name),
            Command::Reboot { name } => Self::Reboot(name),
            Command::Mute { name } => Self::Mute(name),
            Command::Unmute { name } => Self::Unmute(name),
            Command::Loss { share } => Self::Loss(share),
        }
    }
}

//! `weft sim fault`.

use clap::Subcommand;
use weft_api::names::parse_guid;
use weft_mad::pm::Counter;
use weft_mad::{Guid, LinkRate, VPortIndex};
use weft_sim::serve::FaultCommand;

use crate::parse_percent;

#[derive(Subcommand)]
pub enum Command {
    /// Pull the cable from a port, or every cable from a node
    Unplug {
        #[arg(value_name = "NAME[:PORT]")]
        target: String,
    },
    /// Plug the pulled cables back in
    Plug {
        #[arg(value_name = "NAME[:PORT]")]
        target: String,
    },
    /// Pull a cable's plug from one port, and put it into a free one
    Move {
        #[arg(value_name = "FROM:PORT")]
        from: String,
        #[arg(value_name = "TO:PORT")]
        to: String,
    },
    /// Slow or narrow the link of a port, or every link of a node. The former rate repairs it
    Rate {
        #[arg(value_name = "NAME[:PORT]")]
        target: String,
        /// A width and a speed, such as 1xHDR or 4xEDR
        rate: LinkRate,
    },
    /// Replace a switch or HCA by a new one, with the same cables and description and with new GUIDs
    Replace { name: String },
    /// Power a node off: it forgets its settings, its links go down, and its programs lose their device
    PowerOff { name: String },
    /// Power a node on: its links come up, unconfigured
    PowerOn { name: String },
    /// Power off and on at once. To the fabric, reloading the driver is the same
    #[command(visible_alias = "reload-driver")]
    Reboot { name: String },
    /// Hang the node's firmware: it answers no SMP and shows no counters, but its links and its forwarding still work
    Mute { name: String },
    /// Let a muted node answer again
    Unmute { name: String },
    /// Make a node answer every SMP with "busy" for this long. 0 ends that
    Busy { name: String, milliseconds: u32 },
    /// Add to a counter of a port, or of every port of a node
    Count {
        #[arg(value_name = "NAME[:PORT]")]
        target: String,
        /// As perfquery names it, such as SymbolErrorCounter
        #[arg(value_parser = parse_counter)]
        counter: Counter,
        #[arg(value_name = "NUMBER")]
        events: u64,
    },
    /// Lose this share of MADs, in each direction
    Loss {
        #[arg(value_name = "PERCENT", value_parser = parse_percent)]
        share: f64,
    },
    /// Add a virtual port to an HCA, which then supports virtualization
    AddVport {
        #[arg(value_name = "NAME[:PORT]")]
        target: String,
        /// From 1 to 1024
        index: u16,
        /// Its port and node GUID [default: a generated one]
        #[arg(value_parser = parse_guid)]
        guid: Option<Guid>,
    },
    /// Add this many virtual ports, with generated GUIDs, to one HCA or to every HCA
    AddVports {
        #[arg(value_name = "NUMBER")]
        count: u16,
        #[arg(value_name = "NAME[:PORT]")]
        target: Option<String>,
    },
    /// Remove a virtual port
    RemoveVport {
        #[arg(value_name = "NAME[:PORT]")]
        target: String,
        index: u16,
    },
}

impl From<Command> for FaultCommand {
    fn from(command: Command) -> Self {
        match command {
            Command::Unplug { target } => Self::Unplug(target),
            Command::Plug { target } => Self::Plug(target),
            Command::Move { from, to } => Self::Move { from, to },
            Command::Rate { target, rate } => Self::Rate { target, rate },
            Command::Replace { name } => Self::Replace(name),
            Command::PowerOff { name } => Self::PowerOff(name),
            Command::PowerOn { name } => Self::PowerOn(name),
            Command::Reboot { name } => Self::Reboot(name),
            Command::Mute { name } => Self::Mute(name),
            Command::Unmute { name } => Self::Unmute(name),
            Command::Busy { name, milliseconds } => Self::Busy { name, milliseconds },
            Command::Count { target, counter, events } => Self::Count { target, counter, events },
            Command::Loss { share } => Self::Loss(share),
            Command::AddVport { target, index, guid } => Self::AddVPort { target, index: VPortIndex(index), guid },
            Command::AddVports { count, target } => Self::AddVPorts { target, count },
            Command::RemoveVport { target, index } => Self::RemoveVPort { target, index: VPortIndex(index) },
        }
    }
}

fn parse_counter(name: &str) -> Result<Counter, String> {
    let found = Counter::ALL.into_iter().find(|counter| counter.to_string().eq_ignore_ascii_case(name));
    found.ok_or_else(|| format!("the counters are {}", Counter::ALL.map(|counter| counter.to_string()).join(", ")))
}

//! `weft partition`.

use clap::Subcommand;
use weft_api::commands::partition::{
    ChangedMember, Membership, NewMembers, PartitionAction, PartitionOutcome, PartitionRequest, PartitionSettings,
};
use weft_text::counted;

use super::Failure;
use super::connection::DaemonOptions;
use super::standbys::receipts;
use super::table::{Table, or_dash};

/// Create, change or delete a partition, without editing a file
///
/// Each command returns when the change is on disk, on the fabric and with the standbys. `weft partitions` lists them.
#[derive(clap::Args)]
pub(crate) struct PartitionArguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Create a partition
    Create {
        /// Letters, digits and -_. with a letter first
        name: String,
        /// The P_Key, from 0x0001 to 0x7ffe
        #[arg(long, value_name = "KEY", value_parser = parse_pkey)]
        pkey: u16,
        /// The first members, as for `weft partition add`
        #[arg(value_name = "PORT")]
        ports: Vec<String>,
        #[command(flatten)]
        member: MemberOptions,
        #[command(flatten)]
        group: GroupOptions,
        #[command(flatten)]
        connection: DaemonOptions,
    },
    /// Add ports to a partition, or change their membership
    ///
    /// An option that is not given stays as it is for a member. A new member gets what the partition was created with.
    Add {
        #[command(flatten)]
        members: Members,
        #[command(flatten)]
        member: MemberOptions,
        #[command(flatten)]
        connection: DaemonOptions,
    },
    /// Remove ports from a partition
    Remove {
        #[command(flatten)]
        members: Members,
        #[command(flatten)]
        connection: DaemonOptions,
    },
    /// Change a partition's IPoIB, MTU, rate or SL
    Set {
        /// The partition's name, or its P_Key after 0x
        name: String,
        #[command(flatten)]
        group: GroupOptions,
        #[command(flatten)]
        connection: DaemonOptions,
    },
    /// Delete a partition, and take its P_Key off all its members
    Delete {
        /// The partition's name, or its P_Key after 0x
        name: String,
        #[command(flatten)]
        connection: DaemonOptions,
    },
}

#[derive(clap::Args)]
#[command(about = None, long_about = None)]
struct Members {
    /// The partition's name, or its P_Key after 0x
    name: String,
    /// A host, a hostlist such as 'node[1-8]', or a port GUID. The port may be absent
    #[arg(value_name = "PORT", required = true)]
    ports: Vec<String>,
}

#[derive(clap::Args)]
#[command(about = None, long_about = None)]
struct MemberOptions {
    /// Two limited members cannot reach each other [default: full]
    #[arg(long)]
    membership: Option<Membership>,
    /// Put the P_Key at index 0 of the members' tables
    #[arg(long, overrides_with = "no_index0")]
    index0: bool,
    /// Leave index 0 to the default partition, which is the default
    #[arg(long)]
    no_index0: bool,
}

#[derive(clap::Args)]
#[command(about = None, long_about = None)]
struct GroupOptions {
    /// Give the partition an IPoIB broadcast group, which is the default
    #[arg(long, overrides_with = "no_ipoib")]
    ipoib: bool,
    /// Give it none
    #[arg(long)]
    no_ipoib: bool,
    /// The MTU of that group [default: 2048]
    #[arg(long, value_name = "BYTES")]
    mtu: Option<u16>,
    /// The rate of that group, such as 100G [default: 10G]
    #[arg(long, value_name = "GB/S", value_parser = parse_rate)]
    rate: Option<f64>,
    /// The SL of the partition's paths and group, if the daemon has qos [default: 0]
    #[arg(long, value_parser = clap::value_parser!(u8).range(..=15))]
    sl: Option<u8>,
}

impl MemberOptions {
    fn index0(&self) -> Option<bool> {
        (self.index0 || self.no_index0).then_some(self.index0)
    }
}

impl GroupOptions {
    fn settings(&self) -> PartitionSettings {
        let ipoib = (self.ipoib || self.no_ipoib).then_some(self.ipoib);
        PartitionSettings { ipoib, mtu_bytes: self.mtu, rate_gbps: self.rate, sl: self.sl, ..Default::default() }
    }
}

fn parse_pkey(text: &str) -> Result<u16, &'static str> {
    let number = weft_text::parse_unambiguous_integer(text).and_then(|number| number.try_into().ok());
    number.ok_or("it must be a P_Key such as 0x0100, or a decimal number without a leading 0")
}

fn parse_rate(text: &str) -> Result<f64, &'static str> {
    let number = text.strip_suffix(['G', 'g']).unwrap_or(text).parse().ok().filter(|it: &f64| it.is_finite());
    number.ok_or("it must be a rate in Gb/s, such as 100G")
}

pub(crate) fn run(PartitionArguments { command }: PartitionArguments) -> Result<(), Failure> {
    let change = |partition| PartitionRequest::new(PartitionAction::Change { partition });
    let (request, connection) = match command {
        Command::Create { name, pkey, ports, member, group, connection } => {
            let settings =
                PartitionSettings { membership: member.membership, index0: member.index0(), ..group.settings() };
            let add = vec![NewMembers { ports, membership: None, index0: None }];
            (
                PartitionRequest { settings, add, ..PartitionRequest::new(PartitionAction::Create { name, pkey }) },
                connection,
            )
        }
        Command::Add { members: Members { name, ports }, member, connection } => {
            let add = vec![NewMembers { ports, membership: member.membership, index0: member.index0() }];
            (PartitionRequest { add, ..change(name) }, connection)
        }
        Command::Remove { members: Members { name, ports }, connection } => {
            (PartitionRequest { remove: ports, ..change(name) }, connection)
        }
        Command::Set { name, group, connection } => {
            (PartitionRequest { settings: group.settings(), ..change(name) }, connection)
        }
        Command::Delete { name, connection } => {
            (PartitionRequest::new(PartitionAction::Delete { partition: name }), connection)
        }
    };
    let outcome = connection.ask(&request)?;
    connection.warn(&outcome.warnings);
    connection.show(&outcome, |outcome| text(&request.action, outcome))
}

fn text(action: &PartitionAction, outcome: &PartitionOutcome) -> String {
    let PartitionOutcome { name, pkey, added, removed, .. } = outcome;
    let verdict = match action {
        _ if !outcome.changed => "was like that already".to_owned(),
        _ if outcome.deleted => "is deleted".to_owned(),
        PartitionAction::Create { .. } => format!("is created, with {}", counted(added.len(), "member")),
        _ => "is changed".to_owned(),
    };
    let mut table = Table::default();
    for (verb, members) in [("added", added), ("removed", removed)] {
        for ChangedMember { guid, port, cabled_to } in members {
            let place = cabled_to.as_ref().map_or_else(|| or_dash(None::<&str>), |far| format!("on {far}"));
            table.row(&[&verb, guid, &port.as_ref().map_or("absent".into(), ToString::to_string), &place]);
        }
    }
    let standbys = String::from_iter(receipts(&outcome.standbys, "this change").into_iter().map(|line| line + "\n"));
    format!("Partition {name} ({pkey}) {verdict}.\n{table}{standbys}")
}

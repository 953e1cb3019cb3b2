//! `weft partitions`.

use weft_api::commands::partitions::{ExportRequest, PartitionList, PartitionsRequest};

use super::Failure;
use super::connection::DaemonOptions;
use super::table::{Table, or_dash};

/// List the partitions, as the ports' P_Key tables have them
#[derive(clap::Args)]
pub(crate) struct PartitionsArguments {
    /// List the members of the partition with this name or P_Key, or the partitions of this node or port
    name: Option<String>,
    /// List each member of every partition
    #[arg(short, long)]
    members: bool,
    /// Print all partitions as one partitions.conf, those that `weft partition` has created too
    #[arg(long, conflicts_with_all = ["name", "members"])]
    export: bool,
    #[command(flatten)]
    connection: DaemonOptions,
}

pub(crate) fn run(arguments: PartitionsArguments) -> Result<(), Failure> {
    let PartitionsArguments { name, members, export, connection } = arguments;
    if export {
        return connection.show(&connection.ask(&ExportRequest {})?, |export| export.partitions_conf.clone());
    }
    let text = if members || name.is_some() { member_table } else { table };
    connection.show(&connection.ask(&PartitionsRequest { name })?, text)
}

fn table(PartitionList { partitions }: &PartitionList) -> String {
    let mut table = Table::new(&["P_Key", "Name", "Full", "Limited", "Absent"]);
    for entry in partitions {
        let name = or_dash(entry.name.as_ref());
        let full = entry.full_members.len();
        let limited = entry.limited_members.len();
        table.row(&[&entry.pkey, &name, &full, &limited, &entry.absent.len()]);
    }
    table.to_string()
}

fn member_table(PartitionList { partitions }: &PartitionList) -> String {
    let mut table = Table::new(&["P_Key", "Name", "Member", "Membership"]);
    for entry in partitions {
        let full = entry.full_members.iter().map(|port| (port.to_string(), "full"));
        let limited = entry.limited_members.iter().map(|port| (port.to_string(), "limited"));
        let absent = entry.absent.iter().map(|guid| (guid.to_string(), "listed, but no port has this GUID"));
        for (member, membership) in full.chain(limited).chain(absent) {
            table.row(&[&entry.pkey, &or_dash(entry.name.as_ref()), &member, &membership]);
        }
    }
    table.to_string()
}

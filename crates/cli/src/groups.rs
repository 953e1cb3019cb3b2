//! `weft groups`.

use weft_api::commands::groups::{GroupList, GroupsRequest};

use super::Failure;
use super::connection::DaemonOptions;
use super::table::{Table, gigabits, or_dash};

/// List the multicast groups
#[derive(clap::Args)]
pub(crate) struct GroupsArguments {
    /// Only the group with this MGID or MLID, or the groups that this node or port is in
    name: Option<String>,
    /// List each member
    #[arg(short, long)]
    members: bool,
    #[command(flatten)]
    connection: DaemonOptions,
}

pub(crate) fn run(GroupsArguments { name, members, connection }: GroupsArguments) -> Result<(), Failure> {
    connection.show(&connection.ask(&GroupsRequest { name })?, if members { member_table } else { table })
}

fn table(GroupList { groups }: &GroupList) -> String {
    let mut table = Table::new(&["MGID", "MLID", "P_Key", "Q_Key", "MTU", "Rate", "SL", "Members"]);
    for group in groups {
        let mlid = format!("{:#x}", group.mlid);
        let mtu = or_dash(group.mtu_bytes);
        let rate = gigabits(group.megabits_per_second);
        table.row(&[&group.mgid, &mlid, &group.pkey, &group.qkey, &mtu, &rate, &group.sl, &group.members.len()]);
    }
    table.to_string()
}

fn member_table(GroupList { groups }: &GroupList) -> String {
    let mut table = Table::new(&["MGID", "Member", "Receives"]);
    for (group, member) in groups.iter().flat_map(|group| group.members.iter().map(move |member| (group, member))) {
        table.row(&[&group.mgid, &member.port, &if member.receives { "yes" } else { "no" }]);
    }
    table.to_string()
}

//! `weft links`.

use weft_api::commands::links::{LinkList, LinksRequest};

use super::Failure;
use super::connection::DaemonOptions;
use super::table::{Table, or_dash};

/// List the cables, with their states and rates
#[derive(clap::Args)]
pub(crate) struct LinksArguments {
    /// Only the ports of this node, empty ones too, or only NAME:PORT
    name: Option<String>,
    #[command(flatten)]
    connection: DaemonOptions,
}

pub(crate) fn run(LinksArguments { name, connection }: LinksArguments) -> Result<(), Failure> {
    connection.show(&connection.ask(&LinksRequest { name })?, table)
}

fn table(LinkList { links }: &LinkList) -> String {
    let note = if links.iter().any(|link| link.note.is_some()) { "Note" } else { "" };
    let mut table = Table::new(&["From", "To", "State", "Rate", "MTU", note]);
    for link in links {
        let to = or_dash(link.to.as_ref());
        let rate = or_dash(link.rate.as_ref());
        let mtu = or_dash(link.mtu_bytes);
        table.row(&[&link.from, &to, &link.state, &rate, &mtu, &link.note.as_deref().unwrap_or_default()]);
    }
    table.to_string()
}

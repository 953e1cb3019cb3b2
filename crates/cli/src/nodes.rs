//! `weft nodes`.

use weft_api::commands::nodes::{NodeKind, NodeList, NodesRequest};

use super::Failure;
use super::connection::DaemonOptions;
use super::table::{Table, or_dash};

/// List the switches and HCAs, with their addresses
#[derive(clap::Args)]
pub(crate) struct NodesArguments {
    /// Only this one: a host name, description, GUID, GID or LID
    name: Option<String>,
    #[command(flatten)]
    connection: DaemonOptions,
}

pub(crate) fn run(NodesArguments { name, connection }: NodesArguments) -> Result<(), Failure> {
    connection.show(&connection.ask(&NodesRequest { name })?, table)
}

fn table(NodeList { nodes }: &NodeList) -> String {
    let has_notes = nodes.iter().flat_map(|node| &node.end_ports).any(|port| port.note.is_some());
    let note = if has_notes { "Note" } else { "" };
    let mut table = Table::new(&["Name", "Kind", "Port", "Port GUID", "LID", "State", "Cabled to", note]);
    for node in nodes {
        let kind = match node.kind {
            NodeKind::Switch => "switch",
            NodeKind::Adapter => "HCA",
            NodeKind::Router => "router",
        };
        for port in &node.end_ports {
            let of_switch = || format!("{} of {} ports", node.cabled_ports, node.port_count);
            let cabling = port.cabled_to.as_ref().map_or_else(of_switch, ToString::to_string);
            let lid = or_dash(port.lid);
            let state = or_dash(port.state.as_ref());
            let (kind, number) = match &port.virtual_port {
                Some(vport) => ("virtual", format!("{}/{}", port.port, vport.index)),
                None => (kind, port.port.to_string()),
            };
            table.row(&[
                &weft_api::names::short_name(&node.name),
                &kind,
                &number,
                &port.guid,
                &lid,
                &state,
                &cabling,
                &port.note.as_deref().unwrap_or_default(),
            ]);
        }
    }
    table.to_string()
}

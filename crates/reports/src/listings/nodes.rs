//! `nodes`: the nodes of the subnet, with the ports that have addresses.

use weft_api::commands::nodes::VirtualPortEntry;
use weft_api::commands::nodes::{EndPortEntry, NodeEntry, NodeKind, NodeList, NodesRequest};
use weft_api::names::GuidText;
use weft_api::protocol::Refusal;
use weft_fabric::{Endpoint, NodeId};
use weft_mad::Gid;
use weft_subnet::Snapshot;

use crate::naming::Names;
use crate::silent::Silence;

pub fn list(subnet: &Snapshot, request: &NodesRequest) -> Result<NodeList, Refusal> {
    let names = Names::new(&subnet.topology);
    let nodes = names.select(request.name.as_deref())?;
    let silence = Silence::of(subnet);
    Ok(NodeList { nodes: nodes.into_iter().map(|id| describe(subnet, &names, &silence, id)).collect() })
}

fn describe(subnet: &Snapshot, names: &Names<'_>, silence: &Silence, id: NodeId) -> NodeEntry {
    let topology = &subnet.topology;
    let node = subnet.topology.node(id);
    let end_port = |endpoint @ Endpoint { port: at, guid, vport, .. }| {
        let port = topology.port(at);
        EndPortEntry {
            port: at.number.0,
            guid: GuidText(guid),
            gid: Gid::new(port.info.subnet_prefix(), guid).to_string(),
            lid: subnet.lids_of(endpoint).map(|lids| lids.base().0),
            lmc: if vport.is_some() { 0 } else { port.info.lmc().0 },
            state: (!node.is_switch()).then(|| vport.map_or(port.info.state(), |it| it.info.state()).to_string()),
            cabled_to: topology.peer(at).map(|far| names.port(far)),
            virtual_port: vport.map(|vport| VirtualPortEntry {
                index: vport.index.0,
                node_guid: GuidText(vport.node.node_guid()),
                description: vport.description.to_string(),
            }),
            note: silence.note(names, at),
        }
    };
    NodeEntry {
        name: names.name(id),
        guid: GuidText(node.guid()),
        description: node.description.to_string(),
        kind: NodeKind::of(node.info.node_type()),
        port_count: node.info.port_count(),
        cabled_ports: topology.links_of(id).count(),
        end_ports: topology.endpoints_of(id).map(end_port).collect(),
    }
}

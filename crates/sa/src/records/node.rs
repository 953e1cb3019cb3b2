//! Answers queries for NodeRecord.

use weft_fabric::VirtualPort;
use weft_mad::sa::{NodeComponent, NodeRecord};

use crate::request::context::Context;
use crate::request::reply::{self, HandlerResult};

pub(crate) fn query(context: &Context<'_>) -> HandlerResult {
    let subnet = context.subnet;
    let mut query = context.query::<NodeRecord>();
    let of_guid = query.given(NodeComponent::PortGuid, NodeRecord::port_guid).and_then(|guid| subnet.by_guid(guid));
    let ports =
        context.listed_endpoints(query.take(NodeComponent::Lid, NodeRecord::lid).or(of_guid.map(|port| port.lid())));
    let records = ports.iter().map(|&port| {
        let node = subnet.node(port);
        let mut info = *node.info.clone().set_port_guid(port.guid).set_local_port(port.at.number);
        let vport = subnet.vport(port);
        if let Some(VirtualPort { node, .. }) = vport {
            info.set_node_guid(node.node_guid()).set_partition_cap(node.partition_cap());
            info.set_port_count(node.port_count()).set_local_port(node.local_port());
        }
        let description = vport.map_or(node.description, |vport| vport.description);
        *NodeRecord::default().set_lid(port.lid()).set_node_info(info).set_description(description)
    });
    reply::select(context, &query, ports.len(), records)
}

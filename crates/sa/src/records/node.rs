//! Answers queries for NodeRecord.

use weft_mad::sa::{NodeComponent, NodeRecord};

use crate::request::context::Context;
use crate::request::reply::{self, HandlerResult};

pub(crate) fn query(context: &Context<'_>) -> HandlerResult {
    let subnet = context.subnet;
    let mut query = context.query::<NodeRecord>();
    let of_guid = query.given(NodeComponent::PortGuid, NodeRecord::port_guid).and_then(|guid| subnet.by_guid(guid));
    let ports =
        context.visible_ports(query.take(NodeComponent::Lid, NodeRecord::lid).or(of_guid.map(|port| port.lid())));
    let records = ports.iter().map(|&port| {
        let node = subnet.node(port);
        let info = *node.info.clone().set_port_guid(port.guid).set_local_port(port.at.number);
        *NodeRecord::default().set_lid(port.lid()).set_node_info(info).set_description(node.description)
    });
    reply::select(context, &query, ports.len(), records)
}

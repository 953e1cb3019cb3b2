//! `links`: the cables of the subnet.

use std::collections::BTreeSet;

use weft_api::commands::links::{LinkEntry, LinkList, LinksRequest};
use weft_api::protocol::Refusal;
use weft_fabric::PortRef;
use weft_subnet::Snapshot;

use crate::naming::Names;

/// Lists each link once. If the request names a node, its empty ports are listed too.
pub fn list(subnet: &Snapshot, request: &LinksRequest) -> Result<LinkList, Refusal> {
    let topology = &subnet.topology;
    let names = Names::new(&subnet.topology);
    let named = request.name.as_deref().map(|text| names.find(text)).transpose()?;
    let is_wanted = |port: &PortRef| match &named {
        Some(named) => named.iter().any(|it| it.covers(*port)),
        None => topology.port(*port).info.state().is_up() || topology.peer(*port).is_some(),
    };
    let nodes = names.select(request.name.as_deref())?.into_iter();
    let ports = nodes.flat_map(|id| topology.node(id).external_ports().map(move |number| id.port(number)));
    let mut listed = BTreeSet::new();
    let ports = ports.filter(is_wanted).filter(|&port| listed.insert(topology.peer(port).unwrap_or(port).min(port)));
    Ok(LinkList { links: ports.map(|port| describe(subnet, &names, port)).collect() })
}

fn describe(subnet: &Snapshot, names: &Names<'_>, port: PortRef) -> LinkEntry {
    let topology = &subnet.topology;
    let info = &topology.port(port).info;
    let far = topology.peer(port);
    let state = far.map_or(info.state(), |far| info.state().min(topology.port(far).info.state()));
    // The PortInfo of an uncabled HCA port is stale, because no SMP can reach that port.
    let is_known = far.is_some() || topology.node(port.node).is_switch();
    let rate = (is_known && state.is_up()).then(|| topology.rate(port));
    let failed_links = subnet.failed_links.iter().find(|failed_links| failed_links.egress_port == port);
    LinkEntry {
        from: names.port(port),
        to: far.map(|far| names.port(far)),
        state: if is_known { state.to_string() } else { "Unknown".into() },
        rate: rate.map(|rate| rate.to_string()),
        megabits_per_second: rate.map(|rate| rate.megabits()),
        mtu_bytes: rate.and(info.neighbor_mtu().bytes()),
        note: match failed_links {
            Some(failed_links) => Some(format!("left out: the far end {}", failed_links.cause)),
            None if is_known => subnet.excluded_links.isl_at(topology, port).map(ToString::to_string),
            None => Some("not cabled to this subnet".into()),
        },
    }
}

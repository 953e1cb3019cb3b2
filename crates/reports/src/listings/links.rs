//! `links`: the cables of the subnet.

use std::collections::BTreeSet;

use weft_api::commands::links::{LinkEntry, LinkList, LinksRequest};
use weft_api::protocol::Refusal;
use weft_fabric::PortRef;
use weft_subnet::Snapshot;
use weft_subnet::excluded::IslUsage;

use crate::check::is_disabled;
use crate::naming::Names;
use crate::silent::Silence;

/// Lists each link once. If the request names a node, its empty ports are listed too.
pub fn list(subnet: &Snapshot, request: &LinksRequest) -> Result<LinkList, Refusal> {
    let topology = &subnet.topology;
    let names = Names::new(&subnet.topology);
    let named = request.name.as_deref().map(|text| names.find(text)).transpose()?;
    let is_wanted = |port: &PortRef| match &named {
        Some(named) => named.iter().any(|it| it.covers(*port)),
        None => {
            topology.port(*port).info.state().is_up() || topology.peer(*port).is_some() || is_disabled(topology, *port)
        }
    };
    let nodes = names.select(request.name.as_deref())?.into_iter();
    let ports = nodes.flat_map(|id| topology.node(id).external_ports().map(move |number| id.port(number)));
    let mut listed = BTreeSet::new();
    let ports = ports.filter(is_wanted).filter(|&port| listed.insert(topology.peer(port).unwrap_or(port).min(port)));
    let silence = Silence::of(subnet);
    Ok(LinkList { links: ports.map(|port| describe(subnet, &names, &silence, port)).collect() })
}

fn describe(subnet: &Snapshot, names: &Names<'_>, silence: &Silence, port: PortRef) -> LinkEntry {
    let topology = &subnet.topology;
    let info = &topology.port(port).info;
    let far = topology.peer(port);
    let state = far.map_or(info.state(), |far| info.state().min(topology.port(far).info.state()));
    // The PortInfo of an uncabled HCA port is stale, because no SMP can reach that port.
    let is_known = far.is_some() || topology.node(port.node).is_switch();
    let rate = (is_known && state.is_up()).then(|| topology.rate(port));
    let left_out = subnet.failed_links.iter().find(|link| link.egress_port == port && link.is_left_out(topology));
    let excluded = subnet.excluded_links.isl_at(topology, port);
    LinkEntry {
        from: names.port(port),
        to: far.map(|far| names.port(far)),
        state: if is_known { state.to_string() } else { "Unknown".into() },
        rate: rate.map(|rate| rate.to_string()),
        megabits_per_second: rate.map(|rate| rate.megabits()),
        mtu_bytes: rate.and(info.neighbor_mtu().bytes()),
        note: match (left_out, silence.note_on_link(names, port)) {
            (Some(link), _) => Some(format!("left out: the far end {}", link.cause)),
            (None, Some(note)) => match excluded.filter(|isl| isl.usage == IslUsage::Unused) {
                Some(isl) => Some(format!("{note}; the ISL is {isl}")),
                None => Some(note),
            },
            (None, None) if is_disabled(topology, port) => Some("disabled".into()),
            (None, None) if is_known => excluded.map(ToString::to_string),
            (None, None) => Some("not cabled to this subnet".into()),
        },
    }
}

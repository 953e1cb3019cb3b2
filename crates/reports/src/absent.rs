//! Adds missing nodes back to a topology, so that the map can draw them and their names can still be looked up.

use std::collections::BTreeMap;
use std::sync::Arc;

use weft_fabric::Topology;
use weft_mad::{NodeDescription, NodeInfo, NodeType, PortNum};

use crate::events::difference::End;
use crate::events::lost::LostCable;
use crate::naming::Names;

/// If `name` is that of a node which has gone, says since when and where it was cabled.
pub fn explain_absence(topology: &Topology, lost: &[Arc<LostCable>], name: &str) -> Option<String> {
    let whole = restore(topology, lost);
    let guid = whole.node(Names::new(&whole).find(name).ok()?.first()?.node()).guid();
    let directions = lost.iter().flat_map(|cable| {
        let [one, other] = &cable.link.ends;
        [(cable, &one.name, &other.name), (cable, &other.name, &one.name)]
    });
    let (cable, near, far) = directions.filter(|(_, near, _)| near.node_guid.0 == guid).max_by_key(|it| it.0.since)?;
    Some(format!(
        "{} is missing {}; it was cabled to {far}",
        weft_api::names::short_name(&near.node),
        cable.since_text()
    ))
}

pub fn restore(topology: &Topology, lost: &[Arc<LostCable>]) -> Topology {
    let mut ends = Vec::from_iter(lost.iter().flat_map(|cable| &cable.link.ends));
    ends.sort_by_key(|end| end.name.port);
    let highest_ports = BTreeMap::from_iter(ends.into_iter().map(|end| (end.name.node_guid.0, end)));
    let mut whole = topology.clone();
    for (guid, End { name, is_switch }) in highest_ports {
        let mut info = NodeInfo::default();
        let node_type = if *is_switch { NodeType::Switch } else { NodeType::ChannelAdapter };
        info.set_node_type(node_type).set_node_guid(guid).set_port_count(name.port);
        if let Some(id) = whole.add_node(info) {
            // Strip the GUID from the name: `Names` adds it again if the name is still shared.
            whole.node_mut(id).description = NodeDescription::new(name.node.trim_end_matches(&format!(" ({guid})")));
        }
    }
    for cable in lost {
        let free_port = |End { name, .. }: &End| {
            let port = whole.find(name.node_guid.0)?.port(PortNum(name.port));
            (whole.node(port.node).has_port(port.number) && whole.peer(port).is_none()).then_some(port)
        };
        if let [Some(one), Some(other)] = cable.link.ends.each_ref().map(free_port) {
            whole.connect(one, other);
        }
    }
    whole
}

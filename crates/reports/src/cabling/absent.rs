//! Adds absent nodes to a topology, so that the map can draw them and their names can still be looked up.

use std::collections::BTreeMap;

use weft_api::names::short_name;
use weft_fabric::Topology;
use weft_mad::{NodeDescription, NodeInfo, NodeType};

use super::{Cabling, End, Link};
use crate::naming::Names;

impl Cabling {
    /// If `name` is that of a node which has gone, says since when and where it was cabled.
    pub fn explain_absence(&self, name: &str) -> Option<String> {
        let whole = self.whole();
        let names = Names::new(&whole);
        let node = names.find(name).ok()?.first()?.node();
        let (cable, far) = self.lost.of_node(whole.node(node).guid()).max_by_key(|(cable, _)| cable.since)?;
        let name = short_name(&names.name(node));
        Some(format!("{name} is missing {}; it was cabled to {}", cable.since_text(), far.name))
    }
}

/// `topology` with the nodes of these ends, each with as many ports as the ends name.
pub fn with_nodes<'a>(topology: &Topology, ends: impl IntoIterator<Item = &'a End>) -> Topology {
    let mut ends = Vec::from_iter(ends);
    ends.sort_by_key(|end| end.name.port);
    let highest_ports = BTreeMap::from_iter(ends.into_iter().map(|end| (end.name.node_guid.0, end)));
    let mut whole = topology.clone();
    for (guid, end @ End { name, is_switch }) in highest_ports {
        let mut info = NodeInfo::default();
        let node_type = if *is_switch { NodeType::Switch } else { NodeType::ChannelAdapter };
        info.set_node_type(node_type).set_node_guid(guid).set_port_count(name.port);
        if let Some(id) = whole.add_node(info) {
            // `Names` adds the GUID again if the name is still shared.
            whole.node_mut(id).description = NodeDescription::new(end.bare_name());
        }
    }
    whole
}

/// `topology` with the nodes of these links, and with the links whose ports are free. Each node keeps its ID.
pub fn restore<'a>(topology: &Topology, links: impl IntoIterator<Item = &'a Link, IntoIter: Clone>) -> Topology {
    let links = links.into_iter();
    let mut whole = with_nodes(topology, links.clone().flat_map(|link| &link.ends));
    for link in links {
        let free_ports = link.ports().map(|key| key.find(&whole).filter(|&port| whole.peer(port).is_none()));
        let [Some(one), Some(other)] = free_ports else { continue };
        whole.connect(one, other);
        for end in [one, other] {
            whole.port_mut(end).info.set_rate(link.rate);
            whole.port_mut(whole.end_port_of(end)).info.declare_rate(link.rate);
        }
    }
    whole
}

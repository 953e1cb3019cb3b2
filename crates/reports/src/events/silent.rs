//! Events for nodes that fall silent, and for those that answer again.

use std::collections::BTreeSet;

use weft_api::event::{Event, EventKind};
use weft_fabric::NodeId;
use weft_mad::Guid;

use super::detector::Subnet;
use super::wording::statement;
use crate::naming::Names;
use crate::silent;

/// The node GUIDs of the nodes that were reported as silent, and that no SMP has reached since.
#[derive(Default)]
pub(super) struct SilentNodes(BTreeSet<Guid>);

impl SilentNodes {
    /// Gives at most one event of each kind for switches, and one for HCAs. A silent node that leaves the subnet has
    /// only its "down" event.
    pub(super) fn compare(&mut self, names: &Names<'_>, subnet: &Subnet) -> Vec<Event> {
        let Subnet { topology, failed_links, unmanaged, .. } = subnet;
        let silent = silent::nodes(topology, failed_links);
        let is_unmanaged =
            |id: NodeId| silent.contains_key(&id) || topology.end_ports_of(id).any(|port| unmanaged.contains(&port));
        let ended = self.0.extract_if(.., |&guid| !topology.find(guid).is_some_and(is_unmanaged));
        let answering = Vec::from_iter(ended.filter_map(|guid| topology.find(guid)));
        let new = Vec::from_iter(silent.keys().copied().filter(|&id| self.0.insert(topology.node(id).guid())));

        let mut events = Vec::new();
        for (kind, state, ids) in
            [(EventKind::NodeSilent, "silent", new), (EventKind::NodeAnswers, "no longer silent", answering)]
        {
            for (noun, is_switch) in [("switch", true), ("HCA", false)] {
                let ids = Vec::from_iter(ids.iter().copied().filter(|&id| topology.node(id).is_switch() == is_switch));
                let Some(&first) = ids.first() else { continue };
                let nodes = Vec::from_iter(ids.iter().map(|&id| names.node(id)));
                let mut message = statement(noun, &nodes, nodes.len(), state);
                if kind == EventKind::NodeSilent {
                    let separator = if nodes.len() == 1 { ": " } else { "; for each, " };
                    message.extend([separator, silent::explain(topology, first)]);
                }
                let (switches, hosts) = if is_switch { (nodes, Vec::new()) } else { (Vec::new(), nodes) };
                events.push(Event::new(kind, message).with_nodes(switches, hosts));
            }
        }
        events
    }
}

//! Warns of GUIDs and ports that the routing files name, but the fabric lacks.

use std::collections::BTreeSet;

use weft_fabric::SwitchGraph;
use weft_mad::{Guid, PortNum};
use weft_text::first_of;

use crate::{Destination, Options};

/// The most GUIDs that one warning names.
const EXAMPLES: usize = 3;

impl Options {
    /// Warnings for the log: at most two lines for each file.
    pub fn unknown_guid_warnings(&self, graph: &SwitchGraph, destinations: &[Destination]) -> Vec<String> {
        let end_ports = BTreeSet::from_iter(destinations.iter().map(|destination| destination.guid));
        let egresses =
            BTreeSet::from_iter(destinations.iter().map(|destination| (destination.switch, destination.egress)));
        let switches = |key, guids: &mut dyn Iterator<Item = Guid>| {
            let absent = BTreeSet::from_iter(guids.filter(|&guid| graph.find(guid).is_none()));
            warning(key, "node GUIDs that no switch on the fabric has", absent, Guid::to_string)
        };
        let ports = |key, guids: &mut dyn Iterator<Item = Guid>| {
            let absent = guids.filter(|guid| !end_ports.contains(guid)).collect();
            warning(key, "port GUIDs that are not on the fabric", absent, Guid::to_string)
        };
        let switch_ports = |key, named: Vec<(Guid, PortNum)>| {
            let is_unlinked = |&(guid, port): &(Guid, PortNum)| {
                graph.find(guid).is_some_and(|switch| {
                    !egresses.contains(&(switch, port)) && graph.isls(switch).iter().all(|isl| isl.port != port)
                })
            };
            let unlinked = named.iter().copied().filter(is_unlinked).collect();
            let unlinked = warning(key, "ports without a link", unlinked, |(guid, port)| format!("{guid} port {port}"));
            [switches(key, &mut named.iter().map(|&(guid, _)| guid)), unlinked]
        };

        let mut lines = vec![
            ports("cn_guid_file", &mut self.compute_nodes.iter().copied()),
            ports("io_guid_file", &mut self.io_nodes.iter().copied()),
            ports("guid_routing_order_file", &mut self.routing_order.iter().copied()),
            switches("root_guid_file", &mut self.roots.iter().copied()),
            switches("ids_guid_file", &mut self.ids.keys().copied()),
        ];
        let ordered = self.port_orders.iter().flat_map(|(&guid, order)| order.iter().map(move |&port| (guid, port)));
        lines.extend(switch_ports("port_search_ordering_file", ordered.collect()));
        lines.extend(switch_ports("hop_weights_file", self.hop_weights.keys().copied().collect()));
        lines.extend(switch_ports("port_prof_ignore_file", self.ignored_ports.iter().copied().collect()));
        let tables = self.tables_file.iter().map(|file| ("lfts_file", &file.0));
        for (key, dump) in tables.chain(self.lid_matrix.iter().map(|file| ("lid_matrix_dump_file", &file.0))) {
            lines.extend([switches(key, &mut dump.switches()), ports(key, &mut dump.ports())]);
        }
        lines.into_iter().flatten().collect()
    }
}

fn warning<T>(key: &str, kind: &str, unknown: BTreeSet<T>, name: impl Fn(&T) -> String) -> Option<String> {
    if unknown.is_empty() {
        return None;
    }
    Some(format!("{key} names {kind}: {}", first_of(unknown.iter().map(name), unknown.len(), EXAMPLES)))
}

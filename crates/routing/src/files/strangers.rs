//! What the files name, but the fabric lacks.

use std::collections::BTreeSet;

use weft_fabric::SwitchGraph;
use weft_mad::{Guid, PortNum};

use crate::{Destination, Options};

/// How many a line names.
const EXAMPLES: usize = 3;

impl Options {
    /// Warnings for the log: at most two lines for each file.
    pub fn strangers(&self, graph: &SwitchGraph, destinations: &[Destination]) -> Vec<String> {
        let end_ports = BTreeSet::from_iter(destinations.iter().map(|destination| destination.guid));
        let exits = BTreeSet::from_iter(destinations.iter().map(|destination| (destination.switch, destination.exit)));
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
                    !exits.contains(&(switch, port)) && graph.trunks(switch).iter().all(|trunk| trunk.port != port)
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
        for (key, sheet) in tables.chain(self.lid_matrix.iter().map(|file| ("lid_matrix_dump_file", &file.0))) {
            lines.extend([switches(key, &mut sheet.switches()), ports(key, &mut sheet.ports())]);
        }
        lines.into_iter().flatten().collect()
    }
}

fn warning<T>(key: &str, kind: &str, strangers: BTreeSet<T>, name: impl Fn(&T) -> String) -> Option<String> {
    let examples = Vec::from_iter(strangers.iter().take(EXAMPLES).map(name)).join(", ");
    match strangers.len() {
        0 => None,
        1..=EXAMPLES => Some(format!("{key} names {kind}: {examples}")),
        count => Some(format!("{key} names {kind}: {examples} and {} more", count - EXAMPLES)),
    }
}

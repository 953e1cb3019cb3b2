//! The ports to route to: those on the fabric, and the hosts that are away.

use std::collections::BTreeMap;

use weft_fabric::{PortRef, SwitchGraph};
use weft_mad::{Guid, Lid, LidRange, PortNum, PortState};
use weft_routing::{Destination, DestinationKind};

use crate::lids::{LidManager, LidSet};
use crate::sweep::known::Known;

/// Where a host's port is, or last was.
#[derive(Clone, Copy, Debug)]
struct Attachment {
    lids: LidRange,
    switch: Guid,
    port: PortNum,
    kind: DestinationKind,
}

/// A host that is away keeps its routes up to its last switch, so that its reboot costs two table writes.
#[derive(Debug, Default)]
pub struct Attachments(BTreeMap<Guid, Attachment>);

impl Attachments {
    /// In the order of their LIDs.
    pub fn destinations(
        &mut self,
        known: &Known,
        lids: &LidManager,
        graph: &SwitchGraph,
        limit: Lid,
    ) -> Vec<Destination> {
        let topology = &known.topology;
        let mut destinations = Vec::new();
        let mut taken = LidSet::default();
        for port in topology.end_ports() {
            let guid = topology.port(port).guid;
            let Some(lids) = lids.lids_of(guid) else { continue };
            let Some(destination) = Destination::of(topology, graph, port, lids) else { continue };
            if destination.kind != DestinationKind::Switch {
                let Destination { switch, exit: port, kind, .. } = destination;
                self.0.insert(guid, Attachment { lids, switch: graph.guids()[switch.index()], port, kind });
            }
            taken.claim(lids);
            destinations.push(destination);
        }
        self.0.retain(|&guid, &mut Attachment { lids, switch, port, kind }| {
            if known.find_port(guid).is_some() {
                return true;
            }
            let is_free = lids.last() <= limit && taken.claim(lids);
            if let Some(switch) = graph.find(switch).filter(|_| is_free) {
                let exit =
                    if carries_unmanaged_traffic(known, graph.node(switch).port(port)) { port } else { PortNum::NONE };
                destinations.push(Destination { guid, lids, switch, exit, kind });
            }
            is_free
        });
        destinations.sort_by_key(|destination| destination.lids);
        destinations
    }
}

/// A host whose management agent hangs may still be doing useful work.
fn carries_unmanaged_traffic(known: &Known, gate: PortRef) -> bool {
    known.topology.node(gate.node).has_port(gate.number)
        && known.topology.peer(gate).is_none()
        && known.info(gate).state() == PortState::Active
}

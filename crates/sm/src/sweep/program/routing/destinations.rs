//! The ports to route to: those on the fabric, and the hosts that are away.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use weft_fabric::{PortRef, SwitchGraph};
use weft_mad::{Guid, Lid, LidRange, PortNum, PortState};
use weft_routing::{Destination, DestinationKind};

use crate::lids::{LidManager, LidSet};
use crate::sweep::model::Known;
use crate::sweep::change_tracking::Watch;

/// Where an end port is, or last was.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Attachment {
    lids: LidRange,
    switch: Guid,
    port: PortNum,
    kind: DestinationKind,
}

/// The switches, the highest usable LID and [`LidManager::grants`].
type Terms = (Arc<[Guid]>, Lid, u64);

/// A host that is away keeps its routes up to its last switch, so that its reboot costs two table writes.
#[derive(Debug, Default)]
pub struct Attachments {
    present: Watch<(Guid, Attachment), u64>,
    /// By port GUID.
    away: BTreeMap<Guid, Attachment>,
    terms: Terms,
    destinations: Arc<Vec<Destination>>,
}

impl Attachments {
    /// In the order of their LIDs, and as if no host were away. So it is the same list after a reboot.
    pub fn destinations(
        &mut self,
        known: &Known,
        lids: &LidManager,
        graph: &SwitchGraph,
        limit: Lid,
    ) -> Arc<Vec<Destination>> {
        let changes = self.present.refresh(&known.topology, lids.grants(), |port| {
            let guid = known.topology.port(port).guid;
            let Destination { lids, switch, exit, kind, .. } =
                Destination::of(&known.topology, graph, port, lids.lids_of(guid)?)?;
            Some((guid, Attachment { lids, switch: graph.guids()[switch.index()], port: exit, kind }))
        });
        self.away.extend(changes.old.into_iter().filter(|(_, it)| it.kind != DestinationKind::Switch));
        let terms = (graph.guids().clone(), limit, lids.grants());
        let mut is_outdated = self.terms != terms;
        for (guid, attachment) in changes.new {
            is_outdated |= self.away.remove(&guid) != Some(attachment);
        }
        if is_outdated {
            (self.destinations, self.terms) = (Arc::new(self.list(graph, limit)), terms);
        }
        self.destinations.clone()
    }

    /// The LIDs whose routes end at their last switch.
    pub fn dead_ends(&self, known: &Known, graph: &SwitchGraph) -> BTreeSet<LidRange> {
        let is_dead_end = |away: &&Attachment| {
            graph.find(away.switch).is_some_and(|it| !carries_unmanaged_traffic(known, graph.node(it).port(away.port)))
        };
        self.away.values().filter(is_dead_end).map(|away| away.lids).collect()
    }

    /// Forgets the hosts whose LIDs are no longer free.
    fn list(&mut self, graph: &SwitchGraph, limit: Lid) -> Vec<Destination> {
        let mut taken: LidSet = self.present.facts().map(|(_, present)| present.lids).collect();
        self.away.retain(|_, away| away.lids.last() <= limit && taken.claim(away.lids));
        let ports = self.present.facts().copied().chain(self.away.iter().map(|(&guid, &away)| (guid, away)));
        let mut destinations = Vec::from_iter(ports.filter_map(|(guid, Attachment { lids, switch, port, kind })| {
            Some(Destination { guid, lids, switch: graph.find(switch)?, exit: port, kind })
        }));
        destinations.sort_unstable_by_key(|destination| destination.lids);
        destinations
    }
}

/// A host whose management agent hangs may still be doing useful work.
fn carries_unmanaged_traffic(known: &Known, gate: PortRef) -> bool {
    known.topology.node(gate.node).has_port(gate.number)
        && known.topology.peer(gate).is_none()
        && known.info(gate).state() == PortState::Active
}

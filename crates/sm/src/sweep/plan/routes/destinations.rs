//! Lists the destinations to route to: the end ports on the fabric, and the HCA ports that are absent for now.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use weft_fabric::{Endpoint, PortRef, SwitchGraph};
use weft_mad::{Guid, Lid, LidRange, PortNum, PortState};
use weft_routing::{Destination, DestinationKind};

use crate::lids::LidSet;
use crate::sweep::change_tracking::EndpointCache;
use crate::sweep::model::SubnetModel;
use crate::sweep::plan::lids::LidPlan;

/// Where an end port is, or last was.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Attachment {
    lids: LidRange,
    switch: Guid,
    port: PortNum,
    kind: DestinationKind,
}

/// The switches, the highest usable LID and [`LidPlan::change_count`]. A change in any of them outdates the list.
type CacheKey = (Arc<[Guid]>, Lid, u64);

/// An absent HCA port keeps its routes up to its last switch, so that a host's reboot costs only two LFT writes.
#[derive(Clone, Debug, Default)]
pub(crate) struct DestinationTracker {
    present: EndpointCache<(Guid, Attachment), u64>,
    /// By port GUID.
    absent: BTreeMap<Guid, Attachment>,
    /// The absent ports whose place an ISL has taken. Their packets would loop if that ISL failed and stayed Active.
    displaced: BTreeSet<Guid>,
    cache_key: CacheKey,
    destinations: Arc<Vec<Destination>>,
}

impl DestinationTracker {
    /// Sorted by LID, with absent HCA ports included. The list is therefore the same before and after a host's reboot.
    pub(crate) fn destinations(
        &mut self,
        model: &SubnetModel,
        lids: &LidPlan,
        graph: &SwitchGraph,
    ) -> Arc<Vec<Destination>> {
        let limit = lids.limit();
        let changes = self.present.refresh(model.topology(), lids.change_count(), |endpoint| {
            let Endpoint { port, guid, vport: None, .. } = endpoint else { return None };
            let Destination { lids, switch, egress: egress_port, kind, .. } =
                Destination::of(model.topology(), graph, port, lids.of(guid)?)?;
            Some((guid, Attachment { lids, switch: graph.guids()[switch.index()], port: egress_port, kind }))
        });
        self.absent.extend(changes.old.into_iter().filter(|(_, it)| it.kind != DestinationKind::Switch));
        let cache_key = (graph.guids().clone(), limit, lids.change_count());
        let mut is_outdated = self.cache_key != cache_key;
        for (guid, attachment) in changes.new {
            let former = self.absent.remove(&guid);
            is_outdated |= former != Some(attachment);
        }
        if is_outdated {
            self.destinations = Arc::new(self.list(graph, limit));
            self.cache_key = cache_key;
        }
        self.destinations.clone()
    }

    /// The LIDs whose routes end at their last switch.
    pub(crate) fn dead_ends(&mut self, model: &SubnetModel, graph: &SwitchGraph) -> BTreeSet<LidRange> {
        let mut dead_ends = BTreeSet::new();
        self.displaced.retain(|guid| self.absent.contains_key(guid));
        for (&guid, absent) in &self.absent {
            let Some(port) = graph.find(absent.switch).map(|switch| graph.node(switch).port(absent.port)) else {
                continue;
            };
            if model.is_attached(port) && model.topology().is_isl(port) {
                self.displaced.insert(guid);
            }
            if self.displaced.contains(&guid) || !carries_unmanaged_traffic(model, port) {
                dead_ends.insert(absent.lids);
            }
        }
        dead_ends
    }

    /// Builds the list, and forgets the absent ports whose LIDs are no longer free.
    fn list(&mut self, graph: &SwitchGraph, limit: Lid) -> Vec<Destination> {
        let mut taken: LidSet = self.present.values().map(|(_, present)| present.lids).collect();
        self.absent.retain(|_, absent| absent.lids.last() <= limit && taken.claim(absent.lids));
        let ports = self.present.values().copied().chain(self.absent.iter().map(|(&guid, &absent)| (guid, absent)));
        let mut destinations = Vec::from_iter(ports.filter_map(|(guid, Attachment { lids, switch, port, kind })| {
            Some(Destination { guid, lids, switch: graph.find(switch)?, egress: port, kind })
        }));
        destinations.sort_unstable_by_key(|destination| destination.lids);
        destinations
    }
}

/// Whether the link is Active though its far end is unknown. A host whose SMA refuses Sets may still be doing useful work.
fn carries_unmanaged_traffic(model: &SubnetModel, egress_port: PortRef) -> bool {
    model.topology().node(egress_port.node).has_port(egress_port.number)
        && model.topology().peer(egress_port).is_none()
        && model.info(egress_port).state() == PortState::Active
}

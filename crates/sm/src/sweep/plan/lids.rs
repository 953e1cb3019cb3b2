//! Plans the endpoints' LIDs, within the LFT capacity of the switches.

use std::collections::BTreeSet;
use std::sync::Arc;

use weft_config::Settings;
use weft_fabric::{Endpoint, Node, PortRef};
use weft_mad::{Guid, Lid, LidRange, Lmc, PortState};
use weft_subnet::FailureCause;

use crate::lids::{LidCache, LidChanges, LidManager, LidRequest, Precedence};
use crate::sweep::change_tracking::EndpointCache;
use crate::sweep::model::SubnetModel;

/// Tracks the endpoints, so that only those that come or go are passed to the [`LidManager`].
#[derive(Clone, Debug)]
pub(crate) struct LidPlan {
    manager: LidManager,
    endpoints: EndpointCache<(Guid, Lmc), (Lmc, bool)>,
    /// How many LIDs the endpoints need together.
    lids_needed: usize,
    /// Each switch, with the highest LID that it can forward.
    capacities: EndpointCache<(PortRef, Lid)>,
    /// The GUIDs of the endpoints that have appeared, disappeared or got no LIDs.
    due: BTreeSet<Guid>,
    limit: Lid,
}

/// What one assignment has decided.
#[derive(Debug, Default)]
pub(crate) struct LidAssignment {
    /// The changes to store in `guid2lid`.
    pub changes: LidChanges,
    /// The ports that do not hold the LIDs that they have been assigned.
    pub to_write: Vec<PortRef>,
    /// The ports for which no LID is left.
    pub misfits: Vec<(PortRef, FailureCause)>,
}

impl LidPlan {
    pub(super) fn new(stored: LidCache, precedence: Precedence) -> Self {
        Self {
            manager: LidManager::new(stored, precedence),
            endpoints: EndpointCache::default(),
            lids_needed: 0,
            capacities: EndpointCache::default(),
            due: BTreeSet::new(),
            limit: Lid::default(),
        }
    }

    pub(crate) fn of(&self, endpoint: Guid) -> Option<LidRange> {
        self.manager.lids_of(endpoint)
    }

    pub(crate) fn of_port(&self, model: &SubnetModel, end_port: PortRef) -> Option<LidRange> {
        self.of(model.topology().endpoint(end_port).guid)
    }

    /// Every port's last LIDs, absent ports included.
    pub(crate) fn remembered(&self) -> &Arc<LidCache> {
        self.manager.remembered()
    }

    /// The highest LID that every switch can forward.
    pub(super) fn limit(&self) -> Lid {
        self.limit
    }

    /// See [`LidManager::change_count`].
    pub(super) fn change_count(&self) -> u64 {
        self.manager.change_count()
    }

    /// The switches whose LFT is too small. They must go before LIDs are assigned: one such switch must not renumber
    /// the subnet, or cap its size.
    pub(crate) fn small_switches(&mut self, model: &SubnetModel, settings: &Settings) -> Vec<(PortRef, FailureCause)> {
        self.refresh(model, settings);
        let best = self.capacities.values().map(|&(_, highest)| highest).max().unwrap_or_default();
        let needed = Lid(self.lids_needed.min(best.index()) as u16).max(self.manager.highest_assigned());
        let is_small = |&&(switch, highest): &&(PortRef, Lid)| highest < needed && switch.node != model.own_port().node;
        let small = self.capacities.values().filter(is_small);
        small.map(|&(switch, highest)| (switch, FailureCause::LftTooSmall { highest, needed })).collect()
    }

    /// If LIDs run out, the SM's own port comes first, and then the switches, by their `distance` from the SM.
    pub(crate) fn assign(
        &mut self,
        model: &SubnetModel,
        settings: &Settings,
        distance: impl Fn(PortRef) -> Option<u8>,
    ) -> LidAssignment {
        self.refresh(model, settings);
        let limit = self.capacities.values().map(|&(_, highest)| highest).min().unwrap_or(Lid::MAX_UNICAST);
        if self.limit != limit {
            self.limit = limit;
            self.due.extend(self.endpoints.values().map(|&(guid, _)| guid));
        }
        let due = Vec::from_iter(std::mem::take(&mut self.due));
        if due.is_empty() {
            return LidAssignment::default();
        }
        let mut ports: Vec<PortRef> = due.iter().filter_map(|&guid| model.find_port(guid)).collect();
        ports.retain(|&port| port != model.own_port() || !model.is_isolated());
        let are_lids_short = self.lids_needed > limit.index();
        ports.sort_by_cached_key(|&port| {
            let need = (port != model.own_port(), are_lids_short.then(|| (!model.is_switch(port), distance(port))));
            (need, model.topology().node(port.node).guid(), port.number)
        });
        let requests: Vec<LidRequest> = ports.iter().map(|&port| request(model, port, settings)).collect();
        let changes = self.manager.assign(&requests, &due, limit);
        let mut assignment = LidAssignment { changes, ..LidAssignment::default() };
        for (port, request) in ports.into_iter().zip(requests) {
            match self.of(request.guid) {
                None => {
                    self.due.insert(request.guid);
                    assignment.misfits.push((port, FailureCause::NoLid { limit }));
                }
                granted if granted != model.info(port).lids() => assignment.to_write.push(port),
                Some(_) => {}
            }
        }
        assignment
    }

    fn refresh(&mut self, model: &SubnetModel, settings: &Settings) {
        let topology = model.topology();
        let capacity = |Endpoint { port, .. }: Endpoint<'_>| {
            model.is_switch(port).then(|| (port, highest_forwarded(topology.node(port.node))))
        };
        self.capacities.refresh(topology, (), capacity);
        let need = |endpoint: Endpoint<'_>| Some((endpoint.guid, lmc(model, endpoint.port, settings)));
        let changes = self.endpoints.refresh(topology, (settings.lmc(), settings.lmc_esp0), need);
        let count = |needs: &[(Guid, Lmc)]| needs.iter().map(|(_, lmc)| usize::from(lmc.lid_count())).sum::<usize>();
        self.lids_needed = self.lids_needed + count(&changes.new) - count(&changes.old);
        self.due.extend(changes.old.iter().chain(&changes.new).map(|&(guid, _)| guid));
    }
}

fn highest_forwarded(switch: &Node) -> Lid {
    Lid(switch.switch_info.linear_fdb_cap().saturating_sub(1)).min(Lid::MAX_UNICAST)
}

fn lmc(model: &SubnetModel, port: PortRef, settings: &Settings) -> Lmc {
    let takes_lmc = !model.is_switch(port) || settings.lmc_esp0 && !model.is_base_port0(port);
    if takes_lmc { settings.lmc() } else { Lmc(0) }
}

fn request(model: &SubnetModel, port: PortRef, settings: &Settings) -> LidRequest {
    // A switch's port 0 reads Active even after a reboot, so only its external ports show whether its LID is in use.
    let mut linked_ports =
        model.topology().links_of(port.node).filter(|&(own, _)| model.topology().end_port_of(own) == port);
    LidRequest {
        guid: model.topology().port(port).guid,
        lmc: lmc(model, port, settings),
        found: model.info(port).lid(),
        in_use: linked_ports.any(|(own, _)| model.info(own).state() == PortState::Active),
    }
}

//! Plans the endpoints' LIDs, within the LFT capacity of the switches.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;

use weft_config::Settings;
use weft_fabric::{Endpoint, EndpointRef, Node, PortRef};
use weft_mad::{Guid, Lid, LidRange, Lmc, PortState};
use weft_subnet::FailureCause;

use crate::lids::{LidCache, LidChanges, LidManager, LidRequest, Precedence};
use crate::sweep::change_tracking::EndpointCache;
use crate::sweep::model::SubnetModel;

/// Virtual ports leave one in this many LIDs free, so that no host can keep others out with them.
const SHARE_KEPT_FREE: usize = 16;
/// Containers get a new GUID each time, so only this many absent virtual ports keep their LIDs.
const REMEMBERED_VPORTS: usize = 4096;

/// Tracks the endpoints, so that only those that come or go are passed to the [`LidManager`].
#[derive(Clone, Debug)]
pub(crate) struct LidPlan {
    manager: LidManager,
    endpoints: EndpointCache<(Guid, Need), (Lmc, bool)>,
    /// How many LIDs the physical ports need together.
    lids_needed: usize,
    /// Each switch, with the highest LID that it can forward.
    capacities: EndpointCache<(PortRef, Lid)>,
    /// The GUIDs of the endpoints that have appeared, disappeared or got no LIDs.
    due: BTreeSet<Guid>,
    limit: Lid,
    /// The virtual ports that have a LID, and those that have gone, the oldest first.
    addressed_vports: BTreeSet<Guid>,
    departed_vports: VecDeque<Guid>,
    change_count: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Need {
    Physical(Lmc),
    Virtual,
}

/// What one assignment has decided.
#[derive(Debug, Default)]
pub(crate) struct LidAssignment {
    /// The changes to store in `guid2lid`.
    pub changes: LidChanges,
    /// The ports that do not hold the LIDs that they have been assigned.
    pub to_write: Vec<PortRef>,
    /// The ports with a virtual port whose LID is new.
    pub with_new_vport_lids: BTreeSet<PortRef>,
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
            addressed_vports: BTreeSet::new(),
            departed_vports: VecDeque::new(),
            change_count: 0,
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

    /// Counts the assignments in which a physical port's LIDs have differed from its previous ones.
    pub(super) fn change_count(&self) -> u64 {
        self.change_count
    }

    /// The LID that a virtual port has of its own, or shares with another endpoint of its port.
    pub(crate) fn of_vport(&self, model: &SubnetModel, at: EndpointRef) -> Option<Lid> {
        let vport = model.vport(at)?;
        let shared = || model.vport(EndpointRef { index: vport.info.lid_owner(), ..at });
        let owner = if vport.info.needs_lid() { Some(vport) } else { shared().filter(|it| it.info.needs_lid()) };
        self.of(owner.map_or(model.topology().port(at.port).guid, |owner| owner.guid())).map(|lids| lids.base())
    }

    /// The virtual ports for which no LID is left.
    pub(crate) fn vports_without_lid(&self, model: &SubnetModel) -> impl Iterator<Item = EndpointRef> {
        self.due.iter().filter_map(|&guid| model.find_vport(guid))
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
        let mut requests: Vec<LidRequest> = ports.iter().map(|&port| request(model, port, settings)).collect();
        let vports = self.admit_vports(model, &due);
        requests.extend(vports.iter().map(|&(_, request)| request));
        self.manager.reserved_top = model.top_of_unread_vports();
        let changes = self.manager.assign(&requests, &due, limit);
        self.change_count +=
            u64::from(changes.iter().any(|(&guid, lids)| lids.is_some() && model.find_port(guid).is_some()));
        let mut assignment = LidAssignment { changes, ..LidAssignment::default() };
        for (port, LidRequest { guid, .. }) in vports {
            if self.of(guid).is_some() {
                self.addressed_vports.insert(guid);
                assignment.with_new_vport_lids.insert(port);
            } else {
                self.due.insert(guid);
            }
        }
        let forgotten = self.departed_vports.drain(..self.departed_vports.len().saturating_sub(REMEMBERED_VPORTS));
        let absent = forgotten.filter(|&guid| model.find_physical_port(guid).is_none());
        assignment.changes.extend(absent.filter_map(|guid| self.manager.forget(guid)));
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

    /// The requests of the virtual ports among `due` that there is room for, each with its physical port.
    fn admit_vports(&mut self, model: &SubnetModel, due: &[Guid]) -> Vec<(PortRef, LidRequest)> {
        let mut requests = Vec::new();
        for &guid in due {
            let had_lid = self.addressed_vports.remove(&guid);
            let vport = model.find_vport(guid).and_then(|at| Some((at.port, model.vport(at)?)));
            match vport.filter(|(_, vport)| vport.info.needs_lid()) {
                Some((port, vport)) => {
                    let in_use = vport.is_active();
                    requests.push((
                        had_lid || in_use,
                        port,
                        LidRequest { guid, lmc: Lmc(0), found: vport.info.lid(), in_use },
                    ));
                }
                None => self.departed_vports.extend(had_lid.then_some(guid)),
            }
        }
        requests.sort_by_key(|&(has_claim, ..)| !has_claim);
        let usable = self.limit.index() - self.limit.index() / SHARE_KEPT_FREE;
        let room = usable.saturating_sub(self.lids_needed + self.addressed_vports.len());
        self.due.extend(requests.drain(room.min(requests.len())..).map(|(.., request)| request.guid));
        requests.into_iter().map(|(_, port, request)| (port, request)).collect()
    }

    fn refresh(&mut self, model: &SubnetModel, settings: &Settings) {
        let topology = model.topology();
        let capacity = |Endpoint { port, .. }: Endpoint<'_>| {
            model.is_switch(port).then(|| (port, highest_forwarded(topology.node(port.node))))
        };
        self.capacities.refresh(topology, (), capacity);
        let need = |endpoint: Endpoint<'_>| {
            let need = if endpoint.vport.is_some() {
                Need::Virtual
            } else {
                Need::Physical(lmc(model, endpoint.port, settings))
            };
            endpoint.owns_lids().then_some((endpoint.guid, need))
        };
        let changes = self.endpoints.refresh(topology, (settings.lmc(), settings.lmc_esp0), need);
        let of_physical =
            |&(_, need): &(Guid, Need)| if let Need::Physical(lmc) = need { lmc.lid_count().into() } else { 0 };
        let count = |needs: &[(Guid, Need)]| needs.iter().map(of_physical).sum::<usize>();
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

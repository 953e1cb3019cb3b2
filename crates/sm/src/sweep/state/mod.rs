//! What the sweep keeps beside the model: its work lists, the health of the links, and the ISLs that it excludes.
//!
//! The methods of [`SweepState`] are the changes that concern several of these at once, such as a link that goes.

mod directed_routes;
mod disabled_ports;
mod drains;
mod extended_speeds;
mod failure_handling;
mod link_exclusion;
mod links;
mod port_failures;
mod replica;
mod silent_nodes;
mod topology_changes;
mod virtual_ports;
mod work_lists;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Deref;
use std::sync::Arc;

use directed_routes::DirectedRoutes;
pub(crate) use directed_routes::Target;
pub(crate) use drains::DrainOrders;
use extended_speeds::ExtendedSpeedHcas;
use link_exclusion::LinkExclusion;
use links::LinkViews;
use port_failures::PortFailures;
use replica::ReplicaBasis;
use virtual_ports::Virtualizations;
use weft_config::tenants::Tenants;
use weft_fabric::{NodeId, PortRef};
use weft_mad::{AttributeId, CapabilityMask, Moment, NodeDescription, PortInfo, PortState};
use weft_subnet::FailureCause;
use weft_subnet::grants::GrantRules;
pub(crate) use work_lists::Task;
use work_lists::WorkLists;

use super::model::{BlockIndex, BlockRef, SubnetModel};
use crate::Configuration;
use crate::keys::Protection;
use crate::sweep_triggers::ReadDepth;

/// Dereferences to the model, for reading. The planners get only the model.
#[derive(Clone, Debug)]
pub(crate) struct SweepState {
    pub model: SubnetModel,
    pub work: WorkLists,
    pub health: LinkHealth,
    pub virtualizations: Virtualizations,
    /// The configuration that reads and writes follow.
    pub configuration: Arc<Configuration>,
    pub tenants: Arc<Tenants>,
    /// The ports' M_Keys come from an `m_key` that all ports have shared.
    pub has_public_secret: bool,
    /// Something has happened, so `SUBNET UP` is logged once the sweep is complete.
    pub subnet_up_due: bool,
    /// When the last SMPs completed, or the pass began.
    pub now: Moment,
    pass_start: Moment,
    links: LinkViews,
    exclusion: LinkExclusion,
    extended_speed_hcas: ExtendedSpeedHcas,
    replica: ReplicaBasis,
    /// The nodes that have lost a link since the last [`Self::prune`].
    prune_candidates: BTreeSet<NodeId>,
    /// Whether one of those links could carry SMPs to a switch.
    may_have_orphans: bool,
}

/// Which links and nodes are failing, and the directed routes around them.
#[derive(Clone, Debug)]
pub(crate) struct LinkHealth {
    pub failures: PortFailures,
    /// End ports that failed in this pass. They get no more SMPs in it, and none pass through them.
    failed_end_ports: BTreeMap<PortRef, FailureCause>,
    paths: DirectedRoutes,
    paths_are_stale: bool,
    /// The ERR code that was last logged for the SM's own port.
    own_port_fault: Option<&'static str>,
}

impl Deref for SweepState {
    type Target = SubnetModel;

    fn deref(&self) -> &SubnetModel {
        &self.model
    }
}

impl SweepState {
    /// Starts from a model of which nothing has been read.
    pub(crate) fn new(model: SubnetModel, configuration: Arc<Configuration>) -> Self {
        let mut state = Self::without_work(model, configuration);
        for port in state.end_ports() {
            state.note_new_end_port(port);
        }
        state
    }

    fn without_work(model: SubnetModel, configuration: Arc<Configuration>) -> Self {
        let health = LinkHealth {
            failures: PortFailures::default(),
            failed_end_ports: BTreeMap::new(),
            paths: DirectedRoutes::new(model.topology(), model.own_port(), |_| true),
            paths_are_stale: true,
            own_port_fault: None,
        };
        Self {
            model,
            work: WorkLists::default(),
            health,
            virtualizations: Virtualizations::default(),
            configuration,
            tenants: Arc::default(),
            has_public_secret: false,
            subnet_up_due: true,
            now: Moment::START,
            pass_start: Moment::START,
            links: LinkViews::default(),
            exclusion: LinkExclusion::default(),
            extended_speed_hcas: ExtendedSpeedHcas::default(),
            prune_candidates: BTreeSet::new(),
            replica: ReplicaBasis::default(),
            may_have_orphans: false,
        }
    }

    /// Returns the first rule that the state breaks, of those that hold after each pass.
    pub(crate) fn check_invariants(&self) -> Result<(), String> {
        self.model.check_invariants()?;
        let mut named = self.work.ports().chain(self.health.failures.ports());
        if let Some(port) = named.find(|&port| !self.is_attached(port)) {
            return Err(format!("{port:?} has gone, and is still in a list"));
        }
        if self.work[Task::FinishReading].iter().any(|&port| port != self.own_port()) {
            return Err("a node that was never read completely is in the topology".into());
        }
        if !self.orphans().is_empty() {
            return Err("a node that no directed route leads to is in the topology".into());
        }
        if *self.unmanaged() != self.behind_silent_smas() {
            return Err("the unmanaged ports are not those behind silent SMAs".into());
        }
        Ok(())
    }

    /// Queues the end port of `port` to be read again, at least this thoroughly.
    pub(crate) fn mark_stale(&mut self, port: PortRef, depth: ReadDepth) {
        let noted = self.work.stale.entry(self.model.topology().end_port_of(port)).or_insert(depth);
        *noted = depth.max(*noted);
    }

    /// Starts a heavy sweep.
    pub(crate) fn mark_all_stale(&mut self) {
        self.work.stale.extend(self.model.end_ports().into_iter().map(|port| (port, ReadDepth::Full)));
        self.subnet_up_due = true;
    }

    /// Queues the cheapest read for every end port that has none queued.
    pub(crate) fn mark_all_for_quick_read(&mut self) {
        for port in self.end_ports() {
            self.work.stale.entry(port).or_insert(ReadDepth::ChangeBit);
        }
    }

    pub(crate) fn mark_sms_stale(&mut self) {
        self.work[Task::PollSm].clone_from(self.model.sm_ports());
    }

    /// Has every port compared with a new configuration. That takes no SMP but the Sets that it leads to.
    pub(crate) fn compare_all(&mut self) {
        for id in Vec::from_iter(self.topology().nodes().map(|(id, _)| id)) {
            self.work[Task::ComparePortInfo].extend(self.model.ports_in_use(id));
            self.store_description(id, self.topology().node(id).description);
        }
        self.work[Task::CompareSwitchInfo].extend(self.model.switches());
        self.subnet_up_due = true;
    }

    /// Has every port and every known block read again in a moment.
    pub(crate) fn recheck_all(&mut self) {
        let model = &self.model;
        for port in model.topology().nodes().flat_map(|(id, _)| model.ports_in_use(id)) {
            let port_info = (AttributeId::PortInfo, vec![BlockIndex(0)]);
            for (attribute, known) in model.known_blocks(port).chain([port_info]) {
                for &index in known.first().into_iter().chain(known.last()) {
                    self.work.recheck(attribute, BlockRef { index, port }, self.now);
                }
            }
        }
    }

    /// Stops writes to all switches, since another master may be writing to any of them.
    pub(crate) fn unclaim_switches(&mut self) {
        self.work[Task::Claim].extend(self.model.switches());
    }

    /// Whether nothing is left to read, and every failing link has either recovered or been declared failed. The reads
    /// of an unmanaged port wait until its SMA answers again.
    pub(crate) fn is_settled(&self) -> bool {
        let mut to_read = self.work.stale.keys().chain(&self.work[Task::Probe]);
        to_read.all(|&port| !self.is_managed(port)) && self.health.failures.are_settled()
    }

    pub(crate) fn is_readable(&self, end_port: PortRef) -> bool {
        !self.work[Task::FinishReading].contains(&end_port)
            && !self.health.failed_end_ports.contains_key(&end_port)
            && self.is_managed(end_port)
    }

    pub(crate) fn store_description(&mut self, id: NodeId, description: NodeDescription) {
        let mapped = self.configuration.policy.node_names.0.get(&self.topology().node(id).guid());
        self.model.store_names(id, description, mapped.map(|name| NodeDescription::new(name)));
    }

    /// Stores a PortInfo, and queues the writes that its changes call for.
    pub(crate) fn store_info(&mut self, port: PortRef, info: PortInfo) {
        let before = *self.info(port);
        self.model.store_info(port, info);
        let info = *self.info(port);
        self.follow_physical_state(port, before.state());

        // The NeighborMTU and OperationalVLs of both ends depend on these capabilities.
        let caps = |info: &PortInfo| (info.mtu_cap(), info.vl_cap());
        if caps(&before) != caps(&info)
            && let Some(far) = self.topology().peer(port)
        {
            self.work[Task::ComparePortInfo].extend([port, far]);
        }
        // While we believed the port to be down or at another LID, the SA may have dropped its registrations.
        let was_running =
            matches!(before.state(), PortState::Armed | PortState::Active) && before.lids() == info.lids();
        if !self.is_switch(port) && !was_running && info.state() == PortState::Active {
            self.queue_reregister([port]);
        }
        if before.lid() != info.lid() && self.has_taken_our_lid(port) {
            self.queue_reregister(self.end_ports());
        }
    }

    pub(crate) fn queue_reregister(&mut self, end_ports: impl IntoIterator<Item = PortRef>) {
        for port in end_ports {
            self.work[Task::Reregister].insert(port);
            self.work[Task::ComparePortInfo].insert(port);
            if !self.vports(port).is_empty() {
                self.work[Task::ReregisterVPorts].insert(port);
            }
        }
    }

    /// Whether a known port has become master with our LID. No port then shows which SM it has registered with.
    fn has_taken_our_lid(&self, port: PortRef) -> bool {
        let info = self.info(port);
        let our_lid = self.info(self.own_port()).lid();
        let is_other_sm = port != self.own_port()
            && self.is_end_port(port)
            && info.capabilities().contains(CapabilityMask::IS_SM)
            && !self.work[Task::FinishReading].contains(&port);
        is_other_sm && our_lid.is_unicast() && [info.lid(), info.master_sm_lid()] == [our_lid; 2]
    }

    pub(crate) fn grant_rules(&self) -> GrantRules<'_> {
        let Configuration { settings, policy, .. } = &*self.configuration;
        GrantRules { partitions: policy.partitions.with(&self.tenants), settings, sm_port: self.own_port() }
    }

    /// The M_Key fields for a Set of an end port's PortInfo.
    pub(crate) fn protection_of(&self, end_port: PortRef) -> Protection {
        self.configuration.protection_of(self.topology().port(end_port).guid)
    }
}

#[cfg(test)]
mod tests {
    use weft_fabric::shapes;
    use weft_mad::PortNum;

    use super::*;

    fn lone_hca() -> SweepState {
        let topology = shapes::fat_tree2(4);
        let (_, hca_port) = topology.nodes().find(|(_, node)| !node.is_switch()).unwrap();
        SweepState::new(SubnetModel::new(*{ hca_port.info }.set_local_port(PortNum(1))).unwrap(), Arc::default())
    }

    #[test]
    fn a_heavy_sweep_reads_our_own_port_even_while_it_has_no_link() {
        let mut state = lone_hca();
        state.work.stale.clear();
        state.mark_all_stale();
        assert_eq!(Vec::from_iter(state.work.stale), [(state.model.own_port(), ReadDepth::Full)]);
    }

    #[test]
    fn work_for_a_port_that_has_gone_breaks_an_invariant() {
        let mut state = lone_hca();
        assert_eq!(state.check_invariants(), Ok(()));
        state.work[Task::Reregister].insert(state.model.own_port().node.port(PortNum(9)));
        assert!(state.check_invariants().is_err());
    }
}

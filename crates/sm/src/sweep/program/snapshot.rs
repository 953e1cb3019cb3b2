//! Publishes what the sweep knows, for the SA and every other reader.

use weft_fabric::{EndpointRef, PortRef};
use weft_mad::{AttributeId, PKey};
use weft_subnet::{Snapshot, TableFault, VPortFault};

use super::{Outcome, Programmer, Run};
use crate::replica::SweepMemory;
use crate::sweep::plan::{needs_enforcement, revocations};
use crate::sweep::smp_client::{Effect, SweepIo};
use crate::sweep::state::{SweepState, Task};

impl<Io: SweepIo> Run<'_, Io> {
    pub(super) fn publish(&mut self) -> Outcome {
        self.programmer.publish(self.io, self.state);
        Outcome::DONE
    }
}

impl Programmer {
    pub(crate) fn publish(&self, io: &impl SweepIo, state: &mut SweepState) {
        self.publish_with(io, state, Vec::new());
    }

    /// Publishes a snapshot in which some end ports have these P_Keys. Does nothing until the term has routes: the SA
    /// stays silent until it can answer, because the kernel takes any error as final.
    pub(super) fn publish_with(&self, io: &impl SweepIo, state: &mut SweepState, pkeys: Vec<(EndpointRef, Vec<PKey>)>) {
        if !self.plan.routes.can_answer() {
            return;
        }
        let graph = state.routed_graph();
        let top = state.lfts().top();
        state.model.reshape_lfts(&graph, top);
        let configuration = &state.configuration;
        let mut topology = state.topology().clone();
        let unwritable = state.unmanaged().iter().copied().chain(state.virtualizations.unwritable());
        for (at, keys) in pkeys.into_iter().chain(revocations(
            state,
            state.grant_rules(),
            unwritable.filter(|&it| state.is_attached(it)),
        )) {
            topology.set_pkeys(at, keys.into());
        }
        let is_misaddressed = |&port: &PortRef| state.info(port).lids() != self.plan.lids.of_port(state, port);
        let uncompared = state.work[Task::ComparePortInfo].iter().copied().filter(|&port| state.is_end_port(port));
        let snapshot = Snapshot {
            topology,
            lfts: state.lfts().clone(),
            mfts: self.plan.trees.in_force().clone(),
            routes: self.plan.routes.routes(),
            awaits_repair: self.plan.routes.awaits_repair(),
            policy: configuration.policy.clone(),
            tenants: state.tenants.clone(),
            partitions_digest: configuration.inherited.partitions_digest,
            subnet_prefix: configuration.settings.subnet_prefix(),
            lmc: configuration.settings.lmc(),
            sm_port: state.own_port(),
            sm_infos: Vec::new(),
            misaddressed: uncompared.filter(is_misaddressed).collect(),
            failed_links: state.health.failures.failed_links().collect(),
            unmanaged: state.unmanaged().clone(),
            excluded_links: state.excluded_links().clone(),
            needs_enforcement: needs_enforcement(state.grant_rules()),
            has_public_secret: state.has_public_secret,
            table_faults: self.table_faults(state),
            vport_faults: self.vport_faults(state),
        };
        let memory = SweepMemory {
            lids: self.plan.lids.remembered().clone(),
            flaps: state.flaps().clone(),
            lost_hcas: state.lost_hcas().clone(),
        };
        io.notify(Effect::Publish(Box::new(snapshot), memory));
    }

    fn vport_faults(&self, state: &SweepState) -> Vec<(PortRef, VPortFault)> {
        let mut without_lid = Vec::from_iter(self.plan.lids.vports_without_lid(state));
        without_lid.sort();
        without_lid.dedup_by_key(|at| at.port);
        let without_lid = without_lid.into_iter().map(|at| (at.port, VPortFault::NoLid(at.index)));
        state.virtualizations.faults().chain(without_lid).filter(|&(port, _)| state.is_attached(port)).collect()
    }

    fn table_faults(&self, state: &SweepState) -> Vec<(PortRef, TableFault)> {
        let mfts = state.refusing(AttributeId::MulticastForwardingTable).map(|port| (port, TableFault::RefusesMft));
        let pkeys = state.refusing(AttributeId::PKeyTable).map(|port| (port, TableFault::RefusesPKeys));
        let overfull = self.plan.pkeys.overfull.iter().map(|(&port, &key)| (port, TableFault::NoRoomFor(key)));
        mfts.chain(pkeys).chain(overfull).filter(|&(port, _)| state.is_attached(port)).collect()
    }
}

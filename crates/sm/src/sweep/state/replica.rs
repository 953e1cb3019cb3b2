//! A state that starts from a replica, and what of it has not been checked against the fabric yet.

use std::collections::BTreeSet;
use std::sync::Arc;

use tracing::info;
use weft_fabric::{Lfts, PortRef};
use weft_mad::{BlockNum, Lid, Moment};

use super::{SweepState, Task};
use crate::Configuration;
use crate::keys::KeyScheme;
use crate::replica::MasterState;
use crate::sweep::model::SubnetModel;
use crate::sweep_triggers::ReadDepth;

#[derive(Clone, Debug, Default)]
pub(super) struct ReplicaBasis {
    /// The replica, until a term begins or a survey reads everything.
    state: Option<Arc<MasterState>>,
    /// The LIDs of the masters whose tables the replica vouches for.
    pub(super) masters: BTreeSet<Lid>,
    /// The LFT blocks that have not been read from the switches.
    unchecked_rows: BTreeSet<BlockNum>,
    check: Check,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Check {
    #[default]
    None,
    Due,
    UnderWay,
}

impl SweepState {
    /// Queues the reads that show what has happened since: each switch's PortStateChange bit, and the SMs' ports.
    pub(crate) fn of_replica(
        replica: Arc<MasterState>,
        (own_port, scheme): (PortRef, KeyScheme),
        configuration: Arc<Configuration>,
        now: Moment,
    ) -> Option<Self> {
        let mut state = Self::without_work(SubnetModel::of_replica(&replica, own_port, scheme)?, configuration);
        let snapshot = &replica.snapshot;
        for link in snapshot.failed_links.iter().filter(|link| state.model.is_switch(link.egress_port)) {
            state.health.failures.inherit(link, !link.is_left_out(&snapshot.topology), now);
        }
        for (id, node) in snapshot.topology.nodes() {
            state.store_description(id, node.description);
        }
        // A directed route that reached a node from the former master may be too long from here.
        state.may_have_orphans = true;
        state.prune();
        for switch in Vec::from_iter(state.switches()) {
            state.mark_stale(switch, ReadDepth::ChangeBit);
            state.work[Task::CompareSwitchInfo].insert(switch);
        }
        for port in Vec::from_iter(state.sm_ports().iter().copied().chain([own_port])) {
            state.mark_stale(port, ReadDepth::Ports);
        }
        state.unclaim_switches();
        state.trust_replicated_vports();
        let vouched = snapshot.unmanaged.iter().chain([&snapshot.sm_port]);
        state.replica = ReplicaBasis {
            masters: vouched.map(|&port| snapshot.topology.port(port).info.master_sm_lid()).collect(),
            unchecked_rows: snapshot.lfts.blocks().collect(),
            check: Check::Due,
            state: Some(replica),
        };
        Some(state)
    }

    /// The replica that this state has started from, if it has. The state does not keep it.
    pub(crate) fn take_replica(&mut self) -> Option<Arc<MasterState>> {
        self.replica.state.take()
    }

    /// Has everything read again that only a replica vouches for.
    pub(crate) fn distrust_replica(&mut self) {
        if std::mem::take(&mut self.replica).check != Check::None {
            self.mark_all_stale();
            self.model.forget_all_tables();
        }
    }

    /// Returns the rows in which `planned` differs, and that have never been read. The caller must read them.
    pub(crate) fn take_unchecked_rows(&mut self, planned: &Lfts) -> Vec<BlockNum> {
        let held = self.model.lfts();
        let rows = planned.blocks().filter(|_| !self.replica.unchecked_rows.is_empty());
        let rows = Vec::from_iter(rows.filter(|&row| planned.differences(held, row).next().is_some()));
        rows.into_iter().filter(|row| self.replica.unchecked_rows.remove(row)).collect()
    }

    pub(crate) fn is_checking_replica(&self) -> bool {
        self.replica.check == Check::UnderWay
    }

    /// Begins or ends the check of the replica, which is an audit of every port and table. Called after each sweep.
    pub(crate) fn advance_replica_check(&mut self) {
        match self.replica.check {
            Check::Due => {
                self.replica.check = Check::UnderWay;
                self.recheck_all();
            }
            Check::UnderWay if !self.work.has_audit() => {
                self.replica.check = Check::None;
                self.replica.unchecked_rows.clear();
                info!("The replica has been checked against the whole fabric");
            }
            Check::None | Check::UnderWay => {}
        }
    }
}

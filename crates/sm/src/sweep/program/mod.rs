//! Writes the difference between the fabric and the plan, one phase after another.
//!
//! A phase skips what has failed earlier in the pass, and leaves it in the lists of work for the next one.

mod activate_ports;
mod lids;
mod subnet_up;
mod babbling_ports;
mod claim_switches;
mod fdr10;
mod forecast;
mod lfts;
mod early_routing;
mod vl_tables;
mod master_sm_sl;
mod route_migration;
mod pkeys;
mod port_info;
mod link_rates;
mod routing;
mod isl_vls;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use lids::Addresser;
use subnet_up::Roll;
pub use forecast::forecast;
use master_sm_sl::MasterLevels;
use pkeys::Partitioner;
pub use pkeys::{is_enforcing, is_filter, read_own_pkeys, read_tables};
use port_info::Retraining;
use routing::Router;
pub use routing::{Job, verdict_of};
use isl_vls::TrunkLanes;
use weft_config::Policy;
use weft_fabric::PortRef;
use weft_mad::{Guid, Lid, SubnetPrefix};
use weft_subnet::kept_out::DrainChanges;
use weft_subnet::{Administration, Digest, Snapshot};

use super::multicast::Errands;
use super::model::Known;
use super::change_tracking::Bookmark;
use super::smp_client::Wire;
use crate::control::Phase;
use crate::lids::{LidCache, LidManager, Precedence};
use crate::{Configuration, Host};

/// What a master has decided. It lasts as long as the term.
#[derive(Debug)]
pub struct Plan {
    lids: LidManager,
    addresser: Addresser,
    /// The end ports' addresses have been checked against this LID of the master and this prefix.
    addresses: Bookmark<(Lid, SubnetPrefix)>,
    /// The lanes' tables have been checked, after this many reloads, and for layered routes or not.
    lane_tables: Bookmark<(u64, bool)>,
    trunk_lanes: TrunkLanes,
    router: Router,
    roll: Roll,
    partitioner: Partitioner,
    /// As last applied.
    policy: Arc<Policy>,
    partitions_digest: Option<Digest>,
    pub errands: Errands,
    /// The adapter ports whose links we have restarted for new parameters.
    retrained: BTreeMap<Guid, Retraining>,
}

impl Plan {
    pub fn new(stored: LidCache, precedence: Precedence, policy: Arc<Policy>) -> Self {
        Self {
            lids: LidManager::new(stored, precedence),
            addresser: Addresser::default(),
            addresses: Bookmark::default(),
            lane_tables: Bookmark::default(),
            trunk_lanes: TrunkLanes::default(),
            router: if precedence == Precedence::Neither { Router::starting_afresh() } else { Router::default() },
            roll: Roll::default(),
            partitioner: Partitioner::default(),
            policy,
            partitions_digest: None,
            errands: Errands::default(),
            retrained: BTreeMap::new(),
        }
    }

    /// These ports' P_Key tables have been read in this pass.
    pub fn note_pkeys_read(&mut self, ports: BTreeSet<PortRef>) {
        self.partitioner.just_read = ports;
    }

    pub fn route_afresh(&mut self) {
        self.router = Router::starting_afresh();
    }

    /// The fabric is as planned.
    pub fn announce(&mut self, wire: &Wire<'_, impl Host>, known: &mut Known) {
        if known.kept_out().is_moving {
            known.set_moving(false);
            self.update_administration(wire, known);
        }
        if std::mem::take(&mut known.has_news) {
            self.roll.call(known);
            wire.host().publish(self.snapshot(wire, known));
            subnet_up::subnet_up(known);
        }
        known.drain_orders.conclude();
    }

    pub fn update_administration(&self, wire: &Wire<'_, impl Host>, known: &Known) {
        wire.host().control(|control, _| control.note_topology(known.topology.clone()));
        wire.host().administration().update(self.snapshot(wire, known));
    }

    fn snapshot(&self, wire: &Wire<'_, impl Host>, known: &Known) -> Snapshot {
        let topology = &known.topology;
        let is_misaddressed = |&port: &PortRef| known.info(port).lids() != self.lids.lids_of(topology.port(port).guid);
        let (own, others) = wire.host().control(|control, _| (control.sm_info(), control.peers()));
        Snapshot {
            topology: topology.clone(),
            tables: known.tables.contents.clone(),
            multicast: known.tables.multicast.contents.clone(),
            routes: self.router.routes(),
            policy: self.policy.clone(),
            partitions_digest: self.partitions_digest,
            subnet_prefix: wire.configuration.settings.subnet_prefix(),
            lmc: wire.configuration.settings.lmc(),
            manager: known.root,
            managers: [own].into_iter().chain(others).collect(),
            misaddressed: known.unconfigured.iter().copied().filter(is_misaddressed).collect(),
            left_out: known.troubles.left_out().collect(),
            kept_out: known.kept_out().clone(),
        }
    }
}

pub async fn apply(wire: &Wire<'_, impl Host>, known: &mut Known, plan: &mut Plan, configuration: &Configuration) {
    let settings = &configuration.settings;
    known.needs_writes = false;
    wire.begin(Phase::Addressing);
    claim_switches::claim_switches(wire, known).await;
    babbling_ports::disable_babblers(wire, known).await;
    let limit = plan.addresser.assign_lids(wire.host(), known, &mut plan.lids, settings);
    if known.is_isolated() {
        return;
    }
    plan.policy = configuration.policy.clone();
    plan.partitions_digest = configuration.inherited.partitions_digest;
    let levels = MasterLevels::new(plan, configuration);
    let is_connected = match early_routing::prepare(wire, known, plan, configuration, limit).await {
        Some(job) => {
            let (running, work) = (job.clone(), prepare_ports(wire, known, plan, &levels));
            let (attempts, is_connected) = wire.compute_during(move |progress| running.run(progress), work).await;
            plan.router.note_head_start(job, attempts);
            is_connected
        }
        None => prepare_ports(wire, known, plan, &levels).await,
    };
    if !is_connected {
        return;
    }
    lfts::program_switches(wire, known, plan, configuration, limit).await;
    let routed_levels = MasterLevels::new(plan, configuration);
    if routed_levels.doubt_changes(&levels, known, plan) {
        port_info::configure_ports(wire, known, plan, &routed_levels).await;
    }
    wire.begin(Phase::Activating);
    // A host asks as soon as its port is Active, so the administrator must know it by then.
    plan.update_administration(wire, known);
    activate_ports::activate_links(wire, known, plan, activate_ports::Links::All).await;
    plan.errands.doubt_trees();
    known.give_up_cables();
    known.routed_graph();
    known.needs_writes |= !known.is_settled();
}

/// Decides which trunks to keep out of the routes, from what has just been observed.
pub fn review_trunks(wire: &Wire<'_, impl Host>, known: &mut Known) {
    known.review_flaps(&wire.configuration.settings);
    known.routed_graph();
    store_drains(wire, known.follow_drain_orders());
}

fn store_drains(wire: &Wire<'_, impl Host>, changes: DrainChanges) {
    if !changes.is_empty() {
        wire.host().store_drains(changes);
    }
}

/// The writes that do not wait for routes. Returns whether the manager still has a link.
async fn prepare_ports(wire: &Wire<'_, impl Host>, known: &mut Known, plan: &mut Plan, levels: &MasterLevels) -> bool {
    plan.partitioner.program(wire, known).await;
    fdr10::configure_fdr10(wire, known).await;
    port_info::configure_ports(wire, known, plan, levels).await;
    if known.give_up_cables() && known.is_isolated() {
        return false;
    }
    // Multicast is mended first, since routing may take long.
    plan.errands.doubt_trees();
    plan.errands.meet_demands(wire, known, &wire.configuration.settings).await;
    wire.begin(Phase::Routing);
    true
}

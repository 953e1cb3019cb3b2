//! Programs the subnet: writes whatever differs between the fabric and its wanted state. [`program_subnet`] has the
//! order of the phases.
//!
//! A phase skips what has failed earlier in the pass, and leaves it in the model's work lists for the next pass.

mod activate_ports;
mod babbling_ports;
mod claim_switches;
mod early_routing;
mod fdr10;
mod forecast;
mod isl_vls;
mod lfts;
mod lids;
mod link_rates;
mod master_sm_sl;
mod pkeys;
mod port_info;
mod route_migration;
mod routing;
mod subnet_up;
mod vl_tables;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

pub(crate) use forecast::forecast;
use isl_vls::IslVls;
use lids::LidAssigner;
use master_sm_sl::MasterSmSls;
use pkeys::PKeyManager;
pub(crate) use pkeys::{is_enforcing, read_own_pkeys, read_pkey_tables, should_enforce};
use port_info::Retraining;
use routing::Router;
use subnet_up::PortPresenceLog;
use weft_config::Policy;
use weft_fabric::PortRef;
use weft_mad::{Guid, Lid, SubnetPrefix};
use weft_subnet::excluded::DrainChanges;
use weft_subnet::{Digest, SaChanges, SaLink, Snapshot};

use super::alias_guids::AliasGuidWriter;
use super::change_tracking::ChangeCursor;
use super::model::SubnetModel;
use super::multicast::MulticastManager;
use super::smp_client::SmpClient;
use crate::control::Phase;
use crate::lids::{LidCache, LidManager, Precedence};
use crate::{Configuration, Runtime};

/// The master's decisions, such as LIDs, routes and multicast trees. They last for one term.
#[derive(Debug)]
pub(crate) struct MasterState {
    lids: LidManager,
    lid_assigner: LidAssigner,
    /// The nodes whose addresses have been checked against this master LID and subnet prefix.
    addresses: ChangeCursor<(Lid, SubnetPrefix)>,
    /// The nodes whose VL tables have been checked. The key is the reload count, and whether routes are layered.
    vl_tables: ChangeCursor<(u64, bool)>,
    isl_vls: IslVls,
    router: Router,
    port_log: PortPresenceLog,
    pkeys: PKeyManager,
    /// The policy that was last applied.
    policy: Arc<Policy>,
    partitions_digest: Option<Digest>,
    pub multicast: MulticastManager,
    alias_guids: AliasGuidWriter,
    /// The HCA ports whose links we have restarted for a new MTU or VL count, by port GUID.
    retrained: BTreeMap<Guid, Retraining>,
}

impl MasterState {
    pub(crate) fn new(stored: LidCache, precedence: Precedence, policy: Arc<Policy>) -> Self {
        Self {
            lids: LidManager::new(stored, precedence),
            lid_assigner: LidAssigner::default(),
            addresses: ChangeCursor::default(),
            vl_tables: ChangeCursor::default(),
            isl_vls: IslVls::default(),
            router: if precedence == Precedence::Neither { Router::starting_afresh() } else { Router::default() },
            port_log: PortPresenceLog::default(),
            pkeys: PKeyManager::default(),
            policy,
            partitions_digest: None,
            multicast: MulticastManager::default(),
            alias_guids: AliasGuidWriter::default(),
            retrained: BTreeMap::new(),
        }
    }

    /// Notes the ports whose P_Key tables have been read in this pass.
    pub(crate) fn note_pkeys_read(&mut self, ports: BTreeSet<PortRef>) {
        self.pkeys.just_read = ports;
    }

    pub(crate) fn route_afresh(&mut self) {
        self.router = Router::starting_afresh();
    }

    /// Called once the fabric has its wanted state. Logs `SUBNET UP` if anything happened.
    pub(crate) fn announce(&mut self, client: &SmpClient<'_, impl Runtime>, model: &mut SubnetModel) {
        let was_rerouting = model.excluded_links().is_rerouting;
        if was_rerouting {
            model.set_migrating(false);
        }
        // The pass's last snapshot still lists the failed links that recovered in that pass.
        if was_rerouting || model.subnet_up_due {
            self.publish_snapshot(client, model);
        }
        if model.subnet_up_due {
            model.subnet_up_due = false;
            self.port_log.log_changes(model);
            client.runtime().note_subnet_up();
            subnet_up::log_subnet_up(model);
        }
        model.drain_orders.conclude();
    }

    /// Takes the SA's new multicast memberships and alias GUIDs, and writes the MFTs and GUIDInfo blocks that are due.
    pub(crate) async fn apply_sa_changes(&mut self, client: &SmpClient<'_, impl Runtime>, model: &mut SubnetModel) {
        let settings = &client.configuration.settings;
        self.multicast.read_existing_trees(client, model, settings).await;
        let SaChanges { serial, members, guid_blocks } = client.runtime().sa_link().take_changes();
        self.multicast.program_mfts(client, model, settings, members).await;
        if self.multicast.are_trees_written(model) {
            client.runtime().sa_link().note_mfts_written(serial);
        }
        self.alias_guids.write(client, model, guid_blocks).await;
    }

    /// Gives the SA a new snapshot, and publishes the same one for every other reader.
    pub(crate) fn publish_snapshot(&self, client: &SmpClient<'_, impl Runtime>, model: &SubnetModel) {
        client.runtime().control(|control, _| control.note_topology(model.topology.clone()));
        let snapshot = Arc::new(self.snapshot(client, model));
        client.runtime().sa_link().update(snapshot.clone());
        client.runtime().published().set(Some(snapshot));
    }

    fn snapshot(&self, client: &SmpClient<'_, impl Runtime>, model: &SubnetModel) -> Snapshot {
        let topology = &model.topology;
        let is_misaddressed = |&port: &PortRef| model.info(port).lids() != self.lids.lids_of(topology.port(port).guid);
        let (own, others) = client.runtime().control(|control, _| (control.sm_info(), control.peers()));
        Snapshot {
            topology: topology.clone(),
            lfts: model.tables.lfts.clone(),
            mfts: model.tables.mfts.contents.clone(),
            routes: self.router.routes(),
            policy: self.policy.clone(),
            partitions_digest: self.partitions_digest,
            subnet_prefix: client.configuration.settings.subnet_prefix(),
            lmc: client.configuration.settings.lmc(),
            sm_port: model.own_port,
            sm_infos: [own].into_iter().chain(others).collect(),
            misaddressed: model.port_info_due.iter().copied().filter(is_misaddressed).collect(),
            unmanaged: Default::default(),
            failed_links: model.failures.failed_links().collect(),
            excluded_links: model.excluded_links().clone(),
        }
    }
}

/// Assigns LIDs, writes P_Keys and PortInfo, routes, writes VL tables and LFTs, and activates the ports.
pub(crate) async fn program_subnet(
    client: &SmpClient<'_, impl Runtime>,
    model: &mut SubnetModel,
    master: &mut MasterState,
    configuration: &Configuration,
) {
    let settings = &configuration.settings;
    model.needs_writes = false;
    client.begin_phase(Phase::Addressing);
    claim_switches::claim_switches(client, model).await;
    babbling_ports::disable_babbling_ports(client, model).await;
    let limit = master.lid_assigner.assign_lids(client.runtime(), model, &mut master.lids, settings);
    if model.is_isolated() {
        return;
    }
    master.policy = configuration.policy.clone();
    master.partitions_digest = configuration.inherited.partitions_digest;
    let sls = MasterSmSls::new(master, configuration);
    let is_connected = match early_routing::prepare_job(client, model, master, configuration, limit).await {
        Some(job) => {
            let running = job.clone();
            let work = prepare_ports(client, model, master, &sls);
            let (attempts, is_connected) = client.compute_during(move |progress| running.run(progress), work).await;
            master.router.note_early_result(job, attempts);
            is_connected
        }
        None => prepare_ports(client, model, master, &sls).await,
    };
    if !is_connected {
        return;
    }
    lfts::program_lfts(client, model, master, configuration, limit).await;
    let routed_sls = MasterSmSls::new(master, configuration);
    let any_sl_changed = routed_sls.queue_changes(&sls, model, master);
    if any_sl_changed {
        port_info::configure_ports(client, model, master, &routed_sls).await;
    }
    client.begin_phase(Phase::Activating);
    // A host queries the SA as soon as its port is Active, so the SA must know the port by then.
    master.publish_snapshot(client, model);
    activate_ports::activate_links(client, model, master, activate_ports::LinkSelection::All).await;
    master.multicast.mark_trees_stale();
    model.drop_failing_links();
    // Called for its side effect: it updates the excluded links for the links that were just dropped.
    model.routed_graph();
    model.needs_writes |= !model.is_settled();
}

/// Decides which ISLs to exclude from the routes, from what has just been discovered.
pub(crate) fn update_excluded_links(client: &SmpClient<'_, impl Runtime>, model: &mut SubnetModel) {
    model.review_flaps(&client.configuration.settings);
    model.routed_graph();
    store_drains(client, model.apply_drain_orders());
}

fn store_drains(client: &SmpClient<'_, impl Runtime>, changes: DrainChanges) {
    if !changes.is_empty() {
        client.runtime().store_drains(changes);
    }
}

/// Makes the writes that do not depend on routes. Returns whether the SM's own port still has a link.
async fn prepare_ports(
    client: &SmpClient<'_, impl Runtime>,
    model: &mut SubnetModel,
    master: &mut MasterState,
    sls: &MasterSmSls,
) -> bool {
    master.pkeys.program(client, model).await;
    fdr10::configure_fdr10(client, model).await;
    port_info::configure_ports(client, model, master, sls).await;
    let any_dropped = model.drop_failing_links();
    if any_dropped && model.is_isolated() {
        return false;
    }
    // Repair multicast first, since unicast routing may take long.
    master.multicast.mark_trees_stale();
    master.apply_sa_changes(client, model).await;
    client.begin_phase(Phase::Routing);
    true
}

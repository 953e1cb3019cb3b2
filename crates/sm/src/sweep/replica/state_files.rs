//! Keeps a standby's LIDs, drains and tenants on disk like the master's, so that they are right after a restart too.

use std::collections::BTreeSet;
use std::sync::Arc;

use tracing::warn;
use weft_config::tenants::Tenants;
use weft_mad::Guid;
use weft_subnet::Snapshot;
use weft_subnet::excluded::{Drain, DrainChanges, Drains, find_switch_port};
use weft_text::counted;

use crate::Runtime;
use crate::lids::LidCache;
use crate::replica::MasterState;
use crate::sweep::smp_client::SmpClient;

#[derive(Default)]
pub(crate) struct StateFileMirror(Option<Mirrored>);

#[derive(Default)]
struct Mirrored {
    /// The master's LIDs as they were last seen.
    source: Arc<LidCache>,
    stored: LidCache,
    /// The file's own entries that stay: all with `-x`, and otherwise those that may be another subnet's.
    kept: BTreeSet<Guid>,
    /// The file's drains in this subnet.
    drains: Drains,
    /// The master's tenants as they were last seen.
    tenants: Option<Arc<Tenants>>,
}

impl StateFileMirror {
    pub(super) async fn follow(&mut self, client: &SmpClient<'_, impl Runtime>, replica: &MasterState) {
        let mirrored = match &mut self.0 {
            Some(mirrored) => mirrored,
            None => self.0.insert(Mirrored::read(client, &replica.snapshot).await),
        };
        mirrored.follow_lids(client, replica);
        mirrored.follow_tenants(client.runtime(), &replica.snapshot);
        let drains = &replica.snapshot.excluded_links.drains;
        if mirrored.drains != *drains {
            let mut changes = DrainChanges::from_iter(mirrored.drains.keys().map(|&port| (port, None)));
            changes.extend(drains.iter().map(|(&port, &drain)| (port, Some(drain))));
            changes.retain(|port, drain| mirrored.drains.get(port) != drain.as_ref());
            client.runtime().store_drains(changes);
            mirrored.drains = drains.clone();
        }
    }
}

impl Mirrored {
    async fn read(client: &SmpClient<'_, impl Runtime>, subnet: &Snapshot) -> Self {
        let is_here = |drain: &Drain| {
            subnet.sm_infos.iter().any(|info| info.guid() == drain.sm_guid)
                || drain.ends().any(|end| find_switch_port(&subnet.topology, end.key).is_some())
        };
        let mut drains = client.runtime().stored_drains().await;
        drains.retain(|_, drain| is_here(drain));
        for (_, drain) in drains.iter().filter(|(port, _)| !subnet.excluded_links.drains.contains_key(port)) {
            warn!(target: "system", "Dropping a drain that the master does not have: {drain}");
        }
        Self { kept: client.stored_lids().await.0.into_keys().collect(), drains, ..Self::default() }
    }

    /// Changes that the master lacks stay in the file. They were ordered while the two SMs were apart.
    fn follow_tenants(&mut self, runtime: &impl Runtime, Snapshot { topology, tenants, .. }: &Snapshot) {
        let former = self.tenants.replace(tenants.clone());
        if former.as_ref().is_some_and(|former| Arc::ptr_eq(former, tenants)) {
            return;
        }
        let stored = runtime.tenants(topology);
        runtime.merge_tenants(tenants.newer_than(&stored).cloned().collect());
        let unshared = former.is_none().then(|| runtime.tenants(topology).newer_than(tenants).count());
        if let Some(count @ 1..) = unshared {
            let partitions = counted(count, "partition");
            warn!(target: "system", "The master lacks this SM's changes to {partitions}; a handover to this SM applies them");
        }
    }

    fn follow_lids(&mut self, client: &SmpClient<'_, impl Runtime>, replica: &MasterState) {
        if Arc::ptr_eq(&self.source, &replica.memory.lids) {
            return;
        }
        self.source = replica.memory.lids.clone();
        let topology = &replica.snapshot.topology;
        if !client.configuration.settings.honor_guid2lid_file && !self.kept.is_empty() {
            for port in topology.end_ports() {
                self.kept.remove(&topology.port(port).guid);
            }
        }
        let mut changes = self.stored.changes_to(&self.source);
        changes.retain(|guid, _| !self.kept.contains(guid));
        if !changes.is_empty() {
            self.stored.apply(&changes);
            client.runtime().store_lids(changes);
        }
    }
}

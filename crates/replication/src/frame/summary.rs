//! The small parts of a master's state. They are sent whole whenever one changes.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use weft_config::MemberPort;
use weft_config::tenants::Tenants;
use weft_fabric::{Lfts, Mfts, PortKey, PortLabel, PortRef, Topology};
use weft_mad::{Guid, Lmc, Moment, Priority, SmInfo, SmState, SubnetPrefix};
use weft_routing::{Engine, PathSls, Routes};
use weft_sm::Configuration;
use weft_sm::drains::FlapDetector;
use weft_sm::lids::LidCache;
use weft_sm::replica::{MasterState, SweepMemory};
use weft_subnet::excluded::ExcludedLinks;
use weft_subnet::{FailedLink, FailureCause, Snapshot, TableFault, VPortFault};

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Summary {
    sm_port: PortKey,
    sms: Vec<(Guid, SmState, Priority)>,
    subnet_prefix: SubnetPrefix,
    lmc: Lmc,
    engine: Option<Engine>,
    awaits_repair: bool,
    misaddressed: Vec<PortKey>,
    unmanaged: Vec<PortKey>,
    failed_links: Vec<(PortKey, Option<PortLabel>, FailureCause)>,
    lost_hcas: Vec<(PortKey, MemberPort)>,
    excluded_links: Arc<ExcludedLinks>,
    flaps: FlapDetector,
    needs_enforcement: bool,
    has_public_secret: bool,
    table_faults: Vec<(PortKey, TableFault)>,
    vport_faults: Vec<(PortKey, VPortFault)>,
}

/// The parts of a state that have entries of their own.
#[derive(Clone, Default)]
pub(super) struct LargeParts {
    pub topology: Topology,
    pub lfts: Lfts,
    pub path_sls: PathSls,
    pub configuration: Arc<Configuration>,
    pub tenants: Arc<Tenants>,
    pub lids: Arc<LidCache>,
}

impl Summary {
    pub(super) fn of(MasterState { snapshot, memory, .. }: &MasterState) -> Self {
        let key = |port: PortRef| PortKey::of(&snapshot.topology, port);
        let failed_link = |link: &FailedLink| (key(link.egress_port), link.remote_name, link.cause.clone());
        Self {
            sm_port: key(snapshot.sm_port),
            sms: snapshot.sm_infos.iter().map(|info| (info.guid(), info.state(), info.priority())).collect(),
            subnet_prefix: snapshot.subnet_prefix,
            lmc: snapshot.lmc,
            engine: snapshot.routes.engine,
            awaits_repair: snapshot.awaits_repair,
            misaddressed: snapshot.misaddressed.iter().copied().map(key).collect(),
            unmanaged: snapshot.unmanaged.iter().copied().map(key).collect(),
            failed_links: snapshot.failed_links.iter().map(failed_link).collect(),
            lost_hcas: memory.lost_hcas.iter().map(|(&port, &hca)| (key(port), hca)).collect(),
            excluded_links: snapshot.excluded_links.clone(),
            flaps: memory.flaps.clone(),
            needs_enforcement: snapshot.needs_enforcement,
            has_public_secret: snapshot.has_public_secret,
            table_faults: snapshot.table_faults.iter().map(|&(port, fault)| (key(port), fault)).collect(),
            vport_faults: snapshot.vport_faults.iter().map(|&(port, fault)| (key(port), fault)).collect(),
        }
    }

    /// Moves all times from the master's clock to ours.
    pub(super) fn convert_times(&mut self, theirs: Moment, now: Moment) {
        self.flaps.convert_times(|time| time.converted(theirs, now));
        for hold_down in &mut Arc::make_mut(&mut self.excluded_links).hold_downs {
            hold_down.until = hold_down.until.converted(theirs, now);
        }
    }

    /// `None` if the summary names a port that the topology lacks.
    pub(super) fn state(&self, parts: &LargeParts) -> Option<MasterState> {
        let LargeParts { topology, lfts, path_sls, configuration, tenants, lids } = parts.clone();
        let port = |key: &PortKey| key.find(&topology);
        let end_port = |key: &PortKey| port(key).filter(|&port| topology.end_ports_of(port.node).any(|it| it == port));
        let end_ports = |keys: &[PortKey]| keys.iter().map(end_port).collect::<Option<BTreeSet<_>>>();
        let failed_link = |(key, remote_name, cause): &(PortKey, _, FailureCause)| {
            Some(FailedLink { egress_port: port(key)?, remote_name: *remote_name, cause: cause.clone() })
        };
        let sm_info =
            |&(guid, state, priority)| *SmInfo::default().set_guid(guid).set_state(state).set_priority(priority);
        let memory = SweepMemory { lids, flaps: self.flaps.clone(), lost_hcas: by_port(&topology, &self.lost_hcas)? };
        let snapshot = Snapshot {
            mfts: Mfts::default(),
            routes: Arc::new(Routes { tables: lfts.clone(), path_sls, engine: self.engine, ..Routes::default() }),
            lfts,
            awaits_repair: self.awaits_repair,
            policy: configuration.policy.clone(),
            tenants,
            partitions_digest: configuration.inherited.partitions_digest,
            subnet_prefix: self.subnet_prefix,
            lmc: Some(self.lmc).filter(|&lmc| lmc <= Lmc::MAX)?,
            sm_port: end_port(&self.sm_port)?,
            sm_infos: self.sms.iter().map(sm_info).collect(),
            misaddressed: end_ports(&self.misaddressed)?,
            unmanaged: end_ports(&self.unmanaged)?,
            failed_links: self.failed_links.iter().map(failed_link).collect::<Option<_>>()?,
            excluded_links: self.excluded_links.clone(),
            needs_enforcement: self.needs_enforcement,
            has_public_secret: self.has_public_secret,
            table_faults: by_port(&topology, &self.table_faults)?,
            vport_faults: by_port(&topology, &self.vport_faults)?,
            topology: topology.clone(),
        };
        Some(MasterState { snapshot: Arc::new(snapshot), configuration, memory })
    }
}

/// `None` if the topology lacks one of the ports.
fn by_port<T: Copy, C: FromIterator<(PortRef, T)>>(topology: &Topology, values: &[(PortKey, T)]) -> Option<C> {
    values.iter().map(|(key, value)| Some((key.find(topology)?, *value))).collect()
}

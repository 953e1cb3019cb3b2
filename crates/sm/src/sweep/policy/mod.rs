//! Reads the policy that is in force on the fabric (partitions, M_Key, subnet prefix, LMC and VLs) for
//! [`FabricPolicy`], and gives the sweep the configuration that it decides on.

mod pkey_tables;
mod subnet_settings;
mod takeover;

use std::sync::Arc;
use std::time::Duration;

pub(crate) use pkey_tables::read_own_pkeys;
use takeover::Arrivals;
use tracing::{error, warn};
use weft_config::PartitionGroup;
use weft_fabric::PortRef;
use weft_mad::transport::Address;
use weft_mad::{AttributeId, Guid, Lid, Moment, PKey, PortInfo};
use weft_subnet::{FailureCause, GroupQuery, SaLink, proof_of_sm_key};

use super::smp_client::{SmpClient, SmpOp, SweepIo};
use super::state::{SweepState, Task};
use crate::fabric_policy::{FabricPolicy, Role};
use crate::keys::{KeyScheme, Keyring, Protection};
use crate::replica::MasterState;
use crate::{Configuration, Origin, Runtime};

/// How long the first try waits for `guid2mkey` to be written. The wait is too short to trigger the watchdog.
const STORE_TIMEOUT: Duration = Duration::from_secs(2);
const STORE_RETRY_TIMEOUT: Duration = Duration::from_millis(200);
const STORE_RETRY_INTERVAL: Duration = Duration::from_secs(5);

/// Keeps [`FabricPolicy`] informed as this SM moves between standby and master.
pub(crate) struct PolicyTracker {
    pub policy: FabricPolicy,
    stage: PolicyStage,
    /// The operator has started this process, and it has not been master yet.
    is_fresh_start: bool,
    arrivals: Arrivals,
    /// The configuration that this SM last ran with as master. `None` once it has seen another master.
    in_force: Option<Arc<Configuration>>,
    /// When to try again to store the new M_Key, and why the last try failed.
    store_retry: Option<(Moment, String)>,
    groups_to_ask_for: Arc<[PartitionGroup]>,
    /// The sweep's configuration and the differences do not show the latest change yet.
    is_outdated: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum PolicyStage {
    /// Another master may have set the policy.
    Standby,
    Master,
    /// This SM's term has ended, and it has seen no other master since.
    Interrupted,
}

impl PolicyTracker {
    pub(crate) async fn start(runtime: &impl Runtime, files: Arc<Configuration>) -> Self {
        let own_port = runtime.control(|control, _| control.sm_info().guid());
        let is_fresh_start = files.origin == Origin::Files;
        let mut policy = FabricPolicy::new(own_port, files, &runtime.stored_policy().await);
        save(runtime, &mut policy);
        Self {
            groups_to_ask_for: policy.groups_to_ask_for().into(),
            policy,
            stage: PolicyStage::Standby,
            is_fresh_start,
            arrivals: Arrivals::default(),
            in_force: None,
            store_retry: None,
            is_outdated: true,
        }
    }

    /// When a master must run a pass even without an event, to retry storing the M_Key.
    pub(crate) fn next_due(&self) -> Option<Moment> {
        self.store_retry.as_ref().map(|(due, _)| *due)
    }

    /// Whether a standby's next poll of the fabric has to read all of it.
    pub(crate) fn wants_all_tables(&self) -> bool {
        self.stage != PolicyStage::Standby || self.policy.wants_all_tables()
    }

    /// How many multicast groups [`Self::address_master`] asks for by MGID.
    pub(crate) fn group_count(&self) -> usize {
        self.groups_to_ask_for.len()
    }

    fn note_other_master(&mut self) {
        if self.stage != PolicyStage::Standby {
            self.stage = PolicyStage::Standby;
            self.in_force = None;
            self.policy.note_other_master();
        }
    }

    /// Takes the master's policy from a standby's replica. Unless that `is_current`, the fabric has to confirm it.
    pub(crate) fn note_replica(
        &mut self,
        client: &SmpClient<'_, impl Runtime>,
        replica: Option<&MasterState>,
        is_current: bool,
    ) {
        match replica {
            Some(replica) => {
                self.note_other_master();
                self.policy.note_master_policy(&replica.configuration, is_current);
            }
            None if self.stage == PolicyStage::Standby => self.policy.forget_master_policy(),
            None => {}
        }
        client.runtime().sa_link().use_policy(self.policy.base_settings());
        save(client.runtime(), &mut self.policy);
    }

    pub(crate) fn load_files(
        &mut self,
        client: &mut SmpClient<'_, impl Runtime>,
        files: Arc<Configuration>,
        is_reload_on_master: bool,
    ) {
        self.policy.load(files);
        if is_reload_on_master {
            self.policy.request_files();
        } else if self.stage == PolicyStage::Master {
            // The files were read just before the takeover, and reach the sweep only now.
            self.policy.request_edits();
        }
        self.groups_to_ask_for = self.policy.groups_to_ask_for().into();
        self.store_retry = None;
        self.is_outdated = true;
        save(client.runtime(), &mut self.policy);
        self.use_policy(client);
    }

    pub(crate) fn end_term(&mut self, client: &mut SmpClient<'_, impl Runtime>) {
        if self.stage == PolicyStage::Master {
            self.stage = PolicyStage::Interrupted;
            self.store_retry = None;
            self.use_policy(client);
        }
    }

    /// Called once the fabric has its wanted state.
    pub(crate) fn note_policy_written(&mut self, client: &SmpClient<'_, impl Runtime>) {
        if self.stage == PolicyStage::Master {
            self.policy.note_written();
            save(client.runtime(), &mut self.policy);
        }
    }

    /// Decides the policy to write. Called before the writes of each pass of a master.
    pub(crate) async fn settle_policy(&mut self, client: &mut SmpClient<'_, impl Runtime>, state: &mut SweepState) {
        match self.stage {
            PolicyStage::Master => self.read_arrivals(client, state).await,
            PolicyStage::Standby | PolicyStage::Interrupted => self.take_over_policy(client, state).await,
        }

        let was_waiting = self.store_retry.is_some();
        let store_failure = self.store_new_m_key(client).await;
        let former_scheme = self.policy.key_scheme();
        let has_changed = self.policy.apply_requested(store_failure, self.in_force.as_deref());
        if has_changed {
            self.is_outdated = true;
            if was_waiting {
                state.compare_all();
            }
        }
        self.keep_other_m_keys(client, state).await;
        if self.is_outdated {
            self.is_outdated = false;
            self.use_policy(client);
            state.configuration = client.configuration.clone();
            state.has_public_secret = self.report_exposure(&client.keyring(), former_scheme);
            self.in_force = Some(client.configuration.clone());
            client.runtime().control(|control, _| {
                control.note_key_scheme(KeyScheme::new(&client.configuration.settings));
                control.share_policy(&client.configuration);
            });
            self.report_differences(client, Role::Master, state);
        }
    }

    /// Learns the master's policy on a standby, which has just read the PortInfo of `visited`.
    pub(crate) async fn follow_policy(
        &mut self,
        client: &SmpClient<'_, impl Runtime>,
        state: &mut SweepState,
        visited: &[Guid],
    ) {
        self.note_other_master();
        let running = subnet_settings::running_ports(state);
        let policy = &mut self.policy;
        let mut ports = Vec::from_iter(visited.iter().filter_map(|&guid| state.find_port(guid)));
        ports.retain(|&port| subnet_settings::is_running(state, port));
        let ports = if policy.wants_all_tables() { &running } else { &ports };
        subnet_settings::note_settings(policy, &client.keyring(), state, &running);
        if !policy.trusts_master() {
            pkey_tables::note_groups(client, state, policy);
            let master = subnet_settings::master_lid(state, &running);
            pkey_tables::read_pkeys_in_force(client, state, policy, ports, master).await;
        }
        self.groups_to_ask_for = policy.groups_to_ask_for().into();
        self.report_differences(client, Role::Standby, state);
        if client.keyring().is_per_port() {
            client.save_keys();
        }
    }

    /// Makes this SM ask the master on this port for its state, and for its multicast groups.
    pub(crate) fn address_master(
        &self,
        client: &SmpClient<'_, impl Runtime>,
        state: Option<&SweepState>,
        master: Option<PortRef>,
    ) {
        let query = state.zip(master).and_then(|(state, master)| {
            let own = state.topology().port(state.own_port());
            // `indx0` may have put the default partition's key anywhere.
            let pkey_index = own.pkeys.iter().position(|key| key.as_full() == PKey::DEFAULT_FULL).unwrap_or(0) as u16;
            let lid = Some(state.info(master).lid()).filter(|lid| lid.is_unicast())?;
            let service_level = own.info.master_sm_sl();
            let address = Address { lid, queue_pair_number: 1, service_level, pkey_index, ..Address::default() };
            client.runtime().control(|control, _| control.set_master_address(address));
            state.is_own_master(master).then(|| GroupQuery {
                master: address,
                proof: proof_of_sm_key(client.configuration.settings.sm_key, own.guid),
                groups: self.groups_to_ask_for.clone(),
            })
        });
        client.runtime().sa_link().stand_by(query);
    }

    /// Stores a new M_Key before any port gets it: a key lost in a crash would lock every SM out of those ports.
    /// Returns why the key is not stored, if it is not.
    async fn store_new_m_key(&mut self, client: &SmpClient<'_, impl Runtime>) -> Option<String> {
        let last_try = self.store_retry.take();
        let scheme = self.policy.new_key_scheme()?;
        self.store_retry = match last_try {
            Some((due, cause)) if client.now() < due => Some((due, cause)),
            last_try => {
                let timeout = if last_try.is_some() { STORE_RETRY_TIMEOUT } else { STORE_TIMEOUT };
                let stored = client.store_scheme(scheme, timeout).await;
                self.is_outdated |= last_try.is_none();
                stored.err().map(|cause| (client.now() + STORE_RETRY_INTERVAL, cause))
            }
        };
        self.store_retry.as_ref().map(|(_, cause)| cause.clone())
    }

    /// Notes the ports that keep an M_Key of their own. Each such key is read twice before it is written back, since
    /// one garbled reply would lock us out of the port.
    async fn keep_other_m_keys(&mut self, client: &SmpClient<'_, impl Runtime>, state: &mut SweepState) {
        let other_key = |state: &SweepState, policy: &FabricPolicy, port, info: &PortInfo| {
            Protection::shown_in(info).filter(|&found| policy.keeps_protection(state.topology().port(port).guid, found))
        };
        let end_ports = state.work[Task::ComparePortInfo].iter().copied().filter(|&port| state.is_end_port(port));
        let ports =
            Vec::from_iter(end_ports.filter(|&port| other_key(state, &self.policy, port, state.info(port)).is_some()));
        client
            .send_required(state, ports, SmpOp::get_port_info, |state, port, info: PortInfo| {
                match other_key(state, &self.policy, port, &info) {
                    Some(found) if Some(found) == Protection::shown_in(state.info(port)) => {
                        self.policy.note_protection(state.topology().port(port).guid, found);
                        self.is_outdated = true;
                    }
                    Some(_) => state.record_node_failure(port, FailureCause::IgnoresSet(AttributeId::PortInfo)),
                    None => {}
                }
            })
            .await;
    }

    /// Logs that the M_Keys which are coming into force keep no host out of the other ports. Returns whether they
    /// come from a secret that hosts have seen.
    fn report_exposure(&self, keyring: &Keyring, former: KeyScheme) -> bool {
        let scheme = self.policy.key_scheme();
        let is_new = self.in_force.as_ref().is_none_or(|it| KeyScheme::new(&it.settings) != scheme);
        let is_public = scheme.secret().is_some() && keyring.may_send(KeyScheme::Shared(scheme.setting()));
        if is_new && is_public {
            error!(
                target: "system",
                code = "8114",
                "m_key_per_port is on, but all ports have shared this m_key, so any host can compute every port's \
                 M_Key. Change m_key"
            );
        } else if former.secret().is_some() && scheme.secret().is_none() && scheme != KeyScheme::NONE {
            warn!(target: "system", "All ports get the same M_Key, since m_key_per_port is FALSE");
        }
        is_public
    }

    fn use_policy(&self, client: &mut SmpClient<'_, impl Runtime>) {
        let is_master = self.stage == PolicyStage::Master;
        client.runtime().sa_link().use_policy(self.policy.base_settings());
        client.reconfigure(if is_master { self.policy.configuration() } else { self.policy.files().clone() });
    }

    fn report_differences(&mut self, client: &SmpClient<'_, impl Runtime>, role: Role, state: &SweepState) {
        let name = |guid| match state.find_port(guid) {
            Some(port) => state.topology().name(port).to_string(),
            None => format!("the absent port {guid}"),
        };
        let differences = self.policy.differences(role, name);
        client.runtime().control(|control, _| control.note_policy_differences(differences));
        save(client.runtime(), &mut self.policy);
    }
}

/// The LID that most running ports have as their master's.
pub(crate) fn former_master(state: &SweepState) -> Option<Lid> {
    subnet_settings::master_lid(state, &subnet_settings::running_ports(state))
}

fn save(runtime: &impl Runtime, policy: &mut FabricPolicy) {
    let changes = policy.take_unsaved();
    if !changes.is_empty() {
        runtime.store_policy(changes);
    }
}

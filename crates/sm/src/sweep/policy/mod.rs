//! Reads the policy that is in force on the fabric, and keeps the sweep's configuration in line with
//! [`FabricPolicy`].

mod pkey_tables;
mod takeover;
mod subnet_settings;

use std::sync::Arc;
use std::time::Duration;

use takeover::Arrivals;
use weft_config::PartitionGroup;
use weft_fabric::PortRef;
use weft_mad::transport::Address;
use weft_mad::{AttributeId, Guid, Moment, PKey, PortInfo, PortState};
use weft_subnet::{Administration, Cause, GroupQuery, MasterGroups, proof_of_sm_key};

use super::Sweep;
use super::program::{Plan, read_own_pkeys};
use super::model::Known;
use crate::fabric_policy::{FabricPolicy, Role};
use crate::keys::Protection;
use crate::{Configuration, Host, Origin};

/// How long the first try waits for `guid2mkey`. It is less than the watchdog allows.
const STORE_PATIENCE: Duration = Duration::from_secs(2);
const STORE_RETRY_PATIENCE: Duration = Duration::from_millis(200);
const STORE_RETRY_INTERVAL: Duration = Duration::from_secs(5);
/// How long an SM that has just started waits for the master's groups, before it can be handed the subnet.
const GROUPS_PATIENCE: Duration = Duration::from_millis(600);
const PATIENCE_PER_GROUP: Duration = Duration::from_millis(10);
const MAX_GROUPS_PATIENCE: Duration = Duration::from_secs(5);
const GROUPS_POLL_INTERVAL: Duration = Duration::from_millis(2);

pub struct PolicyTracker {
    pub policy: FabricPolicy,
    stage: Stage,
    /// The operator has started this process, and it has not been master yet.
    is_fresh_start: bool,
    arrivals: Arrivals,
    /// When to try again to store the new M_Key, and why the last try failed.
    store_retry: Option<(Moment, String)>,
    groups_to_ask_for: Arc<[PartitionGroup]>,
    has_asked_for_groups: bool,
    /// The sweep's configuration and the differences do not show the latest change yet.
    is_outdated: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    /// Another master may have set the policy.
    Following,
    Leading,
    /// Its term has ended, and it has seen no other master since.
    Interrupted,
}

impl PolicyTracker {
    pub async fn start(host: &impl Host, files: Arc<Configuration>) -> Self {
        let own_port = host.control(|control, _| control.sm_info().guid());
        let is_fresh_start = files.origin == Origin::Files;
        let mut policy = FabricPolicy::new(own_port, files, &host.stored_policy().await);
        save(host, &mut policy);
        Self {
            groups_to_ask_for: policy.groups_to_ask_for().into(),
            policy,
            stage: Stage::Following,
            is_fresh_start,
            arrivals: Arrivals::default(),
            store_retry: None,
            has_asked_for_groups: false,
            is_outdated: true,
        }
    }

    /// When a master has work that no event will bring about.
    pub fn next_due(&self) -> Option<Moment> {
        self.store_retry.as_ref().map(|(due, _)| *due)
    }

    /// Whether the next patrol of a standby has to read the whole fabric.
    pub fn wants_all_tables(&self) -> bool {
        self.stage != Stage::Following || self.policy.wants_all_tables()
    }

    fn note_other_master(&mut self) {
        if std::mem::replace(&mut self.stage, Stage::Following) != Stage::Following {
            self.policy.note_other_master();
        }
    }
}

impl<H: Host> Sweep<'_, H> {
    pub(super) fn load_files(&mut self, files: Arc<Configuration>, is_reload_on_master: bool) {
        let tracker = &mut self.tracker;
        tracker.policy.load(files);
        if is_reload_on_master {
            tracker.policy.order_files();
        } else if tracker.stage == Stage::Leading {
            // The files were read just before the takeover, and reach the sweep only now.
            tracker.policy.order_edits();
        }
        tracker.groups_to_ask_for = tracker.policy.groups_to_ask_for().into();
        tracker.store_retry = None;
        tracker.is_outdated = true;
        save(self.wire.host(), &mut tracker.policy);
        self.use_policy();
    }

    pub(super) fn end_term_of_policy(&mut self) {
        if self.tracker.stage == Stage::Leading {
            self.tracker.stage = Stage::Interrupted;
            self.tracker.store_retry = None;
            self.use_policy();
        }
    }

    /// The fabric is as planned.
    pub(super) fn note_policy_written(&mut self) {
        if self.tracker.stage == Stage::Leading {
            self.tracker.policy.note_written();
            save(self.wire.host(), &mut self.tracker.policy);
        }
    }

    /// Comes before the writes of each pass of a master.
    pub(super) async fn settle_policy(&mut self, known: &mut Known, plan: &mut Plan) {
        let read = match self.tracker.stage {
            Stage::Leading => self.read_arrivals(known).await,
            Stage::Following | Stage::Interrupted => self.take_over_policy(known).await,
        };
        known.needs_writes |= !read.is_empty();
        plan.note_pkeys_read(read);

        let was_waiting = self.tracker.store_retry.is_some();
        let store_failure = self.store_new_m_key(known).await;
        if self.tracker.policy.carry_out_orders(store_failure) {
            self.tracker.is_outdated = true;
            if was_waiting {
                known.unconfigured.extend(known.end_ports());
                known.needs_writes = true;
                known.has_news = true;
            }
        }
        self.keep_other_m_keys(known).await;
        if std::mem::take(&mut self.tracker.is_outdated) {
            self.use_policy();
            known.take_protection(&self.wire.configuration);
            self.report_differences(Role::Master, known);
        }
    }

    /// Part of a standby's patrol, which has just read the PortInfo of `visited`.
    pub(super) async fn follow_policy(&mut self, known: &mut Known, visited: &[Guid]) {
        self.tracker.note_other_master();
        let running = subnet_settings::running_ports(known);
        let policy = &mut self.tracker.policy;
        let mut ports = Vec::from_iter(visited.iter().filter_map(|&guid| known.find_port(guid)));
        ports.retain(|&port| subnet_settings::is_running(known, port));
        let ports = if policy.wants_all_tables() { &running } else { &ports };
        subnet_settings::note_values(policy, known, &running);
        policy.note_groups(self.wire.host().administration().master_groups());
        pkey_tables::note_tables(&self.wire, known, policy, ports, subnet_settings::master_lid(known, &running)).await;
        self.tracker.groups_to_ask_for = policy.groups_to_ask_for().into();
        self.report_differences(Role::Standby, known);
    }

    /// Has the SA ask the master on this port for its groups.
    pub(super) fn ask_for_groups(&self, known: Option<&Known>, master: Option<PortRef>) {
        let query = known.zip(master).filter(|&(known, master)| known.names_itself(master)).map(|(known, master)| {
            let own = known.topology.port(known.root);
            // `indx0` may have put the default partition's key anywhere.
            let pkey_index = own.pkeys.iter().position(|key| key.as_full() == PKey::DEFAULT_FULL).unwrap_or(0) as u16;
            let (lid, service_level) = (known.info(master).lid(), own.info.master_sm_sl());
            GroupQuery {
                master: Address { lid, queue_pair_number: 1, service_level, pkey_index, ..Address::default() },
                proof: proof_of_sm_key(self.wire.configuration.settings.sm_key, own.guid),
                groups: self.tracker.groups_to_ask_for.clone(),
            }
        });
        self.wire.host().administration().stand_by(query);
    }

    /// A master hands over as soon as a better SM stands by, and its groups go with its term. So they are asked for
    /// before the first survey ends.
    pub(super) async fn await_groups(&mut self, known: &mut Known) {
        let is_master =
            |&port: &PortRef| port != known.root && known.info(port).lid() == known.info(known.root).master_sm_lid();
        let master = known.managers.iter().copied().find(is_master).filter(|&port| known.names_itself(port));
        let is_first = !std::mem::replace(&mut self.tracker.has_asked_for_groups, true);
        if !is_first || master.is_none() || known.info(known.root).state() != PortState::Active {
            return;
        }
        read_own_pkeys(&self.wire, known).await;
        // OpenSM has to be asked for each group by name, and only the ports' P_Keys show which there may be.
        if self.await_answers(known, master).await.is_some_and(|groups| !groups.is_complete) {
            self.follow_policy(known, &[]).await;
            self.await_answers(known, master).await;
        }
    }

    async fn await_answers(&mut self, known: &Known, master: Option<PortRef>) -> Option<Arc<MasterGroups>> {
        self.ask_for_groups(Some(known), master);
        let patience = GROUPS_PATIENCE + PATIENCE_PER_GROUP * self.tracker.groups_to_ask_for.len() as u32;
        let deadline = self.wire.now() + patience.min(MAX_GROUPS_PATIENCE);
        while self.wire.now() < deadline {
            self.pause(GROUPS_POLL_INTERVAL).await;
            let groups = self.wire.host().administration().master_groups();
            if groups.is_answered {
                return Some(groups);
            }
        }
        None
    }

    /// A key that a crash loses locks every SM out of the ports that have it. Returns why it is not stored.
    async fn store_new_m_key(&mut self, known: &Known) -> Option<String> {
        let tracker = &mut self.tracker;
        let last_try = tracker.store_retry.take();
        let key = tracker.policy.new_m_key()?;
        tracker.store_retry = match last_try {
            Some((due, cause)) if self.wire.now() < due => Some((due, cause)),
            last_try => {
                let patience = if last_try.is_some() { STORE_RETRY_PATIENCE } else { STORE_PATIENCE };
                let stored = self.wire.host().store_m_key(known.topology.port(known.root).guid, key, patience).await;
                tracker.is_outdated |= last_try.is_none();
                stored.err().map(|cause| (self.wire.now() + STORE_RETRY_INTERVAL, cause))
            }
        };
        tracker.store_retry.as_ref().map(|(_, cause)| cause.clone())
    }

    /// Each such key is read twice before it is written back, since one garbled reply would lock us out of the port.
    async fn keep_other_m_keys(&mut self, known: &mut Known) {
        let tracker = &mut self.tracker;
        let other_key = |known: &Known, policy: &FabricPolicy, port, info: &PortInfo| {
            Protection::shown_in(info).filter(|&found| policy.keeps_protection(known.topology.port(port).guid, found))
        };
        let end_ports = known.unconfigured.iter().copied().filter(|&port| known.is_end_port(port));
        let ports = Vec::from_iter(
            end_ports.filter(|&port| other_key(known, &tracker.policy, port, known.info(port)).is_some()),
        );
        self.wire
            .demand(known, ports, Known::get_port_info, |known, port, info: PortInfo| {
                match other_key(known, &tracker.policy, port, &info) {
                    Some(found) if Some(found) == Protection::shown_in(known.info(port)) => {
                        tracker.policy.note_protection(known.topology.port(port).guid, found);
                        tracker.is_outdated = true;
                    }
                    Some(_) => known.blame_node(port, Cause::Forgets(AttributeId::PortInfo)),
                    None => {}
                }
            })
            .await;
    }

    fn use_policy(&mut self) {
        let policy = &self.tracker.policy;
        self.wire.reconfigure(if self.tracker.stage == Stage::Leading {
            policy.configuration()
        } else {
            policy.files().clone()
        });
    }

    fn report_differences(&mut self, role: Role, known: &Known) {
        let name = |guid| match known.find_port(guid) {
            Some(port) => known.topology.name(port).to_string(),
            None => format!("the absent port {guid}"),
        };
        let differences = self.tracker.policy.differences(role, name);
        self.wire.host().control(|control, _| control.note_policy_differences(differences));
        save(self.wire.host(), &mut self.tracker.policy);
    }
}

fn save(host: &impl Host, policy: &mut FabricPolicy) {
    let changes = policy.take_unsaved();
    if !changes.is_empty() {
        host.store_policy(changes);
    }
}

//! Inherits the policy from ports that another master has configured: those found at the takeover, and those that were
//! unreachable then and arrive later.

use std::collections::BTreeSet;

use weft_election::Election;
use weft_fabric::PortRef;
use weft_mad::{Guid, Lid, PortNum};

use super::{PolicyStage, PolicyTracker, pkey_tables, subnet_settings};
use crate::Runtime;
use crate::fabric_policy::PolicyPart;
use crate::keys::Keyring;
use crate::sweep::smp_client::SmpClient;
use crate::sweep::state::{SweepState, Task};

/// The most ports that are remembered as seen. Beyond this, absent ports are forgotten.
const MAX_SEEN: usize = 2 * Lid::MAX_UNICAST.0 as usize;

/// Among this few ports, one garbled reply could decide a setting.
const FEW_VOTERS: usize = 4;

#[derive(Default)]
pub(crate) struct Arrivals {
    /// The end ports that hold this master's policy, or are about to get it.
    seen: BTreeSet<Guid>,
    /// The former master's LID, if parts of its fabric could not be read at the takeover.
    unread_of: Option<Lid>,
}

/// End ports that hold what another master gave them.
struct ForeignPorts {
    running: Vec<PortRef>,
    idle: Vec<PortRef>,
}

impl ForeignPorts {
    async fn among(client: &SmpClient<'_, impl Runtime>, state: &mut SweepState, ports: Vec<PortRef>) -> Self {
        let (running, mut idle): (Vec<_>, Vec<_>) =
            ports.into_iter().partition(|&port| subnet_settings::is_running(state, port));
        idle.retain(|&port| subnet_settings::is_idle(state, port));
        let mut found = Self { running, idle };
        let voters = found.voters();
        if voters.len() <= FEW_VOTERS {
            let garbled = subnet_settings::garbled_ports(client, state, voters).await;
            found.running.retain(|port| !garbled.contains(port));
            found.idle.retain(|port| !garbled.contains(port));
        }
        found
    }

    /// The ports whose settings count. An idle HCA may come from any subnet, so idle ports count only as a majority.
    fn voters(&self) -> Vec<PortRef> {
        let mut voters = self.running.clone();
        if self.idle.len() > self.running.len() {
            voters.extend(&self.idle);
        }
        voters
    }
}

impl PolicyTracker {
    /// Reads the policy at the start of a term.
    pub(super) async fn take_over_policy(&mut self, client: &SmpClient<'_, impl Runtime>, state: &mut SweepState) {
        let end_ports = Vec::from_iter(state.topology().end_ports());
        let found = ForeignPorts::among(client, state, end_ports.clone()).await;
        let former_master = subnet_settings::master_lid(state, &found.voters());
        let is_alone = !client.election(Election::has_peers) && !client.has_seen_other_master();
        if former_master.is_some_and(|lid| lid != state.info(state.own_port()).lid()) {
            self.note_other_master();
            if !self.policy.trusts_master() {
                pkey_tables::read_tenants_in_force(client, state, &self.policy, &found.running).await;
            }
        }
        self.is_outdated = true;
        let former_stage = std::mem::replace(&mut self.stage, PolicyStage::Master);
        if former_stage == PolicyStage::Interrupted {
            self.policy.request_edits();
            return self.read_arrivals(client, state).await;
        }
        let is_whole = state.is_settled() && state.health.failures.failed_link_count() == 0;
        let is_replicated = self.policy.trusts_master();
        // A replica's rules also hold for the ports that the former master could not give them.
        let unread_of = if is_whole || is_replicated { None } else { former_master };
        self.arrivals = Arrivals { seen: BTreeSet::new(), unread_of };
        subnet_settings::note_settings(&mut self.policy, &client.keyring(), state, &found.voters());
        if !is_replicated {
            pkey_tables::note_groups(client, state, &mut self.policy);
        }
        let is_fresh_start = std::mem::take(&mut self.is_fresh_start);
        if is_fresh_start && is_alone {
            self.policy.request_files();
        }
        let ports = if is_replicated { Vec::new() } else { self.ports_to_inherit(state, &found) };
        let read = self.inherit_pkey_tables(client, state, &ports, former_master).await;
        self.policy.begin_term();
        self.policy.request_edits();
        self.note_seen(state, end_ports, &ports, &read);
    }

    /// Reads the policy of ports that have arrived since the takeover. A master may have begun on a small part of the
    /// fabric, and the rest then holds the real policy.
    pub(super) async fn read_arrivals(&mut self, client: &SmpClient<'_, impl Runtime>, state: &mut SweepState) {
        let candidates =
            Vec::from_iter(state.work[Task::CheckPolicy].iter().copied().filter(|&port| state.is_managed(port)));
        let arrivals = candidates.iter().copied().filter(|&port| self.is_arrival(state, port)).collect();
        let found = ForeignPorts::among(client, state, arrivals).await;
        let mut ports = Vec::new();
        let mut read = BTreeSet::new();
        let voters = found.voters();
        if let Some(former_master) = subnet_settings::master_lid(state, &voters) {
            let is_managed = |&port: &PortRef| self.is_seen(state, port) && !self.is_arrival(state, port);
            let mut managed = Vec::from_iter(state.topology().end_ports().filter(is_managed));
            let is_majority = voters.len() > managed.len();
            let followed_files = self.policy.follows_files();
            let was_open = followed_files && !self.policy.has_partition_file();
            if is_majority {
                self.inherit_settings(&client.keyring(), state, &found, former_master);
            }
            ports = self.ports_to_inherit(state, &found);
            if !is_majority && !was_open {
                let is_unread = |port| Some(state.info(port).master_sm_lid()) == self.arrivals.unread_of;
                ports.retain(|&port| {
                    !self.is_seen(state, port) && (is_unread(port) || !subnet_settings::is_running(state, port))
                });
            }
            if !ports.is_empty() {
                read = self.inherit_pkey_tables(client, state, &ports, Some(former_master)).await;
                self.is_outdated |= !read.is_empty();
            }
            // The files no longer decide the partitions of the ports that we manage, so keep those ports' tables too.
            // The exception: a fabric with partitions must not inherit the full memberships that we gave out only
            // because there was no partition file.
            if followed_files && !self.policy.follows_files() && !(was_open && is_majority) {
                managed.retain(|&port| subnet_settings::is_running(state, port));
                let own_lid = state.info(state.own_port()).lid();
                read.extend(self.inherit_pkey_tables(client, state, &managed, Some(own_lid)).await);
            }
            if is_majority {
                self.policy.request_edits();
                state.compare_all();
            }
        }
        self.note_seen(state, candidates, &ports, &read);
    }

    fn inherit_settings(&mut self, keyring: &Keyring, state: &SweepState, found: &ForeignPorts, former_master: Lid) {
        let voters = found.voters();
        let is_master = |port: &PortRef| state.info(*port).lid() == former_master && voters.contains(port);
        // If the former master's SM port is still on the fabric, this is a takeover and not a start with no other SM.
        if state.sm_ports().iter().any(is_master) {
            self.policy.note_other_master();
        }
        subnet_settings::note_settings(&mut self.policy, keyring, state, &voters);
        self.is_outdated = true;
    }

    /// Whether another master configured this port. An HCA can claim any state and LID, so a port that is not running,
    /// or that we have managed before, counts only if its switch is new too.
    fn is_arrival(&self, state: &SweepState, port: PortRef) -> bool {
        let switch = state.topology().peer(port).unwrap_or(port).node;
        let is_seen = self.is_seen(state, port);
        if state.work[Task::Claim].contains(&switch.port(PortNum::MANAGEMENT)) {
            !is_seen
                || state.info(port).master_sm_lid() != state.info(state.own_port()).lid()
                    && subnet_settings::is_running(state, port)
        } else {
            !is_seen && subnet_settings::is_running(state, port)
        }
    }

    fn is_seen(&self, state: &SweepState, port: PortRef) -> bool {
        self.arrivals.seen.contains(&state.topology().port(port).guid)
    }

    /// The ports whose P_Key tables are inherited. An idle port counts only if no better source has its keys.
    fn ports_to_inherit(&self, state: &SweepState, found: &ForeignPorts) -> Vec<PortRef> {
        let policy = &self.policy;
        if policy.is_requested(PolicyPart::Partitions) {
            return Vec::new();
        }
        let former_master = subnet_settings::master_lid(state, &found.voters());
        let counts = |&&port: &&PortRef| {
            (!policy.has_partition_file() || found.idle.len() > found.running.len())
                && !policy.knows_table(state.topology().port(port).guid)
                && Some(state.info(port).master_sm_lid()) == former_master
        };
        found.running.iter().chain(found.idle.iter().filter(counts)).copied().collect()
    }

    async fn inherit_pkey_tables(
        &mut self,
        client: &SmpClient<'_, impl Runtime>,
        state: &mut SweepState,
        ports: &[PortRef],
        master: Option<Lid>,
    ) -> BTreeSet<PortRef> {
        if self.policy.is_requested(PolicyPart::Partitions) {
            return BTreeSet::new();
        }
        pkey_tables::read_pkeys_in_force(client, state, &mut self.policy, ports, master).await
    }

    /// Marks `ports` as seen, except for those in `wanted` that could not be read. Those are tried again.
    fn note_seen(
        &mut self,
        state: &mut SweepState,
        mut ports: Vec<PortRef>,
        wanted: &[PortRef],
        read: &BTreeSet<PortRef>,
    ) {
        let missed =
            BTreeSet::from_iter(wanted.iter().filter(|&port| state.pkey_slots(*port) > 0 && !read.contains(port)));
        let seen = &mut self.arrivals.seen;
        if seen.len() > MAX_SEEN {
            seen.retain(|&guid| state.find_port(guid).is_some());
        }
        ports.retain(|port| !missed.contains(port) && !state.work[Task::FinishReading].contains(port));
        for port in ports {
            seen.insert(state.topology().port(port).guid);
            state.work[Task::CheckPolicy].remove(&port);
        }
    }
}

//! Inherits the policy from ports that another master has configured: those found at the takeover, and those that were
//! unreachable then and arrive later.

use std::collections::BTreeSet;

use weft_election::Election;
use weft_fabric::PortRef;
use weft_mad::{Guid, Lid};
use weft_subnet::SaLink;

use super::{PolicyStage, PolicyTracker, pkey_tables, subnet_settings};
use crate::Runtime;
use crate::fabric_policy::PolicyPart;
use crate::sweep::model::SubnetModel;
use crate::sweep::smp_client::SmpClient;

/// The most ports that are remembered as seen. Beyond this, absent ports are forgotten.
const MAX_SEEN: usize = 2 * Lid::MAX_UNICAST.0 as usize;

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
    fn among(model: &SubnetModel, ports: impl Iterator<Item = PortRef>) -> Self {
        let (running, mut idle): (Vec<_>, Vec<_>) = ports.partition(|&port| subnet_settings::is_running(model, port));
        idle.retain(|&port| subnet_settings::is_idle(model, port));
        Self { running, idle }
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
    /// Reads the policy at the start of a term. Returns the ports whose P_Key tables were read.
    pub(super) async fn take_over_policy(
        &mut self,
        client: &SmpClient<'_, impl Runtime>,
        model: &mut SubnetModel,
    ) -> BTreeSet<PortRef> {
        let found = ForeignPorts::among(model, model.topology.end_ports());
        let former_master = subnet_settings::master_lid(model, &found.voters());
        let is_alone =
            !client.election(Election::has_peers) && !client.runtime().control(|it, _| it.has_seen_other_master());
        if former_master.is_some_and(|lid| lid != model.info(model.own_port).lid()) {
            self.note_other_master();
        }
        self.is_outdated = true;
        let former_stage = std::mem::replace(&mut self.stage, PolicyStage::Master);
        if former_stage == PolicyStage::Interrupted {
            self.policy.request_edits();
            return self.read_arrivals(client, model).await;
        }
        let is_whole = model.is_settled() && model.failures.failed_link_count() == 0;
        let unread_of = if is_whole { None } else { former_master };
        self.arrivals = Arrivals { seen: BTreeSet::new(), unread_of };
        subnet_settings::note_settings(&mut self.policy, model, &found.voters());
        self.policy.note_groups(client.runtime().sa_link().master_groups());
        let is_fresh_start = std::mem::take(&mut self.is_fresh_start);
        if is_fresh_start && is_alone {
            self.policy.request_files();
        }
        let ports = self.ports_to_inherit(model, &found);
        let read = self.inherit_pkey_tables(client, model, &ports, former_master).await;
        self.policy.request_edits();
        self.note_seen(model, model.topology.end_ports(), &ports, &read);
        read
    }

    /// Reads the policy of ports that have arrived since the takeover. A master may have begun on a small part of the
    /// fabric, and the rest then holds the real policy.
    ///
    /// Returns the ports whose P_Key tables were read.
    pub(super) async fn read_arrivals(
        &mut self,
        client: &SmpClient<'_, impl Runtime>,
        model: &mut SubnetModel,
    ) -> BTreeSet<PortRef> {
        let candidates = Vec::from_iter(model.pkeys_due.iter().copied().filter(|&port| model.is_end_port(port)));
        let found = ForeignPorts::among(model, candidates.iter().copied().filter(|&port| self.is_arrival(model, port)));
        let mut ports = Vec::new();
        let mut read = BTreeSet::new();
        let voters = found.voters();
        if let Some(former_master) = subnet_settings::master_lid(model, &voters) {
            let is_managed = |&port: &PortRef| self.is_seen(model, port) && !self.is_arrival(model, port);
            let mut managed = Vec::from_iter(model.topology.end_ports().filter(is_managed));
            let is_majority = voters.len() > managed.len();
            let followed_files = self.policy.follows_files();
            let was_open = followed_files && !self.policy.has_partition_file();
            if is_majority {
                self.inherit_settings(model, &found, former_master);
            }
            ports = self.ports_to_inherit(model, &found);
            if !is_majority && !was_open {
                let is_unread = |port| Some(model.info(port).master_sm_lid()) == self.arrivals.unread_of;
                ports.retain(|&port| {
                    !self.is_seen(model, port) && (is_unread(port) || !subnet_settings::is_running(model, port))
                });
            }
            if !ports.is_empty() {
                read = self.inherit_pkey_tables(client, model, &ports, Some(former_master)).await;
                self.is_outdated |= !read.is_empty();
            }
            // The files no longer decide the partitions of the ports that we manage, so keep those ports' tables too.
            // The exception: a fabric with partitions must not inherit the full memberships that we gave out only
            // because there was no partition file.
            if followed_files && !self.policy.follows_files() && !(was_open && is_majority) {
                managed.retain(|&port| subnet_settings::is_running(model, port));
                let own_lid = model.info(model.own_port).lid();
                read.extend(self.inherit_pkey_tables(client, model, &managed, Some(own_lid)).await);
            }
            if is_majority {
                self.policy.request_edits();
                model.pkeys_due.extend(model.end_ports());
                model.port_info_due.extend(model.end_ports());
            }
        }
        self.note_seen(model, candidates.into_iter(), &ports, &read);
        read
    }

    fn inherit_settings(&mut self, model: &SubnetModel, found: &ForeignPorts, former_master: Lid) {
        let voters = found.voters();
        let is_master = |port: &PortRef| model.info(*port).lid() == former_master && voters.contains(port);
        // If the former master's SM port is still on the fabric, this is a takeover and not a start with no other SM.
        if model.sm_ports.iter().any(is_master) {
            self.policy.note_other_master();
        }
        subnet_settings::note_settings(&mut self.policy, model, &voters);
        self.is_outdated = true;
    }

    /// Whether another master configured this port. An HCA can claim any state and LID, so a port that is not running,
    /// or that we have managed before, counts only if its switch is new too.
    fn is_arrival(&self, model: &SubnetModel, port: PortRef) -> bool {
        let switch = model.topology.peer(port).unwrap_or(port).node;
        let is_seen = self.is_seen(model, port);
        if model.unclaimed.contains(&switch) {
            !is_seen
                || model.info(port).master_sm_lid() != model.info(model.own_port).lid()
                    && subnet_settings::is_running(model, port)
        } else {
            !is_seen && subnet_settings::is_running(model, port)
        }
    }

    fn is_seen(&self, model: &SubnetModel, port: PortRef) -> bool {
        self.arrivals.seen.contains(&model.topology.port(port).guid)
    }

    /// The ports whose P_Key tables are inherited. An idle port counts only if no better source has its keys.
    fn ports_to_inherit(&self, model: &SubnetModel, found: &ForeignPorts) -> Vec<PortRef> {
        let policy = &self.policy;
        if policy.is_requested(PolicyPart::Partitions) {
            return Vec::new();
        }
        let former_master = subnet_settings::master_lid(model, &found.voters());
        let counts = |&&port: &&PortRef| {
            (!policy.has_partition_file() || found.idle.len() > found.running.len())
                && !policy.knows_table(model.topology.port(port).guid)
                && Some(model.info(port).master_sm_lid()) == former_master
        };
        found.running.iter().chain(found.idle.iter().filter(counts)).copied().collect()
    }

    async fn inherit_pkey_tables(
        &mut self,
        client: &SmpClient<'_, impl Runtime>,
        model: &mut SubnetModel,
        ports: &[PortRef],
        master: Option<Lid>,
    ) -> BTreeSet<PortRef> {
        if self.policy.is_requested(PolicyPart::Partitions) {
            return BTreeSet::new();
        }
        pkey_tables::read_pkeys_in_force(client, model, &mut self.policy, ports, master).await
    }

    /// Marks `ports` as seen, except for those in `wanted` that could not be read. Those are tried again.
    fn note_seen(
        &mut self,
        model: &SubnetModel,
        ports: impl Iterator<Item = PortRef>,
        wanted: &[PortRef],
        read: &BTreeSet<PortRef>,
    ) {
        let missed =
            BTreeSet::from_iter(wanted.iter().filter(|&port| model.pkey_slots(*port) > 0 && !read.contains(port)));
        let seen = &mut self.arrivals.seen;
        if seen.len() > MAX_SEEN {
            seen.retain(|&guid| model.find_port(guid).is_some());
        }
        let done = ports.filter(|port| !missed.contains(port) && !model.unread.contains(port));
        seen.extend(done.map(|port| model.topology.port(port).guid));
    }
}

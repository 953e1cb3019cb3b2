//! What a master takes from ports that another master has configured: those that it finds at its takeover, and those
//! that were out of reach then.

use std::collections::BTreeSet;

use weft_election::Election;
use weft_fabric::PortRef;
use weft_mad::{Guid, Lid};
use weft_subnet::Administration;

use super::{Stage, pkey_tables, subnet_settings};
use crate::Host;
use crate::fabric_policy::Part;
use crate::sweep::Sweep;
use crate::sweep::model::Known;

/// Beyond this many, absent ports are forgotten.
const MAX_SEEN: usize = 2 * Lid::MAX_UNICAST.0 as usize;

#[derive(Default)]
pub struct Arrivals {
    /// The end ports that hold this master's policy, or are about to get it.
    seen: BTreeSet<Guid>,
    /// The former master's LID, if parts of its fabric could not be read at the takeover.
    unread_of: Option<Lid>,
}

/// End ports that hold what another master gave them.
struct Found {
    running: Vec<PortRef>,
    idle: Vec<PortRef>,
}

impl Found {
    fn among(known: &Known, ports: impl Iterator<Item = PortRef>) -> Self {
        let (running, mut idle): (Vec<_>, Vec<_>) = ports.partition(|&port| subnet_settings::is_running(known, port));
        idle.retain(|&port| subnet_settings::is_idle(known, port));
        Self { running, idle }
    }

    /// An idle host may come from anywhere, so they count only where they are most of the fabric.
    fn voters(&self) -> Vec<PortRef> {
        let idle = self.idle.iter().filter(|_| self.idle.len() > self.running.len());
        self.running.iter().chain(idle).copied().collect()
    }
}

impl<H: Host> Sweep<'_, H> {
    /// Returns the ports whose P_Key tables it has read.
    pub(super) async fn take_over_policy(&mut self, known: &mut Known) -> BTreeSet<PortRef> {
        let found = Found::among(known, known.topology.end_ports());
        let former_master = subnet_settings::master_lid(known, &found.voters());
        let is_alone =
            !self.wire.election(Election::has_peers) && !self.wire.host().control(|it, _| it.has_met_master());
        let tracker = &mut self.tracker;
        if former_master.is_some_and(|lid| lid != known.info(known.root).lid()) {
            tracker.note_other_master();
        }
        tracker.is_outdated = true;
        if std::mem::replace(&mut tracker.stage, Stage::Leading) == Stage::Interrupted {
            tracker.policy.order_edits();
            return self.read_arrivals(known).await;
        }
        let is_whole = known.is_settled() && known.troubles.left_out_count() == 0;
        tracker.arrivals = Arrivals { seen: BTreeSet::new(), unread_of: former_master.filter(|_| !is_whole) };
        subnet_settings::note_values(&mut tracker.policy, known, &found.voters());
        tracker.policy.note_groups(self.wire.host().administration().master_groups());
        if std::mem::take(&mut tracker.is_fresh_start) && is_alone {
            tracker.policy.order_files();
        }
        let ports = self.tables_to_keep(known, &found);
        let read = self.keep_tables(known, &ports, former_master).await;
        self.tracker.policy.order_edits();
        self.note_seen(known, known.topology.end_ports(), &ports, &read);
        read
    }

    /// A master may have begun on a small part of the fabric. When the rest arrives, that is where the policy is.
    ///
    /// Returns the ports whose P_Key tables it has read.
    pub(super) async fn read_arrivals(&mut self, known: &mut Known) -> BTreeSet<PortRef> {
        let candidates = Vec::from_iter(known.unkeyed.iter().copied().filter(|&port| known.is_end_port(port)));
        let found = Found::among(known, candidates.iter().copied().filter(|&port| self.is_arrival(known, port)));
        let (mut ports, mut read) = (Vec::new(), BTreeSet::new());
        let voters = found.voters();
        if let Some(former_master) = subnet_settings::master_lid(known, &voters) {
            let is_led = |&port: &PortRef| self.is_seen(known, port) && !self.is_arrival(known, port);
            let mut led = Vec::from_iter(known.topology.end_ports().filter(is_led));
            let is_majority = voters.len() > led.len();
            let followed_files = self.tracker.policy.follows_files();
            let was_open = followed_files && !self.tracker.policy.has_partition_file();
            if is_majority {
                self.take_values(known, &found, former_master);
            }
            ports = self.tables_to_keep(known, &found);
            if !is_majority && !was_open {
                let is_unread = |port| Some(known.info(port).master_sm_lid()) == self.tracker.arrivals.unread_of;
                ports.retain(|&port| {
                    !self.is_seen(known, port) && (is_unread(port) || !subnet_settings::is_running(known, port))
                });
            }
            if !ports.is_empty() {
                read = self.keep_tables(known, &ports, Some(former_master)).await;
                self.tracker.is_outdated |= !read.is_empty();
            }
            // The files no longer speak for the ports that we lead, so their tables must. But a fabric with partitions
            // does not inherit the full memberships that we gave out for want of a file.
            if followed_files && !self.tracker.policy.follows_files() && !(was_open && is_majority) {
                led.retain(|&port| subnet_settings::is_running(known, port));
                let own_lid = known.info(known.root).lid();
                read.extend(self.keep_tables(known, &led, Some(own_lid)).await);
            }
            if is_majority {
                self.tracker.policy.order_edits();
                known.unkeyed.extend(known.end_ports());
                known.unconfigured.extend(known.end_ports());
            }
        }
        self.note_seen(known, candidates.into_iter(), &ports, &read);
        read
    }

    fn take_values(&mut self, known: &Known, found: &Found, former_master: Lid) {
        let voters = found.voters();
        let is_master = |port: &PortRef| known.info(*port).lid() == former_master && voters.contains(port);
        // This SM was not alone after all, and has now taken over from that master.
        if known.managers.iter().any(is_master) {
            self.tracker.policy.note_other_master();
        }
        subnet_settings::note_values(&mut self.tracker.policy, known, &voters);
        self.tracker.is_outdated = true;
    }

    /// A host can claim any state and LID, so one that is not running, or was ours, counts only if its switch is new.
    fn is_arrival(&self, known: &Known, port: PortRef) -> bool {
        let switch = known.topology.peer(port).unwrap_or(port).node;
        let is_seen = self.is_seen(known, port);
        if known.unclaimed.contains(&switch) {
            !is_seen
                || known.info(port).master_sm_lid() != known.info(known.root).lid() && subnet_settings::is_running(known, port)
        } else {
            !is_seen && subnet_settings::is_running(known, port)
        }
    }

    fn is_seen(&self, known: &Known, port: PortRef) -> bool {
        self.tracker.arrivals.seen.contains(&known.topology.port(port).guid)
    }

    /// What an idle host holds counts only if nothing better says what it should have.
    fn tables_to_keep(&self, known: &Known, found: &Found) -> Vec<PortRef> {
        let policy = &self.tracker.policy;
        if policy.is_ordered(Part::Partitions) {
            return Vec::new();
        }
        let former_master = subnet_settings::master_lid(known, &found.voters());
        let counts = |&&port: &&PortRef| {
            (!policy.has_partition_file() || found.idle.len() > found.running.len())
                && !policy.knows_table(known.topology.port(port).guid)
                && Some(known.info(port).master_sm_lid()) == former_master
        };
        found.running.iter().chain(found.idle.iter().filter(counts)).copied().collect()
    }

    async fn keep_tables(&mut self, known: &mut Known, ports: &[PortRef], master: Option<Lid>) -> BTreeSet<PortRef> {
        if self.tracker.policy.is_ordered(Part::Partitions) {
            return BTreeSet::new();
        }
        pkey_tables::note_tables(&self.wire, known, &mut self.tracker.policy, ports, master).await
    }

    /// Those of `wanted` that could not be read are looked at again.
    fn note_seen(
        &mut self,
        known: &Known,
        ports: impl Iterator<Item = PortRef>,
        wanted: &[PortRef],
        read: &BTreeSet<PortRef>,
    ) {
        let missed =
            BTreeSet::from_iter(wanted.iter().filter(|&port| known.pkey_slots(*port) > 0 && !read.contains(port)));
        let seen = &mut self.tracker.arrivals.seen;
        if seen.len() > MAX_SEEN {
            seen.retain(|&guid| known.find_port(guid).is_some());
        }
        let done = ports.filter(|port| !missed.contains(port) && !known.unread.contains(port));
        seen.extend(done.map(|port| known.topology.port(port).guid));
    }
}

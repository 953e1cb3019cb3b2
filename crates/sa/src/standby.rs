//! A standby SM polls the master's SA for the partitions' groups, to keep their values and MLIDs when it takes over.
//!
//! A round begins with a GetTable. A weftsm master responds with exactly those groups, which ends the round, and puts
//! the digest of its partitions in the ComponentMask. Any other master lists the groups that our port can see, and we
//! then query each remaining group.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use tracing::debug;
use weft_config::{PartitionGroup, Settings};
use weft_mad::sa::{ComponentMask, McMemberComponent, McMemberRecord, PathComponent, PathRecord, Record, SaHeader};
use weft_mad::transport::Outgoing;
use weft_mad::{Gid, Lid, ManagementClass, Method, Moment, Signature, Status, TransactionId};
use weft_subnet::{Digest, GroupQuery, MasterGroups};

use crate::limits::{STANDBY_GROUPS, STANDBY_QUERIES_AT_ONCE};

/// The time from the last query of one round to the first query of the next.
const INTERVAL: Duration = Duration::from_secs(10);
/// Replaces [`INTERVAL`] for a weftsm master, which needs only one query.
const SHORT_INTERVAL: Duration = Duration::from_secs(2);
/// The interval while a query is unanswered, as all are until the master has made our port Active.
const RETRY_INTERVAL: Duration = Duration::from_millis(500);
/// The time between the batches of a round.
const PAUSE: Duration = Duration::from_millis(50);
/// Shorter than [`RETRY_INTERVAL`], so that the kernel has given up on a query before the next is sent.
const TIMEOUT: Duration = Duration::from_millis(400);

/// The AttributeModifier of a table that has exactly the partitions' groups. The count reveals a truncated table.
pub(crate) fn complete_list_modifier(count: usize) -> u32 {
    0x5746_0000 | count as u32
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Poll {
    List,
    /// Sent without the SA_Key, because a trusted query returns a record for each member, and a Get allows only one.
    Group(Gid),
    /// OpenSM hides the groups of partitions that our port is not in, but not the paths to them.
    PathTo(Gid),
}

#[derive(Debug, Default)]
pub(crate) struct MasterGroupPoller {
    query: Option<GroupQuery>,
    /// The groups that `query` expects the master to have.
    expected_groups: BTreeMap<Gid, PartitionGroup>,
    /// When this master was last asked.
    last_sent: Option<Moment>,
    /// The queries of this round that have not been sent yet.
    unsent: VecDeque<Poll>,
    /// The last batch's open queries, keyed by the master's LID and the TID. They are kept when this SM stops being a
    /// standby, because a handover can overtake a response.
    unanswered: BTreeMap<(Lid, u32), Poll>,
    /// This round lost a response, or got one that needs confirming, so the next round comes soon.
    has_gaps: bool,
    /// The groups that the master has denied once. That proves nothing, since a master hides groups until it has seen
    /// us as an SM.
    denied_once: BTreeSet<Gid>,
    last_transaction: u32,
    learned: Arc<MasterGroups>,
    mlids: BTreeMap<Gid, Lid>,
}

impl MasterGroupPoller {
    pub(crate) fn follow(&mut self, query: Option<GroupQuery>) {
        let query = query.filter(|query| query.master.lid.is_unicast());
        if query == self.query {
            return;
        }
        if let Some(query) = &query {
            let expected_groups =
                BTreeMap::from_iter(query.groups.iter().take(STANDBY_GROUPS).map(|&group| (group.mgid, group)));
            if !self.learned.is_complete && expected_groups.keys().any(|mgid| !self.expected_groups.contains_key(mgid))
            {
                Arc::make_mut(&mut self.learned).is_answered = false;
            }
            self.expected_groups = expected_groups;
        }
        self.query = query;
        self.last_sent = None;
        self.unsent.clear();
    }

    /// The MLIDs that a master last reported.
    pub(crate) fn mlids(&self) -> &BTreeMap<Gid, Lid> {
        &self.mlids
    }

    pub(crate) fn groups(&self) -> Arc<MasterGroups> {
        self.learned.clone()
    }

    /// Called after a term as master, when the values that earlier masters reported are out of date.
    pub(crate) fn forget_groups(&mut self) {
        self.learned = Arc::default();
        self.denied_once.clear();
    }

    pub(crate) fn next_deadline(&self) -> Option<Moment> {
        let pause = match (self.unanswered.is_empty(), self.unsent.is_empty()) {
            (true, false) => PAUSE,
            (true, true) if self.learned.is_complete => SHORT_INTERVAL,
            (true, true) if !self.has_gaps => INTERVAL,
            _ => RETRY_INTERVAL,
        };
        self.query.as_ref().map(|_| self.last_sent.map_or(Moment::START, |last_sent| last_sent + pause))
    }

    pub(crate) fn due_queries(&mut self, settings: &Settings, now: Moment) -> Vec<Outgoing> {
        let is_due = self.next_deadline().is_some_and(|deadline| deadline <= now);
        if !is_due {
            return Vec::new();
        }
        let Some(GroupQuery { master: to, proof, .. }) = self.query else { return Vec::new() };
        self.last_sent = Some(now);
        self.has_gaps |= !self.unanswered.is_empty();
        self.unanswered.clear();
        let mut count = self.unsent.len().min(STANDBY_QUERIES_AT_ONCE);
        if count == 0 && !settings.disable_multicast {
            self.has_gaps = false;
            self.unsent.push_back(Poll::List);
            self.unsent.extend(self.expected_groups.keys().copied().map(Poll::Group));
            count = 1;
        }
        let ask = |poll: Poll| {
            // Count down, away from the TIDs of Reports: the kernel refuses a TID that is already in flight.
            self.last_transaction = self.last_transaction.wrapping_sub(1);
            self.unanswered.insert((to.lid, self.last_transaction), poll);
            let mad = poll.mad(TransactionId(self.last_transaction.into()), proof);
            Outgoing { to, mad, timeout: TIMEOUT, retries: 0 }
        };
        self.unsent.drain(..count).map(ask).collect()
    }

    /// An error status also counts as a response, and leaves what was learned before.
    pub(crate) fn handle_response(&mut self, from: Lid, mad: &[u8]) {
        let Ok((header, data)) = SaHeader::decode(mad) else { return };
        let common = header.common();
        if common.class() != ManagementClass::SubnetAdministration || common.status() == Status::BUSY {
            return;
        }
        let key = (from, common.transaction().sender_half());
        let Some(&poll) = self.unanswered.get(&key) else { return };
        let expected = if matches!(poll, Poll::PathTo(_)) { PathRecord::ID } else { McMemberRecord::ID };
        if header.attribute() != expected {
            return;
        }
        self.unanswered.remove(&key);
        match (poll, common.status()) {
            (Poll::List, Status::OK) => self.take_list(&header, data),
            (Poll::Group(mgid), Status::OK) => self.learn(mgid, &McMemberRecord::from_bytes(data)),
            (Poll::Group(mgid), Status::NO_RECORDS) => self.unsent.push_back(Poll::PathTo(mgid)),
            (Poll::PathTo(mgid), Status::OK) => self.take_path(mgid, &PathRecord::from_bytes(data)),
            (Poll::PathTo(mgid), Status::NO_RECORDS) => self.note_denial(mgid),
            _ => {}
        }
        if self.unanswered.is_empty() && self.unsent.is_empty() && !self.learned.is_answered {
            Arc::make_mut(&mut self.learned).is_answered = true;
        }
    }

    fn take_list(&mut self, header: &SaHeader, data: &[u8]) {
        let records = data.chunks_exact(McMemberRecord::SIZE).map(McMemberRecord::from_bytes);
        let mut records: Vec<McMemberRecord> = records.filter(|record| record.mlid().is_multicast()).collect();
        let is_complete = header.common().modifier() == complete_list_modifier(records.len());
        if !is_complete {
            // Skip transient groups: the IP groups that hosts create from the broadcast group, and those whose MGID
            // the SA assigned.
            let is_lasting = |mgid: Gid| mgid.ipoib_pkey().is_none() && mgid.signature() != Signature::Sa;
            records.retain(|record| {
                is_lasting(record.mgid())
                    || group_of(record).is_broadcast()
                    || self.expected_groups.contains_key(&record.mgid())
            });
            records.truncate(STANDBY_GROUPS);
        }
        let listed: BTreeSet<Gid> = records.iter().map(McMemberRecord::mgid).collect();
        let is_still_asked =
            |mgid: &Gid| !is_complete && !listed.contains(mgid) && self.expected_groups.contains_key(mgid);
        self.unsent.retain(|poll| matches!(poll, Poll::Group(mgid) if is_still_asked(mgid)));
        self.mlids.retain(|mgid, _| listed.contains(mgid) || is_still_asked(mgid));
        self.denied_once.retain(is_still_asked);
        let learned = Arc::make_mut(&mut self.learned);
        learned.groups.retain(|mgid, _| is_still_asked(mgid));
        learned.absent.retain(is_still_asked);
        learned.is_complete = is_complete;
        learned.digest = Some(Digest(header.mask().0)).filter(|digest| is_complete && digest.0 != 0);
        if is_complete {
            learned.absent.extend(self.expected_groups.keys());
        }
        for record in &records {
            self.learn(record.mgid(), record);
        }
    }

    /// Learns a group from the path to it, which has all of the group's values but the Q_Key.
    fn take_path(&mut self, mgid: Gid, path: &PathRecord) {
        let Some(expected_groups) = self.expected_groups.get(&mgid) else { return };
        let mut record = McMemberRecord::default();
        record.set_mgid(path.dgid()).set_mlid(path.dlid()).set_pkey(path.pkey()).set_q_key(expected_groups.qkey);
        record.set_mtu(path.mtu()).set_rate(path.rate()).set_service_level(path.service_level());
        self.learn(mgid, record.set_traffic_class(path.traffic_class()).set_flow_label(path.flow_label()));
    }

    fn learn(&mut self, mgid: Gid, record: &McMemberRecord) {
        if record.mgid() != mgid || !mgid.is_multicast() || !record.mlid().is_multicast() {
            return;
        }
        if self.mlids.insert(mgid, record.mlid()) != Some(record.mlid()) {
            debug!("The master has the multicast group {mgid} on MLID {:#x}", record.mlid().0);
        }
        self.denied_once.remove(&mgid);
        let learned = Arc::make_mut(&mut self.learned);
        learned.groups.insert(mgid, group_of(record));
        learned.absent.remove(&mgid);
    }

    fn note_denial(&mut self, mgid: Gid) {
        if self.denied_once.insert(mgid) {
            self.has_gaps = true;
        } else {
            let learned = Arc::make_mut(&mut self.learned);
            learned.groups.remove(&mgid);
            if learned.absent.insert(mgid) {
                debug!("The master has no multicast group {mgid}");
            }
        }
    }
}

fn group_of(record: &McMemberRecord) -> PartitionGroup {
    PartitionGroup {
        mgid: record.mgid(),
        pkey: record.pkey().as_full(),
        qkey: record.q_key(),
        mtu: record.mtu(),
        rate: record.rate(),
        sl: record.service_level(),
        traffic_class: record.traffic_class(),
        flow_label: record.flow_label(),
    }
}

impl Poll {
    fn mad(self, transaction: TransactionId, proof: Gid) -> Vec<u8> {
        match self {
            // The mask leaves the PortGID out, so other masters ignore the proof.
            Self::List => SaHeader::request::<McMemberRecord>(Method::GetTable, transaction, ComponentMask(0))
                .single_mad(McMemberRecord::default().set_port_gid(proof).bytes()),
            Self::Group(mgid) => {
                let mask = ComponentMask::of([McMemberComponent::Mgid]);
                let header = SaHeader::request::<McMemberRecord>(Method::Get, transaction, mask);
                header.single_mad(McMemberRecord::default().set_mgid(mgid).bytes())
            }
            Self::PathTo(mgid) => {
                let mask = ComponentMask::of([PathComponent::Dgid]);
                let header = SaHeader::request::<PathRecord>(Method::Get, transaction, mask);
                header.single_mad(PathRecord::default().set_dgid(mgid).bytes())
            }
        }
    }
}

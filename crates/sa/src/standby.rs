//! A standby asks the master's SA for the partitions' groups, to keep their values and MLIDs when it takes over.
//!
//! A round begins with a GetTable. A weftsm master answers it with exactly those groups, which ends the round, and
//! puts the digest of its partitions in the ComponentMask. Any other master lists the groups that our port can see, and
//! is then asked for each of the rest.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use tracing::debug;
use weft_config::{PartitionGroup, Settings};
use weft_mad::sa::{ComponentMask, McMemberComponent, McMemberRecord, PathComponent, PathRecord, Record, SaHeader};
use weft_mad::transport::Outgoing;
use weft_mad::{Gid, Lid, ManagementClass, Method, Moment, Signature, Status, TransactionId};
use weft_subnet::{Digest, GroupQuery, MasterGroups};

use crate::limits::{GROUPS_FOLLOWED, QUESTIONS_AT_ONCE};

/// From the last question of one round to the first of the next.
const INTERVAL: Duration = Duration::from_secs(10);
/// The same, for a master that needs only one question.
const SHORT_INTERVAL: Duration = Duration::from_secs(2);
/// While a question is unanswered, as it is until the master has made our port Active.
const RETRY_INTERVAL: Duration = Duration::from_millis(500);
/// Between the batches of a round.
const PAUSE: Duration = Duration::from_millis(50);
/// The kernel has given up on one question before the next is sent.
const TIMEOUT: Duration = Duration::from_millis(400);

/// The modifier of a table that has exactly the partitions' groups. The count shows a table that was cut short.
pub fn complete_list_modifier(count: usize) -> u32 {
    0x5746_0000 | count as u32
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Question {
    List,
    /// Without the SA_Key, since with it the answer has a record for each member, and does not fit a Get.
    Group(Gid),
    /// OpenSM hides the groups of partitions that our port is not in, but not the paths to them.
    PathTo(Gid),
}

#[derive(Debug, Default)]
pub struct Standby {
    query: Option<GroupQuery>,
    /// The groups of the last query.
    assumed: BTreeMap<Gid, PartitionGroup>,
    /// When this master was last asked.
    asked: Option<Moment>,
    /// What is left of the round.
    unasked: VecDeque<Question>,
    /// By the master that was asked and the transaction: those of the last batch. They outlast the standby, since a
    /// handover can overtake an answer.
    unanswered: BTreeMap<(Lid, u32), Question>,
    /// The next round is to come soon: this one has lost an answer, or has one that needs confirming.
    has_gaps: bool,
    /// A master that has yet to see us as an SM hides groups, so one denial proves nothing.
    denied_once: BTreeSet<Gid>,
    last_transaction: u32,
    learned: Arc<MasterGroups>,
    mlids: BTreeMap<Gid, Lid>,
}

impl Standby {
    pub fn follow(&mut self, query: Option<GroupQuery>) {
        let query = query.filter(|query| query.master.lid.is_unicast());
        if query == self.query {
            return;
        }
        if let Some(query) = &query {
            let assumed =
                BTreeMap::from_iter(query.groups.iter().take(GROUPS_FOLLOWED).map(|&group| (group.mgid, group)));
            if !self.learned.is_complete && assumed.keys().any(|mgid| !self.assumed.contains_key(mgid)) {
                Arc::make_mut(&mut self.learned).is_answered = false;
            }
            self.assumed = assumed;
        }
        self.query = query;
        self.asked = None;
        self.unasked.clear();
    }

    /// As a master last gave them.
    pub fn mlids(&self) -> &BTreeMap<Gid, Lid> {
        &self.mlids
    }

    pub fn groups(&self) -> Arc<MasterGroups> {
        self.learned.clone()
    }

    /// This SM has been master, so the values that others gave are out of date.
    pub fn forget_groups(&mut self) {
        self.learned = Arc::default();
        self.denied_once.clear();
    }

    pub fn next_deadline(&self) -> Option<Moment> {
        let pause = match (self.unanswered.is_empty(), self.unasked.is_empty()) {
            (true, false) => PAUSE,
            (true, true) if self.learned.is_complete => SHORT_INTERVAL,
            (true, true) if !self.has_gaps => INTERVAL,
            _ => RETRY_INTERVAL,
        };
        self.query.as_ref().map(|_| self.asked.map_or(Moment::START, |asked| asked + pause))
    }

    pub fn due_questions(&mut self, settings: &Settings, now: Moment) -> Vec<Outgoing> {
        let is_due = self.next_deadline().is_some_and(|deadline| deadline <= now);
        let Some(GroupQuery { master: to, proof, .. }) = self.query.clone().filter(|_| is_due) else {
            return Vec::new();
        };
        self.asked = Some(now);
        self.has_gaps |= !std::mem::take(&mut self.unanswered).is_empty();
        let mut count = self.unasked.len().min(QUESTIONS_AT_ONCE);
        if count == 0 && !settings.disable_multicast {
            self.has_gaps = false;
            self.unasked.push_back(Question::List);
            self.unasked.extend(self.assumed.keys().copied().map(Question::Group));
            count = 1;
        }
        let ask = |question: Question| {
            // Downwards, away from those of Reports: the kernel refuses a transaction that is in flight.
            self.last_transaction = self.last_transaction.wrapping_sub(1);
            self.unanswered.insert((to.lid, self.last_transaction), question);
            let mad = question.mad(TransactionId(self.last_transaction.into()), proof);
            Outgoing { to, mad, timeout: TIMEOUT, retries: 0 }
        };
        self.unasked.drain(..count).map(ask).collect()
    }

    /// A refusal is an answer too, and leaves what was learned before.
    pub fn take_answer(&mut self, from: Lid, mad: &[u8]) {
        let Ok((header, data)) = SaHeader::decode(mad) else { return };
        let common = header.common();
        if common.class() != ManagementClass::SubnetAdministration || common.status() == Status::BUSY {
            return;
        }
        let key = (from, common.transaction().sender_half());
        let Some(&question) = self.unanswered.get(&key) else { return };
        let expected = if matches!(question, Question::PathTo(_)) { PathRecord::ID } else { McMemberRecord::ID };
        if header.attribute() != expected {
            return;
        }
        self.unanswered.remove(&key);
        match (question, common.status()) {
            (Question::List, Status::OK) => self.take_list(&header, data),
            (Question::Group(mgid), Status::OK) => self.learn(mgid, &McMemberRecord::from_bytes(data)),
            (Question::Group(mgid), Status::NO_RECORDS) => self.unasked.push_back(Question::PathTo(mgid)),
            (Question::PathTo(mgid), Status::OK) => self.take_path(mgid, &PathRecord::from_bytes(data)),
            (Question::PathTo(mgid), Status::NO_RECORDS) => self.note_denial(mgid),
            _ => {}
        }
        if self.unanswered.is_empty() && self.unasked.is_empty() && !self.learned.is_answered {
            Arc::make_mut(&mut self.learned).is_answered = true;
        }
    }

    fn take_list(&mut self, header: &SaHeader, data: &[u8]) {
        let records = data.chunks_exact(McMemberRecord::SIZE).map(McMemberRecord::from_bytes);
        let mut records: Vec<McMemberRecord> = records.filter(|record| record.mlid().is_multicast()).collect();
        let is_complete = header.common().modifier() == complete_list_modifier(records.len());
        if !is_complete {
            // Hosts make IP groups from their broadcast group's values, and the SA makes up the MGIDs of others.
            let is_lasting = |mgid: Gid| mgid.ipoib_pkey().is_none() && mgid.signature() != Signature::Administrator;
            records.retain(|record| {
                is_lasting(record.mgid())
                    || group_of(record).is_broadcast()
                    || self.assumed.contains_key(&record.mgid())
            });
            records.truncate(GROUPS_FOLLOWED);
        }
        let listed: BTreeSet<Gid> = records.iter().map(McMemberRecord::mgid).collect();
        let is_still_asked = |mgid: &Gid| !is_complete && !listed.contains(mgid) && self.assumed.contains_key(mgid);
        self.unasked.retain(|question| matches!(question, Question::Group(mgid) if is_still_asked(mgid)));
        self.mlids.retain(|mgid, _| listed.contains(mgid) || is_still_asked(mgid));
        self.denied_once.retain(is_still_asked);
        let learned = Arc::make_mut(&mut self.learned);
        learned.groups.retain(|mgid, _| is_still_asked(mgid));
        learned.absent.retain(is_still_asked);
        learned.is_complete = is_complete;
        learned.digest = Some(Digest(header.mask().0)).filter(|digest| is_complete && digest.0 != 0);
        if is_complete {
            learned.absent.extend(self.assumed.keys());
        }
        for record in &records {
            self.learn(record.mgid(), record);
        }
    }

    /// A path has every value of its group but the Q_Key.
    fn take_path(&mut self, mgid: Gid, path: &PathRecord) {
        let Some(assumed) = self.assumed.get(&mgid) else { return };
        let mut record = McMemberRecord::default();
        record.set_mgid(path.dgid()).set_mlid(path.dlid()).set_pkey(path.pkey()).set_q_key(assumed.qkey);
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

impl Question {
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

//! A standby asks the master's administrator for the MLIDs of the partitions' groups, to keep them when it takes over.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use tracing::debug;
use weft_config::{Policy, Settings};
use weft_mad::sa::{ComponentMask, McMemberComponent, McMemberRecord, PathComponent, PathRecord, Record, SaHeader};
use weft_mad::transport::{Address, Outgoing};
use weft_mad::{Gid, Lid, ManagementClass, Method, Moment, Status, TransactionId};

use crate::limits::{GROUPS_FOLLOWED, QUESTIONS_AT_ONCE};

/// From the last question of one round to the first of the next.
const INTERVAL: Duration = Duration::from_secs(10);
/// While a question is unanswered, as it is until the master has made our port Active.
const RETRY_INTERVAL: Duration = Duration::from_millis(500);
/// Between the batches of a round.
const PAUSE: Duration = Duration::from_millis(50);
/// The kernel has given up on one question before the next is sent.
const TIMEOUT: Duration = Duration::from_millis(400);

#[derive(Clone, Copy, Debug)]
enum Question {
    /// Without the SA_Key, since with it the answer has a record for each member, and does not fit a Get.
    Group(Gid),
    /// OpenSM hides the groups of partitions that our port is not in, but not the paths to them.
    PathTo(Gid),
}

#[derive(Debug, Default)]
pub struct Standby {
    master: Option<Address>,
    policy: Option<Arc<Policy>>,
    /// The policy's groups that are asked about.
    mgids: BTreeSet<Gid>,
    /// When this master was last asked.
    asked: Option<Moment>,
    /// What is left of the round.
    unasked: VecDeque<Question>,
    /// By the master that was asked and the transaction: those of the last batch. They outlast the standby, since a
    /// handover can overtake an answer.
    unanswered: BTreeMap<(Lid, u32), Question>,
    /// An earlier batch of this round has lost an answer.
    has_gaps: bool,
    last_transaction: u32,
    mlids: BTreeMap<Gid, Lid>,
}

impl Standby {
    pub fn follow(&mut self, master: Option<Address>, policy: &Arc<Policy>) {
        let master = master.filter(|address| address.lid.is_unicast());
        let mut starts_anew = std::mem::replace(&mut self.master, master) != master;
        if !self.policy.replace(policy.clone()).is_some_and(|old| Arc::ptr_eq(&old, policy)) {
            let mgids = policy.partitions.groups().iter().map(|group| group.mgid).take(GROUPS_FOLLOWED).collect();
            starts_anew |= std::mem::replace(&mut self.mgids, mgids) != self.mgids;
            self.mlids.retain(|mgid, _| self.mgids.contains(mgid));
        }
        if starts_anew {
            self.asked = None;
            self.unasked.clear();
        }
    }

    /// As a master last gave them.
    pub fn mlids(&self) -> &BTreeMap<Gid, Lid> {
        &self.mlids
    }

    pub fn next_deadline(&self) -> Option<Moment> {
        let pause = match (self.unanswered.is_empty(), self.unasked.is_empty()) {
            (true, false) => PAUSE,
            (true, true) if !self.has_gaps => INTERVAL,
            _ => RETRY_INTERVAL,
        };
        self.master.map(|_| self.asked.map_or(Moment::START, |asked| asked + pause))
    }

    pub fn due_questions(&mut self, settings: &Settings, now: Moment) -> Vec<Outgoing> {
        let is_due = self.next_deadline().is_some_and(|deadline| deadline <= now);
        let Some(to) = self.master.filter(|_| is_due) else { return Vec::new() };
        self.asked = Some(now);
        self.has_gaps |= !std::mem::take(&mut self.unanswered).is_empty();
        if self.unasked.is_empty() {
            self.has_gaps = false;
            self.unasked
                .extend(self.mgids.iter().copied().map(Question::Group).filter(|_| !settings.disable_multicast));
        }
        let ask = |question: Question| {
            // Downwards, away from those of Reports: the kernel refuses a transaction that is in flight.
            self.last_transaction = self.last_transaction.wrapping_sub(1);
            self.unanswered.insert((to.lid, self.last_transaction), question);
            Outgoing {
                to,
                mad: question.mad(TransactionId(self.last_transaction.into())),
                timeout: TIMEOUT,
                retries: 0,
            }
        };
        self.unasked.drain(..self.unasked.len().min(QUESTIONS_AT_ONCE)).map(ask).collect()
    }

    /// A refusal is an answer too, and leaves what was learned before.
    pub fn take_answer(&mut self, from: Lid, mad: &[u8]) {
        let Ok((header, data)) = SaHeader::decode(mad) else { return };
        let common = header.common();
        if common.class() != ManagementClass::SubnetAdministration || common.status() == Status::BUSY {
            return;
        }
        let key = (from, common.transaction().sender_half());
        let (mgid, told, second_try) = match (self.unanswered.get(&key), header.attribute()) {
            (Some(&Question::Group(mgid)), McMemberRecord::ID) => {
                let group = McMemberRecord::from_bytes(data);
                (mgid, (group.mgid(), group.mlid()), Some(Question::PathTo(mgid)))
            }
            (Some(&Question::PathTo(mgid)), PathRecord::ID) => {
                let path = PathRecord::from_bytes(data);
                (mgid, (path.dgid(), path.dlid()), None)
            }
            _ => return,
        };
        self.unanswered.remove(&key);
        match (common.status(), told) {
            (Status::OK, (told_mgid, mlid)) if told_mgid == mgid && mlid.is_multicast() => {
                let before = self.mlids.insert(mgid, mlid);
                if before != Some(mlid) {
                    debug!("The master has the multicast group {mgid} on MLID {:#x}", mlid.0);
                }
            }
            (Status::NO_RECORDS, _) => self.unasked.extend(second_try),
            _ => {}
        }
    }
}

impl Question {
    fn mad(self, transaction: TransactionId) -> Vec<u8> {
        match self {
            Self::Group(mgid) => {
                let mask = ComponentMask::of([McMemberComponent::Mgid]);
                let header = SaHeader::request::<McMemberRecord>(Method::Get, transaction, mask);
                header.single_mad(McMemberRecord::default().set_mgid(mgid).bytes())
            }
            Self::PathTo(mgid) => {
                let header =
                    SaHeader::request::<PathRecord>(Method::Get, transaction, ComponentMask::of([PathComponent::Dgid]));
                header.single_mad(PathRecord::default().set_dgid(mgid).bytes())
            }
        }
    }
}

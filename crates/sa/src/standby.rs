//! A standby asks the master's administrator for the MLIDs of the broadcast groups, to keep them when it takes over.

use std::collections::BTreeMap;
use std::time::Duration;

use tracing::debug;
use weft_config::Settings;
use weft_mad::sa::{ComponentMask, McMemberComponent, McMemberRecord, Record, SaHeader};
use weft_mad::transport::{Address, Outgoing};
use weft_mad::{Gid, Lid, ManagementClass, Method, Moment, Status, TransactionId};

use crate::multicast::broadcast_groups;

const INTERVAL: Duration = Duration::from_secs(10);
/// While a question is unanswered, as it is until the master has made our port Active.
const RETRY_INTERVAL: Duration = Duration::from_millis(500);
/// The kernel has given up on one question before the next is sent.
const TIMEOUT: Duration = Duration::from_millis(400);

#[derive(Debug, Default)]
pub struct Standby {
    master: Option<Lid>,
    /// When this master was last asked.
    asked: Option<Moment>,
    /// By the master that was asked and the transaction: at most one for each broadcast group. They outlast the
    /// standby, since a handover can overtake an answer.
    unanswered: BTreeMap<(Lid, u32), Gid>,
    last_transaction: u32,
    mlids: BTreeMap<Gid, Lid>,
}

impl Standby {
    pub fn follow(&mut self, master: Option<Lid>) {
        let master = master.filter(|lid| lid.is_unicast());
        if std::mem::replace(&mut self.master, master) != master {
            self.asked = None;
        }
    }

    /// As a master last gave them.
    pub fn mlids(&self) -> &BTreeMap<Gid, Lid> {
        &self.mlids
    }

    pub fn next_deadline(&self) -> Option<Moment> {
        let pause = if self.unanswered.is_empty() { INTERVAL } else { RETRY_INTERVAL };
        self.master.map(|_| self.asked.map_or(Moment::START, |asked| asked + pause))
    }

    /// Without the SA_Key, since with it the answer has a record for each member, and does not fit a Get.
    pub fn due_questions(&mut self, settings: &Settings, now: Moment) -> Vec<Outgoing> {
        let is_due = self.next_deadline().is_some_and(|deadline| deadline <= now);
        let Some(lid) = self.master.filter(|_| is_due) else { return Vec::new() };
        self.asked = Some(now);
        self.unanswered.clear();
        let to = Address { lid, queue_pair_number: 1, service_level: settings.sm_sl, ..Address::default() };
        let ask = |group: McMemberRecord| {
            // Downwards, away from those of Reports: the kernel refuses a transaction that is in flight.
            self.last_transaction = self.last_transaction.wrapping_sub(1);
            self.unanswered.insert((lid, self.last_transaction), group.mgid());
            let (transaction, mask) =
                (TransactionId(self.last_transaction.into()), ComponentMask::of([McMemberComponent::Mgid]));
            let header = SaHeader::request::<McMemberRecord>(Method::Get, transaction, mask);
            let mad = header.single_mad(McMemberRecord::default().set_mgid(group.mgid()).bytes());
            Outgoing { to, mad, timeout: TIMEOUT, retries: 0 }
        };
        broadcast_groups(settings).into_iter().map(ask).collect()
    }

    /// A refusal is an answer too, and leaves what was learned before.
    pub fn take_answer(&mut self, from: Lid, mad: &[u8]) {
        let Ok((header, data)) = SaHeader::decode(mad) else { return };
        let common = header.common();
        let is_answer = (common.class(), header.attribute())
            == (ManagementClass::SubnetAdministration, McMemberRecord::ID)
            && common.status() != Status::BUSY;
        if !is_answer {
            return;
        }
        let Some(mgid) = self.unanswered.remove(&(from, common.transaction().sender_half())) else { return };
        let group = McMemberRecord::from_bytes(data);
        let is_valid = common.status() == Status::OK && group.mgid() == mgid && group.mlid().is_multicast();
        if is_valid && self.mlids.insert(mgid, group.mlid()) != Some(group.mlid()) {
            debug!("The master has the multicast group {mgid} on MLID {:#x}", group.mlid().0);
        }
    }
}

//! The interface between the sweep and the SA. Neither ever waits for the other.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use weft_config::{PartitionGroup, Settings};
use weft_mad::transport::Address;
use weft_mad::{AttributeId, Gid, Guid, GuidBlock, Key, Lid, Moment, Notice, Payload, SubnetPrefix};

use crate::{Digest, Snapshot};

/// The SA, as the sweep sees it.
pub trait SaLink {
    /// Gives the SA a new snapshot, before any link goes Active and after every pass. No call may be skipped: a port
    /// that any snapshot shows in Init has lost its registrations.
    fn update(&self, snapshot: Arc<Snapshot>);

    /// Gives the SA the partition and QoS settings that are in force. They may be a former master's.
    fn use_policy(&self, in_force: &Settings);

    /// Says whose registry the first snapshot of the term that is beginning may start from.
    fn prepare_term(&self, predecessor: Predecessor, now: Moment);

    /// Forwards the traps that led to the last update to their InformInfo subscribers.
    fn forward_notices(&self, notices: Vec<Notice>);

    /// Takes what has changed since the last call. The SA asks for this call through `Control::note_sa_changes`.
    fn take_changes(&self) -> SaChanges;

    /// All changes of members that were taken up to `serial` in this term are in the MFTs. The SA then answers the
    /// send-only joins that have waited for them.
    fn note_mfts_written(&self, serial: ChangeSerial);

    /// The table blocks that the next waiting query needs. The sweep reads them and calls [`Self::deliver_blocks`].
    fn next_block_requests(&self) -> Vec<BlockRequest>;

    fn deliver_blocks(&self, results: BlockResults);

    /// This SM is no longer master. The registry stays as it is, for the standbys and for a later term.
    fn resign(&self);

    /// This SM is a standby, and keeps asking the master's SA for its groups. `None` while there is no master.
    fn stand_by(&self, query: Option<GroupQuery>);

    /// What masters have answered about their groups since this SM was last master itself.
    fn master_groups(&self) -> Arc<MasterGroups>;

    /// The highest MLID that a former master gave a broadcast group, as this SM learned while it was a standby.
    fn highest_former_mlid(&self) -> Option<Lid>;
}

/// The master before this one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Predecessor {
    /// The subnet is not running.
    Unknown,
    /// Most running ports name this LID as their master's.
    At(Lid),
    /// The sweep has started from the replica, as the SA has it too.
    Replicated,
}

/// A standby's query to the master's SA for the multicast groups of the partitions.
#[derive(Clone, Debug, PartialEq)]
pub struct GroupQuery {
    pub master: Address,
    /// See [`proof_of_sm_key`].
    pub proof: Gid,
    /// The groups that a master may omit from a GetTable, each with the values to assume if the master gives none.
    pub groups: Arc<[PartitionGroup]>,
}

/// Proves to a master that a request from `port` comes from an SM, without giving the SM_Key to a false master.
pub fn proof_of_sm_key(sm_key: Key, port: Guid) -> Gid {
    Gid::new(SubnetPrefix::LINK_LOCAL, Guid(Digest::of(&format!("weftsm groups {:x} {:x}", sm_key.0, port.0)).0))
}

/// The multicast groups that another master keeps for its partitions.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct MasterGroups {
    pub groups: BTreeMap<Gid, PartitionGroup>,
    /// The groups in the query that the master does not have.
    pub absent: BTreeSet<Gid>,
    /// The master has listed exactly its partitions' groups, as only weftsm can. Otherwise hosts may have created some.
    pub is_complete: bool,
    /// The master has answered every request of the query at least once.
    pub is_answered: bool,
    /// The digest of the files that the master's partitions come from. Only weftsm sends it, and only if it knows it.
    pub digest: Option<Digest>,
}

/// Numbers the calls of [`SaLink::take_changes`] in one term. The default comes before the first call.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct ChangeSerial(u64);

impl ChangeSerial {
    #[must_use]
    pub fn next(self) -> Self {
        Self(self.0 + 1)
    }
}

/// What SA requests have changed, and the sweep has to write to the fabric.
#[derive(Debug, Default, PartialEq)]
pub struct SaChanges {
    pub serial: ChangeSerial,
    /// For each MLID whose members have changed, the member ports of all its groups. Each port is listed once.
    pub members: BTreeMap<Lid, Vec<GroupMember>>,
    /// The GUIDInfo blocks to write, by port GUID and block number.
    pub guid_blocks: BTreeMap<(Guid, u8), GuidBlock>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GroupMember {
    pub port_guid: Guid,
    pub receives: bool,
}

/// A table block that an SA query needs. The sweep does not keep such blocks, and reads them only on request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct BlockRequest {
    pub port_guid: Guid,
    /// P_KeyTable, SLtoVLMappingTable or VLArbitrationTable.
    pub attribute: AttributeId,
    pub modifier: u32,
}

/// A value is `None` if the node says that it has no such block. A request that got no response has no entry.
pub type BlockResults = BTreeMap<BlockRequest, Option<Payload>>;

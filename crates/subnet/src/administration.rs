//! What passes between the sweep and the subnet administrator. Neither ever waits for the other.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use weft_config::PartitionGroup;
use weft_mad::transport::Address;
use weft_mad::{AttributeId, Gid, Guid, GuidBlock, Key, Lid, Notice, Payload, SubnetPrefix};

use crate::{Digest, Snapshot};

pub trait Administration {
    /// Called before any link goes Active, and after every pass. No call may be skipped: a port that one snapshot
    /// shows in Init has lost its registrations.
    fn update(&self, snapshot: Snapshot);

    /// The traps that led to the last update, for their subscribers.
    fn forward(&self, notices: Vec<Notice>);

    /// What has changed since the last call. `Control::note_demands` makes the sweep come for it.
    fn take_demands(&self) -> Demands;

    /// What the next query needs read, if one waits. The outcome goes to [`Self::deliver`].
    fn next_readings(&self) -> Vec<Reading>;

    fn deliver(&self, readings: Readings);

    /// This manager is no longer master. Hosts will register again with whoever is.
    fn resign(&self);

    /// This SM stands by, and keeps asking the master's SA for its groups. `None` while there is no master.
    fn stand_by(&self, query: Option<GroupQuery>);

    /// What masters have answered since this SM was last master itself.
    fn master_groups(&self) -> Arc<MasterGroups>;

    /// Among the MLIDs that a former master gave the broadcast groups, as learned by standing by.
    fn highest_former_mlid(&self) -> Option<Lid>;
}

#[derive(Clone, Debug, PartialEq)]
pub struct GroupQuery {
    pub master: Address,
    /// See [`proof_of_sm_key`].
    pub proof: Gid,
    /// The groups that a master may hide from a list, each with the values to assume where it tells none.
    pub groups: Arc<[PartitionGroup]>,
}

/// Shows a master that a request from this port is another SM's, without giving the SM_Key to a false master.
pub fn proof_of_sm_key(sm_key: Key, port: Guid) -> Gid {
    Gid::new(SubnetPrefix::LINK_LOCAL, Guid(Digest::of(&format!("weftsm groups {:x} {:x}", sm_key.0, port.0)).0))
}

/// The multicast groups that another master keeps for its partitions.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct MasterGroups {
    pub groups: BTreeMap<Gid, PartitionGroup>,
    /// Those of the query that it does not have.
    pub absent: BTreeSet<Gid>,
    /// It has listed exactly its partitions' groups, as only weftsm can. Otherwise some may be hosts' groups.
    pub is_complete: bool,
    /// It has answered every question once.
    pub is_answered: bool,
    /// Of the files that its partitions come from. Only weftsm tells it, and only if it knows.
    pub digest: Option<Digest>,
}

#[derive(Debug, Default)]
pub struct Demands {
    /// All members of each MLID whose members have changed.
    pub members: BTreeMap<Lid, Vec<GroupMember>>,
    /// Blocks to write, by port GUID and block number.
    pub guid_blocks: BTreeMap<(Guid, u8), GuidBlock>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GroupMember {
    pub port_guid: Guid,
    pub receives: bool,
}

/// A block of a table that the sweep has no use for, and so reads only when asked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Reading {
    pub port_guid: Guid,
    /// P_KeyTable, SLtoVLMappingTable or VLArbitrationTable.
    pub attribute: AttributeId,
    pub modifier: u32,
}

/// `None` where the node says that it has no such block. What got no answer is missing.
pub type Readings = BTreeMap<Reading, Option<Payload>>;

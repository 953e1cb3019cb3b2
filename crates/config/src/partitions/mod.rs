//! Partitions: which P_Keys each port holds, and the multicast groups that exist before anyone joins.

use weft_mad::sa::Rate;
use weft_mad::{Gid, Guid, Mtu, NodeType, PKey, QKey, Scope, ServiceLevel};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Partitions {}

/// An end port, as a list of members can name it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Candidate {
    pub port_guid: Guid,
    pub node_type: NodeType,
    /// It is the port that this manager runs on.
    pub is_manager: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PortKeys {
    /// In the order in which new ones take free slots.
    pub keys: Vec<PKey>,
    /// The one that `indx0` puts in the first slot.
    pub first: Option<PKey>,
}

/// A multicast group that a partition keeps, with or without members.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PartitionGroup {
    /// With its scope and, for IPoIB, its P_Key filled in.
    pub mgid: Gid,
    /// A full member's.
    pub pkey: PKey,
    pub qkey: QKey,
    pub mtu: Mtu,
    pub rate: Rate,
    /// As written. It counts only with `qos`.
    pub sl: ServiceLevel,
    pub traffic_class: u8,
    pub flow_label: u32,
}

impl Partitions {
    /// No file defines any, so every port is a full member of the default partition.
    pub fn is_open(&self) -> bool {
        true
    }

    pub fn keys_of(&self, _port: Candidate, _allows_both: bool) -> PortKeys {
        PortKeys { keys: vec![PKey::DEFAULT_FULL], first: None }
    }

    /// Each MGID once, in the order of the file.
    pub fn groups(&self) -> Vec<PartitionGroup> {
        vec![PartitionGroup {
            mgid: Gid::ipoib_broadcast(Scope::LINK_LOCAL, PKey::DEFAULT_FULL),
            pkey: PKey::DEFAULT_FULL,
            qkey: QKey(0x0b1b),
            mtu: Mtu::BYTES_2048,
            rate: Rate(3),
            sl: ServiceLevel(0),
            traffic_class: 0,
            flow_label: 0,
        }]
    }

    /// That of the partition, as written. `None` if there is no such partition.
    pub fn service_level(&self, pkey: PKey) -> Option<ServiceLevel> {
        (pkey.as_full() == PKey::DEFAULT_FULL).then_some(ServiceLevel(0))
    }

    /// A full member's key.
    pub fn pkey_named(&self, name: &str) -> Option<PKey> {
        (name == "Default").then_some(PKey::DEFAULT_FULL)
    }
}

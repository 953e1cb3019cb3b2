//! `weft partition`: creates, changes and deletes partitions at run time. The REST API sends the same requests.

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

use crate::commands::standbys::StandbyReceipt;
use crate::names::{GuidText, PortName};
use crate::protocol::Request;

/// The whole request takes effect, or none of it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PartitionRequest {
    pub action: PartitionAction,
    #[serde(default)]
    pub settings: PartitionSettings,
    /// Each is a GUID, a hostlist, or a name as `weft nodes` takes it. These leave before others are added.
    #[serde(default)]
    pub remove: Vec<String>,
    /// Every member that is not in `add` leaves.
    #[serde(default)]
    pub replaces_members: bool,
    #[serde(default)]
    pub add: Vec<NewMembers>,
    #[serde(default)]
    pub deletes_if_empty: bool,
}

/// A `partition` is a name, or a P_Key after `0x`. One that does not exist is refused as `bad_name`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PartitionAction {
    /// A name or P_Key that a command has used already is refused as `exists`.
    Create {
        name: String,
        pkey: u16,
    },
    /// Changes the partition that has the P_Key, whatever its name, or else creates it.
    CreateOrChange {
        name: String,
        pkey: u16,
    },
    Change {
        partition: String,
    },
    Delete {
        partition: String,
    },
}

/// A field that is `None` stays as it is. A new partition has IPoIB, 2048 bytes, 10 Gb/s, SL 0 and full members.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct PartitionSettings {
    pub ipoib: Option<bool>,
    pub mtu_bytes: Option<u16>,
    pub rate_gbps: Option<f64>,
    pub sl: Option<u8>,
    /// What a new member gets unless it says otherwise.
    pub membership: Option<Membership>,
    pub index0: Option<bool>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct NewMembers {
    /// As in [`PartitionRequest::remove`].
    pub ports: Vec<String>,
    /// With `None`, a member keeps what it has, and any other port gets the partition's default.
    pub membership: Option<Membership>,
    pub index0: Option<bool>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum Membership {
    Full,
    Limited,
}

#[derive(Serialize, Deserialize)]
pub struct PartitionOutcome {
    pub name: String,
    pub pkey: String,
    /// False if everything was as requested already.
    pub changed: bool,
    pub deleted: bool,
    /// The ports that have joined, or have another membership now.
    pub added: Vec<ChangedMember>,
    pub removed: Vec<ChangedMember>,
    pub warnings: Vec<String>,
    pub standbys: Vec<StandbyReceipt>,
}

#[derive(Serialize, Deserialize)]
pub struct ChangedMember {
    pub guid: GuidText,
    /// `None` if the port is absent.
    pub port: Option<PortName>,
    pub cabled_to: Option<PortName>,
}

impl PartitionRequest {
    pub fn new(action: PartitionAction) -> Self {
        let (settings, remove, add) = Default::default();
        Self { action, settings, remove, replaces_members: false, add, deletes_if_empty: false }
    }
}

impl Request for PartitionRequest {
    const COMMAND: &'static str = "partition";
    type Answer = PartitionOutcome;

    fn changes_anything(&self) -> bool {
        true
    }
}

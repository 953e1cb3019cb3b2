//! What a master shares with its standbys, and how far each has it. The crate `weft-replication` carries it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use weft_config::MemberPort;
use weft_fabric::PortRef;
use weft_mad::transport::Address;
use weft_mad::{Guid, Moment};
use weft_subnet::Snapshot;

use crate::Configuration;
use crate::drains::FlapDetector;
use crate::lids::LidCache;

/// A standby that lags by no more than this is in step.
pub const IN_STEP: Duration = Duration::from_secs(1);
/// A replica is current only if its master was not seen alive for longer than this afterwards.
pub(crate) const GAP: Duration = Duration::from_millis(500);
/// How long a command waits for the standbys that are in step.
pub const STANDBY_WAIT: Duration = Duration::from_secs(2);

/// A master's state, apart from the SA's registry. A standby's copy has no key, no MFT and only the shared policy.
#[derive(Clone, Debug)]
pub struct MasterState {
    pub snapshot: Arc<Snapshot>,
    /// The configuration in force. It changes before the snapshot shows its effect.
    pub configuration: Arc<Configuration>,
    pub memory: SweepMemory,
}

/// What the sweep remembers, and the fabric does not show.
#[derive(Clone, Debug, Default)]
pub struct SweepMemory {
    /// Every port's last LIDs, absent ports included.
    pub lids: Arc<LidCache>,
    pub flaps: FlapDetector,
    /// The HCAs behind the switch ports whose links were given up while they were Active.
    pub lost_hcas: BTreeMap<PortRef, MemberPort>,
}

/// A master's state as of one moment.
#[derive(Clone, Debug)]
pub struct Replica {
    pub state: Arc<MasterState>,
    pub as_of: Moment,
    /// The master had ended a sweep, and had written nothing but MFTs and alias GUIDs since.
    pub is_settled: bool,
    /// The master had stopped managing the subnet.
    pub is_final: bool,
}

impl Replica {
    pub fn master(&self) -> Guid {
        let Snapshot { topology, sm_port, .. } = &*self.state.snapshot;
        topology.port(*sm_port).guid
    }
}

/// The master that a standby takes its replica from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ReplicaSource {
    pub master: Guid,
    pub address: Address,
}

/// Why a master gives a standby nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Denial {
    /// The master has not routed the subnet yet, or is no longer master.
    NoState,
    /// The master would not hand the subnet to the sender.
    NotEligible,
}

/// Why a standby's last request has brought nothing.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ReplicaFault {
    #[error("the master does not answer on QP1")]
    NoAnswer,
    #[error("no SM answers on the master's port")]
    NoSm,
    #[error("the master has not routed the subnet yet")]
    NoState,
    #[error("the master refuses this SM; compare sm_key, sa_key and allowed_sm_guids")]
    Refused,
    #[error("the master has too many standbys")]
    TooManyStandbys,
    #[error("the master's release has another version of the stream")]
    OtherVersion,
    #[error("large MADs do not arrive whole, so the driver lacks RMPP")]
    NoRmpp,
    #[error("the master's stream is invalid: {0}")]
    Invalid(String),
}

impl ReplicaFault {
    /// Whether an early retry is of no use.
    pub fn is_lasting(&self) -> bool {
        matches!(self, Self::OtherVersion | Self::NoRmpp)
    }
}

/// One standby's replica, as status shows it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ReplicaStatus {
    /// The standby has every change that is older than this.
    pub lag: Duration,
    pub is_in_step: bool,
    /// A takeover would not have to read the fabric first.
    pub is_warm: bool,
}

impl ReplicaStatus {
    pub(crate) fn new(lag: Duration, is_settled: bool) -> Self {
        Self { lag, is_in_step: lag <= IN_STEP, is_warm: lag <= GAP && is_settled }
    }
}

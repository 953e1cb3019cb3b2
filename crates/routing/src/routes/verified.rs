//! What the verifier keeps, so that the next run verifies only the LIDs that have changed.

use std::sync::Arc;

use weft_fabric::{Lfts, SwitchId};
use weft_mad::PortNum;

use super::path_sls::PathSls;
use crate::DestinationKind;
use crate::channels::Channels;

/// One bit for each VL.
pub(crate) type VlMask = u16;

/// LFTs that passed verification, with everything that the result depended on.
pub struct VerifiedState {
    pub(crate) tables: Lfts,
    pub(crate) owners: Vec<Option<Owner>>,
    pub(crate) path_sls: PathSls,
    /// The turns of the unicast routes, and perhaps some that only earlier routes made.
    pub(crate) turns: TurnsByVl,
}

/// Where the packets for a LID must leave the fabric.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Owner {
    pub switch: SwitchId,
    pub egress: PortNum,
    pub kind: DestinationKind,
}

/// For each VL and channel, one bit for each port by which the channel's packets go on from the next switch.
#[derive(Clone)]
pub(crate) struct TurnsByVl {
    pub channels: Arc<Channels>,
    pub words_per_channel: usize,
    /// Empty for a VL that is not in use.
    pub bits: [Vec<u64>; VlMask::BITS as usize],
}

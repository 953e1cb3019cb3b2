//! The traffic on each channel and the uses of each turn, which a repair starts from.

use weft_fabric::{Lfts, SwitchId};

use crate::change::LidSet;
use crate::channels::{Channels, PerChannel, PerTurn};
use crate::load_kinds::{DestinationClass, OfferedLoad};

#[derive(Clone)]
pub(crate) struct LoadCounts {
    pub inputs: Inputs,
    /// For each channel, its loads indexed by [`crate::load_kinds::LoadKind`].
    pub loads: PerChannel<[u64; 3]>,
    /// For each turn, the number of LIDs whose entries make it, whether or not their routes arrive.
    pub turns: PerTurn<u16>,
    /// For each LID, the number of switches that do not reach it. The LID's last switch counts too if it forwards the
    /// LID to an ISL.
    pub unreached: Vec<u16>,
    /// The LIDs whose routes may differ from those of the earlier counts, or were broken then.
    pub counted: LidSet,
}

/// The fabric and the LFTs that the counts describe.
#[derive(Clone)]
pub(crate) struct Inputs {
    pub channels: Channels,
    pub tables: Lfts,
    /// For each switch, the traffic that its ports send to each LID.
    pub senders: Vec<OfferedLoad>,
    /// For each LID, its last switch and its class.
    pub targets: Vec<Option<(SwitchId, DestinationClass)>>,
}

//! What has happened since the simulator started.

/// SMInfo bypasses the SMAs, and is not counted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counters {
    /// Gets that reached an SMA, answered or not.
    pub gets: u64,
    /// Sets that reached an SMA, applied or not.
    pub sets: u64,
    /// Those of `sets` that were for a linear forwarding table.
    pub lft_writes: u64,
    /// Those of `sets` that were for a multicast forwarding table.
    pub mft_writes: u64,
    /// Sets with an error status, with a wrong M_Key, or aimed at an adapter's sibling port.
    pub refused_sets: u64,
    /// Without repeats. A port that knows no manager raises none.
    pub traps_raised: u64,
    pub traps_repressed: u64,
    /// Gets and Sets that reached the port of a performance management agent, answered or not.
    pub pma_gets: u64,
    pub pma_sets: u64,
    pub vl15_drops: u64,
    /// Sends that the kernel refused as invalid.
    pub refused_sends: u64,
}

//! Counts of the MADs that the simulator has handled since it started.

/// SMInfo bypasses the SMAs, and is not counted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counters {
    /// Gets that reached an SMA, answered or not.
    pub gets: u64,
    /// Sets that reached an SMA, applied or not.
    pub sets: u64,
    /// The part of `sets` that wrote LFT blocks.
    pub lft_writes: u64,
    /// The part of `sets` that wrote MFT blocks.
    pub mft_writes: u64,
    /// Sets with an error status, with a wrong M_Key, or aimed at another port of the same HCA.
    pub refused_sets: u64,
    /// Repeats are not counted. A port without a MasterSMLID raises no trap.
    pub traps_raised: u64,
    pub traps_repressed: u64,
    /// Gets and Sets that reached the port of a PMA, answered or not.
    pub pma_gets: u64,
    pub pma_sets: u64,
    pub vl15_drops: u64,
    /// Sends that the kernel refused as invalid.
    pub refused_sends: u64,
}

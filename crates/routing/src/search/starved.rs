//! Finds the channels that clearly lack their share, the only ones for which a valid route is moved.
//!
//! The tests count entries and ignore loads, so that a new host or a lost trunk does not set them off.

use super::loads::Loads;
use crate::channels::{Channels, PerChannel};

/// How many host LIDs could use each channel.
pub struct Eligible {
    pub by_channel: PerChannel<u32>,
    pub host_lids: u32,
}

/// `None` if no channel is starved.
pub fn starved_channels(
    channels: &Channels,
    hosts: &Loads,
    switches: &Loads,
    eligible: &Eligible,
) -> Option<PerChannel<bool>> {
    let mut starved = None;
    for leaving in channels.switches().map(|switch| channels.leaving(switch)) {
        // A switch without routes has none to move.
        if leaving.clone().all(|channel| hosts.entries(channel) == 0) {
            continue;
        }
        for channel in leaving.clone().filter(|&channel| hosts.entries(channel) == 0) {
            let bundle = || leaving.clone().filter(|&other| channels.bundle[other] == channels.bundle[channel]);
            // A neighbour that was there at the last routing has at least the route to its own LID.
            let to_new_neighbour = bundle().all(|other| hosts.entries(other) + switches.entries(other) == 0);
            let beside_shared_cable = bundle().any(|other| hosts.entries(other) > 1);
            // Other roots or another manager can leave an uplink idle that serves most of the fabric.
            let passed_over = eligible.by_channel[channel] > (eligible.host_lids / 2).max(2 * leaving.len() as u32);
            if eligible.by_channel[channel] > 0 && (to_new_neighbour || beside_shared_cable || passed_over) {
                starved.get_or_insert_with(|| channels.each(false))[channel] = true;
            }
        }
    }
    starved
}

//! The traffic on each channel when every host sends to every LID.

use super::ways::Ways;
use crate::channels::{Channel, Channels, Exits, PerChannel};

pub struct Loads<'a> {
    channels: &'a Channels,
    /// The number of hosts on each switch.
    sent: Vec<u64>,
    /// The traffic divided by the rate.
    costs: PerChannel<u64>,
    entries: PerChannel<u32>,
    passing: Vec<u64>,
}

/// The sum over channels of traffic squared, divided by the rate. It is least when traffic is in proportion to rates.
pub type Congestion = u128;

impl<'a> Loads<'a> {
    pub fn new(channels: &'a Channels, host_counts: &[u32]) -> Self {
        let sent: Vec<_> = host_counts.iter().map(|&hosts| u64::from(hosts)).collect();
        Self { channels, passing: sent.clone(), sent, costs: channels.each(0), entries: channels.each(0) }
    }

    #[inline]
    pub fn cost(&self, channel: Channel) -> u64 {
        self.costs[channel]
    }

    /// The number of LIDs whose entry names the channel.
    pub fn entries(&self, channel: Channel) -> u32 {
        self.entries[channel]
    }

    /// In proportion to what the channel's entries would cost if each carried the same traffic.
    pub fn latent_cost(&self, channel: Channel) -> u64 {
        u64::from(self.entries[channel]) * u64::from(self.channels.slowness[channel])
    }

    /// For each switch, whether a host is on it.
    pub fn senders(&self) -> Vec<bool> {
        self.sent.iter().map(|&hosts| hosts > 0).collect()
    }

    pub fn add(&mut self, ways: &Ways, exits: &Exits) {
        self.follow(ways, exits, |loads, channel, _, cost| {
            loads.costs[channel] += cost;
            loads.entries[channel] += 1;
        });
    }

    pub fn remove(&mut self, ways: &Ways, exits: &Exits) {
        self.follow(ways, exits, |loads, channel, _, cost| {
            loads.costs[channel] -= cost;
            loads.entries[channel] -= 1;
        });
    }

    /// By how much adding these routes would raise the congestion.
    pub fn congestion_from(&mut self, ways: &Ways, exits: &Exits) -> Congestion {
        let mut rise = 0;
        self.follow(ways, exits, |loads, channel, traffic, cost| {
            rise += Congestion::from(traffic) * Congestion::from(2 * loads.costs[channel] + cost);
        });
        rise
    }

    /// Visits each exit with its traffic for one LID, and the cost of that. Traffic stops where an exit is missing.
    fn follow(&mut self, ways: &Ways, exits: &Exits, mut visit: impl FnMut(&mut Self, Channel, u64, u64)) {
        self.passing.copy_from_slice(&self.sent);
        for switch in ways.sources().iter().rev() {
            if let Some(channel) = exits[switch.index()] {
                let traffic = self.passing[switch.index()];
                self.passing[self.channels.to[channel].index()] += traffic;
                visit(self, channel, traffic, traffic * u64::from(self.channels.slowness[channel]));
            }
        }
    }
}

//! Keeps the LIDs of one port apart, which is what LMC is for.

use crate::channels::{Channel, Channels, Exits, PerChannel};

/// How many of a port's other LIDs share an exit, and how many share the neighbour behind it. Less is better.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Crowding {
    port: u8,
    neighbour: u8,
}

/// The exits of the other LIDs of the port that is being routed.
pub struct Siblings<'a> {
    channels: &'a Channels,
    count: usize,
    by_channel: PerChannel<u8>,
    by_bundle: PerChannel<u8>,
}

impl<'a> Siblings<'a> {
    pub fn new(channels: &'a Channels) -> Self {
        Self { channels, count: 0, by_channel: channels.each(0), by_bundle: channels.each(0) }
    }

    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    #[inline]
    pub fn crowding(&self, channel: Channel) -> Crowding {
        Crowding { port: self.by_channel[channel], neighbour: self.by_bundle[self.channels.bundle[channel]] }
    }

    pub fn add(&mut self, exits: &Exits) {
        self.count += 1;
        for &channel in exits.iter().flatten() {
            self.by_channel[channel] += 1;
            self.by_bundle[self.channels.bundle[channel]] += 1;
        }
    }

    pub fn remove(&mut self, exits: &Exits) {
        self.count -= 1;
        for &channel in exits.iter().flatten() {
            self.by_channel[channel] -= 1;
            self.by_bundle[self.channels.bundle[channel]] -= 1;
        }
    }
}

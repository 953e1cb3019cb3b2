//! Keeps the LIDs of one port apart, which is what LMC is for.

use crate::channels::{Channel, Channels, PerChannel};

/// How many of a port's other LIDs share an exit, and how many share the neighbour behind it. Less is better.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Crowding {
    pub port: u8,
    pub neighbour: u8,
}

/// The exits of the other LIDs of the port that is being routed.
pub struct Siblings<'a> {
    channels: &'a Channels,
    exits: Vec<Channel>,
    by_channel: PerChannel<u8>,
    by_bundle: PerChannel<u8>,
}

impl<'a> Siblings<'a> {
    pub fn new(channels: &'a Channels) -> Self {
        Self { channels, exits: Vec::new(), by_channel: channels.each(0), by_bundle: channels.each(0) }
    }

    pub fn is_empty(&self) -> bool {
        self.exits.is_empty()
    }

    #[inline]
    pub fn crowding(&self, channel: Channel) -> Crowding {
        Crowding { port: self.by_channel[channel], neighbour: self.by_bundle[self.channels.bundle[channel]] }
    }

    pub fn replace(&mut self, exits: impl Iterator<Item = Channel>) {
        for channel in self.exits.drain(..) {
            (self.by_channel[channel], self.by_bundle[self.channels.bundle[channel]]) = (0, 0);
        }
        self.exits.extend(exits);
        for &channel in &self.exits {
            self.by_channel[channel] += 1;
            self.by_bundle[self.channels.bundle[channel]] += 1;
        }
    }
}

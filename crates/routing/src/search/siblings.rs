//! Keeps the LIDs of one port apart, which is what LMC is for.

use weft_fabric::SwitchId;

use crate::channels::{Channel, Channels, Exits, PerChannel};

/// Few fabrics have more disjoint paths than this many siblings and one.
const MOST_COMPARED: usize = 3;

/// How many of a port's other LIDs share an exit, and how many share the neighbour behind it. Less is better.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Crowding {
    pub port: u8,
    pub neighbour: u8,
}

/// The exits of the other LIDs of the port that is being routed.
pub struct Siblings<'a> {
    channels: &'a Channels,
    /// For each sibling, by switch.
    exits: Vec<Vec<Option<Channel>>>,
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

    /// How many channels of a route from `switch` the siblings' routes from there take too.
    pub fn overlap(&self, switch: SwitchId, route: impl Iterator<Item = Channel>) -> usize {
        let channels = self.channels;
        let takes = |exits: &Exits, channel: Channel| {
            let own = std::iter::successors(exits[switch.index()], |&on| exits[channels.to[on].index()]);
            exits[channels.from(channel).index()] == Some(channel) && own.take(exits.len()).any(|on| on == channel)
        };
        let compared = &self.exits[self.exits.len().saturating_sub(MOST_COMPARED)..];
        route.filter(|&channel| compared.iter().any(|exits| takes(exits, channel))).count()
    }

    pub fn replace(&mut self, exits: Vec<Vec<Option<Channel>>>) {
        for &channel in self.exits.iter().flatten().flatten() {
            (self.by_channel[channel], self.by_bundle[self.channels.bundle[channel]]) = (0, 0);
        }
        self.exits = exits;
        for &channel in self.exits.iter().flatten().flatten() {
            self.by_channel[channel] += 1;
            self.by_bundle[self.channels.bundle[channel]] += 1;
        }
    }
}

//! Tracks the routes of a LID's *siblings*, the other LIDs of its port, since LMC is meant to give disjoint paths.

use weft_fabric::SwitchId;

use crate::channels::{Channel, Channels, Egresses, PerChannel};

/// The most siblings that a route is compared with. Few fabrics have more than four disjoint paths.
const MAX_COMPARED: usize = 3;

/// How many of a port's other LIDs share an egress, and how many share the neighbour behind it. Less is better.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Sharing {
    pub port: u8,
    pub neighbour: u8,
}

/// The egress channels of the other LIDs of the port that is being routed.
pub(crate) struct Siblings<'a> {
    channels: &'a Channels,
    /// For each sibling, the egress of each switch.
    egresses: Vec<Vec<Option<Channel>>>,
    by_channel: PerChannel<u8>,
    by_neighbour: PerChannel<u8>,
}

impl<'a> Siblings<'a> {
    pub(crate) fn new(channels: &'a Channels) -> Self {
        Self { channels, egresses: Vec::new(), by_channel: channels.each(0), by_neighbour: channels.each(0) }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.egresses.is_empty()
    }

    #[inline]
    pub(crate) fn sharing(&self, channel: Channel) -> Sharing {
        Sharing { port: self.by_channel[channel], neighbour: self.by_neighbour[self.channels.first_parallel[channel]] }
    }

    /// How many channels of a route from `switch` the siblings' routes from there take too.
    pub(crate) fn overlap(&self, switch: SwitchId, route: impl Iterator<Item = Channel>) -> usize {
        let channels = self.channels;
        let takes = |egresses: &Egresses, channel: Channel| {
            let own = std::iter::successors(egresses[switch.index()], |&on| egresses[channels.to[on].index()]);
            egresses[channels.from(channel).index()] == Some(channel)
                && own.take(egresses.len()).any(|on| on == channel)
        };
        let compared = &self.egresses[self.egresses.len().saturating_sub(MAX_COMPARED)..];
        route.filter(|&channel| compared.iter().any(|egresses| takes(egresses, channel))).count()
    }

    pub(crate) fn replace(&mut self, egresses: Vec<Vec<Option<Channel>>>) {
        for &channel in self.egresses.iter().flatten().flatten() {
            self.by_channel[channel] = 0;
            self.by_neighbour[self.channels.first_parallel[channel]] = 0;
        }
        self.egresses = egresses;
        for &channel in self.egresses.iter().flatten().flatten() {
            self.by_channel[channel] += 1;
            self.by_neighbour[self.channels.first_parallel[channel]] += 1;
        }
    }
}

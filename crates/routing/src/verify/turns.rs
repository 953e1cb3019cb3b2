//! The channel dependency graph of each virtual lane.

use std::sync::Arc;

use weft_mad::PortNum;

use super::{FIRST_LANE, Lanes};
use crate::change::ones;
use crate::channels::{Channel, Channels};
use crate::multicast::SpanningTree;

const WORD_BITS: usize = u64::BITS as usize;

/// For each lane and channel, one bit for each port by which the channel's packets go on from the next switch.
#[derive(Clone)]
pub struct Turns {
    pub channels: Arc<Channels>,
    words_per_channel: usize,
    /// Empty for a lane that is not in use.
    bits: [Vec<u64>; Lanes::BITS as usize],
}

/// The turns of one lane.
pub struct Lane<'a> {
    pub number: u8,
    turns: &'a Turns,
}

impl Turns {
    pub fn new(channels: Arc<Channels>) -> Self {
        let highest_port = channels.port.values().map(|port| port.index()).max().unwrap_or(0);
        Self { channels, words_per_channel: highest_port / WORD_BITS + 1, bits: Default::default() }
    }

    /// `onward` has a trunk.
    #[inline]
    pub fn add(&mut self, lanes: Lanes, arriving: Channel, onward: PortNum) {
        for lane in ones(lanes.into()) {
            let bits = &mut self.bits[lane];
            if bits.is_empty() {
                *bits = vec![0; self.channels.all().len() * self.words_per_channel];
            }
            let word = arriving.index() * self.words_per_channel + onward.index() / WORD_BITS;
            bits[word] |= 1 << (onward.index() % WORD_BITS);
        }
    }

    /// Adds those turns of `other` whose channels are here too.
    pub fn add_all(&mut self, other: &Self) {
        let counterparts = other.channels.counterparts(&self.channels);
        for lane in other.lanes() {
            for (from, here) in other.channels.all().filter_map(|from| Some((from, counterparts[from]?))) {
                for onward in lane.awaited_by(from).filter(|&onward| counterparts[onward].is_some()) {
                    self.add(1 << lane.number, here, other.channels.port[onward]);
                }
            }
        }
    }

    /// The same for turns of these very channels.
    pub fn unite(mut self, other: Self) -> Self {
        for (ours, theirs) in self.bits.iter_mut().zip(other.bits) {
            ours.resize(ours.len().max(theirs.len()), 0);
            ours.iter_mut().zip(theirs).for_each(|(ours, theirs)| *ours |= theirs);
        }
        self
    }

    /// Some group may send from any trunk of the tree to any other.
    pub fn add_tree(&mut self, tree: &SpanningTree) {
        let channels = self.channels.clone();
        for (switch, ports) in channels.switches().zip(tree.ports()) {
            let branches = channels.leaving(switch).filter(|&channel| ports.contains(channels.port[channel]));
            for source in branches.clone() {
                for onward in branches.clone().filter(|&onward| onward != source) {
                    self.add(FIRST_LANE, channels.reverse[source], channels.port[onward]);
                }
            }
        }
    }

    /// Those that are in use.
    pub fn lanes(&self) -> impl Iterator<Item = Lane<'_>> {
        (0..).zip(&self.bits).filter(|(_, bits)| !bits.is_empty()).map(|(number, _)| Lane { number, turns: self })
    }
}

impl Lane<'_> {
    /// The channels for whose credits the packets on `channel` may wait.
    pub fn awaited_by(&self, channel: Channel) -> impl Iterator<Item = Channel> {
        let Turns { channels, words_per_channel, bits } = self.turns;
        let words = &bits[usize::from(self.number)][channel.index() * words_per_channel..][..*words_per_channel];
        let ports = words.iter().enumerate().flat_map(|(at, &word)| ones(word).map(move |bit| at * WORD_BITS + bit));
        ports.filter_map(move |port| channels.at_port(channels.to[channel], PortNum(port as u8)))
    }
}

//! The channel dependency graph of each virtual lane.

use std::iter::successors;

use weft_mad::PortNum;

use super::{FIRST_LANE, Lanes};
use crate::channels::{Channel, Channels};
use crate::multicast::SpanningTree;

const WORD_BITS: usize = u64::BITS as usize;

/// For each lane and channel, one bit for each port by which the channel's packets go on from the next switch.
#[derive(Clone)]
pub struct Turns<'a> {
    channels: &'a Channels,
    words_per_channel: usize,
    /// Empty for a lane that is not in use.
    bits: [Vec<u64>; Lanes::BITS as usize],
}

/// The turns of one lane.
pub struct Lane<'a> {
    pub number: u8,
    turns: &'a Turns<'a>,
}

impl<'a> Turns<'a> {
    pub fn new(channels: &'a Channels) -> Self {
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

    /// Some group may send from any trunk of the tree to any other.
    pub fn add_tree(&mut self, tree: &SpanningTree) {
        let channels = self.channels;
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

/// The positions of the bits that are set.
#[inline]
fn ones(word: u64) -> impl Iterator<Item = usize> {
    let rests = successors(Some(word), |rest| Some(rest & rest.wrapping_sub(1)));
    rests.take_while(|&rest| rest != 0).map(|rest| rest.trailing_zeros() as usize)
}

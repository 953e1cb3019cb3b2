//! The channel dependency graph of each VL, as the verifier builds it.

use std::sync::Arc;

use weft_mad::PortNum;

use super::VL0;
use crate::change::ones;
use crate::channels::{Channel, Channels};
use crate::multicast::SpanningTree;
use crate::routes::verified::{TurnsByVl, VlMask};

const WORD_BITS: usize = u64::BITS as usize;

/// The turns of one VL.
pub(super) struct VlTurns<'a> {
    pub number: u8,
    turns: &'a TurnsByVl,
}

impl TurnsByVl {
    pub(super) fn new(channels: Arc<Channels>) -> Self {
        let highest_port = channels.port.values().map(|port| port.index()).max().unwrap_or(0);
        Self { channels, words_per_channel: highest_port / WORD_BITS + 1, bits: Default::default() }
    }

    /// Adds a turn on each of `vls`. The port `onward` must have an ISL.
    #[inline]
    pub(super) fn add(&mut self, vls: VlMask, arriving: Channel, onward: PortNum) {
        for vl in ones(vls.into()) {
            let bits = &mut self.bits[vl];
            if bits.is_empty() {
                *bits = vec![0; self.channels.all().len() * self.words_per_channel];
            }
            let word = arriving.index() * self.words_per_channel + onward.index() / WORD_BITS;
            bits[word] |= 1 << (onward.index() % WORD_BITS);
        }
    }

    /// Adds those turns of `other` whose channels are here too.
    pub(super) fn add_all(&mut self, other: &Self) {
        let counterparts = other.channels.counterparts(&self.channels);
        for vl in other.vls() {
            for (from, here) in other.channels.all().filter_map(|from| Some((from, counterparts[from]?))) {
                for onward in vl.awaited_by(from).filter(|&onward| counterparts[onward].is_some()) {
                    self.add(1 << vl.number, here, other.channels.port[onward]);
                }
            }
        }
    }

    /// As [`Self::add_all`], but faster, for turns over the same channels.
    pub(super) fn merge(mut self, other: Self) -> Self {
        for (ours, theirs) in self.bits.iter_mut().zip(other.bits) {
            ours.resize(ours.len().max(theirs.len()), 0);
            for (ours, theirs) in ours.iter_mut().zip(theirs) {
                *ours |= theirs;
            }
        }
        self
    }

    /// Adds all turns between the ISLs of the multicast tree, since some group may use any of them.
    pub(super) fn add_tree(&mut self, tree: &SpanningTree) {
        let channels = self.channels.clone();
        for (switch, ports) in channels.switches().zip(tree.ports()) {
            let branches = channels.leaving(switch).filter(|&channel| ports.contains(channels.port[channel]));
            for source in branches.clone() {
                for onward in branches.clone().filter(|&onward| onward != source) {
                    self.add(VL0, channels.reverse[source], channels.port[onward]);
                }
            }
        }
    }

    /// The graphs of the VLs that are in use.
    pub(super) fn vls(&self) -> impl Iterator<Item = VlTurns<'_>> {
        (0..).zip(&self.bits).filter(|(_, bits)| !bits.is_empty()).map(|(number, _)| VlTurns { number, turns: self })
    }
}

impl VlTurns<'_> {
    /// The channels for whose credits the packets on `channel` may wait.
    pub(super) fn awaited_by(&self, channel: Channel) -> impl Iterator<Item = Channel> {
        let TurnsByVl { channels, words_per_channel, bits } = self.turns;
        let words = &bits[usize::from(self.number)][channel.index() * words_per_channel..][..*words_per_channel];
        let ports = words.iter().enumerate().flat_map(|(at, &word)| ones(word).map(move |bit| at * WORD_BITS + bit));
        ports.filter_map(move |port| channels.at_port(channels.to[channel], PortNum(port as u8)))
    }
}

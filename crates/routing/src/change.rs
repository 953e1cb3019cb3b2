//! Finds the LIDs and LFT entries that a change touches, so that the work for the others need not be done again.

use std::fmt;
use std::sync::Arc;

use weft_fabric::{Lfts, SwitchId};
use weft_mad::{BlockNum, LftBlock, Lid, PAYLOAD_SIZE, PortNum};

use crate::channels::Channels;

/// Tables, and the channels that their ports lead to.
pub(crate) type Routed<'a> = (&'a Channels, &'a Lfts);
/// An LFT block of one switch, and a bit mask of some of its LIDs.
type BlockMask = (BlockNum, SwitchId, u64);

/// A set of LIDs, with one 64-bit word for each LFT block.
#[derive(Clone, Debug, Default)]
pub(crate) struct LidSet(Vec<u64>);

impl LidSet {
    /// The LIDs whose entries differ on some switch. Both sets of tables must have the same switches.
    pub(crate) fn differing(one: &Lfts, other: &Lfts) -> Self {
        Self::of_cells(differing_cells(one, other))
    }

    /// The LIDs of the [`touched_entries`].
    pub(crate) fn touched(before: Routed, after: Routed) -> Option<Self> {
        touched_cells(before, after).map(Self::of_cells)
    }

    fn of_cells(cells: impl Iterator<Item = BlockMask>) -> Self {
        let mut columns = Self::default();
        for (block, _, lids) in cells {
            columns.add(block, lids);
        }
        columns
    }

    pub(crate) fn insert(&mut self, lid: Lid) {
        self.add(BlockNum::of(lid), bit(lid));
    }

    fn add(&mut self, block: BlockNum, lids: u64) {
        self.0.resize(self.0.len().max(block.index() + 1), 0);
        self.0[block.index()] |= lids;
    }

    pub(crate) fn contains(&self, lid: Lid) -> bool {
        self.word(BlockNum::of(lid)) & bit(lid) != 0
    }

    pub(crate) fn in_block(&self, block: BlockNum) -> impl Iterator<Item = Lid> + use<> {
        lids_in(block, self.word(block))
    }

    /// In rising order.
    pub(crate) fn iter(&self) -> impl Iterator<Item = Lid> {
        (0..self.0.len() as u16).flat_map(|block| self.in_block(BlockNum(block)))
    }

    /// How many entries for these LIDs differ between two sets of tables of the same shape.
    pub(crate) fn count_differences(&self, one: &Lfts, other: &Lfts) -> usize {
        differing_cells(one, other).map(|(block, _, lids)| (lids & self.word(block)).count_ones() as usize).sum()
    }

    fn word(&self, block: BlockNum) -> u64 {
        self.0.get(block.index()).copied().unwrap_or(0)
    }
}

impl Extend<Lid> for LidSet {
    fn extend<I: IntoIterator<Item = Lid>>(&mut self, lids: I) {
        for lid in lids {
            self.insert(lid);
        }
    }
}

impl FromIterator<Lid> for LidSet {
    fn from_iter<I: IntoIterator<Item = Lid>>(lids: I) -> Self {
        let mut columns = Self::default();
        columns.extend(lids);
        columns
    }
}

/// The entries that differ between two sets of tables of the same shape.
pub fn changed_entries<'a>(one: &'a Lfts, other: &'a Lfts) -> impl Iterator<Item = (SwitchId, Lid)> + 'a {
    differing_cells(one, other).flat_map(entries_of)
}

/// The [`changed_entries`], and the entries whose port has lost or gained an ISL. An entry may occur twice.
/// `None` if the switches differ.
pub(crate) fn touched_entries<'a>(
    before: Routed<'a>,
    after: Routed<'a>,
) -> Option<impl Iterator<Item = (SwitchId, Lid)>> {
    Some(touched_cells(before, after)?.flat_map(entries_of))
}

fn touched_cells<'a>(before: Routed<'a>, after: Routed<'a>) -> Option<impl Iterator<Item = BlockMask>> {
    let only_in = |(one, other): (&'a Channels, &'a Channels)| {
        let counterparts = one.counterparts(other);
        one.all().filter(move |&it| counterparts[it].is_none()).map(|it| (one.from(it), one.port[it]))
    };
    let naming = move |(switch, port): (SwitchId, PortNum)| {
        let lids = move |block| !differing_lids(&after.1.row(block)[switch.index()], &LftBlock([port.0; _]));
        after.1.blocks().map(move |block| (block, switch, lids(block)))
    };
    let ports = [(before.0, after.0), (after.0, before.0)].into_iter().flat_map(only_in);
    before.1.has_switches_of(after.1).then(|| differing_cells(before.1, after.1).chain(ports.flat_map(naming)))
}

fn entries_of((block, switch, lids): BlockMask) -> impl Iterator<Item = (SwitchId, Lid)> {
    lids_in(block, lids).map(move |lid| (switch, lid))
}

/// The blocks that differ, each with the mask of the LIDs whose entries differ.
fn differing_cells<'a>(one: &'a Lfts, other: &'a Lfts) -> impl Iterator<Item = BlockMask> + 'a {
    one.blocks().zip(other.blocks()).flat_map(move |(block, _)| {
        let lids = move |at: SwitchId| differing_lids(&one.row(block)[at.index()], &other.row(block)[at.index()]);
        one.differences(other, block).map(move |switch| (block, switch, lids(switch)))
    })
}

fn lids_in(block: BlockNum, word: u64) -> impl Iterator<Item = Lid> {
    ones(word).map(move |offset| Lid((block.index() * PAYLOAD_SIZE + offset) as u16))
}

fn bit(lid: Lid) -> u64 {
    1 << (lid.index() % PAYLOAD_SIZE)
}

fn differing_lids(one: &LftBlock, other: &LftBlock) -> u64 {
    (0..PAYLOAD_SIZE).fold(0, |lids, at| lids | u64::from(one.0[at] != other.0[at]) << at)
}

/// The positions of the bits that are set.
#[inline]
pub(crate) fn ones(mut word: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (word != 0).then(|| word.trailing_zeros() as usize);
        word &= word.wrapping_sub(1);
        lowest
    })
}

/// Work that is kept for the next run. The cache is not part of a result, so any two values compare equal.
pub struct Cached<T>(Option<Arc<T>>);

impl<T> Cached<T> {
    pub(crate) fn new(work: T) -> Self {
        Self(Some(Arc::new(work)))
    }

    pub fn get(&self) -> Option<&T> {
        self.0.as_deref()
    }
}

impl<T> Default for Cached<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<T> Clone for Cached<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> PartialEq for Cached<T> {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl<T> Eq for Cached<T> {}

impl<T> fmt::Debug for Cached<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Cached")
    }
}

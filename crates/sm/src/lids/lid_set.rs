//! Sets of unicast LIDs, and the search for free ones.

use weft_mad::{Lid, LidRange, Lmc};

/// A bitmap with one bit for each unicast LID.
#[derive(Clone, Debug)]
pub(crate) struct LidSet(Vec<u64>);

impl Default for LidSet {
    fn default() -> Self {
        Self(vec![0; Lid::MAX_UNICAST.index() / 64 + 1])
    }
}

fn bits(lids: LidRange) -> impl Iterator<Item = (usize, u64)> {
    lids.lids().map(|lid| (lid.index() / 64, 1 << (lid.index() % 64)))
}

impl LidSet {
    pub(crate) fn overlaps(&self, lids: LidRange) -> bool {
        bits(lids).any(|(word, bit)| self.0[word] & bit != 0)
    }

    pub(crate) fn highest(&self) -> Option<Lid> {
        let word = self.0.iter().rposition(|&bits| bits != 0)?;
        Some(Lid(word as u16 * 64 + self.0[word].ilog2() as u16))
    }

    pub(crate) fn remove(&mut self, lids: LidRange) {
        for (word, bit) in bits(lids) {
            self.0[word] &= !bit;
        }
    }

    /// Adds `lids` if none of them is in the set yet, and returns whether it did.
    pub(crate) fn claim(&mut self, lids: LidRange) -> bool {
        let free = !self.overlaps(lids);
        if free {
            self.insert(lids);
        }
        free
    }

    pub(crate) fn insert(&mut self, lids: LidRange) {
        for (word, bit) in bits(lids) {
            self.0[word] |= bit;
        }
    }
}

impl FromIterator<LidRange> for LidSet {
    fn from_iter<T: IntoIterator<Item = LidRange>>(ranges: T) -> Self {
        let mut set = Self::default();
        for lids in ranges {
            set.insert(lids);
        }
        set
    }
}

/// Offers each aligned range once, lowest first, so that a whole assignment is one pass over the space.
pub(crate) struct FreeLids {
    next_by_lmc: [u16; Lmc::MAX.0 as usize + 1],
    limit: Lid,
}

impl FreeLids {
    pub(crate) fn up_to(limit: Lid) -> Self {
        Self { next_by_lmc: std::array::from_fn(|lmc| 1 << lmc), limit }
    }

    pub(crate) fn first(&mut self, lmc: Lmc, mut accept: impl FnMut(LidRange) -> bool) -> Option<LidRange> {
        let next = self.next_by_lmc.get_mut(usize::from(lmc.0))?;
        loop {
            let lids = LidRange::new(Lid(*next), lmc).filter(|lids| lids.last() <= self.limit)?;
            *next += lmc.lid_count();
            if accept(lids) {
                return Some(lids);
            }
        }
    }
}

//! Sets of unicast LIDs, and the search for free ones.

use weft_mad::{Lid, LidRange, Lmc};

#[derive(Debug)]
pub struct LidSet(Vec<bool>);

impl Default for LidSet {
    fn default() -> Self {
        Self(vec![false; Lid::MAX_UNICAST.index() + 1])
    }
}

impl LidSet {
    pub fn overlaps(&self, lids: LidRange) -> bool {
        lids.lids().any(|lid| self.0[lid.index()])
    }

    /// Adds `lids` if none of them is in the set yet.
    pub fn claim(&mut self, lids: LidRange) -> bool {
        let free = !self.overlaps(lids);
        if free {
            self.insert(lids);
        }
        free
    }

    fn insert(&mut self, lids: LidRange) {
        self.0[lids.base().index()..=lids.last().index()].fill(true);
    }
}

impl FromIterator<LidRange> for LidSet {
    fn from_iter<T: IntoIterator<Item = LidRange>>(ranges: T) -> Self {
        let mut set = Self::default();
        ranges.into_iter().for_each(|lids| set.insert(lids));
        set
    }
}

/// Offers each aligned range once, lowest first, so that a whole assignment is one pass over the space.
pub struct FreeLids {
    next_by_lmc: [u16; Lmc::MAX.0 as usize + 1],
    limit: Lid,
}

impl FreeLids {
    pub fn up_to(limit: Lid) -> Self {
        Self { next_by_lmc: std::array::from_fn(|lmc| 1 << lmc), limit }
    }

    pub fn first(&mut self, lmc: Lmc, mut accept: impl FnMut(LidRange) -> bool) -> Option<LidRange> {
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

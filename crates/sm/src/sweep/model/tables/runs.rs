//! The blocks of one table, stored as runs of equal blocks, because most blocks are like their neighbors.

use std::ops::Range;

use weft_mad::Payload;

/// A block's place in its table. [`super::Table::modifier`] gives its attribute modifier.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct BlockIndex(pub u16);

/// Each run is its first index and its contents, which are `None` if unknown. A run lasts until the next one, and
/// differs from it. Blocks before the first run are unknown, and the last run is unknown too.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Runs(Vec<(u16, Option<Payload>)>);

impl Runs {
    /// A table whose first `count` blocks are known and equal.
    pub(super) fn repeated(contents: Payload, count: u16) -> Self {
        Self(if count == 0 { Vec::new() } else { vec![(0, Some(contents)), (count, None)] })
    }

    pub(super) fn get(&self, BlockIndex(index): BlockIndex) -> Option<&Payload> {
        let after = self.0.partition_point(|&(first, _)| first <= index);
        self.0[after.checked_sub(1)?].1.as_ref()
    }

    pub(super) fn set(&mut self, index: BlockIndex, contents: Option<Payload>) {
        let next = BlockIndex(index.0 + 1);
        let before = index.0.checked_sub(1).and_then(|it| self.get(BlockIndex(it)));
        let after = self.get(next).copied();
        let begins = (before != contents.as_ref()).then_some((index.0, contents));
        let ends = (after != contents).then_some((next.0, after));
        let from = self.0.partition_point(|&(first, _)| first < index.0);
        let to = self.0.partition_point(|&(first, _)| first <= next.0);
        self.0.splice(from..to, begins.into_iter().chain(ends));
    }

    /// The ranges of known blocks, in order.
    pub(super) fn known(&self) -> impl Iterator<Item = Range<u16>> + Clone {
        self.0.windows(2).filter(|pair| pair[0].1.is_some()).map(|pair| pair[0].0..pair[1].0)
    }

    /// The unknown blocks among the first `count`.
    pub(super) fn unknown(&self, count: u16) -> impl Iterator<Item = BlockIndex> {
        let starts = [0].into_iter().chain(self.known().map(|known| known.end));
        let ends = self.known().map(|known| known.start).chain([count]);
        starts.zip(ends).flat_map(move |(start, end)| start..end.min(count)).map(BlockIndex)
    }

    pub(super) fn run_count(&self) -> usize {
        self.0.len()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use weft_mad::PAYLOAD_SIZE;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]
        #[test]
        fn runs_act_like_an_array(writes in prop::collection::vec((0..12u16, prop::option::of(0..2u8)), 0..40)) {
            let mut runs = Runs::default();
            let mut array = [None; 14];
            for (index, byte) in writes {
                array[usize::from(index)] = byte.map(|byte| [byte; PAYLOAD_SIZE]);
                runs.set(BlockIndex(index), array[usize::from(index)]);
            }
            let indexes = || (0..14).map(BlockIndex);
            prop_assert!(indexes().map(|index| runs.get(index).copied()).eq(array));
            prop_assert!(runs.unknown(9).eq(indexes().take(9).filter(|&index| runs.get(index).is_none())));
            let changes = [None].iter().chain(&array).zip(&array).filter(|(before, block)| before != block).count();
            prop_assert_eq!(runs.run_count(), changes);
        }
    }
}

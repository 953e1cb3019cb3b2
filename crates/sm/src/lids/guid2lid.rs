//! `guid2lid`, in OpenSM's format: a port GUID, its first LID and its last LID on each line, and a blank line after.

use std::collections::BTreeMap;
use std::fmt;

use weft_mad::{Guid, Lid, LidRange, Lmc};

use crate::state_file::{self, parse_entries};

/// Entries to set, or with `None` to remove. All others stay, because they may belong to another subnet's SM.
pub type LidChanges = BTreeMap<Guid, Option<LidRange>>;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LidCache(pub BTreeMap<Guid, LidRange>);

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum LidLineError {
    #[error("expected a port GUID, a first LID and a last LID")]
    Syntax,
    #[error("the LIDs are not an aligned range of 1, 2, 4 ... 128 between 1 and 0xbfff")]
    Range,
}

impl LidCache {
    /// Also returns the lines that were skipped, numbered from 1.
    pub fn parse(bytes: &[u8]) -> (Self, Vec<(usize, LidLineError)>) {
        let (entries, damaged) = parse_entries(bytes, parse_entry);
        (Self(entries), damaged)
    }

    /// The changes that [`Self::apply`] needs to make this equal to `other`.
    pub fn changes_to(&self, other: &Self) -> LidChanges {
        let removed = self.0.keys().filter(|guid| !other.0.contains_key(guid)).map(|&guid| (guid, None));
        let changed = other.0.iter().filter(|&(guid, lids)| self.0.get(guid) != Some(lids));
        removed.chain(changed.map(|(&guid, &lids)| (guid, Some(lids)))).collect()
    }

    pub fn apply(&mut self, changes: &LidChanges) {
        for (&guid, &lids) in changes {
            match lids {
                Some(lids) => self.0.insert(guid, lids),
                None => self.0.remove(&guid),
            };
        }
    }
}

fn parse_entry(line: &str) -> Result<(Guid, LidRange), LidLineError> {
    let numbers: Option<Vec<u64>> = line.split_whitespace().take(4).map(state_file::number).collect();
    let Some(&[guid @ 1..=u64::MAX, first, last]) = numbers.as_deref() else { return Err(LidLineError::Syntax) };
    let base = Lid(first.try_into().map_err(|_| LidLineError::Range)?);
    let mut ranges = (0..=Lmc::MAX.0).filter_map(|lmc| LidRange::new(base, Lmc(lmc)));
    let lids = ranges.find(|lids| u64::from(lids.last().0) == last).ok_or(LidLineError::Range)?;
    Ok((Guid(guid), lids))
}

impl fmt::Display for LidCache {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|(guid, lids)| writeln!(f, "{guid} {:#06x} {:#06x}\n", lids.base().0, lids.last().0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CLEAN: &str = "0x0000000000100001 0x0001 0x0001\n\n0x0002c90300a1b2c3 0x0014 0x0017\n\n";

    #[test]
    fn the_format_is_opensms() {
        let (cache, damaged) = LidCache::parse(CLEAN.as_bytes());
        assert_eq!(cache.0[&Guid(0x0002_c903_00a1_b2c3)], LidRange::new(Lid(20), Lmc(2)).unwrap());
        assert_eq!((cache.to_string().as_str(), damaged.len()), (CLEAN, 0));
    }

    #[test]
    fn an_edited_file_reads_like_a_clean_one() {
        let edited = "\u{feff}0X100001\t0x1 1 # tête\r\n  0x0002C90300A1B2C3 0x14 0x17";
        assert_eq!(LidCache::parse(CLEAN.replace('\n', "\r").as_bytes()), LidCache::parse(CLEAN.as_bytes()));
        assert_eq!(LidCache::parse(edited.as_bytes()), LidCache::parse(CLEAN.as_bytes()));
    }

    #[test]
    fn utf16_reads_like_utf8() {
        let text = format!("\u{feff}{}", CLEAN.replace('\n', "\r\n"));
        for to_bytes in [u16::to_le_bytes, u16::to_be_bytes] {
            let bytes = Vec::from_iter(text.encode_utf16().flat_map(to_bytes));
            assert_eq!(LidCache::parse(&bytes), LidCache::parse(CLEAN.as_bytes()));
        }
    }

    #[test]
    fn a_leading_zero_means_octal() {
        assert_eq!(LidCache::parse(b"011 010 010").0.to_string(), "0x0000000000000009 0x0008 0x0008\n\n");
    }

    #[test]
    fn damage_costs_only_its_own_lines() {
        let bytes = [b"\xff\0\0\n0x5 0x3 0x4\n0x6 0xc000 0xc000\n", CLEAN.as_bytes(), b"0x7 0x00"].concat();
        let (cache, damaged) = LidCache::parse(&bytes);
        assert_eq!(cache.to_string(), CLEAN);
        assert_eq!(
            damaged,
            [(1, LidLineError::Syntax), (2, LidLineError::Range), (3, LidLineError::Range), (8, LidLineError::Syntax)]
        );
    }
}

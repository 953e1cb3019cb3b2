//! The files of the state folder.

use std::collections::BTreeMap;
use std::fmt::Display;

use weft_mad::{Guid, Key, LidRange};
use weft_sm::keys::{CableEnd, files};
use weft_sm::lids::LidCache;

use super::files::Readers;

pub type Entries<F> = BTreeMap<<F as Format>::Subject, <F as Format>::Value>;
/// Entries to set, or with `None` to remove.
pub type Changes<F> = BTreeMap<<F as Format>::Subject, Option<<F as Format>::Value>>;

pub trait Format: 'static {
    type Subject: Copy + Ord + Send + Sync;
    type Value: Copy + PartialEq + Send + Sync;

    const FILE_NAME: &str;
    /// What the log calls the values.
    const VALUES: &str;
    const READERS: Readers = Readers::All;

    /// Also returns the lines that were skipped, numbered from 1.
    fn parse(bytes: &[u8]) -> (Entries<Self>, Vec<(usize, impl Display)>);

    fn format(entries: Entries<Self>) -> String;

    /// Drops the entries that newer ones have made untrue.
    fn drop_outdated(_: &mut Entries<Self>) {}

    fn apply(entries: &mut Entries<Self>, changes: &Changes<Self>) {
        for (&subject, &value) in changes {
            match value {
                Some(value) => entries.insert(subject, value),
                None => entries.remove(&subject),
            };
        }
        Self::drop_outdated(entries);
    }
}

pub struct Guid2Lid;

impl Format for Guid2Lid {
    type Subject = Guid;
    type Value = LidRange;

    const FILE_NAME: &str = "guid2lid";
    const VALUES: &str = "LIDs";

    fn parse(bytes: &[u8]) -> (Entries<Self>, Vec<(usize, impl Display)>) {
        let (LidCache(entries), damaged) = LidCache::parse(bytes);
        (entries, damaged)
    }

    fn format(entries: Entries<Self>) -> String {
        LidCache(entries).to_string()
    }
}

pub struct Guid2MKey;

impl Format for Guid2MKey {
    type Subject = Guid;
    type Value = Key;

    const FILE_NAME: &str = "guid2mkey";
    const VALUES: &str = "M_Keys";
    const READERS: Readers = Readers::Owner;

    fn parse(bytes: &[u8]) -> (Entries<Self>, Vec<(usize, impl Display)>) {
        files::parse_m_keys(bytes)
    }

    fn format(entries: Entries<Self>) -> String {
        files::format_m_keys(&entries)
    }
}

pub struct Neighbors;

impl Format for Neighbors {
    type Subject = CableEnd;
    type Value = CableEnd;

    const FILE_NAME: &str = "neighbors";
    const VALUES: &str = "cables";

    fn parse(bytes: &[u8]) -> (Entries<Self>, Vec<(usize, impl Display)>) {
        files::parse_neighbors(bytes)
    }

    fn format(entries: Entries<Self>) -> String {
        files::format_neighbors(&entries)
    }

    /// The ends that cables have left. OpenSM logs an error for an entry that does not point back.
    fn drop_outdated(entries: &mut Entries<Self>) {
        let left = entries.iter().filter(|&(near, far)| entries.get(far).is_some_and(|back| back != near));
        for end in left.map(|(&near, _)| near).collect::<Vec<_>>() {
            entries.remove(&end);
        }
    }
}

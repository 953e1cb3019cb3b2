//! The files of the state folder.

use std::collections::BTreeMap;
use std::fmt::Display;

use weft_fabric::PortKey;
use weft_mad::{Guid, Key, LidRange};
use weft_sm::fabric_policy::Part;
use weft_sm::fabric_policy::edits::{self, LoadedPart};
use weft_sm::kept_out;
use weft_sm::keys::{CableEnd, files};
use weft_sm::lids::LidCache;
use weft_subnet::kept_out::Drain;

use super::files::Readers;

pub type Entries<F> = BTreeMap<<F as Format>::Subject, <F as Format>::Value>;
/// Entries to set, or with `None` to remove.
pub type Changes<F> = BTreeMap<<F as Format>::Subject, Option<<F as Format>::Value>>;

pub trait Format: Clone + 'static {
    type Subject: Copy + Ord + Send + Sync;
    type Value: Copy + PartialEq + Send + Sync;

    const FILE_NAME: &str;
    /// What the log calls the values.
    const VALUES: &str;
    const READERS: Readers = Readers::All;
    /// The first line of a format of our own, which has its version.
    const HEADING: Option<&str> = None;
    /// Whether our entries go back into a file that has lost them. If not, whoever removed them meant it.
    const RESTORES_LOST: bool = true;
    /// Whether a file that lacks our last change is worse than none.
    const MISLEADS_IF_OLD: bool = false;

    /// Also returns the lines that were skipped, numbered from 1.
    fn parse(bytes: &[u8]) -> (Entries<Self>, Vec<(usize, impl Display)>);

    fn format(entries: Entries<Self>) -> String;

    /// The subject whose entry must lead back, in a file whose entries come in pairs.
    fn partner(_: Self::Value) -> Option<Self::Subject> {
        None
    }

    /// Drops those of `suspects` whose partner now leads elsewhere. OpenSM logs an error for such an entry.
    fn drop_outdated(entries: &mut Entries<Self>, suspects: Vec<Self::Subject>) {
        let partner = |subject: Self::Subject| Self::partner(*entries.get(&subject)?);
        let mut outdated = suspects;
        outdated.retain(|&subject| partner(subject).and_then(partner).is_some_and(|back| back != subject));
        outdated.iter().for_each(|subject| _ = entries.remove(subject));
    }

    /// It looks only at the entries that change, and at their former partners.
    fn apply(entries: &mut Entries<Self>, changes: impl IntoIterator<Item = (Self::Subject, Option<Self::Value>)>) {
        let mut suspects = Vec::new();
        for (subject, value) in changes {
            let former = match value {
                Some(value) => entries.insert(subject, value),
                None => entries.remove(&subject),
            };
            suspects.extend(value.and_then(Self::partner).map(|_| subject));
            suspects.extend(former.and_then(Self::partner));
        }
        Self::drop_outdated(entries, suspects);
    }
}

#[derive(Clone)]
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

#[derive(Clone)]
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

#[derive(Clone)]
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

    fn partner(far: CableEnd) -> Option<CableEnd> {
        Some(far)
    }
}

#[derive(Clone)]
pub struct DrainFile;

impl Format for DrainFile {
    type Subject = PortKey;
    type Value = Drain;

    const FILE_NAME: &str = "weftsm-drains";
    const VALUES: &str = "drains";
    const HEADING: Option<&str> = Some(kept_out::file::HEADING);
    const RESTORES_LOST: bool = false;

    fn parse(bytes: &[u8]) -> (Entries<Self>, Vec<(usize, impl Display)>) {
        kept_out::file::parse(bytes)
    }

    fn format(entries: Entries<Self>) -> String {
        kept_out::file::format(&entries)
    }
}

#[derive(Clone)]
pub struct PolicyFile;

impl Format for PolicyFile {
    type Subject = (Guid, Part);
    type Value = LoadedPart;

    const FILE_NAME: &str = "weftsm-policy";
    const VALUES: &str = "edits";
    const READERS: Readers = Readers::Owner;
    const HEADING: Option<&str> = Some(edits::HEADING);
    /// After a restart, files that were loaded long ago would count as a new edit.
    const MISLEADS_IF_OLD: bool = true;

    fn parse(bytes: &[u8]) -> (Entries<Self>, Vec<(usize, impl Display)>) {
        edits::parse(bytes)
    }

    fn format(entries: Entries<Self>) -> String {
        edits::format(&entries)
    }
}

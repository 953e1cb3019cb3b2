//! The files of the state folder.

use std::collections::BTreeMap;
use std::fmt::Display;

use weft_fabric::PortKey;
use weft_mad::{Guid, Key, LidRange};
use weft_sm::drains;
use weft_sm::fabric_policy::PolicyPart;
use weft_sm::fabric_policy::edits::{self, LoadedPart};
use weft_sm::keys::files;
use weft_sm::lids::LidCache;
use weft_subnet::excluded::Drain;

use super::files::Readers;

pub(super) type Entries<F> = BTreeMap<<F as Format>::EntryKey, <F as Format>::Value>;
/// Entries to set, or with `None` to remove.
pub(super) type Changes<F> = BTreeMap<<F as Format>::EntryKey, Option<<F as Format>::Value>>;

pub(super) trait Format: Clone + 'static {
    type EntryKey: Copy + Ord + Send + Sync;
    type Value: Copy + PartialEq + Send + Sync;

    const FILE_NAME: &str;
    /// What the log calls the values.
    const VALUES: &str;
    const READERS: Readers = Readers::All;
    /// The first line of a format of our own, which carries the format's version.
    const HEADING: Option<&str> = None;
    /// Whether our entries are restored if they vanish from the file. If not, their removal counts as deliberate.
    const RESTORES_LOST: bool = true;
    /// Whether an outdated file is worse than an empty one. If so, a failed write empties the file.
    const MISLEADS_IF_OLD: bool = false;

    /// Also returns the lines that were skipped, numbered from 1.
    fn parse(bytes: &[u8]) -> (Entries<Self>, Vec<(usize, impl Display)>);

    fn format(entries: Entries<Self>) -> String;

    /// For a file whose entries come in pairs, the key of the entry that must point back.
    fn partner(_: Self::Value) -> Option<Self::EntryKey> {
        None
    }

    /// Removes each of `suspects` whose partner now points elsewhere. OpenSM logs an error for such an entry.
    fn drop_outdated(entries: &mut Entries<Self>, suspects: Vec<Self::EntryKey>) {
        let partner = |key: Self::EntryKey| Self::partner(*entries.get(&key)?);
        let mut outdated = suspects;
        outdated.retain(|&key| partner(key).and_then(partner).is_some_and(|back| back != key));
        for key in &outdated {
            _ = entries.remove(key);
        }
    }

    /// Applies changes, checking only the changed entries and their former partners.
    fn apply(entries: &mut Entries<Self>, changes: impl IntoIterator<Item = (Self::EntryKey, Option<Self::Value>)>) {
        let mut suspects = Vec::new();
        for (key, value) in changes {
            let former = match value {
                Some(value) => entries.insert(key, value),
                None => entries.remove(&key),
            };
            suspects.extend(value.and_then(Self::partner).map(|_| key));
            suspects.extend(former.and_then(Self::partner));
        }
        Self::drop_outdated(entries, suspects);
    }
}

#[derive(Clone)]
pub(super) struct Guid2Lid;

impl Format for Guid2Lid {
    type EntryKey = Guid;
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
pub(super) struct Guid2MKey;

impl Format for Guid2MKey {
    type EntryKey = Guid;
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
pub(super) struct Neighbors;

impl Format for Neighbors {
    type EntryKey = PortKey;
    type Value = PortKey;

    const FILE_NAME: &str = "neighbors";
    const VALUES: &str = "cables";

    fn parse(bytes: &[u8]) -> (Entries<Self>, Vec<(usize, impl Display)>) {
        files::parse_neighbors(bytes)
    }

    fn format(entries: Entries<Self>) -> String {
        files::format_neighbors(&entries)
    }

    fn partner(far: PortKey) -> Option<PortKey> {
        Some(far)
    }
}

#[derive(Clone)]
pub(super) struct DrainFile;

impl Format for DrainFile {
    type EntryKey = PortKey;
    type Value = Drain;

    const FILE_NAME: &str = "weftsm-drains";
    const VALUES: &str = "drains";
    const HEADING: Option<&str> = Some(drains::file::HEADING);
    const RESTORES_LOST: bool = false;

    fn parse(bytes: &[u8]) -> (Entries<Self>, Vec<(usize, impl Display)>) {
        drains::file::parse(bytes)
    }

    fn format(entries: Entries<Self>) -> String {
        drains::file::format(&entries)
    }
}

#[derive(Clone)]
pub(super) struct DisabledFile;

impl Format for DisabledFile {
    type EntryKey = PortKey;
    type Value = Drain;

    const FILE_NAME: &str = "weftsm-disabled";
    const VALUES: &str = "disabled ports";
    const HEADING: Option<&str> = Some(drains::file::DISABLED_HEADING);
    const RESTORES_LOST: bool = false;

    fn parse(bytes: &[u8]) -> (Entries<Self>, Vec<(usize, impl Display)>) {
        let (mut entries, damaged) = drains::file::parse(bytes);
        for drain in entries.values_mut() {
            drain.is_disabled = true;
        }
        (entries, damaged)
    }

    fn format(entries: Entries<Self>) -> String {
        drains::file::format(&entries)
    }
}

#[derive(Clone)]
pub(super) struct PolicyFile;

impl Format for PolicyFile {
    type EntryKey = (Guid, PolicyPart);
    type Value = LoadedPart;

    const FILE_NAME: &str = "weftsm-policy";
    const VALUES: &str = "edits";
    const READERS: Readers = Readers::Owner;
    const HEADING: Option<&str> = Some(edits::HEADING);
    /// With an outdated file, a restart would take configuration files that were loaded long ago for a new edit.
    const MISLEADS_IF_OLD: bool = true;

    fn parse(bytes: &[u8]) -> (Entries<Self>, Vec<(usize, impl Display)>) {
        edits::parse(bytes)
    }

    fn format(entries: Entries<Self>) -> String {
        edits::format(&entries)
    }
}

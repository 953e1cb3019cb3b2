//! The lines of the state files, however they were saved.

use std::collections::BTreeMap;

use weft_mad::Guid;

/// The entries, and the lines that were skipped, numbered from 1.
pub type Parsed<K, V, D> = (BTreeMap<K, V>, Vec<(usize, D)>);

/// `entry` gets each line that is not empty, without its comment.
pub fn parse_entries<K: Ord, V, D>(bytes: &[u8], entry: impl Fn(&str) -> Result<(K, V), D>) -> Parsed<K, V, D> {
    let (mut entries, mut damaged) = (BTreeMap::new(), Vec::new());
    let text = String::from_utf8_lossy(bytes).trim_start_matches('\u{feff}').replace("\r\n", "\n");
    let contents = text.split(['\n', '\r']).map(|line| line.split('#').next().unwrap_or_default().trim());
    for (content, number) in contents.zip(1..).filter(|(content, _)| !content.is_empty()) {
        match entry(content) {
            Ok((key, value)) => _ = entries.insert(key, value),
            Err(damage) => damaged.push((number, damage)),
        }
    }
    (entries, damaged)
}

pub fn guid(word: &str) -> Option<Guid> {
    number(word).filter(|&bits| bits != 0).map(Guid)
}

/// With C's prefixes, as `m_key` has them in opensm.conf.
pub fn number(word: &str) -> Option<u64> {
    match word.as_bytes() {
        [b'0', b'x' | b'X', ..] => u64::from_str_radix(&word[2..], 16).ok(),
        [b'0', ..] => u64::from_str_radix(word, 8).ok(),
        _ => word.parse().ok(),
    }
}

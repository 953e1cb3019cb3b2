//! What the parsers of all state files share: lines, comments and numbers.

use std::collections::BTreeMap;

use weft_mad::Guid;

/// The entries, and the lines that were skipped, numbered from 1.
pub(crate) type Parsed<K, V, D> = (BTreeMap<K, V>, Vec<(usize, D)>);

/// Calls `entry` for each line that is not empty, without its comment.
pub(crate) fn parse_entries<K: Ord, V, D>(bytes: &[u8], entry: impl Fn(&str) -> Result<(K, V), D>) -> Parsed<K, V, D> {
    let mut entries = BTreeMap::new();
    let mut damaged = Vec::new();
    let text = weft_text::decode(bytes);
    let contents = weft_text::lines(&text).map(|line| line.split('#').next().unwrap_or_default().trim());
    for (content, number) in contents.zip(1..).filter(|(content, _)| !content.is_empty()) {
        match entry(content) {
            Ok((key, value)) => _ = entries.insert(key, value),
            Err(damage) => damaged.push((number, damage)),
        }
    }
    (entries, damaged)
}

pub(crate) fn guid(word: &str) -> Option<Guid> {
    number(word).filter(|&bits| bits != 0).map(Guid)
}

/// Reads a number with C's prefixes, as OpenSM does: `0x10` is hexadecimal and `010` is octal.
pub(crate) fn number(word: &str) -> Option<u64> {
    weft_text::parse_integer(word)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_encoding_gives_the_same_entries_and_line_numbers() {
        let text = "\u{feff}010 # tête\r\n\r\nten\r\n0x10\r\n10";
        let files: [Vec<u8>; 3] = [
            text.into(),
            text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        ];
        for bytes in files {
            let (entries, damaged) = parse_entries(&bytes, |line| Ok((number(line).ok_or("no number")?, ())));
            assert_eq!(Vec::from_iter(entries.into_keys()), [8, 10, 16]);
            assert_eq!(damaged, [(3, "no number")]);
        }
    }
}

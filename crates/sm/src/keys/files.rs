//! `guid2mkey` and `neighbors`, in OpenSM's format: two words on each line, and a blank line after.
//!
//! Every [`PortKey`] here holds a port GUID, not a node GUID.

use std::collections::BTreeMap;

use weft_fabric::PortKey;
use weft_mad::{Guid, Key, PortNum};

use crate::state_file::{self, guid, number};

/// The error never holds the line's text, which may contain an M_Key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum KeyLineError {
    #[error("expected a port GUID and an M_Key")]
    MKey,
    #[error("expected the two ends of a link, each as GUID:PORT with a port from 1 to 254")]
    Link,
}

pub type ParsedKeyFile<K, V> = state_file::Parsed<K, V, KeyLineError>;

pub fn parse_m_keys(bytes: &[u8]) -> ParsedKeyFile<Guid, Key> {
    parse_pairs(bytes, KeyLineError::MKey, |port, key| Some((guid(port)?, Key(number(key)?))))
}

pub fn parse_neighbors(bytes: &[u8]) -> ParsedKeyFile<PortKey, PortKey> {
    parse_pairs(bytes, KeyLineError::Link, |local, remote| Some((link_end(local)?, link_end(remote)?)))
}

pub fn format_m_keys(m_keys: &BTreeMap<Guid, Key>) -> String {
    m_keys.iter().map(|(port, key)| format!("{port} {:#018x}\n\n", key.0)).collect()
}

pub fn format_neighbors(neighbors: &BTreeMap<PortKey, PortKey>) -> String {
    let word = |end: &PortKey| format!("{}:{}", end.guid, end.number.0);
    neighbors.iter().map(|(local, remote)| format!("{} {}\n\n", word(local), word(remote))).collect()
}

fn parse_pairs<K: Ord, V>(
    bytes: &[u8],
    error: KeyLineError,
    entry: impl Fn(&str, &str) -> Option<(K, V)>,
) -> ParsedKeyFile<K, V> {
    state_file::parse_entries(bytes, |line| match line.split_whitespace().take(3).collect::<Vec<_>>()[..] {
        [first, second] => entry(first, second).ok_or(error),
        _ => Err(error),
    })
}

fn link_end(word: &str) -> Option<PortKey> {
    let (port_guid, port) = word.split_once(':')?;
    let port = u8::try_from(number(port)?).ok().filter(|port| (1..u8::MAX).contains(port))?;
    Some(PortKey { guid: guid(port_guid)?, number: PortNum(port) })
}

#[cfg(test)]
mod tests {
    use super::*;

    const M_KEYS: &str = "0x0000000000100001 0x0000000000000000\n\n0x0002c90300a1b2c3 0xfedcba9876543210\n\n";
    const NEIGHBORS: &str =
        "0x0000000000100001:1 0x0002c90300a1b2c3:36\n\n0x0002c90300a1b2c3:36 0x0000000000100001:1\n\n";

    #[test]
    fn the_formats_are_opensms() {
        let (m_keys, damaged) = parse_m_keys(M_KEYS.as_bytes());
        assert_eq!(m_keys[&Guid(0x0002_c903_00a1_b2c3)], Key(0xfedc_ba98_7654_3210));
        assert_eq!((format_m_keys(&m_keys).as_str(), damaged.len()), (M_KEYS, 0));

        let (neighbors, damaged) = parse_neighbors(NEIGHBORS.as_bytes());
        assert_eq!(neighbors[&PortKey { guid: Guid(0x10_0001), number: PortNum(1) }].number, PortNum(36));
        assert_eq!((format_neighbors(&neighbors).as_str(), damaged.len()), (NEIGHBORS, 0));
    }

    #[test]
    fn an_edited_file_reads_like_a_clean_one() {
        let edited = "\u{feff}0X100001\t0 # tête\r\n  0x0002C90300A1B2C3 0xFEDCBA9876543210";
        assert_eq!(parse_m_keys(edited.as_bytes()), parse_m_keys(M_KEYS.as_bytes()));
        assert_eq!(parse_neighbors(NEIGHBORS.replace('\n', "\r").as_bytes()), parse_neighbors(NEIGHBORS.as_bytes()));
    }

    #[test]
    fn damage_costs_only_its_own_lines() {
        let bytes = [b"\xff\0\n0x0 0x1\n0x5 0x1 0x2\n0x6 0x10000000000000000\n", M_KEYS.as_bytes(), b"0x7"].concat();
        let (m_keys, damaged) = parse_m_keys(&bytes);
        assert_eq!(
            (format_m_keys(&m_keys).as_str(), damaged),
            (M_KEYS, [1, 2, 3, 4, 9].map(|it| (it, KeyLineError::MKey)).into())
        );

        let (neighbors, damaged) = parse_neighbors(format!("5:0 6:1\n5:1 6:255\n5:1 6\n{NEIGHBORS}").as_bytes());
        assert_eq!(format_neighbors(&neighbors), NEIGHBORS);
        assert_eq!(damaged, [1, 2, 3].map(|line| (line, KeyLineError::Link)));
    }
}

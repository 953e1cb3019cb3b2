//! `guid2mkey` and `neighbors`, in OpenSM's format: two words on each line, and a blank line after.

use std::collections::BTreeMap;

use weft_mad::{Guid, Key, PortNum};

use super::CableEnd;
use crate::state_file::{self, guid, number};

/// It never holds the line's text, which may have a key in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Damage {
    #[error("expected a port GUID and an M_Key")]
    MKey,
    #[error("expected the two ends of a cable, each as GUID:PORT with a port from 1 to 254")]
    Cable,
}

pub type Parsed<K, V> = state_file::Parsed<K, V, Damage>;

pub fn parse_m_keys(bytes: &[u8]) -> Parsed<Guid, Key> {
    parse_pairs(bytes, Damage::MKey, |port, key| Some((guid(port)?, Key(number(key)?))))
}

pub fn parse_neighbors(bytes: &[u8]) -> Parsed<CableEnd, CableEnd> {
    parse_pairs(bytes, Damage::Cable, |near, far| Some((cable_end(near)?, cable_end(far)?)))
}

pub fn format_m_keys(m_keys: &BTreeMap<Guid, Key>) -> String {
    m_keys.iter().map(|(port, key)| format!("{port} {:#018x}\n\n", key.0)).collect()
}

pub fn format_neighbors(neighbors: &BTreeMap<CableEnd, CableEnd>) -> String {
    let word = |end: &CableEnd| format!("{}:{}", end.port_guid, end.number.0);
    neighbors.iter().map(|(near, far)| format!("{} {}\n\n", word(near), word(far))).collect()
}

fn parse_pairs<K: Ord, V>(bytes: &[u8], damage: Damage, entry: impl Fn(&str, &str) -> Option<(K, V)>) -> Parsed<K, V> {
    state_file::parse_entries(bytes, |line| match line.split_whitespace().take(3).collect::<Vec<_>>()[..] {
        [first, second] => entry(first, second).ok_or(damage),
        _ => Err(damage),
    })
}

fn cable_end(word: &str) -> Option<CableEnd> {
    let (port_guid, port) = word.split_once(':')?;
    let port = u8::try_from(number(port)?).ok().filter(|port| (1..u8::MAX).contains(port))?;
    Some(CableEnd { port_guid: guid(port_guid)?, number: PortNum(port) })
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
        assert_eq!(neighbors[&CableEnd { port_guid: Guid(0x10_0001), number: PortNum(1) }].number, PortNum(36));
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
            (M_KEYS, [1, 2, 3, 4, 9].map(|it| (it, Damage::MKey)).into())
        );

        let (neighbors, damaged) = parse_neighbors(format!("5:0 6:1\n5:1 6:255\n5:1 6\n{NEIGHBORS}").as_bytes());
        assert_eq!(format_neighbors(&neighbors), NEIGHBORS);
        assert_eq!(damaged, [1, 2, 3].map(|line| (line, Damage::Cable)));
    }
}

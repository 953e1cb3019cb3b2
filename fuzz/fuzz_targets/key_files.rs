//! Damage in `guid2mkey` or `neighbors` loses only the damaged lines, and what was read is written back undamaged.

#![no_main]

use libfuzzer_sys::fuzz_target;
use weft_fabric::PortKey;
use weft_mad::{Guid, Key, PortNum};
use weft_sm::keys::files::{format_m_keys, format_neighbors, parse_m_keys, parse_neighbors};

fuzz_target!(|bytes: &[u8]| {
    let bytes = [bytes, b"\n0x1234 0x8\n\n0x1234:1 0x5678:2\n"].concat();

    let (m_keys, _) = parse_m_keys(&bytes);
    assert_eq!(m_keys[&Guid(0x1234)], Key(8));
    assert_eq!(parse_m_keys(format_m_keys(&m_keys).as_bytes()), (m_keys, Vec::new()));

    let (neighbors, _) = parse_neighbors(&bytes);
    let end = |guid, number| PortKey { guid: Guid(guid), number: PortNum(number) };
    assert_eq!(neighbors[&end(0x1234, 1)], end(0x5678, 2));
    assert_eq!(parse_neighbors(format_neighbors(&neighbors).as_bytes()), (neighbors, Vec::new()));
});

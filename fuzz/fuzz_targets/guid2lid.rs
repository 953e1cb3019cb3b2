//! Damage in `guid2lid` loses only the damaged lines, and what was read is written back undamaged.

#![no_main]

use libfuzzer_sys::fuzz_target;
use weft_mad::{Guid, Lid, LidRange, Lmc};
use weft_sm::lids::LidCache;

fuzz_target!(|bytes: &[u8]| {
    let (cache, _) = LidCache::parse(&[bytes, b"\n0x1234 0x8 0xb\n"].concat());
    assert_eq!(cache.0.get(&Guid(0x1234)).copied(), LidRange::new(Lid(8), Lmc(2)));
    assert_eq!(LidCache::parse(cache.to_string().as_bytes()), (cache, Vec::new()));
});

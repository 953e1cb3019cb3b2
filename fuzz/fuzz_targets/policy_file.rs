//! Whatever is read from `weftsm-policy` reads back the same after it is written.

#![no_main]

use weft_sm::fabric_policy::edits;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let (parts, _) = edits::parse(bytes);
    assert_eq!(edits::parse(edits::format(&parts).as_bytes()), (parts, Vec::new()));
});

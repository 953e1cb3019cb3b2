//! Whatever is read of `weftsm-policy` is written so that it reads back the same.

#![no_main]

use weft_sm::fabric_policy::edits;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let (parts, _) = edits::parse(bytes);
    assert_eq!(edits::parse(edits::format(&parts).as_bytes()), (parts, Vec::new()));
});

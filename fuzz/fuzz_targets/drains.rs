//! Whatever is read from `weftsm-drains` reads back the same after it is written.

#![no_main]

use weft_sm::drains::file;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let (drains, _) = file::parse(bytes);
    assert_eq!(file::parse(file::format(&drains).as_bytes()), (drains, Vec::new()));
});

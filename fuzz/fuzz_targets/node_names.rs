//! A node name map gives names and messages that can each stand on one line of the log.

#![no_main]

use std::path::Path;

use libfuzzer_sys::fuzz_target;
use weft_config::{NodeNames, Source};

fuzz_target!(|bytes: &[u8]| {
    let mut texts = Vec::new();
    match NodeNames::parse(Source { path: Path::new("names"), text: &String::from_utf8_lossy(bytes) }, &mut texts) {
        Ok(names) => texts.extend(names.0.values().map(ToString::to_string)),
        Err(error) => texts.push(error.to_string()),
    }
    assert!(!texts.concat().contains(char::is_control), "{texts:?}");
});

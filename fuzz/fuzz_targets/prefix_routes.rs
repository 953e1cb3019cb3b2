//! A prefix-routes.conf gives an error of one line, or routes that do not depend on the case of its digits.

#![no_main]

use std::path::Path;

use libfuzzer_sys::fuzz_target;
use weft_config::{PrefixRoutes, Source};

fuzz_target!(|bytes: &[u8]| {
    let parse = |text: &str| PrefixRoutes::parse(Source { path: Path::new("prefix-routes.conf"), text });
    let text = String::from_utf8_lossy(bytes);
    match parse(&text) {
        Ok(routes) => assert_eq!(parse(&text.to_ascii_uppercase()).unwrap(), routes),
        Err(error) => assert!(!error.to_string().contains(char::is_control), "{error:?}"),
    }
});

//! An opensm.conf gives messages of one line each, and settings that survive being written and read again.

#![no_main]

use std::path::Path;

use libfuzzer_sys::fuzz_target;
use weft_config::parse_conf;

fuzz_target!(|bytes: &[u8]| {
    let path = Path::new("opensm.conf");
    let messages = match parse_conf(path, bytes) {
        Ok(loaded) => {
            let copy = parse_conf(path, loaded.settings.to_conf().as_bytes()).unwrap();
            assert_eq!(copy.settings, loaded.settings);
            loaded.notices
        }
        Err(error) => vec![error.to_string()],
    };
    assert!(messages.iter().all(|message| !message.contains(char::is_control)), "{messages:?}");
});

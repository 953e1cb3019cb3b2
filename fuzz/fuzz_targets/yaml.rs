//! A YAML file gives messages of one line each, and a configuration that survives being written and read again.

#![no_main]

use std::path::Path;

use libfuzzer_sys::fuzz_target;
use weft_config::{Loaded, SettingsShown, parse_yaml, to_yaml};

fuzz_target!(|bytes: &[u8]| {
    let read = |bytes: &[u8]| parse_yaml(Path::new("weftsm.yaml"), bytes);
    let write = |loaded: &Loaded| to_yaml(&loaded.settings, &loaded.policy, &[], SettingsShown::ToReadBack);
    let messages = read(bytes).map_or_else(
        |error| vec![error.to_string()],
        |loaded| {
            let copy = read(write(&loaded).as_bytes()).unwrap();
            assert_eq!((write(&copy), &copy.policy), (write(&loaded), &loaded.policy));
            loaded.notices
        },
    );
    assert!(!messages.concat().contains(char::is_control), "{messages:?}");
});

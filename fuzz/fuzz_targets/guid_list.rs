//! A file of root GUIDs gives an error on one line, or GUIDs that read back as we print them.

#![no_main]

use libfuzzer_sys::fuzz_target;
use weft_routing::parse_guid_list;

fuzz_target!(|bytes: &[u8]| {
    match parse_guid_list(bytes) {
        Ok(guids) => {
            let written: String = guids.iter().map(|guid| format!("{guid}\n")).collect();
            assert_eq!(parse_guid_list(written.as_bytes()), Ok(guids));
        }
        Err(error) => assert!(!error.to_string().contains(char::is_control)),
    }
});

//! A topology file gives an error on one line, or a topology that survives being written and read again.

#![no_main]

use libfuzzer_sys::fuzz_target;
use weft_fabric::ibnetdiscover::{parse, write};

fuzz_target!(|bytes: &[u8]| {
    match parse(bytes) {
        Ok(parsed) => {
            let written = write(&parsed.topology);
            let copy = parse(written.as_bytes()).unwrap_or_else(|error| panic!("{error}\n{written}")).topology;
            assert_eq!(copy.node_count(), parsed.topology.node_count());
            assert_eq!(copy.links().count(), parsed.topology.links().count());
            assert_eq!(write(&copy), written);
        }
        Err(error) => assert!(!error.to_string().contains(char::is_control)),
    }
});

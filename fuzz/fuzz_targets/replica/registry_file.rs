//! Any `weftsm-registry` file is refused, or gives a registry that an SA can serve.
//!
//! The input is tried as a file, and as damage to a valid batch under a right checksum.

#![no_main]

mod master;

use std::sync::LazyLock;

use libfuzzer_sys::fuzz_target;
use weft_config::Settings;
use weft_mad::{Lid, Moment};
use weft_sa::SubnetAdmin;
use weft_state::registry_log::{Batch, HEADING};
use weft_state::store::registry_file::restore;
use weft_subnet::Predecessor;

const UNIX_TIME: u32 = 0x6000_0000;

static BATCH: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let update = master::with_registrations().registry_since(None, Moment::START).unwrap();
    postcard::to_stdvec(&Batch { written: UNIX_TIME, master: update.master, changes: update.changes }).unwrap()
});

fn restart(file: &[u8]) -> bool {
    let sa = SubnetAdmin::new(&Settings::default());
    let is_restored = restore(file, &sa, UNIX_TIME, Moment::START).is_ok();
    assert_eq!(sa.has_registry(), is_restored);
    master::serve(&sa, Predecessor::At(Lid(2)), master::snapshot(master::Presence::Rebooted));
    is_restored
}

fuzz_target!(|bytes: &[u8]| {
    restart(bytes);
    if let Ok(batch) = postcard::from_bytes::<Batch>(&master::damaged(&BATCH, bytes)) {
        let is_restored = restart(&[HEADING, &batch.encode()].concat());
        assert!(is_restored || !bytes.is_empty());
    }
});

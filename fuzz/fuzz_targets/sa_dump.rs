//! Damage in `opensm-sa.dump` loses only the damaged lines, the rest is written back undamaged, and any dump restores.

#![no_main]

#[path = "sa_requests/fabric.rs"]
#[allow(dead_code, reason = "no request is sent here")]
mod fabric;

use std::sync::LazyLock;

use fabric::{Fabric, Presence};
use libfuzzer_sys::fuzz_target;
use weft_config::Settings;
use weft_mad::Moment;
use weft_sa::{Dump, DumpErrors, SubnetAdmin};
use weft_subnet::SaLink;

const UNIX_TIME: u32 = 0x6000_0000;

static FABRIC: LazyLock<Fabric> = LazyLock::new(Fabric::new);

fn assert_round_trip(dump: &Dump) {
    let mut text = Vec::new();
    dump.write(&mut text, UNIX_TIME).unwrap();
    assert!(!String::from_utf8(text.clone()).unwrap().chars().any(|it| it.is_control() && it != '\n'));
    assert_eq!(Dump::parse(&text, UNIX_TIME), (dump.clone(), DumpErrors::default()));
}

fuzz_target!(|bytes: &[u8]| {
    let (dump, _) = Dump::parse(bytes, UNIX_TIME);
    assert_round_trip(&dump);

    let sa = SubnetAdmin::new(&Settings { sa_db_dump: true, ..Settings::default() });
    let mut hosts = [Presence::Active; Fabric::HOSTS];
    hosts[Fabric::HOSTS - 2..].copy_from_slice(&[Presence::Rebooted, Presence::Absent]);
    sa.restore(dump, Moment::START);
    sa.update(FABRIC.snapshot(&hosts).into());
    _ = sa.take_changes();
    _ = sa.tick(Moment::START);
    assert_round_trip(&sa.take_dump(Moment::START).unwrap());
});

//! `weftsm-registry.GUID`, as a restart reads it. `registry-1.bin` is what the first release with that file stored.

use weft_state::registry_log::{Batch, HEADING};
use weft_state::store::registry_file::restore;

use super::registry::register;
use crate::harness::sa::SaWorld;
use crate::harness::sa::layout::*;
use crate::harness::sa::messages::*;
use crate::harness::{SECOND, with_priority};

const WRITTEN: u32 = 1_800_000_000;
const VERSION_1: &[u8] = include_bytes!("registry-1.bin");

/// A subnet with every kind of record, and its file: the whole registry, and then a batch of changes.
fn registered() -> (SaWorld, Vec<u8>) {
    let mut world = SaWorld::running_with(with_priority(9));
    let mut file = HEADING.to_vec();
    let mut cursor = None;
    let steps: [fn(&mut SaWorld); 2] = [register, |world| {
        world.query_record("H9", leave(test_mgid(0), world.gid("H9"), 1));
        world.query_record("H1", register_service(7, world.gid("H1")).with(service::LEASE, 100));
        world.with_port("H20", 1, weft_sim::Simulator::unplug);
        world.settle();
    }];
    for step in steps {
        step(&mut world);
        let update = world.sms[0].runtime.sa.registry_since(cursor, world.now()).unwrap();
        cursor = Some(update.cursor);
        file.extend(Batch { written: WRITTEN, master: update.master, changes: update.changes }.encode());
    }
    (world, file)
}

fn restart(world: &mut SaWorld, file: &[u8], seconds: u32) -> Result<(), String> {
    world.sms[0].kill();
    world.restart(0);
    let outcome = restore(file, &world.sms[0].runtime.sa, WRITTEN + seconds, world.now());
    world.expect_up(SECOND, &[]);
    outcome
}

#[test]
fn version_1_opens_whole() {
    let (mut world, file) = registered();
    let mut before = world.registrations();
    // As from an SA dump, the service of a port that is absent is not restored.
    before[1].retain(|record| record.get(service::GID) != world.gid("H20"));
    assert_eq!(restart(&mut world, VERSION_1, 0), Ok(()));
    assert_eq!((world.registrations(), &file[..]), (before, VERSION_1));
}

#[test]
fn leases_run_down_while_no_sm_runs_and_an_old_file_is_not_used() {
    let (mut world, file) = registered();
    let mut services_after = |seconds| {
        let outcome = restart(&mut world, &file, seconds);
        (outcome, world.query_table("H1", get_table(SERVICE).trusted()).len())
    };
    assert_eq!(services_after(90), (Ok(()), 3));
    assert_eq!(services_after(101), (Ok(()), 2));
    assert_eq!(services_after(3601), (Err("it is more than an hour old".to_owned()), 0));
}

#[test]
fn a_file_with_any_byte_changed_is_refused_and_one_that_is_cut_short_loses_its_last_batch() {
    let records = |file: &[u8]| {
        let sa = weft_sa::SubnetAdmin::new(&with_priority(0));
        let outcome = restore(file, &sa, WRITTEN, weft_mad::Moment::START);
        assert_eq!(outcome.is_ok(), sa.has_registry());
        sa.registry_since(None, weft_mad::Moment::START).map(|update| update.changes)
    };
    let [first, last] = [&VERSION_1[..VERSION_1.len() - 1], VERSION_1].map(records);
    assert!(first.is_some() && first != last);
    for at in 0..VERSION_1.len() {
        let mut changed = VERSION_1.to_vec();
        changed[at] ^= 0x10;
        assert_eq!(records(&changed), None, "{at}");
        assert!([&None, &first].contains(&&records(&VERSION_1[..at])), "{at}");
    }
}

//! When traps are raised, repeated and repressed.
use std::time::Duration;

use weft_mad::*;
use weft_sim::Faults;

use crate::harness::*;

const SECOND: Duration = Duration::from_secs(1);

fn notices(harness: &mut Harness) -> Vec<Notice> {
    harness.wait(SHORT_WAIT).iter().map(|incoming| received(incoming).1.attribute()).collect()
}

#[test]
fn a_link_trap_repeats_until_it_is_repressed_with_the_right_key() {
    let mut harness = Harness::tree_up();
    harness.change_port(&[1], 0, |info| info.set_m_key(Key(7)));
    harness.sim.unplug(harness.port("H1", 1));
    let repeats = harness.wait(2 * SECOND + SHORT_WAIT);
    assert_eq!(repeats.len(), 3);
    let (from, trap) = received(&repeats[0]);
    let notice: Notice = trap.attribute();
    assert_eq!((notice.trap_number(), notice.switch_lid()), (TrapNumber::LinkStateChange, harness.info("S0", 0).lid()));

    harness.send(&response(from, &trap.repress(Key::NONE))).unwrap();
    let (_, complaint) = received(&harness.wait(SHORT_WAIT)[0]);
    assert_eq!(complaint.attribute::<Notice>().trap_number(), TrapNumber::BadMKey);
    assert_eq!(harness.sim.counters().traps_repressed, 0);

    for smp in [trap, complaint] {
        harness.send(&response(from, &smp.repress(Key(7)))).unwrap();
    }
    assert_eq!(harness.wait(10 * SECOND), []);
    let counters = harness.sim.counters();
    assert_eq!((counters.traps_raised, counters.traps_repressed, harness.sim.next_event_at()), (2, 2, None));
}

#[test]
fn trap_144_tells_a_new_description_from_a_new_sm() {
    let mut harness = Harness::tree_up();
    harness.sim.set_description(harness.node("H5"), NodeDescription::new("renamed"));
    let [renamed] = notices(&mut harness)[..] else { panic!("not one trap") };
    assert_eq!(
        (renamed.trap_number(), renamed.port_lid()),
        (TrapNumber::LocalChange, harness.info("renamed", 1).lid())
    );
    assert_eq!((renamed.has_local_changes(), renamed.local_changes()), (true, LocalChanges::NODE_DESCRIPTION));

    harness.sim.set_is_sm(harness.port("H6", 1), true).unwrap();
    let [claimed] = notices(&mut harness)[..] else { panic!("not one trap") };
    assert!(claimed.capabilities().contains(CapabilityMask::IS_SM) && !claimed.has_local_changes());
}

#[test]
fn a_trap_needs_an_sm_and_waits_for_a_route() {
    let mut harness = Harness::tree();
    harness.sim.reboot(harness.node("H1"));
    assert_eq!((harness.sim.counters().traps_raised, harness.sim.next_event_at()), (0, None));

    harness.bring_up();
    let own = harness.info("H0", 1).lid();
    harness.set_lft_entry(&[1], own, PortNum::NONE);
    harness.sim.power_off(harness.node("H7"));
    assert_eq!(harness.wait(SHORT_WAIT), []);
    harness.set_lft_entry(&[1], own, PortNum(1));
    assert_eq!(harness.wait(SECOND).len(), 1);
    harness.sim.power_off(harness.node("S3"));
    let gone = harness.info("S4", 0).lid();
    assert!(harness.wait(SECOND).iter().all(|incoming| received(incoming).0.lid >= gone), "only the spines report");
}

#[test]
fn a_lost_trap_is_not_repeated() {
    let mut harness = Harness::tree_up();
    harness.sim.set_faults(Faults { trap_loss: 1.0, ..Faults::default() });
    harness.sim.reboot(harness.node("H1"));
    assert_eq!((harness.sim.counters().traps_raised, harness.sim.next_event_at()), (2, None));
}

#[test]
fn a_node_holds_a_bounded_number_of_traps() {
    let mut harness = Harness::tree_up();
    for _ in 0..200 {
        harness.sim.reboot(harness.node("H1"));
    }
    assert_eq!((harness.sim.counters().traps_raised, notices(&mut harness).len()), (400, 256));
}

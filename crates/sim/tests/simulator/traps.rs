use std::time::Duration;

use weft_mad::*;
use weft_sim::Faults;

use crate::bench::*;

const SECOND: Duration = Duration::from_secs(1);

fn notices(bench: &mut Bench) -> Vec<Notice> {
    bench.wait(A_MOMENT).iter().map(|incoming| received(incoming).1.attribute()).collect()
}

#[test]
fn a_link_trap_repeats_until_it_is_repressed_with_the_right_key() {
    let mut bench = Bench::tree_up();
    bench.change_port(&[1], 0, |info| info.set_m_key(Key(7)));
    bench.sim.unplug(bench.port("H1", 1));
    let repeats = bench.wait(2 * SECOND + A_MOMENT);
    assert_eq!(repeats.len(), 3);
    let (from, trap) = received(&repeats[0]);
    let notice: Notice = trap.attribute();
    assert_eq!((notice.trap_number(), notice.switch_lid()), (TrapNumber::LinkStateChange, bench.info("S0", 0).lid()));

    bench.send(&response(from, &trap.repress(Key::NONE))).unwrap();
    let (_, complaint) = received(&bench.wait(A_MOMENT)[0]);
    assert_eq!(complaint.attribute::<Notice>().trap_number(), TrapNumber::BadMKey);
    assert_eq!(bench.sim.counters().traps_repressed, 0);

    for smp in [trap, complaint] {
        bench.send(&response(from, &smp.repress(Key(7)))).unwrap();
    }
    assert_eq!(bench.wait(10 * SECOND), []);
    let counters = bench.sim.counters();
    assert_eq!((counters.traps_raised, counters.traps_repressed, bench.sim.next_event_at()), (2, 2, None));
}

#[test]
fn trap_144_tells_a_new_description_from_a_new_manager() {
    let mut bench = Bench::tree_up();
    bench.sim.set_description(bench.node("H5"), NodeDescription::new("renamed"));
    let [renamed] = notices(&mut bench)[..] else { panic!("not one trap") };
    assert_eq!((renamed.trap_number(), renamed.port_lid()), (TrapNumber::LocalChange, bench.info("renamed", 1).lid()));
    assert_eq!((renamed.has_local_changes(), renamed.local_changes()), (true, LocalChanges::NODE_DESCRIPTION));

    bench.sim.set_is_sm(bench.port("H6", 1), true).unwrap();
    let [claimed] = notices(&mut bench)[..] else { panic!("not one trap") };
    assert!(claimed.capabilities().contains(CapabilityMask::IS_SM) && !claimed.has_local_changes());
}

#[test]
fn a_trap_needs_a_manager_and_waits_for_a_route() {
    let mut bench = Bench::tree();
    bench.sim.reboot(bench.node("H1"));
    assert_eq!((bench.sim.counters().traps_raised, bench.sim.next_event_at()), (0, None));

    bench.bring_up();
    let own = bench.info("H0", 1).lid();
    bench.set_entry(&[1], own, PortNum::NONE);
    bench.sim.power_off(bench.node("H7"));
    assert_eq!(bench.wait(A_MOMENT), []);
    bench.set_entry(&[1], own, PortNum(1));
    assert_eq!(bench.wait(SECOND).len(), 1);
    bench.sim.power_off(bench.node("S3"));
    let gone = bench.info("S4", 0).lid();
    assert!(bench.wait(SECOND).iter().all(|incoming| received(incoming).0.lid >= gone), "only the spines report");
}

#[test]
fn a_lost_trap_is_not_repeated() {
    let mut bench = Bench::tree_up();
    bench.sim.set_faults(Faults { trap_loss: 1.0, ..Faults::default() });
    bench.sim.reboot(bench.node("H1"));
    assert_eq!((bench.sim.counters().traps_raised, bench.sim.next_event_at()), (2, None));
}

#[test]
fn a_node_holds_a_bounded_number_of_traps() {
    let mut bench = Bench::tree_up();
    for _ in 0..200 {
        bench.sim.reboot(bench.node("H1"));
    }
    assert_eq!((bench.sim.counters().traps_raised, notices(&mut bench).len()), (400, 256));
}

//! When a port's counters begin and cease to count as a fault.

use weft_mad::pm::Counter::{self, *};
use weft_mad::{LinkRate, LinkSpeed, LinkWidth};
use weft_perfmgr::Symptom;

use super::PerfMgrWorld;
use crate::harness::SECOND;

/// One reading each 10 minutes, so that a rise counts in six readings.
const SLOW_READINGS: &str = "perfmgr_sweep_time_s 600;sweep_interval 0";

impl PerfMgrWorld {
    fn after_first_reading(lines: &str) -> Self {
        let mut world = Self::new(&format!("{SLOW_READINGS};{lines}"));
        world.run_round();
        world
    }

    /// Counts events at S1:2, and waits for the next reading. Returns that port's excesses, and the onsets.
    fn read_after(&mut self, counter: Counter, events: u64) -> (Vec<(Counter, u64, u64)>, Vec<Symptom>) {
        self.add_events("S1", 2, counter, events);
        assert!(self.run_until_round_ends(610 * SECOND));
        let report = self.perfmgr.report();
        let excesses = report.health.get(&self.key("S1", 2)).into_iter().flat_map(|health| &health.excesses);
        (excesses.map(|it| (it.counter, it.value, it.limit)).collect(), report.onsets.iter().map(|it| it.0).collect())
    }
}

#[test]
fn each_counter_is_a_fault_just_above_its_limit() {
    for (lines, counter, limit, symptom) in [
        ("", SymbolErrorCounter, 72, Symptom::LinkErrors),
        ("", PortRcvErrors, 72, Symptom::LinkErrors),
        ("perfmgr_max_ber 1e-12", SymbolErrorCounter, 720, Symptom::LinkErrors),
        ("perfmgr_max_ber 1e-18", SymbolErrorCounter, 5, Symptom::LinkErrors),
        ("", LinkErrorRecoveryCounter, 2, Symptom::LinkErrors),
        ("", LinkDownedCounter, 10, Symptom::LinkErrors),
        ("", PortXmitDiscards, 100, Symptom::Discards),
        ("perfmgr_max_discards 7", PortXmitDiscards, 7, Symptom::Discards),
    ] {
        let mut world = PerfMgrWorld::after_first_reading(lines);
        assert_eq!(world.read_after(counter, limit), (vec![], vec![]), "{counter}");
        assert_eq!(world.read_after(counter, 1), (vec![(counter, limit + 1, limit)], vec![symptom]));
    }
}

#[test]
fn a_slower_link_may_have_fewer_errors() {
    let mut world = PerfMgrWorld::new(SLOW_READINGS);
    let rate = LinkRate { width: LinkWidth::X4, speed: LinkSpeed::Edr };
    world.with_port("S1", 2, |fabric, port| fabric.set_link_rate(port, rate));
    world.run_round();
    assert_eq!(world.read_after(SymbolErrorCounter, 37).0, [(SymbolErrorCounter, 37, 36)]);
}

#[test]
fn a_burst_counts_for_an_hour_and_has_one_onset() {
    let mut world = PerfMgrWorld::after_first_reading("");
    let readings = [600, 0, 0, 0, 0, 0, 0, 0].map(|events| world.read_after(SymbolErrorCounter, events));
    assert_eq!(readings.each_ref().map(|it| it.1.len()), [1, 0, 0, 0, 0, 0, 0, 0]);
    assert!(readings[..6].iter().all(|it| it.0.len() == 1) && readings[7].0.is_empty(), "{readings:?}");
}

#[test]
fn a_fault_ends_only_at_half_of_its_limit() {
    let mut world = PerfMgrWorld::after_first_reading("");
    let mut is_fault_at = |rate| [rate; 8].map(|events| !world.read_after(SymbolErrorCounter, events).0.is_empty())[7];
    assert_eq!([8, 20, 8, 4, 8].map(&mut is_fault_at), [false, true, true, false, false]);
}

#[test]
fn a_link_that_goes_down_keeps_its_errors_and_is_excused_new_ones_twice_an_hour() {
    let mut world = PerfMgrWorld::after_first_reading("");
    assert_eq!(world.read_after(SymbolErrorCounter, 600).0, [(SymbolErrorCounter, 600, 72)]);
    for counted in [600, 600, 1500] {
        world.add_events("H5", 1, LinkDownedCounter, 1);
        assert_eq!(world.read_after(SymbolErrorCounter, 900).0, [(SymbolErrorCounter, counted, 72)]);
    }
}

#[test]
fn congestion_is_the_share_of_the_time_that_a_port_waits() {
    let mut world = PerfMgrWorld::new("perfmgr_sweep_time_s 1;sweep_interval 0");
    world.run_round();
    // A tick is the time of 8 bytes, at 200 Gb/s.
    let ticks_per_percent = 200_000_000_000 / 64 / 100;
    let shares = [19, 40, 11, 9].map(|percent| world.read_after(PortXmitWait, percent * ticks_per_percent).0);
    assert_eq!(shares, [vec![], vec![(PortXmitWait, 40, 20)], vec![(PortXmitWait, 11, 20)], vec![]]);
}

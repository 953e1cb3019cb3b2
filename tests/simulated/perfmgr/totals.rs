//! Counter totals through saturation, clears, reboots and replacements.

use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64Mcg;
use weft_mad::pm::Counter::{self, *};
use weft_mad::pm::{PmCapabilities, PmCapabilities2};
use weft_perfmgr::PmaFault;
use weft_sim::{Faults, PmaConfig};

use super::PerfMgrWorld;
use crate::harness::SECOND;

fn pma(capabilities: PmCapabilities, capabilities2: PmCapabilities2) -> PmaConfig {
    PmaConfig { capabilities, capabilities2, ..PmaConfig::default() }
}

fn narrow_pma() -> PmaConfig {
    pma(PmCapabilities::empty(), PmCapabilities2::empty())
}

fn wide_pma() -> PmaConfig {
    pma(PmaConfig::default().capabilities, PmCapabilities2::ADDITIONAL_EXTENDED)
}

#[test]
fn each_kind_of_pma_gives_the_counters_that_it_has_in_the_fewest_mads() {
    let no_ietf = pma(PmCapabilities::EXTENDED_WIDTH_NO_IETF, PmCapabilities2::empty());
    let mut world = PerfMgrWorld::new("");
    let kinds = [("H1", narrow_pma(), 16, 2), ("H2", no_ietf, 16, 3), ("H3", PmaConfig::default(), 21, 3)];
    let kinds = [&kinds[..], &[("H4", wide_pma(), 21, 2)]].concat();
    for &(host, pma, ..) in &kinds {
        world.set_pma(host, pma);
        for counter in Counter::ALL {
            world.add_events(host, 1, counter, 1 + counter as u64 % 7);
        }
    }
    world.run_round();
    for (host, _, counters, mads) in kinds {
        let known: Vec<_> = Counter::ALL.into_iter().filter(|&it| world.tally(host, 1, it).is_known()).collect();
        assert_eq!((known.len(), world.sent_to(host, 1).len()), (counters, mads), "{host}");
        for counter in known {
            let tally = world.tally(host, 1, counter);
            assert_eq!((tally.total, tally.rise), (1 + counter as u64 % 7, 0), "{host} {counter}");
        }
    }
    assert_eq!((world.perfmgr_log.lines(), world.fabric().counters().pma_sets), (vec![], 0));
}

#[test]
fn a_steady_rate_never_saturates_a_counter_and_only_that_one_is_cleared() {
    let mut world = PerfMgrWorld::new("");
    world.set_pma("S3", narrow_pma());
    world.add_events("S3", 2, PortRcvErrors, 9);
    let rates = [(LocalLinkIntegrityErrors, 7), (SymbolErrorCounter, 30_000), (PortXmitData, 2_000_000_000)];
    for round in 1..=12 {
        for &(counter, rate) in &rates {
            world.add_events("S3", 2, counter, rate);
        }
        world.run_round();
        for (counter, rate) in rates {
            let tally = world.tally("S3", 2, counter);
            assert_eq!((tally.total, tally.is_saturated), (round * rate, false), "{counter}");
        }
    }
    assert_eq!(world.fabric().counters().pma_sets, 6);
    // The port still shows 9, so a clear and 9 more look like no change. Had perfmgr cleared it, they would be a rise.
    world.with_port("S3", 2, |fabric, port| fabric.clear_count(port, PortRcvErrors));
    world.add_events("S3", 2, PortRcvErrors, 9);
    world.run_round();
    assert_eq!(world.tally("S3", 2, PortRcvErrors).total, 9);
}

#[test]
fn a_saturated_counter_is_marked_for_one_round_and_counts_again() {
    let mut world = PerfMgrWorld::new("");
    world.run_round();
    for (events, total, is_saturated) in [(1000, 255, true), (0, 255, false), (3, 258, false)] {
        world.add_events("H5", 1, LinkErrorRecoveryCounter, events);
        world.run_round();
        let tally = world.tally("H5", 1, LinkErrorRecoveryCounter);
        assert_eq!((tally.total, tally.is_saturated), (total, is_saturated));
    }
}

#[test]
fn a_port_counters_field_that_has_an_extended_counter_is_not_cleared() {
    let mut world = PerfMgrWorld::new("");
    world.set_pma("H6", wide_pma());
    world.run_round();
    world.add_events("H5", 1, PortXmitData, 1 << 40);
    world.add_events("H6", 1, SymbolErrorCounter, 1 << 20);
    world.run_round();
    let rises = (world.tally("H5", 1, PortXmitData).rise, world.tally("H6", 1, SymbolErrorCounter).rise);
    assert_eq!((rises, world.fabric().counters().pma_sets), ((1 << 40, 1 << 20), 0));
}

#[test]
fn a_clear_by_another_a_wrap_and_a_reboot_each_start_the_count_again() {
    let mut world = PerfMgrWorld::new("");
    world.set_fault("H5", Some(weft_sim::PmaFault::Wraps));
    world.add_events("H5", 1, SymbolErrorCounter, 500);
    world.add_events("H5", 1, PortRcvErrors, 40);
    world.run_round();
    let totals = |world: &PerfMgrWorld| [SymbolErrorCounter, PortRcvErrors].map(|it| world.tally("H5", 1, it).total);

    world.with_port("H5", 1, |fabric, port| fabric.clear_count(port, SymbolErrorCounter));
    world.add_events("H5", 1, SymbolErrorCounter, 70);
    world.run_round();
    assert_eq!(totals(&world), [570, 40]);

    world.add_events("H5", 1, SymbolErrorCounter, 0x1_0000 - 10);
    world.run_round();
    assert_eq!(totals(&world), [630, 40]);

    world.with_node("H5", |fabric, node| fabric.reboot(node));
    world.add_events("H5", 1, PortRcvErrors, 2);
    world.expect_up(SECOND, &[]);
    let report = world.run_round();
    assert_eq!((totals(&world), world.tally("S1", 2, LinkDownedCounter).rise), ([630, 42], 1));
    assert_eq!(report.ports[&world.key("S1", 2)].risen(Counter::is_link_error).count(), 0);
}

#[test]
fn a_pma_that_keeps_its_counts_has_them_counted_once() {
    let mut world = PerfMgrWorld::new("");
    world.set_fault("H5", Some(weft_sim::PmaFault::KeepsCounts));
    world.add_events("H5", 1, SymbolErrorCounter, 40_000);
    world.run_round();
    world.run_round();
    let report = world.run_round();
    assert_eq!(world.tally("H5", 1, SymbolErrorCounter).total, 40_000);
    assert_eq!((report.pma_faults[&world.key("H5", 1)], world.perfmgr_log.count("ERR")), (PmaFault::DoesNotClear, 1));
}

#[test]
fn new_firmware_with_wide_counters_shows_no_rise() {
    let mut world = PerfMgrWorld::new("");
    world.set_pma("H5", narrow_pma());
    world.add_events("H5", 1, SymbolErrorCounter, 40_000);
    world.run_round();
    world.set_pma("H5", wide_pma());
    world.run_round();
    world.add_events("H5", 1, SymbolErrorCounter, 1);
    world.run_round();
    assert_eq!(world.tally("H5", 1, SymbolErrorCounter).total, 40_001);
}

#[test]
fn a_node_that_takes_anothers_cable_has_its_own_totals() {
    for (lines, is_kept) in [("", false), ("perfmgr_rm_nodes FALSE", true)] {
        let mut world = PerfMgrWorld::new(lines);
        world.add_events("H5", 1, PortRcvErrors, 7);
        world.add_events("H6", 1, PortRcvErrors, 90);
        world.run_round();
        let place = world.port("S1", 2);
        world.with_port("H6", 1, |fabric, port| fabric.connect(port, place));
        world.run_until_round_ends(SECOND);
        let report = world.run_round();
        let former = report.ports.get(&world.key("H5", 1)).map(|it| (it.counters[PortRcvErrors].total, it.round));
        assert_eq!((former, world.tally("H6", 1, PortRcvErrors).total), (is_kept.then_some((7, 1)), 90));
        assert_eq!((report.onsets.len(), report.pma_faults.len()), (0, 0));
    }
}

#[test]
fn under_loss_clears_and_reboots_a_total_only_grows_and_never_passes_the_truth() {
    const PLACES: [(&str, u8); 3] = [("H5", 1), ("S2", 6), ("S9", 1)];
    const COUNTERS: [Counter; 3] = [SymbolErrorCounter, ExcessiveBufferOverrunErrors, PortRcvData];
    for seed in 0..3 {
        let mut world = PerfMgrWorld::new("perfmgr_rm_nodes FALSE");
        let mut random = Pcg64Mcg::seed_from_u64(seed);
        world.set_pma("S2", narrow_pma());
        world.run_round();
        world.fabric().set_faults(Faults { loss: 0.15, duplication: 0.05, ..Faults::default() });
        let mut tracked: Vec<_> = PLACES.iter().flat_map(|&at| COUNTERS.map(|counter| (at, counter, 0, 0))).collect();
        for _ in 0..25 {
            for ((name, number), counter, truth, _) in &mut tracked {
                if random.random_bool(0.1) {
                    world.with_port(name, *number, |fabric, port| fabric.clear_count(port, *counter));
                }
                let events = *[0, 1, 9, 40_000, 3_000_000_000].choose(&mut random).unwrap();
                world.add_events(name, *number, *counter, events);
                *truth += events;
            }
            if random.random_bool(0.1) {
                world.with_node(PLACES.choose(&mut random).unwrap().0, |fabric, node| fabric.reboot(node));
            }
            world.run_round();
            for ((name, number), counter, truth, before) in &mut tracked {
                let total = world.tally(name, *number, *counter).total;
                assert!((*before..=*truth).contains(&total), "seed {seed}: {name} {counter} {before} {total} {truth}");
                *before = total;
            }
        }
        assert!(tracked.iter().all(|&(.., total)| total > 0), "seed {seed}: {tracked:?}");
    }
}

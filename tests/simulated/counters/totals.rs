//! Totals through saturation, clears, reboots and replacements.

use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64Mcg;
use weft_mad::pm::Counter::{self, *};
use weft_mad::pm::{PmCapabilities, PmCapabilities2};
use weft_perfmgr::Trouble;
use weft_sim::{AgentFault, Faults, PerformanceAgent};

use super::Bench;
use crate::world::SECOND;

fn agent(capabilities: PmCapabilities, capabilities2: PmCapabilities2) -> PerformanceAgent {
    PerformanceAgent { capabilities, capabilities2, ..PerformanceAgent::default() }
}

fn narrow() -> PerformanceAgent {
    agent(PmCapabilities::empty(), PmCapabilities2::empty())
}

fn all_wide() -> PerformanceAgent {
    agent(PerformanceAgent::default().capabilities, PmCapabilities2::ADDITIONAL_EXTENDED)
}

#[test]
fn each_kind_of_agent_gives_the_counters_that_it_has_in_the_fewest_mads() {
    let no_ietf = agent(PmCapabilities::EXTENDED_WIDTH_NO_IETF, PmCapabilities2::empty());
    let mut bench = Bench::new("");
    let kinds = [("H1", narrow(), 16, 2), ("H2", no_ietf, 16, 3), ("H3", PerformanceAgent::default(), 21, 3)];
    let kinds = [&kinds[..], &[("H4", all_wide(), 21, 2)]].concat();
    for &(host, agent, ..) in &kinds {
        bench.set_agent(host, agent);
        Counter::ALL.into_iter().for_each(|counter| bench.count(host, 1, counter, 1 + counter as u64 % 7));
    }
    bench.read();
    for (host, _, counters, mads) in kinds {
        let known: Vec<_> = Counter::ALL.into_iter().filter(|&it| bench.tally(host, 1, it).is_known()).collect();
        assert_eq!((known.len(), bench.sent_to(host, 1).len()), (counters, mads), "{host}");
        for counter in known {
            let tally = bench.tally(host, 1, counter);
            assert_eq!((tally.total, tally.rise), (1 + counter as u64 % 7, 0), "{host} {counter}");
        }
    }
    assert_eq!((bench.told.lines(), bench.fabric().counters().pma_sets), (vec![], 0));
}

#[test]
fn a_steady_rate_never_saturates_a_counter_and_only_that_one_is_cleared() {
    let mut bench = Bench::new("");
    bench.set_agent("S3", narrow());
    bench.count("S3", 2, PortRcvErrors, 9);
    let rates = [(LocalLinkIntegrityErrors, 7), (SymbolErrorCounter, 30_000), (PortXmitData, 2_000_000_000)];
    for round in 1..=12 {
        rates.iter().for_each(|&(counter, rate)| bench.count("S3", 2, counter, rate));
        bench.read();
        for (counter, rate) in rates {
            let tally = bench.tally("S3", 2, counter);
            assert_eq!((tally.total, tally.is_saturated), (round * rate, false), "{counter}");
        }
    }
    assert_eq!(bench.fabric().counters().pma_sets, 6);
    // The port still shows its 9, so a clear and 9 more look like no change. After a clear of ours they would be a rise.
    bench.with_port("S3", 2, |fabric, port| fabric.clear_count(port, PortRcvErrors));
    bench.count("S3", 2, PortRcvErrors, 9);
    bench.read();
    assert_eq!(bench.tally("S3", 2, PortRcvErrors).total, 9);
}

#[test]
fn a_saturated_counter_is_marked_for_one_round_and_counts_again() {
    let mut bench = Bench::new("");
    bench.read();
    for (events, total, is_saturated) in [(1000, 255, true), (0, 255, false), (3, 258, false)] {
        bench.count("H5", 1, LinkErrorRecoveryCounter, events);
        bench.read();
        let tally = bench.tally("H5", 1, LinkErrorRecoveryCounter);
        assert_eq!((tally.total, tally.is_saturated), (total, is_saturated));
    }
}

#[test]
fn the_narrow_twin_of_a_wide_counter_is_left_alone() {
    let mut bench = Bench::new("");
    bench.set_agent("H6", all_wide());
    bench.read();
    bench.count("H5", 1, PortXmitData, 1 << 40);
    bench.count("H6", 1, SymbolErrorCounter, 1 << 20);
    bench.read();
    let rises = (bench.tally("H5", 1, PortXmitData).rise, bench.tally("H6", 1, SymbolErrorCounter).rise);
    assert_eq!((rises, bench.fabric().counters().pma_sets), ((1 << 40, 1 << 20), 0));
}

#[test]
fn a_clear_by_another_a_wrap_and_a_reboot_each_start_the_count_again() {
    let mut bench = Bench::new("");
    bench.set_fault("H5", Some(AgentFault::Wraps));
    bench.count("H5", 1, SymbolErrorCounter, 500);
    bench.count("H5", 1, PortRcvErrors, 40);
    bench.read();
    let totals = |bench: &Bench| [SymbolErrorCounter, PortRcvErrors].map(|it| bench.tally("H5", 1, it).total);

    bench.with_port("H5", 1, |fabric, port| fabric.clear_count(port, SymbolErrorCounter));
    bench.count("H5", 1, SymbolErrorCounter, 70);
    bench.read();
    assert_eq!(totals(&bench), [570, 40]);

    bench.count("H5", 1, SymbolErrorCounter, 0x1_0000 - 10);
    bench.read();
    assert_eq!(totals(&bench), [630, 40]);

    bench.with_node("H5", |fabric, node| fabric.reboot(node));
    bench.count("H5", 1, PortRcvErrors, 2);
    bench.expect_up(SECOND, &[]);
    let report = bench.read();
    assert_eq!((totals(&bench), bench.tally("S1", 2, LinkDownedCounter).rise), ([630, 42], 1));
    assert_eq!(report.ports[&bench.key("S1", 2)].risen(Counter::is_link_error).count(), 0);
}

#[test]
fn an_agent_that_keeps_its_counts_has_them_counted_once() {
    let mut bench = Bench::new("");
    bench.set_fault("H5", Some(AgentFault::KeepsCounts));
    bench.count("H5", 1, SymbolErrorCounter, 40_000);
    let report = (0..3).map(|_| bench.read()).last().unwrap();
    assert_eq!(bench.tally("H5", 1, SymbolErrorCounter).total, 40_000);
    assert_eq!((report.troubles[&bench.key("H5", 1)], bench.told.count("ERR")), (Trouble::KeepsCounts, 1));
}

#[test]
fn new_firmware_with_wide_counters_shows_no_rise() {
    let mut bench = Bench::new("");
    bench.set_agent("H5", narrow());
    bench.count("H5", 1, SymbolErrorCounter, 40_000);
    bench.read();
    bench.set_agent("H5", all_wide());
    bench.read();
    bench.count("H5", 1, SymbolErrorCounter, 1);
    bench.read();
    assert_eq!(bench.tally("H5", 1, SymbolErrorCounter).total, 40_001);
}

#[test]
fn a_node_that_takes_anothers_cable_has_its_own_totals() {
    for (lines, is_kept) in [("", false), ("perfmgr_rm_nodes FALSE", true)] {
        let mut bench = Bench::new(lines);
        bench.count("H5", 1, PortRcvErrors, 7);
        bench.count("H6", 1, PortRcvErrors, 90);
        bench.read();
        let place = bench.port("S1", 2);
        bench.with_port("H6", 1, |fabric, port| fabric.connect(port, place));
        bench.run(SECOND);
        let report = bench.read();
        let former = report.ports.get(&bench.key("H5", 1)).map(|it| (it.tallies[PortRcvErrors].total, it.round));
        assert_eq!((former, bench.tally("H6", 1, PortRcvErrors).total), (is_kept.then_some((7, 1)), 90));
        assert_eq!((report.onsets.len(), report.troubles.len()), (0, 0));
    }
}

#[test]
fn under_loss_clears_and_reboots_a_total_only_grows_and_never_passes_the_truth() {
    const PLACES: [(&str, u8); 3] = [("H5", 1), ("S2", 6), ("S9", 1)];
    const COUNTERS: [Counter; 3] = [SymbolErrorCounter, ExcessiveBufferOverrunErrors, PortRcvData];
    for seed in 0..3 {
        let (mut bench, mut random) = (Bench::new("perfmgr_rm_nodes FALSE"), Pcg64Mcg::seed_from_u64(seed));
        bench.set_agent("S2", narrow());
        bench.read();
        bench.fabric().set_faults(Faults { loss: 0.15, duplication: 0.05, ..Faults::default() });
        let mut books: Vec<_> = PLACES.iter().flat_map(|&at| COUNTERS.map(|counter| (at, counter, 0, 0))).collect();
        for _ in 0..25 {
            for ((name, number), counter, truth, _) in &mut books {
                if random.random_bool(0.1) {
                    bench.with_port(name, *number, |fabric, port| fabric.clear_count(port, *counter));
                }
                let events = *[0, 1, 9, 40_000, 3_000_000_000].choose(&mut random).unwrap();
                bench.count(name, *number, *counter, events);
                *truth += events;
            }
            if random.random_bool(0.1) {
                bench.with_node(PLACES.choose(&mut random).unwrap().0, |fabric, node| fabric.reboot(node));
            }
            bench.read();
            for ((name, number), counter, truth, before) in &mut books {
                let total = bench.tally(name, *number, *counter).total;
                assert!((*before..=*truth).contains(&total), "seed {seed}: {name} {counter} {before} {total} {truth}");
                *before = total;
            }
        }
        assert!(books.iter().all(|&(.., total)| total > 0), "seed {seed}: {books:?}");
    }
}

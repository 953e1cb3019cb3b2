//! The verifier finds what brute force finds, and what it shows is there.

use std::cell::RefCell;
use std::collections::BTreeMap;

use proptest::prelude::*;
use proptest::test_runner::{RngSeed, TestRunner};
use rand::Rng;
use weft_fabric::{Lfts, PortKey, SwitchId, shapes};
use weft_mad::{Lid, PortNum};
use weft_routing::multicast::SpanningTree;
use weft_routing::{Cycle, Engine, Flaw, Routes, Traffic, verify};

use crate::brute_force::{Egress, delivers, has_cycle, neighbour, trace, waits};
use crate::fabrics::Generator;
use crate::subnet::Subnet;

fn verdict(subnet: &Subnet, routes: &Routes) -> Result<(), Flaw> {
    verify(&subnet.graph, &subnet.destinations, routes)
}

fn flaw_message(subnet: &Subnet, tables: &Lfts) -> String {
    verdict(subnet, &Routes { tables: tables.clone(), ..Routes::default() }).unwrap_err().to_string()
}

fn egress_of(subnet: &Subnet, egress: &PortKey) -> Egress {
    (subnet.graph.find(egress.guid).unwrap(), egress.number)
}

/// Each egress port of the cycle, paired with the next.
fn steps(subnet: &Subnet, Cycle(egresses): &Cycle) -> Vec<(Egress, Egress)> {
    assert!(egresses.len() > 1);
    let egresses = egresses.iter().map(|egress| egress_of(subnet, egress));
    egresses.clone().zip(egresses.cycle().skip(1)).collect()
}

/// Returns the kind of the verdict.
fn assert_agreement(subnet: &Subnet, routes: &Routes) -> String {
    let graph = &subnet.graph;
    let tables = &routes.tables;
    let verdict = verdict(subnet, routes);
    assert_eq!(delivers(subnet, tables), verdict.as_ref().err().is_none_or(Flaw::is_credit_loop), "{verdict:?}");
    let least_traffic = || {
        let grades = [Traffic::Hcas, Traffic::Switches, Traffic::Multicast];
        grades.into_iter().find(|&traffic| has_cycle(waits(subnet, routes, traffic)))
    };
    let assert_misrouted = |(switch, port): Egress, lid| {
        let (_, owner) = subnet.lids().find(|&(it, _)| it == lid).unwrap();
        assert_eq!(tables.port(switch, lid), port);
        assert_ne!(trace(graph, tables, switch, lid).and_then(|mut it| it.pop()), Some((owner.switch, owner.egress)));
    };
    match verdict {
        Ok(()) => {
            assert_eq!(least_traffic(), None);
            "sound".into()
        }
        Err(Flaw::Hole { switch, lid }) => {
            assert_misrouted((graph.find(switch).unwrap(), PortNum::NONE), lid);
            "hole".into()
        }
        Err(Flaw::WrongEgress { egress, lid }) => {
            assert_misrouted(egress_of(subnet, &egress), lid);
            "wrong egress".into()
        }
        Err(Flaw::ForwardingLoop { lid, cycle }) => {
            for (egress, (next, _)) in steps(subnet, &cycle) {
                assert_eq!((tables.port(egress.0, lid), neighbour(graph, egress)), (egress.1, Some(next)));
            }
            "forwarding loop".into()
        }
        Err(Flaw::CreditLoop { vl, traffic, cycle }) => {
            assert_eq!(least_traffic(), Some(traffic));
            let waits = waits(subnet, routes, traffic);
            assert!(steps(subnet, &cycle).into_iter().all(|(egress, next)| waits.contains(&(vl, egress, next))));
            format!("{traffic:?}")
        }
    }
}

#[test]
fn the_verifier_agrees_with_brute_force_on_corrupted_tables() {
    let config =
        ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() };
    let kinds = RefCell::new(BTreeMap::<String, usize>::new());
    let outcome = TestRunner::new(config).run(&(any::<u64>(), 0..4), |(seed, corrupted)| {
        let mut generator = Generator::new(seed);
        let subnet = generator.subnet(9);
        let mut tables = generator.tables(&subnet);
        for _ in 0..corrupted {
            generator.corrupt(&subnet, &mut tables);
        }
        let has_hosts = Vec::from_iter(subnet.graph.switches().map(|_| generator.0.random()));
        let tree = SpanningTree::new(&subnet.graph, |_, _| true, &has_hosts, &SpanningTree::default());
        let routes = Routes { tables, tree, ..Routes::default() };
        *kinds.borrow_mut().entry(assert_agreement(&subnet, &routes)).or_default() += 1;
        Ok(())
    });
    outcome.unwrap();
    let kinds = kinds.into_inner();
    assert!(kinds.len() == 7 && kinds.values().all(|&count| count >= 5), "too few of some verdict: {kinds:?}");
}

#[test]
fn the_verifier_agrees_with_brute_force_on_each_vl() {
    let mut on_higher_vls = 0;
    let mut saved_by_vls = 0;
    for seed in 0..60 {
        let mut generator = Generator::new(seed);
        let subnet = Subnet::new(shapes::irregular(14, 1, seed), (seed % 2) as u8);
        let engine = if seed % 4 < 2 { Engine::Dfsssp } else { Engine::Lash };
        let mut routes = subnet.try_route(engine, &Lfts::default()).unwrap();
        assert_eq!(assert_agreement(&subnet, &routes), "sound");
        let on_one_vl = Routes { path_sls: Default::default(), ..routes.clone() };
        saved_by_vls += usize::from(verdict(&subnet, &on_one_vl).is_err());

        // Detours keep their SLs.
        for _ in 0..30 {
            let mut tables = routes.tables.clone();
            generator.corrupt(&subnet, &mut tables);
            let corrupted = Routes { tables, ..routes.clone() };
            match verdict(&subnet, &corrupted) {
                Ok(()) => routes = corrupted,
                Err(Flaw::CreditLoop { vl, .. }) => {
                    assert_agreement(&subnet, &corrupted);
                    on_higher_vls += usize::from(vl > 0);
                }
                Err(_) => {}
            }
        }
        assert_eq!(assert_agreement(&subnet, &routes), "sound");
    }
    assert!(on_higher_vls >= 3 && saved_by_vls >= 30, "{on_higher_vls} {saved_by_vls}");
}

/// Every packet goes the same way round. On each switch, port 1 has the host, 2 the next switch and 3 the previous.
fn one_way_ring(size: usize) -> (Subnet, Lfts) {
    let ring = Subnet::new(shapes::torus(&[size], 1), 0);
    let mut tables = Lfts::empty(&ring.graph, ring.top);
    for (lid, owner) in ring.lids() {
        for switch in ring.graph.switches() {
            tables.set_port(switch, lid, if switch == owner.switch { owner.egress } else { PortNum(2) });
        }
    }
    (ring, tables)
}

#[test]
fn a_flaw_names_its_switches_and_ports() {
    let (ring, tables) = one_way_ring(3);
    let with = |port| {
        let mut tables = tables.clone();
        tables.set_port(SwitchId(1), Lid(6), port);
        flaw_message(&ring, &tables)
    };
    assert_eq!(with(PortNum::NONE), "switch 0x0200000000010100 has no route to LID 6");
    assert_eq!(with(PortNum(1)), "switch 0x0200000000010100 sends LID 6 to port 1, which does not lead to it");
    assert_eq!(
        with(PortNum(3)),
        "packets for LID 6 loop through 0x0200000000010000 port 2 -> 0x0200000000010100 port 3"
    );
    assert_eq!(
        with(PortNum(2)),
        "routes between HCAs form a credit loop on VL 0 through \
         0x0200000000010000 port 2 -> 0x0200000000010100 port 2 -> 0x0200000000010200 port 2"
    );
}

#[test]
fn a_long_loop_is_cut_short() {
    let (ring, tables) = one_way_ring(50);
    assert!(flaw_message(&ring, &tables).ends_with("0x0200000000010700 port 2 and 42 more"));
}

#[test]
fn a_lid_without_a_port_may_go_anywhere_but_in_circles() {
    let mut pair = Subnet::new(shapes::torus(&[2], 1), 0);
    let mut tables = Generator::new(0).tables(&pair).reshaped(&pair.graph, Lid(70));
    pair.top = Lid(70);
    tables.set_port(SwitchId(0), Lid(70), PortNum(2));
    tables.set_port(SwitchId(1), Lid(70), PortNum(1));
    assert_eq!(verdict(&pair, &Routes { tables: tables.clone(), ..Routes::default() }), Ok(()));
    tables.set_port(SwitchId(1), Lid(70), PortNum(2));
    assert!(flaw_message(&pair, &tables).starts_with("packets for LID 70 loop"));
}

#[test]
fn tables_that_are_too_small_have_holes() {
    let (ring, tables) = one_way_ring(3);
    assert_eq!(flaw_message(&ring, &Lfts::default()), "switch 0x0200000000010000 has no route to LID 1");
    let too_small = tables.reshaped(&ring.graph, Lid(5));
    assert_eq!(flaw_message(&ring, &too_small), "switch 0x0200000000010000 has no route to LID 6");
}

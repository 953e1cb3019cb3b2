//! The routing verifier and `ibdmchk` give the same verdicts on LFTs that are dumped without an SM.

use std::collections::BTreeMap;
use std::fs::File;

use rand::seq::{IndexedRandom, IteratorRandom};
use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64Mcg;
use subnet::Subnet;
use weft_fabric::{Lfts, SwitchId, Topology, shapes};
use weft_mad::{PortNum, PortState};
use weft_routing::{Engine, Flaw, Routes, Traffic, dump, verify};

use crate::common::Sandbox;
use crate::common::tools::{CREDIT_LOOP, NO_CREDIT_LOOP, ibdmchk};

#[allow(dead_code)]
#[path = "../../../crates/routing/tests/engines/subnet.rs"]
mod subnet;

/// A verdict on the routes between HCAs, which are the routes that `ibdmchk` traces.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Verdict {
    Sound,
    CreditLoop,
    Undelivered,
}

fn active(mut topology: Topology) -> Subnet {
    for (port, _) in Vec::from_iter(topology.links()) {
        topology.port_mut(port).info.set_state(PortState::Active);
    }
    Subnet::new(topology, 0)
}

fn ibdmchk_verdict(Subnet { topology, .. }: &Subnet, tables: &Lfts) -> (Verdict, String) {
    let sandbox = Sandbox::new();
    let file = |name| File::create(sandbox.path(name)).unwrap();
    dump::subnet_list(topology, topology.end_ports().last().unwrap(), &mut file("opensm-subnet.lst")).unwrap();
    dump::unicast_fdbs(topology, tables, &mut file("opensm.fdbs")).unwrap();
    let report = ibdmchk(sandbox.root(), "");
    let phrases =
        [(Verdict::Undelivered, "missing paths"), (Verdict::CreditLoop, CREDIT_LOOP), (Verdict::Sound, NO_CREDIT_LOOP)];
    let phrase = phrases.into_iter().find(|(_, phrase)| report.contains(phrase));
    (phrase.unwrap_or_else(|| panic!("no verdict in {report}")).0, report)
}

#[track_caller]
fn agreed_verdict(subnet: &Subnet, tables: &Lfts) -> (Verdict, Option<Flaw>) {
    let routes = Routes { tables: tables.clone(), ..Routes::default() };
    let flaw = verify(&subnet.graph, &subnet.destinations, &routes).err();
    let ours = match &flaw {
        Some(Flaw::CreditLoop { traffic: Traffic::Hcas, .. }) => Verdict::CreditLoop,
        None | Some(Flaw::CreditLoop { .. }) => Verdict::Sound,
        Some(_) => Verdict::Undelivered,
    };
    let (theirs, report) = ibdmchk_verdict(subnet, tables);
    assert_eq!(ours, theirs, "{flaw:?}\n{report}");
    (ours, flaw)
}

#[test]
fn the_verifier_and_ibdmchk_agree_on_the_credit_loops_of_shortest_paths() {
    for (topology, of_minhop) in [
        (shapes::torus(&[3], 1), Verdict::Sound),
        (shapes::torus(&[5], 1), Verdict::CreditLoop),
        (shapes::torus(&[5, 5], 2), Verdict::CreditLoop),
        (shapes::dragonfly(4, 2, 1), Verdict::CreditLoop),
        (shapes::fat_tree3(4), Verdict::Sound),
    ] {
        let subnet = active(topology);
        assert_eq!(agreed_verdict(&subnet, &subnet.route(Engine::MinHop)).0, of_minhop);
        assert_eq!(agreed_verdict(&subnet, &subnet.route(Engine::UpDown)), (Verdict::Sound, None));
    }
}

#[test]
fn the_verifier_and_ibdmchk_agree_on_a_hole_a_wrong_egress_port_and_a_forwarding_loop() {
    let ring = active(shapes::torus(&[5], 1));
    let sound = ring.route(Engine::UpDown);
    let lid = ring.hosts().next().unwrap().lids.base();
    // H0 is on S0. On each switch, port 1 leads to its HCA, port 2 to the next switch and port 3 to the previous one.
    let flaw_with = |entries: &[(u16, u8)]| {
        let mut tables = sound.clone();
        for &(switch, port) in entries {
            tables.set_port(SwitchId(switch), lid, PortNum(port));
        }
        agreed_verdict(&ring, &tables).1
    };
    assert!(matches!(flaw_with(&[(2, 0xff)]), Some(Flaw::Hole { .. })));
    assert!(matches!(flaw_with(&[(2, 1)]), Some(Flaw::WrongEgress { .. })));
    assert!(matches!(flaw_with(&[(2, 2), (3, 3)]), Some(Flaw::ForwardingLoop { .. })));
}

/// Every switch has an HCA, so each LFT entry for an HCA's LID is on a route between HCAs.
#[test]
fn the_verifier_and_ibdmchk_agree_on_lfts_that_are_corrupted_at_random() {
    let mut verdicts = BTreeMap::<_, usize>::new();
    for seed in 0..80 {
        let subnet = active(shapes::irregular(10, 1, seed));
        let random = &mut Pcg64Mcg::seed_from_u64(seed);
        let mut tables = subnet.route(Engine::UpDown);
        for _ in 0..random.random_range(1..5) {
            let switch = subnet.graph.switches().choose(random).unwrap();
            let host = subnet.hosts().choose(random).unwrap();
            tables.set_port(switch, host.lids.base(), subnet.graph.isls(switch).choose(random).unwrap().port);
        }
        *verdicts.entry(agreed_verdict(&subnet, &tables).0).or_default() += 1;
    }
    assert!(verdicts.len() == 3 && verdicts.values().all(|&count| count >= 3), "{verdicts:?}");
}

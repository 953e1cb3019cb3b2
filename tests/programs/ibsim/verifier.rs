//! The verifier and `ibdmchk` give the same verdicts on tables that are dumped without a manager.

use std::collections::BTreeMap;
use std::fs::File;
use std::process::Command;

use rand::seq::{IndexedRandom, IteratorRandom};
use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64Mcg;
use subnet::Subnet;
use weft_fabric::{ForwardingTables, SwitchId, Topology, shapes};
use weft_mad::{PortNum, PortState};
use weft_routing::{Engine, Flaw, Routes, Traffic, dump, verify};

use crate::common::Process;

#[allow(dead_code)]
#[path = "../../crates/routing/tests/engines/subnet.rs"]
mod subnet;

/// Of the routes between adapters, which are those that `ibdmchk` traces.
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

fn ibdmchk(Subnet { topology, .. }: &Subnet, tables: &ForwardingTables) -> (Verdict, String) {
    let folder = tempfile::tempdir().unwrap();
    let file = |name| File::create(folder.path().join(name)).unwrap();
    dump::subnet_list(topology, topology.end_ports().last().unwrap(), &mut file("subnet")).unwrap();
    dump::unicast_fdbs(topology, tables, &mut file("fdbs")).unwrap();
    let mut ibdmchk = Command::new("ibdmchk");
    ibdmchk.args(["-s", "subnet", "-f", "fdbs", "-m", "/dev/null"]).current_dir(&folder);
    // It crashes after any verdict, so its status says nothing.
    let report = Process::start(&mut ibdmchk).finish().stdout;
    let signs = [
        (Verdict::Undelivered, "missing paths"),
        (Verdict::CreditLoop, "-E- credit loops in routing"),
        (Verdict::Sound, "-I- no credit loops found"),
    ];
    let sign = signs.into_iter().find(|(_, sign)| report.contains(sign));
    (sign.unwrap_or_else(|| panic!("no verdict in {report}")).0, report)
}

#[track_caller]
fn agreed(subnet: &Subnet, tables: &ForwardingTables) -> (Verdict, Option<Flaw>) {
    let routes = Routes { tables: tables.clone(), ..Routes::default() };
    let flaw = verify(&subnet.problem(&Routes::default()), &routes).err();
    let ours = match &flaw {
        Some(Flaw::CreditLoop { traffic: Traffic::Adapters, .. }) => Verdict::CreditLoop,
        None | Some(Flaw::CreditLoop { .. }) => Verdict::Sound,
        Some(_) => Verdict::Undelivered,
    };
    let (theirs, report) = ibdmchk(subnet, tables);
    assert_eq!(ours, theirs, "{flaw:?}\n{report}");
    (ours, flaw)
}

#[test]
fn they_agree_on_the_credit_loops_of_shortest_paths() {
    for (topology, of_minhop) in [
        (shapes::torus(&[3], 1), Verdict::Sound),
        (shapes::torus(&[5], 1), Verdict::CreditLoop),
        (shapes::torus(&[5, 5], 2), Verdict::CreditLoop),
        (shapes::dragonfly(4, 2, 1), Verdict::CreditLoop),
        (shapes::fat_tree3(4), Verdict::Sound),
    ] {
        let subnet = active(topology);
        assert_eq!(agreed(&subnet, &subnet.route(Engine::MinHop)).0, of_minhop);
        assert_eq!(agreed(&subnet, &subnet.route(Engine::UpDown)), (Verdict::Sound, None));
    }
}

#[test]
fn they_agree_on_a_hole_a_wrong_exit_and_a_forwarding_loop() {
    let ring = active(shapes::torus(&[5], 1));
    let (sound, lid) = (ring.route(Engine::UpDown), ring.hosts().next().unwrap().lids.base());
    // H0 is on S0. Port 1 has a switch's host, port 2 the next switch and port 3 the previous.
    let flaw_with = |entries: &[(u16, u8)]| {
        let mut tables = sound.clone();
        entries.iter().for_each(|&(switch, port)| tables.set_port(SwitchId(switch), lid, PortNum(port)));
        agreed(&ring, &tables).1
    };
    assert!(matches!(flaw_with(&[(2, 0xff)]), Some(Flaw::Hole { .. })));
    assert!(matches!(flaw_with(&[(2, 1)]), Some(Flaw::WrongExit { .. })));
    assert!(matches!(flaw_with(&[(2, 2), (3, 3)]), Some(Flaw::ForwardingLoop { .. })));
}

/// Every switch has a host, so each entry for a host's LID is on a route between adapters.
#[test]
fn they_agree_on_tables_that_are_spoiled_at_random() {
    let mut verdicts = BTreeMap::<_, usize>::new();
    for seed in 0..80 {
        let (subnet, random) = (active(shapes::irregular(10, 1, seed)), &mut Pcg64Mcg::seed_from_u64(seed));
        let mut tables = subnet.route(Engine::UpDown);
        for _ in 0..random.random_range(1..5) {
            let (switch, host) =
                (subnet.graph.switches().choose(random).unwrap(), subnet.hosts().choose(random).unwrap());
            tables.set_port(switch, host.lids.base(), subnet.graph.trunks(switch).choose(random).unwrap().port);
        }
        *verdicts.entry(agreed(&subnet, &tables).0).or_default() += 1;
    }
    assert!(verdicts.len() == 3 && verdicts.values().all(|&count| count >= 3), "{verdicts:?}");
}

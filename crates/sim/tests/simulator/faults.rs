//! Injected loss, delay and duplication, misbehaving nodes, and the tap.

use weft_fabric::shapes;
use weft_mad::transport::{Incoming, QueuePair};
use weft_mad::*;
use weft_sim::{Behaviour, Counters, Faults, Simulator, Verdict};

use crate::harness::*;

/// Sends `count` Gets at once. Returns the TIDs of the replies in their order of arrival, and the counters.
fn burst(seed: u64, faults: Faults, exits: &[u8], count: u32) -> (Vec<u32>, Counters) {
    let mut sim = Simulator::new(shapes::fat_tree2(4), seed);
    let own = sim.find("H0").unwrap().port(PortNum(1));
    let descriptor = sim.open(own, QueuePair::Smi).unwrap();
    sim.set_faults(faults);
    let mut harness = Harness { sim, own, descriptor };
    for number in 0..count {
        let smp = Smp::directed(&path(exits), Method::Get, AttributeId::NodeInfo, 0, TransactionId(number.into()));
        harness.send(&request(&smp)).unwrap();
    }
    let records = harness.wait(TIMEOUT);
    assert_eq!(records.len(), count as usize, "each request ends exactly once");
    let replies = records.iter().filter(|record| matches!(record, Incoming::Mad { .. }));
    (replies.map(|reply| received(reply).1.header().transaction().sender_half()).collect(), harness.sim.counters())
}

#[test]
fn loss_applies_in_each_direction_but_not_at_hop_0() {
    let faults = Faults { loss: 0.5, ..Faults::default() };
    let (replies, counters) = burst(1, faults.clone(), &[1], 1000);
    assert!((450..550).contains(&counters.gets) && (200..300).contains(&replies.len()));
    assert_eq!(burst(1, faults, &[], 1000).0.len(), 1000);
}

#[test]
fn duplicates_are_handled_twice_and_delays_reorder() {
    let (replies, counters) = burst(1, Faults { duplication: 1.0, ..Faults::default() }, &[1], 50);
    assert_eq!((replies, counters.gets), ((0..50).collect(), 100));
    let (replies, _) = burst(1, Faults { delay: 0.5, max_delay: SHORT_WAIT, ..Faults::default() }, &[1], 50);
    assert!(replies.len() == 50 && !replies.is_sorted());
}

#[test]
fn a_burst_overflows_the_vl15_buffer() {
    let (replies, counters) = burst(1, Faults { vl15_buffer: Some(2), ..Faults::default() }, &[1], 5);
    assert_eq!((replies, counters.vl15_drops), (vec![0, 1], 3));
}

#[test]
fn a_seed_replays_its_run() {
    let faults = Faults { loss: 0.2, duplication: 0.2, delay: 0.2, max_delay: TIMEOUT, ..Faults::default() };
    let [first, again, other] = [5, 5, 6].map(|seed| burst(seed, faults.clone(), &[1, 3], 100));
    assert_eq!(first, again);
    assert_ne!(first, other);
}

#[test]
fn a_node_misbehaves_as_it_is_told() {
    let mut harness = Harness::tree();
    let switch = harness.node("S0");
    let answers = |harness: &mut Harness, behaviour| {
        harness.sim.set_behaviour(switch, behaviour);
        [(&[1][..], AttributeId::NodeInfo), (&[1], AttributeId::SwitchInfo), (&[1, 2], AttributeId::SwitchInfo)]
            .map(|(exits, attribute)| harness.ask(&get(exits, attribute, 0)).is_some())
    };
    assert_eq!(answers(&mut harness, Behaviour::Silent), [false; 3]);
    assert_eq!(answers(&mut harness, Behaviour::Ignores(AttributeId::SwitchInfo)), [true, false, true]);
    assert_eq!(answers(&mut harness, Behaviour::RefusesSets), [true; 3]);
    assert_eq!(harness.change_port(&[1], 1, |info| info.set_state(PortState::Armed)), Status::INVALID_FIELD);
    assert_eq!(harness.info("S0", 1).state(), PortState::Init);
    harness.sim.set_behaviour(switch, Behaviour::Garbles);
    assert_ne!(harness.read::<NodeInfo>(&[1], 0), harness.read(&[1], 0));
}

#[test]
fn an_impostor_reports_the_guids_of_its_victim() {
    let mut harness = Harness::tree();
    let guids = |harness: &mut Harness, exits: &[u8]| {
        let info: NodeInfo = harness.read(exits, 0);
        (info.node_guid(), info.port_guid())
    };
    let impostor = harness.node("H1");
    let honest = guids(&mut harness, &[1, 2]);
    harness.sim.impersonate(impostor, harness.node("H2"));
    assert_eq!(guids(&mut harness, &[1, 2]), guids(&mut harness, &[1, 3, 2, 1]));
    harness.sim.impersonate(impostor, impostor);
    assert_eq!(guids(&mut harness, &[1, 2]), honest);
}

#[test]
fn the_tap_decides_what_becomes_of_a_set() {
    for (verdict, answered, applied, keeps_lid) in [
        (Verdict::Deliver, true, true, true),
        (Verdict::DropRequest, false, false, true),
        (Verdict::DropResponse, false, true, true),
        (Verdict::RebootFirst, true, true, false),
    ] {
        let mut harness = Harness::tree_up();
        let ingress = harness.port("S4", 1);
        harness.sim.set_tap(move |delivery| {
            if delivery.at == ingress && delivery.smp.header().method() == Method::Set {
                verdict
            } else {
                Verdict::Deliver
            }
        });
        assert_eq!(harness.ask(&set(&[1, 3], 0, &LftBlock::EMPTY)).is_some(), answered);
        assert_eq!(harness.read::<LftBlock>(&[1, 3], 0) == LftBlock::EMPTY, applied);
        assert_eq!(harness.info("S4", 0).lid().is_unicast(), keeps_lid);
    }
}

#[test]
fn recabling_frees_both_old_peers_and_restarts_the_link() {
    let mut harness = Harness::tree_up();
    harness.sim.connect(harness.port("H7", 1), harness.port("S0", 2));
    assert_eq!(harness.read::<NodeDescription>(&[1, 2], 0).to_string(), "H7");
    let states = [("H1", 1), ("S3", 2), ("H7", 1)].map(|(name, number)| harness.info(name, number).state());
    assert_eq!(states, [PortState::Down, PortState::Down, PortState::Init]);
}

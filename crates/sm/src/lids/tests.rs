//! Tests of LID assignment.

use std::collections::BTreeMap;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use weft_mad::{Guid, Lid, LidRange, Lmc};

use super::*;

impl LidManager {
    /// Assigns as if every other port had departed.
    fn assign_only(&mut self, requests: &[LidRequest], limit: Lid) -> LidChanges {
        self.assign(requests, &Vec::from_iter(self.assigned.keys().copied()), limit)
    }
}

fn idle(guid: u64, found: u16) -> LidRequest {
    LidRequest { guid: Guid(guid), lmc: Lmc(0), found: Lid(found), in_use: false }
}

fn active(guid: u64, found: u16) -> LidRequest {
    LidRequest { in_use: true, ..idle(guid, found) }
}

fn manager(file: &[(u64, u16)], precedence: Precedence) -> LidManager {
    let entries = file.iter().map(|&(guid, lid)| (Guid(guid), LidRange::new(Lid(lid), Lmc(0)).unwrap()));
    LidManager::new(LidCache(entries.collect()), precedence)
}

/// Returns the base LIDs, with 0 for none.
fn assign(manager: &mut LidManager, requests: &[LidRequest], limit: u16) -> Vec<u16> {
    manager.assign_only(requests, Lid(limit));
    requests.iter().map(|request| manager.lids_of(request.guid).map_or(0, |lids| lids.base().0)).collect()
}

#[test]
fn the_fabric_outranks_the_file_unless_told_otherwise() {
    let file = [(1, 10), (2, 11)];
    let ports = [active(1, 20), idle(2, 0), idle(3, 30)];
    assert_eq!(assign(&mut manager(&file, Precedence::Fabric), &ports, 99), [20, 11, 30]);
    assert_eq!(assign(&mut manager(&file, Precedence::File), &ports, 99), [10, 11, 30]);
    assert_eq!(assign(&mut manager(&file, Precedence::Neither), &ports, 99), [1, 2, 3]);
}

#[test]
fn a_conflict_moves_only_the_weaker_claim() {
    assert_eq!(assign(&mut manager(&[], Precedence::Fabric), &[idle(1, 5), active(2, 5)], 99), [1, 5]);
    assert_eq!(assign(&mut manager(&[(2, 5)], Precedence::Fabric), &[active(1, 5), active(2, 5)], 99), [1, 5]);
}

#[test]
fn a_newcomer_cannot_take_a_lid_that_is_held() {
    let mut manager = manager(&[(1, 5)], Precedence::Fabric);
    assert_eq!(assign(&mut manager, &[active(2, 5)], 99), [5]);
    assert_eq!(assign(&mut manager, &[active(1, 5), idle(2, 0)], 99), [1, 5]);
}

#[test]
fn lids_outside_the_unicast_range_or_the_tables_are_replaced() {
    assert_eq!(assign(&mut manager(&[], Precedence::Fabric), &[active(1, 0xffff), active(2, 100)], 99), [1, 2]);
}

#[test]
fn an_absent_ports_lid_is_reused_only_when_no_other_is_left() {
    let mut manager = manager(&[], Precedence::Fabric);
    assert_eq!(assign(&mut manager, &[idle(1, 0), idle(2, 0)], 3), [1, 2]);
    assert_eq!(assign(&mut manager, &[idle(2, 0), idle(3, 1)], 3), [2, 3]);
    let changes = manager.assign_only(&[idle(2, 0), idle(3, 0), idle(4, 0), idle(5, 0)], Lid(3));
    assert_eq!(changes, [(Guid(1), None), (Guid(4), LidRange::new(Lid(1), Lmc(0)))].into());
    assert_eq!(manager.lids_of(Guid(5)), None);
}

#[test]
fn entries_of_ports_never_seen_are_not_removed() {
    let changes = manager(&[(9, 5)], Precedence::Fabric).assign_only(&[active(1, 5)], Lid(99));
    assert_eq!(changes.keys().collect::<Vec<_>>(), [&Guid(1)]);
}

#[test]
fn a_subnet_holds_49151_lids() {
    let requests: Vec<_> = (1..=49_152).map(|guid| idle(guid, 0)).collect();
    let lids = assign(&mut manager(&[], Precedence::Fabric), &requests, 0xffff);
    assert_eq!(lids[49_150..], [0xbfff, 0]);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn lids_are_disjoint_and_stay_while_a_port_stays(
        rounds in prop::collection::vec(prop::collection::btree_map(1..30u64, (0..40u16, any::<bool>()), 0..25), 1..6),
    ) {
        let mut manager = manager(&[(1, 8), (2, 8), (3, 9)], Precedence::Fabric);
        let mut before = BTreeMap::new();
        for ports in rounds {
            let request =
                |(&guid, &(found, in_use))| LidRequest { lmc: Lmc(guid as u8 % 3), in_use, ..idle(guid, found) };
            let requests: Vec<_> = ports.iter().map(request).collect();
            manager.assign_only(&requests, Lid(1000));
            let mut taken = LidSet::default();
            for LidRequest { guid, lmc, .. } in requests {
                let lids = manager.lids_of(guid).unwrap();
                prop_assert!(lids.lmc() == lmc && taken.claim(lids));
                prop_assert!(before.get(&guid).is_none_or(|&earlier| earlier == lids));
            }
            before = manager.assigned.clone();
        }
    }
}

//! The MFTs that hold the groups' trees, and their dump.

use std::collections::{BTreeMap, BTreeSet};

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use weft_fabric::shapes::torus;
use weft_fabric::{Mfts, MulticastTree, PortSet};
use weft_mad::{Guid, Lid, MftBlock, MftCell, PortNum};
use weft_routing::dump;

const MLIDS: [Lid; 4] = [Lid(0xc000), Lid(0xc01f), Lid(0xc020), Lid(0xfffe)];
const SWITCHES: [Guid; 3] = [Guid(1), Guid(2), Guid(3)];

type Entries = BTreeSet<(Guid, u8)>;

fn entries() -> impl Strategy<Value = Entries> {
    vec((select(&SWITCHES[..]), select(&[0, 1, 15, 16, 17, 40, 255][..])), 0..8).prop_map(Entries::from_iter)
}

fn tree(entries: &Entries) -> MulticastTree {
    entries.iter().map(|&(switch, port)| (switch, PortSet::from_iter([PortNum(port)]))).collect()
}

/// The cells that are not empty, laid out from the standard's description.
fn cells(groups: &BTreeMap<Lid, Entries>) -> BTreeMap<(Guid, MftCell), MftBlock> {
    let mut cells = BTreeMap::new();
    for (mlid, entries) in groups {
        let offset = mlid.0 - 0xc000;
        for &(switch, port) in entries {
            let cell = MftCell { block: offset / 32, position: port / 16 };
            let byte = usize::from(offset % 32) * 2 + usize::from(port % 16 < 8);
            cells.entry((switch, cell)).or_insert(MftBlock::EMPTY).0[byte] |= 1 << (port % 8);
        }
    }
    cells
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn replacing_a_tree_names_exactly_the_cells_that_differ(steps in vec((select(&MLIDS[..]), entries()), 1..12)) {
        let mut tables = Mfts::default();
        let mut groups = BTreeMap::new();
        for (mlid, entries) in steps {
            let snapshot = tables.clone();
            let before = cells(&groups);
            let changed = tables.replace(mlid, tree(&entries));
            groups.insert(mlid, entries);
            let after = cells(&groups);

            let all = BTreeSet::from_iter(before.keys().chain(after.keys()).copied());
            let differing = all.iter().copied().filter(|cell| before.get(cell) != after.get(cell));
            prop_assert_eq!(changed, Vec::from_iter(differing));
            for (tables, expected) in [(&snapshot, &before), (&tables, &after)] {
                for key @ &(switch, cell) in &all {
                    prop_assert_eq!(&tables.block(switch, cell), expected.get(key).unwrap_or(&MftBlock::EMPTY));
                }
            }
            let used = groups.iter().filter(|(_, entries)| !entries.is_empty());
            let listed = tables.trees().map(|(mlid, tree)| (mlid, tree.clone()));
            prop_assert!(listed.eq(used.map(|(&mlid, entries)| (mlid, tree(entries)))));
            prop_assert_eq!(tables.replace(mlid, tree(&groups[&mlid])), []);
        }
    }

    #[test]
    fn an_intersection_has_the_entries_of_both_and_no_empty_switch(one in entries(), other in entries()) {
        let common = tree(&one).intersection(&tree(&other));
        let listed = common.iter().flat_map(|(switch, ports)| ports.iter().map(move |port| (switch, port.0)));
        prop_assert_eq!(Entries::from_iter(listed), &one & &other);
        prop_assert!(common.iter().all(|(_, ports)| !ports.is_empty()));
    }
}

#[test]
fn a_lid_outside_the_multicast_range_changes_nothing() {
    let mut tables = Mfts::default();
    for lid in [Lid(0), Lid(0xbfff), Lid(0xffff)] {
        assert_eq!(tables.replace(lid, tree(&[(Guid(1), 1)].into())), []);
    }
    assert_eq!(tables.trees().count(), 0);
}

#[test]
fn the_dump_lists_the_switches_that_have_entries_and_are_on_the_fabric() {
    let topology = torus(&[3], 20);
    let guids = Vec::from_iter(topology.switches().map(|(_, node)| node.guid()));
    let mut tables = Mfts::default();
    tables.replace(Lid(0xc02a), tree(&[(guids[0], 3), (Guid(1), 1)].into()));
    tables.replace(Lid(0xc000), tree(&[(guids[0], 0), (guids[0], 22), (guids[2], 10)].into()));
    let mut text = Vec::new();
    dump::multicast_fdbs(&topology, &tables, &mut text).unwrap();

    let expected = "\nSwitch 0x0200000000010000\nLID    : Out Port(s)\n0xC000 : 0x000  0x016 \n0xC02A : 0x003 \n\
        \nSwitch 0x0200000000010200\nLID    : Out Port(s)\n0xC000 : 0x00A \n";
    assert_eq!(String::from_utf8(text).unwrap(), expected);
}

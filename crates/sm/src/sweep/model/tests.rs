use weft_fabric::{PortRef, shapes};
use weft_mad::{AttributeId, CapabilityMask, Lid, PKey, PKeyBlock, SlToVlTable};

use super::BlockState::{Right, Unknown, Wrong};
use super::{ALL_INPUTS, BlockIndex, BlockRef, SubnetModel};
use crate::sweep::plan::fixture::Fixture;

fn block(port: PortRef, index: u16) -> BlockRef {
    BlockRef { index: BlockIndex(index), port }
}

fn to_vl(vl: u8) -> SlToVlTable {
    SlToVlTable::new(|_| vl)
}

fn keys(key: u16) -> PKeyBlock {
    PKeyBlock::of_table(&[PKey(key)], 0)
}

/// Returns the fixture, with H3's port and port 0 of S1, which is the switch of H3.
fn small_tree() -> (Fixture, PortRef, PortRef) {
    let fixture = Fixture::new(shapes::fat_tree2(4));
    let [host, switch] = ["H3", "S1"].map(|name| fixture.end_port(name));
    (fixture, host, switch)
}

#[test]
fn a_block_is_unknown_until_it_is_stored_and_then_right_or_wrong() {
    let (Fixture { mut model, .. }, host, _) = small_tree();
    let at = block(host, 1);
    let states = |model: &SubnetModel| [1, 2].map(|key| model.block_state(at, keys(key)));
    assert_eq!(states(&model), [Unknown, Unknown]);
    model.store_block(at, keys(1));
    assert_eq!(states(&model), [Right, Wrong]);
    assert_eq!(model.topology().port(host).pkeys[32], PKey(1));
    assert_eq!(model.unknown_blocks::<PKeyBlock>(host, 3), [block(host, 0), block(host, 2)]);

    let revision = model.topology().revision();
    model.forget_block::<PKeyBlock>(at);
    assert_eq!(states(&model), [Unknown, Unknown]);
    assert_eq!(Vec::from_iter(model.topology().changed_since(revision)), [host.node]);
}

#[test]
fn a_link_that_trains_loses_vl_tables_and_a_reboot_loses_all_tables() {
    let (mut fixture, host, _) = small_tree();
    let at = block(host, 0);
    let states = |model: &SubnetModel| [model.block_state(at, to_vl(1)), model.block_state(at, keys(1))];
    fixture.model.store_block(at, to_vl(1));
    fixture.model.store_block(at, keys(1));
    let link = fixture.unplug("H3", 1);
    fixture.plug(link);
    assert_eq!(states(&fixture.model), [Unknown, Right]);
    fixture.model.note_refusal::<SlToVlTable>(host);
    fixture.model.forget_tables(host.node);
    assert_eq!(states(&fixture.model), [Unknown, Unknown]);
    assert!(!fixture.model.has_refused(host, AttributeId::SlToVlTable));
}

#[test]
fn ports_that_share_a_table_change_apart() {
    let (Fixture { mut model, .. }, host, switch) = small_tree();
    for port in [host, switch] {
        model.store_block(block(port, 0), to_vl(1));
        model.share_table::<SlToVlTable>(port);
    }
    model.store_block(block(host, 0), to_vl(2));
    assert_eq!([host, switch].map(|port| model.block_state(block(port, 0), to_vl(1))), [Wrong, Right]);
}

#[test]
fn the_two_forms_of_an_sl2vl_set_make_each_other_unknown() {
    let (Fixture { mut model, .. }, _, port) = small_tree();
    let forms = [block(port, 0), BlockRef { index: ALL_INPUTS, port }];
    for (at, states) in [(forms[0], [Right, Unknown]), (forms[1], [Unknown, Right]), (forms[0], [Right, Unknown])] {
        model.store_block(at, to_vl(1));
        assert_eq!(forms.map(|at| model.block_state(at, to_vl(1))), states);
    }
}

#[test]
fn the_tables_of_an_unmanaged_node_stay_known_since_they_cannot_be_read_again() {
    let (Fixture { mut model, .. }, host, switch) = small_tree();
    for port in [host, switch] {
        model.store_block(block(port, 0), keys(1));
    }
    model.set_unmanaged([host].into());
    model.forget_all_tables();
    assert_eq!([host, switch].map(|port| model.block_state(block(port, 0), keys(1))), [Right, Unknown]);
}

#[test]
fn a_model_of_a_topology_has_its_indexes() {
    let (mut fixture, host, _) = small_tree();
    fixture.edit_port(host, |info| info.set_lid(Lid(7)).set_capabilities(CapabilityMask::IS_SM));
    let copy = SubnetModel::of_topology(fixture.model.topology().clone(), fixture.model.own_port());
    assert!(copy.has_sm(host));
    assert_eq!((copy.find_port(fixture.guid("H3")), Vec::from_iter(copy.find_lid(Lid(7)))), (Some(host), vec![host]));
}

#[test]
fn facts_about_a_port_that_has_gone_break_an_invariant() {
    let (mut fixture, host, _) = small_tree();
    fixture.model.store_block(block(host, 0), keys(1));
    fixture.unplug("H3", 1);
    assert!(fixture.model.check_invariants().is_err());
    fixture.model.remove_port(host);
    assert_eq!(fixture.model.check_invariants(), Ok(()));
}

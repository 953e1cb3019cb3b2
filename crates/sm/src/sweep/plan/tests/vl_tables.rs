use weft_fabric::PortRef;
use weft_mad::{SlToVlTable, VlArbitrationBlock, VlCount};

use super::small_tree;
use crate::sweep::model::{ALL_INPUTS, BlockIndex, BlockRef};
use crate::sweep::plan::fixture::{Fixture, write};

impl Fixture {
    /// Returns the ports that got SL2VL tables, and those that got arbitration tables.
    fn apply_vl_tables(&mut self, is_layered: bool) -> [Vec<PortRef>; 2] {
        let vls = &mut self.plan.vls;
        vls.update(&self.model, &self.configuration, is_layered);
        [write(&mut self.model, &mut vls.maps), write(&mut self.model, &mut vls.arbitration)]
    }
}

#[test]
fn without_qos_or_layers_no_table_is_written() {
    assert_eq!(small_tree().apply_vl_tables(false), [[], []]);
}

#[test]
fn each_linked_port_is_written_once_and_again_when_its_link_has_trained() {
    let mut fixture = small_tree();
    fixture.configure("qos TRUE", "");
    assert_eq!(fixture.apply_vl_tables(false).map(|ports| ports.len()), [32, 32]);
    assert_eq!(fixture.apply_vl_tables(false), [[], []]);
    let link = fixture.unplug("S1", 2);
    fixture.plug(link);
    assert_eq!(fixture.apply_vl_tables(false), [link, link]);
}

#[test]
fn a_new_setting_changes_only_its_kind_of_table_and_port() {
    let mut fixture = small_tree();
    fixture.configure("qos TRUE", "");
    fixture.apply_vl_tables(false);
    fixture.configure("qos TRUE; qos_ca_vlarb_low 0:7", "");
    let hosts = Vec::from_iter((0..8).map(|host| fixture.end_port(&format!("H{host}"))));
    assert_eq!(fixture.apply_vl_tables(false), [vec![], hosts]);
}

#[test]
fn layers_override_the_qos_settings_and_fold_onto_the_vls_of_the_link() {
    let mut fixture = small_tree();
    fixture.configure("qos TRUE; qos_sl2vl 0,0,0,0; qos_vlarb_low 0:9; qos_vlarb_high 0:0", "");
    let host = fixture.end_port("H3");
    for port in [host, fixture.port("S1", 2)] {
        fixture.edit_port(port, |info| info.set_operational_vls(VlCount(2)));
    }
    fixture.apply_vl_tables(true);
    let first = |port| BlockRef { index: BlockIndex(0), port };
    assert!(fixture.model.held(first(host)) == Some(SlToVlTable::new(|sl| sl.0 % 2)));
    assert!(fixture.model.held(first(fixture.port("S1", 3))) == Some(SlToVlTable::new(|sl| sl.0 % 8)));
    assert!(fixture.model.held(first(host)) == Some(VlArbitrationBlock::new([(0, 64), (1, 64)])));
}

#[test]
fn only_a_switch_that_can_takes_all_inputs_in_one_set() {
    let mut fixture = small_tree();
    fixture.configure("use_optimized_slvl TRUE", "");
    fixture.edit_switch(fixture.end_port("S1"), |info| info.set_optimized_sl_to_vl(true));
    fixture.plan.vls.update(&fixture.model, &fixture.configuration, true);
    let blocks = fixture.plan.vls.maps.diff(&fixture.model);
    let inputs = |port| Vec::from_iter(blocks.iter().filter(|at| at.port == port).map(|at| at.index));
    assert_eq!(inputs(fixture.port("S1", 3)), [ALL_INPUTS]);
    assert_eq!(inputs(fixture.port("S2", 3)), [0, 1, 2, 3, 4].map(BlockIndex));
}

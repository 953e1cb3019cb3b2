//! SL2VL and VLArbitration tables from the `qos_*` settings. ISLs run 8 VLs, and the links of HCAs 4.

use weft_mad::{AttributeId, PortNum};
use weft_routing::{Engine, Options};
use weft_sim::{Simulator, Verdict};
use weft_sm::Configuration;

use crate::harness::{SECOND, World, configuration};

const SITE: &str = "qos TRUE; qos_high_limit 6; qos_ca_high_limit 2; qos_vlarb_high 0:4,5:64; qos_vlarb_low 1:64,2:128; \
                    qos_swe_vlarb_low 0:32,1:32; qos_sl2vl 0,1,2,3,4,5,6,7,0,1,2,3,4,5,6,15; qos_ca_sl2vl 1,0";

impl World {
    fn sl2vl(&self, ingress: u8, name: &str, egress: u8) -> u64 {
        let port = self.port(name, egress);
        u64::from_be_bytes(self.fabric().sl_to_vl(PortNum(ingress), port))
    }

    /// The first two VLArbitration entries at low and at high priority, as VL and weight.
    fn arbitration_entries(&self, name: &str, number: u8) -> [[u8; 4]; 2] {
        let port = self.port(name, number);
        let blocks = self.fabric().vl_arbitration(port);
        [0, 2].map(|block| blocks[block][..4].try_into().unwrap())
    }

    #[track_caller]
    fn assert_site_tables(&self) {
        assert_eq!([self.sl2vl(1, "S1", 5), self.sl2vl(8, "S1", 5)], [0x0123_4567_0123_456f; 2]);
        assert_eq!([self.sl2vl(5, "S1", 2), self.sl2vl(0, "H5", 1)], [0x0123_0123_0123_012f, 0x1000_0000_0000_0000]);
        assert_eq!(self.arbitration_entries("S1", 5), [[0, 32, 1, 32], [0, 4, 5, 64]]);
        assert_eq!(self.arbitration_entries("H5", 1), [[1, 64, 2, 128], [0, 4, 1, 64]]);
        assert_eq!([self.port_info("S1", 5).vl_high_limit(), self.port_info("H5", 1).vl_high_limit()], [6, 2]);
    }
}

#[test]
fn each_kind_of_port_gets_its_own_settings_folded_onto_its_vls() {
    let mut world = World::small();
    world.bring_up(configuration(SITE));
    world.assert_site_tables();
    for name in ["H5", "S1"] {
        world.with_node(name, Simulator::reboot);
        world.run_for(3 * SECOND);
        world.assert_up(&[]);
        world.assert_site_tables();
    }
}

#[test]
fn a_reload_writes_only_the_tables_that_change() {
    let mut world = World::running();
    world.reload_and_settle(configuration(SITE));
    world.assert_site_tables();
    assert_eq!(world.sets_during(|world| world.reload_and_settle(configuration(SITE))), []);
    let sets = world.sets_during(|world| world.reload_and_settle(configuration(&format!("{SITE}; qos_ca_sl2vl 3"))));
    assert!(sets.len() == 32 && sets.iter().all(|&(_, attribute, _)| attribute == AttributeId::SlToVlTable));
}

#[test]
fn the_settings_count_only_with_qos() {
    let mut world = World::small();
    let sets = world.sets_during(|world| world.bring_up(configuration(&format!("{SITE}; qos FALSE"))));
    let tables = [AttributeId::SlToVlTable, AttributeId::VlArbitrationTable];
    assert!(sets.iter().all(|(_, attribute, _)| !tables.contains(attribute)));
    assert_eq!(world.port_info("S1", 5).vl_high_limit(), 0);
}

#[test]
fn layered_routes_keep_their_vls_and_no_vl_starves() {
    let layered = |lines| Configuration { routing: Options::with_engine(Engine::Dfsssp), ..configuration(lines) };
    let mut world = World::small();
    world.bring_up(layered(SITE));
    assert_eq!(
        (world.sl2vl(1, "S1", 5), world.arbitration_entries("S1", 5)),
        (0x0123_4567_0123_4567, [[0, 64, 1, 64], [0; 4]])
    );
    world.reload_and_settle(layered("qos TRUE"));
    assert_eq!(world.arbitration_entries("S1", 5), [[0, 0, 1, 4], [0, 4, 1, 0]]);
}

#[test]
fn a_switch_that_refuses_its_sl2vl_tables_is_used_as_it_is() {
    for (more, warnings) in [("", 8), ("suppress_sl2vl_mad_status_errors TRUE", 0)] {
        let mut world = World::small();
        let switch = world.node("S1");
        world.fabric().set_tap(move |delivery| {
            let refuses = delivery.at.node == switch && delivery.smp.header().attribute() == AttributeId::SlToVlTable;
            if refuses { Verdict::Refuse } else { Verdict::Deliver }
        });
        world.bring_up(configuration(&format!("{SITE}; {more}")));
        assert_eq!(world.log().count("keeps its own"), warnings);
    }
}

#[test]
fn the_optimized_form_is_used_only_with_its_setting() {
    for (setting, optimized, plain) in [("", 0, 8 * 9), ("use_optimized_slvl TRUE", 8, 0)] {
        let mut world = World::small();
        let leaf = world.node("S1");
        let mut sets = world.sets_during(|world| world.bring_up(configuration(&format!("qos TRUE; {setting}"))));
        sets.retain(|&(at, attribute, _)| at.node == leaf && attribute == AttributeId::SlToVlTable);
        let with_wildcard = sets.iter().filter(|&&(.., modifier)| modifier >> 16 != 0).count();
        assert_eq!((with_wildcard, sets.len() - with_wildcard), (optimized, plain));
    }
}

//! Tables that another tool has changed, or that a node has refused, are written again.

use weft_fabric::shapes;
use weft_mad::{AttributeId, Method, Smp, TransactionId};
use weft_sim::{Behaviour, Simulator, Verdict};
use weft_sm::SweepRequest;

use super::BROADCAST_MLID;
use crate::harness::sa::SaWorld;
use crate::harness::sa::messages::{set_alias, spare_guid};
use crate::harness::{SECOND, World, settings};

#[test]
fn every_kind_of_table_is_repaired_after_another_tool_has_changed_it() {
    use AttributeId::*;
    let mut world = SaWorld::without_sm(shapes::fat_tree2(4)).brought_up(settings("qos TRUE; sweep_interval 1"));
    world.join_broadcast("H2");
    world.join_broadcast("H7");
    world.query_record("H3", set_alias(world.lid("H3"), 1, spare_guid(1)));
    world.settle();
    // The node, the block, the byte to change, and the table's name in the log.
    let cases = [
        ("S1", LinearForwardingTable, 0, world.lid("H7") as usize, "LFT"),
        ("S1", MulticastForwardingTable, 0, 1, "MFT"),
        ("S1", PKeyTable, 2 << 16, 3, "P_Key table"),
        ("H3", PKeyTable, 2, 3, "P_Key table"),
        ("S1", SlToVlTable, 2 << 8 | 3, 0, "SL2VL table"),
        ("H3", SlToVlTable, 0, 0, "SL2VL table"),
        ("S1", VlArbitrationTable, 3 << 16 | 4, 1, "VL arbitration table"),
        ("H3", VlArbitrationTable, 1 << 16, 1, "VL arbitration table"),
        ("H3", GuidInfo, 0, 15, "GUID table"),
    ];
    for (node, attribute, modifier, byte, table) in cases {
        world.log().clear();
        let smp = |method| Smp::lid_routed(method, attribute, modifier, TransactionId(1));
        let written = world.tool_smp(node, &smp(Method::Get));
        let mut changed = written;
        changed[byte] ^= 2;
        assert_ne!(world.tool_smp(node, smp(Method::Set).set_payload(&changed)), written);
        // Each of the six switches has its turn for one block of each port's table.
        world.run_for(6 * 6 * SECOND);
        assert_eq!(world.tool_smp(node, &smp(Method::Get)), written, "{table} of {node}");
        let reports = world.log().matching("is not as we wrote it");
        assert!(reports.len() == 1 && reports[0].starts_with(&format!("The {table} of \"{node}\"")), "{reports:?}");
    }
}

#[test]
fn a_refused_mft_is_offered_again_within_seconds() {
    let mut world = SaWorld::running_with(settings("sweep_interval 0"));
    let leaf = world.node("S3");
    world.fabric().set_tap(move |delivery| {
        let is_mft = delivery.smp.header().attribute() == AttributeId::MulticastForwardingTable;
        if is_mft && delivery.at.node == leaf { Verdict::Refuse } else { Verdict::Deliver }
    });
    world.join_broadcast("H1");
    world.join_broadcast("H13");
    world.assert_multicast_reach("H1", BROADCAST_MLID, &[]);
    world.run_for(2 * SECOND);
    world.assert_log_count(0, "refuses its MFT", 1);
    world.assert_up(&[]);

    world.fabric().set_tap(|_| Verdict::Deliver);
    world.run_for(3 * SECOND);
    world.assert_multicast_reach("H1", BROADCAST_MLID, &["H13"]);
    world.assert_multicast_reach("H13", BROADCAST_MLID, &["H1"]);
    world.assert_log_count(0, "Multicast can pass", 1);
}

#[test]
fn a_link_that_loses_every_smp_is_reported_as_given_up() {
    let mut world = World::running();
    let port = world.port("S8", 1);
    world.fabric().set_tap(move |delivery| if delivery.at == port { Verdict::DropRequest } else { Verdict::Deliver });
    world.ask_for_sweep(SweepRequest::HeavySweep);
    world.run_for(30 * SECOND);
    world.assert_logged_in_order(0, &[r#"Link given up: "S0" port 5 <-> "S8" port 1"#]);
    world.assert_unicast_works();
}

#[test]
fn a_node_that_refuses_its_sets_is_reported() {
    let mut world = World::running();
    world.set_behaviour("H9", Behaviour::RefusesSets);
    world.with_node("H9", Simulator::reboot);
    world.run_for(30 * SECOND);
    assert!(world.log().matching("refuses").iter().any(|line| line.contains("\"H9\"")), "{:#?}", world.log().lines());
}

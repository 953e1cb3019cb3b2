//! SL-to-VL and VL arbitration tables.

use weft_mad::transport::Address;
use weft_mad::*;
use weft_sim::Rmpp;

use crate::harness::*;
use crate::sa::*;

const MAP: AttributeId = AttributeId::SlToVlTable;
const ARBITRATION: AttributeId = AttributeId::VlArbitrationTable;

fn read(harness: &mut Harness, exits: &[u8], attribute: AttributeId, modifier: u32) -> Payload {
    let reply = harness.ask(&get(exits, attribute, modifier)).unwrap();
    assert_eq!(reply.header().status(), Status::OK);
    reply.payload()
}

fn fill(harness: &mut Harness, exits: &[u8], attribute: AttributeId, modifier: u32, byte: u8) -> Status {
    let mut smp = Smp::directed(&path(exits), Method::Set, attribute, modifier, TransactionId(1));
    harness.status(smp.set_payload(&[byte; PAYLOAD_SIZE]))
}

#[test]
fn each_pair_of_switch_ports_has_an_sl_to_vl_table() {
    let mut harness = Harness::tree();
    assert_eq!(read(&mut harness, &[], MAP, 0)[..9], [0x01, 0x23, 0x01, 0x23, 0x01, 0x23, 0x01, 0x23, 0]);
    let pairs = |harness: &mut Harness| [0x102, 0x302, 0x104, 0x304].map(|pair| read(harness, &[1], MAP, pair)[7]);
    for (modifier, byte, expected) in [
        (0x0_0102, 0x11, [0x11, 0x67, 0x67, 0x67]),
        (0x1_0300, 0x22, [0x11, 0x22, 0x67, 0x22]),
        (0x2_0004, 0x33, [0x11, 0x22, 0x33, 0x33]),
        (0x3_0000, 0x44, [0x44; 4]),
    ] {
        assert_eq!((fill(&mut harness, &[1], MAP, modifier, byte), pairs(&mut harness)), (Status::OK, expected));
    }
    harness.sim.edit_node(harness.node("S0"), |node| _ = node.switch_info.set_optimized_sl_to_vl(false));
    harness.sim.reboot(harness.node("S0"));
    for modifier in [0x3_0000, 0x501, 0x105] {
        assert_eq!(fill(&mut harness, &[1], MAP, modifier, 0), Status::INVALID_FIELD);
    }
    assert_eq!(pairs(&mut harness), [0x67; 4]);
    harness.sim.edit_port(harness.own, |info| _ = info.set_capabilities(CapabilityMask::empty()));
    assert_eq!(fill(&mut harness, &[], MAP, 0, 0), Status::UNSUPPORTED_ATTRIBUTE);
}

#[test]
fn an_sl_that_maps_to_vl15_is_dropped() {
    for (exits, modifier) in [(&[1, 3, 4][..], 0x3_0000), (&[1, 3, 4, 2], 0)] {
        let mut sa = Sa::new(Rmpp::Kernel);
        assert_eq!(fill(&mut sa.harness, exits, MAP, modifier, 0x0f), Status::OK);
        let arrivals = [0, 1]
            .map(|sl| sa.ask(&query(Address { service_level: Sl(sl), ..sa.address }, Method::Get, sl.into())).len());
        assert_eq!(arrivals, [1, 0]);
    }
}

#[test]
fn the_arbitration_tables_end_at_their_capacities() {
    let mut harness = Harness::tree();
    assert_eq!(read(&mut harness, &[], ARBITRATION, 1 << 16)[..10], [0, 4, 1, 4, 2, 4, 3, 4, 0, 0]);
    harness.sim.edit_port(harness.port("S0", 2), |info| _ = info.set_vl_arbitration_high_cap(33));
    let accepted =
        [0, 1, 2, 3, 4, 5].map(|block| fill(&mut harness, &[1], ARBITRATION, block << 16 | 2, 0x21) == Status::OK);
    assert_eq!(accepted, [false, true, false, true, true, false]);
    assert_eq!(read(&mut harness, &[1], ARBITRATION, 1 << 16 | 2)[14..18], [1, 0x21, 0, 0]);
    assert_eq!(read(&mut harness, &[1], ARBITRATION, 4 << 16 | 2)[..4], [1, 0x21, 0, 0]);
    assert_eq!(read(&mut harness, &[1], ARBITRATION, 3 << 16 | 1), [0; PAYLOAD_SIZE]);
    assert_eq!(fill(&mut harness, &[1], ARBITRATION, 1 << 16, 0), Status::INVALID_FIELD, "base port 0 has no table");
}

//! The dump files, line by line.

use weft_fabric::SwitchId;
use weft_fabric::shapes::torus;
use weft_mad::{Lid, NodeDescription, PortNum, PortState};
use weft_routing::{Engine, dump};

use crate::subnet::Subnet;

#[test]
fn a_link_is_listed_from_both_ends_whatever_its_host_is_called() {
    let mut topology = Subnet::new(torus(&[1], 1), 0).topology;
    let (switch, host) = topology.links().next().unwrap();
    topology.node_mut(host.node).description = NodeDescription::new("a} {b\n ");
    topology.port_mut(switch).info.set_state(PortState::Active);
    let mut text = Vec::new();
    dump::subnet_list(&topology, host, &mut text).unwrap();

    let text = String::from_utf8(text).unwrap();
    let first = "{ SW Ports:03 SystemGUID:0200000000010000 NodeGUID:0200000000010000 PortGUID:0200000000010000 \
        VenID:000000 DevID:0000 Rev:00000000 {S0} LID:0001 PN:01 } \
        { CA-SM Ports:01 SystemGUID:0200000000010100 NodeGUID:0200000000010100 PortGUID:0200000000010101 \
        VenID:00000000 DevID:0000 Rev:00000000 {a\\x7d \\x7bb\\x0a\\x20} LID:0002 PN:01 } PHY=4x LOG=ACT SPD=50";
    assert_eq!((text.lines().next(), text.lines().count()), (Some(first), 2));
}

#[test]
fn each_entry_is_listed_with_the_length_of_its_route() {
    let subnet = Subnet::new(torus(&[3], 1), 0);
    let mut tables = subnet.route(Engine::MinHop);
    // A detour, a hole and a loop.
    tables.set_port(SwitchId(0), Lid(2), PortNum(3));
    tables.set_port(SwitchId(0), Lid(3), PortNum::NONE);
    tables.set_port(SwitchId(0), Lid(6), PortNum(2));
    tables.set_port(SwitchId(1), Lid(6), PortNum(3));
    let mut text = Vec::new();
    dump::unicast_fdbs(&subnet.topology, &tables, &mut text).unwrap();

    let text = String::from_utf8(text).unwrap();
    let first_switch = [
        "dump_ucast_routes: Switch 0x0200000000010000",
        "LID    : Port : Hops : Optimal",
        "0x0001 : 000  : 00   : yes",
        "0x0002 : 003  : 02   : No 1 hop path possible via port 2!",
        "0x0003 : UNREACHABLE",
        "0x0004 : 001  : 01   : yes",
        "0x0005 : 002  : 02   : yes",
        "0x0006 : 002  : HOPS UNKNOWN",
    ];
    assert_eq!((Vec::from_iter(text.lines().take(8)), text.lines().count()), (first_switch.into(), 3 * 8));
}

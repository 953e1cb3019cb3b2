//! What we encode equals, byte for byte, what the others sent.

use weft_mad::*;

use crate::capture::Capture;

/// ibsim's preload hands its clients only this much of a MAD, so OpenSM's answers end in rubbish.
const DELIVERED: usize = 224;
const RETURN_PATH: usize = 192;

fn path(egress_ports: &[u8]) -> DirectedPath {
    DirectedPath::from_egress_ports(egress_ports.iter().copied().map(PortNum)).unwrap()
}

#[test]
fn a_directed_request() {
    let port = |number| PortInfoModifier { port: PortNum(number), extended_speeds: false }.bits();
    for (name, egress_ports, attribute, modifier) in [
        ("node_info_switch", &[1, 7][..], AttributeId::NodeInfo, 0),
        ("node_description", &[1, 7], AttributeId::NodeDescription, 0),
        ("switch_info", &[1, 7], AttributeId::SwitchInfo, 0),
        ("forwarding_block", &[1, 7], AttributeId::LinearForwardingTable, 0),
        ("port_info_ddr", &[1, 7], AttributeId::PortInfo, port(5)),
        ("port_info_edr", &[1, 7, 1], AttributeId::PortInfo, port(1)),
        ("port_info_hdr", &[], AttributeId::PortInfo, port(1)),
    ] {
        let theirs = Capture::load(name).request;
        let ours = Smp::directed(&path(egress_ports), Method::Get, attribute, modifier, theirs.header().transaction());
        assert_eq!(ours.0, theirs.0, "{name}");
    }
}

#[test]
fn a_request_by_lid() {
    let theirs = Capture::load("node_info_by_lid").request;
    let ours = Smp::lid_routed(Method::Get, AttributeId::NodeInfo, 0, theirs.header().transaction());
    assert_eq!(ours.0, theirs.0);
}

#[test]
fn a_directed_answer_has_both_paths_and_the_senders_half_of_the_transaction() {
    let Capture { request, answer, .. } = Capture::load("port_info_edr");
    let header = answer.header();
    assert_eq!((header.method(), header.status(), header.returning()), (Method::GetResp, Status::OK, true));
    assert_eq!((answer.initial_path(), answer.return_path()), (path(&[1, 7, 1]), path(&[2, 5, 1])));
    assert_ne!(header.transaction(), request.header().transaction());
    assert_eq!(header.transaction().sender_half(), request.header().transaction().sender_half());
}

#[test]
fn our_answer_to_sminfo_is_that_of_opensm() {
    for name in ["sm_info_by_lid", "sm_info_directed"] {
        let Capture { mut request, answer: theirs, .. } = Capture::load(name);
        // On its way the request gains its return path, and the kernel's half of the transaction ID.
        request.0[RETURN_PATH..].copy_from_slice(&theirs.0[RETURN_PATH..]);
        request.edit_header(|header| _ = header.set_transaction(theirs.header().transaction()));

        let mut info = SmInfo::default();
        info.set_guid(Guid(0x0002_c903_00a0_0001)).set_sm_key(Key(0x1122_3344_5566_7788));
        info.set_priority(Priority(13)).set_state(SmState::Master);
        info.set_activity_count(theirs.attribute::<SmInfo>().activity_count());
        assert_eq!(request.response(Status::OK, &info.payload()).0[..DELIVERED], theirs.0[..DELIVERED], "{name}");
    }
}

#[test]
fn our_trap_repress_is_that_of_opensm() {
    for Capture { request: trap, answer: theirs, .. } in ["trap_128", "trap_144"].map(Capture::load) {
        assert_eq!((trap.header().method(), trap.header().attribute()), (Method::Trap, AttributeId::Notice));
        assert_eq!(trap.repress(Key::NONE).0[..DELIVERED], theirs.0[..DELIVERED]);
    }
}

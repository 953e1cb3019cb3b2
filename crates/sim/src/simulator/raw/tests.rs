//! H0, H1 and H2 are raw. H0 and H1 are on ports 1 and 2 of S0, and H0 also sends the SM's Sets.

use weft_fabric::shapes;
use weft_mad::*;

use super::*;
use crate::raw_frames::PortEvent;

const FIRST: PortNum = PortNum(1);
const GROUP: Lid = Lid(0xc000);
const H1_LID: Lid = Lid(2);
const S0: &[u8] = &[1];
const H1: &[u8] = &[1, 2];

struct Fabric(Simulator);

impl Fabric {
    fn loaded() -> Self {
        let mut fabric = Self(Simulator::new(shapes::fat_tree2(4), 1));
        for name in ["H0", "H1", "H2"] {
            let node = fabric.0.find(name).unwrap();
            fabric.0.make_raw(node);
            fabric.input(name, FromDriver::Loaded);
            fabric.output(name);
        }
        fabric
    }

    /// The links of H0 and H1 are Active, and S0 forwards the LID of H1 and `GROUP`.
    fn active() -> Self {
        let mut fabric = Self::loaded();
        fabric.change_port(&[], 1, |info| info.set_lid(Lid(1)).set_master_sm_lid(Lid(1)));
        fabric.change_port(H1, 1, |info| info.set_lid(H1_LID).set_master_sm_lid(Lid(1)));
        for state in [PortState::Armed, PortState::Active] {
            for (exits, number) in [(&[][..], 1), (S0, 1), (S0, 2), (H1, 1)] {
                fabric.change_port(exits, number, |info| {
                    info.set_neighbor_mtu(Mtu::BYTES_2048).set_operational_vls(VlCount::ONE).set_state(state)
                });
            }
        }
        let mut switch_info: SwitchInfo = fabric.ask(S0, Method::Get, SwitchInfo::ID, 0, [0; _]).attribute();
        fabric.set(S0, 0, switch_info.set_linear_fdb_top(H1_LID).set_multicast_fdb_top(GROUP));
        fabric.forward(2);
        fabric
    }

    fn forward(&mut self, egress: u8) {
        self.set(S0, 0, &LftBlock([egress; _]));
        let mut block = MftBlock::EMPTY;
        block.set_mask(GROUP, 1 << egress);
        self.set(S0, 0, &block);
    }

    fn input(&mut self, name: &str, input: FromDriver) {
        self.0.take_raw_input(self.0.find(name).unwrap(), input);
        self.0.advance_to(self.0.now() + Duration::from_millis(1));
    }

    fn output(&mut self, name: &str) -> Vec<ToDriver> {
        self.0.take_raw_output(self.0.find(name).unwrap())
    }

    fn events(&mut self, name: &str) -> Vec<PortEvent> {
        let events = |message| if let ToDriver::Port(_, events) = message { events } else { Vec::new() };
        self.output(name).into_iter().flat_map(events).collect()
    }

    fn ask(&mut self, exits: &[u8], method: Method, id: AttributeId, modifier: u32, payload: [u8; 64]) -> Smp {
        let path = DirectedPath::from_egress_ports(exits.iter().copied().map(PortNum)).unwrap();
        let smp = *Smp::directed(&path, method, id, modifier, TransactionId(1)).set_payload(&payload);
        if exits.is_empty() {
            self.input("H0", FromDriver::LocalRequest(FIRST, Box::new(smp.0)));
        } else {
            let mut datagram = datagram(Lid::PERMISSIVE, MAD_SIZE);
            (datagram.headers.source, datagram.headers.queue_pair_number) = (Lid::PERMISSIVE, 0);
            self.input("H0", FromDriver::Send(FIRST, Datagram { payload: smp.0.into(), ..datagram }));
        }
        let responses = self.output("H0").into_iter().filter_map(|message| match message {
            ToDriver::Answer(mad) => mad.map(|mad| Smp(*mad)),
            ToDriver::Receive { datagram, .. } => Some(Smp(padded(&datagram.payload))),
            ToDriver::Port(..) => None,
        });
        responses.into_iter().find(|smp| smp.header().method().is_response()).unwrap()
    }

    fn set<A: Attribute>(&mut self, exits: &[u8], modifier: u32, value: &A) {
        assert_eq!(self.ask(exits, Method::Set, A::ID, modifier, value.payload()).header().status(), Status::OK);
    }

    fn change_port(&mut self, exits: &[u8], number: u32, edit: impl FnOnce(&mut PortInfo) -> &mut PortInfo) {
        let held: PortInfo = self.ask(exits, Method::Get, PortInfo::ID, number, [0; _]).attribute();
        self.set(exits, number, edit(&mut held.unchanged()));
    }

    /// The hosts that get a datagram from H0.
    fn receivers(&mut self, sent: Datagram) -> Vec<&'static str> {
        self.input("H0", FromDriver::Send(FIRST, sent.clone()));
        let is_sent = |message: &ToDriver| matches!(message, ToDriver::Receive { datagram, .. } if *datagram == sent);
        ["H0", "H1", "H2"].into_iter().filter(|name| self.output(name).iter().any(is_sent)).collect()
    }
}

fn datagram(destination: Lid, payload_size: usize) -> Datagram {
    let headers = Headers {
        source: Lid(1),
        destination,
        queue_pair_number: 7,
        service_level: Sl(0),
        pkey: PKey::DEFAULT_FULL,
        global: None,
        payload_size,
    };
    Datagram { headers, source_queue_pair: 8, q_key: 9, payload: vec![0xab; payload_size] }
}

#[test]
fn datagrams_follow_the_lft_and_the_mft() {
    let mut fabric = Fabric::active();
    assert_eq!(fabric.receivers(datagram(H1_LID, 10)), ["H1"]);
    assert_eq!(fabric.receivers(datagram(GROUP, 10)), ["H0", "H1"]);
    fabric.forward(3);
    assert_eq!(fabric.receivers(datagram(H1_LID, 10)), [""; 0]);
    assert_eq!(fabric.receivers(datagram(GROUP, 10)), ["H0"]);
}

#[test]
fn a_datagram_above_the_mtu_or_outside_the_partitions_is_dropped() {
    let mut fabric = Fabric::active();
    assert_eq!(fabric.receivers(datagram(H1_LID, 2048)), ["H1"]);
    assert_eq!(fabric.receivers(datagram(H1_LID, 2049)), [""; 0]);
    assert_eq!(fabric.receivers(datagram(GROUP, 2049)), ["H0"]);
    let mut foreign = datagram(H1_LID, 10);
    foreign.headers.pkey = PKey(0x8012);
    assert_eq!(fabric.receivers(foreign), [""; 0]);
    let held: PortInfo = fabric.ask(H1, Method::Get, PortInfo::ID, 1, [0; _]).attribute();
    assert_eq!(held.p_key_violations(), 1);
}

#[test]
fn the_driver_gets_the_events_of_mlx5() {
    let mut fabric = Fabric::active();
    assert_eq!(fabric.events("H1"), [PortEvent::Active, PortEvent::LidChange]);
    fabric.change_port(H1, 1, |info| info.set_master_sm_lid(Lid(9)));
    assert_eq!(fabric.events("H1"), []);
    fabric.change_port(H1, 1, |info| info.set_client_reregister(true));
    assert_eq!(fabric.events("H1"), [PortEvent::ClientReregister]);
    fabric.input("H1", FromDriver::Unloaded);
    assert!(fabric.events("H1").contains(&PortEvent::Error));
}

#[test]
fn a_returning_smp_arrives_with_the_hop_pointer_at_one() {
    let response = Fabric::loaded().ask(H1, Method::Get, AttributeId::NodeInfo, 0, [0; _]);
    assert_eq!((response.header().returning(), response.header().hop_pointer()), (true, 1));
}

#[test]
fn a_malformed_frame_is_refused() {
    let frame = |kind: u8, payload_size: usize| [vec![kind], vec![0; 63 + payload_size]].concat();
    assert_eq!(FromDriver::decode(&frame(4, 0)), Some(FromDriver::Loaded));
    for bad in [vec![4; 63], frame(0, 0), frame(3, 0), frame(6, 7), frame(7, 63)] {
        assert_eq!(FromDriver::decode(&bad), None);
    }
}

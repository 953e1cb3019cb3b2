//! A simulator with one open descriptor, and just enough of an SM to bring a fabric up through it.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use weft_fabric::{NodeId, PortRef, Topology, shapes};
use weft_mad::transport::{Address, Incoming, Outgoing, PortError, QueuePair};
use weft_mad::*;
use weft_sim::{Descriptor, Simulator};

pub(crate) const TIMEOUT: Duration = Duration::from_millis(100);
/// Longer than any round trip, and shorter than any timer.
pub(crate) const SHORT_WAIT: Duration = Duration::from_millis(1);
pub(crate) const EXTENDED_SPEEDS: u32 = 1 << 31;

pub(crate) fn path(exits: &[u8]) -> DirectedPath {
    DirectedPath::from_egress_ports(exits.iter().copied().map(PortNum)).unwrap()
}

pub(crate) fn get(exits: &[u8], attribute: AttributeId, modifier: u32) -> Smp {
    Smp::directed(&path(exits), Method::Get, attribute, modifier, TransactionId(1))
}

pub(crate) fn set<A: Attribute>(exits: &[u8], modifier: u32, value: &A) -> Smp {
    *Smp::directed(&path(exits), Method::Set, A::ID, modifier, TransactionId(1)).set_payload(&value.payload())
}

pub(crate) fn request(smp: &Smp) -> Outgoing {
    Outgoing { to: Address::directed(), mad: smp.0.to_vec(), timeout: TIMEOUT, retries: 0 }
}

pub(crate) fn response(to: Address, smp: &Smp) -> Outgoing {
    Outgoing { to, mad: smp.0.to_vec(), timeout: Duration::ZERO, retries: 0 }
}

pub(crate) fn received(incoming: &Incoming) -> (Address, Smp) {
    match incoming {
        Incoming::Mad { from, mad } => (*from, Smp::decode(mad).unwrap()),
        Incoming::TimedOut { .. } => panic!("a timeout where a MAD was expected"),
    }
}

pub(crate) struct Harness {
    pub sim: Simulator,
    pub own: PortRef,
    pub descriptor: Descriptor,
}

impl Harness {
    /// H0 and H1 are on ports 1 and 2 of S0, H2 and H3 on S1, and so on. Ports 3 and 4 lead to S4 and S5.
    pub(crate) fn tree() -> Self {
        Self::on(shapes::fat_tree2(4), "H0", 1)
    }

    pub(crate) fn tree_up() -> Self {
        let mut harness = Self::tree();
        harness.bring_up();
        harness
    }

    pub(crate) fn on(topology: Topology, name: &str, number: u8) -> Self {
        let mut sim = Simulator::new(topology, 1);
        let own = sim.find(name).unwrap().port(PortNum(number));
        let descriptor = sim.open(own, QueuePair::Smi).unwrap();
        Self { sim, own, descriptor }
    }

    pub(crate) fn node(&self, name: &str) -> NodeId {
        self.sim.find(name).unwrap()
    }

    pub(crate) fn port(&self, name: &str, number: u8) -> PortRef {
        self.node(name).port(PortNum(number))
    }

    pub(crate) fn info(&self, name: &str, number: u8) -> PortInfo {
        self.sim.topology().port(self.port(name, number)).info
    }

    pub(crate) fn send(&mut self, outgoing: &Outgoing) -> Result<(), PortError> {
        self.sim.send(self.descriptor, outgoing)
    }

    /// What `descriptor` holds after `time`.
    pub(crate) fn collect(&mut self, descriptor: Descriptor, time: Duration) -> Vec<Incoming> {
        self.sim.advance_to(self.sim.now() + time);
        std::iter::from_fn(|| self.sim.receive(descriptor).unwrap()).collect()
    }

    pub(crate) fn wait(&mut self, time: Duration) -> Vec<Incoming> {
        self.collect(self.descriptor, time)
    }

    /// `None` for a timeout. Traps are skipped.
    pub(crate) fn exchange(&mut self, outgoing: &Outgoing) -> Option<Smp> {
        self.send(outgoing).unwrap();
        loop {
            match self.sim.receive(self.descriptor).unwrap() {
                Some(Incoming::TimedOut { .. }) => return None,
                Some(incoming) if received(&incoming).1.header().method() == Method::Trap => {}
                Some(incoming) => return Some(received(&incoming).1),
                None => self.sim.advance_to(self.sim.next_event_at().unwrap()),
            }
        }
    }

    pub(crate) fn ask(&mut self, smp: &Smp) -> Option<Smp> {
        self.exchange(&request(smp))
    }

    pub(crate) fn ask_lid(&mut self, lid: Lid, attribute: AttributeId) -> Option<Smp> {
        let smp = Smp::lid_routed(Method::Get, attribute, 0, TransactionId(1));
        self.exchange(&Outgoing { to: Address::smi(lid), ..request(&smp) })
    }

    pub(crate) fn status(&mut self, smp: &Smp) -> Status {
        self.ask(smp).unwrap().header().status()
    }

    pub(crate) fn read<A: Attribute>(&mut self, exits: &[u8], modifier: u32) -> A {
        let reply = self.ask(&get(exits, A::ID, modifier)).unwrap();
        assert_eq!(reply.header().status(), Status::OK);
        reply.attribute()
    }

    pub(crate) fn write<A: Attribute>(&mut self, exits: &[u8], modifier: u32, value: &A) {
        assert_eq!(self.status(&set(exits, modifier, value)), Status::OK);
    }

    pub(crate) fn change_port(
        &mut self,
        exits: &[u8],
        number: u8,
        edit: impl FnOnce(&mut PortInfo) -> &mut PortInfo,
    ) -> Status {
        let modifier = EXTENDED_SPEEDS | u32::from(number);
        let mut info = self.read::<PortInfo>(exits, modifier).unchanged();
        self.status(&set(exits, modifier, edit(&mut info)))
    }

    pub(crate) fn set_lft_entry(&mut self, exits: &[u8], lid: Lid, egress: PortNum) {
        let number = BlockNum::of(lid).0.into();
        let mut block: LftBlock = self.read(exits, number);
        block.set_port(lid, egress);
        self.write(exits, number, &block);
    }

    pub(crate) fn bring_up(&mut self) {
        let topology = self.sim.topology().clone();
        let routes = shortest_routes(&topology, self.own);
        let exits_to = |port: PortRef| &routes[&topology.end_port_of(port)].exits;
        let lids: BTreeMap<PortRef, Lid> = topology.end_ports().zip((1..).map(Lid)).collect();
        let sm_lid = lids[&self.own];
        for (&port, &lid) in &lids {
            let status =
                self.change_port(exits_to(port), port.number.0, |info| info.set_lid(lid).set_master_sm_lid(sm_lid));
            assert_eq!(status, Status::OK);
            for (switch, route) in shortest_routes(&topology, port) {
                if switch.number == PortNum::MANAGEMENT {
                    self.set_lft_entry(exits_to(switch), lid, route.ingress);
                }
            }
        }
        for (switch, _) in topology.switches() {
            let exits = exits_to(switch.port(PortNum::MANAGEMENT));
            let mut info: SwitchInfo = self.read(exits, 0);
            self.write(exits, 0, info.set_linear_fdb_top(Lid(lids.len() as u16)));
        }
        for state in [PortState::Armed, PortState::Active] {
            for (port, _) in topology.links() {
                let status = self.change_port(exits_to(port), port.number.0, |info| {
                    info.set_neighbor_mtu(Mtu::BYTES_2048).set_operational_vls(VlCount::ONE).set_state(state)
                });
                assert_eq!(status, Status::OK);
            }
        }
    }
}

struct Route {
    exits: Vec<u8>,
    ingress: PortNum,
}

/// The shortest directed route to each end port.
fn shortest_routes(topology: &Topology, from: PortRef) -> BTreeMap<PortRef, Route> {
    let mut routes = BTreeMap::from([(from, Route { exits: Vec::new(), ingress: from.number })]);
    let mut queue = VecDeque::from([from]);
    while let Some(at) = queue.pop_front() {
        for (port, peer) in topology.links_of(at.node).filter(|&(port, _)| topology.end_port_of(port) == at) {
            let exits = [&routes[&at].exits[..], &[port.number.0]].concat();
            routes.entry(topology.end_port_of(peer)).or_insert_with(|| {
                queue.push_back(topology.end_port_of(peer));
                Route { exits, ingress: peer.number }
            });
        }
    }
    routes
}

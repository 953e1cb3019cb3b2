//! Random fabrics, and random tables for them that owe nothing to the engines.

use rand::seq::{IndexedRandom, SliceRandom};
use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64Mcg;
use weft_fabric::shapes::Builder;
use weft_fabric::{Lfts, SwitchId};
use weft_mad::{Lid, PortNum};
use weft_routing::DestinationKind;

use crate::subnet::Subnet;

pub(crate) struct Generator(pub Pcg64Mcg);

impl Generator {
    pub(crate) fn new(seed: u64) -> Self {
        Self(Pcg64Mcg::seed_from_u64(seed))
    }

    /// A tree with further cables, on ports of any number. Some hosts are absent, and some LIDs are not in use.
    pub(crate) fn subnet(&mut self, most_switches: usize) -> Subnet {
        let random = &mut self.0;
        let mut builder = Builder::default();
        let count = random.random_range(1..=most_switches);
        let mut free_ports = Vec::from_iter((0..count).map(|_| {
            let switch = builder.switch("switch", 254);
            let mut ports = Vec::from_iter((1..=254).map(|number| switch.port(PortNum(number))));
            ports.shuffle(random);
            ports
        }));
        let mut free_port = |at: usize| free_ports[at].pop().unwrap();
        for at in 1..count {
            builder.cable(free_port(at), free_port(random.random_range(at.saturating_sub(2)..at)));
        }
        for _ in 0..random.random_range(0..=count) {
            builder.cable(free_port(random.random_range(0..count)), free_port(random.random_range(0..count)));
        }
        for _ in 0..random.random_range(0..=2 * count) {
            let host = builder.hca("host", 1);
            builder.cable(host.port(PortNum(1)), free_port(random.random_range(0..count)));
        }
        let mut subnet = Subnet::new(builder.finish(), random.random_range(0..3));
        subnet.top.0 += random.random_range(0..3);
        for host in subnet.destinations.iter_mut().filter(|it| it.kind == DestinationKind::Host) {
            if random.random_ratio(1, 8) {
                host.egress = PortNum::NONE;
            }
        }
        subnet
    }

    /// The routes to each LID are a spanning tree of their own, either of shortest paths or of any.
    pub(crate) fn tables(&mut self, subnet: &Subnet) -> Lfts {
        let mut tables = Lfts::empty(&subnet.graph, subnet.top);
        let is_shortest = self.0.random_ratio(2, 3);
        for (lid, destination) in subnet.lids() {
            tables.set_port(destination.switch, lid, destination.egress);
            let mut reached = vec![destination.switch];
            let mut frontier = subnet.graph.isls(destination.switch).to_vec();
            while !frontier.is_empty() {
                let isl = frontier.remove(if is_shortest { 0 } else { self.0.random_range(0..frontier.len()) });
                if !reached.contains(&isl.to) {
                    reached.push(isl.to);
                    tables.set_port(isl.to, lid, isl.to_port);
                    frontier.extend(subnet.graph.isls(isl.to));
                }
            }
        }
        tables
    }

    /// Sets one entry at random, mostly to an ISL.
    pub(crate) fn corrupt(&mut self, subnet: &Subnet, tables: &mut Lfts) {
        let switch = SwitchId(self.0.random_range(0..subnet.graph.switch_count() as u16));
        let port = match (self.0.random_range(0..6), subnet.graph.isls(switch).choose(&mut self.0)) {
            (0, _) | (_, None) => PortNum::NONE,
            (1, _) => PortNum(self.0.random()),
            (_, Some(isl)) => isl.port,
        };
        tables.set_port(switch, Lid(self.0.random_range(1..=subnet.top.0)), port);
    }
}

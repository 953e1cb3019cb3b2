//! A small routed subnet, which replaces the result of a sweep.

use weft_fabric::{Mfts, PortRef, SwitchGraph, shapes};
use weft_mad::{Guid, Lid, Lmc, Mtu, PKey, PortNum, PortState, SmInfo};
use weft_routing::{Destination, DestinationKind, Engine, Options, Problem, Progress, Rebalancing, Routes, route};
use weft_subnet::Snapshot;

pub const PARTITION: PKey = PKey(0x8001);
/// The number of MLIDs is small, so that the fuzzer can exhaust them.
const MLIDS: u16 = 6;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Port {
    pub at: PortRef,
    pub guid: Guid,
    pub lid: Lid,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Presence {
    Active,
    Rebooted,
    Absent,
}

pub struct Fabric {
    whole: Snapshot,
    /// The SM's port comes first, and is in every partition. The other HCA ports follow, and then the switches.
    pub ports: Vec<Port>,
}

impl Fabric {
    pub const HOSTS: usize = 8;

    pub fn new() -> Self {
        let mut topology = shapes::fat_tree2(4);
        let graph = SwitchGraph::new(&topology);
        let mut end_ports: Vec<PortRef> = topology.end_ports().collect();
        end_ports.sort_by_key(|port| port.number == PortNum::MANAGEMENT);
        for port in topology.links().map(|(port, _)| port).chain(end_ports.clone()).collect::<Vec<_>>() {
            topology.port_mut(port).info.set_state(PortState::Active).set_mtu_cap(Mtu::BYTES_4096);
        }
        let mut ports = Vec::new();
        let mut destinations = Vec::new();
        for (number, at) in (1..).zip(end_ports) {
            let last = topology.peer(at).unwrap_or(at);
            let lid = Lid(2 * number);
            let kind = if last == at { DestinationKind::Switch } else { DestinationKind::Host };
            if kind == DestinationKind::Switch {
                topology.node_mut(at.node).switch_info.set_multicast_fdb_cap(MLIDS).set_partition_enforcement_cap(32);
            }
            let switch = graph.find(topology.node(last.node).guid()).unwrap();
            let port = topology.port_mut(at);
            port.info.set_lid(lid).set_lmc(Lmc((kind == DestinationKind::Host).into())).set_guid_cap(12);
            port.info.set_vl_arbitration_low_cap(8);
            port.pkeys = match number {
                1..=3 => [PKey::DEFAULT_FULL, PARTITION].into(),
                4 => [PKey::DEFAULT_LIMITED, PKey(PARTITION.partition())].into(),
                5 => [PKey::DEFAULT_LIMITED].into(),
                _ => [PKey::DEFAULT_FULL].into(),
            };
            destinations.push(Destination {
                guid: port.guid,
                lids: port.info.lids().unwrap(),
                switch,
                egress: last.number,
                kind,
            });
            ports.push(Port { at, guid: port.guid, lid });
        }
        let top = Lid(2 * ports.len() as u16);
        let previous = &Routes::default();
        let options = &Options::default();
        let rebalancing = Rebalancing::Allowed;
        let progress = &Progress::default();
        let problem = Problem {
            graph: &graph,
            destinations: &destinations,
            top,
            vl_count: 1,
            previous,
            options,
            rebalancing,
            progress,
        };
        let whole = Snapshot {
            policy: Default::default(),
            tenants: Default::default(),
            partitions_digest: None,
            subnet_prefix: weft_mad::SubnetPrefix::LINK_LOCAL,
            lmc: weft_mad::Lmc(1),
            lfts: route(Engine::MinHop, &problem).unwrap().tables,
            topology,
            mfts: Mfts::default(),
            sm_port: ports[0].at,
            sm_infos: vec![*SmInfo::default().set_guid(ports[0].guid)],
            misaddressed: Default::default(),
            awaits_repair: false,
            unmanaged: Default::default(),
            failed_links: Vec::new(),
            excluded_links: Default::default(),
            needs_enforcement: false,
            has_public_secret: false,
            vport_faults: Vec::new(),
            table_faults: Vec::new(),
            routes: Default::default(),
        };
        Self { whole, ports }
    }

    pub fn snapshot(&self, hosts: &[Presence; Self::HOSTS]) -> Snapshot {
        let mut snapshot = self.whole.clone();
        for (port, presence) in self.ports.iter().zip(hosts) {
            match presence {
                Presence::Active => {}
                Presence::Rebooted => _ = snapshot.topology.port_mut(port.at).info.set_state(PortState::Init),
                Presence::Absent => snapshot.topology.remove_node(port.at.node),
            }
        }
        snapshot
    }
}

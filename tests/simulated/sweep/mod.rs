//! What the sweep does first, what it leaves alone, and what it keeps working meanwhile.

mod audit;
mod background_routing;
mod forecast;
mod hung_nodes;
mod planned_changes;
mod priorities;
mod reloads;
mod reviews;
mod sa_first;

use weft_fabric::{NodeId, PortRef};
use weft_mad::{Lid, PortState};
use weft_sim::Simulator;
use weft_sm::SweepRequest;

use crate::excluded_links::switch_tables::hosts;
use crate::harness::World;
use crate::harness::sa::SaWorld;
use crate::harness::sa::layout::BROADCAST;
use crate::harness::sa::messages::join;

const BROADCAST_MLID: u128 = Lid::MIN_MULTICAST.0 as u128;

fn is_active(fabric: &Simulator, port: PortRef) -> bool {
    fabric.topology().port(port).info.state() == PortState::Active
}

fn active_hosts(fabric: &Simulator) -> Vec<PortRef> {
    hosts(fabric).into_iter().filter(|&host| is_active(fabric, host)).collect()
}

/// The switches that a packet between two hosts passes. `None` if it does not arrive over Active links.
fn route(fabric: &Simulator, from: PortRef, to: PortRef) -> Option<Vec<NodeId>> {
    let topology = fabric.topology();
    let lid = topology.port(to).info.lid();
    let mut switches = Vec::new();
    let mut egress = from;
    loop {
        let far = topology.peer(egress).filter(|&far| is_active(fabric, egress) && is_active(fabric, far))?;
        if far == to {
            return Some(switches);
        }
        let node = Some(topology.node(far.node)).filter(|node| node.is_switch() && !switches.contains(&far.node))?;
        switches.push(far.node);
        egress = far.node.port(Some(fabric.lft_entry(far.node, lid)).filter(|&number| node.has_port(number))?);
    }
}

fn pairs(hosts: &[PortRef]) -> impl Iterator<Item = (PortRef, PortRef)> {
    hosts.iter().flat_map(|&from| hosts.iter().map(move |&to| (from, to))).filter(|(from, to)| from != to)
}

impl World {
    fn is_active(&self, name: &str, number: u8) -> bool {
        self.port_info(name, number).state() == PortState::Active
    }

    fn ask_for_sweep(&self, request: SweepRequest) {
        self.sms[0].with_control(|control, now| control.request_sweep(request, now));
    }

    /// Asserts that packets arrive between all hosts that are Active.
    #[track_caller]
    fn assert_unicast_works(&self) {
        let fabric = self.fabric();
        let hosts = active_hosts(&fabric);
        let broken = pairs(&hosts).find(|&(from, to)| route(&fabric, from, to).is_none());
        let names = broken.map(|(from, to)| [from, to].map(|host| fabric.topology().name(host).to_string()));
        assert_eq!(names, None, "{:#?}", self.log().lines());
    }
}

impl SaWorld {
    #[track_caller]
    fn join_broadcast(&mut self, host: &str) {
        self.query_record(host, join(BROADCAST, self.gid(host), 1));
    }
}

//! Follows every LID from every switch. Routes to one LID merge, so each LFT entry is read only once.

use weft_fabric::{NodeId, PortRef};
use weft_mad::{Lid, PortNum};

use super::Subnet;

/// Where an egress port leads.
#[derive(Clone, Copy)]
enum Next {
    /// Out of the subnet, or nowhere at all.
    Nothing,
    Switch(u32),
    EndPort(PortRef),
}

struct Switch {
    node: NodeId,
    /// Indexed by port number.
    next_by_port: Vec<Next>,
}

pub(super) fn check(subnet: &Subnet, owners: &[Option<PortRef>]) -> Result<(), String> {
    let switches = switches_of(subnet);
    // For each switch, the last walk through it: the LID, and the switch at which the walk began.
    let mut walked = vec![(Lid::UNASSIGNED, 0); switches.len()];
    for (lid, owner) in (0..).map(Lid).zip(owners).filter_map(|(lid, &owner)| Some((lid, owner?))) {
        for start in 0..switches.len() {
            let mut at = start;
            while walked[at].0 != lid {
                walked[at] = (lid, start);
                let switch = &switches[at];
                let egress = subnet.hardware.lft_entry(switch.node, lid);
                let fault = match switch.next_by_port.get(egress.index()).copied().unwrap_or(Next::Nothing) {
                    Next::EndPort(port) if port == owner => break,
                    Next::EndPort(_) => "to the wrong end port",
                    Next::Nothing => "nowhere",
                    Next::Switch(next) if walked[next as usize] == (lid, start) => "into a loop",
                    Next::Switch(next) => {
                        at = next as usize;
                        continue;
                    }
                };
                let owner = subnet.hardware.topology.name(owner);
                return subnet.fault(switch.node.port(egress), format_args!("leads LID {lid} of {owner} {fault}"));
            }
        }
    }
    Ok(())
}

fn switches_of(subnet: &Subnet) -> Vec<Switch> {
    let topology = &subnet.hardware.topology;
    let mut switches = Vec::new();
    let mut index_of = vec![None; topology.slot_count()];
    for &port in subnet.end_ports.iter().filter(|port| port.number == PortNum::MANAGEMENT) {
        let mut next_by_port = vec![Next::Nothing; usize::from(topology.node(port.node).info.port_count()) + 1];
        next_by_port[PortNum::MANAGEMENT.index()] = Next::EndPort(port);
        index_of[port.node.index()] = Some(switches.len() as u32);
        switches.push(Switch { node: port.node, next_by_port });
    }
    for &(port, peer) in &subnet.links {
        if let Some(index) = index_of[port.node.index()] {
            let next = index_of[peer.node.index()].map_or(Next::EndPort(peer), Next::Switch);
            switches[index as usize].next_by_port[port.number.index()] = next;
        }
    }
    switches
}

//! Shows the election where the other managers are.

use std::collections::BTreeSet;

use weft_election::Event;
use weft_fabric::PortRef;
use weft_mad::{BlockNum, CapabilityMask, ForwardingBlock, Guid, Lid, NodeInfo, PortInfo, PortState, Producer};

use super::model::Known;
use super::smp_client::{Query, Target, Wire};
use crate::Host;
use crate::control::{Contact, ManagerPort, OwnPort, Roster};
use crate::keys::Lock;

/// Ports name one master, or a few after subnets were joined.
const MAX_ABSENT_MASTERS: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// The ports in [`Known::unasked`] are asked.
    Pass,
    /// The whole fabric has just been read, and every manager is asked.
    Survey,
}

/// Returns when the managers that are in doubt have answered, or have failed to.
pub async fn consult(wire: &Wire<'_, impl Host>, known: &mut Known, scope: Scope) {
    known.refresh_paths();
    let hides_master = !known.unclaimed.is_empty() && hides_master(wire, known).await;
    let unasked = std::mem::take(&mut known.unasked);
    let others = known.managers.iter().filter(|&&port| port != known.root);
    let roster = Roster {
        own_port: own_port(wire, known, known.info(known.root)),
        own_place: place(known, known.root),
        others: others.map(|&port| contact(wire, known, port, unasked.contains(&port))).collect(),
        hides_master,
        is_reachable: &|guid| known.find_port(guid).is_some(),
    };
    wire.host().control(|control, now| control.report_roster(roster, now));
    if scope == Scope::Survey {
        wire.report(Event::SurveyEnded);
    }
    wire.answers().await;
}

/// Whether the port with this GUID is still at the end of its path, and has IsSM.
///
/// It goes hop by hop, because the switch before a broken link says so at once, where the port would cost a timeout.
pub async fn is_in_place(wire: &Wire<'_, impl Host>, known: &mut Known, guid: Guid) -> bool {
    known.refresh_paths();
    let Some(port) = known.find_port(guid) else { return false };
    for gate in known.gates_to(Target::Node(port)).into_iter().rev() {
        if !wire.read(known, |known| known.get_port_info(gate)).await.is_some_and(|info| info.state().is_up()) {
            return false;
        }
    }
    let has_is_sm = |info: PortInfo| info.capabilities().contains(CapabilityMask::IS_SM);
    wire.read(known, |_| Query::get(port, 0)).await.is_some_and(|info: NodeInfo| info.port_guid() == guid)
        && wire.read(known, |known| known.get_port_info(port)).await.is_some_and(has_is_sm)
}

pub fn own_port(wire: &Wire<'_, impl Host>, known: &Known, own: &PortInfo) -> OwnPort {
    OwnPort {
        lid: own.lid(),
        producer: Producer::from_code(known.topology.node(known.root.node).info.node_type().code().into()),
        capabilities: own.capabilities(),
        lock: Lock::of(own, &wire.configuration.settings),
        has_master: own.state() == PortState::Active && own.master_sm_lid() != own.lid(),
    }
}

fn place(known: &Known, port: PortRef) -> ManagerPort {
    let (node, guid) = (known.topology.node(port.node), known.topology.port(port).guid);
    ManagerPort {
        node_name: node.name(),
        node_guid: node.guid(),
        number: port.number,
        guid,
        lid: known.info(port).lid(),
    }
}

fn contact(wire: &Wire<'_, impl Host>, known: &Known, port: PortRef, is_doubted: bool) -> Contact {
    Contact {
        port: place(known, port),
        name: known.topology.name(port).to_string(),
        path: known.path(Target::Node(port)),
        m_key: wire.keyring().first_choice(Some(known.topology.port(port).guid)),
        names_itself: known.names_itself(port),
        is_doubted,
    }
}

/// The ports name a master that is none of those we read, and its LID is routed to a node that is alive but left out.
async fn hides_master(wire: &Wire<'_, impl Host>, known: &mut Known) -> bool {
    let gates: Vec<PortRef> =
        known.troubles.left_out_but_alive().filter(|&gate| known.info(gate).state() == PortState::Active).collect();
    if gates.is_empty() {
        return false;
    }
    let lids: BTreeSet<Lid> = known.topology.end_ports().map(|port| known.info(port).lid()).collect();
    let running =
        known.topology.end_ports().map(|port| known.info(port)).filter(|info| info.state() == PortState::Active);
    let absent: BTreeSet<Lid> =
        running.map(|info| info.master_sm_lid()).filter(|lid| lid.is_unicast() && !lids.contains(lid)).collect();
    for (&lid, &gate) in
        absent.iter().take(MAX_ABSENT_MASTERS).flat_map(|lid| gates.iter().map(move |gate| (lid, gate)))
    {
        let entry = |_: &Known| Query::<ForwardingBlock>::get(gate, BlockNum::of(lid).0.into());
        if !known.is_switch(gate) || wire.read(known, entry).await.is_none_or(|block| block.port(lid) == gate.number) {
            return true;
        }
    }
    false
}

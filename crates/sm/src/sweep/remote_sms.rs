//! Tells the election where the other SMs are, and how to reach them.

use std::collections::BTreeSet;

use weft_election::Event;
use weft_fabric::PortRef;
use weft_mad::{BlockNum, CapabilityMask, Guid, LftBlock, Lid, NodeInfo, PortInfo, PortState, Producer};

use super::smp_client::{SmpClient, SmpOp};
use super::state::{SweepState, Target, Task};
use crate::Runtime;
use crate::control::{OwnPort, RemoteSmPort, SmPort, SmPortReport};
use crate::keys::OwnProtection;

/// The ports' MasterSMLIDs name one master, or a few after subnets were joined.
const MAX_ABSENT_MASTERS: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum SmCheckScope {
    /// Only the SMs in [`Task::PollSm`] are polled.
    Pass,
    /// The whole fabric has just been read, and every SM is polled.
    Survey,
}

/// Reports the SMs to the election. Returns when the stale ones have answered its SMInfo polls, or have failed to.
pub(crate) async fn check_sms(client: &SmpClient<'_, impl Runtime>, state: &mut SweepState, scope: SmCheckScope) {
    state.refresh_paths();
    let hides_master = !state.work[Task::Claim].is_empty() && is_master_behind_failed_link(client, state).await;
    let stale_sms = state.work.take(Task::PollSm);
    let others = state.sm_ports().iter().filter(|&&port| port != state.own_port() && state.is_managed(port));
    let roster = SmPortReport {
        own_port: own_port_status(state, state.info(state.own_port())),
        own_location: sm_location(state, state.own_port()),
        others: others.map(|&port| contact(client, state, port, stale_sms.contains(&port))).collect(),
        has_hidden_master: hides_master,
        is_reachable: &|guid| state.find_port(guid).is_some_and(|port| state.is_managed(port)),
    };
    client.runtime().control(|control, now| control.report_sm_ports(roster, now));
    client.offer_links(state);
    if scope == SmCheckScope::Survey {
        client.report(Event::DiscoveryEnded);
    }
    client.wait_for_sm_polls().await;
}

/// Whether the port with this GUID is still at the end of its path, and has IsSM.
///
/// Checks hop by hop: the switch before a broken link reports it at once, while asking the port would cost a timeout.
pub(crate) async fn is_still_there(client: &SmpClient<'_, impl Runtime>, state: &mut SweepState, guid: Guid) -> bool {
    state.refresh_paths();
    let Some(port) = state.find_port(guid) else { return false };
    for egress_port in state.egress_ports_to(Target::Node(port)).into_iter().rev() {
        let info = client.try_get(state, |state| SmpOp::get_port_info(state, egress_port)).await;
        if !info.is_some_and(|info| info.state().is_up()) {
            return false;
        }
    }
    let has_is_sm = |info: PortInfo| info.capabilities().contains(CapabilityMask::IS_SM);
    client.try_get(state, |_| SmpOp::get(port, 0)).await.is_some_and(|info: NodeInfo| info.port_guid() == guid)
        && client.try_get(state, |state| SmpOp::get_port_info(state, port)).await.is_some_and(has_is_sm)
}

pub(crate) fn own_port_status(state: &SweepState, own: &PortInfo) -> OwnPort {
    OwnPort {
        lid: own.lid(),
        producer: Producer::from_code(state.topology().node(state.own_port().node).info.node_type().code().into()),
        capabilities: own.capabilities(),
        protection: OwnProtection::of(own, state.cable_end(state.own_port()).guid, &state.configuration.settings),
        has_master: own.state() == PortState::Active && own.master_sm_lid() != own.lid(),
    }
}

fn sm_location(state: &SweepState, port: PortRef) -> SmPort {
    let node = state.topology().node(port.node);
    let guid = state.topology().port(port).guid;
    SmPort { node_name: node.name(), node_guid: node.guid(), number: port.number, guid, lid: state.info(port).lid() }
}

fn contact(client: &SmpClient<'_, impl Runtime>, state: &SweepState, port: PortRef, is_stale: bool) -> RemoteSmPort {
    RemoteSmPort {
        port: sm_location(state, port),
        name: state.topology().name(port).to_string(),
        path: state.path(Target::Node(port)),
        m_key: client.keyring().first_choice(Some(state.topology().port(port).guid)),
        claims_master: state.is_own_master(port),
        is_stale,
    }
}

/// Whether the ports name a master that we have not found, and its LID is routed over a failed link to a live node.
async fn is_master_behind_failed_link(client: &SmpClient<'_, impl Runtime>, state: &mut SweepState) -> bool {
    let egress_ports: Vec<PortRef> = state
        .health
        .failures
        .failed_links_that_respond()
        .filter(|&egress_port| state.info(egress_port).state() == PortState::Active)
        .collect();
    if egress_ports.is_empty() {
        return false;
    }
    let lids: BTreeSet<Lid> = state.topology().end_ports().map(|port| state.info(port).lid()).collect();
    let running =
        state.topology().end_ports().map(|port| state.info(port)).filter(|info| info.state() == PortState::Active);
    let absent: BTreeSet<Lid> =
        running.map(|info| info.master_sm_lid()).filter(|lid| lid.is_unicast() && !lids.contains(lid)).collect();
    for &lid in absent.iter().take(MAX_ABSENT_MASTERS) {
        for &egress_port in &egress_ports {
            if !state.is_switch(egress_port) {
                return true;
            }
            let block =
                client.try_get(state, |_| SmpOp::<LftBlock>::get(egress_port, BlockNum::of(lid).0.into())).await;
            if block.is_none_or(|block| block.port(lid) == egress_port.number) {
                return true;
            }
        }
    }
    false
}

//! Tells the election where the other SMs are, and how to reach them.

use std::collections::BTreeSet;

use weft_election::Event;
use weft_fabric::PortRef;
use weft_mad::{BlockNum, CapabilityMask, Guid, LftBlock, Lid, NodeInfo, PortInfo, PortState, Producer};

use super::model::{SubnetModel, Target};
use super::smp_client::{SmpClient, SmpOp};
use crate::Runtime;
use crate::control::{OwnPort, RemoteSmPort, SmPort, SmPortReport};
use crate::keys::OwnProtection;

/// The ports' MasterSMLIDs name one master, or a few after subnets were joined.
const MAX_ABSENT_MASTERS: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum SmCheckScope {
    /// Only the SMs in [`SubnetModel::stale_sms`] are polled.
    Pass,
    /// The whole fabric has just been read, and every SM is polled.
    Survey,
}

/// Reports the SMs to the election. Returns when the stale ones have answered its SMInfo polls, or have failed to.
pub(crate) async fn check_sms(client: &SmpClient<'_, impl Runtime>, model: &mut SubnetModel, scope: SmCheckScope) {
    model.refresh_paths();
    let hides_master = !model.unclaimed.is_empty() && is_master_behind_failed_link(client, model).await;
    let stale_sms = std::mem::take(&mut model.stale_sms);
    let others = model.sm_ports.iter().filter(|&&port| port != model.own_port);
    let roster = SmPortReport {
        own_port: own_port_status(client, model, model.info(model.own_port)),
        own_location: sm_location(model, model.own_port),
        others: others.map(|&port| contact(client, model, port, stale_sms.contains(&port))).collect(),
        has_hidden_master: hides_master,
        is_reachable: &|guid| model.find_port(guid).is_some(),
    };
    client.runtime().control(|control, now| control.report_sm_ports(roster, now));
    if scope == SmCheckScope::Survey {
        client.report(Event::DiscoveryEnded);
    }
    client.wait_for_sm_polls().await;
}

/// Whether the port with this GUID is still at the end of its path, and has IsSM.
///
/// Checks hop by hop: the switch before a broken link reports it at once, while asking the port would cost a timeout.
pub(crate) async fn is_still_there(client: &SmpClient<'_, impl Runtime>, model: &mut SubnetModel, guid: Guid) -> bool {
    model.refresh_paths();
    let Some(port) = model.find_port(guid) else { return false };
    for egress_port in model.egress_ports_to(Target::Node(port)).into_iter().rev() {
        let info = client.try_get(model, |model| SmpOp::get_port_info(model, egress_port)).await;
        if !info.is_some_and(|info| info.state().is_up()) {
            return false;
        }
    }
    let has_is_sm = |info: PortInfo| info.capabilities().contains(CapabilityMask::IS_SM);
    client.try_get(model, |_| SmpOp::get(port, 0)).await.is_some_and(|info: NodeInfo| info.port_guid() == guid)
        && client.try_get(model, |model| SmpOp::get_port_info(model, port)).await.is_some_and(has_is_sm)
}

pub(crate) fn own_port_status(client: &SmpClient<'_, impl Runtime>, model: &SubnetModel, own: &PortInfo) -> OwnPort {
    OwnPort {
        lid: own.lid(),
        producer: Producer::from_code(model.topology.node(model.own_port.node).info.node_type().code().into()),
        capabilities: own.capabilities(),
        protection: OwnProtection::of(own, &client.configuration.settings),
        has_master: own.state() == PortState::Active && own.master_sm_lid() != own.lid(),
    }
}

fn sm_location(model: &SubnetModel, port: PortRef) -> SmPort {
    let node = model.topology.node(port.node);
    let guid = model.topology.port(port).guid;
    SmPort { node_name: node.name(), node_guid: node.guid(), number: port.number, guid, lid: model.info(port).lid() }
}

fn contact(client: &SmpClient<'_, impl Runtime>, model: &SubnetModel, port: PortRef, is_stale: bool) -> RemoteSmPort {
    RemoteSmPort {
        port: sm_location(model, port),
        name: model.topology.name(port).to_string(),
        path: model.path(Target::Node(port)),
        m_key: client.keyring().first_choice(Some(model.topology.port(port).guid)),
        claims_master: model.is_own_master(port),
        is_stale,
    }
}

/// Whether the ports name a master that we have not found, and its LID is routed over a failed link to a live node.
async fn is_master_behind_failed_link(client: &SmpClient<'_, impl Runtime>, model: &mut SubnetModel) -> bool {
    let egress_ports: Vec<PortRef> = model
        .failures
        .failed_links_that_respond()
        .filter(|&egress_port| model.info(egress_port).state() == PortState::Active)
        .collect();
    if egress_ports.is_empty() {
        return false;
    }
    let lids: BTreeSet<Lid> = model.topology.end_ports().map(|port| model.info(port).lid()).collect();
    let running =
        model.topology.end_ports().map(|port| model.info(port)).filter(|info| info.state() == PortState::Active);
    let absent: BTreeSet<Lid> =
        running.map(|info| info.master_sm_lid()).filter(|lid| lid.is_unicast() && !lids.contains(lid)).collect();
    for &lid in absent.iter().take(MAX_ABSENT_MASTERS) {
        for &egress_port in &egress_ports {
            if !model.is_switch(egress_port) {
                return true;
            }
            let block =
                client.try_get(model, |_| SmpOp::<LftBlock>::get(egress_port, BlockNum::of(lid).0.into())).await;
            if block.is_none_or(|block| block.port(lid) == egress_port.number) {
                return true;
            }
        }
    }
    false
}

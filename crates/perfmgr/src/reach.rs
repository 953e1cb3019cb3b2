//! The LID, P_Key and SL that lead to an agent.

use weft_fabric::PortRef;
use weft_mad::pm::PmClassPortInfo;
use weft_mad::transport::Address;
use weft_mad::{Lid, PKey, PortState, QKey, ServiceLevel};
use weft_subnet::Snapshot;

use crate::Trouble;

const QP1: u32 = 1;

/// Whether the end port takes packets on QP1. A switch's base port 0 has no state to speak of.
pub fn is_listening(subnet: &Snapshot, end_port: PortRef) -> bool {
    let (node, info) = (subnet.topology.node(end_port.node), &subnet.topology.port(end_port).info);
    let is_base_port0 = node.is_switch() && !node.switch_info.enhanced_port0();
    (is_base_port0 || info.state() == PortState::Active)
        && info.lid().is_unicast()
        && !subnet.misaddressed.contains(&end_port)
}

pub fn address(subnet: &Snapshot, end_port: PortRef) -> Result<Address, Trouble> {
    let port = subnet.topology.port(end_port);
    // A port whose table was never read has the one that it starts with.
    let keys = if port.pkeys.is_empty() { &[PKey::DEFAULT_FULL] } else { &*port.pkeys };
    let pkey_index = own_index(subnet, |own| keys.iter().any(|&key| own.admits(key))).ok_or(Trouble::NoPartition)?;
    Ok(to(subnet, port.info.lid(), QP1, pkey_index, port.info.master_sm_sl()))
}

/// Where the agent that has the LID `agent` wants to be asked instead.
pub fn redirected(subnet: &Snapshot, agent: Lid, info: &PmClassPortInfo) -> Result<Address, Trouble> {
    let (lid, queue_pair) = (info.redirect_lid(), info.redirect_queue_pair());
    let pkey_index = own_index(subnet, |own| own.admits(info.redirect_pkey().as_full()));
    Err(Trouble::Redirects(match pkey_index {
        _ if !lid.is_unicast() => "names no LID",
        _ if queue_pair == 0 || info.redirect_q_key() != QKey::GSI => "to QP0, or with a Q_Key of its own",
        // A request does not name its node, so this would read and clear that port's counters.
        _ if queue_pair == QP1 && lid != agent => "to the agent of another port",
        None => "to a partition that the manager's port is not in",
        Some(index) => return Ok(to(subnet, lid, queue_pair, index, info.redirect_service_level())),
    }))
}

/// Where routes are layered, any level but the pair's own could close a credit loop.
fn to(subnet: &Snapshot, lid: Lid, queue_pair_number: u32, pkey_index: u16, level: ServiceLevel) -> Address {
    let (levels, own) = (&subnet.routes.path_sls, subnet.topology.port(subnet.manager).info.lid());
    let service_level = if levels.is_layered() { levels.sl(own, lid) } else { level };
    Address { lid, queue_pair_number, service_level, pkey_index, ..Address::default() }
}

/// The slot in the manager's own table. The default partition is preferred, and then a full membership.
fn own_index(subnet: &Snapshot, fits: impl Fn(PKey) -> bool) -> Option<u16> {
    let slots = (0..=u16::MAX).zip(subnet.topology.port(subnet.manager).pkeys.iter().copied());
    let best = slots.filter(|&(_, key)| fits(key)).max_by_key(|(_, key)| (key.partition(), key.is_full()));
    best.map(|(index, _)| index)
}

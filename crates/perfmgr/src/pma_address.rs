//! The LID, P_Key and SL that lead to a PMA.

use weft_fabric::PortRef;
use weft_mad::pm::PmClassPortInfo;
use weft_mad::transport::Address;
use weft_mad::{Lid, PKey, PortState, QKey, Sl};
use weft_subnet::Snapshot;

use crate::PmaFault;

const QP1: u32 = 1;

/// Whether the end port takes packets on QP1. A switch's base port 0 has no meaningful PortState.
///
/// An unmanaged port counts too, since its PMA may answer although no SMP reaches its SMA.
pub(crate) fn is_listening(subnet: &Snapshot, end_port: PortRef) -> bool {
    let node = subnet.topology.node(end_port.node);
    let info = &subnet.topology.port(end_port).info;
    let is_base_port0 = node.is_switch() && !node.switch_info.enhanced_port0();
    (is_base_port0 || info.state() == PortState::Active) && subnet.lids_of(subnet.topology.endpoint(end_port)).is_some()
}

pub(crate) fn address(subnet: &Snapshot, end_port: PortRef) -> Result<Address, PmaFault> {
    let port = subnet.topology.port(end_port);
    let pkeys = subnet.topology.endpoint(end_port).pkeys;
    // If the port's P_Key table was never read, assume the default table.
    let keys = if pkeys.is_empty() { &[PKey::DEFAULT_FULL] } else { pkeys };
    let pkey_index =
        sm_pkey_index(subnet, |own| keys.iter().any(|&key| own.admits(key))).ok_or(PmaFault::NoPartition)?;
    Ok(to(subnet, port.info.lid(), QP1, pkey_index, port.info.master_sm_sl()))
}

/// The address to which the PMA with the LID `pma` redirects its requests.
pub(crate) fn redirected(subnet: &Snapshot, pma: Lid, info: &PmClassPortInfo) -> Result<Address, PmaFault> {
    let lid = info.redirect_lid();
    let queue_pair = info.redirect_queue_pair();
    let pkey_index = sm_pkey_index(subnet, |own| own.admits(info.redirect_pkey().as_full()));
    Err(PmaFault::BadRedirect(match pkey_index {
        _ if !lid.is_unicast() => "names no LID",
        _ if queue_pair == 0 || info.redirect_q_key() != QKey::GSI => "to QP0, or with a Q_Key of its own",
        // A request does not name its node, so following this would read and clear the other port's counters.
        _ if queue_pair == QP1 && lid != pma => "to the PMA of another port",
        None => "to a partition that the SM's port is not in",
        Some(index) => return Ok(to(subnet, lid, queue_pair, index, info.redirect_service_level())),
    }))
}

/// If the routing engine assigns SLs, any SL but the pair's own could close a credit loop.
fn to(subnet: &Snapshot, lid: Lid, queue_pair_number: u32, pkey_index: u16, sl: Sl) -> Address {
    let sls = &subnet.routes.path_sls;
    let sm_lid = subnet.topology.port(subnet.sm_port).info.lid();
    let service_level = if sls.is_layered() { sls.sl(sm_lid, lid) } else { sl };
    Address { lid, queue_pair_number, service_level, pkey_index, ..Address::default() }
}

/// The index of a fitting P_Key in the SM port's table. Prefers the default partition, and then full membership.
fn sm_pkey_index(subnet: &Snapshot, fits: impl Fn(PKey) -> bool) -> Option<u16> {
    let slots = (0..=u16::MAX).zip(subnet.topology.endpoint(subnet.sm_port).pkeys.iter().copied());
    let best = slots.filter(|&(_, key)| fits(key)).max_by_key(|(_, key)| (key.partition(), key.is_full()));
    best.map(|(index, _)| index)
}

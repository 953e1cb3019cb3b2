//! Works out the subnet-wide settings from the PortInfo of the running ports.
//!
//! The value that most ports have wins, so that neither a lying host nor an interrupted change decides.

use std::collections::{BTreeMap, BTreeSet};

use weft_config::{PartitionEnforcement, Settings};
use weft_fabric::PortRef;
use weft_mad::{AttributeId, Lid, Lmc, PortInfo, PortState, VlCount};
use weft_subnet::FailureCause;

use crate::fabric_policy::{FabricPolicy, LinkLimits, PolicyPart, Value};
use crate::keys::{Keyring, Protection, SubnetProtection};
use crate::sweep::smp_client::{SmpOp, SweepIo};
use crate::sweep::state::{SweepState, Task};

/// The end ports that a master has configured since they last started.
pub(crate) fn running_ports(state: &SweepState) -> Vec<PortRef> {
    state.topology().end_ports().filter(|&port| is_running(state, port)).collect()
}

pub(crate) fn is_running(state: &SweepState, end_port: PortRef) -> bool {
    let info = state.info(end_port);
    let is_up = match state.topology().peer(end_port) {
        Some(peer) => state.lowest_state((end_port, peer)) == PortState::Active,
        None => state.is_switch(end_port) && state.is_running(end_port.node),
    };
    is_up && info.lid().is_unicast() && !state.work[Task::FinishReading].contains(&end_port)
}

/// Whether an HCA port has lost only its link, as when its switch reboots, and still holds what a master gave it.
pub(crate) fn is_idle(state: &SweepState, end_port: PortRef) -> bool {
    let info = state.info(end_port);
    let is_addressed = info.lid().is_unicast() && info.master_sm_lid().is_unicast();
    is_addressed
        && !state.is_switch(end_port)
        && !state.work[Task::FinishReading].contains(&end_port)
        && !is_running(state, end_port)
}

/// Reads the ports again, and returns those that now show other settings. They count as failed.
pub(crate) async fn garbled_ports(io: &impl SweepIo, state: &mut SweepState, ports: Vec<PortRef>) -> Vec<PortRef> {
    let settings = |info: &PortInfo| (Protection::shown_in(info), info.subnet_prefix(), info.lmc());
    let mut garbled = Vec::new();
    io.send_required(state, ports, SmpOp::get_port_info, |state, port, info: PortInfo| {
        if settings(&info) != settings(state.info(port)) {
            state.record_node_failure(port, FailureCause::IgnoresSet(AttributeId::PortInfo));
            garbled.push(port);
        }
    })
    .await;
    garbled
}

pub(crate) fn master_lid(state: &SweepState, running: &[PortRef]) -> Option<Lid> {
    most_common(running.iter().map(|&port| state.info(port).master_sm_lid()))
}

pub(crate) fn note_settings(policy: &mut FabricPolicy, keyring: &Keyring, state: &SweepState, running: &[PortRef]) {
    let files = policy.files().clone();
    let infos = || running.iter().map(|&port| state.info(port));
    let nodes = BTreeSet::from_iter(running.iter().map(|port| port.node));
    let links = Vec::from_iter(active_links(state).filter(|port| nodes.contains(&port.node)));
    let vls = find_vls(state, &links, &files.settings);
    let values = [
        (PolicyPart::Enforcement, find_enforcement(state, running, &files.settings)),
        (PolicyPart::MKey, most_common(running.iter().map(|&port| shown_protection(keyring, state, port)))),
        (PolicyPart::SubnetPrefix, most_common(infos().map(|info| Value::SubnetPrefix(info.subnet_prefix())))),
        (PolicyPart::Lmc, find_lmc(state, running, &files.settings)),
        (PolicyPart::Vls, vls.map(Value::Vls)),
    ];
    for (part, value) in values {
        if let Some(value) = value {
            policy.note_value(part, value);
        }
    }
    for port in links {
        let Some((largest_mtu, most_vls)) = state.link_capacity(port) else { continue };
        let info = state.info(port);
        let limits = LinkLimits {
            mtu: Some(info.neighbor_mtu()).filter(|mtu| mtu.bytes().is_some() && *mtu < largest_mtu),
            vls: Some(info.operational_vls()).filter(|&found| found < most_vls && Some(found) < vls),
        };
        policy.note_link(state.link_name(port), limits);
    }
}

fn shown_protection(keyring: &Keyring, state: &SweepState, end_port: PortRef) -> Value {
    let Some(shown) = Protection::shown_in(state.info(end_port)) else { return Value::HiddenMKey };
    Value::MKey(SubnetProtection::shown_by(shown, keyring.scheme_of(state.cable_end(end_port).guid, shown.key)))
}

/// One end of each Active link. The switch's end is preferred, because an HCA can claim any value.
fn active_links(state: &SweepState) -> impl Iterator<Item = PortRef> {
    let links =
        state.topology().links().filter(|&(near, far)| (state.is_switch(near), near) > (state.is_switch(far), far));
    let active = links.filter(|&link| state.lowest_state(link) == PortState::Active).map(|(near, _)| near);
    active.filter(|&port| state.info(port).operational_vls() >= VlCount::ONE)
}

/// The `max_op_vls` that explains the links' OperationalVLs. If several values do, the configured one is preferred.
fn find_vls(state: &SweepState, links: &[PortRef], settings: &Settings) -> Option<VlCount> {
    let found = |port| state.info(port).operational_vls().min(VlCount::FIFTEEN);
    let highest = links.iter().map(|&port| found(port)).max()?;
    let could_run = links.iter().filter_map(|&port| Some(state.link_capacity(port)?.1)).max()?;
    let configured = settings.max_op_vls();
    Some(if highest < could_run {
        highest
    } else if configured >= highest {
        configured
    } else {
        VlCount::FIFTEEN
    })
}

fn find_lmc(state: &SweepState, running: &[PortRef], settings: &Settings) -> Option<Value> {
    let of_hcas = running.iter().filter(|&&port| !state.is_switch(port)).map(|&port| state.info(port).lmc());
    let lmc = most_common(of_hcas)?;
    let enhanced = running.iter().filter(|&&port| state.is_switch(port) && !state.is_base_port0(port));
    let on_port0 = most_common(enhanced.map(|&port| state.info(port).lmc() == lmc)).unwrap_or(settings.lmc_esp0);
    Some(Value::Lmc { lmc, on_port0: on_port0 && lmc != Lmc(0) })
}

/// A switch port whose table is too small enforces nothing under any setting, so the ports that do enforce decide.
fn find_enforcement(state: &SweepState, running: &[PortRef], settings: &Settings) -> Option<Value> {
    let hca_ports = running.iter().filter(|&&port| !state.is_switch(port) && is_running(state, port));
    let peers = hca_ports.filter_map(|&hca_port| state.topology().peer(hca_port));
    let can_enforce = |&port: &PortRef| {
        let info = &state.topology().node(port.node).switch_info;
        state.is_switch(port)
            && state.pkey_slots(port) > 0
            && info.inbound_enforcement_cap()
            && info.outbound_enforcement_cap()
    };
    let switch_ports: Vec<PortRef> = peers.filter(can_enforce).collect();
    let directions = |&port: &PortRef| match (state.info(port).enforces_inbound(), state.info(port).enforces_outbound())
    {
        (true, true) => Some(PartitionEnforcement::Both),
        (true, false) => Some(PartitionEnforcement::Inbound),
        (false, true) => Some(PartitionEnforcement::Outbound),
        (false, false) => None,
    };
    match most_common(switch_ports.iter().filter_map(directions)) {
        Some(directions) => Some(Value::Enforcement(directions)),
        None if running.is_empty() => None,
        None if switch_ports.is_empty() => Value::of(PolicyPart::Enforcement, settings),
        None => Some(Value::Enforcement(PartitionEnforcement::Off)),
    }
}

/// Among equally common values the greatest wins, so any M_Key is preferred to none.
fn most_common<T: Copy + Ord>(values: impl Iterator<Item = T>) -> Option<T> {
    let mut counts = BTreeMap::<T, usize>::new();
    for value in values {
        *counts.entry(value).or_default() += 1;
    }
    counts.into_iter().max_by_key(|&(_, count)| count).map(|(value, _)| value)
}

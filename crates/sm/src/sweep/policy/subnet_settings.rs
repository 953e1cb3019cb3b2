//! Works out the subnet-wide settings from the PortInfo of the running ports.
//!
//! The value that most ports have counts, so neither a host that lies nor a change that was cut short decides.

use std::collections::{BTreeMap, BTreeSet};

use weft_config::{PartitionEnforcement, Settings};
use weft_fabric::PortRef;
use weft_mad::{Lid, Lmc, PortState, VirtualLanes};

use crate::fabric_policy::{FabricPolicy, LinkLimits, Part, Value};
use crate::keys::Protection;
use crate::sweep::model::Known;

/// The end ports that a master has configured since they last started.
pub fn running_ports(known: &Known) -> Vec<PortRef> {
    known.topology.end_ports().filter(|&port| is_running(known, port)).collect()
}

pub fn is_running(known: &Known, end_port: PortRef) -> bool {
    let info = known.info(end_port);
    let is_up = match known.topology.peer(end_port) {
        Some(peer) => known.lowest_state((end_port, peer)) == PortState::Active,
        None => known.is_switch(end_port) && known.is_running(end_port.node),
    };
    is_up && info.lid().is_unicast() && !known.unread.contains(&end_port)
}

/// A host that has lost only its link, as when its switch reboots, still holds what a master gave it.
pub fn is_idle(known: &Known, end_port: PortRef) -> bool {
    let info = known.info(end_port);
    let is_addressed = info.lid().is_unicast() && info.master_sm_lid().is_unicast();
    is_addressed && !known.is_switch(end_port) && !known.unread.contains(&end_port) && !is_running(known, end_port)
}

pub fn master_lid(known: &Known, running: &[PortRef]) -> Option<Lid> {
    most_common(running.iter().map(|&port| known.info(port).master_sm_lid()))
}

pub fn note_values(policy: &mut FabricPolicy, known: &Known, running: &[PortRef]) {
    let files = policy.files().clone();
    let infos = || running.iter().map(|&port| known.info(port));
    let nodes = BTreeSet::from_iter(running.iter().map(|port| port.node));
    let links = Vec::from_iter(active_links(known).filter(|port| nodes.contains(&port.node)));
    let vls = find_vls(known, &links, &files.settings);
    let values = [
        (Part::Enforcement, find_enforcement(known, running, &files.settings)),
        (
            Part::MKey,
            most_common(infos().map(|info| Protection::shown_in(info).map_or(Value::HiddenMKey, Value::MKey))),
        ),
        (Part::SubnetPrefix, most_common(infos().map(|info| Value::SubnetPrefix(info.subnet_prefix())))),
        (Part::Lmc, find_lmc(known, running, &files.settings)),
        (Part::Vls, vls.map(Value::Vls)),
    ];
    for (part, value) in values {
        if let Some(value) = value {
            policy.note_value(part, value);
        }
    }
    for port in links {
        let Some((largest_mtu, most_vls)) = known.link_capacity(port) else { continue };
        let info = known.info(port);
        let limits = LinkLimits {
            mtu: Some(info.neighbor_mtu()).filter(|mtu| mtu.bytes().is_some() && *mtu < largest_mtu),
            vls: Some(info.operational_vls()).filter(|&found| found < most_vls && Some(found) < vls),
        };
        policy.note_link(known.link_name(port), limits);
    }
}

/// Each by one end, which is a switch's if the link has one: a host can claim any value.
fn active_links(known: &Known) -> impl Iterator<Item = PortRef> {
    let links =
        known.topology.links().filter(|&(near, far)| (known.is_switch(near), near) > (known.is_switch(far), far));
    let active = links.filter(|&link| known.lowest_state(link) == PortState::Active).map(|(near, _)| near);
    active.filter(|&port| known.info(port).operational_vls() >= VirtualLanes::ONE)
}

/// The `max_op_vls` that explains the links. Where several do, it is that of the files.
fn find_vls(known: &Known, links: &[PortRef], settings: &Settings) -> Option<VirtualLanes> {
    let found = |port| known.info(port).operational_vls().min(VirtualLanes::FIFTEEN);
    let highest = links.iter().map(|&port| found(port)).max()?;
    let could_run = links.iter().filter_map(|&port| Some(known.link_capacity(port)?.1)).max()?;
    let configured = settings.max_op_vls();
    Some(if highest < could_run {
        highest
    } else if configured >= highest {
        configured
    } else {
        VirtualLanes::FIFTEEN
    })
}

fn find_lmc(known: &Known, running: &[PortRef], settings: &Settings) -> Option<Value> {
    let of_hosts = running.iter().filter(|&&port| !known.is_switch(port)).map(|&port| known.info(port).lmc());
    let lmc = most_common(of_hosts)?;
    let enhanced = running.iter().filter(|&&port| known.is_switch(port) && !known.is_base_port0(port));
    let on_port0 = most_common(enhanced.map(|&port| known.info(port).lmc() == lmc)).unwrap_or(settings.lmc_esp0);
    Some(Value::Lmc { lmc, on_port0: on_port0 && lmc != Lmc(0) })
}

/// A switch port whose table is too small enforces nothing under any setting, so the ports that do enforce decide.
fn find_enforcement(known: &Known, running: &[PortRef], settings: &Settings) -> Option<Value> {
    let hosts = running.iter().filter(|&&port| !known.is_switch(port) && is_running(known, port));
    let peers = hosts.filter_map(|&host| known.topology.peer(host));
    let can_enforce = |&port: &PortRef| {
        let info = &known.topology.node(port.node).switch_info;
        known.is_switch(port)
            && known.pkey_slots(port) > 0
            && info.inbound_enforcement_cap()
            && info.outbound_enforcement_cap()
    };
    let switch_ports: Vec<PortRef> = peers.filter(can_enforce).collect();
    let directions = |&port: &PortRef| match (known.info(port).enforces_inbound(), known.info(port).enforces_outbound())
    {
        (true, true) => Some(PartitionEnforcement::Both),
        (true, false) => Some(PartitionEnforcement::Inbound),
        (false, true) => Some(PartitionEnforcement::Outbound),
        (false, false) => None,
    };
    match most_common(switch_ports.iter().filter_map(directions)) {
        Some(directions) => Some(Value::Enforcement(directions)),
        None if switch_ports.is_empty() => Value::of(Part::Enforcement, settings).filter(|_| !running.is_empty()),
        None => Some(Value::Enforcement(PartitionEnforcement::Off)),
    }
}

/// Of those that are equally common the greatest wins, so any M_Key beats none.
fn most_common<T: Copy + Ord>(values: impl Iterator<Item = T>) -> Option<T> {
    let mut counts = BTreeMap::<T, usize>::new();
    for value in values {
        *counts.entry(value).or_default() += 1;
    }
    counts.into_iter().max_by_key(|&(_, count)| count).map(|(value, _)| value)
}

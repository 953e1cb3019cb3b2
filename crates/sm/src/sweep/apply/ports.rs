//! Writes each port's address and link parameters, without raising its state.

use std::collections::{BTreeMap, BTreeSet};

use tracing::{info, warn};
use weft_config::{QosTables, Settings};
use weft_fabric::PortRef;
use weft_mad::{
    AttributeId, CapabilityMask, Key, Lid, Lmc, Mtu, NodeType, PhysicalState, PortInfo, PortState, SubnetPrefix,
    VirtualLanes,
};

use super::Plan;
use super::master_level::MasterLevels;
use super::pkeys::enforcement;
use super::rates::fill_enabled_rates;
use crate::Host;
use crate::keys::Protection;
use crate::sweep::known::{Cause, Known};
use crate::sweep::peers::own_port;
use crate::sweep::wire::Wire;

/// The fields of an end port that must read back as they were written.
fn address(info: &PortInfo) -> (Lid, Lmc, Lid, SubnetPrefix) {
    (info.lid(), info.lmc(), info.master_sm_lid(), info.subnet_prefix())
}

fn sizes(info: &PortInfo) -> (Mtu, VirtualLanes) {
    (info.neighbor_mtu(), info.operational_vls())
}

#[derive(Clone, Copy, Debug)]
pub struct Retraining {
    sizes: (Mtu, VirtualLanes),
    /// The link has gone Active since.
    pub is_finished: bool,
}

pub async fn configure_ports(
    wire: &Wire<'_, impl Host>,
    known: &mut Known,
    plan: &mut Plan,
    settings: &Settings,
    levels: &MasterLevels,
) {
    let Some(own_lids) = plan.lids.lids_of(known.topology.port(known.root).guid) else { return };
    wire.host().control(|control, _| control.set_own_lid(own_lids.base()));
    let changed = plan.addresses.advance(&known.topology, (own_lids.base(), settings.subnet_prefix));
    let wanted = Wanted { plan, settings, protection: known.protection, levels, master_lid: own_lids.base() };

    let misaddressed = |&port: &PortRef| address(&wanted.addressed(known, port)) != address(known.info(port));
    let mut nodes = BTreeSet::from_iter(changed);
    nodes.extend(known.unconfigured.iter().filter(|&&port| known.is_end_port(port)).map(|port| port.node));
    let end_ports = nodes.into_iter().flat_map(|id| known.topology.end_ports_of(id));
    let misaddressed: Vec<PortRef> = end_ports.filter(misaddressed).collect();
    for port in misaddressed {
        known.unconfigured.insert(port);
        // Many adapters learn of a new master, or a new address, in no other way.
        known.unregistered.insert(port);
        // A node without its LID may have rebooted since we last saw its tables.
        if wanted.addressed(known, port).lid() != known.info(port).lid() {
            known.tables.forget(known.topology.node(port.node).guid());
        }
    }
    let is_end_port = |port: PortRef| known.topology.end_port_of(port) == port;
    let candidates = std::mem::take(&mut known.unconfigured).into_iter();
    let candidates = candidates.filter(|&port| known.is_in_use(port));
    let differing: BTreeSet<PortRef> = candidates.filter(|&port| wanted.differs(known, port)).collect();

    report_key_changes(known, &differing);
    wire.save_key_ahead(known);

    // Our own port first, since a port that learns our LID may use it at once.
    let mut stages: BTreeMap<_, Vec<PortRef>> = BTreeMap::new();
    differing.iter().for_each(|&port| stages.entry((port != known.root, !is_end_port(port))).or_default().push(port));
    known.unconfigured = differing;
    // Noted before the writes, since the answer to one may be lost with the link.
    let hosts = known.unconfigured.iter().filter(|&&port| !known.is_switch(port));
    let writes = hosts.map(|&port| (port, wanted.port_info(known, port)));
    let restarts = writes.filter(|(_, written)| written.state() == PortState::Down);
    let retrained: Vec<_> =
        restarts.map(|(port, written)| (port, Retraining { sizes: sizes(&written), is_finished: false })).collect();
    for &(port, _) in retrained.iter().filter(|&&(port, _)| known.info(port).state() == PortState::Active) {
        info!("Restarting the link of {} for a new MTU or number of virtual lanes", known.topology.name(port));
    }
    known.unregistered.extend(retrained.iter().map(|&(port, _)| port));
    for ports in stages.into_values() {
        let write = |known: &Known, port| known.set_port_info(port, wanted.port_info(known, port));
        wire.demand(known, ports, write, |known, port, reply| {
            let written = known.is_end_port(port).then(|| wanted.port_info(known, port));
            known.unconfigured.remove(&port);
            known.store_info(port, reply);
            let Some(written) = written else { return };
            if address(known.info(port)) != address(&written) {
                known.unconfigured.insert(port);
                return known.blame_node(port, Cause::Forgets(AttributeId::PortInfo));
            }
            if port == known.root {
                let own = own_port(wire, known, known.info(port));
                wire.host().control(|control, now| control.set_own_port(own, now));
            }
            if written.client_reregister() || settings.no_clients_rereg {
                known.unregistered.remove(&port);
            }
        })
        .await;
    }
    for (port, retraining) in retrained {
        plan.retrained.insert(known.topology.port(port).guid, retraining);
        for end in [Some(port), known.topology.peer(port)].into_iter().flatten() {
            known.topology.port_mut(end).info.set_state(PortState::Init);
            known.forget_lane_tables(end);
        }
    }
}

fn report_key_changes(known: &Known, ports: &BTreeSet<PortRef>) {
    let has_other_key = |&&port: &&PortRef| {
        known.is_end_port(port) && ![Key::NONE, known.protection.key].contains(&known.info(port).m_key())
    };
    match ports.iter().filter(has_other_key).count() {
        0 => {}
        count if known.protection.key == Key::NONE => {
            warn!(target: "system", "Removing the M_Key from {count} ports, since m_key is not set");
        }
        count => info!("Changing the M_Key of {count} ports"),
    }
}

pub struct Wanted<'a> {
    pub plan: &'a Plan,
    pub settings: &'a Settings,
    pub protection: Protection,
    pub levels: &'a MasterLevels,
    pub master_lid: Lid,
}

impl Wanted<'_> {
    fn differs(&self, known: &Known, port: PortRef) -> bool {
        let mut present = known.info(port).unchanged();
        if known.topology.peer(port).is_some() {
            present.set_link_down_default_state(known.info(port).link_down_default_state());
        }
        self.port_info(known, port) != present
    }

    fn addressed(&self, known: &Known, end_port: PortRef) -> PortInfo {
        let mut info = known.info(end_port).unchanged();
        if let Some(lids) = self.plan.lids.lids_of(known.topology.port(end_port).guid) {
            info.set_lid(lids.base()).set_lmc(lids.lmc()).set_master_sm_lid(self.master_lid);
            info.set_subnet_prefix(self.settings.subnet_prefix);
        }
        info
    }

    pub fn port_info(&self, known: &Known, port: PortRef) -> PortInfo {
        let (present, settings) = (known.info(port), self.settings);
        let is_end_port = known.is_end_port(port);
        let mut info = if is_end_port { self.addressed(known, port) } else { present.unchanged() };
        if is_end_port {
            let level = self.levels.of(known, self.plan, port).unwrap_or(present.master_sm_sl());
            info.set_master_sm_sl(level).set_subnet_timeout(settings.subnet_timeout);
            let is_new_to_us = known.unregistered.contains(&port);
            let understands = present.capabilities().contains(CapabilityMask::CLIENT_REREGISTRATION);
            info.set_client_reregister(is_new_to_us && understands && !settings.no_clients_rereg);
            self.protection.fill(&mut info);
        } else if let Some((inbound, outbound)) = enforcement(known, settings, port) {
            info.set_enforces_inbound(inbound).set_enforces_outbound(outbound);
        }
        if settings.qos && !known.is_base_port0(port) {
            let qos = QosTables::new(settings, known.kind(port));
            info.set_vl_high_limit(if present.vl_cap().count() > 1 { qos.high_limit } else { 0 });
        }
        match known.topology.peer(port) {
            Some(far) => self.fill_link(known, port, far, &mut info),
            None if !is_end_port => {}
            None if known.is_base_port0(port) => _ = info.set_neighbor_mtu(present.valid_mtu_cap()),
            None => {
                let lanes = valid_lanes(present).min(settings.max_op_vls);
                info.set_neighbor_mtu(present.valid_mtu_cap()).set_operational_vls(lanes);
            }
        }
        info
    }

    fn fill_link(&self, known: &Known, port: PortRef, far: PortRef, info: &mut PortInfo) {
        let (present, far_info, settings) = (known.info(port), known.info(far), self.settings);
        let lanes = link_lanes(present, far_info, settings);
        info.set_neighbor_mtu(present.valid_mtu_cap().min(far_info.valid_mtu_cap())).set_operational_vls(lanes);
        info.set_local_phy_errors(settings.local_phy_errors_threshold);
        info.set_overrun_errors(settings.overrun_errors_threshold);
        info.set_link_down_default_state(PhysicalState::Polling);
        fill_enabled_rates(known, settings, (port, far), info);

        let node_type = |port: PortRef| known.topology.node(port.node).info.node_type();
        match (node_type(port), node_type(far)) {
            (NodeType::Switch, NodeType::Switch) => {
                info.set_head_of_queue_life(settings.head_of_queue_lifetime)
                    .set_vl_stall_count(settings.vl_stall_count);
            }
            (NodeType::Switch, _) => {
                info.set_head_of_queue_life(settings.leaf_head_of_queue_lifetime);
                info.set_vl_stall_count(settings.leaf_vl_stall_count);
            }
            (NodeType::Router, _) => _ = info.set_head_of_queue_life(settings.leaf_head_of_queue_lifetime),
            _ => {}
        }

        // An adapter takes a new MTU or lane count only as its link trains. Once is enough, whatever it reads back.
        let was_retrained = self.plan.retrained.get(&known.topology.port(port).guid).is_some_and(|last| {
            let has_rebooted = last.is_finished && present.state() == PortState::Init;
            last.sizes == sizes(info) && !has_rebooted
        });
        if !known.is_switch(port) && sizes(info) != sizes(present) && !was_retrained {
            info.set_state(PortState::Down);
        }
    }
}

/// The OperationalVLs that both ends of a link get.
pub fn link_lanes(one: &PortInfo, other: &PortInfo, settings: &Settings) -> VirtualLanes {
    valid_lanes(one).min(valid_lanes(other)).min(settings.max_op_vls).max(VirtualLanes::ONE)
}

fn valid_lanes(info: &PortInfo) -> VirtualLanes {
    info.vl_cap().clamp(VirtualLanes::ONE, VirtualLanes::FIFTEEN)
}

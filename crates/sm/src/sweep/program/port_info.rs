//! Writes each port's address and link parameters, without raising its state.

use std::collections::{BTreeMap, BTreeSet};

use tracing::{info, warn};
use weft_config::QosTables;
use weft_fabric::PortRef;
use weft_mad::{
    AttributeId, CapabilityMask, Key, Lid, Lmc, Mtu, NodeType, PhysicalState, PortInfo, PortState, SubnetPrefix,
    VirtualLanes,
};
use weft_subnet::Cause;

use super::Plan;
use super::master_sm_sl::MasterLevels;
use super::pkeys::enforcement;
use super::link_rates::fill_enabled_rates;
use crate::dispatch::Failure;
use crate::keys::Protection;
use crate::sweep::model::Known;
use crate::sweep::remote_sms::own_port;
use crate::sweep::smp_client::{Target, Wire};
use crate::{Configuration, Host};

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
    /// Otherwise the Set, or only its answer, was lost.
    was_answered: bool,
}

pub async fn configure_ports(wire: &Wire<'_, impl Host>, known: &mut Known, plan: &mut Plan, levels: &MasterLevels) {
    let configuration = &*wire.configuration;
    let settings = &configuration.settings;
    let Some(own_lids) = plan.lids.lids_of(known.topology.port(known.root).guid) else { return };
    wire.host().control(|control, _| control.set_own_lid(own_lids.base()));
    let changed = plan.addresses.advance(&known.topology, (own_lids.base(), settings.subnet_prefix()));
    let wanted = Wanted { plan, configuration, levels, master_lid: own_lids.base() };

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
    let hosts = known.unconfigured.iter().filter(|&&port| !known.is_switch(port));
    let writes = hosts.map(|&port| (port, wanted.port_info(known, port)));
    let restarts = writes.filter(|(_, written)| written.state() == PortState::Down);
    let restarts: BTreeMap<PortRef, _> = restarts.map(|(port, written)| (port, sizes(&written))).collect();
    known.unregistered.extend(restarts.keys());
    let mut retrained = Vec::new();
    for ports in stages.into_values() {
        let write = |known: &Known, port| known.set_port_info(port, wanted.port_info(known, port));
        wire.exchange(known, ports, write, |known, port, answer| {
            // The answer to a restart may be lost with the link.
            let went_out = matches!(answer, Ok(_) | Err(Failure::NoAnswer | Failure::Refused(_)));
            if let Some(&sizes) = restarts.get(&port).filter(|_| went_out) {
                if known.info(port).state() == PortState::Active {
                    info!(
                        "Restarting the link of {} for a new MTU or number of virtual lanes",
                        known.topology.name(port)
                    );
                }
                retrained.push((
                    port,
                    Retraining { sizes, is_finished: false, was_answered: answer != Err(Failure::NoAnswer) },
                ));
            }
            let reply = match answer {
                Ok(reply) => reply,
                Err(failure) => return known.failed(Target::Node(port), AttributeId::PortInfo, failure),
            };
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
        known.is_end_port(port) && ![Key::NONE, known.protection_of(port).key].contains(&known.info(port).m_key())
    };
    match ports.iter().filter(has_other_key).count() {
        0 => {}
        count if known.protection.key == Key::NONE => {
            warn!(target: "system", "Removing the M_Key from {count} ports, since m_key is 0");
        }
        count => info!("Changing the M_Key of {count} ports"),
    }
}

pub struct Wanted<'a> {
    pub plan: &'a Plan,
    pub configuration: &'a Configuration,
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
            info.set_subnet_prefix(self.configuration.settings.subnet_prefix());
        }
        info
    }

    pub fn port_info(&self, known: &Known, port: PortRef) -> PortInfo {
        let (present, settings) = (known.info(port), &self.configuration.settings);
        let is_end_port = known.is_end_port(port);
        let mut info = if is_end_port { self.addressed(known, port) } else { present.unchanged() };
        if is_end_port {
            let level = self.levels.of(known, self.plan, port).unwrap_or(present.master_sm_sl());
            info.set_master_sm_sl(level).set_subnet_timeout(settings.subnet_timeout);
            let is_new_to_us = known.unregistered.contains(&port);
            let understands = present.capabilities().contains(CapabilityMask::CLIENT_REREGISTRATION);
            info.set_client_reregister(is_new_to_us && understands && !settings.no_clients_rereg);
            let own = self.configuration.inherited.protections.get(&known.topology.port(port).guid);
            own.copied().unwrap_or_else(|| Protection::new(settings)).fill(&mut info);
        } else if let Some((inbound, outbound)) = enforcement(known, settings, port) {
            info.set_enforces_inbound(inbound).set_enforces_outbound(outbound);
        }
        if settings.qos && !known.is_base_port0(port) {
            let qos = QosTables::new(settings, known.kind(port));
            info.set_vl_high_limit(if present.vl_cap().count() > 1 { qos.high_limit } else { 0 });
        }
        match known.topology.peer(port) {
            Some(far) => self.fill_link(known, port, far, &mut info),
            None if !is_end_port || known.is_base_port0(port) => {}
            None => {
                let lanes = present.vl_cap().clamp(VirtualLanes::ONE, VirtualLanes::FIFTEEN).min(settings.max_op_vls());
                info.set_neighbor_mtu(present.valid_mtu_cap()).set_operational_vls(lanes);
            }
        }
        info
    }

    fn fill_link(&self, known: &Known, port: PortRef, far: PortRef, info: &mut PortInfo) {
        let (present, settings) = (known.info(port), &self.configuration.settings);
        let (mtu, vls) = link_sizes(known, port, self.configuration);
        info.set_neighbor_mtu(mtu).set_operational_vls(vls);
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
            let never_went_down = !last.was_answered && !last.is_finished && present.state() == PortState::Active;
            last.sizes == sizes(info) && !has_rebooted && !never_went_down
        });
        let may_restart = present.state() != PortState::Active || self.configuration.inherited.may_change_vls;
        if !known.is_switch(port) && sizes(info) != sizes(present) && !was_retrained && may_restart {
            info.set_state(PortState::Down);
        }
    }
}

/// The NeighborMTU and OperationalVLs for this end of a link. An Active link keeps its own, unless the operator has
/// ordered other VLs.
pub fn link_sizes(known: &Known, port: PortRef, configuration: &Configuration) -> (Mtu, VirtualLanes) {
    let Configuration { settings, inherited, .. } = configuration;
    let far = known.topology.peer(port).unwrap_or(port);
    let (near_sizes, far_sizes) = (sizes(known.info(port)), sizes(known.info(far)));
    let (largest_mtu, most_vls) = known.link_capacity(port).unwrap_or(near_sizes);
    let limits = inherited.links.get(&known.link_name(port)).copied().unwrap_or_default();
    // Switch ports take new values without a restart, so an ISL whose ends disagree is set afresh.
    let keeps =
        known.lowest_state((port, far)) == PortState::Active && (near_sizes == far_sizes || !known.is_trunk(port));
    let mtu = match near_sizes.0.min(far_sizes.0) {
        mtu if keeps && (Mtu::BYTES_256..=largest_mtu).contains(&mtu) => mtu,
        _ => limits.mtu.map_or(largest_mtu, |limit| limit.min(largest_mtu)),
    };
    let vls = match near_sizes.1.min(far_sizes.1) {
        vls if keeps && !inherited.may_change_vls && (VirtualLanes::ONE..=most_vls).contains(&vls) => vls,
        _ => limits.vls.unwrap_or(settings.max_op_vls()).min(most_vls),
    };
    (mtu, vls)
}

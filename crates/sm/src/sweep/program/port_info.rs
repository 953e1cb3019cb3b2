//! Writes each port's PortInfo: its LID, M_Key and link parameters. `activate_ports.rs` raises the port state.

use std::collections::{BTreeMap, BTreeSet};

use tracing::{info, warn};
use weft_config::QosTables;
use weft_fabric::PortRef;
use weft_mad::{
    AttributeId, CapabilityMask, Key, Lid, Lmc, Mtu, NodeType, PhysicalState, PortInfo, PortState, SubnetPrefix,
    VlCount,
};
use weft_subnet::FailureCause;
use weft_text::counted;

use super::MasterState;
use super::link_rates::fill_enabled_rates;
use super::master_sm_sl::MasterSmSls;
use super::pkeys::wanted_enforcement;
use crate::dispatch::Failure;
use crate::keys::Protection;
use crate::sweep::model::{SubnetModel, Target};
use crate::sweep::remote_sms::own_port_status;
use crate::sweep::smp_client::{SmpClient, SmpOp};
use crate::{Configuration, Runtime};

/// The fields of an end port that must read back as they were written.
fn address(info: &PortInfo) -> (Lid, Lmc, Lid, SubnetPrefix) {
    (info.lid(), info.lmc(), info.master_sm_lid(), info.subnet_prefix())
}

fn sizes(info: &PortInfo) -> (Mtu, VlCount) {
    (info.neighbor_mtu(), info.operational_vls())
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Retraining {
    sizes: (Mtu, VlCount),
    /// The link has gone Active since.
    pub is_finished: bool,
    /// False if the Set that restarted the link, or only its reply, was lost.
    was_answered: bool,
}

pub(crate) async fn configure_ports(
    client: &SmpClient<'_, impl Runtime>,
    model: &mut SubnetModel,
    master: &mut MasterState,
    sls: &MasterSmSls,
) {
    let configuration = &*client.configuration;
    let settings = &configuration.settings;
    let Some(own_lids) = master.lids.lids_of(model.topology.port(model.own_port).guid) else { return };
    client.runtime().control(|control, _| control.set_own_lid(own_lids.base()));
    let changed = master.addresses.advance(&model.topology, (own_lids.base(), settings.subnet_prefix()));
    let wanted = WantedPortInfo { master, configuration, sls, master_lid: own_lids.base() };

    let misaddressed = |&port: &PortRef| address(&wanted.addressed(model, port)) != address(model.info(port));
    let mut nodes = BTreeSet::from_iter(changed);
    nodes.extend(model.port_info_due.iter().filter(|&&port| model.is_end_port(port)).map(|port| port.node));
    let end_ports = nodes.into_iter().flat_map(|id| model.topology.end_ports_of(id));
    let misaddressed: Vec<PortRef> = end_ports.filter(misaddressed).collect();
    for port in misaddressed {
        model.port_info_due.insert(port);
        // Many HCAs notice a new master or a new address only through ClientReregister.
        model.reregister_due.insert(port);
        // A node without its LID may have rebooted since we last saw its tables.
        if wanted.addressed(model, port).lid() != model.info(port).lid() {
            model.tables.forget(model.topology.node(port.node).guid());
        }
    }
    let is_end_port = |port: PortRef| model.topology.end_port_of(port) == port;
    let candidates = std::mem::take(&mut model.port_info_due).into_iter();
    let candidates = candidates.filter(|&port| model.is_in_use(port));
    let differing: BTreeSet<PortRef> = candidates.filter(|&port| wanted.differs(model, port)).collect();

    report_key_changes(model, &differing);
    client.save_key_ahead(model);

    // Write the SM's own port first, since a port that learns our LID may use it at once.
    let mut stages: BTreeMap<_, Vec<PortRef>> = BTreeMap::new();
    for &port in &differing {
        let stage = (port != model.own_port, !is_end_port(port));
        stages.entry(stage).or_default().push(port);
    }
    model.port_info_due = differing;
    let hca_ports = model.port_info_due.iter().filter(|&&port| !model.is_switch(port));
    let writes = hca_ports.map(|&port| (port, wanted.port_info(model, port)));
    let restarts = writes.filter(|(_, written)| written.state() == PortState::Down);
    let restarts: BTreeMap<PortRef, _> = restarts.map(|(port, written)| (port, sizes(&written))).collect();
    model.reregister_due.extend(restarts.keys());
    let mut retrained = Vec::new();
    for ports in stages.into_values() {
        let write = |model: &SubnetModel, port| SmpOp::set_port_info(model, port, wanted.port_info(model, port));
        client
            .send(model, ports, write, |model, port, answer| {
                // The answer to a restart may be lost with the link.
                let was_sent = matches!(answer, Ok(_) | Err(Failure::NoAnswer | Failure::Refused(_)));
                if was_sent && let Some(&sizes) = restarts.get(&port) {
                    if model.info(port).state() == PortState::Active {
                        info!("Restarting the link of {} for a new MTU or number of VLs", model.topology.name(port));
                    }
                    retrained.push((
                        port,
                        Retraining { sizes, is_finished: false, was_answered: answer != Err(Failure::NoAnswer) },
                    ));
                }
                let reply = match answer {
                    Ok(reply) => reply,
                    Err(failure) => {
                        return model.handle_smp_failure(Target::Node(port), AttributeId::PortInfo, failure);
                    }
                };
                let written = model.is_end_port(port).then(|| wanted.port_info(model, port));
                model.port_info_due.remove(&port);
                model.store_info(port, reply);
                let Some(written) = written else { return };
                if address(model.info(port)) != address(&written) {
                    model.port_info_due.insert(port);
                    return model.record_node_failure(port, FailureCause::IgnoresSet(AttributeId::PortInfo));
                }
                if port == model.own_port {
                    let own = own_port_status(client, model, model.info(port));
                    client.runtime().control(|control, now| control.set_own_port(own, now));
                }
                if written.client_reregister() || settings.no_clients_rereg {
                    model.reregister_due.remove(&port);
                }
            })
            .await;
    }
    for (port, retraining) in retrained {
        master.retrained.insert(model.topology.port(port).guid, retraining);
        for end in [Some(port), model.topology.peer(port)].into_iter().flatten() {
            model.topology.port_mut(end).info.set_state(PortState::Init);
            model.forget_vl_tables(end);
        }
    }
}

fn report_key_changes(model: &SubnetModel, ports: &BTreeSet<PortRef>) {
    let has_other_key = |&&port: &&PortRef| {
        model.is_end_port(port) && ![Key::NONE, model.protection_of(port).key].contains(&model.info(port).m_key())
    };
    match ports.iter().filter(has_other_key).count() {
        0 => {}
        count if model.protection.key == Key::NONE => {
            warn!(target: "system", "Removing the M_Key from {}, since m_key is 0", counted(count, "port"));
        }
        count => info!("Changing the M_Key of {}", counted(count, "port")),
    }
}

/// Computes the PortInfo that each port should have.
pub(crate) struct WantedPortInfo<'a> {
    pub master: &'a MasterState,
    pub configuration: &'a Configuration,
    pub sls: &'a MasterSmSls,
    pub master_lid: Lid,
}

impl WantedPortInfo<'_> {
    fn differs(&self, model: &SubnetModel, port: PortRef) -> bool {
        let mut present = model.info(port).unchanged();
        if model.topology.peer(port).is_some() {
            present.set_link_down_default_state(model.info(port).link_down_default_state());
        }
        self.port_info(model, port) != present
    }

    fn addressed(&self, model: &SubnetModel, end_port: PortRef) -> PortInfo {
        let mut info = model.info(end_port).unchanged();
        if let Some(lids) = self.master.lids.lids_of(model.topology.port(end_port).guid) {
            info.set_lid(lids.base()).set_lmc(lids.lmc()).set_master_sm_lid(self.master_lid);
            info.set_subnet_prefix(self.configuration.settings.subnet_prefix());
        }
        info
    }

    pub(crate) fn port_info(&self, model: &SubnetModel, port: PortRef) -> PortInfo {
        let present = model.info(port);
        let settings = &self.configuration.settings;
        let is_end_port = model.is_end_port(port);
        let mut info = if is_end_port { self.addressed(model, port) } else { present.unchanged() };
        if is_end_port {
            let sl = self.sls.of(model, self.master, port).unwrap_or(present.master_sm_sl());
            info.set_master_sm_sl(sl).set_subnet_timeout(settings.subnet_timeout);
            let needs_reregister = model.reregister_due.contains(&port);
            let supports_reregister = present.capabilities().contains(CapabilityMask::CLIENT_REREGISTRATION);
            info.set_client_reregister(needs_reregister && supports_reregister && !settings.no_clients_rereg);
            let own = self.configuration.inherited.protections.get(&model.topology.port(port).guid);
            own.copied().unwrap_or_else(|| Protection::new(settings)).fill(&mut info);
        } else if let Some((inbound, outbound)) = wanted_enforcement(model, settings, port) {
            info.set_enforces_inbound(inbound).set_enforces_outbound(outbound);
        }
        if settings.qos && !model.is_base_port0(port) {
            let qos = QosTables::new(settings, model.kind(port));
            info.set_vl_high_limit(if present.vl_cap().count() > 1 { qos.high_limit } else { 0 });
        }
        match model.topology.peer(port) {
            Some(far) => self.fill_link(model, port, far, &mut info),
            None if !is_end_port || model.is_base_port0(port) => {}
            None => {
                let vl_count = present.vl_cap().clamp(VlCount::ONE, VlCount::FIFTEEN).min(settings.max_op_vls());
                info.set_neighbor_mtu(present.valid_mtu_cap()).set_operational_vls(vl_count);
            }
        }
        info
    }

    fn fill_link(&self, model: &SubnetModel, port: PortRef, far: PortRef, info: &mut PortInfo) {
        let present = model.info(port);
        let settings = &self.configuration.settings;
        let (mtu, vls) = link_sizes(model, port, self.configuration);
        info.set_neighbor_mtu(mtu).set_operational_vls(vls);
        info.set_local_phy_errors(settings.local_phy_errors_threshold);
        info.set_overrun_errors(settings.overrun_errors_threshold);
        info.set_link_down_default_state(PhysicalState::Polling);
        fill_enabled_rates(model, settings, (port, far), info);

        let node_type = |port: PortRef| model.topology.node(port.node).info.node_type();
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

        // An HCA takes a new MTU or VL count only when its link trains. Restart it once, whatever it reads back after.
        let was_retrained = self.master.retrained.get(&model.topology.port(port).guid).is_some_and(|last| {
            let has_rebooted = last.is_finished && present.state() == PortState::Init;
            let never_went_down = !last.was_answered && !last.is_finished && present.state() == PortState::Active;
            last.sizes == sizes(info) && !has_rebooted && !never_went_down
        });
        let may_restart = present.state() != PortState::Active || self.configuration.inherited.may_change_vls;
        if !model.is_switch(port) && sizes(info) != sizes(present) && !was_retrained && may_restart {
            info.set_state(PortState::Down);
        }
    }
}

/// The NeighborMTU and OperationalVLs for this end of a link. An Active link keeps its current values, unless the
/// operator has asked for another VL count.
pub(crate) fn link_sizes(model: &SubnetModel, port: PortRef, configuration: &Configuration) -> (Mtu, VlCount) {
    let Configuration { settings, inherited, .. } = configuration;
    let far = model.topology.peer(port).unwrap_or(port);
    let near_sizes = sizes(model.info(port));
    let far_sizes = sizes(model.info(far));
    let (largest_mtu, most_vls) = model.link_capacity(port).unwrap_or(near_sizes);
    let limits = inherited.links.get(&model.link_name(port)).copied().unwrap_or_default();
    // Switch ports take new values without a restart, so an ISL whose ends disagree is set afresh.
    let keeps = model.lowest_state((port, far)) == PortState::Active
        && (near_sizes == far_sizes || !model.topology.is_isl(port));
    let mtu = match near_sizes.0.min(far_sizes.0) {
        mtu if keeps && (Mtu::BYTES_256..=largest_mtu).contains(&mtu) => mtu,
        _ => limits.mtu.map_or(largest_mtu, |limit| limit.min(largest_mtu)),
    };
    let vls = match near_sizes.1.min(far_sizes.1) {
        vls if keeps && !inherited.may_change_vls && (VlCount::ONE..=most_vls).contains(&vls) => vls,
        _ => limits.vls.unwrap_or(settings.max_op_vls()).min(most_vls),
    };
    (mtu, vls)
}

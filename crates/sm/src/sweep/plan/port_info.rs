//! Plans each port's PortInfo: its LID, M_Key and link parameters. The port state is left to activation.

use std::collections::{BTreeMap, BTreeSet};

use weft_config::QosTables;
use weft_fabric::PortRef;
use weft_mad::{
    CapabilityMask, Guid, Lid, Lmc, Mtu, NodeType, PhysicalState, PortInfo, PortState, SubnetPrefix, VlCount,
};

use super::lids::LidPlan;
use super::link_rates::fill_enabled_rates;
use super::master_sm_sl::MasterSmSls;
use super::pkeys::PKeyPlan;
use super::routes::RoutePlan;
use crate::Configuration;
use crate::sweep::change_tracking::ChangeCursor;
use crate::sweep::model::SubnetModel;

/// The fields of an end port that must read back as they were written.
pub(crate) fn address(info: &PortInfo) -> (Lid, Lmc, Lid, SubnetPrefix) {
    (info.lid(), info.lmc(), info.master_sm_lid(), info.subnet_prefix())
}

fn sizes(info: &PortInfo) -> (Mtu, VlCount) {
    (info.neighbor_mtu(), info.operational_vls())
}

#[derive(Clone, Debug, Default)]
pub(crate) struct PortInfoPlan {
    master_lid: Lid,
    /// The nodes whose addresses have been checked against this master LID and subnet prefix.
    addresses: ChangeCursor<(Lid, SubnetPrefix)>,
    sls: MasterSmSls,
    /// The routing that `sls` follows.
    routings: u64,
    /// The HCA ports whose links we have restarted for a new MTU or VL count, by port GUID.
    retrained: BTreeMap<Guid, Retraining>,
}

#[derive(Clone, Copy, Debug)]
struct Retraining {
    sizes: (Mtu, VlCount),
    /// The link has gone Active since.
    is_finished: bool,
    /// False if the Set that restarted the link, or only its reply, was lost.
    was_answered: bool,
}

impl PortInfoPlan {
    /// Returns the end ports that do not hold their address, among those that have changed and those in `also`.
    pub(crate) fn update_addresses(
        &mut self,
        model: &SubnetModel,
        lids: &LidPlan,
        configuration: &Configuration,
        also: &BTreeSet<PortRef>,
    ) -> Vec<PortRef> {
        let prefix = configuration.settings.subnet_prefix();
        self.master_lid = lids.of_port(model, model.own_port()).map_or(Lid::UNASSIGNED, |lids| lids.base());
        let mut nodes = BTreeSet::from_iter(self.addresses.advance(model.topology(), (self.master_lid, prefix)));
        nodes.extend(also.iter().filter(|&&port| model.is_end_port(port)).map(|port| port.node));
        let end_ports = nodes.into_iter().flat_map(|id| model.topology().end_ports_of(id));
        end_ports
            .filter(|&port| address(&self.addressed(model, lids, prefix, port)) != address(model.info(port)))
            .collect()
    }

    /// Follows the routes. Returns the end ports for which new routes have brought another MasterSMSL.
    pub(crate) fn update_sls(
        &mut self,
        model: &SubnetModel,
        lids: &LidPlan,
        routes: &RoutePlan,
        configuration: &Configuration,
    ) -> Vec<PortRef> {
        let before = std::mem::replace(&mut self.sls, MasterSmSls::new(routes, configuration));
        let has_new_routes = std::mem::replace(&mut self.routings, routes.routings()) != self.routings;
        if !has_new_routes || matches!((&before, &self.sls), (MasterSmSls::Uniform(_), MasterSmSls::Uniform(_))) {
            return Vec::new();
        }
        let has_changed = |&port: &PortRef| {
            let sl = self.sls.of(model, lids, port);
            sl != before.of(model, lids, port) && sl.is_some_and(|it| it != model.info(port).master_sm_sl())
        };
        model.topology().end_ports().filter(has_changed).collect()
    }

    /// Notes that `written` was sent to restart the link of the port with this GUID.
    pub(crate) fn note_restart(&mut self, port: Guid, written: &PortInfo, was_answered: bool) {
        self.retrained.insert(port, Retraining { sizes: sizes(written), is_finished: false, was_answered });
    }

    pub(crate) fn note_active(&mut self, port: Guid) {
        self.retrained.entry(port).and_modify(|retraining| retraining.is_finished = true);
    }

    fn addressed(&self, model: &SubnetModel, lids: &LidPlan, prefix: SubnetPrefix, end_port: PortRef) -> PortInfo {
        let mut info = model.info(end_port).unchanged();
        if let Some(lids) = lids.of_port(model, end_port) {
            info.set_lid(lids.base()).set_lmc(lids.lmc()).set_master_sm_lid(self.master_lid).set_subnet_prefix(prefix);
        }
        info
    }
}

/// Computes the PortInfo that each port should have.
pub(crate) struct WantedPortInfo<'a> {
    pub plan: &'a PortInfoPlan,
    pub lids: &'a LidPlan,
    pub pkeys: &'a PKeyPlan,
    pub configuration: &'a Configuration,
}

impl WantedPortInfo<'_> {
    /// Whether a Set of `wanted` would change anything.
    pub(crate) fn differs(model: &SubnetModel, port: PortRef, wanted: &PortInfo) -> bool {
        let mut present = model.info(port).unchanged();
        if model.topology().peer(port).is_some() {
            present.set_link_down_default_state(model.info(port).link_down_default_state());
        }
        *wanted != present
    }

    /// Whether the port is to be told when its host must register again.
    pub(crate) fn takes_reregister(&self, model: &SubnetModel, end_port: PortRef) -> bool {
        model.info(end_port).capabilities().contains(CapabilityMask::CLIENT_REREGISTRATION)
            && !self.configuration.settings.no_clients_rereg
    }

    /// The PortInfo to write, without ClientReregister. Its state is Down if the link has to train again.
    pub(crate) fn port_info(&self, model: &SubnetModel, port: PortRef) -> PortInfo {
        let present = model.info(port);
        let settings = &self.configuration.settings;
        let is_end_port = model.is_end_port(port);
        let mut info = present.unchanged();
        if is_end_port {
            info = self.plan.addressed(model, self.lids, settings.subnet_prefix(), port);
            let sl = self.plan.sls.of(model, self.lids, port).unwrap_or(present.master_sm_sl());
            info.set_master_sm_sl(sl).set_subnet_timeout(settings.subnet_timeout);
            self.configuration.protection_of(model.topology().port(port).guid).fill(&mut info);
        } else if let Some((inbound, outbound)) = self.pkeys.wanted_enforcement(model, settings, port) {
            info.set_enforces_inbound(inbound).set_enforces_outbound(outbound);
        }
        if settings.qos && !model.is_base_port0(port) {
            let qos = QosTables::new(settings, model.kind(port));
            info.set_vl_high_limit(if present.vl_cap().count() > 1 { qos.high_limit } else { 0 });
        }
        match model.topology().peer(port) {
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

        let node_type = |port: PortRef| model.topology().node(port.node).info.node_type();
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
        let was_retrained = self.plan.retrained.get(&model.topology().port(port).guid).is_some_and(|last| {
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
pub(super) fn link_sizes(model: &SubnetModel, port: PortRef, configuration: &Configuration) -> (Mtu, VlCount) {
    let Configuration { settings, inherited, .. } = configuration;
    let far = model.topology().peer(port).unwrap_or(port);
    let near_sizes = sizes(model.info(port));
    let far_sizes = sizes(model.info(far));
    let (largest_mtu, most_vls) = model.link_capacity(port).unwrap_or(near_sizes);
    let limits = inherited.links.get(&model.link_name(port)).copied().unwrap_or_default();
    // Switch ports take new values without a restart, so an ISL whose ends disagree is set afresh.
    let keeps = model.lowest_state((port, far)) == PortState::Active
        && (near_sizes == far_sizes || !model.topology().is_isl(port));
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

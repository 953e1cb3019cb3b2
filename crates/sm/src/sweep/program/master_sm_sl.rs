//! Chooses MasterSMSL, the SL on which a port talks to the master. With layered routes it must be the SL of that path.

use std::sync::Arc;

use weft_config::Settings;
use weft_fabric::PortRef;
use weft_mad::{PortState, Sl};
use weft_routing::Routes;

use super::MasterState;
use crate::Configuration;
use crate::sweep::model::SubnetModel;

/// The MasterSMSL of each end port, for the routes as they are now planned.
pub(crate) struct MasterSmSls {
    routes: Arc<Routes>,
    routings: u64,
    /// This master has no routes yet, and a configured engine may still assign SLs.
    is_undecided: bool,
    configured: Sl,
}

impl MasterSmSls {
    pub(crate) fn new(master: &MasterState, Configuration { settings, routing, .. }: &Configuration) -> Self {
        let routes = master.router.routes();
        let Settings { sm_sl: configured, .. } = *settings;
        let is_undecided = routes.tables.blocks().next().is_none() && routing.engines.iter().any(|it| it.assigns_sls());
        Self { routes, routings: master.router.routings(), is_undecided, configured }
    }

    /// `None` until the port has been routed. The port keeps its current SL until then.
    pub(crate) fn of(&self, model: &SubnetModel, master: &MasterState, end_port: PortRef) -> Option<Sl> {
        if !self.routes.path_sls.is_layered() {
            return (!self.is_undecided).then_some(self.configured);
        }
        let lid = |port| Some(master.lids.lids_of(model.topology.port(port).guid)?.base());
        self.routes.path_sls.chosen(lid(end_port)?, lid(model.own_port)?)
    }

    /// Queues a PortInfo write for the ports that need another SL than they did `before`.
    /// Returns whether there are any.
    pub(crate) fn queue_changes(&self, before: &Self, model: &mut SubnetModel, master: &MasterState) -> bool {
        let is_uniform = |sls: &Self| !sls.routes.path_sls.is_layered() && !sls.is_undecided;
        if self.routings == before.routings || is_uniform(self) && is_uniform(before) {
            return false;
        }
        let has_changed = |&port: &PortRef| {
            let sl = self.of(model, master, port);
            sl != before.of(model, master, port) && sl.is_some_and(|it| it != model.info(port).master_sm_sl())
        };
        let changed: Vec<PortRef> = model.topology.end_ports().filter(has_changed).collect();
        for &port in &changed {
            model.port_info_due.insert(port);
            // Only ClientReregister makes a running host notice the new SL.
            if model.info(port).state() == PortState::Active {
                model.reregister_due.insert(port);
            }
        }
        !changed.is_empty()
    }
}

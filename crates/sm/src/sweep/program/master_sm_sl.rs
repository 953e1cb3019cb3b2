//! MasterSMSL, on which a port talks to the master. Where routes are layered, it must be the level of that path.

use std::sync::Arc;

use weft_config::Settings;
use weft_fabric::PortRef;
use weft_mad::{PortState, ServiceLevel};
use weft_routing::Routes;

use super::Plan;
use crate::Configuration;
use crate::sweep::model::Known;

/// The levels that follow from the routes as they are now planned.
pub struct MasterLevels {
    routes: Arc<Routes>,
    routings: u64,
    /// The term has no routes yet, and they may turn out to be layered.
    is_undecided: bool,
    configured: ServiceLevel,
}

impl MasterLevels {
    pub fn new(plan: &Plan, Configuration { settings, routing, .. }: &Configuration) -> Self {
        let (routes, &Settings { sm_sl: configured, .. }) = (plan.router.routes(), settings);
        let is_undecided = routes.tables.blocks().next().is_none() && routing.engines.iter().any(|it| it.layers());
        Self { routes, routings: plan.router.routings(), is_undecided, configured }
    }

    /// `None` until the port has been routed. It keeps its level until then.
    pub fn of(&self, known: &Known, plan: &Plan, end_port: PortRef) -> Option<ServiceLevel> {
        if !self.routes.levels.is_layered() {
            return (!self.is_undecided).then_some(self.configured);
        }
        let lid = |port| Some(plan.lids.lids_of(known.topology.port(port).guid)?.base());
        self.routes.levels.chosen(lid(end_port)?, lid(known.root)?)
    }

    /// Puts in doubt the ports that need another level than they did `before`. Returns whether there are any.
    pub fn doubt_changes(&self, before: &Self, known: &mut Known, plan: &Plan) -> bool {
        let is_uniform = |levels: &Self| !levels.routes.levels.is_layered() && !levels.is_undecided;
        if self.routings == before.routings || is_uniform(self) && is_uniform(before) {
            return false;
        }
        let has_changed = |&port: &PortRef| {
            let level = self.of(known, plan, port);
            level != before.of(known, plan, port) && level.is_some_and(|it| it != known.info(port).master_sm_sl())
        };
        let changed: Vec<PortRef> = known.topology.end_ports().filter(has_changed).collect();
        for &port in &changed {
            known.unconfigured.insert(port);
            // A running host notices the new level in no other way.
            if known.info(port).state() == PortState::Active {
                known.unregistered.insert(port);
            }
        }
        !changed.is_empty()
    }
}

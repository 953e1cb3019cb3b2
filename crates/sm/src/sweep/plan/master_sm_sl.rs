//! Chooses MasterSMSL, the SL on which a port talks to the master. With layered routes it must be the SL of that path.

use weft_fabric::PortRef;
use weft_mad::Sl;
use weft_routing::PathSls;

use super::lids::LidPlan;
use super::routes::RoutePlan;
use crate::Configuration;
use crate::sweep::model::SubnetModel;

/// The MasterSMSL of each end port, for the routes as they are now planned.
#[derive(Clone, Debug, Default)]
pub(super) enum MasterSmSls {
    /// This master has no routes yet, and a configured engine may still assign SLs.
    #[default]
    Undecided,
    Uniform(Sl),
    Layered(PathSls),
}

impl MasterSmSls {
    pub(super) fn new(routes: &RoutePlan, Configuration { settings, routing, .. }: &Configuration) -> Self {
        match routes.path_sls() {
            Some(path_sls) if path_sls.is_layered() => Self::Layered(path_sls.clone()),
            None if routing.engines.iter().any(|engine| engine.assigns_sls()) => Self::Undecided,
            _ => Self::Uniform(settings.sm_sl),
        }
    }

    /// `None` until the port has been routed. The port keeps its current SL until then.
    pub(super) fn of(&self, model: &SubnetModel, lids: &LidPlan, end_port: PortRef) -> Option<Sl> {
        let lid = |port| Some(lids.of_port(model, port)?.base());
        match self {
            Self::Undecided => None,
            Self::Uniform(sl) => Some(*sl),
            Self::Layered(path_sls) => path_sls.chosen(lid(end_port)?, lid(model.own_port())?),
        }
    }
}

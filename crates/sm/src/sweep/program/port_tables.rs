//! The stages that write the ports' other tables: SL2VL and VL arbitration, alias GUIDs, and FDR10.

use std::collections::BTreeMap;
use std::sync::Arc;

use tracing::warn;
use weft_config::canonical_qos;
use weft_mad::{Attribute, ExtendedPortInfo, PortState, SlToVlTable, VlArbitrationBlock};

use super::{Outcome, Run, tables};
use crate::Configuration;
use crate::replica::MasterState;
use crate::sweep::model::{BlockIndex, BlockRef, SubnetModel};
use crate::sweep::plan::{may_use_fdr10, wanted_fdr10};
use crate::sweep::smp_client::SweepIo;
use crate::sweep::state::Task;

impl<Io: SweepIo> Run<'_, Io> {
    /// A link without its tables is not activated, and no LFT is written while an Active ISL lacks them.
    pub(super) async fn write_vl_tables(&mut self) -> Outcome {
        let Run { io, state, programmer, configuration } = self;
        let plan = &mut programmer.plan;
        if !plan.routes.is_decided() {
            return Outcome::DONE;
        }
        let is_layered = plan.routes.is_layered();
        plan.vls.update(state, configuration, is_layered);
        let has_same_tables = |former: Arc<MasterState>| {
            let qos = |it: &Configuration| canonical_qos(&it.settings, &it.policy.qos);
            former.snapshot.routes.path_sls.is_layered() == is_layered
                && qos(&former.configuration) == qos(configuration)
        };
        if programmer.vl_tables_from.take().is_some_and(has_same_tables) {
            tables::presume(state, &mut plan.vls.arbitration);
            tables::presume(state, &mut plan.vls.maps);
        }
        // A credit loop could pass through an ISL of layered routes. Any other port is used even if it refuses.
        let may_refuse = |model: &SubnetModel, port| !is_layered || !model.topology().is_isl(port);
        // Arbitration comes first, so that a VL is served before any SL is mapped to it.
        let arbitration = tables::write_port_tables(*io, state, &mut plan.vls.arbitration, may_refuse).await;
        let mut maps = tables::write_port_tables(*io, state, &mut plan.vls.maps, may_refuse).await;
        if configuration.settings.suppress_sl2vl_mad_status_errors {
            maps.refusals.clear();
        }
        for (attribute, written) in [(VlArbitrationBlock::ID, arbitration), (SlToVlTable::ID, maps)] {
            for (port, status) in written.refusals {
                let name = state.topology().name(port);
                warn!("{name} refuses its {attribute:?} with status {status}, and keeps its own");
            }
            let is_needed = |&port| !may_refuse(state, port) && state.info(port).state() == PortState::Active;
            if written.failed.iter().any(is_needed) {
                programmer.lfts.hold_back();
            }
        }
        Outcome::DONE
    }

    pub(super) async fn write_alias_guids(&mut self) -> Outcome {
        let Run { io, state, programmer, .. } = self;
        // A port that refuses still works under its own GUID.
        let written = tables::write_port_tables(*io, state, &mut programmer.plan.aliases.tables, |_, _| true).await;
        for (port, status) in written.refusals {
            warn!("{} refuses its alias GUIDs: {}", state.topology().name(port), status.meaning());
        }
        Outcome::DONE
    }

    /// Covers the ports whose PortInfo is about to be compared. A link works without FDR10, so a port may refuse it.
    pub(super) async fn write_fdr10(&mut self) -> Outcome {
        let Run { io, state, programmer, configuration } = self;
        let settings = &configuration.settings;
        // The running ports wait for the check of the replica.
        let can_wait =
            |&port: &_| programmer.plan.routes.is_inherited() && state.info(port).state() == PortState::Active;
        let ports = state.work[Task::ComparePortInfo].iter().copied().filter(|port| !can_wait(port));
        let ports = ports.filter(|&port| may_use_fdr10(state, settings, port) && state.is_managed(port));
        let blocks = Vec::from_iter(ports.map(|port| BlockRef { index: BlockIndex(0), port }));
        let unknown = Vec::from_iter(blocks.iter().copied().filter(|&at| state.held::<ExtendedPortInfo>(at).is_none()));
        tables::try_read::<ExtendedPortInfo>(*io, state, &unknown).await;
        let wanted =
            BTreeMap::from_iter(blocks.iter().filter_map(|&at| Some((at, wanted_fdr10(state, settings, at)?))));
        let written =
            tables::write(*io, state, wanted.keys().copied().collect(), |_, at| wanted[&at], |_, _| true).await;
        for port in written.refusals.into_keys() {
            warn!("{} does not take the setting of fdr10", state.topology().name(port));
        }
        Outcome::DONE
    }
}
